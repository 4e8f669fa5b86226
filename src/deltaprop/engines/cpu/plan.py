"""How to run a job: which zeros to skip, how to hold each layer, and how to share out the work.

The choices come from rough counts of processor cycles, never from a clock, so a seed repeats.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from deltaprop.engines.cpu.allocation import PAD, round_up
from deltaprop.engines.cpu.compiler import processor
from deltaprop.engines.cpu.kernels.products import widest_line
from deltaprop.engines.cpu.kernels.sparsity import WORD
from deltaprop.engines.interface import Workload
from deltaprop.maths.dropout import Dropout
from deltaprop.maths.optimizers import Optimizer
from deltaprop.parameters import Parameters
from deltaprop.runtime.cores import usable_cores

ROWS_PER_SHARE = 256  # at most, so that a share's buffers stay in its core's cache
ROW_GROUP = 4  # a share's rows are a multiple of this
BUFFER_CELLS = 2**25  # at most, however wide the layers
CYCLES_TO_SHARE = 10_000  # of a step, from which a second thread outweighs the waiting
CYCLES_TO_CUT = 5000  # of one layer in a step, likewise
CYCLES_TO_WAKE = 1_000_000  # of an epoch, likewise, since threads sleep in between
PIECE_CYCLES = 500  # of calling the kernels
SAMPLE_ROWS = 16
HALF = 0.5  # of ReLU's outputs are zero, at least when training starts


class Purpose(NamedTuple):
    """The default is to predict or to sum the loss."""

    gradient: bool = False
    optimizer: Optimizer | None = None
    dropout: Dropout | None = None
    curvature: bool = False

    @property
    def learns(self) -> bool:
        return self.gradient or self.curvature or self.optimizer is not None

    def drops(self, layer: int) -> float:
        return sum(self.dropout.rates[layer : layer + 1]) if self.dropout else 0.0


class LayerPlan(NamedTuple):
    skips_inputs: bool = False  # those that are zero
    skips_deltas: bool = False
    flipped: bool = False  # it holds Wᵀ, as its outputs are too few to fill vectors
    # Share s finds the gradient for the inputs cuts[s] to cuts[s + 1]; without cuts, that for its rows.
    cuts: tuple[int, ...] = ()
    owned: bool = False  # whether it does those inputs' forward and backward products too


class Plan(NamedTuple):
    capacity: int  # rows in a piece
    has_pieces: bool  # whether a step may have several
    shares: int
    row_shares: int  # how many of them take rows
    layers: tuple[LayerPlan, ...]
    effort: int = 0  # a piece takes about two to this power of cycles
    background: float | None = None  # of the inputs, if the first layer learns by `kernels.online`


class _Cycles:
    """What products cost for one row. Two vectors are multiplied in a cycle."""

    def __init__(self, dtype: np.dtype) -> None:
        self._lanes = processor.host().vector_bytes // dtype.itemsize

    def vectors(self, width: int) -> int:
        return -(-width // self._lanes)

    def dense(self, inputs: int, outputs: int) -> float:
        return inputs * self.vectors(outputs) / 2

    def flipped(self, inputs: int, outputs: int) -> float:
        return 1.25 * outputs * (self.vectors(inputs) + 2) / 2

    def skipping(self, inputs: int, outputs: int, filled: float) -> float:
        """Each word of marks ends with a branch that the processor can't foresee."""
        vectors = self.vectors(outputs)
        panels = -(-vectors // widest_line(processor.host()))
        return -(-inputs // WORD) * (20 * panels + vectors + 10) + inputs * filled * max(0.65 * vectors, 3)


def _look_at(x: Any, online: bool) -> tuple[np.ndarray, float]:
    """How often each input differs from the background, and that background."""
    if not isinstance(x, np.ndarray):
        return np.broadcast_to(x.nnz / max(1, x.shape[0] * x.shape[1]), x.shape[1]), 0.0
    if x.shape[1] < WORD // 2:
        return np.ones(1), 0.0
    sample = x[:: max(1, len(x) // SAMPLE_ROWS)]
    background = float(np.median(sample)) if online else 0.0
    return np.mean(sample != background, axis=0), background


def _threads_for(work: float) -> int:
    """One unit of work pays for two. Waiting grows with their number, so each further one needs more."""
    return int(2 * work**0.4)


def _cuts(loads: np.ndarray, owners: int, grain: int) -> tuple[int, ...]:
    ends = np.searchsorted(np.cumsum(loads), loads.sum() * np.arange(1, owners) / owners)
    return tuple(
        sorted({0, *np.minimum(np.rint(ends / grain).astype(int) * grain, len(loads)).tolist(), len(loads)})
    )


def choose(parameters: Parameters, load: Workload, threads: int | None, purpose: Purpose) -> Plan:
    online = load.batch == 1 and purpose.optimizer is not None and not purpose.optimizer.slots
    profile, background = _look_at(load.sample, online)
    online &= bool(profile.mean() < 0.5) or not isinstance(load.sample, np.ndarray)
    must_skip = online or not isinstance(load.sample, np.ndarray)
    layers, work = _choose_layers(parameters, load.batch, purpose, float(profile.mean()), must_skip, online)

    cycles, most_rows = sum(work), ROWS_PER_SHARE
    if purpose.curvature:  # every share has a whole JᵀJ of its own, and each piece passes over it
        squares = parameters.count**2
        cycles += (
            load.batch
            * parameters.sizes[-1]
            * _Cycles(parameters.weights[0].dtype).dense(parameters.count, parameters.count)
            / 2
        )
        threads, most_rows = (
            min(usable_cores(threads), max(1, 4 * BUFFER_CELLS // squares)),
            ROWS_PER_SHARE // 2,
        )
    worthwhile = _threads_for(min(cycles / CYCLES_TO_SHARE, cycles * load.rows / load.batch / CYCLES_TO_WAKE))
    cores = min(usable_cores(threads), worthwhile) if worthwhile > 1 else 1
    rows = min(load.batch, max(PAD, BUFFER_CELLS // sum(parameters.sizes)))
    row_shares = max(1, min(cores, rows // (2 * ROW_GROUP)))
    for index, shape in enumerate(pairwise(parameters.sizes)):
        if (purpose.gradient or purpose.optimizer) and cores > 1 and not layers[index].flipped:
            owners = min(cores, _threads_for(work[index] / CYCLES_TO_CUT))
            layers[index] = _divide(
                layers[index], *shape, load.batch, row_shares, owners, None if index else profile
            )

    shares = max(row_shares, *(len(layer.cuts) - 1 for layer in layers))
    pieces = -(-load.batch // min(rows, row_shares * most_rows))
    capacity = load.batch if pieces == 1 else round_up(-(-load.batch // pieces), row_shares * ROW_GROUP)
    effort = int(cycles / pieces + PIECE_CYCLES).bit_length()
    return Plan(
        capacity, pieces > 1, shares, row_shares, tuple(layers), effort, background if online else None
    )


def _divide(
    layer: LayerPlan,
    inputs: int,
    outputs: int,
    batch: int,
    row_shares: int,
    owners: int,
    profile: np.ndarray | None,
) -> LayerPlan:
    """The division in which the fewest numbers travel between cores. Only a first layer has a `profile`."""
    loads = np.ones(inputs) if profile is None else np.broadcast_to(profile + profile.mean() + 0.01, inputs)
    choices = [(inputs * outputs if row_shares > 1 else np.inf, layer)]  # gradients one way, weights back
    for travelling, owned, parts in (
        (batch * (outputs + (inputs / 2 if profile is None else 0)), True, owners),
        (inputs * outputs / 2 + batch * (inputs / 4 + outputs / 2), False, row_shares),
    ):
        cuts = _cuts(loads, parts, WORD if owned and layer.skips_inputs else PAD)
        if len(cuts) - 1 > max(1, row_shares * 0.7):  # else too many threads would stand idle
            choices.append((travelling, layer._replace(cuts=cuts, owned=owned)))
    return min(choices, key=lambda choice: choice[0])[1]


def _choose_layers(
    parameters: Parameters, batch: int, purpose: Purpose, filled: float, must_skip: bool, online: bool
) -> tuple[list[LayerPlan], list[float]]:
    """Each layer's cheapest form, and its cycles in a step. `filled` is the share of inputs that count."""
    cycles, layers, work = _Cycles(parameters.weights[0].dtype), [], []
    for index, (inputs, outputs) in enumerate(pairwise(parameters.sizes)):
        dense, flipped = cycles.dense(inputs, outputs), cycles.flipped(inputs, outputs)
        skipping, plain = cycles.skipping(inputs, outputs, filled), min(dense, flipped)
        skips = skipping < plain or (must_skip and not index)
        flips = not skips and flipped < dense
        filled = (HALF if parameters.activations[index].name == "relu" else 1) * (1 - purpose.drops(index))
        sends_back = purpose.learns and 0 < index < len(parameters.weights) - 1 and not flips
        skips_deltas = sends_back and cycles.skipping(outputs, inputs, filled) < cycles.dense(outputs, inputs)
        layers.append(LayerPlan(skips, skips_deltas, flips))

        products = (skipping if skips else plain) * (2 + bool(index) if purpose.learns else 1)
        update = 6 * plain * (1 + purpose.optimizer.slots) if purpose.optimizer else 0
        update = 2 * skipping if online and not index else update
        work.append(batch * (products + 10 * cycles.vectors(outputs)) + update)
    return layers, work
