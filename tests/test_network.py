import io
import pickle

import numpy as np
import pytest
from helpers import assert_all_close, finite_differences, run_python
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from deltaprop import Network
from deltaprop.engines.interface import Rows
from deltaprop.errors import DataError, DivergenceError, NotFiniteError, SettingError, ShapeError
from deltaprop.training.batches import ArrayBatchSource
from deltaprop.training.disk_cache import DiskCache

XOR_X, XOR_Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 3))
LINE = X @ [1.0, -2.0, 0.5] + 3 + RANDOM.normal(0, 0.1, 50)
CLASSES = X.argmax(axis=1)


@pytest.fixture(params=["compiled", "reference"])
def engine(request):
    return request.param


def test_a_published_worked_example(engine):
    """The figures of Matt Mazur's "A Step by Step Backpropagation Example"."""
    network = Network([2, 2, 2], "sigmoid", "sigmoid", dtype="float64", engine=engine)
    network.weights = [[[0.15, 0.25], [0.20, 0.30]], [[0.40, 0.50], [0.45, 0.55]]]
    network.biases = [[0.35, 0.35], [0.60, 0.60]]
    x, y = [0.05, 0.10], [0.01, 0.99]
    assert_allclose(network.forward(x), [0.75136507, 0.772928465])
    assert network.loss(x, y) == pytest.approx(0.298371109)
    network.fit(x, y, steps=1, rate=0.5)
    assert_allclose(network.weights[0], [[0.149780716, 0.24975114], [0.19956143, 0.29950229]])
    assert_allclose(network.weights[1], [[0.35891648, 0.511301270], [0.408666186, 0.561370121]])


def test_gradients_are_those_of_the_loss(engine):
    network = Network([3, 4, 4, 3], ["silu", "tanh", "softmax"], dtype="float64", seed=0, engine=engine)
    weights = np.arange(50)
    expected = finite_differences(lambda: network.loss(X, CLASSES, weights), network.weights + network.biases)
    gradients = network.gradients(X, CLASSES, weights)
    assert_all_close(gradients.weights + gradients.biases, expected, 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"batch": 1, "rate": 0.2},
        {"batch": None, "rate": 0.5, "momentum": 0.9, "nesterov": True},
        {"solver": "adam", "rate": 0.05, "schedule": "cosine"},
        {"solver": "adamw", "rate": 0.05, "batch": 3},
        {"solver": "lbfgs"},
    ],
)
def test_every_solver_learns_xor(options, engine):
    network = Network([2, 6, 1], "tanh", loss="cross_entropy", seed=0, engine=engine)
    network.fit(XOR_X, XOR_Y, epochs=200, **options)
    assert network.classify(XOR_X).tolist() == XOR_Y
    assert network.accuracy(XOR_X, XOR_Y) == 1


@pytest.mark.parametrize("options", [{"solver": "lbfgs"}, {"batch": None, "epochs": 500}])
def test_a_linear_unit_reaches_the_weighted_ridge_solution(options, engine):
    weights, l2 = np.arange(50.0), 0.3
    network = Network([3, 1], dtype="float64", seed=0, engine=engine)
    history = network.fit(X, LINE, sample_weight=weights, l2=l2, **options)
    design, shares = np.c_[X, np.ones(50)], weights / weights.sum()
    expected = np.linalg.solve(
        design.T * shares @ design + np.diag([l2, l2, l2, 0]), design.T * shares @ LINE
    )
    assert_allclose(np.r_[network.weights[0][:, 0], network.biases[0]], expected, atol=1e-4)
    assert history.loss[-1] == pytest.approx(network.loss(X, LINE, weights))
    assert history.penalty[-1] == pytest.approx(l2 / 2 * np.sum(expected[:3] ** 2), rel=1e-3)


def test_class_weights_count_in_online_training():
    network = Network([1, 1], loss="cross_entropy", seed=0)
    network.fit(np.zeros(100), np.arange(100) < 10, class_weight="balanced", batch=1, schedule="linear")
    assert network.forward([0]).item() == pytest.approx(0.5, abs=0.02)


