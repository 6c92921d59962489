"""The ladder, on 2,000 eval tasks: the reward must pay for good readings and good inference."""

from functools import cache

import numpy as np
import pytest

from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options

pytestmark = pytest.mark.slow


@cache
def played(family, agent, split="eval", indices=range(2000)):
    batch = Batch(family, len(indices), Options(split=split))
    batch.begin(0, indices)
    AGENTS[agent](batch)
    return batch


def reward(*arguments):
    return played(*arguments).grades[:, 0].mean()


def accuracy(*arguments):
    return played(*arguments).grades[:, 1].mean()


def test_the_ladder_of_a_core_family(core_family):
    assert 0.85 < reward(core_family, "reference") < 0.95
    assert reward(core_family, "reference", "challenge") < reward(core_family, "reference") - 0.05
    margins = {"random": 0.03} if core_family.name == "buffer" else {"random": 0.15, "fixed": 0.08}
    for agent, margin in (margins | {"classical": 0}).items():
        assert accuracy(core_family, "reference") >= accuracy(core_family, agent) + margin
    assert accuracy(core_family, "fixed") > accuracy(core_family, "classical")


def test_the_ladder_of_every_family(family):
    assert reward(family, "oracle") >= 0.999
    assert reward(family, "blind") < 0.25
    assert 0.70 < reward(family, "reference") < 0.95
    assert accuracy(family, "reference") >= accuracy(family, "random") + (0.03 if family.name == "buffer" else 0.10)


def test_intervals_are_calibrated(family):
    batch = played(family, "reference")
    ranks = Belief(family, 2000).update(batch.evidence()).ranks(batch.hidden)
    for (name, quantity), share in zip(family.hidden.items(), (np.abs(ranks - 0.5) < 0.45).mean(axis=0), strict=True):
        assert quantity.axis == "choice" or 0.88 <= share <= 0.92, name


@pytest.mark.parametrize("agent", ["random", "reference"])
def test_an_episode_does_not_depend_on_its_batch(family, agent):
    alone = played(family, agent, "eval", range(7, 8))
    assert alone.grades[0].tolist() == played(family, agent).grades[7].tolist()
