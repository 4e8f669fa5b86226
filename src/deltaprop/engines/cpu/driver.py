"""The driver is the loop over steps, compiled by Numba.

It only calls kernels, so one copy of it serves every network.

A step's rows come in chunks that fit the buffers. Each chunk goes through the program's phases, and
each phase is cut into shares. All threads run `drive`. A thread does its own share, and then steals
any share that nobody has begun. So nobody waits for a thread that the system hasn't scheduled.
A share's result doesn't depend on which thread computes it.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import carray, types
from numba.extending import register_jitable

from deltaprop.arithmetic import ceil_div
from deltaprop.engines.cpu.compiler.cache import compiled
from deltaprop.engines.cpu.compiler.work_item import WORD_BYTES, WORK_ITEM
from deltaprop.engines.cpu.intrinsics import (
    FLUSH_DENORMALS,
    atomic_add,
    atomic_max,
    atomic_read,
    call_c_function,
    invoke,
    pause,
    pointer_to,
    set_denormal_mode,
)
from deltaprop.engines.cpu.plan import ROW_GROUP
from deltaprop.engines.interface import FACTORS

register_jitable(error_model="numpy")(ceil_div)  # This lets Numba compile calls of the plain function.

_JOB_FIELDS = (
    # These sizes come from the plan and the program.
    "capacity",
    "shares",
    "row_shares",
    "phases",
    "max_chunks",  # The driver returns to Python after this many chunks.
    # These are addresses.
    "call_lists",  # There is a CALL_LIST for each phase and share.
    "work_items",  # There is a WORK_ITEM for each share.
    "counters",  # Each share has a counter for claiming it. One more counts the finished shares.
    "yield_function",  # This C function lets another thread have the core.
    # These describe the `Steps` to take. The arrays are given by their addresses.
    "order",
    "order_length",
    "stops",
    "steps",
    "factors",
    "sums",  # sums[share, LOSS or SQUARES, step] receives the results.
    "earlier_steps",
    # The driver starts at this position in `order`, and at this step.
    "position",
    "step",
    # The driver reports here how far it came.
    "next_position",
    "next_step",
)
JOB = np.dtype([(name, np.int64) for name in _JOB_FIELDS])
# A call list holds the calls of one share of one phase. They lie between two addresses.
CALL_LIST = np.dtype([("by_rows", np.int64), ("start", np.int64), ("end", np.int64)])

LOSS = 0
SQUARES = 1
SUM_COUNT = 2

COUNTER_BYTES = 128  # Each counter has cache lines of its own.
FACTOR_BYTES = WORD_BYTES * len(FACTORS)
WORK_ITEM_BYTES = WORK_ITEM.itemsize
# Reading another thread's counter takes its cache line away, so a thread first waits for a while.
SPINS_BEFORE_STEALING = 100
SPINS_BEFORE_YIELDING = 200


def drive(thread: int, job_address: int) -> None:
    """Runs a JOB. It takes an address, because Numba would spend microseconds on unpacking arrays."""
    job = carray(pointer_to(job_address), 1, JOB)[0]
    shares = job.shares
    position = job.position
    step = job.step
    call_lists = carray(pointer_to(job.call_lists), (job.phases, shares), CALL_LIST)
    work_items = carray(pointer_to(job.work_items), shares, WORK_ITEM)
    stops = carray(pointer_to(job.stops), job.steps, np.int64)
    sums = carray(pointer_to(job.sums), (shares, SUM_COUNT, job.steps), np.float64)
    finished_counter = job.counters + shares * COUNTER_BYTES

    # Numba copies these three functions into the places that call them.

    def claim(share: int, turn: int) -> bool:
        """Tells whether this thread is the first to ask for the share in this turn."""
        if shares == 1:
            return True
        counter = job.counters + share * COUNTER_BYTES
        return atomic_read(counter) < turn and atomic_max(counter, turn) < turn

    def describe_chunk(share: int, step: int, position: int, ends_step: bool) -> None:
        """Fills in the fields of a share's work item that are the same for all shares."""
        work = work_items[share]
        step_start = stops[step - 1] if step > 0 else 0
        work.ends_step = ends_step
        work.earlier_rows = position - step_start
        work.order = job.order + position * WORD_BYTES
        work.order_length = job.order_length - position
        work.step = job.earlier_steps + step
        work.factors = job.factors + step * FACTOR_BYTES

    def run_share(phase: int, share: int, step: int, rows: int, rows_per_share: int) -> None:
        """Runs the calls of one share of a phase, and adds its results to the step's sums."""
        call_list = call_lists[phase, share]
        work = work_items[share]
        work.first = min(share * rows_per_share, rows) if call_list.by_rows else 0
        work.stop = min((share + 1) * rows_per_share, rows) if call_list.by_rows else rows
        work.loss = 0
        work.squares = 0
        call = call_list.start
        while call < call_list.end:
            call = invoke(call, job.work_items + share * WORK_ITEM_BYTES)
        sums[share, LOSS, step] += work.loss
        sums[share, SQUARES, step] += work.squares

    turn = 0  # It counts the phases of all chunks so far.
    steals_at_once = True  # This holds at the start, and after each phase in which this thread stole.
    denormal_mode = set_denormal_mode(FLUSH_DENORMALS)
    for _ in range(job.max_chunks):
        if step == job.steps:
            break
        rows = min(job.capacity, stops[step] - position)
        ends_step = position + rows == stops[step]
        rows_per_share = rows if shares == 1 else ceil_div(rows, job.row_shares * ROW_GROUP) * ROW_GROUP
        for phase in range(job.phases):
            turn += 1
            share = thread
            spins = 0
            has_stolen = False
            while True:  # It ends when all shares of this phase are finished.
                if claim(share, turn):
                    describe_chunk(share, step, position, ends_step)
                    run_share(phase, share, step, rows, rows_per_share)
                    if shares == 1:
                        break
                    atomic_add(finished_counter, 1)
                    if share != thread:
                        has_stolen = True
                if atomic_read(finished_counter) >= turn * shares:
                    break
                spins += 1
                if steals_at_once or spins > SPINS_BEFORE_STEALING:
                    share = share + 1 if share + 1 < shares else 0
                if spins > SPINS_BEFORE_YIELDING:
                    call_c_function(job.yield_function)
                else:
                    pause()
            steals_at_once = has_stolen
        position += rows
        if ends_step:
            step += 1
    job.next_position = position
    job.next_step = step
    set_denormal_mode(denormal_mode)


@cache
def compiled_driver() -> Callable[[int, int], None]:
    return compiled(drive, (types.int64, types.int64), no_cfunc_wrapper=True)
