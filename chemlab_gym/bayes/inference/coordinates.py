"""Coordinates without walls, for fits: a normal quantity in standard deviations, and a uniform one as its logit.

A choice keeps the position of its option.
"""

import math
from typing import Any

from chemlab_gym.bayes.kernels import Model
from chemlab_gym.declaration.quantities import NORMAL_REACH
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.scales import CHOICE, Scale, position_of, value_at
from chemlab_gym.scoring import clip


@out_of_line
def log_prior(model: Model, point: Any) -> float:
    total = 0.0
    for d in range(len(point)):
        if model.draws[d].axis == CHOICE:
            total -= math.log(model.draws[d].high + 1)
        elif model.draws[d].normal:
            total -= 0.5 * (point[d] ** 2 + math.log(2 * math.pi))
        else:
            total += log_logistic(point[d])
    # A structure stands for every order of its members, and all that is unused.
    for subset in range(len(model.subsets)):
        first, fewest, most = model.subsets[subset]
        size = fewest + value_at(model.draws[first], point[first])
        total += math.lgamma(size + 1) + (most - size) * math.log(model.draws[first + 1].high + 1)
    return total


def log_logistic(x: float) -> float:
    """The log-density of the logit of a uniform number."""
    return -abs(x) - 2 * math.log(1 + math.exp(-abs(x)))


def to_position(scale: Scale, x: float) -> float:
    return x if scale.axis == CHOICE else x / NORMAL_REACH if scale.normal else 2 / (1 + math.exp(-x)) - 1


@out_of_line
def from_position(scale: Scale, position: float) -> float:
    if scale.axis == CHOICE:
        return position_of(scale, value_at(scale, position))
    return within_reason(scale, position * NORMAL_REACH if scale.normal else math.log((1 + position) / (1 - position)))


def within_reason(scale: Scale, x: float) -> float:
    """The prior has under a millionth of its mass further out."""
    limit = 6.0 if scale.normal else 15.0
    return clip(x, -limit, limit)


def unstandardise(factor: Any, vector: Any) -> None:
    """Turn standard deviations along a fit's own axes into an offset from its centre."""
    for d in range(len(vector) - 1, -1, -1):
        for e in range(d + 1, len(vector)):
            vector[d] -= factor[e, d] * vector[e]
        vector[d] /= factor[d, d]


def standardised(factor: Any, centre: Any, point: Any, d: int) -> float:
    """How many standard deviations a point lies from a fit's centre, along one of the fit's own axes."""
    total = 0.0
    for e in range(d, len(point)):
        total += factor[e, d] * (point[e] - centre[e])
    return total
