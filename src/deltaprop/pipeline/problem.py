"""A problem is data that has been read, together with the steps that differ between kinds of data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from deltaprop.examples import Examples
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.metrics.summary import Fact
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.model import Model
from deltaprop.pipeline.encoded_rows import EncodedRows
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.selection import Selection
from deltaprop.pipeline.splitting import Fold, Split, Splitter
from deltaprop.recipe import EnsemblePlan, Recipe


class Calibration(Protocol):
    """These steps finish a model of quantities by what its errors show."""

    def correct_bias(self, model: Ensemble, examples: Examples) -> None:
        """Adjusts a model that has just been fitted to these examples."""

    def record_validation(self, winners: Selection, encoded: EncodedRows) -> None:
        """Keeps what the final model's networks predicted for the rows that they validated on."""

    def add_intervals(self, model: Model) -> None:
        """Gives the final model prediction intervals, once it has been scored."""


class Problem(ABC):
    """The subclasses are `ImageProblem`, `TableProblem`, `SeriesProblem` and `StreamedProblem`.

    Attributes:
        job: The job that the problem belongs to.
        training: The examples to learn from.
        test: The examples that the user set aside for the score, if there are any.
        classes: The label of each class, or None for quantities.
        splitter: What cuts the examples into folds, for early stopping, selection and the score alike.
        calibration: What finishes a model of quantities.
        unfinished_layers: The hidden layers of the recipe that the final model trained again for longer.
    """

    job: Job
    training: Examples
    test: Examples | None
    classes: np.ndarray | None
    splitter: Splitter
    calibration: Calibration | None = None
    unfinished_layers: tuple[int, ...] | None = None

    @abstractmethod
    def facts_for_user(self) -> list[Fact]:
        """Returns what was made of the data, in words for the user."""

    def announce(self) -> None:
        """Prints what was made of the data, and ties any checkpoint to that data."""
        self.job.printer.print_facts(self.facts_for_user())
        if self.job.resources.checkpoint is not None:
            self.job.resources.checkpoint.begin(self.training)

    def record_for_model(self) -> dict[str, object]:
        """Returns what was made of the data, as the model's `recipe` records it."""
        return {}

    def splits(self, max_folds: int | None = None) -> list[Split]:
        """Returns the examples that the score comes from. A table may have a second split to score on."""
        if self.test is not None:
            return [Split("test", [Fold(self.training, self.test)])]
        if self.job.options.start_from is not None:  # The earlier model may have seen any of the examples.
            return [Split(None, [])]
        return [self.splitter.split_for_score(self.training, max_folds)]

    @abstractmethod
    def encode(self, examples: Examples) -> EncodedRows:
        """Fits an encoding to the examples, and applies it.

        A warm start keeps the earlier model's encoding.
        """

    @abstractmethod
    def choose_recipes(self, examples: Examples, encoded: EncodedRows) -> EnsemblePlan:
        """Returns the recipes that suit these examples and the user's options."""

    @abstractmethod
    def fine_tuning_recipe(self, encoded: EncodedRows) -> Recipe:
        """Returns the gentler training of a warm start. The earlier model supplies the layers."""

    @abstractmethod
    def evaluate(self, models: Sequence[Ensemble], split: Split) -> Evaluation:
        """Returns each model's predictions for the test examples of its fold."""

    def finish_model(self, model: Model) -> None:
        """Teaches the final model how sure it may be, once it has been scored."""
        if self.calibration is not None:
            self.calibration.add_intervals(model)

    def score_baselines(self, split: Split, evaluation: Evaluation) -> Scores:
        """Returns the scores of simple rules on the same examples, for comparison."""
        return {}
