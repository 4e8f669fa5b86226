"""This module decides which of a picture's grids are tables. Squared paper and tiled floors are not."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.handwriting.grid_reading import FilledGrid, fill_grid
from deltaprop.handwriting.page import CrowdedPageError
from deltaprop.images.grid_cells import CellGroup, find_cell_groups
from deltaprop.images.grids import OUTSIDE, flatten_grid
from deltaprop.images.paper_view import draw_paper
from deltaprop.images.perspective import Warp, area_of, contains
from deltaprop.images.sheet_outline import Outline

MAX_TABLES = 300  # A picture with more is refused.
BORDER = 0.003  # Lines that come this near to the border are cut off. It is a share of the longer side.

# A grid is background if it is cut off or beside the sheet, and has less than this share of the main one.
MAX_BACKGROUND_SHARE = 0.5
MIN_WRITTEN_SHARE_BESIDE_SHEET = 0.3  # An emptier grid there is a pattern on the desk.

# The squares of squared paper aren't a table. People write across them, or leave most of them empty.
MAX_STRADDLING_SHARE = 0.3
MAX_SQUARE_AREA_RATIO = 1.5  # The largest square has at most this many times the area of a usual one.
MANY_SQUARES = 150
MIN_WRITTEN_SHARE_OF_MANY = 0.5
MIN_WRITTEN_SHARE_IF_CUT_OFF = 0.15
MIN_EMPTY_CELLS = 6  # A smaller grid with nothing in it may be a character, such as a square 8.


class _Found(NamedTuple):
    """This is a grid that was found, with a point of the picture in each of its written cells."""

    filled: FilledGrid
    written: np.ndarray
    is_cut_off: bool


def find_grids(picture: Image.Image, outline: Outline | None) -> tuple[list[FilledGrid], list[np.ndarray]]:
    """Returns the tables, with the main one first, and the outlines of those in the background."""
    groups = find_cell_groups(picture)
    if not groups:
        return [], []
    beside: list[_Found] = []
    if outline is None or not outline.is_complete:
        tables = _find_tables(picture, groups)
    else:
        tables, beside = _find_tables_on_sheet(picture, groups, outline)

    tables.sort(key=lambda table: (not len(table.written), -area_of(table.filled.outline)))
    kept = []
    for table in tables:
        is_small = area_of(table.filled.outline) < MAX_BACKGROUND_SHARE * area_of(tables[0].filled.outline)
        if is_small and table.is_cut_off:
            beside.append(table)
        else:
            kept.append(table.filled)
    return kept, [table.filled.outline for table in beside if len(table.written)]


def _find_tables_on_sheet(
    picture: Image.Image, groups: list[CellGroup], outline: Outline
) -> tuple[list[_Found], list[_Found]]:
    """Returns the tables on the sheet, and those beside it. The desk is hidden, or its lines would join in.

    If much is written beside it, then all count: it is one sheet of several, or only a table's shaded row.
    """
    if all(contains(outline.corners, group.outline()).all() for group in groups):
        return _find_tables(picture, groups), []
    sheet = draw_paper(picture, Warp(np.eye(3), picture.size), outline.corners)
    on_sheet = _find_tables(sheet, find_cell_groups(sheet))

    straying = [group for group in groups if not contains(outline.corners, group.cells.mean(axis=1)).all()]
    beside = []
    written_beside = 0
    for table in _find_tables(picture, straying, may_retry=False):
        count = int(np.count_nonzero(~contains(outline.corners, table.written)))
        if count > MIN_WRITTEN_SHARE_BESIDE_SHEET * table.filled.grid.numbers.size:
            beside.append(table)
            written_beside += count
    if written_beside > MAX_BACKGROUND_SHARE * sum(len(table.written) for table in on_sheet):
        return _find_tables(picture, groups), []
    return on_sheet, beside


def _find_tables(picture: Image.Image, groups: list[CellGroup], may_retry: bool = True) -> list[_Found]:
    """Returns the table of each group that is one, unless it lies inside of an earlier table."""
    tables: list[_Found] = []
    border = BORDER * max(picture.size) + 1
    for group in groups:
        if any(contains(table.filled.outline, group.cells.mean(axis=1)).any() for table in tables):
            continue
        grid = flatten_grid(picture, group)
        if grid is None:
            continue
        filled = fill_grid(grid)
        walls = group.outline()
        is_cut_off = (walls < border).any() or (walls > np.subtract(picture.size, border + 1)).any()
        found = _Found(filled, filled.written_places(), bool(is_cut_off))
        if _is_table(found):
            tables.append(found)
        if len(tables) > MAX_TABLES:
            raise CrowdedPageError(f"over {MAX_TABLES} tables")
    if groups and not tables and may_retry:
        # A table may be drawn on squared or ruled paper, with lines that are darker than the paper's.
        return _find_tables(picture, find_cell_groups(picture, only_bold=True), may_retry=False)
    return tables


def _is_table(found: _Found) -> bool:
    """Returns whether the writing uses the cells."""
    grid = found.filled.grid
    areas = np.bincount(grid.cells[grid.cells != OUTSIDE])
    written_share = len(found.written) / len(areas)
    is_small_and_blank = not written_share and len(areas) < MIN_EMPTY_CELLS
    if found.filled.straddling_share > MAX_STRADDLING_SHARE or is_small_and_blank:
        return False
    are_squares = np.quantile(areas, 0.98) < MAX_SQUARE_AREA_RATIO * grid.cell_side**2
    if are_squares and len(areas) > MANY_SQUARES:
        return written_share > MIN_WRITTEN_SHARE_OF_MANY
    if are_squares and found.is_cut_off:
        return written_share > MIN_WRITTEN_SHARE_IF_CUT_OFF
    return True
