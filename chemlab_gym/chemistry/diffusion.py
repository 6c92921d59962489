"""Diffusion away from a plane, with a decay of first or second order. It runs as plain Python and compiled.

Time is in steps, and distance is in sqrt(D * one step). A *layer* is `np.zeros(LAYER)`, and holds a profile that starts
at 0. Each step is implicit, by the second-order backward formula.

The grid grows geometrically, and the edge of each node's cell lies at a geometric mean, which is why a dozen nodes are
enough (Ingerman, Druskin and Knizhnerman, Comm. Pure Appl. Math. 53, 1039, 2000).
"""

import math
from typing import Any

from chemlab_gym import exact

NODES, _FIRST_GAP, _GROWTH = 11, 0.02, 2.2  # deep enough for 250 steps
_NOW, _BEFORE, _KNOWN, _GAIN = range(4)
LAYER = (4, NODES + 1)  # the last node is the bulk

_GAPS = [_FIRST_GAP * exact.power(_GROWTH, node) for node in range(NODES)]
_CELLS = (_FIRST_GAP / (1 + math.sqrt(_GROWTH)), *(gap / math.sqrt(_GROWTH) for gap in _GAPS[1:]))
_OUTWARD = tuple(1 / gap for gap in _GAPS)
_INWARD = (0.0, *_OUTWARD[:-1])


def set_decay(layer: Any, first_order: float, second_order: float) -> None:
    """Before the first step. A second-order decay is made linear about the profile, so it needs this before each."""
    for node in range(NODES - 1, -1, -1):
        loss = _CELLS[node] * (1.5 + first_order + 2 * second_order * max(layer[_NOW, node], 0.0))
        outward = _OUTWARD[node] * (1 - _OUTWARD[node] * layer[_GAIN, node + 1])
        layer[_GAIN, node] = 1 / (loss + _INWARD[node] + outward)


def begin_step(layer: Any, second_order: float) -> tuple[float, float]:
    """Gives the value at the plane if nothing flows in, and what each unit of flux adds to it."""
    known = 0.0
    for node in range(NODES - 1, -1, -1):
        now = layer[_NOW, node]
        past = 2 * now - 0.5 * layer[_BEFORE, node] + second_order * now * max(now, 0.0)
        known = layer[_GAIN, node] * (_CELLS[node] * past + _OUTWARD[node] * known)
        layer[_KNOWN, node], layer[_BEFORE, node] = known, now
    return known, layer[_GAIN, 0]


def end_step(layer: Any, flux: float) -> None:
    for node in range(NODES):
        layer[_NOW, node] = layer[_KNOWN, node] + layer[_GAIN, node] * flux
        flux = _OUTWARD[node] * layer[_NOW, node]
