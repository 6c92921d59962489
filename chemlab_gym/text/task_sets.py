"""Sets of tasks. A set holds only ids, and a task is made when it is opened."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.lab import Lab
from chemlab_gym.options import BRIEFINGS, MAX_COUNT, Options, pinned, whole_number
from chemlab_gym.registry import families as registered, get_family
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.progress import turn_weight
from chemlab_gym.text.schedule import single_turn_budget
from chemlab_gym.text.schemas import tool_schemas

# Named, not looked up, so that a default set stays the same when a family is added.
CORE_FAMILIES = ("uvvis", "kinetics", "arrhenius", "buffer")
NUM_TASKS, MAX_TASKS = 240, 100_000
_OF_THE_SET = ("seed", "num_tasks", "max_turns", "strict", "briefing", "turn_reward")
_ID = re.compile(r"(.+)-(0|[1-9][0-9]{0,18})")


class TaskSet(ABC):
    """Iterating gives the ids, in order."""

    first_replicate = 0  # of attempt 0 at a pinned task; a server that keeps it secret keeps the noise secret

    @abstractmethod
    def __iter__(self) -> Iterator[str]: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __contains__(self, task_id: object) -> bool: ...

    @abstractmethod
    def open(self, task_id: str, mode: str = "text", replicate: int = 0) -> Episode:
        """A fresh episode. Give each attempt at a task its own `replicate`, which changes only the noise."""

    def group(self, task_id: str) -> str:
        """The heading that a task's results are reported under."""
        return task_id

    def samples(self) -> Iterable[str]:
        """The id of one task of each kind: every other has the tools and the kernels of one of these."""
        return {self.group(task_id): task_id for task_id in islice(self, MAX_TASKS)}.values()

    def schemas(self, task_id: str, verbosity: str = "brief") -> list[dict[str, Any]]:
        """Of a task's tools."""
        return self.open(task_id, "tools").toolbox.schemas(verbosity)

    def is_pinned(self, task_id: str) -> bool:
        """Whether `deal` gives every attempt the same answer, so that one attempt can teach another."""
        return True

    def deal(self, task_id: str, attempt: int, mode: str = "tools") -> Episode:
        """What a server offers at an attempt: a sample of its own, or for a pinned task only its own noise."""
        return self.open(task_id, mode, (self.first_replicate + attempt) % (MAX_COUNT + 1))


def attempt_salt(salt: str, attempt: int) -> str:
    """Attempt 0 is the task itself. No typed salt is that of a later one, since no command line can hold a NUL."""
    return f"{salt}\0{attempt}" if attempt else salt


