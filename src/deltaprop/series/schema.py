"""A series' schema says what a forecast looks at, and reads that from any table that has those columns.

A sample is one row of numbers for one step of a forecast. It has the targets before the origin, with the
latest first, then the same for each covariate, and then the step's time and its number.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from deltaprop.data.columns import Column
from deltaprop.data.table import Table, name_key
from deltaprop.errors import DataError
from deltaprop.language import tr
from deltaprop.series.clock_parts import ClockPart, write_parts
from deltaprop.series.panel import Panel, make_panel
from deltaprop.series.periods import Times, read_times
from deltaprop.series.seasons import calendar_seasons
from deltaprop.series.steps import Step
from deltaprop.series.timeline import Timeline, make_timeline
from deltaprop.tables.remarks import SkippedRows, merge_remarks
from deltaprop.tables.schema import Schema, describe_errors, read_columns

NONE_WORDS = ("-", "--", "/", "无", "否", "0", "no", "none", "false")


@dataclass(frozen=True)
class Covariate:
    """This is another column that helps a forecast.

    Attributes:
        column: The column.
        is_known: Whether its future is given too. If not, only its values before the origin count.
        lags: How many steps before the forecast time it is looked at.
        keeps_blanks: Whether an empty cell is a value of its own, such as "no holiday", rather than a gap.
        depth: If its effect is taken out of the window, the length of that window, and otherwise 0.
    """

    column: Column
    is_known: bool
    lags: tuple[int, ...]
    keeps_blanks: bool = False
    depth: int = 0

    @property
    def reach(self) -> int:
        """A sample has this many of its values from before the origin."""
        return max(1, self.depth, *self.lags)

    def offsets(self, horizon: int) -> range:
        """Returns the steps from the origin for which a sample has this column."""
        return range(horizon - 1 if self.is_known else -1, -self.reach - 1, -1)


class SeriesReading(NamedTuple):
    panel: Panel
    timeline: Timeline
    times: Times | None
    notes: list[str]


@dataclass(frozen=True)
class SeriesSchema(Schema):
    """The `inputs` name the numbers of a sample, and `lags` is the length of its window.

    Attributes:
        ahead: The number of steps that are forecast at once. With 0, one step follows from the window alone.
        series: The columns that name each row's series.
        clock_parts: The columns that refine the times in `clock`, such as the month or the hour.
        covariates: The other columns that help.
        step: The distance between two rows. In a file of format version 1, it is found anew in each table.
        seasons: The numbers of steps after which the series repeat, with the shortest first.
        rare_times: The steps of the week that seldom have a value. A forecast passes over them.
    """

    ahead: int = 0
    series: tuple[Column, ...] = ()
    clock_parts: tuple[ClockPart, ...] = ()
    covariates: tuple[Covariate, ...] = ()
    step: Step | None = None
    seasons: tuple[int, ...] = ()
    rare_times: tuple[int, ...] = ()

    @property
    def horizon(self) -> int:
        return max(1, self.ahead)

    @property
    def has_calendar(self) -> bool:
        return self.ahead > 0 and self.step is not None and self.step.is_calendar

    @property
    def clock_columns(self) -> list[Column]:
        return [self.clock, *(part.column for part in self.clock_parts)] if self.clock else []

    @property
    def reach(self) -> int:
        """A sample looks this many steps back from its origin."""
        return max([self.lags, *(covariate.reach for covariate in self.covariates)])

    @property
    def min_history(self) -> int:
        """A network learns only from origins that have this many steps before them."""
        return min(self.lags, max(2, *self.seasons[:1], 1)) if self.ahead else self.lags

    def with_inputs(self) -> "SeriesSchema":
        """Returns the schema with a name for each number of a sample. Step t is the first to be forecast."""
        pairs = [(target, -lag) for lag in range(1, self.lags + 1) for target in self.targets]
        pairs += [(each.column, offset) for each in self.covariates for offset in each.offsets(self.horizon)]
        inputs = [replace(column, name=f"{column.name} (t{offset:+})") for column, offset in pairs]
        if self.has_calendar:
            inputs.append(Column("time", "date"))
        if self.horizon > 1:
            inputs.append(Column("step", "number"))
        return replace(self, inputs=tuple(inputs))

    @cached_property
    def covariate_starts(self) -> list[int]:
        """This is where each covariate's values start in a sample, and then where the last one's stop."""
        widths = [len(covariate.offsets(self.horizon)) for covariate in self.covariates]
        return np.cumsum([self.lags * len(self.targets), *widths]).tolist()

    def samples(self, panel: Panel, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Returns a sample for each origin and step. The origin itself is step 0."""
        past = panel.past_positions(origins, self.reach)
        parts = [panel.filled[past[:, : self.lags]].reshape(len(origins), -1)]
        future = panel.future_positions(origins, self.horizon if self.covariates else 0)
        for covariate, values in zip(self.covariates, self.covariate_values(panel), strict=True):
            if covariate.is_known:
                parts.append(values[future])
            parts.append(values[past[:, : covariate.reach]])
        if self.has_calendar:
            parts.append(panel.times[origins + steps, None])
        if self.horizon > 1:
            parts.append(steps[:, None] + 1.0)
        return np.hstack(parts)

    def covariate_values(self, panel: Panel) -> list[np.ndarray]:
        """Returns each covariate's values, with its gaps filled."""
        return [
            (panel.covariates if covariate.keeps_blanks else panel.filled_covariates)[:, index]
            for index, covariate in enumerate(self.covariates)
        ]

    def read_panel(self, table: Table, ahead: int = 0, only_latest: bool = False) -> SeriesReading:
        """Returns the series, with room for `ahead` more steps. A forecast needs `only_latest` rows."""
        times = self._read_times(table)
        y, remarks = self.read_targets(table)
        is_past = ~np.isnan(y).all(axis=1)
        timeline = make_timeline(
            table, times, self.series_names(table), self.step if times else None, is_past
        )
        has_target = is_past[timeline.rows]
        if not has_target.any():
            raise DataError(
                tr(
                    "{table_name} has no value of {target_names!r} to go on from: give some.",
                    table_name=table.name,
                    target_names=self.target_names[0],
                )
            )
        columns = [covariate.column for covariate in self.covariates]
        covariates = np.empty((len(table), 0))
        if columns:
            names = self.find_columns(table, columns)
            covariates, errors = read_columns(table, columns, names)
            for index, covariate in enumerate(self.covariates):
                if covariate.keeps_blanks and errors[:, index].any():
                    is_blank = errors[:, index] & _says_none(table.column(names[index]))
                    covariates[is_blank, index] = np.nan
                    errors[is_blank, index] = False
            remarks += describe_errors(table, columns, names, errors)
        seasons = self.seasons if self.step else calendar_seasons(timeline.step)
        if only_latest:  # A gap at the start of the window is filled from the steps before it.
            timeline = timeline.latest(has_target, 2 * max([self.reach, *seasons]))
        panel = make_panel(timeline, y, covariates, next(iter(seasons), 1), ahead)
        # An empty target is a gap or the future here, and no row is left out for it.
        notes = merge_remarks(remark for remark in remarks if not isinstance(remark, SkippedRows))
        return SeriesReading(panel, timeline, times, [*table.notes, *timeline.notes, *notes])

    def series_names(self, table: Table) -> list[str]:
        """Returns the table's names for the columns of series. A table without them holds one series."""
        has_them = self.series and all(self._has_column(table, column) for column in self.series)
        return self.find_columns(table, self.series) if has_them else []

    def clock_name(self, table: Table) -> str | None:
        """Returns the table's name for the column of times. A model of the calendar needs one."""
        if self.clock is None or not (self.has_calendar or self._has_column(table, self.clock)):
            return None
        return self.find_columns(table, [self.clock])[0]

    def write_times(self, table: Table, values: np.ndarray, spelling: str) -> list[pl.Series]:
        """Returns times in columns like the table's own."""
        names = self.find_columns(table, self.clock_columns)
        return write_parts(values, spelling, self.clock_parts, table, names)

    def _read_times(self, table: Table) -> Times | None:
        name = self.clock_name(table)
        if self.clock is None or name is None:
            return None
        values, spelling = read_times(table, name, self.clock)
        for part in self.clock_parts:
            numbers = part.read(table, self.find_columns(table, [part.column])[0])
            values = part.add_to(values, numbers)
        return Times(values, spelling)

    def _has_column(self, table: Table, column: Column) -> bool:
        if table.named:
            return name_key(column.name) in map(name_key, table.columns)
        return len(table.columns) == len(self.layout)


def _says_none(cells: pl.Series) -> np.ndarray:
    """Where training had empty cells for "no holiday", a user may type such a word instead."""
    texts = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
    return texts.is_in(NONE_WORDS).fill_null(False).to_numpy()
