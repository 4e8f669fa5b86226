"""The two loops over pixels, compiled by Numba. Coordinates are (x, y) from the picture's centre."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from deltaprop.engines.cpu.compiler.cache import compiled

f32, u32 = np.float32, np.uint32


def measure(images: np.ndarray, poses: np.ndarray) -> None:
    """For each picture: its paper level, the gain that takes ink to 1, the ink's centre and its slant."""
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
        mass = sum_x = sum_y = sum_xy = sum_yy = 0.0
        for y in range(height):
            row_mass, row_x = 0, 0
            for x in range(width):
                ink = images[n, y, x] - paper
                row_mass += ink
                row_x += ink * x
            mass, sum_x, sum_y = mass + row_mass, sum_x + row_x, sum_y + row_mass * y
            sum_xy, sum_yy = sum_xy + row_x * y, sum_yy + row_mass * y * y
        poses[n, 0] = paper
        if mass:
            mean_x, mean_y = sum_x / mass, sum_y / mass
            slant = (sum_xy / mass - mean_x * mean_y) / max(sum_yy / mass - mean_y * mean_y, 1.0)
            poses[n, 1], poses[n, 4] = 1 / (pen - paper), min(max(slant, -1.0), 1.0)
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
    """Upright, centred and distorted in one bilinear pass, so that distortion adds no blur.

    Only the middle one of the three loops over pixels jumps about in memory; the others vectorise.
    """
    _, height, width = images.shape
    stride, pixels = width + 3, height * width
    canvas = np.empty((height + 4) * stride, np.uint8)  # with a rim of paper
    quads = np.empty((height + 2) * stride, u32)  # each pixel with its three neighbours
    places, across, down = np.empty(pixels, u32), np.empty(pixels, f32), np.empty(pixels, f32)
    for n in range(len(chosen)):
        paper, gain, centre_x, centre_y, slant = poses[chosen[n]]
        canvas[:] = paper
        for y in range(height):
            line, source = canvas[(y + 1) * stride + 1 :], images[chosen[n], y]
            for x in range(width):
                line[x] = source[x]
        below = canvas[stride:]
        for p in range(len(quads)):
            quads[p] = canvas[p] | canvas[p + 1] << 8 | below[p] << 16 | below[p + 1] << 24

        xx, xy, x0, yx, yy, y0 = affines[n]
        ripple_x, ripple_y = ripples[picks[n, 0]], ripples[picks[n, 1]]
        left, top = centre_x + f32((width + 1) / 2), centre_y + f32((height + 1) / 2)
        for p in range(pixels):
            at_y = yx * grid[0, p] + yy * grid[1, p] + y0 + ripple_y[p]
            at_x = xx * grid[0, p] + xy * grid[1, p] + x0 + ripple_x[p] + slant * at_y
            at_x, at_y = (
                min(max(at_x + left, f32(0)), f32(width + 1)),
                min(max(at_y + top, f32(0)), f32(height + 1)),
            )
            column, row = np.floor(at_x), np.floor(at_y)
            places[p], across[p], down[p] = np.int32(row * f32(stride) + column), at_x - column, at_y - row
        for p in range(pixels):
            places[p] = quads[places[p]]
        for p in range(pixels):
            quad = places[p]
            a, b, c, d = f32(quad & 255), f32(quad >> 8 & 255), f32(quad >> 16 & 255), f32(quad >> 24)
            upper, lower = a + (b - a) * across[p], c + (d - c) * across[p]
            result[n, p] = (upper + (lower - upper) * down[p] - paper) * gain


_PICTURES, _TABLE = types.Array(types.uint8, 3, "C", readonly=True), types.float32[:, ::1]


@cache
def compiled_measure() -> Any:
    return compiled(measure, (_PICTURES, _TABLE))


@cache
def compiled_resample() -> Any:
    signature = (_PICTURES, _TABLE, types.int64[::1], _TABLE, _TABLE, types.int64[:, ::1], _TABLE, _TABLE)
    return compiled(resample, signature, fastmath={"contract", "nnan", "nsz"})
