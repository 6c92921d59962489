"""What supervised training knows and a policy never sees: the right answers of the training tasks."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import answers_with, positions_of, values_at
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.options import Options
from chemlab_gym.training.best_of_group import unused_columns

_TASKS = 64
_MISSES = np.geomspace(0.002, 1, 13)  # in Box positions
_AT_ONE_WIDTH = 1 - np.exp(-0.5)  # what a bell has lost there
_SOMETHING = 1e-3
_ASIDE = 0.3  # the weight in the loss of a number that the accuracy does not depend on
_ACCURACY = 1  # its place in a grade


class Teacher:
    """It learns what hangs on each number of an answer by grading answers that are wrong in that number alone."""

    def __init__(self, family: Family, options: Options, numbers: list[int]) -> None:
        self._family, self._follows = family, np.array([bool(field.follows) for field in family.answers.values()])
        batch = Batch(family, _TASKS, options)
        batch.begin(0, np.arange(_TASKS))
        right = batch.right_answers()
        self.widths = torch.full((len(family.answers),), torch.inf)  # infinite where accuracy does not depend on it
        self._sometimes = []
        for column in numbers:
            losses = np.array([self._lost(batch, right, column, miss) for miss in _MISSES])
            counts, means = losses[-1] > _SOMETHING, np.maximum.accumulate(losses.mean(1))
            if counts.any():
                self.widths[column] = float(np.interp(_AT_ONE_WIDTH * means[-1], means, _MISSES))
            if counts.any() and not counts.all() and family.answers.is_plain:
                self._sometimes.append(column)
        self.weights = torch.ones(len(family.answers))
        self.weights[numbers] = torch.where(self.widths[numbers].isinf(), _ASIDE, 1.0)

    def targets(self, batch: Batch) -> Tensor:
        """The positions of the right answers of finished episodes; NaN where there is nothing to teach.

        A prediction is taught for the follow-up that the policy proposed, which may not be the best one.
        """
        right = best = batch.right_answers()
        if self._follows.any():
            right = answers_with(self._family, batch.hidden, batch.evidence().given, batch.answers)
        positions = self._positions(np.where(self._follows, best, right))
        return torch.from_numpy(np.where(self._idle(batch, right), np.nan, positions)).float()

    def _idle(self, batch: Batch, right: Floats) -> NDArray[np.bool_]:
        """Where a column plays no part in its task, as the constant of an inhibitor that is not there."""
        idle = unused_columns(self._family, right)
        for column in self._sometimes:
            idle[:, column] |= self._lost(batch, right, column, _MISSES[-1]) <= _SOMETHING
        return idle

    def _lost(self, batch: Batch, right: Floats, column: int, miss: float) -> Floats:
        positions, wrong = self._positions(right), right.copy()
        positions[:, column] -= np.copysign(miss, positions[:, column])
        wrong[:, column] = values_at(self._family, "answers", positions)[:, column]
        lost: Floats = 1 - batch.grades_for(wrong)[:, _ACCURACY]
        return lost

    def _positions(self, answers: Floats) -> Floats:
        positions: Floats = np.clip(np.nan_to_num(positions_of(self._family, "answers", answers)), -1, 1)
        return positions
