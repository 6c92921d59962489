"""Draws a task: what is given, and what is hidden.

`pins` says where that departs from the family's prior. It has a row for each given value, each hidden value and each
draw, in that order, and is NaN wherever the family's own holds. It is data, so a new range compiles nothing.
"""

import math
from typing import Any

import numpy as np

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import build, load
from chemlab_gym.engine.scales import CHOICE, LOG, NOISE, Scale, Scales, drawn_position, value_at
from chemlab_gym.scoring import clip

MOST_DRAWS = 100_000
# The columns of `pins`: a value that is not drawn; the scale of a range; the value of a hidden constant that its
# structure lacks, which no range holds for; and the first of the options that a choice is limited to.
PIN, MIDDLE, REACH, LOW, HIGH, DECIMAL, ABSENT, OPTIONS = range(8)


def draw_task(chem: Chemistry, given_key: Key, hidden_key: Key, noise: float, pins: Any, is_train: bool) -> Any:
    """A hidden value that follows from others keeps to its range by drawing the whole task again."""
    for _ in range(MOST_DRAWS):
        given = draw_given(chem, given_key, noise, pins)
        hidden = draw_hidden(chem, hidden_key, given, pins, is_train)
        if _in_ranges(chem, hidden, pins):
            return given, hidden
        given_key, hidden_key = derive(given_key, len(chem.given)), derive(hidden_key, len(chem.draws) + 1)
    raise FloatingPointError("none of 100,000 draws from the family's prior lies in the ranges")


def draw_given(chem: Chemistry, key: Key, noise: float, pins: Any) -> Any:
    return build(chem.Given, _given, (chem.given, key, noise, pins))


def draw_hidden(chem: Chemistry, key: Key, given: Any, pins: Any, is_train: bool) -> Any:
    for _ in range(MOST_DRAWS):
        hidden, is_admitted = _candidate(chem, key, given, pins, is_train)
        if is_admitted:
            return hidden
        key = derive(key, len(chem.draws))
    raise FloatingPointError("the family admits none of 100,000 draws from its prior")


def draws_needed(chem: Chemistry, noise: float, pins: Any, is_train: bool, tasks: int, most: int) -> int:
    """How many it takes to find so many tasks, or `most` if that is fewer."""
    for draw in range(most):
        key = derive(np.uint64(0), draw)
        given = draw_given(chem, derive(key, 0), noise, pins)
        hidden, is_admitted = _candidate(chem, derive(key, 1), given, pins, is_train)
        tasks -= is_admitted and _in_ranges(chem, hidden, pins)
        if not tasks:
            return draw + 1
    return most


def _candidate(chem: Chemistry, key: Key, given: Any, pins: Any, is_train: bool) -> tuple[Any, bool]:
    """A teacher's problem need not be one that the prior admits."""
    is_pinned = False
    for field in range(len(chem.hidden)):
        is_pinned |= not math.isnan(pins[len(given) + field, PIN])
    draws = build(chem.Draws, _drawn_value, (chem.draws, key, pins, len(given) + len(chem.hidden)))
    hidden = load(chem.Hidden, chem.to_hidden(draws, given))
    is_admitted = (_in_split(chem, hidden, is_train) and chem.admits(hidden, given)) or is_pinned
    return chem.masked(build(chem.Hidden, _pinned, (hidden, pins, len(given)))), is_admitted


def _in_split(chem: Chemistry, hidden: Any, is_train: bool) -> bool:
    if not chem.held_out:
        return True
    first, fewest, _ = chem.structure
    key = np.uint64(0)
    for place in range(fewest + int(hidden[first])):
        key += derive(np.uint64(1), hidden[first + 1 + place])  # a sum, since their order means nothing
    return (uniform(derive(key, 0)) < chem.held_out) != is_train


def _in_ranges(chem: Chemistry, hidden: Any, pins: Any) -> bool:
    is_outside = False
    for field in range(len(chem.hidden)):
        row, value = len(chem.given) + field, hidden[field]
        is_outside |= (value < pins[row, LOW] or value > pins[row, HIGH]) and value != pins[row, ABSENT]
    return not is_outside


def _pinned(field: int, hidden: Any, pins: Any, first: int) -> Any:
    return hidden[field] if math.isnan(pins[first + field, PIN]) else pins[first + field, PIN]


def _drawn_value(field: int, scales: Scales, key: Key, pins: Any, first: int) -> float:
    scale, position, row = scales[field], drawn_position(field, scales, key), first + field
    is_ranged = not math.isnan(pins[row, LOW])
    if is_ranged:
        low, high = pins[row, LOW], pins[row, HIGH]
        scale = Scale(scale.axis, pins[row, MIDDLE], pins[row, REACH], 0.0, low, high, 0.0, False)
        position = 2 * uniform(derive(key, field)) - 1
    value = value_at(scale, position)
    return float(pins[row, OPTIONS + int(value)]) if is_ranged and scale.axis == CHOICE else value


def _given(field: int, scales: Scales, key: Key, noise: float, pins: Any) -> float:
    """Rounded to four figures, so that a prompt can state it exactly, yet spells out no key."""
    scale, is_ranged = scales[field], not math.isnan(pins[field, LOW])
    value = scale.middle * noise if scale.axis == NOISE and not is_ranged else _drawn_value(field, scales, key, pins, 0)
    decimal = pins[field, DECIMAL] if is_ranged else scale.decimal
    while scale.axis == LOG and value < 1e3 * decimal:
        decimal /= 10
    # Only whole powers of ten are exact.
    if decimal < 0.5:
        value = np.rint(value * np.rint(1 / decimal)) / np.rint(1 / decimal)
    else:
        value = np.rint(value / np.rint(decimal)) * np.rint(decimal)
    if is_ranged and scale.axis != CHOICE:
        value = clip(value, pins[field, LOW], pins[field, HIGH])
    return value if math.isnan(pins[field, PIN]) else float(pins[field, PIN])
