"""This module groups the ink of a page into lines, by geometry alone.

Components that are tall enough to be characters are linked into chains, from left to right. The strongest
chains become lines, and the remaining components join the nearest line as its fragments and punctuation.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deltaprop.handwriting.tilt import estimate_tilt
from deltaprop.images.components import extents
from deltaprop.images.ink import Ink, weighted_median

# A component is tall enough to be a character if it passes all of these.
MIN_HEIGHT = 7  # This is in pixels.
MIN_HEIGHT_IN_PENS = 2.8
MIN_HEIGHT_IN_OWN_STROKES = 1.7  # A blob is lower than this.

BORDER_WEIGHT = 0.4  # A component at the picture's border counts less, because it may be clutter.
MAX_COMPONENTS_FOR_TILT = 300

# An oversized component may be two lines that touch. It takes a few characters to know the usual height.
MAX_USUAL_HEIGHT = 1.7
MIN_COMPONENTS_FOR_USUAL_HEIGHT = 5
MAX_COMPONENTS_TO_SPLIT = 200

# A component joins a chain that it overlaps in height.
MIN_OVERLAP = 0.4  # This is a share of the lower of the two.
MAX_HEIGHT_RATIO = 2.3
DISTANCE_PENALTY = 0.1  # Of two chains, the nearer one fits better.

# The lengths below are in heights of a line. Distances are up or down from its centre.
MAX_DISTANCE_INSIDE = 0.62
MAX_FRAGMENT_DISTANCE = 1.05
MAX_FRAGMENT_HEIGHT = 2.6
MAX_SPECK_HEIGHT = 0.45
MAX_SPECK_DISTANCE_FROM_END = 1.6
MIN_UNDERLINE_WIDTH = 3.5
MAX_UNDERLINE_PERIMETER = 3.2  # This is in its own widths. The outline of writing is far longer.
# A component at the picture's border must be more like the line than others have to be.
MAX_BORDER_DISTANCE = 0.5
MAX_BORDER_HEIGHT = 1.6
MIN_BORDER_TONE = 0.6  # This is a share of the line's darkest tone.
# Beside something huge at the border, real characters look like specks. But they are many pens tall.
MAX_DWARFED_HEIGHT = 0.25
MIN_DWARFED_HEIGHT_IN_PENS = 6


class Layout(NamedTuple):
    """A layout has the page's tilt in radians, and the indices of each line's pixels, from the top down."""

    tilt: float
    lines: list[np.ndarray]


def find_layout(ink: Ink) -> Layout:
    """Groups the ink into lines. Ink that belongs to no line is left out."""
    one_line = Layout(0.0, [np.arange(len(ink.x))])
    components = ink.components
    if len(components.area) == 1:
        return one_line
    left, right = extents(ink.x, ink.starts)
    top, bottom = extents(ink.y, ink.starts)
    heights = bottom - top
    pen = components.pen_width()
    is_tall = _is_tall(heights, components.stroke_widths(), pen)
    if not is_tall.any():
        return one_line

    weights = heights * np.minimum(components.tone, 1) ** 2 * np.where(components.at_border, BORDER_WEIGHT, 1)
    tall = np.flatnonzero(is_tall)
    voters = tall[np.argsort(-weights[tall])[:MAX_COMPONENTS_FOR_TILT]]
    tilt = estimate_tilt((left + right)[voters] / 2, (top + bottom)[voters] / 2, heights[voters])
    return Layout(tilt, _LevelPage(ink, tilt, pen, weights, is_tall).find_lines())


def _is_tall(heights: np.ndarray, stroke_widths: np.ndarray, pen: float) -> np.ndarray:
    """Returns whether each component is tall enough to be a character."""
    min_heights = np.maximum(MIN_HEIGHT, MIN_HEIGHT_IN_PENS * np.minimum(stroke_widths, pen))
    return (heights >= min_heights) & (heights > MIN_HEIGHT_IN_OWN_STROKES * stroke_widths)


class _Link(NamedTuple):
    """A link is a component of a chain, with the x of its middle and its range in y."""

    component: int
    x: float
    top: float
    bottom: float


@dataclass
class _Chain:
    """A chain is a row of tall components. `top` and `bottom` follow its latest links, so it may drift."""

    top: float
    bottom: float
    links: list[_Link] = field(default_factory=list)
    fragments: list[int] = field(default_factory=list)

    @property
    def members(self) -> list[int]:
        """Returns the components of its links."""
        return [link.component for link in self.links]

    def fit(self, link: _Link) -> float:
        """Returns how well the link would continue this chain, or 0 if it can't."""
        overlap = min(link.bottom, self.bottom) - max(link.top, self.top)
        if overlap <= 0:
            return 0.0
        shorter, taller = sorted((link.bottom - link.top, self.bottom - self.top))
        if overlap <= MIN_OVERLAP * shorter or taller >= MAX_HEIGHT_RATIO * shorter:
            return 0.0
        distance = link.x - self.links[-1].x
        return overlap / taller / (1 + DISTANCE_PENALTY * distance / taller)

    def add(self, link: _Link) -> None:
        """Appends the link, and moves the chain's range halfway towards the link's."""
        self.top = (self.top + link.top) / 2
        self.bottom = (self.bottom + link.bottom) / 2
        self.links.append(link)

    def height(self) -> float:
        """Returns the height of its characters. That is above the median, as some links may be fragments."""
        _, _, tops, bottoms = np.transpose(self.links)
        return np.sort(bottoms - tops)[3 * len(self.links) // 4]

    def centre(self, x: np.ndarray) -> np.ndarray:
        """Returns the y of its centre at each x. It is a smooth mean, in which tall links count most."""
        _, link_x, tops, bottoms = np.transpose(self.links)
        heights = bottoms - tops
        distances = np.abs(np.subtract.outer(link_x, link_x))
        weights = np.exp(-distances / (2 * heights.max())) * heights**2
        return np.interp(x, link_x, weights @ (tops + bottoms) / (2 * weights.sum(axis=1)))


class _LevelPage:
    """This is a page's ink, rotated so that its lines are level.

    Most arrays have one entry for each component.
    """

    def __init__(self, ink: Ink, tilt: float, pen: float, weights: np.ndarray, is_tall: np.ndarray) -> None:
        self._ink = ink
        self._pen = pen
        self._weights = weights
        self._is_tall = is_tall
        pixel_x, self._pixel_y = ink.rotate(tilt)
        self._left, self._right = extents(pixel_x, ink.starts)
        self._top, self._bottom = extents(self._pixel_y, ink.starts)
        self._x = (self._left + self._right) / 2
        self._heights = self._bottom - self._top
        self._is_oversized = np.zeros_like(is_tall)
        if np.count_nonzero(is_tall) >= MIN_COMPONENTS_FOR_USUAL_HEIGHT:
            usual_height = weighted_median(self._heights[is_tall], weights[is_tall])
            self._is_oversized = self._heights > MAX_USUAL_HEIGHT * usual_height

    def find_lines(self) -> list[np.ndarray]:
        """Returns the indices of each line's pixels, from the top line down."""
        # Components that are oversized or at the border are chained apart, so they can't lead a line astray.
        at_border = self._ink.components.at_border
        chains = []
        for has_place in (~at_border, at_border):
            for has_size in (~self._is_oversized, self._is_oversized):
                chains += self._link_chains(np.flatnonzero(self._is_tall & has_place & has_size))
        lines = self._choose_lines(chains)

        no_line = len(lines)
        component_lines = np.full(len(self._x), no_line)
        for number, line in enumerate(lines):
            component_lines[line.members + line.fragments] = number
        pixel_lines = component_lines[self._ink.component]
        self._split_touching_lines(lines, pixel_lines)

        order = pixel_lines.argsort(kind="stable")
        ends = pixel_lines[order].searchsorted(np.arange(len(lines)), side="right")
        line_pixels = [pixels for pixels in np.split(order, ends)[:no_line] if len(pixels)]
        return sorted(line_pixels, key=lambda pixels: self._pixel_y[pixels].mean())

    def _link_chains(self, components: np.ndarray) -> list[_Chain]:
        """Goes from left to right, and adds each component to the chain it fits best, or to a new one."""
        chains: list[_Chain] = []
        for component in components[self._x[components].argsort()].tolist():
            top, bottom = float(self._top[component]), float(self._bottom[component])
            link = _Link(component, float(self._x[component]), top, bottom)
            fits = [chain.fit(link) for chain in chains]
            if any(fits):
                chain = chains[fits.index(max(fits))]
            else:
                chain = _Chain(top, bottom)
                chains.append(chain)
            chain.add(link)
        return chains

    def _choose_lines(self, chains: list[_Chain]) -> list[_Chain]:
        """Returns the chains that are lines. One that lies inside a stronger line is only its fragments."""
        lines: list[_Chain] = []
        fragments = np.flatnonzero(~self._is_tall).tolist()
        nearest_line = np.zeros(len(self._x), int)
        nearest_distance = np.full(len(self._x), np.inf)
        for chain in sorted(chains, key=lambda chain: -self._weights[chain.members].sum()):
            weights = self._weights[chain.members]
            is_inside_a_line = nearest_distance[chain.members] < MAX_DISTANCE_INSIDE
            if weights[is_inside_a_line].sum() > weights.sum() / 2:
                # Its small members at the ends go along, though alone they would pass for specks.
                host = lines[nearest_line[chain.members][is_inside_a_line][0]]
                if not self._ink.components.at_border[chain.members[0]]:
                    host.fragments += chain.members
                fragments += chain.members
                continue
            distances = self._distances_from(chain)
            nearest_line[distances < nearest_distance] = len(lines)
            nearest_distance = np.minimum(nearest_distance, distances)
            lines.append(chain)
        for component in fragments:
            if nearest_distance[component] < MAX_FRAGMENT_DISTANCE:
                lines[nearest_line[component]].fragments.append(component)
        return lines

    def _distances_from(self, line: _Chain) -> np.ndarray:
        """Returns each component's distance from the line, or infinity if it can't belong to that line."""
        components = self._ink.components
        members = line.members
        line_height = line.height()
        heights = self._heights / line_height
        widths = (self._right - self._left) / line_height
        distances = np.abs((self._top + self._bottom) / 2 - line.centre(self._x)) / line_height
        before_start = self._left[members].min() - self._right
        after_end = self._left - self._right[members].max()

        is_plain = components.perimeter < MAX_UNDERLINE_PERIMETER * widths * line_height
        is_underline = is_plain & (widths > MIN_UNDERLINE_WIDTH)
        is_far_beyond_ends = np.maximum(before_start, after_end) > MAX_SPECK_DISTANCE_FROM_END * line_height
        is_far_speck = is_far_beyond_ends & (heights < MAX_SPECK_HEIGHT)
        is_excluded = is_underline | is_far_speck | (heights > MAX_FRAGMENT_HEIGHT)
        if components.at_border[members].all():
            is_many_pens_tall = heights * line_height > MIN_DWARFED_HEIGHT_IN_PENS * self._pen
            is_excluded |= is_many_pens_tall & (heights < MAX_DWARFED_HEIGHT)
        else:
            is_faint = components.tone < MIN_BORDER_TONE * components.tone[members].max()
            is_unlike_line = is_faint | (distances > MAX_BORDER_DISTANCE) | (heights > MAX_BORDER_HEIGHT)
            is_excluded |= components.at_border & is_unlike_line
        return np.where(is_excluded, np.inf, distances)

    def _split_touching_lines(self, lines: list[_Chain], pixel_lines: np.ndarray) -> None:
        """Shares out each oversized component that spans two lines. Each pixel goes to the nearer one."""
        usual_lines = [
            number
            for number, line in enumerate(lines)
            if len(line.links) > 1 and not self._is_oversized[line.links[0].component]
        ]
        if len(usual_lines) < 2:
            return
        for component in np.flatnonzero(self._is_oversized & ~self._ink.components.at_border)[
            :MAX_COMPONENTS_TO_SPLIT
        ]:
            centres = np.array([lines[number].centre(self._x[component]) for number in usual_lines])
            is_spanned = (self._top[component] < centres) & (centres < self._bottom[component])
            if np.count_nonzero(is_spanned) == 2:
                pixels = slice(self._ink.starts[component], self._ink.starts[component + 1])
                nearer = np.abs(self._pixel_y[pixels, None] - centres[is_spanned]).argmin(axis=1)
                pixel_lines[pixels] = np.array(usual_lines)[is_spanned][nearer]
