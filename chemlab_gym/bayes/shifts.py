"""A family's prior as data, with any ranges that take the place of its own. So a new range compiles nothing."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.ranges import Range, hidden_ranges
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import Scales, scale_of

Shifts = tuple[tuple[str, Range], ...]

# The rows of `Prior.limits`. Each draw's scale; and each hidden value's range, and its value where it is absent.
MIDDLE, REACH, LOW, HIGH, LEAST, MOST, ABSENT = range(7)


class Prior(NamedTuple):
    draws: Scales
    chances: Floats  # (draws, options), for those that are choices
    limits: Floats


def shifts_in(family: Family, hidden: Mapping[str, Any] | None) -> Shifts:
    """What an open prompt states of the option `hidden`: its ranges, and none of its pins."""
    return tuple(hidden_ranges(family, hidden).items())


@lru_cache(256)
def prior_of(family: Family, shifts: Shifts) -> Prior:
    ranges, scales = dict(shifts), []
    for name, quantity in family.draws.items():
        if name in ranges and not isinstance(quantity, Choice):
            scales.append(scale_of(quantity.but(low=ranges[name][0], high=ranges[name][1]))._replace(normal=False))
        else:
            scales.append(scale_of(quantity))
    return Prior(tuple(scales), _chances(family, ranges), _limits(family, tuple(scales), ranges))


def _chances(family: Family, ranges: dict[str, Range]) -> Floats:
    choices = {name: len(quantity.options) for name, quantity in family.draws.items() if isinstance(quantity, Choice)}
    chances = np.zeros((len(family.draws), max(choices.values(), default=0)))
    for row, name in zip(chances, family.draws, strict=True):
        if name in choices:
            options = np.array(ranges.get(name, range(choices[name])), int)
            row[options] = 1 / len(options)
    for first, subset in subsets(family.draws):
        chances[first + 1 : first + 1 + subset.size[1], : len(subset.chances)] = subset.chances
    return chances


def _limits(family: Family, scales: Scales, ranges: dict[str, Range]) -> Floats:
    limits = np.full((ABSENT + 1, max(len(scales), len(family.hidden))), math.nan)
    for column, scale in enumerate(scales):
        ends = (-math.inf, math.inf) if scale.normal else (scale.low, scale.high)
        limits[:LEAST, column] = scale.middle, scale.reach, *ends
    for column, (name, quantity) in enumerate(family.hidden.items()):
        if name in ranges and name not in family.draws:
            limits[LEAST:, column] = *ranges[name], 0.0 if quantity.when else math.nan
    return limits
