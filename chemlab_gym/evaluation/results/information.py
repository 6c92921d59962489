"""Bounds on the information that an agent's way of choosing readings gains, in nats.

With the true values' likelihood p0 of an episode's readings, and the likelihoods p1..pL of L fresh prior draws,
the mean of ln(p0 / mean(p0..pL)) is a lower bound (sPCE) and that of ln(p0 / mean(p1..pL)) an upper one (sNMC).
"""

import math
from typing import Any

import numpy as np

from chemlab_gym.bayes.kernels import run
from chemlab_gym.bayes.likelihood import sum_log_likelihoods
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import derive
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.slot import Slot
from chemlab_gym.engine.tasks import draw_hidden, no_pins
from chemlab_gym.evaluation.results.records import LARGEST

_BLOCK = 2**14  # draws at a time, so memory does not grow with their number


def information_bounds(episode: Slot, draws: int, key: np.uint64) -> tuple[float, float]:
    """One episode's terms of sPCE and sNMC. The rivals are drawn as its split draws a task."""
    if not episode.taken:
        return 0.0, 0.0
    family, given, is_train = episode.batch.family, np.array(episode.given), episode.batch.options.split == "train"

    def log_total(hidden: Floats) -> float:
        count = hidden.shape[1]
        scratch = (np.empty((rows, count)) for rows in (len(family.apparatus.state), family.apparatus.width))
        each = np.empty(count)
        run(family, sum_log_likelihoods, hidden, *scratch, given, episode.rows, 0, each)
        each = np.maximum(each, -LARGEST / 2)
        best = float(each.max())
        return best + math.log(np.exp(each[each >= best - 50] - best).sum())

    def block(start: int) -> Floats:
        hidden = np.empty((len(family.hidden), min(_BLOCK, draws - start)))
        kernel(family, _draw)(key, start, given, no_pins(family), is_train, hidden)
        return hidden

    totals = [log_total(block(start)) for start in range(0, draws, _BLOCK)]
    rivals = float(np.logaddexp.reduce(totals)) - log_total(np.array(episode.hidden).reshape(-1, 1))
    return math.log(draws + 1) - float(np.logaddexp(0, rivals)), math.log(draws) - rivals


def _draw(chem: Chemistry, key: Any, start: int, given: Any, pins: Any, is_train: bool, hidden: Any) -> None:
    for p in range(hidden.shape[1]):
        store(hidden.T, draw_hidden(chem, derive(key, start + p), load(chem.Given, given), pins, is_train), p)
