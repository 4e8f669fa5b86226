"""This module has `explain`, which works out one step of gradient descent in full."""

from dataclasses import dataclass, replace
from itertools import pairwise
from textwrap import indent

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.checks import check_count, check_number
from deltaprop.engines.reference.backpropagation import (
    LayerPass,
    backpropagate,
    backward,
    forward,
    gradients,
    output_error,
)
from deltaprop.errors import SettingError
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.maths.losses import Loss
from deltaprop.network import Gradients, Network
from deltaprop.network.inputs import as_inputs, as_numbers, as_targets
from deltaprop.parameters import Parameters
from deltaprop.runtime.output_kinds import EXPLANATION_TITLE
from deltaprop.runtime.terminal import display_width
from deltaprop.teaching.derivation import Derivation, Equation, FullPass, Section, quantities
from deltaprop.teaching.notation import Notation
from deltaprop.teaching.terms import Operation, Quantity

MAX_PRODUCTS = 5000  # This limits the number of rows times the number of weights.
MAX_LAYER_UNITS = 100
MAX_DIGITS = 17  # A float64 has no more significant digits than this.
ROUNDING_ERROR = 1e-15  # A sum in float64 may be wrong by about this share of the size of its terms.
LINE_WIDTH = 100  # A longer equation is broken into several lines.


@dataclass(frozen=True, repr=False)
class Explanation:
    """This is the result of `explain`. Print it, or take its `markdown()`.

    Each list of arrays has one array for each layer.

    Attributes:
        sizes: The sizes of the layers, from the inputs to the outputs.
        rate: The learning rate of the step.
        weighted_sums: Each layer's z, with a row for each row of x.
        activations: Each layer's outputs, with a row for each row of x.
        deltas: The derivatives of the loss by the weighted sums, with a row for each row of x.
        loss: The mean loss of the rows before the step.
        gradients: The derivatives of that loss by the `weights` and by the `biases`.
        new_weights: The weights after the step.
        new_biases: The biases after the step.
        new_loss: The mean loss of the rows after the step.
        sections: The equations, stage by stage.
        digits: How many significant digits are shown.

    Example:
        >>> import deltaprop as dp
        >>> step = dp.explain(dp.Network([2, 3, 1], seed=0), x=[1, 2], y=[1])
        >>> [delta.shape for delta in step.deltas]
        [(1, 3), (1, 1)]
        >>> step.markdown().splitlines()[0]
        '# One step of backpropagation in a 2-3-1 network'
    """

    sizes: list[int]
    rate: float
    weighted_sums: list[np.ndarray]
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
        notation = Notation(latex=False, digits=self.digits)
        lines = [self._title, *self._legend(notation)]
        for title, equations in self.worked():
            lines += ["", title, indent("\n".join(equations), "  ")]
        lines += ["", self._outcome(notation)]
        return "\n".join(lines)

    def worked(self) -> list[tuple[str, list[str]]]:
        """Returns each section's title, with its equations as plain text."""
        notation = Notation(latex=False, digits=self.digits)
        sections = []
        for title, equations in self.sections:
            sections.append((title, [_plain_equation(equation, notation) for equation in equations]))
        return sections

    def markdown(self) -> str:
        """Returns Markdown with LaTeX between dollar signs, which Jupyter, GitHub, Typora and Pandoc read."""
        notation = Notation(latex=True, digits=self.digits)
        blocks = [f"# {self._title}", " ".join(self._legend(notation))]
        for title, equations in self.sections:
            blocks += [f"## {title}", _latex_block(equations, notation)]
        blocks.append(self._outcome(notation))
        return "\n\n".join(blocks) + "\n"

    # Jupyter looks for a method of this name, and typesets what it returns.
    _repr_markdown_ = markdown

    def as_dict(self) -> dict[str, object]:
        """Returns the numbers in plain lists, so that they can be saved as JSON."""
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
        shape = "-".join(map(str, self.sizes))
        return tr(EXPLANATION_TITLE, shape=shape)

    def _legend(self, notation: Notation) -> list[str]:
        """Returns the sentences that explain the letters, with the first unit as the example."""

        def last_name(letter: str, shape: tuple[int, ...]) -> str:
            quantity = quantities(letter, 0, np.zeros(shape))[-1]
            return notation.inline(notation.with_names(quantity))

        weight = last_name("w", (self.sizes[0], 1))
        z = last_name("z", (1,))
        a = last_name("a", (1,))
        delta = last_name("delta", (1,))
        return [
            tr(
                "In layer 1, {weight} is the weight from input {sizes} to unit 1.",
                weight=weight,
                sizes=self.sizes[0],
            ),
            tr(
                "That unit has the weighted sum {z} and the output {a}; {delta} is the loss's slope by {z}.",
                z=z,
                a=a,
                delta=delta,
            ),
            tr(
                "Numbers are shown to {digits} digits, so one that is very near 1 looks like 1.",
                digits=self.digits,
            ),
        ]

    def _outcome(self, notation: Notation) -> str:
        """Says what the step did to the loss."""
        before = notation.inline(notation.number(self.loss))
        after = notation.inline(notation.number(self.new_loss))
        if self.new_loss > self.loss:
            return tr(
                "The step takes the loss from {before} to {after}. The step was too long: try a lower rate.",
                before=before,
                after=after,
            )
        return tr("The step takes the loss from {before} to {after}.", before=before, after=after)


