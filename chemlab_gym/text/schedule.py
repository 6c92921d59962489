"""The readings of a one-reply task: seeded by the task, and blind to its hidden values."""

import math
import random
from functools import lru_cache

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.wording import exact
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import EpisodeError
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.text.readings import READING_FORMAT, reading_line

_SCHEDULES = 61  # of each family and length; a task takes one of them


def single_turn_budget(family: Family) -> int:
    """Readings that cannot adapt to the sample must be more, to identify it as well."""
    return 4 * family.budget


def take_readings(lab: Lab) -> str:
    """Spend a fresh lab's whole budget, and give the readings as a table, or as lines of JSON."""
    if lab.done or lab.readings:
        raise EpisodeError("a single-turn task needs a lab with no readings yet")
    slot = slot_of(lab)
    apparatus, number = lab.family.apparatus, slot.public_key % _SCHEDULES
    if (reading := apparatus.only_reading) and not apparatus.may_refuse:
        settings, table = _table(lab.family, reading.name, lab.budget, number)
        slot.measure(settings)
        return table % tuple(map(reading.from_model, slot.rows[:, -1].tolist()))
    slot.measure(_rounds(lab.family, lab.budget, number))  # it passes over what the bench or the budget refuses
    return "\n".join(reading_line(apparatus, reading) for reading in lab.readings)


@lru_cache(4096)
def _table(family: Family, result: str, count: int, number: int) -> tuple[Floats, str]:
    """Settings in order, and their table with blanks for the results."""
    settings = _hypercube(family, count, random.Random(number))
    settings = family.apparatus.in_order(settings[np.lexsort(settings.T[::-1])])
    rows = [[exact(value).replace("%", "%%") for value in family.settings.to_values(row).values()] for row in settings]
    lines = [",".join([*row, READING_FORMAT]) for row in rows]
    return settings, "\n".join([",".join([*family.settings, result]), *lines])


@lru_cache(4096)
def _rounds(family: Family, budget: int, number: int) -> Floats:
    """The operations as they were declared, over and over, which on a bench is a protocol: charge, heat, sample."""
    apparatus, generator = family.apparatus, random.Random(number)
    count = math.ceil(budget / sum(operation.least_cost for operation in apparatus.operations.values()))
    blocks = [apparatus.in_order(_hypercube(family, count, generator)) for _ in apparatus.operations]
    for position, block in enumerate(blocks if apparatus.has_choice else ()):
        block[:, 0] = position
    return np.stack(blocks, axis=1).reshape(-1, len(family.settings))


def _hypercube(family: Family, count: int, generator: random.Random) -> Floats:
    """A Latin hypercube, shifted at random along each setting's own scale."""
    draw = generator.random  # the one method whose stream Python promises to keep
    columns = []
    for _ in family.settings:
        shift = draw()
        columns.append([2 * (step + shift) / count - 1 for step in sorted(range(count), key=lambda _: draw())])
    settings = values_at(family, "settings", np.transpose(columns))
    for column, quantity in zip(settings.T, family.settings.values(), strict=True):
        column[:] = np.clip([float(f"{value:.4g}") for value in column], quantity.low, quantity.high)
    return settings
