"""This module describes the windows that slide along a band, one for every second column.

A window's features are edge directions, as a glyph's are. Its middle has fine cells, which cover one
character. Its sides have coarse cells, which cover the neighbours. The shipped window network was trained on
exactly these numbers, so it must be trained again after any change here.
"""

import numpy as np

from deltaprop.handwriting.bands import INK_BYTE, ROWS, WRITING_ROWS
from deltaprop.images.directions import sum_edges_by_row
from deltaprop.images.glyph_formula import DIRECTIONS
from deltaprop.jit.loops import compiled

f32 = np.float32

STRIDE = 2  # Window n has its middle at column n * STRIDE.
MIN_INK = INK_BYTE // 4
INK_REACH = 2  # This is in columns.
CELL_ROWS = 10
CELL_DEVIATION = 1.7  # A fine cell is a Gaussian of this width, in pixels.
CELL_REACH = 4
CHANNELS = len(DIRECTIONS) + 1  # The last channel is the amount of ink.
FINE_CELLS = CHANNELS * CELL_ROWS
COARSE_CELLS = FINE_CELLS // 2

# A window takes its columns of cells from these places. They are counted in strides from its middle.
FINE_OFFSETS = np.arange(-8, 9, 2)
COARSE_OFFSETS = np.array([-19, -15, -11, 11, 15, 19])
COARSE_REACH = 2
PADDING = 19 + COARSE_REACH
WINDOW_FEATURES = len(FINE_OFFSETS) * FINE_CELLS + len(COARSE_OFFSETS) * COARSE_CELLS


def _cell_weights(distances: np.ndarray) -> np.ndarray:
    weights = np.where(np.abs(distances) <= CELL_REACH, np.exp(-((distances / CELL_DEVIATION) ** 2) / 2), 0)
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(f32)


_CELL_CENTRES = (np.arange(CELL_ROWS) + 0.5) * ROWS / CELL_ROWS - 0.5
_WEIGHTS_Y = _cell_weights(np.subtract.outer(_CELL_CENTRES, np.arange(ROWS)))
_WEIGHTS_X = _cell_weights(np.arange(-CELL_REACH, CELL_REACH + 1))


def count_windows(band: np.ndarray) -> int:
    """Returns how many windows the band has."""
    return len(range(0, band.shape[1], STRIDE))


def inked_windows(band: np.ndarray) -> np.ndarray:
    """Returns whether each window has ink near its middle. No character has its centre in the others."""
    margin = (ROWS - WRITING_ROWS) // 4
    is_inked = band[margin:-margin].max(axis=0) > MIN_INK
    return np.convolve(is_inked, np.ones(2 * INK_REACH + 1))[INK_REACH:-INK_REACH:STRIDE] > 0


def describe_windows(band: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Returns a row of features for each chosen window."""
    canvas = np.zeros((ROWS + 2, band.shape[1] + 2), f32)
    np.multiply(band, f32(1 / INK_BYTE), out=canvas[1:-1, 1:-1])
    cells = np.zeros((count_windows(band) + 2 * PADDING, FINE_CELLS), f32)
    _pool_cells(canvas, DIRECTIONS, _WEIGHTS_Y, _WEIGHTS_X, cells)
    features = np.empty((len(chosen), WINDOW_FEATURES), f32)
    _gather_cells(cells, chosen + PADDING, FINE_OFFSETS, COARSE_OFFSETS, features)
    return features


@compiled
def _pool_cells(
    canvas: np.ndarray,
    directions: np.ndarray,
    weights_y: np.ndarray,
    weights_x: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Adds up a column of fine cells at each stride. `cells` keeps `PADDING` rows of zeros at both ends."""
    width = canvas.shape[1] - 2
    sums = np.zeros((FINE_CELLS, width), f32)
    sum_edges_by_row(canvas, 1, directions, weights_y, sums)
    for y in range(ROWS):
        ink = canvas[y + 1, 1:]
        for cell_y in range(CELL_ROWS):
            weight = weights_y[cell_y, y]
            total = sums[FINE_CELLS - CELL_ROWS + cell_y]
            for x in range(width if weight else 0):
                total[x] += weight * ink[x]

    # The sums are turned, so that the loop over the cells vectorises.
    by_column = np.zeros((width + 2 * CELL_REACH, FINE_CELLS), f32)
    for x in range(width):
        for cell in range(FINE_CELLS):
            by_column[x + CELL_REACH, cell] = sums[cell, x]
    for window in range(len(cells) - 2 * PADDING):
        pooled = cells[window + PADDING]
        for shift in range(len(weights_x)):
            weight = weights_x[shift]
            column = by_column[window * STRIDE + shift]
            for cell in range(FINE_CELLS):
                pooled[cell] += weight * column[cell]


@compiled
def _gather_cells(
    cells: np.ndarray,
    middles: np.ndarray,
    fine_offsets: np.ndarray,
    coarse_offsets: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fills a row of features for each middle. The square root makes faint edges count."""
    for window in range(len(middles)):
        for index in range(len(fine_offsets)):
            source = cells[middles[window] + fine_offsets[index]]
            target = features[window, index * FINE_CELLS :]
            for cell in range(FINE_CELLS):
                target[cell] = np.sqrt(source[cell])
        for index in range(len(coarse_offsets)):
            place = middles[window] + coarse_offsets[index]
            left, middle, right = cells[place - COARSE_REACH], cells[place], cells[place + COARSE_REACH]
            target = features[window, len(fine_offsets) * FINE_CELLS + index * COARSE_CELLS :]
            for cell in range(COARSE_CELLS):
                upper, lower = 2 * cell, 2 * cell + 1
                sides = left[upper] + left[lower] + right[upper] + right[lower]
                target[cell] = np.sqrt((middle[upper] + middle[lower]) * f32(0.25) + sides * f32(0.125))
