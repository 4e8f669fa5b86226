import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ACTIVATION_NAMES, PAIRINGS, assert_all_close
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import deltaprop as dp
from deltaprop.cli import arguments, main
from deltaprop.errors import SettingError, UnknownKeywordError
from deltaprop.maths.activations import ACTIVATIONS


def calculate(text):
    """What a student with a calculator gets from a printed line of numbers."""
    known = {"exp": math.exp, "ln": math.log, "sqrt": math.sqrt, "sign": np.sign}
    for name, activation in ACTIVATIONS.items():
        known[name] = lambda z, f=activation: float(f.value(np.array(z, float)))
        known[f"{name}_slope"] = lambda z, f=known[name]: (f(z + 1e-6) - f(z - 1e-6)) / 2e-6
    return eval(text.replace("^", "**").replace("'", "_slope"), known)


def assert_every_line_holds(step):
    """Both the formula, with each name replaced by its earlier value, and the line of numbers."""
    known, worked = {}, 0
    for line in re.sub(r"\n +=", " =", str(step)).splitlines():
        if line.startswith("  "):
            name, *middle, result = line.strip().split(" = ")
            for side in middle:
                names = r"dL\d*/d[wb]\d\[[\d,]+\]|\w+\[[\d,]+\]|\bL\d+|rate"
                numbers = re.sub(names, lambda match: f"({known[match[0]]})", side)
                assert calculate(numbers) == pytest.approx(float(result), rel=1e-7, abs=1e-9), line
                worked += 1
            known[name] = result
    assert worked > 10


def network(sizes, *arguments, **options):
    net = dp.Network(sizes, *arguments, seed=1, dtype="float64", engine="reference", **options)
    net.biases = [net.random.normal(0.5, 0.3, each.shape) for each in net.biases]
    return net


@pytest.mark.parametrize(("output", "loss"), PAIRINGS)
def test_every_printed_line_can_be_checked_by_hand(output, loss):
    smoothing = 0.1 if "entropy" in loss else 0
    net = network(
        [2, 3, 2], "tanh", output, loss, label_smoothing=smoothing, huber_delta=0.3 if loss == "huber" else 1
    )
    net.biases[-1] += 2 * (output == "relu")
    for y in ([0, 1], [0.3, 0.2]):
        assert_every_line_holds(dp.explain(net, [0.5, -1.5], y, digits=14))


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_deep_networks_on_several_rows_take_the_step_that_fit_takes(name, bias):
    net = network([2, 3, 2, 3], name, "softmax", bias=bias, init=0.3)
    x, y = [[0.5, -1.5], [-1e-7, 2], [1, 1]], [2, 0, 1]
    before = [array.copy() for array in net.weights]
    step = dp.explain(net, x, y, rate=0.3, digits=14)
    assert_every_line_holds(step)
    assert_all_close(net.weights, before, 0)
    assert_all_close(step.gradients.weights, net.gradients(x, y).weights, 1e-12)
    assert step.loss == pytest.approx(net.loss(x, y))
    net.fit(x, y, epochs=1, batch=None, rate=0.3)
    assert_all_close(step.new_weights + step.new_biases, net.weights + net.biases, 1e-12)
    assert step.new_loss == pytest.approx(net.loss(x, y))


