"""This module chooses the columns that put the rows of a series in order."""

import re
from collections.abc import Sequence

import numpy as np

from deltaprop.data.columns import Column, infer_column
from deltaprop.data.table import Table
from deltaprop.errors import DataError, SettingError
from deltaprop.language import tr
from deltaprop.series.clock_parts import ClockPart, find_parts
from deltaprop.series.periods import read_times
from deltaprop.series.steps import are_mostly_even
from deltaprop.series.timeline import number_series
from deltaprop.tables.dependence.clocks import STAMP_WORDS, YEAR_NAMES
from deltaprop.tables.words import has_time_name, has_word


def choose_clock(
    table: Table,
    time_names: Sequence[str],
    columns: Sequence[Column],
    known: Sequence[Column],
    series_names: Sequence[str],
) -> tuple[Column | None, tuple[ClockPart, ...]]:
    """Returns the column of times, and those that refine it. `time_names` are those that the user gave."""
    series = number_series(table, series_names)
    if time_names:
        first, *others = (infer_column(table, name) for name in time_names)
        parts = find_parts(table, first, others or [*columns, *known], series)
        if len(parts) < len(others):
            raise SettingError(
                tr("--time takes one column, or a year or a date and then its parts, such as year,month,day.")
            )
        return first, parts
    clocks = [column for column in columns if column.kind == "date"]
    clocks = clocks or [column for column in columns if _holds_times(table, column)]
    # The finest wins.
    clock = max(clocks, key=lambda column: table.column(column.name).n_unique(), default=None)
    parts = find_parts(table, clock, [*columns, *known], series) if clock else ()
    is_moving = clock and (parts or table.column(clock.name).n_unique() > 1)
    return (clock, parts) if is_moving else (None, ())


def refuse_unreadable_times(table: Table, columns: Sequence[Column]) -> None:
    """If such a column were passed over, a file with the newest row first would forecast the past."""
    for column in columns:
        texts = column.categories
        if len(texts) <= len(table) / 2:
            continue
        if _has_clock_name(column.name) or all(
            re.search(r"(?<!\d)(19|20)\d\d(?!\d)", text) for text in texts
        ):
            raise DataError(
                tr(
                    "{cell} can't be read as a time: write it like 2024-01-31, or, "
                    "if the oldest row is first, give --drop {column_name}.",
                    cell=table.describe_cell(column.name, 0),
                    column_name=column.name,
                )
            )


def _holds_times(table: Table, column: Column) -> bool:
    if column.kind == "boolean":
        return False
    times = read_times(table, column.name, column)
    if times.is_calendar and (column.kind == "category" or column.unit or _has_clock_name(column.name)):
        return True
    # The hour of the day keeps starting anew, and a measurement has no even steps.
    distinct = np.unique(times.values[~np.isnan(times.values)])
    counts_on = len(distinct) > max(1, len(table) / 2) and are_mostly_even(distinct)
    return counts_on and (times.spelling != "number" or _has_clock_name(column.name))


def _has_clock_name(name: str) -> bool:
    return has_time_name(name) or has_word(f"{STAMP_WORDS}|{YEAR_NAMES}|quarter|季度", name)
