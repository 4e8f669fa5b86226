"""MATLAB's and NumPy's files give the table that their author meant."""

import io
import struct
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse
from helpers import read_table, write
from numpy.testing import assert_array_equal
from scipy.io import savemat

import deltaprop as dp
from deltaprop.data.opening import Opener
from deltaprop.data.read_options import ReadOptions
from deltaprop.errors import DataError

QUICK = {"plain": True, "epochs": 2, "seed": 0, "verbose": False}
X, Y, X_TEST, Y_TEST = (np.random.default_rng(0).random(shape) for shape in ((40, 3), 40, (12, 3), 12))
SPLIT = {"P_train": X.T, "T_train": Y, "P_test": X_TEST.T, "T_test": Y_TEST}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def mat(name, variables):
    savemat(name, variables)
    return name


def assert_data(found, *expected):
    for array, wanted in zip(found, expected, strict=False):
        assert_array_equal(array, wanted)


def matlab_object(name, kind):
    """The bytes of a string or a table, which SciPy can't write."""

    def element(code, content):
        return struct.pack("<II", code, len(content)) + content + bytes(-len(content) % 8)

    shape = element(5, struct.pack("<ii", 6, 1))
    numbers = element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    ids = element(14, element(6, struct.pack("<II", 13, 0)) + shape + element(1, b"") + numbers)
    names = b"".join(element(1, text) for text in (name, b"MCOS", kind))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + ids)


def test_objects_are_named_and_spoil_nothing():
    savemat(file := io.BytesIO(), {"x": X.T, "t": Y, "title": "run 1", "names": np.array(["a", "b"], object)})
    objects = matlab_object(b"who", b"string") + matlab_object(b"results", b"table")
    path = write("a.mat", file.getvalue() + objects)
    assert_data(dp.load_data(path, "t"), X, Y)
    unreadable, misfits = read_table(path).notes
    assert "who, results" in unreadable
    assert "names (1, 2)" in misfits
    with pytest.raises(DataError, match=r"only objects .*results.*writetable"):
        read_table(path, ReadOptions(sheet="results"))


def test_the_fields_of_structs_are_variables():
    path = mat("a.mat", {"s": {"x": X, "inner": {"t": np.c_[Y, Y]}, "limits": [0, 1], "unit": "mm"}})
    assert read_table(path).columns == ["s.x[0]", "s.x[1]", "s.x[2]", "s.inner.t[0]", "s.inner.t[1]"]
    assert_data(dp.load_data(path, "t"), X, np.c_[Y, Y])
    assert_data(dp.load_data(path, sheet="x"), X)
    records = np.rec.fromarrays([Y, Y * 2], names="a,b")
    assert_data(dp.load_data(mat("b.mat", {"runs": records}), "b"), Y[:, None], Y * 2)
    np.save("c.npy", records)
    assert_data(dp.load_data("c.npy", "b"), Y[:, None], Y * 2)


def test_the_fields_of_a_wide_struct_share_their_rows():
    assert len(read_table(mat("a.mat", {"s": {"x": np.ones((40, 99)), "t": Y}}))) == 40


def test_a_struct_of_settings_is_left_out():
    assert_data(dp.load_data(mat("a.mat", {"x": X, "t": Y, "tr": {"errors": np.ones(999)}}), "t"), X, Y)


def test_an_empty_text_in_a_cell_array_is_an_empty_cell():
    path = mat("a.mat", {"x": [1, 2, 3], "k": np.array(["a", "", "b"], object)})
    assert read_table(path).column("k").to_list() == ["a", None, "b"]


def test_one_variable_a_file_means_columns_side_by_side():
    files = [mat("level.mat", {"level": Y[:, None]}), mat("flow.mat", {"flow": Y * 2})]
    assert read_table(files).columns == ["level", "flow"]
    assert_array_equal(dp.load_data(files[0], "level").y, Y)
    assert_data(dp.load_data([mat("x.mat", {"x": X}), files[0]], -1), X, Y)
    np.save("x.npy", X)
    np.save("y.npy", X * 2)
    assert_data(dp.load_data(["x.npy", "y.npy"], "y"), X, X * 2)
    same_names = [mat("a.mat", {"data": Y}), mat("b.mat", {"data": Y * 2})]
    assert_data(dp.load_data(same_names, "b"), Y[:, None], Y * 2)
    with pytest.raises(DataError, match="don't make one table"):
        read_table([files[0], mat("short.mat", {"short": Y[1:]})])


@pytest.mark.parametrize(
    ("names", "arrays"),
    [
        (("c1", "c2"), (X, X)),
        (("jan", "feb"), (X, X_TEST)),
        (("v", "v"), (Y, Y)),
        (("d1", "d2"), (Y, Y_TEST)),
    ],
)
def test_files_of_one_layout_join_their_rows(names, arrays):
    files = [mat(f"{index}.mat", {name: arrays[index]}) for index, name in enumerate(names)]
    assert_array_equal(dp.load_data(files).x.ravel(), np.concatenate(arrays).ravel())


@pytest.mark.parametrize(
    "names",
    [
        "P_train T_train P_test T_test",
        "XTrain YTrain XTest YTest",
        "Xtr ytr Xte yte",
        "Xtr ytr Xtest ytest",
        "x_tr y_tr x_te y_te",
        "train_x train_y test_x test_y",
        "trainX trainY testX testY",
        "input output input_test output_test",
        "strain_train stress_train strain_test stress_test",
    ],
)
@pytest.mark.parametrize("rows", [1, 2, 3, 40])
def test_variables_named_like_test_data_are_the_test_set(names, rows):
    names = names.split()
    path = mat("a.mat", dict(zip(names, (X.T, Y, -X[:rows].T, -Y[:rows]), strict=True)))
    assert_data(dp.load_data(path, names[1]), X, Y, -X[:rows], -Y[:rows])


