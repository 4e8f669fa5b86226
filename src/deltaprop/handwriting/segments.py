"""This module finds the characters of a script that the shipped networks don't know.

The line is cut into more segments than it has characters, and each run of neighbouring segments is a
candidate. A character is taken to be about as wide as the line is tall. Lengths are in heights of the line.
"""

import numpy as np

from deltaprop.handwriting.line_ink import CharacterInks, LineInk
from deltaprop.images.components import extents
from deltaprop.images.strips import HEIGHT

MAX_UNCUT_WIDTH = 1.3  # A wider component is cut where it has least ink.
MIN_CUT_DISTANCE = 0.3
MAX_SEGMENTS = 14  # A candidate keeps within this and the next.
MAX_CANDIDATE_WIDTH = 2.1

# A candidate's probability of being one character is exp(-cost).
CHARACTER_COST = 0.1
CUT_COST = 1.5
OVERLAP_COST = 5  # This cost and those below are for each height by which a limit is passed.
MIN_SIZE, TOO_SMALL_COST = 0.55, 12
MIN_WIDTH, TOO_NARROW_COST = 0.5, 2
MAX_WIDTH, TOO_WIDE_COST = 1.3, 10
TOO_WIDE_COST_ALONE = 4  # It is lower for all the ink of a line, which is often one wide character.
MAX_INNER_GAP, INNER_GAP_COST = 0.4, 6


class Segments:
    """These are the segments of one line, from left to right, and the candidates that they make.

    Attributes:
        firsts: Each candidate's first segment, in ascending order.
        stops: The segment after each candidate's last.
    """

    def __init__(self, line: LineInk) -> None:
        self._strip = line.strip
        numbers, components = _cut_wide_components(line)
        sizes = np.bincount(numbers)
        order = (np.bincount(numbers, line.points[0]) / sizes).argsort()
        ranks = order.argsort()  # This gives each segment's place in that order.
        self._points = line.points[:, ranks[numbers].argsort(kind="stable")]
        self._starts = np.append(0, sizes[order].cumsum())
        self._is_cut_before = np.concatenate([[False], np.diff(components[order]) == 0, [False]])
        self._left, self._right = extents(self._points[0], self._starts)
        self.firsts, self.stops = np.array(self._list_candidates(), np.int64).T

    def inks(self, candidates: np.ndarray | slice = slice(None)) -> CharacterInks:
        """Returns the points of some candidates, or of all."""
        starts, stops = self._starts[self.firsts[candidates]], self._starts[self.stops[candidates]]
        return CharacterInks(self._strip, self._points, starts, stops, places=self._points[:2, starts])

    def shape_costs(self, widths: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Returns how unlike one character each candidate is. A size is the longer side of its box."""
        right_of_earlier = np.maximum.accumulate(self._right)
        left_of_later = np.minimum.accumulate(self._left[::-1])[::-1]
        gaps = np.concatenate([[0], left_of_later[1:] - right_of_earlier[:-1], [0]]) / HEIGHT
        spans = list(zip(self.firsts, self.stops, strict=True))
        inner_gaps = np.array([gaps[first + 1 : stop].max(initial=0) for first, stop in spans])
        boundary_costs = CUT_COST * self._is_cut_before + OVERLAP_COST * np.maximum(0, -gaps)
        is_whole_line = self.stops - self.firsts == len(self._left)

        costs = CHARACTER_COST + boundary_costs[self.firsts] + boundary_costs[self.stops]
        costs += TOO_SMALL_COST * np.maximum(0, MIN_SIZE - sizes)
        costs += TOO_NARROW_COST * np.maximum(0, MIN_WIDTH - widths)
        costs += np.where(is_whole_line, TOO_WIDE_COST_ALONE, TOO_WIDE_COST) * np.maximum(
            0, widths - MAX_WIDTH
        )
        costs += INNER_GAP_COST * np.maximum(0, inner_gaps - MAX_INNER_GAP)
        return costs

    def _list_candidates(self) -> list[tuple[int, int]]:
        """Returns the first segment and the stop of each candidate, in order."""
        count = len(self._left)
        spans = {(first, first + 1) for first in range(count)}
        for first in range(count):
            for stop in range(first + 2, min(first + MAX_SEGMENTS, count) + 1):
                if (
                    self._right[first:stop].max() - self._left[first:stop].min()
                    <= MAX_CANDIDATE_WIDTH * HEIGHT
                ):
                    spans.add((first, stop))
        if self._right.max() < MAX_CANDIDATE_WIDTH * HEIGHT:  # A short line may be one very broken character.
            spans.add((0, count))
        return sorted(spans)


def _cut_wide_components(line: LineInk) -> tuple[np.ndarray, np.ndarray]:
    """Returns the segment of each of the line's points, and the component of each segment."""
    numbers = np.zeros(line.points.shape[1], np.int64)
    components: list[int] = []
    for component in range(len(line.starts) - 1):
        points = slice(line.starts[component], line.starts[component + 1])
        x = line.points[0, points].astype(np.int64)
        x -= x.min()
        cuts = _thinnest_columns(np.bincount(x)) if x.max() > MAX_UNCUT_WIDTH * HEIGHT else []
        numbers[points] = len(components) + np.searchsorted(cuts, x)
        components += [component] * (len(cuts) + 1)
    return numbers, np.array(components)


def _thinnest_columns(column_ink: np.ndarray) -> list[int]:
    """Returns the columns to cut at. Those with least ink go first, and keep others from coming near."""
    distance = round(MIN_CUT_DISTANCE * HEIGHT)
    is_free = np.zeros(len(column_ink), bool)
    is_free[distance:-distance] = True
    cuts = []
    for column in column_ink.argsort(kind="stable").tolist():
        if is_free[column]:
            cuts.append(column)
            is_free[column - distance : column + distance] = False
    return sorted(cuts)
