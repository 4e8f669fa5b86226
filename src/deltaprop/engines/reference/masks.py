"""This module makes dropout's masks, in the array library of the weights."""

from dataclasses import dataclass

from deltaprop.maths.dropout import Dropout, unit_hash
from deltaprop.maths.primitives import Array, namespace
from deltaprop.parameters import Parameters

_LOW_32_BITS = 0xFFFFFFFF


@dataclass
class _UInt32:
    """This does unsigned 32-bit arithmetic on 64-bit integers, because PyTorch has little of it."""

    bits: Array

    def __add__(self, other: "_UInt32") -> "_UInt32":
        return _UInt32((self.bits + other.bits) & _LOW_32_BITS)

    def __mul__(self, factor: int) -> "_UInt32":
        # The factors are above 2**31. Subtracting 2**32 keeps the low bits, and avoids overflow.
        return _UInt32((self.bits * (factor - 2**32)) & _LOW_32_BITS)

    def __xor__(self, other: "_UInt32") -> "_UInt32":
        return _UInt32(self.bits ^ other.bits)

    def __rshift__(self, shift: int) -> "_UInt32":
        return _UInt32(self.bits >> shift)


def dropout_masks(parameters: Parameters, dropout: Dropout, step: Array, rows: int) -> list[Array]:
    """Returns a mask for each hidden layer, or no masks if nothing is dropped."""
    if not any(dropout.rates):
        return []
    masks = []
    for layer, weights in enumerate(parameters.weights[:-1]):
        xp = namespace(weights)
        row = xp.arange(rows, dtype=xp.int64, device=weights.device)[:, None]
        unit = xp.arange(weights.shape[1], dtype=xp.int64, device=weights.device)
        hashes = unit_hash(*map(_UInt32, (dropout.seed, step, layer, row, unit)))
        is_kept = hashes.bits >= dropout.threshold(layer)
        masks.append(xp.astype(is_kept, weights.dtype) * dropout.gain(layer))
    return masks
