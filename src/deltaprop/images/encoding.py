"""Images go into a network as pixels or, if they are handwriting, as the directions of their edges.

`Glyphs` is imported where it is used, because it loads LLVM, which opening a model doesn't need.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from deltaprop.checks import check_choice, check_number
from deltaprop.encoding import Encoder, Encoding
from deltaprop.errors import DataError, ShapeError
from deltaprop.images.brightness import brightness_range, rescale
from deltaprop.images.glyph_formula import FEATURES, edge_directions, straightened
from deltaprop.images.strokes import SIDES, is_handwriting
from deltaprop.language import tr
from deltaprop.maths.primitives import Array

_USUAL_RANGES = ((0, 1), (0, 255))


@dataclass(frozen=True)
class Pixels(Encoding):
    """This brings brightness from `low`..`high` into 0..1. Data on 0..1 and on 0..255 are interchangeable."""

    kind = "pixels"
    low: float
    high: float
    made_from_files: str = ""  # This is the model file's name for `form`.

    def __post_init__(self) -> None:
        check_number(tr("The pixels' range"), self.high - self.low, "(0, inf)")
        check_choice("form", self.made_from_files, ("", "glyphs", "thumbnails"))

    def __str__(self) -> str:
        return tr("{width:,} pixels", width=self.width)

    @property
    def form(self) -> str:
        return self.made_from_files

    def encoder(self, x: np.ndarray) -> Encoder:
        flatten = super().encoder(x)
        low, high = self._range_for(x)
        return lambda positions: rescale(flatten(positions), low, high)

    def check_scale(self, x: np.ndarray) -> None:
        self._range_for(x)

    def formula(self, rows: Array) -> Array:
        return (rows - self.low) / (self.high - self.low)

    def _range_for(self, x: np.ndarray) -> tuple[float, float]:
        """Returns the values of black and white in these images."""
        own_range = brightness_range(x)
        if (self.low, self.high) in _USUAL_RANGES and own_range in _USUAL_RANGES:
            return own_range
        span = self.high - self.low
        darkest = float(x.min())
        brightest = float(x.max())
        if darkest < self.low - span or brightest > self.high + span:
            raise DataError(
                tr(
                    "These pixels run from {darkest:g} to {brightest:g}, "
                    "but the model was trained on {low:g} to {high:g}: put them on that scale.",
                    darkest=darkest,
                    brightest=brightest,
                    low=self.low,
                    high=self.high,
                )
            )
        return self.low, self.high


@dataclass(frozen=True)
class Handwriting(Encoding):
    """This centres, deskews and sizes each picture, and then measures the directions of its edges."""

    kind = "handwriting"

    def __post_init__(self) -> None:
        if len(self.shape) != 2 or not all(side in SIDES for side in self.shape):
            raise ShapeError(tr("Handwriting can't have the shape {shape}.", shape=self.shape))

    def __str__(self) -> str:
        return tr("{width} edge directions of the deskewed images", width=self.width)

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

    def formula(self, rows: Array) -> Array:
        return edge_directions(straightened(rows, *self.shape), *self.shape)


def fit_image_encoding(images: np.ndarray, classes: np.ndarray, form: str, plain: bool) -> Encoding:
    """Returns the encoding that suits what the images look like. `form` is what picture files became."""
    if not plain and (form == "glyphs" if form else is_handwriting(images, classes)):
        return Handwriting(images.shape[1:])
    return Pixels(images.shape[1:], *brightness_range(images), form)


def hash_images(images: np.ndarray) -> np.ndarray:
    """Returns 32 bits for each image, by which it can be recognised."""
    return np.array([zlib.crc32(image.tobytes()) for image in images])
