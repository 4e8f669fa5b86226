"""This module holds the types that describe the ink of a picture. `binarisation.py` finds that ink."""

from typing import NamedTuple

import numpy as np

# A long stroke's width is twice its area over its perimeter. Pixel steps lengthen the perimeter a little.
WIDTH_PER_AREA_OVER_PERIMETER = 2.5


class Components(NamedTuple):
    """Each array has one entry for each connected component of the ink.

    Attributes:
        area: The sum of its pixels' values.
        perimeter: The length of its outline.
        tone: How dark it is. The picture's usual ink is 1, and fainter ink is less.
        paper_brightness: How bright the paper under it is. The picture's brightest paper is 1.
        at_border: Whether it touches the picture's border.
    """

    area: np.ndarray
    perimeter: np.ndarray
    tone: np.ndarray
    paper_brightness: np.ndarray
    at_border: np.ndarray

    def weights(self) -> np.ndarray:
        """Returns how much each component counts. Faint ones count far less than their area."""
        return self.area * self.tone**2

    def stroke_widths(self) -> np.ndarray:
        """Returns the width of each component's strokes."""
        return WIDTH_PER_AREA_OVER_PERIMETER * self.area / self.perimeter

    def pen_width(self, chosen: np.ndarray | slice = slice(None)) -> float:
        """Returns the usual width of the chosen components' strokes."""
        weights = self.perimeter[chosen] * self.tone[chosen] ** 2
        return weighted_median(self.stroke_widths()[chosen], weights)


class Ink(NamedTuple):
    """The ink is a list of pixels, sorted by connected component.

    Attributes:
        x: Each pixel's column.
        y: Each pixel's row.
        value: How fully each pixel is inked, up to 1.
        component: The number of each pixel's component.
        starts: The index of each component's first pixel, and then the number of pixels.
        components: The measurements of the components.
        contrast: The whole picture's contrast against its paper, in bytes. It still has rulings and specks.
    """

    x: np.ndarray
    y: np.ndarray
    value: np.ndarray
    component: np.ndarray
    starts: np.ndarray
    components: Components
    contrast: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        """Returns the picture's height and width."""
        return self.contrast.shape

    def weights(self, pixels: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Returns how much each of these pixels counts. Those of faint components count far less."""
        return self.value[pixels] * self.components.tone[self.component[pixels]] ** 2

    def rotate(self, tilt: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns each pixel's position along lines that have this tilt, and its position across them."""
        cos, sin = np.float32(np.cos(tilt)), np.float32(np.sin(tilt))
        return cos * self.x + sin * self.y, cos * self.y - sin * self.x


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """Returns the value that has half of the weight on each side of it."""
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(totals[-1] / 2)]])
