"""This module cuts a grey band out of the picture, along one line of writing.

The band follows the line as it drifts and changes its size, and stands leaning writing upright. Nothing is
thresholded, so faint strokes stay.
"""

from typing import NamedTuple

import numpy as np

from deltaprop.images.filters import dilate
from deltaprop.images.strips import HEIGHT, HEIGHT_IN_DEVIATIONS, Strip
from deltaprop.jit.loops import compiled

ROWS = 40
MIDDLE_ROW = (ROWS - 1) / 2
WRITING_ROWS = 24  # The writing is this many rows tall.
INK_BYTE = 170  # The line's usual stroke gets this brightness, which leaves room for darker ones.
INK_QUANTILE = 0.75
INK_SAMPLES = 300
MIN_PEN_ROWS = 1.2
MAX_SAMPLE_DISTANCE = 1.5  # With samples further apart than this many pixels, a thin stroke could be missed.

# The centre and the height of the writing are measured at knots. Lengths are in heights of the whole line.
KNOT_DISTANCE = 0.25
MARGIN = 2.2
SMOOTHING = 1.3
MIN_LOCAL_HEIGHT = 0.6
MAX_LOCAL_HEIGHT = 1.5
WHOLE_LINE_KNOTS = 0.7  # The whole line counts as this many inked knots, for the sake of a lone mark.

SLANT_POWER = 6  # The slants are averaged with this power of their sharpness, so that the best ones count.
HALF_TRUSTED_LENGTH = 1.3

_SLANTS = np.arange(-0.9, 0.41, 0.1)
_KNOT_WEIGHTS = np.exp(
    -((np.arange(-3 * SMOOTHING, 3 * SMOOTHING + 0.1, KNOT_DISTANCE) / SMOOTHING) ** 2) / 2
)


