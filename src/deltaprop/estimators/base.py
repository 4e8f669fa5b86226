"""What the classifier and the regressor share: checking input, fitting and the forward pass."""

import math
import warnings
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from deltaprop import engines
from deltaprop.engines.interface import OptimizerState, Rows
from deltaprop.errors import DataError, DivergenceError, NotFiniteError, SettingError, ShapeError
from deltaprop.estimators import hyperparameters
from deltaprop.estimators.epoch_monitor import EpochMonitor
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.maths.schedules import SCHEDULES, constant
from deltaprop.network.inputs import as_csr, as_row_weights, as_targets, is_finite
from deltaprop.parameters import Parameters
from deltaprop.training import choices, full_batch
from deltaprop.training.batches import ArrayBatchSource
from deltaprop.training.descent import DescentSettings, descend
from deltaprop.training.run import Run, total_count
from deltaprop.training.stopping import EarlyStoppingState

FLOATS = (np.float64, np.float32)
AUTO_BATCH = 200


def learns_by_steps(estimator: Any) -> bool:
    if estimator.solver in FULL_BATCH_NAMES:
        raise AttributeError("partial_fit needs a solver that takes steps: sgd, adam or adamw.")
    return True


class BaseMLP(BaseEstimator):
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    best_loss_: float | None
    best_validation_score_: float | None

    def _keep(self, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)

    def _encode(self, y: Any, from_scratch: bool, incremental: bool) -> tuple[np.ndarray, int]:
        """Targets as the engines take them, and the number of outputs."""
        raise NotImplementedError

    def _objective(self) -> tuple[str, Loss]:
        """The output activation and the loss."""
        raise NotImplementedError

    def _score_outputs(self, outputs: np.ndarray, rows: Rows) -> float:
        raise NotImplementedError

    def _weigh_classes(self, rows: Rows, incremental: bool) -> Rows:
        return rows

    def _strata(self, y: np.ndarray) -> np.ndarray | None:
        return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Trains on X and y. A validation set is scored after each epoch, and guides `early_stopping`."""
        if (X_val is None) != (y_val is None):
            raise SettingError("Give both X_val and y_val, or neither.")
        return self._fit(X, y, sample_weight, None if X_val is None else (X_val, y_val, sample_weight_val))

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, validation: Any = None, incremental: bool = False
    ) -> Self:
        hyperparameters.check_options(self)
        if self.early_stopping and incremental:
            raise SettingError(
                "partial_fit does not support early_stopping=True: turn it off with set_params."
            )
        from_scratch = not hasattr(self, "coefs_") or not (self.warm_start or incremental)
        before = dict(vars(self))
        try:
            rows = self._rows(X, y, sample_weight, from_scratch, incremental)
            held_out = None if validation is None else self._validation_rows(*validation)
            random = check_random_state(self.random_state)
            run = self._prepare(rows, random, from_scratch)
            chosen = None
            if self.early_stopping and held_out is None and self.solver != "lbfgs":
                chosen, held_out = self._split(rows, random)
            rows = self._weigh_classes(rows, incremental)
            dropout = choices.choose_dropout(self.dropout, self.n_layers_ - 2, self.solver, random)
        except BaseException:  # bad input leaves the earlier model whole
            self.__dict__ = before
            raise
        source = ArrayBatchSource(rows, random.shuffle if self.shuffle else None, chosen)
        self._watch(run, len(source), held_out)
        try:
            if self.solver in FULL_BATCH_NAMES:
                self._minimise(run, source.whole())
            else:
                self._descend(run, source, dropout, incremental)
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=3)
        if self.early_stopping and held_out is not None:
            self._stopping_state.restore(run.parameters)
        if not all(np.isfinite(array).all() for array in run.parameters.arrays):
            raise DivergenceError(
                "Solver produced non-finite parameter weights. The input data may contain large values "
                "and need to be preprocessed. A lower learning_rate_init may also help."
            )
        return self

    def _rows(self, X: Any, y: Any, sample_weight: Any, from_scratch: bool, incremental: bool) -> Rows:
        plain_y = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf" and np.isfinite(y).all()
        if from_scratch or not (plain_y and self._is_plain(X) and len(y) == len(X) and is_finite(X)):
            X, y = validate_data(
                self, X, y, accept_sparse="csr", multi_output=True, dtype=FLOATS, reset=from_scratch
            )
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        y, outputs = self._encode(y.toarray() if hasattr(y, "toarray") else y, from_scratch, incremental)
        if from_scratch:
            self.n_outputs_ = outputs
        elif outputs != self.n_outputs_:
            raise ShapeError(
                f"y needs {outputs} outputs, but the model has {self.n_outputs_}: fit it afresh."
            )
        y = as_targets(y, X.shape[0], False, outputs, self._objective()[1], X.dtype)
        counts = None
        if sample_weight is not None:
            given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
            counts = as_row_weights(check_array(given, ensure_2d=False, input_name="sample_weight"), len(y))
        return Rows(X if isinstance(X, np.ndarray) else as_csr(X), y, counts, counts)

    def _is_plain(self, X: Any) -> bool:
        """Whether `validate_data`, which takes longer than a small job, would pass a finite X unchanged."""
        if type(X) is not np.ndarray or X.dtype not in FLOATS or hasattr(self, "feature_names_in_"):
            return False
        return X.shape[1:] == (getattr(self, "n_features_in_", -1),) and X.size > 0

    def _validation_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        return self._rows(X, y, sample_weight, from_scratch=False, incremental=True)

    def _prepare(self, rows: Rows, random: np.random.RandomState, from_scratch: bool) -> Run:
        output, loss = self._objective()
        if from_scratch:
            sizes = [rows.x.shape[1], *hyperparameters.hidden_sizes(self.hidden_layer_sizes), self.n_outputs_]
            drawn = Parameters.draw(sizes, (), hyperparameters.initialiser(self), random, rows.x.dtype)
            self.coefs_, self.intercepts_ = drawn.weights, drawn.biases
            for name in (
                "_optimizer_state",
                "_stopping_state",
                "loss_curve_",
                "validation_scores_",
                "validation_loss_curve_",
            ):
                self.__dict__.pop(name, None)
            self.t_ = 0
        self.out_activation_, self.n_layers_, self.n_iter_ = output, len(self.coefs_) + 1, 0
        parameters = self._parameters(rows.x)
        if parameters.sizes[-1] != self.n_outputs_:
            raise ShapeError(f"coefs_ end in {parameters.sizes[-1]} outputs, but y needs {self.n_outputs_}.")
        choices.check_pairing(loss, parameters.activations[-1], self.n_outputs_)
        for arrays in (parameters.weights, parameters.biases):  # a memory-mapped model is read-only
            arrays[:] = [array if array.flags.writeable else array.copy() for array in arrays]
        self.coefs_, self.intercepts_ = parameters.weights, parameters.biases
        return Run(
            parameters, loss, self.engine, hyperparameters.threads(self.n_jobs), tolerates_divergence=True
        )

    def _split(self, rows: Rows, random: np.random.RandomState) -> tuple[np.ndarray, Rows]:
        chosen, aside = train_test_split(
            np.arange(len(rows)),
            test_size=self.validation_fraction,
            random_state=random,
            stratify=self._strata(rows.y),
        )
        if len(aside) < 2:
            raise DataError("The validation set is too small: raise validation_fraction, or give more rows.")
        return chosen, rows.select(aside)

    def _watch(self, run: Run, count: int, held_out: Rows | None) -> None:
        """Sets up the curves and the stopping rule, which a warm start carries on."""
        by_score = self.early_stopping and held_out is not None
        if not hasattr(self, "_stopping_state") or by_score != (self.best_loss_ is None):
            self._stopping_state = EarlyStoppingState()
            self.best_loss_, self.best_validation_score_ = (None, -math.inf) if by_score else (math.inf, None)
            if by_score:
                self._stopping_state.remember(run.parameters)
        self.loss_curve_ = getattr(self, "loss_curve_", [])
        for name in ("validation_scores_", "validation_loss_curve_"):
            setattr(self, name, getattr(self, name, None) or (None if held_out is None else []))
        run.validation = held_out
        run.callbacks = [
            EpochMonitor(
                self, count, None if held_out is None else partial(self._validation_score, run, held_out)
            )
        ]

    def _validation_score(self, run: Run, rows: Rows) -> float:
        outputs = engines.get_engine(run.engine).predict(run.parameters, rows.x, run.threads)
        return self._score_outputs(outputs, rows) if np.isfinite(outputs).all() else math.nan

    def _descend(self, run: Run, source: ArrayBatchSource, dropout: Dropout, incremental: bool) -> None:
        optimizer, last = hyperparameters.optimizer(self), getattr(self, "_optimizer_state", None)
        if not (incremental and last is not None and last.suits(optimizer, run.parameters)):
            self._optimizer_state, self._rate_factor = OptimizerState(optimizer), 1.0
        if self.batch_size != "auto" and self.batch_size > len(source):
            warnings.warn("batch_size is larger than the number of rows, and is clipped to it.", stacklevel=4)
        batch = AUTO_BATCH if self.batch_size == "auto" else int(self.batch_size)
        epochs, schedule = (
            (1, constant) if incremental else (self.max_iter, SCHEDULES.get(self.learning_rate, constant))
        )
        plan = DescentSettings(
            self._optimizer_state,
            self.learning_rate_init,
            batch,
            dropout,
            epochs,
            None,
            schedule,
            self.alpha,
            True,
        )
        run.rate_factor = self._rate_factor
        descend(run, source, plan)
        self._rate_factor = run.rate_factor
        if not incremental and not run.history.stopped and schedule is constant:
            message = (
                f"Stochastic Optimizer: Maximum iterations ({epochs}) reached "
                "and the optimization hasn't converged yet."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _minimise(self, run: Run, rows: Rows) -> None:
        # scikit-learn's tol bounds the gradient for L-BFGS only; the others would stop far too soon.
        tolerance, l2 = (
            self.tol if self.solver == "lbfgs" else self.tol / 1000,
            self.alpha / total_count(rows),
        )
        value, failure = full_batch.minimise(
            run, rows, self.solver, self.max_iter, l2, tolerance, self.max_fun
        )
        if not run.epoch:
            self.loss_ = self._reported(value)
        if failure:
            message = (
                f"{self.solver} failed to converge after {run.epoch} iterations ({failure}): "
                "raise max_iter or max_fun, or scale the data."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _reported(self, loss: float) -> float:
        """scikit-learn descends the sum of squares over the outputs, but reports their mean."""
        return loss / self.n_outputs_ if self.loss == "squared_error" else loss

    def _current(self) -> Parameters:
        """Reads `coefs_` and `intercepts_` anew each time, so that assigning to them takes effect."""
        activations = choices.choose_activations(self.activation, self.out_activation_, len(self.coefs_) - 1)
        return Parameters(list(self.coefs_), list(self.intercepts_), activations)

    def _parameters(self, X: Any) -> Parameters:
        parameters = self._current()
        parameters.convert_and_check(
            np.float32 if getattr(self.coefs_[0], "dtype", None) == np.float32 else np.float64
        )
        if parameters.sizes[0] != X.shape[1]:
            raise ShapeError(f"X has {X.shape[1]} features, but coefs_[0] has {parameters.sizes[0]} rows.")
        return parameters

    def _forward(self, X: Any) -> np.ndarray:
        if hasattr(self, "coefs_") and self._is_plain(X):
            with suppress(NotFiniteError):  # scikit-learn words that below
                return self._outputs(X)
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return self._outputs(X if isinstance(X, np.ndarray) else as_csr(X))

    def _outputs(self, X: Any) -> np.ndarray:
        engine = engines.get_engine(self.engine)
        widens = X.dtype == np.float64 and getattr(self.coefs_[0], "dtype", None) == np.float32
        outputs = None if widens else engine.predict_if_ready(self._current(), X)
        if outputs is None:
            parameters = self._parameters(X)
            if widens:  # as in scikit-learn. For one use of new arrays on few rows, NumPy is quickest.
                parameters.convert_and_check(np.float64)
                engine = engines.get_engine("reference") if X.shape[0] <= AUTO_BATCH else engine
            outputs = engine.predict(parameters, X, hyperparameters.threads(self.n_jobs))
        return outputs
