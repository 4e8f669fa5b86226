"""A student's two-layer network, with the mistakes that students make."""

import numpy as np
import pytest

import deltaprop as dp
from deltaprop.errors import DataError, NotFiniteError, SettingError, UnknownKeywordError

SHAPES = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "relu": lambda z: np.maximum(z, 0)}
SLOPES = {"sigmoid": lambda a: a * (1 - a), "relu": lambda a: a > 0}


class Student:
    def __init__(
        self, mistake=None, activation="sigmoid", sizes=(4, 3, 3), rows=6, seed=0, dtype="f8", scale=1
    ):
        random, (inputs, hidden, outputs) = np.random.default_rng(seed), sizes
        self.x = (scale * random.normal(size=(rows, inputs))).astype(dtype)
        self.y = random.random((rows, outputs)).astype(dtype)
        shapes = {"W1": (inputs, hidden), "b1": (hidden,), "W2": (hidden, outputs), "b2": (outputs,)}
        self.parameters = {
            name: random.normal(0, shape[0] ** -0.5, shape).astype(dtype) for name, shape in shapes.items()
        }
        self.parameters["W1"] /= scale
        self.mistake, self.activation, self.dtype = mistake, activation, dtype

    def forward(self, p):
        p = {name: array.astype(self.dtype) for name, array in p.items()}
        hidden = SHAPES[self.activation](self.x @ p["W1"] + p["b1"])
        return hidden, SHAPES["sigmoid"](hidden @ p["W2"] + p["b2"])

    def loss(self, p):
        penalty = 0.05 * np.sum(p["W2"] ** 2) if self.mistake == "no l2" else 0
        return np.sum((self.forward(p)[1] - self.y) ** 2) / 2 / len(self.x) + penalty

    def gradient(self, p):
        (hidden, output), mistake = self.forward(p), self.mistake
        error = (output - self.y) / len(self.x) * {"sign": -1, "sum": len(self.x), "half": 2}.get(mistake, 1)
        delta2 = error * output * (1 - output)
        upstream = (error if mistake == "no output slope" else delta2) @ p["W2"].T
        if mistake == "no weights":
            upstream = delta2.sum(axis=1, keepdims=True)
        slope = SLOPES[self.activation](hidden)
        if mistake == "slope of sigmoid of a":
            slope = SLOPES["sigmoid"](SHAPES["sigmoid"](hidden))
        delta1 = upstream * slope ** {"slope twice": 2, "no hidden slope": 0}.get(mistake, 1)
        found = {"W1": self.x.T @ delta1, "b1": delta1.sum(0), "W2": hidden.T @ delta2, "b2": delta2.sum(0)}
        changes = {
            "unsummed": {"b2": delta2},
            "first row": {"b2": delta2[0]},
            "mean twice": {"b2": delta2.mean(0)},
            "transposed": {"W1": found["W1"].T},
            "square transposed": {"W2": found["W2"].T},
            "kept dimension": {"b1": found["b1"][None]},
            "forgotten": {"b1": 0 * found["b1"]},
            "nan": {"b1": found["b1"] * [1, np.nan, 1]} if mistake == "nan" else {},
        }
        return found | changes.get(mistake, {})

    def check(self):
        return dp.check_gradient(self.loss, self.gradient, self.parameters, verbose=False)


ALL = ["W1", "b1", "W2", "b2"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("mistake", "wrong", "fault", "words"),
    [
        ("no weights", ["W1", "b1"], "values", "at ["),
        ("no output slope", ["W1", "b1"], "values", "at ["),
        ("no hidden slope", ["W1", "b1"], "values", "left out"),
        ("slope twice", ["W1", "b1"], "values", "applied twice"),
        ("slope of sigmoid of a", ["W1", "b1"], "values", "at ["),
        (
            "unsummed",
            ["b2"],
            "shape",
            "sum it over axis 0, which looks like a batch of 6 rows, and it is right",
        ),
        ("first row", ["b2"], "values", "at ["),
        ("mean twice", ["b2"], "factor", "averages over 6 rows"),
        ("sum", ALL, "factor", "sums over 6 rows"),
        ("half", ALL, "factor", "1/2"),
        ("sign", ALL, "sign", "wrong sign"),
        ("transposed", ["W1"], "shape", "transpose it, and it is right"),
        ("square transposed", ["W2"], "shape", "is transposed"),
        ("kept dimension", ["b1"], "shape", "reshape it, and it is right"),
        ("forgotten", ["b1"], "values", "zero at every entry"),
        ("no l2", ["W2"], "values", "lacks 0.1 times the parameter"),
        ("nan", ["b1"], "not finite", "nan at [1]"),
    ],
)
def test_real_mistakes_are_found_and_named(mistake, wrong, fault, words, seed):
    result = Student(mistake, seed=seed).check()
    assert not result
    assert result.wrong == wrong
    assert result.findings[wrong[0]].fault == fault
    assert words in str(result)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("activation", SHAPES)
@pytest.mark.parametrize(
    "options",
    [{}, {"dtype": "f4"}, {"scale": 1e4}, {"scale": 255, "dtype": "f4"}, {"sizes": (60, 40, 10), "rows": 50}],
)
def test_a_right_gradient_passes_and_a_wrong_one_fails(options, activation, seed):
    assert Student(None, activation, seed=seed, **options).check().passed
    assert "W1" in Student("no output slope", activation, seed=seed, **options).check().wrong


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("zeroed", [["W1", "b1"], ["b1"], ALL])
def test_exactly_on_relus_kinks(zeroed, seed):
    for mistake in (None, "no output slope"):
        student = Student(mistake, "relu", rows=12, seed=seed)
        student.x, student.parameters["W1"] = student.x.round(), np.sign(student.parameters["W1"])
        for name in zeroed:
            student.parameters[name][:] = 0
        assert student.check().wrong == ([] if mistake is None else ["W1", "b1"])


