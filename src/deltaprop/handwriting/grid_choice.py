"""This module decides which of a picture's grids are tables. Squared paper and tiled floors are not."""

import numpy as np
from PIL import Image

from deltaprop.handwriting.grid_reading import FilledGrid, fill_grid
from deltaprop.images.grid_cells import CellGroup, find_cell_groups
from deltaprop.images.grids import OUTSIDE, flatten_grid
from deltaprop.images.perspective import area_of, contains
from deltaprop.images.sheet_outline import Outline

MAX_GROUPS = 200  # Smaller groups of cells than these are left to the reader of lines.
MAX_STRAY_SHARE = 0.5  # A grid that the picture cuts off is background, if it has less of the largest's area.
BORDER = 0.005  # This is a share of the picture's longer side.

# The squares of squared paper aren't a table. People write across them, or leave most of them empty.
MAX_STRADDLING_SHARE = 0.3
MAX_SQUARE_AREA_RATIO = 1.5  # The largest square has at most this many times the area of a usual one.
MANY_SQUARES = 150
MIN_WRITTEN_SHARE_OF_MANY = 0.5
MIN_WRITTEN_SHARE_IF_CUT_OFF = 0.15
MIN_EMPTY_CELLS = 6  # A smaller grid with nothing in it may be a character, such as a square 8.


def find_grids(picture: Image.Image, outline: Outline | None) -> tuple[list[FilledGrid], list[np.ndarray]]:
    """Returns the tables, with the largest first, and the outlines of the grids in the background."""
    groups = [group for group in find_cell_groups(picture) if not _is_under_sheet(group, outline)]
    grids = _fill_all(picture, groups)
    tables = [filled for filled in grids if _is_table(filled, picture)]
    if len(tables) < len(groups) and not tables:
        # A table may be drawn on squared or ruled paper, with lines that are darker than the paper's.
        groups = [group for group in find_cell_groups(picture, True) if not _is_under_sheet(group, outline)]
        tables = [filled for filled in _fill_all(picture, groups) if _is_table(filled, picture)]
    if not tables:
        return [], []

    tables.sort(key=lambda filled: (filled.ink is None, -area_of(filled.grid.outline())))
    min_area = MAX_STRAY_SHARE * area_of(tables[0].grid.outline())
    kept, background = [], []
    for filled in tables:
        corners = filled.grid.outline()
        if area_of(corners) < min_area and _is_cut_off(filled, picture):
            background.append(corners)
        else:
            kept.append(filled)
    return kept, background


def _fill_all(picture: Image.Image, groups: list[CellGroup]) -> list[FilledGrid]:
    """Returns the grid of each group, unless it lies inside of an earlier one."""
    grids: list[FilledGrid] = []
    outlines: list[np.ndarray] = []
    for group in groups[:MAX_GROUPS]:
        if any(contains(outline, group.cells.mean(axis=1)).any() for outline in outlines):
            continue
        grid = flatten_grid(picture, group)
        if grid is not None:
            grids.append(fill_grid(grid))
            outlines.append(grid.outline())
    return grids


def _is_table(filled: FilledGrid, picture: Image.Image) -> bool:
    """Returns whether the writing uses the cells."""
    cells = filled.grid.cells
    areas = np.bincount(cells[cells != OUTSIDE])
    written_share = len(np.unique(filled.owners[filled.owners != OUTSIDE])) / len(areas)
    if filled.straddling_share > MAX_STRADDLING_SHARE or (not written_share and len(areas) < MIN_EMPTY_CELLS):
        return False
    are_squares = np.quantile(areas, 0.98) < MAX_SQUARE_AREA_RATIO * filled.grid.cell_side**2
    if are_squares and len(areas) > MANY_SQUARES:
        return written_share > MIN_WRITTEN_SHARE_OF_MANY
    if are_squares and _is_cut_off(filled, picture):
        return written_share > MIN_WRITTEN_SHARE_IF_CUT_OFF
    return True


def _is_under_sheet(group: CellGroup, outline: Outline | None) -> bool:
    """Returns whether the cells are a pattern on the desk: they surround the sheet, but aren't on it."""
    if outline is None or not outline.is_complete:
        return False
    is_on_sheet = contains(outline.corners, group.cells.mean(axis=1))
    return not is_on_sheet.any() and bool(contains(group.outline(), outline.corners.mean(axis=0)[None])[0])


def _is_cut_off(filled: FilledGrid, picture: Image.Image) -> bool:
    """Returns whether the grid's view, which has a margin, reaches the picture's border."""
    corners = filled.grid.warp.corners
    border = BORDER * max(picture.size)
    return bool((corners < border).any() or (corners > np.subtract(picture.size, border)).any())
