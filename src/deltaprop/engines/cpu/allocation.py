"""Memory for a network's working copy and its buffers, padded and aligned for whole vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from deltaprop.engines.cpu.kernels.sparsity import WORD
from deltaprop.engines.cpu.kernels.transfers import LINE_BYTES

PAD = 16  # elements; the most lanes that a vector has
_allocate = np.zeros  # tests put guard zones around what this returns


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded(rows: int, width: int, dtype: DTypeLike, margin: int = 0) -> np.ndarray:
    """Zeros of that shape, with room for whole vectors to the right and below, and a `margin` after."""
    size = np.dtype(dtype).itemsize
    stride = round_up(width, PAD)
    if stride * size % (4 * LINE_BYTES) == 0 and stride * size > 4 * LINE_BYTES:
        stride += PAD  # else the rows of a panel would all compete for the same few cache sets
    count = round_up(rows, PAD) * stride
    memory = _allocate(count + margin + LINE_BYTES // size, dtype)
    start = -memory.ctypes.data % LINE_BYTES // size
    return memory[start : start + count].reshape(-1, stride)[:rows, :width]


def marks(terms: int, lines: int) -> np.ndarray:
    """A bit for each term of each line. Kernels read and write WORD lines at a time."""
    return padded(-(-terms // WORD), lines, np.int64, margin=WORD)


def is_readable(array: np.ndarray, dtypes: Sequence[DTypeLike]) -> bool:
    """Whether kernels can read it where it is."""
    in_order = array.strides[-1] == array.itemsize or (array.ndim == 2 and array.shape[1] == 1)
    return in_order and array.dtype in dtypes and array.flags.aligned


def readable(array: np.ndarray, dtypes: Sequence[DTypeLike]) -> np.ndarray:
    """The array itself if kernels can read it; else a copy of the first type."""
    return array if is_readable(array, dtypes) else np.array(array, dtypes[0], order="C")
