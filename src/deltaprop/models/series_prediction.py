"""This module applies an ensemble to a table of series."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from deltaprop.checks import check_count
from deltaprop.data.sheet_numbers import with_plain_numbers
from deltaprop.data.table_source import TableSource
from deltaprop.errors import DataError, SettingError
from deltaprop.language import tr
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.forecaster import Forecaster, Forecasts, fingerprint_slots, run_backtest
from deltaprop.models.outlooks import make_outlooks
from deltaprop.models.table_prediction import append_columns, quantity_columns
from deltaprop.runtime.cluster import Cluster
from deltaprop.series.backtesting import find_examples
from deltaprop.series.future import choose_future, count_slots
from deltaprop.series.schema import SeriesReading

MAX_AHEAD = 100_000


class SeriesPredictor:
    """This is the `Predictor` for series. Their rows depend on each other, so the table is read whole."""

    def __init__(self, ensemble: Ensemble, source: TableSource) -> None:
        self.source = source
        self._ensemble = ensemble
        self._forecaster = Forecaster(ensemble)
        self._schema = self._forecaster.schema
        self._table = (source.test_part or source).read()

    def outputs(self) -> np.ndarray:
        return self._forecast_each_row().values

    def frames(
        self, ahead: int | None, cluster: Cluster | None, for_sheet: bool = False
    ) -> Iterator[pl.DataFrame]:
        """A model that was trained with --ahead gives its forecast, even if none is asked for."""
        if ahead is not None or self._schema.ahead:
            yield self.forecast_frame(ahead)
        else:
            columns = self._quantity_columns(self._forecast_each_row())
            table = with_plain_numbers(self._table, {}) if for_sheet else self._table
            yield append_columns(table, columns.with_columns(warning=pl.lit(None, pl.String)))

    def forecast(self, ahead: int) -> np.ndarray:
        return self._forecast_future(ahead)[1].values

    def forecast_frame(self, ahead: int | None) -> pl.DataFrame:
        (panel, _, times, _), forecasts = self._forecast_future(ahead)
        table = self._table
        first_rows = panel.rows[panel.starts[panel.series_of(forecasts.positions)]]
        columns = [table.column(name).gather(first_rows) for name in self._schema.series_names(table)]
        if times is None:
            clock = [pl.Series("step", forecasts.steps + 1)]
        else:
            clock = self._schema.write_times(table, panel.times[forecasts.positions], times.spelling)
        own_columns = replace(table, cells=pl.DataFrame([*clock, *columns]))
        return append_columns(own_columns, self._quantity_columns(forecasts))

    def evaluate(self) -> Evaluation:
        panel, _, _, notes = self._schema.read_panel(self._table, self._schema.horizon)
        positions = find_examples(panel, self._schema.min_history)
        if not len(positions):
            raise DataError(
                tr(
                    "{table_name} has no row with a target and {min_history:,} rows before it: "
                    "give more rows.",
                    table_name=self._table.name,
                    min_history=self._schema.min_history,
                )
            )
        backtest = run_backtest([self._ensemble], panel, [positions], self._table.row_numbers)
        seen_share = self._ensemble.count_seen(fingerprint_slots(self._schema, panel, positions)) / len(
            positions
        )
        backtest.seen_rows = round(seen_share * len(backtest.y))
        backtest.notes = notes
        backtest.outlooks = make_outlooks(self._ensemble, self._table, panel, backtest)
        return backtest

    def _read(self, ahead: int, only_latest: bool) -> SeriesReading:
        reading = self._schema.read_panel(self._table, ahead, only_latest)
        for note in reading.notes:
            warnings.warn(note, stacklevel=2)
        return reading

    def _forecast_future(self, ahead: int | None) -> tuple[SeriesReading, Forecasts]:
        """Without `ahead`, the future is the last rows with an empty target, or else the horizon."""
        if ahead is not None and check_count("ahead", ahead) > MAX_AHEAD:
            raise SettingError(
                tr("A forecast goes at most {max_ahead:,} steps ahead: ask for fewer.", max_ahead=MAX_AHEAD)
            )
        schema = self._schema
        reading = self._read(
            count_slots(ahead or schema.horizon, schema.step, schema.rare_times), only_latest=True
        )
        panel = reading.panel
        if len(panel.ends) <= reading.timeline.series.max():
            warnings.warn(
                tr("A series with no value at all can't be forecast, and was left out."), stacklevel=2
            )
        future = choose_future(panel, reading.timeline.step, schema.rare_times, ahead, schema.horizon)
        return reading, self._forecast_checked(reading, future)

    def _forecast_each_row(self) -> Forecasts:
        """Forecasts each row from those before it. The first rows of a series get NaN."""
        reading = self._read(0, only_latest=False)
        panel = reading.panel
        positions = np.arange(len(panel.y))
        min_history = 1 if self._schema.ahead else self._schema.lags
        is_past = (panel.history_lengths(positions) >= min_history) & (
            positions < panel.ends[panel.series_of(positions)]
        )
        origins = positions[is_past & (panel.rows >= 0)]
        parts = [self._forecaster.from_origins(panel, origins, np.zeros(len(origins), int))]
        future = positions[(positions >= panel.ends[panel.series_of(positions)]) & (panel.rows >= 0)]
        if len(future):
            parts.append(self._forecast_checked(reading, future))

        # One more slot, at position -1, stands for the rows that have none.
        steps = np.zeros(len(positions) + 1, int)
        values, scales = np.full((2, len(steps), panel.y.shape[1]), np.nan)
        for part in parts:
            steps[part.positions] = part.steps
            values[part.positions] = part.values
            scales[part.positions] = part.scales
        of_rows = panel.position_of_row
        return Forecasts(of_rows, steps[of_rows], values[of_rows], scales[of_rows])

    def _forecast_checked(self, reading: SeriesReading, positions: np.ndarray) -> Forecasts:
        """Forecasts the future, if every known column is given for it."""
        forecasts = self._forecaster.from_ends(reading.panel, positions)
        is_missing = np.isnan(reading.panel.covariates[forecasts.positions])
        # Where an empty cell is a value, only a missing row lacks it.
        keep_blanks = np.array([covariate.keeps_blanks for covariate in self._schema.covariates], bool)
        is_missing[:, keep_blanks] = reading.panel.rows[forecasts.positions, None] < 0
        lacking = [
            (repr(covariate.column.name), column)
            for covariate, column in zip(self._schema.covariates, is_missing.T, strict=True)
            if covariate.is_known and column.any()
        ]
        if lacking:
            names, columns = zip(*lacking, strict=True)
            missing = np.flatnonzero(np.any(columns, axis=0))
            first = tr("step {steps:,}", steps=forecasts.steps[missing[0]] + 1)
            if reading.times is not None:
                time = reading.panel.times[forecasts.positions[missing[:1]]]
                cells = self._schema.write_times(self._table, time, reading.times.spelling)
                first = " ".join(str(column[0]) for column in cells)
            raise DataError(
                tr(
                    "{table_name} lacks {names} for {count:,} of the {total:,} steps to forecast, "
                    "from {first} on: give them in last rows whose target is empty.",
                    table_name=self._table.name,
                    names=tr(" and ").join(names),
                    count=len(missing),
                    total=len(is_missing),
                    first=first,
                )
            )
        return forecasts

    def _quantity_columns(self, forecasts: Forecasts) -> pl.DataFrame:
        return quantity_columns(
            forecasts.values, self._forecaster.bounds(forecasts), self._schema.target_names
        )
