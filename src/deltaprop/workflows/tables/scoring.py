"""An honest score: from rows that training, stopping and selection never saw, beside two simple rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deltaprop.metrics.evaluation import Evaluation, ScoredFold, scores_of
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.model import TableModel
from deltaprop.models.tables.schema import Examples, Schema
from deltaprop.workflows.tables import candidates, splits
from deltaprop.workflows.tables.committee import Committee
from deltaprop.workflows.tables.members import Member

Split = tuple[Examples, Examples]  # to learn from, and to score on
FOLDS = 5
SMALL_TABLE = 3000  # rows, up to which one fold's score would be a matter of luck
FEWEST_TO_SCORE = 10  # distinct rows
LINEAR_ROWS = 50_000  # at most; more wouldn't change a linear model


def own_splits(
    schema: Schema, examples: Examples, seed: int, cross_validate: bool = True
) -> tuple[list[Split], str | None]:
    """When the user set no rows aside: the splits, and their name."""
    if splits.groups_of(examples).max() + 1 < FEWEST_TO_SCORE:
        return [], None
    folds = splits.folds(examples, FOLDS, seed, in_time=bool(schema.lags))
    every = cross_validate and not schema.lags and len(examples.y) <= SMALL_TABLE
    chosen = [(examples.select(~fold), examples.select(fold)) for fold in (folds if every else folds[-1:])]
    return chosen, "cross-validation" if every else "last" if schema.lags else "held-out"


def assess(
    schema: Schema, models: Sequence[TableModel], tried: Sequence[Split]
) -> tuple[Evaluation, dict[str, Any]]:
    """Each model learnt from the first part of its split."""
    trials = [ScoredFold(model.outputs, *testing) for model, (_, testing) in zip(models, tried, strict=True)]
    inputs, targets = ([column.name for column in part] for part in (schema.inputs, schema.targets))
    assessment = Evaluation(trials, schema.classes, inputs, targets)
    scores = assessment.scores
    for name, rule in {"baseline": _trivial, "linear": _linear}.items():
        outputs = np.concatenate([rule(schema, *split) for split in tried])
        scores[name] = {
            assessment.headline: scores_of(assessment.y, outputs, schema.classifies)[assessment.headline]
        }
    trivial = "the commonest class" if schema.classifies else "the last value" if schema.lags else "the mean"
    scores["baseline"]["rule"] = f"always guessing {trivial}"
    return assessment, scores


def _trivial(schema: Schema, training: Examples, testing: Examples) -> np.ndarray:
    guess, classes = training.y.mean(axis=0), schema.classes
    if classes is not None:
        guess = np.bincount(training.y[:, 0].astype(int), minlength=len(classes))
    latest = testing.raw[:, : len(guess)]
    return np.where(np.isnan(latest), guess, latest) if schema.lags else np.tile(guess, (len(testing.y), 1))


def _linear(schema: Schema, training: Examples, testing: Examples) -> np.ndarray:
    training = training.select(slice(None, None, -(-len(training.y) // LINEAR_ROWS)))
    encoding = TableEncoding.learn(schema, training, ramps=False)
    straight = tuple(feature for feature in encoding.features if feature.formula != "log")
    committee = Committee(replace(encoding, features=straight), training)
    members = [Member(candidates.linear(committee.shape), None, 0)]
    committee.train(members)
    return committee.model(members).outputs(testing.raw)
