"""Dropout's masks, in the library of the weights."""

from dataclasses import dataclass

from deltaprop.maths.dropout import Dropout, unit_hash
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters


@dataclass
class _UInt32:
    """Unsigned 32-bit arithmetic on 64-bit integers, as PyTorch has little of it."""

    bits: Array

    def __add__(self, other: "_UInt32") -> "_UInt32":
        return _UInt32((self.bits + other.bits) & 0xFFFFFFFF)

    def __mul__(self, factor: int) -> "_UInt32":
        return _UInt32((self.bits * (factor - 2**32)) & 0xFFFFFFFF)  # the same low bits, without overflow

    def __xor__(self, other: "_UInt32") -> "_UInt32":
        return _UInt32(self.bits ^ other.bits)

    def __rshift__(self, places: int) -> "_UInt32":
        return _UInt32(self.bits >> places)


def dropout_masks(parameters: Parameters, dropout: Dropout, step: Array, rows: int) -> list[Array]:
    masks = []
    for layer, weights in enumerate(parameters.weights[:-1] if any(dropout.rates) else ()):
        xp = namespace(weights)
        row, unit = (xp.arange(n, dtype=xp.int64, device=weights.device) for n in (rows, weights.shape[1]))
        lots = unit_hash(*map(_UInt32, (dropout.seed, step, layer, row[:, None], unit))).bits
        masks.append(xp.astype(lots >= dropout.threshold(layer), weights.dtype) * dropout.gain(layer))
    return masks
