"""This module builds a small network and its rows for `deltaprop explain`.

It makes up whatever the user left out. Those numbers have one decimal, to be easy to follow by hand.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deltaprop.errors import SettingError, ShapeError
from deltaprop.language import tr
from deltaprop.maths.losses import CategoricalCrossEntropy
from deltaprop.network import Network
from deltaprop.teaching.explanation import check_size

TypedMatrix = Sequence[Sequence[float]]  # This is a matrix as it was typed on the command line.

MADE_UP_VALUES = [tenths / 10 for tenths in range(-9, 10) if tenths != 0]
DEFAULT_INPUTS = 2
DEFAULT_HIDDEN = (2,)
MIN_CLASSES = 2
MAX_CLASSES = 10**6  # This keeps a huge class number from filling the memory before it is refused.


@dataclass(frozen=True)
class DemoOptions:
    """These are the options of `deltaprop explain` that describe the network and its rows."""

    inputs: TypedMatrix | None = None
    targets: TypedMatrix | None = None
    weights: Sequence[TypedMatrix] | None = None
    biases: Sequence[TypedMatrix] | None = None
    bias: bool = True
    hidden: Sequence[int] | None = None
    activation: str = "sigmoid"
    output: str | None = None
    loss: str | None = None
    seed: int = 0

    @property
    def has_exclusive_classes(self) -> bool:
        """Returns whether the outputs are the probabilities of classes that exclude each other."""
        return self.output == "softmax" or self.loss == CategoricalCrossEntropy.name


class Demo(NamedTuple):
    """A demo holds the first three arguments of `explain`."""

    net: Network
    x: np.ndarray
    y: np.ndarray


def make_demo(options: DemoOptions) -> Demo:
    """Returns the network, the inputs and the targets that the options describe."""
    targets = options.targets
    if options.has_exclusive_classes and targets is not None and len(targets[0]) == 1:
        return _make_demo_for_class_numbers(options, np.ravel(targets))

    net = _make_network(options)
    outputs = net.sizes[-1]
    x = _make_up_row(net) if options.inputs is None else np.array(options.inputs)
    if targets is None:  # Every row belongs to the first class.
        y = np.zeros((len(x), outputs))
        y[:, 0] = 1
    else:
        y = np.array(targets)
    if outputs == 1 and y.shape == (1, len(x)):  # One line of targets holds a target for each row.
        y = y.T
    return Demo(net, x, y)


def _make_demo_for_class_numbers(options: DemoOptions, class_numbers: np.ndarray) -> Demo:
    """Makes a network with an output for each class."""
    highest = np.nan_to_num(class_numbers.max())
    classes = int(np.clip(highest + 1, MIN_CLASSES, MAX_CLASSES))
    row_of_zeros = [0.0] * classes
    demo = make_demo(replace(options, targets=[row_of_zeros for _ in class_numbers]))
    return Demo(demo.net, demo.x, class_numbers)


def _make_network(options: DemoOptions) -> Network:
    if options.weights is None:
        sizes = _sizes_from_rows(options)
    else:
        sizes = _sizes_from_weights(options, options.weights)
    check_size(sizes, rows=1)
    output = options.output
    if output is None and options.loss is None:
        output = "sigmoid"
    net = Network(
        sizes,
        options.activation,
        output,
        options.loss,
        bias=options.bias,
        seed=options.seed,
        dtype="float64",
        engine="reference",
    )

    if options.weights is None:
        net.weights = [_make_up(net, shape) for shape in pairwise(sizes)]
    else:
        net.weights = options.weights
    if options.biases is not None:
        if not options.bias:
            raise SettingError(
                tr("Biases are given for a network without any: leave out one of the two options.")
            )
        net.biases = _expand_biases(options.biases, sizes[1:])
    elif options.weights is None:  # Beside the user's own weights, made-up biases would spoil their sums.
        net.biases = [_make_up(net, biases.shape) for biases in net.biases]
    return net


def _make_up(net: Network, shape: Sequence[int]) -> np.ndarray:
    """Draws an array of simple numbers with the network's own random generator."""
    return net.random.choice(MADE_UP_VALUES, shape)


def _make_up_row(net: Network) -> np.ndarray:
    """Draws one row of positive inputs."""
    return np.abs(_make_up(net, (1, net.sizes[0])))


def _expand_biases(typed_biases: Sequence[TypedMatrix], units: list[int]) -> list[np.ndarray]:
    """Returns an array for each layer. A single number stands for all the biases of its layer."""
    arrays = [np.ravel(matrix) for matrix in typed_biases]
    # If there are too many or too few arrays, the network refuses them later.
    for layer in range(min(len(arrays), len(units))):
        if arrays[layer].size == 1:
            arrays[layer] = np.repeat(arrays[layer], units[layer])
    return arrays


def _sizes_from_rows(options: DemoOptions) -> list[int]:
    """Returns the sizes of the layers when the user gave no weights."""
    inputs = DEFAULT_INPUTS if options.inputs is None else len(options.inputs[0])
    hidden = DEFAULT_HIDDEN if options.hidden is None else options.hidden
    has_several_rows = options.inputs is not None and len(options.inputs) > 1
    if options.targets is None:
        outputs = MIN_CLASSES if options.has_exclusive_classes else 1
    elif has_several_rows and len(options.targets) == 1:  # That one line holds a target for each row.
        outputs = 1
    else:
        outputs = len(options.targets[0])
    return [inputs, *hidden, outputs]


def _sizes_from_weights(options: DemoOptions, weights: Sequence[TypedMatrix]) -> list[int]:
    """Returns the sizes of the layers, and checks that the matrices fit the inputs and each other."""
    inputs = len(weights[0]) if options.inputs is None else len(options.inputs[0])
    sizes = [inputs]
    for number, matrix in enumerate(weights, 1):
        if len(matrix) != sizes[-1]:
            raise ShapeError(
                tr(
                    "Layer {number} has {sizes} inputs, but the number of rows in its weights is {count}: "
                    'give a row for each input and a column for each unit, as in "0.1,0.2;0.3,0.4".',
                    number=number,
                    sizes=sizes[-1],
                    count=len(matrix),
                )
            )
        sizes.append(len(matrix[0]))
    if options.hidden is not None and list(options.hidden) != sizes[1:-1]:
        raise ShapeError(
            tr("The weights make hidden layers of {sizes}: give them for every layer.", sizes=sizes[1:-1])
        )
    return sizes
