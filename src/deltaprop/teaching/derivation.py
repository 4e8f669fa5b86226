"""The equations of one step. Each pairs a formula with the number that the reference engine found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltaprop.engines.reference.backpropagation import LayerPass
from deltaprop.errors import SettingError
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.losses import Loss
from deltaprop.parameters import Parameters
from deltaprop.teaching.terms import Quantity, Term, apply, dot, length, mean, total, written_out

LONGEST_FORMULA = 8  # names and numbers in an activation or its slope; a longer one goes by its name


class Equation(NamedTuple):
    result: Quantity
    formula: Term | None = None  # None for a number that is given


class Section(NamedTuple):
    title: str
    equations: list[Equation]


class RowPass(NamedTuple):
    """What the engine computed for one row."""

    y: np.ndarray
    passes: list[LayerPass]
    loss: float
    deltas: list[np.ndarray]
    gradients: list[np.ndarray]


def named(letter: str, layer: int | None, values: np.ndarray) -> list[Quantity]:
    """A quantity for each element, in C order. Layers and units count from 1, as in textbooks."""
    text, latex = letter, r"\delta" if letter == "delta" else letter
    if layer is not None:
        text, latex = f"{text}{layer + 1}", f"{latex}^{{({layer + 1})}}"
    places = ((",".join(str(index + 1) for index in place), value) for place, value in np.ndenumerate(values))
    return [Quantity(f"{text}[{at}]", f"{latex}_{{{at}}}", float(value)) for at, value in places]


def _loss(row: str, value: float) -> Quantity:
    return Quantity(f"L{row}", f"L_{{{row}}}" if row else "L", value)


def _derivatives(row: str, variables: Sequence[Quantity], values: np.ndarray) -> list[Quantity]:
    loss = _loss(row, 0)
    return [
        Quantity(f"d{loss.text}/d{by.text}", rf"\frac{{\partial {loss.latex}}}{{\partial {by.latex}}}", value)
        for by, value in zip(variables, values.ravel().tolist(), strict=True)
    ]


def _equations(results: Sequence[Quantity], formulas: Sequence[Term]) -> list[Equation]:
    return [Equation(*pair) for pair in zip(results, formulas, strict=True)]


def _is_short(activation: Activation) -> bool:
    try:
        z, a = ([Quantity(letter, letter, 0)] for letter in "za")
        formulas = written_out(activation.value, z) + written_out(activation.backward, z, a, [1])
    except SettingError:  # a user's formula that only the reference engine can run
        return False
    return max(map(length, formulas)) <= LONGEST_FORMULA or type(activation).slope is Activation.slope


def _activated(activation: Activation, z: Sequence[Term]) -> list[Term]:
    if activation.name == "softmax":  # without the shift that keeps the engine from overflowing
        powers = [apply("exp", each) for each in z]
        return [apply("divide", power, total(powers)) for power in powers]
    if _is_short(activation):
        return written_out(activation.value, z)
    return [apply(activation.name, each) for each in z]


def _chained(
    activation: Activation, z: Sequence[Term], a: Sequence[Term], upstream: Sequence[Term]
) -> list[Term]:
    if activation.name == "identity":
        return list(upstream)
    if _is_short(activation):
        return written_out(activation.backward, z, a, upstream)
    slopes = [apply(f"{activation.name}'", each) for each in z]
    return [apply("multiply", *pair) for pair in zip(upstream, slopes, strict=True)]


class Derivation:
    def __init__(self, parameters: Parameters, loss: Loss) -> None:
        self._activations, self._loss, self._sizes = parameters.activations, loss, parameters.sizes
        self._weights = [named("w", *pair) for pair in enumerate(parameters.weights)]
        self._biases = [named("b", *pair) for pair in enumerate(parameters.biases)]
        self._variables = self._weights + self._biases

    def given(self, rate: float) -> Section:
        known = [each for array in self._variables for each in array]
        return Section("Given", [Equation(each) for each in (*known, _rate(rate))])

    def of_row(self, row: RowPass, label: str) -> list[Section]:
        """`label` tells this row from others, if there are any."""
        layers = range(len(row.passes))
        x, y = named("x", None, row.passes[0].x[0]), named("y", None, row.y[0])
        z = [named("z", layer, row.passes[layer].z[0]) for layer in layers]
        a = [named("a", layer, row.passes[layer].a[0]) for layer in layers]
        delta = [named("delta", layer, row.deltas[layer][0]) for layer in layers]
        inputs = [x, *a[:-1]]

        sections = [Section("Inputs and targets", [Equation(each) for each in x + y])]
        sections += [self._forward(layer, inputs[layer], z[layer], a[layer]) for layer in layers]
        sections += self._output_error(row, label, y, z[-1], a[-1], delta[-1])
        for layer in reversed(layers[:-1]):
            width, above = self._sizes[layer + 2], self._weights[layer + 1]
            upstream = [dot(above[i : i + width], delta[layer + 1]) for i in range(0, len(above), width)]
            formulas = _chained(self._activations[layer], z[layer], a[layer], upstream)
            sections.append(Section(f"Backward, layer {layer + 1}", _equations(delta[layer], formulas)))
        products: list[Sequence[Term]] = [
            [apply("multiply", source, each) for source in inputs[layer] for each in delta[layer]]
            for layer in layers
        ]
        formulas = [each for array in [*products, *delta][: len(self._variables)] for each in array]
        sections.append(Section("Gradients", _equations(self._gradients(label, row.gradients), formulas)))
        return [Section(f"Row {label}: {title}" if label else title, lines) for title, lines in sections]

    def mean_of(self, rows: Sequence[RowPass], loss: float, gradients: Sequence[np.ndarray]) -> Section:
        each_row = [
            [_loss(str(number), row.loss), *self._gradients(str(number), row.gradients)]
            for number, row in enumerate(rows, 1)
        ]
        means = [mean(terms) for terms in zip(*each_row, strict=True)]
        return Section(
            "Mean of the rows", _equations([_loss("", loss), *self._gradients("", gradients)], means)
        )

    def update(self, rate: float, gradients: Sequence[np.ndarray], new: Sequence[np.ndarray]) -> Section:
        old = [each for array in self._variables for each in array]
        values = [value for array in new for value in array.ravel().tolist()]
        equations = [
            Equation(
                Quantity(f"new {before.text}", rf"\text{{new }} {before.latex}", value),
                apply("subtract", before, apply("multiply", _rate(rate), slope)),
            )
            for before, slope, value in zip(old, self._gradients("", gradients), values, strict=True)
        ]
        return Section("New weights", equations)

    def _gradients(self, label: str, arrays: Sequence[np.ndarray]) -> list[Quantity]:
        pairs = zip(self._variables, arrays, strict=True)
        return [each for variables, array in pairs for each in _derivatives(label, variables, array)]

    def _forward(self, layer: int, inputs: list[Quantity], z: list[Quantity], a: list[Quantity]) -> Section:
        sums = [dot(inputs, self._weights[layer][unit :: len(z)]) for unit in range(len(z))]
        if self._biases:
            sums = [total(pair) for pair in zip(sums, self._biases[layer], strict=True)]
        activation = self._activations[layer]
        equations = _equations(z, sums) + _equations(a, _activated(activation, z))
        return Section(f"Forward, layer {layer + 1} ({activation.name})", equations)

    def _output_error(
        self,
        row: RowPass,
        label: str,
        y: list[Quantity],
        z: list[Quantity],
        a: list[Quantity],
        delta: list[Quantity],
    ) -> list[Section]:
        loss, output, equations = self._loss, self._activations[-1], []
        targets = loss.smoothed(row.y)[0]
        if getattr(loss, "label_smoothing", 0):
            smoothed = named("t", None, targets)
            equations, y = _equations(smoothed, written_out(loss.smoothed, y)), smoothed
        # With its usual output, the slopes of a likelihood loss and of the activation cancel.
        cancels = loss.usual_output != "identity" and output.name in (loss.usual_output, "identity")
        if cancels and output.name == "identity":
            usual = get_activation(loss.usual_output)
            a = named("p", None, usual.value(row.passes[-1].z)[0])
            equations += _equations(a, _activated(usual, z))
        equations.append(Equation(_loss(label, row.loss), total(written_out(loss.value, a, y))))
        formulas: Sequence[Term]
        if not cancels:
            formulas = _chained(output, z, a, written_out(loss.slope, a, y))
        elif loss.usual_output == "softmax" and not np.isclose(targets.sum(), 1):
            formulas = [
                apply("subtract", apply("multiply", p, total(y)), t) for p, t in zip(a, y, strict=True)
            ]
        else:
            formulas = [apply("subtract", *pair) for pair in zip(a, y, strict=True)]
        return [
            Section(f"Loss ({loss.name.replace('_', ' ')})", equations),
            Section(f"Backward, layer {len(row.passes)}", _equations(delta, formulas)),
        ]


def _rate(rate: float) -> Quantity:
    return Quantity("rate", r"\eta", rate)
