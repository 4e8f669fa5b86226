"""From users' options to the pieces of a fit, for `Network` and the estimators alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deltaprop.checks import check_number
from deltaprop.errors import DataError, SettingError
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.initialisers import Random
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SGD, Adam, Optimizer


def for_each_hidden_layer(name: str, given: Any, hidden_layers: int) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | np.ndarray) else [given] * hidden_layers
    if len(values) != hidden_layers:
        raise SettingError(
            f"{name} has {len(values)} values for {hidden_layers} hidden layers: give one, or one for each."
        )
    return values


def choose_activations(hidden: Any, output: str | Activation, hidden_layers: int) -> tuple[Activation, ...]:
    if isinstance(hidden, str):
        get_activation(hidden)  # a misspelling is an error even with no hidden layer
    return tuple(map(get_activation, [*for_each_hidden_layer("activation", hidden, hidden_layers), output]))


def check_pairing(loss: Loss, output: Activation, outputs: int) -> None:
    if not loss.accepts(output):
        raise SettingError(
            f"The {loss.name} loss can't score {output.name} outputs: "
            f"use {loss.usual_output} outputs, or another loss."
        )
    if outputs == 1 and "softmax" in (output.name, loss.usual_output):
        raise SettingError(
            "Softmax of a single output is always 1: use a sigmoid output with binary_cross_entropy."
        )


def choose_dropout(
    rates: float | Sequence[float], hidden_layers: int, solver: str, random: Random
) -> Dropout:
    checked = [
        check_number("dropout", rate, "[0, 1)")
        for rate in for_each_hidden_layer("dropout", rates, hidden_layers)
    ]
    if not any(checked):
        return Dropout(tuple(checked), 0)  # and no draw, so the other random numbers stay as they were
    if solver in FULL_BATCH_NAMES:
        raise SettingError(
            f"{solver} needs a loss that holds still, so it can't use dropout: choose adam or sgd."
        )
    return Dropout(tuple(checked), int(random.uniform(0, 2**32)))


def choose_optimizer(
    solver: str, momentum: float, nesterov: bool, betas: Sequence[float], epsilon: float, weight_decay: float
) -> Optimizer:
    weight_decay = check_number("weight_decay", weight_decay)
    if solver == "sgd":
        return SGD(weight_decay, check_number("momentum", momentum, "[0, 1]"), bool(nesterov))
    beta_1, beta_2 = (check_number(f"beta_{number}", beta, "[0, 1)") for number, beta in enumerate(betas, 1))
    return Adam(weight_decay, beta_1, beta_2, check_number("epsilon", epsilon, "(0, inf)"))


def class_factors(
    class_weight: str | Mapping[Any, float], classes: Sequence[Any], numbers: np.ndarray
) -> np.ndarray:
    """A weight for each row, given its class's position in `classes`."""
    if isinstance(class_weight, Mapping):
        unknown = [label for label in class_weight if label not in classes]
        if unknown and not all(label in class_weight for label in classes):
            raise DataError(f"class_weight names {unknown[0]!r}, but the classes are {list(classes)}.")
        return np.array([check_number("class_weight", class_weight.get(label, 1)) for label in classes])[
            numbers
        ]
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise SettingError(
            f'class_weight must be "balanced" or a dictionary of classes, not {class_weight!r}.'
        )
    frequencies = np.bincount(numbers)
    return len(numbers) / np.count_nonzero(frequencies) / frequencies[numbers]
