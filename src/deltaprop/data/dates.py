"""Dates in their usual spellings, as days since 1970."""

import numpy as np
import polars as pl

from deltaprop.data.cells import NO_NUMBERS, clean_text, find_repeats
from deltaprop.data.table import Table
from deltaprop.errors import DataError

EXCEL_EPOCH = -25569  # its day 0, in days since 1970
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(?<H>\d{1,2})[:时](?<M>\d\d)(?:[:分](?<S>\d\d\.?\d*))?[分秒]? ?(?<half>[ap]m)?"
_TIME = rf"(?:[t ,]*{_CLOCK} ?(?:z|utc|[+-]\d\d:?\d\d)?)?$"  # local time is what matters, not the zone
_NAME = rf"(?<m>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR_FIRST = r"^(?<y>[12]\d{3})(?:[-/.年] ?)(?<m>\d{1,2})(?:[-/.月] ?(?<d>\d{1,2})日?|月)?"
_PACKED = r"^(?<y>(?:19|20)\d\d)(?<m>[01]\d)(?<d>[0-3]\d)"
_YEAR_LAST = r"^(?<d>\d{1,2})(?<mark>[-/.])(?<m>\d{1,2})[-/.](?<y>\d{4}|\d\d)"
_DAY_THEN_NAME = rf"^(?:(?<d>\d{{1,2}})(?:st|nd|rd|th|\.)?[- ]?)?{_NAME}[- ,]*(?<y>\d{{4}}|\d\d)"
_NAME_THEN_DAY = rf"^{_NAME} (?<d>\d{{1,2}})(?:st|nd|rd|th)?,? (?<y>\d{{4}})"
PATTERNS = [each + _TIME for each in (_YEAR_FIRST, _PACKED, _YEAR_LAST, _DAY_THEN_NAME, _NAME_THEN_DAY)]


def parse_dates_or_serials(table: Table, name: str, usual_order: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Where dates are expected, Excel's own count of days is one too."""
    days, errors, _ = parse_dates(table, name, usual_order)
    if not errors.any():
        return days, errors
    serials = table.column(name).cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
    are_serials = errors & (serials > 10_000) & (serials < 100_000)
    return np.where(are_serials, serials + EXCEL_EPOCH, days), errors & ~are_serials


def is_date(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)


def parse_dates(
    table: Table, name: str, usual_order: str | None = None
) -> tuple[np.ndarray, np.ndarray, str | None]:
    """Days or NaN for each cell; which cells hold something else; and "dmy" or "mdy" if the year is last."""
    column = table.column(name)
    if is_date(column):
        local = column.dt.replace_time_zone(None) if column.dtype == pl.Datetime else column
        return local.dt.epoch("ms").to_numpy() / 86.4e6, np.zeros(len(column), bool), None
    if repeats := find_repeats(column):
        days, errors, order = parse_dates(table.select(repeats[0]), name, usual_order)
        return days[repeats[1]], errors[repeats[1]], order
    words, days, order = clean_text(column).str.to_lowercase(), np.full(len(column), np.nan), None
    for pattern in PATTERNS:
        if not words.str.contains(pattern).any():
            continue
        parts = words.str.extract_groups(pattern).struct.unnest()
        if "mark" in parts.columns:
            order = table.options.dates or _order(table, name, parts, usual_order)
            parts = parts.rename({"d": "m", "m": "d"}) if order == "mdy" else parts
        days = np.where(np.isnan(days), _days(parts), days)
        if not np.isnan(days).any():
            return days, np.zeros(len(days), bool), order
    return days, np.isnan(days) & ~words.is_in(NO_NUMBERS).fill_null(True).to_numpy(), order


def _order(table: Table, name: str, parts: pl.DataFrame, usual_order: str | None) -> str:
    first, second = (parts[part].cast(pl.Int32).to_numpy() for part in "dm")
    day_first, month_first = int((first > 12).sum()), int((second > 12).sum())
    if day_first != month_first:
        return "dmy" if day_first > month_first else "mdy"
    doubtful = np.flatnonzero(np.abs(first - second) > 0)
    if usual_order or not len(doubtful) or (parts["mark"] == ".").any():
        return usual_order or "dmy"
    raise DataError(
        f"{table.place(name, doubtful[0])} may have the day or the month first: say which, with "
        "--dates dmy or --dates mdy."
    )


def _days(parts: pl.DataFrame) -> np.ndarray:
    def number(part: str, default: float = 0) -> np.ndarray:
        return parts[part].cast(pl.Float64).fill_null(default).to_numpy()

    parts = parts.with_columns(parts["m"].replace(_MONTHS, [str(month) for month in range(1, 13)]))
    year, month, day, hour = number("y"), number("m"), number("d", 1), number("H")
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    has_half, is_late = (
        parts["half"].is_not_null().to_numpy(),
        (parts["half"] == "pm").fill_null(False).to_numpy(),
    )
    hour = np.where(has_half, hour % 12 + 12 * is_late, hour)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    start, end = (
        each.astype("datetime64[D]").astype(float) for each in (months, months + np.timedelta64(1, "M"))
    )
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start) & (hour <= 24)
    return np.where(valid, start + day - 1 + (hour + number("M") / 60 + number("S") / 3600) / 24, np.nan)
