"""Inspect resumes by a task's options and its samples' ids. Neither shows the salt, or an edit to a task file."""

import json
from typing import Any

from inspect_ai.log import EvalSpec

from chemlab_gym import __version__
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.settings import Settings, digest, require_same
from chemlab_gym.options import SALT_VARIABLE

_KEY = "chemlab"


class Edition:
    """Which tasks these are, beyond what the options say.

    `eval-set` tells tasks apart by their `version`. `eval-retry` does not, but it puts the old log's `metadata` over
    the new task's, and Inspect shows that to a task's `EarlyStopping` before any sample. So this is one.
    """

    def __init__(self, settings: Settings) -> None:
        self._marks = {name: settings.stored.get(name) for name in ("salt_hash", "tasks_hash", "version")}
        self.metadata = {_KEY: self._marks}
        self.version = __version__
        if self._marks["salt_hash"] or self._marks["tasks_hash"]:
            self.version += "+" + digest(json.dumps(self._marks).encode())

    async def start_task(self, task: EvalSpec, samples: object, epochs: int) -> str:
        try:
            require_same((task.metadata or {}).get(_KEY, self._marks), self._marks)
        except ChemLabError as error:
            raise ChemLabError(f"the log was {error}, or resume with its {SALT_VARIABLE} and task file") from None
        return _KEY

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        return None

    async def complete_sample(self, id: str | int, epoch: int, scores: object) -> None:
        return None

    async def complete_task(self) -> dict[str, Any]:
        return {}