def fitted(*fits, **options):
    network = Network([3, 8, 3], "relu", "softmax", **{"seed": 1, **options})
    for fit in fits:
        network.fit(X, CLASSES, batch=8, solver="adam", **fit)
    return network


def test_the_seed_fixes_the_model():
    fit = {"epochs": 3, "dropout": 0.2}
    assert_array_equal(fitted(fit).weights[0], fitted(fit).weights[0])
    assert not np.array_equal(fitted(fit).weights[0], fitted(fit, seed=2).weights[0])
    assert_all_close(fitted(fit, engine="reference").weights, fitted(fit).weights, 1e-4)


def test_watching_a_fit_does_not_change_it():
    watched, alone = fitted({"epochs": 5, "callbacks": [lambda run: None]}), fitted({"epochs": 5})
    assert_array_equal(watched.weights[0], alone.weights[0])
    assert watched.history == alone.history


def test_short_fits_add_up_to_a_long_one_across_pickling():
    network = pickle.loads(pickle.dumps(fitted({"epochs": 2, "shuffle": False})))
    network.fit(X, CLASSES, batch=8, solver="adam", epochs=3, shuffle=False)
    assert_array_equal(network.weights[0], fitted({"epochs": 5, "shuffle": False}).weights[0])


def test_training_by_steps_ends_within_an_epoch():
    by_steps = fitted({"steps": 9, "shuffle": False})
    by_hand = fitted({"epochs": 1, "shuffle": False})
    by_hand.fit(X[:16], CLASSES[:16], batch=8, solver="adam", epochs=1, shuffle=False)
    assert_array_equal(by_steps.weights[0], by_hand.weights[0])
    assert_allclose(by_steps.history.loss[1:], by_hand.history.loss)


def test_a_schedule_sets_the_rate_of_each_step():
    history = Network([3, 1]).fit(X, LINE, epochs=4, batch=None, rate=0.2, schedule=lambda done: 1 - done)
    assert_allclose(history.rate, [0.2, 0.15, 0.1, 0.05])


@pytest.mark.parametrize("options", [{"solver": "adam", "rate": 0.05}, {"solver": "lbfgs"}])
def test_early_stopping_restores_the_best_weights(options, engine):
    noisy = np.where(np.arange(50) % 3, CLASSES, 0)
    network = Network([3, 64, 3], "relu", "softmax", seed=0, engine=engine)
    validation = X[30:], CLASSES[30:]
    history = network.fit(X[:30], noisy[:30], epochs=500, validation=validation, patience=4, **options)
    assert history.stopped == "early stopping"
    assert np.argmin(history.validation_loss) == len(history.loss) - 5
    assert network.loss(*validation) == pytest.approx(min(history.validation_loss))
    assert network.accuracy(*validation) == history.validation_accuracy[-5]


def test_a_validation_fraction_is_not_trained_on():
    network = Network([20, 1], bias=False, init="zeros", seed=0)
    history = network.fit(np.eye(20), np.full(20, 2), validation=0.25, epochs=3)
    assert np.count_nonzero(network.weights[0]) == 15
    assert history.validation_loss == [2, 2, 2]


def test_callbacks_can_edit_weights_change_the_rate_and_stop():
    network = Network([3, 1], seed=0)

    def callback(run):
        if run.epoch == 2:
            network.weights[0] = np.full((3, 1), 7.0)
            run.rate_factor = 0
        if run.epoch == 4:
            run.stop()

    history = network.fit(X, LINE, callbacks=[callback])
    assert (history.rate, history.stopped) == ([0.1, 0.1, 0, 0], "callback")
    assert network.weights[0].tolist() == [[7], [7], [7]]


def test_fit_leaves_assigned_arrays_alone():
    start, network = np.ones((3, 1), "float32"), Network([3, 1])
    network.weights[0] = start
    network.fit(X, LINE, epochs=1)
    assert (start == 1).all()
    assert (network.weights[0] != 1).all()


