"""Predictions beside the truth, and the numbers that sum them up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from deltaprop.metrics.accumulator import MetricAccumulator

IMPORTANCE_ROWS = 2000
MOST_SHUFFLED = 100  # columns, or patches of a picture
PATCHES = 7  # along a side


class ScoredFold(NamedTuple):
    """A model on some rows. With classes, `y` has one column: their positions, or -1 for an unknown one."""

    outputs: Callable[[np.ndarray], np.ndarray]
    x: np.ndarray
    y: np.ndarray
    rows: np.ndarray  # their numbers in the source


def scores_of(y: np.ndarray, outputs: np.ndarray, classifies: bool) -> dict[str, Any]:
    return MetricAccumulator.of(y, outputs, classifies).scores()


@dataclass
class Evaluation:
    """One trial; or, from cross-validation, one for each fold."""

    trials: Sequence[ScoredFold]
    classes: np.ndarray | None
    inputs: Sequence[str] = ()  # their names, in a table
    targets: Sequence[str] = ()
    seen: int = 0  # rows that the model was trained on
    notes: list[str] = field(default_factory=list)
    whole: MetricAccumulator | None = None  # of all the rows, when the trial holds a sample of them

    def __post_init__(self) -> None:
        self._outputs = [trial.outputs(trial.x) for trial in self.trials]
        self.outputs = np.concatenate(self._outputs)
        self.y, self.rows = (np.concatenate([trial[part] for trial in self.trials]) for part in (2, 3))

    @property
    def headline(self) -> str:
        return "rmse" if self.classes is None else "accuracy"

    @property
    def scores(self) -> dict[str, Any]:
        classifies = self.classes is not None
        tally = self.whole or MetricAccumulator.of(self.y, self.outputs, classifies)
        scores = tally.scores() | {"rows": tally.rows}
        if len(self.trials) > 1:
            pairs = zip(self.trials, self._outputs, strict=True)
            scores["folds"] = [
                scores_of(trial.y, outputs, classifies)[self.headline] for trial, outputs in pairs
            ]
            scores["spread"] = float(np.std(scores["folds"], ddof=1))
        if len(self.targets) > 1 and not classifies:
            scores["targets"] = {name: tally.scores([at]) for at, name in enumerate(self.targets)}
        return (
            scores
            | ({"seen_rows": self.seen} if self.seen else {})
            | ({"notes": self.notes} if self.notes else {})
        )

    @cached_property
    def confusion(self) -> np.ndarray:
        """A row for each true class, and a column for each predicted one."""
        count, known = self.outputs.shape[1], self.y[:, 0] >= 0
        cells = self.y[known, 0].astype(int) * count + self.outputs[known].argmax(axis=1)
        return np.bincount(cells, minlength=count**2).reshape(count, count)

    @cached_property
    def importance(self) -> np.ndarray:
        """How much the error grows when an input, or a patch of a picture, is shuffled among the rows.

        The error is the RMSE or, for classes, the probability that isn't given to the right one.
        """
        shape, random = self.trials[0].x.shape[1:], np.random.default_rng(0)
        if len(shape) == 1:
            groups = np.arange(shape[0]) * min(shape[0], MOST_SHUFFLED) // shape[0]
        else:
            down, across = (np.arange(side) * PATCHES // side for side in shape[:2])
            groups = down[:, None] * PATCHES + across
        errors = np.zeros(groups.max() + 2)  # the last with nothing shuffled
        for trial in self.trials:
            chosen = random.permutation(len(trial.y))[: IMPORTANCE_ROWS // len(self.trials)]
            x, y = trial.x[chosen], trial.y[chosen]
            for group in range(len(errors)):
                shuffled = x.copy()
                shuffled[:, groups == group] = np.roll(x[:, groups == group], 1, axis=0)
                errors[group] += self._error(y, trial.outputs(shuffled)) / len(self.trials)
        return (errors[:-1] - errors[-1])[groups]

    def _error(self, y: np.ndarray, outputs: np.ndarray) -> float:
        if self.classes is None:
            return scores_of(y, outputs, False)["rmse"]
        return 1 - float(np.mean(outputs[np.arange(len(y)), y[:, 0].astype(int)]))
