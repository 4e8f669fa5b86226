"""Reading a whole picture: finding its lines, mending those that were split, and leaving out clutter."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image

from deltaprop.handwriting.judges import Judge
from deltaprop.handwriting.layout import Layout
from deltaprop.handwriting.lines import Line, read_line
from deltaprop.handwriting.results import Character
from deltaprop.images.ink import SECOND_THOUGHTS, Ink, find_ink, reduction, weighted_median
from deltaprop.images.patches import extents

SMALL_WRITING = 22  # pixels; smaller writing in a reduced picture is looked at again
LINE_COST = 2.0  # against a line's score
POOR, CONVINCING = (
    0.4,
    0.88,
)  # mean confidences: of a reading that gets second thoughts, and of one that replaces it
MOST_LINES = 300


def read_page(picture: Image.Image, judge: Judge) -> list[list[Character]]:
    view, ink, factor, corner = _view_of(picture)
    lines = _lines_of(ink, judge)
    for thought in SECOND_THOUGHTS:
        if _sureness(lines) >= POOR * max(1, sum(len(line.written) for line in lines)):
            break
        other = find_ink(view, thought)
        if other is None or (ink is not None and abs(len(other.x) - len(ink.x)) < 0.08 * len(ink.x)):
            continue
        second = _lines_of(other, judge)
        if _sureness(second) > max(
            CONVINCING * sum(len(line.written) for line in second), 1.5 * _sureness(lines)
        ):
            lines = second

    def placed(character: Character) -> Character:
        box = (np.multiply(character.box, factor) + corner * 2).round().clip(0, picture.size * 2)
        return replace(character, box=tuple(box.astype(int).tolist()))

    return [list(map(placed, line.characters)) for line in lines]


def _lines_of(ink: Ink | None, judge: Judge) -> list[Line]:
    if ink is None:
        return []
    layout = Layout(ink)
    least = sorted(map(len, layout.lines))[-MOST_LINES:][0]
    lines = [read_line(ink, pixels, layout.tilt, judge) for pixels in layout.lines if len(pixels) >= least]
    return _without_clutter(
        ink, [line for line in _mended(ink, lines, layout.tilt, judge) if line.characters]
    )


def _sureness(lines: list[Line]) -> float:
    """About how many characters are right. A bare stroke reads as 1 or I, and so proves less."""
    return sum(each.confidence * (0.6 if each.text in "1I" else 1) for line in lines for each in line.written)


def _view_of(picture: Image.Image) -> tuple[Image.Image, Ink | None, int, tuple[int, int]]:
    """The picture at a size that suits its writing; its ink; and the factor and the corner that lead back."""
    factor = reduction(picture.size)
    view = picture.reduce(factor) if factor > 1 else picture
    ink = find_ink(view)
    if ink is None or factor == 1:
        return view, ink, factor, (0, 0)
    top, bottom = extents(ink.y, ink.starts)
    height = weighted_median(bottom - top, (bottom - top) * ink.blots.tone**2)
    if height >= SMALL_WRITING:
        return view, ink, factor, (0, 0)
    box = np.array([ink.x.min() - 30, ink.y.min() - 30, ink.x.max() + 30, ink.y.max() + 30]) * factor
    left, top, right, bottom = box.clip(0, picture.size * 2).astype(int).tolist()
    finer = max(
        int(factor * height / (1.3 * SMALL_WRITING)), math.ceil(reduction((right - left, bottom - top)) / 2.5)
    )
    view = picture.reduce(finer, (left, top, right, bottom))
    return view, find_ink(view), finer, (left, top)


def _mended(ink: Ink, lines: list[Line], tilt: float, judge: Judge) -> list[Line]:
    """Parts of a broken character may look like lines of their own; the networks say which reads better."""

    def joined(parts: list[Line]) -> Line | None:
        pixels = np.concatenate([line.pixels for line in parts])
        x, y, most = ink.x[pixels], ink.y[pixels], max(len(line.written) for line in parts)
        apart = sum(line.score - LINE_COST for line in parts)
        slack = 1.7 if any(line.score < -0.3 or not line.written for line in parts) else 1.25
        is_close = np.ptp(y) < slack * sum(np.ptp(ink.y[line.pixels]) for line in parts) and np.ptp(x) < (
            1 + most
        ) * np.ptp(y)
        sure = [sum(not each.doubtful and each.text not in "1I" for each in line.written) for line in parts]
        if not is_close or sorted(sure)[-2] > (most < 2) or sum(sure) > 2 + 6 * (len(parts) == 2):
            return None
        line = read_line(ink, pixels, tilt, judge)
        is_better = (
            line.score - LINE_COST > apart and line.score > -1.2 * len(line.written) and line.dirt < 0.06
        )
        return line if is_better and max(1, max(sure)) <= len(line.written) <= max(1, most) else None

    if 2 < len(lines) <= 8 and (whole := joined(lines)):
        return [whole]
    mended = lines[:1]
    for line in lines[1:]:
        both = joined([mended[-1], line])
        mended[-1:] = [both] if both else [mended[-1], line]
    return mended


def _without_clutter(ink: Ink, lines: list[Line]) -> list[Line]:
    """Writing stays, however doubtful. But what is faint, off the paper or at the edge must read well."""

    def mean(facts: np.ndarray, line: Line) -> float:
        return float(facts[ink.blot[line.pixels]].mean())

    if not lines or (len(lines) == 1 and max(lines[0].height / side for side in ink.shape) > 0.25):
        return lines
    main = max(
        lines,
        key=lambda line: (_sureness([line]) + 0.1) * min(1, mean(ink.blots.tone, line)) * line.height**0.5,
    )
    kept = []
    for line in lines:
        is_faint = mean(ink.blots.tone, line) < 0.55 * mean(ink.blots.tone, main)
        is_outside = mean(ink.blots.at_border, line) > 0.5 or mean(ink.blots.light, line) < 0.55 * mean(
            ink.blots.light, main
        )
        tallest = max(each.box[3] - each.box[1] for each in line.characters)
        is_odd_in_size = not 0.4 < line.height / main.height < 3 or tallest < min(13, max(ink.shape) / 15)
        oddities = is_faint + is_outside + is_odd_in_size
        if not oddities or _sureness([line]) > (0.3 + 0.2 * oddities) * len(line.written) + 0.3 * oddities:
            kept.append(line)
    return kept
