"""What an answer earns on average over a posterior."""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.particles import Cloud, pick_evenly
from chemlab_gym.bayes.inference.prior import draw_admitted
from chemlab_gym.bayes.kernels import Model, run
from chemlab_gym.bayes.likelihood import hidden_of
from chemlab_gym.bayes.shifts import Shifts
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import derive, uniform
from chemlab_gym.engine.jit.intrinsics import build, load
from chemlab_gym.engine.jit.pointers import Row, Table, per_family
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.engine.reward import graded, right_answer, shaped
from chemlab_gym.engine.steps import tamed

_PICKS = 256
_RECIPE_PICKS = 16  # each takes a search for its best recipe


class _Sample(NamedTuple):
    keys: Any  # (n,): of each slot's random numbers
    picks: Any  # (sample,)
    position: Floats  # (draws,), scratch
    is_shaped: bool


def expected_rewards(
    family: Family,
    evidence: Evidence,
    cloud: Cloud,
    answers: Floats,
    keys: Any,
    reward: str = "score",
    shifts: Shifts = (),
) -> Floats:
    sample = _Sample(
        np.array(keys, np.uint64),
        np.empty(_RECIPE_PICKS if family.recipe else _PICKS, np.int64),
        np.empty(len(family.draws)),
        reward == "shaped",
    )
    rewards = np.zeros(len(answers))
    run(family, _average, evidence, cloud, np.ascontiguousarray(answers, float), sample, rewards, shifts=shifts)
    return rewards


def _average(model: Model, evidence: Evidence, cloud: Cloud, answers: Any, sample: _Sample, rewards: Any) -> None:
    """Grade each slot's answer as if each of a sample of its particles were the truth, and write the mean.

    Before any reading all slots have the same particles, whose error would not average out, so the prior is drawn anew.
    """
    picks, position = sample.picks, sample.position
    for i in range(len(rewards)):
        if math.isnan(answers[i, 0]):
            continue
        given, readings = evidence.given[i], evidence.readings[i, : cloud.seen[i]]
        key, sharpness, reward = derive(sample.keys[i], 0), 1 / evidence.tolerance[i], 0.0
        pick_evenly(cloud.weights[i], uniform(key), picks)
        for pick in range(len(picks)):
            for d in range(len(position)):
                position[d] = cloud.positions[i, d, picks[pick]]
            if not len(readings):
                draw_admitted(model, given, derive(key, pick), position)
            if pick == 0 or picks[pick] != picks[pick - 1] or not len(readings):
                reward = _reward(
                    model, model.limits, position, given, readings, answers[i], sharpness, sample.is_shaped
                )
            rewards[i] += reward / len(picks)


@per_family
def _reward(
    chem: Chemistry,
    limits: Table,
    position: Row,
    numbers: Row,
    readings: Table,
    stated: Row,
    sharpness: float,
    is_shaped: bool,
) -> float:
    given, answer = load(chem.Given, numbers), build(chem.Answer, tamed, (stated,))
    hidden = hidden_of(chem, limits, position, given)
    right = right_answer(chem, hidden, given) if chem.compares_answers else answer
    marks, shaped_marks, _ = chem.verdict(answer, hidden, given, right, sharpness)
    leverage = chem.leverage_credit(chem, answer, hidden, given, readings)
    return shaped(chem, shaped_marks, leverage) if is_shaped else graded(chem, marks, leverage)[0]
