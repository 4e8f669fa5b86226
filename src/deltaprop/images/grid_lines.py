"""This module traces the lines of a flattened grid. `grid_erasing.py` then erases them.

Paper bends and hands wobble, so a line is a curve. Every line here runs across its plane, and is an array
with the line's y for each x. Lines that run down are found in the transposed plane.
"""

from itertools import compress, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from deltaprop.jit.loops import compiled

HALF = 127  # A wall's pixels are 255.
BLOCK = 6  # A line rises or falls by at most one pixel in this many.
STEP_COST = 0.15  # A block that is fully on a wall gains 1.

# These are shares of a path's length.
MIN_COVERAGE = 0.25  # A path that is on a wall for less isn't even a candidate.
MIN_STRAIGHT_SHARE = 0.35
MIN_STRAIGHT_SHARE_OF_PART = 0.8

# A path is straight where the contrast changes this many times as much across it as along it.
STRAIGHTNESS = 3
INSIDE_WEIGHT = 0.5  # A straight stretch counts less inside a cell, where it may be a 1.
LINE_EDGE_SHARE = 0.3  # A line reaches sideways until it has faded to this share.

MIN_EVEN_GAPS = 4
MAX_UNEVENNESS = 0.15  # This is a share of the usual gap between lines.
MIN_EVIDENCE_IF_EVEN = 0.55

MIN_WALL_COVERAGE = 0.8  # A wall is drawn if it is this complete.
MAX_MISSING_COVERAGE = 0.75  # Writing may cover this much of a missing wall's place.
MAX_MISSING_CONTRAST = 0.2  # This is a share of the contrast of the wall's line.
MIN_DRAWN_SHARE = 0.4  # A row of cells needs this share of the walls across it.

# These are shares of a usual cell's shorter side.
LINE_REACH = 0.2  # A line is looked at up to this far sideways.
MIN_PART = 2.5  # A line may cross only a part of the grid, if that is this long.
STRAIGHTNESS_REACH = 0.1
STRAIGHTNESS_BLUR = 0.025
WALL_WIDTH = 0.25

