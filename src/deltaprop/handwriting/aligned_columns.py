"""This module finds tables that have no lines: their columns are only aligned.

Each line is a row. A column is a range of x in which the rows have words, with a blank channel beside it.
"""

from itertools import pairwise

import numpy as np

from deltaprop.handwriting.reading import Box, Cell, CellRows, Character, make_cell
from deltaprop.handwriting.unread import enclose

MIN_TABLE_GAP = 2.4  # A row starts a new table if it is this many usual distances below the one before.
STEP = 0.1  # This and the next two are in heights of the characters.
MIN_WORD_GAP = 0.4
MAX_GAP_IN_WORD = 1.3
WORD_GAP_SHARE = 0.3  # Between those limits, a gap parts words if it is this share of a row's widest.
MAX_BRIDGING_SHARE = 0.2  # This share of the rows may run across a channel, as a title does.
# Columns lean with the page, or with the writer's hand. The likeliest slopes come first.
SLOPES = sorted(np.linspace(-0.6, 0.6, 61).tolist(), key=abs)

_Word = list[Character]


def find_tables(
    lines: list[list[Character]], unread: list[Box]
) -> list[tuple[CellRows, list[list[Character]]]]:
    """Returns the tables that the lines form, from the top down. Each comes with its lines."""
    if not lines:
        return []
    distances = np.diff(_levels(lines))
    usual_distance = np.quantile(distances, 0.5, method="lower") if len(distances) else 0
    starts = np.flatnonzero(distances > MIN_TABLE_GAP * usual_distance) + 1
    blocks = [lines[start:stop] for start, stop in pairwise([0, *starts.tolist(), len(lines)])]
    return [(_mark_unread(_to_cells(block), unread), block) for block in blocks]


def _levels(lines: list[list[Character]]) -> np.ndarray:
    """Returns how far down each line is, with the page's tilt taken out."""
    centres = [
        np.array([character.box for character in line]).reshape(-1, 2, 2).mean(axis=1) for line in lines
    ]
    x, y = np.vstack([points - points.mean(axis=0) for points in centres]).T
    slope = (x @ y) / (x @ x + 1)
    return np.array([points.mean(axis=0) @ [-slope, 1] for points in centres])


def _to_cells(lines: list[list[Character]]) -> CellRows:
    height = max(1, float(np.median([character.height for line in lines for character in line])))
    widest_gap = np.median([max(_gaps(line), default=0) for line in lines])
    min_gap = np.clip(WORD_GAP_SHARE * widest_gap, MIN_WORD_GAP * height, MAX_GAP_IN_WORD * height)
    words = [(row, word) for row, line in enumerate(lines) for word in _split_into_words(line, min_gap)]
    extents = np.array([[word[0].box[0], word[-1].box[2], word[0].box[1]] for _, word in words])
    left, right, y = extents.T / (STEP * height)
    # At the right slope, the words of a column pile up most.
    slopes = SLOPES if len(lines) > 1 else [0]
    slope = max(slopes, key=lambda slope: np.sum(_coverage(left - slope * y, right - slope * y) ** 2.0))
    left, right = left - slope * y, right - slope * y
    boundaries = left.min() + _find_boundaries(_coverage(left, right), len(lines))
    # A word that runs across a channel goes to the column in which it starts.
    places = np.searchsorted(boundaries, np.minimum((left + right) / 2, left + 1 / STEP))
    _, columns = np.unique(places, return_inverse=True)

    rows: list[list[_Word]] = [[[] for _ in range(columns.max() + 1)] for _ in lines]
    for (row, word), column in zip(words, columns, strict=True):
        rows[row][column] += word
    return [[make_cell(characters) for characters in row] for row in rows]


def _mark_unread(table: CellRows, unread: list[Box]) -> CellRows:
    """Makes each cell doubtful that has unread ink in its row and its column."""
    if not unread:
        return table
    rows = np.array([_box_around(row) for row in table])
    columns = np.array([_box_around(list(column)) for column in zip(*table, strict=True)])
    for left, top, right, bottom in unread:
        row_overlaps = np.minimum(rows[:, 3], bottom) - np.maximum(rows[:, 1], top)
        column_overlaps = np.minimum(columns[:, 2], right) - np.maximum(columns[:, 0], left)
        if row_overlaps.max() > 0 and column_overlaps.max() > 0:
            row, column = row_overlaps.argmax(), column_overlaps.argmax()
            table[row][column] = Cell(table[row][column].characters, has_unread_ink=True)
    return table


def _box_around(cells: list[Cell]) -> Box:
    boxes = [character.box for cell in cells for character in cell.characters]
    return enclose(np.array(boxes or [(0, 0, 0, 0)]))


def _gaps(line: list[Character]) -> list[float]:
    return [character.box[0] - before.box[2] for before, character in pairwise(line)]


def _split_into_words(line: list[Character], min_gap: float) -> list[_Word]:
    words = [[line[0]]]
    for character, gap in zip(line[1:], _gaps(line), strict=True):
        if character.starts_group and gap > min_gap:
            words.append([])
        words[-1].append(character)
    return words


def _coverage(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Returns how many words cover each step of x, from the start of the leftmost one."""
    starts, stops = (np.maximum(0, side - left.min()).astype(int) for side in (left, right))
    size = max(starts.max(), stops.max()) + 2
    return np.cumsum(np.bincount(starts, minlength=size) - np.bincount(stops + 1, minlength=size))


def _find_boundaries(coverage: np.ndarray, row_count: int) -> np.ndarray:
    """Returns the steps at which columns part: where no word is, or where few are between two peaks."""
    boundaries = np.flatnonzero(coverage == 0).tolist()
    max_bridging = max(1, int(MAX_BRIDGING_SHARE * row_count))
    for start, stop in pairwise(np.flatnonzero(coverage > 2 * max_bridging).tolist()):
        valley = coverage[start:stop]
        if 0 < valley.min() <= max_bridging:
            boundaries.append(start + int(np.median(np.flatnonzero(valley == valley.min()))))
    return np.sort(boundaries)
