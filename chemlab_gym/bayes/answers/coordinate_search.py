"""The answer that is best for a family's own score, where that is more than a bell about one point."""

from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.answers.sample import Sample, accuracy_against, pick_sample, sample_for, solve
from chemlab_gym.bayes.inference.particles import Cloud
from chemlab_gym.bayes.kernels import Model, as_records
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.engine.jit.compiler import chemistry
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.engine.scales import CHOICE, LOG, position_of, value_at
from chemlab_gym.scoring import clip

_PARTICLES_A_TRY, _PARTICLES_FOR_PROBABILITIES = 4, 16


class Search(NamedTuple):
    """Scratch space."""

    sample: Sample
    scales: Any  # (answers,)
    is_all_accuracy: bool  # whether the score has no other part
    is_probability: Any  # (answers,)
    trial: Floats  # (answers,)
    steps: Floats  # (answers,)


def search_for(family: Family, tries: int) -> Search:
    is_probability = np.zeros(len(family.answers), bool)
    for name, field in family.answers.declared.items():
        is_probability[family.answers.spans[name]] = isinstance(field, Probabilities)
    count = tries * (_PARTICLES_FOR_PROBABILITIES if is_probability.any() else _PARTICLES_A_TRY)
    scales, is_all_accuracy = as_records(chemistry(family).answers), family.weights[0] == 1
    return Search(
        sample_for(family, count), scales, is_all_accuracy, is_probability, *np.empty((2, len(is_probability)))
    )


def best_answers(
    model: Model, evidence: Evidence, cloud: Cloud, work: Search, tries: int, answers: Any, expected: Any
) -> None:
    """Probabilities are the posterior's own. The rest is the best particle's answer, improved one number at a time."""
    sample, count = work.sample, len(work.sample.picks)
    for i in range(len(cloud.seen)):
        given, best, sharpness = evidence.given[i], answers[i], 1 / evidence.tolerance[i]
        pick_sample(model, given, cloud, i, sample)
        for column in range(len(best)):
            if work.is_probability[column]:
                work.trial[column] = 0.0
                for r in range(count):
                    work.trial[column] += sample.right[column, r] / count
        expected[i], winner = -1.0, 0
        for attempt in range(2 * tries):
            r = (2 * attempt + 1) * count // (4 * tries)
            for column in range(len(best)):
                if not work.is_probability[column]:
                    work.trial[column] = sample.right[column, r]
            mean = _mean_accuracy(model, given, sharpness, work)
            if mean > expected[i]:
                expected[i], winner = mean, r
                copy_rows(work.trial, best)
        expected[i] = _polish(model, given, sharpness, tries // 2, best, expected[i], work)
        if not work.is_all_accuracy:  # only a right answer as a whole is sure to be consistent, and to propose well
            solve(model, sample.positions[:, winner], given, evidence.readings[i, : cloud.seen[i]], True, work.trial)
            for column in range(len(best)):
                if not work.is_probability[column]:
                    best[column] = work.trial[column]


def _mean_accuracy(model: Model, given: Any, sharpness: float, work: Search) -> float:
    picks, accuracy, total = work.sample.picks, 0.0, 0.0
    for r in range(len(picks)):
        if r == 0 or picks[r] != picks[r - 1]:
            accuracy = accuracy_against(model, work.trial, given, work.sample, r, sharpness)
        total += accuracy
    return total / len(picks)


def _polish(model: Model, given: Any, sharpness: float, rounds: int, best: Any, expected: float, work: Search) -> float:
    """A step that gains is doubled, and one that does not is turned and shortened."""
    for column in range(len(best)):
        work.steps[column] = _first_step(column, best[column], work)
    for _ in range(2 * rounds if work.is_all_accuracy else 0):
        for column in range(len(best)):
            scale, step = work.scales[column], work.steps[column]
            if step:
                copy_rows(best, work.trial)
                work.trial[column] = value_at(scale, clip(position_of(scale, best[column]) + step, -1.0, 1.0))
                mean = _mean_accuracy(model, given, sharpness, work)
                work.steps[column] = 1.5 * step if mean > expected else -0.7 * step
                if mean > expected:
                    expected, best[column] = mean, work.trial[column]
    return expected


def _first_step(column: int, value: float, work: Search) -> float:
    """About as far as the nearer particles are from the answer; 0 for a column that is not to be moved."""
    scale, right, nearness = work.scales[column], work.sample.right[column], 0.0
    if work.is_probability[column] or scale.axis == CHOICE or (scale.axis == LOG and value <= 0):
        return 0.0
    for r in range(len(right)):
        nearness += 1 / (abs(position_of(scale, right[r]) - position_of(scale, value)) + 0.01)
    return 0.5 * len(right) / nearness
