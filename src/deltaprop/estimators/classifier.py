"""This module holds `MLPClassifier`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels

from deltaprop.checks import check_choice
from deltaprop.engines.interface import Rows
from deltaprop.errors import DataError, SettingError
from deltaprop.estimators.hyperparameters import COMMON_LOSSES
from deltaprop.estimators.incremental import IncrementalMLP, supports_partial_fit
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.maths.losses import Loss, get_loss
from deltaprop.maths.primitives import Array
from deltaprop.network.inputs import MatrixLike, class_numbers
from deltaprop.training.choices import weigh_rows_by_class
from deltaprop.training.weight_search import WeightSearch

_LOSSES = {"log_loss": "cross_entropy", **COMMON_LOSSES}


class MLPClassifier(ClassifierMixin, IncrementalMLP):
    """This classifier has the parameters, defaults and fitted attributes of scikit-learn's `MLPClassifier`.

    It adds some parameters and values of its own. As in scikit-learn, a parameter that belongs to another
    solver is ignored, so that one grid search can try several solvers. Only `dropout` is refused, by the
    full-batch solvers.

    Args:
        hidden_layer_sizes: The number of units in each hidden layer.
        activation: The activation of the hidden layers, or one for each. Any of deltaprop's will do.
        loss: "log_loss", "squared_error", "absolute_error" or "huber".
        label_smoothing: For "log_loss", the share of each target that is spread over all classes.
        class_weight: "balanced", or a dictionary from labels to weights.
        solver: "adam", "adamw" or "sgd"; or the full-batch "lbfgs", "lm", "br", "scg" or "rprop".
        alpha: The strength of the L2 penalty. It is divided by the number of rows in a batch.
        batch_size: The rows in each step. "auto" means 200, or all the rows if there are fewer.
        learning_rate: How the rate changes: "constant", or a schedule over `max_iter` epochs such as
            "cosine" or "one_cycle". For "sgd", it may also be "invscaling" or "adaptive".
        learning_rate_init: The learning rate, before any such change.
        power_t: For "invscaling", the rate is divided by the number of rows seen, raised to this power.
        max_iter: The most epochs, or the most iterations of a full-batch solver.
        shuffle: Whether to shuffle the rows before each epoch.
        random_state: A seed or a generator that fixes the starting weights, the split and the shuffling.
        tol: The smallest change of the loss or the score that counts as an improvement.
        verbose: Whether to print the loss after each epoch.
        warm_start: Whether `fit` goes on from the weights of the last fit.
        momentum: For "sgd", the share of the last step that is added to the next.
        nesterovs_momentum: Whether the momentum is Nesterov's.
        early_stopping: Whether to stop when the validation score stops rising, and keep the best weights.
        validation_fraction: The share of the rows that `early_stopping` sets aside.
        beta_1: For "adam" and "adamw", how slowly the mean of the gradient changes.
        beta_2: For "adam" and "adamw", how slowly the mean of the squared gradient changes.
        epsilon: For "adam" and "adamw", the small number that prevents a division by zero.
        n_iter_no_change: Training stops after more than this many epochs without an improvement.
        max_fun: For "lbfgs", the most evaluations of the loss.
        dropout: The share of hidden units to drop in each step, or one share for each hidden layer.
        weight_decay: For "adamw", each step shrinks the weights by this times the rate.
        huber_delta: For the "huber" loss, the error at which it turns from squared to linear.
        init: An initialiser such as "nguyen_widrow", or the standard deviation of the starting weights.
            With "ga", "pso", a `GeneticAlgorithm` or a `ParticleSwarm`, a fit from scratch begins by
            searching for them. The default is scikit-learn's initialiser.
        n_jobs: The most threads to use. By default the engine uses as many as make it faster.
        engine: "compiled" is fast, and "reference" is plain NumPy.

    Example:
        >>> import deltaprop as dp
        >>> model = dp.MLPClassifier(hidden_layer_sizes=(5,), solver="lbfgs", random_state=0)
        >>> model = model.fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
        >>> model.predict([[0.5], [8.5]]).tolist()
        ['low', 'high']
    """

    label_smoothing: float
    class_weight: str | Mapping[Any, float] | None
    classes_: np.ndarray
    _label_binarizer: LabelBinarizer  # It knows the form of y. skl2onnx reads it by this name.
    _skl2onnx_alias = "SklearnMLPClassifier"

    @checks_keywords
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(supports_partial_fit)
    @checks_keywords
    def partial_fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Trains for one epoch on these rows, from the current weights.

        Args:
            X: A row of features for each sample.
            y: The label of each sample.
            sample_weight: A weight for each sample.
            classes: Every label that will ever come. The first call needs this.

        Returns:
            The estimator itself.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.MLPClassifier(random_state=0)
            >>> model = model.partial_fit([[0], [1]], ["a", "b"], classes=["a", "b", "c"])
            >>> model.partial_fit([[2]], ["c"]).t_
            3
        """
        if not hasattr(self, "classes_"):
            if classes is None:
                raise SettingError(tr("classes must be passed on the first call to partial_fit."))
            has_label_columns = type_of_target(y).startswith("multilabel")
            self._label_binarizer = LabelBinarizer().fit(y if has_label_columns else classes)
            self.classes_ = unique_labels(classes)
        elif classes is not None and not self._has_classes(classes):
            raise DataError(
                tr(
                    "classes={classes!r} differs from the earlier classes, {earlier!r}.",
                    classes=classes,
                    earlier=self.classes_,
                )
            )
        return self._partial_fit(X, y, sample_weight)

    @checks_keywords
    def predict(self, X: MatrixLike) -> np.ndarray:
        """Predicts the most likely label of each sample.

        Args:
            X: A row of features for each sample.

        Returns:
            A label for each sample. If y had a column for each label, so has the result, and it
            is sparse if y was.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.MLPClassifier(solver="lbfgs", random_state=0).fit([[0], [1]], ["no", "yes"])
            >>> model.predict([[1]]).tolist()
            ['yes']
        """
        outputs = self._forward(X)
        has_independent_labels = outputs.shape[1] > 1 and self.out_activation_ != "softmax"
        if has_independent_labels:
            if self._label_binarizer.sparse_input_:
                return self._label_binarizer.inverse_transform(outputs)
            return (outputs > 0.5).astype(int)
        # A model that has seen only one class can still give class number 1, which is clipped to 0.
        return self.classes_.take(class_numbers(outputs), mode="clip")

    @checks_keywords
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Predicts the probability of each class.

        Args:
            X: A row of features for each sample.

        Returns:
            A row for each sample, with a column for each class in the order of `classes_`.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.MLPClassifier(solver="lbfgs", random_state=0).fit([[0], [1]], ["no", "yes"])
            >>> model.predict_proba([[1]]).round(1).tolist()
            [[0.0, 1.0]]
        """
        outputs = self._forward(X)
        if outputs.shape[1] == 1:  # For two classes, the one output is the probability of the second.
            return np.hstack([1 - outputs, outputs])
        return outputs

    @checks_keywords
    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Predicts the natural logarithm of each class's probability.

        Args:
            X: A row of features for each sample.

        Returns:
            The logarithm of what `predict_proba` returns.

        Example:
            >>> import deltaprop as dp
            >>> model = dp.MLPClassifier(solver="lbfgs", random_state=0).fit([[0], [0]], ["no", "yes"])
            >>> model.predict_log_proba([[0]]).round(1).tolist()
            [[-0.7, -0.7]]
        """
        return np.log(self.predict_proba(X))

    @property
    def _is_multilabel(self) -> bool:
        """Tells whether a row may have several labels. Then y has a column of 0 and 1 for each."""
        return bool(self._label_binarizer.y_type_.startswith("multilabel"))

    def _has_classes(self, classes: ArrayLike) -> bool:
        """Tells whether these are the classes in `classes_`, in any order."""
        are_in_order = np.asarray(classes).tolist() == self.classes_.tolist()  # This is the quick case.
        return are_in_order or np.array_equal(self.classes_, unique_labels(classes))

    def _learn_classes(self, y: Array) -> None:
        self._label_binarizer = LabelBinarizer().fit(y)
        self.classes_ = self._label_binarizer.classes_

    def _encode_targets(self, y: np.ndarray, incremental: bool) -> tuple[np.ndarray, int]:
        self._check_labels(y, may_lack_some=incremental)
        has_label_columns = y.ndim == 2
        if has_label_columns != self._is_multilabel:
            raise DataError(
                tr("y must keep its form: one label for each row, or a column of 0 and 1 for each label.")
            )
        if self._is_multilabel:
            return y != 0, y.shape[1]
        outputs = len(self.classes_) if len(self.classes_) > 2 else 1  # One output is enough for two classes.
        return np.searchsorted(self.classes_, y), outputs

    def _check_labels(self, y: np.ndarray, may_lack_some: bool) -> None:
        """Raises `DataError` if the labels of new rows don't match `classes_`."""
        known_labels = set(self.classes_.tolist())
        if y.ndim == 1 and y.dtype.kind != "O":
            # scikit-learn's search for the labels is slow, so it runs only if something may be wrong.
            found = set(np.unique(y).tolist())
            if found == known_labels or (may_lack_some and found < known_labels):
                return
        labels = unique_labels(y)
        new_labels = set(labels)
        if not may_lack_some and new_labels != known_labels:
            raise DataError(
                tr(
                    "warm_start can only be used where `y` has the same classes as in the previous call to "
                    "fit. Previously got {classes}, `y` has {labels}",
                    classes=self.classes_,
                    labels=labels,
                )
            )
        if not new_labels.issubset(known_labels):
            raise DataError(
                tr(
                    "`y` has classes not in `self.classes_`: it has {labels}, and they are {classes}.",
                    labels=labels,
                    classes=self.classes_,
                )
            )

    def _choose_output_and_loss(self) -> tuple[str, Loss]:
        are_exclusive = self.n_outputs_ > 1 and not self._is_multilabel
        output = "softmax" if are_exclusive else "logistic"
        loss_name = _LOSSES[check_choice("loss", self.loss, _LOSSES)]
        return output, get_loss(loss_name, are_exclusive, self.label_smoothing, self.huber_delta)

    def _apply_class_weight(self, rows: Rows, incremental: bool) -> Rows:
        if self.class_weight is None:
            return rows
        if self._is_multilabel:
            raise SettingError(tr("class_weight needs one label for each row: use sample_weight instead."))
        if incremental and self.class_weight == "balanced":
            raise SettingError(
                tr('partial_fit sees too few rows for class_weight="balanced": give a dictionary.')
            )
        weights = weigh_rows_by_class(self.class_weight, self.classes_.tolist(), class_numbers(rows.y))
        if rows.weights is not None:
            weights = weights * rows.weights
        return replace(rows, weights=weights)

    def _choose_strata(self, y: np.ndarray) -> np.ndarray | None:
        # scikit-learn stratifies only two classes, and the same split needs the same choice.
        return y.astype(bool) if self.n_outputs_ == 1 else None

    def _score_outputs(self, outputs: np.ndarray, rows: Rows) -> float:
        if self._is_multilabel:
            is_right = ((outputs > 0.5) == rows.y).all(axis=1)
        else:
            is_right = class_numbers(outputs) == class_numbers(rows.y)
        return float(np.average(is_right, weights=rows.counts))
