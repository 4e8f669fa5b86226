"""This module finds the header among a file's first rows. Titles may be above it, and units below it.

The main clue is a row with words in the columns that otherwise hold values.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from statistics import mode
from typing import NamedTuple

from deltaprop.data.formats.cell_kinds import Row, are_mostly_values, count_filled, is_unit, is_value, is_word
from deltaprop.data.formats.group_names import join_header_rows
from deltaprop.language import tr

MAX_TITLE_ROWS = 50
# A title with a value in it, such as "Exported:, 2024-01-31", is at most this far above the header.
MAX_ROWS_TO_HEADER = 4
# Only a wide file, such as one of pixels, has this many cells in a row.
MANY_CELLS = 100

# In a row of units, a column of text has one of these.
_NO_UNIT = {"", "-", "--", "/", "\N{EM DASH}", "unit", "units", "单位"}


class Header(NamedTuple):
    names: list[str]  # There are none if the file has no header.
    first_data_row: int  # This is a position among the rows that were given.
    notes: list[str]
    other_names: Sequence[str] = ()  # The row above may name the same columns in another language.


def find_header(rows: Sequence[Row], merged: Mapping[int, Collection[int]]) -> Header:
    """Finds the header. `merged` gives, by a row's number, its columns that are merged to the left."""
    cells = [row_cells for _, row_cells in rows]
    sample = _Sample(cells)
    first_full = min(sample.full_rows, default=0)
    row = sample.find_row_of_names()
    if row is None and sample.is_unusual_header(first_full):
        row = first_full

    header = _find_two_rows(rows, first_full if row is None else row, merged)
    if header is None and row is None:
        # The rows above the first full one are titles, or data with many empty cells.
        return Header([], min(filter(sample.is_sparse_data, range(first_full)), default=first_full), [])
    if header is None:
        assert row is not None
        header = Header(cells[row], row + 1, [])
        if row > first_full and count_filled(cells[row - 1]) >= count_filled(cells[row]):
            header.notes.append(
                tr("Row {rows} was taken for the header: --header chooses another.", rows=rows[row][0])
            )
            if sample.names_every_column(row - 1):
                header = header._replace(other_names=cells[row - 1])

    below = header.first_data_row
    if below + 1 < len(rows) and sample.has_units(below):
        note = tr("Row {rows} holds units, and was left out.", rows=rows[below][0])
        return header._replace(first_data_row=below + 1, notes=[*header.notes, note])
    return header


def _find_two_rows(rows: Sequence[Row], row: int, merged: Mapping[int, Collection[int]]) -> Header | None:
    """Returns the header if this row is the upper or the lower of two rows of names."""
    for upper in (row - 1, row):
        if upper < 0 or upper + 2 >= len(rows):
            continue
        (number, above), (next_number, below) = rows[upper : upper + 2]
        data = [cells for _, cells in rows[upper + 2 :]]
        if next_number == number + 1 and (
            names := join_header_rows(above, below, data, merged.get(number, ()))
        ):
            note = tr(
                "Rows {number} and {next_number} together name the columns: --header chooses one row.",
                number=number,
                next_number=next_number,
            )
            return Header(names, upper + 2, [note])
    return None


