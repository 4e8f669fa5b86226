"""This module reads a form: a picture with ruled tables or boxes, and perhaps some writing beside them."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.handwriting.aligned_columns import find_tables
from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.flat_views import find_writing_beyond, surely_right, to_picture
from deltaprop.handwriting.grid_reading import FilledGrid, fill_grid, read_grid
from deltaprop.handwriting.orientation import find_quarter_turns
from deltaprop.handwriting.page import CrowdedPageError, Page, clip_box
from deltaprop.handwriting.reading import Box, Cell, CellRows, Character, Reading
from deltaprop.handwriting.unread import enclose, join_boxes
from deltaprop.images.binarisation import find_ink, reduce_picture
from deltaprop.images.grids import OUTSIDE
from deltaprop.images.paper_view import draw_paper, visible_part
from deltaprop.images.perspective import Warp, area_of, contains, corners_of, view_around
from deltaprop.images.sheet_outline import Outline

MAX_PIXELS_BESIDE_GRIDS = 3_000_000

# Beside a grid, a line that reads worse is probably print, such as the form's title.
MIN_CONFIDENCE_BESIDE_GRIDS = 0.6
MIN_UNRULED_SIDE = 2  # Beside a grid, aligned columns need this many rows and columns to be a table.
MIN_HEIGHT = 0.5  # A line's height is between these multiples of that of the writing in the grid.
MAX_HEIGHT = 4


class _Part(NamedTuple):
    """A part is a grid or a block of lines. Its place is its box in the upright page."""

    place: Box
    reading: Reading


def read_form(
    picture: Image.Image,
    outline: Outline | None,
    grids: list[FilledGrid],
    background: list[np.ndarray],
    classifier: Classifier,
) -> Reading:
    """Reads the grids, and then what is written beside them. The first grid shows which way up they are."""
    grid_outlines = [filled.outline for filled in grids]
    paper = corners_of(picture.size)
    if outline and contains(outline.corners, np.vstack(grid_outlines)).all():
        paper = outline.corners
    page_warp = view_around(visible_part(paper, picture), grids[0].grid.warp.to_picture)
    page_warp = page_warp.scaled(min(1, math.sqrt(MAX_PIXELS_BESIDE_GRIDS / math.prod(page_warp.size))))
    rest = draw_paper(picture, page_warp, paper, hidden=grid_outlines + background)
    page_turns = _find_form_turns(grids[0], rest, classifier)
    page_warp, rest = page_warp.turned(page_turns), rest.rotate(90 * page_turns, expand=True)

    parts = []
    for filled, grid_outline in zip(grids, grid_outlines, strict=True):
        turns = filled.grid.warp.turns_towards(page_warp.direction)
        if turns:
            filled = fill_grid(filled.grid.turned(turns))
        reading = to_picture(read_grid(filled, classifier), filled.grid.warp, picture)
        parts.append(_Part(enclose(np.tile(page_warp.to_view(grid_outline), 2)), reading))

    lines, unread = _read_beside_grids(rest, _writing_height(grids[0], page_warp), classifier)
    for table, block in find_tables(lines, unread):
        place = enclose(np.array([character.box for line in block for character in line]))
        cells = [table] if _is_unruled_table(table) else []
        parts.append(_Part(place, to_picture(Reading(block, cells=cells), page_warp, picture)))

    shelves = _in_reading_order(parts)
    readings = [reading for shelf in shelves for reading in shelf]
    unread = to_picture(Reading([], unread=unread), page_warp, picture).unread
    unread += [clip_box(np.array(enclose(np.tile(corners, 2))), picture) for corners in background]
    form = Reading(
        [line for reading in readings for line in reading.lines],
        unread=[box for reading in readings for box in reading.unread] + unread,
        cells=_list_tables(shelves),
    )
    if outline and paper is outline.corners and form.characters:
        angle = float(np.angle(page_warp.direction))
        form.unread.extend(find_writing_beyond(picture, outline, form, angle, classifier)[1])
    return form


def _writing_height(filled: FilledGrid, warp: Warp) -> float:
    """Returns the height that a grid's writing has in another view."""
    own_area = area_of(filled.grid.warp.to_view(filled.outline))
    return filled.writing_height * math.sqrt(area_of(warp.to_view(filled.outline)) / own_area)


def _find_form_turns(main: FilledGrid, rest: Image.Image, classifier: Classifier) -> int:
    """Returns the quarter turns that the main grid needs. If it is blank, the writing beside it decides."""
    ink = main.ink if (main.owners != OUTSIDE).any() else find_ink(reduce_picture(rest))
    return 0 if ink is None else find_quarter_turns(ink, classifier)


def _read_beside_grids(
    rest: Image.Image, writing_height: float, classifier: Classifier
) -> tuple[list[list[Character]], list[Box]]:
    """Returns the lines that read well, and the boxes of all other writing."""
    try:
        reading = Page(rest, classifier).finish(may_retry=False)
    except CrowdedPageError:  # This is a rough desk, which must not cost the user the table.
        return [], [(0, 0, rest.width, rest.height)]
    lines, unread = [], list(reading.unread)
    for line in reading.lines:
        reads_well = np.mean([character.confidence for character in line]) > MIN_CONFIDENCE_BESIDE_GRIDS
        height = max(character.height for character in line)
        is_alike = not writing_height or MIN_HEIGHT < height / writing_height < MAX_HEIGHT
        if reads_well and is_alike and surely_right(Reading([line])):
            lines.append(line)
        else:
            unread += join_boxes(np.array([character.box for character in line]))
    return lines, unread


def _is_unruled_table(table: CellRows) -> bool:
    """Returns whether a few rows have a few cells each. Scattered notes don't."""
    filled_counts = [sum(bool(cell.characters) for cell in row) for row in table]
    full_rows = sum(count >= MIN_UNRULED_SIDE for count in filled_counts)
    return full_rows >= MIN_UNRULED_SIDE and sum(filled_counts) > len(table) * len(table[0]) / 2


def _in_reading_order(parts: list[_Part]) -> list[list[Reading]]:
    """Sorts the parts from the top down. Those that stand side by side share a list, from left to right."""
    shelves: list[list[_Part]] = []
    for part in sorted(parts, key=lambda part: part.place[1]):
        if shelves and _are_side_by_side(shelves[-1][0].place, part.place):
            shelves[-1].append(part)
        else:
            shelves.append([part])
    return [[part.reading for part in sorted(shelf, key=lambda part: part.place[0])] for shelf in shelves]


def _list_tables(shelves: list[list[Reading]]) -> list[CellRows]:
    """Returns the tables in order. Boxes that stand alone form one, with a row for each line of the form."""
    tables: list[CellRows] = []
    fields: CellRows = []
    for shelf in shelves:
        row = []
        for table in (table for reading in shelf for table in reading.cells or []):
            if len(table) == len(table[0]) == 1:
                row += table[0]
            else:
                tables.append(table)
        if row and not fields:
            tables.append(fields)
        if row:
            fields.append(row)
    width = max(map(len, fields), default=0)
    for row in fields:
        row += [Cell()] * (width - len(row))
    return tables


def _are_side_by_side(box: Box, other: Box) -> bool:
    """Returns whether two boxes share over half of the lower one's height."""
    (_, top, _, bottom), (_, other_top, _, other_bottom) = box, other
    return min(bottom, other_bottom) - max(top, other_top) > min(bottom - top, other_bottom - other_top) / 2
