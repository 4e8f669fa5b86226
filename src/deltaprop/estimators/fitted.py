"""This module holds the attributes that a fit gives an estimator, and the forward pass that uses them."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from deltaprop.engines import get_engine
from deltaprop.engines.interface import OptimizerState
from deltaprop.errors import NotFiniteError, ShapeError
from deltaprop.estimators.hyperparameters import Hyperparameters, max_threads
from deltaprop.estimators.plain_data import SPARSE_FORMATS, as_plain_matrix
from deltaprop.language import tr
from deltaprop.maths.primitives import Array
from deltaprop.network.inputs import MatrixLike, check_positions
from deltaprop.parameters import Parameters
from deltaprop.training.choices import choose_activations
from deltaprop.training.stopping import EarlyStoppingState

MAX_ROWS_FOR_NUMPY = 200  # Up to here, NumPy is done before the compiled engine has loaded new weights.


def check_input_width(parameters: Parameters, features: int) -> None:
    """Raises `ShapeError` unless the first layer takes this many features."""
    inputs = len(parameters.weights[0])
    if inputs != features:
        raise ShapeError(
            tr(
                "X has {features} features, but coefs_[0] has {inputs} rows.",
                features=features,
                inputs=inputs,
            )
        )


def _drop_unused_inputs(X: Array, weights: np.ndarray) -> tuple[Array, np.ndarray]:
    """Returns a sparse matrix with a column for each entry of X, and the weights of those columns.

    Their product is the same, and there are fewer weights to convert.
    """
    rows = X.tocsr()
    count = rows.nnz
    narrow = csr_array((rows.data[:count], np.arange(count), rows.indptr), shape=(X.shape[0], count))
    return narrow, weights[rows.indices[:count]]


class FittedMLP(Hyperparameters, BaseEstimator):
    """This class is the half of an estimator that predicts. The names that end in `_` are scikit-learn's.

    Attributes:
        coefs_: The weights of each layer, of shape (inputs, outputs). You may edit or replace them.
        intercepts_: The biases of each layer.
        out_activation_: The name of the last layer's activation.
        n_layers_: The number of layers, with the inputs counted as one.
        n_outputs_: The number of outputs.
        n_iter_: The number of epochs in the last fit.
        t_: The number of rows that gradient descent has seen.
        loss_: The last epoch's loss, with the L2 term.
        loss_curve_: The `loss_` of every epoch.
        fitness_curve_: With `init="ga"` or `"pso"`, the best training loss of each generation of the search,
            without the L2 term. Otherwise it is empty.
        best_loss_: The lowest `loss_`. It is None if early stopping follows the validation score.
        best_validation_score_: The highest validation score, if early stopping follows it, or else None.
        validation_scores_: The score on the validation set after each epoch. It is None without such a set.
        validation_loss_curve_: The loss on the validation set after each epoch, or None likewise.
    """

    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    out_activation_: str
    n_layers_: int
    n_outputs_: int
    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    fitness_curve_: list[float]
    best_loss_: float | None
    best_validation_score_: float | None
    # These two may be None. Their type doesn't say so, or every user would have to test for it.
    validation_scores_: list[float] | Any
    validation_loss_curve_: list[float] | Any

    # A warm start or `partial_fit` goes on from these.
    _optimizer_state: OptimizerState
    _stopping_state: EarlyStoppingState
    _rate_factor: float

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def _as_reported_loss(self, loss: float) -> float:
        """Converts a loss to scikit-learn's, which trains on the sum of squares but reports their mean."""
        return loss / self.n_outputs_ if self.loss == "squared_error" else loss

    def _unchecked_parameters(self) -> Parameters:
        """Reads `coefs_` and `intercepts_` again each time, so that assigning to them takes effect."""
        activations = choose_activations(self.activation, self.out_activation_, len(self.coefs_) - 1)
        return Parameters(list(self.coefs_), list(self.intercepts_), activations)

    def _checked_parameters(self) -> Parameters:
        """Returns the layers as NumPy arrays, after checking that they fit together."""
        parameters = self._unchecked_parameters()
        parameters.convert_and_check(np.float32 if self._has_float32_weights() else np.float64)
        return parameters

    def _has_float32_weights(self) -> bool:
        return getattr(self.coefs_[0], "dtype", None) == np.float32  # A user may have assigned a list.

    def _forward(self, X: MatrixLike) -> np.ndarray:
        """Checks X, and returns the last layer's outputs."""
        plain = as_plain_matrix(X, self) if hasattr(self, "coefs_") else None
        if plain is not None:
            with suppress(NotFiniteError):  # For NaN or infinity, scikit-learn raises its own error below.
                return self._compute_outputs(plain)
        check_is_fitted(self)
        return self._compute_outputs(validate_data(self, X, accept_sparse=SPARSE_FORMATS, reset=False))

    def _compute_outputs(self, X: Array) -> np.ndarray:
        """Returns the outputs for a NumPy array, or a CSR or CSC matrix."""
        engine = get_engine(self.engine)
        is_dense = isinstance(X, np.ndarray)
        if not is_dense:
            check_positions(X)
        # As in scikit-learn, inputs that float32 can't hold give float64 outputs, whatever the weights are.
        needs_float64_weights = (
            self._has_float32_weights() and np.promote_types(X.dtype, np.float32) == np.float64
        )
        if is_dense and not needs_float64_weights:
            outputs = engine.predict_if_ready(self._unchecked_parameters(), X)
            if outputs is not None:
                return outputs

        parameters = self._checked_parameters()
        check_input_width(parameters, X.shape[1])
        if needs_float64_weights:
            if not is_dense and 0 < X.nnz < X.shape[1]:
                X, parameters.weights[0] = _drop_unused_inputs(X, parameters.weights[0])
            parameters.convert_and_check(np.float64)
            if X.shape[0] <= MAX_ROWS_FOR_NUMPY:
                engine = get_engine("reference")
        return engine.predict(parameters, X, max_threads(self))
