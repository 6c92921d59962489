"""The Bayesian engine is compiled once for all families. This is what it knows of one, and how it is run."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.shifts import Shifts, prior_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.engine.compiled import Function
from chemlab_gym.engine.jit.compiler import addresses, chemistry, kernel
from chemlab_gym.engine.scales import Scale, Scales

_SCALE = np.dtype(list(Scale.__annotations__.items()), align=True)


class Model(NamedTuple):
    """A family as data, of the same type for all. Its functions are those that are marked `per_family`."""

    addresses: Any
    draws: Any  # a `Scale` for each
    chances: Any  # as in `Prior`
    limits: Any  # the same
    subsets: Any  # (subsets, 4): its first draw, its fewest and most members, and the constants of each
    settings: Any  # a `Scale` for each
    readings: Any  # the same, by operation
    widths: Any  # by operation: how many numbers it reads
    alike: Any  # (settings, hidden): whether both are numbers in the same unit


def run(family: Family, function: Function, *arguments: Any, shifts: Shifts = ()) -> Any:
    """`function(model, *arguments)`, compiled."""
    return kernel(None, function)(_model(family, function, shifts), *arguments)


def as_records(scales: Scales) -> Any:
    return np.array(list(map(tuple, scales)), _SCALE)


@lru_cache(4096)
def _model(family: Family, function: Function, shifts: Shifts) -> Model:
    chem, prior = chemistry(family), prior_of(family, shifts)
    groups = [(first, *subset.size, len(subset.constants)) for first, subset in subsets(family.draws)]
    alike = [[_are_alike(setting, hidden) for hidden in family.hidden.values()] for setting in family.settings.values()]
    return Model(
        addresses(family, function),
        as_records(prior.draws),
        prior.chances,
        prior.limits,
        np.array(groups, int).reshape(-1, 4),
        as_records(chem.settings),
        as_records(chem.readings),
        np.array([operation.width for operation in family.apparatus.operations.values()]),
        np.array(alike, bool).reshape(-1, len(family.hidden)),
    )


def _are_alike(first: Quantity, second: Quantity) -> bool:
    return first.unit == second.unit and not (isinstance(first, Choice) or isinstance(second, Choice))


def width_of(model: Model, setting: Any) -> int:
    """How many numbers this setting's operation reads, which may be none."""
    return int(model.widths[int(setting[0]) if len(model.widths) > 1 else 0])
