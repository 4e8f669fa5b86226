"""These functions read a column of dates as days since 1970."""

import re
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.cells import (
    CELLS,
    MAX_SHORT_COLUMN,
    DistinctCells,
    ParsedCells,
    evaluate,
    is_rare_in_sample,
    map_texts,
    select_cells,
)
from deltaprop.data.spellings.date_text import (
    EPOCH,
    TIME_IN_DATE,
    choose_order,
    day_and_month,
    depends_on_order,
    is_placeholder,
    read_day,
    read_excel_day,
    read_time_of_date,
    split_date,
)
from deltaprop.data.table import Table, once_per_table
from deltaprop.errors import DataError
from deltaprop.language import tr

DATE_TYPES = (pl.Date, pl.Datetime)  # A column of one of these types needs no parsing.
SECONDS_PER_DAY = 86_400
MILLISECONDS_PER_DAY = 86.4e6
# A typed date outside these two is in the year 1 or 9999, which stand for no date.
FIRST_REAL_DAY = (date(2, 1, 1) - EPOCH).days
END_OF_REAL_DAYS = (date(9999, 1, 1) - EPOCH).days
# Databases and Excel count from these days, and so write them for no date. But they can be real dates too.
ZERO_DATES = (date(1753, 1, 1), date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1))
MIN_GAP_AFTER_ZERO_DATE = 3653  # This is ten years, in days.

# Polars reads these spellings of ISO 8601 by itself. Each has a pattern, which is stricter than its format.
_ISO_DAY = "[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_ISO_FORMATS = {
    f"^{_ISO_DAY}$": "%Y-%m-%d",
    f"^{_ISO_DAY} [0-9]{{2}}:[0-9]{{2}}$": "%Y-%m-%d %H:%M",
    f"^{_ISO_DAY} [0-9]{{2}}:[0-9]{{2}}:[0-5][0-9]$": "%Y-%m-%d %H:%M:%S",
    f"^{_ISO_DAY}T[0-9]{{2}}:[0-9]{{2}}:[0-5][0-9]$": "%Y-%m-%dT%H:%M:%S",
    f"^{_ISO_DAY}T[0-9]{{2}}:[0-9]{{2}}:[0-5][0-9]Z$": "%Y-%m-%dT%H:%M:%SZ",
}


class ParsedDates(NamedTuple):
    """This is a column of dates, with the order in which its days and months were read."""

    days: ParsedCells
    order: str | None = None  # This is "dmy" or "mdy" if some dates are like 31/01/2024.


def parse_dates(
    table: Table, name: str, default_order: str | None = None, old_rules: bool = False
) -> ParsedDates:
    """Reads a column as days since 1970. A time of day is a fraction of a day.

    `default_order` is used if neither the cells nor the options say whether the day comes first.
    """
    column = table.column(name)
    if column.dtype in DATE_TYPES:
        days = _typed_days(column)
        if not old_rules:
            days = np.where(_is_typed_placeholder(days), np.nan, days)
        return ParsedDates(ParsedCells(days, np.zeros(len(column), bool)))

    days = _read_iso_dates(table, name).copy()
    errors = np.zeros(len(table), bool)
    is_left_over = np.isnan(days)
    if not is_left_over.any():
        return ParsedDates(ParsedCells(days, errors))
    day_texts, time_texts = _split_left_over(table, name)
    order = _order_of_column(table, name, day_texts, is_left_over, default_order)
    midnights = day_texts.parse(partial(read_day, order=order, old_rules=old_rules))
    times = time_texts.parse(partial(read_time_of_date, old_rules=old_rules))
    # A time alone, such as 8:30, leaves no text for the day.
    lacks_day = ~day_texts.matches(bool) & time_texts.matches(bool)
    days[is_left_over] = midnights.values + times.values
    errors[is_left_over] = midnights.errors | times.errors | lacks_day
    return ParsedDates(ParsedCells(days, errors), order)


def holds_few_dates(table: Table, name: str) -> bool:
    """Tells whether a sample shows that most cells of a long column of text are no dates."""
    is_long_text = len(table) > MAX_SHORT_COLUMN and table.column(name).dtype == pl.String
    return is_long_text and is_rare_in_sample(table, name, _could_be_date)


def _could_be_date(cell: str) -> bool:
    """Tells whether a cell is empty, or a date with the day or the month first."""
    day, _ = split_date(cell)
    return any(read_day(day, order) is not None for order in ("dmy", "mdy"))


def parse_dates_or_serials(
    table: Table, name: str, default_order: str | None, old_rules: bool = False
) -> ParsedCells:
    """Reads a column that is known to hold dates, so that Excel's day numbers are accepted too."""
    days, errors = parse_dates(table, name, default_order, old_rules).days
    if errors.any():
        unread = select_cells(table, name, errors)
        rows = np.flatnonzero(errors)
        days[rows], errors[rows] = unread.parse(read_excel_day)
    return ParsedCells(days, errors)


