"""The answer to imitate, from the reward alone: the best paid of a group of episodes on one task."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.ledger import HOLD, Floats
from chemlab_gym.training.list_search import ListSearch

Positions = NDArray[np.float32]


def best_answers(
    tasks: Batch,
    operations: Sequence[Positions],
    draws: Positions,
    fresh: NDArray[np.bool_],
    lists: Sequence[ListSearch] = (),
) -> tuple[Positions, int]:
    """Play the tasks once for each of the `draws` (group, tasks, answer), always by these [flag, settings...].

    An episode hands in the best paid answer so far, with its `fresh` columns taken from the draw, and one move of
    each of the `lists`. Gives the best of all, with NaN in the columns that it does not use, and the steps played.
    """
    family, first = tasks.family, 1 + len(tasks.family.settings)
    best, most, steps = draws[0].copy(), np.full(tasks.size, -np.inf), 0
    fresh = fresh.copy()
    actions = np.zeros((tasks.size, tasks.action_size), np.float32)
    for search in lists:
        search.shorten(torch.from_numpy(best))
        fresh[..., search.columns] = False
    for draw, columns in zip(draws, fresh, strict=True):
        episodes, rewards, running = tasks.copies(1), np.zeros(tasks.size), tasks.size
        actions[:, first:] = np.where(columns, draw, best)
        for search in lists:
            search.move(torch.from_numpy(actions[:, first:]), torch.from_numpy(draw))
        for operation in operations:
            actions[:, :first] = operation
            outcome, ended = episodes.step(actions, HOLD)
            rewards += outcome.grades[0]
            steps, running = steps + running, running - ended
        better = rewards > most
        best[better], most[better] = actions[better, first:], rewards[better]
    best[unused_columns(family, values_at(family, "answers", best))] = np.nan
    return best, steps


def unused_columns(family: Family, answers: Floats) -> NDArray[np.bool_]:
    """Those that an answer's own choices leave out, as the places beyond the end of a list."""
    unused = np.zeros(answers.shape, bool)
    for column, (owner, options) in family.answers.conditions.items():
        unused[:, column] = ~np.isin(answers[:, owner], list(options))
    return unused
