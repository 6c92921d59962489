"""Root finding for a family's functions. It runs as plain Python and compiled."""

import math
from collections.abc import Callable
from typing import Any

from chemlab_gym.scoring import clip

_MOST_STEPS = 60
_LEAST_SLOPE = 0.3


def rising_root(excess: Callable[..., float], of: Any, guess: float, low: float, high: float, within: float) -> float:
    """Where `excess(x, of)` is 0, or NaN if that is not well between `low` and `high`.

    It takes secants within a bracket, and is fastest where the function rises with a slope near 1.
    """
    lowest, highest = low + 5 * within, high - 5 * within
    x, last_x, last_value = guess, math.nan, math.nan
    for _ in range(_MOST_STEPS):
        value = excess(x, of)
        low, high = (low, x) if value > 0 else (x, high)
        slope = (value - last_value) / (x - last_x)
        step = value / (slope if slope > _LEAST_SLOPE else 1.0)
        if abs(step) < within or high - low < within:
            root = clip(x - step, low, high)
            return root if lowest < root < highest else math.nan
        last_x, last_value = x, value
        x = x - step if low < x - step < high else (low + high) / 2
    return math.nan
