"""This module reads a photo as people take it: on a desk, at any angle, and often of a table.

    find the sheet and its grids → flatten each → turn it upright → read it → map the boxes back

A page that is flat and upright already is read as it is.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from deltaprop.handwriting.aligned_columns import find_tables
from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.flat_views import find_writing_beyond, surely_right, to_picture
from deltaprop.handwriting.form_reading import read_form
from deltaprop.handwriting.grid_choice import find_grids
from deltaprop.handwriting.orientation import find_angle
from deltaprop.handwriting.page import Page
from deltaprop.handwriting.reading import Reading
from deltaprop.images.paper_view import draw_paper, visible_part
from deltaprop.images.perspective import corners_of, rectify, rotation, view_around
from deltaprop.images.sheet_outline import Outline, find_outline

MAX_BLACKBOARD = 100  # A picture that is darker than this, of 255, may have a grid of light lines.
BRIGHTNESS_SAMPLES = 50
ENOUGH_EVIDENCE = 12  # This and the next two are numbers of right characters.
MIN_GAIN = 0.6  # A grid or a sheet is given up if a plainer reading wins this much.
MAX_LOSS = 1  # A turn is given up if it loses this much.
MAX_CHARACTER_SHARE = 0.8  # This is a share of the sheet's longer side.

MAX_SHARE_BEYOND_SHEET = 0.2  # With more writing beyond the sheet, the whole picture is read.


def read_photo(picture: Image.Image, classifier: Classifier) -> Reading:
    """Returns the lines of the picture, and the same writing as tables."""
    # A sheet or a grid with little writing may be a false one. Then a plainer reading is tried too.
    best = None
    for reading in _readings(picture, classifier):
        if best is None or surely_right(reading) > surely_right(best) + MIN_GAIN:
            best = reading
        if surely_right(best) >= ENOUGH_EVIDENCE:
            break
    assert best is not None
    return best


def _readings(picture: Image.Image, classifier: Classifier) -> Iterator[Reading]:
    """Yields the picture read as a form with grids, as a sheet on a desk, and as it is, where those apply."""
    outline = find_outline(picture)
    grids, background = find_grids(picture, outline)
    if grids:
        yield read_form(picture, outline, grids, background, classifier)
    elif _is_dark(picture):
        negative = ImageOps.invert(picture)
        grids, background = find_grids(negative, outline)
        if grids:
            yield read_form(negative, outline, grids, background, classifier)
    sheet = _read_sheet(picture, outline, classifier) if outline else None
    if sheet:
        yield sheet
    is_on_desk = sheet is not None and outline is not None and outline.is_complete
    if not is_on_desk:
        yield _read_upright(picture, classifier, is_on_desk=False)[0]


def _is_dark(picture: Image.Image) -> bool:
    sample = picture.resize((BRIGHTNESS_SAMPLES, BRIGHTNESS_SAMPLES), Image.Resampling.NEAREST)
    return bool(np.median(np.asarray(sample)) < MAX_BLACKBOARD)


def _with_aligned_tables(reading: Reading) -> Reading:
    """Returns an upright reading with the tables that its lines form."""
    return replace(reading, cells=[table for table, _ in find_tables(reading.lines, reading.unread)])


def _read_upright(picture: Image.Image, classifier: Classifier, is_on_desk: bool) -> tuple[Reading, float]:
    """Reads a flat picture, turned if that is clearly better. Returns the angle of that turn too."""
    page = Page(picture, classifier)
    angle = 0.0
    if page.ink is not None and (is_on_desk or not page.reads_well):
        angle = find_angle(page.ink, classifier, is_on_desk)
    if angle:
        corners = corners_of(picture.size)
        warp = view_around(corners, rotation(angle))
        turned_page = Page(draw_paper(picture, warp, corners), classifier)
        if turned_page.evidence > page.evidence - MAX_LOSS:
            reading = turned_page.finish()
            if page.quality or surely_right(reading):  # A mere dash becomes a 1 when it is turned.
                return to_picture(_with_aligned_tables(reading), warp, picture), angle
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
    reading = to_picture(reading, warp, picture)
    angle += float(np.angle(warp.direction))
    count, boxes = find_writing_beyond(picture, outline, reading, angle, classifier)
    allowed = MAX_SHARE_BEYOND_SHEET * len(reading.characters) if outline.is_complete else 0
    return None if count > allowed else replace(reading, unread=reading.unread + boxes)
