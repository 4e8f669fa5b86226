"""Second thoughts on which ink makes a line, now that the networks have read it."""

from collections.abc import Callable

import numpy as np

from deltaprop.handwriting.lines import LineReading
from deltaprop.images.ink import Ink

Read = Callable[[np.ndarray], LineReading]
LINE_COST = 2.0  # against a line's score


def merit(lines: list[LineReading]) -> float:
    """About how many more characters are right than wrong. A bare stroke reads as 1 or I, and proves less."""
    edges = ((2 * each.confidence - 1, each.text in "1I") for line in lines for each in line.written)
    return sum(edge / 2 if is_stroke and edge > 0 else edge for edge, is_stroke in edges)


def _sure(line: LineReading) -> int:
    return sum(not each.doubtful and each.text not in "1I" for each in line.written)


def regrouped(ink: Ink, lines: list[LineReading], tilt: float, read: Read) -> list[LineReading]:
    lines = _mended(ink, lines, read)
    if len(lines) == 1 and len(lines[0].written) < 3 and lines[0].score > -0.5:
        return lines
    along, across = np.cos(tilt) * ink.x + np.sin(tilt) * ink.y, np.cos(tilt) * ink.y - np.sin(tilt) * ink.x
    lines = [part for line in lines for part in _parted(ink, line, across, read)]
    lines.sort(key=lambda line: across[line.pixels].mean())
    return _straightened(lines, along, across, read)


def _mended(ink: Ink, lines: list[LineReading], read: Read) -> list[LineReading]:
    """Parts of a broken character may look like lines of their own; the networks say which reads better."""

    def joined(parts: list[LineReading]) -> LineReading | None:
        pixels = np.concatenate([line.pixels for line in parts])
        x, y, most = ink.x[pixels], ink.y[pixels], max(len(line.written) for line in parts)
        apart = sum(line.score - LINE_COST for line in parts)
        slack = 1.7 if any(line.score < -0.3 or not line.written for line in parts) else 1.25
        is_close = np.ptp(y) < slack * sum(np.ptp(ink.y[line.pixels]) for line in parts) and np.ptp(x) < (
            1 + most
        ) * np.ptp(y)
        sure = list(map(_sure, parts))
        if not is_close or sorted(sure)[-2] > (most < 2) or sum(sure) > 2 + 6 * (len(parts) == 2):
            return None
        line = read(pixels)
        is_better = (
            line.score - LINE_COST > apart and line.score > -1.2 * len(line.written) and line.dirt < 0.06
        )
        return line if is_better and max(1, max(sure)) <= len(line.written) <= max(1, most) else None

    if 2 < len(lines) <= 8 and (whole := joined(lines)):
        return [whole]
    return _pairwise_joined(lines, lambda *pair: joined(list(pair)))


def _parted(ink: Ink, line: LineReading, across: np.ndarray, read: Read, depth: int = 3) -> list[LineReading]:
    """Lines that touch look like one that reads badly, with little ink along some level inside it."""
    levels, written = across[line.pixels], line.written
    is_poor = sum(each.doubtful for each in written) >= max(1, len(written) / 4)
    if not depth or not is_poor or np.ptp(levels) < max(30, 8 * ink.components.pen()):
        return [line]
    counts, edges = np.histogram(levels, 40)
    counts = np.convolve(counts, [1, 2, 1], "same")
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    valley = 8 + int((counts / peaks)[8:-8].argmin())
    if counts[valley] > 0.4 * peaks[valley]:
        return [line]
    is_above, components = levels < (edges[valley] + edges[valley + 1]) / 2, ink.component[line.pixels]
    shares = np.bincount(components, is_above)[components] / np.bincount(components)[components]
    is_above = np.where(
        np.abs(shares - 0.5) > 0.3, shares > 0.5, is_above
    )  # a mere tip stays with its component
    if is_above.all() or not is_above.any():
        return [line]
    halves = (read(line.pixels[side]) for side in (is_above, ~is_above))
    parts = [part for half in halves for part in _parted(ink, half, across, read, depth - 1)]
    sure, count = list(map(_sure, parts)), sum(len(part.written) for part in parts)
    is_better = (
        min(sure) > 0 and sum(sure) >= max(_sure(line) + 2, count / 2) and merit(parts) > merit([line]) + 1.2
    )
    are_loops = all(each.text in "0O" for part in parts for each in part.written)  # of real 8s
    return parts if is_better and not are_loops else [line]


def _straightened(
    lines: list[LineReading], along: np.ndarray, across: np.ndarray, read: Read
) -> list[LineReading]:
    """A line that wavers falls into several, which overlap in height though nothing stands above anything."""

    def joined(upper: LineReading, lower: LineReading) -> LineReading | None:
        heights = [
            np.median([each.box[3] - each.box[1] for each in line.written] or 0) for line in (upper, lower)
        ]
        overlap = across[upper.pixels].max() - across[lower.pixels].min()
        if min(heights) <= 0.4 * max(heights) or overlap < -0.1 * min(heights):
            return None
        columns = [np.unique(along[line.pixels].astype(int)) for line in (upper, lower)]
        if len(np.intersect1d(columns[0], columns[1])) > 0.35 * min(map(len, columns)):
            return None
        line = read(np.concatenate([upper.pixels, lower.pixels]))
        is_whole = len(line.written) >= sum(not each.doubtful for each in upper.written + lower.written)
        return line if is_whole and merit([line]) > merit([upper, lower]) - 1 else None

    return _pairwise_joined(lines, joined)


def _pairwise_joined(
    lines: list[LineReading], joined: Callable[[LineReading, LineReading], LineReading | None]
) -> list[LineReading]:
    result = lines[:1]
    for line in lines[1:]:
        both = joined(result[-1], line)
        result[-1:] = [both] if both else [result[-1], line]
    return result
