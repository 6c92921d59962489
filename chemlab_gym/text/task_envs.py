"""Tasks as Gymnasium environments, with strings in and out."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from chemlab_gym.errors import refuse_unknown
from chemlab_gym.options import MAX_COUNT, whole_number
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.gym import TextSpace, TextStep, step_of
from chemlab_gym.text.task_sets import TaskSet
from chemlab_gym.tools.docstrings import rank_of


class EpisodeEnv(gym.Env[str, str]):
    """The first observation is the prompt, and an action is a model's reply. A subclass opens the episodes."""

    reset_option: str

    def __init__(self, verbosity: str) -> None:
        rank_of(verbosity)
        self.verbosity = verbosity
        self.observation_space, self.action_space = TextSpace(), TextSpace()
        self.episode: Episode | None = None

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        refuse_unknown("reset option", options or (), [self.reset_option])
        number = (options or {}).get(self.reset_option)
        number = None if number is None else whole_number(self.reset_option, number, 0, MAX_COUNT)
        seed = None if seed is None else whole_number("seed", seed)
        super().reset(seed=seed)
        self.episode = self._open(seed, number)
        return self.episode.prompt(self.verbosity), {}

    def step(self, action: str) -> TextStep:
        return step_of(self.episode, action)

    def _open(self, seed: int | None, number: int | None) -> Episode:
        """`number` is the value of the one reset option."""
        raise NotImplementedError


class TaskEnv(EpisodeEnv):
    """Attempts at one task. Each reset is the next attempt, with fresh noise, and `reset(seed=n)` is attempt n."""

    reset_option = "replicate"

    def __init__(self, tasks: TaskSet, task_id: str, *, mode: str = "text", verbosity: str = "brief") -> None:
        super().__init__(verbosity)
        refuse_unknown("mode", [mode], ("text", "single-turn"))
        tasks.group(task_id)  # refuses an unknown id
        self._tasks, self._task_id, self._mode = tasks, task_id, mode
        self._next_attempt = 0

    def _open(self, seed: int | None, number: int | None) -> Episode:
        attempt = next(n for n in (number, seed, self._next_attempt) if n is not None) % (MAX_COUNT + 1)
        self._next_attempt = attempt + 1
        return self._tasks.open(self._task_id, self._mode, attempt)
