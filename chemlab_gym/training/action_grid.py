"""The operations that a `Discrete` action chooses among."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.engine.ledger import Floats

_MOST = 1024  # points for one operation, unless even the two ends of each setting make more


def action_grid(family: Family) -> Floats:
    """Box positions (actions, settings): for each operation in turn, a grid of its own settings."""
    apparatus, blocks = family.apparatus, []
    for number, (name, operation) in enumerate(apparatus.operations.items()):
        own = list(product(*_axes(list(operation.settings.values()))))
        block = np.full((len(own), len(family.settings)), -1.0)
        block[:, apparatus.columns[name]] = own
        if apparatus.has_choice:
            block[:, 0] = _middles(len(apparatus.operations))[number]
        blocks.append(block)
    return np.concatenate(blocks)


def operations_on(grid: Floats, chosen: NDArray[np.intp]) -> Floats:
    """[stop flag, settings...] for each `Discrete` action. The one after the grid's last stops."""
    return np.column_stack([np.where(chosen == len(grid), 1, -1), grid[chosen % len(grid)]])


def _axes(settings: list[Quantity]) -> list[Floats]:
    options = [len(quantity.options) for quantity in settings if isinstance(quantity, Choice)]
    continuous = len(settings) - len(options)
    points = {1: 25, 2: 7}.get(continuous, 4)
    while continuous > 2 and points > 2 and math.prod(options) * points**continuous > _MOST:
        points -= 1
    return [_middles(len(q.options)) if isinstance(q, Choice) else np.linspace(-1, 1, points) for q in settings]


def _middles(options: int) -> Floats:
    return np.array([(2 * option + 1) / options - 1 for option in range(options)])
