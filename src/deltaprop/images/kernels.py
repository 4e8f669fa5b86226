"""The two loops over pixels, compiled by Numba. Coordinates are (x, y) from the picture's centre."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from deltaprop.engines.cpu.compiler.cache import compiled, fingerprint
from deltaprop.images.glyph_formula import DESKEW, MIN_SPREAD, SPREAD

f32, i32, u32 = np.float32, np.int32, np.uint32


def measure(images: np.ndarray, poses: np.ndarray) -> None:
    """For each picture: its paper level, the gain that takes ink to 1, and its centre, slant and size."""
    count, height, width = images.shape
    for n in range(count):
        pixels = images[n].reshape(-1)
        low, high, rim = 255, 0, 0
        for p in range(len(pixels)):
            low, high = min(low, pixels[p]), max(high, pixels[p])
        for x in range(width):
            rim += images[n, 0, x] + images[n, height - 1, x]
        for y in range(height):
            rim += images[n, y, 0] + images[n, y, width - 1]
        paper, pen = (low, high) if rim <= (low + high) * (width + height) else (high, low)
        mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
        for y in range(height):
            row_mass, row_x, row_xx = 0, 0, 0
            for x in range(width):
                ink = images[n, y, x] - paper
                row_mass += ink
                row_x += ink * x
                row_xx += ink * x * x
            mass, sum_x, sum_y = mass + row_mass, sum_x + row_x, sum_y + row_mass * y
            sum_xx, sum_xy, sum_yy = sum_xx + row_xx, sum_xy + row_x * y, sum_yy + row_mass * y * y
        poses[n, 0] = paper
        if mass:
            mean_x, mean_y = sum_x / mass, sum_y / mass
            xy, yy = sum_xy / mass - mean_x * mean_y, sum_yy / mass - mean_y * mean_y
            slant = min(max(xy / max(yy, 1.0), -1.0), 1.0)
            wide = np.sqrt(max((sum_xx / mass - mean_x * mean_x - slant * xy) / width**2, MIN_SPREAD**2))
            tall = np.sqrt(max(yy / height**2, MIN_SPREAD**2))
            poses[n, 1], poses[n, 4] = 1 / (pen - paper), DESKEW * slant
            poses[n, 5] = np.sqrt(wide * max(wide, tall)) / SPREAD
            poses[n, 6] = np.sqrt(tall * max(wide, tall)) / SPREAD
            poses[n, 2], poses[n, 3] = mean_x - (width - 1) / 2, mean_y - (height - 1) / 2


def resample(
    images: np.ndarray,
    poses: np.ndarray,
    chosen: np.ndarray,
    affines: np.ndarray,
    ripples: np.ndarray,
    picks: np.ndarray,
    grid: np.ndarray,
    result: np.ndarray,
) -> None:
    """Upright, centred, sized and distorted in one bilinear pass, so that distortion adds no blur.

    The one loop that jumps about in memory stands alone, so that the others vectorise.
    """
    _, height, width = images.shape
    pixels, start, zero = height * width, width + 1, f32(0)
    canvas = np.empty(start + pixels + 2 * width + 2, np.uint8)  # with a line of paper above and below
    quads = np.empty(start + pixels + width + 1, u32)  # each pixel with its three neighbours
    middle, below = canvas[start:], canvas[width:]
    places, found = np.empty(pixels, u32), np.empty(pixels, i32)
    lefts, rights, downs = np.empty(pixels, f32), np.empty(pixels, f32), np.empty(pixels, f32)
    grid_x, grid_y, last_x, last_y = grid[0], grid[1], f32(width - 1), f32(height - 1)
    for n in range(len(chosen)):
        paper, gain, centre_x, centre_y, slant, zoom_x, zoom_y = poses[chosen[n]]
        source, picture = images[chosen[n]].reshape(-1), result[n]
        canvas[:] = np.uint8(paper)
        for p in range(pixels):
            middle[p] = source[p]
        for p in range(len(quads)):
            quads[p] = canvas[p] | canvas[p + 1] << 8 | below[p] << 16 | below[p + 1] << 24

        xx, xy, x0, yx, yy, y0 = affines[n]
        ripple_x, ripple_y = ripples[picks[n, 0]], ripples[picks[n, 1]]
        for p in range(pixels):
            y = (yx * grid_x[p] + yy * grid_y[p] + y0 + ripple_y[p]) * zoom_y
            x = (xx * grid_x[p] + xy * grid_y[p] + x0 + ripple_x[p]) * zoom_x + slant * y
            x = min(max(x + (centre_x + last_x * f32(0.5)), f32(-1)), f32(width))
            y = min(max(y + (centre_y + last_y * f32(0.5)), f32(-1)), f32(height))
            column, row = np.floor(x), np.floor(y)
            places[p], downs[p] = i32(row * f32(width) + column + f32(start)), y - row
            lefts[p] = column + f32(1) - x if (column >= zero) & (column <= last_x) else zero
            rights[p] = x - column if column < last_x else zero
        for p in range(pixels):
            found[p] = quads[places[p]]
        for p in range(pixels):
            quad = found[p]
            a, b, c, d = f32(quad & 255), f32(quad >> 8 & 255), f32(quad >> 16 & 255), f32(quad >> 24 & 255)
            left, right = a + (c - a) * downs[p] - paper, b + (d - b) * downs[p] - paper
            picture[p] = (left * lefts[p] + right * rights[p]) * gain


_PICTURES, _TABLE = types.Array(types.uint8, 3, "C", readonly=True), types.float32[:, ::1]


@cache
def compiled_measure() -> Any:
    return compiled(measure, (_PICTURES, _TABLE), fingerprint(DESKEW, MIN_SPREAD, SPREAD))


@cache
def compiled_resample() -> Any:
    signature = (_PICTURES, _TABLE, types.int64[::1], _TABLE, _TABLE, types.int64[:, ::1], _TABLE, _TABLE)
    return compiled(resample, signature, fastmath={"contract", "nnan", "nsz"})
