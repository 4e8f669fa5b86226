"""Where a committee's members train: one at a time, one on each core, or one on each worker of a cluster."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from deltaprop.network import Network
from deltaprop.runtime.cluster import POLL_SECONDS, Cluster, RemoteValue
from deltaprop.runtime.cores import usable_cores
from deltaprop.training.full_batch import blas
from deltaprop.training.resuming import finished_state
from deltaprop.workflows.means import Means
from deltaprop.workflows.tables.candidates import Shape
from deltaprop.workflows.tables.members import Arrays, Member, Stop, Supply

LONG_EPOCH = 4e9  # rows times weights: such a member trains alone on all cores, where Ctrl-C reaches it


class Team:
    def __init__(self, supply: Supply, shape: Shape, means: Means) -> None:
        self._supply, self._shape, self._means = supply, shape, means
        self._held = RemoteValue(make=lambda: supply)

    def train(self, members: Sequence[Member], on_progress: Callable[[], object] = lambda: None) -> None:
        """`on_progress` may be called from any thread, and may raise `Stop`."""
        stopping, means = threading.Event(), self._means
        for member in members:
            member.checkpoint_slot = means.checkpoint_slot()

        def work(member: Member, threads: int | None = 1, cluster: Cluster | None = None) -> None:
            def advance(fraction: float) -> None:
                member.done = fraction
                if stopping.is_set():
                    raise Stop
                on_progress()

            if not stopping.is_set():
                member.train(
                    self._supply, self._shape, advance, cluster, threads=threads, device=means.device
                )
                member.done = 1.0

        long = [member for member in members if self._is_long(member)]
        is_alone = len(members) == 1 or not isinstance(self._supply, Arrays)
        if means.cluster and not is_alone and not any(member.is_full_batch for member in long):
            for member in filter(_is_finished, members):
                work(member)
            self._send(means.cluster, [member for member in members if not member.done], on_progress)
        elif is_alone or long or means.device != "cpu":
            for member in members:
                work(member, None, None if _is_finished(member) else means.cluster)
        elif members:
            with blas().limit(limits=1), ThreadPoolExecutor(usable_cores()) as pool:
                try:
                    list(pool.map(work, members))
                finally:
                    stopping.set()

    def _is_long(self, member: Member) -> bool:
        power = 1 + (member.candidate.solver in ("lm", "br"))
        return bool(member.candidate.weights(self._shape) ** power * self._shape.rows > LONG_EPOCH)

    def _send(self, cluster: Cluster, members: list[Member], on_progress: Callable[[], object]) -> None:
        """After `Stop`, they still come back, with what they have learnt."""
        from distributed import Event

        stopping, is_stopped = Event(client=cluster.client), False

        def stop() -> None:
            nonlocal is_stopped
            if not is_stopped:
                stopping.set()
                is_stopped = True

        def poll() -> None:
            try:
                on_progress()
            except Stop:
                stop()

        bare = [replace(member, callbacks=(), checkpoint_slot=None) for member in members]
        tasks = [partial(_on_worker, each, self._shape, self._means.device, stopping.name) for each in bare]
        try:
            for at, network in cluster.run([(task, self._held) for task in tasks], poll):
                members[at].network, members[at].done = network, 1.0
                if checkpoint_slot := members[at].checkpoint_slot:
                    checkpoint_slot.write(finished_state(network.parameters, network.history))
        except (KeyboardInterrupt, ValueError):
            stop()
            raise


def _is_finished(member: Member) -> bool:
    return member.checkpoint_slot is not None and "finished" in member.checkpoint_slot.read()


def _on_worker(member: Member, shape: Shape, device: str, event: Any, supply: Supply) -> Network:
    from distributed import Event, get_worker

    asked = time.monotonic()

    def advance(fraction: float) -> None:
        nonlocal asked
        if time.monotonic() > asked + 2 * POLL_SECONDS:
            worker, asked = get_worker(), time.monotonic()
            if Event(event, worker.client).is_set():
                raise Stop

    with blas().limit(limits=1):
        network = member.train(supply, shape, advance, threads=1, device=device)
    network.device = "cpu"
    return network
