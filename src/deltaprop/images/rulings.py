"""This module erases the lines of ruled and squared paper, underlines and frames, but not the writing.

A straight line may be part of a character, such as 1 or T. So it is erased only if something else speaks
against it: it is faint, or far longer than the writing is tall, or one of many alike.
"""

from typing import NamedTuple

import numpy as np

from deltaprop.images.components import connected_components, extents
from deltaprop.images.filters import dilate, quantile
from deltaprop.images.straight_lines import StraightLine, find_straight_lines, pixels_or_zero

# A spanning line runs from one side of the picture to the other.
MIN_SPANNING_SHARE = 0.94
MIN_SPAN_IN_THICKNESSES = 12
TIGHT_CROP_MARGIN = 0.06  # In a tight crop, a line this near the border may be a stroke, as in L or E.

# Paper is ruled if it has several long lines.
MIN_RULINGS = 4
MIN_LONG_SHARE = 0.45  # This is a share of the picture.
MIN_LONG_IN_THICKNESSES = 30
MAX_CONTRAST_OVER_RULINGS = 1.6  # A darker line was drawn by the pen.

# These are shares of the writing's contrast.
FAINT = 0.6
PALE = 0.85

# A line is too long to be a stroke from these lengths on. They are in heights of the writing.
MAX_STROKE_LIKE_RULINGS = 1.5
MAX_FAINT_STROKE = 1.6
MAX_SPANNING_HORIZONTAL_STROKE = 1.8
MAX_RIGID_STROKE = 2.8
WOBBLY_OVER_RIGID = 4  # A line that may be drawn by hand must be this many times longer still.


class _Writing(NamedTuple):
    """The writing is what would be left if every straight line were erased.

    Attributes:
        contrast: The contrast of its strokes.
        character_count: How many components are large enough to be characters.
        height: Their usual height, or infinity if there are none.
        has_margin: Whether it keeps clear of the border, so that the picture isn't a tight crop.
    """

    contrast: int
    character_count: int
    height: float
    has_margin: bool


def remove_rulings(contrast: np.ndarray, noise: int, pen: int) -> np.ndarray:
    """Returns the plane of contrasts without the straight lines that aren't part of the writing."""
    horizontal = find_straight_lines(contrast.T, noise, pen)
    vertical = find_straight_lines(contrast, noise, pen)
    if not horizontal and not vertical:
        return contrast
    without_lines = _erase(contrast, horizontal, vertical)
    writing = _measure_writing(without_lines, noise, pen)
    if any(line.contrast >= PALE * writing.contrast for line in horizontal + vertical):
        # Such lines may be strokes, and then only fragments of the characters are left.
        whole_height = _whole_character_height(contrast > _ink_threshold(writing.contrast, noise), pen)
        writing = writing._replace(height=max(writing.height, whole_height))
    horizontal_rulings = _select_rulings(horizontal, contrast.T.shape, writing, is_horizontal=True)
    vertical_rulings = _select_rulings(
        vertical, contrast.shape, writing, is_horizontal=False, crossing_rulings=len(horizontal_rulings)
    )
    if len(horizontal_rulings) == len(horizontal) and len(vertical_rulings) == len(vertical):
        return without_lines
    return _erase(contrast, horizontal_rulings, vertical_rulings)


