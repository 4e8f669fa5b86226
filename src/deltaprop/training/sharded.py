"""Rows that stay on the workers of a cluster, for a full-batch solver."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.runtime.cluster import Cluster, RemoteValue
from deltaprop.training.batches import PartitionFunction


@dataclass
class ShardedRows:
    cluster: Cluster
    parts: Sequence[RemoteValue]
    count: int

    @classmethod
    def of(cls, cluster: Cluster, readers: Sequence[Callable[[], Rows]], count: int) -> "ShardedRows":
        return cls(cluster, [RemoteValue(make=read) for read in readers], count)

    @classmethod
    def of_rows(cls, cluster: Cluster, rows: Rows) -> "ShardedRows":
        shares = np.array_split(np.arange(len(rows)), min(len(rows), cluster.slots))
        return cls.of(cluster, [partial(rows.select, share) for share in shares], len(rows))

    def __len__(self) -> int:
        return self.count

    def evaluate_partitions(self, function: PartitionFunction, threads: int | None) -> Iterator[np.ndarray]:
        """In the order of the parts, so that the sum doesn't depend on which worker is quicker."""
        arrived, due = dict[int, np.ndarray](), 0
        for at, answer in self.cluster.run([(partial(function, threads=1), part) for part in self.parts]):
            arrived[at] = answer
            while due in arrived:
                yield arrived.pop(due)
                due += 1
