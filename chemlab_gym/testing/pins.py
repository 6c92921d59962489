"""Whether a teacher can pin any one hidden quantity, and still get tasks that are fair and have a right answer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.bayes.support import near_prior
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.tasks import keep_admitted
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.options import Options

_OWN_TASKS, _LISTS = 100, 3
_CLOSE, _MOST_STRAYS = 0.02, 0.2  # of a quantity's range; and the share of tasks that may be further from the prior


def pin_faults(family: Family, tasks: int) -> Iterator[str]:
    """The pins are values that the family's own tasks have, the most extreme among them."""
    truths = [family.hidden.to_values(row) for row in first_tasks(family, "eval", _OWN_TASKS).hidden.tolist()]
    for name in family.hidden.declared:
        for value in _trial_values(family, name, [truth[name] for truth in truths if name in truth]):
            if fault := _fault(family, name, value, max(tasks // 10, 20)):
                yield f"with {name} pinned at {shown(value)}, {fault}"
                break


def _trial_values(family: Family, name: str, drawn: list[Any]) -> list[Any]:
    field = family.hidden.declared[name]
    if isinstance(field, Subset):
        return drawn[:_LISTS]
    if isinstance(field, Choice) or not drawn:
        return list(dict.fromkeys(drawn))
    return [min(drawn), sorted(drawn)[len(drawn) // 2], max(drawn)]


def _fault(family: Family, name: str, value: Any, tasks: int) -> str | None:
    try:
        train, judged = (_pinned(family, split, {name: value}, tasks) for split in ("train", "eval"))
        judged.require_gradable()
    except ChemLabError as error:
        return f"a lab is refused: {error}"
    hidden, given, admitted = judged.hidden, judged.evidence().given, np.ones(tasks, bool)
    kernel(family, keep_admitted)(hidden, given, admitted)
    if not admitted.all():
        return f"{np.sum(~admitted)} of {tasks} tasks do not meet the family's condition"
    if (strays := np.sum(~near_prior(family, hidden, given, _CLOSE))) > _MOST_STRAYS * tasks:
        return (
            f"{strays} of {tasks} tasks are unlike any that the prior draws; a draw and a hidden quantity of one name "
            "must be the same number"
        )
    if shared := _held_out(train, name) & _held_out(judged, name):
        return f"{len(shared)} structures of the eval split occur in the train split too"
    return None


def _pinned(family: Family, split: str, hidden: dict[str, Any], tasks: int) -> Batch:
    batch = Batch(family, tasks, Options(split, hidden=hidden), probed=False)
    batch.begin(0, np.arange(tasks))
    return batch


def _held_out(batch: Batch, pinned: str) -> set[frozenset[float]]:
    """The members that each task has of the subset that the splits share out, unless that is what is pinned."""
    fields = batch.family.hidden
    return {
        frozenset(renamed[int(member)] for member in row[first + 1 : first + 1 + subset.size[0] + int(row[first])])
        for first, subset in subsets(fields)
        if subset.held_out and first != fields.spans[pinned].start
        for renamed in subset.symmetries.tolist()
        for row in batch.hidden.tolist()
    }
