"""A line of ink in pieces. Each run of pieces is a candidate character, named by its first and its stop."""

import numpy as np

from deltaprop.handwriting.context_features import SETTING, describe
from deltaprop.handwriting.cuts import cut
from deltaprop.images.components import connected_components, extents
from deltaprop.images.glyphs import Glyphs
from deltaprop.images.ink import Ink
from deltaprop.images.strips import HEIGHT, INKED, glyphs_of, strip_of

MOST_PIECES = 14
WIDEST, WIDEST_CUT, WIDEST_GAP = 2.1, 1.6, 0.55  # of a candidate, in heights


class Segments:
    """Methods take `chosen`: the positions of some candidates."""

    def __init__(self, ink: Ink, pixels: np.ndarray, tilt: float) -> None:
        self.strip = strip = strip_of(ink, pixels, tilt)
        y, x, starts = connected_components(strip.pixels > INKED)
        self.count, self.firsts, self.stops = 0, y[:0], y[:0]
        if not len(x):
            return
        piece_of, facts = np.empty_like(x), np.zeros((len(starts) + len(x) // 8, 4))
        count = cut(strip.pixels, y, x, starts, HEIGHT, HEIGHT * strip.pen, piece_of, facts)
        sizes = np.bincount(piece_of, minlength=count)
        order = facts[:count, 0].argsort(kind="stable")
        in_order = order.argsort()[piece_of].argsort(kind="stable")
        order, x, y = order[sizes[order] > 0], x[in_order], y[in_order]
        self.count, self.starts = len(order), np.append(0, sizes[order].cumsum())
        self.points = np.array([x, y, strip.pixels[y, x]], np.float32)
        self.in_picture = (
            np.einsum("ij,jk", strip.to_picture[:, :2], self.points[:2]) + strip.to_picture[:, 2:]
        )
        (left, right), (top, bottom) = extents(x, self.starts), extents(y, self.starts)
        _, components, self.cut_before, self.cut_after = facts[order].T
        self._table = np.array(
            [left, top, right, bottom, self.cut_before, self.cut_after, self._tones(ink, pixels)]
        ).T.copy()
        self.firsts, self.stops = self._candidates(left.tolist(), right.tolist(), components.tolist())
        self.is_uncut = self.cut_before[self.firsts] + self.cut_after[self.stops - 1] == 0

    def _tones(self, ink: Ink, pixels: np.ndarray) -> np.ndarray:
        """How dark each piece's ink is, with 1 for the line's darkest."""
        some = pixels[:: 1 + len(pixels) // 2000]
        tones = ink.components.tone[ink.component[some]]
        tones /= 0.85 * tones.max()
        if tones.min() >= 1 or self.count > 2000:
            return np.ones(self.count)
        x, y = self.in_picture[:, self.starts[:-1], None].astype(np.float32)
        return np.minimum(tones[(np.abs(x - ink.x[some]) + np.abs(y - ink.y[some])).argmin(axis=1)], 1)

    def _candidates(
        self, lefts: list[int], rights: list[int], components: list[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """In order. Uncut ink may be of any width, as a scribble is."""
        pairs, before, after = [], self.cut_before.tolist(), self.cut_after.tolist()
        for first in range(self.count):
            left, right = lefts[first], rights[first]
            for last in range(first, self.count):
                gap, left, right = lefts[last] - right, min(left, lefts[last]), max(right, rights[last])
                width = (right - left) / HEIGHT if last - first < MOST_PIECES else np.inf
                if gap > WIDEST_GAP * HEIGHT or (
                    width > WIDEST
                    and last > first
                    and (before[first] or components[last] != components[first])
                ):
                    break
                if width <= WIDEST_CUT or first == last or not before[first] + after[last]:
                    pairs.append((first, last + 1))
        if max(rights) < WIDEST * HEIGHT and (0, self.count) not in pairs:
            pairs = sorted([*pairs, (0, self.count)])
        firsts, stops = np.array(pairs, np.int64).T.copy()
        return firsts, stops

    def boxes(self, chosen: np.ndarray) -> np.ndarray:
        """Left, top, right and bottom, in the strip."""
        ends, signs = np.array([self.firsts[chosen], self.stops[chosen]]).T.ravel(), [-1, -1, 1, 1]
        sides = self._table[np.arange(self.count + 1) % self.count, :4] * signs
        boxes: np.ndarray = np.maximum.reduceat(sides, ends)[::2] * signs
        return boxes

    def gaps(self) -> np.ndarray:
        """Before each piece and after the last, in heights: the empty width, or the overlap if negative."""
        rights = np.maximum.accumulate(self._table[:, 2])
        lefts = np.minimum.accumulate(self._table[::-1, 0])[::-1]
        return np.concatenate([[0], lefts[1:] - rights[:-1], [0]]) / HEIGHT

    def glyphs(self, chosen: np.ndarray) -> np.ndarray:
        x, y, value = self.points
        return glyphs_of(
            x, y, value, self.starts[self.firsts[chosen]], self.starts[self.stops[chosen]], self.strip.pen
        )

    def describe(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their glyphs; the glyphs' features; and their settings."""
        glyphs, settings = self.glyphs(chosen), np.zeros((len(chosen), SETTING), np.float32)
        describe(
            self.points,
            self.starts,
            self._table,
            HEIGHT,
            self.strip.pen,
            self.firsts[chosen],
            self.stops[chosen],
            settings,
        )
        return glyphs, Glyphs(glyphs).features(np.arange(len(chosen))), settings
