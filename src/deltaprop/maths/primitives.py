"""Formulas are made of these operations, and of arithmetic and comparisons.

Each asks its argument which library it belongs to, so one formula runs on NumPy arrays, on any
other Array API library, and on the `symbols` from which the compiled engine makes machine code.
"""

from typing import Any, TypeAlias

Array: TypeAlias = Any


def namespace(x: Array) -> Any:
    """Returns the Array API functions of the library that `x` belongs to."""
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__()
    # Only PyTorch and CuPy need this, so importing it here keeps start-up fast.
    from array_api_compat import array_namespace

    return array_namespace(x)


def exp(x: Array) -> Array:
    return namespace(x).exp(x)


def log(x: Array) -> Array:
    return namespace(x).log(x)


def log1p(x: Array) -> Array:
    return namespace(x).log1p(x)


def tanh(x: Array) -> Array:
    return namespace(x).tanh(x)


def sqrt(x: Array) -> Array:
    return namespace(x).sqrt(x)


def sign(x: Array) -> Array:
    return namespace(x).sign(x)


def maximum(x: Array, floor: float) -> Array:
    if type(x).__module__ == "numpy":  # This gives the same result in a fraction of the time.
        return namespace(x).maximum(x, floor)
    return where(x < floor, floor, x)  # In this form, NaN stays NaN.


def minimum(x: Array, ceiling: float) -> Array:
    return where(x > ceiling, ceiling, x)


def where(condition: Array, yes: Array | float, no: Array | float) -> Array:
    return namespace(condition).where(condition, yes, no)


def above_zero(x: Array) -> Array:
    """Returns 1 where x is positive and 0 elsewhere, in the type of x."""
    return namespace(x).astype(x > 0, x.dtype)


def row_sum(x: Array) -> Array:
    return namespace(x).sum(x, axis=-1, keepdims=True)


def row_mean(x: Array) -> Array:
    return namespace(x).mean(x, axis=-1, keepdims=True)


def row_max(x: Array) -> Array:
    return namespace(x).max(x, axis=-1, keepdims=True)
