"""This module computes a character's features: how much edge faces each of 8 directions, in 7 x 7 cells.

Unlike pixels, these hardly change with the width of the pen or a small shift of a stroke.
"""

import numpy as np

from deltaprop.images.glyph_formula import DIRECTIONS, FEATURES, pooling_weights
from deltaprop.jit.loops import compiled

# The innermost loops run across a batch of pictures, so that they vectorise at any size of picture.
BATCH_SIZE = 32
f32 = np.float32


def fill_edge_directions(pictures: np.ndarray, shape: tuple[int, ...], result: np.ndarray) -> None:
    """Fills a row of `result` with the features of each flattened picture."""
    assert result.shape == (len(pictures), FEATURES)
    weights_y, weights_x = map(pooling_weights, shape)
    for start in range(0, len(pictures), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        _pool_edges(pictures[batch], DIRECTIONS, weights_y, weights_x, result[batch])


@compiled
def _pool_edges(
    pictures: np.ndarray,
    directions: np.ndarray,
    weights_y: np.ndarray,
    weights_x: np.ndarray,
    result: np.ndarray,
) -> None:
    """Does for a batch what `edge_directions` does."""
    height, width = weights_y.shape[1], weights_x.shape[1]
    count = len(pictures)
    row_length = width * count

    # Interleave the pictures, inside a border of zeros: pixel x of picture n goes to x * count + n.
    canvas = np.zeros((height + 2, (width + 2) * count), f32)
    for y in range(height):
        row = canvas[y + 1, count:]
        for n in range(count):
            source = pictures[n, y * width :]
            for x in range(width):
                row[x * count + n] = source[x]

    sums = np.zeros((len(directions) * len(weights_y), row_length), f32)
    sum_edges_by_row(canvas, count, directions, weights_y, sums)

    # Pool each row of cells from left to right.
    pooled = np.zeros(count, f32)
    feature = 0
    for cell_row in range(len(sums)):
        for cell_x in range(len(weights_x)):
            pooled[:] = 0
            for x in range(width):
                weight = weights_x[cell_x, x]
                column = sums[cell_row, x * count :]
                for n in range(count if weight else 0):
                    pooled[n] += weight * column[n]
            for n in range(count):
                result[n, feature] = np.sqrt(pooled[n])
            feature += 1


def sum_edges_by_row(
    canvas: np.ndarray, count: int, directions: np.ndarray, weights_y: np.ndarray, sums: np.ndarray
) -> None:
    """Adds each column's edges to a row of `sums` for each direction and each row of cells.

    The canvas holds `count` interleaved pictures, inside a border of zeros. Only compiled loops call this.
    """
    padded_length = canvas.shape[1]
    row_length = padded_length - 2 * count
    smooth = np.zeros(padded_length, f32)
    slope = np.zeros(padded_length, f32)
    smooth_right = smooth[2 * count :]
    slope_middle = slope[count:]
    slope_right = slope[2 * count :]
    dx = np.zeros(row_length, f32)
    dy = np.zeros(row_length, f32)
    edge = np.zeros(row_length, f32)
    for y in range(len(canvas) - 2):
        # Take the gradient of this row with Sobel's filter.
        above, here, below = canvas[y], canvas[y + 1], canvas[y + 2]
        for i in range(padded_length):
            smooth[i] = above[i] + below[i] + f32(2) * here[i]
            slope[i] = below[i] - above[i]
        for i in range(row_length):
            dx[i] = smooth_right[i] - smooth[i]
            dy[i] = slope[i] + slope_right[i] + f32(2) * slope_middle[i]
        # Share it among the directions, and add it to the rows of cells.
        for direction in range(len(directions)):
            a, b = directions[direction, 0], directions[direction, 1]
            c, d = directions[direction, 2], directions[direction, 3]
            for i in range(row_length):
                edge[i] = max(min(a * dx[i] + b * dy[i], c * dx[i] + d * dy[i]), f32(0))
            for cell_y in range(len(weights_y)):
                weight = weights_y[cell_y, y]
                total = sums[direction * len(weights_y) + cell_y]
                for i in range(row_length if weight else 0):
                    total[i] += weight * edge[i]
