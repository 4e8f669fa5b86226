"""This module finds where a picture has grids. `grid_lines.py` then traces their lines.

A cell is a four-sided hole in the picture's dark lines, and a grid is a group of neighbouring cells. Not
every cell has to be found, since a few are enough to show the grid's place and its perspective.
"""

from collections import Counter
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from deltaprop.images.background import MIN_PAPER_BRIGHTNESS
from deltaprop.images.binarisation import reduction_factor
from deltaprop.images.ink import weighted_median
from deltaprop.images.perspective import area_of, contains, rotation, scaling, shift, transform, view_around

# These are in pixels of the reduced picture.
MAX_LINE_WIDTH = 15
MIN_CELL_SIDE = 9
MIN_LONE_BOX_SIDE = 24
NOISE_BLOCK = 8  # The paper's noise is the median over several blocks of this size.
NOISE_BLOCKS = 9

# A pixel is on a line if its contrast is this many times the noise, and this much more.
LINE_OVER_NOISE = 1.7
MIN_LINE_CONTRAST = 6
# A line is bold if it has this share of the contrast of the darkest strokes.
BOLD_SHARE = 0.5
DARKEST_QUANTILE = 0.95

MIN_HULL_SHARE = 0.9  # A cell's convex hull fills this share of its quadrilateral. An oval fills 0.79.
MIN_HOLE_SHARE = 0.6  # Writing that touches its walls takes some of the hole away.
MAX_CORNER_COSINE = 0.6
MAX_GAP = 1.2  # Boxes of one form may be this many of their shorter sides apart.
MIN_CELLS = 2
MAX_PIECES_OF_BOX = 3  # Writing that touches both sides of a box cuts it into pieces.
MIN_HOLLOW_SHARE = 0.4  # This share of a box is holes.

# Lines that close no cell may still be a table's, if they are long and thin and keep to two directions.
MIN_OPEN_GRID_SIDE = 80
MAX_OPEN_GRID_INK = 0.2  # This is a share of their box.
MIN_AGREEMENT = 0.35
MAX_AGREEMENT_IN_ONE_DIRECTION = 0.9
OPEN_CELL_SHARE = 0.2  # Their cells are taken to be this share of their shorter side.


class CellGroup(NamedTuple):
    """A group of cells is the first sign of a grid.

    Attributes:
        cells: The four corners of each cell, in the picture's pixels. With no closed cell, it has one frame.
        side: The shorter side of a usual cell, in those pixels.
        walls: A reduced picture that is 255 on the lines around those cells, and on all that touches them.
        to_walls: The homography from the picture to `walls`.
    """

    cells: np.ndarray
    side: float
    walls: np.ndarray
    to_walls: np.ndarray

    def outline(self) -> np.ndarray:
        """Returns the convex hull of the walls, in the picture's pixels."""
        hull = cv2.convexHull(cv2.findNonZero(self.walls)).reshape(-1, 2)
        return transform(np.linalg.inv(self.to_walls), hull)


def find_cell_groups(picture: Image.Image, only_bold: bool = False) -> list[CellGroup]:
    """Returns the groups of cells, with the largest first. With `only_bold`, faint lines don't count."""
    factor = reduction_factor(picture.size)
    mask = _line_mask(np.asarray(picture.reduce(factor).convert("L")), only_bold)
    cells, wall_points = _find_cells(mask)
    count, components, statistics, _ = cv2.connectedComponentsWithStats(mask)
    wall_components = components[wall_points[:, 1], wall_points[:, 0]]

    def make_group(corners: np.ndarray, members: np.ndarray, side: float) -> CellGroup:
        is_member = np.zeros(count, bool)
        is_member[members] = True
        y, x = (slice(start, stop) for start, stop in _extent(statistics[is_member]))
        walls = np.take(is_member, components[y, x].astype(np.int32)) * np.uint8(255)
        to_walls = shift(-x.start, -y.start) @ scaling(1 / factor)
        return CellGroup(transform(scaling(factor), corners), side * factor, walls, to_walls)

    groups = []
    is_free = np.arange(count) > 0  # The first component is the paper.
    numbers = _group_numbers(cells, wall_components, mask.shape)
    for number in np.unique(numbers):
        members = numbers == number
        if np.count_nonzero(members) == 1 and not _is_lone_box(
            cells[members], statistics[wall_components[members]]
        ):
            continue
        groups.append(make_group(cells[members], wall_components[members], _usual_side(cells[members])))
        is_free[wall_components[members]] = False
    groups.sort(key=lambda group: -sum(map(area_of, group.cells)))

    sides = statistics[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]]
    is_sparse = statistics[:, cv2.CC_STAT_AREA] < MAX_OPEN_GRID_INK * sides.prod(axis=1)
    for component in np.flatnonzero(is_free & is_sparse & (sides.min(axis=1) > MIN_OPEN_GRID_SIDE)):
        (top, bottom), (left, right) = _extent(statistics[[component]])
        corners = _frame_crossing_lines(components[top:bottom, left:right] == component)
        if corners is not None:
            frame = corners[None] + [left, top]
            groups.append(make_group(frame, np.array([component]), OPEN_CELL_SHARE * _usual_side(frame)))
    return groups


