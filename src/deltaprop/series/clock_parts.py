"""A time may be spread over several columns, such as the year and the month, or the date and the hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from deltaprop.checks import check_choice, check_number
from deltaprop.data.columns import Column
from deltaprop.data.table import Table
from deltaprop.language import tr
from deltaprop.series.periods import (
    SECONDS_PER_DAY,
    add_part,
    first_days,
    month_of,
    parts_of,
    read_parts,
    read_times,
    to_dates,
    write_times,
)
from deltaprop.series.steps import are_mostly_even
from deltaprop.tables.words import has_word

# Each part has the words that name it, and its largest value. A later one refines an earlier one.
_PARTS = {
    "month": ("month|mnth|mon|mo|月", 12),
    "quarter": ("quarter|qtr|季", 4),
    "week": ("week|wk|weekofyear|周", 53),
    "third": ("dekad|旬", 3),
    "day": ("day|dy|日", 31),
    "hour": ("hour|hr|time|时", 24),
    "hhmm": ("hhmm|hour|time|时", 24),
    "slot": ("period|slot|interval|point|shift|time|时|点|班次", 1440),
    "minute": ("minute|min|分", 59),
}
_PER_DAY = {"hour": 24, "hhmm": 24, "minute": 1440}
_DAYS = {"third": 10, "day": 1}
MIN_LAST_HOUR = 4
MIN_REFINEMENT = 1.5  # A part must make this many times as many distinct times.


@dataclass(frozen=True)
class ClockPart:
    """This is a column that refines the times of the clock.

    Attributes:
        column: The column.
        name: The part that it holds, such as "month".
        per_day: For a part of a day, how many of them a day has, and otherwise 0.
        first: The value with which a day starts, such as hour 0 or 1, or the first month of a fiscal year.
    """

    column: Column
    name: str
    per_day: float = 0.0
    first: float = 0.0

    def __post_init__(self) -> None:
        check_choice(tr("part of a time"), self.name, tuple(_PARTS))
        check_number(tr("parts per day"), self.per_day, "[0, inf)")
        check_number(tr("first part"), self.first, "[0, inf)")

    def add_to(self, days: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        if self.per_day:
            return days + (numbers - self.first) / self.per_day
        if self.name in _DAYS:
            return days + (numbers - 1) * _DAYS[self.name]
        return add_part(days, self.name, numbers + 12 * (numbers < self.first))

    def read(self, table: Table, name: str) -> np.ndarray:
        """Reads the table's column `name` as numbers. The digits 0830 are 8.5 hours."""
        if self.column.kind == "category":
            numbers = read_parts(table.column(name))
        else:
            numbers = self.column.read(table, name).values
        return numbers // 100 + numbers % 100 / 60 if self.name == "hhmm" else numbers


def find_parts(
    table: Table, clock: Column, columns: Sequence[Column], series: np.ndarray
) -> tuple[ClockPart, ...]:
    """Returns the columns whose names and values make them parts, and which tell equal times apart."""
    times = read_times(table, clock.name, clock)
    days = times.values
    parts: list[ClockPart] = []
    for name, (words, largest) in _PARTS.items():
        for column in columns:
            is_free = column not in (clock, *(part.column for part in parts))
            is_named = column.kind in ("number", "category") and has_word(words, column.name)
            if not (is_free and is_named and times.is_calendar and _has_room_for(name, days)):
                continue
            numbers = ClockPart(column, name).read(table, column.name)
            part = _as_part(column, name, numbers, largest)
            if part and name == "month":
                part = replace(part, first=_first_fiscal_month(days, numbers))
            refined = part.add_to(days, numbers) if part else days
            if part and _count_times(refined, series) >= MIN_REFINEMENT * _count_times(days, series):
                parts.append(part)
                days = refined
    return tuple(parts)


