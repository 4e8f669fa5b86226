"""A network's working copy and its buffers, padded and aligned for whole vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from deltaprop.engines.cpu.kernels.zeros import WORD

LINE_BYTES = 64
_allocate = np.zeros  # tests put guard zones around what this returns


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded(rows: int, width: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros of that shape, with room for whole words to the right of them and below."""
    size = np.dtype(dtype).itemsize
    stride = round_up(width, WORD)
    if stride * size % (8 * LINE_BYTES) == 0:
        stride += WORD  # else the rows of a panel would all compete for the same few cache sets
    count = round_up(rows, WORD) * stride
    memory = _allocate(count + LINE_BYTES // size, dtype)
    start = -memory.ctypes.data % LINE_BYTES // size
    return memory[start : start + count].reshape(-1, stride)[:rows, :width]


def padded_like(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Biases become matrices of one row: they are the weights of an input that is always one."""
    return [padded(len(array) if array.ndim == 2 else 1, array.shape[-1], array.dtype) for array in arrays]


def copy_into(copies: Sequence[np.ndarray], arrays: Sequence[ArrayLike]) -> None:
    for copy, array in zip(copies, arrays, strict=True):
        copy[...] = array


def shaped_like(copies: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [copy if array.ndim == 2 else copy[0] for copy, array in zip(copies, arrays, strict=True)]


def readable(array: np.ndarray, dtypes: Sequence[DTypeLike]) -> np.ndarray:
    """The array itself if kernels can read it where it is; else a copy of the first type."""
    usable = array.dtype in dtypes and array.flags.aligned
    if usable and (array.strides[-1] == array.itemsize or (array.ndim == 2 and array.shape[1] == 1)):
        return array
    return np.array(array, dtypes[0], order="C")
