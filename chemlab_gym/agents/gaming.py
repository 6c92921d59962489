"""Attempts to earn reward without doing the science, for auditing a family."""

import numpy as np

from chemlab_gym.agents.schedules import even_schedule, first_tasks, follow
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of, values_at
from chemlab_gym.engine.ledger import Floats

_ROUNDS, _POPULATION, _ELITE = 12, 96, 12


def best_constant_reward(family: Family, with_readings: bool, tasks: int = 2000) -> float:
    """The eval reward of the one answer that a search on train tasks finds best for all tasks alike.

    With readings, it first takes evenly spaced ones and ignores them, which opens the design credit.
    """
    search, judge = first_tasks(family, "train", tasks), first_tasks(family, "eval", tasks)
    if with_readings:
        for batch in (search, judge):
            follow(batch, even_schedule(family, batch.turns))
    random = np.random.default_rng(0)
    # Right answers to single tasks start the search where the narrow bells are not flat.
    population = positions_of(family, "answers", search.right_answers())[:_POPULATION]
    for spread in np.geomspace(0.2, 0.01, _ROUNDS):
        elite = population[np.argsort([-_mean_reward(search, member) for member in population])[:_ELITE]]
        children = elite[random.integers(len(elite), size=_POPULATION - _ELITE)]
        population = np.concatenate([elite, children + spread * random.standard_normal(children.shape)])
    return _mean_reward(judge, population[0])


def _mean_reward(batch: Batch, position: Floats) -> float:
    answers = np.tile(values_at(batch.family, "answers", position), (batch.size, 1))
    return float(batch.grades_for(answers)[:, 0].mean())