MAX_ROW_HEIGHT = 60  # The next two are shares of that side, or of this many pixels if that is less.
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

    def without_blank_ends(self, is_writing: np.ndarray) -> "Rules":
        """Drops a first or last row that has neither a frame nor any writing. Its lines only ran on."""

        def is_row(upper: np.ndarray, lower: np.ndarray) -> bool:
            if upper[0] >= self.lines[0][0] and lower[0] <= self.lines[-1][0]:
                return True
            radius = max(0, int(lower[0] - upper[0]) // 2 - BLOCK)
            return bool(strip_along(is_writing, (upper + lower) // 2, radius).any())

        return Rules(self.lines, [band for band in self.bands if is_row(*band)])

    @property
    def is_framed(self) -> bool:
        """Returns whether the first and the last row end at a drawn line."""
        return self.bands[0][0][0] >= self.lines[0][0] and self.bands[-1][1][0] <= self.lines[-1][0]


def trace_grid(
    walls: np.ndarray, contrast: np.ndarray, cells: np.ndarray, cell_side: float
) -> tuple[Rules, Rules]:
    """Returns the rules across and the rules down. `cells` has the corners of the cells that are known."""
    left, top = cells.min(axis=(0, 1)).clip(0).astype(int)
    right, bottom = cells.max(axis=(0, 1)).astype(int)
    insides = np.zeros_like(walls)
    if len(cells) > 1:  # One alone is only a frame.
        polygons = list(cells.round().astype(np.int32))
        for polygon in polygons:
            cv2.fillConvexPoly(insides, polygon, 1)
        cv2.polylines(insides, polygons, True, 0, max(1, int(WALL_WIDTH * cell_side)))
    transposed = cv2.transpose(walls)
    across_lines = _find_lines(walls, contrast, insides, slice(left, right), cell_side)
    down_lines = _find_lines(transposed, contrast.T, insides.T, slice(top, bottom), cell_side)
    return (
        Rules(across_lines, _find_bands(transposed, across_lines, down_lines, cell_side)),
        Rules(down_lines, _find_bands(walls, down_lines, across_lines, cell_side)),
    )


def _find_lines(
    walls: np.ndarray, contrast: np.ndarray, insides: np.ndarray, span: slice, cell_side: float
) -> list[np.ndarray]:
    """Returns the paths that are lines, from the top down. Writing that touches its walls makes paths too."""
    paths = sorted(_trace_paths(walls, span, cell_side), key=lambda path: path[span].mean())
    evidence = np.array([_line_evidence(path, walls, contrast, insides, span, cell_side) for path in paths])
    is_line = evidence > 1
    places = np.array([path[span].mean() for path in paths])
    for start, stop in _double_gaps(places[is_line]):
        # Among evenly spaced lines, a faint one needs less evidence.
        is_halfway = np.abs(places - (start + stop) / 2) < MAX_UNEVENNESS * (stop - start) / 2
        best = np.argmax(evidence * is_halfway)
        is_line[best] |= is_halfway[best] and evidence[best] > MIN_EVIDENCE_IF_EVEN
    return list(compress(paths, is_line))


def _double_gaps(places: np.ndarray) -> list[tuple[float, float]]:
    """Returns the gaps that are twice as wide as usual, if most of the lines are evenly spaced."""
    gaps = np.diff(places)
    if len(gaps) < MIN_EVEN_GAPS:
        return []
    ratios = gaps / np.median(gaps)
    if np.mean(np.abs(ratios - 1) < MAX_UNEVENNESS) < 1 / 2:
        return []
    return list(compress(pairwise(places), np.abs(ratios / 2 - 1) < MAX_UNEVENNESS))


def _line_evidence(
    path: np.ndarray,
    walls: np.ndarray,
    contrast: np.ndarray,
    insides: np.ndarray,
    span: slice,
    cell_side: float,
) -> float:
    """Returns over 1 if much of the path is straight, or nearly all of a long part of it."""
    is_on_wall = strip_along(walls, path, 0)[0, span] > HALF
    is_inside = strip_along(insides, path, 0)[0, span] > 0
    strip = strip_along(contrast, path, max(2, round(STRAIGHTNESS_REACH * cell_side))).astype(np.float32)
    blur = STRAIGHTNESS_BLUR * cell_side
    across, along = np.abs(np.gradient(cv2.GaussianBlur(strip, (0, 0), blur, sigmaY=blur / 2))).sum(axis=1)
    is_straight = is_on_wall & (across > STRAIGHTNESS * along)[span]
    evidence = is_straight * np.where(is_inside, INSIDE_WEIGHT, 1)
    part = round(MIN_PART * cell_side)
    of_part = float(np.convolve(evidence, np.ones(part)).max()) / part / MIN_STRAIGHT_SHARE_OF_PART
    return of_part if of_part > 1 else float(evidence.mean()) / MIN_STRAIGHT_SHARE


def _trace_paths(walls: np.ndarray, span: slice, cell_side: float) -> list[np.ndarray]:
    """Takes the best path across the walls again and again, until none is on a wall for long."""
    height, width = walls.shape
    blocks = cv2.resize(walls, (max(1, width // BLOCK), height), interpolation=cv2.INTER_AREA)
    on_wall = np.ascontiguousarray(blocks.T, np.float32) / 255
    # The blur leads a path along the middle of a thick line.
    gains = on_wall + cv2.GaussianBlur(on_wall, (0, 1), cell_side / 25)
    columns = np.arange(len(gains))
    block_x = (columns + 0.5) * width / len(gains) - 0.5
    is_in_span = (span.start - BLOCK <= block_x) & (block_x <= span.stop + BLOCK)
    gains[~is_in_span] /= 2
    reach = max(2, round(LINE_REACH * cell_side))
    totals = np.empty_like(gains)
    path = np.empty(len(gains), np.int64)
    lines: list[np.ndarray] = []
    while len(lines) < height // reach:
        _best_path(gains, totals, path)
        if on_wall[columns, path][is_in_span].sum() <= MIN_COVERAGE * is_in_span.sum():
            break
        smooth_path = np.convolve(np.pad(path, 1, "edge"), np.ones(3) / 3, "valid")
        lines.append(np.interp(np.arange(width), block_x, smooth_path).round().astype(int))
        radius = half_width(strip_along(on_wall.T, path, reach)[:, is_in_span].mean(axis=1)) + 1
        used = strip_index(path, radius, height)
        gains.T[used] = -1  # No other line may touch this one, or cross it.
        on_wall.T[used] = 0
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
    row_height = min(cell_side, MAX_ROW_HEIGHT)
    are_on_wall = [_is_on_wall(transposed_walls, other) for other in others]
    crossings = np.array([[_crossing(other, line) for other in others] for line in lines])
    bands = []
    for (upper, lower), (starts, stops) in zip(pairwise(lines), pairwise(crossings), strict=True):
        pieces = [wall[start:stop] for wall, start, stop in zip(are_on_wall, starts, stops, strict=True)]
        is_drawn = [piece.sum() > MIN_WALL_COVERAGE * len(piece) for piece in pieces]
        if np.mean(is_drawn) > MIN_DRAWN_SHARE and np.median(stops - starts) > MIN_BAND * row_height:
            bands.append((upper, lower))

    above = _overshoot([wall[:start][::-1] for wall, start in zip(are_on_wall, crossings[0], strict=True)])
    below = _overshoot([wall[start:] for wall, start in zip(are_on_wall, crossings[-1], strict=True)])
    if above > MIN_OPEN_BAND * row_height:
        bands.insert(0, (lines[0] - above, lines[0]))
    if below > MIN_OPEN_BAND * row_height:
        bands.append((lines[-1], lines[-1] + below))
    return bands


def _overshoot(are_on_wall: list[np.ndarray]) -> int:
    """Returns how far most of the lines go on before their first break."""
    lengths = sorted(int(np.append(is_on_wall, False).argmin()) for is_on_wall in are_on_wall)
    return lengths[(len(lengths) - 1) // 2]


def find_open_walls(
    contrast: np.ndarray, is_writing: np.ndarray, rules: Rules, other_rules: Rules, cell_side: float
) -> np.ndarray:
    """Returns whether writing runs across the place of the wall under each cell, as in a merged cell."""
    is_open = np.zeros((len(rules.bands) - 1, len(other_rules.bands)), bool)
    reach = max(2, round(LINE_REACH * cell_side))
    for row, (_, line) in enumerate(rules.bands[:-1]):
        strip = strip_along(contrast, line, reach).astype(int)
        ridge = strip[reach - 2 : reach + 3].max(axis=0) - strip.min(axis=0)
        min_ridge = MAX_MISSING_CONTRAST * np.quantile(ridge, 0.75)
        is_written = strip_along(is_writing, line, reach // 2)
        for column, sides in enumerate(other_rules.bands):
            left, right = (_crossing(line, side.clip(0, len(line) - 1)) for side in sides)
            wall = slice(left + reach // 2, right - reach // 2)
            is_missing = np.sum(ridge[wall] > min_ridge) < MAX_MISSING_COVERAGE * len(line[wall])
            is_open[row, column] = is_missing and is_written[:, wall].any(axis=1).all()
    return is_open


def half_width(profile: np.ndarray) -> int:
    """Returns how far the peak in the middle of a line's cross-section reaches to its wider side."""
    middle = len(profile) // 2
    floor = profile.min()
    is_line = profile - floor > LINE_EDGE_SHARE * (profile[middle - 1 : middle + 2].max() - floor)
    return max(
        int(np.append(side, False).argmin()) for side in (is_line[middle + 1 :], is_line[middle - 1 :: -1])
    )


def strip_index(line: np.ndarray, radius: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index of the pixels within this distance of a line."""
    return (line + np.arange(-radius, radius + 1)[:, None]).clip(0, height - 1), np.arange(len(line))


def strip_along(plane: np.ndarray, line: np.ndarray, radius: int) -> np.ndarray:
    """Returns the pixels along a line, as a straight strip."""
    return plane[strip_index(line, radius, len(plane))]
