"""This module makes characters from the paths in pen_paths.txt, which has forms that the scans lack."""

from pathlib import Path

import numpy as np

PATHS_FILE = Path(__file__).with_name("pen_paths.txt")
GRID_HEIGHT = 9
STEPS_BETWEEN_POINTS = 5

# These are standard deviations, in heights of the character.
POINT_NOISE = 0.035
STROKE_NOISE = 0.025
END_NOISE = 0.07  # A stroke stops early, or goes on, by about this much.

MAX_CORNER_ROUNDING = 0.5
PEN_DOWN_CHANCE = 0.06  # The pen then stays on the paper from one stroke to the next.


def read_paths():
    """Returns each form as its character and its strokes. A stroke is a list of words, such as "40!"."""
    forms = []
    for line in PATHS_FILE.read_text().splitlines():
        if line and not line.startswith("#"):
            forms.append((line[0], [stroke.split() for stroke in line[1:].split("|")]))
    return forms


def write_form(random, strokes):
    """Returns the points of each stroke, as one hand might write them."""
    carelessness = random.uniform(0.5, 1.4)
    rounding = MAX_CORNER_ROUNDING * random.random() ** 2
    curves = []
    for words in strokes:
        points = np.array([int(word[0]) + 1j * int(word[1]) for word in words]) / GRID_HEIGHT
        points += carelessness * (
            POINT_NOISE * _noise(random, len(points)) + STROKE_NOISE * _noise(random, 1)
        )
        for end, before_end in ((0, 1), (-1, -2)):
            run = points[end] - points[before_end]
            points[end] += run / abs(run) * max(random.normal(0, END_NOISE), -abs(run) / 3)
        roundness = np.array([rounding if word.endswith("!") else 1 for word in words])
        curve = _spline(points, roundness)
        if curves and random.random() < PEN_DOWN_CHANCE:
            curve = np.append(curves.pop(), curve)
        curves.append(curve)
    return curves


def _noise(random, count):
    return random.normal(size=count) + 1j * random.normal(size=count)


def _spline(points, roundness):
    """Returns a cubic Hermite curve through the points. Where the roundness is 0, it has a corner."""
    tangents = np.gradient(points) * roundness
    t = np.linspace(0, 1, STEPS_BETWEEN_POINTS, endpoint=False)
    curve = (
        np.outer(points[:-1], 2 * t**3 - 3 * t**2 + 1)
        + np.outer(tangents[:-1], t**3 - 2 * t**2 + t)
        + np.outer(points[1:], 3 * t**2 - 2 * t**3)
        + np.outer(tangents[1:], t**3 - t**2)
    )
    return np.append(curve, points[-1])
