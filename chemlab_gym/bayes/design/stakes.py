"""What an error in each draw would cost, near one particle: the regret of an error e is the sum of (stake . e)^2 / 2.

Draws are counted in standard deviations of their prior.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.answers.sample import Sample, accuracy_against, solve
from chemlab_gym.bayes.inference.laplace import solve_step
from chemlab_gym.bayes.kernels import Model, as_records
from chemlab_gym.bayes.likelihood import column_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry, out_of_line
from chemlab_gym.engine.jit.compiler import chemistry
from chemlab_gym.engine.jit.intrinsics import build, copy_rows, load
from chemlab_gym.engine.jit.pointers import Row, Table, per_family
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import field_at, position_of
from chemlab_gym.scoring import clip

NUDGE = 0.05  # of a draw
_STEP = 0.035  # of a number in the recipe, as a position in the Box
_FLAT = 2e-4  # the unit of curvature, as a share of the merit over a step; the limits end any flatter ridge
_BLUNT = 0.01  # a sharpness at which every bell is a parabola


class Stakes(NamedTuple):
    """The columns are the particles, and then each particle with each of the continuous draws nudged."""

    positions: Floats  # (draws, columns)
    hidden: Floats  # (hidden, columns)
    values: Floats  # (particles, answers, continuous draws)
    scales: Any  # (answers,)
    curvatures: Floats  # (2, answers, answers), scratch
    answers: Floats  # (2, answers), scratch


def stakes_for(family: Family, count: int, varied: int) -> Stakes:
    columns, answers = count * (1 + varied), len(family.answers)
    return Stakes(
        np.zeros((len(family.draws), columns)),
        np.empty((len(family.hidden), columns)),
        np.empty((count, answers, varied)),
        as_records(chemistry(family).answers),
        np.empty((2, answers, answers)),
        np.zeros((2, answers)),
    )


def nudged(work: Stakes, r: int, d: int) -> int:
    """The column of a particle with this one of the continuous draws nudged."""
    return int(len(work.values) + r * work.values.shape[2] + d)


@out_of_line
def in_accuracy(model: Model, given: Any, sample: Sample, r: int, work: Stakes) -> None:
    """A nudge moves some fields of the right answer, and each of those is judged by itself."""
    moved, answer = work.answers[0], work.answers[1]
    for a in range(len(answer)):
        answer[a] = sample.right[a, r]
    best = accuracy_against(model, answer, given, sample, r, _BLUNT)
    for d in range(work.values.shape[2]):
        solve(model, work.positions[:, nudged(work, r, d)], given, work.positions[:0], False, moved)
        for a in range(len(answer)):
            right, lost = answer[a], 0.0
            if moved[a] != right:
                answer[a] = moved[a]
                lost, answer[a] = max(best - accuracy_against(model, answer, given, sample, r, _BLUNT), 0.0), right
            work.values[r, a, d] = math.copysign(math.sqrt(2 * lost) / (_BLUNT * NUDGE), moved[a] - right)


@out_of_line
def in_merit(model: Model, given: Any, sample: Sample, r: int, work: Stakes) -> None:
    """An error in the draws tilts the merit by g, and the regret is then g' A^-1 g / 2, where A is its curvature."""
    stakes, curvature, factor = work.values[r], work.curvatures[0], work.curvatures[1]
    for a in range(len(stakes)):
        work.answers[0, a] = clip(position_of(work.scales[a], sample.right[a, r]), 2 * _STEP - 1, 1 - 2 * _STEP)
    best = _merit(model, given, r, 0, 0, 0, 0, work)
    unit = _FLAT * (abs(best) + 1e-300)
    for a in range(len(stakes)):
        for b in range(a + 1):
            along = _merit(model, given, r, a, 1, b, 1, work) + _merit(model, given, r, a, -1, b, -1, work)
            across = _merit(model, given, r, a, 1, b, -1, work) + _merit(model, given, r, a, -1, b, 1, work)
            curvature[a, b] = (across - along) / (4 * unit)
        slope = _slope(model, given, r, a, work)
        for d in range(stakes.shape[1]):
            stakes[a, d] = (_slope(model, given, nudged(work, r, d), a, work) - slope) / (NUDGE * unit)
    solve_step(curvature, 0.0, work.answers[0], factor, work.answers[1])  # for its Cholesky factor
    for a in range(len(stakes)):
        for d in range(stakes.shape[1]):
            for b in range(a):
                stakes[a, d] -= factor[a, b] * stakes[b, d]
            stakes[a, d] /= factor[a, a]


def _slope(model: Model, given: Any, column: int, a: int, work: Stakes) -> float:
    return (_merit(model, given, column, a, 1, a, 0, work) - _merit(model, given, column, a, -1, a, 0, work)) / 2


@out_of_line
def _merit(model: Model, given: Any, column: int, a: int, a_steps: int, b: int, b_steps: int, work: Stakes) -> float:
    """Of the particle's recipe with two of its numbers moved, for one column of the hidden values."""
    moved = work.answers[1]
    copy_rows(work.answers[0], moved)
    moved[a] += a_steps * _STEP
    moved[b] += b_steps * _STEP
    return _merit_at(model, moved, given, work.hidden, column)


@per_family
def _merit_at(chem: Chemistry, positions: Row, numbers: Row, hidden: Table, column: int) -> float:
    recipe = build(chem.Answer, field_at, (chem.answers, positions))
    return float(chem.merit(recipe, column_of(chem.Hidden, hidden, column), load(chem.Given, numbers)))
