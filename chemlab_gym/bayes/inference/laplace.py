"""A Laplace approximation of one mode of the posterior, found by Levenberg-Marquardt steps."""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.coordinates import log_prior, to_position, unstandardise, within_reason, write_position
from chemlab_gym.bayes.inference.particles import log_density_at
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import MEAN, SD, VALUE, admits, is_present, replay
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import CHOICE

HOPELESS, _CONTENDS = 10.0, 1.0  # nats below the best, past which a fit is given up, and within which it is polished
_MAX_STEPS, _MAX_RETRIES, _MAX_AGE, _LONGEST_STEP = 120, 8, 5, 2.0
_CLOSE_ENOUGH = 0.15  # nats left to gain
_LONGEST_PROBE = 0.03
_UNIFORM_CURVATURE = 0.36  # with which a draw from the fit is exactly the prior, if the readings say nothing


class Fitting(NamedTuple):
    """Scratch space for one fit."""

    curves: Floats  # (2, 4, results): at the centre and at a trial point
    weights: Floats  # (results,)
    slopes: Floats  # (draws, results)
    precision: Floats  # (draws, draws)
    damped: Floats  # (draws, draws)
    vectors: Floats  # (4, draws): the gradient, a step, a trial point and a position


def fitting_for(draws: int, results: int) -> Fitting:
    return Fitting(
        np.empty((2, 4, results)),
        np.empty(results),
        np.empty((draws, results)),
        np.empty((draws, draws)),
        np.empty((draws, draws)),
        np.empty((4, draws)),
    )


def fit(
    model: Model, given: Any, readings: Any, centre: Any, factor: Any, best: float, scratch: Fitting
) -> tuple[float, int]:
    """Move `centre` to the nearest peak, and write the Cholesky factor of the precision there.

    Gives the logarithm of the mode's mass and the number of replays spent. The further that mass lies below the
    `best` so far, the less care is taken: slopes that secants have kept up to date are not measured again.
    """
    here, count = scratch.curves[0], _begin(model, given, readings, centre, scratch)
    mass, damping, replays, age = -math.inf, 0.0, 1, 0  # the age of the slopes, in steps
    for steps in range(_MAX_STEPS + 1):
        widening = _weigh(model, here, count, scratch.weights)
        replays += 0 if age else _probe(model, given, readings, centre, count, scratch)
        linearise(model, centre, count, 1.0, scratch)
        gain = solve_step(scratch.precision, 0.0, scratch.vectors[0], factor, scratch.vectors[1])
        mass = log_prior(model, centre) + _log_likelihood(model, here, count)
        for d in range(len(centre)):
            mass += 0.0 if model.draws[d].axis == CHOICE else 0.5 * math.log(2 * math.pi / factor[d, d] ** 2)
        if steps == _MAX_STEPS or (steps > 1 and mass + 2 * gain * widening < best - HOPELESS):
            break
        if not gain > _CLOSE_ENOUGH:
            if not age or mass < best - _CONTENDS:
                break
            age = 0
            continue
        tries = 1 if age else _MAX_RETRIES
        damped, spent = _descend(model, given, readings, centre, count, 1.0, damping, tries, scratch)
        replays += spent
        if damped < 0 and not age:
            break
        damping, age = (damping, 0) if damped < 0 else (damped, (age + 1) % _MAX_AGE)
    return mass if mass > -math.inf else -math.inf, replays


def excess_misfit(scratch: Fitting, count: int) -> float:
    """The last fit's chi-squared, with outliers weighed down, in standard deviations above the truth's mean."""
    return (2 * _misfit(scratch.curves[0], count, scratch.weights) - count) / math.sqrt(2 * count)


@out_of_line
def log_likelihood_at(model: Model, given: Any, readings: Any, point: Any, scratch: Fitting) -> float:
    return _log_likelihood(
        model, scratch.curves[0], replay_at(model, given, readings, point, scratch.curves[0], scratch)
    )


def _log_likelihood(model: Model, curve: Any, count: int) -> float:
    total = 0.0
    for r in range(count):
        total += log_density_at(model, curve, r, curve[VALUE, r], curve[SD, r])
    return total


