"""A small network and a row for `explain`, with whatever the user left out filled in."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from deltaprop.errors import SettingError, ShapeError
from deltaprop.maths.losses import CategoricalCrossEntropy
from deltaprop.network import Network
from deltaprop.teaching.explanation import check_size

Rows = Sequence[Sequence[float]]


def example(
    inputs: Rows | None = None,
    targets: Rows | None = None,
    weights: Sequence[Rows] | None = None,
    biases: Sequence[Rows] | None = None,
    hidden: Sequence[int] | None = None,
    seed: int = 0,
    **options: Any,
) -> tuple[Network, np.ndarray, np.ndarray]:
    """The network, x and y. Made-up numbers have one decimal, to be easy to follow by hand."""
    exclusive = options.get("output") == "softmax" or options.get("loss") == CategoricalCrossEntropy.name
    if exclusive and targets is not None and len(targets[0]) == 1:  # class numbers
        classes = int(np.clip(np.nan_to_num(np.max(targets)) + 1, 2, 10**6))
        net, x, _ = example(inputs, [[0] * classes] * len(targets), weights, biases, hidden, seed, **options)
        return net, x, np.ravel(targets)
    sizes = _sizes(inputs, targets, weights, hidden, 2 if exclusive else 1)
    check_size(sizes, 1)
    if options.get("output") is None and options.get("loss") is None:
        options["output"] = "sigmoid"
    net = Network(sizes, seed=seed, dtype="float64", engine="reference", **options)

    def made_up(shape: Sequence[int]) -> np.ndarray:
        return net.random.choice([tenths / 10 for tenths in range(-9, 10) if tenths], shape)

    net.weights = [made_up(shape) for shape in pairwise(sizes)] if weights is None else weights
    if biases is not None:
        if not net.biases:
            raise SettingError(
                "Biases are given for a network without any: leave out one of the two options."
            )
        given = [np.ravel(each) for each in biases]  # one number stands for all of a layer's
        net.biases = [
            np.repeat(each, size) if each.size == 1 else each
            for each, size in zip(given, [*sizes[1:], *[1] * len(given)], strict=False)
        ]
    elif weights is None:  # with the user's weights, made-up biases would spoil their sums
        net.biases = [made_up(each.shape) for each in net.biases]
    x = abs(made_up((1, sizes[0]))) if inputs is None else np.array(inputs)
    y = np.eye(sizes[-1])[[0] * len(x)] if targets is None else np.array(targets)
    if y.shape == (1, len(x)) and sizes[-1] == 1:
        y = y.T
    return net, x, y


def _sizes(
    inputs: Rows | None,
    targets: Rows | None,
    weights: Sequence[Rows] | None,
    hidden: Sequence[int] | None,
    outputs: int,
) -> list[int]:
    if weights is None:
        if targets is not None:  # one line of targets for several rows has one for each row
            outputs = 1 if len(targets) == 1 and len(inputs or ()) > 1 else len(targets[0])
        return [2 if inputs is None else len(inputs[0]), *([2] if hidden is None else hidden), outputs]
    sizes = [len(weights[0] if inputs is None else inputs[0]), *(len(matrix[0]) for matrix in weights)]
    for layer, matrix in enumerate(weights):
        if len(matrix) != sizes[layer]:
            raise ShapeError(
                f"Layer {layer + 1} has {sizes[layer]} inputs, but its weights have {len(matrix)} rows: "
                'give a row for each input and a column for each unit, as in "0.1,0.2;0.3,0.4".'
            )
    if hidden is not None and list(hidden) != sizes[1:-1]:
        raise ShapeError(f"The weights make hidden layers of {sizes[1:-1]}: give them for every layer.")
    return sizes
