"""The Bayesian engine is compiled once for all families. This is what it knows of one, and how it is run."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Function
from chemlab_gym.engine.jit.compiler import addresses, chemistry, kernel
from chemlab_gym.engine.scales import Scale, Scales

_SCALE = np.dtype(list(Scale.__annotations__.items()), align=True)


class Model(NamedTuple):
    """A family as data, of the same type for all. Its functions are those that are marked `per_family`."""

    addresses: Any
    draws: Any  # a `Scale` for each
    settings: Any  # the same
    readings: Any  # the same, by operation
    widths: Any  # by operation: how many numbers it reads
    subsets: Any  # as in `Chemistry`


def run(family: Family, function: Function, *arguments: Any) -> Any:
    """`function(model, *arguments)`, compiled."""
    return kernel(None, function)(_model(family, function), *arguments)


def as_records(scales: Scales) -> Any:
    return np.array(list(map(tuple, scales)), _SCALE)


@cache
def _model(family: Family, function: Function) -> Model:
    chem = chemistry(family)
    return Model(
        addresses(family, function),
        as_records(chem.draws),
        as_records(chem.settings),
        as_records(chem.readings),
        np.array([operation.width for operation in family.apparatus.operations.values()]),
        chem.subsets,
    )


def width_of(model: Model, setting: Any) -> int:
    """How many numbers this setting's operation reads, which may be none."""
    return int(model.widths[int(setting[0]) if len(model.widths) > 1 else 0])
