"""The ranges that a user gives in `given` and `hidden`, checked against a family."""

import math
from collections.abc import Mapping
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.options import is_range, ranged

Range = tuple[float, ...]  # its two ends, or for a choice the positions of its options


def given_ranges(family: Family, values: Mapping[str, Any] | None) -> dict[str, Range]:
    ranges = {name: value for name, value in ranged(values).items() if name not in family.tabulated}
    family.given.refuse_unknown(ranges)
    return {name: _checked(name, family.given.declared[name], value) for name, value in ranges.items()}


def hidden_ranges(family: Family, values: Mapping[str, Any] | None) -> dict[str, Range]:
    """Of hidden values, and of the draws that they follow from. One value for such a draw is a range of no width."""
    fields, ranges = family.hidden.declared | family.draws.declared, {}
    for name, value in (values or {}).items():
        if name not in fields:
            raise ChemLabError(f"unknown field {shown(name)}; the fields are {', '.join(fields)}")
        if not is_range(value) and name in family.hidden.declared:
            continue
        if isinstance(fields[name], Choice) and name not in family.draws:
            raise ChemLabError(f"{name} cannot have a range: it follows from {', '.join(family.draws)}, which can")
        ranges[name] = _checked(name, fields[name], value if is_range(value) else [value, value])
    return ranges


def _checked(name: str, field: Declared, value: Any) -> Range:
    if not isinstance(field, Quantity):
        raise ChemLabError(f"{name} cannot have a range; to pin it, list its members with their constants")
    if isinstance(field, Choice):
        return tuple(sorted({field.to_number(name, option) for option in value}))
    if len(value) != 2 or any(isinstance(end, str) for end in value):
        forms = "(low, high), or on the command line LOW:HIGH"
        raise ChemLabError(f"{name} must be a number, or a range of two as {forms}; not {shown(value)}")
    low, high = (field.to_number(name, end) for end in value)
    if not 0 <= high - low < math.inf:
        raise ChemLabError(f"{name}: a range is its low end and then its high one, not {low:g} and {high:g}")
    if field.axis in ("log", "reciprocal") and low < 1e-300:
        raise ChemLabError(f"{name} has a {field.axis} scale, so its range must be positive, not from {low:g}")
    return low, high
