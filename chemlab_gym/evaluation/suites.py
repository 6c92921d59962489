"""The tasks behind one row of the table, numbered from 0."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.jit import compiler
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.fingerprints import fingerprint
from chemlab_gym.evaluation.recording import Attempt, fresh_batch
from chemlab_gym.evaluation.records import Record
from chemlab_gym.evaluation.settings import Settings
from chemlab_gym.gyms.registration import is_built_in
from chemlab_gym.lab import slot_of
from chemlab_gym.options import Options
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.task_sets import FamilyTasks, TaskSet

Families = str | Family | Iterable[str | Family] | None


class Suite(Protocol):
    name: str
    indices: Sequence[int]
    measured: bool  # whether these are tasks of a measurement family, which the built-in agents can play
    family: Family | None  # that family

    def label(self, index: int) -> Record:
        """What a record says of its task besides the index."""

    def open(self, attempt: Attempt, mode: str) -> Episode: ...

    def batches(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Sequence[Attempt], Batch]]:
        """These attempts, begun, in as few batches as can hold them."""


class FamilySuite:
    measured = True

    def __init__(self, family: Family, episodes: int, settings: Settings) -> None:
        self.family: Family | None = family
        self.name, self._family, self._settings = family.name, family, settings
        self.indices: Sequence[int] = range(episodes)
        self._tasks = FamilyTasks(family, seed=settings.seed, num_tasks=None, **vars(settings.options))

    def label(self, index: int) -> Record:
        return {}

    def open(self, attempt: Attempt, mode: str) -> Episode:
        return self._tasks.open(f"{self.name}-{attempt[0]}", mode, attempt[1])

    def batches(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Sequence[Attempt], Batch]]:
        yield attempts, fresh_batch(self._family, self._settings, attempts)


class ListedSuite:
    """Some tasks of a task set, by id."""

    def __init__(self, tasks: TaskSet, name: str, ids: list[str]) -> None:
        self.name, self._tasks, self._ids = name, tasks, ids
        self.indices: Sequence[int] = range(len(ids))
        first = tasks.open(ids[0])
        self.family = first.lab.family if isinstance(first, LabEpisode) else None
        self.measured = self.family is not None

    def label(self, index: int) -> Record:
        return {"task": self._ids[index]}

    def open(self, attempt: Attempt, mode: str) -> Episode:
        episode = self._tasks.open(self._ids[attempt[0]], mode, attempt[1])
        if isinstance(episode, LabEpisode) != self.measured:
            raise ChemLabError(f"the task file has the name of the family {self.name}; rename the file")
        return episode

    def batches(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Sequence[Attempt], Batch]]:
        for attempt in attempts:
            episode = self.open(attempt, "text")
            assert isinstance(episode, LabEpisode)
            yield [attempt], slot_of(episode.lab).batch


def family_hash(family: Family | None) -> str | None:
    """Of a user's family, as declared and as compiled. For one of ours, the version stands."""
    return None if family is None or is_built_in(family) else fingerprint((family, compiler.fingerprint(family)))


def suites_in(tasks: TaskSet, episodes: int | None) -> list[Suite]:
    """One suite for each of a set's headings, of at most its first `episodes` tasks."""
    groups: dict[str, list[str]] = {}
    for task_id in tasks:
        groups.setdefault(tasks.group(task_id), []).append(task_id)
    return [ListedSuite(tasks, name, ids[:episodes]) for name, ids in groups.items()]


def suites_of(families: Families, episodes: int, settings: Settings) -> list[Suite]:
    if families not in ("slab", ["slab"], ("slab",)):
        return [FamilySuite(family, episodes, settings) for family in FamilyTasks(families).families.values()]
    from chemlab_gym.envs.slab import SlabTasks

    options = settings.options
    if options != Options(options.split, options.salt) or settings.contrastive:
        raise ChemLabError("slab tasks have no readings, so no budget, noise, tolerance or information")
    return suites_in(SlabTasks(split=options.split, salt=options.salt, seed=settings.seed, num_tasks=episodes), None)
