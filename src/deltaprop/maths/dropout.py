"""Which units dropout silences.

The choice is a hash of where the unit stands, not a stream of random numbers. So every engine
and every thread drops the same units, and the backward pass needs no stored mask.
"""

from dataclasses import dataclass

from deltaprop.maths.primitives import Array


@dataclass(frozen=True)
class Dropout:
    rates: tuple[float, ...]  # one for each hidden layer
    seed: int  # 32 bits

    def threshold(self, layer: int) -> int:
        """A unit is kept when its `unit_hash` is at least this."""
        return int(self.rates[layer] * 2**31)

    def gain(self, layer: int) -> float:
        """Kept units grow by this, so that prediction needs no correction."""
        return 1 / (1 - self.rates[layer])


def unit_hash(seed: Array, step: Array, layer: Array, row: Array, unit: Array) -> Array:
    """A number in [0, 2**31) that looks random, from unsigned 32-bit arguments."""
    return _mix(_mix(_mix(_mix(_mix(seed) + step) + layer) + row) + unit) >> 1


def _mix(bits: Array) -> Array:
    # MurmurHash3's constants: each input bit flips about half of the output bits.
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)
