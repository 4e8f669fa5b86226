"""This module redraws ink at standard sizes, in the same way for training and for reading.

A strip is one line of writing, made level and 40 pixels tall. A glyph is one character of a strip, drawn as
MNIST's are: 28 x 28 pixels, bright on black, in a box of 20 pixels around its centre of mass.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.images.binarisation import find_ink, reduce_picture
from deltaprop.images.ink import Ink
from deltaprop.jit.loops import compiled

f32 = np.float32

HEIGHT = 40  # The writing in a strip is this many pixels tall.
HEIGHT_IN_DEVIATIONS = 3.4  # Evenly spread ink is about this many standard deviations tall.
MIN_HEIGHT = 6  # Flatter ink, such as a dash, is not enlarged further. This is in the picture's pixels.
MIN_HEIGHT_IN_PENS = 3
MAX_STRIP_LENGTH = 400  # This and the next are in heights of the writing.
MAX_STRIP_HEIGHT = 5
MIN_STRIP_PEN = 1.7  # Thinner strokes are darkened to hold as much ink as strokes of this width.
MIN_STRIP_AREA = 4  # Smaller components are darkened too, so that a fine pen's decimal point survives.
INK_THRESHOLD = 0.3  # A brighter pixel of a strip is ink.

# A line is levelled by its own slope only if it is clearly longer than it is thick.
MAX_SLOPE = math.radians(33)
MIN_SCATTER_IN_PENS = 0.7  # Ink that keeps closer to one straight line is just a leaning 1.
MIN_ELONGATION = 1.8
ELONGATION_RAMP = 2.2  # Over this much more elongation, its own slope takes over from the page's tilt.

GLYPH_SIDE = 28
GLYPH_BOX = 20
GLYPH_MARGIN = 1.5
MAX_GLYPH_ZOOM = 1.5
MIN_GLYPH_PEN = 2.3  # Thinner strokes are darkened and widened.

# In a picture of one character, a light component is kept only if it is near the rest and dark enough.
MIN_MAIN_WEIGHT = 0.08  # This is a share of the heaviest component's weight.
MIN_FRAGMENT_TONE = 0.4


class Strip(NamedTuple):
    """A strip is a level picture of one line of writing.

    Attributes:
        pixels: The ink, from 0 to 1.
        pen: The width of its strokes.
        picture_pen: The width that they have in the picture, in its pixels.
        to_picture: The matrix that takes the strip's (x, y, 1) to the picture's (x, y).
        sources: A column for each pixel that was drawn: its x and y in the strip, and its weight.
    """

    pixels: np.ndarray
    pen: float
    picture_pen: float
    to_picture: np.ndarray
    sources: np.ndarray


def draw_strip(ink: Ink, chosen: np.ndarray | slice, page_tilt: float = 0.0) -> Strip:
    """Draws the chosen pixels of the ink as a strip."""
    x, y = ink.x[chosen], ink.y[chosen]
    component = ink.component[chosen]
    pen = ink.components.pen_width(np.flatnonzero(np.bincount(component)))

    # Centre the points, and rotate them until the line is level.
    weights = ink.weights(chosen)
    weights /= weights.sum()
    centre = np.array([np.einsum("i,i", weights, x), np.einsum("i,i", weights, y)])
    points = np.stack([x - centre[0], y - centre[1]])
    (variance_x, covariance), (_, variance_y) = np.einsum("i,ji,ki->jk", weights, points, points)
    tilt = _line_tilt(variance_x, covariance, variance_y, pen, page_tilt)
    cos, sin = math.cos(tilt), math.sin(tilt)
    rotation = np.array([[cos, sin], [-sin, cos]])
    along, across = np.einsum("jk,ki->ji", rotation, points)

    # Scale them to the standard height.
    variance_across = sin * sin * variance_x - 2 * sin * cos * covariance + cos * cos * variance_y
    height = max(
        HEIGHT_IN_DEVIATIONS * np.sqrt(max(0, variance_across)),
        MIN_HEIGHT_IN_PENS * pen,
        MIN_HEIGHT,
        np.ptp(along) / MAX_STRIP_LENGTH,
        np.ptp(across) / MAX_STRIP_HEIGHT,
    )
    scale = HEIGHT / height
    radius = max(1.0, scale)
    margin = radius + 1
    corner = np.array([along.min(), across.min()]) - margin / scale
    strip_x = ((along - corner[0]) * scale).astype(f32)
    strip_y = ((across - corner[1]) * scale).astype(f32)

    # Draw them, with thin strokes and tiny dots made darker.
    pen_gain = max(1.0, MIN_STRIP_PEN / (pen * scale))
    gains = np.maximum(pen_gain, MIN_STRIP_AREA / (ink.components.area * scale**2))
    values = ink.value[chosen] * gains[component] * (scale**2 / radius**4)
    pixels = np.zeros((int(strip_y.max() + margin) + 1, int(strip_x.max() + margin) + 1), f32)
    _draw_points(strip_x, strip_y, values.astype(f32), f32(radius), pixels)
    to_picture = np.column_stack([rotation.T / scale, rotation.T @ corner + centre])
    return Strip(
        np.minimum(pixels, 1), pen * scale * pen_gain, pen, to_picture, np.array([strip_x, strip_y, weights])
    )


def _line_tilt(
    variance_x: float, covariance: float, variance_y: float, pen: float, page_tilt: float
) -> float:
    """Returns the ink's own slope for a long line, the page's tilt for a short one, or a blend of both."""
    slope = math.atan2(covariance, variance_x)
    scatter = math.sqrt(max(variance_y - covariance * covariance / max(variance_x, 1), 1))
    if abs(slope) >= MAX_SLOPE or scatter <= MIN_SCATTER_IN_PENS * pen:
        return page_tilt
    elongation = math.sqrt(variance_x) / scatter
    trust = min(max((elongation - MIN_ELONGATION) / ELONGATION_RAMP, 0), 1)
    return page_tilt + trust * (slope - page_tilt)


def draw_glyphs(points: np.ndarray, starts: np.ndarray, stops: np.ndarray, pen: float) -> np.ndarray:
    """Draws a glyph for each range of a strip's points. `points` has three rows: x, y and value."""
    x, y, values = points
    glyphs = np.empty((len(starts), GLYPH_SIDE, GLYPH_SIDE), np.uint8)
    _fill_glyphs(x, y, values, starts, stops, pen, glyphs)
    return glyphs


