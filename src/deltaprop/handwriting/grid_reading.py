"""This module reads the cells of a ruled table or a boxed form. `images/grids.py` has flattened it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from deltaprop.handwriting.classifiers import Classifier
from deltaprop.handwriting.layout import find_layout
from deltaprop.handwriting.lines import read_line
from deltaprop.handwriting.page import MAX_COMPONENTS, CrowdedPageError
from deltaprop.handwriting.reading import Box, Cell, Character, Reading, make_cell
from deltaprop.handwriting.unread import component_boxes, enclose, looks_like_writing
from deltaprop.images.binarisation import find_ink
from deltaprop.images.components import extents
from deltaprop.images.grids import OUTSIDE, FlatGrid
from deltaprop.images.ink import Ink, weighted_median
from deltaprop.language import tr

MIN_OWNER_SHARE = 0.7  # A component belongs wholly to the cell that has this share of it.
MAX_SHARE_ON_LINES = 0.7  # A component with more of its pixels on the lines is a rest of them.
MIN_TONE = 0.45
MIN_POINT_TONE = 0.75

# These are in heights of the grid's usual writing. A cell with nothing larger holds only specks.
MIN_WRITING_HEIGHT = 0.35
MAX_SPECK_SIZE = 0.3
MIN_DASH_WIDTH = 0.4
MAX_LINE_HEIGHT = 2  # Taller writing in a cell may be several lines.

MAX_BANDS_WITHOUT_ROW_LINES = 3  # These are a header, a body and a total.
MIN_USUAL_HEIGHT = 16  # This is in pixels. It keeps the specks of a blank grid from setting the standard.


class FilledGrid(NamedTuple):
    """This is a grid with its ink.

    Attributes:
        grid: The grid.
        outline: Its outline in the picture.
        ink: Its ink, or None if it is blank.
        owners: The cell of each pixel of the ink, or `OUTSIDE` for a pixel that isn't writing in a cell.
        straddling_share: The share of the writing that lies across the lines.
        writing_height: The usual height of the writing, or 0 if there is none.
    """

    grid: FlatGrid
    outline: np.ndarray
    ink: Ink | None
    owners: np.ndarray
    straddling_share: float
    writing_height: float

    def is_one_line(self) -> bool:
        """Returns whether all the writing is one line, across or down, as in the box of a form's field."""
        if self.ink is None or not self.writing_height:
            return True
        x, y = (values[self.owners != OUTSIDE] for values in (self.ink.x, self.ink.y))
        boxes = component_boxes(self.ink)[np.unique(self.ink.component[self.owners != OUTSIDE])]
        largest = (boxes[:, 2:] - boxes[:, :2]).min(axis=1).max()
        return bool(min(np.ptp(x), np.ptp(y)) < MAX_LINE_HEIGHT * max(largest, self.writing_height))


def fill_grid(grid: FlatGrid) -> FilledGrid:
    """Finds the grid's ink, and gives each piece of it to a cell."""
    ink = find_ink(Image.fromarray(grid.writing))
    if ink is None:
        return FilledGrid(grid, grid.outline(), None, np.empty(0, int), 0.0, 0.0)
    count = len(ink.starts) - 1
    if count > MAX_COMPONENTS:
        raise CrowdedPageError(tr("over {max_components:,} separate marks", max_components=MAX_COMPONENTS))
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
    written = ink.component[owners != OUTSIDE]
    if not len(written):
        return FilledGrid(grid, grid.outline(), ink, owners, 0.0, 0.0)
    straddling_share = float((~is_whole & looks_like_writing(ink))[written].mean())
    top, bottom = extents(ink.y, ink.starts)
    writing_height = weighted_median((bottom - top)[written], ink.weights(np.flatnonzero(owners != OUTSIDE)))
    return FilledGrid(grid, grid.outline(), ink, owners, straddling_share, writing_height)


def read_grid(filled: FilledGrid, classifier: Classifier) -> Reading:
    """Returns the cells of an upright grid, and a line for each row. The boxes are in the grid's view."""
    if filled.ink is None:
        return Reading([], cells=[[[Cell() for _ in row] for row in filled.grid.numbers]])
    reader = _CellReader(filled, filled.ink, classifier)
    rows = [row for numbers in filled.grid.numbers.tolist() for row in reader.read_band(numbers)]
    lines = [[character for cell in row for character in cell.characters] for row in rows]
    return Reading([line for line in lines if line], unread=reader.unread, cells=[rows])


