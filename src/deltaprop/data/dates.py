"""These functions read dates, in their usual spellings, as days since 1970.

The time of day is cut off first. What is left is rewritten a little, so that a few formats cover every
spelling, and Polars parses it by those formats.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.cells import NO_NUMBERS, ParsedCells, clean_text, find_repeats, matches
from deltaprop.data.table import Table
from deltaprop.errors import DataError

DATE_TYPES = (pl.Date, pl.Datetime)  # A column of one of these types needs no parsing.
MILLISECONDS_PER_DAY = 86.4e6
EXCEL_EPOCH = -25569  # This is Excel's day 0, in days since 1970.
# Excel's day numbers between these two are the years 1927 to 2173.
MIN_EXCEL_DAY = 10_000
MAX_EXCEL_DAY = 100_000

FORMATS = ("%Y-%m-%d", "%d %b %Y", "%b %d %Y")
# 01-02-2024 can be read in two ways, so one of these is chosen for the whole column.
YEAR_LAST_FORMATS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"}

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_BEFORE_YEAR = r"^(\w{1,3}[- ]\w+[- ])(?:00)?"  # This is a day and a month, in either order.
# Each of these is a regular expression and its replacement. They are applied in this order.
_DATE_REWRITES = (
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3"),  # 20240131 becomes 2024-01-31.
    (r"(\d)(?:st|nd|rd|th|[月日]$)", "$1"),  # 31st and 31日 become 31.
    (rf"[-. ]*({_MONTH})[a-z]*[-., ]*", " $1 "),  # 31-january-2024 becomes 31 jan 2024.
    ("^ |,( )", "$1"),  # jan 31, 2024 becomes jan 31 2024, with no space before it.
    ("[/.年月] ?|- ", "-"),  # 2024/1/31 and 2024年1月31 become 2024-1-31.
    (r"^(\d{4}-\d+)$", "$1-1"),  # A month stands for its first day: 2024-1 becomes 2024-1-1,
    (r"^([a-z]+ \d+)$", "1 $1"),  # and jan 2024 becomes 1 jan 2024.
    (rf"{_BEFORE_YEAR}(69|[7-9]\d)$", "${1}19$2"),  # The years 69 to 99 become 1969 to 1999,
    (rf"{_BEFORE_YEAR}(\d\d)$", "${1}20$2"),  # and 00 to 68 become 2000 to 2068.
)
# Testing how a cell starts saves much time in a column of words.
_DATE_START = (
    r"^([12]\d{3}[-/.年]"  # It may start with a year,
    r"|(19|20)\d{6}([t ,]|\d\d?[:时]|$)"  # or with eight digits,
    r"|\d\d?[-/.]\d\d?[-/.]\d\d"  # or with a day and a month in digits,
    rf"|(\d\d?(st|nd|rd|th|\.)?[- ]?)?({_MONTH})[a-z]*[-., ]*\d)"  # or with a month's name.
)
# Polars takes any number for a year, so it would read 31-2-24 as a day in the year 31.
_WITH_FULL_YEAR = r"^(\d{4}-\d+-\d+|\d+-\d+-\d{4}|\w+ \w+ \d{4})$"
_YEAR_LAST = r"^(\d\d?)-(\d\d?)-\d{4}$"
# Polars' formats refuse 24:00 and 0:30 am, which people do write. So the time is read by this pattern.
_TIME = (
    "[t ,]*(?<hour>[0-9][0-9]?)[:时](?<minute>[0-9][0-9])"
    r"(?:[:分](?<second>[0-9][0-9]\.?[0-9]*))?[分秒]?"
    " ?(?<half>[ap]m)?"
    r" ?(?:z|utc|[+-]\d\d:?\d\d)?$"  # The zone is ignored, because daily cycles follow the local time.
)


class ParsedDates(NamedTuple):
    """This is a column of dates, with the order in which its days and months were read."""

    days: ParsedCells
    order: str | None = None  # This is "dmy" or "mdy" if some dates are like 31/01/2024.


def parse_dates(table: Table, name: str, default_order: str | None = None) -> ParsedDates:
    """Reads a column as days since 1970. A time of day is a fraction of a day.

    `default_order` is used if neither the cells nor the options say whether the day comes first.
    """
    column = table.column(name)
    if column.dtype in DATE_TYPES:
        local = column.dt.replace_time_zone(None) if column.dtype == pl.Datetime else column
        days = local.dt.epoch("ms").to_numpy() / MILLISECONDS_PER_DAY
        return ParsedDates(ParsedCells(days, np.zeros(len(column), bool)))
    if repeats := find_repeats(column):
        distinct = parse_dates(table.select(repeats.first_rows), name, default_order)
        return ParsedDates(distinct.days.take(repeats.inverse), distinct.order)

    text = clean_text(column).str.to_lowercase()
    days = np.full(len(text), np.nan)
    order = None
    # In a column of words, this leaves few cells or none for the slower steps.
    rows = matches(text, _DATE_START).arg_true().to_numpy()
    if len(rows):
        candidates = text.gather(rows)
        dates = _normalize(candidates.str.replace(_TIME, ""))
        formats = list(FORMATS)
        if dates.str.contains(_YEAR_LAST).any():
            order = table.options.dates or _detect_order(table.select(rows), name, dates, default_order)
            formats.append(YEAR_LAST_FORMATS[order])
        attempts = [dates.str.to_date(date_format, strict=False) for date_format in formats]
        midnights = pl.select(pl.coalesce(attempts)).to_series().dt.epoch("d").to_numpy()
        days[rows] = midnights + _parse_hours(candidates) / 24
    is_empty = text.is_in(NO_NUMBERS).fill_null(True).to_numpy()
    return ParsedDates(ParsedCells(days, np.isnan(days) & ~is_empty), order)


def parse_dates_or_serials(table: Table, name: str, default_order: str | None) -> ParsedCells:
    """Reads a column that is known to hold dates, so that Excel's day numbers are accepted too."""
    days, errors = parse_dates(table, name, default_order).days
    if errors.any():
        serials = table.column(name).cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
        is_serial = errors & (serials > MIN_EXCEL_DAY) & (serials < MAX_EXCEL_DAY)
        days = np.where(is_serial, serials + EXCEL_EPOCH, days)
        errors = errors & ~is_serial
    return ParsedCells(days, errors)


