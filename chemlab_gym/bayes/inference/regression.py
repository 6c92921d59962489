"""Which few candidates explain a linear model best? The search drops some members, and adds the best in their place.

A set is scored by its marginal likelihood, up to a constant. All that this takes is the candidates' inner products.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.particles import highest
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.ledger import Floats


class Regression(NamedTuple):
    gram: Floats  # (candidates, candidates), with the prior's precision on its diagonal
    pulls: Floats  # (candidates,): inner products with what is to be explained, and the prior's pull
    odds: Floats  # (candidates,): what each adds to the score merely by being a member
    members: Any  # (most,)
    amounts: Floats  # (most,)
    factor: Floats  # (most, most): Cholesky's, of the members' part of `gram`
    shared: Floats  # (most, candidates), scratch
    rows: Floats  # (4, candidates), scratch; the first is 0 for each candidate that may be added, else minus infinity


def regression_for(candidates: int, most: int) -> Regression:
    return Regression(
        np.empty((candidates, candidates)),
        np.empty(candidates),
        np.empty(candidates),
        np.empty(most, np.int64),
        np.empty(most),
        np.empty((most, most)),
        np.empty((most, candidates)),
        np.empty((4, candidates)),
    )


@out_of_line
def solve_members(work: Regression, size: int) -> float:
    """Turn the members' pulls in `amounts` into their amounts. Gives the score."""
    members, amounts, factor, score = work.members, work.amounts, work.factor, math.lgamma(size + 1)
    for j in range(size):
        for k in range(j + 1):
            total = work.gram[members[j], members[k]]
            for earlier in range(k):
                total -= factor[j, earlier] * factor[k, earlier]
            factor[j, k] = (
                total / factor[k, k] if k < j else math.sqrt(max(total, 1e-12 * work.gram[members[j], members[j]]))
            )
            amounts[j] = amounts[j] - factor[j, k] * amounts[k] if k < j else amounts[j] / factor[j, j]
        score += 0.5 * amounts[j] ** 2 - math.log(factor[j, j]) + work.odds[members[j]]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            amounts[j] -= factor[k, j] * amounts[k]
        amounts[j] /= factor[j, j]
    return score


def score_of(work: Regression, size: int) -> float:
    for j in range(size):
        work.amounts[j] = work.pulls[work.members[j]]
    return solve_members(work, size)


@out_of_line
def rebuild(work: Regression, size: int, fewest: int, most: int, low: float, high: float, key: Key) -> int:
    """Drop some members for good, add others, and then choose a few again. Gives the size, or -1 if it is too small.

    A candidate is added only if that leaves all amounts from `low` to `high`.
    """
    members, barred = work.members, work.rows[0]
    dropped = min(int(0.7 + 0.7 * size * uniform(derive(key, -1)) ** 2), size)
    again = int(3 * dropped * uniform(derive(key, -2))) if dropped else 1
    for c in range(len(barred)):
        barred[c] = 0.0
    for j in range(size):
        barred[members[j]] = -math.inf
    for turn in range(dropped + again):
        if size:
            j, size = int(uniform(derive(key, -3 - turn)) * size), size - 1
            barred[members[j]] = -math.inf if turn < dropped else 0.0
            members[j] = members[size]
        while turn >= dropped - 1 and size < most:
            added = _best_to_add(work, size, size < fewest, low, high, derive(derive(key, turn), size))
            if added < 0:
                break
            members[size], barred[added], size = added, -math.inf, size + 1
    return size if size >= fewest else -1


def _best_to_add(work: Regression, size: int, must: bool, low: float, high: float, key: Key) -> int:
    """With Gumbel noise, so in proportion to the marginal likelihoods. -1 if none is worth it."""
    barred, stiffness, amount, gain = work.rows[0], work.rows[1], work.rows[2], work.rows[3]
    members, factor, shared, count = work.members, work.factor, work.shared, len(work.pulls)
    score_of(work, size)
    for c in range(count):
        stiffness[c], amount[c] = work.gram[c, c], work.pulls[c]
    for j in range(size):
        own, products, known, per_pivot = shared[j], work.gram[members[j]], work.amounts[j], 1 / factor[j, j]
        for c in range(count):
            own[c], amount[c] = products[c], amount[c] - known * products[c]
        for k in range(j):
            _take(own, factor[j, k], shared[k])
        for c in range(count):
            own[c] *= per_pivot
            stiffness[c] -= own[c] * own[c]
    for c in range(count):
        stiff = max(stiffness[c], 1e-300)
        amount[c] /= stiff
        noise = math.log(uniform(derive(key, c)) + 1e-17)
        gain[c] = 0.5 * (amount[c] ** 2 * stiff - math.log(stiff * noise * noise)) + work.odds[c] + barred[c]
        gain[c] = gain[c] if (low <= amount[c]) & (amount[c] <= high) else -math.inf
    for j in range(size - 1, -1, -1):  # what each candidate would leave of the members' amounts
        own, known, per_pivot = shared[j], work.amounts[j], 1 / factor[j, j]
        for k in range(j + 1, size):
            _take(own, factor[k, j], shared[k])
        for c in range(count):
            own[c] *= per_pivot
            left = known - own[c] * amount[c]
            gain[c] = gain[c] if (low <= left) & (left <= high) else -math.inf
    best = highest(gain)
    return best if gain[best] > (-math.inf if must else -math.log(size + 1)) else -1


def _take(row: Any, times: float, other: Any) -> None:
    for c in range(len(row)):
        row[c] -= times * other[c]