def find_zero_days(days: np.ndarray) -> tuple[int, ...]:
    """Returns those of `ZERO_DATES` that a column has, if all its other dates come much later."""
    zero_days = np.array([(zero_date - EPOCH).days for zero_date in ZERO_DATES])
    if not (days <= zero_days.max()).any():  # This quick test settles nearly every column.
        return ()
    others = days[~np.isin(days, zero_days) & ~np.isnan(days)]
    if not len(others):
        return ()
    is_placeholder_day = np.isin(zero_days, days) & (zero_days + MIN_GAP_AFTER_ZERO_DATE < others.min())
    return tuple(zero_days[is_placeholder_day].tolist())


def find_placeholders(table: Table, name: str) -> np.ndarray:
    """Tells for each cell whether it is a date that always stands for no date, such as 01/01/0001."""
    column = table.column(name)
    if column.dtype in DATE_TYPES:
        return _is_typed_placeholder(_typed_days(column))
    day_texts, _ = _split_left_over(table, name)
    is_found = np.zeros(len(table), bool)
    is_found[np.isnan(_read_iso_dates(table, name))] = day_texts.matches(is_placeholder)
    return is_found


def _typed_days(column: pl.Series) -> np.ndarray:
    local = column.dt.replace_time_zone(None) if column.dtype == pl.Datetime else column
    return local.dt.epoch("ms").to_numpy() / MILLISECONDS_PER_DAY


def _is_typed_placeholder(days: np.ndarray) -> np.ndarray:
    return (days < FIRST_REAL_DAY) | (days >= END_OF_REAL_DAYS)


@once_per_table
def _read_iso_dates(table: Table, name: str) -> np.ndarray:
    """Returns the days of the cells in a long column's usual ISO spelling, and NaN for all other cells."""
    column = table.column(name)
    if len(column) > MAX_SHORT_COLUMN and column.dtype == pl.String:
        first_texts = evaluate(column, CELLS.drop_nulls().head()).to_list()
        for pattern in _ISO_FORMATS:
            if any(re.match(pattern, text) for text in first_texts):
                return map_texts(table, name, _read_iso_texts, pattern)
    return np.full(len(column), np.nan)


def _read_iso_texts(texts: pl.Series, pattern: str) -> np.ndarray:
    moments = CELLS.str.to_datetime(_ISO_FORMATS[pattern], time_unit="ms", strict=False, cache=False)
    milliseconds = evaluate(texts, pl.when(CELLS.str.contains(pattern)).then(moments.dt.epoch("ms")))
    days, seconds = np.divmod(milliseconds.fill_null(0).to_numpy() // 1000, SECONDS_PER_DAY)
    values = days + _fractions_of_day()[seconds]
    return np.where(milliseconds.is_null().to_numpy(), np.nan, values)


def _fractions_of_day() -> np.ndarray:
    """Returns the share of a day that has passed at each of its seconds."""
    # The parts are added up as those of any other cell are, so that they are rounded alike.
    hours, minutes, seconds = np.ogrid[:24, :60, :60]
    return ((hours + minutes / 60 + seconds / 3600) / 24).ravel()


@once_per_table
def _split_left_over(table: Table, name: str) -> tuple[DistinctCells, DistinctCells]:
    """Returns the days and the times of the cells that `_read_iso_dates` leaves.

    Even if all cells differ, each of those two repeats a lot.
    """
    is_left_over = np.isnan(_read_iso_dates(table, name))
    column = table.column(name)
    if not is_left_over.all():
        column = column.filter(pl.Series(is_left_over))
    if column.dtype != pl.String or not _has_many_texts(column):
        cells = select_cells(table, name, is_left_over)
        pairs = [split_date(text) for text in cells.texts]
        days = DistinctCells([day for day, _ in pairs], cells.inverse)
        return days, DistinctCells([time for _, time in pairs], cells.inverse)
    text = column.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    day_text = text.str.replace(TIME_IN_DATE, "")
    return DistinctCells.of(day_text), DistinctCells.of(text.str.strip_prefix(day_text))


def _has_many_texts(column: pl.Series) -> bool:
    if len(column) <= MAX_SHORT_COLUMN:
        return False
    return pl.select(pl.lit(column).approx_n_unique()).item() > MAX_SHORT_COLUMN


def _order_of_column(
    table: Table, name: str, days: DistinctCells, is_left_over: np.ndarray, default_order: str | None
) -> str | None:
    """Decides whether the day or the month comes first, if there are dates such as 01/02/2024."""
    if not any(map(day_and_month, days.texts)):
        return None
    if order := table.options.dates or choose_order(days.texts, default_order):
        return order
    cell = table.describe_cell(name, np.flatnonzero(is_left_over)[days.matches(depends_on_order).argmax()])
    raise DataError(
        tr(
            "{cell} may have the day or the month first: say which, with --dates dmy or --dates mdy.",
            cell=cell,
        )
    )
