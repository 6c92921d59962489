"""What each candidate of a subset does to the results, for each unit of its first constant, in units of their noise."""

import math
from typing import Any

from chemlab_gym.bayes.inference.coordinates import coordinate_of, stretch_at, typical_size, value_of
from chemlab_gym.bayes.inference.laplace import Fitting, replay_at
from chemlab_gym.bayes.inference.particles import highest
from chemlab_gym.bayes.inference.structures import has_member, member_at, put_at, resize, size_of
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import MEAN, VALUE
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.jit.sums import dot

_A_LITTLE = 0.005  # of a typical constant


def measure_effects(
    model: Model,
    given: Any,
    readings: Any,
    subset: int,
    centre: Any,
    count: int,
    scratch: Fitting,
    effects: Any,
    base: Any,
) -> int:
    """A member's follow from the slopes, and any other's from a replay with a little of it. Gives the replays spent."""
    (first, _, most, _), size = model.subsets[subset], size_of(model, subset, centre)
    scale, probe, there = model.draws[first + 1 + most], scratch.vectors[2], scratch.curves[1]
    weakest = _from_slopes(model, subset, centre, count, scratch, effects)
    place = size if size < most else weakest  # in a full subset, a candidate stands in for the member that does least
    little, replays = coordinate_of(scale, _A_LITTLE * typical_size(scale), math.inf), 1
    copy_rows(centre, probe)
    if size == most:
        probe[first + 1 + most + place] = coordinate_of(scale, 0.0, math.inf)
    replay_at(model, given, readings, probe, there, scratch)
    copy_rows(there[MEAN], base)
    resize(model, subset, probe, min(size + 1, most))
    for candidate in range(len(effects)):
        if candidate > model.draws[first + 1].high:  # of another subset
            for r in range(count):
                effects[candidate, r] = 0.0
        elif not has_member(model, subset, centre, candidate):
            put_at(model, subset, probe, place, candidate, little)
            replay_at(model, given, readings, probe, there, scratch)
            replays, per_unit = replays + 1, 1 / value_of(scale, little)
            for r in range(count):
                effects[candidate, r] = (there[MEAN, r] - base[r]) * math.sqrt(scratch.weights[r]) * per_unit
    _set_others_aside(model, subset, centre, count, scratch, effects)
    return replays


def _from_slopes(model: Model, subset: int, centre: Any, count: int, scratch: Fitting, effects: Any) -> int:
    """Put the slopes in units of the noise, and write the members' effects. Gives the place of the weakest."""
    constants, size = model.subsets[subset, 0] + 1 + model.subsets[subset, 2], size_of(model, subset, centre)
    weakness = scratch.vectors[1]
    for d in range(len(centre)):
        for r in range(count):
            scratch.slopes[d, r] *= math.sqrt(scratch.weights[r])
    for place in range(size):
        slopes, stretch = (
            scratch.slopes[constants + place, :count],
            stretch_at(model.draws[constants], centre[constants + place]),
        )
        weakness[place] = -dot(slopes, slopes)
        for r in range(count):
            effects[member_at(model, subset, centre, place), r] = slopes[r] / stretch
    return highest(weakness[:size])


def _set_others_aside(model: Model, subset: int, centre: Any, count: int, scratch: Fitting, effects: Any) -> None:
    """Take out of the effects what the other draws can do and the members cannot, which is left in their slopes."""
    first, _, most, _ = model.subsets[subset]
    constants, size, slopes = first + 1 + most, size_of(model, subset, centre), scratch.slopes
    for turn in range(len(centre)):  # Gram-Schmidt, from the members on
        own = slopes[(constants + turn) % len(centre), :count]
        length = math.sqrt(dot(own, own) + 1)
        for r in range(count):
            own[r] /= length
        for later in range(turn + 1, len(centre)):
            _take_out(own, slopes[(constants + later) % len(centre), :count])
        for candidate in range(len(effects) if turn >= size and length > 1 else 0):
            _take_out(own, effects[candidate, :count])
        for r in range(count if turn < size else 0):
            own[r] = 0.0


@out_of_line
def write_misses(curve: Any, count: int, scratch: Fitting, misses: Any) -> None:
    """What a curve leaves of the results, beyond what the draws that were set aside can do."""
    for r in range(count):
        misses[r] = (curve[VALUE, r] - curve[MEAN, r]) * math.sqrt(scratch.weights[r])
    for d in range(len(scratch.slopes)):
        _take_out(scratch.slopes[d, :count], misses[:count])


@out_of_line
def _take_out(direction: Any, vector: Any) -> None:
    along = dot(direction, vector)
    for r in range(len(vector)):
        vector[r] -= along * direction[r]
