"""Maximum and minimum filters over a square, by doubling. On bytes they are far quicker than SciPy's."""

import numpy as np


def _extreme(pick: np.ufunc, neutral: int, planes: np.ndarray, radius: int) -> np.ndarray:
    *count, height, width = planes.shape
    down, across = min(radius, height), min(radius, width)
    stride = width + 2 * across
    padded = np.full((*count, height + 2 * down + 1, stride), neutral, np.uint8)
    padded[..., down : down + height, across : across + width] = planes
    flat = padded.reshape(*count, -1)  # whole planes as single runs, which NumPy does in vectors
    for unit, window in ((stride, 2 * down + 1), (1, 2 * across + 1)):
        covered = 1
        while covered < window:
            shift = min(covered, window - covered)
            flat, covered = pick(flat[..., shift * unit :], flat[..., : -shift * unit]), covered + shift
    return flat[..., : height * stride].reshape(*count, height, stride)[..., :width]


def dilated(planes: np.ndarray, radius: int) -> np.ndarray:
    return _extreme(np.maximum, 0, planes, radius)


def closed(planes: np.ndarray, radius: int) -> np.ndarray:
    """With every dark thing filled in that the square doesn't fit into."""
    return _extreme(np.minimum, 255, dilated(planes, radius), radius)


def quantiles(plane: np.ndarray, shares: list[float], least: int = 0) -> list[int]:
    """Of the bytes that are at least `least`."""
    counts = np.bincount(plane[plane >= least] if least else plane.ravel(), minlength=1).cumsum()
    result: list[int] = counts.searchsorted(np.multiply(shares, counts[-1])).tolist()
    return result
