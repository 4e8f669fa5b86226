"""A network's layers: their sizes, activations, weights and biases."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from deltaprop.errors import SettingError, ShapeError
from deltaprop.maths.activations import Activation
from deltaprop.maths.initialisers import Initialiser, Random, for_last_layer
from deltaprop.maths.primitives import Array

MAX_WEIGHTS, MAX_HIDDEN_UNITS, MAX_LAYERS = 100_000_000, 1_000_000, 1000


@dataclass
class Parameters:
    """Layer l computes activations[l](x @ weights[l] + biases[l]); `biases` may be empty."""

    weights: list[Array]
    biases: list[Array]
    activations: tuple[Activation, ...]

    @classmethod
    def draw(
        cls,
        sizes: Sequence[int],
        activations: Sequence[Activation],
        initialiser: Initialiser,
        random: Random,
        dtype: DTypeLike,
        bias: bool = True,
    ) -> "Parameters":
        for count, what, limit in (
            (len(sizes) - 1, "layers", MAX_LAYERS),
            (sum(inputs * outputs for inputs, outputs in pairwise(sizes)), "weights", MAX_WEIGHTS),
            (sum(sizes[1:-1]), "hidden units", MAX_HIDDEN_UNITS),
        ):
            if count > limit:
                raise SettingError(
                    f"The network has {count:,} {what}, and the limit is {limit:,}: make it smaller."
                )
        layers = [initialiser(random, inputs, outputs) for inputs, outputs in pairwise(sizes[:-1])]
        layers.append(for_last_layer(initialiser)(random, *sizes[-2:]))
        return cls(
            [weights.astype(dtype, copy=False) for weights, _ in layers],
            [biases.astype(dtype, copy=False) for _, biases in layers if bias],
            tuple(activations),
        )

    @property
    def sizes(self) -> list[int]:
        return [self.weights[0].shape[0], *(weights.shape[1] for weights in self.weights)]

    @property
    def count(self) -> int:
        return sum(inputs * outputs for inputs, outputs in pairwise(self.sizes))

    @property
    def arrays(self) -> list[Array]:
        """Weights, then biases: the order of gradients, of a rule's memory and of `flatten`."""
        return self.weights + self.biases

    def assign(self, arrays: Sequence[Array]) -> None:
        """Copies in place, so that arrays which a user holds stay current."""
        for mine, new in zip(self.arrays, arrays, strict=True):
            mine[...] = new

    def convert_and_check(self, dtype: DTypeLike, copy: bool = False) -> None:
        """Makes NumPy arrays of whatever a user assigned, and checks that the layers join up."""
        for arrays in (self.weights, self.biases):
            for layer, array in enumerate(arrays):
                arrays[layer] = np.array(array, dtype, copy=copy or None)
        layers = len(self.activations)
        if len(self.weights) != layers or len(self.biases) not in (0, layers):
            raise ShapeError(
                f"The network has {layers} layers, but {len(self.weights)} weight arrays and "
                f"{len(self.biases)} bias arrays: give one of each for every layer."
            )
        for layer, weights in enumerate(self.weights):
            if weights.ndim != 2 or (layer and len(weights) != self.weights[layer - 1].shape[1]):
                raise ShapeError(
                    f"weights[{layer}] has shape {weights.shape}: it needs a row for each unit of "
                    "the layer before, and a column for each of its own."
                )
            if self.biases and self.biases[layer].shape != weights.shape[1:]:
                raise ShapeError(
                    f"biases[{layer}] has shape {self.biases[layer].shape}, but weights[{layer}] "
                    f"needs {weights.shape[1:]}."
                )

    def unflatten(self, flat: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([array.size for array in self.arrays])
        return [
            flat[end - like.size : end].reshape(like.shape)
            for end, like in zip(ends, self.arrays, strict=True)
        ]


def flatten(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays], dtype=np.float64)
