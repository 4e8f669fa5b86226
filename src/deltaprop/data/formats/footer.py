"""This module finds the totals and footnotes at the end of a grid's frame. Any other row is data."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from deltaprop.data.formats.cell_kinds import are_mostly_values, count_filled, is_value, is_word
from deltaprop.data.number_columns import parse_numbers
from deltaprop.data.table import Table
from deltaprop.errors import DataError
from deltaprop.language import tr

MAX_FOOTER_ROWS = 10
MAX_CHECKED_COLUMNS = 10  # This many columns are enough to show that a row adds up.
MAX_SUMMED_ROWS = 2**21  # Totals come from spreadsheets, which hold half as many rows.
EVIDENCE_ROWS = 200
ROUNDING_SHARE = 0.005  # The cells of a saved sheet are rounded, so their sum may be off by this share.
# A total without a label must have a number that is over this many times any other in its column.
# Otherwise it may be data, as with 1, 2 and 3, or with 0 below -1 and 1.
MIN_RATIO_WITHOUT_LABEL = 2


class _Statistic(NamedTuple):
    label: str  # This is a regular expression.
    compute: Callable[[np.ndarray], ArrayLike]
    is_rounded: bool = True
    min_share: float = 1  # The row must be right in this share of its columns.


def _deviations(numbers: np.ndarray) -> np.ndarray:
    """Excel has one deviation for a sample, and one for a population."""
    return np.array([np.std(numbers, ddof=1), np.std(numbers)])


def _relative_deviations(numbers: np.ndarray) -> np.ndarray:
    """Returns the coefficients of variation, as fractions and in per cent."""
    return np.outer(_deviations(numbers) / (np.mean(numbers) or np.nan), [1, 100])


_SUBTOTAL = "sub-?totals?|小计"
_SUM_WITHOUT_LABEL = _Statistic("", np.sum)
_STATISTICS = (
    # A row of totals often has a mean or a ratio where a sum would make no sense.
    _Statistic(f"(grand)?totals?|sum|合计|总计|总和|{_SUBTOTAL}", np.sum, min_share=0.5),
    _Statistic("average|avg|mean|平均[值数]?|均值", np.mean),
    _Statistic("median|中位数", np.median),
    _Statistic("std?(dev)?|sd|standarddeviation|标准偏?差", _deviations),
    _Statistic("var(iance)?|方差", lambda numbers: _deviations(numbers) ** 2),
    _Statistic(r"%?(cv|rsd|变异系数)\W*", _relative_deviations),
    _Statistic("range|极差", np.ptp),
    _Statistic("min(imum)?|最小值", np.min, is_rounded=False),
    _Statistic("max(imum)?|最大值", np.max, is_rounded=False),
    _Statistic("count|计数", len, is_rounded=False),
)
_FIRST_NAMES = ("Max", "Min")  # Unless such a row adds up, it is a person and needs no note.
_NOTE_START = re.compile(
    r"[*#†※]|\(?\d\) |\W+$|.*(: |\N{FULLWIDTH COLON})|(notes?|sources?)\b|注|备注|说明|(数据|资料)?来源",
    re.IGNORECASE,
)


class _LastRow(NamedTuple):
    """This is one of a table's last rows. Its label is its first filled cell."""

    number: int
    cells: list[str]
    label_column: int
    statistic: _Statistic | None = None  # This is what the row states, if it is a total.

    @property
    def label(self) -> str:
        return self.cells[self.label_column].strip()

    @property
    def is_single_word(self) -> bool:
        return len(self.cells) > 1 and count_filled(self.cells) == 1 and is_word(self.label)

    @property
    def has_numbers(self) -> bool:
        """Tells whether a cell is a value, or starts like one, as "12.5 kg" does."""
        return any(is_value(cell) or cell.strip()[:1].isdigit() for cell in self.cells)


