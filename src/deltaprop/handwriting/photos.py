"""This module reads a photo as people take it: on a desk, at any angle, and often of a table.

    find the sheet and its grids → flatten each → turn it upright → read it → map the boxes back

A page that is flat and upright already is read as it is.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.handwriting.aligned_columns import find_tables
from deltaprop.handwriting.classes import MARKS
from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.evidence import BARE_STROKES, sure_count
from deltaprop.handwriting.grid_choice import find_grids
from deltaprop.handwriting.grid_reading import FilledGrid, fill_grid, read_grid
from deltaprop.handwriting.orientation import (
    choose_sample,
    draw_sample,
    find_angle,
    find_quarter_turns,
    read_sample,
)
from deltaprop.handwriting.page import CrowdedPageError, Page, clip_box
from deltaprop.handwriting.reading import Box, CellRows, Character, Reading
from deltaprop.handwriting.unread import component_boxes, enclose, join_boxes, looks_like_writing
from deltaprop.images.binarisation import find_ink, reduce_picture, reduction_factor
from deltaprop.images.grids import OUTSIDE
from deltaprop.images.paper_view import draw_paper, visible_part
from deltaprop.images.perspective import Warp, area_of, contains, corners_of, rectify, rotation, view_around
from deltaprop.images.sheet_outline import Outline, find_outline

UPRIGHT_QUALITY = 0.95  # A page that reads this well is taken to be upright.
ENOUGH_EVIDENCE = 12  # This and the next are numbers of right characters.
MAX_LOSS = 1  # A turn, a sheet or a grid is given up if that wins more than this.
MAX_PIXELS_BESIDE_GRIDS = 3_000_000
MAX_CHARACTER_SHARE = 0.8  # This is a share of the sheet's longer side.

# Beyond the outline, writing is ink that has about the size of that on the sheet, and that reads well.
MAX_SIZE_RATIO = 2
MIN_SURE_SHARE = 0.3
MAX_SHARE_BEYOND_SHEET = 0.2  # With more writing there than this, the whole picture is read.

# Beside a grid, a line that reads worse is probably print, such as the form's title.
MIN_CONFIDENCE_BESIDE_GRIDS = 0.6
MIN_UNRULED_SIDE = 2  # Beside a grid, aligned columns need this many rows and columns to be a table.


class _Part(NamedTuple):
    """A part is a grid or a block of lines. Its place is its box in the upright page."""

    place: Box
    reading: Reading


def read_photo(picture: Image.Image, classifier: Classifier) -> Reading:
    """Returns the lines of the picture, and the same writing as tables."""
    # A sheet or a grid with little writing may be a false one. Then a plainer reading is tried too.
    best = None
    for reading in _readings(picture, classifier):
        if best is None or _evidence(reading) > _evidence(best) + MAX_LOSS:
            best = reading
        if _evidence(best) >= ENOUGH_EVIDENCE:
            break
    assert best is not None
    return best


def _readings(picture: Image.Image, classifier: Classifier) -> Iterator[Reading]:
    """Yields the picture read as a form with grids, as a sheet on a desk, and as it is, where those apply."""
    outline = find_outline(picture)
    grids, background = find_grids(picture, outline)
    if grids:
        yield _read_form(picture, outline, grids, background, classifier)
    sheet = _read_sheet(picture, outline, classifier) if outline else None
    if sheet:
        yield sheet
    is_on_desk = sheet is not None and outline is not None and outline.is_complete
    if not is_on_desk:
        yield _read_upright(picture, classifier, is_on_desk=False)[0]


def _evidence(reading: Reading) -> float:
    """Returns about how many characters are surely right, without those that any ruling reads as."""
    written = [each for each in reading.characters if each.text not in (*MARKS, *BARE_STROKES)]
    return sum(max(0, 2 * character.confidence - 1) for character in written)


def _with_aligned_tables(reading: Reading) -> Reading:
    """Returns an upright reading with the tables that its lines form."""
    return replace(reading, cells=[table for table, _ in find_tables(reading.lines)])


def _read_upright(picture: Image.Image, classifier: Classifier, is_on_desk: bool) -> tuple[Reading, float]:
    """Reads a flat picture, turned if that is clearly better. Returns the angle of that turn too."""
    page = Page(picture, classifier)
    angle = 0.0
    if page.ink is not None and (is_on_desk or page.quality < UPRIGHT_QUALITY):
        angle = find_angle(page.ink, classifier, is_on_desk)
    if angle:
        corners = corners_of(picture.size)
        warp = view_around(corners, rotation(angle))
        turned_page = Page(draw_paper(picture, warp, corners), classifier)
        if turned_page.evidence > page.evidence - MAX_LOSS:
            return _to_picture(_with_aligned_tables(turned_page.finish()), warp, picture), angle
    return _with_aligned_tables(page.finish()), 0.0


def _read_sheet(picture: Image.Image, outline: Outline, classifier: Classifier) -> Reading | None:
    """Reads what is inside the outline. Returns None if that would leave much of the writing out."""
    axes = rectify(outline.corners[None]) if outline.is_complete else np.eye(3)
    warp = view_around(visible_part(outline.corners, picture), axes)
    sheet = draw_paper(picture, warp, outline.corners)
    reading, angle = _read_upright(sheet, classifier, is_on_desk=outline.is_complete)
    # A false sheet, such as the inside of a large 0, has no writing or only its own edge.
    if all(character.height > MAX_CHARACTER_SHARE * max(sheet.size) for character in reading.characters):
        return None
    reading = _to_picture(reading, warp, picture)
    angle += float(np.angle(warp.direction))
    count, boxes = _find_writing_beyond(picture, outline, reading, angle, classifier)
    allowed = MAX_SHARE_BEYOND_SHEET * len(reading.characters) if outline.is_complete else 0
    return None if count > allowed else replace(reading, unread=reading.unread + boxes)


def _find_writing_beyond(
    picture: Image.Image, outline: Outline, reading: Reading, angle: float, classifier: Classifier
) -> tuple[float, list[Box]]:
    """Returns about how many characters are beyond the outline, and their boxes.

    The outline may be only a shadow or a fold, or another sheet may lie beside this one.
    """
    ink = find_ink(reduce_picture(picture))
    if ink is None:
        return 0, []
    boxes = component_boxes(ink) * reduction_factor(picture.size)
    sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    read_boxes = np.array([character.box for character in reading.characters])
    ratios = sizes / max(1, np.median((read_boxes[:, 2:] - read_boxes[:, :2]).max(axis=1)))
    is_beyond = ~contains(outline.corners, (boxes[:, :2] + boxes[:, 2:]) / 2) & ~ink.components.at_border
    is_alike = (ratios > 1 / MAX_SIZE_RATIO) & (ratios < MAX_SIZE_RATIO)
    is_candidate = is_beyond & is_alike & looks_like_writing(ink)
    chosen = choose_sample(ink, is_candidate)
    if not len(chosen):
        return 0, []
    lines = read_sample(draw_sample(ink, chosen, angle), classifier)
    sure_share = sum(map(sure_count, lines)) / len(chosen)
    if sure_share < MIN_SURE_SHARE:
        return 0, []
    joined = [clip_box(np.array(box), picture) for box in join_boxes(boxes[is_candidate])]
    return sure_share * np.count_nonzero(is_candidate), list(joined)


def _read_form(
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
        reading = _to_picture(read_grid(filled, classifier), filled.grid.warp, picture)
        parts.append(_Part(enclose(np.tile(page_warp.to_view(grid_outline), 2)), reading))

    lines, unread = _read_beside_grids(rest, _writing_height(grids[0], page_warp), classifier)
    for table, block in find_tables(lines):
        place = enclose(np.array([character.box for line in block for character in line]))
        cells = [table] if _is_unruled_table(table) else []
        parts.append(_Part(place, _to_picture(Reading(block, cells=cells), page_warp, picture)))

    readings = _in_reading_order(parts)
    unread = _to_picture(Reading([], unread=unread), page_warp, picture).unread
    unread += [clip_box(np.array(enclose(np.tile(corners, 2))), picture) for corners in background]
    form = Reading(
        [line for reading in readings for line in reading.lines],
        unread=[box for reading in readings for box in reading.unread] + unread,
        cells=[table for reading in readings for table in reading.cells or []],
    )
    if outline and paper is outline.corners and form.characters:
        angle = float(np.angle(page_warp.direction))
        form.unread.extend(_find_writing_beyond(picture, outline, form, angle, classifier)[1])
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
        return [], []
    lines, unread = [], list(reading.unread)
    for line in reading.lines:
        reads_well = np.mean([character.confidence for character in line]) > MIN_CONFIDENCE_BESIDE_GRIDS
        height = max(character.height for character in line)
        is_alike = not writing_height or 1 / MAX_SIZE_RATIO < height / writing_height < 2 * MAX_SIZE_RATIO
        if reads_well and is_alike and _evidence(Reading([line])):
            lines.append(line)
        else:
            unread += join_boxes(np.array([character.box for character in line]))
    return lines, unread


def _is_unruled_table(table: CellRows) -> bool:
    """Returns whether a few rows have a few cells each. Scattered notes don't."""
    filled_counts = [sum(bool(cell.characters) for cell in row) for row in table]
    full_rows = sum(count >= MIN_UNRULED_SIDE for count in filled_counts)
    return full_rows >= MIN_UNRULED_SIDE and sum(filled_counts) > len(table) * len(table[0]) / 2


def _in_reading_order(parts: list[_Part]) -> list[Reading]:
    """Sorts the parts from the top down. Those that stand side by side go from left to right."""
    shelves: list[list[_Part]] = []
    for part in sorted(parts, key=lambda part: part.place[1]):
        if shelves and _are_side_by_side(shelves[-1][0].place, part.place):
            shelves[-1].append(part)
        else:
            shelves.append([part])
    return [part.reading for shelf in shelves for part in sorted(shelf, key=lambda part: part.place[0])]


def _are_side_by_side(box: Box, other: Box) -> bool:
    """Returns whether two boxes share over half of the lower one's height."""
    (_, top, _, bottom), (_, other_top, _, other_bottom) = box, other
    return min(bottom, other_bottom) - max(top, other_top) > min(bottom - top, other_bottom - other_top) / 2


def _to_picture(reading: Reading, warp: Warp, picture: Image.Image) -> Reading:
    """Moves the boxes of a view's reading to the picture."""
    return reading.with_boxes(lambda box: clip_box(warp.to_picture_box(box), picture))