def write_parts(
    days: np.ndarray, spelling: str, parts: Sequence[ClockPart], table: Table, names: Sequence[str]
) -> list[pl.Series]:
    """Returns the clock's column and those of its parts, which the table calls `names`, for some times."""
    clock = table.column(names[0])
    if not parts:
        return [write_times(days, spelling, clock)]
    seconds = np.round(days * SECONDS_PER_DAY)
    days, seconds = np.divmod(seconds, SECONDS_PER_DAY)
    by_week = any(part.name == "week" for part in parts)
    numbers_of_days = [parts_of(day, by_week) for day in to_dates(days).tolist()]
    columns = []
    for part, name in zip(parts, names[1:], strict=True):
        if part.per_day:
            length = SECONDS_PER_DAY / part.per_day
            numbers, seconds = (
                (seconds / length, 0 * seconds) if part is parts[-1] else np.divmod(seconds, length)
            )
            numbers = numbers + part.first
        else:
            numbers = np.array([each[part.name] for each in numbers_of_days], float)
        columns.append(_like_own_cells(numbers, table.column(name), part.read(table, name)))

    # The clock's own column holds only what the parts leave: the year, the month or the date.
    if parts[0].name in _DAYS:
        days = first_days(month_of(days))
    elif not parts[0].per_day:
        years = np.array([each["year"] - (each["month"] < parts[0].first) for each in numbers_of_days])
        days = first_days((years - 1970) * 12)
    return [write_times(days * 1.0, spelling, clock), *columns]


def _has_room_for(name: str, days: np.ndarray) -> bool:
    """A month can refine only years, a day only months, an hour only days, and a minute only hours."""
    days = np.unique(days[~np.isnan(days)])
    if name == "minute":
        return bool(np.allclose(days * 24, np.round(days * 24), rtol=0) and (days % 1).any())
    if name in ("hour", "hhmm", "slot"):
        return not (days % 1).any()
    months = month_of(days)
    return bool((first_days(months if name in _DAYS else months // 12 * 12) == days).all())


def _as_part(column: Column, name: str, numbers: np.ndarray, largest: int) -> ClockPart | None:
    """Returns None unless the numbers are in range and evenly spaced, as hours of sunshine aren't."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct) < 2 or distinct[0] < 0 or distinct[-1] > largest:
        return None
    if not are_mostly_even(distinct):
        return None
    if name == "hhmm" and distinct[-1] < MIN_LAST_HOUR:
        return None  # These are the numbers of up to 288 slots.
    if name in _PER_DAY:
        ends_at_24 = name != "minute" and distinct[-1] == largest
        return ClockPart(column, name, _PER_DAY[name], float(distinct[0]) if ends_at_24 else 0.0)
    if (distinct % 1).any():
        return None
    if name == "slot":
        first = min(1.0, float(distinct[0]))
        return ClockPart(column, name, float(distinct[-1]) + 1 - first, first)
    return ClockPart(column, name) if distinct[0] >= 1 else None


def _first_fiscal_month(years: np.ndarray, months: np.ndarray) -> float:
    """Returns the month in which the year always changes while the months follow on, or else 0."""
    year_changes = np.sign(np.diff(years))
    follows_on = (year_changes != 0) & ((np.diff(months) - year_changes) % 12 == 0)
    firsts = np.unique(np.where(year_changes > 0, months[1:], months[:-1])[follows_on])
    is_usual = follows_on.sum() > np.count_nonzero(year_changes) / 2
    return float(firsts[0]) if len(firsts) == 1 and is_usual else 0.0


def _count_times(days: np.ndarray, series: np.ndarray) -> int:
    return pl.DataFrame({"day": days, "series": series}).n_unique()


def _like_own_cells(numbers: np.ndarray, cells: pl.Series, own_numbers: np.ndarray) -> pl.Series:
    """Returns the user's own cell for each number, such as "Mar" for 3, if there is one for them all."""
    distinct, rows = np.unique(own_numbers.round(6), return_index=True)
    places = np.searchsorted(distinct[:-1], numbers.round(6))
    if (distinct[places] == numbers.round(6)).all():
        return cells.gather(rows[places])
    return write_times(numbers, "number", cells)
