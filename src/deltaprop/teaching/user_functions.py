"""This module calls a user's loss and gradient, in such a way that their parameters come to no harm."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from deltaprop.errors import DataError, NotFiniteError
from deltaprop.language import tr, translatable
from deltaprop.network.inputs import as_numbers
from deltaprop.teaching import trees
from deltaprop.teaching.diagnosis import Finding, diagnose
from deltaprop.teaching.finite_differences import FiniteDifferences, Slopes
from deltaprop.teaching.trees import KeyPath, UserFunction

# With low precision, a slope proves little if its margin is more than this share of it.
MAX_USEFUL_MARGIN = 0.05
# This share of an array's typical value is enough to leave a kink, but keeps the problem the same.
NEARBY_DISTANCE = 1e-2

_MISSING = Finding("missing", translatable("has no gradient: return one for each parameter, laid out alike"))


class UserFunctions:
    """This class holds a user's loss and gradient, and the arrays at which they are evaluated.

    Those arrays are float64 copies of the parameters. If the loss ignores the copies, as a method
    that reads its object's weights does, they are the user's own arrays.
    """

    def __init__(self, loss: UserFunction, gradient: object, parameters: object) -> None:
        self._random = np.random.default_rng(0)
        self._parameters = parameters
        self._loss = trees.adapt("loss", loss, parameters)
        if callable(gradient):
            self._gradient = trees.adapt("gradient", gradient, parameters)
        else:
            self._gradient = lambda tree: gradient
        self.is_low_precision = False

        leaves = trees.leaves(parameters)
        if not leaves:
            raise DataError(
                tr("There are no parameters: give an array, or a list or a dictionary of arrays.")
            )
        self._start: dict[KeyPath, np.ndarray] = {}
        self._own_arrays: dict[KeyPath, np.ndarray] = {}
        for path, leaf in leaves.items():
            self._start[path] = as_numbers(trees.leaf_name(path), leaf, np.float64).astype(np.float64)
            if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" and leaf.flags.writeable:
                self._own_arrays[path] = np.asarray(leaf)
        self._matrix_paths = [path for path, leaf in leaves.items() if isinstance(leaf, np.matrix)]
        self.arrays = {path: array.copy() for path, array in self._start.items()}

    @contextmanager
    def restoring(self) -> Iterator[Self]:
        """Prepares the arrays for a check, and gives the user's own their first values back afterwards."""
        try:
            self._choose_arrays()
            yield self
        finally:
            self._reset(self._own_arrays)

    def loss(self) -> float:
        """Returns the user's loss at the current arrays."""
        value: Any = self._loss(self._tree())
        if isinstance(value, tuple) and value:  # The loss often comes with a cache for the backward pass.
            value = value[0]
        if value is None or isinstance(value, dict) or np.size(value) != 1:
            raise DataError(tr("loss must return one number: sum or average over the rows and the outputs."))
        return float(trees.as_floats(tr("The loss"), value).item())

    def move_nearby(self) -> bool:
        """Moves the arrays to a random point nearby, and returns whether the loss is finite there."""
        for array in self.arrays.values():
            typical_value = float(np.sqrt(np.mean(array**2))) if array.any() else 1.0
            array += self._random.normal(0, NEARBY_DISTANCE * typical_value, array.shape)
        with np.errstate(all="ignore"):
            return math.isfinite(self.loss())

    def check(self, paths: list[KeyPath], entries: int) -> tuple[dict[KeyPath, Finding], list[KeyPath]]:
        """Returns a finding for each path, and the paths whose slopes are all too small to measure."""
        gradients = self._claimed_gradients()
        differences = FiniteDifferences(self.loss, list(self.arrays.values()), self._random)
        findings = {}
        unmeasurable = []
        for path in paths:
            array = self.arrays[path]
            if path not in gradients:
                findings[path] = _MISSING
                continue
            claimed = gradients[path]
            # The claimed gradient guides the choice of entries, which it can't with the wrong size.
            guide = claimed if claimed.size == array.size else np.zeros_like(array)
            slopes = differences.slopes(array, guide, entries)
            findings[path] = diagnose(claimed, array, slopes)
            if _are_unmeasurable(slopes, differences.is_low_precision):
                unmeasurable.append(path)
                self.is_low_precision = differences.is_low_precision
        return findings, unmeasurable

    def _tree(self) -> object:
        """Returns the current arrays, laid out like the user's parameters."""
        # An np.matrix must stay one, because * means the matrix product for it.
        matrices = {path: self.arrays[path].view(np.matrix) for path in self._matrix_paths}
        return trees.replace_leaves(self._parameters, self.arrays | matrices)

    def _reset(self, arrays: Mapping[KeyPath, np.ndarray]) -> None:
        """Writes the starting values into the arrays."""
        for path, array in arrays.items():
            array[...] = self._start[path]

    def _choose_arrays(self) -> None:
        """Finds out whether the loss reads the copies or the user's own arrays, and keeps those."""
        first_loss = self.loss()
        if not math.isfinite(first_loss):
            raise NotFiniteError(
                tr(
                    "The loss is {first_loss} at these parameters: mend it before its gradient.",
                    first_loss=first_loss,
                )
            )
        if self.loss() != first_loss:
            raise DataError(
                tr(
                    "The loss changes from call to call: "
                    "fix the batch and any dropout mask during the check, "
                    "and don't update the parameters in it."
                )
            )
        candidates = [self.arrays]
        if len(self._own_arrays) == len(self._start):  # Every parameter can be changed in place.
            candidates.append(self._own_arrays)
        for arrays in candidates:
            self.arrays = arrays
            self.move_nearby()
            loss_has_changed = self.loss() != first_loss
            self._reset(arrays)
            if loss_has_changed:
                return
        raise DataError(
            tr(
                "The loss doesn't change with these parameters: compute it from those that it is given or, "
                "if it reads an object's own, make every one of them a NumPy array of floats."
            )
        )

    def _claimed_gradients(self) -> dict[KeyPath, np.ndarray]:
        """Returns the user's gradient at the current arrays, for each parameter that has one."""
        before = {path: array.copy() for path, array in self.arrays.items()}
        loss = self.loss()  # A backward pass often reads what the last forward pass kept.
        gradient = self._strip_loss(self._gradient(self._tree()), loss)
        gradients = {}
        for path in self.arrays:
            part = trees.find_gradient(gradient, self._parameters, path)
            if part is not None:
                gradients[path] = trees.as_floats(
                    tr("The gradient of {leaf_name}", leaf_name=trees.leaf_name(path)), part
                )

        # A backward pass often updates the parameters too, and that is undone here.
        for path, array in self.arrays.items():
            array[...] = before[path]
        if self.loss() != loss:
            raise DataError(
                tr("The gradient function replaced the parameters: take the step somewhere else.")
            )
        return gradients

    def _strip_loss(self, result: object, loss: float) -> object:
        """Returns the gradient alone, if the user's function returned the loss in front of it."""
        if not isinstance(result, tuple) or len(result) < 2:
            return result
        starts_with_loss = np.isscalar(result[0]) and result[0] == loss
        if not starts_with_loss:
            return result
        # The first slope may equal the loss by chance. Then the whole tuple fits the parameters.
        first_array = next(iter(self.arrays.values()))
        has_same_layout = trees.leaves(result).keys() == self.arrays.keys()
        if has_same_layout and first_array.size in (1, len(result)):
            return result
        return result[1] if len(result) == 2 else result[1:]


def _are_unmeasurable(slopes: Slopes, is_low_precision: bool) -> bool:
    """Returns whether every slope is so small, beside its margin, that a wrong gradient could pass."""
    max_margins = np.abs(slopes.values)
    if is_low_precision:
        max_margins = max_margins * MAX_USEFUL_MARGIN
    return bool((slopes.margins >= max_margins).all())
