"""This module finds the ink in a picture, whatever the colours, the light and the paper.

    make the ink dark → subtract the paper → remove rulings → threshold → remove specks

Contrasts run from 0 to 255. The noise is the contrast that bare paper reaches, and the ink level is the
contrast of a typical stroke.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.images.background import MIN_CONTRAST, separate_from_paper
from deltaprop.images.filters import dilate, quantile
from deltaprop.images.ink import Ink
from deltaprop.images.polarity import make_ink_dark
from deltaprop.images.rulings import remove_rulings
from deltaprop.images.specks import collect_ink
from deltaprop.jit.loops import compiled

WORKING_PIXELS = 1_400_000  # A larger picture is reduced to about this size.
PAPER_SAMPLES = 200  # The paper is sampled at this many places along the longer side.

# Most pixels are paper, so these two quantiles of the contrast measure the paper's noise.
LOW_PAPER_QUANTILE = 0.1
USUAL_PAPER_QUANTILE = 0.45
NOISE_IN_SPREADS = 3  # The noise is this many times the distance between the two.
INK_QUANTILE = 0.85  # The ink level is this quantile of the pixels that stand out.

# Patterned paper raises the noise. The pattern is measured away from the strokes.
MAX_CONTRAST_AWAY_FROM_STROKES = 0.6  # This is a share of the ink level.
PATTERN_QUANTILE = 0.93
NOISE_OVER_PATTERN = 1.4
MAX_PATTERN_NOISE = 0.55  # This is a share of the ink level too.

# On very rough paper, ink stands out if its peak is above this many spreads plus this margin.
STANDS_OUT_SPREADS = 4
STANDS_OUT_MARGIN = 25

# The faintest stroke is this many times the noise, or this share of the ink level if that is more.
FAINTEST_OVER_NOISE = 1.6
FAINTEST_SHARE = 0.3
# A stroke's neighbourhood reaches this many pen widths, plus this many pixels.
NEIGHBOURHOOD_PENS = 4
NEIGHBOURHOOD_PIXELS = 6
NEIGHBOURHOOD_SHARE = 0.6  # A stroke is taken to be at least this share as dark as the darkest ink near it.
SOFT_EDGE = 0.45  # A pixel's value rises from 0 to 1 over this share of its stroke's contrast.


class _Threshold(NamedTuple):
    """A threshold says how dark a pixel must be to count as ink.

    Attributes:
        min_stroke_contrast: A fainter stroke is treated as a faint part of a stroke of this contrast.
        min_contrast: The contrast that a pixel needs.
        min_share: The share of its stroke's contrast that a pixel needs.
    """

    min_stroke_contrast: float
    min_contrast: float
    min_share: float


def reduction_factor(size: tuple[int, int]) -> int:
    """Returns the whole factor by which a picture of this size should be reduced before its ink is found."""
    return int(np.ceil(np.sqrt(size[0] * size[1] / WORKING_PIXELS)))


def reduce_picture(picture: Image.Image) -> Image.Image:
    """Returns the picture at the working size."""
    factor = reduction_factor(picture.size)
    return picture.reduce(factor) if factor > 1 else picture


def find_ink(picture: Image.Image) -> Ink | None:
    """Returns the picture's ink, or None if the picture is blank."""
    return next(ink_hypotheses(picture))


