"""This module holds the steps of a fit that the classifier and the regressor share."""

import math
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import issparse
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from deltaprop.engines import get_engine
from deltaprop.engines.interface import Rows
from deltaprop.errors import DataError, SettingError, ShapeError
from deltaprop.estimators.divergence import check_is_finite, check_loss_growth
from deltaprop.estimators.epoch_monitor import EpochMonitor
from deltaprop.estimators.fitted import FittedMLP, check_input_width
from deltaprop.estimators.hyperparameters import (
    check_hyperparameters,
    list_hidden_sizes,
    make_initialiser,
    make_weight_search,
    max_threads,
)
from deltaprop.estimators.onnx_hooks import OnnxHooks
from deltaprop.estimators.plain_data import (
    FLOAT_TYPES,
    as_plain_matrix,
    as_plain_targets,
    holds_finite_floats,
)
from deltaprop.estimators.solving import (
    run_full_batch_solver,
    run_gradient_descent,
    run_weight_search,
    warn_of_interruption,
)
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.losses import Loss
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.maths.primitives import Array
from deltaprop.network.inputs import MatrixLike, as_csr, as_numbers, as_row_weights, as_targets
from deltaprop.parameters import Parameters
from deltaprop.training.batches import ArrayBatchSource
from deltaprop.training.choices import check_loss_suits_output, choose_activations, choose_dropout
from deltaprop.training.run import Run
from deltaprop.training.stopping import EarlyStoppingState
from deltaprop.training.weight_search import check_population_size

MIN_VALIDATION_ROWS = 2  # R² has no value for a single row.
MAX_FLOAT32_TARGET = 1e15  # The squares of larger targets could add up to more than float32 holds.

# A warm start goes on from these attributes, so a fit from scratch has to remove them.
_WARM_START_ATTRIBUTES = (
    "_optimizer_state",
    "_stopping_state",
    "loss_",
    "loss_curve_",
    "validation_scores_",
    "validation_loss_curve_",
)