def test_an_interrupt_keeps_the_steps_so_far():
    def interrupt(fraction):
        raise KeyboardInterrupt

    network = Network([3, 1], seed=0)
    before = network.loss(X, LINE)
    with pytest.raises(KeyboardInterrupt):
        network.fit(X, LINE, epochs=10**6, on_progress=interrupt)
    assert network.loss(X, LINE) < before / 100
    assert network.history.stopped == "interrupted"


@pytest.mark.parametrize("rate", [3, 1e30])
def test_divergence_is_an_error_and_leaves_a_usable_network(rate, engine):
    network = Network([3, 1], seed=0, engine=engine)
    with pytest.raises(DivergenceError, match="lower the learning rate"):
        network.fit(X, LINE, rate=rate, epochs=10)
    assert network.fit(X, LINE).loss[-1] < 0.01


def test_inputs_in_their_usual_shapes():
    network = Network([4, 2], seed=0)
    x = np.arange(12).reshape(3, 4)
    expected = x @ network.weights[0]
    assert_allclose(network.forward(x.reshape(3, 2, 2)), expected, rtol=1e-6)
    assert_allclose(network.forward(sparse.coo_array(x)), expected, rtol=1e-6)
    assert_allclose(network.forward(x[1].tolist()), expected[1], rtol=1e-6)
    assert network.forward(np.empty((0, 4))).shape == (0, 2)
    assert Network([1, 2]).forward([1, 2, 3]).shape == (3, 2)


def with_bad_value(array, value):
    array = np.array(array, float)
    array.flat[7] = value
    return array


@pytest.mark.parametrize(
    ("x", "y", "error", "words"),
    [
        (with_bad_value(X, np.nan), CLASSES, NotFiniteError, r"x\[2, 1\] is NaN"),
        (with_bad_value(X, -np.inf), CLASSES, NotFiniteError, "infinite"),
        (with_bad_value(X, 1e100), CLASSES, NotFiniteError, "too large for float32"),
        (X, with_bad_value(CLASSES, np.nan), NotFiniteError, r"y\[7\] is NaN"),
        (X.T, CLASSES, ShapeError, "transpose"),
        (X[:, :2], CLASSES, ShapeError, "rows of 3 inputs"),
        (X, CLASSES[1:], ShapeError, "50 rows but y has 49"),
        (X, CLASSES + 1, ShapeError, "from 0 to 2"),
        (X, CLASSES - 1, ShapeError, "from 0 to 2"),
        (X, X[:, :2], ShapeError, "3 outputs"),
        (X, X, DataError, "targets from 0 to 1"),
        (X, ["a"] * 50, DataError, "must be numbers"),
        (X[:0], [], DataError, "no rows"),
    ],
)
def test_bad_data(x, y, error, words):
    with pytest.raises(error, match=words):
        Network([3, 3], output="softmax").fit(x, y)


@pytest.mark.parametrize(
    ("build", "fit", "words"),
    [
        ({"sizes": [3]}, {}, "at least the inputs and the outputs"),
        ({"sizes": [3, 0, 1]}, {}, "at least 1"),
        ({"sizes": [3, 10**6, 10**6, 1]}, {}, "the limit is"),
        ({"activation": "rellu"}, {}, "choose from"),
        ({"output": "softmax"}, {}, "sigmoid output"),
        ({"output": "tanh", "loss": "cross_entropy"}, {}, "can't score tanh"),
        ({"loss": "poisson", "output": "identity"}, {}, "use exp"),
        ({}, {"epochs": 1, "steps": 1}, "not both"),
        ({}, {"rate": -1}, "rate must be"),
        ({}, {"dropout": 1}, "dropout must be"),
        ({}, {"dropout": 0.5, "solver": "lbfgs"}, "can't use dropout"),
        ({}, {"momentum": 0.9, "solver": "adam"}, "momentum needs"),
        ({}, {"patience": 3}, "validation"),
        ({"label_smoothing": 0.1}, {}, "needs a cross-entropy loss"),
        ({"huber_delta": 2}, {}, "squared loss has no huber_delta"),
        ({}, {"solver": "lbfgs", "rate": 0.1}, "takes no rate"),
        ({}, {"solver": "lm", "batch": 10}, "takes no batch"),
        ({}, {"solver": "scg", "schedule": "cosine"}, "takes no schedule"),
        ({}, {"solver": "rprop", "weight_decay": 0.1}, "has no weight_decay"),
        ({}, {"solver": "br", "l2": 0.1}, "leave out l2"),
        ({}, {"betas": (0.9, 0.95)}, "sgd has no option betas"),
        ({}, {"solver": "lm", "epsilon": 1e-3}, "lm has no option epsilon"),
        ({"lose": "huber"}, {}, "did you mean 'loss'"),
        ({}, {"learning_rate": 0.1}, "did you mean 'rate'"),
    ],
)
def test_bad_settings(build, fit, words):
    with pytest.raises(SettingError, match=words):
        Network(**{"sizes": [3, 4, 1], **build}).fit(X, LINE, **fit)


