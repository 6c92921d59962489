"""A judge of plans for a recipe: how much merit would still be lost through what the readings leave unknown?

Around each of a few particles the readings are taken as linear in the hidden quantities, and the merit as quadratic in
the recipe. The expected regret then has a closed form (the criterion of L-optimal design), in which a reading that
repeats another gains little, and one about something that leaves the best recipe where it is gains nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.answers.sample import Sample, pick_sample, pick_sample_along, sample_for
from chemlab_gym.bayes.design.rollout import MEANS, VARIANCES, Rollout, advance, start
from chemlab_gym.bayes.inference.laplace import solve_step
from chemlab_gym.bayes.inference.particles import Cloud, highest
from chemlab_gym.bayes.kernels import Model, as_records
from chemlab_gym.bayes.likelihood import column_of, fill_hidden
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import NORMAL_REACH, Choice
from chemlab_gym.engine.compiled import Chemistry, out_of_line
from chemlab_gym.engine.jit.compiler import chemistry
from chemlab_gym.engine.jit.intrinsics import build, copy_rows, load
from chemlab_gym.engine.jit.pointers import Row, Table, per_family
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import field_at, position_of
from chemlab_gym.scoring import clip

_PARTICLES = 10
_NUDGE = 0.05  # of a draw, in standard deviations of its prior
_STEP = 0.035  # of a number in the recipe, as a position in the Box
_FLAT = 2e-4  # the unit of curvature, as a share of the merit over a step; the limits end any flatter ridge


class Regret(NamedTuple):
    """Draws are counted in standard deviations of their prior."""

    positions: Floats  # (draws, particles * (1 + draws)): each particle, and then the same with each draw nudged
    hidden: Floats  # (hidden, the same)
    scales: Any  # (answers,)
    sample: Sample
    known: Floats  # (particles, draws, draws): the precision from the prior and the readings so far
    stakes: Floats  # (particles, answers, draws): the regret of an error e is the sum of (stake . e)^2 / 2
    squares: Floats  # (2, draws, draws), scratch
    curvatures: Floats  # (2, answers, answers), scratch
    vector: Floats  # (draws,), scratch
    recipe: Floats  # (2, answers), scratch
    before: Floats  # (1,): the loss with no further reading


def applies_to(family: Family) -> bool:
    """Slopes say nothing of a choice."""
    return bool(family.recipe) and not any(isinstance(quantity, Choice) for quantity in family.draws.values())


def judge_for(family: Family, breadth: float) -> Regret:
    count, draws, answers = round(_PARTICLES * breadth), len(family.draws), len(family.answers)
    return Regret(
        np.zeros((draws, count * (1 + draws))),
        np.empty((len(family.hidden), count * (1 + draws))),
        as_records(chemistry(family).answers),
        sample_for(family, count),
        np.empty((count, draws, draws)),
        np.empty((count, answers, draws)),
        np.empty((2, draws, draws)),
        np.empty((2, answers, answers)),
        np.empty(draws),
        np.zeros((2, answers)),
        np.empty(1),
    )


def prepare(
    model: Model, given: Any, readings: Any, cloud: Cloud, i: int, _: float, work: Regret, rollout: Rollout
) -> None:
    pick_sample(model, given, cloud, i, work.sample)
    _surround(model, given, 0, work)
    pick_sample_along(model, given, cloud, i, _most_at_stake(model, cloud, i, work), work.sample)
    for r in range(len(work.known)):
        _surround(model, given, r, work)
    start(model, given, readings[:0], work.hidden, rollout)
    for row in range(len(readings)):
        count = advance(model, given, readings[row : row + 1], work.hidden, rollout)
        for r in range(len(work.known)):
            _learn(rollout.predictions[:count], r, work.vector, work.known[r])
    work.before[0] = 1.0
    work.before[0] = loss_left(work, rollout.predictions[:0])


@out_of_line
def loss_left(work: Regret, predictions: Any) -> float:
    """Roots are averaged, since the reward is bounded and one hopeless particle must not decide the plan."""
    loss, precision = 0.0, work.squares[0]
    for r in range(len(work.known)):
        copy_rows(work.known[r], precision)
        _learn(predictions, r, work.vector, precision)
        regret = 1e-12
        for stake in range(work.stakes.shape[1]):
            regret += solve_step(precision, 0.0, work.stakes[r, stake], work.squares[1], work.vector)
        loss += math.sqrt(regret)
    return float(loss / work.before[0])


def _learn(predictions: Any, r: int, slopes: Any, precision: Any) -> None:
    own = r * (1 + len(slopes))
    for number in range(len(predictions)):
        means, per_nudge = predictions[number, MEANS], 1 / (_NUDGE * math.sqrt(predictions[number, VARIANCES, own]))
        for d in range(len(slopes)):
            slopes[d] = (means[own + 1 + d] - means[own]) * per_nudge
            for e in range(d + 1):
                precision[d, e] += slopes[d] * slopes[e]


def _most_at_stake(model: Model, cloud: Cloud, i: int, work: Regret) -> int:
    """The draw whose uncertainty alone would cost the first particle most."""
    for d in range(len(work.vector)):
        centre, variance, stake = cloud.positions[i, d, work.sample.picks[0]], 0.0, 0.0
        for p in range(cloud.weights.shape[1]):
            variance += cloud.weights[i, p] * ((cloud.positions[i, d, p] - centre) / _prior_sd(model, d)) ** 2
        for a in range(work.stakes.shape[1]):
            stake += work.stakes[0, a, d] ** 2
        work.vector[d] = stake * variance
    return highest(work.vector)


def _prior_sd(model: Model, draw: int) -> float:
    return 1 / (NORMAL_REACH if model.draws[draw].normal else math.sqrt(3))


@out_of_line
def _surround(model: Model, given: Any, r: int, work: Regret) -> None:
    """Write a particle's hidden values, nudged and not, what is at stake there, and the prior's precision."""
    draws = len(model.draws)
    for nudged in range(-1, draws):
        for d in range(draws):
            nudge = _NUDGE * _prior_sd(model, d)
            position = min(work.sample.positions[d, r], 1 - nudge) + nudge * (d == nudged)
            work.positions[d, r * (1 + draws) + 1 + nudged] = position
    fill_hidden(model, work.positions, given, work.hidden)
    for d in range(draws):
        for e in range(draws):
            work.known[r, d, e] = d == e
    _weigh_stakes(model, given, r, work)


def _weigh_stakes(model: Model, given: Any, r: int, work: Regret) -> None:
    """An error in the draws tilts the merit by g, and the regret is then g' A^-1 g / 2, where A is its curvature."""
    own, stakes, curvature, factor = r * (1 + len(model.draws)), work.stakes[r], work.curvatures[0], work.curvatures[1]
    for a in range(len(stakes)):
        work.recipe[0, a] = clip(position_of(work.scales[a], work.sample.right[a, r]), 2 * _STEP - 1, 1 - 2 * _STEP)
    best = _merit(model, given, own, 0, 0, 0, 0, work)
    unit = _FLAT * (abs(best) + 1e-300)
    for a in range(len(stakes)):
        for b in range(a + 1):
            along = _merit(model, given, own, a, 1, b, 1, work) + _merit(model, given, own, a, -1, b, -1, work)
            across = _merit(model, given, own, a, 1, b, -1, work) + _merit(model, given, own, a, -1, b, 1, work)
            curvature[a, b] = (across - along) / (4 * unit)
        slope = _slope(model, given, own, a, work)
        for d in range(len(model.draws)):
            stakes[a, d] = (_slope(model, given, own + 1 + d, a, work) - slope) / (_NUDGE * unit)
    solve_step(curvature, 0.0, work.recipe[0], factor, work.recipe[1])  # for its Cholesky factor
    for a in range(len(stakes)):
        for d in range(len(model.draws)):
            for b in range(a):
                stakes[a, d] -= factor[a, b] * stakes[b, d]
            stakes[a, d] /= factor[a, a]


def _slope(model: Model, given: Any, column: int, a: int, work: Regret) -> float:
    return (_merit(model, given, column, a, 1, a, 0, work) - _merit(model, given, column, a, -1, a, 0, work)) / 2


@out_of_line
def _merit(model: Model, given: Any, column: int, a: int, a_steps: int, b: int, b_steps: int, work: Regret) -> float:
    """Of the particle's recipe with two of its numbers moved, for one column of the hidden values."""
    moved = work.recipe[1]
    copy_rows(work.recipe[0], moved)
    moved[a] += a_steps * _STEP
    moved[b] += b_steps * _STEP
    return _merit_at(model, moved, given, work.hidden, column)


@per_family
def _merit_at(chem: Chemistry, positions: Row, numbers: Row, hidden: Table, column: int) -> float:
    recipe = build(chem.Answer, field_at, (chem.answers, positions))
    return float(chem.merit(recipe, column_of(chem.Hidden, hidden, column), load(chem.Given, numbers)))
