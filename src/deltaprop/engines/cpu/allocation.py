"""This module allocates a network's working copy and its buffers, padded and aligned for whole vectors."""

import numpy as np
from numpy.typing import DTypeLike

from deltaprop.arithmetic import ceil_div
from deltaprop.engines.cpu.kernels.sparsity import WORD_BITS
from deltaprop.engines.cpu.kernels.transfers import CACHE_LINE_BYTES

MAX_LANES = 16  # No vector has more lanes, so buffers are padded to a multiple of this.
# Rows that lie a multiple of this many bytes apart would compete for the same few cache sets.
CONFLICT_BYTES = 4 * CACHE_LINE_BYTES

_allocate = np.zeros  # Tests replace this, to put guard zones around each buffer.


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def padded_zeros(rows: int, width: int, dtype: DTypeLike, margin: int = 0) -> np.ndarray:
    """Returns zeros of that shape, with room for whole vectors to the right and below.

    The array starts on a cache line, and `margin` more elements come after its end.
    """
    itemsize = np.dtype(dtype).itemsize
    stride = round_up(width, MAX_LANES)
    row_bytes = stride * itemsize
    if row_bytes > CONFLICT_BYTES and row_bytes % CONFLICT_BYTES == 0:
        stride += MAX_LANES
    count = round_up(rows, MAX_LANES) * stride
    memory = _allocate(count + margin + CACHE_LINE_BYTES // itemsize, dtype)
    bytes_to_next_line = -memory.ctypes.data % CACHE_LINE_BYTES
    start = bytes_to_next_line // itemsize
    return memory[start : start + count].reshape(-1, stride)[:rows, :width]


def empty_bitmap(terms: int, rows: int) -> np.ndarray:
    """Returns a bitmap with a cleared bit for each term of each row."""
    # The margin is there because kernels read and write WORD_BITS rows at a time.
    return padded_zeros(ceil_div(terms, WORD_BITS), rows, np.int64, margin=WORD_BITS)
