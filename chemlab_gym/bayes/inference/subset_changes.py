"""The changes to a subset that are worth a fit: a member added, dropped, or swapped for another.

One replay for each absent candidate shows what a little of it would do. Every change is then judged by linear least
squares, which is accurate just where it matters: when the new member does nearly what the old one did.
"""

import math
from typing import Any, NamedTuple

from chemlab_gym.bayes.inference.coordinates import from_position, to_position, within_reason
from chemlab_gym.bayes.inference.laplace import Fitting, linearise, measure_slopes, replay_at, solve_step
from chemlab_gym.bayes.inference.particles import highest
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import MEAN, VALUE
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import Scale, position_of, value_at
from chemlab_gym.scoring import clip

_A_LITTLE = -0.75  # the position of a candidate's constant when it is probed
_FURTHEST = 0.7  # the position of a constant that a fit starts from, either way


class Screening(NamedTuple):
    """Scratch space. In `gains` and `constants`, the last row drops no member and the last column adds none."""

    effects: Floats  # (candidates, results): the slope of the results in each candidate's constant
    overlaps: Floats  # (candidates, draws): of those with the slopes of the fit
    gains: Floats  # (most members + 1, candidates + 1), in nats
    constants: Floats  # the same: the coordinate of the new member's constant
    kept: Floats  # (2, results): the results, and the slopes of a member, while it is left out


def size_of(model: Model, subset: int, point: Any) -> int:
    first, fewest, _ = model.subsets[subset]
    return int(fewest + value_at(model.draws[first], point[first]))


@out_of_line
def change(model: Model, subset: int, point: Any, dropped: int, added: int, constant: float) -> None:
    """Drop the member at a place, and add a candidate. A number past the last does neither."""
    (first, fewest, most), size = model.subsets[subset], size_of(model, subset, point)
    members, constants = point[first + 1 :], point[first + 1 + most :]
    if dropped < size:
        size -= 1
        members[dropped], constants[dropped] = members[size], constants[size]
    if added <= model.draws[first + 1].high:
        members[size], constants[size] = position_of(model.draws[first + 1], float(added)), constant
        size += 1
    point[first] = position_of(model.draws[first], float(size - fewest))
    put_in_order(model, point)


@out_of_line
def put_in_order(model: Model, point: Any) -> None:
    """Sort the members, and clear the places beyond them, so that each structure has one spelling."""
    for subset in range(len(model.subsets)):
        (first, _, most), size = model.subsets[subset], size_of(model, subset, point)
        members, constants = point[first + 1 :], point[first + 1 + most :]
        for place in range(size, most):
            members[place], constants[place] = position_of(model.draws[first + 1], 0.0), 0.0
        for place in range(size):
            for later in range(place + 1, size):
                if members[later] < members[place]:
                    members[place], members[later] = members[later], members[place]
                    constants[place], constants[later] = constants[later], constants[place]


@out_of_line
def has_member(model: Model, subset: int, point: Any, candidate: int) -> bool:
    first, found = model.subsets[subset, 0], False
    for place in range(size_of(model, subset, point)):
        found |= value_at(model.draws[first + 1], point[first + 1 + place]) == candidate
    return found


def screen(model: Model, given: Any, readings: Any, subset: int, centre: Any, scratch: Fitting, work: Screening) -> int:
    """Write what each change would add to the logarithm of a mode's mass. Gives the replays spent."""
    (first, fewest, most), size = model.subsets[subset], size_of(model, subset, centre)
    count, widening, replays = measure_slopes(model, given, readings, centre, scratch)
    replays += _probe_candidates(model, given, readings, subset, centre, count, scratch, work)
    candidates, none = int(model.draws[first + 1].high) + 1, len(work.effects)
    for dropped in range(len(work.gains)):
        for added in range(none + 1):
            work.gains[dropped, added] = -math.inf
        if size <= dropped < len(work.gains) - 1:
            continue
        column, left = first + 1 + most + dropped if dropped < size else -1, size - (dropped < size)
        gain = _leave_out(model, centre, column, count, scratch, work)
        gain += math.log(candidates / size) if dropped < size else 0.0
        if fewest <= left < size:
            work.gains[dropped, none] = gain * widening
        for added in range(candidates if left < most else 0):
            if not has_member(model, subset, centre, added):
                more, work.constants[dropped, added] = _add(
                    model.draws[first + 1 + most], added, column, count, scratch, work
                )
                work.gains[dropped, added] = (gain + more + math.log((left + 1) / candidates)) * widening
        for r in range(count if column >= 0 else 0):
            scratch.curves[0, MEAN, r], scratch.slopes[column, r] = work.kept[0, r], work.kept[1, r]
    return replays


