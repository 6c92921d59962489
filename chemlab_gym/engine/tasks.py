"""Draws a task: what is given, and what is hidden.

`pins` says where that departs from the family's prior. It has a row for each given value, each hidden value and each
draw, in that order, and then one for the search. It is NaN wherever the family's own holds. It is data, so a new range
compiles nothing. A pinned hidden value may have a range too, which the drawn value that it replaces must lie in.
"""

import math
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import build, load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import CHOICE, LOG, NOISE, Scale, Scales, drawn_position, value_at
from chemlab_gym.scoring import clip

MOST_DRAWS = 100_000
# The columns of `pins`: a value that is not drawn; the scale of a range; the value of a hidden constant that its
# structure lacks, which no range holds for; and the first of the options that a choice is limited to.
PIN, MIDDLE, REACH, LOW, HIGH, DECIMAL, ABSENT, OPTIONS = range(8)
# Those of its last row: the draws after which a search tries other given values; 1 if the condition need not hold.
PATIENCE, WAIVED = range(2)


def no_pins(family: Family, options: int = 0) -> Floats:
    return np.full((len(family.given) + len(family.hidden) + len(family.draws) + 1, OPTIONS + options), math.nan)


def sections(family: Family, pins: Floats) -> tuple[Floats, Floats, Floats]:
    """The rows of what is given, of what is hidden, and of the draws."""
    hidden, draws = len(family.given), len(family.given) + len(family.hidden)
    return pins[:hidden], pins[hidden:draws], pins[draws:-1]


def draw_task(chem: Chemistry, given_key: Key, hidden_key: Key, noise: float, pins: Any, is_train: bool) -> Any:
    given, drawn = _before_pins(chem, given_key, hidden_key, noise, pins, is_train)
    return given, _with_pins(chem, drawn, pins)


def draw_given(chem: Chemistry, key: Key, noise: float, pins: Any) -> Any:
    return build(chem.Given, _given, (chem.given, key, noise, pins))


def draw_hidden(chem: Chemistry, key: Key, given: Any, pins: Any, is_train: bool) -> Any:
    """For a table without pinned hidden values."""
    return _with_pins(chem, _search(chem, key, given, pins, is_train)[0], pins)


def draws_needed(chem: Chemistry, noise: float, pins: Any, is_train: bool, tasks: int, most: int) -> int:
    """How many it takes to find so many tasks, or `most` if that is fewer."""
    for draw in range(most):
        key = derive(np.uint64(0), draw)
        given = draw_given(chem, derive(key, 0), noise, pins)
        drawn, is_fair = _candidate(chem, derive(key, 1), given, pins, is_train)
        tasks -= is_fair and _in_ranges(chem, drawn, pins, False)
        if not tasks:
            return draw + 1
    return most


def sample_tasks(chem: Chemistry, noise: float, pins: Any, is_train: bool, givens: Any, hiddens: Any) -> None:
    """Fill these with tasks, whose hidden values are as they were drawn, before pinned ones take their place."""
    for task in range(len(givens)):
        key = derive(np.uint64(0), task)
        given, drawn = _before_pins(chem, derive(key, 0), derive(key, 1), noise, pins, is_train)
        store(givens, given, task)
        store(hiddens, drawn, task)


def keep_admitted(chem: Chemistry, hiddens: Any, givens: Any, kept: Any) -> None:
    for task in range(len(kept)):
        kept[task] = kept[task] and chem.admits(load(chem.Hidden, hiddens[task]), load(chem.Given, givens[task]))


def _before_pins(chem: Chemistry, given_key: Key, hidden_key: Key, noise: float, pins: Any, is_train: bool) -> Any:
    """The whole task is drawn again if it misses a range, or if what is given does not suit the pins."""
    for _ in range(MOST_DRAWS):
        given = draw_given(chem, given_key, noise, pins)
        drawn, is_fair = _search(chem, hidden_key, given, pins, is_train)
        if is_fair and _in_ranges(chem, drawn, pins, False):
            return given, drawn
        given_key, hidden_key = derive(given_key, len(chem.given)), derive(hidden_key, len(chem.draws) + 1)
    raise FloatingPointError("none of 100,000 draws from the family's prior lies in the ranges")


