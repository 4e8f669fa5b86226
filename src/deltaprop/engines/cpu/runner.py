"""Hands a program's calls to the driver, a short while at a time."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from deltaprop.engines.cpu.compiler.binding import Call
from deltaprop.engines.cpu.compiler.task import TASK
from deltaprop.engines.cpu.driver import BLOCK, JOB, SIGNAL_WORDS, compiled_driver
from deltaprop.engines.cpu.program import Program, Stage
from deltaprop.engines.cpu.team import give_way_address, together
from deltaprop.engines.interface import Steps

WORK_PER_CALL = 1e9  # rows times weights: about a twentieth of a second on one fast core
STEP_COST = 32  # of updating the weights, in rows
PIECE_COST = 20_000  # of calling the kernels, in rows times weights


class _Listing:
    """Calls in a row in memory, where the driver can walk through them."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        self._words = np.array(list(chain.from_iterable(call.words for call in calls)), np.int64)
        self.start = self._words.ctypes.data
        self.end = self.start + self._words.nbytes


class Runner:
    def __init__(self, program: Program, stages: Sequence[Stage] = ()) -> None:
        self._shares = shares = program.shares
        self._stages = [_Listing(stage.gradient + stage.update) for stage in stages]
        blocks: list[tuple[int, ...]] = []
        for stage, listing in zip(stages, self._stages, strict=True):
            update = listing.start + 8 * sum(len(call.words) for call in stage.gradient)
            for first in range(0, stage.inputs, stage.block):
                slot = first if stage.keeps_gradient else len(blocks) % shares * stage.block
                blocks.append(
                    (first, min(first + stage.block, stage.inputs), slot, listing.start, update, listing.end)
                )
        self._blocks = np.array(blocks, BLOCK)
        self._tasks = np.zeros(shares, TASK)
        self._signals = np.zeros((shares + 1, SIGNAL_WORDS), np.int64)
        self._jobs = np.zeros(2, JOB)
        self._capacity = program.capacity
        piece = sum(array.size for array in program.arrays) * (program.capacity + STEP_COST) + PIECE_COST
        self._pieces = max(1, int(WORK_PER_CALL / piece))
        self._rows = _Listing([])

    def use(self, calls: Sequence[Call]) -> None:
        """Sets the calls that each share of rows goes through."""
        self._rows = _Listing(calls)

    def rewind(self) -> None:
        self._jobs[1]["step"] = 0

    @property
    def steps_taken(self) -> int:
        """In the latest `run` since `rewind`, even one that was interrupted."""
        return int(self._jobs[1]["step"])

    def run(self, steps: Steps, earlier_steps: int = 0) -> np.ndarray:
        """Two rows with a column for each step: its summed loss, and its squared weights."""
        jobs, drive = self._jobs, compiled_driver()
        jobs[:] = (
            self._rows.start,
            self._rows.end,
            self._capacity,
            self._pieces,
            0,
            0,
            earlier_steps,
            give_way_address(),
        )
        sums = np.zeros((self._shares, 2, len(steps.stops)))
        arguments = (jobs, self._tasks, self._blocks, self._signals, *steps, sums)
        while True:
            self._signals.fill(0)
            together(lambda thread: drive(thread, *arguments), self._shares)
            if self.steps_taken == len(steps.stops):
                return sums[0] if self._shares == 1 else sums.sum(axis=0)
            jobs[0] = jobs[1]
