"""A judge of plans for any family: how well would the readings tell particles apart?

Two particles matter as much as acting on one would lose if the other were true.
"""

from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.answers.sample import Sample, accuracy_against, pick_sample, sample_for
from chemlab_gym.bayes.design.rollout import MEANS, VARIANCES, Rollout, start
from chemlab_gym.bayes.inference.particles import Cloud
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.ledger import Floats

_PARTICLES = 32
_LEAST_LOSS = 0.02  # particles that agree on the answer are still worth telling apart, if nothing else is


class Pairs(NamedTuple):
    hidden: Floats  # the particles' own
    sample: Sample
    losses: Floats  # (particles, particles), below the diagonal
    distances: Floats  # (particles,): between what two predict, squared and in units of the noise


def judge_for(family: Family, breadth: float) -> Pairs:
    return pairs_for(family, round(_PARTICLES * breadth))


def pairs_for(family: Family, count: int) -> Pairs:
    sample = sample_for(family, count)
    return Pairs(sample.hidden, sample, np.empty((count, count)), np.empty(count))


def prepare(
    model: Model, given: Any, readings: Any, cloud: Cloud, i: int, sharpness: float, work: Pairs, played: Rollout
) -> None:
    pick_sample(model, given, cloud, i, work.sample)
    start(model, given, readings, work.hidden, played)
    weigh(model, given, sharpness, work)


def weigh(model: Model, given: Any, sharpness: float, work: Pairs) -> None:
    sample, total = work.sample, 0.0
    for r in range(len(work.losses)):
        for other in range(r):
            loss = 0.0
            if sample.picks[r] != sample.picks[other]:
                acted, true = (r, other) if (r + other) % 2 else (other, r)
                loss = 1 + _LEAST_LOSS - accuracy_against(model, sample.right[:, acted], given, sample, true, sharpness)
            work.losses[r, other] = loss + 1e-9
            total += work.losses[r, other]
    for r in range(len(work.losses)):
        for other in range(r):
            work.losses[r, other] /= total


def loss_left(work: Pairs, predictions: Any) -> float:
    """Two Gaussians overlap by exp(-distance / 4). This tail is heavy, as a particle stands for many around it."""
    share, distances = 0.0, work.distances
    for r in range(len(distances)):
        for other in range(r):
            distances[other] = 0.0
        for number in range(len(predictions)):
            means, variances = predictions[number, MEANS], predictions[number, VARIANCES]
            for other in range(r):
                distances[other] += (means[r] - means[other]) ** 2 / (variances[r] + variances[other])
        for other in range(r):
            share += work.losses[r, other] / (1 + distances[other] / 8) ** 2
    return share
