"""Rows in a file, for more of them than memory holds.

An epoch reads them a window at a time. A window takes one slab of rows at random from every stretch of
the file, and is shuffled in memory. So each is a fair sample, however the file is sorted.
"""

import threading
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.maths.primitives import Array
from deltaprop.training.batches import Batches, PartitionFunction, batch_stops

WINDOW_CELLS = 2**23
SLABS = 1024  # in a window


class DiskCache:
    """A matrix that grows by blocks of rows. `to_rows` makes inputs and targets of any part of it."""

    def __init__(self, file: IO[bytes], to_rows: Callable[[np.ndarray], Rows], row_cells: int) -> None:
        self._file, self.to_rows, self._lock = file, to_rows, threading.Lock()
        self._count, self.slab = 0, max(1, WINDOW_CELLS // row_cells // SLABS)

    def __len__(self) -> int:
        return self._count

    def add(self, block: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(block).reshape(-1).data)
        self._count, self._width, self._dtype = self._count + len(block), block.shape[1], block.dtype

    def read(self, starts: list[int], length: int, spare: int = 0) -> np.ndarray:
        """`length` rows from each start, or as many as there are, after `spare` rows that are left empty."""
        lengths = [min(length, self._count - start) for start in starts]
        block, at = np.empty((spare + sum(lengths), self._width), self._dtype), spare
        file: Any = self._file
        with self._lock:
            for start, rows in zip(starts, lengths, strict=True):
                file.seek(start * block.strides[0])
                file.readinto(block[at : at + rows].data)
                at += rows
        return block

    def stretches(self, count: int = 1) -> list[Callable[[], Rows]]:
        """Readers of consecutive parts: a multiple of `count`, each no larger than a window."""
        parts = -(-self._count // (self.slab * SLABS * count)) * count
        length = -(-self._count // parts)
        return [
            lambda start=start: self.to_rows(self.read([start], length))  # type: ignore[misc]
            for start in range(0, self._count, length)
        ]

    def evaluate_partitions(self, function: PartitionFunction, threads: int | None) -> Iterator[np.ndarray]:
        return (function(read(), threads) for read in self.stretches())


class DiskBatchSource:
    def __init__(self, cache: DiskCache, random: np.random.Generator) -> None:
        self._cache, self._random = cache, random

    def __len__(self) -> int:
        return len(self._cache)

    def sample(self) -> Array:
        return self._cache.to_rows(self._cache.read(list(range(0, len(self), 1 + len(self) // 64)), 1)).x

    def chunks(self, batch: int, epochs: int) -> Iterator[Batches]:
        cache, left = self._cache, self._cache.read([], 0)
        count = -(-len(self) // (cache.slab * SLABS))
        for _ in range(epochs):
            starts = np.arange(count * SLABS).reshape(SLABS, count) * cache.slab
            for number, window in enumerate(self._random.permuted(starts, axis=1).T, 1):
                block = cache.read(window[window < len(self)].tolist(), cache.slab, len(left))
                block[: len(left)] = left  # too few for a batch in the window before
                order = self._random.permutation(len(block))
                taken = len(block) if number == count else len(block) // batch * batch
                left = block[order[taken:]]
                if taken:
                    yield Batches(cache.to_rows(block), order[:taken], batch_stops(taken, batch))

    def skip(self, epochs: int) -> None:
        pass

    def whole(self) -> DiskCache:
        return self._cache
