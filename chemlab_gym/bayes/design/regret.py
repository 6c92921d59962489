"""A judge of whole plans: how much would still be lost through what the readings leave unknown?

A long plan tells any few particles apart, by one quantity or another, and may still miss the one that is scored. So
around each particle the readings are taken as linear in the continuous draws, and the loss as quadratic. The expected
regret then has a closed form (the criterion of L-optimal design), in which a reading that repeats another gains little,
and one about something that leaves the answer where it is gains nothing. Slopes say nothing of a choice, so where there
is one, the judge of pairs has a say too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.answers.sample import pick_sample, pick_sample_along
from chemlab_gym.bayes.design import pairs
from chemlab_gym.bayes.design.rollout import MEANS, VARIANCES, Rollout, advance, start
from chemlab_gym.bayes.design.stakes import NUDGE, Stakes, in_accuracy, in_merit, nudged, stakes_for
from chemlab_gym.bayes.inference.laplace import solve_step
from chemlab_gym.bayes.inference.particles import Cloud, highest
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import fill_hidden
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import NORMAL_REACH, Choice
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.ledger import Floats

_PARTICLES = 10
_SAY_OF_PAIRS = 0.8  # the share of the loss that telling the particles apart can remove


class Regret(NamedTuple):
    hidden: Floats  # that of the stakes
    stakes: Stakes
    pairs: pairs.Pairs
    say_of_pairs: float
    varied: Any  # the continuous draws
    known: Floats  # (particles, varied, varied): the precision from the prior and the readings so far
    squares: Floats  # (2, varied, varied), scratch
    vector: Floats  # (varied,), scratch
    before: Floats  # (1,): the loss with no further reading


def applies_to(family: Family) -> bool:
    return bool((family.recipe or family.apparatus.state) and _continuous(family) and not subsets(family.draws))


def _continuous(family: Family) -> list[int]:
    return [d for d, quantity in enumerate(family.draws.values()) if not isinstance(quantity, Choice)]


def judge_for(family: Family, breadth: float) -> Regret:
    count, varied = round(_PARTICLES * breadth), _continuous(family)
    stakes, size = stakes_for(family, count, len(varied)), len(varied)
    return Regret(
        stakes.hidden,
        stakes,
        pairs.pairs_for(family, count),
        _SAY_OF_PAIRS if size < len(family.draws) else 0.0,
        np.array(varied),
        np.empty((count, size, size)),
        np.empty((2, size, size)),
        np.empty(size),
        np.empty(1),
    )


def prepare_for_merit(model: Model, *arguments: Any) -> None:
    _prepare(model, in_merit, *arguments)


def prepare_for_accuracy(model: Model, *arguments: Any) -> None:
    _prepare(model, in_accuracy, *arguments)


def _prepare(
    model: Model,
    weigh: Any,
    given: Any,
    readings: Any,
    cloud: Cloud,
    i: int,
    sharpness: float,
    work: Regret,
    rollout: Rollout,
) -> None:
    sample = work.pairs.sample
    pick_sample(model, given, cloud, i, sample)
    _surround(model, given, work)
    weigh(model, given, sample, 0, work.stakes)
    pick_sample_along(model, given, cloud, i, _most_at_stake(model, cloud, i, work), sample)
    _surround(model, given, work)
    for r in range(len(work.known)):
        weigh(model, given, sample, r, work.stakes)
    pairs.weigh(model, given, sharpness, work.pairs)
    start(model, given, readings[:0], work.hidden, rollout)
    for row in range(len(readings)):
        count = advance(model, given, readings[row : row + 1], work.hidden, rollout)
        for r in range(len(work.known)):
            _learn(rollout.predictions[:count], r, work, work.known[r])
    work.before[0] = 1.0
    work.before[0] = loss_left(work, rollout.predictions[:0])


@out_of_line
def loss_left(work: Regret, predictions: Any) -> float:
    """Roots are averaged, since the reward is bounded and one hopeless particle must not decide the plan."""
    loss, precision, stakes = 0.0, work.squares[0], work.stakes.values
    for r in range(len(work.known)):
        copy_rows(work.known[r], precision)
        _learn(predictions, r, work, precision)
        regret = 1e-12
        for stake in range(stakes.shape[1]):
            regret += solve_step(precision, 0.0, stakes[r, stake], work.squares[1], work.vector)
        loss += math.sqrt(regret)
    if work.say_of_pairs:
        loss *= 1 - work.say_of_pairs * (1 - pairs.loss_left(work.pairs, predictions))
    return float(loss / work.before[0])


def _learn(predictions: Any, r: int, work: Regret, precision: Any) -> None:
    slopes = work.vector
    for number in range(len(predictions)):
        means, per_nudge = predictions[number, MEANS], 1 / (NUDGE * math.sqrt(predictions[number, VARIANCES, r]))
        for d in range(len(slopes)):
            slopes[d] = (means[nudged(work.stakes, r, d)] - means[r]) * per_nudge
            for e in range(d + 1):
                precision[d, e] += slopes[d] * slopes[e]


def _most_at_stake(model: Model, cloud: Cloud, i: int, work: Regret) -> int:
    """The draw whose uncertainty alone would cost the first particle most."""
    for d in range(len(work.varied)):
        values, variance, stake = cloud.positions[i, work.varied[d]], 0.0, 0.0
        for p in range(len(values)):
            variance += cloud.weights[i, p] * (values[p] - values[work.pairs.sample.picks[0]]) ** 2
        for a in range(work.stakes.values.shape[1]):
            stake += work.stakes.values[0, a, d] ** 2
        work.vector[d] = stake * variance / _prior_sd(model, work.varied[d]) ** 2
    return int(work.varied[highest(work.vector)])


def _prior_sd(model: Model, draw: int) -> float:
    return 1 / (NORMAL_REACH if model.draws[draw].normal else math.sqrt(3))


@out_of_line
def _surround(model: Model, given: Any, work: Regret) -> None:
    """Write the particles' hidden values, also nudged away from the nearer limit, and the prior's precision."""
    positions, picked = work.stakes.positions, work.pairs.sample.positions
    for r in range(len(work.known)):
        for draw in range(len(picked)):
            positions[draw, r] = picked[draw, r]
            for d in range(len(work.varied)):
                nudge = NUDGE * _prior_sd(model, draw) if draw == work.varied[d] else 0.0
                positions[draw, nudged(work.stakes, r, d)] = picked[draw, r] - math.copysign(nudge, picked[draw, r])
        for d in range(len(work.varied)):
            for e in range(len(work.varied)):
                work.known[r, d, e] = d == e
    fill_hidden(model, positions, given, work.hidden)
