"""This module traces the lines of a flattened grid. `grid_erasing.py` then erases them.

Paper bends and hands wobble, so a line is a curve. Every line here runs across its plane, and is an array
with the line's y for each x. Lines that run down are found in the transposed plane.
"""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from deltaprop.jit.loops import compiled

HALF = 127  # A wall's pixels are 255.
BLOCK = 6  # A line rises or falls by at most one pixel in this many.
STEP_COST = 0.15  # A block that is fully on a wall gains 1.

# These are shares of a path's length.
MIN_COVERAGE = 0.25  # A path that is on a wall for less isn't even a candidate.
MIN_LEAD = 0.45  # A line is on a wall for this much more than it is inside of cells.
MAX_INSIDE_SHORT_LINE = 0.02

MIN_WALL_COVERAGE = 0.8  # A wall is drawn if it is this complete.
MAX_MISSING_COVERAGE = 0.7  # Writing may cover this much of a missing wall's place.
MAX_MISSING_CONTRAST = 0.2  # This is a share of the contrast of the wall's line.
MIN_DRAWN_SHARE = 0.4  # A row of cells needs this share of the walls across it.

# These are shares of a usual cell's shorter side.
MIN_LINE_DISTANCE = 0.2
MIN_SHORT_LINE = 2.5  # A line that crosses only a part of the grid must be unbroken for so long.
WALL_WIDTH = 0.25
MIN_BAND = 0.4  # A narrower band is the inside of a double line.
MIN_OPEN_BAND = 0.6  # Lines that run on so far, with no frame to end them, have cells between them.


class Rules(NamedTuple):
    """These are the lines of a grid in one direction.

    Attributes:
        lines: The drawn lines.
        bands: The upper and the lower edge of each row of cells.
    """

    lines: list[np.ndarray]
    bands: list[tuple[np.ndarray, np.ndarray]]

    @property
    def is_framed(self) -> bool:
        """Returns whether the first and the last row end at a drawn line."""
        return self.bands[0][0][0] >= self.lines[0][0] and self.bands[-1][1][0] <= self.lines[-1][0]


def trace_grid(walls: np.ndarray, cells: np.ndarray, cell_side: float) -> tuple[Rules, Rules]:
    """Returns the rules across and the rules down. `cells` has the corners of the cells that are known."""
    left, top = cells.min(axis=(0, 1)).clip(0).astype(int)
    right, bottom = cells.max(axis=(0, 1)).astype(int)
    insides = np.zeros_like(walls)
    for cell in cells.round().astype(np.int32):
        cv2.fillConvexPoly(insides, cell, 1)
    cv2.polylines(insides, list(cells.round().astype(np.int32)), True, 0, max(1, int(WALL_WIDTH * cell_side)))
    transposed = cv2.transpose(walls)
    across_lines = _find_lines(walls, insides, slice(left, right), cell_side)
    down_lines = _find_lines(transposed, insides.T, slice(top, bottom), cell_side)
    return (
        Rules(across_lines, _find_bands(transposed, across_lines, down_lines, cell_side)),
        Rules(down_lines, _find_bands(walls, down_lines, across_lines, cell_side)),
    )


def _find_lines(walls: np.ndarray, insides: np.ndarray, span: slice, cell_side: float) -> list[np.ndarray]:
    """Returns the paths that run between the cells, from the top down.

    Writing that touches its walls makes paths too, but those run through the inside of cells.
    """
    lines = []
    for line in _trace_paths(walls, span, cell_side):
        is_on_wall = strip_along(walls, line, 0)[0, span] > HALF
        is_inside = strip_along(insides, line, 0)[0, span] > 0
        longest_run = np.diff(np.flatnonzero(np.pad(~is_on_wall, 1, constant_values=True))).max()
        keeps_out_of_cells = np.mean(is_on_wall & is_inside) < MAX_INSIDE_SHORT_LINE
        is_short_line = keeps_out_of_cells and longest_run > MIN_SHORT_LINE * cell_side
        if is_on_wall.mean() - is_inside.mean() > MIN_LEAD or is_short_line:
            lines.append(line)
    return sorted(lines, key=lambda line: line[span].mean())


