"""A forecaster applies an ensemble to a panel's series: after their ends, or from earlier origins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from deltaprop.examples import Examples
from deltaprop.language import translatable
from deltaprop.metrics.backtest import Backtest
from deltaprop.metrics.evaluation import ScoredFold
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.table_prediction import table_encoding
from deltaprop.series.backtesting import choose_pairs, trivial_forecasts
from deltaprop.series.encoding import WindowEncoding
from deltaprop.series.panel import Panel
from deltaprop.series.schema import SeriesSchema
from deltaprop.tables.hashing import fingerprint_rows

MAX_BACKTEST_PAIRS = 30_000
FINGERPRINT_LAGS = 4
DEPARTURE_SHARE = 0.7
MIN_REAL_CHANGES = 3
MAX_STRETCH = 8
SPREADS_PER_SCALE = 3


class Forecasts(NamedTuple):
    """Each array has a row for each forecast."""

    positions: np.ndarray
    steps: np.ndarray  # These are counted from 0 at the origin.
    values: np.ndarray
    scales: np.ndarray  # An error is measured in these units, so that one interval serves all series.


class Forecaster:
    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._encoding = table_encoding(ensemble)
        assert isinstance(self._encoding.schema, SeriesSchema)
        self.schema = self._encoding.schema

    def from_origins(self, panel: Panel, origins: np.ndarray, steps: np.ndarray) -> Forecasts:
        """Forecasts one step within the horizon from each origin."""
        encoding = self._encoding
        values = np.empty((len(origins), len(self.schema.targets)))
        scales = np.ones(values.shape)
        for start in range(0, len(origins), encoding.block_rows):
            block = slice(start, start + encoding.block_rows)
            samples = self.schema.samples(panel, origins[block], steps[block])
            values[block] = self._ensemble.outputs(samples)
            if isinstance(encoding, WindowEncoding):
                # All the steps of an origin have the same windows.
                _, firsts, repeats = np.unique(origins[block], return_index=True, return_inverse=True)
                scales[block] = encoding.error_scales(samples[firsts])[repeats]
        if isinstance(encoding, WindowEncoding):
            last_values, last_seasons = trivial_forecasts(panel, origins, steps)
            lengths = panel.history_lengths(origins)[:, None]
            if self.schema.ahead:  # The networks never saw so short a history.
                values = np.where(lengths < self.schema.min_history, last_values, values)
            scales = _allow_for_short_history(encoding, scales, lengths, last_values)
            if not encoding.effects:
                # A forecast that departs from the last season, as on a hot day, is less sure.
                scales += DEPARTURE_SHARE * np.abs(values - last_seasons)
        return Forecasts(origins + steps, steps, values, scales)

    def from_ends(self, panel: Panel, positions: np.ndarray) -> Forecasts:
        """Forecasts positions after their series' ends. Beyond the horizon, forecasts are fed back in."""
        series = panel.series_of(positions)
        steps = positions - panel.ends[series]
        if steps.max() < self.schema.horizon:
            return self.from_origins(panel, positions - steps, steps)
        counts = np.zeros(len(panel.ends), int)
        counts[series] = steps + 1
        every_step = self._feed_back(panel, counts)
        wanted = np.searchsorted(every_step.positions, positions)
        return Forecasts(*(field[wanted] for field in every_step))

    def _feed_back(self, panel: Panel, counts: np.ndarray) -> Forecasts:
        """Forecasts some steps after each series' end, a horizon at a time."""
        series = np.repeat(np.arange(len(counts)), counts)
        steps = np.arange(len(series)) - np.repeat(np.cumsum(counts) - counts, counts)
        positions = panel.ends[series] + steps
        horizon = self.schema.horizon
        panel = replace(panel)  # This copy fills its own gaps, so it may be written to.
        scales = np.empty((len(steps), panel.y.shape[1]))
        by_round = np.argsort(steps // horizon, kind="stable")
        for chosen in np.split(by_round, np.flatnonzero(np.diff(steps[by_round] // horizon)) + 1):
            own_steps = steps[chosen] % horizon
            forecasts = self.from_origins(panel, positions[chosen] - own_steps, own_steps)
            panel.filled[forecasts.positions] = forecasts.values
            scales[chosen] = forecasts.scales
        # Fed-back values are smoother than real ones, so the scales stay those of the first round.
        first_round = np.arange(len(steps)) - steps // horizon * horizon
        return Forecasts(positions, steps, panel.filled[positions], scales[first_round])

    def bounds(self, forecasts: Forecasts) -> tuple[np.ndarray, np.ndarray] | None:
        """Returns the interval of each forecast, if the model has intervals."""
        intervals = self._encoding.intervals
        if intervals is None:
            return None
        # Beyond the last step that the backtest reached, errors add up like the steps of a random walk.
        curves = intervals.targets[0].curves
        reached = curves[0].knots[-1] + 1 if curves else 1
        steps = forecasts.steps[:, None] * 1.0
        growth = np.sqrt(np.maximum(1, (steps + 1) / reached))
        widths = intervals.half_widths(steps, forecasts.values) * forecasts.scales * growth
        keep_above_floor = self._encoding.transform.exponentials
        return keep_above_floor(forecasts.values - widths), forecasts.values + widths


def _allow_for_short_history(
    encoding: WindowEncoding, scales: np.ndarray, lengths: np.ndarray, last_values: np.ndarray
) -> np.ndarray:
    """A short history repeats its start to fill the window, which makes the series look too regular."""
    lags, season = encoding.window_shape.lags, encoding.window_shape.season
    if lags <= season:
        is_too_short = lengths < lags
    else:
        real_changes = np.clip(lengths - season, 1, lags - season)
        scales = scales * np.minimum((lags - season) / real_changes, MAX_STRETCH)
        is_too_short = lengths < min(lags, season + MIN_REAL_CHANGES)
    # Such a series may do whatever the others did.
    least = SPREADS_PER_SCALE * np.array(encoding.relative_spreads) * np.abs(last_values)
    return np.where(is_too_short, np.maximum(scales, least), scales)


def run_backtest(
    ensembles: Sequence[Ensemble], panel: Panel, stretches: Sequence[np.ndarray], row_numbers: np.ndarray
) -> Backtest:
    """Scores each ensemble on the held-out positions of its stretch. `row_numbers` are those of the table."""
    folds = []
    pairs = []
    for ensemble, held_out in zip(ensembles, stretches, strict=True):
        forecaster = Forecaster(ensemble)
        origins, steps = choose_pairs(
            panel, held_out, forecaster.schema.horizon, MAX_BACKTEST_PAIRS // len(stretches)
        )
        forecasts = forecaster.from_origins(panel, origins, steps)
        x = np.column_stack([steps, origins, forecasts.scales])
        examples = Examples(x, panel.y[forecasts.positions], row_numbers[panel.rows[forecasts.positions]])
        folds.append(ScoredFold(_Stored(forecasts.values), examples))
        pairs.append((origins, steps))

    origins, steps = np.concatenate(pairs, axis=1)
    last_values, last_seasons = trivial_forecasts(panel, origins, steps)
    guesses = {translatable("the last value"): last_values} | (
        {translatable("the last season"): last_seasons} if panel.season > 1 else {}
    )
    names = forecaster.schema.input_names, forecaster.schema.target_names
    return Backtest(
        folds, None, *names, are_stretches=True, guesses=guesses, sizes=panel.sizes[panel.series_of(origins)]
    )


@dataclass(frozen=True)
class _Stored:
    """This stands for a model whose predictions have been made already."""

    values: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.values


def fingerprint_slots(schema: SeriesSchema, panel: Panel, positions: np.ndarray) -> np.ndarray:
    """Returns a hash of each slot's targets and those before it. Format version 1 hashed the whole window."""
    lags = schema.lags if schema.step is None else min(schema.lags, FINGERPRINT_LAGS)
    windows = panel.target_windows(positions, lags)
    return fingerprint_rows(Examples(windows, panel.y[positions], positions))
