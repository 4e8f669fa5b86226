"""The score always comes from examples that training, early stopping and selection never saw."""

from collections.abc import Sequence

from deltaprop.metrics.evaluation import headline_name
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.model import Model
from deltaprop.pipeline.fitting import fit_model
from deltaprop.pipeline.job import Job
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.splitting import Split


def fit_fold_models(problem: Problem, split: Split, job: Job) -> list[Ensemble]:
    """Returns a model for each fold, made by the same steps as the saved model.

    Each learns from its fold's training examples. Only the choice of columns is shared between the folds.
    """
    models: list[Ensemble] = []
    with job.printer.progress_bar("Scoring ", parts=len(split.folds)) as bar:
        for fold in split.folds:
            models.append(fit_model(problem, fold.training, bar))
            bar.next_part()
    return models


def score_model(model: Model, scored_models: Sequence[Ensemble], problem: Problem, split: Split) -> None:
    """Gives the model the scores that `scored_models` reach, each on the test examples of its own fold."""
    model.scores = {headline_name(model.classes): None, "scored_on": split.scored_on}
    if split.folds:
        model.evaluation = problem.evaluate(scored_models, split)
        model.scores |= model.evaluation.scores | problem.score_baselines(split, model.evaluation)
