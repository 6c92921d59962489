"""The modes of a posterior that a search has found, and the mixture that they make.

Each is a logistic distribution along the axes of its Laplace approximation, within one structure. The logit of
a uniform quantity would bend a straight ridge, so where the readings narrow one down, the axes run straight in it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.coordinates import (
    log_logistic,
    logit_at,
    offset_to,
    standardised,
    unstandardise,
    variance_of,
)
from chemlab_gym.bayes.inference.moves import LOGISTIC_SCALE
from chemlab_gym.bayes.inference.particles import highest
from chemlab_gym.bayes.inference.structures import structure_of
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import CHOICE

_SHARE_POWER = 0.6  # a mode's draws go as this power of its mass, so that an unlikely one still has some
_NARROW = 1.0  # the standard deviation of a logit; that of the prior is 1.8
_NEGLIGIBLE = 16.0  # nats below the best


class Modes(NamedTuple):
    centres: Floats  # (modes, draws), in the coordinates without walls
    factors: Floats  # (modes, draws, draws): Cholesky factors of the precision
    is_straight: Any  # (modes, draws)
    offset: Floats  # (draws,), scratch
    structures: Any  # (modes,)
    masses: Floats  # (modes,), as logarithms
    shares: Floats  # (modes,), in the mixture
    tried: Floats  # (modes,): the larger of the mode's mass and that of the mode it was reached from
    waiting: Floats  # (modes,): the mass until the mode's neighbours have been fitted, then minus infinity


def modes_for(draws: int, count: int) -> Modes:
    return Modes(
        np.empty((count, draws)),
        np.empty((count, draws, draws)),
        np.empty((count, draws), bool),
        np.empty(draws),
        np.empty(count, np.uint64),
        *np.empty((4, count)),
    )


def was_tried(modes: Modes, new: int, mass: float) -> bool:
    """Whether the new start's structure has been fitted from a mode of this mass, or has one itself."""
    tried, structure = False, modes.structures[new]
    for h in range(new):
        tried |= (modes.structures[h] == structure) & (modes.tried[h] >= mass)
    return tried


def twin_of(modes: Modes, new: int) -> int:
    """The earlier mode that a fit has only found again, or else its own number."""
    for h in range(new):
        if modes.structures[h] == modes.structures[new]:
            distance = 0.0
            write_offset(modes, h, modes.centres[new])
            for d in range(len(modes.offset)):
                distance += standardised(modes.factors[h], modes.offset, d) ** 2
            if distance < 4:
                return h
    return new


@out_of_line
def straighten(model: Model, modes: Modes, h: int) -> None:
    """Call once the mode has its factor."""
    for d in range(len(modes.offset)):
        modes.is_straight[h, d] = False
        if model.draws[d].axis != CHOICE and not model.draws[d].normal:
            modes.is_straight[h, d] = variance_of(modes.factors[h], d, modes.offset) < _NARROW**2


def _move_mode(modes: Modes, source: int, target: int) -> None:
    copy_rows(modes.centres[source], modes.centres[target])
    copy_rows(modes.factors[source], modes.factors[target])
    for d in range(len(modes.offset)):
        modes.is_straight[target, d] = modes.is_straight[source, d]
    modes.structures[target], modes.masses[target] = modes.structures[source], modes.masses[source]


def mix(modes: Modes, found: int) -> int:
    """Drop the negligible modes, and share out the mixture among the others. Gives their number."""
    top, kept, total = modes.masses[highest(modes.masses[:found])], 0, 0.0
    if top == -math.inf:
        raise FloatingPointError("the family's log-likelihood rules out a reading for every particle")
    for h in range(found):
        if modes.masses[h] > top - _NEGLIGIBLE:
            if kept < h:
                _move_mode(modes, h, kept)
            modes.shares[kept] = math.exp(_SHARE_POWER * (modes.masses[kept] - top))
            kept, total = kept + 1, total + modes.shares[kept]
    for h in range(kept):
        modes.shares[h] /= total
    return kept


def pick_mode(modes: Modes, found: int, share: float) -> int:
    for h in range(found):
        share -= modes.shares[h]
        if share < 0:
            return h
    return found - 1


@out_of_line
def draw_offset(model: Model, factor: Any, key: Key, offset: Any) -> None:
    """From a mode's centre."""
    for d in range(len(offset)):
        u = uniform(derive(key, d)) + 1e-17
        offset[d] = 0.0 if model.draws[d].axis == CHOICE else LOGISTIC_SCALE * math.log(u / (1 - u))
    unstandardise(factor, offset)


def draw_about(model: Model, modes: Modes, h: int, key: Key, point: Any) -> None:
    draw_offset(model, modes.factors[h], key, point)
    add_centre(modes, h, point)


@out_of_line
def add_centre(modes: Modes, h: int, offset: Any) -> None:
    """Turn an offset into a point."""
    for d in range(len(offset)):
        centre = modes.centres[h, d]
        offset[d] = logit_at(centre, offset[d]) if modes.is_straight[h, d] else centre + offset[d]


@out_of_line
def write_offset(modes: Modes, h: int, point: Any) -> float:
    """The inverse, into `modes.offset`. Gives its Jacobian."""
    jacobian = 1.0
    for d in range(len(point)):
        centre = modes.centres[h, d]
        modes.offset[d], slope = offset_to(centre, point[d]) if modes.is_straight[h, d] else (point[d] - centre, 1.0)
        jacobian *= slope
    return jacobian


@out_of_line
def densities_at(model: Model, modes: Modes, found: int, top: float, point: Any) -> tuple[float, float]:
    """Of the mixture, and of the modes at their own masses, less `top`."""
    drawn = believed = 0.0
    structure = structure_of(model, point)
    for h in range(found):
        if modes.structures[h] == structure:
            density = write_offset(modes, h, point) * _density(model, modes.factors[h], modes.offset)
            drawn, believed = drawn + modes.shares[h] * density, believed + math.exp(modes.masses[h] - top) * density
    return drawn, believed


def _density(model: Model, factor: Any, offset: Any) -> float:
    total, height = 0.0, 1.0
    for d in range(len(offset)):
        if model.draws[d].axis != CHOICE:
            total += log_logistic(standardised(factor, offset, d) / LOGISTIC_SCALE)
            height *= factor[d, d] / LOGISTIC_SCALE
    return height * math.exp(total)
