"""A timeline gives each row of a table its series, and its place in that series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.table import Table
from deltaprop.errors import DataError
from deltaprop.language import tr
from deltaprop.series.mistyped_times import refuse_mistyped_times
from deltaprop.series.periods import Times
from deltaprop.series.steps import MAX_SLOTS_PER_ROW, Step, infer_step

CLOCK_CHANGE_HOURS = 4  # Clocks go back before this hour of the night.
MAX_CLOCK_CHANGE_SHARE = 0.05
ALWAYS_ALLOWED_SLOTS = 1_000_000
MAX_EXAMINED_COLUMNS = 50
MAX_SERIES_COLUMNS = 3
MAX_DISTINCT_SHARE = 0.55  # Only if nearly every time repeats are the rows of one time steps of their own.
MAX_TIMELESS_SHARE = 0.5
MAX_CLOSED_SHARE = 0.2


class Timeline(NamedTuple):
    """The arrays have an element for each row, sorted by series and then by time.

    Attributes:
        rows: The rows' positions in the table. A row without a time isn't among them.
        series: The number of each row's series, in the order in which they first appear.
        slots: The number of steps from the series' start. After a clock change, two rows share one.
        times: Each row's time.
        step: The distance between two slots.
        notes: What the user should know.
    """

    rows: np.ndarray
    series: np.ndarray
    slots: np.ndarray
    times: np.ndarray
    step: Step
    notes: list[str]

    def latest(self, has_target: np.ndarray, count: int) -> "Timeline":
        """Keeps of each series only what the last `count` steps before its future need."""
        series, slots = self.series[has_target], self.slots[has_target]
        last_slots = slots[np.searchsorted(series, series, "right") - 1]
        is_early = slots <= last_slots - count
        first_slots = np.zeros(self.series[-1] + 1, np.int64)
        first_slots[series[is_early]] = slots[is_early]  # Of each series' early slots, the last one stays.
        kept = np.flatnonzero(self.slots >= first_slots[self.series])
        return self._replace(
            rows=self.rows[kept], series=self.series[kept], slots=self.slots[kept], times=self.times[kept]
        )


def make_timeline(
    table: Table, times: Times | None, series_names: Sequence[str], step: Step | None, is_past: np.ndarray
) -> Timeline:
    """Without times, the rows are in order. Without a step, it is inferred. A past row has a target."""
    series = number_series(table, series_names)
    if times is None:
        _refuse_nameless_rows(table, series_names, np.arange(len(table)))
        rows = np.argsort(series, kind="stable")
        slots = _count_within(series[rows])
        return Timeline(rows, series[rows], slots, slots.astype(float), Step(), [])

    notes = []
    rows = np.flatnonzero(~np.isnan(times.values))
    if not len(rows):
        raise DataError(
            tr(
                "{table_name} has no times that can be read: name their column with --time.",
                table_name=table.name,
            )
        )
    if len(rows) < len(table):
        first = table.row_numbers[np.isnan(times.values)][0]
        if len(rows) < (1 - MAX_TIMELESS_SHARE) * len(table):
            raise DataError(
                tr(
                    "Most rows of {table_name} have no time, from row {first}: fill it in for each row.",
                    table_name=table.name,
                    first=first,
                )
            )
        notes.append(
            tr(
                "Rows with no time were left out: {count:,}, from row {first}.",
                count=len(table) - len(rows),
                first=first,
            )
        )
    if step is not None and times.is_calendar:
        rows = _without_closed_times(table, rows, step.is_closed(times.values) & is_past, notes)
    _refuse_nameless_rows(table, series_names, rows)
    if times.values[rows[0]] > times.values[rows[-1]]:
        rows = rows[::-1]  # Rows with the same time, such as the hours of a day, then run backwards too.
    rows = rows[np.lexsort((times.values[rows], series[rows]))]
    values = times.values[rows]
    is_pair = np.diff(series[rows]) == 0
    is_repeat = is_pair & (np.diff(values) == 0)
    is_pair &= ~is_repeat
    earlier, later = values[:-1][is_pair], values[1:][is_pair]

    if is_repeat.any() and _are_copies(table, rows[:-1][is_repeat], rows[1:][is_repeat]):
        first = table.row_numbers[rows[1:][is_repeat]].min()
        notes.append(
            tr(
                "Rows that are copies of others count once: {count:,}, from row {first}.",
                count=is_repeat.sum(),
                first=first,
            )
        )
        is_repeat[:] = False
    refuse_mistyped_times(table, rows, series[rows], values)
    if is_repeat.any() and not _are_clock_changes(values[1:][is_repeat], len(values), times.is_calendar):
        _refuse_hidden_series(table, series_names, rows, values, int(rows[1:][is_repeat][0]))
        notes.append(tr("Rows with the same time count as steps in turn."))
        step = Step()
    elif step is None or (step.unit != "rows" and step.is_calendar != times.is_calendar):
        step = infer_step(earlier, later, times.is_calendar)
    elif step.unit != "rows" and len(later) and not step.fits(earlier, later):
        found = infer_step(earlier, later, times.is_calendar)
        raise DataError(
            tr(
                "The model's step is {step}, but that of {table_name} is {found}: "
                "give rows like those of training.",
                step=step,
                table_name=table.name,
                found=found,
            )
        )
    return Timeline(rows, series[rows], _find_slots(table, step, series[rows], values), values, step, notes)


def number_series(table: Table, names: Sequence[str]) -> np.ndarray:
    """Numbers the combinations of these columns' cells, in the order in which they first appear."""
    if not names:
        return np.zeros(len(table), np.int64)
    cells = pl.DataFrame(
        [
            table.column(name).cast(pl.String).str.strip_chars().alias(str(index))
            for index, name in enumerate(names)
        ]
    )
    first_rows = cells.with_row_index("row").select(pl.col("row").min().over(cells.columns))["row"].to_numpy()
    return np.unique(first_rows, return_inverse=True)[1]