def find_footer(cells: Table, read_earlier: Callable[[], Iterable[Table]]) -> tuple[list[int], list[str]]:
    """Returns the numbers of the rows that are totals or footnotes, and notes for the user.

    Args:
        cells: The last rows of a file, or all of them.
        read_earlier: Reads the rows before those again, which is needed only to check a total.
    """
    rows = _read_last_rows(cells)
    last_data = next((row for row in reversed(rows) if not _may_be_footer(row, cells)), None)
    footer_start = last_data.number + 1 if last_data else 0
    totals = _find_totals(rows, cells, read_earlier)
    # With data below it and no other total, a row called Max is a person, whatever its numbers are.
    if all(row.label in _FIRST_NAMES for row in rows if row.number in totals):
        totals = {number for number in totals if number >= footer_start}
    footer_length = sum(row.number >= min([footer_start, *totals]) for row in rows)
    data = _rows_before(cells, len(cells) - footer_length)

    numbers: list[int] = []
    notes = []
    for row in rows:
        label = row.label[:30]
        is_last_word = row.number >= footer_start and row.is_single_word
        if row.number in totals:
            numbers.append(row.number)
            notes.append(
                tr(
                    "Row {number} ({label!r}) is a total of the rows above it, and was left out.",
                    number=row.number,
                    label=label,
                )
            )
        elif row.statistic not in (None, _SUM_WITHOUT_LABEL) and row.label not in _FIRST_NAMES:
            notes.append(
                tr(
                    "Row {number} ({label!r}) doesn't add up, so it was kept as data: "
                    "delete it if it is a total.",
                    number=row.number,
                    label=label,
                )
            )
        elif (is_last_word and (numbers or _is_footnote(row, data))) or (numbers and _is_remark(row, data)):
            numbers.append(row.number)
            notes.append(
                tr(
                    "Row {number} ({label!r}) is a footnote, and was left out.",
                    number=row.number,
                    label=label,
                )
            )
        elif totals.intersection(numbers):
            notes.append(
                tr(
                    "Row {number} ({label!r}) follows a total, but was kept as data: "
                    "delete it if it is none.",
                    number=row.number,
                    label=label,
                )
            )
    return numbers, notes


def _rows_before(table: Table, position: int) -> Table:
    """Returns the rows just above a position, which show what the data looks like."""
    return table.select(slice(max(0, position - EVIDENCE_ROWS), position))


def _read_last_rows(table: Table) -> list[_LastRow]:
    """Returns the last rows, and tells for each which statistic it may state."""
    rows = []
    # The first row always stays, so that the table isn't empty.
    for position in range(max(1, len(table) - MAX_FOOTER_ROWS), len(table)):
        cells = ["" if cell is None else str(cell) for cell in table.frame.row(position)]
        row = _LastRow(int(table.row_numbers[position]), cells, cells.index(next(filter(str.strip, cells))))
        statistic = _find_statistic(row.label)
        is_person = row.label in _FIRST_NAMES and sum(map(is_word, cells)) > 1
        if statistic and any(map(is_value, cells)) and not is_person and _count_label(row, table) == 1:
            row = row._replace(statistic=statistic)
        rows.append(row)

    # Of the rows with numbers that name no statistic, only the last may be a total without a label.
    last = next((row for row in reversed(rows) if row.statistic is None and row.has_numbers), None)
    if last is not None and _is_like_sum_without_label(last, table):
        rows[rows.index(last)] = last._replace(statistic=_SUM_WITHOUT_LABEL)
    return rows


def _count_label(row: _LastRow, table: Table) -> int:
    """Counts the row's label in its column. A word that comes several times is a category."""
    column = table.frame.to_series(row.label_column).cast(pl.String)
    return int(column.eq(row.cells[row.label_column]).sum())


def _may_be_footer(row: _LastRow, table: Table) -> bool:
    return row.statistic is not None or (row.is_single_word and _count_label(row, table) == 1)


def _is_like_sum_without_label(row: _LastRow, table: Table) -> bool:
    """Tells whether a row has only numbers, of which one is far larger than those just above it.

    This quick test spares nearly every file the adding up of all its rows.
    """
    columns = _columns_to_check([row])
    if len(row.cells) == 1 or not columns:
        return False
    nearby = _rows_before(table, int(np.count_nonzero(table.row_numbers <= row.number)))
    sizes = np.abs(_read_numbers(replace(nearby, cells=nearby.frame[:, columns]), range(len(columns))))
    largest_above = np.nan_to_num(sizes[:-1]).max(axis=0)
    is_far_larger = (sizes[-1] > MIN_RATIO_WITHOUT_LABEL * largest_above) & (largest_above > 0)
    # A date is a value but no number, and a row with a date has a label.
    return bool(is_far_larger.any()) and not np.isnan(sizes[-1]).any() and not any(map(is_word, row.cells))


def _find_statistic(label: str) -> _Statistic | None:
    word = re.sub(r"[\s:.\N{FULLWIDTH COLON}]", "", label)
    return next((each for each in _STATISTICS if re.fullmatch(each.label, word, re.IGNORECASE)), None)


