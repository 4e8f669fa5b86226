"""Tables that come in chunks. The limits are shrunk, so that small ones do."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import read_table, write
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.data.formats import csv_file
from deltaprop.engines.interface import Rows
from deltaprop.errors import DataError
from deltaprop.training import disk_cache

pytestmark = pytest.mark.usefixtures("small_chunks")
QUICK = {"hidden": [16], "epochs": 2, "batch": 64, "seed": 0, "verbose": False}


def weights(model):
    return np.concatenate([array.ravel() for array in model.networks[0].weights])


def as_folder(frame, kind):
    Path("parts").mkdir()
    write("parts/_SUCCESS", b"")
    for number, part in enumerate(frame.iter_slices(1100)):
        part = part.select(part.columns[::-1]) if number == 3 else part
        getattr(part, f"write_{kind}")(f"parts/part-{number}.{kind}")
    return "parts"


def as_hive(frame):
    frame.write_parquet("parts", partition_by="kind")
    for path in Path("parts").glob("*/*"):
        pl.read_parquet(path, hive_partitioning=False).drop("kind").write_parquet(path)
    return "parts"


FORMS = {
    "parquet": lambda frame: frame.write_parquet("a.parquet", row_group_size=5000) or "a.parquet",
    "csv": lambda frame: frame.write_csv("a.csv") or "a.csv",
    "gzip": lambda frame: write("a.csv.gz", gzip.compress(frame.write_csv().encode(), 1)),
    "untidy": lambda frame: write(
        "a.csv",
        ("标题\n\n" + frame.write_csv(separator=";", decimal_comma=True) + "\n\n合计\n").encode("gbk"),
    ),
    "parquet folder": lambda frame: as_folder(frame, "parquet"),
    "csv folder": lambda frame: as_folder(frame, "csv"),
    "hive": as_hive,
    "lazy": lambda frame: frame.lazy(),
    "pandas": lambda frame: frame.to_pandas(),
}


@pytest.fixture
def from_memory(sorted_rows):
    return dp.train(sorted_rows, "kind", **QUICK)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(sorted_rows, from_memory, form):
    data = FORMS[form](sorted_rows)
    model = dp.train(data, "kind", **QUICK)
    assert_array_equal(weights(model), weights(from_memory))
    assert model.scores["accuracy"] == from_memory.scores["accuracy"]
    assert_array_equal(model.predict(data), model.predict(sorted_rows))
    assert model.evaluate(data)["rows"] == len(sorted_rows)


def test_a_sorted_table_learns_like_a_shuffled_one(sorted_rows, from_memory):
    shuffled = dp.train(sorted_rows.drop("line").sample(fraction=1, shuffle=True, seed=0), "kind", **QUICK)
    assert from_memory.scores["accuracy"] > max(0.9, shuffled.scores["accuracy"] - 0.01)
    assert from_memory.recipe["dropped"] == {"line": "a row identifier"}
    assert from_memory.classes.tolist() == ["a", "b", "c", "rare"]
    assert from_memory.scores["scored_on"] == "held-out"


@given(st.integers(1, 3000), st.integers(1, 700), st.integers(1, 5))
def test_an_epoch_has_each_row_once_in_whole_batches(count, batch, blocks):
    with Path("spill").open("w+b") as file:
        stored = disk_cache.DiskCache(file, lambda block: Rows(block, block), 64)
        for block in np.array_split(np.arange(count)[:, None], blocks):
            stored.add(block)
        chunks = list(disk_cache.DiskBatchSource(stored, np.random.default_rng(0)).chunks(batch, 1))
        assert_array_equal(
            np.concatenate([read().x for read in stored.partition_readers(3)]).ravel(), range(count)
        )
    assert_array_equal(np.sort(np.concatenate([rows.x[order, 0] for rows, order, _ in chunks])), range(count))
    sizes = np.concatenate([np.diff(stops, prepend=0) for *_, stops in chunks])
    assert (sizes[:-1] == batch).all()


def test_scores_cover_every_row(sorted_rows):
    frame = sorted_rows.with_columns(pl.when(pl.col("line") % 1000 > 0).then("x"))
    model = dp.train(frame, ["x", "y"], test=frame[:20_000], report="report.html", **QUICK)
    scores, known = model.evaluate(frame), frame.drop_nulls()
    truth, predicted = known.select("x", "y").to_numpy(), model.predict(known)
    assert scores["notes"] == ["Rows with no target were left out: 30, from row 1."]
    assert scores["rows"] == len(known)
    assert scores["seen_rows"] == pytest.approx(0.9 * len(known), rel=0.02)  # The others gave the intervals.
    assert model.scores["rows"] == 19_980
    assert_allclose(scores["rmse"], metrics.mean_squared_error(truth, predicted) ** 0.5)
    assert_allclose(scores["r2"], metrics.r2_score(truth, predicted))
    assert_allclose(scores["targets"]["y"]["mae"], metrics.mean_absolute_error(truth[:, 1], predicted[:, 1]))


def test_the_last_rows_are_not_learnt_from(sorted_rows):
    changed = sorted_rows.with_columns(pl.when(pl.col("line") >= 26_500).then(1e6).otherwise("y").alias("y"))
    first, second = (dp.train(frame, "x", test_last=3500, **QUICK) for frame in (sorted_rows, changed))
    assert (first.scores["rows"], first.scores["scored_on"]) == (3500, "test")
    assert first.encoding == second.encoding
    assert_array_equal(weights(first), weights(second))


def test_memory_mapped_arrays(sorted_rows):
    values = sorted_rows.select("x", "y", "z").to_numpy()
    np.save("all.npy", values)
    edited = np.load("all.npy", "c")
    edited[:, 2] *= 2
    expected = dp.train((values[:, :2], values[:, 2]), **QUICK)
    for data in (np.load("all.npy", "r"), edited):
        assert_array_equal(weights(dp.train((data[:, :2], data[:, 2]), **QUICK)), weights(expected))
    assert_array_equal(edited[:, 2], 2 * values[:, 2])
    assert_array_equal(weights(dp.train("all.npy", -1, **QUICK)), weights(expected))


def test_full_batch_many_categories_and_going_on(sorted_rows):
    frame = sorted_rows.select(
        code=pl.format("c{}", pl.col("line") % 40), v=(pl.col("line") % 40) ** 2 + pl.col("x")
    )
    model = dp.train(frame, "v", hidden=[], solver="lm", epochs=5, seed=0, verbose=False)
    assert (
        model.scores["rmse"] < 1.05 * frame.select(pl.col("v") - pl.col("v").mean().over("code"))["v"].std()
    )
    again = dp.train(frame, start_from=model, epochs=1, verbose=False)
    assert again.evaluate(frame)["r2"] > 0.999


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_predictions_stream_to_a_file(sorted_rows, from_memory, output, capsys):
    rows = sorted_rows.with_columns(
        pl.when(pl.col("line") % 9000 == 8999).then(1e3).otherwise("x").alias("x")
    )
    arguments = ["predict", str(from_memory.save("m")), as_folder(rows, "csv"), "-o", output, "--json"]
    assert main(arguments) == 0
    out, err = capsys.readouterr()
    written = pl.read_csv(output) if output == "out.csv" else pl.read_parquet(output)
    assert json.loads(out)["rows"] == len(rows)
    assert written["line"].cast(int).equals(rows["line"])
    assert_array_equal(written["prediction"], from_memory.predict(rows))
    assert "3 of 30,000 rows have a warning; the first is prediction 9000: x is far" in err


def test_a_fault_late_in_a_file_names_its_row_and_leaves_no_output(sorted_rows, from_memory, capsys):
    write("a.csv", (sorted_rows.write_csv() + "1,2,3,4,a,oops\n1,2,3,4,a\n").encode())
    assert main(["predict", str(from_memory.save("m")), "a.csv", "-o", "out.csv"]) == 1
    assert "Row 30002 of a.csv has more cells" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "m"]


def test_a_folder_with_a_test_file_is_not_trained_on_whole(sorted_rows):
    Path("data").mkdir()
    for name in ("train", "test"):
        sorted_rows[:50].write_csv(f"data/{name}.csv")
    with pytest.raises(DataError, match=r"holds a test part \(test.csv\)"):
        dp.train("data", "kind")


CELLS = st.sampled_from(
    ["", " ", "1", " 2.5", "a b ", '"q"', '"a,b"', '"x""y"', '5"', '"l\nm"', ' "s"', '" t"', "甲"]
)


@given(
    st.lists(st.lists(CELLS, max_size=4), max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 60),
)
def test_both_readers_of_text_agree(rows, end, block):
    lines = ["a,b,c", *["1,2,3"] * 210, *map(",".join, rows), "4,5,6"]
    path, outcomes = write("a.csv", end.join(lines).encode()), []
    for head in (1000, 10**6):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(csv_file, "HEAD", head)
            patch.setattr(csv_file, "BLOCK", block)
            try:
                table = read_table(path)
                outcomes.append((table.frame.rows(), table.row_numbers.tolist()))
            except DataError as error:
                outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]
