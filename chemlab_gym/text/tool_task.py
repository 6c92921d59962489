"""A task that is a description, some tools and a scoring function."""

import copy
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.options import MAX_COUNT, whole_number
from chemlab_gym.text.episode import Episode, Score, Weakly
from chemlab_gym.text.replies import MAX_REPLY_CHARACTERS, SUBMIT, ReplyReader
from chemlab_gym.tools import Tool, Toolbox

MAX_TURNS = 20
Scorer = Callable[[str, dict[str, Any]], float]

_ANSWER = {
    "type": "object",
    "properties": {"answer": {"type": "string", "description": "The final answer alone."}},
    "required": ["answer"],
    "additionalProperties": False,
}
_ANSWER_READER = ReplyReader([SUBMIT], text_answer="answer")


class ScorerError(RuntimeError):
    """The scoring function failed. Not a `ChemLabError`, whose message the agent would read as its own mistake."""


@dataclass(frozen=True)
class ToolTask:
    """The agent sees the description and what the tools return, and never `input_params`."""

    id: str
    description: str
    input_params: Mapping[str, Any] = field(repr=False)
    tools: tuple[Tool, ...]
    scorer: Scorer
    group: str
    max_turns: int | None = None
    salt: str = field(default="", repr=False)

    def open(self, mode: str = "text", replicate: int = 0) -> "ToolEpisode":
        return ToolEpisode(self, mode, replicate)

    def hidden_args(self, replicate: int) -> dict[str, object]:
        """The values that the tools ask for. They are copies, so no episode can change another's."""
        wanted = {name for tool in self.tools for name in getattr(tool, "hidden_args", ())}
        if not wanted:
            return {}
        params = copy.deepcopy(dict(self.input_params))
        values = params | {"input_params": params}
        if "rng" in wanted:
            key = json.dumps(["tool-noise", self.salt, self.id, replicate]).encode()
            values["rng"] = np.random.default_rng(int.from_bytes(hashlib.sha256(key).digest()))
        return values

    def score(self, answer: str) -> float:
        try:
            reward: object = self.scorer(answer, copy.deepcopy(dict(self.input_params)))
        except Exception as error:
            raise ScorerError(f"task {shown(self.id)}: the scorer raised {shown(error, 400)}") from error
        # Giving up scores 0, so a scale that went below it would reward giving up.
        if not (isinstance(reward, Real | np.bool_) and 0 <= float(reward) <= 1):
            raise ScorerError(f"task {shown(self.id)}: the scorer must return 0 to 1, not {shown(reward)}")
        return float(reward)


class ToolEpisode(Episode):
    """One attempt at a task that has its own tools and scorer."""

    def __init__(self, task: ToolTask, mode: str = "text", replicate: int = 0) -> None:
        super().__init__(mode, MAX_TURNS if task.max_turns is None else task.max_turns)
        self._task = task
        self._replicate = whole_number("replicate", replicate, 0, MAX_COUNT)

    @property
    def description(self) -> str:
        return self._task.description

    @cached_property
    def toolbox(self) -> Toolbox:
        submit = Tool(SUBMIT, "Submit your answer. This ends the task.", _ANSWER, Weakly(self._submit))
        if self.mode == "single-turn":
            return Toolbox([submit])
        return Toolbox([*self._task.tools, submit], self._task.hidden_args(self._replicate))

    def _submit(self, arguments: dict[str, Any]) -> str:
        if arguments.keys() != {"answer"}:
            raise ChemLabError(f"{SUBMIT} takes the one argument answer, not {shown(list(arguments))}")
        return self.finish(Score(self._task.score(_as_text(arguments["answer"])), {})).text


def _as_text(answer: object) -> str:
    """The same text reaches the scorer, whichever interface the answer came through."""
    try:
        text = answer if isinstance(answer, str) else json.dumps(answer, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        raise ChemLabError("the answer must be text, or JSON data with finite numbers") from None
    if len(text) > MAX_REPLY_CHARACTERS:
        raise ChemLabError(f"the answer has {len(text):,} characters; the limit is {MAX_REPLY_CHARACTERS:,}")
    if answer is None or not text.strip():
        raise ChemLabError("the answer is empty")
    if text.lstrip().startswith("FINAL_ANSWER:"):
        text = str(_ANSWER_READER.read(text)[1].get("answer", text))
    return text.strip()
