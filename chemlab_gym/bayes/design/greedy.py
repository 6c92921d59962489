"""The next reading that does most for the accuracy, where each is one number and all cost the same.

The best reading by itself is often no part of the best set, so the next few are planned together.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.answers.sample import Sample, sample_for, score, solve_picks
from chemlab_gym.bayes.design.forecasts import Forecasts, best_beside, forecasts_for, plan_ahead
from chemlab_gym.bayes.design.suggestions import suggest
from chemlab_gym.bayes.inference.particles import Cloud, key_of, pick_evenly
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import column_of, noise_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.parts import Leverage
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import derive
from chemlab_gym.engine.jit.compiler import chemistry
from chemlab_gym.engine.jit.intrinsics import copy_rows, load
from chemlab_gym.engine.jit.pointers import Row, Table, per_family
from chemlab_gym.engine.jit.sums import dot, total_of
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.engine.scales import CHOICE, position_of, value_at
from chemlab_gym.scoring import clip

_SAMPLE, _HORIZON = 64, 8
_ROUNDS, _LEAST_GAIN = 8, 0.15
_TRUST = 0.3  # in what the size of the noise teaches: within one structure, a Gaussian overrates it


class Plan(NamedTuple):
    """The trial settings, and scratch space for a sample of the particles."""

    grid: Floats  # (trials, settings): positions
    spacing: Floats  # (settings,): between neighbours on the grid
    window: Floats  # (2, settings): the centre and the reach of the grid
    trials: Floats  # (trials, settings): positions
    settings: Floats  # the same, as values
    is_one_way: Any  # (settings,)
    sample: Sample
    agreement: Floats  # (particles, particles): what one's right answer scores if another is true; rows add up to 1
    forecasts: Forecasts
    variety: int  # how many different settings the design credit asks for
    rounds: int  # of refinement, at most; a one-way setting has a fine grid instead


def next_settings(model: Model, evidence: Evidence, cloud: Cloud, plan: Plan, settings: Any) -> None:
    one_way = -1
    for field in range(len(model.settings)):
        one_way = field if plan.is_one_way[field] else one_way
    centre, reach, planned = plan.window[0], plan.window[1], plan.forecasts.planned
    for i in range(len(cloud.seen)):
        given, readings = evidence.given[i], evidence.readings[i, : cloud.seen[i]]
        pick_evenly(cloud.weights[i], 0.5, plan.sample.picks)
        solve_picks(model, given, cloud.positions[i], plan.sample)
        _compare(model, given, 1 / evidence.tolerance[i], plan)
        for field in range(len(centre)):
            lowest = position_of(model.settings[field], _lowest(model, field, readings, plan)) if one_way >= 0 else -1.0
            centre[field], reach[field] = (1 + lowest) / 2, (1 - lowest) / 2
        left = evidence.readings.shape[1] - len(readings)
        count, different = max(min(left, len(planned)), 1), 0
        for row in range(len(readings) if left < plan.variety else 0):
            different += not _is_repeat(readings[row, : len(centre)], readings[:row])
        must_differ = left < plan.variety and different + left <= plan.variety
        _lay_grid(plan)
        _forecast(model, given, readings, must_differ, plan)
        plan_ahead(plan.forecasts, count)
        first = _first_of(plan, count, one_way)
        best = _refine(model, given, readings, must_differ, count, first, plan)
        copy_rows(plan.settings[best], settings[i])


def _refine(model: Model, given: Any, readings: Any, must_differ: bool, count: int, first: int, plan: Plan) -> int:
    """A finer grid about the planned reading, and then suggestions for as long as they gain."""
    centre, reach, worths = plan.window[0], plan.window[1], plan.forecasts.worths[1]
    best, most = plan.forecasts.planned[first], 0.0
    key = key_of(model, readings) if len(readings) else np.uint64(0)
    for turn in range(plan.rounds):
        copy_rows(plan.trials[best], centre)
        if turn:
            copy_rows(centre, plan.trials[0])
            for trial in range(1, len(plan.trials)):
                suggest(
                    model,
                    plan.sample.hidden,
                    readings,
                    centre,
                    derive(derive(key, -3 - turn), trial),
                    plan.trials[trial],
                )
        else:
            for field in range(len(centre)):
                reach[field] = 0.0 if model.settings[field].axis == CHOICE else plan.spacing[field]
            _lay_grid(plan)
        _forecast(model, given, readings, must_differ, plan)
        best = best_beside(plan.forecasts, count, first)
        if turn and worths[best] < most + _LEAST_GAIN:
            return best if turn > 1 else 0
        most = worths[best]
    return int(best)


def _lay_grid(plan: Plan) -> None:
    for trial in range(len(plan.grid)):
        for field in range(plan.grid.shape[1]):
            plan.trials[trial, field] = plan.window[0, field] + plan.window[1, field] * plan.grid[trial, field]


def _first_of(plan: Plan, count: int, one_way: int) -> int:
    """The planned reading that is worth most by itself; or the earliest, where there is no going back."""
    first, most = 0, -math.inf
    for member in range(count):
        trial = plan.forecasts.planned[member]
        claim = -plan.settings[trial, one_way] if one_way >= 0 else plan.forecasts.worths[0, trial]
        if claim > most:
            first, most = member, claim
    return first


def _compare(model: Model, given: Any, sharpness: float, plan: Plan) -> None:
    agreement, sample = plan.agreement, plan.sample
    for p in range(len(agreement)):
        score(model, sample.right[:, p], given, sharpness, sample.hidden, sample.right, 0, agreement[p, :p])
        for q in range(p):
            # The floor keeps subnormal numbers, which are slow, out of the products.
            agreement[p, q] = agreement[q, p] = agreement[p, q] + 1e-30
        agreement[p, p] = 1.0
    for p in range(len(agreement)):
        share = 1 / total_of(agreement[p])
        for q in range(len(agreement)):
            agreement[p, q] *= share


def _lowest(model: Model, field: int, readings: Any, plan: Plan) -> float:
    moved = plan.is_one_way[field] and len(readings) > 0
    lowest: float = readings[len(readings) - 1, field] if moved else model.settings[field].low
    return lowest


def _trial_setting(model: Model, field: int, readings: Any, plan: Plan, trial: int) -> float:
    value = value_at(model.settings[field], plan.trials[trial, field])
    return clip(value, _lowest(model, field, readings, plan), model.settings[field].high)


def _is_repeat(setting: Any, readings: Any) -> bool:
    for row in range(len(readings)):
        for field in range(len(setting)):
            if readings[row, field] != setting[field]:
                break
        else:
            return True
    return False


def _forecast(model: Model, given: Any, readings: Any, must_differ: bool, plan: Plan) -> None:
    work, size = plan.forecasts, len(plan.agreement)
    variances, logs = work.spare[0], work.spare[1]
    for trial in range(len(plan.grid)):
        setting, means, idle = plan.settings[trial], work.spreads[trial, 0], work.spreads[trial, 1]
        for field in range(len(setting)):
            setting[field] = _trial_setting(model, field, readings, plan, trial)
        _predict(model, plan.sample.hidden, given, setting, means, variances, logs)
        mean, work.noises[trial] = total_of(means) / size, total_of(variances)
        heeded = 0.0 if must_differ and _is_repeat(setting, readings) else 1.0
        work.hints[trial] = heeded * (math.log(work.noises[trial] / size) - 2 * total_of(logs) / size)
        for p in range(size):
            means[p] -= mean
            logs[p] = abs(means[p])
        if plan.rounds:  # refining would seek out a few wild predictions, which vary much but teach little
            heeded *= min(1.0, math.sqrt(math.pi / 2 / size) * total_of(logs) / math.sqrt(dot(means, means) + 1e-300))
        for p in range(size):
            means[p] *= heeded
        for p in range(size):
            idle[p] = means[p] - dot(plan.agreement[p], means)


@per_family
def _predict(chem: Chemistry, hidden: Table, numbers: Row, values: Row, means: Row, variances: Row, logs: Row) -> None:
    """Write each particle's mean reading, its variance and the logarithm of its standard deviation."""
    given, setting = load(chem.Given, numbers), load(chem.Setting, values)
    for p in range(len(means)):
        own = column_of(chem.Hidden, hidden, p)
        mean = chem.model(own, given, setting)
        sd = noise_of(chem, own, given, setting, mean)
        means[p], variances[p], logs[p] = mean, sd * sd, math.log(sd)


