"""This module cuts a line of ink into segments, and lists the candidates for its characters.

There are more segments than characters, so that each character is some run of neighbouring segments. Every
run that is narrow enough is a candidate.
"""

from typing import NamedTuple

import numpy as np

from deltaprop.handwriting import cuts
from deltaprop.handwriting.context_features import CONTEXT_FEATURES, fill_context_features
from deltaprop.images.components import connected_components, extents
from deltaprop.images.glyphs import Glyphs
from deltaprop.images.ink import Ink
from deltaprop.images.strips import HEIGHT, INK_THRESHOLD, draw_glyphs, draw_strip

# A candidate keeps within these limits. Lengths are in heights of the writing.
MAX_SEGMENTS = 14
MAX_WIDTH = 2.1
MAX_WIDTH_IF_CUT = 1.6
MAX_GAP = 0.55

FULL_TONE = 0.85  # Ink that has this share of the line's darkest tone counts as fully dark.
TONE_SAMPLES = 2000  # With more pixels they are sampled, and with more segments the tones are left out.


class Description(NamedTuple):
    """A description has a row for each candidate: its glyph, the glyph's features, and its context's."""

    glyphs: np.ndarray
    features: np.ndarray
    context: np.ndarray


class Segments:
    """These are the segments of one line, from left to right, and the candidates that they make.

    Attributes:
        strip: The line, drawn level and at the standard height.
        count: The number of segments. If it is 0, the attributes below don't exist.
        points: The strip's inked points, sorted by segment. Its three rows are x, y and value.
        picture_points: The x and y of the same points in the picture.
        starts: The index of each segment's first point, and then the number of points.
        cut_before: The cost of the cut on each segment's left, or 0 if no ink was cut there.
        cut_after: The same, on its right.
        firsts: Each candidate's first segment, in ascending order.
        stops: The segment after each candidate's last.
        is_uncut: Whether each candidate can be lifted out without cutting any ink.
    """

    def __init__(self, ink: Ink, pixels: np.ndarray, tilt: float) -> None:
        self.strip = draw_strip(ink, pixels, tilt)
        self.count = 0
        y, x, component_starts = connected_components(self.strip.pixels > INK_THRESHOLD)
        if not len(x):
            return

        segment_numbers = np.empty_like(x)
        max_segments = len(component_starts) + len(x) // 8  # Each cut needs far more than 8 points of ink.
        table = np.zeros((max_segments, cuts.CUT_COLUMNS))
        stroke_ink = HEIGHT * self.strip.pen
        count = cuts.cut_components(
            self.strip.pixels, y, x, component_starts, HEIGHT, stroke_ink, segment_numbers, table
        )

        # Sort the segments and their points from left to right, and drop any empty segment.
        sizes = np.bincount(segment_numbers, minlength=count)
        order = table[:count, cuts.POSITION].argsort(kind="stable")
        ranks = order.argsort()  # This gives each segment's place in that order.
        point_order = ranks[segment_numbers].argsort(kind="stable")
        x, y = x[point_order], y[point_order]
        order = order[sizes[order] > 0]
        self.count = len(order)
        self.starts = np.append(0, sizes[order].cumsum())
        self.cut_before = table[order, cuts.COST_BEFORE]
        self.cut_after = table[order, cuts.COST_AFTER]
        self._components = table[order, cuts.COMPONENT]

        self.points = np.array([x, y, self.strip.pixels[y, x]], np.float32)
        matrix, offset = self.strip.to_picture[:, :2], self.strip.to_picture[:, 2:]
        self.picture_points = np.einsum("ij,jk", matrix, self.points[:2]) + offset
        self._left, self._right = extents(x, self.starts)
        top, bottom = extents(y, self.starts)
        # `context_features.py` names the columns of this table.
        self._table = np.column_stack(
            [self._left, top, self._right, bottom, self.cut_before, self.cut_after, self._tones(ink, pixels)]
        )

        self.firsts, self.stops = np.array(self._list_candidates(), np.int64).T.copy()
        self.is_uncut = (self.cut_before[self.firsts] == 0) & (self.cut_after[self.stops - 1] == 0)

    def describe(self, candidates: np.ndarray) -> Description:
        """Returns what the networks are shown of these candidates."""
        firsts, stops = self.firsts[candidates], self.stops[candidates]
        pen = self.strip.pen
        glyphs = draw_glyphs(self.points, self.starts[firsts], self.starts[stops], pen)
        features = Glyphs(glyphs).features(np.arange(len(candidates)))
        context = np.zeros((len(candidates), CONTEXT_FEATURES), np.float32)
        fill_context_features(self.points, self.starts, self._table, HEIGHT, pen, firsts, stops, context)
        return Description(glyphs, features, context)

    def is_whole_line(self, candidates: np.ndarray) -> np.ndarray:
        """Returns whether each of these candidates holds all of the line's ink."""
        return self.stops[candidates] - self.firsts[candidates] == self.count

    def boxes(self, candidates: np.ndarray) -> np.ndarray:
        """Returns a row for each of these candidates: its left, top, right and bottom in the strip."""
        # `reduceat` reduces from each bound to the next, so every second result is a candidate's.
        bounds = np.column_stack([self.firsts[candidates], self.stops[candidates]]).ravel()
        padded = np.concatenate([self._table, self._table[:1]])  # A stop may lie past the last segment.
        left_and_top = np.minimum.reduceat(padded[:, 0:2], bounds)[::2]
        right_and_bottom = np.maximum.reduceat(padded[:, 2:4], bounds)[::2]
        return np.hstack([left_and_top, right_and_bottom])

    def picture_box(self, candidate: int) -> tuple[float, float, float, float]:
        """Returns a candidate's left, top, right and bottom in the picture that the ink came from."""
        start, stop = self.starts[self.firsts[candidate]], self.starts[self.stops[candidate]]
        points = self.picture_points[:, start:stop]
        left, top = points.min(axis=1).tolist()
        right, bottom = (points.max(axis=1) + 1).tolist()
        return left, top, right, bottom

    def point_share(self, candidates: np.ndarray) -> float:
        """Returns the share of the line's points that these candidates hold."""
        sizes = self.starts[self.stops[candidates]] - self.starts[self.firsts[candidates]]
        return sizes.sum() / self.starts[-1]

    def gaps(self) -> np.ndarray:
        """Returns the empty width before each segment and after the last, in heights. Overlap is negative."""
        right_of_earlier = np.maximum.accumulate(self._right)
        left_of_later = np.minimum.accumulate(self._left[::-1])[::-1]
        return np.concatenate([[0], left_of_later[1:] - right_of_earlier[:-1], [0]]) / HEIGHT

    def _tones(self, ink: Ink, pixels: np.ndarray) -> np.ndarray:
        """Returns how dark each segment is, up to 1. It looks that up at the nearest pixel of the ink."""
        sample = pixels[:: 1 + len(pixels) // TONE_SAMPLES]
        tones = ink.components.tone[ink.component[sample]]
        tones /= FULL_TONE * tones.max()
        if tones.min() >= 1 or self.count > TONE_SAMPLES:
            return np.ones(self.count)
        x, y = self.picture_points[:, self.starts[:-1], None].astype(np.float32)
        distances = np.abs(x - ink.x[sample]) + np.abs(y - ink.y[sample])
        return np.minimum(tones[distances.argmin(axis=1)], 1)

    def _list_candidates(self) -> list[tuple[int, int]]:
        """Returns the first segment and the stop of each candidate, in order."""
        # Python's lists are quicker than arrays in a loop like this.
        lefts, rights = self._left.tolist(), self._right.tolist()
        cut_before, cut_after = self.cut_before.tolist(), self.cut_after.tolist()
        components = self._components.tolist()
        candidates = []
        for first in range(self.count):
            candidates.append((first, first + 1))
            left, right = lefts[first], rights[first]
            for last in range(first + 1, self.count):
                if lefts[last] - right > MAX_GAP * HEIGHT:
                    break
                left, right = min(left, lefts[last]), max(right, rights[last])
                has_too_many_segments = last - first >= MAX_SEGMENTS
                width = np.inf if has_too_many_segments else (right - left) / HEIGHT
                # One whole component may be of any width, as a scribble is.
                may_be_whole_component = not cut_before[first] and components[last] == components[first]
                if width > MAX_WIDTH and not may_be_whole_component:
                    break
                is_uncut = not cut_before[first] and not cut_after[last]
                if is_uncut or width <= MAX_WIDTH_IF_CUT:
                    candidates.append((first, last + 1))
        # A short line may be one character, however broken it is.
        whole_line = (0, self.count)
        if max(rights) < MAX_WIDTH * HEIGHT and whole_line not in candidates:
            candidates = sorted([*candidates, whole_line])
        return candidates
