"""A runner hands a program's calls to the driver, for a short while at a time."""

import ctypes
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from deltaprop.engines.cpu.compiler.binding import LENGTH_WORD, Call
from deltaprop.engines.cpu.compiler.work_item import WORD_BYTES, WORK_ITEM
from deltaprop.engines.cpu.driver import CALL_LIST, COUNTER_BYTES, JOB, SUM_COUNT, drive
from deltaprop.engines.cpu.plan import Plan
from deltaprop.engines.cpu.thread_pool import ThreadCountTuner, together, yield_function_address
from deltaprop.engines.cpu.user_arrays import UserArrays
from deltaprop.engines.interface import Steps

CYCLES_PER_CALL = 2**28  # That is at most a tenth of a second, so Python can notice Ctrl-C.
TRIALS_PER_CALL = 32  # A call that only tries out a number of threads is this many times shorter.
MIN_TRIAL_CHUNKS = 4
# A late call gets this much room. Most of it is for the constants of a user's formula.
LATE_CALL_WORDS = 1024

# A late call reads the user's arrays, so it is bound only when they are known.
LateCall: TypeAlias = Callable[[UserArrays], Call]
Entry: TypeAlias = Call | LateCall

_NO_BYTES = ctypes.c_char * 0


def _address_of(array: np.ndarray) -> int:
    """Returns the address of a contiguous, writeable array. `array.ctypes.data` takes twice as long."""
    return ctypes.addressof(_NO_BYTES.from_buffer(array.data))


class Phase(NamedTuple):
    """A phase is a part of a step that the shares do at the same time, without waiting for each other."""

    by_rows: bool  # If so, each share takes some of the chunk's rows. If not, each sees all of them.
    entries: list[list[Entry]]  # There is a list for each share.


class Runner:
    """A runner holds the records that the driver reads. It is for one caller at a time."""

    def __init__(self, plan: Plan, phases: Sequence[Phase]) -> None:
        self._shares = plan.shares
        self._phases = phases  # Their calls keep the buffers alive.
        self._late_calls: list[tuple[int, LateCall]] = []  # Each comes with its position in the words.
        self._bound_late_calls: list[Call] = []  # They keep the user's arrays alive.
        self._words, self._call_lists = self._pack_calls(phases)
        self._work_items = np.zeros(plan.shares, WORK_ITEM)
        self._counters = np.zeros((plan.shares + 1) * COUNTER_BYTES // WORD_BYTES, np.int64)

        self._chunks_per_call = max(1, CYCLES_PER_CALL >> plan.log2_chunk_cycles)
        # Long chunks always gain from threads, since they seldom wait.
        has_short_chunks = self._chunks_per_call >= TRIALS_PER_CALL * MIN_TRIAL_CHUNKS
        self._tuner = ThreadCountTuner(plan.shares, runs_trials=has_short_chunks)

        memory = np.zeros(1, JOB)
        self._job_address = memory.ctypes.data
        self._job = job = memory[0]  # This record is a view of that memory.
        job["capacity"] = plan.capacity
        job["shares"] = plan.shares
        job["row_shares"] = plan.row_shares
        job["phases"] = len(phases)
        job["max_chunks"] = self._chunks_per_call
        job["call_lists"] = self._call_lists.ctypes.data
        job["work_items"] = self._work_items.ctypes.data
        job["counters"] = self._counters.ctypes.data
        job["yield_function"] = yield_function_address()
        self._drive = drive.variant(int, int)

    def _pack_calls(self, phases: Sequence[Phase]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the words of all calls in one array, and a CALL_LIST for each phase and share."""
        words: list[int] = []
        offsets = []
        for phase in phases:
            for entries in phase.entries:
                start = len(words)
                for entry in entries:
                    if isinstance(entry, Call):
                        words += entry.words
                    else:
                        self._late_calls.append((len(words), entry))
                        words += [0] * LATE_CALL_WORDS
                offsets.append((phase.by_rows, WORD_BYTES * start, WORD_BYTES * len(words)))
        packed = np.array(words, np.int64)
        call_lists = np.array(offsets, CALL_LIST)
        call_lists["start"] += packed.ctypes.data
        call_lists["end"] += packed.ctypes.data
        return packed, call_lists

    def bind_arrays(self, arrays: UserArrays) -> None:
        """Binds the late calls to the user's arrays."""
        self._bound_late_calls = [late_call(arrays) for _, late_call in self._late_calls]
        for (start, _), call in zip(self._late_calls, self._bound_late_calls, strict=True):
            room = self._words[start : start + LATE_CALL_WORDS]
            room[: len(call.words)] = call.words
            room[LENGTH_WORD] = LATE_CALL_WORDS  # The next call comes after all of the room.

    def release_arrays(self) -> None:
        """Forgets the user's arrays, so that they can be freed."""
        self._bound_late_calls = []

    def reset_steps_taken(self) -> None:
        self._job["next_step"] = 0

    @property
    def steps_taken(self) -> int:
        """Returns how many steps the latest `run` took, even if it was interrupted."""
        return int(self._job["next_step"])

    def prepare(self, steps: Steps, earlier_steps: int = 0) -> tuple[Callable[[int], object], np.ndarray]:
        """Returns the function that each thread calls with its number, and the sums that it adds to.

        The caller must keep the arrays of `steps` alive.
        """
        sums = np.zeros((self._shares, SUM_COUNT, len(steps.stops)))
        job = self._job
        job["order"] = _address_of(steps.order)
        job["order_length"] = len(steps.order)
        job["stops"] = _address_of(steps.stops)
        job["steps"] = len(steps.stops)
        job["factors"] = _address_of(steps.factors)
        job["sums"] = _address_of(sums)
        job["earlier_steps"] = earlier_steps
        job["position"] = job["next_position"] = 0
        job["step"] = job["next_step"] = 0
        run_job = self._drive
        job_address = self._job_address
        return lambda thread: run_job(thread, job_address), sums

    def run(self, steps: Steps, earlier_steps: int = 0) -> np.ndarray:
        """Takes the steps. Returns a row of their summed losses, and a row of their squared weights."""
        work, sums = self.prepare(steps, earlier_steps)
        job = self._job
        while True:
            self._counters.fill(0)
            threads, is_trial = self._tuner.choose()
            job["max_chunks"] = (
                self._chunks_per_call // TRIALS_PER_CALL if is_trial else self._chunks_per_call
            )
            started = time.perf_counter()
            together(work, threads)
            rows = int(job["next_position"] - job["position"])
            self._tuner.record(threads, (time.perf_counter() - started) / max(1, rows))
            if self.steps_taken == len(steps.stops):
                return sums[0] if self._shares == 1 else sums.sum(axis=0)
            job["position"] = job["next_position"]
            job["step"] = job["next_step"]
