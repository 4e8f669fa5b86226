"""The loop over steps, compiled by Numba. It does no arithmetic, so one copy serves every network.

Each piece of a step has two phases, each cut into shares. First the shares take rows, forward and
back. Then they take blocks of weights, find their gradient and update them. Every number is thus
summed by one thread in one order, and the weights don't depend on the number of threads.

All threads run `drive`. A thread does its own share, and then any share that nobody has begun: a
thread that the system hasn't scheduled holds up no one.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from deltaprop.engines.cpu.compiler.cache import compiled
from deltaprop.engines.cpu.compiler.task import TASK
from deltaprop.engines.cpu.kernels.zeros import GROUP
from deltaprop.engines.cpu.primitives import (
    FLUSH_DENORMALS,
    atomic_add,
    atomic_raise,
    atomic_read,
    call_plain,
    invoke,
    pause,
    set_denormal_mode,
)

JOB = np.dtype(
    [
        (name, np.int64)
        for name in (
            "calls",  # address of the calls for rows, and of their end
            "calls_end",
            "capacity",  # rows that the buffers hold
            "pieces",  # to do before returning, so that Python can notice Ctrl-C
            "position",  # in the order of rows, and in the steps: where to go on from
            "step",
            "earlier_steps",
            "give_way",  # address of the system's function that yields the core
        )
    ]
)
# A range of a layer's inputs; calls from `gradient` to `update` run for each piece, the rest once a step.
BLOCK = np.dtype([(name, np.int64) for name in ("first", "stop", "slot", "gradient", "update", "end")])
SIGNAL_WORDS = 16  # a cache line of its own for each share's claim, and one for the count of finished shares
PATIENT_SPINS = 200


def drive(
    thread: int,
    jobs: Any,
    tasks: Any,
    blocks: Any,
    signals: np.ndarray,
    order: np.ndarray,
    stops: np.ndarray,
    factors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Works from jobs[0], and leaves in jobs[1] how far it came."""
    job, shares = jobs[0], len(tasks)
    position, step, phase = job.position, job.step, 0
    finished = signals.ctypes.data + shares * signals.strides[0]
    denormal_mode = set_denormal_mode(FLUSH_DENORMALS)
    for _ in range(job.pieces):
        if step == len(stops):
            break
        rows = min(job.capacity, stops[step] - position)
        closes_step = position + rows == stops[step]
        rows_each = rows if shares == 1 else -(-rows // (shares * GROUP)) * GROUP
        for kind in range(2 if len(blocks) else 1):
            phase += 1
            for turn in range(shares):
                share = thread + turn - (shares if thread + turn >= shares else 0)
                claim = signals.ctypes.data + share * signals.strides[0]
                if shares > 1 and (atomic_read(claim) >= phase or atomic_raise(claim, phase) >= phase):
                    continue
                task, task_address = tasks[share], tasks.ctypes.data + share * tasks.strides[0]
                task.rows, task.done = rows, position - (stops[step - 1] if step else 0)
                task.order, task.known = order.ctypes.data + position * 8, len(order) - position
                task.step, task.factors = (
                    job.earlier_steps + step,
                    factors.ctypes.data + step * factors.strides[0],
                )
                task.loss = task.squares = 0
                if kind == 0:
                    task.first, task.stop = min(share * rows_each, rows), min((share + 1) * rows_each, rows)
                    call = job.calls
                    while call < job.calls_end:
                        call = invoke(call, task_address)
                else:
                    for index in range(share, len(blocks), shares):
                        block = blocks[index]
                        task.first, task.stop, task.slot = block.first, block.stop, block.slot
                        call = block.gradient
                        while call < (block.end if closes_step else block.update):
                            call = invoke(call, task_address)
                sums[share, 0, step] += task.loss
                sums[share, 1, step] += task.squares
                if shares > 1:
                    atomic_add(finished, 1)
            spins = 0
            while shares > 1 and atomic_read(finished) < phase * shares:
                spins += 1
                if spins < PATIENT_SPINS:
                    pause()
                else:
                    call_plain(job.give_way)
        position += rows
        step += closes_step
    jobs[1].position, jobs[1].step = position, step
    set_denormal_mode(denormal_mode)


@cache
def compiled_driver() -> Any:
    records = [numba.from_dtype(dtype)[::1] for dtype in (JOB, TASK, BLOCK)]
    whole, real = types.int64, types.float64
    signature = (whole, *records, whole[:, ::1], whole[::1], whole[::1], real[:, ::1], real[:, :, ::1])
    return compiled(drive, signature, _nrt=False, no_cfunc_wrapper=True)