def _count_within(series: np.ndarray) -> np.ndarray:
    return np.arange(len(series)) - np.searchsorted(series, series)


def _find_slots(table: Table, step: Step, series: np.ndarray, times: np.ndarray) -> np.ndarray:
    if step.unit == "rows":
        return _count_within(series)
    # Each gap is rounded by itself, so that a clock that runs a little fast never slips by a whole step.
    gaps = np.where(np.diff(series) == 0, step.count_between(times[:-1], times[1:]).round(), 0)
    totals = np.append(0, np.cumsum(gaps))
    if totals[-1] > max(ALWAYS_ALLOWED_SLOTS, MAX_SLOTS_PER_ROW * len(times)):
        raise DataError(
            tr(
                "The times of {table_name} have a gap of {gap:,.0f} steps: mend any mistyped one.",
                table_name=table.name,
                gap=gaps.max(),
            )
        )
    return (totals - totals[np.searchsorted(series, series)]).astype(np.int64)


def _are_clock_changes(repeated: np.ndarray, row_count: int, is_calendar: bool) -> bool:
    """When summer time ends, one hour of the night comes twice."""
    hours = repeated % 1 * 24
    are_at_night = is_calendar and bool(((hours > 0) & (hours < CLOCK_CHANGE_HOURS)).all())
    return are_at_night and len(repeated) <= max(1, MAX_CLOCK_CHANGE_SHARE * row_count)


def _without_closed_times(
    table: Table, rows: np.ndarray, is_closed: np.ndarray, notes: list[str]
) -> np.ndarray:
    """As steps of their own, rows outside the opening times of training would shift the whole window."""
    if not is_closed.any():
        return rows
    count, first = int(is_closed.sum()), table.row_numbers[is_closed][0]
    if count > MAX_CLOSED_SHARE * len(rows):
        raise DataError(
            tr(
                "{count:,} rows of {table_name}, from row {first}, are at times that training never had: "
                "give rows like those of training.",
                count=count,
                table_name=table.name,
                first=first,
            )
        )
    notes.append(
        tr(
            "Rows at times that training never had were left out: {count:,}, from row {first}.",
            count=count,
            first=first,
        )
    )
    return rows[~is_closed[rows]]


def _are_copies(table: Table, rows: np.ndarray, others: np.ndarray) -> bool:
    """Exports that overlap bring whole rows twice."""
    columns = (table.column(name) for name in table.columns)
    return all(cells.gather(rows).equals(cells.gather(others)) for cells in columns)


def _refuse_nameless_rows(table: Table, names: Sequence[str], rows: np.ndarray) -> None:
    """Merged cells leave most rows without a name, and those would all become one series."""
    for name in names:
        cells = table.column(name)
        is_empty = cells.is_null().to_numpy()[rows] if cells.has_nulls() else np.zeros(0, bool)
        if is_empty.any():
            raise DataError(
                tr(
                    "Row {row} of {table_name} has no {name!r}: name the series in every row.",
                    row=table.row_numbers[rows[is_empty][0]],
                    table_name=table.name,
                    name=name,
                )
            )


def _refuse_hidden_series(
    table: Table, series_names: Sequence[str], rows: np.ndarray, times: np.ndarray, repeat: int
) -> None:
    """Raises an error if columns of names tell the rows of one time apart, or if few times repeat."""
    moments = np.unique(times, return_inverse=True)[1]

    def count_distinct(names: list[str]) -> int:
        return len(np.unique(number_series(table, names)[rows] * len(rows) + moments))

    others = [name for name in table.columns[:MAX_EXAMINED_COLUMNS] if name not in table.targets]
    sizes = {name: table.column(name).n_unique() for name in others}
    candidates = [name for name in others if 1 < sizes[name] <= len(rows) / 3]
    names = list(series_names)
    while candidates and len(names) < len(series_names) + MAX_SERIES_COLUMNS:
        best = max(candidates, key=lambda name: (count_distinct([*names, name]), -sizes[name]))
        if count_distinct([*names, best]) <= 1.5 * count_distinct(names):
            break
        names.append(best)

    row = table.row_numbers[repeat]
    if found := names[len(series_names) :]:
        raise DataError(
            tr(
                "The time in row {row} of {table_name} comes more than once, "
                "and {found} seems to name several series: train with --series {names}.",
                row=row,
                table_name=table.name,
                found=tr(" with ").join(map(repr, found)),
                names=",".join(names),
            )
        )
    if count_distinct(names) > MAX_DISTINCT_SHARE * len(rows):
        raise DataError(
            tr(
                "The time in row {row} of {table_name} comes more than once: keep one row for each time, "
                "or name each row's series with --series.",
                row=row,
                table_name=table.name,
            )
        )
