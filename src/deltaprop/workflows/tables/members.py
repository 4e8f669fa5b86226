"""Training one network of a committee."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from deltaprop.engines.interface import Rows
from deltaprop.maths.optimizers import FULL_BATCH_NAMES
from deltaprop.network import Network
from deltaprop.runtime.cluster import Cluster
from deltaprop.training.resuming import CheckpointSlot
from deltaprop.training.run import History, Run
from deltaprop.training.sharded import ShardedRows
from deltaprop.workflows.tables.candidates import Candidate, Shape

BETAS = (0.9, 0.95)
PATIENCE = {"lm": 6, "scg": 50, "rprop": 50, "lbfgs": 50}  # the others run to their end


class Stop(Exception):
    """Ends a member's training early, keeping what it has learnt."""


class Supply(Protocol):
    def give(
        self, network: Network, held_out: np.ndarray | None, cluster: Cluster | None
    ) -> tuple[Any, Any, Any]:
        """x, y and the validation rows for `fit`. With a cluster, the rows are to lie on its workers."""


class Arrays(NamedTuple):
    x: np.ndarray
    y: np.ndarray

    def give(
        self, network: Network, held_out: np.ndarray | None, cluster: Cluster | None
    ) -> tuple[Any, Any, Any]:
        x, y, validation = self.x[:, : network.sizes[0]], self.y, None
        if held_out is not None:
            x, y, validation = x[~held_out], y[~held_out], (x[held_out], y[held_out])
        if cluster is None:
            return x, y, validation
        return ShardedRows.of_rows(cluster, as_rows(x, y, network.sizes[-1])), None, validation


def as_rows(x: np.ndarray, y: np.ndarray, outputs: int) -> Rows:
    """From `TableEncoding.targets`. With one output, the number of a class is its target."""
    return Rows(x, y[:, None].astype(np.float32) if y.ndim == 1 and outputs == 1 else y)


@dataclass
class Member:
    candidate: Candidate
    held_out: np.ndarray | None  # which rows it validates on, and doesn't learn from
    seed: int
    network: Network | None = None
    done: float = 0.0
    callbacks: Sequence[Callable[[Run], object]] = ()
    checkpoint_slot: CheckpointSlot | None = None

    @property
    def is_full_batch(self) -> bool:
        return self.candidate.solver in FULL_BATCH_NAMES

    @property
    def is_trained(self) -> bool:
        """To its end, and not just until a `Stop`."""
        history = self.network.history if self.network else History()
        return bool(history.stopped) or len(history.loss) == self.candidate.epochs

    def train(
        self,
        supply: Supply,
        shape: Shape,
        advance: Callable[[float], None],
        cluster: Cluster | None = None,
        **means: Any,
    ) -> Network:
        """`means` are the network's `threads` and `device`."""
        candidate = self.candidate
        self.network = network = Network(
            candidate.sizes(shape),
            candidate.activation,
            ("softmax" if shape.outputs > 1 else "sigmoid") if shape.classifies else "identity",
            candidate.loss or ("cross_entropy" if shape.classifies else "squared"),
            init="glorot_uniform",
            seed=self.seed,
            **means,
        )
        x, y, validation = supply.give(network, self.held_out, cluster if self.is_full_batch else None)
        options: dict[str, Any] = {name: getattr(candidate, name) for name in ("solver", "epochs", "dropout")}
        if validation is not None and candidate.solver != "br":  # which regularises itself
            options |= {
                "validation": validation,
                "patience": PATIENCE.get(candidate.solver, candidate.epochs),
            }
        if self.is_full_batch:
            options["l2"] = 0.0 if candidate.hidden else 1 / len(x)
        else:
            options |= {name: getattr(candidate, name) for name in ("batch", "rate", "weight_decay")}
            options |= {"betas": BETAS, "schedule": "one_cycle"}
        with suppress(Stop):
            network.fit(
                x,
                y,
                **options,
                callbacks=self.callbacks,
                on_progress=advance,
                checkpoint_slot=self.checkpoint_slot,
            )
        return network
