"""Counter-based random numbers: a draw is a pure function of a 64-bit key and a count."""

import math
from typing import Any

import numpy as np

from chemlab_gym import exact

Key = Any  # an unsigned 64-bit integer

# SplitMix64 (Steele, Lea and Flood 2014).
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_ULP = 2.0**-53

# The ziggurat (Marsaglia and Tsang 2000): 256 layers of equal area under exp(-x^2 / 2). It is exact, tails included.
_TAIL = 3.6541528853610088
_AREA = 0.004928673233974658  # of a layer: the rectangle up to _TAIL, and all of the curve beyond it


def _layers() -> tuple[Any, Any]:
    """The right edge of each layer, and the curve's height there."""
    edges, heights = [_AREA / _height(_TAIL), _TAIL], [0.0, _height(_TAIL)]
    while len(edges) < 256:
        edges.append(math.sqrt(-2 * exact.log(_AREA / edges[-1] + heights[-1])))
        heights.append(_height(edges[-1]))
    return np.array([*edges, 0.0]), np.array([*heights, 1.0])


def _height(x: float) -> float:
    return exact.exp(-0.5 * x * x)


_EDGES, _HEIGHTS = _layers()


def derive(key: Key, count: Any) -> Key:
    """The key of a stream's `count`-th member, which is also 64 random bits."""
    bits = key + _GOLDEN + _GOLDEN * np.uint64(count)
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


def uniform(key: Key) -> float:
    """In [0, 1)."""
    return float(np.int64(key >> np.uint64(11)) * _ULP)


def normal(key: Key) -> float:
    while True:
        layer = key & np.uint64(255)
        x: float = (2 * uniform(key) - 1) * _EDGES[layer]
        if abs(x) < _EDGES[layer + np.uint64(1)]:
            return x
        key = derive(key, 0)
        if layer == 0:
            return math.copysign(_beyond_the_layers(key), x)
        low, high = _HEIGHTS[layer], _HEIGHTS[layer + np.uint64(1)]
        if low + uniform(key) * (high - low) < math.exp(-0.5 * x * x):
            return x
        key = derive(key, 0)


def _beyond_the_layers(key: Key) -> float:
    while True:
        excess = -math.log(1 - uniform(derive(key, 0))) / _TAIL
        if -2 * math.log(1 - uniform(derive(key, 1))) > excess * excess:
            return _TAIL + excess
        key = derive(key, 2)
