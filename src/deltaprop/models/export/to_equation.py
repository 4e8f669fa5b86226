"""This exporter writes a small model as equations, in Markdown with LaTeX, in the order of the calculation.

The formulas of the inputs, the activations and the outputs are traced, like those of the other exports.
"""

import math
import re
from dataclasses import dataclass, field

from deltaprop.errors import SettingError
from deltaprop.images.encoding import Handwriting
from deltaprop.language import tr, translatable
from deltaprop.maths.activations import Activation, Softmax, get_activation
from deltaprop.maths.symbols import REDUCTIONS
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.export.markdown_math import (
    DIGITS,
    equation,
    escape,
    latex,
    symbols,
    table,
    weighted_sum,
)
from deltaprop.models.export.signature import describe, describe_cells
from deltaprop.models.export.stage_terms import stage_terms, substitute, tidy
from deltaprop.models.export.stages import trace_stage, trace_stages
from deltaprop.network import Network
from deltaprop.series.encoding import WindowEncoding
from deltaprop.tables.encoding import TableEncoding
from deltaprop.tables.features import FORMULAS, TARGET_ENCODING, Feature
from deltaprop.teaching.terms import Quantity, Term, apply, maximum, total

MAX_WEIGHTS = 1000
MAX_DIGITS = 16
CYCLE_DIGITS = 13  # A date is a large number, so the frequency of its cycle must be very exact.

TITLE = "# A neural network that deltaprop exported"
FILE_STARTS = (TITLE.encode(),)
_OTHER_FORMS = translatable("Any model exports to .m, .py, .c and .onnx.")


@dataclass
class _InputSection:
    """These are the symbols of what the user knows about a sample, and the equations that scale them."""

    columns: list[Quantity]  # A column that the equations don't use as a number has a symbol too.
    scaled: list[Quantity]
    paragraphs: list[str] = field(default_factory=list)
    digits: int = DIGITS  # This many keep the values of every column apart.


def write(model: Ensemble) -> bytes:
    """Returns the Markdown file."""
    _check_is_small(model)
    encoding = model.encoding
    inputs = _table_inputs(encoding) if isinstance(encoding, TableEncoding) else _array_inputs(model)
    paragraphs = [TITLE, _introduction(model), "## Inputs", *inputs.paragraphs]

    outputs = []
    for number, network in enumerate(model.networks, 1):
        is_alone = len(model.networks) == 1
        paragraphs.append("## Network" if is_alone else f"## Network {number}")
        outputs.append(symbols("o", network.sizes[-1], "" if is_alone else str(number)))
        paragraphs += _network_paragraphs(model, network, inputs.scaled, outputs[-1])
    paragraphs += ["## Prediction", *_prediction_paragraphs(model, outputs, inputs)]
    return ("\n\n".join(paragraphs) + "\n").encode()


def _check_is_small(model: Ensemble) -> None:
    if isinstance(model.encoding, WindowEncoding):
        raise SettingError(
            tr(
                "This forecaster computes too much from each window to be written as an equation: "
                "train with --lags 4 --plain --hidden 5, say, and without --ahead, --series and --known. "
                "{other_forms}",
                other_forms=tr(_OTHER_FORMS),
            )
        )
    if isinstance(model.encoding, Handwriting):
        raise SettingError(
            tr(
                "A model of handwriting is too large for an equation. {other_forms}",
                other_forms=tr(_OTHER_FORMS),
            )
        )
    weights = sum(array.size for network in model.networks for array in network.parameters.arrays)
    if weights > MAX_WEIGHTS:
        raise SettingError(
            tr(
                "An equation holds at most {max_weights:,} weights and biases, "
                "and this model has {weights:,}: train one small network, as with --plain --hidden 5, "
                "and if need be with fewer --inputs. {other_forms}",
                max_weights=MAX_WEIGHTS,
                weights=weights,
                other_forms=tr(_OTHER_FORMS),
            )
        )
    if isinstance(model.encoding, TableEncoding):
        for feature in model.encoding.features:
            if feature.formula == TARGET_ENCODING:
                name = model.encoding.schema.input_names[feature.column]
                raise SettingError(
                    tr(
                        "{name} has too many categories for an equation: train without it, by --drop. "
                        "{other_forms}",
                        name=name,
                        other_forms=tr(_OTHER_FORMS),
                    )
                )


