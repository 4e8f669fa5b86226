"""This module holds `partial_fit`, and what it keeps from one call to the next to be quick."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.errors import SettingError
from deltaprop.estimators.base import BaseMLP
from deltaprop.estimators.fitted import check_input_width
from deltaprop.estimators.hyperparameters import Hyperparameters, check_hyperparameters
from deltaprop.estimators.open_descent import OpenDescent
from deltaprop.estimators.solving import run_one_epoch, run_weight_search, warn_of_interruption
from deltaprop.language import tr
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.network.inputs import MatrixLike
from deltaprop.training.batches import ArrayBatchSource
from deltaprop.training.history import History


def supports_partial_fit(estimator: Hyperparameters) -> bool:
    """Returns True, or raises the `AttributeError` with which scikit-learn hides `partial_fit`."""
    if estimator.solver in FULL_BATCH_NAMES:
        raise AttributeError(tr("partial_fit needs a solver that takes steps: sgd, adam or adamw."))
    return True


class IncrementalMLP(BaseMLP):
    """This class fits an estimator on one part of the data after another."""

    _open_descent: OpenDescent
    _seeded_random: np.random.RandomState

    def __getstate__(self) -> dict[str, object]:
        """Leaves out of a pickle or a copy what only makes the next `partial_fit` quicker."""
        state = super().__getstate__()
        return {name: state[name] for name in state if name not in ("_open_descent", "_seeded_random")}

    def _partial_fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None) -> Self:
        """Takes the steps of `_fit` for one epoch, but skips those that the last call has done."""
        descent = self._take_open_descent()
        if descent is None:
            check_hyperparameters(self)
        if self.early_stopping:
            raise SettingError(
                tr("partial_fit does not support early_stopping=True: turn it off with set_params.")
            )
        from_scratch = not hasattr(self, "coefs_")

        attributes_before = dict(vars(self))
        try:
            known_loss = None if descent is None else descent.run.loss
            rows = self._make_rows(X, y, sample_weight, from_scratch, incremental=True, loss=known_loss)
            random = self._make_random()
            if from_scratch:
                self._start_from_scratch(rows.x.shape[1], rows.x.dtype, random)
            descent = descent or OpenDescent(self, self._make_run())
            run = descent.run
            check_input_width(run.parameters, rows.x.shape[1])
            rows = self._apply_class_weight(rows, incremental=True)
            dropout = descent.dropout
            if dropout is None or any(dropout.rates):  # Each call that drops units draws a new seed.
                dropout = self._choose_dropout(random)
        except BaseException:
            self.__dict__ = attributes_before  # Bad input must leave the earlier model as it was.
            raise

        source = ArrayBatchSource(descent.take_in(rows, dropout), random.shuffle if self.shuffle else None)
        run.history = History()
        self._begin_run(run, len(source), validation_rows=None)
        try:
            if from_scratch:
                run_weight_search(self, run, source, random)
            run_one_epoch(self, descent, source, dropout)
        except KeyboardInterrupt:
            warn_of_interruption()
        self._end_run(run)
        self._open_descent = descent
        return self

    def _take_open_descent(self) -> OpenDescent | None:
        """Returns what the last `partial_fit` left, if this call can go on with it. It is handed out once."""
        descent: OpenDescent | None = self.__dict__.pop("_open_descent", None)
        if descent is None or descent.suits(self):
            return descent
        descent.close()
        return None

    def _end_partial_fits(self) -> None:
        if descent := self._take_open_descent():
            descent.close()

    def _make_random(self) -> np.random.RandomState:
        if type(self.random_state) is not int:
            return super()._make_random()
        if not hasattr(self, "_seeded_random"):
            self._seeded_random = np.random.RandomState()
        self._seeded_random.seed(self.random_state)  # This is many times quicker than making a new one.
        return self._seeded_random