def _measure_writing(contrast: np.ndarray, noise: int, pen: int) -> _Writing:
    ink_level = quantile(contrast, 0.9, minimum=max(noise, int(contrast.max()) // 3))
    y, x, starts = connected_components(contrast > _ink_threshold(ink_level, noise))
    heights = _character_heights(y, starts, pen)
    if not len(heights):
        return _Writing(ink_level, character_count=0, height=np.inf, has_margin=False)
    height, width = contrast.shape
    has_margin = min(y.min(), x.min()) > 1 and y.max() < height - 2 and x.max() < width - 2
    usual_height = heights[2 * len(heights) // 3]  # It is above the median, because some are fragments.
    return _Writing(ink_level, len(heights), usual_height, has_margin)


def _ink_threshold(ink_level: int, noise: int) -> float:
    return max(noise, 0.4 * ink_level)


def _character_heights(y: np.ndarray, starts: np.ndarray, pen: int) -> np.ndarray:
    """Returns the sorted heights of those components that are large enough to be characters."""
    top, bottom = extents(y, starts)
    heights = bottom - top
    return np.sort(heights[heights >= max(8, 3 * pen)])


def _whole_character_height(is_ink: np.ndarray, pen: int) -> float:
    """Returns the usual height of the components before any line is erased, or 0 if that says nothing.

    A grid or a frame is one component among several, and the tallest. So it never is the lower median.
    """
    y, _, starts = connected_components(is_ink)
    heights = _character_heights(y, starts, pen)
    return heights[(len(heights) - 1) // 2] if len(heights) > 1 else 0


def _select_rulings(
    lines: list[StraightLine],
    shape: tuple[int, ...],
    writing: _Writing,
    is_horizontal: bool,
    crossing_rulings: int = 0,
) -> list[StraightLine]:
    """Returns those of the lines in one direction that aren't strokes."""
    margin = 0 if writing.has_margin else TIGHT_CROP_MARGIN
    spans = [_spans_picture(line, shape, margin) for line in lines]
    spanning_count = spans.count(True)
    long_length = MIN_LONG_SHARE * shape[0]
    long_lines = [
        line for line in lines if len(line.rows) > max(long_length, MIN_LONG_IN_THICKNESSES * line.thickness)
    ]
    # Several long vertical lines may be 1111, so they need more evidence than horizontal ones.
    may_be_ruled = is_horizontal or max(crossing_rulings, spanning_count) >= MIN_RULINGS
    is_ruled = may_be_ruled and len(long_lines) >= MIN_RULINGS
    ruling_contrast = np.median([line.contrast for line in long_lines]) if is_ruled else 0
    # What is left of one large 1 is small too, so only several characters show the writing's height.
    knows_height = is_horizontal or writing.character_count > 2
    max_rigid_stroke = MAX_RIGID_STROKE * writing.height if knows_height else np.inf

    def is_ruling(line: StraightLine, is_spanning: bool) -> bool:
        length = len(line.rows)
        is_like_rulings = line.contrast < MAX_CONTRAST_OVER_RULINGS * ruling_contrast
        if is_like_rulings and length > min(MAX_STROKE_LIKE_RULINGS * writing.height, long_length):
            return True

        is_faint = line.contrast < FAINT * writing.contrast
        is_pale = line.contrast < PALE * writing.contrast
        if is_spanning and (is_faint or spanning_count > 2 or (writing.has_margin and is_pale)):
            return True
        if is_spanning and line.is_rigid:
            is_underline = is_horizontal and length > MAX_SPANNING_HORIZONTAL_STROKE * writing.height
            if spanning_count > 1 or writing.has_margin or is_underline:
                return True

        if is_faint:
            return length > MAX_FAINT_STROKE * writing.height
        if line.is_rigid:
            return length > max_rigid_stroke
        return length > WOBBLY_OVER_RIGID * max_rigid_stroke

    return [line for line, is_spanning in zip(lines, spans, strict=True) if is_ruling(line, is_spanning)]


def _spans_picture(line: StraightLine, shape: tuple[int, ...], margin: float) -> bool:
    """Returns whether the line runs from the top to the bottom, and not within the margin of a side."""
    height, width = shape
    span = MIN_SPANNING_SHARE * height
    is_thin = span > MIN_SPAN_IN_THICKNESSES * line.thickness
    is_inside = abs(line.columns.mean() / width - 0.5) < 0.5 - margin
    return bool(len(line.rows) > span and is_thin and is_inside)


def _erase(contrast: np.ndarray, horizontal: list[StraightLine], vertical: list[StraightLine]) -> np.ndarray:
    """Erases the lines. What is darker than a line stays, and so does a stroke that crosses it."""
    limits = np.zeros(contrast.shape, np.uint8)
    _raise_limits(limits.T, horizontal)
    _raise_limits(limits, vertical)
    erased = contrast * (contrast > limits)  # On bytes, this is several times quicker than `np.where`.
    result = erased.copy()
    _restore_crossings(result.T, contrast.T, erased.T, horizontal)
    _restore_crossings(result, contrast, erased, vertical)
    return result


def _raise_limits(limits: np.ndarray, lines: list[StraightLine]) -> None:
    """Sets the contrast up to which each line's pixels are erased. It is higher where two lines cross."""
    for line in lines:
        band = _band(line, limits.shape[1])
        with_line = 0.6 * limits[band] + 1.4 * line.contrast + 8
        limits[band] = with_line.clip(limits[band], 255)  # A faint line must not spare a dark one.


def _restore_crossings(
    result: np.ndarray, original: np.ndarray, erased: np.ndarray, lines: list[StraightLine]
) -> None:
    """Puts back the pixels of each line that have ink on both sides of them."""
    for line in lines:
        radius = _radius(line)
        band = _band(line, result.shape[1])
        sides = pixels_or_zero(erased, line.rows, line.columns + np.array([[-radius - 1], [radius + 1]]))
        crossing = dilate(sides[:, None], radius).min(axis=0)  # A stroke may cross at a slant.
        result[band] = np.maximum(result[band], np.minimum(original[band], crossing))


def _radius(line: StraightLine) -> int:
    """Returns how far the line reaches to each side, with its blurred edge."""
    return int(line.thickness / 2 + 1.7)


def _band(line: StraightLine, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index of the pixels that the line covers."""
    radius = _radius(line)
    columns = line.columns + np.arange(-radius, radius + 1)[:, None]
    return line.rows, columns.clip(0, width - 1)