def glyph_of(picture: Image.Image) -> np.ndarray:
    """Returns the glyph of a picture of one character."""
    ink = find_ink(reduce_picture(picture))
    if ink is None:
        return np.zeros((GLYPH_SIDE, GLYPH_SIDE), np.uint8)
    strip = draw_strip(ink, _belongs_to_character(ink)[ink.component])
    y, x = np.nonzero(strip.pixels > INK_THRESHOLD)
    points = np.array([x, y, strip.pixels[y, x]], f32)
    return draw_glyphs(points, np.array([0]), np.array([len(x)]), strip.pen)[0]


def _belongs_to_character(ink: Ink) -> np.ndarray:
    """Returns whether each component is part of the one character. Faint or far-off marks are not."""
    weights = ink.components.weights()
    is_main = weights > MIN_MAIN_WEIGHT * weights.max()
    if is_main.all():
        return is_main
    x, y = ink.x[is_main[ink.component]], ink.y[is_main[ink.component]]
    size = max(np.ptp(x), np.ptp(y))
    distances = np.maximum(np.abs(ink.x - x.mean()), np.abs(ink.y - y.mean()))
    is_near = np.logical_or.reduceat(distances < size, ink.starts[:-1])
    is_fragment = is_near & (ink.components.tone > MIN_FRAGMENT_TONE) & ~ink.components.at_border
    return is_main | is_fragment


def _draw_point(x: f32, y: f32, value: f32, radius: f32, canvas: np.ndarray) -> None:
    """Adds a point with a tent filter, which averages when shrinking and interpolates when enlarging.

    The tent's volume is `radius**4`, and the caller divides by that.
    """
    for row in range(max(0, int(y - radius) + 1), min(canvas.shape[0], int(y + radius) + 1)):
        row_value = value * (radius - abs(row - y))
        for column in range(max(0, int(x - radius) + 1), min(canvas.shape[1], int(x + radius) + 1)):
            canvas[row, column] += row_value * (radius - abs(column - x))


@compiled
def _draw_points(x: np.ndarray, y: np.ndarray, values: np.ndarray, radius: f32, canvas: np.ndarray) -> None:
    for point in range(len(x)):
        _draw_point(x[point], y[point], values[point], radius, canvas)


def _glyph_offset(centre: float, low: float, high: float, scale: float) -> float:
    """Returns the shift along one axis that centres the ink, as far as it can without cutting any off."""
    centred = GLYPH_SIDE / 2 - centre * scale
    return min(max(centred, GLYPH_MARGIN - low * scale), GLYPH_SIDE - 1 - GLYPH_MARGIN - high * scale)


@compiled
def _fill_glyphs(
    x: np.ndarray,
    y: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    pen: float,
    glyphs: np.ndarray,
) -> None:
    canvas = np.zeros((GLYPH_SIDE, GLYPH_SIDE), f32)
    flat_canvas = canvas.ravel()
    for n in range(len(glyphs)):
        left = right = x[starts[n]]
        top = bottom = y[starts[n]]
        mass = sum_x = sum_y = 0.0
        for point in range(starts[n], stops[n]):
            left, right = min(left, x[point]), max(right, x[point])
            top, bottom = min(top, y[point]), max(bottom, y[point])
            mass += values[point]
            sum_x += values[point] * x[point]
            sum_y += values[point] * y[point]
        size = max(right - left, bottom - top) + GLYPH_MARGIN
        scale = min(GLYPH_BOX / size, MAX_GLYPH_ZOOM)
        offset_x = _glyph_offset(sum_x / mass, left, right, scale)
        offset_y = _glyph_offset(sum_y / mass, top, bottom, scale)
        gain = max(1.0, MIN_GLYPH_PEN / (pen * scale))
        widened_radius = min(1.4, 0.8 + 0.2 * gain)  # It is 1 for a pen that needs no gain.
        radius = max(scale, widened_radius)

        flat_canvas[:] = 0
        for point in range(starts[n], stops[n]):
            glyph_x = f32(x[point] * scale + offset_x)
            glyph_y = f32(y[point] * scale + offset_y)
            _draw_point(glyph_x, glyph_y, values[point], f32(radius), canvas)
        glyph = glyphs[n].ravel()
        to_byte = f32(255 * gain * scale**2 / radius**4)
        for pixel in range(len(flat_canvas)):
            glyph[pixel] = min(flat_canvas[pixel] * to_byte, f32(255))