def test_a_name_that_only_ends_like_a_short_test_name_is_an_input():
    names = ["ra", "rate", "Tr", "Te"]
    assert read_table(mat("a.mat", dict.fromkeys(names, Y))).columns == names


def test_the_test_set_is_scored_and_predicted():
    path = mat("a.mat", SPLIT | {"P_val": X.T, "T_val": Y})
    model = dp.train(path, "T_train", **QUICK)
    assert model.recipe["inputs"] == ["P_train[0]", "P_train[1]", "P_train[2]"]
    assert (model.scores["scored_on"], model.scores["rows"]) == ("test", 12)
    assert_array_equal(model.predict(path), model.predict(X_TEST))
    assert model.evaluate(path, sheet="P_test,T_test")["rmse"] == model.scores["rmse"]
    assert model.evaluate(path, sheet="P_train,T_train")["rows"] == 40


def test_test_inputs_without_targets_are_only_predicted():
    path = mat("a.mat", {"P": X.T, "T": Y, "P_test": X_TEST.T})
    assert_data(dp.load_data(path, "T"), X, Y, X_TEST, None)
    model = dp.train(path, "T", **QUICK)
    assert model.scores["scored_on"] == "cross-validation"
    assert_array_equal(model.predict(path), model.predict(X_TEST))


def test_the_test_set_may_be_in_other_files_or_have_any_names():
    training = mat("a.mat", {"P_train": X.T, "T_train": Y})
    test = mat("b.mat", {"T_test": Y_TEST, "P_test": X_TEST.T})
    other_names = mat("c.mat", {"P_train": X.T, "T_train": Y, "q": X_TEST.T, "r": Y_TEST})
    expected = dp.train(mat("d.mat", SPLIT), "T_train", **QUICK).scores["rmse"]
    for data, options in (
        ([training, test], {}),
        (training, {"test": test}),
        (other_names, {"test_sheet": "q,r"}),
        (training, {"test": other_names, "test_sheet": "q,r"}),
        ("d.mat", {"test_sheet": "T_test,P_test"}),
    ):
        assert dp.train(data, "T_train", **options, **QUICK).scores["rmse"] == expected
    with pytest.raises(DataError, match="doesn't have the 3 columns of P_train"):
        dp.train(other_names, "T_train", test_sheet="r,q", **QUICK)


def test_a_name_with_test_in_it_may_be_a_column():
    path = mat("a.mat", {"hours": Y, "latest": Y, "test_score": Y})
    assert read_table(path).columns == ["hours", "latest", "test_score"]
    with pytest.raises(DataError, match="--sheet"):
        dp.load_data(mat("b.mat", {"hours": Y, "score": Y, "test_score": Y}), "test_score")


@pytest.mark.parametrize("shape", [(3, 40), (1, 9), (8, 9)])
def test_numpy_rows_are_never_turned(shape, monkeypatch):
    array = np.random.default_rng(0).random(shape)
    np.save("a.npy", array)
    np.savez("a.npz", array)
    assert_array_equal(dp.load_data("a.npz").x, array)
    assert_array_equal(dp.load_data("a.npy").x, array)
    monkeypatch.setattr("deltaprop.data.table_source.LARGE_CELLS", 1)
    chunks = Opener().open_table("a.npy").chunks()
    assert_array_equal(np.vstack([chunk.frame for chunk in chunks]), array)


def version_7_3():
    """Writes a file as MATLAB does: HDF5 behind a header, with each array transposed."""

    def add(group, name, values, kind, **attributes):
        node = group.create_group(name) if values is None else group.create_dataset(name, data=values.T)
        node.attrs.update(MATLAB_class=np.bytes_(kind), **attributes)
        return node

    with h5py.File("a.mat", "w", userblock_size=512) as file:
        add(file, "x", X.T, "double")
        add(add(file, "s", None, "struct"), "t", Y[None], "double")
        add(file, "results", np.zeros((1, 6), "u4"), "table", MATLAB_object_decode=3)
        texts = file.create_group("#refs#")
        word = add(texts, "a", np.array([list(map(ord, "普通"))], "u2"), "char")
        empty = add(texts, "b", np.zeros(2, "u8"), "char", MATLAB_empty=1)
        add(file, "kind", np.array([[word.ref, empty.ref] * 20], h5py.ref_dtype), "cell")
        matrix = scipy.sparse.csc_array(np.eye(40, 1))
        add(file, "first", None, "double", MATLAB_sparse=40).update(
            data=matrix.data, ir=matrix.indices, jc=matrix.indptr
        )
    with Path("a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return "a.mat"


def test_version_7_3():
    table = read_table(version_7_3())
    assert table.columns == ["first", "kind", "s.t", "x[0]", "x[1]", "x[2]"]
    assert table.frame.rows()[:2] == [(1, "普通", Y[0], *X[0]), (0, None, Y[1], *X[1])]
    assert "results" in table.notes[0]


def test_version_7_3_says_what_it_needs(monkeypatch):
    path = version_7_3()
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(DataError, match=r"needs h5py.*-v7.*pip install h5py"):
        read_table(path)
