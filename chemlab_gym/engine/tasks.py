"""Draws a task: what is given, and what is hidden."""

import math
from typing import Any

import numpy as np

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import build, load
from chemlab_gym.engine.scales import LOG, NOISE, Scales, drawn_position, value_at

MOST_DRAWS = 100_000


def draw_given(chem: Chemistry, key: Key, noise: float, pins: Any) -> Any:
    return build(chem.Given, _given, (chem.given, key, noise, pins))


def draw_hidden(chem: Chemistry, key: Key, given: Any, pins: Any, is_train: bool) -> Any:
    """A teacher's problem need not be one that the prior admits."""
    is_pinned = False
    for field in range(len(chem.hidden)):
        is_pinned |= not math.isnan(pins[len(given) + field])
    for _ in range(MOST_DRAWS):
        hidden = load(chem.Hidden, chem.to_hidden(build(chem.Draws, _drawn_value, (chem.draws, key)), given))
        if (_in_split(chem, hidden, is_train) and chem.admits(hidden, given)) or is_pinned:
            return chem.masked(build(chem.Hidden, _pinned, (hidden, pins, len(given))))
        key = derive(key, len(chem.draws))
    raise FloatingPointError("the family admits none of 100,000 draws from its prior")


def _in_split(chem: Chemistry, hidden: Any, is_train: bool) -> bool:
    if not chem.held_out:
        return True
    first, fewest, _ = chem.structure
    key = np.uint64(0)
    for place in range(fewest + int(hidden[first])):
        key += derive(np.uint64(1), hidden[first + 1 + place])  # a sum, since their order means nothing
    return (uniform(derive(key, 0)) < chem.held_out) != is_train


def _pinned(field: int, hidden: Any, pins: Any, first: int) -> Any:
    return hidden[field] if math.isnan(pins[first + field]) else pins[first + field]


def _drawn_value(field: int, scales: Scales, key: Key) -> float:
    return value_at(scales[field], drawn_position(field, scales, key))


def _given(field: int, scales: Scales, key: Key, noise: float, pins: Any) -> float:
    """Rounded to four figures, so that a prompt can state it exactly, yet spells out no key."""
    scale = scales[field]
    value = scale.middle * noise if scale.axis == NOISE else _drawn_value(field, scales, key)
    decimal = scale.decimal
    while scale.axis == LOG and value < 1e3 * decimal:
        decimal /= 10
    # Only whole powers of ten are exact.
    places, tens = np.rint(1 / decimal), np.rint(decimal)
    value = np.rint(value * places) / places if decimal < 0.5 else np.rint(value / tens) * tens
    return value if math.isnan(pins[field]) else float(pins[field])
