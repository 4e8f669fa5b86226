"""This module works out where a picture's true characters lie in a band, and what each window should say."""

from typing import NamedTuple

import numpy as np

from deltaprop.handwriting.bands import MIDDLE_ROW, WRITING_ROWS
from deltaprop.handwriting.classes import NOTHING, OTHER, SMALL_MARKS, TURNED, WINDOW_CLASSES

UNCLEAR = -1  # Such a window is not trained on.

# A band fits a true line if its characters are about as tall as the band expects, and near its middle.
# These are in the band's heights of the writing. Between the two kinds of limit, the fit is unclear.
FITTING_HEIGHTS, MAX_FITTING_OFFSET = (0.42, 1.6), 0.5
POSSIBLE_HEIGHTS, MAX_POSSIBLE_OFFSET = (0.3, 2.0), 0.72

# A window should name a character whose centre is this near, and nothing if every centre is far away.
MAX_NEAR_COLUMNS = 2.2
MAX_NEAR_SHARE = 0.25  # This and the next are shares of the distance to the neighbour on that side.
MAX_FAR_SHARE = 0.38
MIN_FAR_COLUMNS = 4.5
MIN_FAR_WIDTH_SHARE = 0.22  # The centre of a wide character is harder to tell.


class Truth(NamedTuple):
    """This is one true character. Its centre is a complex number, in the picture's pixels."""

    text: str
    centre: complex
    width: float
    height: float
    line: int
    turns: int

    @classmethod
    def of(cls, text, points, line=0, turns=0):
        """Returns the truth about a character that covers these points."""
        y = (points.imag.min() + points.imag.max()) / 2
        return cls(
            text, complex(points.real.mean(), y), np.ptp(points.real), np.ptp(points.imag), line, turns
        )


class Targets(NamedTuple):
    """These are the characters of a band, from left to right. Their places and widths are in columns."""

    columns: np.ndarray
    widths: np.ndarray
    classes: np.ndarray


def find_targets(line, truths):
    """Returns the characters that should be read in a `LineInk`'s band, or None if that is unclear."""
    matrix, corner = line.strip.to_picture[:, :2], line.strip.to_picture[:, 2:]
    centres = np.array([truth.centre for truth in truths], complex)
    x, y = np.linalg.solve(matrix, np.array([centres.real, centres.imag]) - corner)
    columns, rows = line.course.locate(x, y)
    pixel_size = np.hypot(*matrix[0]) * line.course.row_height[columns.astype(int)]
    heights = np.array([truth.height for truth in truths]) / pixel_size / WRITING_ROWS
    widths = np.array([truth.width for truth in truths]) / pixel_size
    offsets = np.abs(rows - MIDDLE_ROW) / WRITING_ROWS
    line_numbers = np.array([truth.line for truth in truths], int)
    is_inside = (line.course.x[0] < x) & (x < line.course.x[-1])
    is_tall = np.array([truth.text not in SMALL_MARKS for truth in truths], bool)

    possible_lines = []
    for number in np.unique(line_numbers[is_inside & is_tall]):
        is_member = is_inside & is_tall & (line_numbers == number)
        height, offset = np.median(heights[is_member]), np.median(offsets[is_member])
        if POSSIBLE_HEIGHTS[0] < height < POSSIBLE_HEIGHTS[1] and offset < MAX_POSSIBLE_OFFSET:
            fits = FITTING_HEIGHTS[0] < height < FITTING_HEIGHTS[1] and offset < MAX_FITTING_OFFSET
            possible_lines.append((number, fits))
    chosen = np.zeros(0, int)  # A band that has no line, or two lines at once, should read as nothing.
    if len(possible_lines) == 1:
        number, fits = possible_lines[0]
        if not fits:
            return None
        chosen = np.flatnonzero(is_inside & (line_numbers == number))
        chosen = chosen[columns[chosen].argsort()]
    classes = np.array([_class_number(truths[index]) for index in chosen], int)
    classes[is_tall[chosen] & (offsets[chosen] > MAX_POSSIBLE_OFFSET)] = UNCLEAR
    return Targets(columns[chosen], widths[chosen], classes)


def label_windows(middles, targets):
    """Returns the class of the window at each of these columns."""
    columns = np.concatenate([[-np.inf], targets.columns, [np.inf]])
    after = columns.searchsorted(middles)
    to_left, to_right = middles - columns[after - 1], columns[after] - middles
    nearest = np.where(to_left < to_right, after - 1, after)
    distances = np.minimum(to_left, to_right)
    spacings = to_left + to_right
    is_near = distances < np.minimum(MAX_NEAR_COLUMNS, MAX_NEAR_SHARE * spacings)
    far = np.maximum(MIN_FAR_COLUMNS, MIN_FAR_WIDTH_SHARE * np.pad(targets.widths, 1)[nearest])
    is_far = distances > np.minimum(far, MAX_FAR_SHARE * spacings)
    classes = np.where(is_near, np.pad(targets.classes, 1)[nearest], UNCLEAR)
    return np.where(is_far, NOTHING, classes)


def _class_number(truth):
    if truth.turns:
        return UNCLEAR if truth.text in SMALL_MARKS else WINDOW_CLASSES.index(TURNED[truth.turns - 1])
    return WINDOW_CLASSES.index(truth.text if truth.text in WINDOW_CLASSES else OTHER)
