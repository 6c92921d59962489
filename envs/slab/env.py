"""Procedural slab tasks as a task set, and as `ChemLab/Slab-v0`."""

import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

from chemlab_gym.envs.slab.grader import grading_rules, score_slab
from chemlab_gym.envs.slab.request import PARAMETERS
from chemlab_gym.envs.slab.tasks import slab_task
from chemlab_gym.envs.slab.tools import TOOLS
from chemlab_gym.errors import ChemLabError, require, shown, unknown
from chemlab_gym.gyms.specs import KeepsSalt, salt_from
from chemlab_gym.options import Options, whole_number
from chemlab_gym.text.task_envs import EpisodeEnv
from chemlab_gym.text.task_sets import MAX_TASKS, NUM_TASKS, TaskSet, attempt_salt
from chemlab_gym.text.tool_task import ToolEpisode, ToolTask

NAME = "slab"
_ID = re.compile(rf"{NAME}-(0|[1-9][0-9]{{0,18}})")


def full_description(problem_description: str, input_params: Mapping[str, Any]) -> str:
    """A slab task's prompt. It also checks the task and the extra, so that neither fails in mid-episode."""
    rules = grading_rules(input_params)
    require("pymatgen.core", "materials")
    require("gemmi", "materials")
    return f"{problem_description}\n\n{rules}"


class SlabTasks(TaskSet):
    """The task `slab-7` is `slab_task(split, salt, seed, index=7)`. Slab tasks have no noise to replicate.

    Their grader's one number serves as either `reward`.
    """

    # An entry of a task file that has any of these parameters and no scorer, or has this scorer, is one of these tasks.
    parameters, tools, scorer, described = PARAMETERS, TOOLS, staticmethod(score_slab), staticmethod(full_description)

    def __init__(
        self,
        *,
        split: str = "train",
        salt: str = "",
        seed: int = 0,
        num_tasks: int = NUM_TASKS,
        max_turns: int | None = None,
        reward: str = "score",
    ) -> None:
        self.options = Options(split, salt, reward=reward)
        self.seed = whole_number("seed", seed)
        self.num_tasks = whole_number("num_tasks", num_tasks, 1, MAX_TASKS)
        self._max_turns = None if max_turns is None else whole_number("max_turns", max_turns, 1)

    def __iter__(self) -> Iterator[str]:
        return (f"{NAME}-{index}" for index in range(self.num_tasks))

    def __len__(self) -> int:
        return self.num_tasks

    def __contains__(self, task_id: object) -> bool:
        parts = _ID.fullmatch(task_id) if isinstance(task_id, str) else None
        return parts is not None and int(parts[1]) < self.num_tasks

    def open(self, task_id: str, mode: str = "text", replicate: int = 0) -> ToolEpisode:
        return self.task(self.seed, self._index(task_id)).open(mode, replicate)

    def group(self, task_id: str) -> str:
        self._index(task_id)
        return NAME

    def is_pinned(self, task_id: str) -> bool:
        return False

    def deal(self, task_id: str, attempt: int, mode: str = "tools") -> ToolEpisode:
        return self.task(self.seed, self._index(task_id), attempt).open(mode)

    def task(self, seed: int, index: int, attempt: int = 0) -> ToolTask:
        entry = slab_task(self.options.split, attempt_salt(self.options.salt, attempt), seed, index)
        description = full_description(**entry)
        return ToolTask(f"{NAME}-{index}", description, entry["input_params"], TOOLS, score_slab, NAME, self._max_turns)

    def _index(self, task_id: str) -> int:
        if task_id not in self:
            raise ChemLabError(f"unknown task {shown(task_id)}; the ids run from {NAME}-0 to {NAME}-{len(self) - 1}")
        return int(task_id.removeprefix(f"{NAME}-"))


class SlabEnv(KeepsSalt, EpisodeEnv):
    """Cut a slab, in text. A seeded reset starts at index 0, each later reset adds 1, and `options` may set `index`.

    Without a seed the tasks are fresh ones.
    """

    reset_option = "index"

    def __init__(
        self,
        split: str = "train",
        salt: str = "",
        *,
        max_turns: int | None = None,
        verbosity: str = "brief",
        reward: str = "score",
        render_mode: None = None,
        **others: Any,
    ) -> None:
        for name in others:
            raise unknown("option", name, ("split", "salt", "max_turns", "verbosity", "reward"))
        if render_mode is not None:
            raise ChemLabError("the slab laboratory has no render_mode: its observations are text")
        super().__init__(verbosity)
        self._tasks = SlabTasks(split=split, salt=salt_from(salt), max_turns=max_turns, reward=reward)
        self._seed, self._next_index = secrets.randbits(128), 0

    def _open(self, seed: int | None, number: int | None) -> ToolEpisode:
        if seed is not None:
            self._seed, self._next_index = seed, 0
        index = self._next_index if number is None else number
        self._next_index = index + 1
        return self._tasks.task(self._seed, index).open()
