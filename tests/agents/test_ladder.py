"""The ladder, on 2,000 eval tasks: the reward must pay for good readings and good inference."""

from functools import cache

import numpy as np
import pytest

from chemlab_gym import families
from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options

pytestmark = pytest.mark.slow


CLOSED_FORM = pytest.mark.parametrize("family", [f for f in families().values() if not f.levels], ids=lambda f: f.name)
REASONING = pytest.mark.parametrize("family", [f for f in families().values() if f.levels], ids=lambda f: f.name)
FEW = range(40)  # their episodes are a thousand times as dear; benchmarks/ has their full ladders


@cache
def played(family, agent, split="eval", indices=range(2000), **options):
    batch = Batch(family, len(indices), Options(split=split, **options))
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


@CLOSED_FORM
def test_the_ladder_of_every_family(family):
    assert reward(family, "oracle") >= 0.999
    assert reward(family, "blind") < 0.25
    assert 0.70 < reward(family, "reference") < 0.95
    assert reward(family, "informed") > reward(family, "reference") - 0.01
    assert accuracy(family, "reference") >= accuracy(family, "random") + (0.03 if family.name == "buffer" else 0.10)


@REASONING
def test_the_ladder_of_a_reasoning_laboratory(family):
    assert reward(family, "oracle", "eval", FEW) >= 0.999
    rewards = [reward(family, agent, "eval", FEW) for agent in ("blind", "random", "reference")]
    assert rewards[0] < min(0.2, rewards[1])
    assert rewards[2] > max(0.6, rewards[1] + 0.1)


@REASONING
def test_a_quiet_instrument_costs_a_reasoning_laboratory_nothing(family):
    quiet = played(family, "reference", "eval", FEW, noise=0.01)
    assert quiet.grades[:, 0].mean() > reward(family, "reference", "eval", FEW) - 0.02


def coverage(batch):
    """Of the 90% intervals, those of choices included."""
    belief = Belief(batch.family, batch.size).update(batch.evidence())
    assert not belief.unexplained.any()
    ranks = belief.ranks(batch.hidden)
    return dict(zip(batch.family.hidden, (np.abs(ranks - 0.5) < 0.45).mean(axis=0), strict=True))


@CLOSED_FORM
def test_intervals_and_choices_are_calibrated(family):
    for name, share in coverage(played(family, "reference")).items():
        assert 0.88 <= share <= 0.92, name


@CLOSED_FORM
def test_a_better_instrument_never_costs_reward(family):
    batches = {noise: played(family, "reference", "eval", range(600), noise=noise) for noise in (1, 0.03, 0.001, 0)}
    rewards = np.array([batch.grades[:, 0].mean() for batch in batches.values()])
    assert (rewards > np.maximum.accumulate(rewards) - 0.02).all(), rewards
    for noise in (0.03, 0.001):
        for name, share in coverage(batches[noise]).items():
            assert 0.85 <= share <= 0.95, (noise, name)


@CLOSED_FORM
def test_ten_times_the_budget_earns_nearly_all(family):
    """A rare task stays a toss-up at any budget, so there must be enough that one cannot decide."""
    assert played(family, "reference", "eval", range(120), budget=10 * family.budget).grades[:, 0].mean() > 0.95


@pytest.mark.parametrize("agent", ["random", "reference", "informed"])
def test_an_episode_does_not_depend_on_its_batch(family, agent):
    alone = played(family, agent, "eval", range(7, 8))
    assert alone.grades[0].tolist() == played(family, agent, "eval", range(9)).grades[7].tolist()
