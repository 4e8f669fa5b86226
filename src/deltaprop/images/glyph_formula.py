"""This module defines the encoding of handwriting in whole-array operations, which export can trace.

Training and reading use the quicker loops of `kernels.py` and `directions.py`. Tests check that they agree.
"""

from functools import cache

import numpy as np

from deltaprop.maths.primitives import Array, maximum, minimum, namespace, row_max, row_sum, where

# These were chosen by cross-validation on the training part of MNIST.
SPREAD = 0.225  # A round character's ink is scaled to this standard deviation, as a share of the side.
MIN_SPREAD = 0.036  # Thinner ink counts as this wide, which limits the zoom.
DESKEW = 0.5  # This share of the slant is taken out.
CELLS_PER_SIDE = 7
POOLING_DEVIATION = 0.45  # Each cell is a Gaussian of this width, in steps between cells.

POOLING_GAIN = 1.17  # With the root of the side, it makes an edge count the same at any size of picture.
TINY = 1e-30  # It keeps a blank picture from dividing by zero.

# An edge is shared between its two nearest directions. With the gradient (x, y), the direction whose row is
# (a, b, c, d) gets the lesser of ax + by and cx + dy, if that is positive.
_ROOT_2 = 2**0.5
DIRECTIONS = np.array(
    [
        (1, 1, 1, -1),  # right
        (-1, 1, -1, -1),  # left
        (1, 1, -1, 1),  # down
        (1, -1, -1, -1),  # up
        (_ROOT_2, 0, 0, _ROOT_2),  # down and right
        (-_ROOT_2, 0, 0, _ROOT_2),  # down and left
        (_ROOT_2, 0, 0, -_ROOT_2),  # up and right
        (-_ROOT_2, 0, 0, -_ROOT_2),  # up and left
    ],
    np.float32,
)
FEATURES = len(DIRECTIONS) * CELLS_PER_SIDE**2


@cache
def pooling_weights(side: int) -> np.ndarray:
    """Returns a row for each cell along a side, with the weight of each pixel in that cell."""
    pixel_positions = (np.arange(side) + 0.5) * CELLS_PER_SIDE / side - 0.5
    distances = np.subtract.outer(np.arange(CELLS_PER_SIDE), pixel_positions)
    gaussian = np.exp(-((distances / POOLING_DEVIATION) ** 2) / 2)
    weights = np.where(np.abs(distances) < 3 * POOLING_DEVIATION, gaussian, 0)
    return (weights * POOLING_GAIN / side**0.5).astype(np.float32)


def edge_directions(pictures: Array, height: int, width: int) -> Array:
    """Turns a row of pixels for each picture into a row of `FEATURES` numbers."""
    xp = namespace(pictures)
    # Each picture gets one more pixel, of zero, which stands for everything beyond its border.
    padded = xp.concat([pictures, 0 * row_max(pictures)], axis=1)
    indices = np.pad(np.arange(height * width).reshape(height, width), 1, constant_values=height * width)

    def neighbour(down: int, right: int) -> Array:
        window = indices[1 + down : 1 + down + height, 1 + right : 1 + right + width]
        return xp.take(padded, window.ravel(), axis=1)

    # This is Sobel's filter, with the two diagonals computed once.
    falling = neighbour(1, 1) - neighbour(-1, -1)
    rising = neighbour(-1, 1) - neighbour(1, -1)
    dx = falling + rising + 2 * (neighbour(0, 1) - neighbour(0, -1))
    dy = falling - rising + 2 * (neighbour(1, 0) - neighbour(-1, 0))

    weights = np.kron(pooling_weights(height), pooling_weights(width)).T
    edges = [maximum(minimum(a * dx + b * dy, c * dx + d * dy), 0) for a, b, c, d in DIRECTIONS.tolist()]
    return xp.sqrt(xp.concat([edge @ weights for edge in edges], axis=1))


def straightened(pixels: Array, height: int, width: int) -> Array:
    """Centres, deskews and scales each picture, and makes it bright on black, from 0 to 1.

    Each picture is a row of pixels on any scale.
    """
    xp = namespace(pixels)
    ink = _bright_on_black(pixels, height, width)
    mass = maximum(row_sum(ink), TINY)

    def mean(values: np.ndarray) -> Array:
        return row_sum(ink * values) / mass

    rows, columns = np.indices((height, width), float).reshape(2, -1)
    x = columns - (width - 1) / 2
    y = rows - (height - 1) / 2
    mean_x, mean_y = mean(x), mean(y)
    variance_x = mean(x * x) - mean_x**2
    covariance = mean(x * y) - mean_x * mean_y
    variance_y = mean(y * y) - mean_y**2
    slant = minimum(maximum(covariance / maximum(variance_y, 1), -1), 1)
    spread_x = xp.sqrt(maximum((variance_x - slant * covariance) / width**2, MIN_SPREAD**2))
    spread_y = xp.sqrt(maximum(variance_y / height**2, MIN_SPREAD**2))

    # A narrow character is widened, but it stays narrower than a round one.
    larger_spread = maximum(spread_x, spread_y)
    zoomed_y = xp.sqrt(spread_y * larger_spread) / SPREAD * y
    zoomed_x = xp.sqrt(spread_x * larger_spread) / SPREAD * x
    source_x = zoomed_x + DESKEW * slant * zoomed_y + (mean_x + (width - 1) / 2)
    source_y = zoomed_y + (mean_y + (height - 1) / 2)

    # Interpolate between the four pixels around each source.
    nearest_rows = _nearest_pixels(source_y, height)
    nearest_columns = _nearest_pixels(source_x, width)
    return sum(
        xp.take_along_axis(ink, row * width + column, axis=1) * row_weight * column_weight
        for row, row_weight in nearest_rows
        for column, column_weight in nearest_columns
    )


def _bright_on_black(pixels: Array, height: int, width: int) -> Array:
    """Scales each picture so that the paper is 0 and the ink is 1. The border shows which is the paper."""
    low = -row_max(-pixels)
    high = row_max(pixels)
    border = np.zeros((height, width))  # A corner counts twice, once for each of its sides.
    for side in (border[0], border[-1], border[:, 0], border[:, -1]):
        side += 1
    is_paper_dark = row_sum(pixels * border.ravel()) <= (low + high) * (width + height)
    return abs(pixels - where(is_paper_dark, low, high)) / maximum(high - low, TINY)


def _nearest_pixels(position: Array, size: int) -> list[tuple[Array, Array]]:
    """Returns the two nearest pixels along one axis, with their weights. One off the picture weighs 0."""
    before = namespace(position).floor(position)
    pixels = []
    for index in (before, before + 1):
        inside = minimum(where(index > 0, index, 0), size - 1)
        weight = where(inside == index, 1 - abs(position - index), 0)
        pixels.append((inside, weight))
    return pixels
