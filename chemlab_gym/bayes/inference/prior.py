"""The particles that a posterior starts from."""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from chemlab_gym.bayes.kernels import Model, run
from chemlab_gym.bayes.likelihood import admits
from chemlab_gym.bayes.shifts import Shifts, prior_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import NORMAL_REACH
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import CHOICE, drawn_position, option_at, position_of
from chemlab_gym.engine.tasks import MOST_DRAWS


@lru_cache(256)
def prior_positions(family: Family, count: int, shifts: Shifts = ()) -> Floats:
    """Evenly spread points of the prior: a Kronecker sequence on the generalised golden ratio."""
    size, ratio = len(family.draws), 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (size + 1))
    shares = (0.5 + np.outer([ratio ** -(d + 1) for d in range(size)], np.arange(count))) % 1
    return positions_at(family, shares.astype(float), shifts)


def positions_at(family: Family, shares: Floats, shifts: Shifts = ()) -> Floats:
    """The points (draws, n) that have these shares of each draw's prior below them."""
    prior, positions = prior_of(family, shifts), 2 * shares - 1
    for d, scale in enumerate(prior.draws):
        if scale.normal:
            positions[d] = np.vectorize(NormalDist().inv_cdf)(shares[d]) / NORMAL_REACH
        elif scale.axis == CHOICE:
            chances = prior.chances[d, : int(scale.high) + 1]
            options = np.searchsorted(np.cumsum(chances) / chances.sum(), shares[d], side="right")
            within = (np.cumsum(chances)[options] - shares[d]) / chances[options]
            positions[d] = 2 * (options + 1 - within.clip(0.001, 0.999)) / len(chances) - 1
    return positions


@lru_cache(16)
def admitted_positions(family: Family, count: int, given: tuple[float, ...], shifts: Shifts) -> tuple[Floats, float]:
    """Points that the family admits, and the logarithm of the share of all points that it does."""
    positions = prior_positions(family, count, shifts).copy()
    return positions, math.log(count / run(family, _replace_refused, np.array(given, float), positions, shifts=shifts))


def _replace_refused(model: Model, given: Any, positions: Any) -> int:
    """Gives how many points it took."""
    points = positions.shape[1]
    for p in range(positions.shape[1]):
        if not admits(model, positions[:, p], given):
            points += draw_admitted(model, given, derive(np.uint64(0), p), positions[:, p])
    return int(points)


def draw_admitted(model: Model, given: Any, key: Key, position: Any) -> int:
    """Gives how many draws it took."""
    for draws in range(1, MOST_DRAWS):
        for d in range(len(position)):
            position[d] = draw_position(model, d, derive(key, draws))
        if admits(model, position, given):
            return draws
    raise FloatingPointError("the family admits none of 100,000 draws from its prior")


@out_of_line
def draw_position(model: Model, draw: int, key: Key) -> float:
    scale = model.draws[draw]
    if scale.axis != CHOICE:
        return drawn_position(draw, model.draws, key)
    option = option_at(model.chances[draw, : int(scale.high) + 1], uniform(derive(key, draw)))
    return position_of(scale, option + 0.998 * (uniform(derive(derive(key, draw), 0)) - 0.5))
