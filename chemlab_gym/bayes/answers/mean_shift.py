"""The answer of highest expected accuracy under a posterior, where that is a bell about the hidden values."""

import math
from typing import Any

import numpy as np

from chemlab_gym.bayes.answers.sample import score, solve
from chemlab_gym.bayes.inference.particles import Cloud, Work
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import fill_hidden
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.jit.sums import dot, total_of
from chemlab_gym.engine.ledger import Evidence
from chemlab_gym.engine.scales import CHOICE
from chemlab_gym.scoring import clip


def best_answers(
    model: Model, evidence: Evidence, cloud: Cloud, work: Work, unread: Any, tries: int, answers: Any, expected: Any
) -> None:
    """Try the posterior mean, then particles, then a climb from the best; write each slot's answer and its promise.

    `unread` (answers, particles) stands for the particles' right answers, which such a score does not read.
    """
    estimate, best, credit, best_credit = work.mean, work.factor[0], work.rows[0], work.rows[1]
    for i in range(len(cloud.seen)):
        given, readings = evidence.given[i], evidence.readings[i, : cloud.seen[i]]
        positions, weights = cloud.positions[i], cloud.weights[i]
        expected[i] = math.nan
        _centre(model, positions, weights, best, work.rows[2])
        if tries:
            fill_hidden(model, positions, given, work.hidden)
        for attempt in range(tries):
            if attempt == 0:
                copy_rows(best, estimate)
            elif attempt >= tries - 2:
                _centre(model, positions, best_credit, estimate, work.rows[2])
            else:
                p = _quantile(weights, (attempt - 0.5) / (tries - 3))
                for d in range(len(estimate)):
                    estimate[d] = positions[d, p]
            solve(model, estimate, given, readings, False, answers[i])
            score(model, answers[i], given, 1 / evidence.tolerance[i], work.hidden, unread, 0, credit)
            for p in range(len(weights)):
                credit[p] = weights[p] * (credit[p] + 1e-30)
            total = total_of(credit)
            if not total <= expected[i]:
                expected[i] = total
                copy_rows(estimate, best)
                copy_rows(credit, best_credit)
        solve(model, best, given, readings, True, answers[i])


def _quantile(weights: Any, share: float) -> int:
    for p in range(len(weights)):
        share -= weights[p]
        if share <= 0:
            return p
    return len(weights) - 1


@out_of_line
def _centre(model: Model, positions: Any, weights: Any, centre: Any, chosen: Any) -> None:
    """The weighted mean; for a choice, the option with the most weight."""
    for d in range(len(centre)):
        scale, most = model.draws[d], 0.0
        if scale.axis != CHOICE:
            centre[d] = dot(weights, positions[d]) / total_of(weights)
            continue
        middle, reach, last = scale.middle, scale.reach, scale.high
        for option in range(int(last) + 1):
            for p in range(len(weights)):
                chosen[p] = clip(np.floor(middle + reach * positions[d, p] + 0.5), 0.0, last) == option
            mass = dot(weights, chosen)
            if mass > most:
                most, centre[d] = mass, (option - middle) * scale.per_reach
