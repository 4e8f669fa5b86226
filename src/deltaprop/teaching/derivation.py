"""This module builds the equations of one training step.

Each equation pairs a formula with the number that the reference engine computed. The letters are
those of `engines/reference/backpropagation.py`: z is a weighted sum, a is an output, and y a target.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltaprop.engines.reference.backpropagation import LayerPass
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters, flatten
from deltaprop.teaching.terms import Quantity, Term, apply, dot, elementwise, expand, length, mean, total

# An activation whose formula or slope has more names and numbers than this is shown by its name.
MAX_FORMULA_LENGTH = 8


class Equation(NamedTuple):
    """An equation says how a quantity is computed. A number that is simply given has no formula."""

    result: Quantity
    formula: Term | None = None


class Section(NamedTuple):
    """A section holds the equations of one stage, such as the forward pass through one layer."""

    title: str
    equations: list[Equation]


class FullPass(NamedTuple):
    """This is what the engine computed, forward and backward, for one row or for a batch."""

    y: np.ndarray
    layers: list[LayerPass]
    loss: float
    deltas: list[np.ndarray]
    gradients: list[np.ndarray]


class LayerQuantities(NamedTuple):
    """These are the named numbers of one layer, for one row."""

    inputs: list[Quantity]
    z: list[Quantity]
    a: list[Quantity]
    delta: list[Quantity]


def quantities(letter: str, layer: int | None, values: np.ndarray) -> list[Quantity]:
    """Names each element of an array, row by row. Layers and units count from 1, as in textbooks."""
    text = letter
    latex = r"\delta" if letter == "delta" else letter
    if layer is not None:
        text += str(layer + 1)
        latex += f"^{{({layer + 1})}}"
    named = []
    for indices, value in np.ndenumerate(values):
        subscript = ",".join(str(index + 1) for index in indices)
        named.append(Quantity(f"{text}[{subscript}]", f"{latex}_{{{subscript}}}", float(value)))
    return named


class Derivation:
    """This class writes the sections of one step for a network.

    A `label` is the number of a row, as text. It is empty for the whole batch, or if there is one row.
    """

    def __init__(self, parameters: Parameters, loss: Loss) -> None:
        self._activations = parameters.activations
        self._loss = loss
        self._weights = [quantities("w", layer, array) for layer, array in enumerate(parameters.weights)]
        self._biases = [quantities("b", layer, array) for layer, array in enumerate(parameters.biases)]
        # The weights come before the biases, as they do in a gradient.
        self._variables: list[Quantity] = []
        for array in self._weights + self._biases:
            self._variables += array

    def given_section(self, rate: float) -> Section:
        """Lists the weights, the biases and the rate."""
        return _listing(tr("Given"), [*self._variables, _rate(rate)])

    def row_sections(self, row: FullPass, label: str) -> list[Section]:
        """Follows one row forward to its loss, and back to its gradients."""
        layers = _layer_quantities(row)
        y = quantities("y", None, row.y[0])
        sections = [_listing(tr("Inputs and targets"), layers[0].inputs + y)]
        for index, layer in enumerate(layers):
            sections.append(self._forward_section(index, layer))
        sections += self._output_sections(row, label, y, layers[-1])
        for index in reversed(range(len(layers) - 1)):
            sections.append(self._backward_section(index, layers[index], layers[index + 1].delta))
        sections.append(self._gradient_section(row, label, layers))
        if label:
            return [
                Section(tr("Row {label}: {title}", label=label, title=title), equations)
                for title, equations in sections
            ]
        return sections

    def mean_section(self, rows: Sequence[FullPass], loss: float, gradients: Sequence[np.ndarray]) -> Section:
        """Averages the loss and each derivative over the rows."""
        by_row = []
        for number, row in enumerate(rows, 1):
            label = str(number)
            by_row.append([_loss(label, row.loss), *self._derivatives(label, row.gradients)])
        formulas = [mean(terms) for terms in zip(*by_row, strict=True)]
        results = [_loss("", loss), *self._derivatives("", gradients)]
        return Section(tr("Mean of the rows"), _equations(results, formulas))

    def update_section(
        self, rate: float, gradients: Sequence[np.ndarray], new_arrays: Sequence[np.ndarray]
    ) -> Section:
        """Moves each weight and bias against its derivative."""
        derivatives = self._derivatives("", gradients)
        equations = []
        for old, derivative, value in zip(self._variables, derivatives, _values(new_arrays), strict=True):
            text = tr("new {name}", name=old.text)
            latex = tr("\\text{{new }} {name}", name=old.latex)
            new = Quantity(text, latex, value)
            step = apply("multiply", _rate(rate), derivative)
            equations.append(Equation(new, apply("subtract", old, step)))
        return Section(tr("New weights"), equations)

    def _derivatives(self, label: str, gradients: Sequence[np.ndarray]) -> list[Quantity]:
        """Names the derivative of the loss by each weight and bias."""
        loss = _loss(label, 0)
        derivatives = []
        for variable, value in zip(self._variables, _values(gradients), strict=True):
            text = f"d{loss.text}/d{variable.text}"
            latex = rf"\frac{{\partial {loss.latex}}}{{\partial {variable.latex}}}"
            derivatives.append(Quantity(text, latex, value))
        return derivatives

    def _forward_section(self, index: int, layer: LayerQuantities) -> Section:
        units = len(layer.z)
        sums = []
        for unit in range(units):
            incoming_weights = self._weights[index][unit::units]  # They are a column of the matrix.
            sums.append(dot(layer.inputs, incoming_weights))
        if self._biases:
            sums = elementwise("add", sums, self._biases[index])
        activation = self._activations[index]
        equations = _equations(layer.z, sums) + _equations(layer.a, _activate(activation, layer.z))
        return Section(
            tr(
                "Forward, layer {index} ({activation_name})", index=index + 1, activation_name=activation.name
            ),
            equations,
        )

    def _output_sections(
        self, row: FullPass, label: str, y: list[Quantity], layer: LayerQuantities
    ) -> list[Section]:
        """Returns the section of the loss, and the section of the last layer's deltas."""
        loss = self._loss
        output = self._activations[-1]
        equations = []
        targets = loss.smoothed(row.y)[0]
        if getattr(loss, "label_smoothing", 0):
            smoothed = quantities("t", None, targets)
            equations += _equations(smoothed, expand(loss.smoothed, y))
            y = smoothed

        a = layer.a
        is_likelihood = loss.usual_output != "identity"
        outputs_are_logits = is_likelihood and output.name == "identity"
        if outputs_are_logits:  # The loss itself applies its usual activation to them.
            usual_output = get_activation(loss.usual_output)
            a = quantities("p", None, usual_output.value(row.layers[-1].z)[0])
            equations += _equations(a, _activate(usual_output, layer.z))
        equations.append(Equation(_loss(label, row.loss), total(expand(loss.value, a, y))))

        # The slope of a likelihood loss and the slope of its usual activation cancel, and leave a - y.
        slopes_cancel = is_likelihood and output.name in (loss.usual_output, "identity")
        if not slopes_cancel:
            deltas = _chain_rule(output, layer.z, a, expand(loss.slope, a, y))
        elif loss.usual_output == "softmax" and not np.isclose(targets.sum(), 1):
            scaled = [apply("multiply", probability, total(y)) for probability in a]
            deltas = elementwise("subtract", scaled, y)
        else:
            deltas = elementwise("subtract", a, y)
        return [
            Section(tr("Loss ({name})", name=loss.name.replace("_", " ")), equations),
            Section(tr("Backward, layer {count}", count=len(row.layers)), _equations(layer.delta, deltas)),
        ]

    def _backward_section(self, index: int, layer: LayerQuantities, next_delta: list[Quantity]) -> Section:
        next_weights = self._weights[index + 1]
        next_units = len(next_delta)
        upstream = []
        for start in range(0, len(next_weights), next_units):
            outgoing_weights = next_weights[start : start + next_units]  # They are a row of the matrix.
            upstream.append(dot(outgoing_weights, next_delta))
        formulas = _chain_rule(self._activations[index], layer.z, layer.a, upstream)
        return Section(tr("Backward, layer {index}", index=index + 1), _equations(layer.delta, formulas))

    def _gradient_section(self, row: FullPass, label: str, layers: list[LayerQuantities]) -> Section:
        formulas: list[Term] = []
        for layer in layers:
            for layer_input in layer.inputs:
                formulas += [apply("multiply", layer_input, delta) for delta in layer.delta]
        if self._biases:
            for layer in layers:
                formulas += layer.delta
        return Section(tr("Gradients"), _equations(self._derivatives(label, row.gradients), formulas))


