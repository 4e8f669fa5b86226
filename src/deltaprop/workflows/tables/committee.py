"""Training the members of a committee, several at once, and choosing which kinds to keep."""

import copy
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from deltaprop.engines.cpu.team import usable_cores
from deltaprop.maths.rules import FULL_BATCH_NAMES
from deltaprop.models.tables.encoding import TableEncoding
from deltaprop.models.tables.model import TableModel, fingerprints
from deltaprop.models.tables.schema import Examples
from deltaprop.network import Network
from deltaprop.training.full_batch import blas
from deltaprop.training.run import Run
from deltaprop.workflows.tables.candidates import Candidate, Shape

BETAS = (0.9, 0.95)
LONG_EPOCH = 4e9  # rows times weights: such a member trains alone on all cores, where Ctrl-C reaches it
PATIENCE = {"lm": 6, "scg": 50, "rprop": 50, "lbfgs": 50}  # the others run to their end
LEAST_GAIN = 0.998  # of the validation error, for one more kind of member


class Stop(Exception):
    """Ends a member's training early, keeping what it has learnt."""


@dataclass
class Member:
    candidate: Candidate
    held_out: np.ndarray | None  # which rows it validates on, and doesn't learn from
    seed: int
    network: Network | None = None
    done: float = 0.0
    callbacks: Sequence[Callable[[Run], object]] = ()


class Committee:
    """Encodes some examples, and trains networks on them."""

    def __init__(self, encoding: TableEncoding, examples: Examples) -> None:
        self.encoding, self._examples = encoding, examples
        self._x, self._y = encoding.encode(examples.raw), encoding.targets(examples.y)
        classes = encoding.schema.classes
        outputs = self._y.shape[1] if classes is None else len(classes) if len(classes) > 2 else 1
        self.shape = Shape(len(self._x), encoding.smooth_width, encoding.width, outputs, classes is not None)

    def train(self, members: Sequence[Member], on_progress: Callable[[], object] = lambda: None) -> None:
        """`on_progress` may be called from any thread, and may raise `Stop`."""
        if not members:
            return
        stopping = threading.Event()

        def work(member: Member, threads: int | None = 1) -> None:
            def advance(fraction: float) -> None:
                member.done = fraction
                if stopping.is_set():
                    raise Stop
                on_progress()

            if not stopping.is_set():
                self._fit(member, threads, advance)
            member.done = 1.0

        longest = max(
            each.candidate.weights(self.shape) ** (1 + (each.candidate.solver in ("lm", "br")))
            for each in members
        )
        if len(members) == 1 or longest * self.shape.rows > LONG_EPOCH:
            for member in members:
                work(member, None)
            return
        with blas().limit(limits=1), ThreadPoolExecutor(usable_cores()) as pool:
            try:
                list(pool.map(work, members))
            finally:
                stopping.set()

    def _fit(self, member: Member, threads: int | None, advance: Callable[[float], None]) -> None:
        candidate, shape = member.candidate, self.shape
        sizes, is_full_batch = candidate.sizes(shape), candidate.solver in FULL_BATCH_NAMES
        member.network = network = Network(
            sizes,
            candidate.activation,
            ("softmax" if shape.outputs > 1 else "sigmoid") if shape.classifies else "identity",
            candidate.loss or ("cross_entropy" if shape.classifies else "squared"),
            init="glorot_uniform",
            seed=member.seed,
            threads=threads,
        )
        x, y = self._x[:, : sizes[0]], self._y
        options: dict[str, Any] = {
            "solver": candidate.solver,
            "epochs": candidate.epochs,
            "on_progress": advance,
            "callbacks": member.callbacks,
        }
        if member.held_out is not None:
            if candidate.solver != "br":  # which regularises itself
                patience = PATIENCE.get(candidate.solver, candidate.epochs)
                options |= {"validation": (x[member.held_out], y[member.held_out]), "patience": patience}
            x, y = x[~member.held_out], y[~member.held_out]
        if is_full_batch:
            options |= {"l2": 0.0 if candidate.hidden else 1 / len(x), "dropout": candidate.dropout}
        else:
            options |= {
                name: getattr(candidate, name) for name in ("batch", "rate", "weight_decay", "dropout")
            }
            options |= {"betas": BETAS, "schedule": "one_cycle"}
        with suppress(Stop):
            network.fit(x, y, **options)
        network.threads = None

    def held_out_outputs(self, members: Sequence[Member]) -> np.ndarray:
        """For each row, the outputs of the member that held it out; NaN if none did."""
        outputs = np.full((self.shape.rows, self.shape.outputs), np.nan)
        for member in members:
            assert member.network is not None
            outputs[member.held_out] = member.network.forward(
                self._x[member.held_out, : member.network.sizes[0]]
            )
        return outputs

    def error(self, outputs: np.ndarray) -> float:
        """The mean squared error of quantities or probabilities: steadier than a count of mistakes."""
        y = self._y.reshape(len(self._y), -1)
        truth = np.eye(self.shape.outputs)[self._y] if self.shape.classifies and self.shape.outputs > 1 else y
        return float(np.nanmean((outputs - truth) ** 2))

    def best_kinds(self, members: Sequence[Member]) -> list[Member]:
        """The members of those candidates whose mean does best on the rows that each held out."""
        kinds = list(dict.fromkeys(member.candidate for member in members))
        if len(kinds) > 1:
            outputs = {
                kind: self.held_out_outputs([m for m in members if m.candidate == kind]) for kind in kinds
            }

            def error(chosen: Sequence[Candidate]) -> float:
                return self.error(np.mean([outputs[kind] for kind in chosen], axis=0)) / LEAST_GAIN ** len(
                    chosen
                )

            kinds = list(min((each for size in (1, 2, 3) for each in combinations(kinds, size)), key=error))
        return [member for member in members if member.candidate in kinds]

    def model(self, members: Sequence[Member]) -> TableModel:
        """Those without ramps get zero weights for them, so that all share one encoding."""
        networks = [member.network for member in members if member.network is not None]
        width = max(network.sizes[0] for network in networks)
        for network in networks:
            network.weights[0] = np.pad(network.weights[0], ((0, width - network.sizes[0]), (0, 0)))
        encoding = replace(self.encoding, features=self.encoding.features[:width])
        counts = Counter(member.candidate for member in members)
        kinds = [{"count": count, **kind.as_dict()} for kind, count in counts.items()]
        recipe = {"encoding": encoding.kind, "members": kinds}
        return TableModel(networks, encoding, encoding.schema.classes, recipe, None, self._fingerprints)

    def snapshot(self, member: Member) -> TableModel:
        """Of a member that is still training."""
        return self.model([replace(member, network=copy.deepcopy(member.network))])

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        return fingerprints(self._examples)
