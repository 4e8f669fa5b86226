"""The loop over steps, compiled by Numba. It does no arithmetic, so one copy serves every network.

A step's rows come in pieces that fit the buffers. Each piece goes through the program's phases, and
each phase is cut into shares. All threads run `drive`. A thread does its own share, and then any
share that nobody has begun: a thread that the system hasn't scheduled holds up no one. A share's
result doesn't depend on who computes it.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import carray, types

from deltaprop.engines.cpu.compiler.cache import compiled
from deltaprop.engines.cpu.compiler.work_item import WORK_ITEM
from deltaprop.engines.cpu.intrinsics import (
    FLUSH_DENORMALS,
    atomic_add,
    atomic_raise,
    atomic_read,
    call_plain,
    invoke,
    pause,
    pointer_to,
    set_denormal_mode,
)
from deltaprop.engines.cpu.plan import ROW_GROUP
from deltaprop.engines.interface import FACTORS

_SIZES = (
    "capacity",
    "shares",
    "row_shares",
    "phases",
    "pieces",
)  # the last: to do before returning to Python
_ADDRESSES = ("parts", "tasks", "signals", "give_way")  # the last: of the function that yields the core
_STEPS = ("order", "order_length", "stops", "steps", "factors", "sums", "earlier_steps")
_PROGRESS = ("position", "step", "next_position", "next_step")  # where to go on from, and how far it came
JOB = np.dtype([(name, np.int64) for name in _SIZES + _ADDRESSES + _STEPS + _PROGRESS])
PART = np.dtype([(name, np.int64) for name in ("by_rows", "calls", "end")])  # a share of a phase
SIGNAL_BYTES = 128  # lines of its own for each share's claim, and for the count of finished shares
FACTOR_BYTES = 8 * len(FACTORS)
TASK_BYTES = WORK_ITEM.itemsize
PATIENT_SPINS = 100


def drive(thread: int, address: int) -> None:
    """Takes the address of a JOB, since Numba would spend microseconds on unpacking arrays."""
    job = carray(pointer_to(address), 1, JOB)[0]
    shares, position, step = job.shares, job.position, job.step
    parts = carray(pointer_to(job.parts), (job.phases, shares), PART)
    tasks = carray(pointer_to(job.tasks), shares, WORK_ITEM)
    stops = carray(pointer_to(job.stops), job.steps, np.int64)
    sums = carray(pointer_to(job.sums), (shares, 2, job.steps), np.float64)
    finished, turn, stands_in = job.signals + shares * SIGNAL_BYTES, 0, True
    denormal_mode = set_denormal_mode(FLUSH_DENORMALS)

    def claim(share: int) -> bool:
        signal = job.signals + share * SIGNAL_BYTES
        return shares == 1 or (atomic_read(signal) < turn and atomic_raise(signal, turn) < turn)

    for _ in range(job.pieces):
        if step == job.steps:
            break
        rows = min(job.capacity, stops[step] - position)
        closes = position + rows == stops[step]
        rows_each = rows if shares == 1 else -(-rows // (job.row_shares * ROW_GROUP)) * ROW_GROUP
        for phase in range(job.phases):
            turn += 1
            share, spins, stood_in = thread, 0, False
            while True:
                if claim(share):
                    part, task = parts[phase, share], tasks[share]
                    task.first = min(share * rows_each, rows) if part.by_rows else 0
                    task.stop = min((share + 1) * rows_each, rows) if part.by_rows else rows
                    task.closes, task.done = closes, position - (stops[step - 1] if step else 0)
                    task.order, task.known = job.order + position * 8, job.order_length - position
                    task.step, task.factors = job.earlier_steps + step, job.factors + step * FACTOR_BYTES
                    task.loss = task.squares = 0
                    call = part.calls
                    while call < part.end:
                        call = invoke(call, job.tasks + share * TASK_BYTES)
                    sums[share, 0, step] += task.loss
                    sums[share, 1, step] += task.squares
                    if shares == 1:
                        break
                    atomic_add(finished, 1)
                    stood_in |= share != thread
                if atomic_read(finished) >= turn * shares:
                    break
                spins += 1
                # Reading another's claim takes its line of cache away, so that waits until it seems gone.
                if stands_in or spins > PATIENT_SPINS:
                    share = share + 1 if share + 1 < shares else 0
                if spins > 2 * PATIENT_SPINS:
                    call_plain(job.give_way)
                else:
                    pause()
            stands_in = stood_in
        position += rows
        step += closes
    job.next_position, job.next_step = position, step
    set_denormal_mode(denormal_mode)


@cache
def compiled_driver() -> Any:
    return compiled(drive, (types.int64, types.int64), no_cfunc_wrapper=True)
