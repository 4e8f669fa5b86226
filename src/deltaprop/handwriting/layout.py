"""Which ink belongs to which line of writing."""

from dataclasses import dataclass, field

import numpy as np

from deltaprop.images.components import extents
from deltaprop.images.ink import Ink, weighted_median

TILTS = np.radians(np.arange(-32, 33, 2))
ALIKE = 2.3  # the greatest ratio between the heights of neighbours in a line
NEIGHBOURS = 5
MOST_FOR_TILT = 300


@dataclass
class _Chain:
    """`top` and `bottom` are those of the latest members, so that a line may drift."""

    top: float
    bottom: float
    members: list[int] = field(default_factory=list)
    track: list[tuple[float, float, float]] = field(default_factory=list)  # middle, top and bottom
    guests: list[int] = field(default_factory=list)

    def band(self, middles: np.ndarray) -> tuple[np.ndarray, float]:
        """Its centre there, and its height. Some members may be fragments."""
        at, tops, bottoms = np.transpose(self.track)
        heights = bottoms - tops
        near = np.exp(-np.abs(np.subtract.outer(at, at)) / (2 * heights.max())) * heights**2
        return np.interp(middles, at, near @ (tops + bottoms) / (2 * near.sum(axis=1))), np.sort(heights)[
            3 * len(at) // 4
        ]


def _tilt(x: np.ndarray, y: np.ndarray, heights: np.ndarray) -> float:
    """The direction in which most components have near neighbours of their own size."""
    if len(x) < 3:
        return 0.0
    sizes = np.maximum.outer(heights, heights)
    dx, dy = np.subtract.outer(x, x) / sizes, np.subtract.outer(y, y) / sizes
    distances = np.hypot(dx, dy)
    distances[(np.minimum.outer(heights, heights) < sizes / 1.7) | (np.abs(dy) >= 0.8 * np.abs(dx))] = np.inf
    near = distances <= np.minimum(np.sort(distances, axis=1)[:, :NEIGHBOURS][:, -1:], 8)
    aside = np.outer(np.cos(TILTS), dy[near]) - np.outer(np.sin(TILTS), dx[near])
    votes = np.exp(-((aside / 0.25) ** 2)) @ (1 / (1 + 0.15 * distances[near])) - 6 * TILTS**2
    return float(TILTS[votes.argmax()])


def _sweep(components: np.ndarray, middle: np.ndarray, top: np.ndarray, bottom: np.ndarray) -> list[_Chain]:
    """From left to right, each component joins the line that it overlaps best."""
    lines: list[_Chain] = []
    components = components[middle[components].argsort()]
    for component, at, high, low in zip(
        *(each.tolist() for each in (components, middle[components], top[components], bottom[components])),
        strict=True,
    ):
        best, best_fit = None, 0.0
        for line in lines:
            overlap = min(low, line.bottom) - max(high, line.top)
            if overlap > 0:
                lesser, greater = sorted((low - high, line.bottom - line.top))
                fit = overlap / greater / (1 + 0.1 * (at - line.track[-1][0]) / greater)
                if overlap > 0.4 * lesser and greater < ALIKE * lesser and fit > best_fit:
                    best, best_fit = line, fit
        if best is None:
            lines.append(best := _Chain(high, low))
        best.top, best.bottom = (best.top + high) / 2, (best.bottom + low) / 2
        best.members.append(component)
        best.track.append((at, high, low))
    return lines


