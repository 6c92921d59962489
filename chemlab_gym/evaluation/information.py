"""Bounds on the information that an agent's way of choosing readings gains, in nats.

With the true values' likelihood p0 of an episode's readings, and the likelihoods p1..pL of L fresh prior draws,
the mean of ln(p0 / mean(p0..pL)) is a lower bound (sPCE) and that of ln(p0 / mean(p1..pL)) an upper one (sNMC).
"""

import math

import numpy as np

from chemlab_gym.bayes import log_likelihood, sample_prior
from chemlab_gym.bayes.model import Seed
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.evaluation.records import LARGEST

_BLOCK = 2**17  # likelihood terms at a time, so memory does not grow with the number of draws


def information_bounds(
    family: Family, truth: Floats, given: Floats, readings: Floats, draws: int, seed: Seed
) -> tuple[float, float]:
    """One episode's terms of sPCE and sNMC. `readings` are rows of the ledger."""
    if not len(readings):
        return 0.0, 0.0
    settings = readings[:, None, :-1]
    results = [[family.reading.from_model(number)] for number in readings[:, -1].tolist()]

    def log_total(hidden: Floats) -> float:
        each = np.maximum(log_likelihood(family, hidden, given, settings, results).sum(axis=0), -LARGEST / 2)
        best = float(each.max())
        return best + math.log(np.exp(each[each >= best - 50] - best).sum())

    random, step = np.random.default_rng(seed), max(_BLOCK // len(readings), 1)
    blocks = (sample_prior(family, given, min(step, draws - start), random) for start in range(0, draws, step))
    rivals = float(np.logaddexp.reduce([log_total(block) for block in blocks])) - log_total(truth[None])
    return math.log(draws + 1) - float(np.logaddexp(0, rivals)), math.log(draws) - rivals
