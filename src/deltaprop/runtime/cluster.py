"""Work on a Dask cluster. Dask schedules and sends; this adds clear errors, and sending lost data again."""

import queue
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from deltaprop.errors import ClusterError, SettingError
from deltaprop.version import __version__

CONNECT_SECONDS, WORKER_SECONDS, POLL_SECONDS = 5, 60, 0.25
MOST_LOSSES = 10  # of one task's data


@dataclass
class RemoteValue:
    """Something that stays on a worker. If it came from here, `make` can send it again."""

    future: Any = None
    make: Callable[[], Any] | None = None


def in_order(submit: Callable[[Any], Any], items: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The results of futures, of which only so many exist at a time."""
    waiting: deque[Any] = deque()
    for item in items:
        waiting.append(submit(item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._await_a_worker()
        self.slots = sum(client.nthreads().values())
        found = client.run(lambda: import_module("deltaprop").__version__, on_error="return")
        for worker, version in found.items():
            if version != __version__:
                raise ClusterError(f"The worker {worker} lacks deltaprop {__version__}: install it there.")

    def _await_a_worker(self) -> None:
        deadline = time.monotonic() + WORKER_SECONDS
        while not self.client.nthreads():
            if time.monotonic() > deadline:
                address = self.client.scheduler.address
                raise ClusterError(f"The cluster has no workers: start some with 'dask worker {address}'.")
            time.sleep(POLL_SECONDS)

    def _there(self, held: RemoteValue) -> Any:
        if held.make is not None and (held.future is None or held.future.status != "finished"):
            self._await_a_worker()
            (held.future,) = self.client.scatter([held.make()], hash=False)
        return held.future

    def run(
        self,
        tasks: Sequence[tuple[Callable[[Any], Any], RemoteValue]],
        poll: Callable[[], object] = lambda: None,
    ) -> Iterator[tuple[int, Any]]:
        """Each function's position and its result on what is held, as they end."""
        ended, running = queue.SimpleQueue[Any](), dict[Any, int]()
        unsent, tries = list(range(len(tasks))), [0] * len(tasks)
        while unsent or running:
            at = None
            try:
                if unsent:
                    function, held = tasks[at := unsent.pop(0)]
                    future = self.client.submit(function, self._there(held), pure=False)
                    running[future] = at
                    future.add_done_callback(ended.put)
                    continue
                future = ended.get(timeout=POLL_SECONDS)
                at = running.pop(future)
                result = future.result()
            except queue.Empty:
                self._await_a_worker()
            except (CancelledError, OSError):  # its data went with a worker, or was on its way to one
                if at is None or tries[at] == MOST_LOSSES or self.client.status != "running":
                    raise
                tries[at] += 1
                unsent.append(at)
                time.sleep(POLL_SECONDS)  # for the news of the loss to arrive
            else:
                yield at, result
            poll()

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """In order. An item may be one of Dask's delayed values."""
        return in_order(lambda item: self.start(function, item).future, items, 2 * self.slots)

    def start(self, function: Callable[[Any], Any], item: Any) -> RemoteValue:
        """The scheduler keeps the task, and so can repeat it by itself."""
        from dask import is_dask_collection

        given = self.client.compute(item) if is_dask_collection(item) else item
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a large task
            return RemoteValue(self.client.submit(function, given, pure=False))


@contextmanager
def connected(scheduler: Any) -> Iterator[Cluster | None]:
    """`scheduler` is an address, a client, which stays open, or None."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise SettingError('A cluster needs Dask: run pip install "deltaprop[dask]".') from None
    client, address = scheduler, getattr(getattr(scheduler, "scheduler", None), "address", scheduler)
    try:
        if not isinstance(scheduler, Client):
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise ClusterError(
            f"No Dask scheduler answers at {address}: start one with 'dask scheduler', and give its address, "
            "which is like tcp://HOST:8786."
        ) from None
    try:
        yield Cluster(client)
    except KilledWorker:
        raise ClusterError("Worker after worker died on one task: give the workers more memory.") from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise ClusterError(
            f"The cluster at {address} was lost: start it, and then this run, again."
        ) from None
    finally:
        if client is not scheduler:
            client.close()