class _Sample:
    """A sample holds the first rows of a file. Its methods take the position of a row."""

    def __init__(self, rows: Sequence[list[str]]) -> None:
        self._rows = rows
        # The later half of the rows is past any titles, so it shows what the data looks like.
        later_half = range(len(rows) // 2, len(rows))
        # In a very short file it isn't, so it starts at its first row with a value.
        middle = next((row for row in later_half if any(map(is_value, rows[row]))), later_half.start)
        columns = list(zip_longest(*rows[min(middle, MAX_TITLE_ROWS) :], fillvalue=""))
        self._used_width = sum(any(cells) for cells in columns)
        self._value_columns = [index for index, cells in enumerate(columns) if are_mostly_values(cells)]
        self._usual_width = mode(map(count_filled, rows[middle:]))
        # Only a row that is more than half full can be the header.
        self.full_rows = [
            row
            for row, cells in enumerate(rows[:MAX_TITLE_ROWS])
            if count_filled(cells) > self._usual_width / 2
        ]

    def find_row_of_names(self) -> int | None:
        """Returns the last row above the data that has mostly words where the data has values."""
        header = None
        for row in self.full_rows:
            if self.count_words(row) > self.count_values(row):
                if header is None or self._is_better_header(row, header):
                    header = row
            elif header is not None or not self._is_above_header(row):
                break  # The data begins here.
        return header

    def is_unusual_header(self, row: int) -> bool:
        """Returns whether a row is a header though it has few words, or the data has no values."""
        cells = [cell for cell in self._rows[row] if cell]
        if len(cells) - len(set(cells)) > MANY_CELLS:
            return False  # Names don't repeat so often. These are data such as pixels, with a bad cell.
        return self.count_words(row) > 0 or _are_column_numbers(cells) or self._has_only_new_words(row)

    def is_sparse_data(self, row: int) -> bool:
        """Returns whether a row that is mostly empty has values, and so is no title."""
        if self._usual_width > MANY_CELLS:  # Above a wide table, a title such as "MNIST 1998" may have one.
            return self.count_values(row) > self.count_words(row)
        return self.count_values(row) > 0

    def has_units(self, row: int) -> bool:
        """Returns whether a row holds units of measurement, such as "mm" and "(kg)", and no data."""
        cells = [cell.strip() for cell in self._rows[row]]
        if self.count_values(row) or any(cell[:1].isdigit() and not is_unit(cell) for cell in cells):
            return False
        value_columns = set(self._value_columns)
        words = set()
        # A name that is merged down from the header has been copied into this row.
        for column, (cell, above) in enumerate(zip_longest(cells, self._rows[row - 1], fillvalue="")):
            if cell.lower() in _NO_UNIT or cell == above.strip():
                continue
            if column in value_columns:
                words.add(cell)
            elif not is_unit(cell):
                return False  # This is a name or a category.
        if words:
            return sum(map(is_unit, words)) >= len(words) / 2
        # A dash means that a column has no unit.
        return count_filled(cells) > 1 and set(cells) <= {"", "-"}

    def count_values(self, row: int) -> int:
        """Counts the values that a row has in the columns of values."""
        return sum(map(is_value, self._value_cells(row)))

    def count_words(self, row: int) -> int:
        """Counts the different words that a row has in the columns of values."""
        return len(set(filter(is_word, self._value_cells(row))))

    def _value_cells(self, row: int) -> list[str]:
        cells = self._rows[row]
        return [cells[column] for column in self._value_columns if column < len(cells)]

    def _is_better_header(self, row: int, earlier: int) -> bool:
        """Returns whether a row of words is the real header, so that the earlier one was a title."""
        has_measurement = any(cell.strip()[:1].isdigit() for cell in self._rows[row])
        if self.names_every_column(earlier) and (has_measurement or not self.names_every_column(row)):
            return False  # This is data, with cells such as "broken" or "5 kg" in place of some numbers.
        has_several_names = self.count_words(row) > 1 or self._usual_width == 1
        min_width = min(self._usual_width - 1, count_filled(self._rows[earlier]))
        return has_several_names and count_filled(self._rows[row]) >= min_width and not self.has_units(row)

    def names_every_column(self, row: int) -> bool:
        """Returns whether a row has a different word for each column. pandas leaves the first one out."""
        cells = self._rows[row]
        names = set(filter(is_word, cells))
        unnamed = 0 if cells[0].strip() else 1
        return len(names) == count_filled(cells) and len(names) + unnamed >= self._used_width

    def _is_above_header(self, row: int) -> bool:
        """Returns whether one of the next few rows has several words, and more words than values."""
        next_rows = range(row + 1, len(self._rows))[:MAX_ROWS_TO_HEADER]
        return any(self.count_words(below) > max(1, self.count_values(below)) for below in next_rows)

    def _has_only_new_words(self, row: int) -> bool:
        """Returns whether, in each column of a few categories, the row's word never comes again."""
        columns_below = zip_longest(*self._rows[row + 1 :], fillvalue="")
        is_new = []
        for cell, column in zip(self._rows[row], columns_below, strict=False):
            has_few_categories = len(set(column)) < len(column) / 4
            if has_few_categories and is_word(cell):
                is_new.append(cell not in column)
        if is_new:
            return all(is_new)
        return not self._value_columns  # A table of nothing but free text usually has a header.


def _are_column_numbers(cells: list[str]) -> bool:
    """Returns whether the cells are 0, 1, 2, 3 and so on, as pandas writes, or count a long way from 1."""
    if len(cells) > 3 and cells == list(map(str, range(len(cells)))):
        return True
    return ",".join(map(str, range(1, MANY_CELLS))) in ",".join(cells)