def settle(model: Model, given: Any, readings: Any, point: Any, scratch: Fitting) -> tuple[bool, int]:
    """Move a point by the shortest way to where it fits the readings. Gives whether it arrived, and the replays."""
    count, damping, replays = _begin(model, given, readings, point, scratch), 0.0, 1
    for _ in range(_MAX_STEPS):
        if _weigh(model, scratch.curves[0], count, scratch.weights) == 1:
            return True, replays
        replays += _probe(model, given, readings, point, count, scratch)
        linearise(model, point, count, 0.0, scratch)
        damping, spent = _descend(model, given, readings, point, count, 0.0, damping, _MAX_RETRIES, scratch)
        replays += spent
        if damping < 0:
            break
    return False, replays


def measure_slopes(model: Model, given: Any, readings: Any, point: Any, scratch: Fitting) -> tuple[int, float, int]:
    """Write the curve, weights and slopes at a point. Gives the count of results, their widening, and the replays."""
    count = _begin(model, given, readings, point, scratch)
    widening = _weigh(model, scratch.curves[0], count, scratch.weights)
    return count, widening, 1 + _probe(model, given, readings, point, count, scratch)


def _begin(model: Model, given: Any, readings: Any, point: Any, scratch: Fitting) -> int:
    for d in range(len(point)):
        scratch.precision[d, d] = 0.0
    return replay_at(model, given, readings, point, scratch.curves[0], scratch)


@out_of_line
def _descend(
    model: Model,
    given: Any,
    readings: Any,
    point: Any,
    count: int,
    pull: float,
    damping: float,
    most: int,
    scratch: Fitting,
) -> tuple[float, int]:
    """Take a step, damped until it gains. Gives the next damping, or -1 if no step is worth it, and the replays."""
    here, there, step, trial = scratch.curves[0], scratch.curves[1], scratch.vectors[1], scratch.vectors[2]
    before = _misfit(here, count, scratch.weights) - pull * log_prior(model, point)
    for tries in range(most):
        if solve_step(scratch.precision, damping, scratch.vectors[0], scratch.damped, step) < 0.2 * _CLOSE_ENOUGH:
            return -1.0, tries
        _advance(model, point, step, trial)
        replay_at(model, given, readings, trial, there, scratch)
        if _misfit(there, count, scratch.weights) - pull * log_prior(model, trial) < before:
            _follow_secant(point, trial, count, scratch)
            copy_rows(trial, point)
            copy_rows(there, here)
            return damping / 8, tries + 1
        damping = 6 * damping + 1
    return -1.0, most


@out_of_line
def replay_at(model: Model, given: Any, readings: Any, point: Any, curve: Any, scratch: Fitting) -> int:
    write_position(model, point, scratch.vectors[3])
    return replay(model, scratch.vectors[3], given, readings, curve)


@out_of_line
def is_admitted(model: Model, given: Any, point: Any, scratch: Fitting) -> bool:
    write_position(model, point, scratch.vectors[3])
    return admits(model, scratch.vectors[3], given)


@out_of_line
def _weigh(model: Model, curve: Any, count: int, weights: Any) -> float:
    """Least-squares weights with the likelihood's own slope, so that an outlier counts for little.

    Far from the peak the noise is widened to the misfit, which makes a precise instrument as easy as a coarse one.
    Gives that factor on the variance.
    """
    misfit = 0.0
    for r in range(count):
        residual, sd = curve[VALUE, r] - curve[MEAN, r], curve[SD, r]
        away = math.copysign(max(abs(residual), 0.1 * sd), residual)
        nearer = log_density_at(model, curve, r, curve[MEAN, r] + 0.99 * away, sd)
        further = log_density_at(model, curve, r, curve[MEAN, r] + away, sd)
        weight = 2 * (nearer - further) / ((1 - 0.99**2) * away * away)
        weights[r] = weight if 0 < weight < math.inf else 1 / (sd * sd)
        misfit += weights[r] * residual * residual
    widening = max(1.0, misfit / (4 * count))
    for r in range(count):
        weights[r] /= widening
    return widening


