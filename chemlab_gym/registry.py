"""The laboratories by name: families, and task sets that are made of tools and a scorer."""

import pkgutil
from collections.abc import Iterable
from typing import Any, NamedTuple

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, unknown


class NamedTasks(NamedTuple):
    """A `TaskSet` that goes by a name, as a family does. It is imported only when it is used."""

    name: str
    id: str
    title: str
    path: str  # of its class, which takes `split`, `salt`, `seed`, `num_tasks`, `max_turns` and `reward`

    @property
    def kind(self) -> Any:
        return pkgutil.resolve_name(self.path)


_families: dict[str, Family] = {}
named_tasks: dict[str, NamedTasks] = {}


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


def named_tasks_among(names: object) -> NamedTasks | None:
    """For what a user gave as one family or several. Such tasks stand alone."""
    listed: Iterable[object] = names if isinstance(names, list | tuple) else [names]
    for name in listed:
        if isinstance(name, str) and name in named_tasks:
            if any(other != name for other in listed):
                raise ChemLabError(f"{name} stands alone; a task file can mix {name} tasks with others")
            return named_tasks[name]
    return None


def is_earlier_version(id: str, current: str) -> bool:
    (stem, _, then), (current_stem, _, now) = id.rpartition("-v"), current.rpartition("-v")
    return stem == current_stem and then.isdecimal() and (len(then), then) < (len(now), now)


def add_family(family: Family) -> None:
    _families[family.name] = family
