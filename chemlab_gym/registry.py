"""The families by name."""

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import unknown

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
        for candidate in _families.values():
            if candidate.id == family.removeprefix("chemlab_gym:"):
                return candidate
    raise unknown("family", family, _families)


def add_family(family: Family) -> None:
    _families[family.name] = family
