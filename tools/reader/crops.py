"""This module makes the small pictures that the reader is trained on, each with the truth about it."""

from typing import NamedTuple

import numpy as np
import paper
from fonts import print_line
from labelling import Truth
from PIL import Image, ImageFilter
from scans import extract_ink
from surroundings import frame, junk, surround
from texts import random_text

from deltaprop.images.pictures import open_picture

SMALL_WRITING_CHANCE = 0.2
LARGE_WRITING_CHANCE = 0.11
SLOPE_CHANCE = 0.2
NEIGHBOUR_CHANCE = 0.07  # This is the chance of a line above, and also that of a line below.
TIGHT_SCAN_CHANCE = 0.15
TURNED_SCAN_CHANCE = 0.03
MAX_HEIGHT_FOR_PEN = 32  # Larger writing is made with no wider a pen.


class Crop(NamedTuple):
    """A crop is a picture, how much of each pixel the pen has inked, and the characters in it."""

    picture: Image.Image
    alpha: np.ndarray
    truths: list[Truth]


def written_crop(random, writer, text):
    """Returns a crop of one handwritten line. Dirt, a form's lines and other writing may lie around it."""
    figures = writer.write_line(text[::-1] if writer.turns == 2 else text)
    if len(figures) > 2 and random.random() < SLOPE_CHANCE:  # The characters stay upright on the slope.
        slope = random.normal(0, 0.06)
        figures = [figure.shift(1j * slope * figure.segments.real.mean()) for figure in figures]
        return _draw_crop(random, writer, figures, around=[])
    around = surround(random, figures, writer.pen)
    for side in (-1, 1):
        if random.random() < NEIGHBOUR_CHANCE:
            offset = random.normal(0, 1) + 1j * side * random.uniform(1.1, 1.7)
            around += _another_line(writer, random_text(random), offset, number=2 + side)
    return _draw_crop(random, writer, figures, around)


def two_line_crop(random, writer):
    """Returns a crop of two short lines, one close above the other."""
    upper, lower = _short_text(random, 4), _short_text(random, 4)
    offset = random.normal(0, 0.4) + 1j * random.uniform(1.1, 1.7)
    figures = writer.write_line(upper) + _another_line(writer, lower, offset, number=1)
    return _draw_crop(random, writer, figures, around=[])


def page_crop(random, writer):
    """Returns a small photo of a whole page. Its shadows, rulings and edges give false lines."""
    figures = []
    spacing = random.uniform(1.3, 2.4)
    for number in range(random.integers(1, 4)):
        figures += _another_line(
            writer, _short_text(random, 6), random.normal(0, 0.7) + 1j * number * spacing, number
        )
    if random.random() < 0.4:
        figures += frame(random, figures, writer.pen)
    height = random.uniform(12, 26)
    angle = random.normal(0, 0.06)
    pen = max(1.1, writer.pen * height)
    figures, shape = paper.place(figures, height, angle, margins=random.uniform(0.3, 2, 4))
    alpha = paper.draw(figures, pen, shape)
    picture = paper.photograph(random, alpha, pen, height, margin=1.5 * height, angle=angle)
    return Crop(picture, alpha, _truths(figures, shape, writer.turns))


def texture_crop(random):
    """Returns a crop of grain, cloth or noise."""
    picture = paper.texture(random, tuple(random.integers(8, [90, 160])))
    return Crop(picture, np.zeros((picture.height, picture.width), np.float32), [])


def _short_text(random, max_length):
    return random_text(random).lstrip("-")[: random.integers(1, max_length + 1)].strip()


def junk_crop(random, writer):
    """Returns a crop with no writing in it."""
    return _draw_crop(random, writer, junk(random, writer.pen), around=[])


def _another_line(writer, text, offset, number):
    return [figure.shift(offset)._replace(line=number) for figure in writer.write_line(text)]


