"""Metropolis-Hastings proposals that spread resampled particles over the posterior again.

Each writes a proposal for every particle, and its Hastings ratio. Every loop over the particles vectorises.
"""

import math
from typing import Any

from chemlab_gym.bayes.inference.particles import Work
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.jit.sums import dot, total_of

LOGISTIC_SCALE = 0.6  # a little over unit variance, and heavier in the tails than a normal
_REDRAW_SHARE, _JUMP_SHARE = 0.15, 0.1


def propose_independently(positions: Any, work: Work, key: Key, ratio: Any) -> None:
    """From a logistic with the cloud's mean and covariance. For a posterior with one mode, one such move is enough."""
    size, count = positions.shape
    z, factor = work.standardised, work.factor
    for p in range(count):
        ratio[p] = 1.0
    # Gram-Schmidt gives the standardised positions and the Cholesky factor of the proposal's scale together.
    for d in range(size):
        own = z[d]
        centre = work.mean[d] = total_of(positions[d]) / count
        for p in range(count):
            own[p] = positions[d, p] - centre
        for e in range(d):
            slope = factor[d, e] = dot(own, z[e]) * (LOGISTIC_SCALE**2 / count)
            for p in range(count):
                own[p] -= slope * z[e, p]
        factor[d, d] = math.sqrt(max(dot(own, own) * (LOGISTIC_SCALE**2 / count), 1e-20))
        per_scale = 1 / factor[d, d]
        for p in range(count):
            own[p] *= per_scale
            tail = math.exp(-abs(own[p]))
            ratio[p] *= tail / ((1 + tail) * (1 + tail))
    for d in range(size):
        own, proposal, centre, scale = z[d], work.proposal[d], work.mean[d], factor[d, d]
        for p in range(count):
            u = uniform(derive(key, d * count + p)) + 1e-17
            own[p] = math.log(u / (1 - u))
            ratio[p] /= u * (1 - u)
            proposal[p] = centre + scale * own[p]
        for e in range(d):
            slope = factor[d, e]
            for p in range(count):
                proposal[p] += slope * z[e, p]


def propose_by_differences(positions: Any, work: Work, key: Key, ratio: Any) -> None:
    """Differential evolution (ter Braak 2006), which follows ridges and hops between modes.

    Now and then one quantity is redrawn over its range instead, for those that the readings leave free. A particle's
    two partners stand a random number of places further on, the same for all, so that they are read in order.
    """
    size, count = positions.shape
    first, second = int(uniform(derive(key, -1)) * (count - 1)), int(uniform(derive(key, -2)) * (count - 2))
    ahead, behind, kinds = work.ring[1 + first :], work.ring[1 + second + (second >= first) :], work.standardised[0]
    for p in range(count):
        kinds[p], ratio[p] = uniform(derive(key, p)), 1.0
    for d in range(size):
        own, proposal = positions[d], work.proposal[d]
        copy_rows(own, work.ring)
        copy_rows(own, work.ring[count:])
        for p in range(count):
            kind = kinds[p]
            stride = (
                0.0 if kind < _REDRAW_SHARE else 1.0 if kind > 1 - _JUMP_SHARE else kind**2 * (2.5 / math.sqrt(size))
            )
            moved, fresh = own[p] + stride * (ahead[p] - behind[p]), 2 * (kind * (size / _REDRAW_SHARE) - d) - 1
            proposal[p] = fresh if abs(fresh) < 1 else moved
            ratio[p] = 0.0 if (abs(fresh) < 1) & (abs(own[p]) > 1) else ratio[p]  # there would be no way back
