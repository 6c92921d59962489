"""Metropolis-Hastings proposals that spread resampled particles over the posterior again.

Each writes a proposal for every particle, and the logarithm of its Hastings ratio.
"""

import math
from typing import Any

from chemlab_gym.bayes.cloud import Work
from chemlab_gym.declaration.quantities import NORMAL_REACH
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.scales import drawn_position

LOGISTIC_SCALE = 0.6  # a little over unit variance, and heavier in the tails than a normal
_REDRAW_SHARE, _JUMP_SHARE = 0.15, 0.1


def propose_independently(positions: Any, work: Work, key: Key, log_ratio: Any) -> None:
    """From a logistic with the cloud's mean and covariance. For a posterior with one hump, one such move is enough."""
    size, count = positions.shape
    _fit(positions, work.mean, work.factor)
    z = work.standardised
    for p in range(count):
        log_ratio[p] = 0.0
    for d in range(size):
        centre, per_scale = work.mean[d], 1 / work.factor[d, d]
        for p in range(count):
            z[d, p] = (positions[d, p] - centre) * per_scale
        for e in range(d):
            slope = work.factor[d, e] * per_scale
            for p in range(count):
                z[d, p] -= slope * z[e, p]
        for p in range(count):
            tail = math.exp(-abs(z[d, p]))
            log_ratio[p] += math.log(tail / ((1 + tail) * (1 + tail)))
    for d in range(size):
        centre = work.mean[d]
        for p in range(count):
            u = uniform(derive(key, d * count + p)) + 1e-17
            below, above = math.log(u), math.log(1 - u)
            z[d, p] = below - above
            log_ratio[p] -= below + above
            work.proposal[d, p] = centre
        for e in range(d + 1):
            slope = work.factor[d, e]
            for p in range(count):
                work.proposal[d, p] += slope * z[e, p]


def _fit(positions: Any, mean: Any, factor: Any) -> None:
    """The mean, and the Cholesky factor of the proposal's scale."""
    size, count = positions.shape
    for d in range(size):
        total = 0.0
        for p in range(count):
            total += positions[d, p]
        mean[d] = total / count
        for e in range(d + 1):
            total = 0.0
            for p in range(count):
                total += (positions[d, p] - mean[d]) * (positions[e, p] - mean[e])
            total *= LOGISTIC_SCALE**2 / count
            for f in range(e):
                total -= factor[d, f] * factor[e, f]
            factor[d, e] = total / factor[e, e] if e < d else math.sqrt(max(total, 1e-20))


def propose_by_differences(chem: Chemistry, positions: Any, work: Work, key: Key, log_ratio: Any) -> None:
    """Differential evolution (ter Braak 2006), which follows ridges and hops between modes.

    Now and then one quantity is redrawn from its prior instead, for those that the readings leave free.
    """
    size, count = len(chem.draws), positions.shape[1]
    for p in range(count):
        own = derive(key, p)
        kind, log_ratio[p] = uniform(own), 0.0
        first, second = int(uniform(derive(own, 0)) * count), int(uniform(derive(own, 1)) * count)
        stride = 0.0 if kind < _REDRAW_SHARE else 1.0 if kind > 1 - _JUMP_SHARE else 2.5 * kind**2 / math.sqrt(size)
        for d in range(size):
            work.proposal[d, p] = positions[d, p] + stride * (positions[d, first] - positions[d, second])
        if kind < _REDRAW_SHARE:
            d = first % size
            work.proposal[d, p] = drawn_position(d, chem.draws, derive(own, 2))
            log_ratio[p] = log_prior(chem, d, positions[d, p]) - log_prior(chem, d, work.proposal[d, p])


def log_prior(chem: Chemistry, field: int, position: float) -> float:
    if chem.draws[field].normal:
        return -0.5 * (NORMAL_REACH * position) ** 2
    return 0.0 if abs(position) <= 1 else -math.inf
