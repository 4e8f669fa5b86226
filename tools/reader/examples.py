"""This module makes the training examples. Crops go through the reader's first steps, and are labelled."""

from itertools import islice
from typing import NamedTuple

import crops
import numpy as np
from labelling import Targets, find_targets
from texts import draw_key, random_text
from writer import Writer

from deltaprop.handwriting.classes import CHARACTERS, SMALL_MARKS, WINDOW_CLASSES
from deltaprop.handwriting.layout import find_layout
from deltaprop.handwriting.line_ink import LineInk
from deltaprop.handwriting.window_features import PADDING
from deltaprop.images.binarisation import ink_hypotheses

KINDS = {
    "written": 0.62,
    "scan": 0.21,
    "printed": 0.065,
    "page": 0.04,
    "two lines": 0.02,
    "junk": 0.02,
    "texture": 0.025,
}
SCAN_SOURCES = {"swiss": 0.42, "photo": 0.16, "mnist": 0.24, "nist": 0.18}
TURNS = {0: 0.925, 1: 0.022, 2: 0.031, 3: 0.022}  # These shares of the crops have 0 to 3 quarter turns.
# The layout's lesser lines are mostly fragments and clutter, which should read as nothing.
LESSER_LINES_CHANCE = 0.5
MAX_LINES = 4
MAX_COLUMNS = 900  # A longer band is a thin line, greatly enlarged.
# The reader also tries all the ink as one line, and other guesses at the ink.
ONE_LINE_CHANCES = {"two lines": 1, "page": 0.5, "texture": 0.5}
OTHER_INK_CHANCE = 0.05
CENTRE_NOISE = 0.8  # The reader misjudges a character's centre by about this many columns.
_SMALL_CLASSES = [WINDOW_CLASSES.index(mark) for mark in SMALL_MARKS]


class Sources(NamedTuple):
    """These are what crops are made from: shapes by source and label, scans by source, and printed fonts."""

    shapes: dict
    scans: dict
    printed_fonts: list


class Example(NamedTuple):
    """An example is one line. Its band trains the window network, and its glyphs train the glyph network."""

    band: np.ndarray
    targets: Targets
    glyphs: np.ndarray
    glyph_classes: np.ndarray


def make_examples(sources, seed, crop_count):
    """Returns the examples from this many random crops."""
    random = np.random.default_rng(seed)
    examples = []
    for _ in range(crop_count):
        kind = draw_key(random, KINDS)
        crop = make_crop(random, sources, kind)
        if crop is not None:
            examples += _crop_examples(
                random, crop, as_one_line=random.random() < ONE_LINE_CHANCES.get(kind, 0)
            )
    return examples


def make_crop(random, sources, kind):
    """Returns a crop of one of the `KINDS`, or None."""
    if kind == "scan":
        scans = sources.scans[draw_key(random, SCAN_SOURCES)]
        return crops.scan_crop(random, scans[random.integers(len(scans))])
    if kind == "texture":
        return crops.texture_crop(random)
    turns = draw_key(random, TURNS)
    if kind == "printed":
        font_path = sources.printed_fonts[random.integers(len(sources.printed_fonts))]
        return crops.printed_crop(random, font_path, turns)
    # On a page that lies on its side, the neighbours are from other lines, and so seldom touch.
    writer = Writer(sources.shapes, random, crowding=0 if turns % 2 else None, turns=turns)
    if kind == "two lines":
        return crops.two_line_crop(random, writer)
    if kind == "page":
        return crops.page_crop(random, writer)
    if kind == "junk":
        return crops.junk_crop(random, writer)
    return crops.written_crop(random, writer, random_text(random))


def _crop_examples(random, crop, as_one_line):
    """Yields an example for each of the main lines that the reader finds in the crop."""
    guess = random.integers(1, 6) if random.random() < OTHER_INK_CHANCE else 0
    ink = next(islice(ink_hypotheses(crop.picture), guess, None))
    if ink is None:
        return
    layout = find_layout(ink)
    main_line, *lesser_lines = sorted(layout.lines, key=len, reverse=True)
    random.shuffle(lesser_lines)
    lines = [np.arange(len(ink.x)) if as_one_line else main_line]
    if random.random() < LESSER_LINES_CHANCE:
        lines += lesser_lines[: MAX_LINES - 1]
    is_paper_taken_for_ink = np.average(ink.contrast, weights=crop.alpha + 1e-9) < ink.contrast.mean()
    for pixels in lines:
        line = LineInk(ink, pixels, layout.tilt)
        if not line.points.size:
            continue
        targets = find_targets(line, [] if is_paper_taken_for_ink else crop.truths)
        if targets is not None and line.band.shape[1] <= MAX_COLUMNS:
            yield Example(*_trim(line.band, targets), *_cut_glyphs(random, line, targets))


def _trim(band, targets):
    """Cuts off the black margins but for half of a window's reach. The next band brings the other half."""
    is_lit = band.any(axis=0)
    left = max(0, is_lit.argmax() - PADDING)
    right = len(is_lit) - is_lit[::-1].argmax() + PADDING
    is_kept = (left <= targets.columns) & (targets.columns < right)
    kept = Targets(*(values[is_kept] for values in targets))
    return band[:, left:right].copy(), kept._replace(columns=kept.columns - left)


def _cut_glyphs(random, line, targets):
    """Returns the glyph and the class of each character, as the reader would cut it out."""
    columns = np.sort(targets.columns + random.normal(0, CENTRE_NOISE, len(targets.columns)))
    inks = line.share(columns, np.isin(targets.classes, _SMALL_CLASSES))
    chosen = np.flatnonzero((inks.sizes > 0) & (targets.classes >= 0) & (targets.classes < len(CHARACTERS)))
    return inks.glyphs()[chosen], targets.classes[chosen]
