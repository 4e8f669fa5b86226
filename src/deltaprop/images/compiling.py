"""This module lets a compiled loop be split into small functions."""

from collections.abc import Callable
from typing import TypeVar

from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])


def kernel_helper(function: Function) -> Function:
    """Marks a function that compiled code may call.

    Keep it in the same file as its caller, because Numba's cache notices changes in that file only.
    """
    register_jitable(function)
    return function
