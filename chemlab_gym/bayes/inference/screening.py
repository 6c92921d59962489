"""The changes to a subset that are worth a fit.

One replay for each absent candidate shows what a little of it would do. The results are then taken as linear in every
member's first constant, which is accurate just where it matters: where the new members do nearly what the old ones did,
however many they are. Regression on that proposes sets, and one replay of each tells which of them hold.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.coordinates import coordinate_of, typical_size, value_of
from chemlab_gym.bayes.inference.effects import measure_effects, write_misses
from chemlab_gym.bayes.inference.laplace import Fitting, measure_slopes, replay_at
from chemlab_gym.bayes.inference.modes import Modes, was_tried
from chemlab_gym.bayes.inference.particles import highest
from chemlab_gym.bayes.inference.regression import Regression, rebuild, regression_for, score_of, solve_members
from chemlab_gym.bayes.inference.structures import member_at, put_at, put_in_order, resize, size_of, structure_of
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.jit.sums import dot
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.scoring import clip

RETRY = 10.0  # a structure is fitted again from a neighbour that is better by so many nats
_PROPOSALS, _REPLAYED = 150, 40
_PRIOR_WIDTH = 3.0  # typical constants, in the regression
_DAMPING = 1e-4  # large effects cannot be trusted to cancel to better than a hundredth
_FURTHEST = 0.8  # the position of a constant that a fit starts from, either way


class Screening(NamedTuple):
    """Scratch space. Results are in units of their noise."""

    effects: Floats  # (candidates, results)
    misses: Floats  # (results,)
    regression: Regression
    starts: Floats  # (proposals, draws)
    structures: Any  # (proposals,)
    promises: Floats  # (proposals,): the regression's scores
    gains: Floats  # (proposals,): in nats of mass, by a replay


def screening_for(family: Family, results: int) -> Screening:
    groups = [subset for _, subset in subsets(family.draws)]
    candidates = max((len(subset.candidates) for subset in groups), default=0)
    return Screening(
        np.empty((candidates, results)),
        np.empty(results),
        regression_for(candidates, max((subset.size[1] for subset in groups), default=0)),
        np.empty((_PROPOSALS, len(family.draws))),
        np.empty(_PROPOSALS, np.uint64),
        *np.empty((2, _PROPOSALS)),
    )


def screen(
    model: Model,
    given: Any,
    readings: Any,
    subset: int,
    modes: Modes,
    found: int,
    parent: int,
    key: Key,
    scratch: Fitting,
    work: Screening,
) -> int:
    """Write untried `starts`, and the `gains` that they promise over the parent. Gives the replays spent."""
    centre = modes.centres[parent]
    count, widening, replays = measure_slopes(model, given, readings, centre, scratch)
    replays += measure_effects(model, given, readings, subset, centre, count, scratch, work.effects, work.misses)
    misses = work.misses[:count]
    write_misses(scratch.curves[0], count, scratch, misses)
    _pose_regression(model, subset, centre, misses, work)
    for number in range(_PROPOSALS):
        work.promises[number] = _propose(model, subset, centre, number, derive(key, number), work)
        work.gains[number] = -math.inf
    copy_rows(centre, scratch.vectors[2])
    own, replayed = _rescore(model, subset, scratch.vectors[2], misses, work), 0
    while replayed < _REPLAYED:
        number = highest(work.promises)
        if not work.promises[number] > -math.inf:
            break
        work.promises[number], modes.structures[found] = -math.inf, work.structures[number]
        if not was_tried(modes, found, modes.masses[parent] - RETRY):
            replay_at(model, given, readings, work.starts[number], scratch.curves[1], scratch)
            write_misses(scratch.curves[1], count, scratch, misses)
            gain, replayed = (_rescore(model, subset, work.starts[number], misses, work) - own) * widening, replayed + 1
            work.gains[number] = gain if gain > -math.inf else -math.inf
    return replays + replayed


def _pose_regression(model: Model, subset: int, centre: Any, misses: Any, work: Screening) -> None:
    first, _, most, _ = model.subsets[subset]
    gram, pulls, odds = work.regression.gram, work.regression.pulls, work.regression.odds
    count = len(misses)
    scale = model.draws[first + 1 + most]
    precision, mean = (_PRIOR_WIDTH * typical_size(scale)) ** -2, value_of(scale, 0.0)
    for c in range(len(pulls)):
        for other in range(c + 1):
            gram[c, other] = gram[other, c] = dot(work.effects[c, :count], work.effects[other, :count])
        gram[c, c] *= 1 + _DAMPING
    for c in range(len(pulls)):
        pulls[c] = dot(work.effects[c, :count], misses) + precision * mean
        for place in range(size_of(model, subset, centre)):
            pulls[c] += gram[c, member_at(model, subset, centre, place)] * value_of(
                scale, centre[first + 1 + most + place]
            )
        gram[c, c] += precision
        odds[c] = math.log(model.chances[first + 1, c]) + 0.5 * (math.log(precision) - precision * mean**2)


def _propose(model: Model, subset: int, centre: Any, number: int, key: Key, work: Screening) -> float:
    """Write a start. Gives its promise, which is minus infinity if there is one of that structure already."""
    (first, fewest, most, _), size, regression = model.subsets[subset], size_of(model, subset, centre), work.regression
    scale, work.structures[number] = model.draws[first + 1 + most], 0
    for place in range(size):
        regression.members[place] = member_at(model, subset, centre, place)
    size = rebuild(regression, size, fewest, most, scale.low, scale.high, key)
    if size < 0:
        return -math.inf
    score, is_sound = score_of(regression, size), True
    _write_start(model, subset, centre, size, regression, work.starts[number])
    work.structures[number] = structure_of(model, work.starts[number])
    for earlier in range(number):
        is_sound &= work.structures[earlier] != work.structures[number]
    for place in range(size):
        is_sound &= scale.low <= regression.amounts[place] <= scale.high
    return score if is_sound else -math.inf


def _write_start(model: Model, subset: int, centre: Any, size: int, regression: Regression, start: Any) -> None:
    """A member that the mode has too keeps its further constants."""
    first, _, most, constants = model.subsets[subset]
    copy_rows(centre, start)
    resize(model, subset, start, size)
    for place in range(size):
        member, amount = regression.members[place], regression.amounts[place]
        put_at(model, subset, start, place, member, coordinate_of(model.draws[first + 1 + most], amount, _FURTHEST))
        for old in range(size_of(model, subset, centre)):
            for row in range(2, 1 + constants if member_at(model, subset, centre, old) == member else 0):
                start[first + 1 + most * row + place] = centre[first + 1 + most * row + old]
    put_in_order(model, start)


@out_of_line
def _rescore(model: Model, subset: int, start: Any, misses: Any, work: Screening) -> float:
    """The score that a start will have after one step from what it truly misses by, which it takes."""
    (first, _, most, _), size, regression = model.subsets[subset], size_of(model, subset, start), work.regression
    scale, constants, score = model.draws[first + 1 + most], start[first + 1 + most :], -0.5 * dot(misses, misses)
    precision, mean = (_PRIOR_WIDTH * typical_size(scale)) ** -2, value_of(scale, 0.0)
    for place in range(size):
        member, away = member_at(model, subset, start, place), value_of(scale, constants[place]) - mean
        regression.members[place] = member
        regression.amounts[place] = dot(work.effects[member, : len(misses)], misses) - precision * away
        score += 0.5 * precision * (mean**2 - away**2)
    score += solve_members(regression, size)
    for place in range(size):
        old = value_of(scale, constants[place])
        new = old + regression.amounts[place]
        constants[place] = coordinate_of(scale, clip(new, old / 2, old * 2) if scale.low > 0 else new, _FURTHEST)
    return float(score)
