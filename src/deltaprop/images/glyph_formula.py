"""The encoding of handwriting in whole-array operations, for export. Tests hold the kernels to it."""

from functools import cache

import numpy as np

from deltaprop.maths.primitives import Array, maximum, minimum, namespace, row_max, row_sum, where

# Chosen by cross-validation on the training part of MNIST.
SPREAD = 0.225  # of a side: the deviation that a round character's ink is brought to
MIN_SPREAD = 0.036
DESKEW = 0.5  # the share of the slant that is taken out
PLACES = 7  # along a side
POOL = 0.45  # the deviation of a place's Gaussian, in steps between places

# An edge is shared between its two nearest directions. With the gradient (x, y), a direction gets the
# lesser of ax + by and cx + dy, if that is positive.
_R = 2**0.5
FACINGS = np.array(
    [
        *((sign, 1, sign, -1) for sign in (1, -1)),
        *((1, sign, -1, sign) for sign in (1, -1)),
        *((x, 0, 0, y) for y in (_R, -_R) for x in (_R, -_R)),
    ],
    np.float32,
)
FEATURES = len(FACINGS) * PLACES**2


@cache
def pooling(side: int) -> np.ndarray:
    """For each place along a side, the weight of each pixel."""
    steps = np.subtract.outer(np.arange(PLACES), (np.arange(side) + 0.5) * PLACES / side - 0.5)
    weights = np.exp(-((steps / POOL) ** 2) / 2) * (np.abs(steps) < 3 * POOL)
    return (weights * 1.17 / side**0.5).astype(np.float32)  # an edge then counts the same at any size


def edge_directions(pictures: Array, height: int, width: int) -> Array:
    """From a row of pixels for each picture to its FEATURES."""
    xp = namespace(pictures)
    padded = xp.concat([pictures, 0 * row_max(pictures)], axis=1)
    places = np.pad(np.arange(height * width).reshape(height, width), 1, constant_values=height * width)

    def at(y: int, x: int) -> Array:
        return xp.take(padded, places[y : y + height, x : x + width].ravel(), axis=1)

    falling, rising = at(2, 2) - at(0, 0), at(0, 2) - at(2, 0)
    dx, dy = falling + rising + 2 * (at(1, 2) - at(1, 0)), falling - rising + 2 * (at(2, 1) - at(0, 1))
    weights = np.kron(pooling(height), pooling(width)).T
    edges = [maximum(minimum(a * dx + b * dy, c * dx + d * dy), 0) for a, b, c, d in FACINGS.tolist()]
    return xp.sqrt(xp.concat([edge @ weights for edge in edges], axis=1))


def straightened(pixels: Array, height: int, width: int) -> Array:
    """From a row of pixels for each picture, on any scale, to the same bright on black from 0 to 1."""
    xp, (y, x) = namespace(pixels), np.indices((height, width), float).reshape(2, -1)
    low, high = -row_max(-pixels), row_max(pixels)
    rim = sum((place == edge) * 1.0 for place, edge in ((x, 0), (x, width - 1), (y, 0), (y, height - 1)))
    is_dark = row_sum(pixels * rim) <= (low + high) * (width + height)
    ink = abs(pixels - where(is_dark, low, high)) / maximum(high - low, 1e-30)
    mass = maximum(row_sum(ink), 1e-30)

    def mean(values: np.ndarray) -> Array:
        return row_sum(ink * values) / mass

    x, y = x - (width - 1) / 2, y - (height - 1) / 2
    mean_x, mean_y = mean(x), mean(y)
    xx, xy, yy = mean(x * x) - mean_x**2, mean(x * y) - mean_x * mean_y, mean(y * y) - mean_y**2
    slant = minimum(maximum(xy / maximum(yy, 1), -1), 1)
    wide, tall = (
        xp.sqrt(maximum(variance / side**2, MIN_SPREAD**2))
        for variance, side in ((xx - slant * xy, width), (yy, height))
    )
    larger = maximum(wide, tall)  # a narrow character is widened, but stays narrower than a round one
    below = xp.sqrt(tall * larger) / SPREAD * y
    across = xp.sqrt(wide * larger) / SPREAD * x + DESKEW * slant * below + (mean_x + (width - 1) / 2)
    down = below + (mean_y + (height - 1) / 2)

    def neighbours(place: Array, size: int) -> list[tuple[Array, Array]]:
        """The two nearest pixels along one axis, with their shares; one off the picture has none."""
        before = xp.floor(place)
        inside = [minimum(where(each > 0, each, 0), size - 1) for each in (before, before + 1)]
        return [
            (at, where(at == each, 1 - abs(place - each), 0))
            for at, each in zip(inside, (before, before + 1), strict=True)
        ]

    rows, columns = neighbours(down, height), neighbours(across, width)
    return sum(
        xp.take_along_axis(ink, row * width + column, axis=1) * row_share * column_share
        for row, row_share in rows
        for column, column_share in columns
    )
