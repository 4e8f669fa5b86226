"""This module sets rows aside for validation, and watches them during `Network.fit`."""

from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.checks import check_count, check_number
from deltaprop.engines.interface import Rows
from deltaprop.errors import SettingError
from deltaprop.language import tr
from deltaprop.network.base_network import BaseNetwork
from deltaprop.network.inputs import MatrixLike, class_numbers
from deltaprop.training.run import Run
from deltaprop.training.stopping import EarlyStoppingState

MIN_IMPROVEMENT = 1e-9  # With this tolerance, a loss that stays the same does not count as better.


def is_pair(validation: object) -> TypeGuard[tuple[MatrixLike, ArrayLike]]:
    """Returns whether the `validation` option is a pair (x, y), and not a fraction."""
    return isinstance(validation, tuple | list) and len(validation) == 2


def split_off_validation(
    rows: Rows, fraction: object, random: np.random.Generator
) -> tuple[np.ndarray, Rows]:
    """Returns the indices of the rows to train on, and the random fraction of the rows that is left."""
    count = round(len(rows) * check_number("validation", fraction, "(0, 1)"))
    if count == 0 or count == len(rows):
        raise SettingError(
            tr(
                "validation={fraction} can't split {count} rows: give a pair (x, y).",
                fraction=fraction,
                count=len(rows),
            )
        )
    order = random.permutation(len(rows))
    return order[count:], rows.select(order[:count])


class ValidationMonitor:
    """This callback records the validation accuracy. With a `patience`, it also stops the run early."""

    def __init__(
        self, network: BaseNetwork, rows: Rows, stopping_state: EarlyStoppingState, patience: int | None
    ) -> None:
        self._network = network
        self._rows = rows
        self._stopping_state = stopping_state
        self._patience = None if patience is None else check_count("patience", patience)
        self._classes = class_numbers(rows.y) if _are_classes(rows.y, network) else None

    def __call__(self, run: Run) -> None:
        if self._classes is not None:
            hits = np.count_nonzero(self._network.classify(self._rows.x) == self._classes)
            run.history.validation_accuracy.append(hits / len(self._classes))
        if self._patience is not None:
            self._stopping_state.update(run.history.validation_loss[-1], MIN_IMPROVEMENT, run.parameters)
            if self._stopping_state.epochs_without_improvement >= self._patience:
                run.stop("early stopping")


def _are_classes(targets: np.ndarray, network: BaseNetwork) -> bool:
    """Returns whether the targets stand for classes, so that an accuracy has a meaning."""
    are_class_numbers = targets.ndim == 1
    if are_class_numbers or network.activations[-1] == "softmax":
        return True
    has_one_output = network.sizes[-1] == 1
    return has_one_output and bool(np.isin(targets, (0, 1)).all())
