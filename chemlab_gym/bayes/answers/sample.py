"""A few particles of a posterior, each with its right answer: what decisions are tried against.

They serve families whose model or score is too slow, or too far from a bell about one point, for the whole cloud.
"""

from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.particles import Cloud, gather
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import column_of, fill_hidden, hidden_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry, out_of_line
from chemlab_gym.engine.design import any_follow_up
from chemlab_gym.engine.draws import derive, uniform
from chemlab_gym.engine.jit.intrinsics import load, store
from chemlab_gym.engine.jit.pointers import Column, Row, Table, per_family
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.reward import accuracy_of


class Sample(NamedTuple):
    picks: Any  # (particles,): their numbers in the cloud
    positions: Floats  # (draws, particles)
    hidden: Floats  # (hidden, particles)
    right: Floats  # (answers, particles)
    scores: Floats  # (particles,), scratch


def sample_for(family: Family, count: int) -> Sample:
    tables = (np.empty((len(fields), count)) for fields in (family.draws, family.hidden, family.answers))
    return Sample._make((np.empty(count, np.int64), *tables, np.empty(count)))


def pick_sample(model: Model, given: Any, cloud: Cloud, i: int, sample: Sample) -> None:
    """One from each equal share of the weight. Even steps would keep time with the prior's lattice, and pick alike."""
    weights, p = cloud.weights[i], 0
    reached = weights[0]
    for r in range(len(sample.picks)):
        while reached < (r + uniform(derive(np.uint64(0), r))) / len(sample.picks) and p < len(weights) - 1:
            p += 1
            reached += weights[p]
        sample.picks[r] = p
    solve_picks(model, given, cloud.positions[i], sample)


def pick_sample_along(model: Model, given: Any, cloud: Cloud, i: int, draw: int, sample: Sample) -> None:
    """At even quantiles of one draw, which a few picks at random would cover badly."""
    weights, values, count = cloud.weights[i], cloud.positions[i, draw], len(sample.picks)
    for p in range(len(weights)):
        below = 0.0
        for q in range(len(weights)):
            below += weights[q] if (values[q], q) < (values[p], p) else 0.0
        for r in range(count):
            if below <= (r + 0.5) / count < below + weights[p] * (1 + 1e-9):
                sample.picks[r] = p
    solve_picks(model, given, cloud.positions[i], sample)


@out_of_line
def solve_picks(model: Model, given: Any, positions: Any, sample: Sample) -> None:
    gather(positions, sample.picks, sample.positions)
    fill_hidden(model, sample.positions, given, sample.hidden)
    for r in range(len(sample.picks)):
        if r and sample.picks[r] == sample.picks[r - 1]:
            for column in range(len(sample.right)):
                sample.right[column, r] = sample.right[column, r - 1]
        else:
            solve(model, sample.positions[:, r], given, positions[:0], False, sample.right[:, r])


def accuracy_against(model: Model, answer: Any, given: Any, sample: Sample, r: int, sharpness: float) -> float:
    """What an answer would score if this particle were the truth."""
    score(model, answer, given, sharpness, sample.hidden, sample.right, r, sample.scores[:1])
    return float(sample.scores[0])


def solve(model: Model, position: Any, given: Any, readings: Any, is_final: bool, answer: Any) -> None:
    """Write a particle's right answer. Only a final one proposes the reading that would best follow `readings`."""
    _solve(model, model.limits, position, given, readings, is_final, answer)


@per_family
def _solve(
    chem: Chemistry, limits: Table, position: Column, numbers: Row, readings: Table, is_final: bool, answer: Column
) -> None:
    given = load(chem.Given, numbers)
    hidden = hidden_of(chem, limits, position, given)
    if is_final:
        follow_up = chem.best_follow_up(chem, hidden, given, readings)
    else:
        follow_up = any_follow_up(chem, hidden, given, readings)
    store(answer, chem.right_answer(chem, hidden, given, follow_up))


@per_family
def score(
    chem: Chemistry, answer: Column, numbers: Row, sharpness: float, hidden: Table, right: Table, first: int, out: Row
) -> None:
    """Write the accuracy of an answer if each of the particles from `first` on were the truth."""
    own, given = load(chem.Answer, answer), load(chem.Given, numbers)
    for place in range(len(out)):
        p = max(first, 0) + place  # an index that might be negative would keep the loop from vectorising
        truth, best = column_of(chem.Hidden, hidden, p), column_of(chem.Answer, right, p)
        out[place] = accuracy_of(chem, chem.scores(own, truth, given, best, sharpness))