def _is_lone_box(cell: np.ndarray, statistics: np.ndarray) -> bool:
    """Returns whether one cell is large enough to write in, and is about all that its walls form."""
    walls_area = statistics[0, cv2.CC_STAT_WIDTH] * statistics[0, cv2.CC_STAT_HEIGHT]
    fills_walls = np.ptp(cell[0], axis=0).prod() > MIN_HOLE_SHARE * walls_area
    return bool(fills_walls and _usual_side(cell) > MIN_LONE_BOX_SIDE)


def _extent(statistics: np.ndarray) -> list[tuple[int, int]]:
    """Returns the range of y and the range of x that these components take up."""
    starts = statistics[:, [cv2.CC_STAT_TOP, cv2.CC_STAT_LEFT]]
    stops = starts + statistics[:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]]
    return list(zip(starts.min(axis=0).tolist(), stops.max(axis=0).tolist(), strict=True))


def _frame_crossing_lines(mask: np.ndarray) -> np.ndarray | None:
    """Returns a rectangle around lines that cross at right angles, or None if they aren't such lines.

    A table with no frame, such as a cross under "x" and "y", has no closed cell.
    """
    down, across = np.gradient(cv2.GaussianBlur(np.pad(mask, 3).astype(np.float32), (0, 0), 1.5))
    gradients = (across + 1j * down)[np.pad(mask, 3)]
    weights = np.abs(gradients) + 1e-9
    # Twice the angle is the same along one line, and four times the angle is the same across it too.
    along_one, along_both = (
        np.average(np.exp(1j * n * np.angle(gradients)), weights=weights) for n in (2, 4)
    )
    if abs(along_both) < MIN_AGREEMENT or abs(along_one) > MAX_AGREEMENT_IN_ONE_DIRECTION * abs(along_both):
        return None
    frame = view_around(np.argwhere(mask)[:, ::-1], rotation(float(np.angle(along_both)) / 4))
    return frame.corners if min(frame.size) > MIN_OPEN_GRID_SIDE else None


def _shorter_sides(cells: np.ndarray) -> np.ndarray:
    return np.linalg.norm(cells - np.roll(cells, 1, axis=1), axis=2).min(axis=1)


def _usual_side(cells: np.ndarray) -> float:
    """Returns a usual cell's shorter side. Large cells count most, since writing may cut a cell to bits."""
    return weighted_median(_shorter_sides(cells), np.array([area_of(cell) for cell in cells]))


