"""This module says how a solver gets its rows, and provides the rows that are in memory."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.maths.primitives import Array

Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)


class Batches(NamedTuple):
    """A chunk holds several whole batches. Batch `i` is the rows `order[stops[i - 1] : stops[i]]`."""

    rows: Rows
    order: np.ndarray
    stops: np.ndarray


class PartitionFunction(Protocol[Result_co]):
    """Such a function computes something, for example the summed loss, from the rows of one partition."""

    def __call__(self, rows: Rows, threads: int | None) -> Result_co: ...


@runtime_checkable
class PartitionedRows(Protocol):
    """These rows lie in partitions outside this process's memory. Only a full-batch solver can use them."""

    def __len__(self) -> int:
        """Returns the number of rows in all partitions together."""

    def evaluate_partitions(
        self, function: PartitionFunction[Result], threads: int | None
    ) -> Iterator[Result]:
        """Yields the function's result for each partition, always in the same order."""


@runtime_checkable
class BatchSource(Protocol):
    """A batch source gives gradient descent its inputs and targets, a chunk of batches at a time."""

    def __len__(self) -> int:
        """Returns the number of rows in an epoch."""

    def sample(self) -> Array:
        """Returns some inputs of the kind that the chunks hold, so that an engine can prepare for them."""

    def chunks(self, batch: int, epochs: int) -> Iterator[Batches]:
        """Yields the chunks of the next epochs. A chunk need only stay valid until the next is asked for."""

    def skip(self, epochs: int) -> None:
        """Changes the source's own state as that many epochs would, so that a fit can resume.

        The caller restores the random generator afterwards.
        """

    def whole(self) -> Rows | PartitionedRows:
        """Returns every row, neither shuffled nor distorted, for a full-batch solver."""


@runtime_checkable
class SelectableRows(Protocol):
    """Some of these rows can be fetched without the others. A batch source may offer this too."""

    def __len__(self) -> int:
        """Returns the number of rows."""

    def select(self, chosen: np.ndarray) -> Rows:
        """Returns the rows that have these numbers, neither shuffled nor distorted."""


def batch_stops(count: int, batch: int) -> np.ndarray:
    """Returns where each batch ends. For 10 rows in batches of 4, that is [4, 8, 10]."""
    if 0 < count <= batch:
        return np.array([count], np.int64)
    stops = np.arange(batch, count + batch, batch, dtype=np.int64)
    stops[-1:] = count
    return stops


class ArrayBatchSource:
    """This batch source serves rows that are in memory.

    Args:
        rows: The inputs and targets.
        shuffle: A function that permutes an array in place, or None to keep the order of the rows.
        indices: The rows to use, or None for all of them.
    """

    def __init__(
        self, rows: Rows, shuffle: Callable[[np.ndarray], None] | None, indices: np.ndarray | None = None
    ) -> None:
        self._rows = rows
        self._shuffle = shuffle
        self._indices = indices
        self._order = np.arange(len(rows), dtype=np.int64) if indices is None else indices.astype(np.int64)

    def __len__(self) -> int:
        return len(self._order)

    def sample(self) -> Array:
        return self._rows.x

    def chunks(self, batch: int, epochs: int) -> Iterator[Batches]:
        """Yields all the epochs as one chunk. Only the order is shuffled, so no row is copied."""
        count = len(self)
        orders = np.empty((epochs, count), np.int64)
        if self._shuffle is None:
            orders[:] = self._order
        else:
            for epoch in range(epochs):
                self._shuffle(self._order)
                orders[epoch] = self._order
        stops = batch_stops(count, batch)
        if epochs > 1:
            stops = np.add.outer(np.arange(0, epochs * count, count), stops)
        yield Batches(self._rows, orders.ravel(), stops.ravel())

    def skip(self, epochs: int) -> None:
        """Repeats the shuffles, because each epoch's order is a shuffle of the one before."""
        if self._shuffle is not None:
            for _ in range(epochs):
                self._shuffle(self._order)

    def select(self, chosen: np.ndarray) -> Rows:
        return self._rows.select(chosen if self._indices is None else self._indices[chosen])

    def whole(self) -> Rows:
        return self._rows if self._indices is None else self._rows.select(self._indices)
