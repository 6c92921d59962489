"""One attempt at a task, and what its agent may be told about it."""

import json
import time
from contextlib import suppress
from typing import Any

from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.episode import Episode, Score
from chemlab_gym.text.replies import SUBMIT
from chemlab_gym.tools import ToolResult
from chemlab_gym.tools.toolbox import read_arguments

MAX_KEPT = 10_000  # characters of one call's arguments, or of its result, in a trial's history
Json = dict[str, Any]


class Trial:
    def __init__(self, task_id: str, attempt: int, episode: Episode, *, shared: bool, counts: bool) -> None:
        self.task_id, self.attempt, self.episode, self.shared = task_id, attempt, episode, shared
        self.counts = counts  # whether its score owes nothing to another trial
        self.prompted = self.surrendered = self.abandoned = False
        self.answer: object = None  # what the tool `submit` accepted
        self.failure: str | None = None  # a fault on our side, so there is no score
        self._calls: list[str] = []  # as JSON, whose size is plain to see
        self._successes = 0
        self._started = time.monotonic()

    @property
    def over(self) -> bool:
        return self.failure is not None or self.abandoned or self.episode.done

    @property
    def untouched(self) -> bool:
        return not (self.over or self.episode.turns)

    @property
    def score(self) -> Score | None:
        if self.abandoned:
            return Score(0.0, {}, "the trial was abandoned")
        return None if self.failure else self.episode.score

    @property
    def status(self) -> str:
        endings = {"failed": self.failure, "abandoned": self.abandoned, "surrendered": self.surrendered}
        return next((name for name, ended in endings.items() if ended), "scored" if self.over else "running")

    def prompt(self) -> str:
        self.prompted = True
        return self.episode.prompt()

    def note(self, call: ToolResult) -> None:
        self._successes += call.ok
        if call.tool_name == SUBMIT and call.ok:
            given = read_arguments(call.arguments)
            self.answer = self._plain(given[key] if (key := self.episode.text_answer) else given)
        elif call.tool_name == SUBMIT and self.shared:  # the next agent may be the one to end the trial
            call = call._replace(arguments=None, error_message="the answer was refused")
        self._calls.append(json.dumps({name: _shortened(value) for name, value in call._asdict().items()}))

    def ended_with(self, answer: object) -> bool:
        return self._plain(answer) == self.answer

    def _plain(self, answer: object) -> object:
        """The same for one answer, whether it comes as data, as text or after FINAL_ANSWER:."""
        key = self.episode.text_answer
        if isinstance(answer, str):
            with suppress(ChemLabError):
                name, arguments = self.episode.reader.read(answer)
                if name == SUBMIT:
                    answer = arguments.get(key, answer) if key else arguments
        if key is None:
            return answer
        return answer.strip() if isinstance(answer, str) else json.dumps(answer)

    def summary(self) -> Json:
        """What any agent may see: no answer and no reading, which would give the task away."""
        score = self.score
        return {
            "task_id": self.task_id,
            "trial_id": str(self.attempt),
            "attempt": self.attempt,
            "status": self.status,
            "counts": self.counts,
            "score": score.score if score else None,
            "turns": self.episode.turns,
        }

    def state(self, with_calls: bool = True) -> Json:
        """What the trial's own agent may see."""
        score = self.score
        return self.summary() | {
            "reward": score.reward if score else None,
            "max_turns": self.episode.max_turns,
            "is_attempted": self.over,
            "parts": score.scored if score else {},
            "error": score.error if score else self.failure,
            "duration": time.monotonic() - self._started,
            "tool_statistics": {
                "total_calls": len(self._calls),
                "successful_calls": self._successes,
                "failed_calls": len(self._calls) - self._successes,
                "tool_calls": [json.loads(call) for call in self._calls if with_calls],
            },
        }


def _shortened(value: object) -> object:
    text = value if isinstance(value, str) else json.dumps(value)
    return value if len(text) <= MAX_KEPT else f"{text[:MAX_KEPT]}... ({len(text):,} characters)"
