"""A quantity's value against its position: -1 at the low end of its range, and 1 at the high end."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym import exact
from chemlab_gym.declaration.quantities import NORMAL_REACH, Quantity
from chemlab_gym.engine.draws import Key, derive, normal, uniform
from chemlab_gym.scoring import clip

LINEAR, LOG, RECIPROCAL, CHOICE, NOISE = range(5)
_AXES = {"linear": LINEAR, "log": LOG, "reciprocal": RECIPROCAL, "choice": CHOICE, "noise": NOISE}


class Scale(NamedTuple):
    """A quantity as compiled code sees it."""

    axis: int
    middle: float  # of the range, along the axis
    reach: float  # from the middle to the high end
    per_reach: float
    low: float
    high: float
    decimal: float  # the power of ten of the last figure that a given value keeps
    normal: bool


Scales = tuple[Scale, ...]


@lru_cache(4096)  # exact logarithms are slow
def scale_of(quantity: Quantity) -> Scale:
    low, high = start, end = float(quantity.low), float(quantity.high)
    if quantity.axis == "log":
        start, end = exact.log(low), exact.log(high)
    elif quantity.axis == "reciprocal":
        start, end = 1 / low, 1 / high
    elif quantity.axis == "choice":
        start, end = low - 0.5, high + 0.5
    reach = (end - start) / 2
    per_reach = 1 / reach if reach else 0.0
    axis, size = _AXES[quantity.axis], max(abs(low), abs(high)) or 1.0
    decimal = float(f"1e{math.ceil(math.log10(size)) - (7 if axis == NOISE else 4)}")
    return Scale(axis, (start + end) / 2, reach, per_reach, low, high, decimal, quantity.normal)


def value_at(scale: Scale, position: float) -> float:
    value = scale.middle + scale.reach * position
    if scale.axis == LOG:
        value = math.exp(value)
    elif scale.axis == RECIPROCAL:
        value = 1 / value
    elif scale.axis == CHOICE:
        value = np.floor(value + 0.5)
    return value if scale.normal else clip(value, scale.low, scale.high)


def position_of(scale: Scale, value: float) -> float:
    if scale.axis == NOISE:
        return (value - scale.middle) / (value + scale.middle)
    if scale.axis == LOG:
        value = math.log(value) if value > 0 else -1e3
    elif scale.axis == RECIPROCAL:
        value = 1 / value
    return (value - scale.middle) * scale.per_reach


def drawn_position(field: int, scales: Scales, key: Key) -> float:
    """A position from the quantity's prior."""
    key = derive(key, field)
    return normal(key) / NORMAL_REACH if scales[field].normal else 2 * uniform(key) - 1


def option_at(chances: Any, share: float) -> float:
    """The option that a uniform draw from 0 to 1 picks, given the chance of each."""
    for option in range(len(chances) - 1):
        share -= chances[option]
        if share < 0:
            return float(option)
    return len(chances) - 1.0


def field_at(field: int, scales: Scales, positions: Any) -> float:
    return value_at(scales[field], positions[field])


def field_position(field: int, scales: Scales, values: Any) -> float:
    return position_of(scales[field], values[field])
