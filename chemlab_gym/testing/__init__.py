"""The conformance and reward audit of a family, for your own pytest suite and for ours."""

from collections.abc import Iterator

from chemlab_gym.declaration.family import LEVELS, Family
from chemlab_gym.options import SPLITS, whole_number
from chemlab_gym.registry import get_family
from chemlab_gym.testing.audit import Audit, audit_of, reward_faults
from chemlab_gym.testing.conformance import interface_faults, measured, solution_faults
from chemlab_gym.testing.extremes import extreme_faults
from chemlab_gym.testing.falling import falling_faults
from chemlab_gym.testing.pins import pin_faults
from chemlab_gym.testing.recipes import recipe_faults
from chemlab_gym.testing.secrecy import secrecy_faults

__all__ = ["Audit", "check_family", "conformance_faults"]


def check_family(
    family: str | Family,
    *,
    tasks: int = 500,
    max_blind: float = 0.25,
    min_reference: float = 0.5,
    max_gain: float | None = None,
    level: int | None = None,
) -> Audit:
    """Raise `AssertionError`, with every fault found, unless the family conforms and its reward teaches science.

    An answer without readings must stay under `max_blind`, and the reference agent must reach `min_reference`. No
    script that ignores its readings may beat `blind` by more than `max_gain`: by default 0.05, plus the design weight
    of a family that declares `free_design`. Without a `level` all are checked, and the audit is of the family's own.
    """
    __tracebackhide__ = True
    family, tasks = get_family(family).at_level(level), whole_number("tasks", tasks, 30)
    variants = [family.at_level(each) for each in LEVELS] if family.levels and level is None else [family]
    audits, lines = {}, []
    for variant in variants:
        faults = [*conformance_faults(variant, tasks)] or [*pin_faults(variant, tasks)]
        if not faults:
            audits[variant] = audit = audit_of(variant, tasks)
            faults += reward_faults(variant, audit, max_blind, min_reference, max_gain)
        lines += [f"- level {variant.level}: {fault}" if family.levels else f"- {fault}" for fault in faults]
    if lines:
        raise AssertionError("\n".join([f"{family.name}:", *lines]))
    return audits[family]


def conformance_faults(family: Family, tasks: int) -> Iterator[str]:
    """The checks that need no Bayesian agent."""
    yield from interface_faults(family)
    yield from secrecy_faults(family)
    for split in SPLITS:
        batch = measured(family, split, tasks)
        yield from solution_faults(batch)
        if split == "eval":
            yield from falling_faults(batch)
            yield from extreme_faults(batch)
            yield from recipe_faults(batch)