@out_of_line
def _probe(model: Model, given: Any, readings: Any, centre: Any, count: int, scratch: Fitting) -> int:
    """Measure the slopes by forward differences. Gives the replays spent."""
    here, there, probe, replays = scratch.curves[0], scratch.curves[1], scratch.vectors[2], 0
    for d in range(len(centre)):
        reach = 0.0
        if model.draws[d].axis != CHOICE and is_present(model, d, centre):  # a choice keeps its position
            # A probe moves the curve by about the noise, which dwarfs the roughness of an adaptive solver.
            reach = math.copysign(min(_LONGEST_PROBE, 1 / math.sqrt(scratch.precision[d, d])), -centre[d])
            copy_rows(centre, probe)
            probe[d] += reach
            replay_at(model, given, readings, probe, there, scratch)
            replays += 1
        for r in range(count):
            scratch.slopes[d, r] = (there[MEAN, r] - here[MEAN, r]) / reach if reach else 0.0
    return replays


def _follow_secant(point: Any, trial: Any, count: int, scratch: Fitting) -> None:
    """Broyden's update of the slopes, in Schubert's form, which leaves a slope of 0 as it is."""
    for r in range(count):
        surprise, length = scratch.curves[1, MEAN, r] - scratch.curves[0, MEAN, r], 0.0
        for d in range(len(point)):
            surprise -= scratch.slopes[d, r] * (trial[d] - point[d])
            length += (trial[d] - point[d]) ** 2 if scratch.slopes[d, r] else 0.0
        for d in range(len(point)):
            scratch.slopes[d, r] += (
                surprise * (trial[d] - point[d]) / length if scratch.slopes[d, r] and length else 0.0
            )


@out_of_line
def linearise(model: Model, centre: Any, count: int, pull: float, scratch: Fitting) -> None:
    """Write the gradient, with so much of the prior's pull, and the Gauss-Newton precision."""
    here, slopes, weights, gradient = scratch.curves[0], scratch.slopes, scratch.weights, scratch.vectors[0]
    for d in range(len(centre)):
        scale = model.draws[d]
        gradient[d] = 0.0 if scale.axis == CHOICE else -centre[d] if scale.normal else -to_position(scale, centre[d])
        gradient[d] *= pull
        for r in range(count):
            gradient[d] += weights[r] * slopes[d, r] * (here[VALUE, r] - here[MEAN, r])
        for e in range(d + 1):
            total = 0.0 if e < d else 1.0 if scale.normal else _UNIFORM_CURVATURE
            for r in range(count):
                total += weights[r] * slopes[d, r] * slopes[e, r]
            scratch.precision[d, e] = total


@out_of_line
def solve_step(precision: Any, damping: float, gradient: Any, factor: Any, step: Any) -> float:
    """Write the damped Newton step and its Cholesky factor. Gives the gain that the step promises."""
    size, gain = len(step), 0.0
    for d in range(size):
        step[d] = gradient[d]
        for e in range(d + 1):
            total = precision[d, e]
            for f in range(e):
                total -= factor[d, f] * factor[e, f]
            factor[d, e] = total / factor[e, e] if e < d else math.sqrt(max(total, _UNIFORM_CURVATURE) + damping)
            step[d] = step[d] - factor[d, e] * step[e] if e < d else step[d] / factor[d, d]
        gain += 0.5 * step[d] * step[d]
    unstandardise(factor, step)
    return gain


def _advance(model: Model, centre: Any, step: Any, trial: Any) -> None:
    longest = _LONGEST_STEP
    for d in range(len(step)):
        longest = max(longest, abs(step[d]))
    for d in range(len(step)):
        trial[d] = within_reason(model.draws[d], centre[d] + step[d] * (_LONGEST_STEP / longest))


def _misfit(curve: Any, count: int, weights: Any) -> float:
    total = 0.0
    for r in range(count):
        total += 0.5 * weights[r] * (curve[VALUE, r] - curve[MEAN, r]) ** 2
    return total