def test_a_full_batch_solver_accepts_options_that_ask_for_nothing():
    options = {"batch": None, "schedule": "constant", "weight_decay": 0, "betas": [0.9, 0.999], "dropout": 0}
    history = Network([3, 1], seed=0).fit(X, LINE, solver="lm", **options)
    assert history == Network([3, 1], seed=0).fit(X, LINE, solver="lm")


@pytest.mark.parametrize(
    "method", ["forward", "predict", "layers", "classify", "accuracy", "loss", "gradients"]
)
def test_every_method_names_the_right_keyword(method):
    with pytest.raises(SettingError, match="did you mean 'x'"):
        getattr(Network([3, 1]), method)(X=X)


def batch_source():
    return ArrayBatchSource(Rows(X, LINE[:, None]), shuffle=None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": LINE}, "leave out y"),
        ({"sample_weight": np.ones(50)}, "leave out sample_weight"),
        ({"class_weight": "balanced"}, "leave out class_weight"),
        ({"validation": 0.2}, "can't split"),
        ({"shuffle": False}, "leave out shuffle"),
    ],
)
def test_a_batch_source_refuses_the_options_of_arrays(options, words):
    with pytest.raises(SettingError, match=words):
        Network([3, 1]).fit(batch_source(), **options)


@pytest.mark.parametrize("validation", [(X, LINE), [X, LINE]])
def test_a_batch_source_takes_a_validation_pair(validation):
    network = Network([3, 1], dtype="float64", seed=0)
    history = network.fit(batch_source(), epochs=2, validation=validation)
    assert history.validation_loss[-1] == pytest.approx(network.loss(X, LINE))


def test_partitioned_rows_need_a_full_batch_solver():
    cache = DiskCache(io.BytesIO(), lambda block: Rows(block[:, :3], block[:, 3:]), 4)
    cache.add(np.c_[X, LINE])
    network = Network([3, 1], dtype="float64", seed=0)
    with pytest.raises(SettingError, match="use a full-batch solver"):
        network.fit(cache)
    assert network.fit(cache, solver="lm").loss[-1] < 0.01


def test_weights_of_the_wrong_shape_never_reach_the_engine():
    network = Network([3, 4, 1])
    network.weights[1] = np.ones((5, 1))
    with pytest.raises(ShapeError, match=r"weights\[1\]"):
        network.fit(X, LINE)


def test_network_does_not_load_scikit_learn():
    script = "import sys, deltaprop; deltaprop.Network([1, 1]).fit([1], [1]); print('sklearn' in sys.modules)"
    assert run_python(script).stdout.strip() == "False"


def test_a_callback_may_replace_arrays_but_not_resize_them():
    net, x = Network([2, 3, 1], seed=0), np.eye(2)

    def replace(run):
        net.biases[0] = [0, 0, 0]

    def resize(run):
        net.weights, net.biases = [np.ones((2, 1)), np.ones((1, 1))], [[0], [0]]

    assert len(net.fit(x, [0, 1], epochs=3, callbacks=[replace]).loss) == 3
    with pytest.raises(ShapeError, match="callback"):
        net.fit(x, [0, 1], epochs=3, callbacks=[resize])