def plan_for(family: Family, particles: int, effort: float) -> Plan:
    grid, spacing = _grid(family)
    has_structures = any(isinstance(quantity, Choice) for quantity in family.draws.values())
    sample = 2 * _SAMPLE if has_structures else _SAMPLE
    (trials, settings), size = grid.shape, min(particles, round(sample * math.cbrt(clip(effort, 1, 1e3))))
    # One quantity is best read alike each time. Among structures, the next result changes too much to plan past it.
    horizon = trials if family.apparatus.bounds else 1 if has_structures or len(family.draws) == 1 else _HORIZON
    return Plan(
        grid,
        spacing,
        np.empty((2, settings)),
        np.empty((trials, settings)),
        np.empty((trials, settings)),
        np.array([below >= 0 for below, _ in chemistry(family).bounds]),
        sample_for(family, size),
        np.empty((size, size)),
        forecasts_for(trials, horizon, size, 1.0 if has_structures else _TRUST),
        family.readings_needed if isinstance(family.design, Leverage) else 0,
        0 if family.apparatus.bounds else _ROUNDS,
    )


@cache
def _grid(family: Family) -> tuple[Floats, Floats]:
    """A coarse grid is searched twice, the second time about its best point; a one-way setting needs a fine one."""
    settings = family.settings.values()
    continuous = sum(not isinstance(quantity, Choice) for quantity in settings)
    points = {1: 25, 2: 7}.get(continuous, 5)
    if family.apparatus.bounds:
        points = 4 * points - 3 if continuous == 1 else 2 * points - 1
    grid = setting_grid(family, points)
    return grid, np.full(len(settings), 2 / (points - 1))


def setting_grid(family: Family, points: int) -> Floats:
    """Positions (trials, settings): so many points along each continuous setting, and every option of a choice."""
    axes = [
        (2 * np.arange(len(quantity.options)) + 1) / len(quantity.options) - 1
        if isinstance(quantity, Choice)
        else np.linspace(-1, 1, points)
        for quantity in family.settings.values()
    ]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