def _draw_crop(random, writer, figures, around):
    height = _random_height(random)
    angle = random.normal(0, 0.03 if random.random() < 0.7 else 0.1)
    pen = max(0.9, writer.pen * min(height, MAX_HEIGHT_FOR_PEN))
    figures, shape = paper.place(figures + around, height, angle, _random_margins(random), framed=figures)
    alpha = paper.draw(figures, pen, shape)
    return Crop(paper.scan(random, alpha, pen, height, angle), alpha, _truths(figures, shape, writer.turns))


def _truths(figures, shape, turns):
    """Returns the truth about each character that lies mostly inside a picture of this shape."""
    truths = []
    for figure in figures:
        points = figure.segments.ravel()
        is_visible = (
            (points.imag >= 0) & (points.imag < shape[0]) & (points.real >= 0) & (points.real < shape[1])
        )
        if figure.is_written and is_visible.mean() > 0.6:
            truths.append(Truth.of(figure.text, points, figure.line, turns))
    return truths


def printed_crop(random, font_path, turns):
    """Returns a crop of one printed line."""
    text = "".join(character for character in random_text(random) if character.isascii() and character != "~")
    height = _random_height(random)
    alpha, truths = print_line(random, font_path, text or "0", height, _random_margins(random) + 0.1, turns)
    return Crop(paper.scan(random, alpha, height / 8, height), alpha, truths)


def _random_height(random):
    if random.random() < SMALL_WRITING_CHANCE:
        return random.uniform(8.5, 15)
    if random.random() < LARGE_WRITING_CHANCE:  # Only there can a pen be very fine.
        return random.uniform(45, 85)
    return float(np.clip(27 * np.exp(random.normal(0, 0.36)), 12, 60))


def _random_margins(random):
    """Returns the margins of a crop, which may be so tight that it cuts into the writing."""
    widest = random.choice([0.15, 0.5, 0.5, 1.1, 1.1])
    return random.uniform(-0.06, widest, 4)


def scan_crop(random, scan):
    """Returns a real character's picture, a little stretched, rotated and perhaps blurred; or None."""
    ink = extract_ink(scan)
    if ink is None:
        return None
    picture = open_picture(scan.content).convert("L")
    zoom = random.uniform(0.45, 1) if picture.width > 60 else random.uniform(0.9, 1.4)
    if random.random() < TIGHT_SCAN_CHANCE:
        picture = ink = _crop_tightly(random, ink)
        zoom = random.uniform(14, 32) / picture.height
    elif scan.source == "nist":  # Its pictures have wide, empty margins.
        picture, ink = (plane.crop((24, 24, 104, 104)) for plane in (picture, ink))

    size = [max(12, round(side * zoom * np.exp(random.normal(0, 0.13)))) for side in picture.size]
    turns = int(random.integers(1, 4)) if random.random() < TURNED_SCAN_CHANCE else 0
    angle = random.normal(0, 7)

    def distort(plane):
        paper_level = 0 if plane is ink else int(np.median(np.asarray(plane)))
        plane = plane.resize(size, Image.Resampling.BICUBIC).rotate(-90 * turns, expand=True)
        return plane.rotate(angle, Image.Resampling.BICUBIC, fillcolor=paper_level)

    picture, alpha = distort(picture), np.asarray(distort(ink)) / np.float32(255)
    if random.random() < 0.3:
        picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.9)))
    y, x = np.nonzero(alpha > alpha.max() / 2)
    return Crop(picture, alpha, [Truth.of(scan.label, x + 1j * y, turns=turns)]) if len(x) else None


def _crop_tightly(random, ink):
    """Returns the character in a square that it fills from top to bottom, often with thicker strokes."""
    left, top, right, bottom = ink.getbbox()
    half_side = max(right - left, bottom - top) / 2
    middle_x, middle_y = (left + right) / 2, (top + bottom) / 2
    ink = ink.crop((middle_x - half_side, middle_y - half_side, middle_x + half_side, middle_y + half_side))
    ink = ink.resize((40, 40), Image.Resampling.BICUBIC)
    return ink.filter(ImageFilter.MaxFilter(3)) if random.random() < 0.6 else ink
