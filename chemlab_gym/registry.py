"""The families by name."""

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, unknown

_families: dict[str, Family] = {}


def families() -> dict[str, Family]:
    """Every registered measurement family, by name."""
    return dict(_families)


def get_family(family: str | Family) -> Family:
    """A family, from its name or its id."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        if family in _families:
            return _families[family]
        wanted = family.removeprefix("chemlab_gym:")
        for candidate in _families.values():
            if candidate.id == wanted:
                return candidate
        for candidate in _families.values():
            if is_earlier_version(wanted, candidate.id):
                raise ChemLabError(f"{wanted} is retired, as its tasks or rewards have changed; use {candidate.id}")
    raise unknown("family", family, _families)


def is_earlier_version(id: str, current: str) -> bool:
    (stem, _, then), (current_stem, _, now) = id.rpartition("-v"), current.rpartition("-v")
    return stem == current_stem and then.isdecimal() and (len(then), then) < (len(now), now)


def add_family(family: Family) -> None:
    _families[family.name] = family
