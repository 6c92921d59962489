"""Whether anything but the results of readings tells an agent of what is hidden."""

from collections.abc import Iterator

import numpy as np

from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.slot import Slot
from chemlab_gym.options import Options

_VISITS, _TWINS = 12, 16


def secrecy_faults(family: Family) -> Iterator[str]:
    """Twins are given the same and do the same, and differ only in what is hidden."""
    random, betrayers = np.random.default_rng(0), set()
    for visit, numbers in enumerate(first_tasks(family, "eval", _VISITS).evidence().given.tolist()):
        twins = Batch(family, _TWINS, Options(given=family.given.to_values(numbers)), probed=False)
        twins.begin(visit, np.arange(_TWINS))
        betrayers |= _differing(twins)
        # An agent can choose a limit exactly, and often does.
        for setting in values_at(family, "settings", random.uniform(-1.3, 1.3, (twins.turns, len(family.settings)))):
            twins.measure(np.tile(setting, (_TWINS, 1)))
            betrayers |= _differing(twins)
    if betrayers:
        yield f"what is hidden shows in {', '.join(sorted(betrayers))}; only a reading may depend on it"


def _differing(twins: Batch) -> set[str]:
    first, *others = (_in_sight(Slot(twins, number)) for number in range(twins.size))
    return {name for other in others for name in first if other[name] != first[name]}


def _in_sight(slot: Slot) -> dict[str, object]:
    apparatus = slot.batch.family.apparatus
    bench = dict(zip(apparatus.state, slot.bench, strict=False))
    return {
        "the budget left": slot.left,
        "which operations are refused": slot.taken,
        **{f"the bench's {name}": bench[name] for name in apparatus.visible},
        **{f"the limits of {name}": ends for name, ends in apparatus.limits(slot.bench).items()},
    }
