"""This module checks a user's arrays and shapes them into rows. The compiled engine relies on the checks."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from deltaprop.engines.devices import detached, is_foreign, to_numpy
from deltaprop.errors import DataError, NotFiniteError, ShapeError
from deltaprop.language import tr
from deltaprop.maths.losses import Loss
from deltaprop.maths.primitives import Array, namespace

REAL_KINDS = "biuf"  # These are NumPy's letters for Booleans, integers, unsigned integers and floats.
MAX_SIZE_TO_COUNT = 4096  # Up to here, testing each value is quicker than preparing to sum them.


class SparseMatrix(Protocol):
    """This stands for any of SciPy's sparse matrices and arrays, so that SciPy need not be imported."""

    def tocsr(self) -> Any: ...


MatrixLike = ArrayLike | SparseMatrix


def is_finite(array: np.ndarray) -> bool:
    """Returns whether the array is surely free of NaN and infinity.

    Of a large array, it checks only the sum. That can overflow, so False does not prove a value bad.
    """
    if array.size <= MAX_SIZE_TO_COUNT:
        return np.count_nonzero(np.isfinite(array)) == array.size
    every_axis = list(range(array.ndim))
    return math.isfinite(np.einsum(array, every_axis, []))


def as_array(values: object) -> np.ndarray:
    """Returns the values as a NumPy array. The masked values of a masked array become NaN."""
    if type(values) is np.ndarray:  # This is the usual case, and looking for a mask would slow it down.
        return values
    if isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
        dtype_with_nan = float if values.dtype.kind in REAL_KINDS else object
        return np.ma.filled(values.astype(dtype_with_nan), np.nan)
    return np.asarray(to_numpy(values))


def as_numbers(name: str, values: object, dtype: DTypeLike | None) -> np.ndarray:
    """Returns the values as a NumPy array of real numbers. Error messages call the array `name`.

    If `dtype` is given, every value must be finite and within that type's range. The array is not
    converted to that type, because a copy of a large array is costly.
    """
    try:
        array = as_array(values)
        is_complex = array.dtype.kind == "c"
        if array.dtype.kind not in REAL_KINDS and not is_complex:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            tr("{name} must be numbers, in rows of equal length ({error}).", name=name, error=error)
        ) from None
    if is_complex:
        raise DataError(
            tr("{name} holds complex numbers: give their real and imaginary parts as columns.", name=name)
        )
    if dtype is not None and array.dtype.kind == "f" and array.size > 0:
        _check_range(name, array, dtype)
    return array


def _check_range(name: str, array: np.ndarray, dtype: DTypeLike) -> None:
    """Raises `NotFiniteError` for the first value that is NaN, infinite or too large for `dtype`."""
    type_is_wide_enough = array.itemsize <= np.dtype(dtype).itemsize
    if type_is_wide_enough and is_finite(array):
        return
    limit = float(np.finfo(dtype).max)
    if float(array.min()) >= -limit and float(array.max()) <= limit:  # NaN fails both comparisons.
        return

    is_in_range = np.abs(array) <= np.float64(limit)
    index = np.unravel_index(np.argmin(is_in_range), array.shape)
    element = f"{name}[{', '.join(map(str, index))}]"
    value = float(array[index])
    if math.isnan(value):
        raise NotFiniteError(
            tr("{element} is NaN: fill in missing values, or drop their rows.", element=element)
        )
    if math.isinf(value):
        raise NotFiniteError(
            tr("{element} is infinite: replace such values, or drop their rows.", element=element)
        )
    raise NotFiniteError(
        tr(
            "{element} is {value:.3g}, too large for {dtype}: scale the data down.",
            element=element,
            value=value,
            dtype=np.dtype(dtype),
        )
    )


def locate_bad_value(name: str, values: object, dtype: DTypeLike, error: NotFiniteError) -> NotFiniteError:
    """Returns an error that says where the first bad value is, which an engine's `error` does not."""
    try:
        as_numbers(name, values, dtype)
    except NotFiniteError as precise_error:
        return precise_error
    return error


def as_csr(x: Array) -> Array:
    """Returns a sparse matrix in CSR form, with its positions checked."""
    if x.ndim == 1:
        x = x.reshape(1, -1)
    matrix = x.tocsr()
    check_positions(matrix)
    return matrix


def check_positions(matrix: Array) -> None:
    """Checks that the entries of a CSR or CSC matrix lie within its shape, because an engine trusts that."""
    rows, columns = matrix.shape
    name, limit = (tr("column"), columns) if matrix.format == "csr" else (tr("row"), rows)
    positions = matrix.indices[: matrix.nnz]
    # Without a sign, a negative number is larger than any other, so one search finds both faults.
    if len(positions) > 0 and np.maximum.reduce(positions.view(f"u{positions.itemsize}")) >= limit:
        raise DataError(
            tr("The sparse matrix has {name} numbers outside its shape: build it again.", name=name)
        )


def _check_on_device(x: Array, dtype: DTypeLike) -> None:
    """Checks another library's array where it is. It is copied to NumPy only if it seems to be bad."""
    xp = namespace(x)
    if xp.isdtype(x.dtype, ("bool", "integral")):
        return
    if xp.isdtype(x.dtype, "real floating") and math.isfinite(float(xp.sum(x))):
        return
    as_numbers("x", x, dtype)  # This raises an error that says what is wrong, if anything is.


