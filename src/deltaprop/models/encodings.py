"""From samples as users have them to the rows that a network takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.data.loading import rescale, value_range
from deltaprop.errors import DataError, ShapeError
from deltaprop.images.glyph_formula import FEATURES, edge_directions, straightened
from deltaprop.images.strokes import SIDES

Encoder = Callable[[np.ndarray], np.ndarray]  # from samples' positions to their rows
CHUNK_CELLS = 2**21  # about; a chunk that stays in the last cache is read back quickly


@dataclass(frozen=True)
class Encoding:
    """Samples as they are, flattened. A subclass's fields are what the model file stores."""

    kind: ClassVar[str] = "raw"
    shape: tuple[int, ...]  # of one sample

    @property
    def width(self) -> int:
        """Of a row for the network."""
        return math.prod(self.shape)

    @property
    def chunk_rows(self) -> int:
        return max(1, CHUNK_CELLS // self.width)

    @property
    def form(self) -> str:
        """What to make of picture files; "" leaves it to what they look like."""
        return ""

    def formula(self, rows: Any) -> Any:
        """The encoding of flattened samples, in operations that export can trace."""
        return rows

    def decode(self, outputs: Any) -> Any:
        """From the networks' outputs to the user's units."""
        return outputs

    def shaped(self, x: np.ndarray) -> np.ndarray:
        """A stack of samples, from flattened ones or a single one too."""
        size = math.prod(self.shape)
        if x.shape[1:] == self.shape or (x.ndim > 1 and x.shape[1:] == (size,)):
            return x.reshape(-1, *self.shape)
        if x.shape in (self.shape, (size,)):
            return x.reshape(1, *self.shape)
        if math.prod(x.shape[1:]) == size and (len(self.shape) == 1 or 1 in x.shape[1:]):
            return x.reshape(-1, *self.shape)
        raise ShapeError(
            f"The model takes samples of shape {self.shape}, but the data has shape {x.shape}: "
            "give samples like those that it was trained on."
        )

    def encoder(self, x: np.ndarray) -> Encoder:
        return lambda chosen: x[chosen].reshape(len(chosen), -1)

    def picture(self, x: np.ndarray) -> np.ndarray:
        """The first sample, as the network's inputs are taken from it."""
        return self.encoder(x)(np.arange(1)).reshape(self.shape)


@dataclass(frozen=True)
class Pixels(Encoding):
    """Brightness brought from `low`..`high` into 0..1. Data on 0..1 and on 0..255 are interchangeable."""

    kind = "pixels"
    low: float
    high: float
    made_from_files: str = ""

    @property
    def form(self) -> str:
        return self.made_from_files

    def encoder(self, x: np.ndarray) -> Encoder:
        flat, (low, high) = super().encoder(x), self._scale_of(x)
        return lambda chosen: rescale(flat(chosen), low, high)

    def formula(self, rows: Any) -> Any:
        return (rows - self.low) / (self.high - self.low)

    def _scale_of(self, x: np.ndarray) -> tuple[float, float]:
        usual, given = ((0, 1), (0, 255)), value_range(x)
        if (self.low, self.high) in usual and given in usual:
            return given
        span, least, most = self.high - self.low, float(x.min()), float(x.max())
        if least < self.low - span or most > self.high + span:
            raise DataError(
                f"These pixels run from {least:g} to {most:g}, but the model was trained on "
                f"{self.low:g} to {self.high:g}: put them on that scale."
            )
        return self.low, self.high


@dataclass(frozen=True)
class Handwriting(Encoding):
    """Each picture centred, deskewed and sized; and of that, the directions of its edges."""

    kind = "handwriting"

    @property
    def width(self) -> int:
        return FEATURES

    @property
    def form(self) -> str:
        return "glyphs"

    def encoder(self, x: np.ndarray) -> Encoder:
        from deltaprop.images.glyphs import Glyphs

        return Glyphs(x).features

    def picture(self, x: np.ndarray) -> np.ndarray:
        from deltaprop.images.glyphs import Glyphs

        return Glyphs(x).render(np.arange(1)).reshape(self.shape)

    def formula(self, rows: Any) -> Any:
        return edge_directions(straightened(rows, *self.shape), *self.shape)


def encoding_from(fields: dict[str, Any]) -> Encoding:
    kind = fields.pop("kind")
    if kind == "table":  # its libraries load only for such a model
        from deltaprop.models.tables.encoding import TableEncoding

        return TableEncoding.from_fields(fields)
    kinds = {encoding.kind: encoding for encoding in (Encoding, Pixels, Handwriting)}
    encoding = kinds[kind](
        **{**fields, "shape": tuple(check_count("A side", side) for side in fields["shape"])}
    )
    if isinstance(encoding, Pixels):
        check_number("The pixels' range", encoding.high - encoding.low, "(0, inf)")
        check_choice("form", encoding.form, ("", "glyphs", "thumbnails"))
    if isinstance(encoding, Handwriting) and not (
        len(encoding.shape) == 2 and set(encoding.shape) <= set(SIDES)
    ):
        raise ValueError(f"handwriting can't have the shape {encoding.shape}")
    return encoding
