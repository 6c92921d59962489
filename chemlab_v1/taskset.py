"""The tasks, and the grading of a trace."""

import os
import re
from collections.abc import Iterator
from typing import Any, Literal

import verifiers.v1 as vf
from pydantic import BaseModel, ConfigDict, Field, field_validator

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.settings import salt_hash
from chemlab_gym.options import SALT_VARIABLE
from chemlab_gym.text.endings import UNKNOWN
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.task_sets import CORE_FAMILIES, MAX_TASKS, NUM_TASKS, FamilyTasks

REPLIES = "replies"  # in a trace's info, the replies that were played
ENDINGS = "finish_reasons"  # and why the server stopped each

Reward = Literal["score", "shaped"]


class Suite(BaseModel):
    """All that makes a task, but its id. Every trace holds it, so it names the salt's variable and not the salt."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    mode: Literal["single-turn", "multi-turn"] = "single-turn"
    """Answer from readings already taken, or choose the readings too."""
    split: Literal["train", "eval", "challenge"] = "train"
    """Independent streams of tasks; `challenge` is noisier."""
    seed: int = Field(0, ge=0)
    """Of the stream of tasks."""
    salt_var: str | None = Field(default_factory=lambda: SALT_VARIABLE if SALT_VARIABLE in os.environ else None)
    """The environment variable that holds a secret, which makes the tasks private; CHEMLAB_SALT if that is set."""
    level: int | None = Field(None, ge=1, le=3)
    """Of the families that have levels; by default 2."""
    briefing: Literal["open", "closed"] = "open"
    """A closed prompt holds no equation, prior or noise."""
    budget: int | None = None
    """Readings in an episode, or their cost; by default the family's."""
    noise: float = 1.0
    """A factor on the noise."""
    tolerance: float = 1.0
    """A factor on the scoring widths."""
    given: dict[str, list[float] | list[str]] | None = None
    """Ranges to draw given values from, by name: two ends, or some options."""
    hidden: dict[str, list[float] | list[str]] | None = None
    """The same for hidden values. None can be pinned, since a trace would then hold the answer."""
    replicate: int = Field(0, ge=0)
    """Changes the noise alone. The rollouts of a task share it."""
    strict: bool = True
    """In a single turn, the reply must be exactly one JSON object after any reasoning block."""

    def tasks(self, families: list[str], num_tasks: int | None) -> FamilyTasks:
        salt = "" if self.salt_var is None else os.environ.get(self.salt_var)
        if self.salt_var is not None and not (salt or "").strip():
            raise ChemLabError(
                f"salt_var (by default {SALT_VARIABLE}) must name an environment variable that is set and not empty"
            )
        options = self.model_dump(
            include={"split", "seed", "level", "briefing", "budget", "noise", "tolerance", "given", "hidden", "strict"}
        )
        return FamilyTasks(families, num_tasks=num_tasks, salt=salt, **options)

    def open(self, tasks: FamilyTasks, task_id: str, **options: Any) -> Episode:
        return tasks.open(task_id, "text" if self.mode == "multi-turn" else self.mode, self.replicate, **options)


class ChemLabConfig(Suite, vf.TasksetConfig):
    families: list[str] = list(CORE_FAMILIES)
    """Taken in turn: one name, several, a JSON list, or `all`."""
    num_tasks: int = Field(NUM_TASKS, ge=1, le=MAX_TASKS)
    """Spread evenly over the families."""
    reward: Reward | None = None
    """By default `shaped` on the train split, and `score` on those that are held out. The metrics have both."""
    turn_reward: float = Field(0.0, ge=0, allow_inf_nan=False)
    """Also pay this many times the rise in the accuracy that the posterior expects."""
    endless: bool = False
    """Fresh tasks for ever, in place of `num_tasks`, since a finite set can be memorised."""

    @field_validator("families", mode="before")
    @classmethod
    def _as_names(cls, written: object) -> object:
        items = [written] if isinstance(written, str) else written
        if not (isinstance(items, list) and all(isinstance(item, str) for item in items)):
            return written
        return [name for item in items for name in re.findall(r"""[^\s,\[\]"']+""", item)]


class ChemLabData(vf.TaskData):
    family: str
    suite: Suite
    salt_hash: str | None = None  # a prompt need not depend on the task, so it cannot vouch for the salt
    reward: Reward = "score"  # which is also what traces that name none were paid
    turn_reward: float = 0.0


def last_call(trace: vf.Trace[Any]) -> Any:
    return next((call for call in reversed(trace.calls) if call.error is None), None)


def last_ending(trace: vf.Trace[Any]) -> str | None:
    """Verifiers records `stop`, `length` and `tool_calls`, and None for a reply that was filtered or aborted."""
    call = last_call(trace)
    return None if call is None else str(call.finish_reason or UNKNOWN)


class ChemLabTask(vf.Task[ChemLabData]):
    def open(self) -> Episode:
        suite = self.data.suite
        tasks = suite.tasks([self.data.family], None)
        episode = suite.open(tasks, str(self.data.id), reward=self.data.reward, turn_reward=self.data.turn_reward)
        if episode.prompt() != self.data.prompt or self.data.salt_hash not in (None, salt_hash(tasks.options.salt)):
            raise ChemLabError(f"the task {self.data.id} was made with another salt, or another version of chemlab-gym")
        return episode

    @vf.reward
    async def reward(self, trace: vf.Trace[Any]) -> float:
        """Plays the trace's replies again, so that a stored trace can be graded too."""
        episode = self.open()
        if REPLIES not in trace.info and self.data.suite.mode == "multi-turn":
            raise ChemLabError("multi-turn tasks need chemlab-v1's own environment; leave env.id unset")
        replies = trace.info.get(REPLIES, [trace.last_reply])
        endings = trace.info.get(ENDINGS, [None] * len(replies)) if REPLIES in trace.info else [last_ending(trace)]
        turn_rewards = []
        for reply, ending in zip(replies, endings, strict=True):
            episode.reply(reply, ending)
            turn_rewards.append(episode.collect())
        score = episode.score or episode.forfeit("the rollout was stopped before an answer was submitted")
        rewards = {"score": score.score, "shaped": score.shaped}
        counts = {"answered": score.error is None, "refused_replies": episode.refusals}
        trace.record_metrics(rewards | score.scored | counts)
        if episode.turn_reward:
            trace.record_metrics({"progress": episode.progress})
            trace.info["turn_rewards"] = turn_rewards
        if score.error is not None:
            trace.info["error"] = score.error
        return episode.earned


class ChemLabTaskset(vf.Taskset[ChemLabTask, ChemLabConfig]):
    def __init__(self, config: ChemLabConfig) -> None:
        super().__init__(config)
        self.INFINITE = config.endless

    def load(self) -> Iterator[ChemLabTask]:
        config = self.config
        suite = Suite(**config.model_dump(include=set(Suite.model_fields)))
        tasks = suite.tasks(config.families, None if config.endless else config.num_tasks)
        reward = config.reward or ("shaped" if config.split == "train" else "score")
        for task_id in tasks:
            data: dict[str, Any] = {"id": task_id, "name": task_id, "prompt": suite.open(tasks, task_id).prompt()}
            data |= {"salt_hash": salt_hash(tasks.options.salt), "turn_reward": config.turn_reward}
            family = tasks.locate(task_id)[0]
            own = suite if family.levels else suite.model_copy(update={"level": None})
            yield ChemLabTask(ChemLabData(family=family.name, suite=own, reward=reward, **data), config.task)
