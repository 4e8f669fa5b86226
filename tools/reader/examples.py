"""Training rows: pictures go through the reader's own cutting, and each candidate gets its true kind."""

import numpy as np
import paper
from PIL import Image, ImageFilter
from writer import Writer, any_text

from deltaprop.handwriting.classes import CANDIDATE_CLASSES, DIRT, OTHER, WRONG_CUT
from deltaprop.handwriting.layout import Layout
from deltaprop.handwriting.segments import Segments
from deltaprop.images.ink import find_ink
from deltaprop.images.pictures import open_picture

WHOLE, ACCEPTABLE, WRONG = 0.93, 0.7, 0.8  # overlaps of a candidate with a true character
BYTE = 100  # features are stored as bytes, times this


def _kinds(pieces, owners, texts):
    """Of each candidate; -1 if neither clearly right nor wrong. And whether it is its character's best."""
    x, y = np.rint(pieces.in_picture).astype(int)
    owner = owners[y.clip(0, len(owners) - 1), x.clip(0, owners.shape[1] - 1)].astype(int)
    texts = [*texts, "dirt"]  # for the owner -1
    shares = np.zeros((pieces.count + 1, len(texts)))
    np.add.at(
        shares, (np.repeat(np.arange(pieces.count), np.diff(pieces.starts)) + 1, owner), pieces.points[2]
    )
    shares = shares.cumsum(axis=0)
    held = shares[pieces.stops] - shares[pieces.firsts]
    is_dirt, is_written = np.array([[text == "dirt", text not in ("", "dirt")] for text in texts]).T
    dirt, written = held[:, is_dirt].sum(axis=1), held[:, is_written].sum(axis=1)
    overlaps = held / ((written + 0.6 * dirt)[:, None] + shares[-1] - held + 1e-6) * is_written
    # To swallow a decimal point or a sign is wrong, however small it is.
    is_mark = np.array([text in (".", ",", "-") for text in texts])
    swallowed = (held > 0.7 * shares[-1] + 1e-6) & is_mark
    overlaps *= np.where(swallowed.sum(axis=1, keepdims=True) > swallowed, 0.72, 1)
    # Nor does a character take in a separate speck at its side.
    own = np.diff(shares, axis=0)
    is_speck = (own[:, ~is_dirt].sum(axis=1) == 0) & (pieces.cut_before + pieces.cut_after == 0)
    overlaps *= np.where(is_speck[pieces.firsts] | is_speck[pieces.stops - 1], 0.75, 1)[:, None]
    best, overlap = overlaps.argmax(axis=1), overlaps.max(axis=1)
    is_closest = overlap >= overlaps.max(axis=0)[best] - 0.01
    classes = np.array(
        [CANDIDATE_CLASSES.index(text if text in CANDIDATE_CLASSES else OTHER) for text in texts]
    )
    kinds = np.where(overlap < WRONG, WRONG_CUT, -1)
    kinds = np.where((overlap > WHOLE) | (is_closest & (overlap > ACCEPTABLE)), classes[best], kinds)
    is_idle = written < 0.15 * held.sum(axis=1)
    is_exemplary = np.zeros(len(kinds), bool)
    is_exemplary[overlaps.argmax(axis=0)] = True
    return np.where(is_idle, DIRT, kinds), is_exemplary & (overlap > 0.78)


