"""Values that a teacher fixes in place of drawn ones."""

import math
from collections.abc import Mapping

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.options import Options


def pins_of(family: Family, options: Options) -> Floats:
    """The given and then the hidden values, with NaN for each that is to be drawn."""
    if options.given is None and options.hidden is None:
        return np.full(len(family.given) + len(family.hidden), math.nan)
    given, hidden = _mapping("given", options.given), _mapping("hidden", options.hidden)
    derived = (family.table.setting, *family.table.columns) if family.table else ()
    listed = {name: given.pop(name) for name in derived if name in given}  # so that a lab's `given` can be passed on
    numbers = _numbers(family.given, given)
    if listed and (math.isnan(sum(numbers)) or not _agree(listed, family.tabulate(numbers))):
        raise ChemLabError(f"{', '.join(listed)} cannot be set: it follows from {', '.join(family.given)}")
    return np.array(numbers + _numbers(family.hidden, hidden))


def _mapping(name: str, values: object) -> dict[str, object]:
    if values is not None and not isinstance(values, Mapping):
        raise ChemLabError(f"{name} must be a dict of values by name, not {shown(values)}")
    return dict(values or {})


def _numbers(fields: Fields, values: Mapping[str, object]) -> list[float]:
    fields.refuse_unknown(values)
    numbers = [math.nan] * len(fields)
    for name, value in values.items():
        numbers[fields.spans[name]] = fields.checked(name, value, {})
    return numbers


def _agree(listed: Mapping[str, object], table: Mapping[str, list[float]]) -> bool:
    return all(np.array_equal(np.asarray(column), table[name]) for name, column in listed.items())