class Layout:
    """`lines` holds the positions of each line's pixels in the ink, from the top line down."""

    def __init__(self, ink: Ink) -> None:
        self.tilt, self.lines = 0.0, [np.arange(len(ink.x))]
        count = len(ink.components.area)
        if count == 1:
            return
        self._ink, starts = ink, ink.starts
        (left, right), (top, bottom) = extents(ink.x, starts), extents(ink.y, starts)
        self._pen, pens = ink.components.pen(), 2.5 * ink.components.area / ink.components.rim
        self._weight = (
            (bottom - top)
            * np.minimum(ink.components.tone, 1) ** 2
            * np.where(ink.components.at_border, 0.4, 1)
        )
        is_tall = (bottom - top >= np.maximum(7, 2.8 * np.minimum(pens, self._pen))) & (
            bottom - top > 1.7 * pens
        )
        if not is_tall.any():
            return
        tall = np.flatnonzero(is_tall)
        few = tall[np.argsort(-self._weight[tall])[:MOST_FOR_TILT]]
        self.tilt = _tilt((left + right)[few] / 2, (top + bottom)[few] / 2, (bottom - top)[few])
        cos, sin = np.float32(np.cos(self.tilt)), np.float32(np.sin(self.tilt))
        self._along, self._across = cos * ink.x + sin * ink.y, cos * ink.y - sin * ink.x
        self._left, self._right = extents(self._along, starts)
        self._top, self._bottom = extents(self._across, starts)
        self._middle, heights = (self._left + self._right) / 2, self._bottom - self._top

        usual = weighted_median(heights[tall], self._weight[tall])
        is_outsize = (heights > 1.7 * usual) & (len(tall) > 4)
        sorts = is_outsize + 2 * ink.components.at_border
        swept = [
            line
            for sort in range(4)
            for line in _sweep(
                np.flatnonzero(is_tall & (sorts == sort)), self._middle, self._top, self._bottom
            )
        ]
        self.lines = self._gather(self._settle(swept, np.flatnonzero(~is_tall)), is_outsize)

    def _settle(self, swept: list[_Chain], small: np.ndarray) -> list[_Chain]:
        """A line that lies within a stronger one is only that one's fragments and punctuation."""
        lines: list[_Chain] = []
        count, strays = len(self._middle), [small]
        best, homes = np.full(count, np.inf), np.zeros(count, int)
        for line in sorted(swept, key=lambda line: -self._weight[line.members].sum()):
            members = np.array(line.members)
            if self._weight[members] @ (best[members] < 0.62) > self._weight[members].sum() / 2:
                strays.append(members)
                continue
            distances = self._distances(line)
            homes[distances < best], best = len(lines), np.minimum(best, distances)
            lines.append(line)
        for component in np.concatenate(strays).tolist():
            if best[component] < 1.05:
                lines[homes[component]].guests.append(component)
        return lines

    def _distances(self, line: _Chain) -> np.ndarray:
        """Of each component from the line's middle, in its heights; infinite for one that can't belong to it."""
        (centre, size), components = line.band(self._middle), self._ink.components
        heights, widths = (self._bottom - self._top) / size, (self._right - self._left) / size
        distances = np.abs((self._top + self._bottom) / 2 - centre) / size
        beyond = np.maximum(
            self._left[line.members].min() - self._right, self._left - self._right[line.members].max()
        )
        is_rule = (widths > 3.5) & (components.rim < 3.2 * widths * size)
        is_apart = is_rule | (heights > 2.6) | ((heights < 0.45) & (beyond > 1.6 * size))
        if components.at_border[line.members].all():  # it may be something large that lies beside the writing
            is_apart |= (heights < 0.25) & (heights * size > 6 * self._pen)
        else:
            is_unlike = (
                (distances > 0.5)
                | (heights > 1.6)
                | (components.tone < 0.6 * components.tone[line.members].max())
            )
            is_apart |= components.at_border & is_unlike
        return np.where(is_apart, np.inf, distances)

    def _gather(self, lines: list[_Chain], is_outsize: np.ndarray) -> list[np.ndarray]:
        homes = np.full(len(self._middle), len(lines))
        for number, line in enumerate(lines):
            homes[line.members + line.guests] = number
        of_pixel = homes[self._ink.component]
        long = [
            number
            for number, line in enumerate(lines)
            if len(line.members) > 1 and not is_outsize[line.members[0]]
        ]
        for component in (
            np.flatnonzero(is_outsize)[:200] if len(long) > 1 else ()
        ):  # it may be two lines that touch
            centres = np.array([lines[number].band(self._middle[component])[0] for number in long])
            is_spanned = (self._top[component] < centres) & (centres < self._bottom[component])
            if is_spanned.sum() == 2:
                (pixels,) = np.nonzero(self._ink.component == component)
                nearest = np.abs(self._across[pixels, None] - centres[is_spanned]).argmin(axis=1)
                of_pixel[pixels] = np.array(long)[is_spanned][nearest]
        order = of_pixel.argsort(kind="stable")
        found = np.split(order, of_pixel[order].searchsorted(np.arange(1, len(lines) + 1)))[:-1]
        return sorted(filter(len, found), key=lambda pixels: self._across[pixels].mean())
