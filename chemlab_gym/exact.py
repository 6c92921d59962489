"""Correctly rounded functions for building constants.

NumPy and the C library pick their code by processor, and differ in the last bit. A reward must not.
"""

from decimal import Context, Decimal

_DIGITS = Context(prec=30)


def exp(x: float) -> float:
    return float(_DIGITS.exp(Decimal(x)))


def log(x: float) -> float:
    return float(_DIGITS.ln(Decimal(x)))


def power(base: float, exponent: float) -> float:
    return float(_DIGITS.power(Decimal(base), Decimal(exponent)))


def geomspace(first: float, last: float, count: int) -> list[float]:
    """Numbers that are evenly spaced in their logarithm."""
    low, high = (float(_DIGITS.log10(Decimal(end))) for end in (first, last))
    step = (high - low) / (count - 1)
    return [first, *(power(10, low + n * step) for n in range(1, count - 1)), last]
