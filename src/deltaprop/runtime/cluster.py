"""This module runs work on a Dask cluster.

Dask does the scheduling and the sending. This adds clear errors, and sends lost data again. Dask is an
optional dependency, so it is imported where it is used.
"""

import queue
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from deltaprop.errors import ClusterError, SettingError
from deltaprop.language import keeping_language, tr
from deltaprop.version import __version__

if TYPE_CHECKING:
    import distributed

CONNECT_SECONDS = 5
WORKER_SECONDS = 60  # A cluster that has no worker for so long is given up.
POLL_SECONDS = 0.25
MAX_LOSSES = 10  # A task's data is sent again at most this many times.

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class RemoteValue:
    """This is a value that stays on a worker. If it came from this machine, `make` can send it again."""

    future: "distributed.Future" = None
    make: Callable[[], object] | None = None


def results_in_order(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Yields each item's result in order, while at most `ahead` later items are being worked on."""
    waiting: deque[Future[Result]] = deque()
    for item in items:
        waiting.append(submit(item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class Cluster:
    """This is a connection to a scheduler whose workers all have this release of deltaprop."""

    def __init__(self, client: "distributed.Client") -> None:
        self.client = client
        self._wait_for_a_worker()
        self.slots: int = sum(client.nthreads().values())  # This many tasks can run at once.
        versions = client.run(lambda: import_module("deltaprop").__version__, on_error="return")
        for worker, version in versions.items():
            if version != __version__:
                raise ClusterError(
                    tr(
                        "The worker {worker} lacks deltaprop {version}: install it there.",
                        worker=worker,
                        version=__version__,
                    )
                )

    def run(
        self,
        tasks: Sequence[tuple[Callable[[Any], Result], RemoteValue]],
        poll: Callable[[], object] = lambda: None,
    ) -> Iterator[tuple[int, Result]]:
        """Calls each task's function on its value, and yields the task's position and its result as it ends.

        `poll` is called several times a second meanwhile.
        """
        ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        running: dict[distributed.Future, int] = {}
        unsent = list(range(len(tasks)))
        losses = [0] * len(tasks)
        while unsent or running:
            position = None
            try:
                if unsent:
                    position = unsent.pop(0)
                    function, value = tasks[position]
                    future = self.client.submit(
                        keeping_language(function), self._on_a_worker(value), pure=False
                    )
                    running[future] = position
                    future.add_done_callback(ended.put)
                    continue
                future = ended.get(timeout=POLL_SECONDS)
                position = running.pop(future)
                result = future.result()
            except queue.Empty:
                self._wait_for_a_worker()
            except (
                CancelledError,
                OSError,
            ):  # The task's data was on a worker that died, or on its way there.
                if position is None or losses[position] == MAX_LOSSES or self.client.status != "running":
                    raise
                losses[position] += 1
                unsent.append(position)
                time.sleep(POLL_SECONDS)  # This gives the scheduler time to learn of the loss.
            else:
                yield position, result
            poll()

    def map(self, function: Callable[[Any], Result], items: Iterable[object]) -> Iterator[Result]:
        """Yields the function's result for each item, in order."""
        return results_in_order(lambda item: self.start(function, item).future, items, 2 * self.slots)

    def start(self, function: Callable[[Any], object], item: object) -> RemoteValue:
        """Starts the function on an item, which may be a delayed value.

        After a loss, Dask repeats it by itself.
        """
        from dask import is_dask_collection

        argument = self.client.compute(item) if is_dask_collection(item) else item
        # Dask warns of every large task.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return RemoteValue(self.client.submit(keeping_language(function), argument, pure=False))

    def _on_a_worker(self, value: RemoteValue) -> "distributed.Future":
        """Returns the value's future, after sending the value if no worker has it."""
        if value.make is not None and (value.future is None or value.future.status != "finished"):
            self._wait_for_a_worker()
            (value.future,) = self.client.scatter([value.make()], hash=False)
        return value.future

    def _wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + WORKER_SECONDS
        while not self.client.nthreads():
            if time.monotonic() > deadline:
                address = self.client.scheduler.address
                raise ClusterError(
                    tr(
                        "The cluster has no workers: start some with 'dask worker {address}'.",
                        address=address,
                    )
                )
            time.sleep(POLL_SECONDS)


@contextmanager
def connect(scheduler: object) -> Iterator[Cluster | None]:
    """Connects to a scheduler's address, or uses a client and leaves it open. None gives no cluster."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise SettingError(
            tr('A cluster needs Dask: run pip install "dask[dataframe,distributed]".')
        ) from None

    address = getattr(getattr(scheduler, "scheduler", None), "address", scheduler)
    is_own_client = not isinstance(scheduler, Client)
    client: Client = scheduler
    try:
        if is_own_client:
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise ClusterError(
            tr(
                "No Dask scheduler answers at {address}: start one with 'dask scheduler', "
                "and give its address, which is like tcp://HOST:8786.",
                address=address,
            )
        ) from None
    try:
        yield Cluster(client)
    except KilledWorker:
        raise ClusterError(
            tr("Worker after worker died on one task: give the workers more memory.")
        ) from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise ClusterError(
            tr("The cluster at {address} was lost: start it, and then this run, again.", address=address)
        ) from None
    finally:
        if is_own_client:
            client.close()
