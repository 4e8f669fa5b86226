"""Threads for compiled code that has released the GIL."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

FIRST_WAIT, LONGEST_WAIT = 0.02, 0.3  # seconds between trials
ALONE_MUST_GAIN = 1.1  # a short trial is a rough guide, so the team keeps the benefit of the doubt


@cache
def give_way_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "deltaprop")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads


class ThreadCountTuner:
    """Chooses between all threads and one, by trying the other now and then. Results are the same.

    Short steps wait on messages between cores, which take ten times longer between some cores than
    between others. A virtual machine's cores may even move while it runs.
    """

    def __init__(self, threads: int, tries: bool) -> None:
        self._threads, self._tries = threads, tries and threads > 1
        self._paces: dict[int, float] = {}
        self._next_trial, self._wait, self._verdict = 0.0, FIRST_WAIT, False

    def choose(self) -> tuple[int, bool]:
        """How many threads, and whether only for a short trial."""
        if not self._tries:
            return self._threads, False
        if len(self._paces) < 2:  # one thread first, so that the cold start doesn't count against the team
            self._next_trial = time.perf_counter() + self._wait
            return self._threads if self._paces else 1, True
        alone_is_better = self._paces[1] * ALONE_MUST_GAIN < self._paces[self._threads]
        is_trial = time.perf_counter() > self._next_trial
        if is_trial:  # ever rarer, for as long as the verdict stands
            self._wait = min(2 * self._wait, LONGEST_WAIT) if alone_is_better == self._verdict else FIRST_WAIT
            self._next_trial, self._verdict = time.perf_counter() + self._wait, alone_is_better
        return 1 if alone_is_better != is_trial else self._threads, is_trial

    def record(self, threads: int, seconds_per_row: float) -> None:
        self._paces[threads] = seconds_per_row


def together(work: Callable[[int], None], threads: int) -> None:
    """Calls work(0) here and work(1), work(2), ... on other threads, or here if those are busy."""
    if threads == 1:
        return work(0)
    helpers = []
    try:
        helpers += [_pool().submit(work, thread) for thread in range(1, threads)]
        work(0)
        for thread, helper in enumerate(helpers, 1):
            if helper.cancel():
                work(thread)
            else:
                helper.result()
    except BaseException:
        wait([helper for helper in helpers if not helper.cancel()])  # they still use the buffers
        raise
