"""exp, log and tanh on vectors, to a few units in the last place. LLVM would call libm per lane."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from deltaprop.engines.cpu.compiler.values import Value, maximum, minimum, where

# ln 2 in two parts; the first is short enough that its product with an exponent is exact.
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4


class _Format(NamedTuple):
    integer: ir.IntType
    fraction_bits: int
    bias: int
    exp_terms: int
    log_terms: int


def _format(x: Value) -> _Format:
    if x.element == ir.FloatType():
        return _Format(ir.IntType(32), 23, 127, 7, 5)
    return _Format(ir.IntType(64), 52, 1023, 13, 11)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Estrin's scheme: pairs of terms don't wait for each other, as Horner's would."""
    terms = [x.filled(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        terms = [
            terms[i] + x * terms[i + 1] if i + 1 < len(terms) else terms[i] for i in range(0, len(terms), 2)
        ]
        x = x * x
    return terms[0]


def _exp_parts(x: Value) -> tuple[Value, Value]:
    """2^n and e^r - 1, where x = n ln 2 + r. At the ends of the range, 2^n is zero and infinity."""
    form = _format(x)
    x = minimum(maximum(x, -form.bias * math.log(2)), (form.bias + 1) * math.log(2))
    rounder = 1.5 * 2**form.fraction_bits + form.bias  # adding it leaves n + bias in the low bits
    rounded = x * (1 / math.log(2)) + rounder
    n = rounded - rounder
    r = x - n * LN2_HIGH - n * LN2_LOW
    power = (rounded.bits_as(x.shaped(form.integer)) << form.fraction_bits).bits_as(x.ir.type)
    series = [1 / math.factorial(k) for k in range(2, form.exp_terms + 1)]
    return power, r + r * r * _polynomial(r, series)


def exp(x: Value) -> Value:
    power, rest = _exp_parts(x)
    return power * (1 + rest)


def expm1(x: Value) -> Value:
    power, rest = _exp_parts(x)
    return where(power < math.inf, power * rest + (power - 1), power + x)


def tanh(x: Value) -> Value:
    growth = expm1(2 * minimum(x, 20))  # tanh(20) is 1 even in float64
    return growth / (growth + 2)


def log(x: Value) -> Value:
    """With x = m 2^n and m near 1: log m = 2 atanh(s), where s = (m - 1) / (m + 1)."""
    form = _format(x)
    integers = x.shaped(form.integer)
    one, root = (x.filled(number).bits_as(integers) for number in (1, math.sqrt(0.5)))
    biased = (x.bits_as(integers) + (one - root)) >> form.fraction_bits
    m = (x.bits_as(integers) - (biased << form.fraction_bits) + one).bits_as(x.ir.type)
    n = biased.to(ir.IntType(32)).to(x.element) - form.bias
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, [2 / (2 * k + 1) for k in range(form.log_terms)])
    ordinary = n * LN2_HIGH + (n * LN2_LOW + s * series)
    at_the_ends = where(x.equals(0), -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), ordinary, at_the_ends)


def log1p(x: Value) -> Value:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + where((rounded > 0) & (x < 1), lost, 0)
