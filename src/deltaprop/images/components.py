"""Connected patches of a mask, with their pixels in order: SciPy's labels would still need sorting."""

import numpy as np

from deltaprop.engines.cpu.compiler.cache import compiled_on_use


@compiled_on_use("i8(b1[:, ::1], i8[::1], i8[::1], i8[::1])")
def _flood(mask: np.ndarray, ys: np.ndarray, xs: np.ndarray, starts: np.ndarray) -> int:
    height, width = mask.shape
    count = stop = 0
    for top in range(height):
        for left in range(width):
            if not mask[top, left]:
                continue
            at, starts[count], count = stop, stop, count + 1
            ys[stop], xs[stop], mask[top, left], stop = top, left, False, stop + 1
            while at < stop:
                for y in range(max(0, ys[at] - 1), min(height, ys[at] + 2)):
                    for x in range(max(0, xs[at] - 1), min(width, xs[at] + 2)):
                        if mask[y, x]:
                            ys[stop], xs[stop], mask[y, x], stop = y, x, False, stop + 1
                at += 1
    starts[count] = stop
    return count


def connected_components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels' y and x, patch after patch; and each patch's start, then the end. Clears the mask."""
    ys, xs, starts = np.empty((3, np.count_nonzero(mask) + 1), np.int64)
    count = _flood(np.ascontiguousarray(mask), ys, xs, starts)
    return ys[:-1], xs[:-1], starts[: count + 1]


def extents(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each patch: its least value, and one more than its greatest."""
    return np.minimum.reduceat(values, starts[:-1]), np.maximum.reduceat(values, starts[:-1]) + 1
