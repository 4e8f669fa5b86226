"""This module draws what no scan supplies: punctuation marks, scribbles, and extra strokes.

The writing is one unit tall, from y = -0.5 at its top to y = 0.5 at its base.
"""

from typing import NamedTuple

import numpy as np
from texts import SCRIBBLE

DIRT = "dirt"
LIGATURE = ""  # This is the text of a stroke that joins two characters.


class Figure(NamedTuple):
    """A figure is one thing that the pen draws.

    Attributes:
        text: A character, `DIRT` or `LIGATURE`.
        segments: The two ends of each short, straight piece of it.
        extra_radii: How much further than the pen each piece reaches. It may be negative.
        tone: How dark it is, up to 1.
        line: The number of the line that it is in.
    """

    text: str
    segments: np.ndarray
    extra_radii: np.ndarray
    tone: float = 1.0
    line: int = 0

    @property
    def is_written(self):
        """Returns whether the figure is a character or a punctuation mark."""
        return self.text not in (DIRT, LIGATURE)

    def shift(self, offset):
        """Returns the figure, moved by a complex offset."""
        return self._replace(segments=self.segments + offset)


def bezier(*control_points, steps=10):
    """Returns the segments of a Bézier curve, by de Casteljau's algorithm."""
    t = np.linspace(0, 1, steps + 1)[:, None]
    curve = np.array(control_points, complex)[None]
    while curve.shape[1] > 1:
        curve = curve[:, :-1] * (1 - t) + curve[:, 1:] * t
    return _polyline(curve[:, 0])


def _polyline(points):
    return np.column_stack([points[:-1], points[1:]])


def stroke(text, segments, extra_radius=0.0, tone=1.0):
    return Figure(text, segments, np.full(len(segments), extra_radius), tone)


def _point(random, pen):
    is_on_base_line = random.random() < 0.93
    start = 1j * (random.normal(0.43, 0.08) if is_on_base_line else random.uniform(0, 0.4))
    wider = min(0.07, random.exponential(0.35) * pen)
    narrower = 0.28 * pen * random.random()
    return stroke(".", dot(random, start), wider - narrower)


def dot(random, start):
    """Returns the one segment of a dot, which is often a short tick."""
    tick = min(random.exponential(0.035), 0.13) * np.exp(1j * random.uniform(0, np.pi))
    return bezier(start, start + tick, steps=1)


def accent(random):
    """Returns the segments of an accent, or of two dots, above a capital."""
    centre = random.normal(0.03, 0.1) - 1j * random.uniform(0.68, 0.95)
    if random.random() < 0.25:
        return np.vstack([dot(random, centre - 0.15), dot(random, centre + 0.15)])
    half = random.uniform(0.08, 0.2) * np.exp(1j * random.normal(-0.5, 0.6))
    return bezier(centre - half, centre + half, steps=2)


def _colon(random, pen):
    lower = 1j * random.normal(0.27, 0.09)
    upper = lower + random.normal(0.02, 0.05) - 1j * random.uniform(max(0.28, 2.2 * pen), 0.65)
    return stroke(":", np.vstack([dot(random, upper), dot(random, lower)]), pen * random.uniform(-0.15, 0.35))


def _equals(random, pen):
    run = random.uniform(0.25, 0.85) * np.exp(1j * random.normal(-0.06, 0.1))
    upper = 1j * random.normal(-0.17, 0.15)
    lower = upper + random.normal(0, 0.08) + 1j * random.uniform(max(0.16, 1.7 * pen), 0.42)
    bars = [bezier(start, start + run * random.uniform(0.75, 1.2), steps=3) for start in (upper, lower)]
    return stroke("=", np.vstack(bars), pen * random.uniform(-0.2, 0.1))


def _comma(random, pen):
    start = 1j * random.normal(0.38, 0.07)
    tail = random.uniform(0.2, 0.5) * np.exp(1j * random.normal(1.9, 0.22))
    bend = start + tail * (0.5 - 1j * random.uniform(0, 0.45))
    return stroke(",", bezier(start, bend, start + tail), pen * random.uniform(-0.25, 0.1))


