"""An evaluation holds predictions beside the truth. The scores and the charts are made from it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deltaprop.examples import UNKNOWN_CLASS, Examples, join_new_labels
from deltaprop.language import tr
from deltaprop.metrics.accumulator import MetricAccumulator, Scores, accumulate_errors
from deltaprop.metrics.roc import RocCurve, roc_curve

MAX_IMPORTANCE_ROWS = 2000
MIN_IMPORTANCE_ROWS = 200
MAX_IMPORTANCE_CELLS = 400_000  # With many columns, fewer rows are shuffled.
PATCHES_PER_SIDE = 7  # A picture is shuffled in patches.
MAX_NEW_CLASSES = 20  # Of the classes that the model lacks, the rarer ones share a label.


class ScoredFold(NamedTuple):
    """These are some examples, together with the function of the model that is scored on them."""

    predict: Callable[[np.ndarray], np.ndarray]
    examples: Examples
    # A table's model has a quick way to give its outputs with each column shuffled in turn.
    predict_shuffled: Callable[[np.ndarray], Iterator[np.ndarray]] | None = None


@dataclass
class Evaluation:
    """This is a model on one set of examples or, after cross-validation, a model on each fold.

    Attributes:
        folds: The models and their examples.
        classes: The label of each class, or None for quantities.
        inputs: The names of a table's inputs.
        targets: The names of a table's targets.
        seen_rows: The number of these rows that the model was trained on.
        notes: What the user should know about the rows.
        totals: The sums over all rows, if the folds hold only a sample of them.
        are_stretches: Whether each fold is a stretch of time.
        times: After a split by time, the time by which each row was ordered.
    """

    folds: Sequence[ScoredFold]
    classes: np.ndarray | None
    inputs: Sequence[str] = ()
    targets: Sequence[str] = ()
    seen_rows: int = 0
    notes: list[str] = field(default_factory=list)
    totals: MetricAccumulator | None = None
    are_stretches: bool = False
    times: np.ndarray | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self._fold_outputs = [fold.predict(fold.examples.x) for fold in self.folds]
        self.outputs = np.concatenate(self._fold_outputs)
        self.y = np.concatenate([fold.examples.y for fold in self.folds])
        self.row_numbers = np.concatenate([fold.examples.row_numbers for fold in self.folds])

    @cached_property
    def x(self) -> np.ndarray:
        return np.concatenate([fold.examples.x for fold in self.folds])

    @property
    def positions(self) -> np.ndarray:
        """These numbers put the rows in the order of their files."""
        parts = [fold.examples.positions for fold in self.folds if fold.examples.positions is not None]
        return np.concatenate(parts) if parts else self.row_numbers

    @property
    def headline(self) -> str:
        """The name of the score that is reported first."""
        return headline_name(self.classes)

    @property
    def criterion(self) -> str:
        """The name of the score by which models are ranked. Several targets must count alike in it."""
        return "nrmse" if self.classes is None and self.y.shape[1] > 1 else self.headline

    @cached_property
    def _sums(self) -> MetricAccumulator:
        return self.totals or accumulate_errors(self.y, self.outputs, self.classes is not None)

    @property
    def scores(self) -> Scores:
        scores = self._score_sums(self._sums_for_r2) | {"rows": self._sums.rows}
        if len(self.folds) > 1:
            scores |= self.score_folds(self.headline)
        if len(self.targets) > 1 and self.classes is None:
            scores["targets"] = {name: self.score_target(index) for index, name in enumerate(self.targets)}
        if self.seen_rows:
            scores["seen_rows"] = self.seen_rows
        if notes := self.notes + self._describe_new_classes():
            scores["notes"] = notes
        return scores

    def score_target(self, index: int) -> Scores:
        return self._sums_for_r2.scores(slice(index, index + 1))

    def score_folds(self, name: str) -> Scores:
        """Returns one score of each fold, and the standard deviation of those."""
        pairs = zip(self.folds, self._fold_outputs, strict=True)
        by_fold = [self.score_outputs(fold.examples.y, outputs)[name] for fold, outputs in pairs]
        return {"folds": by_fold, "spread": float(np.std(by_fold, ddof=1))}

    def score_outputs(self, y: np.ndarray, outputs: np.ndarray) -> Scores:
        """Returns the scores of any outputs, for any of the rows."""
        return self._score_sums(accumulate_errors(y, outputs, self.classes is not None))

    def _score_sums(self, sums: MetricAccumulator) -> Scores:
        if self.criterion != "nrmse":
            return sums.scores()
        # The scales come from all rows, so that every fold and every model is measured alike.
        return sums.scores() | {"nrmse": sums.normalised_rmse(self._sums.target_scales)}

    @cached_property
    def _sums_for_r2(self) -> MetricAccumulator:
        """R² compares with the spread of the truth. The next data will be one stretch, with its own mean."""
        if not self.are_stretches:
            return self._sums
        scatters = [fold.examples.y.var(axis=0) * len(fold.examples) for fold in self.folds]
        return replace(self._sums, scatter=np.sum(scatters, axis=0))

    @cached_property
    def true_labels(self) -> np.ndarray:
        """This is each row's class as text, even if the model doesn't have that class."""
        assert self.classes is not None
        positions = self.y[:, 0].astype(int)
        new_labels = join_new_labels([fold.examples for fold in self.folds])
        # Where each class is a column, a row may have a 1 in none of them, or in several.
        new_labels = np.where(new_labels == "", tr("no single class"), new_labels)
        return np.where(positions == UNKNOWN_CLASS, new_labels, self.classes.astype(str)[positions]).astype(
            str
        )

    @cached_property
    def new_classes(self) -> list[str]:
        """These occur in the rows, but the model doesn't have them. The commonest comes first."""
        is_new = self.y[:, 0] == UNKNOWN_CLASS
        if self.classes is None or not is_new.any():
            return []
        labels = [label for label, _ in Counter(self.true_labels[is_new].tolist()).most_common()]
        return (
            labels if len(labels) <= MAX_NEW_CLASSES else [*labels[:MAX_NEW_CLASSES], tr("other new classes")]
        )

    @property
    def labels(self) -> list[str]:
        """These are the model's classes as text, followed by the new ones."""
        assert self.classes is not None
        return [*map(str, self.classes), *self.new_classes]

    @cached_property
    def true_positions(self) -> np.ndarray:
        """This is the position of each row's class among the `labels`."""
        first_new = self.outputs.shape[1]
        positions = np.where(self.y[:, 0] == UNKNOWN_CLASS, len(self.labels) - 1, self.y[:, 0].astype(int))
        for position, label in enumerate(self.new_classes, first_new):
            positions[(self.y[:, 0] == UNKNOWN_CLASS) & (self.true_labels == label)] = position
        return positions

    def _describe_new_classes(self) -> list[str]:
        if not self.new_classes:
            return []
        listed = ", ".join(self.new_classes)
        return [tr("Rows of a class that the model never learnt count as wrong: {listed}.", listed=listed)]

    @cached_property
    def confusion(self) -> np.ndarray:
        """The confusion matrix has a row for each true class, and a column for each predicted one."""
        count = len(self.labels)
        cells = self.true_positions * count + self.outputs.argmax(axis=1)
        return np.bincount(cells, minlength=count**2).reshape(count, count)

    @cached_property
    def roc_curves(self) -> dict[int, RocCurve]:
        """A class has a curve, under its position, if some rows belong to it and some don't."""
        curves = {}
        for position, probabilities in enumerate(self.outputs.T):
            is_positive = self.y[:, 0] == position
            if is_positive.any() and not is_positive.all():
                curves[position] = roc_curve(is_positive, probabilities)
        return curves

    @property
    def scaled_errors(self) -> np.ndarray:
        """These are the sizes of the errors in quantities, in standard deviations of each target."""
        return np.abs(self.outputs - self.y) / self._sums.target_scales

    def worst_rows(self, count: int) -> np.ndarray:
        """Returns the positions of the largest errors, or of the most confident mistakes."""
        if self.classes is None:
            severity = self.scaled_errors.max(axis=1)
        else:
            is_wrong = self.outputs.argmax(axis=1) != self.y[:, 0]
            severity = np.where(is_wrong, self.outputs.max(axis=1), 0)
        worst_first = np.argsort(-severity, kind="stable")
        return worst_first[: min(count, np.count_nonzero(severity))]

    @cached_property
    def importance(self) -> np.ndarray:
        """An input's permutation importance is how much the error grows when that input is shuffled."""
        group_of_input = _importance_groups(self.folds[0].examples.x.shape[1:])
        growth = np.zeros(group_of_input.max() + 1)
        rows = int(np.clip(MAX_IMPORTANCE_CELLS // len(growth), MIN_IMPORTANCE_ROWS, MAX_IMPORTANCE_ROWS))
        random = np.random.default_rng(0)
        for predict, examples, predict_shuffled in self.folds:
            sample = examples.select(random.permutation(len(examples))[: rows // len(self.folds)])
            usual_error = self._smooth_error(sample.y, predict(sample.x))
            all_outputs: Iterator[np.ndarray] = map(predict, _shuffle_each_group(sample.x, group_of_input))
            if predict_shuffled is not None:
                all_outputs = predict_shuffled(sample.x)
            growth += [self._smooth_error(sample.y, outputs) - usual_error for outputs in all_outputs]
        return growth[group_of_input] / len(self.folds)

    def _smooth_error(self, y: np.ndarray, outputs: np.ndarray) -> float:
        """Returns the criterion or, for classes, the mean probability that isn't given to the right one."""
        if self.classes is None:
            return float(self.score_outputs(y, outputs)[self.criterion])
        is_right = y == np.arange(outputs.shape[1])  # A new class matches no output.
        return 1 - float(np.sum(outputs, where=is_right, dtype=np.float64)) / len(y)


def headline_name(classes: np.ndarray | None) -> str:
    return "rmse" if classes is None else "accuracy"


def _shuffle_each_group(x: np.ndarray, group_of_input: np.ndarray) -> Iterator[np.ndarray]:
    """Yields a copy of the samples for each group, in which each sample has that group of the one before."""
    for group in range(group_of_input.max() + 1):
        shuffled = x.copy()
        is_in_group = group_of_input == group
        shuffled[:, is_in_group] = np.roll(x[:, is_in_group], 1, axis=0)
        yield shuffled


def _importance_groups(shape: tuple[int, ...]) -> np.ndarray:
    """Returns the number of each input's group. The inputs of a group are shuffled together."""
    if len(shape) == 1:
        return np.arange(shape[0])
    patch_rows = np.arange(shape[0]) * PATCHES_PER_SIDE // shape[0]
    patch_columns = np.arange(shape[1]) * PATCHES_PER_SIDE // shape[1]
    return patch_rows[:, None] * PATCHES_PER_SIDE + patch_columns
