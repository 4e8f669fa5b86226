import tracemalloc

import numpy as np
import pytest
from helpers import assert_all_close, finite_differences, make_loss, make_parameters
from scipy.optimize import least_squares
from scipy.special import expit, softmax

import deltaprop as dp
from deltaprop.engines import cpu, reference
from deltaprop.engines.interface import Rows
from deltaprop.errors import SettingError
from deltaprop.parameters import flatten

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (200, 2))
Y = np.sin(3 * X[:, 0]) * X[:, 1]
SOLVERS = ["lm", "br", "scg", "rprop"]


def network(hidden=8, **options):
    return dp.Network([2, hidden, 1], "tanh", init="nguyen_widrow", seed=1, **options)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(
    ("output", "loss", "by_sums"),
    [
        ("identity", "squared", lambda z: np.eye(len(z))),
        ("sigmoid", "squared", lambda z: np.diag((expit(z) * expit(-z)) ** 2)),
        ("exp", "poisson", lambda z: np.diag(np.exp(z))),
        ("sigmoid", "binary_cross_entropy", lambda z: np.diag(expit(z) * expit(-z))),
        ("softmax", "cross_entropy", lambda z: np.diag(softmax(z)) - np.outer(softmax(z), softmax(z))),
        ("identity", "cross_entropy", lambda z: np.diag(softmax(z)) - np.outer(softmax(z), softmax(z))),
    ],
)
def test_the_curvature_is_gauss_newtons(output, loss, by_sums, bias, monkeypatch):
    monkeypatch.setattr(reference.engine, "SLICE_ROWS", 2)
    parameters = make_parameters([2, 3, 2, 3], ["tanh", "silu", output], bias=bias)
    rows, expected = Rows(X[:5], np.eye(3)[[0, 1, 2, 0, 1]], np.arange(1.0, 6)), 0
    for x, weight in zip(rows.x, rows.weights, strict=True):

        def sums(x=x):
            return reference.backpropagation.forward(parameters, x[None])[-1].z[0]

        slopes = [flatten(finite_differences(lambda k=k: sums()[k], parameters.arrays)) for k in range(3)]
        expected += weight * np.transpose(slopes) @ by_sums(sums()) @ slopes
    for engine in (reference, cpu):
        curvature = engine.LossEvaluator(parameters, make_loss(loss)).curvature(rows)
        assert_all_close([np.tril(curvature)], [np.tril(expected)], 1e-7)


def test_lm_ends_where_scipys_least_squares_does():
    y = Y + np.random.default_rng(1).normal(0, 0.05, len(Y))
    net, l2 = network(4, dtype="float64"), 1e-4
    net.fit(X, y, solver="lm", epochs=20, l2=l2)  # into one valley, where both go on

    def residuals(p):
        outputs = np.tanh(X @ p[:8].reshape(2, 4) + p[12:16]) @ p[8:12] + p[16]
        return np.concatenate([(outputs - y) / np.sqrt(len(y)), np.sqrt(l2) * p[:12]])

    theirs = least_squares(residuals, flatten(net.weights + net.biases), method="lm", xtol=1e-14, ftol=1e-14)
    history = net.fit(X, y, solver="lm", epochs=3000, l2=l2)
    assert history.stopped == "converged"
    assert history.loss[-1] + history.penalty[-1] == pytest.approx(theirs.cost, rel=1e-6)
    assert_all_close([flatten(net.weights + net.biases)], [theirs.x], 2e-3)


def test_br_on_a_linear_model_is_bayesian_ridge():
    from sklearn.linear_model import BayesianRidge

    x = np.random.default_rng(0).normal(size=(30, 12))
    y = x[:, 0] + np.random.default_rng(1).normal(size=30)
    net = dp.Network([12, 1], bias=False, dtype="float64", seed=0)
    net.fit(x, y, solver="br", epochs=300)
    assert_all_close(
        [net.weights[0][:, 0]], [BayesianRidge(fit_intercept=False, tol=1e-10).fit(x, y).coef_], 1e-3
    )


def test_br_keeps_an_oversized_network_from_learning_noise():
    noisy, errors = Y[:80] + np.random.default_rng(1).normal(0, 0.1, 80), {}
    for solver in ("lm", "br"):
        net = network(30, dtype="float64")
        net.fit(X[:80], noisy, solver=solver, epochs=200)
        errors[solver] = np.sqrt(2 * net.loss(X[80:], Y[80:]))
    assert errors["br"] < 0.09 < errors["lm"] / 2


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("solver", "rmse"), [("lm", 0.01), ("br", 0.01), ("scg", 0.03), ("rprop", 0.08)])
def test_each_solver_fits_a_surface(solver, rmse, dtype):
    net = network(dtype=dtype)
    history = net.fit(X, Y, solver=solver, epochs=400)
    assert np.sqrt(2 * net.loss(X, Y)) < rmse
    assert history.loss[-1] == pytest.approx(net.loss(X, Y), rel=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", SOLVERS)
def test_the_estimators_have_them(solver):
    options = {"hidden_layer_sizes": 8, "activation": "tanh", "solver": solver, "init": "nguyen_widrow"}
    labels = np.array(["a", "b", "c"])[np.digitize(Y, [-0.2, 0.2])]
    assert dp.MLPClassifier(**options, random_state=0).fit(X, labels).score(X, labels) > 0.88
    model = dp.MLPRegressor(**options, early_stopping=True, random_state=0).fit(X, np.c_[Y, -Y])
    assert model.best_validation_score_ == max(model.validation_scores_) > 0.3
    assert not hasattr(model, "partial_fit")


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_start_that_is_already_perfect_or_has_no_gradient_ends_quietly(solver):
    for init, x in (("zeros", X), ("glorot", 0 * X)):
        net = dp.Network([2, 3, 1], "relu", init=init, seed=0)
        assert net.fit(x, 0 * Y, solver=solver).stopped == "converged"
        assert net.loss(x, 0 * Y) == 0


def test_memory_does_not_grow_with_the_rows():
    peaks = []
    for copies in (50, 500):
        x, y, net = np.tile(X, (copies, 1)).astype("f4"), np.tile(Y, copies).astype("f4"), network(50)
        net.fit(x, y, solver="lm", epochs=1)
        tracemalloc.start()
        net.fit(x, y, solver="lm", epochs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < len(x) * 32  # J whole would take 804 bytes a row


def test_a_network_too_large_for_lm_is_refused_with_advice():
    with pytest.raises(SettingError, match="use scg"):
        network(2000).fit(X, Y, solver="lm")


def test_nguyen_widrow_spreads_the_units():
    net = network(9)
    np.testing.assert_allclose(np.linalg.norm(net.weights[0], axis=0), 0.7 * 3, rtol=1e-6)
    np.testing.assert_allclose(abs(net.biases[0]), abs(np.linspace(-2.1, 2.1, 9)), atol=1e-6)
