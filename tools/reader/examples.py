"""This module makes the training rows. Pictures go through the reader's own cutting, and are labelled."""

from typing import NamedTuple

import numpy as np
import paper
from figures import dirt
from labelling import UNCLEAR, label_candidates
from PIL import Image, ImageFilter
from texts import random_text
from writer import Writer

from deltaprop.handwriting.classes import CHARACTERS, DIRT, WRONG_CUT
from deltaprop.handwriting.layout import find_layout
from deltaprop.handwriting.segments import Segments
from deltaprop.images.binarisation import find_ink
from deltaprop.images.pictures import open_picture

FEATURE_SCALE = 100  # Features are multiplied by this, and stored as bytes.

# These are shares of the pictures. The rest are single lines.
SCAN_SHARE = 0.24
TWO_LINES_SHARE = 0.03
SCAN_SOURCES = {"swiss": 0.5, "photo": 0.2, "mnist": 0.18, "nist": 0.12}
DIRT_CHANCE = 0.25
SLOPE_CHANCE = 0.25

# A line with less of the picture's ink may hold only parts of its characters.
MIN_WHOLE_LINE_SHARE = 0.75
MIN_WHOLE_SCAN_SHARE = 0.9
SKIP_PARTIAL_LINE_CHANCE = 0.85

# A candidate becomes a training row with one of these chances, which keep the classes in balance.
TYPICAL_CHANCE = 1.0
RIGHT_CHANCE = 0.35
DIRT_ROW_CHANCE = 0.2
UNCUT_WRONG_CHANCE = 0.51
WRONG_CHANCE = 0.11
ROWS_PER_LINE = 8
ROWS_PER_FIGURE = 7


class LabelledPicture(NamedTuple):
    """This is a picture, the number of the figure that owns each of its pixels, and each figure's text."""

    picture: Image.Image
    owners: np.ndarray
    texts: list[str]


class Examples(NamedTuple):
    """The rows train the cuts network, and the glyphs train the glyph network."""

    rows: np.ndarray
    row_classes: np.ndarray
    glyphs: np.ndarray
    glyph_classes: np.ndarray


def make_examples(shapes, scans_by_source, seed, picture_count):
    """Returns the examples from this many random pictures."""
    random = np.random.default_rng(seed)
    parts = []
    for _ in range(picture_count):
        kind = random.random()
        if kind < SCAN_SHARE:
            scans = scans_by_source[random.choice(list(SCAN_SOURCES), p=list(SCAN_SOURCES.values()))]
            scan = scans[random.integers(len(scans))]
            parts += _picture_examples(random, _vary_scan(random, scan), is_one_character=True)
        elif kind < SCAN_SHARE + TWO_LINES_SHARE:
            parts += _picture_examples(random, _compose_two_lines(shapes, random), is_two_lines=True)
        else:
            writer = Writer(shapes, random)
            parts += _picture_examples(random, compose_line(random, writer, random_text(random)))
    return Examples(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def compose_line(random, writer, text):
    """Returns a labelled crop of one line of text, perhaps with dirt around it."""
    figures = writer.write_line(text)
    if random.random() < DIRT_CHANCE:
        width = max(figure.segments.real.max() for figure in figures)
        figures += dirt(random, writer.pen, width)
    return _draw_crop(random, figures, writer.pen)


def _compose_two_lines(shapes, random):
    """Returns a labelled crop of two short lines, one close above the other."""
    writer = Writer(shapes, random)
    upper = writer.write_line(_short_text(random))
    lower = writer.write_line(_short_text(random))
    offset = random.normal(0, 0.4) + 1j * random.uniform(1.15, 1.7)
    return _draw_crop(random, upper + [figure.shift(offset) for figure in lower], writer.pen)


def _short_text(random):
    text = random_text(random).lstrip("-")
    return text[: random.integers(1, 4)].strip()


def _draw_crop(random, figures, pen_in_heights):
    height = np.clip(30 * np.exp(random.normal(0, 0.38)), 12, 80)
    angle_deviation = 0.07 if random.random() < 0.7 else 0.16
    angle = random.normal(0, angle_deviation)
    pen = max(1.0, pen_in_heights * height)
    if len(figures) > 2 and random.random() < SLOPE_CHANCE:  # The characters stay upright on the slope.
        slope = random.normal(0, 0.1)
        figures = [figure.shift(1j * slope * figure.segments.real.mean()) for figure in figures]
    figures, shape = paper.place(figures, height, angle, margins=random.uniform(0.03, 0.5, 4))
    alpha, owners = paper.draw(figures, pen, shape)
    picture = paper.scan(random, alpha, pen, height, angle)
    return LabelledPicture(picture, owners, [figure.text for figure in figures])


def _vary_scan(random, scan):
    """Returns a real character's picture, a little stretched, rotated and perhaps blurred."""
    picture = open_picture(scan.content).convert("L")
    paper_level = int(np.median(np.asarray(picture)))
    if scan.source == "nist":  # Its pictures have wide, empty margins.
        picture = picture.crop((24, 24, 104, 104))
    stretch = np.exp(random.normal(0, 0.13, 2))
    zoom = random.uniform(0.45, 1) if picture.width > 60 else random.uniform(0.9, 1.4)
    size = [max(12, round(side * factor)) for side, factor in zip(picture.size, stretch * zoom, strict=True)]
    picture = picture.resize(size, Image.Resampling.BICUBIC)
    picture = picture.rotate(random.normal(0, 6), Image.Resampling.BICUBIC, fillcolor=paper_level)
    if random.random() < 0.3:
        picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.9)))
    return LabelledPicture(picture, np.zeros((picture.height, picture.width), int), [scan.label])


