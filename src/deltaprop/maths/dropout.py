"""This module decides which units dropout sets to zero.

The choice is a hash of the unit's position, and not a stream of random numbers. So every engine
and every thread drops the same units, and the backward pass needs no stored mask.
"""

from dataclasses import dataclass

from deltaprop.maths.primitives import Array


@dataclass(frozen=True)
class Dropout:
    rates: tuple[float, ...]  # There is one for each hidden layer.
    seed: int  # It has 32 bits.

    def threshold(self, layer: int) -> int:
        """Returns the lowest `unit_hash` with which a unit is kept."""
        return int(self.rates[layer] * 2**31)

    def gain(self, layer: int) -> float:
        """Returns the factor by which the kept units grow, so that prediction needs no correction."""
        return 1 / (1 - self.rates[layer])


def unit_hash(seed: Array, step: Array, layer: Array, row: Array, unit: Array) -> Array:
    """Returns a number in [0, 2**31) that looks random. The arguments are unsigned 32-bit integers."""
    bits = _mix(seed)
    for coordinate in (step, layer, row, unit):
        bits = _mix(bits + coordinate)
    return bits >> 1


def _mix(bits: Array) -> Array:
    # These are MurmurHash3's constants. Each input bit flips about half of the output bits.
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)
