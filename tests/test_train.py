from pathlib import Path

import numpy as np
import pytest
from helpers import write, write_idx_folder
from numpy.testing import assert_array_equal
from scipy import ndimage

import deltaprop as dp
from deltaprop.errors import DataError, DivergenceError, SettingError, ShapeError

QUICK = {"hidden": [32], "epochs": 4, "seed": 0, "verbose": False}


@pytest.fixture
def digits(mnist):
    return mnist.x[:1500], mnist.y[:1500]


@pytest.fixture
def unseen(mnist):
    return mnist.x[-1000:], mnist.y[-1000:]


def test_handwriting_is_deskewed_and_distorted_unless_plain(digit_model, digits, unseen):
    plain = dp.train(digits, plain=True, **QUICK)
    assert [(model.recipe["encoding"], model.recipe["distortion"]) for model in (digit_model, plain)] == [
        ("handwriting", 1),
        ("pixels", 0),
    ]
    assert digit_model.evaluate(*unseen)["accuracy"] > 0.92


def test_the_recipe_follows_the_pictures_not_the_name(digits):
    blobs = ndimage.grey_dilation(digits[0], (1, 7, 7))
    model = dp.train(Path(write_idx_folder("mnist", blobs, digits[1], blobs[:10], digits[1][:10])), **QUICK)
    assert (model.recipe["encoding"], model.recipe["distortion"], model.scores["rows"]) == ("pixels", 0, 10)


def test_test_data_has_no_influence_on_the_model(digits, unseen):
    first, second = (
        dp.train(digits, test=test, **QUICK) for test in (unseen, (255 - unseen[0], unseen[1][::-1]))
    )
    assert_array_equal(first.networks[0].weights[0], second.networks[0].weights[0])
    assert first.scores["accuracy"] == np.mean(first.predict(unseen[0]) == unseen[1])


def test_evaluate_recognises_the_training_images_after_a_given_test(digits, unseen):
    for options, trained in (({"test": unseen}, 1500), ({"test_last": 500}, 1000)):
        assert dp.train(digits, **options, **QUICK).evaluate(*digits)["seen_rows"] == trained


def test_without_test_data_the_score_is_honest_and_the_model_learns_from_all():
    random = np.random.default_rng(0)
    x, y = np.tile(random.normal(size=(400, 6, 10)), (3, 1, 1)), np.tile(random.choice(["a", "b"], 400), 3)
    model = dp.train((x, y), hidden=[200], epochs=30, rate=0.01, seed=0, verbose=False)
    assert model.scores["scored_on"] == "held-out"
    assert model.scores["accuracy"] < 0.7  # the labels are noise, and only copies could give them away
    assert model.evaluate(x, y)["seen_rows"] == len(x)


@pytest.mark.parametrize("plain", [False, True])
def test_prediction_takes_either_usual_scale_and_any_usual_shape(digits, unseen, plain):
    model, x = dp.train(digits, plain=plain, **QUICK), unseen[0][:50]
    expected = model.predict(x)
    for same in (x / 255, x.reshape(50, 784), x[..., None].astype(float), x.tolist()):
        assert_array_equal(model.predict(same), expected)
    assert model.predict(x[3]).tolist() == model.predict(x[3].ravel()).tolist() == [expected[3]]
    with pytest.raises(ShapeError, match=r"\(28, 28\)"):
        model.predict(np.zeros((2, 32, 32)))


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd", "activation": "sigmoid", "plain": True, "epochs": 20},
        {"solver": "sgd", "batch": 1},
        {"solver": "adam", "loss": "squared", "dropout": 0.1},
        {"solver": "lbfgs", "epochs": 30},
        {"loss": "binary_cross_entropy", "epochs": 10},
        {"hidden": [], "epochs": 10},
    ],
)
def test_each_override_learns_with_the_default_rate(digits, unseen, options):
    model = dp.train(digits, test=unseen, **{**QUICK, **options})
    assert model.scores["accuracy"] > 0.75
    assert all(model.recipe[name] == value for name, value in options.items() if name != "plain")


def test_training_goes_on_from_a_file(digits, unseen):
    first = dp.train(digits, test=unseen, output="first", **{**QUICK, "epochs": 1})
    second = dp.train(digits, test=unseen, start_from="first", epochs=10, seed=0, verbose=False)
    assert second.scores["errors"] < first.scores["errors"] / 2
    barely = dp.train(digits, start_from=first, epochs=1, rate=1e-9, verbose=False)
    assert_array_equal(barely.predict(unseen[0]), first.predict(unseen[0]))
    assert barely.scores["accuracy"] is None
    with pytest.raises(SettingError, match="is an input"):
        dp.train(digits, start_from="first", output="first")
    with pytest.raises(SettingError, match="keeps its layers"):
        dp.train(digits, start_from="first", hidden=[5])


def test_an_interrupted_run_is_saved_but_replaces_nothing(digits, unseen):
    def interrupt(progress):
        raise KeyboardInterrupt

    earlier = write("m.safetensors", b"a finished model")
    with pytest.warns(UserWarning, match="interrupted"):
        model = dp.train(digits, output=earlier, callback=interrupt, **QUICK)
    assert (model.path.name, earlier.read_bytes()) == ("m-2.safetensors", b"a finished model")
    assert dp.load(model.path).evaluate(*unseen)["accuracy"] > 0.4


@pytest.mark.parametrize(("solver", "rate"), [("adam", 1000), ("sgd", 1e6)])
def test_a_diverging_run_saves_nothing(digits, solver, rate):
    with pytest.raises(DivergenceError, match="lower"):
        dp.train(digits, solver=solver, rate=rate, output="m", **QUICK)
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (None, "no labels"),
        (np.zeros(1500), "two classes"),
        (np.arange(1500), "aren't classes"),
        (np.arange(1500) / 7, "--task regression"),
    ],
)
def test_labels_that_are_not_classes(digits, labels, words):
    with pytest.raises(DataError, match=words):
        dp.train((digits[0], labels), **QUICK)


def test_show_puts_each_class_in_its_row(mnist):
    sheet = np.asarray(dp.show("mnist").convert("L"))
    for row, column in ((0, 0), (7, 3), (9, 9)):
        top, left = 8 + 82 * row, 8 + 64 * column
        assert_array_equal(sheet[top : top + 56 : 2, left : left + 56 : 2], mnist.x[mnist.y == row][column])
        assert sheet[top + 57 : top + 74, left : left + 56].min() < 128  # the label


@pytest.mark.parametrize("solver", ["adam", "lm"])
def test_stop_after_repeats_a_run_that_was_stopped(mixes, solver):
    def stop(progress):
        if progress.epoch == 3:
            raise KeyboardInterrupt

    options = {"plain": True, "hidden": 3, "solver": solver, "epochs": 20, "seed": 0, "verbose": False}
    with pytest.warns(UserWarning, match="interrupted"):
        stopped = dp.train(mixes, "强度", callback=stop, **options)
    repeated = dp.train(mixes, "强度", stop_after=3, **options)
    assert_array_equal(repeated.predict(mixes), stopped.predict(mixes))
    assert repeated.scores["rows"] == len(mixes)


def test_ctrl_c_between_training_and_scoring_keeps_the_model(mixes, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("deltaprop.pipeline.fitting.calibrate", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model = dp.train(mixes, "强度", preset="fast", seed=0, verbose=False)
    assert model.evaluate(mixes)["r2"] > 0.9
