"""`explain`: one step of gradient descent, worked out in full."""

from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.checks import check_count, check_number
from deltaprop.engines.reference.backpropagation import (
    backpropagate,
    backward,
    forward,
    gradients,
    output_error,
)
from deltaprop.errors import SettingError
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import SGD
from deltaprop.network import Gradients, Network
from deltaprop.network.inputs import as_inputs, as_numbers, as_targets
from deltaprop.parameters import Parameters
from deltaprop.teaching.derivation import Derivation, Equation, RowPass, Section, named
from deltaprop.teaching.notation import Notation
from deltaprop.teaching.terms import Operation, Quantity

MOST_PRODUCTS = 5000  # rows times weights
MOST_UNITS = 100  # in a layer
WIDTH = 100  # of a line of text, beyond which an equation is folded


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it, or take its `markdown()`. The lists hold an array for each layer."""

    sizes: list[int]
    rate: float
    weighted_sums: list[np.ndarray]  # these three have a row for each row of x
    activations: list[np.ndarray]
    deltas: list[np.ndarray]
    loss: float
    gradients: Gradients
    new_weights: list[np.ndarray]
    new_biases: list[np.ndarray]
    new_loss: float
    sections: list[Section]
    digits: int

    def __repr__(self) -> str:
        notation = Notation(False, self.digits)
        lines = [self._title, *self._key(notation, "{}")]
        for title, equations in self.worked():
            lines += ["", title, indent("\n".join(equations), "  ")]
        return "\n".join([*lines, "", self._outcome(notation, "{}")])

    def worked(self) -> list[tuple[str, list[str]]]:
        """Each section's title, and its equations as plain text."""

        def written(equation: Equation) -> str:
            name, *sides = _sides(equation, Notation(False, self.digits))
            fits = len(name) + sum(len(side) + 3 for side in sides) < WIDTH
            return f"{name} = " + (" = " if fits else f"\n{' ' * len(name)} = ").join(sides)

        return [(title, list(map(written, equations))) for title, equations in self.sections]

    def markdown(self) -> str:
        """With LaTeX between dollar signs, as Jupyter, GitHub, Typora and Pandoc read it."""
        notation = Notation(True, self.digits)
        blocks = [f"# {self._title}", " ".join(self._key(notation, "${}$"))]
        for title, equations in self.sections:
            blocks.append(f"## {title}")
            rows = [_sides(equation, notation) for equation in equations]
            if equations[0].formula is None:
                blocks.append(", ".join(f"${name} = {value}$" for name, value in rows))
            else:
                lines = " \\\\\n".join(_aligned(*sides) for sides in rows)
                blocks.append(f"$$\n\\begin{{aligned}}\n{lines}\n\\end{{aligned}}\n$$")
        return "\n\n".join([*blocks, self._outcome(notation, "${}$")]) + "\n"

    _repr_markdown_ = markdown

    def as_dict(self) -> dict[str, Any]:
        """The numbers, as JSON can hold them."""
        arrays = {
            "weighted_sums": self.weighted_sums,
            "activations": self.activations,
            "deltas": self.deltas,
            "weight_gradients": self.gradients.weights,
            "bias_gradients": self.gradients.biases,
            "new_weights": self.new_weights,
            "new_biases": self.new_biases,
        }
        lists = {name: [array.tolist() for array in layers] for name, layers in arrays.items()}
        return {"sizes": self.sizes, "rate": self.rate, "loss": self.loss, "new_loss": self.new_loss, **lists}

    @property
    def _title(self) -> str:
        return f"One step of backpropagation in a {'-'.join(map(str, self.sizes))} network"

    def _key(self, notation: Notation, marks: str) -> list[str]:
        def example(letter: str, shape: tuple[int, ...]) -> str:
            return marks.format(notation.formula(named(letter, 0, np.zeros(shape))[-1]))

        weight = example("w", (self.sizes[0], 1))
        z, a, delta = (example(letter, (1,)) for letter in ("z", "a", "delta"))
        return [
            f"In layer 1, {weight} is the weight from input {self.sizes[0]} to unit 1.",
            f"That unit has the weighted sum {z} and the output {a}; {delta} is the loss's slope by {z}.",
            f"Numbers are shown to {self.digits} digits, so one that is very near 1 looks like 1.",
        ]

    def _outcome(self, notation: Notation, marks: str) -> str:
        before, after = (marks.format(notation.number(loss)) for loss in (self.loss, self.new_loss))
        advice = " The step was too long: try a lower rate." if self.new_loss > self.loss else ""
        return f"The step takes the loss from {before} to {after}.{advice}"


