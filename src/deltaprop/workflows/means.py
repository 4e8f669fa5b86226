"""What a job may use besides this machine's processor and memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from deltaprop.network import Network
from deltaprop.runtime.cluster import Cluster
from deltaprop.workflows.checkpoint import Bookmark, Checkpoint


@dataclass
class Means:
    device: str = "cpu"
    cluster: Cluster | None = None
    checkpoint: Checkpoint | None = None
    _fits: "count[int]" = field(default_factory=count)

    def begin(self, *data: np.ndarray) -> None:
        if self.checkpoint is not None:
            self.checkpoint.begin(*data)

    @contextmanager
    def lent_to(self, network: Network) -> Iterator[None]:
        """Afterwards the network predicts on the CPU, as it would after loading."""
        network.device = self.device
        try:
            yield
        finally:
            network.device = "cpu"

    def checkpoint_slot(self) -> Bookmark | None:
        """For the next fit. They must be asked for in the same order in every run."""
        return None if self.checkpoint is None else Bookmark(self.checkpoint, str(next(self._fits)))
