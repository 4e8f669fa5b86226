"""Hands a program's calls to the driver, a short while at a time."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from deltaprop.engines.cpu.compiler.binding import Call
from deltaprop.engines.cpu.compiler.work_item import WORK_ITEM
from deltaprop.engines.cpu.driver import JOB, PART, SIGNAL_BYTES, compiled_driver
from deltaprop.engines.cpu.plan import Plan
from deltaprop.engines.cpu.thread_pool import ThreadCountTuner, give_way_address, together
from deltaprop.engines.interface import Steps

CYCLES_PER_CALL = 2**28  # at most a tenth of a second, so that Python can notice Ctrl-C
TRIAL_SHARE = 32  # a call that only tries out a number of threads is this many times shorter
FEWEST_TRIAL_PIECES = 4
SLOT_WORDS = 1024  # room for a call that is bound later; mostly for the constants of a user's formula

Entry: TypeAlias = Call | Callable[[Any], Call]  # the second kind waits for the user's data


class Phase(NamedTuple):
    by_rows: bool
    entries: list[list[Entry]]  # for each share


class Runner:
    def __init__(self, plan: Plan, phases: Sequence[Phase]) -> None:
        self._shares, self._phases = plan.shares, phases  # which keep the buffers alive
        self._slots: list[tuple[int, Callable[[Any], Call]]] = []
        self._bound: list[Call] = []
        words: list[int] = []
        parts = []
        for phase in phases:
            for entries in phase.entries:
                start = len(words)
                for entry in entries:
                    if not isinstance(entry, Call):
                        self._slots.append((len(words), entry))
                    words += entry.words if isinstance(entry, Call) else [0] * SLOT_WORDS
                parts.append((phase.by_rows, 8 * start, 8 * len(words)))
        self._words, self._parts = np.array(words, np.int64), np.array(parts, PART)
        for name in ("calls", "end"):
            self._parts[name] += self._words.ctypes.data
        self._tasks = np.zeros(plan.shares, WORK_ITEM)
        self._signals = np.zeros((plan.shares + 1) * SIGNAL_BYTES // 8, np.int64)
        self._pieces = max(1, CYCLES_PER_CALL >> plan.effort)
        # Long pieces always gain from threads, since they seldom wait.
        self._pacer = ThreadCountTuner(plan.shares, tries=self._pieces >= TRIAL_SHARE * FEWEST_TRIAL_PIECES)
        addresses = (array.ctypes.data for array in (self._parts, self._tasks, self._signals))
        self._fixed = plan.capacity, plan.shares, plan.row_shares, len(phases), self._pieces, *addresses
        self._job = np.zeros(1, JOB)
        self._address, self._drive = self._job.ctypes.data, compiled_driver()

    def use(self, data: Any) -> None:
        """Binds the calls that read the user's data."""
        self._bound = [entry(data) for _, entry in self._slots]
        for (start, _), call in zip(self._slots, self._bound, strict=True):
            self._words[start : start + SLOT_WORDS][: len(call.words)] = call.words
            self._words[start + 1] = SLOT_WORDS

    def let_go(self) -> None:
        self._bound = []

    def rewind(self) -> None:
        self._job["next_step"] = 0

    @property
    def steps_taken(self) -> int:
        """In the latest `run` since `rewind`, even one that was interrupted."""
        return int(self._job["next_step"][0])

    def prepare(self, steps: Steps, earlier_steps: int = 0) -> tuple[Callable[[int], None], np.ndarray]:
        """A thread's work, and the sums that it adds to. The arrays of `steps` must stay alive."""
        sums = np.zeros((self._shares, 2, len(steps.stops)))
        order, stops, factors = (array.ctypes.data for array in steps)
        given = order, len(steps.order), stops, len(steps.stops), factors, sums.ctypes.data, earlier_steps
        self._job[0] = *self._fixed, give_way_address(), *given, 0, 0, 0, 0
        drive, address = self._drive, self._address
        return lambda thread: drive(thread, address), sums

    def run(self, steps: Steps, earlier_steps: int = 0) -> np.ndarray:
        """Two rows with a column for each step: its summed loss, and its squared weights."""
        work, sums = self.prepare(steps, earlier_steps)
        while True:
            self._signals.fill(0)
            threads, is_trial = self._pacer.choose()
            self._job["pieces"] = self._pieces // TRIAL_SHARE if is_trial else self._pieces
            started = time.perf_counter()
            together(work, threads)
            rows = int(self._job["next_position"][0] - self._job["position"][0])
            self._pacer.record(threads, (time.perf_counter() - started) / max(1, rows))
            if self.steps_taken == len(steps.stops):
                return sums[0] if self._shares == 1 else sums.sum(axis=0)
            self._job["position"], self._job["step"] = self._job["next_position"], self._job["next_step"]
