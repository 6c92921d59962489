"""A posterior must not be sure and wrong: not with a precise instrument, and not when the prior is wrong."""

import json

import numpy as np
import pytest

from chemlab_gym import ChemLabError, Lab, get_family, load_tasks
from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes import Belief, Posterior, sample_given, sample_prior
from chemlab_gym.bayes.support import within_prior
from chemlab_gym.engine.batch import Batch
from chemlab_gym.evaluation import evaluate
from chemlab_gym.options import Options


def played(name, agent, tasks, **options):
    batch = Batch(get_family(name), tasks, Options(**options))
    batch.begin(0, np.arange(tasks))
    AGENTS[agent](batch)
    return batch


def outside(value=40):
    return {"hidden": {next(iter(get_family("uvvis").hidden)): value}}


@pytest.mark.parametrize("name", [pytest.param("arrhenius-real", marks=pytest.mark.slow), "enzyme"])
def test_noiseless_readings_earn_everything(name):
    assert played(name, "reference", 40, noise=0).grades[:, 0].mean() > 0.98


def test_many_readings_are_not_all_spent_at_the_end_point():
    assert played("titration", "reference", 30, budget=100).grades[:, 0].mean() > 0.96


def test_one_exact_reading_leaves_a_whole_ridge_open():
    batch = played("arrhenius", "random", 200, noise=0.001, budget=1)
    ranks = Belief(batch.family, batch.size).update(batch.evidence()).ranks(batch.hidden)
    assert (np.abs(ranks - 0.5) < 0.45).mean() > 0.8


def test_a_posterior_refuses_readings_that_its_prior_cannot_explain():
    lab = Lab("uvvis", seed=0, **outside())
    while lab.remaining:
        lab.measure(**Posterior.of(lab).next_reading())
    posterior = Posterior.of(lab)
    assert not posterior.explained
    for call in (posterior.answer, posterior.expected_accuracy, lambda: posterior.interval(*outside()["hidden"])):
        with pytest.raises(ChemLabError, match="nothing within the prior of uvvis explains"):
            call()
    pytest.importorskip("matplotlib")
    assert lab.plot(posterior=True).axes


@pytest.mark.parametrize(
    ("name", "options", "flagged"),
    [
        ("uvvis", outside(), True),
        ("uvvis", outside(20), False),
        ("kinetics-real", {}, False),
        ("kinetics-real", {"hidden": {"amplitude": 1.6}}, True),
    ],
)
def test_a_batch_flags_unexplained_readings_and_not_outliers(name, options, flagged):
    batch = played(name, "reference", 50, **options)
    unexplained = Belief(batch.family, batch.size).update(batch.evidence()).unexplained
    assert unexplained.mean() > 0.8 if flagged else not unexplained.any()


@pytest.mark.parametrize(("value", "is_sound"), [(20, True), (30, True), (30.1, False), (40, False)])
def test_a_pinned_problem_gets_a_sound_baseline_or_none(value, is_sound, tmp_path):
    problem = {"input_params": {"family": "uvvis", "seed": 0, **outside(value)}}
    (path := tmp_path / "tasks.json").write_text(json.dumps({"sample": problem}))
    (row,) = evaluate(agents="random", tasks=load_tasks(path))
    assert [row[name] is not None for name in ("reference", "gap", "achievable")] == [is_sound] * 3


def test_every_draw_lies_within_its_prior_and_a_far_value_does_not(family):
    given = sample_given(family, 200, seed=0)
    hidden = sample_prior(family, given, 1, seed=0)[:, 0]
    assert within_prior(family, hidden, given).all()
    column = next(i for i, quantity in enumerate(family.hidden.values()) if quantity.axis != "choice")
    hidden[:, column] = 1.5 * list(family.hidden.values())[column].high
    assert not within_prior(family, hidden, given).any()


@pytest.mark.parametrize("name", ["arrhenius", "enzyme"])
def test_the_quick_belief_answers_nearly_as_well(name):
    batch = played(name, "random", 600)
    quick = Belief.quick(batch.family, batch.size).update(batch.evidence())
    assert batch.grades_for(quick.answers()[0])[:, 0].mean() > batch.grades[:, 0].mean() - 0.03
    assert (np.abs(quick.ranks(batch.hidden) - 0.5) < 0.45).mean() > 0.84
