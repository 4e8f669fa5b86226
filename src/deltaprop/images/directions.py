"""What a network is given of a character: how much edge faces each of eight ways, in each of 7 x 7 places.

Unlike pixels, these hardly change with the width of the pen or a small shift of a stroke.
"""

import numpy as np

from deltaprop.engines.cpu.compiler.cache import compiled_on_use
from deltaprop.images.glyph_formula import FACINGS, PLACES, pooling

TOGETHER = 32  # pictures; the innermost loops run across them, so they vectorise at any picture size
f32 = np.float32


@compiled_on_use(f"void({', '.join(['f4[:, ::1]'] * 5)})", fastmath={"contract", "nnan", "nsz"})
def pool_edges(
    pictures: np.ndarray, facings: np.ndarray, down: np.ndarray, across: np.ndarray, result: np.ndarray
) -> None:
    height, width, count = down.shape[1], across.shape[1], len(pictures)
    line, padded = width * count, (width + 2) * count
    canvas = np.zeros((height + 2, padded), f32)
    for y in range(height):
        row = canvas[y + 1, count:]
        for n in range(count):
            source = pictures[n, y * width :]
            for x in range(width):
                row[np.uint64(x * count + n)] = source[x]
    sums = np.zeros((len(facings), len(down), line), f32)
    smooth, slope = np.empty(padded, f32), np.empty(padded, f32)
    right, middle, last = smooth[2 * count :], slope[count:], slope[2 * count :]
    dx, dy, edge = np.empty(line, f32), np.empty(line, f32), np.empty(line, f32)
    for y in range(height):
        above, here, below = canvas[y], canvas[y + 1], canvas[y + 2]
        for i in range(padded):
            smooth[i], slope[i] = above[i] + below[i] + f32(2) * here[i], below[i] - above[i]
        for i in range(line):
            dx[i], dy[i] = right[i] - smooth[i], slope[i] + last[i] + f32(2) * middle[i]
        for facing in range(len(facings)):
            a, b, c, d = facings[facing, 0], facings[facing, 1], facings[facing, 2], facings[facing, 3]
            for i in range(line):
                edge[i] = max(min(a * dx[i] + b * dy[i], c * dx[i] + d * dy[i]), f32(0))
            for place in range(len(down)):
                weight, total = down[place, y], sums[facing, place]
                for i in range(line if weight else 0):
                    total[i] += weight * edge[i]
    pooled, feature = np.empty(count, f32), 0
    for total in sums.reshape(-1, line):
        for weights in across:
            for n in range(count):
                pooled[n] = 0
            for x in range(width):
                weight, column = weights[x], total[x * count :]
                for n in range(count if weight else 0):
                    pooled[n] += weight * column[n]
            for n in range(count):
                result[n, feature] = np.sqrt(pooled[n])
            feature += 1


def directions(pictures: np.ndarray, shape: tuple[int, ...], result: np.ndarray) -> None:
    """Fills a row of `result` from each flattened picture."""
    assert result.shape == (len(pictures), len(FACINGS) * PLACES**2)
    down, across = map(pooling, shape)
    for start in range(0, len(pictures), TOGETHER):
        pool_edges(
            pictures[start : start + TOGETHER], FACINGS, down, across, result[start : start + TOGETHER]
        )
