"""A few particles of a posterior, each with its right answer: what decisions are tried against.

They serve families whose model or score is too slow, or too far from a bell about one point, for the whole cloud.
"""

from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.cloud import Cloud, hidden_of, pick_evenly
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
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
    pick_evenly(cloud.weights[i], 0.5, rivals.picks)
    for r in range(len(rivals.picks)):
        hidden = hidden_of(chem, cloud.positions[i, :, rivals.picks[r]], given)
        store(rivals.hidden, hidden, r)
        if r and rivals.picks[r] == rivals.picks[r - 1]:
            store(rivals.right, load(chem.Answer, rivals.right, r - 1), r)
        else:
            store(rivals.right, right_answer(chem, hidden, given), r)


def accuracy_against(chem: Chemistry, answer: Any, given: Any, rivals: Rivals, r: int, sharpness: float) -> float:
    """What an answer would score if this rival were the truth."""
    hidden, right = load(chem.Hidden, rivals.hidden, r), load(chem.Answer, rivals.right, r)
    return accuracy_of(chem, chem.scores(answer, hidden, given, right, sharpness))