def _normalize(dates: pl.Series) -> pl.Series:
    """Rewrites dates to fit the formats. A cell without a whole year becomes null."""
    if repeats := find_repeats(dates):
        return _normalize(dates.gather(repeats.first_rows)).gather(repeats.inverse)
    for pattern, replacement in _DATE_REWRITES:
        if dates.str.contains(pattern).any():  # Searching is much quicker than replacing.
            dates = dates.str.replace_all(pattern, replacement)
    return dates.set(~matches(dates, _WITH_FULL_YEAR), None)


def _detect_order(table: Table, name: str, dates: pl.Series, default_order: str | None) -> str:
    """Decides whether the day or the month comes first, in dates such as 01-02-2024."""
    first, second = dates.str.extract_groups(_YEAR_LAST).struct.unnest().cast(pl.Int32, strict=False)
    # A number above 12 can't be a month.
    day_first_votes = (first > 12).sum()
    month_first_votes = (second > 12).sum()
    if day_first_votes != month_first_votes:
        return "dmy" if day_first_votes > month_first_votes else "mdy"
    if default_order:
        return default_order
    # Countries that write dates with dots put the day first. For 05-05-2024, the order doesn't matter.
    has_dots = clean_text(table.column(name)).str.contains(r"^\d\d?\.") & first.is_not_null()
    ambiguous_rows = (first != second).arg_true()
    if has_dots.any() or ambiguous_rows.is_empty():
        return "dmy"
    cell = table.describe_cell(name, ambiguous_rows[0])
    raise DataError(
        f"{cell} may have the day or the month first: say which, with --dates dmy or --dates mdy."
    )


def _parse_hours(text: pl.Series) -> np.ndarray:
    """Returns the hours since midnight. A cell without a time gives 0, and an impossible hour gives NaN."""
    parts = text.str.extract_groups(_TIME).struct.unnest()
    hour, minute, second = parts.drop("half").cast(pl.Float64).fill_null(0).to_numpy().T
    # On the 12-hour clock, 12 am is hour 0 and 12 pm is hour 12.
    start_of_half = parts["half"].replace_strict({"am": 0, "pm": 12}, default=None).to_numpy()
    hour = np.where(np.isnan(start_of_half), hour, start_of_half + hour % 12)
    return np.where(hour <= 24, hour + minute / 60 + second / 3600, np.nan)
