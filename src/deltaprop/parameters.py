"""This module holds a network's layers: their sizes, activations, weights and biases."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from deltaprop.errors import SettingError, ShapeError
from deltaprop.language import tr
from deltaprop.maths.activations import Activation
from deltaprop.maths.initialisers import Initialiser, Random, for_each_layer
from deltaprop.maths.primitives import Array

# These limits turn a mistyped size into a clear error, before it can use up the memory.
MAX_WEIGHTS = 100_000_000
MAX_HIDDEN_UNITS = 1_000_000
MAX_LAYERS = 1000


@dataclass
class Parameters:
    """Layer `l` of a network computes `activations[l](x @ weights[l] + biases[l])`.

    A network without biases has an empty list of them.
    """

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
        """Draws random starting weights for layers of these sizes, from the inputs to the outputs."""
        _check_limit(tr("layers"), len(sizes) - 1, MAX_LAYERS)
        _check_limit(tr("weights"), _count_weights(sizes), MAX_WEIGHTS)
        _check_limit(tr("hidden units"), sum(sizes[1:-1]), MAX_HIDDEN_UNITS)

        initialisers = for_each_layer(initialiser, activations, bias)
        layers = [draw(random, *shape) for draw, shape in zip(initialisers, pairwise(sizes), strict=True)]

        weights = [layer_weights.astype(dtype, copy=False) for layer_weights, _ in layers]
        biases = [layer_biases.astype(dtype, copy=False) for _, layer_biases in layers]
        return cls(weights, biases if bias else [], tuple(activations))

    @property
    def sizes(self) -> list[int]:
        """Returns the number of inputs, and then the number of units in each layer."""
        return [self.weights[0].shape[0], *(weights.shape[1] for weights in self.weights)]

    @property
    def count(self) -> int:
        """Returns the number of weights, without the biases."""
        return _count_weights(self.sizes)

    @property
    def arrays(self) -> list[Array]:
        """Returns the weights and then the biases. Gradients and an optimizer's state have this order too."""
        return self.weights + self.biases

    def assign(self, arrays: Sequence[Array]) -> None:
        """Copies new values in place, so that the arrays which a user holds stay up to date."""
        for array, new_values in zip(self.arrays, arrays, strict=True):
            array[...] = new_values

    def convert_and_check(self, dtype: DTypeLike, copy: bool = False) -> None:
        """Makes NumPy arrays of whatever a user assigned, and checks that the layers fit together."""
        copy_mode = True if copy else None  # With None, NumPy copies only if it has to.
        for arrays in (self.weights, self.biases):
            for layer, array in enumerate(arrays):
                arrays[layer] = np.array(array, dtype, copy=copy_mode)
        self._check_shapes()

    def _check_shapes(self) -> None:
        layers = len(self.activations)
        if len(self.weights) != layers or len(self.biases) not in (0, layers):
            raise ShapeError(
                tr(
                    "The network has {layers} layers, "
                    "but {count} weight arrays and {biases_count} bias arrays: "
                    "give one of each for every layer.",
                    layers=layers,
                    count=len(self.weights),
                    biases_count=len(self.biases),
                )
            )
        for layer, weights in enumerate(self.weights):
            is_matrix = weights.ndim == 2
            if not is_matrix or (layer > 0 and len(weights) != self.weights[layer - 1].shape[1]):
                raise ShapeError(
                    tr(
                        "weights[{layer}] has shape {weights_shape}: "
                        "it needs a row for each unit of the layer before, and a column for each of its own.",
                        layer=layer,
                        weights_shape=weights.shape,
                    )
                )
            if self.biases and self.biases[layer].shape != weights.shape[1:]:
                raise ShapeError(
                    tr(
                        "biases[{layer}] has shape {biases_shape}, "
                        "but weights[{layer}] needs {weights_shape}.",
                        layer=layer,
                        biases_shape=self.biases[layer].shape,
                        weights_shape=weights.shape[1:],
                    )
                )

    def unflatten(self, flat: np.ndarray) -> list[np.ndarray]:
        """Cuts one long vector into views that are shaped like `arrays`. This undoes `flatten`."""
        views = []
        start = 0
        for array in self.arrays:
            views.append(flat[start : start + array.size].reshape(array.shape))
            start += array.size
        return views


def flatten(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Joins arrays into one long vector of float64."""
    return np.concatenate([array.ravel() for array in arrays], dtype=np.float64)


def _count_weights(sizes: Sequence[int]) -> int:
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))


def _check_limit(name: str, count: int, limit: int) -> None:
    if count > limit:
        raise SettingError(
            tr(
                "The network has {count:,} {name}, and the limit is {limit:,}: make it smaller.",
                count=count,
                name=name,
                limit=limit,
            )
        )