def _introduction(model: Ensemble) -> str:
    shapes = ["-".join(map(str, network.sizes)) for network in model.networks]
    subject = f"The model is one {shapes[0]} network."
    if len(shapes) > 1:
        subject = f"The model combines {len(shapes)} networks: {', '.join(shapes)}."
    return f"{subject} To make a prediction, work out the equations from top to bottom."


def _array_inputs(model: Ensemble) -> _InputSection:
    shape = model.encoding.shape
    inputs = _InputSection(symbols("x", math.prod(shape)), symbols("u", model.encoding.width))
    listed = ", ".join(f"${symbol.latex}$" for symbol in inputs.columns)
    inputs.paragraphs.append(f"The numbers of a sample are {listed}{', row by row' if shape[1:] else ''}.")
    terms = stage_terms(trace_stage(model.encoding.formula, len(inputs.columns)), inputs.columns)
    for symbol, term in zip(inputs.scaled, terms, strict=True):
        inputs.paragraphs.append(equation(symbol.latex, latex(term)))
    return inputs


def _table_inputs(encoding: TableEncoding) -> _InputSection:
    """Gives a symbol to each column of numbers, and to each question that is answered by 1 or 0."""
    columns = encoding.schema.inputs
    sources = [_source_of(feature) for feature in encoding.features]
    distinct_sources = list(dict.fromkeys(sources))
    symbol_of = dict(zip(distinct_sources, symbols("x", len(distinct_sources)), strict=True))

    rows = []
    for (index, formula, category), symbol in symbol_of.items():
        column = columns[index]
        meaning = escape(column.name + describe_cells(column))
        low, high = encoding.ranges[index]
        digits = _digits_for(high, high - low)
        training_range = f"{low:.{digits}g} to {high:.{digits}g}"
        if formula:
            answer = escape(column.categories[category]) if formula == "equals" else "empty"
            meaning = f"1 if {escape(column.name)} is {answer}, and otherwise 0"
            training_range = "0 or 1"
        rows.append([f"${symbol.latex}$", meaning, training_range])

    unused = symbols("x", 1)[0]
    column_symbols = [symbol_of.get((index, "", 0), unused) for index in range(len(columns))]
    inputs = _InputSection(column_symbols, symbols("u", encoding.width))
    inputs.paragraphs.append(table(["Symbol", "Meaning", "In training"], rows))
    inputs.paragraphs.append(
        "Each input is centred and scaled. If a cell is empty or holds a new category, "
        "every scaled input that is made from its value is 0."
    )
    for feature, source, scaled in zip(encoding.features, sources, inputs.scaled, strict=True):
        low, high = encoding.ranges[feature.column]
        digits = max(_digits_for(high, high - low), _digits_for(feature.centre, 1 / feature.gain))
        inputs.digits = max(inputs.digits, digits)
        term = _scaled_feature(feature, symbol_of[source])
        right = latex(term, CYCLE_DIGITS if feature.formula == "wave" else digits)
        inputs.paragraphs.append(equation(scaled.latex, right, columns[feature.column].name))
    return inputs


def _source_of(feature: Feature) -> tuple[int, str, int]:
    """Returns a feature's column. For a feature that is 1 or 0, its formula and its category follow."""
    if feature.formula in ("equals", "empty"):
        return feature.column, feature.formula, int(feature.a)
    return feature.column, "", 0


def _scaled_feature(feature: Feature, symbol: Quantity) -> Term:
    value: Term = symbol
    if feature.formula not in ("equals", "empty"):  # The table of the symbols explains those two.
        formula = FORMULAS[feature.formula]
        [value] = stage_terms(trace_stage(lambda x: formula(x, feature.a, feature.b), 1), [symbol])
    return tidy("divide", tidy("subtract", value, feature.centre), 1 / feature.gain)


def _digits_for(size: float, spread: float) -> int:
    """A number that is large beside its spread, such as a date, needs more digits to tell values apart."""
    if not spread or abs(size) <= spread:
        return DIGITS
    return min(MAX_DIGITS, DIGITS + int(math.log10(abs(size) / spread)))