def stroke_contrast(pixels: np.ndarray, max_width: int) -> np.ndarray:
    """Returns the share of the paper's light, of 255, that each pixel lacks in its darkest channel.

    Only shapes up to this width count, so a shaded row is paper. This is a black top-hat transform.
    """
    paper = cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, np.ones((max_width | 1,) * 2, np.uint8))
    darkening = reduce(np.maximum, cv2.split(paper - pixels))
    brightness = reduce(np.maximum, cv2.split(paper))
    min_brightness = max(MIN_PAPER_BRIGHTNESS, int(brightness.max()) // 3)
    return cv2.divide(darkening, np.maximum(brightness, min_brightness), scale=255)


def _line_mask(grey: np.ndarray, only_bold: bool) -> np.ndarray:
    """Returns 1 wherever a thin dark line stands out from the paper near it."""
    contrast = stroke_contrast(cv2.GaussianBlur(grey, (3, 3), 0.6), MAX_LINE_WIDTH)
    noise = cv2.medianBlur(np.ascontiguousarray(contrast[::NOISE_BLOCK, ::NOISE_BLOCK]), NOISE_BLOCKS)
    threshold = cv2.convertScaleAbs(noise, alpha=LINE_OVER_NOISE, beta=MIN_LINE_CONTRAST)
    mask = contrast > cv2.resize(threshold, contrast.shape[::-1])
    if only_bold and mask.any():
        mask &= contrast > BOLD_SHARE * np.quantile(contrast[mask], DARKEST_QUANTILE)
    # Closing mends the small breaks in faint and dotted lines.
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def _find_cells(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the corners of each four-sided hole in the mask, and one point of its wall."""
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return np.empty((0, 4, 2)), np.empty((0, 2), int)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    parents = hierarchy[0, :, 3]
    is_hole = parents >= 0
    hollow_areas = np.bincount(parents[is_hole], areas[is_hole], len(areas))
    is_candidate = (areas > MIN_CELL_SIDE**2) & (is_hole | (hollow_areas > MIN_HOLLOW_SHARE * areas))
    shapes = {index: _as_quadrilateral(contours[index]) for index in np.flatnonzero(is_candidate).tolist()}
    found = {index: corners for index, corners in shapes.items() if corners is not None}
    # A box that is nearly filled by its writing has no such hole, but its outer contour still shows it.
    hole_counts = Counter(parents[list(found)].tolist())
    is_box = {index for index in found if not is_hole[index] and hole_counts[index] <= 1}
    chosen = [
        index for index in found if index in is_box or (is_hole[index] and parents[index] not in is_box)
    ]
    cells = np.array([found[index] for index in chosen]).reshape(-1, 4, 2)
    wall_points = np.array([contours[index][0, 0] for index in chosen], int).reshape(-1, 2)
    is_cell = ~_is_frame(cells)
    return cells[is_cell], wall_points[is_cell]


def _is_frame(cells: np.ndarray) -> np.ndarray:
    """Returns whether each quadrilateral is a frame around several cells, and so not a cell itself."""
    centres = cells.mean(axis=1)
    areas = np.array([area_of(cell) for cell in cells])
    is_frame = np.zeros(len(cells), bool)
    for index in np.flatnonzero(areas > MIN_CELLS * np.median(areas)) if len(cells) else []:
        is_frame[index] = np.count_nonzero(contains(cells[index], centres)) > MIN_CELLS
    return is_frame


def _as_quadrilateral(contour: np.ndarray) -> np.ndarray | None:
    """Returns the corners of a hole, or None if it isn't shaped like a cell."""
    area = cv2.contourArea(contour)
    hull = cv2.convexHull(contour)
    if len(hull) < 4 or area < MIN_HOLE_SHARE * cv2.contourArea(hull):
        return None
    corners = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(-1, 2).astype(float)
    if len(corners) != 4 or cv2.contourArea(hull) < MIN_HULL_SHARE * area_of(corners):
        return None
    sides = corners - np.roll(corners, 1, axis=0)
    lengths = np.linalg.norm(sides, axis=1)
    if lengths.min() < MIN_CELL_SIDE:
        return None
    directions = sides / lengths[:, None]
    cosines = np.sum(directions * np.roll(directions, 1, axis=0), axis=1)
    return corners if np.abs(cosines).max() < MAX_CORNER_COSINE else None


def _group_numbers(cells: np.ndarray, wall_components: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns each cell's group. Cells belong together if their walls are joined, or if they are near.

    Only boxes that stand alone reach out far. So two grids stay apart, even with little room between them.
    """
    is_alone = np.bincount(wall_components)[wall_components] <= MAX_PIECES_OF_BOX
    canvas = np.zeros(shape, np.uint8)
    for cell, side, alone in zip(
        cells.round().astype(np.int32), _shorter_sides(cells), is_alone, strict=True
    ):
        cv2.fillConvexPoly(canvas, cell, 1)
        if alone:
            cv2.polylines(canvas, [cell], True, 1, round(MAX_GAP * side))
    _, patches = cv2.connectedComponents(canvas)
    x, y = cells.mean(axis=1).astype(int).T
    numbers = patches[y.clip(0, shape[0] - 1), x.clip(0, shape[1] - 1)]
    for component in np.flatnonzero(np.bincount(wall_components) > 1):
        joined = numbers[wall_components == component]
        numbers[np.isin(numbers, joined)] = joined[0]
    return numbers
