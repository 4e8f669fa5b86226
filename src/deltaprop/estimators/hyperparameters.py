"""This module checks the estimators' hyperparameters, and turns them into deltaprop's own objects."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
from joblib import cpu_count

from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.engines import ENGINES
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.maths.initialisers import Initialiser, get_initialiser, uniform
from deltaprop.maths.optimizers import SOLVER_NAMES, Optimizer
from deltaprop.maths.schedules import SCHEDULES
from deltaprop.training.choices import choose_optimizer, choose_start
from deltaprop.training.weight_search import WeightSearch

# This maps scikit-learn's names of losses to deltaprop's. Both estimators have these losses.
COMMON_LOSSES = {"squared_error": "squared", "absolute_error": "absolute", "huber": "huber"}

_INTERVALS = {
    "alpha": "[0, inf)",
    "learning_rate_init": "(0, inf)",
    "power_t": "[0, inf)",
    "tol": "[0, inf)",
    "momentum": "[0, 1]",
    "validation_fraction": "[0, 1)",
    "beta_1": "[0, 1)",
    "beta_2": "[0, 1)",
    "epsilon": "(0, inf)",
}
_BOOLEANS = ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping")


class Hyperparameters:
    """Both estimators have these hyperparameters. `MLPClassifier` says what each one means.

    scikit-learn requires a constructor to store them unchanged, so they are checked only by a fit.
    """

    hidden_layer_sizes: int | Sequence[int]
    activation: str | Sequence[str]
    loss: str
    solver: str
    alpha: float
    batch_size: int | str
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    random_state: int | np.random.RandomState | None
    tol: float
    verbose: bool | int
    warm_start: bool
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    max_fun: int
    dropout: float | Sequence[float]
    weight_decay: float
    huber_delta: float
    init: str | float | WeightSearch | None
    n_jobs: int | None
    engine: str

    def _store_hyperparameters(self, arguments: dict[str, object]) -> None:
        """Stores each argument of a constructor as an attribute. The constructor passes its `locals()`."""
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)


def check_hyperparameters(estimator: Hyperparameters) -> None:
    """Raises `SettingError` for a value that is out of range. One for another solver is no error."""
    for name, interval in _INTERVALS.items():
        check_number(name, getattr(estimator, name), interval)
    for name in _BOOLEANS:
        value = getattr(estimator, name)
        if not isinstance(value, bool | np.bool_):
            raise SettingError(tr("{name} must be True or False, not {value!r}.", name=name, value=value))
    check_count("max_iter", estimator.max_iter)
    check_count("max_fun", estimator.max_fun)
    if estimator.batch_size != "auto":
        check_count("batch_size", estimator.batch_size)
    if estimator.n_iter_no_change != math.inf:
        check_count("n_iter_no_change", estimator.n_iter_no_change)
    check_choice("solver", estimator.solver, SOLVER_NAMES)
    check_choice("learning_rate", estimator.learning_rate, (*SCHEDULES, "invscaling", "adaptive"))
    check_choice("engine", estimator.engine, ENGINES)


def list_hidden_sizes(estimator: Hyperparameters) -> list[int]:
    """Returns the size of each hidden layer. A single number stands for one layer."""
    sizes = estimator.hidden_layer_sizes
    return [check_count("hidden_layer_sizes", size) for size in (sizes if np.iterable(sizes) else [sizes])]


def make_initialiser(estimator: Hyperparameters) -> Initialiser:
    """Returns the initialiser that `init` names.

    The default draws exactly what scikit-learn draws, so that a `random_state` gives the same model here.
    """
    if estimator.init is not None:
        initialiser, _ = choose_start(estimator.init)
        return get_initialiser(initialiser)
    activation = estimator.activation
    is_sigmoid = isinstance(activation, str) and activation in ("logistic", "sigmoid")
    factor = 2 if is_sigmoid else 6

    def variance(inputs: int, outputs: int) -> float:
        # The square of scikit-learn's bound is factor / (inputs + outputs). The variance is a third of it.
        return factor / 3 / (inputs + outputs)

    return uniform(variance, random_biases=True)


def make_weight_search(estimator: Hyperparameters) -> WeightSearch | None:
    """Returns the search for starting weights that `init` names, if it names one."""
    if estimator.init is None:
        return None
    _, search = choose_start(estimator.init)
    return search


def make_optimizer(estimator: Hyperparameters) -> Optimizer:
    """Returns the optimizer for "sgd", "adam" or "adamw". Only the last uses `weight_decay`."""
    return choose_optimizer(
        estimator.solver,
        estimator.momentum,
        estimator.nesterovs_momentum,
        betas=(estimator.beta_1, estimator.beta_2),
        epsilon=estimator.epsilon,
        weight_decay=estimator.weight_decay if estimator.solver == "adamw" else 0.0,
    )


def max_threads(estimator: Hyperparameters) -> int | None:
    """Returns the most threads that `n_jobs` allows, or None for no limit."""
    n_jobs = estimator.n_jobs
    if n_jobs is None or n_jobs == -1:
        return None
    if isinstance(n_jobs, Integral) and n_jobs < 0:  # As in joblib, -2 means all cores but one.
        return max(1, int(cpu_count()) + 1 + int(n_jobs))
    return check_count("n_jobs", n_jobs)
