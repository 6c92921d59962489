"""A judge of plans for a recipe: how much merit would still be lost through what the readings leave unknown?

Around each of a few rivals the readings are taken as linear in the hidden quantities, and the merit as quadratic in the
recipe. The expected regret then has a closed form (the criterion of L-optimal design), in which a reading that repeats
another gains little, and one about something that leaves the best recipe where it is gains nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.cloud import Cloud, hidden_of, highest
from chemlab_gym.bayes.laplace import solve_step
from chemlab_gym.bayes.rehearsal import MEANS, VARIANCES, Rehearsal, advance, start
from chemlab_gym.bayes.rivals import Rivals, pick_rivals, pick_rivals_along, rivals_for
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import NORMAL_REACH, Choice
from chemlab_gym.engine.compiled import Chemistry, out_of_line
from chemlab_gym.engine.jit.intrinsics import build, copy_rows, load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import field_at, position_of
from chemlab_gym.scoring import clip

_RIVALS = 10
_NUDGE = 0.05  # of a draw, in standard deviations of its prior
_STEP = 0.035  # of a number in the recipe, as a position in the Box
_FLAT = 2e-4  # the unit of curvature, as a share of the merit over a step; the limits end any flatter ridge


class Regret(NamedTuple):
    """Draws are counted in standard deviations of their prior."""

    hidden: Floats  # (rivals * (1 + draws), hidden): each rival, and then the same with each draw nudged
    rivals: Rivals
    known: Floats  # (rivals, draws, draws): the precision from the prior and the readings so far
    stakes: Floats  # (rivals, answers, draws): the regret of an error e is the sum of (stake . e)^2 / 2
    squares: Floats  # (2, draws, draws), scratch
    curvatures: Floats  # (2, answers, answers), scratch
    vector: Floats  # (draws,), scratch
    recipe: Floats  # (2, answers), scratch
    before: Floats  # (1,): the loss with no further reading


def applies_to(family: Family) -> bool:
    """Slopes say nothing of a choice."""
    return bool(family.recipe) and not any(isinstance(quantity, Choice) for quantity in family.draws.values())


def judge_for(family: Family, breadth: float) -> Regret:
    count, draws, answers = round(_RIVALS * breadth), len(family.draws), len(family.answers)
    return Regret(
        np.empty((count * (1 + draws), len(family.hidden))),
        rivals_for(family, count),
        np.empty((count, draws, draws)),
        np.empty((count, answers, draws)),
        np.empty((2, draws, draws)),
        np.empty((2, answers, answers)),
        np.empty(draws),
        np.zeros((2, answers)),
        np.empty(1),
    )


def prepare(
    chem: Chemistry, given: Any, readings: Any, cloud: Cloud, i: int, _: float, work: Regret, rehearsal: Rehearsal
) -> None:
    pick_rivals(chem, given, cloud, i, work.rivals)
    _surround(chem, given, cloud.positions[i], 0, work)
    pick_rivals_along(chem, given, cloud, i, _most_at_stake(chem, cloud, i, work), work.rivals)
    for r in range(len(work.known)):
        _surround(chem, given, cloud.positions[i], r, work)
    start(chem, given, work.hidden, rehearsal)
    for row in range(len(readings)):
        count = advance(chem, given, readings[row : row + 1], work.hidden, rehearsal)
        for r in range(len(work.known)):
            _learn(rehearsal.predictions[:count], r, work.vector, work.known[r])
    work.before[0] = 1.0
    work.before[0] = loss_left(work, rehearsal.predictions[:0])


@out_of_line
def loss_left(work: Regret, predictions: Any) -> float:
    """Roots are averaged, since the reward is bounded and one hopeless rival must not decide the plan."""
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


def _most_at_stake(chem: Chemistry, cloud: Cloud, i: int, work: Regret) -> int:
    """The draw whose uncertainty alone would cost the first rival most."""
    for d in range(len(work.vector)):
        centre, variance, stake = cloud.positions[i, d, work.rivals.picks[0]], 0.0, 0.0
        for p in range(cloud.weights.shape[1]):
            variance += cloud.weights[i, p] * ((cloud.positions[i, d, p] - centre) / _prior_sd(chem, d)) ** 2
        for a in range(work.stakes.shape[1]):
            stake += work.stakes[0, a, d] ** 2
        work.vector[d] = stake * variance
    return highest(work.vector)


def _prior_sd(chem: Chemistry, draw: int) -> float:
    return 1 / (NORMAL_REACH if chem.draws[draw].normal else math.sqrt(3))


@out_of_line
def _surround(chem: Chemistry, given: Any, positions: Any, r: int, work: Regret) -> None:
    """Write a rival's hidden values, nudged and not, what is at stake there, and the prior's precision."""
    draws, point = len(chem.draws), work.vector
    for nudged in range(-1, draws):
        for d in range(draws):
            nudge = _NUDGE * _prior_sd(chem, d)
            point[d] = min(positions[d, work.rivals.picks[r]], 1 - nudge) + nudge * (d == nudged)
        store(work.hidden, hidden_of(chem, point, given), r * (1 + draws) + 1 + nudged)
    for d in range(draws):
        for e in range(draws):
            work.known[r, d, e] = d == e
    _weigh_stakes(chem, given, r, work)


def _weigh_stakes(chem: Chemistry, given: Any, r: int, work: Regret) -> None:
    """An error in the draws tilts the merit by g, and the regret is then g' A^-1 g / 2, where A is its curvature."""
    own, stakes, curvature, factor = r * (1 + len(chem.draws)), work.stakes[r], work.curvatures[0], work.curvatures[1]
    for a in range(len(stakes)):
        work.recipe[0, a] = clip(position_of(chem.answers[a], work.rivals.right[r, a]), 2 * _STEP - 1, 1 - 2 * _STEP)
    best = _merit(chem, given, own, 0, 0, 0, 0, work)
    unit = _FLAT * (abs(best) + 1e-300)
    for a in range(len(stakes)):
        for b in range(a + 1):
            along = _merit(chem, given, own, a, 1, b, 1, work) + _merit(chem, given, own, a, -1, b, -1, work)
            across = _merit(chem, given, own, a, 1, b, -1, work) + _merit(chem, given, own, a, -1, b, 1, work)
            curvature[a, b] = (across - along) / (4 * unit)
        slope = _slope(chem, given, own, a, work)
        for d in range(len(chem.draws)):
            stakes[a, d] = (_slope(chem, given, own + 1 + d, a, work) - slope) / (_NUDGE * unit)
    solve_step(curvature, 0.0, work.recipe[0], factor, work.recipe[1])  # for its Cholesky factor
    for a in range(len(stakes)):
        for d in range(len(chem.draws)):
            for b in range(a):
                stakes[a, d] -= factor[a, b] * stakes[b, d]
            stakes[a, d] /= factor[a, a]


def _slope(chem: Chemistry, given: Any, row: int, a: int, work: Regret) -> float:
    return (_merit(chem, given, row, a, 1, a, 0, work) - _merit(chem, given, row, a, -1, a, 0, work)) / 2


@out_of_line
def _merit(chem: Chemistry, given: Any, row: int, a: int, a_steps: int, b: int, b_steps: int, work: Regret) -> float:
    """Of the rival's recipe with two of its numbers moved, for one row of the hidden values."""
    moved = work.recipe[1]
    copy_rows(work.recipe[0], moved)
    moved[a] += a_steps * _STEP
    moved[b] += b_steps * _STEP
    recipe = build(chem.Answer, field_at, (chem.answers, moved))
    return float(chem.merit(recipe, load(chem.Hidden, work.hidden, row), given))