def _is_remark(row: _LastRow, data: Table) -> bool:
    """Returns whether a row below a total or a footnote holds no data, as with a row of signatures."""
    column = _cells_above_label(row, data)
    return _starts_like_note(row, column) or not (row.has_numbers or row.cells[row.label_column] in column)


def _cells_above_label(row: _LastRow, data: Table) -> list[str]:
    return data.frame.to_series(row.label_column).cast(pl.String).drop_nulls().to_list()


def _starts_like_note(row: _LastRow, column: list[str]) -> bool:
    return (
        is_word(row.label) and bool(_NOTE_START.match(row.label)) and not any(map(_NOTE_START.match, column))
    )


def _is_footnote(row: _LastRow, data: Table) -> bool:
    """Returns whether a row's only cell can't be data, to judge by the rows of data above it."""
    column = _cells_above_label(row, data)
    is_measurement = is_value(row.label[0]) and not _NOTE_START.match(row.label)  # It may be "12.5 kg".
    is_out_of_place = not column or (are_mostly_values(column) and not is_measurement)
    gaps = np.diff([*data.row_numbers, row.number]) > 1
    follows_only_gap = bool(gaps[-1]) and not gaps[:-1].any()
    is_longest = all(len(cell) < len(row.label) for cell in column)
    return is_out_of_place or _starts_like_note(row, column) or (follows_only_gap and is_longest)


def _find_totals(rows: list[_LastRow], cells: Table, read_earlier: Callable[[], Iterable[Table]]) -> set[int]:
    """Returns the numbers of the rows that add up."""
    columns = _columns_to_check([row for row in rows if row.statistic is not None])
    if not columns or rows[0].number > MAX_SUMMED_ROWS:
        return set()
    numbers = np.vstack([_read_numbers(table, columns) for table in chain(read_earlier(), [cells])])
    totals = set()
    ends = []
    for position, row in enumerate(rows, len(numbers) - len(rows)):
        if row.statistic is not None:
            texts = [row.cells[column] for column in columns]
            # The data may end at any such row, since one of them may be a person called Max.
            ends.append(position)
            if any(_adds_up(row.statistic, texts, numbers[position], numbers[:end]) for end in ends):
                totals.add(row.number)
                numbers[position] = np.nan  # A total further down doesn't count this one.
    return totals


def _columns_to_check(rows: list[_LastRow]) -> list[int]:
    """Returns a few columns in which the rows have values. Zeros are weak evidence, so they come last."""
    values = [(column, cell) for row in rows for column, cell in enumerate(row.cells) if is_value(cell)]
    values.sort(key=lambda value: not value[1].strip("0., "))
    return list(dict.fromkeys(column for column, _ in values))[:MAX_CHECKED_COLUMNS]


def _read_numbers(table: Table, columns: Sequence[int]) -> np.ndarray:
    """Returns the numbers in these columns, with NaN for any other cell and for subtotals."""
    numbers = np.full((len(table), len(columns)), np.nan)
    for index, column in enumerate(columns):
        with suppress(DataError):  # The column's own reader says what is wrong with it, if it is needed.
            numbers[:, index] = parse_numbers(table, table.columns[column]).values
    says_subtotal = pl.col(pl.String).str.contains(rf"(?i){_SUBTOTAL}").fill_null(False)
    for is_subtotal in table.frame[:, :MAX_CHECKED_COLUMNS].select(says_subtotal):
        if is_subtotal.sum() > 1:
            numbers[is_subtotal.to_numpy()] = np.nan
    return numbers


def _adds_up(statistic: _Statistic, texts: list[str], stated: np.ndarray, above: np.ndarray) -> bool:
    """Returns whether a row states this statistic of the numbers above it."""
    matches: list[bool] = []
    for text, value, column in zip(texts, stated, above.T, strict=True):
        numbers = column[~np.isnan(column)]
        # A column of zeros has the same total whatever the row is, so it is no evidence.
        if not np.isnan(value) and len(numbers) > 1 and (value or numbers.any()):
            tolerance = _rounding_error(text, value) if statistic.is_rounded else 0
            is_close = np.isclose(value, statistic.compute(numbers), rtol=1e-9, atol=tolerance)
            matches.append(bool(is_close.any()))
    return any(matches) and sum(matches) >= statistic.min_share * len(matches)


def _rounding_error(text: str, value: float) -> float:
    """Returns how far a number may be from the one that was rounded to give its text."""
    digits = re.sub(r"[eE].*|\D", "", text) or "0"
    last_place = abs(value) / float(digits) if float(digits) else 10.0 ** (1 - len(digits))
    return last_place / 2 + ROUNDING_SHARE * abs(value)