def _picture_examples(random, labelled, is_one_character=False, is_two_lines=False):
    """Yields the examples of each of the picture's main lines.

    Two lines are cut as if they were one, so that the network learns to call such candidates wrong.
    """
    ink = find_ink(labelled.picture)
    if ink is None:
        return
    layout = find_layout(ink)
    all_pixels = np.arange(len(ink.x))
    lines = sorted(layout.lines, key=len, reverse=True)[:2]
    if is_two_lines:
        lines = [all_pixels]
    elif is_one_character:
        is_whole = len(lines[0]) >= MIN_WHOLE_SCAN_SHARE * len(all_pixels)
        lines = [lines[0] if is_whole else all_pixels]

    for pixels in lines:
        segments = Segments(ink, pixels, layout.tilt)
        if not segments.count:
            continue
        classes, is_typical = label_candidates(segments, labelled.owners, labelled.texts)
        max_rows = ROWS_PER_LINE + ROWS_PER_FIGURE * len(labelled.texts)
        if is_two_lines:
            classes[classes != DIRT] = WRONG_CUT
            max_rows = ROWS_PER_LINE
        elif len(pixels) < MIN_WHOLE_LINE_SHARE * len(all_pixels):
            classes[classes != DIRT] = UNCLEAR
            if random.random() < SKIP_PARTIAL_LINE_CHANCE:
                classes[:] = UNCLEAR
        chosen = _sample_candidates(random, classes, is_typical, segments.is_uncut)[:max_rows]
        if not len(chosen):
            continue
        glyphs, features, context = segments.describe(chosen)
        rows = np.rint(np.hstack([features, context]) * FEATURE_SCALE).clip(0, 255).astype(np.uint8)
        is_glyph_example = is_typical[chosen] & (classes[chosen] < len(CHARACTERS))
        if "/" in labelled.texts:  # Without its context, a slash can't be told from a 1.
            is_glyph_example[:] = False
        yield Examples(rows, classes[chosen], glyphs[is_glyph_example], classes[chosen][is_glyph_example])


def _sample_candidates(random, classes, is_typical, is_uncut):
    """Returns some of the clearly labelled candidates, in random order."""
    is_clear = classes != UNCLEAR
    is_right = is_clear & (classes < DIRT)
    chances = np.where(is_uncut, UNCUT_WRONG_CHANCE, WRONG_CHANCE)
    chances[classes == DIRT] = DIRT_ROW_CHANCE
    chances[is_right] = RIGHT_CHANCE
    chances[is_right & is_typical] = TYPICAL_CHANCE
    is_drawn = random.random(len(classes)) < chances
    return random.permutation(np.flatnonzero(is_drawn & is_clear))
