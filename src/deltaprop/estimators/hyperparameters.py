"""scikit-learn's parameter names and values, checked and put in deltaprop's terms."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from deltaprop.checks import check_choice, check_count, check_number
from deltaprop.engines import ENGINES
from deltaprop.errors import SettingError
from deltaprop.maths.initialisers import Initialiser, get_initialiser, uniform
from deltaprop.maths.optimizers import SOLVER_NAMES, Optimizer
from deltaprop.maths.schedules import SCHEDULES
from deltaprop.training.choices import choose_optimizer

LOSS_NAMES = {"squared_error": "squared", "absolute_error": "absolute", "huber": "huber"}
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
_SWITCHES = ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping")


def check_options(estimator: Any) -> None:
    for name, interval in _INTERVALS.items():
        check_number(name, getattr(estimator, name), interval)
    for name in _SWITCHES:
        if not isinstance(getattr(estimator, name), bool | np.bool_):
            raise SettingError(f"{name} must be True or False, not {getattr(estimator, name)!r}.")
    check_count("max_iter", estimator.max_iter)
    check_count("max_fun", estimator.max_fun)
    if estimator.batch_size != "auto":
        check_count("batch_size", estimator.batch_size)
    if estimator.n_iter_no_change != math.inf:
        check_count("n_iter_no_change", estimator.n_iter_no_change)
    check_choice("solver", estimator.solver, SOLVER_NAMES)
    check_choice("learning_rate", estimator.learning_rate, (*SCHEDULES, "invscaling", "adaptive"))
    check_choice("engine", estimator.engine, ENGINES)


def hidden_sizes(given: Any) -> list[int]:
    return [check_count("hidden_layer_sizes", size) for size in (given if np.iterable(given) else [given])]


def initialiser(estimator: Any) -> Initialiser:
    """By default scikit-learn's, draw for draw, so that a `random_state` gives the same model here."""
    if estimator.init is not None:
        return get_initialiser(estimator.init)
    activation = estimator.activation
    spread = 2 if isinstance(activation, str) and activation in ("logistic", "sigmoid") else 6
    return uniform(lambda inputs, outputs: spread / 3 / (inputs + outputs), random_biases=True)


def optimizer(estimator: Any) -> Optimizer:
    betas = estimator.beta_1, estimator.beta_2
    decay = estimator.weight_decay if estimator.solver == "adamw" else 0.0
    return choose_optimizer(
        estimator.solver, estimator.momentum, estimator.nesterovs_momentum, betas, estimator.epsilon, decay
    )


def threads(n_jobs: Any) -> int | None:
    if n_jobs is None or n_jobs == -1:
        return None
    if isinstance(n_jobs, Integral) and int(n_jobs) < 0:
        from joblib import cpu_count

        return max(1, int(cpu_count()) + 1 + int(n_jobs))
    return check_count("n_jobs", n_jobs)
