"""This module finds LAPACK's routines. They are quicker on small matrices than SciPy's functions."""

from collections.abc import Callable
from functools import cache

import numpy as np


@cache
def lapack_routine(name: str, dtype: np.dtype) -> Callable[..., tuple[np.ndarray, int]]:
    """Returns the routine of this name, such as "potrf", in single or double precision."""
    from scipy.linalg import get_lapack_funcs  # This import is here to keep start-up fast.

    return get_lapack_funcs(name, dtype=dtype)