def _network_paragraphs(
    model: Ensemble, network: Network, inputs: list[Quantity], outputs: list[Quantity]
) -> list[str]:
    """Writes an equation for each neuron."""
    paragraphs = []
    last = len(network.weights) - 1
    for layer, weights in enumerate(network.weights):
        activation = get_activation(network.activations[layer])
        units = symbols("h", weights.shape[1], str(layer + 1) if last > 1 else "")
        name = f"Hidden layer {layer + 1}" if last > 1 else "The hidden layer"
        if layer == last:
            units = outputs
            name = "The output layer"
            if activation.name == "identity":
                activation = model.link(network)
        biases = network.biases[layer].tolist() if network.biases else [None] * len(units)
        sums = [weighted_sum(row, inputs, bias) for row, bias in zip(weights.T.tolist(), biases, strict=True)]
        paragraphs += _layer_paragraphs(name, activation, sums, units)
        inputs = units
    return paragraphs


def _layer_paragraphs(name: str, activation: Activation, sums: list[str], units: list[Quantity]) -> list[str]:
    if activation.name == "identity":
        return [f"{name} is linear:", *map(equation, map(latex, units), sums)]
    heading = f"{name} has the activation {escape(activation.name)}:"
    stage = trace_stage(activation.value, len(units))

    if any(operation.name in REDUCTIONS for operation in stage):
        # Each neuron depends on the sums of the others, so the sums get symbols.
        named_sums = symbols("z", len(units))
        terms = stage_terms(stage, named_sums)
        if isinstance(activation, Softmax):  # Taking off the largest sum only guards against overflow.
            shifts: dict[Term, Term] = {apply("subtract", z, maximum(named_sums)): z for z in named_sums}
            terms = [substitute(term, shifts) for term in terms]
        lefts = map(latex, [*named_sums, *units])
        return [heading, *map(equation, lefts, [*sums, *map(latex, terms)])]

    [z] = symbols("z", 1)
    term = stage_terms(stage, [z] * len(units))[0]
    if term == apply("tanh", z):
        function = r"\tanh"
        paragraphs = [heading]
    else:
        function = "f"
        paragraphs = [heading, equation("f(z)", latex(term))]
        if re.search(r"[<>=]|\\(le|ge|ne) ", latex(term)):
            paragraphs.append("A comparison counts as 1 where it holds, and otherwise as 0.")
    return paragraphs + [
        equation(unit.latex, f"{function}({text})") for unit, text in zip(units, sums, strict=True)
    ]


def _prediction_paragraphs(
    model: Ensemble, outputs: list[list[Quantity]], inputs: _InputSection
) -> list[str]:
    """Writes the way from the networks' outputs back to the user's units, or to probabilities."""
    signature = describe(model)
    contributions = [
        [tidy("multiply", unit, model.factor(position)) for unit in units]
        for position, units in enumerate(outputs)
    ]
    sums = [total(same_outputs) for same_outputs in zip(*contributions, strict=True)]
    terms = stage_terms(trace_stages(model).decode, [*sums, *inputs.columns])
    results = symbols("y" if signature.classes is None else "p", len(terms))
    names = signature.targets or [f"output {number}" for number in range(1, len(terms) + 1)]
    meanings = names
    digits = [DIGITS] * len(terms)
    notes = []
    encoding = model.encoding
    if signature.classes is not None:
        names = [str(label) for label in signature.classes]
        meanings = [f"the probability of {name}" for name in names]
        notes.append("The predicted class is the one with the largest probability.")
    elif isinstance(encoding, TableEncoding):
        meanings = [column.name + describe_cells(column) for column in encoding.schema.targets]
        digits = list(map(_digits_for, encoding.centres, encoding.scales))
        if encoding.transform.trends:
            digits = [max(count, inputs.digits) for count in digits]
            notes.append("A term that needs the value of an empty cell is 0.")

    rows = [[f"${result.latex}$", escape(meaning)] for result, meaning in zip(results, meanings, strict=True)]
    equations = map(equation, map(latex, results), map(latex, terms, digits), names)
    return [*equations, table(["Symbol", "Meaning"], rows), *notes]
