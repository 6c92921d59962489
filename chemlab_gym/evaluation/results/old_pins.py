"""Records from before 0.3.0, when a pinned hidden value switched off the prior's rules for all that was still drawn."""

import copy
from functools import cache

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.options import pinned


def was_drawn_otherwise(record: Record, family: Family) -> bool:
    """Whether its seed may now give another task."""
    settings = record["settings"]
    is_old = settings["version"] in ("0.1.0", "0.2.0") and ("tasks_hash" in settings or pinned(settings.get("hidden")))
    return bool(is_old and (family.prior or family.admits or subsets(family.hidden)))


def truth_in(record: Record, family: Family) -> list[float]:
    """Its hidden columns. A subset could then draw one member twice, and be left too short."""
    if not was_drawn_otherwise(record, family):
        return family.hidden.to_numbers(record["truth"], {})
    numbers = _of_any_size(family).to_numbers(record["truth"], {})
    for first, subset in subsets(family.hidden):
        numbers[first] = max(numbers[first] - subset.size[0], 0.0)  # a member that is missing has the constant 0
    return numbers


@cache
def _of_any_size(family: Family) -> Fields:
    declared = copy.deepcopy(family.hidden.declared)
    for field in declared.values():
        if isinstance(field, Subset):
            field.size = 0, field.size[1]
    return Fields(family.Hidden, declared)
