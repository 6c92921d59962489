"""The reference agent's play of tasks for which the results hold only its reward."""

from collections.abc import Iterator, Sequence

import numpy as np

from chemlab_gym.agents import AGENTS
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.editions import family_of, is_retired
from chemlab_gym.evaluation.results.recording import details_of, empty_batch, fresh_batch, restore, scores_of
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import REFERENCE_VERSION, Settings
from chemlab_gym.evaluation.suites import BENCH_EPISODES

OTHER_NOISE = "The results do not give this task's noise, so the reference met the same sample with other noise."
_NEEDED = ("family", "id", "settings", "index", "repeat", "budget", "tolerance", "given", "truth")


def task_in(record: Record) -> Record:
    """With the budget of the run, which a one-reply episode does not have."""
    task, settings = {name: record[name] for name in _NEEDED if name in record}, record["settings"]
    return task if settings.get("tasks_hash") else task | {"budget": settings["budget"]}


def reference_plays(tasks: Sequence[Record]) -> Iterator[Record]:
    """Records of tasks of one section. A bench takes the reference far longer, so only its first few are played."""
    try:
        family = family_of(tasks[0])
    except ChemLabError:
        return
    # Today's grader, or today's reference, would give another reward than the results hold.
    if is_retired(tasks[0]) or tasks[0]["settings"].get("reference_version") != REFERENCE_VERSION:
        return
    if not tasks[0]["settings"].get("reference", True):
        return
    alike: dict[tuple[float, float], list[Record]] = {}
    for task in tasks if family.apparatus.one_number_a_turn else tasks[:BENCH_EPISODES]:
        alike.setdefault((task["budget"], task["tolerance"]), []).append(task)
    for some in alike.values():
        try:
            yield from _played(some)
        except ChemLabError:  # the records do not fit today's family, as their own pictures will say
            continue


def _played(tasks: list[Record]) -> Iterator[Record]:
    first, family = tasks[0], family_of(tasks[0])
    batch = empty_batch(first, len(tasks))
    batch.begin(0, np.arange(len(tasks)))
    for slot, task in enumerate(tasks):
        restore(batch, slot, task | {"readings": []})
    is_same = False
    if not first["settings"].get("tasks_hash"):
        drawn = fresh_batch(family, Settings.restored(first["settings"]), [(t["index"], t["repeat"]) for t in tasks])
        if is_same := np.allclose(drawn.hidden, batch.hidden, rtol=1e-9, atol=0):
            batch = drawn
    AGENTS["reference"](batch, first["settings"].get("effort", 1.0))
    for task, scores, details in zip(tasks, scores_of(batch), details_of(batch), strict=True):
        yield task | scores | details | ({} if is_same else {"notice": OTHER_NOISE})