def as_inputs(
    x: object, width: int, dtype: DTypeLike, check_finite: bool = True, keep_on_device: bool = False
) -> tuple[Array, bool]:
    """Returns `x` as a matrix with `width` columns, and whether `x` was a single row and not a matrix.

    Without `check_finite`, the caller has to notice NaN and infinity in a dense array. With
    `keep_on_device`, another library's array is not converted to NumPy.
    """
    if hasattr(x, "tocsr"):
        rows = as_csr(x)
        as_numbers("x.data", rows.data, dtype)
    elif keep_on_device and is_foreign(x):
        rows = detached(x)
        _check_on_device(rows, dtype)
    else:
        rows = as_numbers("x", x, dtype if check_finite else None)

    shape = tuple(rows.shape)
    # For a network with one input, a flat list is a column of many rows.
    is_single_row = rows.ndim == 0 or (rows.ndim == 1 and width > 1)
    if rows.ndim != 2:
        matrix_shape = (1, math.prod(shape)) if is_single_row else (shape[0], math.prod(shape[1:]))
        rows = namespace(rows).reshape(rows, matrix_shape)
    if rows.shape[1] != width:
        seems_transposed = len(shape) == 2 and shape[0] == width
        remedy = tr("transpose it") if seems_transposed else tr("change the data or the first layer's size")
        raise ShapeError(
            tr(
                "x has shape {shape}, but the network takes rows of {width} inputs: {remedy}.",
                shape=shape,
                width=width,
                remedy=remedy,
            )
        )
    return rows, is_single_row


def as_targets(
    y: object, rows: int, is_single_row: bool, outputs: int, loss: Loss, dtype: DTypeLike
) -> np.ndarray:
    """Returns `y` as a matrix with a column for each output, or as a flat array of class numbers."""
    targets = as_numbers("y", y, dtype)
    original_shape = targets.shape
    if targets.ndim < 2:
        targets = _reshape_flat_targets(targets, is_single_row, outputs)
    if len(targets) != rows:
        raise ShapeError(
            tr(
                "x has {rows} rows but y has {count}: give one target for each row.",
                rows=rows,
                count=len(targets),
            )
        )
    if rows == 0:
        raise DataError(tr("There are no rows: give at least one."))
    if targets.ndim == 1:
        _check_class_numbers(targets, outputs)
        return targets.astype(np.int64)

    if targets.shape[1:] != (outputs,):
        remedy = tr("give shape ({rows}, {outputs})", rows=rows, outputs=outputs)
        if outputs > 1:
            remedy = tr(
                "give shape ({rows}, {outputs}), or class numbers of shape ({rows},)",
                rows=rows,
                outputs=outputs,
            )
        raise ShapeError(
            tr(
                "y has shape {original_shape}, but the network has {outputs} outputs: {remedy}.",
                original_shape=original_shape,
                outputs=outputs,
                remedy=remedy,
            )
        )
    low, high = loss.bounds
    is_bounded = math.isfinite(low) or math.isfinite(high)
    if is_bounded and (targets.min() < low or targets.max() > high):
        raise DataError(
            tr(
                "y runs from {lowest:g} to {highest:g}, "
                "but the {loss_name} loss needs targets from {low} to {high}: recode them, "
                "or choose another loss.",
                lowest=float(targets.min()),
                highest=float(targets.max()),
                loss_name=loss.name,
                low=low,
                high=high,
            )
        )
    return targets.astype(dtype, copy=False)


def _reshape_flat_targets(targets: np.ndarray, is_single_row: bool, outputs: int) -> np.ndarray:
    """Decides whether flat targets are a column, the one row of a single sample, or class numbers."""
    if outputs == 1:
        return targets.reshape(-1, 1)
    if is_single_row and targets.size > 1:
        return targets.reshape(1, -1)
    return targets.reshape(-1)


def _check_class_numbers(targets: np.ndarray, outputs: int) -> None:
    is_wrong = (targets < 0) | (targets >= outputs) | (targets != np.round(targets))
    if is_wrong.any():
        raise ShapeError(
            tr(
                "y holds {targets}, but the network has {outputs} outputs: "
                "give class numbers from 0 to {last_class}, or a row of {outputs} targets for each row of x.",
                targets=targets[is_wrong][0],
                outputs=outputs,
                last_class=outputs - 1,
            )
        )


def as_row_weights(weights: object, rows: int) -> np.ndarray:
    """Returns `sample_weight` as an array of float64, with one weight for each row."""
    array = as_numbers("sample_weight", weights, np.float64).astype(np.float64)
    if array.shape != (rows,):
        raise ShapeError(
            tr(
                "sample_weight has shape {array_shape}, but there are {rows} rows: give one weight for each.",
                array_shape=array.shape,
                rows=rows,
            )
        )
    if array.min() < 0 or not array.any():
        raise DataError(tr("No weight may be negative, and at least one must be above zero."))
    return array


def class_numbers(targets: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Returns each row's class, from a network's outputs or from the result of `as_targets`.

    With several columns, the class is the column of the largest value. With one column, the class is 1
    above the threshold, and otherwise 0.
    """
    if targets.ndim == 1:
        return targets
    if targets.shape[1] > 1:
        return targets.argmax(axis=1)
    return (targets[:, 0] > threshold).astype(np.int64)
