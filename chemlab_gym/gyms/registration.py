"""Gives a family its name and its Gymnasium id."""

import dataclasses
import re
from collections.abc import Iterable

import gymnasium as gym

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, FamilyError, shown
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.registry import add_family, families

_built_in: set[str] = set()


def register(family: Family) -> Family:
    """Check a family of your own, and give it every interface. Registering its name again replaces it."""
    # These load Numba, which importing the package must not.
    from chemlab_gym.diagnosis import diagnose
    from chemlab_gym.engine.jit.compiler import fingerprint

    if not isinstance(family, Family):
        raise ChemLabError(f"register takes a Family, not {shown(family)}")
    previous = families().get(family.name)
    if family.name in _built_in:
        raise FamilyError(f"the name {family.name} belongs to a built-in family; choose another")
    if family.id in gym.registry and not (previous and previous.id == family.id):
        raise FamilyError(f"{family.name}: the id {family.id} is taken; choose another")
    _check_id(family)
    # A family's code is frozen when it is first compiled. Since then, a notebook may have redefined a helper.
    current = dataclasses.replace(family)
    diagnose(current)
    if fingerprint(current) != fingerprint(family):
        family = current
    if previous:
        gym.registry.pop(previous.id, None)
    # The family itself goes into the spec, so that a worker process needs no registration of its own.
    _add(family, "chemlab_gym.gyms.single:LabEnv", family)
    return family


def is_built_in(family: Family) -> bool:
    ours = families()[family.name] if family.name in _built_in else None
    return ours is not None and (ours.at_level(family.level) if ours.levels else ours) is family


def _check_id(family: Family) -> None:
    if not re.fullmatch(r"([\w-]+/)?[\w.-]+-v\d+", family.id):
        raise FamilyError(f"{family.name}: the id {shown(family.id)} must have the form 'MyLab/Name-v0'")


def register_built_ins(envs: Iterable[type[LabEnv]]) -> None:
    for env in envs:
        _built_in.add(env.family.name)
        _add(env.family, f"{env.__module__}:{env.__name__}", env.family.name)


def _add(family: Family, entry_point: str, reference: Family | str) -> None:
    gym.register(
        family.id,
        entry_point=entry_point,
        vector_entry_point="chemlab_gym.gyms.vector:LabVectorEnv",
        kwargs={"family": reference},
        # The engine checks every action and the order of calls itself; these wrappers would triple a step's cost.
        order_enforce=False,
        disable_env_checker=True,
    )
    add_family(family)