def _probe_candidates(
    model: Model, given: Any, readings: Any, subset: int, centre: Any, count: int, scratch: Fitting, work: Screening
) -> int:
    """Write `effects` and `overlaps`. In a full subset, a candidate takes the place of the member that does least."""
    (first, _, most), size = model.subsets[subset], size_of(model, subset, centre)
    scale, probe, there, base = model.draws[first + 1 + most], scratch.vectors[2], scratch.curves[1], work.kept[0]
    weakest, replays = size, 1
    copy_rows(centre, probe)
    if size == most:
        for place in range(size):
            scratch.vectors[1, place] = -_product(
                scratch.slopes[first + 1 + most + place], scratch.slopes[first + 1 + most + place], scratch, count
            )
        weakest = highest(scratch.vectors[1, :size])
        probe[first + 1 + most + weakest] = within_reason(scale, -math.inf)
    replay_at(model, given, readings, probe, there, scratch)
    copy_rows(there[MEAN], base)
    for candidate in range(int(model.draws[first + 1].high) + 1):
        if not has_member(model, subset, centre, candidate):
            copy_rows(centre, probe)
            change(model, subset, probe, weakest, candidate, from_position(scale, _A_LITTLE))
            replay_at(model, given, readings, probe, there, scratch)
            replays += 1
            for r in range(count):
                work.effects[candidate, r] = (there[MEAN, r] - base[r]) / value_at(scale, _A_LITTLE)
            for d in range(len(centre)):
                work.overlaps[candidate, d] = _product(work.effects[candidate], scratch.slopes[d], scratch, count)
    return replays


def _leave_out(model: Model, centre: Any, column: int, count: int, scratch: Fitting, work: Screening) -> float:
    """Take the constant in this column, if any, to 0, and let the others make up for it. Gives the gain."""
    here, gain = scratch.curves[0], 0.0
    if column >= 0:
        scale, slopes = model.draws[column], scratch.slopes[column]
        reach = _value(scale, centre[column]) / _stretch(scale, centre[column])
        gain = 0.5 * math.log(1 + _product(slopes, slopes, scratch, count))
        for r in range(count):
            work.kept[0, r], work.kept[1, r], before = here[MEAN, r], slopes[r], here[VALUE, r] - here[MEAN, r]
            here[MEAN, r], slopes[r] = here[MEAN, r] - reach * slopes[r], 0.0
            gain += 0.5 * scratch.weights[r] * (before**2 - (here[VALUE, r] - here[MEAN, r]) ** 2)
    linearise(model, centre, count, 1.0, scratch)
    return gain + solve_step(scratch.precision, 0.0, scratch.vectors[0], scratch.damped, scratch.vectors[1])


def _add(
    scale: Scale, candidate: int, column: int, count: int, scratch: Fitting, work: Screening
) -> tuple[float, float]:
    """The gain from a candidate, beyond what the other constants can do, and the coordinate of its own."""
    here, effect, factor, shared = scratch.curves[0], work.effects[candidate], scratch.damped, scratch.vectors[2]
    pull, stiffness = 0.0, _product(effect, effect, scratch, count)
    for r in range(count):
        pull += scratch.weights[r] * effect[r] * (here[VALUE, r] - here[MEAN, r])
    for d in range(len(shared)):
        shared[d] = 0.0 if d == column else work.overlaps[candidate, d]
        pull -= shared[d] * scratch.vectors[1, d]
        for e in range(d):
            shared[d] -= factor[d, e] * shared[e]
        shared[d] /= factor[d, d]
        stiffness -= shared[d] ** 2
    stiffness, typical = max(stiffness, 0.0), _value(scale, 0.0)
    amount = (pull + 1 / typical) / (stiffness + 1 / typical**2)
    amount = clip(amount, value_at(scale, -_FURTHEST), value_at(scale, _FURTHEST))
    x = from_position(scale, clip(position_of(scale, amount), -_FURTHEST, _FURTHEST))
    narrowing = 0.5 * math.log(1 + stiffness * _stretch(scale, x) ** 2)
    return amount * pull - 0.5 * amount**2 * stiffness - narrowing - 0.5 * x * x * scale.normal, x


def _product(first: Any, second: Any, scratch: Fitting, count: int) -> float:
    total = 0.0
    for r in range(count):
        total += scratch.weights[r] * first[r] * second[r]
    return total


@out_of_line
def _value(scale: Scale, x: float) -> float:
    return value_at(scale, to_position(scale, x))


def _stretch(scale: Scale, x: float) -> float:
    """The slope of a constant in its coordinate."""
    return max((_value(scale, x + 0.01) - _value(scale, x - 0.01)) / 0.02, 1e-3 * _value(scale, x))
