"""A task file as a task set. The file is data: tools and scorers come only from the caller."""

import copy
import hashlib
import inspect
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, Self

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.options import BRIEFINGS, Options, whole_number
from chemlab_gym.registry import named_tasks
from chemlab_gym.tasks.pinned import PinnedTask, is_pinned
from chemlab_gym.tasks.reading import read_bytes, read_entries, read_entry
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.schemas import tool_schemas
from chemlab_gym.text.task_envs import TaskEnv
from chemlab_gym.text.task_sets import TaskSet
from chemlab_gym.text.tool_task import Scorer, ToolTask
from chemlab_gym.tools import Tool


class Task(Protocol):
    @property
    def group(self) -> str: ...

    def open(self, mode: str, replicate: int) -> Episode: ...


class TaskFile(TaskSet):
    """What `load_tasks` returns. `name` is the file's stem, and `digest` a hash of its bytes and the options."""

    def __init__(self, path: Path, digest: str, tasks: Mapping[str, Task]) -> None:
        self.name, self.digest, self._tasks, self._path = path.stem, digest, tasks, path
        self._is_checked = False

    def __iter__(self) -> Iterator[str]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    def __contains__(self, task_id: object) -> bool:
        return isinstance(task_id, str) and task_id in self._tasks

    def open(self, task_id: str, mode: str = "text", replicate: int = 0) -> Episode:
        self.check()
        return self._task(task_id).open(mode, replicate)

    def check(self) -> None:
        for task_id, task in () if self._is_checked else self._tasks.items():
            try:
                if isinstance(task, PinnedTask):
                    task.check()
            except ChemLabError as error:
                raise ChemLabError(f"{self._path}: task {shown(task_id)}: {error}") from None
        self._is_checked = True

    def schemas(self, task_id: str, verbosity: str = "brief") -> list[dict[str, Any]]:
        task = self._task(task_id)
        if isinstance(task, PinnedTask):
            return tool_schemas(task.family, verbosity)
        return task.open("tools", 0).toolbox.schemas(verbosity)

    def group(self, task_id: str) -> str:
        """The family's name for a measurement problem, and otherwise the file's."""
        return self._task(task_id).group

    def samples(self) -> Iterable[str]:
        kinds = {task.family if isinstance(task, PinnedTask) else None: key for key, task in self._tasks.items()}
        return kinds.values()

    def paying(self, reward: str) -> Self:
        """The same tasks, with this reward for every measurement problem."""
        tasks = {
            key: task.paying(reward) if isinstance(task, PinnedTask) else task for key, task in self._tasks.items()
        }
        other = copy.copy(self)
        vars(other).update(_tasks=tasks)
        return other

    def env(self, task_id: str, *, mode: str = "text", verbosity: str = "brief") -> TaskEnv:
        """One task as a Gymnasium text environment."""
        return TaskEnv(self, task_id, mode=mode, verbosity=verbosity)

    def _task(self, task_id: str) -> Task:
        if task_id not in self:
            raise ChemLabError(f"unknown task {shown(task_id)}; {self.name} has {shown(list(self), 200)}")
        return self._tasks[task_id]

    def __repr__(self) -> str:
        return f"<TaskFile {self.name}: {len(self)} tasks>"


