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

_STRAIGHT, _BENT = 0.7, 0.3  # shares of the way to a wall


@out_of_line
def log_prior(model: Model, point: Any) -> float:
    total = 0.0
    for d in range(len(point)):
        if model.draws[d].axis == CHOICE:
            total += math.log(model.chances[d, option_of(model.draws[d], point[d])])
        elif model.draws[d].normal:
            total -= 0.5 * (point[d] ** 2 + math.log(2 * math.pi))
        else:
            total += log_logistic(point[d])
    # A structure stands for every order of its members, and all that is unused.
    for subset in range(len(model.subsets)):
        first, fewest, most, _ = model.subsets[subset]
        size = fewest + option_of(model.draws[first], point[first])
        total += math.lgamma(size + 1) - (most - size) * math.log(model.chances[first + 1, 0])
    return total


def option_of(scale: Scale, position: float) -> int:
    return int(clip(scale.middle + scale.reach * position + 0.5, 0.0, scale.high))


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


def write_point(model: Model, position: Any, point: Any) -> None:
    for d in range(len(point)):
        point[d] = from_position(model.draws[d], position[d])


def write_position(model: Model, point: Any, position: Any) -> None:
    for d in range(len(point)):
        position[d] = to_position(model.draws[d], point[d])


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


def standardised(factor: Any, offset: Any, d: int) -> float:
    """How many standard deviations an offset from a fit's centre is, along one of the fit's own axes."""
    total = 0.0
    for e in range(d, len(offset)):
        total += factor[e, d] * offset[e]
    return total


def variance_of(factor: Any, d: int, scratch: Any) -> float:
    """Of one coordinate under a fit, whatever the others are."""
    variance = 0.0
    for e in range(d, len(scratch)):
        scratch[e] = e == d
        for earlier in range(d, e):
            scratch[e] -= factor[e, earlier] * scratch[earlier]
        scratch[e] /= factor[e, e]
        variance += scratch[e] ** 2
    return variance


def logit_at(centre: float, offset: float) -> float:
    """Where a uniform number gets if it goes on at the pace that it has at this logit, and slows only near its wall."""
    sign = math.copysign(1.0, offset)
    behind = 1 / (1 + math.exp(-sign * centre))
    way = behind * abs(offset)  # as a share of what lies ahead
    left = (1 - behind) * (1 - way if way < _STRAIGHT else _BENT * math.exp((_STRAIGHT - way) / _BENT))
    return sign * min(math.log((1 - left) / left), 30.0)


def offset_to(centre: float, logit: float) -> tuple[float, float]:
    """The inverse, and its slope."""
    sign = math.copysign(1.0, logit - centre)
    behind, left = 1 / (1 + math.exp(-sign * centre)), 1 / (1 + math.exp(sign * logit))
    share = left / (1 - behind)
    way = 1 - share if share > _BENT else _STRAIGHT - _BENT * math.log(share / _BENT)
    return sign * way / behind, max(share, _BENT) * (1 - left) / behind


@out_of_line
def value_of(scale: Scale, x: float) -> float:
    return value_at(scale, to_position(scale, x))


@out_of_line
def coordinate_of(scale: Scale, value: float, furthest: float) -> float:
    """For a position within `furthest` of the middle."""
    furthest = furthest if scale.normal else min(furthest, 0.999)
    return from_position(scale, clip(position_of(scale, value), -furthest, furthest))


def typical_size(scale: Scale) -> float:
    """The size of a value, which may have either sign."""
    middle = abs(value_of(scale, 0.0))
    return middle if scale.low > 0 else max(middle, abs(stretch_at(scale, 0.0)))


def stretch_at(scale: Scale, x: float) -> float:
    """The slope of a value in its coordinate."""
    slope = (value_of(scale, x + 0.01) - value_of(scale, x - 0.01)) / 0.02
    return math.copysign(max(abs(slope), 1e-9 * abs(value_of(scale, x)), 1e-300), slope)