class FamilyTasks(TaskSet):
    """Tasks of measurement families, taken in turn. The task `kinetics-7` is `Lab("kinetics", seed, index=7)`.

    Args:
        families: Names or families; by default the four core ones, and with "all" every registered one.
        seed: Of every family's stream of tasks.
        num_tasks: From 1 to 100,000, or None for endless fresh tasks.
        max_turns: As for `LabEpisode`.
        strict: As for `LabEpisode`.
        briefing: As for `LabEpisode`.
        turn_reward: As for `LabEpisode`.
        options: As for `Lab`: `split`, `salt`, `budget`, `noise`, `tolerance`, `given`, `hidden` and `reward`; and
            `level`, for those of the families that have levels.
    """

    def __init__(
        self,
        families: str | Family | Iterable[str | Family] | None = None,
        *,
        seed: int = 0,
        num_tasks: int | None = NUM_TASKS,
        max_turns: int | None = None,
        strict: bool = True,
        briefing: str = "open",
        turn_reward: float = 0.0,
        **options: Any,
    ) -> None:
        refuse_unknown("briefing", [briefing], BRIEFINGS)
        self.seed = whole_number("seed", seed)
        self.num_tasks = None if num_tasks is None else whole_number("num_tasks", num_tasks, 1, MAX_TASKS)
        self.options = Options.parse(options, also=_OF_THE_SET)
        self.chosen_reward: str | None = options.get("reward")  # where there is none, a trainer has its own default
        self.families = _at_level(_chosen(families), self.options.level)
        for family in self.families.values() if self.options.hidden or self.options.given else ():
            _check_pins(family, self.options)
        if self.options.replicate:
            raise ChemLabError("replicate belongs to an attempt; pass it to open()")
        self._max_turns = None if max_turns is None else whole_number("max_turns", max_turns, 1)
        self._strict, self.briefing, self.turn_reward = strict, briefing, turn_weight(turn_reward)

    def __iter__(self) -> Iterator[str]:
        return islice((f"{name}-{index}" for index in count() for name in self.families), self.num_tasks)

    def __len__(self) -> int:
        if self.num_tasks is None:
            raise TypeError("an endless task set has no length")
        return self.num_tasks

    def __bool__(self) -> bool:
        return True

    def __contains__(self, task_id: object) -> bool:
        parts = _ID.fullmatch(task_id) if isinstance(task_id, str) else None
        if parts is None or parts[1] not in self.families:
            return False
        position = int(parts[2]) * len(self.families) + list(self.families).index(parts[1])
        return position < (self.num_tasks or MAX_COUNT)

    def locate(self, task_id: str) -> tuple[Family, int]:
        """A task's family and index."""
        if task_id not in self:
            raise ChemLabError(f"unknown task {shown(task_id)}; the ids run {', '.join(islice(self, 5))}, ...")
        name, _, index = task_id.rpartition("-")
        return self.families[name], int(index)

    def group(self, task_id: str) -> str:
        return self.locate(task_id)[0].name

    def samples(self) -> Iterable[str]:
        return islice(self, len(self.families))

    def schemas(self, task_id: str, verbosity: str = "brief") -> list[dict[str, Any]]:
        return tool_schemas(self.locate(task_id)[0], verbosity)

    def open(self, task_id: str, mode: str = "text", replicate: int = 0, **options: Any) -> LabEpisode:
        """`options`, such as `noise`, `level` and `briefing`, replace the set's for this episode."""
        family, index = self.locate(task_id)
        briefing = options.pop("briefing", self.briefing)
        turn_reward = options.pop("turn_reward", self.turn_reward)
        if family.levels or not any(other.levels for other in self.families.values()):
            family = family.at_level(options.get("level"))
        options = {**vars(self.options), "replicate": replicate, **options}
        options["level"] = family.level if family.levels else None
        if mode == "single-turn" and options["budget"] is None:
            options["budget"] = single_turn_budget(family)
        lab = Lab(family, self.seed, index=index, **options)
        return LabEpisode(
            lab, mode, max_turns=self._max_turns, strict=self._strict, briefing=briefing, turn_reward=turn_reward
        )

    def is_pinned(self, task_id: str) -> bool:
        return bool(pinned(self.options.hidden) or pinned(self.options.given))

    def deal(self, task_id: str, attempt: int, mode: str = "tools") -> LabEpisode:
        return self.open(task_id, mode, salt=attempt_salt(self.options.salt, attempt))


def _check_pins(family: Family, options: Options) -> None:
    """Now, and not when the family's turn comes."""
    try:
        if options.given or options.hidden:
            Batch(family, 1, replace(options, level=None))
    except ChemLabError as error:
        raise ChemLabError(f"{family.name}: {error}") from None


def _at_level(families: dict[str, Family], level: int | None) -> dict[str, Family]:
    if level is not None and not any(family.levels for family in families.values()):
        raise ChemLabError(f"{', '.join(families)} {'has' if len(families) == 1 else 'have'} no levels")
    return {name: family.at_level(level) if family.levels else family for name, family in families.items()}


def _chosen(families: str | Family | Iterable[str | Family] | None) -> dict[str, Family]:
    names = CORE_FAMILIES if families is None else [families] if isinstance(families, str | Family) else list(families)
    if "all" in names:
        return registered()
    if not names:
        raise ChemLabError("a task set needs at least one family")
    return {family.name: family for family in map(get_family, names)}