def _sides(equation: Equation, notation: Notation) -> list[str]:
    """Writes the name, the formula, the formula in numbers and the result, but none that adds nothing."""
    result, formula = equation
    sides = [notation.with_names(result)]
    if isinstance(formula, Quantity | Operation):
        sides.append(notation.with_names(formula))
    if isinstance(formula, Operation):
        sides.append(notation.with_numbers(formula))
    return [*sides, notation.number(result.value)]


def _plain_equation(equation: Equation, notation: Notation) -> str:
    """Writes an equation on one line or, if it is too long, with its equals signs under each other."""
    name, *sides = _sides(equation, notation)
    one_line = " = ".join([name, *sides])
    if len(one_line) < LINE_WIDTH:
        return one_line
    separator = "\n" + " " * display_width(name) + " = "
    return f"{name} = {separator.join(sides)}"


def _latex_block(equations: list[Equation], notation: Notation) -> str:
    """Writes given numbers in one paragraph, and formulas as a block that is aligned at the equals signs."""
    rows = [_sides(equation, notation) for equation in equations]
    if equations[0].formula is None:
        return ", ".join(f"${name} = {value}$" for name, value in rows)
    line_break = " \\\\\n"
    lines = []
    for name, formula, *numbers in rows:
        is_long = len(formula) > LINE_WIDTH // 2 and len(numbers) > 1
        separator = line_break + "&= " if is_long else " = "
        lines.append(f"{name} &= {formula}{separator}" + " = ".join(numbers))
    return "\n".join(["$$", r"\begin{aligned}", line_break.join(lines), r"\end{aligned}", "$$"])


@checks_keywords
@np.errstate(over="ignore", invalid="ignore")
def explain(net: Network, x: ArrayLike, y: ArrayLike, rate: float = 0.1, *, digits: int = 6) -> Explanation:
    """Works through one step of gradient descent on a row, or on a few. The network isn't changed.

    The numbers come from the reference engine, in float64.

    Args:
        net: The network. It may have at most 100 units in a layer.
        x: One row of inputs, or several rows.
        y: The targets for those rows. With several outputs, they may be class numbers.
        rate: The learning rate.
        digits: How many significant digits of each number to show, up to 17.

    Returns:
        An `Explanation`, which holds every number and prints as the equations.

    Example:
        >>> import deltaprop as dp
        >>> net = dp.Network([1, 1])
        >>> net.weights = [[[0.5]]]
        >>> step = dp.explain(net, x=[2], y=[3], rate=0.1)
        >>> print(step)  # doctest: +ELLIPSIS
        One step of backpropagation in a 1-1 network
        ...
          dL/dw1[1,1] = x[1] * delta1[1] = 2 * (-2) = -4
        ...
        The step takes the loss from 2 to 0.5.
    """
    rate = check_number("rate", rate, "(0, inf)")
    digits = min(MAX_DIGITS, check_count("digits", digits))
    parameters = _to_float64(net.parameters)
    loss = net.loss_function
    inputs, targets = _dense_rows(net, x, y)
    rows = len(inputs)

    batch = _full_pass(parameters, loss, inputs, targets)
    mean_loss = batch.loss / rows
    mean_gradients = [gradient / rows for gradient in batch.gradients]
    new_arrays = [
        array - rate * gradient for array, gradient in zip(parameters.arrays, mean_gradients, strict=True)
    ]
    layers = len(parameters.weights)
    new_parameters = replace(parameters, weights=new_arrays[:layers], biases=new_arrays[layers:])
    new_total_loss, _ = backpropagate(new_parameters, loss, inputs, targets)
    new_loss = float(new_total_loss) / rows
    if not np.isfinite([mean_loss, new_loss]).all():
        raise SettingError(tr("The loss overflows: use smaller inputs, weights or rate."))

    derivation = Derivation(parameters, loss)
    row_passes = [_full_pass(parameters, loss, inputs[[row]], targets[[row]]) for row in range(rows)]
    sections = [derivation.given_section(rate)]
    for number, row_pass in enumerate(row_passes, 1):
        label = str(number) if rows > 1 else ""
        sections += derivation.row_sections(row_pass, label)
    if rows > 1:
        sections.append(derivation.mean_section(row_passes, mean_loss, mean_gradients))
    sections.append(derivation.update_section(rate, mean_gradients, new_arrays))

    return Explanation(
        sizes=net.sizes,
        rate=rate,
        weighted_sums=[layer.z for layer in batch.layers],
        activations=[layer.a for layer in batch.layers],
        deltas=batch.deltas,
        loss=mean_loss,
        gradients=Gradients(mean_gradients[:layers], mean_gradients[layers:]),
        new_weights=new_parameters.weights,
        new_biases=new_parameters.biases,
        new_loss=new_loss,
        sections=sections,
        digits=digits,
    )


