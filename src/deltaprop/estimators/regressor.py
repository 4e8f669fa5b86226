"""`MLPRegressor`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from deltaprop.checks import check_choice
from deltaprop.engines.interface import Rows
from deltaprop.estimators.base import BaseMLP, learns_by_steps
from deltaprop.estimators.hyperparameters import LOSS_NAMES
from deltaprop.maths.losses import Loss, get_loss

_LOSSES = {**LOSS_NAMES, "poisson": "poisson"}


class MLPRegressor(RegressorMixin, BaseMLP):
    """scikit-learn's `MLPRegressor`, with the same parameters, defaults and fitted attributes.

    It has the additions of `MLPClassifier` that suit regression, and:

    loss: "absolute_error" and "huber" (with `huber_delta`), besides "squared_error" and "poisson".
    output_activation: by default "exp" for the Poisson loss, and otherwise "identity".
    """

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
        random_state: Any = None,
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
        init: str | float | None = None,
        n_jobs: int | None = None,
        engine: str = "compiled",
    ) -> None:
        self._keep(locals())

    @available_if(learns_by_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._fit(X, y, sample_weight, incremental=True)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._forward(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _encode(self, y: Any, from_scratch: bool, incremental: bool) -> tuple[np.ndarray, int]:
        return y, 1 if y.ndim == 1 else y.shape[1]

    def _objective(self) -> tuple[str, Loss]:
        loss = get_loss(
            _LOSSES[check_choice("loss", self.loss, _LOSSES)], False, huber_delta=self.huber_delta
        )
        return self.output_activation or loss.usual_output, loss

    def _score_outputs(self, outputs: np.ndarray, rows: Rows) -> float:
        return float(r2_score(rows.y, outputs, sample_weight=rows.counts))