def test_a_step_worked_with_scalars(capsys):
    hidden = [1 / (1 + math.exp(-z)) for z in (-1 * 0.1 + 2 * 0.3 + 0.5, -1 * 0.2 + 2 * -0.4 + 0.5)]
    output = 1 / (1 + math.exp(-(hidden[0] * -0.5 + hidden[1] * 0.6 - 1)))
    delta = (output - 1) * output * (1 - output)
    command = "explain --inputs -1,2 --targets 1 --weights 0.1,0.2;0.3,-0.4 -0.5;0.6 --biases 0.5 -1 --rate 2"
    assert main([*command.split(), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["loss"] == pytest.approx((output - 1) ** 2 / 2)
    assert found["new_weights"][1][1][0] == pytest.approx(0.6 - 2 * hidden[1] * delta)
    assert found["new_weights"][0][1][0] == pytest.approx(
        0.3 - 2 * 2 * -0.5 * delta * hidden[0] * (1 - hidden[0])
    )


def test_float32_weights_show_as_they_were_typed():
    net = dp.Network([1, 1])
    net.weights = [[[0.15]]]
    assert "w1[1,1] = 0.15\n" in str(dp.explain(net, 1, 0, digits=12))


@pytest.mark.parametrize("name", ["sigmoid", "relu", "leaky_relu", "gelu", "softmax"])
def test_the_markdown_is_valid_latex(name):
    step = dp.explain(network([2, 2, 2], name, "softmax"), [1e-7, -2], 1)
    markdown = step._repr_markdown_()
    blocks = re.findall(r"\\begin{aligned}\n(.*?)\n\\end{aligned}", markdown, re.DOTALL)
    assert len(blocks) == 7
    assert r"1 \times 10^{-7}" in markdown
    for block in blocks:
        MathTextParser("path").parse(f"${block.splitlines()[0].replace('&', '').removesuffix(chr(92) * 2)}$")


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(UnknownKeywordError, match="did you mean 'rate'"):
        dp.explain(dp.Network([1, 1]), 1, 0, learning_rate=0.5)


def test_a_large_network_is_refused():
    with pytest.raises(SettingError, match="smaller network"):
        dp.explain(dp.Network([784, 50, 10]), np.zeros(784), 3)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ("", [2, 2, 1]),
        ("--inputs 1,2,3 --targets 0,1 --hidden 4,2", [3, 4, 2, 2]),
        ("--inputs 0,0;0,1;1,0;1,1 --targets 0,1,1,0", [2, 2, 1]),
        ("--inputs 0,0;0,1 --targets 0;1 --hidden 0 --no-bias", [2, 1]),
        ("--weights [[1,2],[3,4],[5,6]] --weights [[1],[2]]", [3, 2, 1]),
        ("--output softmax --activation relu", [2, 2, 2]),
        ("--inputs 1,2;3,4 --targets 0;2 --output softmax", [2, 2, 3]),
        ("--loss categorical_cross_entropy", [2, 2, 2]),
    ],
)
def test_the_command_finds_the_sizes(options, sizes, capsys):
    assert main(["explain", *options.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["sizes"] == sizes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--inputs 1,2 --weights 1,2", "a row for each input"),
        ("--inputs nan,2", "NaN"),
        ("--weights 1;nan", "NaN"),
        ("--biases 1,2,3 1", "biases"),
        ("--biases 1 1 --no-bias", "without any"),
        ("--hidden 99999999999", "smaller network"),
        ("--inputs 1e200,1 --output identity --activation relu --weights 1e200;1", "overflows"),
    ],
)
def test_the_command_names_a_mistake(options, cause, capsys):
    assert main(["explain", *options.split()]) == 1
    assert cause in capsys.readouterr().err


def test_the_command_saves_markdown_by_the_name():
    assert main(["explain", "-o", "step.md"]) == 0
    assert r"\frac{\partial L}" in Path("step.md").read_text("utf-8")


@given(st.lists(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2), min_size=1, max_size=4))
def test_a_matrix_reads_the_same_in_every_spelling(rows):
    matlab = "[" + "; ".join(" ".join(map(str, row)) for row in rows) + "]"
    chinese = "\uff1b".join("\uff0c".join(map(str, row)) for row in rows)
    assert arguments.matrix(str(rows)) == arguments.matrix(matlab) == arguments.matrix(chinese) == rows


def test_a_sum_that_is_zero_by_hand_gives_relu_no_slope():
    net = dp.Network([2, 1, 1], "relu", "identity", dtype="float64")
    net.weights = [[[0.1], [0.2]], [[1.0]]]
    net.biases = [[-0.3], [0.0]]
    step = dp.explain(net, [1, 1], [1])
    assert step.weighted_sums[0].item() == step.deltas[0].item() == 0
    assert "e-17" not in str(step)
    assert dp.explain(net, [1, 1.000001], [1]).deltas[0].item() != 0
