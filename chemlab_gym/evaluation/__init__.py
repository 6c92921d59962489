"""Scores agents on the same tasks, beside what Bayesian inference achieves on them."""

from chemlab_gym.evaluation.entry import evaluate
from chemlab_gym.evaluation.llm.chat import Chat
from chemlab_gym.evaluation.results.reader import read_records
from chemlab_gym.evaluation.results.recording import lab_of
from chemlab_gym.evaluation.results.replaying import Replay, replay
from chemlab_gym.evaluation.results.tally import summarise

__all__ = ["Chat", "Replay", "evaluate", "lab_of", "read_records", "replay", "summarise"]
