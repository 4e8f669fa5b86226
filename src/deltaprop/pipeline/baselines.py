"""A table's score stands beside those of two simple rules: a trivial guess, and a linear model."""

from dataclasses import replace

import numpy as np

from deltaprop.arithmetic import ceil_div
from deltaprop.examples import Examples
from deltaprop.language import tr
from deltaprop.metrics.accumulator import Scores
from deltaprop.metrics.evaluation import Evaluation
from deltaprop.models.ensemble import Ensemble
from deltaprop.pipeline.encoded_rows import ArrayRows
from deltaprop.pipeline.member import Member, new_member
from deltaprop.pipeline.splitting import Fold, Split
from deltaprop.tables.encoding import TableEncoding, fit_table_encoding
from deltaprop.tables.recipes import linear_recipe
from deltaprop.tables.schema import Schema

MAX_LINEAR_ROWS = 50_000  # More rows wouldn't change a linear model.
MIN_ROWS_FOR_THREADS = 500  # With fewer, counting the cores would take longer than the fit.


def score_baselines(schema: Schema, split: Split, evaluation: Evaluation) -> Scores:
    """Returns the scores of both rules on the evaluation's examples.

    Each rule is fitted to the training examples of its fold.
    """
    folds = [
        Fold(fold.training, scored.examples)
        for fold, scored in zip(split.folds, evaluation.folds, strict=True)
    ]
    scores: Scores = {}
    for name, predict in (("baseline", _guess_trivially), ("linear", _predict_linearly)):
        outputs = np.concatenate([predict(schema, fold) for fold in folds])
        scores[name] = score_rule(evaluation, outputs)
    rule = tr("always guessing the commonest class") if schema.classifies else tr("always guessing the mean")
    scores["baseline"]["rule"] = rule
    return scores


def score_rule(evaluation: Evaluation, outputs: np.ndarray) -> Scores:
    """Returns the main scores of a rule that gave these outputs for the evaluation's examples."""
    scores = evaluation.score_outputs(evaluation.y, outputs)
    return {name: scores[name] for name in (evaluation.headline, evaluation.criterion)}


def _guess_trivially(schema: Schema, fold: Fold) -> np.ndarray:
    classes = schema.classes
    if classes is not None:
        class_counts = np.bincount(fold.training.y[:, 0].astype(int), minlength=len(classes))
        return np.tile(class_counts, (len(fold.test), 1))
    return np.tile(fold.training.y.mean(axis=0), (len(fold.test), 1))


def _predict_linearly(schema: Schema, fold: Fold) -> np.ndarray:
    step = ceil_div(len(fold.training), MAX_LINEAR_ROWS)
    training = fold.training.select(slice(None, None, step))
    encoded = ArrayRows(fit_linear_encoding(schema, training), training, fingerprints=None)
    member = new_member(linear_recipe(encoded.shape), encoded.shape, seed=0)
    member.network.threads = 1 if len(training) < MIN_ROWS_FOR_THREADS else None
    return train_alone(member, encoded).outputs(fold.test.x)


def fit_linear_encoding(schema: Schema, training: Examples) -> TableEncoding:
    """Returns an encoding that only standardises the numbers: it has no logarithms, and no limits."""
    encoding = fit_table_encoding(schema, training, is_plain=True, total_rows=len(training))
    features = [
        feature._replace(a=-np.inf, b=np.inf) if feature.formula == "line" else feature
        for feature in encoding.features
        if feature.formula != "log"
    ]
    return replace(encoding, features=tuple(features))


def train_alone(member: Member, encoded: ArrayRows) -> Ensemble:
    """Trains one network here and now, as a model that is only scored, and never saved."""
    assert isinstance(encoded.encoding, TableEncoding)
    member.train(encoded.fit_data(member, cluster=None))
    return Ensemble([member.network], encoded.encoding, encoded.encoding.schema.classes, fingerprints=None)
