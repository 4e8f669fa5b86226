"""This module puts single characters together into lines, as one person would write them.

The writing is one unit tall. The numbers here are the ranges of people's habits.
"""

import string

import numpy as np
from centre_lines import Shape
from figures import DRAWN_CHARACTERS, Figure, accent, dot, extra_strokes, ligature
from texts import CHINESE, draw_key

from deltaprop.handwriting.classes import MARKS

LEVELS = 14  # Neighbours are fitted against each other at this many heights.
MAX_OVERLAP = 0.22
SHORT_CHARACTERS = "aenr+*<>"
SHORT_SIZE = 0.68
STARTS_LIGATURE = "05628ade47"
DIGIT_SOURCES = {"mnist": 0.38, "swiss": 0.25, "font": 0.14, "path": 0.23}
LETTER_SOURCES = {"nist": 0.48, "photo": 0.07, "font": 0.2, "path": 0.25}


class Writer:
    """A writer has one person's habits.

    Args:
        shapes: The shapes to write with, by source and then by label.
        random: A NumPy generator.
        crowding: The chance that two neighbours touch. By default it is drawn at random.
        digit_source: The source of the digits' shapes. By default it is drawn at random.
        turns: How many quarter turns clockwise each character gets.
    """

    def __init__(self, shapes, random, crowding=None, digit_source=None, turns=0):
        self._shapes = shapes
        self._random = random
        self._digit_source = digit_source or draw_key(random, DIGIT_SOURCES)
        self._letter_source = draw_key(random, LETTER_SOURCES)
        self.turns = turns
        if crowding is None:
            crowding = random.choice([0, 0.2, 0.5, 0.85], p=[0.42, 0.28, 0.2, 0.1])
        self._crowding = crowding
        leans_far = random.random() < 0.17
        self._slant = random.uniform(-0.85, -0.25) if leans_far else random.normal(-0.04, 0.15)
        self._width = np.clip(
            np.exp(random.normal(0.02, 0.17 if random.random() < 0.75 else 0.35)), 0.55, 1.9
        )
        widest_pen = 0.2 * min(1, self._width) * (1 - crowding / 3)  # With more, nobody could read it.
        self.pen = float(np.clip(0.078 * np.exp(random.normal(0, 0.45)), 0.02, widest_pen))
        self._zero_width = np.exp(random.normal(0.05, 0.18))
        self._gap = random.uniform(0.06, 0.36) if random.random() < 0.8 else random.uniform(0.3, 1.4)
        self._space = random.uniform(0.6, 1.5)
        self._zero_size = random.uniform(0.45, 0.9) if random.random() < 0.25 else 1
        self._dots_i = random.random() < 0.3
        self._pressure_noise = random.uniform(0, 0.35) if random.random() < 0.35 else 0
        self._unsteadiness = random.uniform(0.3, 1.7)
        self._first_size = random.uniform(1.15, 1.7) if random.random() < 0.06 else 1
        self._adds_strokes = random.random() < 0.3
        self._tremor = random.choice([0, 0.012, 0.025], p=[0.75, 0.15, 0.1])

    def write_line(self, text):
        """Returns the figures of a line of text, from left to right."""
        figures = []
        space = None
        right_edge = np.full(LEVELS, -np.inf)  # This is how far the line reaches at each height.
        for character in text:
            if character == " ":
                space = self._space * self._random.uniform(0.9, 1.2) + self._gap
                continue
            figure = self.write_character(character)
            if not figures and character.isalnum():  # Some people start with a large character.
                base = 0.4j
                figure = figure._replace(segments=base + (figure.segments - base) * self._first_size)
            if figures:
                previous = figures[-1]
                figure = figure.shift(self._offset(previous, figure, right_edge, space))
                if space is None and self._keeps_pen_down(previous, figure):
                    figures.append(ligature(self._random, previous, figure))
            points = figure.segments.ravel()
            np.maximum.at(right_edge, _levels(points), points.real)
            figures.append(figure)
            space = None
        return [
            figure._replace(segments=figure.segments + self._slant * figure.segments.imag)
            for figure in figures
        ]

    def write_character(self, text):
        """Returns the figure of one character, around the origin. It gets its slant only in a line."""
        random = self._random
        if text in DRAWN_CHARACTERS:
            figure = DRAWN_CHARACTERS[text](random, self.pen)
            return figure._replace(segments=figure.segments * 1j**self.turns)
        points, extra_radii = self._choose_shape(text)
        points = self._bend(points)

        size_noise, width_noise, slant_noise, angle_noise, y_noise = random.normal(0, self._unsteadiness, 5)
        size = np.exp(0.09 * size_noise)
        if text in SHORT_CHARACTERS:
            size *= SHORT_SIZE
        if text == "0":
            size *= self._zero_size
            points = points.real * self._zero_width + 1j * points.imag
        if text == "I" and self._dots_i:
            size *= random.uniform(0.7, 1)
            points = np.vstack(
                [points, dot(random, random.normal(0.02, 0.08) - 1j * random.uniform(0.68, 1.05))]
            )
            extra_radii = np.append(extra_radii, random.uniform(0, 0.4) * self.pen)
        if text in "AEOU" and random.random() < 0.04:
            strokes = accent(random)
            points = np.vstack([points, strokes])
            extra_radii = np.append(extra_radii, np.zeros(len(strokes)))
        slant = 0.05 * slant_noise
        x = points.real * self._width * np.exp(0.07 * width_noise) + slant * points.imag
        # A small character sits somewhere between the middle and the base. A small zero may be raised.
        highest = -0.4 if text == "0" else 0
        drop = 0.055 * y_noise + (1 - size) * random.uniform(highest, 0.5)
        points = (x + 1j * points.imag) * size * np.exp(0.05j * angle_noise) + 1j * drop

        keeps_filled_loops = random.random() < 0.7
        pressure = np.clip(random.normal(0, self._pressure_noise), -0.5, 0.4)
        extra_radii = extra_radii * keeps_filled_loops + pressure * self.pen / 2
        return Figure(text, points * 1j**self.turns, extra_radii, tone=min(1, 1 + pressure))

    def _choose_shape(self, text):
        if text.isdigit():
            source = self._digit_source
        elif text in string.ascii_uppercase:
            source = self._letter_source
        else:
            source = "chinese" if text in CHINESE else "font"
        shapes = self._shapes[source][text]
        shape = shapes[self._random.integers(len(shapes))]
        if self._adds_strokes and source in ("mnist", "nist"):
            extra = extra_strokes(self._random, text, shape.segments.ravel())
            if extra is not None:
                extra_radii = np.append(shape.extra_radii, np.zeros(len(extra)))
                return Shape(np.vstack([shape.segments, extra]), extra_radii)
        return shape

    def _bend(self, points):
        """Changes the proportions, and then moves the points by sine waves. A short wave is a tremor."""
        waist, taper, bow, lift = self._random.normal(0, [0.2, 0.17, 0.18, 0.1])
        x, y = points.real, points.imag
        belly = 0.25 - y**2  # It is zero at the top and at the base.
        points = x * (1 + taper * y) + bow * belly + 1j * (y + waist * belly + lift * x)
        waves = [(0.25, 0.018), (0.3, 0.018)]
        if self._tremor:
            waves.append((0.06, self._tremor))
        for length, amplitude in waves:
            wave_direction, push_direction = np.exp(1j * self._random.uniform(0, 7, 2))
            phase = (points * wave_direction).real / length + self._random.uniform(0, 7)
            points = points + amplitude * push_direction * np.sin(phase)
        return points

    def _offset(self, previous, figure, right_edge, space):
        """Returns how far to the right a figure goes, so that it follows or touches the line so far."""
        random = self._random
        texts = (previous.text, figure.text)
        points = figure.segments.ravel()
        side_by_side = right_edge.max() - points.real.min()

        if space is None and random.random() < self._touch_chance(texts):
            contact = (right_edge[_levels(points)] - points.real).max()
            if np.isfinite(contact):  # It isn't if the two are at different heights.
                squeeze = random.triangular(-0.14, -0.01, 0.05) * self._width
                if _has_mark(texts):
                    squeeze = 0
                return max(contact + self.pen + squeeze, side_by_side - MAX_OVERLAP * self._width)

        gap = space or max(0.02, self._gap * random.uniform(0.3, 1.6))
        offset = side_by_side + (self.pen + figure.extra_radii.max() + gap)
        room_for_one = random.uniform(0, 0.15)
        return offset + room_for_one if "1" in texts else offset

    def _touch_chance(self, texts):
        if "." in texts or ":" in texts:
            return self._crowding * 0.2
        if _has_mark(texts):
            return self._crowding * 0.5
        return self._crowding

    def _keeps_pen_down(self, left, right):
        if left.text not in STARTS_LIGATURE or right.text in MARKS or self.turns:
            return False
        chance = self._crowding * (0.6 if right.text == "0" else 0.25)
        return self._random.random() <= chance


def _has_mark(texts):
    return any(text in MARKS for text in texts)


def _levels(points):
    """Returns the level of each point. The levels run from y = -1 to y = 1."""
    return ((points.imag + 1) * LEVELS / 2).astype(int).clip(0, LEVELS - 1)
