"""A user's loss, gradient and parameters, set up so that they can be probed and come to no harm."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from deltaprop.errors import DataError, NotFiniteError
from deltaprop.network.inputs import as_numbers
from deltaprop.teaching import trees
from deltaprop.teaching.diagnosis import Finding, diagnose
from deltaprop.teaching.finite_differences import FiniteDifferences
from deltaprop.teaching.trees import KeyPath

FAIR = 0.05  # a margin of more than this share of every slope proves little
SIDESTEP = 1e-2  # of an array's typical value: far enough to leave a kink, and still the same problem


class UserFunctions:
    """The user's functions, on float64 copies or, if the loss ignores those, on the user's own arrays."""

    def __init__(self, loss: Callable[..., Any], gradient: Any, parameters: Any) -> None:
        self._random = np.random.default_rng(0)
        self._loss = trees.caller("loss", loss, parameters)
        self._gradient = trees.caller("gradient", gradient, parameters) if callable(gradient) else None
        self._given_gradient, self.is_coarse = gradient, False
        originals = trees.leaves(parameters)
        if not originals:
            raise DataError("There are no parameters: give an array, or a list or a dictionary of arrays.")
        copies = {
            path: as_numbers(trees.name_of(path), array, np.float64).astype(np.float64)
            for path, array in originals.items()
        }
        self._originals = {
            path: np.asarray(array)
            for path, array in originals.items()
            if isinstance(array, np.ndarray) and array.dtype.kind == "f" and array.flags.writeable
        }
        self._matrices = [path for path, array in originals.items() if isinstance(array, np.matrix)]
        self._start, self._parameters = copies, parameters
        self.arrays = {path: array.copy() for path, array in copies.items()}

    def _nest(self) -> Any:
        matrices = {path: self.arrays[path].view(np.matrix) for path in self._matrices}  # on which * differs
        return trees.refilled(self._parameters, self.arrays | matrices)

    def _reset(self, arrays: Mapping[KeyPath, np.ndarray]) -> None:
        for path, array in arrays.items():
            array[...] = self._start[path]

    @contextmanager
    def restoring(self) -> Iterator["UserFunctions"]:
        try:
            self._choose_arrays()
            yield self
        finally:
            self._reset(self._originals)

    def _choose_arrays(self) -> None:
        first = self.loss()
        if not math.isfinite(first):
            raise NotFiniteError(f"The loss is {first} at these parameters: mend it before its gradient.")
        if self.loss() != first:
            raise DataError(
                "The loss changes from call to call: fix the batch and any dropout mask during the check, "
                "and don't update the parameters in it."
            )
        for arrays in (self.arrays, self._originals):
            if len(arrays) == len(self._start):
                self.arrays = arrays
                self.sidestep()
                responds = self.loss() != first
                self._reset(arrays)
                if responds:
                    return
        raise DataError(
            "The loss doesn't change with these parameters: compute it from those that it is given or, if it "
            "reads an object's own, make every one of them a NumPy array of floats."
        )

    def loss(self) -> float:
        value = self._loss(self._nest())
        value = value[0] if isinstance(value, tuple) and value else value  # and what a backward pass needs
        if isinstance(value, dict) or np.size(value) != 1 or value is None:
            raise DataError("loss must return one number: sum or average over the rows and the outputs.")
        return float(trees.as_floats("The loss", value).item())

    def sidestep(self) -> bool:
        """Moves to a point nearby, and says whether the loss is finite there."""
        for array in self.arrays.values():
            size = float(np.sqrt(np.mean(array**2))) if array.any() else 1.0
            array += self._random.normal(0, SIDESTEP * size, array.shape)
        with np.errstate(all="ignore"):
            return math.isfinite(self.loss())

    def _claims(self) -> dict[KeyPath, np.ndarray | None]:
        point = {path: array.copy() for path, array in self.arrays.items()}
        loss = self.loss()  # a backward pass often reads what the last forward pass kept
        gradient = self._gradient(self._nest()) if self._gradient else self._given_gradient
        if isinstance(gradient, tuple) and len(gradient) > 1 and np.isscalar(gradient[0]):
            fits = trees.leaves(gradient).keys() == point.keys()
            if gradient[0] == loss and not (fits and next(iter(point.values())).size in (1, len(gradient))):
                gradient = gradient[1] if len(gradient) == 2 else gradient[1:]  # the loss came first
        parts = {path: trees.counterpart(gradient, self._parameters, path) for path in point}
        claims = {
            path: None if part is None else trees.as_floats(f"The gradient of {trees.name_of(path)}", part)
            for path, part in parts.items()
        }
        for path, array in self.arrays.items():  # and often takes the step too
            array[...] = point[path]
        if self.loss() != loss:
            raise DataError("The gradient function replaced the parameters: take the step somewhere else.")
        return claims

    def examine(self, paths: list[KeyPath], entries: int) -> tuple[dict[KeyPath, Finding], list[KeyPath]]:
        """A finding for each array, and the arrays whose slopes are all too small to measure."""
        claims, findings, blind = self._claims(), {}, []
        prober = FiniteDifferences(self.loss, list(self.arrays.values()), self._random)
        for path in paths:
            array, claimed = self.arrays[path], claims[path]
            if claimed is None:
                findings[path] = Finding(
                    "missing", "has no gradient: return one for each parameter, laid out alike"
                )
                continue
            slopes = prober.slopes(array, claimed if claimed.size == array.size else 0 * array, entries)
            findings[path] = diagnose(claimed, array, slopes)
            if (np.abs(slopes.values) * (FAIR if prober.is_coarse else 1) <= slopes.margins).all():
                blind.append(path)
                self.is_coarse = prober.is_coarse
        return findings, blind
