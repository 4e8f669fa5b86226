"""This module turns a group of cells into a flat, clean picture of what is written in the grid.

flatten the perspective → trace the lines → erase them → even out the ink from cell to cell
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from deltaprop.images.filters import quantile
from deltaprop.images.grid_cells import MIN_CELLS, CellGroup, stroke_contrast
from deltaprop.images.grid_erasing import erase_grid
from deltaprop.images.grid_lines import Rules, find_open_walls, trace_grid
from deltaprop.images.perspective import Warp, area_of, rectify, transform, view_around

# A grid is drawn with about so many pixels, or with more if its cells would be too small.
USUAL_PIXELS = 1_000_000
MAX_PIXELS = 4_000_000
MIN_CELL_SIDE = 48
MAX_ZOOM = 2

MAX_REACH = 2  # The lines are followed beyond the known cells, by this many times their longest side.

# These are in usual cells' shorter sides.
MARGIN = 0.4
FRAME_WIDTH = 0.15
MAX_STROKE_WIDTH = 0.4

# A cell holds writing if its darkest stroke passes both of these. Fainter marks have been rubbed out.
MIN_WRITING_OVER_NOISE = 2
MIN_WRITING_SHARE = 0.22  # This is a share of the contrast of the grid's darker writing.
MIN_NOISE = 8
WRITING_CONTRAST = 200  # Each cell's writing is brought to this contrast.
MIN_CONTRAST_ON_LINE = 80  # Where a line was, anything fainter is a rest of that line.

# Strokes on ruled paper enclose a few cells too. But the cells of a grid fill much of it.
MIN_KNOWN_SHARE = 0.1

OUTSIDE = -1


class FlatGrid(NamedTuple):
    """A grid is a flat view of a ruled table, or of a group of boxes.

    Attributes:
        warp: The view.
        writing: Its pixels: dark writing on white, without the lines.
        is_on_line: Whether each pixel was on a line, or next to one.
        cells: The number of each pixel's cell, or `OUTSIDE`.
        numbers: The cells' numbers, by row and column. A merged cell has its number in several places.
        cell_side: The shorter side of a usual cell.
        is_framed: Whether its lines end at a frame, and don't run on.
    """

    warp: Warp
    writing: np.ndarray
    is_on_line: np.ndarray
    cells: np.ndarray
    numbers: np.ndarray
    cell_side: float
    is_framed: bool

    def turned(self, quarter_turns: int) -> "FlatGrid":
        """Returns the same grid, turned anticlockwise."""
        arrays = (self.writing, self.is_on_line, self.cells, self.numbers)
        writing, is_on_line, cells, numbers = (np.rot90(array, quarter_turns) for array in arrays)
        return FlatGrid(
            self.warp.turned(quarter_turns),
            writing,
            is_on_line,
            cells,
            numbers,
            self.cell_side,
            self.is_framed,
        )

    def outline(self) -> np.ndarray:
        """Returns the convex hull of the cells and their frame, in the picture's pixels."""
        frame = np.ones((2 * round(FRAME_WIDTH * self.cell_side) + 1,) * 2, np.uint8)
        is_inside = cv2.dilate((self.cells != OUTSIDE).astype(np.uint8), frame)
        contours, _ = cv2.findContours(is_inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return transform(self.warp.to_picture, cv2.convexHull(np.concatenate(contours)).reshape(-1, 2))


def flatten_grid(picture: Image.Image, group: CellGroup) -> FlatGrid | None:
    """Returns the grid that the cells are part of, or None if their walls don't form one."""
    warp = _choose_view(group)
    known_cells = warp.to_view(group.cells)
    cell_side = group.side * math.sqrt(sum(map(area_of, known_cells)) / sum(map(area_of, group.cells)))
    walls = warp.draw_array(group.walls, group.to_walls, cv2.BORDER_CONSTANT)
    contrast = stroke_contrast(warp.draw(picture), round(MAX_STROKE_WIDTH * cell_side))
    floor = quantile(contrast, 0.5)
    contrast = np.maximum(contrast, floor) - np.uint8(floor)
    across, down = trace_grid(walls, contrast, known_cells, cell_side)
    if not _is_grid(across, down, known_cells):
        return None

    writing, is_on_line = erase_grid(contrast, across, down, cell_side)
    cells = _cell_numbers(across, down, walls.shape)
    writing = _even_out(writing, is_on_line, cells)
    is_writing = writing > WRITING_CONTRAST // 2
    is_in_cell = is_writing & (cells != OUTSIDE) & ~is_on_line
    is_framed = across.is_framed and down.is_framed
    across, down = across.without_blank_ends(is_in_cell), down.without_blank_ends(is_in_cell.T)
    # Ruled paper with a margin has lines that run on, and only one column.
    if min(len(across.bands), len(down.bands)) < (1 if is_framed else MIN_CELLS):
        return None

    is_open_below = find_open_walls(contrast, is_writing, across, down, cell_side)
    is_open_right = find_open_walls(contrast.T, is_writing.T, down, across, cell_side).T
    numbers = _merge_cells(is_open_below, is_open_right)
    cells = np.concatenate([numbers.ravel(), [OUTSIDE]])[_cell_numbers(across, down, walls.shape)]
    return FlatGrid(warp, 255 - writing, is_on_line, cells, numbers, cell_side, is_framed)


def _is_grid(across: Rules, down: Rules, known_cells: np.ndarray) -> bool:
    """Returns whether the lines form a grid, and aren't just strokes on ruled paper."""
    if not across.bands or not down.bands:
        return False
    height, width = (sum(np.mean(lower - upper) for upper, lower in rules.bands) for rules in (across, down))
    return bool(sum(map(area_of, known_cells)) > MIN_KNOWN_SHARE * height * width)


def _merge_cells(is_open_below: np.ndarray, is_open_right: np.ndarray) -> np.ndarray:
    """Returns a number for each cell. Those with no wall between them share one."""
    # This plan of the grid has a pixel for each cell, and one for each wall.
    plan = np.zeros((2 * len(is_open_below) + 1, 2 * is_open_right.shape[1] + 1), np.uint8)
    plan[::2, ::2] = 1
    plan[1::2, ::2] = is_open_below
    plan[::2, 1::2] = is_open_right
    _, rooms = cv2.connectedComponents(plan, connectivity=4)
    return rooms[::2, ::2] - 1


def _choose_view(group: CellGroup) -> Warp:
    """Returns a flat view of the cells, and of as much of their walls as lies near them."""
    side = group.side
    longer_side = np.linalg.norm(group.cells - np.roll(group.cells, 1, axis=1), axis=2).max()
    near = view_around(group.cells.reshape(-1, 2), rectify(group.cells), MAX_REACH * longer_side)
    outline = near.to_view(group.outline()).clip(0, near.size)
    warp = view_around(transform(near.to_picture, outline), near.to_picture, MARGIN * side)
    pixels = math.prod(warp.size)
    zoom = max(min(1, math.sqrt(USUAL_PIXELS / pixels)), min(MAX_ZOOM, MIN_CELL_SIDE / side))
    return warp.scaled(min(zoom, math.sqrt(MAX_PIXELS / pixels)))


def _cell_numbers(across: Rules, down: Rules, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the number of each pixel's cell, counted row by row, or `OUTSIDE`."""
    rows = _band_numbers(across, shape)
    columns = _band_numbers(down, shape[::-1]).T
    return np.where((rows == OUTSIDE) | (columns == OUTSIDE), OUTSIDE, rows * len(down.bands) + columns)


def _band_numbers(rules: Rules, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the number of each pixel's band, or `OUTSIDE`."""
    numbers = np.full(shape, OUTSIDE, np.int32)
    x = np.arange(shape[1])
    for number, (upper, lower) in enumerate(rules.bands):
        polygon = np.vstack([np.column_stack([x, upper]), np.column_stack([x, lower])[::-1]])
        cv2.fillPoly(numbers, [polygon.astype(np.int32)], number)
    return numbers


def _even_out(contrast: np.ndarray, is_on_line: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Makes the writing of every cell equally dark, so that pencil beside print isn't taken for a smudge."""
    is_inside = (cells != OUTSIDE) & ~is_on_line
    smooth = cv2.blur(contrast, (3, 3))[is_inside]
    peaks = np.zeros(cells.max() + 2, np.uint8)  # The last one is for `OUTSIDE`.
    np.maximum.at(peaks, cells[is_inside], smooth)
    noise = max(MIN_NOISE, np.quantile(smooth[::7], 0.6)) if len(smooth) else MIN_NOISE
    is_written = peaks > MIN_WRITING_OVER_NOISE * noise
    if not is_written.any():
        return np.zeros_like(contrast)
    darker_writing = np.quantile(peaks[is_written], 0.9)
    is_written &= peaks > MIN_WRITING_SHARE * darker_writing
    gains = (WRITING_CONTRAST / np.where(is_written, peaks, darker_writing)).astype(np.float32)
    writing = cv2.convertScaleAbs(contrast * gains[cells])
    return writing * (~is_on_line | (writing > MIN_CONTRAST_ON_LINE))