class Course(NamedTuple):
    """A course says where each column of a band lies in the strip, and how tall its rows are.

    Attributes:
        x: The x of each column's middle.
        y: Its y.
        row_height: The height of each of its rows.
        slant: How far every column leans, in x for each unit of y. The band then shows the writing upright.
    """

    x: np.ndarray
    y: np.ndarray
    row_height: np.ndarray
    slant: float

    def upright_x(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns the x at which the column through each of these points of the strip has its middle."""
        return x - self.slant * (y - np.interp(x, self.x, self.y))

    def locate(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the band's column and row for each of these points of the strip."""
        columns = np.interp(self.upright_x(x, y), self.x, np.arange(len(self.x)))
        nearest = columns.round().astype(int)
        return columns, MIDDLE_ROW + (y - self.y[nearest]) / self.row_height[nearest]


def follow_line(strip: Strip) -> Course:
    """Returns the course of the strip's writing, with a margin at both ends."""
    x, y, weights = strip.sources
    step = KNOT_DISTANCE * HEIGHT
    knots = np.arange(-MARGIN * HEIGHT, strip.pixels.shape[1] + MARGIN * HEIGHT + step, step)
    nearest_knots = ((x - knots[0]) / step + 0.5).astype(int)

    # The ink near each knot has a weight, a mean y and a variance.
    moments = [
        np.bincount(nearest_knots, values, len(knots)) for values in (weights, weights * y, weights * y * y)
    ]
    whole_line_share = WHOLE_LINE_KNOTS / np.count_nonzero(moments[0])
    first = len(_KNOT_WEIGHTS) // 2
    weight, sum_y, sum_of_squares = (
        np.convolve(moment, _KNOT_WEIGHTS)[first : first + len(knots)] + whole_line_share * moment.sum()
        for moment in moments
    )
    centres = sum_y / weight
    deviations = np.sqrt(np.maximum(sum_of_squares / weight - centres**2, 0))
    heights = (HEIGHT_IN_DEVIATIONS * deviations).clip(MIN_LOCAL_HEIGHT * HEIGHT, MAX_LOCAL_HEIGHT * HEIGHT)

    # A column is as wide as a row is tall, so small writing gets more columns.
    row_heights = heights / WRITING_ROWS
    knot_columns = np.cumsum(step / row_heights)
    columns = np.arange(knot_columns[0], knot_columns[-1])
    column_x, column_y, row_height = (
        np.interp(columns, knot_columns, values) for values in (knots, centres, row_heights)
    )
    return Course(column_x, column_y, row_height, _estimate_slant(strip.pixels))


def _estimate_slant(pixels: np.ndarray) -> float:
    """Returns the slant at which most strokes would stand upright. A short line is trusted less."""
    sharpness = np.zeros(len(_SLANTS))
    _measure_sharpness(pixels, _SLANTS, sharpness)
    weights = (sharpness / max(sharpness.max(), 1e-9)) ** SLANT_POWER
    length = pixels.shape[1] / HEIGHT
    trust = length**2 / (length**2 + HALF_TRUSTED_LENGTH**2)
    return float(trust * (weights @ _SLANTS) / max(weights.sum(), 1e-9))


@compiled
def _measure_sharpness(pixels: np.ndarray, slants: np.ndarray, sharpness: np.ndarray) -> None:
    """Adds up the ink along leaning columns. Where they follow the strokes, their sums differ most."""
    height, width = pixels.shape
    sums = np.zeros(width + 2 * height + 2, np.float32)
    for index in range(len(slants)):
        sums[:] = 0
        for y in range(height):
            row, shifted = pixels[y], sums[int(height - slants[index] * y + 0.5) :]
            for x in range(width):
                shifted[x] += row[x]
        for x in range(len(sums) - 2):
            sharpness[index] += (sums[x + 2] - sums[x]) ** 2


def cut_band(contrast: np.ndarray, strip: Strip, course: Course) -> np.ndarray:
    """Returns the band as bytes, bright on black. `contrast` is that of the whole picture."""
    along, across, corner = strip.to_picture.T[:, :, None]
    centres = along * course.x + across * course.y + corner
    steps = (across + course.slant * along) * course.row_height
    # A very fine pen is widened first, or else its dots would fade away as the picture is reduced.
    row_height = float(np.hypot(*across[:, 0]) * course.row_height.mean())
    radius = round((MIN_PEN_ROWS * row_height - strip.picture_pen) / 2)
    if radius > 0:
        reach = np.abs(steps).max() * ROWS
        left, top = np.maximum(centres.min(axis=1) - reach, 0).astype(int)
        right, bottom = (centres.max(axis=1) + reach).astype(int)
        contrast = dilate(contrast[top:bottom, left:right], radius)
        centres = centres - [[left], [top]]
    grey = sample_columns(contrast, centres, steps)

    x, y, weights = strip.sources[:, :: 1 + strip.sources.shape[1] // INK_SAMPLES]
    is_dark = weights >= weights.mean() / 2
    columns, rows = course.locate(x[is_dark], y[is_dark])
    at_ink = np.sort(grey[rows.round().astype(int).clip(0, ROWS - 1), columns.round().astype(int)])
    ink_level = max(at_ink[int(INK_QUANTILE * len(at_ink))], grey.max() / 255, 1e-3)
    return np.minimum(grey * (INK_BYTE / ink_level) + 0.5, 255).astype(np.uint8)


def sample_columns(plane: np.ndarray, centres: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Returns `ROWS` rows, with a column for each centre (x, y) in the plane and its step from row to row."""
    grey = np.zeros((ROWS, centres.shape[1]), np.float32)
    _sample(np.ascontiguousarray(plane), np.array([*centres, *steps], np.float32), grey)
    return grey


@compiled
def _sample(plane: np.ndarray, columns: np.ndarray, grey: np.ndarray) -> None:
    """Makes each pixel of `grey` the mean of the square that it covers. Beyond the plane, all is zero."""
    height, width = plane.shape
    for column in range(grey.shape[1]):
        step_x, step_y = columns[2, column], columns[3, column]
        side = np.sqrt(step_x * step_x + step_y * step_y)
        count = int(side / MAX_SAMPLE_DISTANCE) + 1
        part = 1 / count
        for row in range(ROWS):
            x = columns[0, column] + (row - MIDDLE_ROW) * step_x
            y = columns[1, column] + (row - MIDDLE_ROW) * step_y
            if min(x, y, width - x, height - y) < -side - 1:
                continue
            total = 0.0
            for i in range(count):
                down = (i + 0.5) * part - 0.5
                for j in range(count):
                    right = (j + 0.5) * part - 0.5
                    total += _interpolate(
                        plane, x + down * step_x + right * step_y, y + down * step_y - right * step_x
                    )
            grey[row, column] = total * part * part


def _interpolate(plane: np.ndarray, x: float, y: float) -> float:
    """Returns the bilinear interpolation of the four nearest pixels."""
    left, top = int(np.floor(x)), int(np.floor(y))
    right_share, lower_share = x - left, y - top
    upper = _pixel(plane, top, left) * (1 - right_share) + _pixel(plane, top, left + 1) * right_share
    lower = _pixel(plane, top + 1, left) * (1 - right_share) + _pixel(plane, top + 1, left + 1) * right_share
    return upper * (1 - lower_share) + lower * lower_share


def _pixel(plane: np.ndarray, row: int, column: int) -> float:
    value = 0.0
    if 0 <= row < plane.shape[0] and 0 <= column < plane.shape[1]:
        value += plane[row, column]
    return value
