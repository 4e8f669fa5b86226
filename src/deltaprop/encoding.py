"""An encoding turns samples as users have them into the rows that a network takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from deltaprop.errors import SettingError, ShapeError
from deltaprop.language import tr
from deltaprop.maths.primitives import Array

# An encoder belongs to one stack of samples. It takes the positions of some, and returns their rows.
Encoder = Callable[[np.ndarray], np.ndarray]
CACHE_CELLS = 2**21  # A block of about this many numbers stays in the processor's last cache.
NO_LIMIT = 1e300  # This stands for infinity, which a model file can't hold.


@dataclass(frozen=True)
class Encoding:
    """This encoding only flattens each sample. Tables and images have subclasses of it.

    The fields are what the model file stores.
    """

    kind: ClassVar[str] = "raw"
    shape: tuple[int, ...]  # This is the shape of one sample.

    def __str__(self) -> str:
        return tr("{width:,} inputs", width=self.width)

    @property
    def width(self) -> int:
        """The number of the network's inputs."""
        return math.prod(self.shape)

    @property
    def block_rows(self) -> int:
        """The number of samples to encode at a time."""
        return max(1, CACHE_CELLS // self.width)

    @property
    def form(self) -> str:
        """What to make of picture files: "glyphs" or "thumbnails". With "", their looks decide."""
        return ""

    def encoder(self, x: np.ndarray) -> Encoder:
        """Returns a function that encodes any of these samples, so that no copy of them all is needed."""
        return lambda positions: x[positions].reshape(len(positions), -1)

    def check_scale(self, x: np.ndarray) -> None:
        """Raises an error for samples whose values are on another scale than the training samples."""

    def formula(self, rows: Array) -> Array:
        """Encodes flattened samples, in operations that export can trace."""
        return rows

    def decode(self, outputs: Array, rows: Array) -> Array:
        """Returns the networks' outputs for these samples in the user's units."""
        return outputs

    def describe_targets(self) -> list[str]:
        """Returns a sentence for each thing that was done to the targets, beyond scaling them."""
        return []

    def at_level(self, level: float) -> "Encoding":
        """Returns the encoding with prediction intervals of another level."""
        raise SettingError(
            tr(
                "This model has no prediction intervals, so leave out --level: only quantities get them, "
                "from training on ten rows or more."
            )
        )

    def narrowed(self, width: int) -> "Encoding":
        """Returns the encoding with only its first `width` features. Only a table's has any to spare."""
        return self

    def picture(self, x: np.ndarray) -> np.ndarray:
        """Returns the first sample as the picture that the network's inputs are taken from."""
        return self.encoder(x)(np.arange(1)).reshape(self.shape)

    def shaped(self, x: np.ndarray) -> np.ndarray:
        """Returns a stack of samples of the right shape, also for flat samples or a single one."""
        size = math.prod(self.shape)
        is_one_sample = x.shape in (self.shape, (size,))
        is_stack = x.shape[1:] in (self.shape, (size,))
        # An axis of length 1 may come or go, and a model of flat rows takes samples of any shape.
        is_same_but_for_axes = math.prod(x.shape[1:]) == size and (len(self.shape) == 1 or 1 in x.shape[1:])
        if not (is_one_sample or is_stack or is_same_but_for_axes):
            raise ShapeError(
                tr(
                    "The model takes samples of shape {shape}, but the data has shape {x_shape}: "
                    "give samples like those that it was trained on.",
                    shape=self.shape,
                    x_shape=x.shape,
                )
            )
        return x.reshape(-1, *self.shape)
