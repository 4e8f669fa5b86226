"""Users' arrays, checked and shaped into rows. The compiled engine relies on these checks."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from deltaprop.engines.devices import detached, is_foreign, to_numpy
from deltaprop.errors import DataError, NotFiniteError, ShapeError
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import namespace


def is_finite(array: np.ndarray) -> bool:
    """In one fast pass, by summing; so huge values, whose sum overflows, may be refused too."""
    return math.isfinite(np.einsum(array, list(range(array.ndim)), []))


def as_array(values: Any) -> np.ndarray:
    """What a masked array hides becomes NaN."""
    if (
        type(values) is not np.ndarray
        and isinstance(values, np.ndarray)
        and np.any(getattr(values, "mask", False))
    ):
        return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    return np.asarray(to_numpy(values))


def as_numbers(name: str, values: Any, dtype: DTypeLike | None) -> np.ndarray:
    """An array, in whatever type it has, whose values are all finite in `dtype` if that is given."""
    try:
        array = as_array(values)
        if array.dtype.kind not in "biufc":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be numbers, in rows of equal length ({error}).") from None
    if array.dtype.kind == "c":
        raise DataError(f"{name} holds complex numbers: give their real and imaginary parts as columns.")
    if (
        dtype is not None
        and array.dtype.kind == "f"
        and array.size
        and not (array.itemsize <= np.dtype(dtype).itemsize and is_finite(array))
    ):
        limit = float(np.finfo(dtype).max)
        if not (-limit <= float(array.min()) and float(array.max()) <= limit):
            place = np.unravel_index(np.argmin(np.abs(array) <= np.float64(limit)), array.shape)
            raise _not_finite(f"{name}[{', '.join(map(str, place))}]", float(array[place]), dtype)
    return array


def _not_finite(where: str, value: float, dtype: DTypeLike) -> NotFiniteError:
    if math.isnan(value):
        return NotFiniteError(f"{where} is NaN: fill in missing values, or drop their rows.")
    if math.isinf(value):
        return NotFiniteError(f"{where} is infinite: replace such values, or drop their rows.")
    return NotFiniteError(f"{where} is {value:.3g}, too large for {np.dtype(dtype)}: scale the data down.")


def located(name: str, values: Any, dtype: DTypeLike, error: NotFiniteError) -> NotFiniteError:
    """An engine's complaint, with the place of the first bad value."""
    try:
        as_numbers(name, values, dtype)
    except NotFiniteError as precise:
        return precise
    return error


def as_csr(x: Any) -> Any:
    x = (x.reshape(1, -1) if x.ndim == 1 else x).tocsr()
    if x.nnz and not 0 <= x.indices[: x.nnz].min() <= x.indices[: x.nnz].max() < x.shape[1]:
        raise DataError("The sparse matrix has column numbers outside its shape: build it again.")
    return x


def _checked_in_place(x: Any, dtype: DTypeLike) -> Any:
    xp = namespace(x)
    if not xp.isdtype(x.dtype, ("bool", "integral")) and not (
        xp.isdtype(x.dtype, "real floating") and math.isfinite(float(xp.sum(x)))
    ):
        as_numbers("x", x, dtype)  # which says what is wrong, if anything is
    return x


def as_inputs(
    x: Any, width: int, dtype: DTypeLike, scan: bool = True, stays: bool = False
) -> tuple[Any, bool]:
    """Rows of `width` inputs, and whether `x` was one row without a batch dimension.

    Without `scan`, the caller has to notice dense inputs that aren't finite. With `stays`, another
    library's array isn't made NumPy's.
    """
    if hasattr(x, "tocsr"):
        x = as_csr(x)
        as_numbers("x.data", x.data, dtype)
    elif stays and is_foreign(x):
        x = _checked_in_place(detached(x), dtype)
    else:
        x = as_numbers("x", x, dtype if scan else None)
    shape, single = tuple(x.shape), x.ndim == 0 or (x.ndim == 1 and width > 1)
    if x.ndim != 2:
        x = namespace(x).reshape(x, (1, math.prod(shape)) if single else (shape[0], math.prod(shape[1:])))
    if x.shape[1] != width:
        remedy = (
            "transpose it"
            if len(shape) == 2 and shape[0] == width
            else "change the data or the first layer's size"
        )
        raise ShapeError(f"x has shape {shape}, but the network takes rows of {width} inputs: {remedy}.")
    return x, single


def as_targets(y: Any, rows: int, single: bool, outputs: int, loss: Loss, dtype: DTypeLike) -> np.ndarray:
    """A row of targets for each row of inputs or, for several outputs, class numbers."""
    y = as_numbers("y", y, dtype)
    shape = y.shape
    if y.ndim < 2:
        y = y.reshape(-1, 1) if outputs == 1 else y.reshape(1, -1) if single and y.size > 1 else y.reshape(-1)
    if len(y) != rows:
        raise ShapeError(f"x has {rows} rows but y has {len(y)}: give one target for each row.")
    if not rows:
        raise DataError("There are no rows: give at least one.")
    if y.ndim == 1:
        wrong = (y < 0) | (y >= outputs) | (y != np.round(y))
        if wrong.any():
            raise ShapeError(
                f"y holds {y[wrong][0]}, but the network has {outputs} outputs: give class numbers "
                f"from 0 to {outputs - 1}, or a row of {outputs} targets for each row of x."
            )
        return y.astype(np.int64)
    if y.shape[1:] != (outputs,):
        raise ShapeError(
            f"y has shape {shape}, but the network has {outputs} outputs: give shape ({rows}, {outputs})"
            + (f", or class numbers of shape ({rows},)." if outputs > 1 else ".")
        )
    low, high = loss.bounds
    if y.min() < low or y.max() > high:
        raise DataError(
            f"y runs from {float(y.min()):g} to {float(y.max()):g}, but the {loss.name} loss "
            f"needs targets from {low} to {high}: recode them, or choose another loss."
        )
    return y.astype(dtype, copy=False)


def as_row_weights(weights: Any, rows: int) -> np.ndarray:
    array = as_numbers("sample_weight", weights, np.float64).astype(np.float64)
    if array.shape != (rows,):
        raise ShapeError(
            f"sample_weight has shape {array.shape}, but there are {rows} rows: give one weight for each."
        )
    if array.min() < 0 or not array.any():
        raise DataError("No weight may be negative, and at least one must be above zero.")
    return array


def class_numbers(targets: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Class numbers from a network's outputs, or from targets as `as_targets` gives them."""
    if targets.ndim == 1:
        return targets
    return targets.argmax(axis=1) if targets.shape[1] > 1 else (targets[:, 0] > threshold).astype(np.int64)
