"""This module scores a model on examples that training, stopping and selection never saw."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltaprop.language import translatable
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.backtest import Backtest
from deltaprop.metrics.evaluation import Evaluation, ScoredFold, headline_name
from deltaprop.metrics.summary import give_verdict, headline_error
from deltaprop.models.ensemble import Ensemble
from deltaprop.models.model import Model
from deltaprop.pipeline.fitting import fit_model
from deltaprop.pipeline.problem import Problem
from deltaprop.pipeline.splitting import Split
from deltaprop.recipe import EnsemblePlan

SECOND_SCORE_FIELDS = ("rmse", "nrmse", "mae", "r2", "accuracy", "rows", "split", "question")
MAX_TRAINING_ROWS_SCORED = 5000


class ScoredSplit(NamedTuple):
    split: Split
    evaluation: Evaluation
    scores: Scores
    seconds: float = 0.0  # This is the time that the scored models took to train.


def score_splits(
    model: Model, problem: Problem, splits: Sequence[Split], plan: EnsemblePlan | None = None
) -> list[ScoredSplit]:
    """Scores each split that has folds.

    A model that learnt from every example can't be scored fairly. So then we train in the same way on each
    fold, and score those models. The folds share only the choice of columns, of the split, and of any recipe
    that also competes with more epochs.
    """
    scored = []
    fold_count = sum(len(split.folds) for split in splits if split.needs_fold_models)
    with problem.job.printer.progress_bar(translatable("Scoring "), parts=fold_count) as bar:
        for split in splits:
            models = []
            started = time.perf_counter()
            for fold in split.folds:
                models.append(
                    fit_model(problem, fold.training, bar, plan) if split.needs_fold_models else model
                )
                bar.next_part()
            if models:
                seconds = (
                    time.perf_counter() - started if split.needs_fold_models else problem.job.training_seconds
                )
                scored.append(score_split(models, problem, split)._replace(seconds=seconds))
    return scored


def score_split(models: Sequence[Ensemble], problem: Problem, split: Split) -> ScoredSplit:
    """Scores each model on the test examples of its own fold."""
    evaluation = problem.evaluate(models, split)
    if split.kind == "time" and split.needs_fold_models:
        evaluation.times = np.concatenate([problem.splitter.keys(fold.test) for fold in split.folds])
    scores = {evaluation.headline: None, "scored_on": split.scored_on} | evaluation.scores
    if split.question:
        scores |= {"split": split.kind, "question": split.question}
    return ScoredSplit(split, evaluation, scores)


def leading_split(scored: Sequence[ScoredSplit]) -> ScoredSplit:
    """Returns the more cautious split. That is never a random one, even where luck makes it score worse."""
    return max(scored, key=lambda each: (each.split.kind != "random", headline_error(each.scores)))


def record_scores(model: Model, problem: Problem, scored: Sequence[ScoredSplit]) -> None:
    """Gives the model its scores. Of two, the more cautious one leads, and sets the prediction intervals."""
    if not scored:
        model.scores = {headline_name(model.classes): None, "scored_on": None}
    else:
        lead = leading_split(scored)
        model.scores = lead.scores | problem.score_baselines(lead.split, lead.evaluation)
        model.evaluation = lead.evaluation
        if "baseline" in model.scores:
            model.scores["verdict"] = give_verdict(model.scores)
        if lead.evaluation.inputs and not isinstance(lead.evaluation, Backtest):  # These are a table's rows.
            model.scores["training"] = _score_training_rows(model, problem, lead.evaluation)
        for other in scored:
            if other is not lead:
                fields = [name for name in SECOND_SCORE_FIELDS if name in other.scores]
                model.scores["other_split"] = {name: other.scores[name] for name in fields}
    problem.finish_model(model)


def _score_training_rows(model: Model, problem: Problem, unseen: Evaluation) -> Scores:
    """Papers set this score beside the held-out one, since a wide gap between them shows overfitting."""
    fold = ScoredFold(model.outputs, problem.training.sample(MAX_TRAINING_ROWS_SCORED))
    return Evaluation([fold], unseen.classes, unseen.inputs, unseen.targets).scores
