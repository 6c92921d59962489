"""The options `given` and `hidden`, values that are pinned and ranges to draw from, as the engine takes them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.ranges import Range, given_ranges, hidden_ranges
from chemlab_gym.engine.fairness import made_fair
from chemlab_gym.engine.ledger import OBSERVATION_LIMIT, Floats
from chemlab_gym.engine.scales import position_of, scale_of
from chemlab_gym.engine.tasks import ABSENT, HIGH, LOW, MIDDLE, OPTIONS, PIN, no_pins, sections
from chemlab_gym.errors import ChemLabError
from chemlab_gym.options import Options, pinned


def pins_of(family: Family, options: Options) -> Floats:
    """The table that `engine.tasks` describes."""
    if not (options.given or options.hidden):
        return no_pins(family)
    given, hidden = given_ranges(family, options.given), hidden_ranges(family, options.hidden)
    pins = no_pins(family, max(map(len, (*given.values(), *hidden.values())), default=0))
    of_given, of_hidden, of_draws = sections(family, pins)
    _pin(of_given, family.given, {name: v for name, v in pinned(options.given).items() if name not in family.tabulated})
    values = {name: value for name, value in pinned(options.hidden).items() if name not in hidden}
    _pin(of_hidden, family.hidden, values)
    if family.prior:  # a value that is a draw as well takes along what follows from it
        _pin(of_draws, family.draws, {name: value for name, value in values.items() if name in family.draws})
    _check_table(family, options.given or {}, of_given[:, PIN].tolist())
    for name, ends in given.items():
        _check_visible(name, family.given[name], ends)
        _spread(of_given[family.given.spans[name].start], family.given[name], ends)
    for name, ends in hidden.items():
        if name in family.draws:
            _spread(of_draws[family.draws.spans[name].start], family.draws[name], ends)
        if family.prior and name in family.hidden and not isinstance(family.hidden[name], Choice):
            absent = 0.0 if family.hidden[name].when else math.nan
            of_hidden[family.hidden.spans[name].start, [LOW, HIGH, ABSENT]] = *ends, absent
    return made_fair(family, options, pins, list(hidden))


def _pin(rows: Floats, fields: Fields, values: Mapping[str, object]) -> None:
    fields.refuse_unknown(values)
    for name, value in values.items():
        rows[fields.spans[name], PIN] = fields.checked(name, value, {})


def _spread(row: Floats, quantity: Quantity, ends: Range) -> None:
    """A choice is drawn among its first few options, each of which then stands for one of those in the range."""
    is_choice = isinstance(quantity, Choice)
    scale = scale_of(quantity.but(low=0, high=len(ends) - 1) if is_choice else quantity.but(low=ends[0], high=ends[1]))
    row[MIDDLE:ABSENT] = scale.middle, scale.reach, scale.low, scale.high, 1.0 if is_choice else scale.decimal
    if is_choice:
        row[OPTIONS : OPTIONS + len(ends)] = ends


def _check_table(family: Family, given: Mapping[str, Any], numbers: list[float]) -> None:
    """A table may be among what is given, so that a lab's `given` can be passed on."""
    if listed := [name for name in family.tabulated if name in given]:
        table = {} if math.isnan(sum(numbers)) else family.tabulate(numbers)
        if not (table and all(np.array_equal(np.asarray(given[name]), table[name]) for name in listed)):
            raise ChemLabError(f"{', '.join(listed)} cannot be set: it follows from {', '.join(family.given)}")


def _check_visible(name: str, quantity: Quantity, ends: Range) -> None:
    """An observation keeps the family's own scales, and a policy must still be able to tell the values apart."""
    if quantity.axis in ("choice", "noise"):
        return
    scale = scale_of(quantity)
    if not scale.reach:
        raise ChemLabError(f"{name} is a constant, which an observation does not show; give one value, not a range")
    if max(abs(position_of(scale, end)) for end in ends) > OBSERVATION_LIMIT:
        raise ChemLabError(
            f"{name}: an observation cannot show all of {ends[0]:g} to {ends[1]:g}; it reaches only twice the width of "
            f"the family's range, {quantity.low:g} to {quantity.high:g}, beyond either end"
        )
