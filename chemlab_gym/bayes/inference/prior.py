"""The particles that a posterior starts from."""

import math
from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from chemlab_gym.bayes.kernels import Model, run
from chemlab_gym.bayes.likelihood import admits
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import NORMAL_REACH
from chemlab_gym.engine.draws import derive
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import drawn_position
from chemlab_gym.engine.tasks import MOST_DRAWS


@cache
def prior_positions(family: Family, count: int) -> Floats:
    """Evenly spread points of the prior: a Kronecker sequence on the generalised golden ratio."""
    size, ratio = len(family.draws), 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (size + 1))
    shares = (0.5 + np.outer([ratio ** -(d + 1) for d in range(size)], np.arange(count))) % 1
    positions = 2 * shares - 1
    for d, quantity in enumerate(family.draws.values()):
        if quantity.normal:
            positions[d] = [NormalDist().inv_cdf(share) / NORMAL_REACH for share in shares[d]]
    return positions


@lru_cache(16)
def admitted_positions(family: Family, count: int, given: tuple[float, ...]) -> tuple[Floats, float]:
    """Points that the family admits, and the logarithm of the share of all points that it does."""
    positions = prior_positions(family, count).copy()
    return positions, math.log(count / run(family, _replace_refused, np.array(given, float), positions))


def _replace_refused(model: Model, given: Any, positions: Any) -> int:
    """Gives how many points it took."""
    points = 0
    for p in range(positions.shape[1]):
        for _ in range(MOST_DRAWS):
            points += 1
            if admits(model, positions[:, p], given):
                break
            for d in range(len(positions)):
                positions[d, p] = drawn_position(d, model.draws, derive(np.uint64(0), points))
        else:
            raise FloatingPointError("the family admits none of 100,000 draws from its prior")
    return points
