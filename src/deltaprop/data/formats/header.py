"""Finding the header among a file's first rows, with titles above it and perhaps units below."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from deltaprop.data.cells import BLANKS, NO, NO_NUMBERS, YES

MOST_TITLE_ROWS = 50
_VALUE = re.compile(r"[-+(\N{MINUS SIGN}$€£¥￥ ]*[.,．]?\d[\d\s.,．':/+\-eETZ年月日]*[%)€ ]*([AP]M)?")  # noqa: RUF001
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/°%²³^℃].*|[kcmnµμMG]?(m|g|s|N|Pa|V|W|J|Hz|[lL]|mol)|min|h|days?|ppm|rpm|bar"
)
_MARKS = {*BLANKS, *NO_NUMBERS, "inf", "-inf"}


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_value(cell: str) -> bool:
    """Roughly: a number, a date or a truth value, and so no column's name."""
    return bool(_VALUE.fullmatch(cell.strip())) or cell.strip().lower() in (YES[0], NO[0])


def is_word(cell: str) -> bool:
    return cell.strip().lower() not in _MARKS and not _is_value(cell)


def _value_columns(rows: Sequence[list[str]]) -> list[int]:
    """The columns that hold values, going by the later rows."""
    columns = zip_longest(*rows[min(len(rows) // 2, MOST_TITLE_ROWS) :], fillvalue="")
    return [
        at for at, cells in enumerate(columns) if sum(map(_is_value, cells)) > 2 * sum(map(is_word, cells))
    ]


class _Start:
    """The first rows. Words in the columns that hold values are what sets a header apart."""

    def __init__(self, rows: Sequence[list[str]]) -> None:
        self.rows, self.valued = rows, _value_columns(rows)
        self.width = Counter(map(filled, rows[len(rows) // 2 :])).most_common(1)[0][0]

    def values(self, at: int) -> int:
        return sum(_is_value(cell) for cell in self._in_valued(at))

    def words(self, at: int) -> int:
        return len({cell for cell in self._in_valued(at) if is_word(cell)})

    def is_full(self, at: int) -> bool:
        return filled(self.rows[at]) * 2 > self.width

    def are_units(self, at: int) -> bool:
        units = sum(bool(_UNIT.fullmatch(cell.strip())) for cell in self._in_valued(at))
        if not self.values(at) and not self.words(at):  # a dash for each column that has none
            return filled(self.rows[at]) > 1 and {cell.strip() for cell in self.rows[at]} <= {"", "-"}
        return not self.values(at) and units * 2 >= self.words(at) > 0

    def _in_valued(self, at: int) -> list[str]:
        return [self.rows[at][column] for column in self.valued if column < len(self.rows[at])]


def find_header(rows: Sequence[list[str]]) -> tuple[int | None, int]:
    """The position of the header, if there is one, and that of the first row of data."""
    start, header, early = _Start(rows), None, range(min(len(rows), MOST_TITLE_ROWS))
    for at in filter(start.is_full, early):
        if start.words(at) <= start.values(at):
            # Before any header, this may be a title such as "Exported:, 2024-01-31".
            soon = range(at + 1, min(at + 5, len(rows)))
            if header is not None or not any(start.words(each) > max(1, start.values(each)) for each in soon):
                break
        elif header is None or (
            (start.words(at) > 1 or start.width == 1)
            and filled(rows[at]) >= min(start.width - 1, filled(rows[header]))
            and not start.are_units(at)
        ):
            header = at
    if header is not None:
        return header, header + 1 + (header + 2 < len(rows) and start.are_units(header + 1))
    first = next(filter(start.is_full, early), 0)
    if start.words(first) or _stands_apart(rows[first], rows[first + 1 :], bool(start.valued)):
        return first, first + 1
    return None, next((at for at in range(first) if start.values(at)), first)


def _stands_apart(first: list[str], rest: Sequence[list[str]], has_values: bool) -> bool:
    """Among categories, words that never come again make a header. So do pandas' 0, 1, 2 and so on."""
    if len(first) > 3 and [cell for cell in first if cell] == list(map(str, range(filled(first)))):
        return True
    pairs = zip(first, zip_longest(*rest, fillvalue=""), strict=False)
    lone = [
        cell not in column for cell, column in pairs if len(set(column)) * 4 < len(column) and is_word(cell)
    ]
    return all(lone) and bool(lone or not has_values)