class BaseMLP(OnnxHooks, FittedMLP):
    """This class fits an estimator. A subclass says what its targets, its loss and its score are.

    Two flags run through the steps. `from_scratch` means that the fit starts from new random weights.
    `incremental` means that the rows are only a part of the data, as they are for `partial_fit`.
    """

    def _learn_classes(self, y: Array) -> None:
        """Notes the classes in y, which may be sparse. Only the classifier has any."""

    def _encode_targets(self, y: np.ndarray, incremental: bool) -> tuple[np.ndarray, int]:
        """Returns the targets as numbers, and the number of outputs that they need."""
        raise NotImplementedError

    def _choose_output_and_loss(self) -> tuple[str, Loss]:
        """Returns the name of the last layer's activation, and the loss."""
        raise NotImplementedError

    def _score_outputs(self, outputs: np.ndarray, rows: Rows) -> float:
        """Returns what `score` would return for these outputs."""
        raise NotImplementedError

    def _apply_class_weight(self, rows: Rows, incremental: bool) -> Rows:
        """Returns the rows with `class_weight` applied. Only the classifier has one."""
        return rows

    def _choose_strata(self, y: np.ndarray) -> np.ndarray | None:
        """Returns the groups whose shares a validation split should keep, or None for a plain split."""
        return None

    def set_params(self, **params: object) -> Self:
        """Sets hyperparameters, as in scikit-learn. Those of a search are named like `init__population`."""
        of_search = {name: params.pop(name) for name in list(params) if name.startswith("init__")}
        super().set_params(**params)
        if of_search:
            search = make_weight_search(self)
            if search is None:
                raise SettingError(
                    tr('{option} is for a search: give init="ga" or init="pso" too.', option=min(of_search))
                )
            settings: dict[str, Any] = {name.removeprefix("init__"): of_search[name] for name in of_search}
            self.init = replace(search, **settings)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @checks_keywords
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: MatrixLike | None = None,
        y_val: MatrixLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Trains the network. It starts from new random weights, unless `warm_start` is on.

        Args:
            X: A row of features for each sample, as an array, a list, a data frame or a sparse matrix.
            y: A label or a value for each sample, or a row of several.
            sample_weight: A weight for each sample.
            X_val: The features of your own validation set. The set is scored after each epoch, and guides
                `early_stopping` if that is on.
            y_val: The targets of the validation set.
            sample_weight_val: A weight for each sample of the validation set.

        Returns:
            The estimator itself.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.MLPRegressor(learning_rate="cosine", max_iter=5, random_state=0)
            >>> model = model.fit([[0], [1], [2]], [0, 2, 4], X_val=[[3], [4]], y_val=[6, 8])
            >>> len(model.validation_scores_)
            5
        """
        if (X_val is None) != (y_val is None):
            raise SettingError(tr("Give both X_val and y_val, or neither."))
        if sample_weight_val is not None and X_val is None:
            raise SettingError(tr("sample_weight_val needs a validation set: give X_val and y_val too."))
        return self._fit(X, y, sample_weight, X_val, y_val, sample_weight_val)

    def _fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None,
        X_val: MatrixLike | None,
        y_val: MatrixLike | None,
        sample_weight_val: ArrayLike | None,
    ) -> Self:
        """Does the work of `fit`."""
        self._end_partial_fits()
        check_hyperparameters(self)
        from_scratch = not (self.warm_start and hasattr(self, "coefs_"))

        # These steps draw their random numbers in scikit-learn's order, and so give the same model.
        attributes_before = dict(vars(self))
        try:
            rows = self._make_rows(X, y, sample_weight, from_scratch, incremental=False)
            validation_rows = None
            if X_val is not None:
                validation_rows = self._make_rows(
                    X_val, y_val, sample_weight_val, from_scratch=False, incremental=True
                )
            random = self._make_random()
            if from_scratch:
                self._start_from_scratch(rows.x.shape[1], rows.x.dtype, random)
            run = self._make_run()
            check_input_width(run.parameters, rows.x.shape[1])
            training_indices = None
            # scikit-learn's L-BFGS ignores `early_stopping`, and trains on every row.
            if self.early_stopping and validation_rows is None and self.solver != "lbfgs":
                training_indices, validation_rows = self._split_off_validation(rows, random)
            rows = self._apply_class_weight(rows, incremental=False)
            dropout = self._choose_dropout(random)
        except BaseException:
            self.__dict__ = attributes_before  # Bad input must leave the earlier model as it was.
            raise

        source = ArrayBatchSource(rows, random.shuffle if self.shuffle else None, training_indices)
        self._begin_run(run, len(source), validation_rows)
        start = _copy_weights(run.parameters)
        try:
            if from_scratch:
                run_weight_search(self, run, source, random)
            if self.solver in FULL_BATCH_NAMES:
                run_full_batch_solver(self, run, source.whole())
            else:
                run_gradient_descent(self, run, source, dropout)
        except KeyboardInterrupt:
            warn_of_interruption()
        self._end_run(run)
        check_loss_growth(run, start, rows)
        return self

    def _end_partial_fits(self) -> None:
        """Lets go of what `partial_fit` has kept for its next call."""

    def _make_random(self) -> np.random.RandomState:
        """Returns the generator that `random_state` stands for. A seed starts it afresh in every call."""
        return check_random_state(self.random_state)

    def _choose_dropout(self, random: np.random.RandomState) -> Dropout:
        return choose_dropout(self.dropout, len(self.coefs_) - 1, self.solver, random)

    def _make_rows(
        self,
        X: object,
        y: object,
        sample_weight: ArrayLike | None,
        from_scratch: bool,
        incremental: bool,
        loss: Loss | None = None,
    ) -> Rows:
        """Checks a user's data, and returns it in the form that the engines take."""
        inputs, targets = self._check_data(X, y, from_scratch)
        if from_scratch and not incremental:
            self._learn_classes(targets)
        if issparse(targets):
            targets = targets.toarray()
        targets, outputs = self._encode_targets(targets, incremental)
        if from_scratch:
            self.n_outputs_ = outputs
        elif outputs != self.n_outputs_:
            raise ShapeError(
                tr(
                    "y needs {outputs} outputs, but the model has {n_outputs}: fit it afresh.",
                    outputs=outputs,
                    n_outputs=self.n_outputs_,
                )
            )
        if loss is None:
            _, loss = self._choose_output_and_loss()
        if from_scratch and inputs.dtype == np.float32 and _are_too_large_for_float32(targets):
            inputs = inputs.astype(np.float64)
        row_count = inputs.shape[0]
        targets = as_targets(
            targets, row_count, is_single_row=False, outputs=outputs, loss=loss, dtype=inputs.dtype
        )
        if sample_weight is None:
            return Rows(inputs, targets)

        if np.isscalar(sample_weight):
            sample_weight = np.full(row_count, sample_weight)
        if as_plain_targets(sample_weight, row_count) is None:
            sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        weights = as_row_weights(sample_weight, row_count)
        # In scikit-learn, a row of weight 2 is the same as two rows, so the weights are also the counts.
        return Rows(inputs, targets, weights=weights, counts=weights)

    def _check_data(self, X: object, y: object, from_scratch: bool) -> tuple[Array, Array]:
        """Returns X as a NumPy array or a CSR matrix, and y as a NumPy array or a sparse matrix."""
        # A call of `partial_fit` on plain arrays skips scikit-learn's slow checks.
        inputs = None if from_scratch else as_plain_matrix(X, self)
        targets = None if inputs is None else as_plain_targets(y, inputs.shape[0])
        if inputs is None or targets is None or not holds_finite_floats(inputs):
            inputs, targets = validate_data(
                self, X, y, accept_sparse="csr", multi_output=True, dtype=FLOAT_TYPES, reset=from_scratch
            )
        if targets.ndim == 2 and targets.shape[1] == 1:
            targets = column_or_1d(targets, warn=True)
        return inputs if isinstance(inputs, np.ndarray) else as_csr(inputs), targets

    def _start_from_scratch(self, features: int, dtype: DTypeLike, random: np.random.RandomState) -> None:
        """Draws new weights, and forgets all earlier training."""
        sizes = [features, *list_hidden_sizes(self), self.n_outputs_]
        output, _ = self._choose_output_and_loss()
        activations = choose_activations(self.activation, output, hidden_layers=len(sizes) - 2)
        parameters = Parameters.draw(sizes, activations, make_initialiser(self), random, dtype)
        if search := make_weight_search(self):
            check_population_size(search, parameters)
        self.coefs_ = parameters.weights
        self.intercepts_ = parameters.biases
        self.t_ = 0
        self.fitness_curve_ = []
        for name in _WARM_START_ATTRIBUTES:
            self.__dict__.pop(name, None)

    def _make_run(self) -> Run:
        """Returns a run that trains `coefs_` and `intercepts_` in place."""
        self.out_activation_, loss = self._choose_output_and_loss()
        self.n_layers_ = len(self.coefs_) + 1
        parameters = self._checked_parameters()
        if parameters.sizes[-1] != self.n_outputs_:
            raise ShapeError(
                tr(
                    "coefs_ end in {sizes} outputs, but y needs {n_outputs}.",
                    sizes=parameters.sizes[-1],
                    n_outputs=self.n_outputs_,
                )
            )
        check_loss_suits_output(loss, parameters.activations[-1], self.n_outputs_)
        if self.solver in FULL_BATCH_NAMES:
            from deltaprop.training.full_batch import check_size_suits_solver  # This keeps start-up fast.

            check_size_suits_solver(parameters, self.solver)
        parameters.weights = _make_writeable(parameters.weights)
        parameters.biases = _make_writeable(parameters.biases)
        self.coefs_ = parameters.weights
        self.intercepts_ = parameters.biases
        return Run(parameters, loss, self.engine, max_threads(self), tolerates_divergence=True)

    def _split_off_validation(self, rows: Rows, random: np.random.RandomState) -> tuple[np.ndarray, Rows]:
        """Returns the indices of the rows to train on, and the rows that are left for validation."""
        from sklearn.model_selection import train_test_split  # Importing it here keeps start-up fast.

        training_indices, validation_indices = train_test_split(
            np.arange(len(rows)),
            test_size=self.validation_fraction,
            random_state=random,
            stratify=self._choose_strata(rows.y),
        )
        if len(validation_indices) < MIN_VALIDATION_ROWS:
            raise DataError(
                tr("The validation set is too small: raise validation_fraction, or give more rows.")
            )
        return training_indices, rows.select(validation_indices)

    def _prepare_stopping(self, parameters: Parameters, stops_by_score: bool) -> None:
        """Starts a new record of the best epoch, unless the last fit's record follows the same measure."""
        if hasattr(self, "_stopping_state"):
            last_fit_stopped_by_score = self.best_loss_ is None
            if last_fit_stopped_by_score == stops_by_score:
                return
        self._stopping_state = EarlyStoppingState()
        if stops_by_score:
            self.best_loss_ = None
            self.best_validation_score_ = -math.inf
            self._stopping_state.save_weights(parameters)
        else:
            self.best_loss_ = math.inf
            self.best_validation_score_ = None

    def _begin_run(self, run: Run, row_count: int, validation_rows: Rows | None) -> None:
        """Makes the run extend the estimator's curves after each epoch. A warm start keeps the old points."""
        self._prepare_stopping(run.parameters, self.early_stopping and validation_rows is not None)
        self.n_iter_ = 0
        self.loss_curve_ = getattr(self, "loss_curve_", [])
        for name in ("validation_scores_", "validation_loss_curve_"):
            if not getattr(self, name, None):
                setattr(self, name, None if validation_rows is None else [])
        validation_score = None
        if validation_rows is not None:
            validation_score = partial(self._score_validation, run, validation_rows)
        run.validation = validation_rows
        run.callbacks = [EpochMonitor(self, row_count, validation_score)]

    def _end_run(self, run: Run) -> None:
        """Goes back to the best epoch after early stopping, and refuses weights that aren't finite."""
        run.callbacks = ()  # They refer to the estimator, which a circle of references would keep alive.
        if self.early_stopping and run.validation is not None:
            self._stopping_state.restore_weights(run.parameters)
        check_is_finite(run, getattr(self, "loss_", 0.0))

    def _score_validation(self, run: Run, rows: Rows) -> float:
        """Returns the score at the run's current weights, or NaN if training has diverged."""
        outputs = get_engine(run.engine).predict(run.parameters, rows.x, run.threads)
        return self._score_outputs(outputs, rows) if np.isfinite(outputs).all() else math.nan


def _are_too_large_for_float32(targets: np.ndarray) -> bool:
    numbers = as_numbers("y", targets, None)
    return max(float(numbers.max()), -float(numbers.min())) > MAX_FLOAT32_TARGET


def _copy_weights(parameters: Parameters) -> Parameters:
    return replace(parameters, weights=deepcopy(parameters.weights), biases=deepcopy(parameters.biases))


def _make_writeable(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """Copies the arrays that are read-only, as those of a memory-mapped model are."""
    return [array if array.flags.writeable else array.copy() for array in arrays]
