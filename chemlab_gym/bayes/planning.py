"""The next most useful reading under a posterior, where each is one number and all cost the same.

A reading's worth is its expected information gain, with the prediction over the particles taken as Gaussian:
ln(variance of the mean + mean noise variance) / 2 - mean ln(noise sd).
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.cloud import Cloud, fill_hidden, gather, particle, pick_evenly, prediction
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import build, copy_rows, load, store
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.engine.scales import CHOICE, position_of, value_at
from chemlab_gym.scoring import clip


class Plan(NamedTuple):
    """The trial settings, and scratch space for a sample of the particles."""

    grid: Floats  # (trials, settings): positions
    spacing: Floats  # (settings,): between neighbours on the grid
    picks: Any  # (sample,)
    positions: Floats  # (draws, sample)
    hidden: Floats  # (hidden, sample)
    settings: Floats  # (trials, settings)
    deviations: Floats  # (trials + 2, sample): each particle's mean reading, less the average; then two spare rows
    noise: Floats  # (2, trials): the mean noise variance, and the mean ln(noise sd)
    window: Floats  # (2, settings): the centre and the reach of the grid


def next_settings(chem: Chemistry, evidence: Evidence, cloud: Cloud, plan: Plan, settings: Any) -> None:
    one_way = -1
    for field in range(len(chem.settings)):
        one_way = field if chem.bounds[field][0] >= 0 else one_way
    centre, reach = plan.window[0], plan.window[1]
    for i in range(len(cloud.seen)):
        given, readings = load(chem.Given, evidence.given[i]), evidence.readings[i, : cloud.seen[i]]
        pick_evenly(cloud.weights[i], 0.5, plan.picks)
        gather(cloud.positions[i], plan.picks, plan.positions)
        fill_hidden(chem, plan.positions, given, plan.hidden)
        for field in range(len(centre)):
            lowest = position_of(chem.settings[field], _lowest(field, chem, readings)) if one_way >= 0 else -1.0
            centre[field], reach[field] = (1 + lowest) / 2, (1 - lowest) / 2
        best = 0
        for zoom in range(1 if one_way >= 0 else 2):
            if zoom:
                for field in range(len(centre)):
                    centre[field] = plan.grid[best, field]
                    reach[field] = 0.0 if chem.settings[field].axis == CHOICE else plan.spacing[field]
            _predict(chem, given, readings, plan)
            best = _most_informative(plan)
        if one_way >= 0:
            best = _earliest_of_a_schedule(plan, best, one_way, evidence.readings.shape[1] - len(readings))
        copy_rows(plan.settings[best], settings[i])


def _lowest(field: int, chem: Chemistry, readings: Any) -> float:
    moved = chem.bounds[field][0] >= 0 and len(readings) > 0
    lowest: float = readings[len(readings) - 1, field] if moved else chem.settings[field].low
    return lowest


def _trial_setting(field: int, chem: Chemistry, readings: Any, plan: Plan, trial: int) -> float:
    value = value_at(chem.settings[field], plan.window[0, field] + plan.window[1, field] * plan.grid[trial, field])
    return clip(value, _lowest(field, chem, readings), chem.settings[field].high)


def _predict(chem: Chemistry, given: Any, readings: Any, plan: Plan) -> None:
    trials, sample = len(plan.grid), len(plan.picks)
    variances, logs = plan.deviations[trials], plan.deviations[trials + 1]
    for trial in range(trials):
        setting, means = (
            build(chem.Setting, _trial_setting, (chem, readings, plan, trial)),
            plan.deviations[trial],
        )
        store(plan.settings[trial], setting)
        for p in range(sample):
            means[p], sd = prediction(chem, particle(chem, plan.hidden, p), given, setting)
            variances[p], logs[p] = sd * sd, math.log(sd)
        mean = variance = log_sd = 0.0
        for p in range(sample):
            mean, variance, log_sd = mean + means[p], variance + variances[p], log_sd + logs[p]
        mean /= sample
        for p in range(sample):
            means[p] -= mean
        plan.noise[0, trial], plan.noise[1, trial] = variance / sample, log_sd / sample


def _covariance(first: Any, second: Any) -> float:
    total = 0.0
    for p in range(len(first)):
        total += first[p] * second[p]
    return total / len(first)


def _most_informative(plan: Plan) -> int:
    best, most = 0, -math.inf
    for trial in range(len(plan.grid)):
        spread = _covariance(plan.deviations[trial], plan.deviations[trial])
        gain = 0.5 * math.log(spread + plan.noise[0, trial]) - plan.noise[1, trial]
        if gain > most:
            best, most = trial, gain
    return best


def _earliest_of_a_schedule(plan: Plan, chosen: int, field: int, readings_left: int) -> int:
    """Where there is no going back, greed would skip ahead. So plan all the readings left, and take the earliest.

    Each planned reading removes the spread that it would explain, as in a square-root Kalman update.
    """
    earliest, planned = chosen, plan.deviations[len(plan.grid)]
    for _ in range(min(readings_left, len(plan.grid)) - 1):
        copy_rows(plan.deviations[chosen], planned)
        spread, noise = _covariance(planned, planned), plan.noise[0, chosen]
        shrink = 1 / (spread + noise + math.sqrt(noise * (spread + noise)))
        for trial in range(len(plan.grid)):
            share = shrink * _covariance(plan.deviations[trial], planned)
            for p in range(len(planned)):
                plan.deviations[trial, p] -= share * planned[p]
            # What the size of the noise itself teaches must fade too, or it would fill a long schedule.
            plan.noise[1, trial] += 0.1 * (0.5 * math.log(plan.noise[0, trial]) - plan.noise[1, trial])
        chosen = _most_informative(plan)
        if plan.settings[chosen, field] < plan.settings[earliest, field]:
            earliest = chosen
    return earliest


def plan_for(family: Family, sample: int) -> Plan:
    grid, spacing = _grid(family)
    trials, settings = grid.shape
    return Plan(
        grid,
        spacing,
        np.empty(sample, np.int64),
        np.empty((len(family.draws), sample)),
        np.empty((len(family.hidden), sample)),
        np.empty((trials, settings)),
        np.empty((trials + 2, sample)),
        np.empty((2, trials)),
        np.empty((2, settings)),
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