def _dash(random, pen):
    is_short = random.random() < 0.88
    length = random.uniform(0.25, 0.8) if is_short else random.uniform(0.8, 1.6)
    start = 1j * random.normal(0.08, 0.16)
    run = length + 1j * random.normal(-0.02, 0.05)
    bend = start + run / 2 + 1j * random.normal(0, 0.04)
    return stroke("-", bezier(start, bend, start + run), pen * random.uniform(-0.25, 0.1))


def _slash(random, pen):
    half = random.uniform(0.6, 0.95) * np.exp(1j * random.uniform(1.8, 2.2))
    return stroke("/", bezier(-half, random.normal(0, 0.03), half) + 1j * random.normal(0.05, 0.07))


def _scribble(random, pen):
    """Returns a random walk that curls or, half of the time, one that goes to and fro."""
    turns = random.normal(0, 0.45, 110) + np.repeat(random.normal(0, 0.5, 10), 11)
    headings = np.cumsum(turns)[: random.integers(45, 110)]
    points = np.cumsum(np.exp(1j * headings))
    if random.random() < 0.5:
        count = random.integers(8, 22)
        corners = random.uniform(0, 1, count) + 1j * random.uniform(0, 1, count)
        points = np.convolve(np.repeat(corners, 6), np.ones(random.integers(3, 9)), "valid")
    height = max(np.ptp(points.imag), 0.6 * np.ptp(points.real))
    return stroke(SCRIBBLE, _polyline((points - points.mean()) / height))


# Each of these takes a random generator and the pen's width, and returns a figure.
DRAWN_CHARACTERS = {
    ".": _point,
    ",": _comma,
    "-": _dash,
    ":": _colon,
    "=": _equals,
    "/": _slash,
    SCRIBBLE: _scribble,
}


def extra_strokes(random, text, points):
    """Returns the segments of a bar, a flag or a foot, which the American sets mostly lack; or None."""
    top, middle, foot = (points[np.abs(points.imag - y).argmin()] for y in (-0.5, 0.05, 0.5))
    half_bar = random.uniform(0.14, 0.3) * np.exp(1j * random.normal(-0.05, 0.1))
    if text in "7Z":
        has_bar = (np.abs(points.imag - 0.05) < 0.08).mean() >= 0.13
        return None if has_bar else bezier(middle - half_bar, middle + half_bar)
    is_bare_stroke = text in "1I" and np.abs(((points - top) / (foot - top)).imag).max() < 0.1
    if not is_bare_stroke:
        return None
    base = bezier(foot - half_bar, foot + half_bar)
    if text == "I":
        return np.vstack([base, bezier(top - half_bar, top + half_bar)])
    tip = top + (foot - top) * random.uniform(0.25, 0.8) * np.exp(1j * random.uniform(0.35, 0.75))
    flag = bezier(top, (top + tip) / 2 + random.uniform(0, 0.06) * (1 + 1j), tip)
    return np.vstack([flag, base]) if random.random() < 0.4 else flag


def ligature(random, left, right):
    """Returns the stroke of a pen that stays down: from the tail of a 2, the bar of a 7 or the top of a 0."""
    left_points, right_points = left.segments.ravel(), right.segments.ravel()
    x_weight = random.uniform(0.2, 1)
    if left.text in "2ade":
        start = left_points[(left_points.real + left_points.imag).argmax()]
        y_weight = random.uniform(-1, 1)
    elif left.text in "47":
        start = left_points[(left_points.real - 2 * np.abs(left_points.imag - 0.1)).argmax()]
        y_weight = 1
    else:
        start = left_points[(left_points.real - 1.5 * left_points.imag).argmax()]
        y_weight = 1
    end = right_points[(right_points.real * x_weight + right_points.imag * y_weight).argmin()]
    bend = (start + end) / 2 + 1j * random.normal(0.03, 0.07)
    return stroke(LIGATURE, bezier(start, bend, end))