def test_a_factor_close_to_one_is_found():
    student = Student()
    result = dp.check_gradient(
        student.loss, lambda p: {k: 1.001 * g for k, g in student.gradient(p).items()}, student.parameters
    )
    assert result.findings["W2"].factor == pytest.approx(1.001, abs=1e-6)


def test_one_wrong_entry_among_many_is_located():
    student = Student(sizes=(784, 50, 10))
    gradient = student.gradient(student.parameters)
    gradient["W1"][617, 31] *= 0.5
    assert dp.check_gradient(student.loss, gradient, student.parameters).findings["W1"].where == (617, 31)


@pytest.mark.parametrize(("gradient", "words"), [(-4.0, "sign: yours is -4,"), (np.nan, "is nan: look")])
def test_a_single_number_is_named_without_an_index(gradient, words):
    assert words in str(dp.check_gradient(lambda w: w**2, lambda w: gradient, 2.0))


def test_functions_and_parameters_in_any_usual_form():
    student = Student("mean twice")
    named, listed = student.parameters, list(student.parameters.values())

    def loss(W1, b1, W2, b2):
        return student.loss(dict(zip(ALL, (W1, b1, W2, b2), strict=True)))

    def gradient(W1, b1, W2, b2):
        return tuple(student.gradient(dict(zip(ALL, (W1, b1, W2, b2), strict=True))).values())

    assert dp.check_gradient(loss, gradient, listed).wrong == ["parameters[3]"]
    assert dp.check_gradient(loss, gradient, named).wrong == ["b2"]
    with_d = dp.check_gradient(
        student.loss, lambda p: {f"d{k}": g for k, g in student.gradient(p).items()}, named
    )
    assert with_d.wrong == ["b2"]
    assert dp.check_gradient(lambda p: student.loss(named), lambda: student.gradient(named), named).wrong == [
        "b2"
    ]
    assert dp.check_gradient(lambda w: np.sum(w**3), lambda w: 3 * w**2, [[1, 2], [3, 4]])
    assert dp.check_gradient(lambda w, b: w * b**2, lambda w, b: (b**2, 2 * w * b), (2.0, 3))
    assert dp.check_gradient(np.sin, np.cos, 0.0)
    assert dp.check_gradient(student.loss, lambda p: {}, named).findings["W1"].fault == "missing"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_network_passes_and_keeps_its_weights(dtype):
    net, x, y = dp.Network([2, 5, 3], "relu", "softmax", seed=0, dtype=dtype), [[1, 2], [-1, 0]], [0, 2]
    before = [array.tobytes() for array in net.weights]
    assert dp.check_gradient(lambda: net.loss(x, y), lambda: net.gradients(x, y), (net.weights, net.biases))
    assert [array.tobytes() for array in net.weights] == before


def test_a_backward_pass_that_also_takes_the_step_does_no_harm():
    weights = np.array([1.0, 2.0])

    def backward():
        slope = 2 * weights
        weights[:] -= 0.1 * slope
        return slope

    assert dp.check_gradient(lambda: weights @ weights, backward, weights)
    assert weights.tolist() == [1, 2]


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(UnknownKeywordError, match="did you mean 'entries'"):
        dp.check_gradient(np.sin, np.cos, 0.0, entry=10)


def test_the_report_is_printed(capsys):
    dp.check_gradient(lambda w: w @ w, lambda w: w, np.array([1.0, 2.0]))
    assert "factor of 0.5: at [1] yours is 2, and the true slope is 4" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("loss", "error", "cause"),
    [
        (lambda w: w**2, DataError, "one number"),
        (lambda w: np.inf, NotFiniteError, "inf"),
        (lambda w: 1.0, DataError, "doesn't change"),
        (lambda w, calls=iter(range(99)): next(calls), DataError, "from call to call"),  # noqa: B008
        (lambda w, x, y: 0, SettingError, "wrap it"),
    ],
)
def test_a_loss_that_cannot_be_probed_is_named(loss, error, cause):
    with pytest.raises(error, match=cause):
        dp.check_gradient(loss, lambda w: w, np.ones(2))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_matrices_an_epsilon_and_a_loss_that_comes_along():
    column = np.array([[1.0], [2.0]]).view(np.matrix)
    assert dp.check_gradient(lambda w: (w.T * w)[0, 0] / 2, lambda w: w, column)
    assert dp.check_gradient(
        lambda w: -np.log(w + 1e-7).sum(), lambda w: -1 / w, np.array([0.001, 0.5, 0.01])
    )
    w, b = np.array([1.0, 2.0]), np.array([3.0])
    for both in (lambda p: (8.0, 2 * p[0], [1.0]), lambda p: (8.0, (2 * p[0], [1.0]))):
        assert dp.check_gradient(lambda p: (p[0] @ p[0] + p[1][0], "cache"), both, [w, b])


def test_what_float32_hides_does_not_pass():
    w = np.ones(3, np.float32)
    result = dp.check_gradient(lambda: 1 + np.float32(1e-4) * w.sum(), lambda: np.zeros(3), w)
    assert (result.passed, "use float64" in str(result)) == (False, True)


def test_methods_that_need_data_or_replace_the_weights_are_named():
    class Net:
        w = np.array([1.0, 2.0])

        def loss(self, x):
            return self.w @ self.w * x

        def step(self):
            self.w = self.w * 0.9
            return 2 * self.w

    net = Net()
    with pytest.raises(SettingError, match="wrap it"):
        dp.check_gradient(net.loss, net.step, net.w)
    with pytest.raises(DataError, match="replaced the parameters"):
        dp.check_gradient(lambda: net.loss(1), net.step, net.w)
