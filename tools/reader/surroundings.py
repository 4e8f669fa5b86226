"""This module draws what lies around writing, and must not be read: dirt, and the lines of forms and tables.

The writing is one unit tall, from y = -0.5 at its top to y = 0.5 at its base.
"""

import numpy as np
from figures import DIRT, bezier, stroke
from texts import draw_key

FAR = 4  # A line that goes on this far leaves the picture.


def surround(random, figures, pen):
    """Returns some figures to put around a line of writing, or none."""
    spans = np.array([(f.segments.real.min(), f.segments.real.max()) for f in figures if f.is_written])
    around = []
    if random.random() < 0.25:
        around += [_speck(random, pen, spans) for _ in range(random.integers(1, 2 + len(spans)))]
    kind = draw_key(random, {None: 0.55, _underline: 0.2, _dotted_line: 0.1, _cell: 0.09, _boxes: 0.07})
    if kind is not None:
        thinner = -0.5 * pen * random.uniform(0, 0.85)
        tone = min(1, random.uniform(0.3, 1.2))
        around += [stroke(DIRT, segments, thinner, tone) for segments in kind(random, spans)]
    return around


def _speck(random, pen, spans):
    start = random.uniform(spans.min() - 0.9, spans.max() + 0.9) + 1j * random.uniform(-1, 1)
    slip = random.exponential(0.07) * np.exp(1j * random.uniform(0, 7))
    # Where a punctuation mark could be, only its faintness tells dirt from a mark.
    could_be_mark = -0.2 < start.imag < 0.7
    is_faint = could_be_mark or random.random() < 0.4
    tone = random.uniform(0.15, 0.38) if is_faint else 1
    return stroke(DIRT, bezier(start, start + slip, steps=1), -random.uniform(0, 0.3) * pen, tone)


def _underline(random, spans):
    """Returns a line below the writing or, one time in four, above it. It is ruled, or drawn by hand."""
    is_ruled = random.random() < 0.7
    y = random.choice([0.5, 0.5, 0.5, -0.75]) + random.uniform(-0.17, 0.25 if is_ruled else 0.5)
    left, right = (FAR, FAR) if is_ruled else random.uniform(-0.3, 0.7, 2)
    start = spans.min() - left + 1j * y
    end = spans.max() + right + 1j * (y + random.normal(0, 0.08))
    bend = (start + end) / 2 + (0 if is_ruled else 1j * random.normal(0, 0.07))
    return [bezier(start, bend, end, steps=20)]


def _dotted_line(random, spans):
    step = random.uniform(0.18, 0.55)
    x = np.arange(spans.min() - random.uniform(0, FAR), spans.max() + FAR, step)
    starts = x + 1j * (random.uniform(0.42, 0.9) + random.normal(0, 0.012) * (x - x.mean()))
    dash = step * random.choice([0.02, 0.15, 0.5])
    return [np.column_stack([starts, starts + dash])]


def _cell(random, spans):
    """Returns some of the four sides of a table's cell. They run on past its corners."""
    left, right = spans.min() - 0.05 - random.exponential(0.4), spans.max() + 0.05 + random.exponential(0.4)
    top, bottom = -0.5 - random.exponential(0.35), 0.5 + random.exponential(0.3)
    sides = [bezier(x - 1j * FAR, x + random.normal(0, 0.15) + 1j * FAR) for x in (left, right)]
    sides += [bezier(left - FAR + 1j * y, right + FAR + 1j * y, steps=20) for y in (top, bottom)]
    return [side for side in sides if random.random() < 0.75]


def _boxes(random, spans):
    """Returns a box around each character, or a comb whose teeth part the characters."""
    between = (spans[:-1, 1] + spans[1:, 0]) / 2
    room = random.uniform(0.15, 0.5)
    x = np.concatenate([[spans.min() - room], between, [spans.max() + room]])
    x += random.normal(0, 0.04, len(x))
    bottom = random.uniform(0.55, 0.95)
    is_comb = random.random() < 0.3
    top = bottom - random.uniform(0.25, 0.6) if is_comb else -random.uniform(0.65, 1.1)
    walls = np.column_stack([x + 1j * top, x + 1j * bottom])
    levels = [bottom] if is_comb else [top, bottom]
    return [walls, *(bezier(x[0] + 1j * y, x[-1] + 1j * y) for y in levels)]


def frame(random, figures, pen):
    """Returns the edges of a sheet, or the lines of a register, far around the writing. Some are broken."""
    points = np.concatenate([figure.segments.ravel() for figure in figures])
    left, right = points.real.min() - random.uniform(0.5, 3), points.real.max() + random.uniform(0.5, 3)
    top, bottom = points.imag.min() - random.uniform(0.7, 4), points.imag.max() + random.uniform(0.7, 4)
    corners = np.array([left + 1j * top, right + 1j * top, right + 1j * bottom, left + 1j * bottom])
    sides = []
    for start, end in zip(corners, np.roll(corners, 1), strict=True):
        segments = bezier(start, end + random.normal(0, 0.1) * (1 + 1j), steps=int(random.uniform(10, 60)))
        is_kept = random.random(len(segments)) < random.choice([0.05, 0.3, 0.6, 1])
        is_kept[0] = True
        sides.append(stroke(DIRT, segments[is_kept], random.normal(0, 0.4) * pen, random.uniform(0.3, 1)))
    return sides


def junk(random, pen):
    """Returns things that aren't writing at all: holes, blots, folds and the edges of things."""
    figures = []
    for x in np.cumsum(random.uniform(0.8, 2.5, random.integers(1, 5))):
        centre = x + 1j * random.normal(0, 0.2)
        if random.random() < 0.5:
            run = random.exponential(0.2) * np.exp(1j * random.uniform(0, 7))
            figures.append(stroke(DIRT, bezier(centre, centre + run), random.uniform(0.15, 0.5)))
        else:
            # A short, upright stroke would be a 1, so these are long and low.
            run = random.uniform(1, FAR) * np.exp(1j * random.normal(0, 0.35))
            bend = centre + 1j * random.normal(0, 0.5)
            extra_radius = random.exponential(0.7) * pen
            figures.append(
                stroke(DIRT, bezier(centre - run, bend, centre + run), extra_radius, random.uniform(0.4, 1))
            )
    return figures
