"""The peers are the models that `--compare` sets beside ours. Each learns from one fold's training rows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

from deltaprop.examples import Examples
from deltaprop.language import tr, translatable
from deltaprop.pipeline.baselines import fit_linear_encoding, train_alone
from deltaprop.pipeline.encoded_rows import ArrayRows
from deltaprop.pipeline.fitting import FIRST_REFIT_SEED, SEEDS_PER_JOB
from deltaprop.pipeline.member import new_member
from deltaprop.pipeline.selection import with_best_epochs
from deltaprop.pipeline.splitting import FoldMasks
from deltaprop.pipeline.table_problem import TableProblem
from deltaprop.recipe import Recipe
from deltaprop.runtime.cores import usable_cores
from deltaprop.tables import classic_network
from deltaprop.tables.schema import Schema

# These limits keep the peers' time within bounds on a large table.
MIN_ROW_LIMIT = 1000
MAX_ROWS = 50_000
MAX_FOREST_ROWS = 20_000
MAX_BOOSTING_ROWS_TIMES_OUTPUTS = 200_000  # Each round grows a tree for each class or target.
MAX_NETWORK_ROWS = 20_000
MAX_SVM_ROWS = 5000  # The time of an SVM grows with the square of the rows, or faster.
MAX_TREE_FEATURES = 500
MAX_FEATURES_PER_SPLIT = 30
MIN_CELLS_FOR_FOREST_THREADS = 3000  # A smaller tree takes mostly Python's time, which threads can't share.

# The name of a model stays in English, because scripts look it up. It is translated where it is shown.
LINEAR_MODEL = "linear model"
TREES = 200
RIDGE_PENALTIES = np.logspace(-3, 4, 15)
SVM_PENALTIES = (1, 10, 100)  # These are the values of C that compete.
SVM_FOLDS = 3
MAX_ROWS_FOR_ALL_SVM_FOLDS = 1500
MIN_ROWS_TO_VALIDATE = 6

Predict = Callable[[np.ndarray], np.ndarray]  # This takes rows of a table, as `Ensemble.outputs` does.


class Peer(NamedTuple):
    name: str
    settings: str
    fit: Callable[[TableProblem, Examples], Predict]
    max_rows: int = MAX_ROWS
    max_features: int | None = None


class Estimator(Protocol):
    """This is what we use of scikit-learn's interface. A regressor has only `fit` and `predict`."""

    classes_: np.ndarray

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Estimator": ...

    def predict(self, x: np.ndarray) -> np.ndarray: ...

    def predict_proba(self, x: np.ndarray) -> np.ndarray: ...


class _Task(NamedTuple):
    """This is one target to learn, with the folds on which a model may choose its settings."""

    x: np.ndarray
    y: np.ndarray
    classifies: bool
    seed: int
    folds: list[FoldMasks]

    def fit(self, estimator: Estimator, rows: np.ndarray | slice = slice(None)) -> Estimator:
        # Early rows may all be of one class, which most estimators refuse.
        has_one_class = self.classifies and len(np.unique(self.y[rows])) == 1
        return (DummyClassifier() if has_one_class else estimator).fit(self.x[rows], self.y[rows])


