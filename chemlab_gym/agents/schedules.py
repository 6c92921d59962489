"""Schedules of readings that are the same for every task: arrays of settings (operations, settings)."""

import json
from functools import cache

import numpy as np

from chemlab_gym import __version__
from chemlab_gym.bayes import Belief
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.cache import read_entry, write_entry
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.jit.compiler import fingerprint
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.slot import Slot
from chemlab_gym.options import Options

_GENERATIONS, _POPULATION, _TASKS, _PARTICLES = 30, 16, 128, 128
_PLANNED, _PLAYED = 6, 2  # entrants of a race
_HEATS = ((32, 3), (64, 2), (96, 1))  # how many tasks, and how many entrants go on
_SEARCH_SALT = "schedule search"  # so the search meets none of the tasks that the schedule is judged on


def first_tasks(family: Family, split: str, count: int, reward: str = "score") -> Batch:
    """Fresh episodes of seed 0, as `chemlab eval` takes them by default."""
    batch = Batch(family, count, Options(split=split, reward=reward))
    batch.begin(0, np.arange(count))
    return batch


def follow(batch: Batch, schedule: Floats) -> None:
    """An operation that the budget or the bench refuses is passed over."""
    for setting in schedule:
        batch.measure(np.tile(setting, (batch.size, 1)))


def even_schedule(family: Family, count: int) -> Floats:
    """Evenly spaced along each setting's own scale."""
    return _settings(family, even_positions(count, len(family.settings)))


def even_positions(count: int, settings: int) -> Floats:
    """The middles of equal steps. Each further setting takes them in another order, as in a Latin hypercube."""
    steps, turns = (2 * np.arange(count) + 1) / count - 1, np.arange(count)
    orders = [np.argsort(np.argsort((turns * 0.618034 * field) % 1, kind="stable")) for field in range(settings)]
    return np.stack([steps[order] for order in orders], axis=-1)


def _settings(family: Family, positions: Floats) -> Floats:
    """The settings at these positions, in an order that the bench allows."""
    settings: Floats = family.apparatus.in_order(values_at(family, "settings", np.clip(positions, -1, 1)))
    return settings


def best_schedule(batch: Batch) -> Floats:
    """The schedule of highest expected accuracy for a batch's family, budget, noise and tolerance."""
    noise = batch.configured("noise")[0] * batch.split_noise
    return _searched(batch.family, batch.budget, noise, batch.configured("tolerance")[0])


@cache
def _searched(family: Family, budget: int, noise: float, tolerance: float) -> Floats:
    """The search takes up to a minute, so its result is kept beside the kernels."""
    name, key = f"{family.name}-schedule", (__version__, fingerprint(family), budget, noise, tolerance)
    if stored := read_entry(name, key):
        return np.array(json.loads(stored))
    options = Options(salt=_SEARCH_SALT, budget=budget, noise=noise, tolerance=tolerance)
    schedule = search(family, options) if family.apparatus.one_number_a_turn else race(family, options)
    write_entry(name, key, json.dumps(schedule.tolist()).encode())
    return schedule


def search(family: Family, options: Options, generations: int = _GENERATIONS, tasks: int = _TASKS) -> Floats:
    """An evolution strategy with mirrored pairs and a shrinking step, from the even schedule.

    A generation meets the same fresh tasks, and is judged by the accuracy that its posteriors expect, which is far
    less noisy than the accuracy that they get.
    """
    batch, belief, random = Batch(family, tasks, options), Belief(family, tasks, _PARTICLES), np.random.default_rng(0)
    centre, parents = even_positions(batch.budget, len(family.settings)), _POPULATION // 4

    def worth(positions: Floats, generation: int) -> float:
        batch.begin(generation, np.arange(tasks))
        follow(batch, _settings(family, positions))
        belief.forget()
        return float(belief.update(batch.evidence()).answers(tries=1)[1].mean())

    for generation in range(generations):
        step = round(0.3 * 0.1 ** (generation / generations), 6)  # rounded, since libraries differ in the last bit
        offsets = step * random.standard_normal((_POPULATION // 2, *centre.shape))
        population = np.concatenate([centre + offsets, centre - offsets])
        best = np.argsort([-worth(member, generation) for member in population])[:parents]
        centre = np.clip(population[best].mean(axis=0), -1 - step, 1 + step)
    return _settings(family, centre)


def race(family: Family, options: Options) -> Floats:
    """For a bench whose posteriors are too slow for `search`, and whose schedules are too many for its small steps.

    The planner searches whole schedules against the prior. Its best ones, and a few of its adaptive episodes, then race
    on fresh tasks, judged by the accuracy that they get and expect.
    """
    entrants, one = [], Batch(family, 1, options)
    for seed in range(_PLANNED + _PLAYED):
        one.begin(0, [seed])
        belief = Belief(family, 1).update(one.evidence())
        for positions in belief.schedule(seed) if seed < _PLANNED else ():
            one.measure(positions[None], in_box=True)
        while seed >= _PLANNED and one.measure(belief.next_settings()):
            belief.update(one.evidence())
        entrants.append(Slot(one, 0).rows[:, : len(family.settings)].copy())
    totals = dict.fromkeys(range(len(entrants)), 0.0)
    for heat, (tasks, kept) in enumerate(_HEATS, 1):
        batch = Batch(family, tasks, options)
        for number in totals:
            batch.begin(heat, np.arange(tasks))
            follow(batch, entrants[number])
            answers, expected = Belief.of(batch).running().answers()
            totals[number] += float(expected.sum() + batch.grades_for(answers)[:, 1].sum())
        totals = dict(sorted(totals.items(), key=lambda entry: -entry[1])[:kept])
    return entrants[next(iter(totals))]
