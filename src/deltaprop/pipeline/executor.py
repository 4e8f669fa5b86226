"""The executor decides where members train: one after another, one on each core, or one on each worker."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from deltaprop.language import keeping_language
from deltaprop.network import Network
from deltaprop.pipeline.checkpoint import Checkpoint
from deltaprop.pipeline.encoded_rows import EncodedRows, ValidatedRows
from deltaprop.pipeline.member import Member, StopTraining
from deltaprop.runtime.cluster import POLL_SECONDS, Cluster, RemoteValue
from deltaprop.runtime.cores import visible_cores
from deltaprop.training.full_batch import blas
from deltaprop.training.resuming import finished_state

# A member whose rows times weights exceed this trains alone on all cores, where Ctrl-C reaches it quickly.
LONG_EPOCH = 4e9
# If an epoch is shorter than this, Python's work after it takes most of the time.
SHORT_EPOCH = 2e6


@dataclass(frozen=True)
class Resources:
    """This is what a job may use besides this machine's processor and memory."""

    device: str = "cpu"
    cluster: Cluster | None = None
    checkpoint: Checkpoint | None = None


class Executor:
    """This trains members on one set of rows."""

    def __init__(self, encoded: EncodedRows, resources: Resources) -> None:
        self._encoded = encoded
        self._resources = resources
        # They are sent to a cluster once, on first use.
        self._remote_encoded = RemoteValue(make=lambda: encoded)

    def train(
        self,
        members: Sequence[Member],
        on_progress: Callable[[], object] = lambda: None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> None:
        """Trains the members.

        Args:
            members: The members to train.
            on_progress: This may be called from any thread, and may raise `StopTraining`.
            meanwhile: Other work, which this thread does while others train, or else afterwards.
        """
        resources = self._resources
        if resources.checkpoint is not None:
            for member in members:
                member.checkpoint_slot = resources.checkpoint.next_slot()

        can_run_together = len(members) > 1 and isinstance(self._encoded, ValidatedRows)
        long_members = [member for member in members if self._work_of_epoch(member) > LONG_EPOCH]
        # A long full-batch member gains more from sharing out its rows than from having a worker to itself.
        shares_out_rows = any(member.recipe.is_full_batch for member in long_members)
        if can_run_together and resources.cluster is not None and not shares_out_rows:
            self._train_on_workers(resources.cluster, members, on_progress)
            meanwhile()
        elif can_run_together and not long_members and resources.device == "cpu":
            self._train_on_threads(members, on_progress, meanwhile)
        else:
            for member in members:
                uses_cluster = member.recipe.is_full_batch and not _is_finished(member)
                self._train_here(member, on_progress, None, resources.cluster if uses_cluster else None)
            meanwhile()

    def _work_of_epoch(self, member: Member) -> int:
        weights = member.recipe.count_weights(self._encoded.shape)
        work_per_row = weights**2 if member.recipe.solver in ("lm", "br") else weights
        return work_per_row * self._encoded.shape.row_count

    def _is_mostly_python(self, member: Member) -> bool:
        """Only one thread at a time runs Python, so two such members would slow each other down."""
        pauses_each_epoch = member.recipe.is_full_batch or (member.fold is not None and member.validates)
        return pauses_each_epoch and self._work_of_epoch(member) < SHORT_EPOCH

    def _train_here(
        self,
        member: Member,
        on_progress: Callable[[], object],
        threads: int | None,
        cluster: Cluster | None = None,
    ) -> None:
        def record_progress(fraction: float) -> None:
            member.progress = fraction
            on_progress()

        member.network.threads = threads
        member.network.device = self._resources.device
        member.train(self._encoded.fit_data(member, cluster), record_progress)
        if member.is_trained:  # It may have stopped early by itself.
            member.progress = 1.0

    def _train_on_threads(
        self, members: Sequence[Member], on_progress: Callable[[], object], meanwhile: Callable[[], object]
    ) -> None:
        """Gives each member one core. After an error or Ctrl-C, the others stop as soon as they can."""
        is_over = threading.Event()
        cores = visible_cores()
        own_members = [member for member in members if self._is_mostly_python(member)]
        other_members = [member for member in members if not self._is_mostly_python(member)]
        # This thread takes one of the cores until its own work is done, unless there is only one.
        free_cores = threading.Semaphore(max(1, cores - 1))

        def stop_or_report() -> None:
            if is_over.is_set():
                raise StopTraining
            on_progress()

        def train(member: Member) -> None:
            with free_cores:
                try:
                    if not is_over.is_set():
                        self._train_here(member, stop_or_report, threads=1)
                except BaseException:
                    is_over.set()
                    raise

        with blas().limit(limits=1), ThreadPoolExecutor(cores) as pool:
            try:
                results = pool.map(keeping_language(train), other_members)
                for member in own_members:
                    self._train_here(member, stop_or_report, threads=1)
                meanwhile()
                free_cores.release()
                list(results)
            finally:
                is_over.set()

    def _train_on_workers(
        self, cluster: Cluster, members: Sequence[Member], on_progress: Callable[[], object]
    ) -> None:
        """Gives each member one worker.

        After `StopTraining`, they still come back with what they have learnt.
        """
        from distributed import Event  # Dask is optional.

        for member in filter(_is_finished, members):  # This only takes their weights from the checkpoint.
            self._train_here(member, on_progress, threads=1)
        unfinished = [member for member in members if not member.progress]
        stop_event = Event(client=cluster.client)
        is_stopping = False

        def poll() -> None:
            nonlocal is_stopping
            try:
                on_progress()
            except StopTraining:
                if not is_stopping:  # Setting the event is a message to the scheduler, so it is done once.
                    stop_event.set()
                is_stopping = True

        tasks = []
        for member in unfinished:
            sendable = replace(member, callbacks=[], checkpoint_slot=None)
            tasks.append(
                (
                    partial(_train_on_worker, sendable, self._resources.device, stop_event.name),
                    self._remote_encoded,
                )
            )
        try:
            for position, network in cluster.run(tasks, poll):
                member = unfinished[position]
                member.network = network
                member.progress = 1.0
                if member.checkpoint_slot is not None:
                    member.checkpoint_slot.write(finished_state(network.parameters, network.history))
        except (KeyboardInterrupt, ValueError):
            stop_event.set()
            raise


def _is_finished(member: Member) -> bool:
    """Returns whether the checkpoint holds the member's final weights."""
    return member.checkpoint_slot is not None and "finished" in member.checkpoint_slot.read()


def _train_on_worker(member: Member, device: str, stop_event_name: str, encoded: EncodedRows) -> Network:
    from distributed import Event, get_worker  # Dask is optional.

    last_check = time.monotonic()

    def stop_if_asked(fraction: float) -> None:
        nonlocal last_check
        if time.monotonic() > last_check + 2 * POLL_SECONDS:
            last_check = time.monotonic()
            if Event(stop_event_name, get_worker().client).is_set():
                raise StopTraining

    member.network.threads = 1
    member.network.device = device
    with blas().limit(limits=1):
        member.train(encoded.fit_data(member, None), stop_if_asked)
    member.network.device = "cpu"
    return member.network