def _rows(random, picture, owners, texts, as_one_line=False, main_line_only=False):
    ink = find_ink(picture)
    if ink is None:
        return
    layout = Layout(ink)
    lines = [np.arange(len(ink.x))] if as_one_line else sorted(layout.lines, key=len, reverse=True)
    if main_line_only and len(lines[0]) < 0.9 * len(ink.x):
        lines = [np.arange(len(ink.x))]
    for number, pixels in enumerate(lines[: 1 if main_line_only else 2]):
        pieces = Segments(ink, pixels, layout.tilt)
        if not pieces.count:
            continue
        kinds, is_exemplary = _kinds(pieces, owners, texts)
        if as_one_line:  # two lines taken for one
            kinds[kinds != DIRT] = WRONG_CUT
        elif number or len(pixels) < 0.75 * len(ink.x):  # a character may lack the ink in the other lines
            kinds[(kinds != DIRT) | (random.random() < 0.85)] = -1
        is_right, is_uncut = (kinds >= 0) & (kinds < DIRT), pieces.is_uncut
        chances = np.select(
            [is_right, kinds == DIRT], [0.35 + 0.65 * is_exemplary, 0.2], 0.11 + 0.4 * is_uncut
        )
        (chosen,) = np.nonzero((random.random(len(kinds)) < chances) & (kinds >= 0))
        chosen = random.permutation(chosen)[: 8 + 7 * len(texts) * (not as_one_line)]
        if len(chosen):
            glyphs, features, settings = pieces.describe(chosen)
            rows = np.rint(np.hstack([features, settings]) * BYTE).clip(0, 255).astype(np.uint8)
            is_glyph = (
                (kinds[chosen] <= CANDIDATE_CLASSES.index(OTHER)) & is_exemplary[chosen] & ("/" not in texts)
            )
            yield rows, kinds[chosen], glyphs[is_glyph], kinds[chosen][is_glyph]


def composed(hands, random, text=None, writer=None, dirt=0.25):
    """A crop, who owns each of its pixels, and what each owner is."""
    writer = writer or Writer(hands, random)
    written = writer.line(text or any_text(random))
    if random.random() < dirt:
        written += writer.dirt(max(each.segments.real.max() for each in written))
    return _crop(random, written, writer.pen)


def _crop(random, written, pen):
    height = np.clip(30 * np.exp(random.normal(0, 0.38)), 12, 80)
    turn, pen = random.normal(0, 0.07 if random.random() < 0.7 else 0.16), max(1.0, pen * height)
    if len(written) > 2 and random.random() < 0.25:  # upright characters on a slope
        slope = random.normal(0, 0.1)
        written = [
            each._replace(segments=each.segments + 1j * slope * each.segments.real.mean()) for each in written
        ]
    written, shape = paper.placed(written, height, turn, random.uniform(0.03, 0.5, 4))
    alpha, owners = paper.draw(written, pen, shape)
    return paper.scanned(random, alpha, pen, height, turn), owners, [each.text for each in written]


def _stacked(hands, random):
    writer = Writer(hands, random)
    upper, lower = (
        writer.line(any_text(random).lstrip("-")[: random.integers(1, 4)].strip()) for _ in range(2)
    )
    shift = random.normal(0, 0.4) + 1j * random.uniform(1.15, 1.7)
    return _crop(
        random, upper + [each._replace(segments=each.segments + shift) for each in lower], writer.pen
    )


def _varied(random, scan):
    picture = open_picture(scan.content).convert("L")
    paper_level = int(np.median(np.asarray(picture)))
    if scan.source == "nist":
        picture = picture.crop((24, 24, 104, 104))
    zoom = np.exp(random.normal(0, 0.13, 2)) * (
        random.uniform(0.45, 1) if picture.width > 60 else random.uniform(0.9, 1.4)
    )
    picture = picture.resize(
        [max(12, round(side * factor)) for side, factor in zip(picture.size, zoom, strict=True)],
        Image.Resampling.BICUBIC,
    )
    picture = picture.rotate(random.normal(0, 6), Image.Resampling.BICUBIC, fillcolor=paper_level)
    if random.random() < 0.3:
        picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.9)))
    return picture, np.zeros((picture.height, picture.width), int), [scan.label]


def examples(hands, scans, seed, count):
    """From `count` pictures: rows and their kinds, then glyphs and their classes. `scans` go by source."""
    random, found = np.random.default_rng(seed), []
    for _ in range(count):
        kind = random.random()
        if kind < 0.24:
            source = scans[random.choice(["swiss", "photo", "mnist", "nist"], p=[0.5, 0.2, 0.18, 0.12])]
            found += _rows(
                random, *_varied(random, source[random.integers(len(source))]), main_line_only=True
            )
        elif kind < 0.27:
            found += _rows(random, *_stacked(hands, random), as_one_line=True)
        else:
            found += _rows(random, *composed(hands, random))
    return [np.concatenate(part) for part in zip(*found, strict=True)]
