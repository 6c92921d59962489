"""What an answer earns on average over a posterior."""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.particles import Cloud, pick_evenly
from chemlab_gym.bayes.likelihood import hidden_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import derive, uniform
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import build, load
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.engine.reward import graded, right_answer, shaped
from chemlab_gym.engine.steps import tamed
from chemlab_gym.engine.tasks import draw_hidden, no_pins

_PICKS = 256
_RECIPE_PICKS = 16  # each takes a search for its best recipe


class _Sample(NamedTuple):
    keys: Any  # (n,): of each slot's random numbers
    picks: Any  # (sample,)
    no_pins: Floats
    is_shaped: bool


def expected_rewards(
    family: Family, evidence: Evidence, cloud: Cloud, answers: Floats, keys: Any, reward: str = "score"
) -> Floats:
    sample = _Sample(
        np.array(keys, np.uint64),
        np.empty(_RECIPE_PICKS if family.recipe else _PICKS, np.int64),
        no_pins(family),
        reward == "shaped",
    )
    rewards = np.zeros(len(answers))
    kernel(family, _average)(evidence, cloud, np.ascontiguousarray(answers, float), sample, rewards)
    return rewards


def _average(chem: Chemistry, evidence: Evidence, cloud: Cloud, answers: Any, sample: _Sample, rewards: Any) -> None:
    """Grade each slot's answer as if each of a sample of its particles were the truth, and write the mean.

    Before any reading all slots have the same particles, whose error would not average out, so the prior is drawn anew.
    """
    picks = sample.picks
    for i in range(len(rewards)):
        if math.isnan(answers[i, 0]):
            continue
        given, readings = load(chem.Given, evidence.given[i]), evidence.readings[i, : cloud.seen[i]]
        answer, key, reward = build(chem.Answer, tamed, (answers[i],)), derive(sample.keys[i], 0), 0.0
        pick_evenly(cloud.weights[i], uniform(key), picks)
        for pick in range(len(picks)):
            if pick == 0 or picks[pick] != picks[pick - 1] or not len(readings):
                if len(readings):
                    hidden = hidden_of(chem, cloud.positions[i, :, picks[pick]], given)
                else:
                    hidden = draw_hidden(chem, derive(key, pick), given, sample.no_pins, False)
                right = right_answer(chem, hidden, given) if chem.compares_answers else answer
                marks, shaped_marks, _ = chem.verdict(answer, hidden, given, right, 1 / evidence.tolerance[i])
                leverage = chem.leverage_credit(chem, answer, hidden, given, readings)
                reward = shaped(chem, shaped_marks, leverage) if sample.is_shaped else graded(chem, marks, leverage)[0]
            rewards[i] += reward / len(picks)
