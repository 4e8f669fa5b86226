"""This module holds what a network computes from its current weights: outputs, losses and gradients."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from deltaprop.engines import get_engine
from deltaprop.engines.devices import Device, device_named, device_of, is_foreign, is_on_cpu, to_numpy
from deltaprop.engines.interface import LossEvaluator, Rows
from deltaprop.engines.reference.backpropagation import forward as forward_pass
from deltaprop.errors import DataError, NotFiniteError
from deltaprop.keywords import checks_keywords
from deltaprop.language import tr
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array
from deltaprop.network.inputs import (
    MatrixLike,
    as_inputs,
    as_row_weights,
    as_targets,
    class_numbers,
    locate_bad_value,
)
from deltaprop.parameters import Parameters
from deltaprop.training.choices import weigh_rows_by_class


class Gradients(NamedTuple):
    """These derivatives of the loss are shaped like `Network.weights` and `Network.biases`."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]


class BaseNetwork:
    """This class is the half of `Network` that only reads the weights. `Network` sets these attributes."""

    _parameters: Parameters
    loss_function: Loss
    dtype: np.dtype
    engine: str
    threads: int | None
    device: str

    @property
    def parameters(self) -> Parameters:
        """Returns the layers, after checking any arrays that the user has put into them."""
        self._parameters.convert_and_check(self.dtype)
        return self._parameters

    @property
    def sizes(self) -> list[int]:
        """Returns the number of inputs, and then the number of units in each layer."""
        return self.parameters.sizes

    @property
    def activations(self) -> list[str]:
        """Returns the name of each layer's activation."""
        return [activation.name for activation in self._parameters.activations]

    @property
    def weights(self) -> list[np.ndarray]:
        """Returns an array of shape (inputs, outputs) for each layer. You may edit or replace them."""
        return self._parameters.weights

    @weights.setter
    def weights(self, arrays: Sequence[ArrayLike]) -> None:
        self._parameters.weights = [np.array(array, self.dtype) for array in arrays]

    @property
    def biases(self) -> list[np.ndarray]:
        """Returns an array of shape (outputs,) for each layer. With `bias=False`, the list is empty."""
        return self._parameters.biases

    @biases.setter
    def biases(self, arrays: Sequence[ArrayLike]) -> None:
        self._parameters.biases = [np.array(array, self.dtype) for array in arrays]

    @checks_keywords
    def forward(self, x: MatrixLike) -> np.ndarray:
        """Computes the network's outputs. `predict` is another name for this method.

        Args:
            x: The rows of inputs, as an array, a list, a data frame, a sparse matrix or a tensor.
                A flat list is one row, unless the network has only one input.

        Returns:
            A row of outputs for each row of x. If x is a tensor, so is the result, on the same device.

        Example:
            >>> import deltaprop as dp
            >>> net = dp.Network([2, 1])
            >>> net.weights = [[[2], [3]]]
            >>> net.forward([[1, 0], [1, 1]]).tolist()
            [[2.0], [5.0]]
        """
        if type(x) is np.ndarray or not is_foreign(x):
            return self._compute_outputs(x)
        return device_of(x).put(self._compute_outputs(x))

    predict = forward

    def _compute_outputs(self, x: Array) -> Array:
        """Returns the outputs, in the kind of array that the engine uses."""
        engine = get_engine(self._choose_engine(x))
        # The checks take longer than one row's arithmetic, so the engine may first try without them.
        is_single_row = type(x) is np.ndarray and x.ndim == 1 and len(x) > 1
        outputs = engine.predict_if_ready(self._parameters, x[None] if is_single_row else x)
        if outputs is None:
            parameters = self.parameters
            width = len(parameters.weights[0])
            rows, is_single_row = as_inputs(
                x, width, self.dtype, check_finite=False, keep_on_device=self._keeps_on_device(x)
            )
            try:
                outputs = engine.predict(parameters, rows, self.threads)
            except NotFiniteError as error:
                raise locate_bad_value("x", x, self.dtype, error) from None
        return outputs[0, ...] if is_single_row else outputs

    @checks_keywords
    def layers(self, x: MatrixLike) -> list[np.ndarray]:
        """Computes the outputs of every layer.

        Args:
            x: The rows of inputs, as for `forward`.

        Returns:
            An array for each layer. The last one is what `forward` returns.

        Example:
            >>> import deltaprop as dp
            >>> [outputs.shape for outputs in dp.Network([2, 5, 1], seed=0).layers([[0, 1], [1, 1]])]
            [(2, 5), (2, 1)]
        """
        rows, is_single_row = as_inputs(x, self.sizes[0], self.dtype)
        with np.errstate(over="ignore"):
            layer_passes = forward_pass(self.parameters, rows.astype(self.dtype))
        return [layer.a[0] if is_single_row else layer.a for layer in layer_passes]

    @checks_keywords
    def classify(self, x: MatrixLike) -> np.ndarray:
        """Predicts a class number for each row.

        Args:
            x: The rows of inputs, as for `forward`.

        Returns:
            The position of each row's largest output. With one output, it is 0 or 1, whichever is nearer.

        Example:
            >>> import deltaprop as dp
            >>> net = dp.Network([2, 2])
            >>> net.weights = [[[1, 0], [0, 1]]]
            >>> net.classify([[5, 1], [1, 5]]).tolist()
            [0, 1]
        """
        outputs = to_numpy(self._compute_outputs(x))
        are_logits = self.activations[-1] == "identity" and self.loss_function.usual_output == "sigmoid"
        threshold = 0 if are_logits else 0.5  # A logit of 0 is a probability of 0.5.
        return class_numbers(np.atleast_2d(outputs), threshold).reshape(outputs.shape[:-1])

    @checks_keywords
    def accuracy(self, x: MatrixLike, y: ArrayLike) -> float:
        """Measures how often `classify` is right.

        Args:
            x: The rows of inputs, as for `forward`.
            y: The class number of each row, or a row of targets for each.

        Returns:
            The share of the rows whose class is predicted correctly, from 0 to 1.

        Example:
            >>> import deltaprop as dp
            >>> net = dp.Network([2, 2])
            >>> net.weights = [[[1, 0], [0, 1]]]
            >>> net.accuracy([[5, 1], [1, 5]], [0, 0])
            0.5
        """
        rows = self._make_rows(x, y)
        return float(np.mean(self.classify(rows.x) == class_numbers(rows.y)))

    @checks_keywords
    def loss(self, x: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Computes the loss at the current weights.

        Args:
            x: The rows of inputs, as for `forward`.
            y: A row of targets for each row of x. With several outputs, class numbers will also do.
            sample_weight: A weight for each row. The weights are scaled to a mean of 1.

        Returns:
            The loss, summed over the outputs and averaged over the rows.

        Example:
            >>> import deltaprop as dp
            >>> dp.Network([1, 1], init="zeros").loss([1], [3])  # This is (0 - 3)² / 2.
            4.5
        """
        rows = self._make_rows(x, y, sample_weight)
        return self._make_evaluator(x).loss(rows) / len(rows)

    @checks_keywords
    def gradients(self, x: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Gradients:
        """Computes the derivative of `loss` with respect to every weight and bias, by backpropagation.

        Args:
            x: The rows of inputs, as for `forward`.
            y: The targets, as for `loss`.
            sample_weight: A weight for each row, as for `loss`.

        Returns:
            The derivatives, as the lists `.weights` and `.biases`.

        Example:
            >>> import deltaprop as dp
            >>> gradients = dp.Network([1, 1], init="zeros").gradients([2], [3])
            >>> gradients.weights[0].item(), gradients.biases[0].item()
            (-6.0, -3.0)
        """
        rows = self._make_rows(x, y, sample_weight)
        _, summed_gradients = self._make_evaluator(x).loss_and_gradient(rows)
        means = [total / len(rows) for total in summed_gradients]
        layers = len(self.weights)
        return Gradients(weights=means[:layers], biases=means[layers:])

    def _keeps_on_device(self, x: object) -> bool:
        """Returns whether x is another library's array, and that library is to do the computing."""
        if not is_foreign(x):
            return False
        # The compiled engine can read any library's memory on the CPU, and is faster there.
        wants_reference_engine = self.engine == "reference" and self.device == "cpu"
        return wants_reference_engine or not is_on_cpu(x)

    def _choose_engine(self, x: object) -> str | Device:
        """Returns the name of the engine that computes on x, or the device that does."""
        if type(x) is not np.ndarray and self._keeps_on_device(x):
            return device_of(x)
        if self.device == "cpu":
            return self.engine
        return device_named(self.device) or self.engine

    def _make_evaluator(self, x: object) -> LossEvaluator:
        engine = get_engine(self._choose_engine(x))
        return engine.LossEvaluator(self.parameters, self.loss_function, self.threads)

    def _make_rows(
        self,
        x: MatrixLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
        class_weight: str | Mapping[int, float] | None = None,
    ) -> Rows:
        """Checks a user's inputs, targets and weights, and returns them in the form that engines take."""
        if y is None:
            raise DataError(tr("y is missing: give a target for each row of x."))
        sizes = self.sizes
        inputs, is_single_row = as_inputs(x, sizes[0], self.dtype, keep_on_device=self._keeps_on_device(x))
        count = inputs.shape[0]
        targets = as_targets(y, count, is_single_row, sizes[-1], self.loss_function, self.dtype)
        if sample_weight is None and class_weight is None:
            return Rows(inputs, targets)

        weights = np.ones(count) if sample_weight is None else as_row_weights(sample_weight, count)
        if class_weight is not None:
            classes = range(max(2, sizes[-1]))  # One output stands for two classes.
            factors = weigh_rows_by_class(class_weight, classes, class_numbers(targets))
            weights = as_row_weights(weights * factors, count)
        # The weights are scaled over all rows. Scaling by batch would cancel the weight in a batch of one.
        return Rows(inputs, targets, weights / weights.mean())
