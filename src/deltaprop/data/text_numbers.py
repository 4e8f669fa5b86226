"""This module does the quick part of reading numbers, for all of a table's columns of text at once.

A call to Polars takes as long for 60 cells as for 6,000. So short columns are joined into one long column,
which keeps a table of thousands of columns quick.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.spellings.number_text import PROOFS, leading_mark
from deltaprop.runtime.cores import visible_cores

LONG_COLUMN_CELLS = 2**17  # Columns are joined up to about this many cells, which fit in the cache.
EVIDENCE_ROWS = 1000  # This many rows of each column help to choose a decimal mark.
FIRST_EVIDENCE_ROWS = 30  # Usually this many are enough to show what all of those would say.


class PlainNumbers(NamedTuple):
    """These arrays have one element for each cell of a column."""

    values: np.ndarray  # A value is NaN unless its cell is a plain number, such as -12.5.
    is_left_over: np.ndarray  # This is true if the cell holds anything else.


class TextNumbers:
    """This remembers what was found in a frame's columns of text, so that each step is done only once.

    Attributes:
        groups: The columns, in groups that make one long column each.
    """

    def __init__(self, frame: pl.DataFrame) -> None:
        self._columns = [column for column in frame.get_columns() if column.dtype == pl.String]
        self._rows = len(frame)
        self.groups = _group_columns(self._columns, self._rows)
        self._group_numbers = {
            column.name: number for number, group in enumerate(self.groups) for column in group
        }
        self._plain: dict[str, dict[str, PlainNumbers]] = {}
        self._proven_marks: dict[str, str | None] | None = None
        self._file_mark: str | None = None
        self._has_only_plain_points: bool | None = None

    def has_column(self, name: str) -> bool:
        """Tells whether the column is one of text."""
        return name in self._group_numbers

    def group_number(self, name: str) -> int:
        """Returns the position of the column's group among `groups`."""
        return self._group_numbers[name]

    def plain(self, name: str, mark: str) -> PlainNumbers:
        """Returns a column's numbers that have nothing but digits, a sign, an exponent and this mark."""
        if mark not in self._plain:
            self._plain[mark] = self._cast_all(mark)
        return self._plain[mark][name]

    def has_only_plain_points(self) -> bool:
        """Tells whether every cell is empty or a number that needs no more than a decimal point."""
        if self._has_only_plain_points is None:
            # A comma in the first row spares a table with decimal commas a cast that would fail.
            has_comma = self._rows and any("," in (column[0] or "") for column in self._columns)
            columns = (self.plain(column.name, ".") for column in self._columns)
            self._has_only_plain_points = not (has_comma or any(each.is_left_over.any() for each in columns))
        return self._has_only_plain_points

    def proven_marks(self) -> dict[str, str | None]:
        """Returns for each column the decimal mark that most of its first cells prove, if they prove any."""
        if self._proven_marks is None:
            leads = _count_leads(self._columns, min(self._rows, FIRST_EVIDENCE_ROWS))
            if self._rows > FIRST_EVIDENCE_ROWS:
                unsettled = [each for each in self._columns if self._may_change(each.name, leads[each.name])]
                leads |= _count_leads(unsettled, min(self._rows, EVIDENCE_ROWS))
            marks = {name: leading_mark(lead) for name, lead in leads.items()}
            votes = list(marks.values())
            self._file_mark = leading_mark(votes.count(".") - votes.count(","))
            self._proven_marks = marks
        return self._proven_marks

    def file_mark(self) -> str | None:
        """Returns the decimal mark that most of the columns prove."""
        self.proven_marks()
        return self._file_mark

    def _may_change(self, name: str, lead: int) -> bool:
        """Tells whether more rows could outvote the first. A plain number never proves the other mark."""
        mark = leading_mark(lead)
        return mark is None or self.plain(name, mark).is_left_over[:EVIDENCE_ROWS].sum() >= abs(lead)

    def _cast_all(self, mark: str) -> dict[str, PlainNumbers]:
        if len(self.groups) == 1:  # A thread would take longer to start than a small table takes to cast.
            return _cast(self.groups[0], mark)
        with ThreadPoolExecutor(visible_cores()) as pool:
            results = pool.map(partial(_cast, mark=mark), self.groups)
            return {name: numbers for result in results for name, numbers in result.items()}


def _group_columns(columns: list[pl.Series], rows: int) -> list[list[pl.Series]]:
    """Returns groups of columns whose first `rows` cells together make one long column."""
    step = max(1, LONG_COLUMN_CELLS // max(1, rows))
    return [columns[start : start + step] for start in range(0, len(columns), step)]


def _cast(columns: list[pl.Series], mark: str) -> dict[str, PlainNumbers]:
    # Polars would take a name such as "^a$" for a pattern.
    cells = pl.concat(columns, rechunk=len(columns) > 1).alias("cells")
    values = _cast_whole_numbers(cells)
    if values is None:
        values = _cast_decimals(cells, mark)
    is_left_over = np.isnan(values)
    if cells.null_count():
        is_left_over &= cells.is_not_null().to_numpy()
    shape = (len(columns), len(columns[0]))
    numbers = map(PlainNumbers, values.reshape(shape), is_left_over.reshape(shape))
    return dict(zip((column.name for column in columns), numbers, strict=True))


def _cast_whole_numbers(cells: pl.Series) -> np.ndarray | None:
    """Returns the numbers if all are whole. Reading those takes half as long as reading decimals."""
    for part in (cells.head(FIRST_EVIDENCE_ROWS), cells):  # The first cells rule out most other columns.
        numbers = part.cast(pl.Int64, strict=False)
        if numbers.null_count() > part.null_count():
            return None
    return numbers.cast(pl.Float64).to_numpy()


def _cast_decimals(cells: pl.Series, mark: str) -> np.ndarray:
    if mark == ".":
        return cells.cast(pl.Float64, strict=False).to_numpy()
    values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    if "." not in cells.str.join("").item():  # One search of all the text is faster than one of each cell.
        return values
    # A point may be a thousands separator here, so such a cell is left over.
    has_point = cells.str.contains(".", literal=True).fill_null(False).to_numpy()
    return np.where(has_point, np.nan, values)


def _count_leads(columns: list[pl.Series], rows: int) -> dict[str, int]:
    """Returns for each column how many more of its first cells prove a point than a comma."""
    leads = []
    for group in _group_columns(columns, rows):
        cells = pl.concat([column.slice(0, rows) for column in group], rechunk=True)
        leads += lead_of_points(cells).reshape(len(group), rows).sum(axis=1).tolist()
    return dict(zip((column.name for column in columns), leads, strict=True))


def lead_of_points(cells: pl.Series) -> np.ndarray:
    """Returns 1 for each cell that proves a decimal point, -1 for each that proves a comma, and else 0."""
    frame = cells.to_frame("cells")
    # This spares words and dates the two slow patterns.
    if not frame.select(pl.first().str.contains("[.,]").any()).item():
        return np.zeros(len(cells), np.int8)
    proves = {mark: pl.first().str.contains(pattern).cast(pl.Int8) for mark, pattern in PROOFS.items()}
    return frame.select((proves["."] - proves[","]).fill_null(0)).to_series().to_numpy()