def usual_peers(schema: Schema) -> list[Peer]:
    if schema.classes is None:
        kind = "Regressor"
        solver = tr("Levenberg-Marquardt (or scaled conjugate gradients, if it is large)")
        linear_name = translatable("linear model (ridge)")
        linear_settings = tr("RidgeCV, which chooses its penalty by leaving out one training row at a time")
        outputs = len(schema.targets)
        forest_rows = MAX_FOREST_ROWS // (2 * outputs)  # Each target has a forest, and of deeper trees.
    else:
        kind = "Classifier"
        solver = tr("scaled conjugate gradients")
        linear_name = translatable("linear model (logistic)")
        linear_settings = "LogisticRegression"
        outputs = len(schema.classes)
        forest_rows = MAX_FOREST_ROWS
    boosting_rows = min(MAX_ROWS, MAX_BOOSTING_ROWS_TIMES_OUTPUTS // outputs)
    network = tr(
        "one network of {hidden} tanh units, {solver}, early stopping",
        hidden=classic_network.HIDDEN[0],
        solver=solver,
    )
    forest = tr("RandomForest{kind} with {trees} trees", kind=kind, trees=TREES)
    boosting = tr("HistGradientBoosting{kind} with {trees} rounds", kind=kind, trees=TREES)
    svm = tr(
        "SV{kind} with an RBF kernel; validation chooses C from {svm_penalties}",
        kind=kind[0],
        svm_penalties=SVM_PENALTIES,
    )
    return [
        Peer(translatable("classic BP network"), network, _fit_classic_network, MAX_NETWORK_ROWS),
        Peer(linear_name, linear_settings, partial(_fit_estimator, _linear)),
        Peer(
            translatable("random forest"),
            forest,
            partial(_fit_estimator, _forest),
            max(MIN_ROW_LIMIT, forest_rows),
            MAX_TREE_FEATURES,
        ),
        Peer(
            translatable("gradient boosting"),
            boosting,
            partial(_fit_estimator, _boosting),
            max(MIN_ROW_LIMIT, boosting_rows),
            MAX_TREE_FEATURES,
        ),
        Peer("SVM", svm, partial(_fit_estimator, _svm), MAX_SVM_ROWS),
    ]


def same_network(name: str, searches: bool, number: int) -> Peer:
    """Returns a peer of the user's recipe, with its search or without. Number 0 has the model's own seed."""
    settings = tr("one network of this model's recipe, with the init {init}", init=Recipe.init)
    if searches:
        settings = tr("one network of this model's recipe, with its search for starting weights")
    return Peer(name, settings, partial(_fit_own_recipe, searches, number), MAX_NETWORK_ROWS)


def _fit_classic_network(problem: TableProblem, training: Examples) -> Predict:
    encoded = ArrayRows(fit_linear_encoding(problem.schema, training), training, fingerprints=None)
    folds = _inner_folds(problem, training, classic_network.FOLD_COUNT)
    recipe = classic_network.classic_recipe(encoded.shape)
    member = new_member(recipe, encoded.shape, problem.job.seed, folds[-1] if folds else None)
    return train_alone(member, encoded).outputs


def _fit_own_recipe(searches: bool, number: int, problem: TableProblem, training: Examples) -> Predict:
    """Takes the steps and the seeds that `fit_model` takes for a single network."""
    encoded = ArrayRows(problem.fit_encoding(training), training, fingerprints=None)
    plan = problem.choose_recipes(training, encoded)
    recipe = plan.recipes[0] if searches else replace(plan.recipes[0], init=Recipe.init, init_search=None)
    seed = SEEDS_PER_JOB * problem.job.seed + number
    if plan.validation_fold_count and (folds := _inner_folds(problem, training, plan.fold_count)):
        member = new_member(recipe, encoded.shape, seed, folds[-1])
        stopped_early = train_alone(member, encoded)
        if problem.splitter.kind != "time":
            return stopped_early.outputs
        recipe = with_best_epochs(recipe, [member])  # It must still learn from the latest rows.
    return train_alone(new_member(recipe, encoded.shape, seed + FIRST_REFIT_SEED), encoded).outputs


def _inner_folds(problem: TableProblem, training: Examples, count: int) -> list[FoldMasks]:
    """Returns folds within the training rows, which keep groups whole and times in order, as ours do."""
    if len(training) < MIN_ROWS_TO_VALIDATE:
        return []
    return [fold for fold in problem.splitter.fold_masks(training, count) if fold.training.any()]


def _fit_estimator(fit: Callable[[_Task], Estimator], problem: TableProblem, training: Examples) -> Predict:
    """Fits an estimator for each target, on standardised inputs and targets."""
    encoding = fit_linear_encoding(problem.schema, training)
    x = encoding.encode_training(training).astype(np.float64)
    y = encoding.encode_targets(training.x, training.y).astype(np.float64)
    classes = problem.classes
    folds = _inner_folds(problem, training, SVM_FOLDS)
    seed = problem.job.seed % 2**32  # scikit-learn takes no larger seed.
    estimators = [fit(_Task(x, target, classes is not None, seed, folds)) for target in y.T]

    def predict(rows: np.ndarray) -> np.ndarray:
        inputs = encoding.encode(rows).astype(np.float64)
        if classes is None:
            return encoding.decode(np.column_stack([each.predict(inputs) for each in estimators]), rows)
        (estimator,) = estimators
        outputs = np.zeros((len(rows), len(classes)))  # The fold's training rows may lack some classes.
        outputs[:, estimator.classes_.astype(int)] = _confidences(estimator, inputs)
        return outputs

    return predict


def _confidences(estimator: Estimator, x: np.ndarray) -> np.ndarray:
    """Returns a number from 0 to 1 for each class. An SVM has no probabilities, but ranks give an AUC."""
    if not isinstance(estimator, SVC):
        return estimator.predict_proba(x)
    margins = estimator.decision_function(x)
    return np.asarray(expit(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins))


def _linear(task: _Task) -> Estimator:
    return task.fit(LogisticRegression(max_iter=500) if task.classifies else RidgeCV(RIDGE_PENALTIES))


def _forest(task: _Task) -> Estimator:
    if task.classifies:
        forest = RandomForestClassifier(TREES)
    else:  # By default each split would try every feature, which is slow with many.
        forest = RandomForestRegressor(TREES, max_features=min(task.x.shape[1], MAX_FEATURES_PER_SPLIT))
    cores = usable_cores() if task.x.size >= MIN_CELLS_FOR_FOREST_THREADS else 1
    forest.set_params(n_jobs=cores, random_state=task.seed)
    return task.fit(_on_best_features(forest, task))


def _boosting(task: _Task) -> Estimator:
    make = HistGradientBoostingClassifier if task.classifies else HistGradientBoostingRegressor
    leaf_rows = int(np.clip(len(task.y) // 50, 2, 20))  # With the usual 20, a small table couldn't be split.
    # Its early stopping would validate on random rows, even where those aren't independent.
    estimator = make(max_iter=TREES, min_samples_leaf=leaf_rows, early_stopping=False, random_state=task.seed)
    if task.classifies:  # Without a penalty, the steps of many classes can grow without bound.
        estimator.set_params(l2_regularization=1.0)
    return task.fit(_on_best_features(estimator, task))


def _on_best_features(estimator: Estimator, task: _Task) -> Estimator:
    """Of very many features, trees get those that follow the target most closely in the training rows."""
    if task.x.shape[1] <= MAX_TREE_FEATURES:
        return estimator
    selector = SelectKBest(f_classif if task.classifies else f_regression, k=MAX_TREE_FEATURES)
    return make_pipeline(selector, estimator)


def _svm(task: _Task) -> Estimator:
    make = SVC if task.classifies else SVR
    folds = task.folds if len(task.y) <= MAX_ROWS_FOR_ALL_SVM_FOLDS else task.folds[-1:]

    def validation_error(penalty: float) -> float:
        total = 0.0
        for fold in folds:
            predicted = task.fit(make(C=penalty), fold.training).predict(task.x[fold.held_out])
            errors = predicted - task.y[fold.held_out]
            total += np.count_nonzero(errors) if task.classifies else np.sum(errors**2)
        return total

    with ThreadPoolExecutor(usable_cores()) as pool:  # An SVM uses only one core.
        # The highest penalty takes longest, so it starts first.
        penalties = sorted(SVM_PENALTIES, reverse=True)
        errors = dict(zip(penalties, pool.map(validation_error, penalties), strict=True))
    return task.fit(make(C=min(SVM_PENALTIES, key=errors.__getitem__)))