def check_size(sizes: list[int], rows: int) -> None:
    """Refuses a step that would be too long to write out."""
    weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    if rows * weights > MAX_PRODUCTS or max(sizes) > MAX_LAYER_UNITS:
        raise SettingError(
            tr(
                "A step is written out for at most {max_layer_units} units in a layer and {max_products:,} "
                "rows times weights: use a smaller network or fewer rows, or Network.gradients.",
                max_layer_units=MAX_LAYER_UNITS,
                max_products=MAX_PRODUCTS,
            )
        )


def _dense_rows(net: Network, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Checks the inputs and the targets, and returns both as plain matrices."""
    sizes = net.sizes
    inputs, is_single_row = as_inputs(x, sizes[0], np.float64)
    rows = inputs.shape[0]
    check_size(sizes, rows)
    if hasattr(inputs, "toarray"):  # It is a sparse matrix.
        inputs = inputs.toarray()
    targets = as_targets(y, rows, is_single_row, sizes[-1], net.loss_function, np.float64)
    if targets.ndim == 1:  # Class numbers become one-hot rows.
        targets = np.eye(sizes[-1])[targets]
    return inputs.astype(np.float64), targets


def _full_pass(parameters: Parameters, loss: Loss, x: np.ndarray, y: np.ndarray) -> FullPass:
    """Runs the rows forward and backward, and keeps every number on the way."""
    layers = _forward_as_by_hand(parameters, x)
    total_loss, last_delta = output_error(parameters, loss, layers[-1].z, y)
    deltas = backward(parameters, layers, last_delta)
    return FullPass(y, layers, float(total_loss), deltas, gradients(parameters, layers, deltas))


def _forward_as_by_hand(parameters: Parameters, x: np.ndarray) -> list[LayerPass]:
    """Runs every layer, and sets a weighted sum to zero if only a rounding error is left of it.

    In float64, 0.1 + 0.2 - 0.3 is 5.6e-17. ReLU would give that a slope of 1, where by hand it is 0.
    """
    passes = []
    for layer, activation in enumerate(parameters.activations):
        weights = parameters.weights[layer]
        biases = parameters.biases[layer : layer + 1]  # This list is empty in a network without biases.
        z = forward(Parameters([weights], biases, (activation,)), x)[0].z
        size_of_terms = np.abs(x) @ np.abs(weights) + sum(map(np.abs, biases))
        z = np.where(np.abs(z) < ROUNDING_ERROR * size_of_terms, 0.0, z)
        a = activation.value(z)
        passes.append(LayerPass(x, z, a))
        x = a
    return passes


def _to_float64(parameters: Parameters) -> Parameters:
    """Converts the parameters by way of text, so that a float32 weight that was typed as 0.15 stays 0.15."""

    def convert(name: str, array: np.ndarray) -> np.ndarray:
        return as_numbers(name, array, np.float64).astype(str).astype(np.float64)

    weights = [convert("weights", array) for array in parameters.weights]
    biases = [convert("biases", array) for array in parameters.biases]
    return Parameters(weights, biases, parameters.activations)
