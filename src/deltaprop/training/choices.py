"""This module checks a user's options and builds the pieces of a fit, for `Network` and the estimators."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from deltaprop.checks import check_choice, check_number
from deltaprop.errors import DataError, SettingError
from deltaprop.language import tr
from deltaprop.maths.activations import Activation, get_activation
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.initialisers import INITIALISER_NAMES, Random
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import FULL_BATCH_NAMES, SGD, Adam, Optimizer
from deltaprop.training.weight_search import WEIGHT_SEARCHES, WeightSearch

Label = TypeVar("Label")

INIT_NAMES = (*INITIALISER_NAMES, *WEIGHT_SEARCHES)
INITIALISER_BEFORE_SEARCH = "glorot_uniform"


def _check_one_for_each_layer(name: str, count: int, hidden_layers: int) -> None:
    if count != hidden_layers:
        raise SettingError(
            tr(
                "{name} has {count} values for {hidden_layers} hidden layers: give one, or one for each.",
                name=name,
                count=count,
                hidden_layers=hidden_layers,
            )
        )


def choose_activations(
    hidden: str | Activation | Sequence[str | Activation], output: str | Activation, hidden_layers: int
) -> tuple[Activation, ...]:
    """Returns the activation of every layer. `hidden` is one for all hidden layers, or one for each."""
    if isinstance(hidden, str) or not isinstance(hidden, Sequence | np.ndarray):
        activations = [get_activation(hidden)] * hidden_layers
    else:
        _check_one_for_each_layer("activation", len(hidden), hidden_layers)
        activations = [get_activation(activation) for activation in hidden]
    return (*activations, get_activation(output))


def choose_start(init: str | float | WeightSearch) -> tuple[str | float, WeightSearch | None]:
    """Returns the initialiser that draws a network's weights, and the search that follows it, if any."""
    if isinstance(init, type) and issubclass(init, WeightSearch):
        raise SettingError(
            tr("init needs an object, and not its class: write init={init_name}().", init_name=init.__name__)
        )
    if isinstance(init, WeightSearch):
        return INITIALISER_BEFORE_SEARCH, init
    if isinstance(init, str) and check_choice("init", init, INIT_NAMES) in WEIGHT_SEARCHES:
        return INITIALISER_BEFORE_SEARCH, WEIGHT_SEARCHES[init]()
    return init, None


def check_loss_suits_output(loss: Loss, output: Activation, outputs: int) -> None:
    """Raises `SettingError` if the loss can't be used with a last layer of this activation and size."""
    if not loss.accepts(output):
        raise SettingError(
            tr(
                "The {loss_name} loss can't score {output_name} outputs: use {usual_output} outputs, "
                "or another loss.",
                loss_name=loss.name,
                output_name=output.name,
                usual_output=loss.usual_output,
            )
        )
    uses_softmax = "softmax" in (output.name, loss.usual_output)
    if uses_softmax and outputs == 1:
        raise SettingError(
            tr("Softmax of a single output is always 1: use a sigmoid output with binary_cross_entropy.")
        )


def choose_dropout(
    rates: float | Sequence[float], hidden_layers: int, solver: str, random: Random
) -> Dropout:
    """Returns the dropout of a fit. `rates` is one rate for all hidden layers, or one for each."""
    if isinstance(rates, str) or not isinstance(rates, Sequence | np.ndarray):
        rates = [rates] * hidden_layers
    _check_one_for_each_layer("dropout", len(rates), hidden_layers)
    layer_rates = tuple(check_number("dropout", rate, "[0, 1)") for rate in rates)
    if not any(layer_rates):
        # No seed is drawn, so that the later random numbers are the same as scikit-learn's.
        return Dropout(layer_rates, 0)
    if solver in FULL_BATCH_NAMES:
        raise SettingError(
            tr(
                "{solver} needs a loss that holds still, so it can't use dropout: choose adam or sgd.",
                solver=solver,
            )
        )
    seed = int(random.uniform(0, 2**32))
    return Dropout(layer_rates, seed)


def choose_optimizer(
    solver: str, momentum: float, nesterov: bool, betas: Sequence[float], epsilon: float, weight_decay: float
) -> Optimizer:
    """Returns SGD or Adam, with its options checked. AdamW is Adam with a weight decay."""
    weight_decay = check_number("weight_decay", weight_decay)
    if solver == "sgd":
        return SGD(weight_decay, check_number("momentum", momentum, "[0, 1]"), bool(nesterov))
    beta_1, beta_2 = betas
    return Adam(
        weight_decay,
        check_number("beta_1", beta_1, "[0, 1)"),
        check_number("beta_2", beta_2, "[0, 1)"),
        check_number("epsilon", epsilon, "(0, inf)"),
    )


def weigh_rows_by_class(
    class_weight: str | Mapping[Label, float], classes: Sequence[Label], row_classes: np.ndarray
) -> np.ndarray:
    """Returns a weight for each row. `row_classes` holds the position of each row's class in `classes`."""
    if isinstance(class_weight, Mapping):
        # As in scikit-learn, an extra label is an error only if some class has no weight.
        unknown_labels = [label for label in class_weight if label not in classes]
        covers_every_class = all(label in class_weight for label in classes)
        if unknown_labels and not covers_every_class:
            raise DataError(
                tr(
                    "class_weight names {unknown_labels!r}, but the classes are {classes}.",
                    unknown_labels=unknown_labels[0],
                    classes=list(classes),
                )
            )
        weights = [check_number("class_weight", class_weight.get(label, 1)) for label in classes]
        return np.array(weights)[row_classes]
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise SettingError(
            tr(
                'class_weight must be "balanced" or a dictionary of classes, not {class_weight!r}.',
                class_weight=class_weight,
            )
        )
    class_sizes = np.bincount(row_classes)
    mean_class_size = len(row_classes) / np.count_nonzero(class_sizes)
    return mean_class_size / class_sizes[row_classes]
