"""The one normalisation of training and reading: ink to a level strip, and part of a strip to a glyph.

A glyph is drawn as MNIST's are: 28 x 28, bright on black, in a box of 20 around its centre of mass.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from PIL import Image

from deltaprop.engines.cpu.compiler.cache import compiled_on_use
from deltaprop.images.ink import Ink, find_ink, reduction

HEIGHT = 40  # of the writing in a strip
THINNEST = 1.7  # pen in a strip
LONGEST = 400  # strip, in heights
INKED = 0.3
STEEPEST = math.radians(33)
SIDE, BOX, GLYPH_PEN = 28, 20, 2.3
f32 = np.float32


class Strip(NamedTuple):
    pixels: np.ndarray
    pen: float
    to_picture: np.ndarray  # the picture's (x, y) is this times the strip's (x, y, 1)


@register_jitable
def _spread(x: float, y: float, value: float, radius: float, canvas: np.ndarray) -> None:
    """Adds a point as a tent, which averages areas when shrinking and interpolates when enlarging."""
    for row in range(max(0, int(y - radius) + 1), min(canvas.shape[0], int(y + radius) + 1)):
        share = value * (radius - abs(row - y))
        for column in range(max(0, int(x - radius) + 1), min(canvas.shape[1], int(x + radius) + 1)):
            canvas[row, column] += share * (radius - abs(column - x))


@compiled_on_use("void(f4[::1], f4[::1], f4[::1], f4, f4[:, ::1])")
def _draw(x: np.ndarray, y: np.ndarray, value: np.ndarray, radius: float, canvas: np.ndarray) -> None:
    for i in range(len(x)):
        _spread(x[i], y[i], value[i], radius, canvas)


@compiled_on_use(
    "void(f4[::1], f4[::1], f4[::1], i8[::1], i8[::1], f8, u1[:, :, ::1])", fastmath={"nnan", "nsz"}
)
def _draw_glyphs(
    x: np.ndarray,
    y: np.ndarray,
    value: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    pen: float,
    glyphs: np.ndarray,
) -> None:
    canvas = np.empty((SIDE, SIDE), f32)
    sums = canvas.reshape(-1)
    for n in range(len(glyphs)):
        left, right, top, bottom = x[starts[n]], x[starts[n]], y[starts[n]], y[starts[n]]
        mass = sum_x = sum_y = 0.0
        for i in range(starts[n], stops[n]):
            left, right, top, bottom = min(left, x[i]), max(right, x[i]), min(top, y[i]), max(bottom, y[i])
            mass, sum_x, sum_y = mass + value[i], sum_x + value[i] * x[i], sum_y + value[i] * y[i]
        scale = min(BOX / (max(right - left, bottom - top) + 1.5), 1.5)
        x0 = min(max(SIDE / 2 - sum_x / mass * scale, 1.5 - left * scale), SIDE - 2.5 - right * scale)
        y0 = min(max(SIDE / 2 - sum_y / mass * scale, 1.5 - top * scale), SIDE - 2.5 - bottom * scale)
        gain = max(1.0, GLYPH_PEN / (pen * scale))
        radius = max(scale, min(1.4, 0.8 + 0.2 * gain))
        for p in range(len(sums)):
            sums[p] = 0
        for i in range(starts[n], stops[n]):
            _spread(f32(x[i] * scale + x0), f32(y[i] * scale + y0), value[i], f32(radius), canvas)
        glyph, factor = glyphs[n].reshape(-1), f32(255 * gain * scale**2 / radius**4)
        for p in range(len(sums)):
            glyph[p] = min(sums[p] * factor, f32(255))


def glyphs_of(
    x: np.ndarray, y: np.ndarray, value: np.ndarray, starts: np.ndarray, stops: np.ndarray, pen: float
) -> np.ndarray:
    """One for each range of a strip's points."""
    glyphs = np.empty((len(starts), SIDE, SIDE), np.uint8)
    _draw_glyphs(x, y, value, starts, stops, pen, glyphs)
    return glyphs


def strip_of(ink: Ink, chosen: np.ndarray | slice, tilt: float = 0.0) -> Strip:
    """Of the chosen pixels. A long line is levelled by its own slope, a short one by the page's `tilt`."""
    x, y, value, component = ink.x[chosen], ink.y[chosen], ink.value[chosen], ink.component[chosen]
    pen = ink.components.pen(np.flatnonzero(np.bincount(component)))
    share = value * ink.components.tone[component] ** 2
    share /= share.sum()
    centre = np.array([np.einsum("i,i", share, x), np.einsum("i,i", share, y)])
    points = np.stack([x - centre[0], y - centre[1]])
    (xx, xy), (_, yy) = np.einsum("i,ji,ki->jk", share, points, points)
    scatter, slope = math.sqrt(max(yy - xy * xy / max(xx, 1), 1)), math.atan2(xy, xx)
    if abs(slope) < STEEPEST and scatter > 0.7 * pen:  # and not just a leaning 1
        tilt += min(max((math.sqrt(xx) / scatter - 1.8) / 2.2, 0), 1) * (slope - tilt)
    cos, sin = math.cos(tilt), math.sin(tilt)
    turn = np.array([[cos, sin], [-sin, cos]])
    along, across = np.einsum("jk,ki->ji", turn, points)
    spread = np.sqrt(max(0, sin * sin * xx - 2 * sin * cos * xy + cos * cos * yy))
    height = max(3.4 * spread, 3 * pen, 6, np.ptp(along) / LONGEST, np.ptp(across) / 5)
    scale = HEIGHT / height

    radius, gain = max(1.0, scale), max(1.0, THINNEST / (pen * scale))
    gains = np.maximum(gain, 4 / (ink.components.area * scale**2))  # a fine pen's decimal point must survive
    margin = radius + 1
    corner = np.array([along.min(), across.min()]) - margin / scale
    along, across = ((along - corner[0]) * scale).astype(f32), ((across - corner[1]) * scale).astype(f32)
    pixels = np.zeros((int(across.max() + margin) + 1, int(along.max() + margin) + 1), f32)
    _draw(along, across, (value * gains[component] * (scale**2 / radius**4)).astype(f32), radius, pixels)
    to_picture = np.column_stack([turn.T / scale, turn.T @ corner + centre])
    return Strip(np.minimum(pixels, 1), pen * scale * gain, to_picture)


def glyph_of(picture: Image.Image) -> np.ndarray:
    """Of a picture of one character. Faint marks, and small ones far from it, are left out."""
    ink = find_ink(picture.reduce(factor) if (factor := reduction(picture.size)) > 1 else picture)
    if ink is None:
        return np.zeros((SIDE, SIDE), np.uint8)
    weight = ink.components.area * ink.components.tone**2
    is_kept = weight > 0.08 * weight.max()
    if not is_kept.all():
        x, y = ink.x[is_kept[ink.component]], ink.y[is_kept[ink.component]]
        away = np.maximum(np.abs(ink.x - x.mean()), np.abs(ink.y - y.mean()))
        is_near = np.bincount(ink.component, away < max(np.ptp(x), np.ptp(y))) > 0
        is_kept |= is_near & (ink.components.tone > 0.4) & ~ink.components.at_border
    strip = strip_of(ink, is_kept[ink.component])
    y, x = np.nonzero(strip.pixels > INKED)
    ends = np.array([0]), np.array([len(x)])
    return glyphs_of(x.astype(f32), y.astype(f32), strip.pixels[y, x], *ends, strip.pen)[0]