def _search(chem: Chemistry, key: Key, given: Any, pins: Any, is_train: bool) -> tuple[Any, bool]:
    for draw in range(1, MOST_DRAWS + 1):
        drawn, is_fair = _candidate(chem, key, given, pins, is_train)
        if is_fair or draw == pins[-1, PATIENCE]:
            return drawn, is_fair
        key = derive(key, len(chem.draws))
    raise FloatingPointError("the family admits none of 100,000 draws from its prior")


def _candidate(chem: Chemistry, key: Key, given: Any, pins: Any, is_train: bool) -> tuple[Any, bool]:
    """The split and the family's condition judge the task as it will be played, with the pins in it."""
    draws = build(chem.Draws, _drawn_value, (chem.draws, key, pins, len(given) + len(chem.hidden)))
    drawn = load(chem.Hidden, chem.to_hidden(chem.with_odds(draws, key), given))
    hidden = _with_pins(chem, drawn, pins)
    if not (_in_ranges(chem, drawn, pins, True) and in_split(chem, hidden, pins, is_train)):
        return drawn, False
    return drawn, pins[-1, WAIVED] == 1 or chem.admits(hidden, given)


def in_split(chem: Chemistry, hidden: Any, pins: Any, is_train: bool) -> bool:
    """A pinned structure belongs to every split."""
    first, fewest, _ = chem.structure
    if not (chem.held_out and math.isnan(pins[len(chem.given) + first, PIN])):
        return True
    least = np.uint64(0)
    for symmetry in range(len(chem.symmetries)):
        key = np.uint64(0)
        for place in range(fewest + int(hidden[first])):  # a sum, since their order means nothing
            key += derive(np.uint64(1), chem.symmetries[symmetry, int(hidden[first + 1 + place])])
        least = min(least, key) if symmetry else key
    return (uniform(derive(least, 0)) < chem.held_out) != is_train


def _in_ranges(chem: Chemistry, drawn: Any, pins: Any, of_pinned: bool) -> bool:
    """Of the values that are pinned, or of the others."""
    is_outside, hidden = False, chem.masked(drawn)
    for field in range(len(chem.hidden)):
        row, value = len(chem.given) + field, hidden[field]
        if math.isnan(pins[row, PIN]) != of_pinned:
            is_outside |= (value < pins[row, LOW] or value > pins[row, HIGH]) and value != pins[row, ABSENT]
    return not is_outside


def _with_pins(chem: Chemistry, drawn: Any, pins: Any) -> Any:
    return chem.masked(build(chem.Hidden, _pinned, (drawn, pins, len(chem.given))))


def _pinned(field: int, hidden: Any, pins: Any, first: int) -> Any:
    return hidden[field] if math.isnan(pins[first + field, PIN]) else pins[first + field, PIN]


def _drawn_value(field: int, scales: Scales, key: Key, pins: Any, first: int) -> float:
    scale, position, row = scales[field], drawn_position(field, scales, key), first + field
    if not math.isnan(pins[row, PIN]):
        return float(pins[row, PIN])
    is_ranged = not math.isnan(pins[row, LOW])
    if is_ranged:
        low, high = pins[row, LOW], pins[row, HIGH]
        scale = Scale(scale.axis, pins[row, MIDDLE], pins[row, REACH], 0.0, low, high, 0.0, False)
        position = 2 * uniform(derive(key, field)) - 1
    value = value_at(scale, position)
    return float(pins[row, OPTIONS + int(value)]) if is_ranged and scale.axis == CHOICE else value


def _given(field: int, scales: Scales, key: Key, noise: float, pins: Any) -> float:
    """Rounded to four figures, so that a prompt can state it exactly, yet spells out no key."""
    if not math.isnan(pins[field, PIN]):
        return float(pins[field, PIN])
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
    return value
