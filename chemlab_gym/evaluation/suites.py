"""The tasks behind one row of the table, numbered from 0."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from chemlab_gym.benchmark import Benchmark
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.jit import compiler
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.fingerprints import fingerprint
from chemlab_gym.evaluation.results.recording import Attempt, fresh_batch
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import Settings, heading
from chemlab_gym.gyms.registration import is_built_in
from chemlab_gym.lab import slot_of
from chemlab_gym.options import Options
from chemlab_gym.registry import get_family, named_tasks_among
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.task_sets import FamilyTasks, TaskSet

Families = str | Family | Iterable[str | Family] | None
EPISODES = 200
BENCH_EPISODES = 50  # with several operations, a bench or readings of several numbers, inference may take seconds


class Suite(Protocol):
    name: str
    indices: Sequence[int]
    measured: bool  # whether these are tasks of a measurement family, which the built-in agents can play
    family: Family | None  # that family, at its level
    settings: Settings  # with their level and their briefing

    def label(self, index: int) -> Record:
        """What a record says of its task besides the index."""

    def open(self, attempt: Attempt, mode: str) -> Episode: ...

    def batches(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Sequence[Attempt], Batch]]:
        """These attempts, begun, in as few batches as can hold them."""


class FamilySuite:
    measured = True

    def __init__(self, family: Family, episodes: int, settings: Settings) -> None:
        self.family: Family | None = family
        self.name, self._family, self.settings = family.name, family, settings.at_level(_level_of(family))
        self.indices: Sequence[int] = range(episodes)
        options = vars(self.settings.options)
        self._tasks = FamilyTasks(family, seed=settings.seed, num_tasks=None, briefing=settings.briefing, **options)

    def label(self, index: int) -> Record:
        return {}

    def open(self, attempt: Attempt, mode: str) -> Episode:
        return self._tasks.open(f"{self.name}-{attempt[0]}", mode, attempt[1])

    def batches(self, attempts: Sequence[Attempt]) -> Iterator[tuple[Sequence[Attempt], Batch]]:
        yield attempts, fresh_batch(self._family, self.settings, attempts)


class ListedSuite:
    """Some tasks of a task set, by id."""

    def __init__(self, tasks: TaskSet, name: str, ids: list[str], settings: Settings) -> None:
        self.name, self._tasks, self._ids = name, tasks, ids
        self.indices: Sequence[int] = range(len(ids))
        self.family, briefing = _kind_of(tasks, ids[0])
        self.measured = self.family is not None
        self.settings = replace(settings, briefing=briefing).at_level(_level_of(self.family))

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


def heading_for(suite: Suite) -> str:
    return heading(suite.name, suite.settings.stored)


def _level_of(family: Family | None) -> int | None:
    return family.level if family and family.levels else None


def _kind_of(tasks: TaskSet, task_id: str) -> tuple[Family | None, str]:
    episode = tasks.open(task_id)
    return (episode.lab.family, episode.briefing) if isinstance(episode, LabEpisode) else (None, "open")


def family_hash(family: Family | None) -> str | None:
    """Of a user's family, as declared and as compiled. For one of ours, the version stands."""
    return None if family is None or is_built_in(family) else fingerprint((family, compiler.fingerprint(family)))


def suites_in(tasks: TaskSet, episodes: int | None, settings: Settings) -> list[Suite]:
    """One suite for each of a set's groups, levels and briefings, of at most its first `episodes` tasks."""
    groups: dict[str, list[str]] = {}
    for task_id in tasks:
        groups.setdefault(tasks.group(task_id), []).append(task_id)
    suites: list[Suite] = []
    for name, ids in groups.items():
        kinds: dict[object, list[str]] = {}
        measured = _kind_of(tasks, ids[0])[0] is not None
        for task_id in ids:
            kinds.setdefault(measured and _kind_of(tasks, task_id), []).append(task_id)
        suites += [ListedSuite(tasks, name, some[:episodes], settings) for some in kinds.values()]
    return suites


def suites_of(families: Families, episodes: int | None, settings: Settings) -> list[Suite]:
    """A level is for those of the families that have levels."""
    options = settings.options
    if (named := named_tasks_among(families)) is None:
        return [
            FamilySuite(
                family, episodes or (EPISODES if family.apparatus.one_number_a_turn else BENCH_EPISODES), settings
            )
            for family in FamilyTasks(families, level=options.level).families.values()
        ]
    if options != Options(options.split, options.salt) or settings.contrastive or settings.briefing != "open":
        raise ChemLabError(
            f"{named.name} tasks have no level, briefing, ranges, budget, noise, tolerance or information"
        )
    tasks = named.kind(split=options.split, salt=options.salt, seed=settings.seed, num_tasks=episodes or EPISODES)
    return suites_in(tasks, None, settings)


def suites_for(benchmark: Benchmark, size: str, episodes: int | None, settings: Settings) -> list[Suite]:
    return [
        FamilySuite(
            get_family(entry.family).at_level(entry.level),
            episodes or entry.tasks(size),
            replace(settings, briefing=entry.briefing),
        )
        for entry in benchmark.entries
    ]
