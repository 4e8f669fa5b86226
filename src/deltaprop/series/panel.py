"""A panel holds one or many series end to end, each on an even grid of times.

Nothing here looks ahead: a gap is filled from the values before it, and a window ends before its origin.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deltaprop.examples import count_training_rows
from deltaprop.language import tr
from deltaprop.series.timeline import Timeline

GAP_MEMORY = 0.9  # In a gap, the last difference from the season before fades by this factor in each step.


@dataclass(frozen=True)
class Panel:
    """The first four arrays have a row for each slot. A position is the number of a slot.

    Attributes:
        y: The targets, with NaN where they are missing.
        covariates: The other columns, with NaN where they are missing.
        times: Each slot's time.
        rows: The position in the table of each slot's row, or -1 if it has none.
        starts: Where each series starts, and then where the last one stops.
        ends: The position after each series' last target. Its future starts there.
        position_of_row: The slot of each of the table's rows, or -1 if it has none.
        season: The number of steps after which the series repeat, or 1.
    """

    y: np.ndarray
    covariates: np.ndarray
    times: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    position_of_row: np.ndarray
    season: int

    def series_of(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, positions, "right") - 1

    def history_lengths(self, origins: np.ndarray) -> np.ndarray:
        return origins - self.starts[self.series_of(origins)]

    def past_positions(self, origins: np.ndarray, count: int) -> np.ndarray:
        """Returns the positions before each origin, latest first. A short history repeats its start."""
        positions = origins[:, None] - np.arange(1, count + 1)
        lengths = self.history_lengths(origins)
        short = np.flatnonzero(lengths < count)
        starts = (origins - lengths)[short, None]
        offsets = positions[short] - starts
        seasons = np.where(lengths[short, None] >= self.season, self.season, 1)
        positions[short] = starts + np.where(offsets < 0, offsets % seasons, offsets)
        return positions

    def target_windows(self, origins: np.ndarray, lags: int) -> np.ndarray:
        """Returns a row for each origin, with the targets one step before it, then two, and so on."""
        return self.filled[self.past_positions(origins, lags)].reshape(len(origins), -1)

    def future_positions(self, origins: np.ndarray, count: int) -> np.ndarray:
        """Returns the positions from each origin on, the latest first. They stop at the end of the series."""
        last = self.starts[self.series_of(origins) + 1] - 1
        return np.minimum(origins[:, None] + np.arange(count)[::-1], last[:, None])

    @cached_property
    def filled(self) -> np.ndarray:
        """These are the targets, in whose gaps the season before goes on, or else the last value."""
        filled = self.y.copy()
        for values in filled.T:
            is_missing = np.isnan(values)
            is_start = np.zeros(len(values), bool)
            is_start[self.starts[:-1]] = True
            firsts = np.flatnonzero(is_missing & (is_start | ~np.roll(is_missing, 1)))
            stops = 1 + np.flatnonzero(is_missing & (np.roll(is_start, -1) | ~np.roll(is_missing, -1)))
            for first, stop, length in np.column_stack(
                [firsts, stops, self.history_lengths(firsts)]
            ).tolist():
                self._fill_gap(values, first, stop, length)
        return filled

    @cached_property
    def filled_covariates(self) -> np.ndarray:
        """These are the covariates, in whose gaps the last value of the series stays."""
        positions = np.arange(len(self.y))[:, None]
        is_source = ~np.isnan(self.covariates)
        is_source[self.starts[:-1]] = True
        sources = np.maximum.accumulate(np.where(is_source, positions, 0), axis=0)
        return np.take_along_axis(self.covariates, sources, axis=0)

    @cached_property
    def sizes(self) -> np.ndarray:
        """This is the mean size of each series' targets, by which their errors are made comparable."""
        totals = np.add.reduceat(np.nan_to_num(np.abs(self.y)), self.starts[:-1])
        counts = np.add.reduceat(~np.isnan(self.y) * 1, self.starts[:-1])
        return np.where(totals > 0, totals / np.maximum(counts, 1), 1)

    def _fill_gap(self, values: np.ndarray, first: int, stop: int, history: int) -> None:
        if not history:  # Of several targets, this one starts late.
            values[first:stop] = 0 if stop in self.starts else values[stop]
        elif history <= self.season or self.season == 1:
            values[first:stop] = values[first - 1]
        else:
            steps = np.arange(stop - first)
            # Of the last two differences the smaller counts, because one outlier is no new level.
            latest = np.arange(max(first - 2, first - history + self.season), first)
            difference = min(values[latest] - values[latest - self.season], key=abs)
            values[first:stop] = values[
                first - self.season + steps % self.season
            ] + difference * GAP_MEMORY ** (steps + 1)


