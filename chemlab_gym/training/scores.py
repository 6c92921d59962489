"""An agent's score on eval tasks."""

from dataclasses import dataclass, field, replace

import numpy as np

from chemlab_gym.agents import Agent
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options

EVAL_EPISODES, BENCH_EVAL_EPISODES = 2000, 100


@dataclass(frozen=True)
class Score:
    reward: float
    reward_se: float
    accuracy: float
    parts: dict[str, float] = field(default_factory=dict)  # the mean of each part that the family gives a weight

    @classmethod
    def of(cls, batch: Batch) -> "Score":
        """Of finished episodes: their score, whichever reward they were paid."""
        family, scores = batch.family, batch.grades.T[1:]
        rewards = scores[family.info_names.index("score")]
        weights = dict(zip(family.part_names, family.weights, strict=False))
        parts = {n: float(s.mean()) for n, s in zip(family.part_names, scores, strict=False) if weights.get(n, 1)}
        error = float(rewards.std(ddof=1) / len(rewards) ** 0.5)
        return cls(float(rewards.mean()), error, float(scores[0].mean()), parts)


def eval_episodes(family: Family) -> int:
    return EVAL_EPISODES if family.apparatus.one_number_a_turn else BENCH_EVAL_EPISODES


def score(family: Family, agent: Agent, options: Options | None = None, episodes: int | None = None) -> Score:
    """On the first tasks of the stream that `chemlab eval` takes with these options, but never of the train split."""
    options = replace(options or Options(), reward="score")
    held_out = replace(options, split="eval") if options.split == "train" else options
    batch = Batch(family, episodes or eval_episodes(family), held_out)
    batch.begin(0, np.arange(batch.size))
    agent(batch)
    return Score.of(batch)
