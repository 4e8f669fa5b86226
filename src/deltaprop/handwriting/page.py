"""Reading a whole picture: choosing its ink, finding its lines, and leaving out clutter."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.layout import Layout
from deltaprop.handwriting.lines import LineReading, read_line
from deltaprop.handwriting.reading import Character
from deltaprop.handwriting.regrouping import merit, regrouped
from deltaprop.images.components import extents
from deltaprop.images.ink import Ink, inks_in, reduction, weighted_median

SMALL_WRITING = 22  # pixels; smaller writing in a reduced picture is looked at again
MOST_LINES = 300
CROWDED = 100  # characters; with so many, the paper and the pen were guessed right
NOT_BLANK = 0.93  # the quality that it takes to overrule a blank page
# For each other ink of `inks_in`: the quality below which it is tried, and the least that it must gain.
THOUGHTS = ((0.87, 0.15), (0.87, 0.15), (0.75, 0.3), (0.7, 0.4), (0.45, 0.8))


def read_page(picture: Image.Image, classifier: Classifier) -> list[list[Character]]:
    inks, ink, factor, corner = _view_of(picture)
    lines, quality = _lines_of(ink, classifier)
    for poor, least_gain in THOUGHTS[: 2 if sum(len(line.written) for line in lines) > CROWDED else None]:
        if quality >= poor:
            break
        other = next(inks)
        if other is None or (ink is not None and abs(len(other.x) - len(ink.x)) < 0.05 * len(ink.x)):
            continue
        second, its_quality = _lines_of(other, classifier)
        if merit(second) > max(0, merit(lines)) + least_gain and its_quality > (
            quality if lines else NOT_BLANK
        ):
            lines, quality = second, its_quality

    def placed(character: Character) -> Character:
        box = (np.multiply(character.box, factor) + corner * 2).round().clip(0, picture.size * 2)
        return replace(character, box=tuple(box.astype(int).tolist()))

    return [list(map(placed, line.characters)) for line in lines]


def _lines_of(ink: Ink | None, classifier: Classifier) -> tuple[list[LineReading], float]:
    """And their quality: the mean confidence, less for much dark ink that is left unread."""
    if ink is None:
        return [], 0
    layout = Layout(ink)
    least = sorted(map(len, layout.lines))[-MOST_LINES:][0]
    read = partial(read_line, ink, tilt=layout.tilt, classifier=classifier)
    lines = [read(pixels) for pixels in layout.lines if len(pixels) >= least]
    lines = _without_clutter(
        ink, [line for line in regrouped(ink, lines, layout.tilt, read) if line.characters]
    )
    confidences = [each.confidence for line in lines for each in line.written]
    weights = ink.value * ink.components.tone[ink.component] ** 2
    share = sum(float(weights[line.pixels].sum()) * (1 - line.dirt) for line in lines) / weights.sum()
    return lines, sum(confidences) / max(1, len(confidences)) * min(1, 0.3 + share)


def _sureness(lines: list[LineReading]) -> float:
    """About how many characters are right. A bare stroke reads as 1 or I, and so proves less."""
    return sum(each.confidence * (0.6 if each.text in "1I" else 1) for line in lines for each in line.written)


def _view_of(picture: Image.Image) -> tuple[Iterator[Ink | None], Ink | None, int, tuple[int, int]]:
    """At a size that suits the writing: other inks, the first, and the factor and corner that lead back."""
    factor = reduction(picture.size)
    inks = inks_in(picture.reduce(factor) if factor > 1 else picture)
    ink = next(inks)
    if ink is None or factor == 1:
        return inks, ink, factor, (0, 0)
    top, bottom = extents(ink.y, ink.starts)
    height = weighted_median(bottom - top, (bottom - top) * ink.components.tone**2)
    if height >= SMALL_WRITING:
        return inks, ink, factor, (0, 0)
    box = np.array([ink.x.min() - 30, ink.y.min() - 30, ink.x.max() + 30, ink.y.max() + 30]) * factor
    left, top, right, bottom = box.clip(0, picture.size * 2).astype(int).tolist()
    finer = max(
        int(factor * height / (1.3 * SMALL_WRITING)), math.ceil(reduction((right - left, bottom - top)) / 2.5)
    )
    inks = inks_in(picture.reduce(finer, (left, top, right, bottom)))
    return inks, next(inks), finer, (left, top)


def _without_clutter(ink: Ink, lines: list[LineReading]) -> list[LineReading]:
    """Writing stays, however doubtful. But what is faint, off the paper or at the edge must read well."""

    def mean(facts: np.ndarray, line: LineReading) -> float:
        return float(facts[ink.component[line.pixels]].mean())

    if not lines or (len(lines) == 1 and max(lines[0].height / side for side in ink.shape) > 0.25):
        return lines
    main = max(
        lines,
        key=lambda line: (
            (_sureness([line]) + 0.1) * min(1, mean(ink.components.tone, line)) * line.height**0.5
        ),
    )
    kept = []
    for line in lines:
        is_faint = mean(ink.components.tone, line) < 0.55 * mean(ink.components.tone, main)
        is_outside = mean(ink.components.at_border, line) > 0.5 or mean(
            ink.components.light, line
        ) < 0.55 * mean(ink.components.light, main)
        tallest = max(each.box[3] - each.box[1] for each in line.characters)
        is_odd_in_size = not 0.4 < line.height / main.height < 3 or tallest < min(13, max(ink.shape) / 15)
        oddities = is_faint + is_outside + is_odd_in_size
        if not oddities or _sureness([line]) > (0.3 + 0.2 * oddities) * len(line.written) + 0.3 * oddities:
            kept.append(line)
    return kept