def _layer_quantities(row: FullPass) -> list[LayerQuantities]:
    """Names the numbers of every layer, for one row."""
    layers = []
    inputs = quantities("x", None, row.layers[0].x[0])
    for index, layer in enumerate(row.layers):
        z = quantities("z", index, layer.z[0])
        a = quantities("a", index, layer.a[0])
        delta = quantities("delta", index, row.deltas[index][0])
        layers.append(LayerQuantities(inputs, z, a, delta))
        inputs = a
    return layers


def _loss(label: str, value: float) -> Quantity:
    latex = f"L_{{{label}}}" if label else "L"
    return Quantity(f"L{label}", latex, value)


def _rate(rate: float) -> Quantity:
    return Quantity("rate", r"\eta", rate)


def _values(arrays: Sequence[np.ndarray]) -> list[float]:
    """Returns all the numbers of the arrays in one list."""
    return flatten(arrays).tolist()


def _listing(title: str, known: Sequence[Quantity]) -> Section:
    """Returns a section of numbers that have no formulas."""
    return Section(title, [Equation(quantity) for quantity in known])


def _equations(results: Sequence[Quantity], formulas: Sequence[Term]) -> list[Equation]:
    return [Equation(result, formula) for result, formula in zip(results, formulas, strict=True)]


def _shows_formula(activation: Activation) -> bool:
    """Returns whether an activation is written out in full, and not just by its name."""
    z = [Quantity("z", "z", 0)]
    a = [Quantity("a", "a", 0)]
    try:
        formulas = expand(activation.value, z) + expand(activation.backward, z, a, [1])
    except SettingError:  # This is a user's formula that only the reference engine can run.
        return False
    is_short = all(length(formula) <= MAX_FORMULA_LENGTH for formula in formulas)
    # An activation such as softmax has no slope of its own, so there is no f'(z) to write instead.
    has_no_slope = type(activation).slope is Activation.slope
    return is_short or has_no_slope


def _activate(activation: Activation, z: Sequence[Term]) -> list[Term]:
    """Returns the formula of each unit's output."""
    if activation.name == "softmax":  # This leaves out the shift that keeps the engine from overflowing.
        powers = [apply("exp", weighted_sum) for weighted_sum in z]
        return [apply("divide", power, total(powers)) for power in powers]
    if _shows_formula(activation):
        return expand(activation.value, z)
    return [apply(activation.name, weighted_sum) for weighted_sum in z]


def _chain_rule(
    activation: Activation, z: Sequence[Term], a: Sequence[Term], upstream: Sequence[Term]
) -> list[Term]:
    """Returns the formula of each unit's delta. `upstream` holds the derivatives of the loss by a."""
    if activation.name == "identity":
        return list(upstream)
    if _shows_formula(activation):
        return expand(activation.backward, z, a, upstream)
    slopes = [apply(f"{activation.name}'", weighted_sum) for weighted_sum in z]
    return elementwise("multiply", upstream, slopes)
