"""This module holds `MLPRegressor`."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from deltaprop.checks import check_choice
from deltaprop.engines.interface import Rows
from deltaprop.estimators.hyperparameters import COMMON_LOSSES
from deltaprop.estimators.incremental import IncrementalMLP, supports_partial_fit
from deltaprop.keywords import checks_keywords
from deltaprop.maths.losses import Loss, get_loss
from deltaprop.network.inputs import MatrixLike
from deltaprop.training.weight_search import WeightSearch

_LOSSES = {**COMMON_LOSSES, "poisson": "poisson"}


class MLPRegressor(RegressorMixin, IncrementalMLP):
    """This regressor has the parameters, defaults and fitted attributes of scikit-learn's `MLPRegressor`.

    It also has those additions of `MLPClassifier` that suit regression. Its validation score is R².

    Args:
        loss: "squared_error", "absolute_error", "huber" or "poisson".
        output_activation: The last layer's activation. By default it is "exp" for the Poisson loss, and
            otherwise "identity".
        hidden_layer_sizes, activation, init: These build the network, as for `MLPClassifier`.
        solver, batch_size, shuffle, momentum, nesterovs_momentum, beta_1, beta_2, epsilon: These choose
            the solver and its steps, as for `MLPClassifier`.
        learning_rate, learning_rate_init, power_t: These set the rate, as for `MLPClassifier`.
        alpha, weight_decay, dropout, huber_delta: These shape what is minimised, as for `MLPClassifier`.
        max_iter, max_fun, tol, n_iter_no_change, early_stopping, validation_fraction: These say when to
            stop, as for `MLPClassifier`.
        random_state, warm_start, verbose, n_jobs, engine: These say how a fit runs, as for `MLPClassifier`.

    Example:
        >>> import deltaprop as dp
        >>> model = dp.MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
        >>> model = model.fit([[0], [1], [2]], [1, 3, 5])
        >>> round(model.coefs_[0].item(), 1)
        2.0
    """

    output_activation: str | None
    _skl2onnx_alias = "SklearnMLPRegressor"

    @checks_keywords
    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        output_activation: str | None = None,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float | Sequence[float] = 0.0,
        weight_decay: float = 0.01,
        huber_delta: float = 1.0,
        init: str | float | WeightSearch | None = None,
        n_jobs: int | None = None,
        engine: str = "compiled",
    ) -> None:
        self._store_hyperparameters(locals())

    @available_if(supports_partial_fit)
    @checks_keywords
    def partial_fit(self, X: MatrixLike, y: MatrixLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains for one epoch on these rows, from the current weights.

        Args:
            X: A row of features for each sample.
            y: A value for each sample, or a row of several.
            sample_weight: A weight for each sample.

        Returns:
            The estimator itself.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.MLPRegressor(random_state=0).partial_fit([[0], [1]], [1, 3])
            >>> len(model.partial_fit([[2]], [5]).loss_curve_)
            2
        """
        return self._partial_fit(X, y, sample_weight)

    @checks_keywords
    def predict(self, X: MatrixLike) -> np.ndarray:
        """Predicts the target of each sample.

        Args:
            X: A row of features for each sample.

        Returns:
            A value for each sample, or a row of values if y had several columns.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
            >>> model.fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(1).tolist()
            [7.0]
        """
        outputs = self._forward(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _encode_targets(self, y: np.ndarray, incremental: bool) -> tuple[np.ndarray, int]:
        outputs = 1 if y.ndim == 1 else y.shape[1]
        return y, outputs

    def _choose_output_and_loss(self) -> tuple[str, Loss]:
        loss_name = _LOSSES[check_choice("loss", self.loss, _LOSSES)]
        loss = get_loss(loss_name, exclusive=False, huber_delta=self.huber_delta)
        return self.output_activation or loss.usual_output, loss

    def _score_outputs(self, outputs: np.ndarray, rows: Rows) -> float:
        from sklearn.metrics import r2_score  # Importing it here keeps start-up fast.

        return float(r2_score(rows.y, outputs, sample_weight=rows.counts))