def make_panel(timeline: Timeline, y: np.ndarray, covariates: np.ndarray, season: int, ahead: int) -> Panel:
    """Lays out a table's rows, with room for `ahead` steps after each series' last target.

    A series starts with its first target, and one without any is left out.
    """
    has_target = ~np.isnan(y[timeline.rows]).all(axis=1)
    series_count = int(timeline.series.max()) + 1
    firsts = np.full(series_count, np.iinfo(np.int64).max)
    lasts = np.full(series_count, -1)
    np.minimum.at(firsts, timeline.series[has_target], timeline.slots[has_target])
    np.maximum.at(lasts, timeline.series[has_target], timeline.slots[has_target])
    last_rows = timeline.slots[np.searchsorted(timeline.series, np.arange(series_count), "right") - 1]
    has_targets = lasts >= 0
    lengths = np.where(has_targets, np.maximum(last_rows, lasts + ahead) - firsts + 1, 0)
    starts = np.append(0, np.cumsum(lengths))

    is_used = timeline.slots >= firsts[timeline.series]
    used_rows = timeline.rows[is_used]
    positions = (starts[timeline.series] + timeline.slots - firsts[timeline.series])[is_used]
    position_of_row = np.full(len(y), -1)
    position_of_row[used_rows] = positions
    rows = np.full(starts[-1], -1)
    rows[positions] = used_rows
    # A slot without a row takes its time from the last one that has a row.
    known_times = np.zeros(starts[-1])
    known_times[positions] = timeline.times[is_used]
    sources = np.maximum.accumulate(np.where(rows >= 0, np.arange(len(rows)), 0))
    empty = np.flatnonzero(rows < 0)
    known_times[empty] = timeline.step.add(known_times[sources[empty]], empty - sources[empty])
    return Panel(
        y=_mean_by_slot(y[used_rows], positions, len(rows)),
        covariates=np.where(rows[:, None] >= 0, covariates[rows], np.nan),
        times=known_times,
        rows=rows,
        starts=np.unique(starts),
        ends=(starts[:-1] + lasts - firsts + 1)[has_targets],
        position_of_row=position_of_row,
        season=season,
    )


@np.errstate(invalid="ignore")
def _mean_by_slot(values: np.ndarray, positions: np.ndarray, slots: int) -> np.ndarray:
    """When clocks go back, two rows share a slot. A slot without a value gets NaN."""
    columns = [
        np.bincount(positions, np.nan_to_num(column), slots)
        / np.bincount(positions, ~np.isnan(column), slots)
        for column in values.T
    ]
    return np.column_stack(columns)


def without_last_steps(panel: Panel, count: int, name: str) -> Panel:
    """Returns the panel as it was `count` steps before each series' end, with everything later missing."""
    if not count:
        return panel
    count_training_rows(
        int((panel.ends - panel.starts[:-1]).max()), count, tr("The series in {name}", name=name)
    )
    ends = np.maximum(panel.ends - count, panel.starts[:-1] + 1)
    positions = np.arange(len(panel.y))
    is_later = (positions >= ends[panel.series_of(positions)])[:, None]
    y = np.where(is_later, np.nan, panel.y)
    return replace(panel, y=y, covariates=np.where(is_later, np.nan, panel.covariates), ends=ends)
