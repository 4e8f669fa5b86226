"""This module measures the connected components of a thresholded picture, and keeps those that are ink.

The others are specks, the edge of the sheet, or a frame around the picture.
"""

import numpy as np

from deltaprop.images.components import connected_components
from deltaprop.images.ink import Components, Ink
from deltaprop.jit.loops import compiled

MIN_AREA = 0.9  # This is in pixels.
MIN_AREA_IN_DOTS = 0.07  # A dot is a square as wide as the pen.
MIN_TONE = 0.22
MIN_TONE_OVER_NOISE = 1.2

# At the edge of the sheet, the paper's brightness jumps within a few pixels.
SHEET_EDGE_REACH = 4
MIN_SHEET_EDGE_JUMP = 20
MIN_SHEET_EDGE_SHARE = 0.25  # The jump must be larger by this share of the brightness.
MAX_SHARE_ON_SHEET_EDGE = 0.8

# A component that hugs the picture's border is a frame or the desk, if there is writing clear of the border.
MAX_SHARE_ON_BORDER = 0.2  # This is a share of its perimeter.
MIN_WRITING_PERIMETER_IN_PENS = 14
MIN_WRITING_PERIMETER_SHARE = 0.1  # This is a share of the longest perimeter.

# These are the rows of the table of measurements, which has a column for each component.
MEASUREMENTS = 6
AREA, PERIMETER, MAX_CONTRAST, MAX_PAPER, BORDER_LENGTH, SHEET_EDGE_PIXELS = range(MEASUREMENTS)


def collect_ink(
    values: np.ndarray, contrast: np.ndarray, paper: np.ndarray, ink_level: int, noise: int
) -> Ink | None:
    """Returns the pixels whose value is above zero, without specks; or None if no ink is left."""
    y, x, starts = connected_components(values > 0)
    if not len(x):
        return None
    sizes = np.diff(starts)
    table = np.zeros((MEASUREMENTS, len(sizes)))
    _measure_components(y, x, starts, values, contrast, paper, table)
    components = Components(
        area=table[AREA],
        perimeter=table[PERIMETER],
        tone=table[MAX_CONTRAST] / ink_level,
        paper_brightness=table[MAX_PAPER] / max(1, paper.max()),
        at_border=table[BORDER_LENGTH] > 0,
    )
    is_ink = _is_ink(components, table, sizes, noise / ink_level)
    if not is_ink.any():
        return None
    if not is_ink.all():
        is_kept = is_ink.repeat(sizes)
        x, y = x[is_kept], y[is_kept]
        sizes = sizes[is_ink]
        starts = np.append(0, sizes.cumsum())
        components = Components(*(measurement[is_ink] for measurement in components))
    numbers = np.arange(len(sizes)).repeat(sizes)
    return Ink(
        x.astype(np.float32), y.astype(np.float32), values[y, x], numbers, starts, components, contrast
    )


def _is_ink(components: Components, table: np.ndarray, sizes: np.ndarray, noise_tone: float) -> np.ndarray:
    """Returns whether each component is ink."""
    pen = components.pen_width()
    is_large = components.area > max(MIN_AREA, MIN_AREA_IN_DOTS * pen**2)
    is_dark = components.tone > max(MIN_TONE_OVER_NOISE * noise_tone, MIN_TONE)
    is_sheet_edge = table[SHEET_EDGE_PIXELS] >= MAX_SHARE_ON_SHEET_EDGE * sizes
    is_ink = is_large & is_dark & ~is_sheet_edge

    perimeter = components.perimeter
    longest_clear_of_border = perimeter[is_ink & ~components.at_border].max(initial=0)
    min_writing = max(MIN_WRITING_PERIMETER_SHARE * perimeter.max(), MIN_WRITING_PERIMETER_IN_PENS * pen)
    if longest_clear_of_border >= min_writing:
        is_ink &= table[BORDER_LENGTH] < MAX_SHARE_ON_BORDER * perimeter
    return is_ink


@compiled
def _measure_components(
    ys: np.ndarray,
    xs: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    contrast: np.ndarray,
    paper: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fills the table of measurements, which must be zero."""
    height, width = values.shape
    for component in range(len(starts) - 1):
        for pixel in range(starts[component], starts[component + 1]):
            y, x = ys[pixel], xs[pixel]
            table[AREA, component] += values[y, x]
            table[MAX_CONTRAST, component] = max(table[MAX_CONTRAST, component], contrast[y, x])
            table[MAX_PAPER, component] = max(table[MAX_PAPER, component], paper[y, x])

            for row, column in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                neighbour = 0.0
                if 0 <= row < height and 0 <= column < width:
                    neighbour = values[row, column]
                else:
                    table[BORDER_LENGTH, component] += 1
                table[PERIMETER, component] += max(0, values[y, x] - neighbour)

            above = float(paper[max(y - SHEET_EDGE_REACH, 0), x])
            below = float(paper[min(y + SHEET_EDGE_REACH, height - 1), x])
            left = float(paper[y, max(x - SHEET_EDGE_REACH, 0)])
            right = float(paper[y, min(x + SHEET_EDGE_REACH, width - 1)])
            jump = max(abs(above - below), abs(left - right))
            if jump > MIN_SHEET_EDGE_JUMP + MIN_SHEET_EDGE_SHARE * paper[y, x]:
                table[SHEET_EDGE_PIXELS, component] += 1
