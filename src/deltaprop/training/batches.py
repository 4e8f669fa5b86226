"""Where the training loop gets its rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.maths.primitives import Array


class Batches(NamedTuple):
    """Whole batches: batch i is the rows order[stops[i - 1] : stops[i]]."""

    rows: Rows
    order: np.ndarray
    stops: np.ndarray


class PartitionFunction(Protocol):
    def __call__(self, rows: Rows, threads: int | None) -> np.ndarray: ...


@runtime_checkable
class PartitionedRows(Protocol):
    """Rows that aren't in this process's memory. Only a full-batch solver can use them as they are."""

    def __len__(self) -> int: ...

    def evaluate_partitions(self, function: PartitionFunction, threads: int | None) -> Iterator[np.ndarray]:
        """For each part, in a fixed order."""


@runtime_checkable
class BatchSource(Protocol):
    def __len__(self) -> int:
        """Rows in an epoch."""

    def sample(self) -> Array:
        """Inputs of the kind that the chunks hold."""

    def chunks(self, batch: int, epochs: int) -> Iterator[Batches]:
        """The next epochs. A chunk need only stay valid until the following one is asked for."""

    def skip(self, epochs: int) -> None:
        """Brings whatever it remembers, besides the random state, to where those epochs would."""

    def whole(self) -> Rows | PartitionedRows:
        """Every row, unchanged, for a full-batch solver."""


def batch_stops(count: int, batch: int) -> np.ndarray:
    return np.minimum(np.arange(batch, count + batch, batch, dtype=np.int64), count)


class ArrayBatchSource:
    """Rows in memory, or the `chosen` ones among them. `shuffle` permutes an array in place."""

    def __init__(
        self, rows: Rows, shuffle: Callable[[np.ndarray], None] | None, chosen: np.ndarray | None = None
    ) -> None:
        self._rows, self._shuffle, self._chosen = rows, shuffle, chosen
        self._order = np.arange(len(rows), dtype=np.int64) if chosen is None else chosen.astype(np.int64)

    def __len__(self) -> int:
        return len(self._order)

    def sample(self) -> Array:
        return self._rows.x

    def chunks(self, batch: int, epochs: int) -> Iterator[Batches]:
        count = len(self)
        orders = np.empty((epochs, count), np.int64)
        if self._shuffle is None:
            orders[:] = self._order
        else:
            for order in orders:
                self._shuffle(self._order)
                order[:] = self._order
        stops = np.add.outer(np.arange(0, epochs * count, count), batch_stops(count, batch))
        yield Batches(self._rows, orders.ravel(), stops.ravel())

    def skip(self, epochs: int) -> None:
        for _ in range(epochs if self._shuffle else 0):
            next(self.chunks(len(self), 1))

    def whole(self) -> Rows:
        return self._rows if self._chosen is None else self._rows.select(self._chosen)
