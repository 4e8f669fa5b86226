"""`MLPClassifier`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels

from deltaprop.checks import check_choice
from deltaprop.engines.interface import Rows
from deltaprop.errors import DataError, SettingError
from deltaprop.estimators.base import BaseMLP, learns_by_steps
from deltaprop.estimators.hyperparameters import LOSS_NAMES
from deltaprop.maths.losses import Loss, get_loss
from deltaprop.network.inputs import class_numbers
from deltaprop.training.choices import class_factors

_LOSSES = {"log_loss": "cross_entropy", **LOSS_NAMES}


class MLPClassifier(ClassifierMixin, BaseMLP):
    """scikit-learn's `MLPClassifier`, with the same parameters, defaults and fitted attributes.

    It adds:

    activation: any of deltaprop's, or one for each hidden layer.
    solver: "adamw", whose decay is `weight_decay`; and the full-batch "lm", "br", "scg" and "rprop".
    init: an initialiser such as "nguyen_widrow", or the standard deviation of the weights.
    learning_rate: a schedule over `max_iter` epochs, such as "cosine" or "one_cycle".
    loss: "log_loss" (with `label_smoothing`), "squared_error", "absolute_error" or "huber".
    class_weight: "balanced", or a dictionary from labels to weights.
    dropout: a rate, or one for each hidden layer.
    n_jobs: the most threads to use; by default as many cores as pay.
    fit(X, y, X_val=..., y_val=...): your own validation set, and `validation_loss_curve_`.
    """

    classes_: np.ndarray

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        loss: str = "log_loss",
        label_smoothing: float = 0.0,
        class_weight: str | Mapping[Any, float] | None = None,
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(learns_by_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows. The first call needs all the `classes` that will ever come."""
        if not hasattr(self, "classes_"):
            if classes is None:
                raise SettingError("classes must be passed on the first call to partial_fit.")
            self.classes_, self._multilabel = (
                unique_labels(classes),
                type_of_target(y).startswith("multilabel"),
            )
        elif classes is not None and not np.array_equal(self.classes_, unique_labels(classes)):
            raise DataError(f"classes={classes!r} differs from the earlier classes, {self.classes_!r}.")
        return self._fit(X, y, sample_weight, incremental=True)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._forward(X)
        if outputs.shape[1] > 1 and self.out_activation_ != "softmax":
            return (outputs > 0.5).astype(int)
        labels: np.ndarray = self.classes_.take(
            class_numbers(outputs), mode="clip"
        )  # clips if there is one class
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        outputs = self._forward(X)
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs

    def predict_log_proba(self, X: Any) -> np.ndarray:
        logarithms: np.ndarray = np.log(self.predict_proba(X))
        return logarithms

    def _encode(self, y: Any, from_scratch: bool, incremental: bool) -> tuple[np.ndarray, int]:
        if from_scratch and not incremental:
            found = LabelBinarizer().fit(y)
            self.classes_, self._multilabel = found.classes_, found.y_type_.startswith("multilabel")
        else:
            self._check_classes(unique_labels(y), incremental)
        if self._multilabel != (y.ndim == 2):
            raise DataError(
                "y must keep its form: one label for each row, or a column of 0 and 1 for each label."
            )
        if self._multilabel:
            return y != 0, y.shape[1]
        return np.searchsorted(self.classes_, y), len(self.classes_) if len(self.classes_) > 2 else 1

    def _check_classes(self, present: np.ndarray, may_lack_some: bool) -> None:
        known, given = set(self.classes_), set(present)
        if not may_lack_some and given != known:
            raise DataError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {present}"
            )
        if given - known:
            raise DataError(
                f"`y` has classes not in `self.classes_`: it has {present}, and they are {self.classes_}."
            )

    def _objective(self) -> tuple[str, Loss]:
        exclusive = self.n_outputs_ > 1 and not self._multilabel
        name = _LOSSES[check_choice("loss", self.loss, _LOSSES)]
        return "softmax" if exclusive else "logistic", get_loss(
            name, exclusive, self.label_smoothing, self.huber_delta
        )

    def _weigh_classes(self, rows: Rows, incremental: bool) -> Rows:
        if self.class_weight is None:
            return rows
        if self._multilabel:
            raise SettingError("class_weight needs one label for each row: use sample_weight instead.")
        if incremental and self.class_weight == "balanced":
            raise SettingError(
                'partial_fit sees too few rows for class_weight="balanced": give a dictionary.'
            )
        factors = class_factors(self.class_weight, self.classes_.tolist(), class_numbers(rows.y))
        return replace(rows, weights=factors if rows.weights is None else factors * rows.weights)

    def _strata(self, y: np.ndarray) -> np.ndarray | None:
        return y.astype(bool) if self.n_outputs_ == 1 else None  # scikit-learn stratifies two classes only

    def _score_outputs(self, outputs: np.ndarray, rows: Rows) -> float:
        right = (
            ((outputs > 0.5) == rows.y).all(axis=1)
            if self._multilabel
            else class_numbers(outputs) == class_numbers(rows.y)
        )
        return float(np.average(right, weights=rows.counts))
