"""The built-in agents. An agent here takes a batch of fresh episodes and plays each to its end."""

from collections.abc import Callable

from chemlab_gym.agents.baselines import bayesian_answers, blind, fixed, oracle, random, reference
from chemlab_gym.agents.classical import classical
from chemlab_gym.agents.informed import informed

Agent = Callable[..., None]  # of a batch; those that answer by Bayes' rule also take an effort

AGENTS: dict[str, Agent] = {
    "blind": blind,
    "random": random,
    "classical": classical,
    "fixed": fixed,
    "reference": reference,
    "informed": informed,
    "oracle": oracle,
}

__all__ = ["AGENTS", "Agent", "bayesian_answers"]
