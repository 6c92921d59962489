"""exp and log for kernels, good to two units in the last place. A snapshot puts them in place of `math`'s.

They are plain IEEE arithmetic with no branch. So they inline and vectorise, which calls to the C library do not,
and give the same bits on every machine, which C libraries do not.
"""

import math
from typing import Any

import numpy as np

from chemlab_gym import scoring
from chemlab_gym.engine.jit.idioms import zeros
from chemlab_gym.engine.jit.intrinsics import bits_of, fma, from_bits, polynomial, replaced

_LN2_HIGH, _LN2_LOW = 0.6931471805599453, 2.3190468138462996e-17
_PER_LN2 = 1.4426950408889634
_ROUNDER = 1.5 * 2.0**52  # adding it rounds a float to a whole number, which then stands in the low bits
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(2, 14))
_ATANH_SERIES = tuple(2 / n for n in range(3, 21, 2))


def exp(argument: float) -> float:
    x = min(max(argument * 1.0, -746.0), 710.0)  # conditionals would keep loops from vectorising
    shifted = fma(x, _PER_LN2, _ROUNDER)
    doublings = shifted - _ROUNDER
    rest = fma(doublings, -_LN2_LOW, fma(doublings, -_LN2_HIGH, x))
    power = bits_of(shifted) - _ROUNDER_BITS
    half = power >> 1  # in two halves, so that the result can overflow and underflow properly
    series = 1 + fma(rest * rest, polynomial(rest, _EXP_SERIES), rest)
    result: float = series * from_bits((half + 1023) << 52) * from_bits((power - half + 1023) << 52)
    return result


def log(argument: float) -> float:
    x = argument * 1.0
    tiny = x < 1e-300
    bits = bits_of(x * (2.0**100 if tiny else 1.0))
    power = (bits - _SQRT_HALF_BITS) >> 52
    excess = from_bits(bits - (power << 52)) - 1
    s = excess / (2 + excess)  # ln(1 + excess) = 2 atanh(s), and 2 s = excess - s * excess
    doublings = from_bits(_ROUNDER_BITS + power) - (_ROUNDER + 100 if tiny else _ROUNDER)  # as a float, even on AVX2
    series = fma(s, fma(s * s, polynomial(s * s, _ATANH_SERIES), -excess), excess)
    result: float = fma(doublings, _LN2_HIGH, fma(doublings, _LN2_LOW, series))
    result = result if x < math.inf else x
    result = -math.inf if x == 0 else result
    return math.nan if x < 0 else result


SUBSTITUTES: dict[Any, Any] = {math.exp: exp, math.log: log, np.zeros: zeros, scoring.replaced: replaced}