def ink_hypotheses(picture: Image.Image) -> Iterator[Ink | None]:
    """Yields six guesses at the picture's ink, with the likeliest first. A guess of None means blank.

    Each is computed only when it is asked for. They are:
    the usual ink; fainter ink too; only darker ink; the ink if there are no rulings; the ink if the pen is
    much wider; and the ink if light and dark are the other way round.
    """
    planes = _colour_planes(picture)
    dark_planes, pen = make_ink_dark(planes)
    yield from _inks_by_threshold(dark_planes, pen)
    yield next(_inks_by_threshold(dark_planes, pen, may_be_ruled=False))
    wide_pen = max(3 * pen, min(picture.size) // 10)
    yield next(_inks_by_threshold(dark_planes, wide_pen))
    yield next(_inks_by_threshold(*make_ink_dark(planes, opposite=True)))


def _colour_planes(picture: Image.Image) -> np.ndarray:
    """Returns a plane for each channel. A grey picture gives one plane, even if it is stored in colour."""
    if picture.mode == "L":
        return np.asarray(picture)[None]
    planes = np.stack([np.asarray(band) for band in picture.split()])
    is_grey = all((plane == planes[0]).all() for plane in planes[1:3])
    return planes[:1] if is_grey else planes


def _inks_by_threshold(planes: np.ndarray, pen: int, may_be_ruled: bool = True) -> Iterator[Ink | None]:
    """Yields the usual ink, then fainter ink too, and then only darker ink."""
    contrast, paper = separate_from_paper(planes, pen)
    contrast, noise = _subtract_noise_floor(contrast)
    with_rulings = contrast
    ink_level = 0
    if contrast.max() > noise:
        if may_be_ruled:
            contrast = remove_rulings(contrast, noise, pen)
        ink_level = quantile(contrast, INK_QUANTILE, minimum=max(noise, int(contrast.max()) // 4))
    if ink_level <= noise:
        yield from (None, None, None)
        return

    stroke_peaks = dilate(contrast, pen // 2 + 1)
    neighbourhood_peaks = dilate(stroke_peaks, NEIGHBOURHOOD_PENS * pen + NEIGHBOURHOOD_PIXELS)
    noise = max(noise, _pattern_noise(contrast, stroke_peaks, ink_level))
    faintest_stroke = max(FAINTEST_OVER_NOISE * noise, FAINTEST_SHARE * ink_level)
    usual = _Threshold(faintest_stroke, min_contrast=0.55 * noise, min_share=0.3)
    fainter = _Threshold(faintest_stroke, min_contrast=0.3 * noise, min_share=0.12)
    darker = _Threshold(max(faintest_stroke, ink_level), min_contrast=noise, min_share=0.45)
    for threshold in (usual, fainter, darker):
        values = np.zeros(contrast.shape, np.float32)
        _apply_threshold(contrast, stroke_peaks, neighbourhood_peaks, *threshold, values)
        yield collect_ink(values, with_rulings, paper, ink_level, noise)


def _sample(plane: np.ndarray) -> np.ndarray:
    step = 1 + max(plane.shape) // PAPER_SAMPLES
    return plane[::step, ::step]


def _subtract_noise_floor(contrast: np.ndarray) -> tuple[np.ndarray, int]:
    """Returns the contrast with usual paper brought to zero, and the noise."""
    sample = _sample(contrast)
    floor = quantile(sample, USUAL_PAPER_QUANTILE)
    spread = 0
    if floor:  # Clean paper has no contrast at all, and so nothing to subtract.
        spread = floor - quantile(sample, LOW_PAPER_QUANTILE)
        contrast = np.maximum(contrast, floor) - np.uint8(floor)
    peak = int(contrast.max())
    # On very rough paper, ink that clearly stands out must not be lost in the noise.
    stands_out = peak > STANDS_OUT_SPREADS * spread + STANDS_OUT_MARGIN
    max_noise = peak // 2 if stands_out else 255
    return contrast, max(MIN_CONTRAST, min(NOISE_IN_SPREADS * spread, max_noise))


def _pattern_noise(contrast: np.ndarray, stroke_peaks: np.ndarray, ink_level: int) -> int:
    """Returns the noise that a printed pattern on the paper makes."""
    # Bytes are compared much faster with a whole number.
    is_away_from_strokes = _sample(stroke_peaks) < math.ceil(MAX_CONTRAST_AWAY_FROM_STROKES * ink_level)
    pattern = quantile(_sample(contrast)[is_away_from_strokes], PATTERN_QUANTILE)
    return round(min(NOISE_OVER_PATTERN * pattern, MAX_PATTERN_NOISE * ink_level))


@compiled
def _apply_threshold(
    contrast: np.ndarray,
    stroke_peaks: np.ndarray,
    neighbourhood_peaks: np.ndarray,
    min_stroke_contrast: float,
    min_contrast: float,
    min_share: float,
    values: np.ndarray,
) -> None:
    """Fills `values` with how fully each pixel is inked, from 0 to 1.

    A pixel is compared with its own stroke. But near dark ink, a faint mark is only the paper's pattern.
    """
    height, width = values.shape
    for y in range(height):
        for x in range(width):
            if contrast[y, x] > min_contrast:
                nearby = NEIGHBOURHOOD_SHARE * neighbourhood_peaks[y, x]
                share = contrast[y, x] / max(stroke_peaks[y, x], nearby, min_stroke_contrast)
                values[y, x] = min(max((share - min_share) / SOFT_EDGE, 0), 1)
