"""This module makes the toy data sets, each of which has two classes of points in a plane.

A point is the complex number x + iy, so that multiplying it by exp(i * angle) turns it about the origin.
"""

import numpy as np

NAMES = ("xor", "circles", "spirals")
POINTS = 400
TARGET = "colour"
CLASS_NAMES = ("orange", "blue")


def toy_csv(name: str) -> str:
    """Returns the toy data set of this name as the text of a CSV file. It is the same every time."""
    make_points = {"xor": _xor, "circles": _circles, "spirals": _spirals}[name]
    classes = np.arange(POINTS) % 2
    points = make_points(classes, np.random.default_rng(0))
    lines = [f"x,y,{TARGET}\n"]
    for point, class_number in zip(points, classes, strict=True):
        lines.append(f"{point.real:.3f},{point.imag:.3f},{CLASS_NAMES[class_number]}\n")
    return "".join(lines)


def _xor(classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draws points in the first quadrant, and turns each into one of the two quadrants of its class."""
    x = 0.08 + 0.9 * random.random(POINTS)
    quarter_turns = classes + 2 * random.integers(2, size=POINTS)
    y = random.uniform(0.08, 0.98, POINTS)
    return (x + 1j * y) * 1j**quarter_turns


def _circles(classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draws one class on a small ring, and the other on a large ring around it."""
    angles = 2 * np.pi * random.random(POINTS)
    radii = 0.35 + 0.5 * classes + random.normal(0, 0.07, POINTS)
    return radii * np.exp(1j * angles)


def _spirals(classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draws each class on a spiral. The second spiral is half a turn ahead of the first."""
    progress = random.random(POINTS)
    radii = 0.08 + 0.9 * progress
    angles = np.pi * (3.2 * progress + classes)
    noise_x, noise_y = random.normal(0, 0.025, (POINTS, 2)).T
    return radii * np.exp(1j * angles) + (noise_x + 1j * noise_y)
