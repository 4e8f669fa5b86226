import numpy as np
import pytest
from helpers import ACTIVATION_NAMES, finite_differences
from numpy.testing import assert_allclose
from scipy import special, stats

from deltaprop.errors import SettingError
from deltaprop.maths.activations import ACTIVATIONS
from deltaprop.maths.dropout import unit_hash
from deltaprop.maths.initialisers import get_initialiser
from deltaprop.maths.losses import get_loss
from deltaprop.maths.optimizers import SGD, Adam
from deltaprop.maths.schedules import SCHEDULES

Z = np.random.default_rng(0).normal(0, 3, (6, 5))
Y = np.random.default_rng(1).dirichlet(np.ones(5), 6)
KNOWN_VALUES = {
    "identity": Z,
    "sigmoid": special.expit(Z),
    "logistic": special.expit(Z),
    "tanh": np.sinh(Z) / np.cosh(Z),
    "relu": (Z + abs(Z)) / 2,
    "leaky_relu": np.maximum(Z, Z / 100),
    "softplus": np.logaddexp(0, Z),
    "gelu": Z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (Z + 0.044715 * Z**3))),
    "silu": Z * special.expit(Z),
    "exp": np.e**Z,
    "softmax": special.softmax(Z, axis=1),
}


@pytest.mark.parametrize("name", KNOWN_VALUES)
def test_activation_values(name):
    assert_allclose(ACTIVATIONS[name].value(Z), KNOWN_VALUES[name], atol=1e-12)


@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_every_activation_has_the_right_derivative_and_bounds(name):
    activation, z = ACTIVATIONS[name], Z / 2
    (expected,) = finite_differences(lambda: np.sum(activation.value(z) * Y), [z])
    assert_allclose(activation.backward(z, activation.value(z), Y), expected, atol=1e-6)
    assert (
        activation.bounds[0] <= activation.value(Z).min() <= activation.value(Z).max() <= activation.bounds[1]
    )


@pytest.mark.parametrize(
    ("loss", "options", "output", "expected"),
    [
        ("squared", {}, "sigmoid", (special.expit(Z) - Y) ** 2 / 2),
        ("absolute", {}, "identity", abs(Z - Y)),
        ("huber", {"huber_delta": 2}, "identity", special.huber(2, Z - Y)),
        ("poisson", {}, "exp", special.kl_div(Y, np.exp(Z))),
        ("poisson", {}, "softplus", special.kl_div(Y, np.logaddexp(0, Z))),
        ("binary_cross_entropy", {}, "sigmoid", -Y * special.log_expit(Z) - (1 - Y) * special.log_expit(-Z)),
        ("categorical_cross_entropy", {}, "softmax", -Y * special.log_softmax(Z, axis=1)),
        (
            "cross_entropy",
            {"label_smoothing": 0.1},
            "identity",
            -(0.9 * Y + 0.02) * special.log_softmax(Z, axis=1),
        ),
    ],
)
def test_loss_values(loss, options, output, expected):
    assert_allclose(get_loss(loss, True, **options).value_and_delta(ACTIVATIONS[output], Z, Y)[0], expected)


@pytest.mark.parametrize(("exclusive", "output"), [(True, "softmax"), (False, "sigmoid")])
def test_cross_entropy_stays_exact_for_huge_logits(exclusive, output):
    z, y = np.float32([[1e4, 0]]), np.float32([[0, 1]])
    loss, delta = get_loss("cross_entropy", exclusive).value_and_delta(ACTIVATIONS[output], z, y)
    assert loss.sum() == pytest.approx(1e4 + (0 if exclusive else np.log(2)))
    assert_allclose(delta, [[1, -1 if exclusive else -0.5]])


def test_smoothing_is_refused_for_a_loss_that_would_ignore_it():
    with pytest.raises(SettingError, match="cross-entropy"):
        get_loss("squared", True, label_smoothing=0.1)


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [  # These are worked out for w = 1, a rate of 0.1, and the gradients 2 and then 4.
        (SGD(), 1 - 0.2 - 0.4),
        (SGD(momentum=0.5), 1 - 0.2 - (0.1 + 0.4)),
        (SGD(momentum=0.5, nesterov=True), 1 - (0.1 + 0.2) - (0.25 + 0.4)),
        (Adam(), 1 - 0.1 - 0.1 * (0.58 / 0.19) / np.sqrt(0.019996 / 0.001999)),
        (Adam(weight_decay=0.5), (0.95 - 0.1) * 0.95 - 0.1 * (0.58 / 0.19) / np.sqrt(0.019996 / 0.001999)),
    ],
)
def test_two_steps_of_each_optimizer(optimizer, expected):
    weights, state = np.ones(1), (np.zeros(1),) * optimizer.slots
    for step, gradient in enumerate((2.0, 4.0), 1):
        step_size = optimizer.step_size(0.1, np.array(float(step)))
        weights, state = optimizer.update(
            weights, np.array([gradient]), state, step_size, 0, 0.1 * optimizer.weight_decay
        )
    assert weights[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("constant", [1, 1, 1]),
        ("linear", [1, 0.5, 0]),
        ("cosine", [1, 0.5, 0]),
        ("exponential", [1, 0.1, 0.01]),
        ("step", [1, 0.1, 0.01]),
        ("one_cycle", [0.04, 0.5 / 0.85, 0]),
    ],
)
def test_schedules_at_start_middle_and_end(name, expected):
    assert_allclose(SCHEDULES[name](np.array([0, 0.5, 1])), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("init", "deviation"),
    [
        ("glorot", 0.0577),
        ("glorot_uniform", 0.0577),
        ("he", 0.0707),
        ("lecun", 0.05),
        (0.01, 0.01),
        ("zeros", 0),
    ],
)
def test_initialisers_have_their_deviation(init, deviation):
    weights, biases = get_initialiser(init)(np.random.default_rng(0), 400, 200)
    assert weights.std() == pytest.approx(deviation, rel=0.02)
    assert not biases.any()


def test_dropout_hashes_are_uniform_and_unrelated_along_every_axis():
    hashes = unit_hash(*np.ix_(*(np.arange(size, dtype=np.uint32) for size in (4, 8, 4, 32, 64)))) / 2**31
    assert stats.kstest(hashes.ravel(), "uniform").pvalue > 0.01
    for axis in range(1, hashes.ndim):
        assert abs(np.corrcoef(hashes.ravel(), np.roll(hashes, 1, axis).ravel())[0, 1]) < 0.01