def _trace_paths(walls: np.ndarray, span: slice, cell_side: float) -> list[np.ndarray]:
    """Takes the best path across the walls again and again, until none is on a wall for long."""
    height, width = walls.shape
    blocks = cv2.resize(walls, (max(1, width // BLOCK), height), interpolation=cv2.INTER_AREA)
    on_wall = np.ascontiguousarray(blocks.T, np.float32) / 255
    # The blur leads a path along the middle of a thick line.
    gains = on_wall + cv2.GaussianBlur(on_wall, (0, 1), cell_side / 15)
    columns = np.arange(len(gains))
    block_x = (columns + 0.5) * width / len(gains) - 0.5
    is_in_span = (span.start - BLOCK <= block_x) & (block_x <= span.stop + BLOCK)
    gains[~is_in_span] /= 2
    reach = max(2, round(MIN_LINE_DISTANCE * cell_side))
    totals = np.empty_like(gains)
    path = np.empty(len(gains), np.int64)
    lines: list[np.ndarray] = []
    while len(lines) < height // reach:
        _best_path(gains, totals, path)
        if on_wall[columns, path][is_in_span].sum() <= MIN_COVERAGE * is_in_span.sum():
            break
        smooth_path = np.convolve(np.pad(path, 1, "edge"), np.ones(3) / 3, "valid")
        lines.append(np.interp(np.arange(width), block_x, smooth_path).round().astype(int))
        used = columns, (path + np.arange(-reach, reach + 1)[:, None]).clip(0, height - 1)
        gains[used] = -1  # No other line may come near this one, or cross it.
        on_wall[used] = 0
    return lines


@compiled
def _best_path(gains: np.ndarray, totals: np.ndarray, path: np.ndarray) -> None:
    """Fills `path` with the y, for each x, that collects the most gain. This is dynamic programming."""
    width, height = gains.shape
    for y in range(height):
        totals[0, y] = gains[0, y]
    for x in range(1, width):
        for y in range(height):
            with_step = max(totals[x - 1, max(y - 1, 0)], totals[x - 1, min(y + 1, height - 1)]) - STEP_COST
            totals[x, y] = gains[x, y] + max(totals[x - 1, y], with_step)
    best = 0
    for y in range(height):
        if totals[width - 1, y] > totals[width - 1, best]:
            best = y
    for steps_back in range(1, width):
        x = width - steps_back
        path[x] = best
        above, below = max(best - 1, 0), min(best + 1, height - 1)
        neighbour = above if totals[x - 1, above] > totals[x - 1, below] else below
        if totals[x - 1, neighbour] - STEP_COST > totals[x - 1, best]:
            best = neighbour
    path[0] = best


def _crossing(line: np.ndarray, other: np.ndarray) -> int:
    """Returns the x at which a line meets one that runs down."""
    x = other[len(other) // 2]
    return int(other[line[other[line[x]]]])


def _is_on_wall(walls: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Returns whether there is a wall at each x of the line, or within a pixel of it."""
    return strip_along(walls, line, 1).max(axis=0) > HALF


def _find_bands(
    transposed_walls: np.ndarray, lines: list[np.ndarray], others: list[np.ndarray], cell_side: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Returns the bands that the other lines run through. They don't cross the gap between two boxes."""
    if not lines or not others:
        return []
    are_on_wall = [_is_on_wall(transposed_walls, other) for other in others]
    crossings = np.array([[_crossing(other, line) for other in others] for line in lines])
    bands = []
    for (upper, lower), (starts, stops) in zip(pairwise(lines), pairwise(crossings), strict=True):
        pieces = [wall[start:stop] for wall, start, stop in zip(are_on_wall, starts, stops, strict=True)]
        is_drawn = [piece.sum() > MIN_WALL_COVERAGE * len(piece) for piece in pieces]
        if np.mean(is_drawn) > MIN_DRAWN_SHARE and np.median(stops - starts) > MIN_BAND * cell_side:
            bands.append((upper, lower))

    above = _overshoot([wall[:start][::-1] for wall, start in zip(are_on_wall, crossings[0], strict=True)])
    below = _overshoot([wall[start:] for wall, start in zip(are_on_wall, crossings[-1], strict=True)])
    if above > MIN_OPEN_BAND * cell_side:
        bands.insert(0, (lines[0] - above, lines[0]))
    if below > MIN_OPEN_BAND * cell_side:
        bands.append((lines[-1], lines[-1] + below))
    return bands


def _overshoot(are_on_wall: list[np.ndarray]) -> int:
    """Returns how far most of the lines go on before their first break."""
    lengths = sorted(int(np.append(is_on_wall, False).argmin()) for is_on_wall in are_on_wall)
    return lengths[(len(lengths) - 1) // 2]


def find_open_walls(
    contrast: np.ndarray, is_writing: np.ndarray, rules: Rules, other_rules: Rules, cell_side: float
) -> np.ndarray:
    """Returns whether the wall under each cell is missing, with writing in its place, as in a merged cell."""
    is_open = np.zeros((len(rules.bands) - 1, len(other_rules.bands)), bool)
    reach = max(2, round(MIN_LINE_DISTANCE * cell_side))
    for row, (_, line) in enumerate(rules.bands[:-1]):
        strip = strip_along(contrast, line, reach).astype(int)
        ridge = strip[reach - 2 : reach + 3].max(axis=0) - strip.min(axis=0)
        min_ridge = MAX_MISSING_CONTRAST * np.quantile(ridge, 0.75)
        is_written = strip_along(is_writing, line, reach).max(axis=0)
        for column, sides in enumerate(other_rules.bands):
            left, right = (_crossing(line, side.clip(0, len(line) - 1)) for side in sides)
            wall = slice(left + reach, right - reach)
            is_missing = np.sum(ridge[wall] > min_ridge) < MAX_MISSING_COVERAGE * len(line[wall])
            is_open[row, column] = is_missing and is_written[wall].any()
    return is_open


def strip_index(line: np.ndarray, radius: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index of the pixels within this distance of a line."""
    return (line + np.arange(-radius, radius + 1)[:, None]).clip(0, height - 1), np.arange(len(line))


def strip_along(plane: np.ndarray, line: np.ndarray, radius: int) -> np.ndarray:
    """Returns the pixels along a line, as a straight strip."""
    return plane[strip_index(line, radius, len(plane))]