class _CellReader:
    """This reads the cells of one grid. `unread` collects the boxes of the ink that reads as nothing."""

    def __init__(self, filled: FilledGrid, ink: Ink, classifier: Classifier) -> None:
        self.unread: list[Box] = []
        self._ink = ink
        self._is_on_line = filled.grid.is_on_line
        self._classifier = classifier
        self._height = max(filled.writing_height, MIN_USUAL_HEIGHT)
        self._boxes = component_boxes(ink)
        self._has_row_lines = len(filled.grid.numbers) > MAX_BANDS_WITHOUT_ROW_LINES
        order = filled.owners.argsort(kind="stable")
        numbers, starts = np.unique(filled.owners[order], return_index=True)
        self._pixels_of_cell = dict(zip(numbers.tolist(), np.split(order, starts[1:]), strict=True))

    @cached_property
    def _line_numbers(self) -> np.ndarray:
        """Returns the line of writing that each pixel is in, from the top down, or `OUTSIDE`."""
        numbers = np.full(len(self._ink.x), OUTSIDE)
        for number, pixels in enumerate(find_layout(self._ink).lines):
            numbers[pixels] = number
        return numbers

    def read_band(self, numbers: list[int]) -> list[list[Cell]]:
        """Returns the row between two of the grid's lines, or several rows if only the columns are ruled."""
        # A merged cell's ink goes to its first place.
        cells = [self._pixels_of_cell.pop(number, np.empty(0, int)) for number in numbers]
        are_tall = [
            len(pixels) and np.ptp(self._ink.y[pixels]) > MAX_LINE_HEIGHT * self._height for pixels in cells
        ]
        if self._has_row_lines or not any(are_tall):
            return [
                [
                    self._read_cell(self._split(pixels, pixels) if is_tall else [pixels])
                    for pixels, is_tall in zip(cells, are_tall, strict=True)
                ]
            ]
        band = np.concatenate(cells)
        columns = [[self._read_cell([line]) for line in self._split(pixels, band)] for pixels in cells]
        rows = [list(row) for row in zip(*columns, strict=True)]
        return [row for row in rows if any(cell.characters or cell.doubtful for cell in row)]

    def _split(self, pixels: np.ndarray, band: np.ndarray) -> list[np.ndarray]:
        """Returns those of the pixels that are in each of the band's lines of writing."""
        numbers = np.setdiff1d(self._line_numbers[band], [OUTSIDE])
        return [pixels[self._line_numbers[pixels] == number] for number in numbers] or [pixels]

    def _without_specks(self, pixels: np.ndarray) -> np.ndarray:
        """Leaves out the specks before and after the writing that are faint, or that touch a line."""
        components = self._ink.component[pixels]
        boxes = self._boxes[components]
        is_small = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) < MAX_SPECK_SIZE * self._height
        x, y = self._ink.x[pixels], self._ink.y[pixels]
        is_outer = (boxes[:, 0] < x[~is_small].min()) | (boxes[:, 2] > x[~is_small].max() + 1)
        touches_line = np.isin(components, components[self._is_on_line[y.astype(int), x.astype(int)]])
        is_faint = self._ink.components.tone[components] < MIN_POINT_TONE
        return pixels[~(is_small & is_outer & (is_faint | touches_line))]

    def _read_cell(self, lines: list[np.ndarray]) -> Cell:
        """Reads the pixels of each line in a cell. Specks alone leave it empty."""
        characters: list[Character] = []
        has_unread_ink = False
        for pixels in filter(len, lines):
            boxes = self._boxes[np.unique(self._ink.component[pixels])]
            width, height = (boxes[:, 2:] - boxes[:, :2]).max(axis=0) / self._height
            is_tall = height > MIN_WRITING_HEIGHT
            line = []
            if is_tall:
                line = read_line(self._ink, self._without_specks(pixels), 0.0, self._classifier).characters
            characters += make_cell(line).characters
            if not line and (is_tall or width > MIN_DASH_WIDTH):
                has_unread_ink = True
                self.unread.append(enclose(boxes))
        return Cell(characters, has_unread_ink)