def load_tasks(
    path: str | os.PathLike[str],
    tools: Iterable[Tool] | None = None,
    scorer: Scorer | None = None,
    *,
    max_turns: int | None = None,
    salt: str = "",
    briefing: str = "open",
    reward: str = "score",
    lazy: bool = False,
) -> TaskFile:
    """Read and check a JSON file of id -> `{"input_params", "problem_description"}`.

    A task whose `input_params` name a registered `family` is a measurement problem. Any other is graded by `scorer`,
    or without one must be a slab task.

    Args:
        path: The file.
        tools: Made with `@tool`. For slab tasks they replace the slab laboratory's own.
        scorer: `(submitted text, input_params) -> a number from 0 to 1`.
        max_turns: Replies or tool calls in an episode. By default 20, or what a measurement budget needs.
        salt: A secret that keys the noise, and the seeds of measurement problems that have no salt of their own.
        briefing: `open` or `closed`, for the measurement problems that name none of their own.
        reward: `score` or `shaped`, likewise. The one number of a scorer serves as both.
        lazy: Leave the check of pinned values, which compiles their family, until a task is first opened.
    """
    refuse_unknown("briefing", [briefing], BRIEFINGS)
    path = Path(path)
    if isinstance(tools, Tool) or not isinstance(tools, Iterable | None):
        raise ChemLabError(f"tools must be a list of tools, not {shown(tools)}")
    if scorer is not None:
        _check_scorer(scorer)
    maker = _Maker(
        path.stem,
        None if tools is None else tuple(tools),
        scorer,
        None if max_turns is None else whole_number("max_turns", max_turns, 1),
        Options(salt=salt).salt,
        briefing,
        Options(reward=reward).reward,
    )
    try:
        content = read_bytes(path)
        tasks = {task_id: maker.task(task_id, entry) for task_id, entry in read_entries(content).items()}
        if briefing == "closed" and not any(isinstance(task, PinnedTask) for task in tasks.values()):
            raise ChemLabError("a closed briefing is for measurement problems, and the file has none")
    except ChemLabError as error:
        raise ChemLabError(f"{path}: {error}") from None
    # Stored results hold the open digest.
    options = (salt, maker.max_turns, briefing) if briefing == "closed" else (salt, maker.max_turns)
    digest = hashlib.sha256(content + ascii(options).encode()).hexdigest()[:16]
    loaded = TaskFile(path, digest, tasks)
    if not lazy:
        loaded.check()
    return loaded


def supplied_by(modules: Iterable[ModuleType]) -> tuple[list[Tool] | None, Scorer | None]:
    """The tools and the scorer of the modules given to `--load`.

    A module's tools are its list `TOOLS`, or else all the tools in it. Its scorer is its function `score`.
    """
    tools: list[Tool] | None = None
    scorers: dict[Scorer, str] = {}
    for module in modules:
        listed = getattr(module, "TOOLS", [value for value in vars(module).values() if isinstance(value, Tool)] or None)
        if not isinstance(listed, list | tuple | None):
            raise ChemLabError(f"{module.__name__}.TOOLS must be a list of tools, not {shown(listed)}")
        if listed is not None:
            tools = list(dict.fromkeys([*(tools or ()), *listed]))
        if callable(scorer := getattr(module, "score", None)):
            if tools and scorer in tools:
                raise ChemLabError(f"{module.__name__}.score is the scorer, so it cannot be a tool too")
            scorers[scorer] = module.__name__
    if len(scorers) > 1:
        raise ChemLabError(f"{' and '.join(scorers.values())} each define score; load one scorer")
    return tools, next(iter(scorers), None)


@dataclass(frozen=True)
class _Maker:
    name: str
    tools: tuple[Tool, ...] | None
    scorer: Scorer | None
    max_turns: int | None
    salt: str
    briefing: str
    reward: str

    def task(self, task_id: str, entry: object) -> Task:
        try:
            params, description = read_entry(task_id, entry)
            if "family" in params and (self.scorer is None or is_pinned(params)):
                return PinnedTask(
                    task_id, description, params, self.max_turns, self.salt, briefing=self.briefing, reward=self.reward
                )
            if not description:
                raise ChemLabError("problem_description is missing or empty")
            task = self._tool_task(task_id, description, params)
            task.open().toolbox  # noqa: B018  (making it checks the tools' names and hidden arguments)
        except ChemLabError as error:
            raise ChemLabError(f"task {shown(task_id)}: {error}") from None
        return task

    def _tool_task(self, task_id: str, description: str, params: dict[str, Any]) -> ToolTask:
        tools, scorer = self.tools, self.scorer
        for kind in (named.kind for named in named_tasks.values()):
            if scorer is kind.scorer or (scorer is None and not params.keys().isdisjoint(kind.parameters)):
                description, scorer = kind.described(description, params), kind.scorer
                tools = kind.tools if tools is None else tools
        if scorer is None:
            known = (f"the {name} parameters ({', '.join(one.kind.parameters)})" for name, one in named_tasks.items())
            raise ChemLabError(
                f"input_params has neither a family nor {' nor '.join(known)}, so it needs your scorer: pass one to "
                "load_tasks, or --load a module with a function named score"
            )
        return ToolTask(task_id, description, params, tools or (), scorer, self.name, self.max_turns, self.salt)


def _check_scorer(scorer: Scorer) -> None:
    try:
        inspect.signature(scorer).bind("", {})
    except TypeError:
        raise ChemLabError(f"the scorer must be a function of (submitted, input_params), not {shown(scorer)}") from None