def _sides(equation: Equation, notation: Notation) -> list[str]:
    """The name, the formula, the formula in numbers and the result, less those that add nothing."""
    result, formula = equation
    sides = [notation.formula(result)]
    if isinstance(formula, Quantity | Operation):
        sides.append(notation.formula(formula))
    if isinstance(formula, Operation):
        sides.append(notation.numbers(formula))
    return [*sides, notation.number(result.value)]


def _aligned(name: str, formula: str, *rest: str) -> str:
    folded = len(formula) > WIDTH // 2 and len(rest) > 1
    return f"{name} &= {formula}" + (" \\\\\n&= " if folded else " = ") + " = ".join(rest)


def _pass_of(parameters: Parameters, loss: Loss, x: np.ndarray, y: np.ndarray) -> RowPass:
    passes = forward(parameters, x)
    total, delta = output_error(parameters, loss, passes[-1].z, y)
    deltas = backward(parameters, passes, delta)
    return RowPass(y, passes, float(total), deltas, gradients(parameters, passes, deltas))


@np.errstate(over="ignore", invalid="ignore")
def explain(net: Network, x: ArrayLike, y: ArrayLike, rate: float = 0.1, *, digits: int = 6) -> Explanation:
    """Works through one step of gradient descent on a row, or on a few. The network isn't changed.

    The numbers are the reference engine's, in float64; `digits` of each are shown.
    """
    rate, digits = check_number("rate", rate, "(0, inf)"), min(17, check_count("digits", digits))
    parameters, loss, sizes = _in_float64(net.parameters), net.loss_function, net.sizes
    inputs, single = as_inputs(x, sizes[0], np.float64)
    rows = inputs.shape[0]
    check_size(sizes, rows)
    inputs = (inputs.toarray() if hasattr(inputs, "toarray") else inputs).astype(np.float64)
    targets = as_targets(y, rows, single, sizes[-1], loss, np.float64)
    targets = np.eye(sizes[-1])[targets] if targets.ndim == 1 else targets

    whole = _pass_of(parameters, loss, inputs, targets)
    means, layers = [total / rows for total in whole.gradients], len(parameters.weights)
    new = [SGD().update(*pair, (), rate, 0, 0)[0] for pair in zip(parameters.arrays, means, strict=True)]
    stepped = replace(parameters, weights=new[:layers], biases=new[layers:])
    new_loss = float(backpropagate(stepped, loss, inputs, targets)[0]) / rows
    if not np.isfinite([whole.loss, new_loss]).all():
        raise SettingError("The loss overflows: use smaller inputs, weights or rate.")

    working = Derivation(parameters, loss)
    each_row = [_pass_of(parameters, loss, inputs[[row]], targets[[row]]) for row in range(rows)]
    sections = [working.given(rate)]
    for number, row in enumerate(each_row, 1):
        sections += working.of_row(row, str(number) if rows > 1 else "")
    if rows > 1:
        sections.append(working.mean_of(each_row, whole.loss / rows, means))
    sections.append(working.update(rate, means, new))
    return Explanation(
        sizes,
        rate,
        [layer.z for layer in whole.passes],
        [layer.a for layer in whole.passes],
        whole.deltas,
        whole.loss / rows,
        Gradients(means[:layers], means[layers:]),
        stepped.weights,
        stepped.biases,
        new_loss,
        sections,
        digits,
    )


def check_size(sizes: list[int], rows: int) -> None:
    if rows * int(np.dot(sizes[:-1], np.array(sizes[1:], float))) > MOST_PRODUCTS or max(sizes) > MOST_UNITS:
        raise SettingError(
            f"A step is written out for at most {MOST_UNITS} units in a layer and {MOST_PRODUCTS:,} rows "
            "times weights: use a smaller network or fewer rows, or Network.gradients."
        )


def _in_float64(parameters: Parameters) -> Parameters:
    """By way of the shortest decimals, so that a float32 weight that was typed as 0.15 is 0.15."""
    weights, biases = (
        [as_numbers(name, array, np.float64).astype(str).astype(np.float64) for array in arrays]
        for name, arrays in (("weights", parameters.weights), ("biases", parameters.biases))
    )
    return Parameters(weights, biases, parameters.activations)
