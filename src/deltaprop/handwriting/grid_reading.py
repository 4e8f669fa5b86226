"""This module reads the cells of a ruled table or a boxed form. `images/grids.py` has flattened it."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.lines import read_line
from deltaprop.handwriting.page import MAX_COMPONENTS, CrowdedPageError
from deltaprop.handwriting.reading import Box, Cell, Reading, make_cell
from deltaprop.handwriting.unread import component_boxes, enclose, looks_like_writing
from deltaprop.images.binarisation import find_ink
from deltaprop.images.grids import OUTSIDE, FlatGrid
from deltaprop.images.ink import Ink, weighted_median
from deltaprop.images.perspective import transform

MIN_OWNER_SHARE = 0.7  # A component belongs wholly to the cell that has this share of it.
MAX_SHARE_ON_LINES = 0.7  # A component with more of its pixels on the lines is a rest of them.
MIN_TONE = 0.45

# These are in heights of the grid's usual writing. A cell with nothing larger holds only specks.
MIN_WRITING_HEIGHT = 0.35
MIN_DASH_WIDTH = 0.4


class FilledGrid(NamedTuple):
    """This is a grid with its ink.

    Attributes:
        grid: The grid.
        outline: Its outline in the picture.
        ink: Its ink, or None if it is blank.
        owners: The cell of each pixel of the ink, or `OUTSIDE` for a pixel that isn't writing in a cell.
        straddling_share: The share of the writing that lies across the lines.
    """

    grid: FlatGrid
    outline: np.ndarray
    ink: Ink | None
    owners: np.ndarray
    straddling_share: float

    def written_places(self) -> np.ndarray:
        """Returns a point of the picture in each cell that has writing."""
        if self.ink is None:
            return np.empty((0, 2))
        numbers, pixels = np.unique(self.owners, return_index=True)
        points = np.column_stack([self.ink.x, self.ink.y])[pixels[numbers != OUTSIDE]]
        return transform(self.grid.warp.to_picture, points) if len(points) else points


def fill_grid(grid: FlatGrid) -> FilledGrid:
    """Finds the grid's ink, and gives each piece of it to a cell."""
    ink = find_ink(Image.fromarray(grid.writing))
    if ink is None:
        return FilledGrid(grid, grid.outline(), None, np.empty(0, int), 0.0)
    count = len(ink.starts) - 1
    if count > MAX_COMPONENTS:
        raise CrowdedPageError(f"over {MAX_COMPONENTS:,} separate marks")
    pixels = ink.y.astype(int), ink.x.astype(int)
    cells = grid.cells[pixels]
    sizes = np.diff(ink.starts)

    # If one cell has most of a component, then it has that component's median pixel too.
    order = np.lexsort((cells, ink.component))
    main_cells = cells[order[ink.starts[:-1] + sizes // 2]][ink.component]
    is_whole = np.bincount(ink.component, cells == main_cells) > MIN_OWNER_SHARE * sizes
    owners = np.where(is_whole[ink.component], main_cells, cells)

    is_rest_of_line = np.bincount(ink.component, grid.is_on_line[pixels]) > MAX_SHARE_ON_LINES * sizes
    is_writing = ~is_rest_of_line & (ink.components.tone > MIN_TONE)
    owners[~is_writing[ink.component]] = OUTSIDE
    is_straddling = (~is_whole & looks_like_writing(ink))[ink.component][owners != OUTSIDE]
    return FilledGrid(grid, grid.outline(), ink, owners, float(is_straddling.mean()) if len(is_straddling) else 0.0)


def read_grid(filled: FilledGrid, classifier: Classifier) -> Reading:
    """Returns the cells of an upright grid, and a line for each row. The boxes are in the grid's view."""
    cells, unread = _read_cells(filled, classifier)
    # A merged cell's text goes to its first place.
    rows = [[cells.pop(number, Cell()) for number in row] for row in filled.grid.numbers.tolist()]
    lines = [[character for cell in row for character in cell.characters] for row in rows]
    return Reading([line for line in lines if line], unread=unread, cells=[rows])


def _read_cells(filled: FilledGrid, classifier: Classifier) -> tuple[dict[int, Cell], list[Box]]:
    """Returns the cells that aren't empty, by their numbers, and the boxes of the ink that wasn't read."""
    ink, owners = filled.ink, filled.owners
    if ink is None or (owners == OUTSIDE).all():
        return {}, []
    boxes = component_boxes(ink)
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    in_cells = np.unique(ink.component[owners != OUTSIDE])
    usual_height = weighted_median(heights[in_cells], ink.components.weights()[in_cells])
    usual_height = max(usual_height, MIN_WRITING_HEIGHT * filled.grid.cell_side)

    order = owners.argsort(kind="stable")
    numbers, starts = np.unique(owners[order], return_index=True)
    cells, unread = {}, []
    for number, pixels in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True):
        components = np.unique(ink.component[pixels])
        is_tall = heights[components].max() > MIN_WRITING_HEIGHT * usual_height
        if number == OUTSIDE or not (is_tall or widths[components].max() > MIN_DASH_WIDTH * usual_height):
            continue
        characters = read_line(ink, pixels, 0.0, classifier).characters if is_tall else []
        cells[number] = make_cell(characters, has_unread_ink=not characters)
        if not characters:
            unread.append(enclose(boxes[components]))
    return cells, unread
