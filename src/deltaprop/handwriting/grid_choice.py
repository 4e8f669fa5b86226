"""This module decides which of a picture's grids are tables. Squared paper and tiled floors are not."""

import math
from itertools import compress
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
from deltaprop.language import tr

MAX_TABLES = 500  # A picture with more is refused.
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
MIN_LINE_LENGTH = 2.5  # On ruled paper, a line of fewer heights of the writing may be a stroke.
MIN_EMPTY_CELLS = 6  # A blank grid with fewer cells is small.
MIN_BLANK_SIDE = 0.7  # Its cells need this share of the size of the written ones.


class _Found(NamedTuple):
    """This is a grid that was found, with the number of its cells that have writing."""

    filled: FilledGrid
    written: int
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

    # A small blank grid is a field only beside written ones. Otherwise it may be a character, such as a 0.
    min_side = MIN_BLANK_SIDE * min(
        (_cell_side(table) for table in tables if table.written), default=math.inf
    )
    tables = [table for table in tables if not _is_small_and_blank(table) or _cell_side(table) > min_side]
    tables.sort(key=lambda table: (not table.written, -area_of(table.filled.outline)))
    kept = []
    for table in tables:
        is_small = area_of(table.filled.outline) < MAX_BACKGROUND_SHARE * area_of(tables[0].filled.outline)
        if is_small and table.is_cut_off:
            beside.append(table)
        else:
            kept.append(table.filled)
    return kept, [table.filled.outline for table in beside if table.written]


def _find_tables_on_sheet(
    picture: Image.Image, groups: list[CellGroup], outline: Outline
) -> tuple[list[_Found], list[_Found]]:
    """Returns the tables on the sheet, and those beside it. Large ones there are on a second sheet."""
    is_on_sheet = [bool(contains(outline.corners, group.cells.mean(axis=1)).any()) for group in groups]
    inner_groups = list(compress(groups, is_on_sheet))
    if any(_is_cut_off(group, picture) for group in inner_groups):
        # The desk's own lines have joined in, so the desk is hidden.
        sheet = draw_paper(picture, Warp(np.eye(3), picture.size), outline.corners)
        on_sheet = _find_tables(sheet, find_cell_groups(sheet))
    else:
        on_sheet = _find_tables(picture, inner_groups)

    outer_groups = [
        group
        for group, is_inner in zip(groups, is_on_sheet, strict=True)
        if not is_inner and not _is_desk_pattern(group, outline, picture)
    ]
    beside = [
        table
        for table in _find_tables(picture, outer_groups, may_retry=False)
        if table.written > MIN_WRITTEN_SHARE_BESIDE_SHEET * table.filled.grid.numbers.size
    ]
    area_on_sheet = sum(area_of(table.filled.outline) for table in on_sheet)
    area_beside = sum(area_of(table.filled.outline) for table in beside if not table.is_cut_off)
    if area_beside > MAX_BACKGROUND_SHARE * area_on_sheet:
        return on_sheet + beside, []
    return on_sheet, beside


def _find_tables(picture: Image.Image, groups: list[CellGroup], may_retry: bool = True) -> list[_Found]:
    """Returns the table of each group that is one, unless it lies inside of an earlier table."""
    tables: list[_Found] = []
    for group in groups:
        centres = group.cells.mean(axis=1)
        if any(contains(table.filled.outline, centres).any() for table in tables):
            continue
        is_cut_off = _is_cut_off(group, picture)
        if is_cut_off and len(group.cells) == 1:  # Lines that close no cell and never end are rulings.
            continue
        grid = flatten_grid(picture, group)
        if grid is None:
            continue
        filled = fill_grid(grid)
        found = _Found(filled, len(np.setdiff1d(filled.owners, [OUTSIDE])), is_cut_off)
        if _is_table(found):
            tables.append(found)
        if len(tables) > MAX_TABLES:
            raise CrowdedPageError(tr("over {max_tables} tables", max_tables=MAX_TABLES))
    if groups and may_retry and all(map(_is_small_and_blank, tables)):
        # A table may be drawn on squared or ruled paper, with lines that are darker than the paper's.
        return _find_tables(picture, find_cell_groups(picture, only_bold=True), may_retry=False)
    return tables


def _is_small_and_blank(table: _Found) -> bool:
    return not table.written and table.filled.grid.numbers.size < MIN_EMPTY_CELLS


def _cell_side(table: _Found) -> float:
    """Returns the shorter side of a usual cell, in the picture's pixels."""
    grid = table.filled.grid
    return grid.cell_side * math.sqrt(area_of(grid.warp.corners) / math.prod(grid.warp.size))


def _is_desk_pattern(group: CellGroup, outline: Outline, picture: Image.Image) -> bool:
    """Returns whether cells beside the sheet run out of the picture, and take up more room than it does."""
    return _is_cut_off(group, picture) and area_of(group.outline()) > area_of(outline.corners)


def _is_cut_off(group: CellGroup, picture: Image.Image) -> bool:
    """Returns whether the lines around the cells reach the picture's border."""
    walls = group.outline()
    border = BORDER * max(picture.size) + 1
    return bool((walls < border).any() or (walls > np.subtract(picture.size, border + 1)).any())


def _is_table(found: _Found) -> bool:
    """Returns whether the writing uses the cells."""
    grid = found.filled.grid
    is_inside = grid.cells != OUTSIDE
    areas = np.bincount(grid.cells[is_inside])
    written_share = found.written / len(areas)
    if found.filled.straddling_share > MAX_STRADDLING_SHARE:
        return False
    if len(areas) == 1:
        return found.filled.is_one_line() and grid.is_framed
    shorter_side = min(np.count_nonzero(is_inside.any(axis=axis)) for axis in (0, 1))
    if not grid.is_framed and (
        not written_share or shorter_side < MIN_LINE_LENGTH * found.filled.writing_height
    ):
        return False
    are_squares = np.quantile(areas, 0.98) < MAX_SQUARE_AREA_RATIO * grid.cell_side**2
    if are_squares and len(areas) > MANY_SQUARES:
        return written_share > MIN_WRITTEN_SHARE_OF_MANY
    if are_squares and found.is_cut_off:
        return written_share > MIN_WRITTEN_SHARE_IF_CUT_OFF
    return True
