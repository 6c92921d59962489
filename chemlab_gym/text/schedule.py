"""The readings of a one-reply task: seeded by the task, and blind to its hidden values."""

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
    """Spend a fresh lab's whole budget, and give the readings as a table."""
    if lab.done or lab.readings:
        raise EpisodeError("a single-turn task needs a lab with no readings yet")
    slot = slot_of(lab)
    apparatus = lab.family.apparatus
    settings, table = _schedule(lab.family, slot.batch.turns, slot.public_key % _SCHEDULES)
    slot.measure(settings)
    if reading := apparatus.only_reading:
        return table % tuple(map(reading.from_model, slot.rows[:, -1].tolist()))
    return "\n".join(reading_line(apparatus, reading) for reading in lab.readings)


@lru_cache(4096)
def _schedule(family: Family, count: int, number: int) -> tuple[Floats, str]:
    """A Latin hypercube, shifted at random along each setting's own scale, and its table with blanks for results."""
    draw = random.Random(number).random  # the one method whose stream Python promises to keep
    columns = []
    for _ in family.settings:
        shift = draw()
        columns.append([2 * (step + shift) / count - 1 for step in sorted(range(count), key=lambda _: draw())])
    settings = values_at(family, "settings", np.transpose(columns))
    for column, quantity in zip(settings.T, family.settings.values(), strict=True):
        column[:] = np.clip([float(f"{value:.4g}") for value in column], quantity.low, quantity.high)
    reading = family.apparatus.only_reading
    if reading is None:  # left in its random order, so that the budget runs out on no operation more than another
        return family.apparatus.in_order(settings), ""
    settings = family.apparatus.in_order(settings[np.lexsort(settings.T[::-1])])
    rows = [[exact(value).replace("%", "%%") for value in family.settings.to_values(row).values()] for row in settings]
    lines = [",".join([*row, READING_FORMAT]) for row in rows]
    return settings, "\n".join([",".join([*family.settings, reading.name]), *lines])
