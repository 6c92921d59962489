"""A few particles of a posterior, each with its right answer: what decisions are tried against.

They serve families whose model or score is too slow, or too far from a bell about one point, for the whole cloud.
"""

from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.cloud import Cloud, hidden_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry, out_of_line
from chemlab_gym.engine.draws import derive, uniform
from chemlab_gym.engine.jit.intrinsics import load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.reward import accuracy_of, right_answer


class Rivals(NamedTuple):
    picks: Any  # (rivals,): their numbers in the cloud
    hidden: Floats  # (rivals, hidden)
    right: Floats  # (rivals, answers)


def rivals_for(family: Family, count: int) -> Rivals:
    return Rivals(
        np.empty(count, np.int64), np.empty((count, len(family.hidden))), np.empty((count, len(family.answers)))
    )


def pick_rivals(chem: Chemistry, given: Any, cloud: Cloud, i: int, rivals: Rivals) -> None:
    """One from each equal share of the weight. Even steps would keep time with the prior's lattice, and pick alike."""
    weights, p = cloud.weights[i], 0
    reached = weights[0]
    for r in range(len(rivals.picks)):
        while reached < (r + uniform(derive(np.uint64(0), r))) / len(rivals.picks) and p < len(weights) - 1:
            p += 1
            reached += weights[p]
        rivals.picks[r] = p
    _solve(chem, given, cloud.positions[i], rivals)


def pick_rivals_along(chem: Chemistry, given: Any, cloud: Cloud, i: int, draw: int, rivals: Rivals) -> None:
    """At even quantiles of one draw, which a few picks at random would cover badly."""
    weights, values, count = cloud.weights[i], cloud.positions[i, draw], len(rivals.picks)
    for p in range(len(weights)):
        below = 0.0
        for q in range(len(weights)):
            below += weights[q] if (values[q], q) < (values[p], p) else 0.0
        for r in range(count):
            if below <= (r + 0.5) / count < below + weights[p] * (1 + 1e-9):
                rivals.picks[r] = p
    _solve(chem, given, cloud.positions[i], rivals)


@out_of_line
def _solve(chem: Chemistry, given: Any, positions: Any, rivals: Rivals) -> None:
    for r in range(len(rivals.picks)):
        hidden = hidden_of(chem, positions[:, rivals.picks[r]], given)
        store(rivals.hidden, hidden, r)
        if r and rivals.picks[r] == rivals.picks[r - 1]:
            store(rivals.right, load(chem.Answer, rivals.right, r - 1), r)
        else:
            store(rivals.right, right_answer(chem, hidden, given), r)


def accuracy_against(chem: Chemistry, answer: Any, given: Any, rivals: Rivals, r: int, sharpness: float) -> float:
    """What an answer would score if this rival were the truth."""
    hidden, right = load(chem.Hidden, rivals.hidden, r), load(chem.Answer, rivals.right, r)
    return accuracy_of(chem, chem.scores(answer, hidden, given, right, sharpness))
