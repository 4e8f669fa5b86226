"""A backtest is the evaluation of a forecaster. It also knows the steps, and two trivial forecasts."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deltaprop.language import tr
from deltaprop.metrics.accumulator import Scores, accumulate_errors
from deltaprop.metrics.evaluation import Evaluation

STEP = 0  # An example's inputs are its step from 0, its origin's position, and then each target's scale.
ORIGIN = 1
SCALES = slice(2, None)


class Outlook(NamedTuple):
    """This is what a chart shows of one target of one series. The times are days since 1970, or numbers."""

    title: str
    is_calendar: bool
    history: np.ndarray  # This has a row of times, and one of values.
    backtests: list[np.ndarray]  # So has each of these.
    forecast: np.ndarray  # This has rows of times, predictions, and any lower and upper bounds.


@dataclass
class Backtest(Evaluation):
    """The arrays have a row for each forecast, in the order of the folds.

    Attributes:
        guesses: The forecasts of the last value and, if there is a season, of the last season.
        sizes: The mean size of each forecast's series.
        outlooks: What the charts show.
    """

    guesses: dict[str, np.ndarray] = field(default_factory=dict)
    sizes: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))
    outlooks: list[Outlook] = field(default_factory=list)

    @property
    def steps(self) -> np.ndarray:
        return np.concatenate([fold.examples.x[:, STEP] for fold in self.folds]).astype(int)

    @property
    def scores(self) -> Scores:
        scores = super().scores
        for key, (rule, outputs) in zip(("baseline", "season"), self.guesses.items(), strict=False):
            errors = accumulate_errors(self.y, outputs, classifies=False).scores()
            scores[key] = {
                "rmse": errors["rmse"],
                "mae": errors["mae"],
                "rule": tr("always guessing {rule}", rule=tr(rule)),
            }
            scores[key] |= {
                "scaled_mae": self._scaled_error(outputs),
                "by_step": self._error_by_step(outputs),
            }
        return scores | {
            "scaled_mae": self._scaled_error(self.outputs),
            "by_step": self._error_by_step(self.outputs),
        }

    def worst_rows(self, count: int) -> np.ndarray:
        """A row is forecast from several origins. Only its worst forecast is listed."""
        worst_first = super().worst_rows(len(self.y))
        _, first_of_each_row = np.unique(self.row_numbers[worst_first], return_index=True)
        return worst_first[np.sort(first_of_each_row)[:count]]

    def _scaled_error(self, outputs: np.ndarray) -> float:
        """Returns the mean absolute error as a share of each series' size, so that all series count alike."""
        return float(np.mean(np.abs(outputs - self.y) / self.sizes))

    def _error_by_step(self, outputs: np.ndarray) -> list[float]:
        errors = np.abs(outputs - self.y).mean(axis=1)
        return (np.bincount(self.steps, errors) / np.maximum(np.bincount(self.steps), 1)).tolist()
