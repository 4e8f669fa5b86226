"""Centring and deskewing in whole-array operations, for export. Tests hold it to `kernels`."""

import numpy as np

from deltaprop.maths.primitives import Array, maximum, minimum, namespace, row_max, row_sum, where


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
    slant = (mean(x * y) - mean_x * mean_y) / maximum(mean(y * y) - mean_y * mean_y, 1)
    across = minimum(maximum(slant, -1), 1) * y + mean_x + (x + (width - 1) / 2)
    down = mean_y + (y + (height - 1) / 2)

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
        xp.take_along_axis(ink, row * width + column, axis=1) * tall * wide
        for row, tall in rows
        for column, wide in columns
    )
