"""The network laboratory against SciPy and closed forms, and the fairness of its tasks and its score."""

import copy
import math
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from mass_action import change, course
from scipy.optimize import linprog

from chemlab_gym import Lab, get_family
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.envs.network import EIGHT, FOUR, SIX
from chemlab_gym.options import Options

FORMULAS = {1: FOUR, 2: SIX, 3: EIGHT}
LEVELS = [pytest.param(1, marks=pytest.mark.slow), 2, pytest.param(3, marks=pytest.mark.slow)]
TRUE = {"A -> D": 0.8, "A + B -> C": 2.0, "2 C -> 2 E": 0.5, "2 C -> 2 F": 0.5, "B + D -> E": 1.5}


def candidates(level):
    return get_family("network").at_level(level).hidden.declared["steps"].candidates


def drawn(level, count, split="eval"):
    """Each task's steps, with their constants over the pace."""
    batch = Batch(get_family("network").at_level(level), count, Options(split=split))
    batch.begin(0, np.arange(count))
    tasks = [batch.family.hidden.to_values(row) for row in batch.hidden.tolist()]
    return [{step["reaction"]: step["k_over_pace"] for step in task["steps"]} for task in tasks]


def pinned(steps=TRUE, pace=1.0):
    return Lab("network", 0, hidden={"pace_per_h": pace, "steps": steps}, noise=0)


def graded(steps, pace=1.0):
    return pinned(pace=pace).submit(steps=steps)


@pytest.mark.parametrize(("level", "count"), [(1, 24), (2, 46), (3, 108)])
def test_the_candidates_are_all_steps_that_conserve_atoms(level, count):
    """Counted here from the changes, without the sides that the laboratory pairs up."""
    names = list(FORMULAS[level])
    atoms = np.array(
        [
            [*map(int, re.match(r"C(\d+)H(\d+)", formula).groups()), "O" in formula]
            for formula in FORMULAS[level].values()
        ]
    )
    changes = np.indices((5,) * len(names), np.int8).reshape(len(names), -1).T - 2
    used, made = (np.maximum(sign * changes, 0).sum(axis=1) for sign in (-1, 1))
    balanced = changes[np.isin(used, (1, 2)) & np.isin(made, (1, 2)) & ~(changes @ atoms).any(axis=1)]
    assert sorted(tuple(change(step, names)) for step in candidates(level)) == sorted(map(tuple, balanced))
    assert len(candidates(level)) == count


@pytest.mark.parametrize("level", LEVELS)
def test_readings_follow_scipy(level):
    names, random = list(FORMULAS[level]), np.random.default_rng(level)
    for seed in range(6):
        lab = Lab("network", seed, level=level, noise=0)
        grade = copy.deepcopy(lab).submit()
        steps = {step["reaction"]: step["k"] for step in grade.solution["steps"]}
        for turns in (0.3, 3, 14):
            charge = {name: random.uniform() for name in lab.limits if name != "time_h"}
            time = min(max(turns / grade.truth["pace_per_h"], 0.002), 500)
            peaks = lab.measure(**charge, time_h=time)["concentration_M"]
            expected = course(steps, names, {name[0]: value for name, value in charge.items()}, [time])[0]
            assert list(peaks) == names[:7]
            assert list(peaks.values()) == pytest.approx(expected[:7], abs=1e-3)


def test_a_second_order_step_uses_up_its_reactant_twice_as_fast():
    peaks = pinned(pace=3.0).measure(A_M=0, B_M=0, C_M=0.8, time_h=0.5)["concentration_M"]
    left = 0.8 / (1 + 2 * (1.5 + 1.5) * 0.8 * 0.5)
    assert [peaks[name] for name in "CEF"] == pytest.approx([left, 0.4 - left / 2, 0.4 - left / 2], abs=5e-4)


@pytest.mark.parametrize("level", LEVELS)
def test_each_network_reacts_visibly_runs_downhill_and_shows_every_step(level):
    names, times = list(FORMULAS[level]), [0.2, 1, 5]
    bottles = {name[0]: 1.0 for name in get_family("network").at_level(level).limits if name != "time_h"}
    for steps in drawn(level, 8):
        whole = course(steps, names, bottles, times)[:, :7]
        assert np.abs(whole - [bottles.get(name, 0) for name in names[:7]]).max() > 0.298
        for step in steps:
            assert np.abs(whole - course(steps | {step: 0}, names, bottles, times)[:, :7]).max() > 0.048
        changes = [change(step, names) for step in steps]
        assert linprog(np.zeros(len(names)), changes, -np.ones(len(steps)), bounds=(None, None)).success


@pytest.mark.parametrize("level", LEVELS)
def test_eval_holds_out_whole_structures(level):
    train, held = ({frozenset(s) for s in drawn(level, 2000, split)} for split in ("train", "eval"))
    assert not train & held
    assert len(held) >= 50
    assert set().union(*held) <= set().union(*train)  # no step is new, only their combination


@pytest.mark.slow
def test_level_3_has_over_a_million_networks_and_uses_its_unseen_compound():
    """Among a million equally likely ones, 8,000 draws would hold 32 equal pairs on average."""
    networks = drawn(3, 8000, "train")
    assert sum(math.comb(n, 2) for n in Counter(map(frozenset, networks)).values()) < 16
    assert np.mean(["H" in "".join(steps) for steps in networks]) > 0.8


def test_predictions_are_scored_as_the_rule_says():
    answer, names, times = TRUE | {"A -> D": 1.1, "E -> F": 0.05}, list(SIX), [0.1, 0.5, 2.5]
    starts = dict.fromkeys("ABC", 2.0), dict.fromkeys("ABC", 0.3) | dict.fromkeys("DEF", 1.0)
    true, yours = (np.array([course(steps, names, start, times) for start in starts]) for steps in (TRUE, answer))
    moved = true - np.array([[start.get(name, 0) for name in names] for start in starts])[:, None]
    z = np.linalg.norm(yours - true) / np.linalg.norm(moved) / 0.15
    assert 0.3 < z < 2
    assert graded(answer).parts["predictions"] == pytest.approx(math.exp(-z * z / 2), abs=3e-3)


def test_steps_are_scored_as_the_rule_says():
    weights = [1 - math.exp(-5 * size) for size in (0.8, 1.5 * 2.0, 2.0, 1.5 * 1.5)]
    extra, slower = 1 - math.exp(-5 * 0.1), 1 - math.exp(-5 * 0.6)
    found = sum(weights[1:]) + slower * math.exp(-0.5 * (0.25 / 0.3) ** 2)
    expected = 2 * found / (sum(weights) + sum(weights[1:]) + slower + extra)
    assert graded(TRUE | {"A -> D": 0.6, "E -> F": 0.1}).parts["steps"] == pytest.approx(expected)


def test_networks_with_the_same_equations_earn_alike():
    others = {step: k for step, k in TRUE.items() if not step.startswith("2 C")}
    assert graded(others | {"2 C -> E + F": 1.0}).reward == pytest.approx(1)
    split, joined = graded(others | {"2 C -> 2 E": 0.7, "2 C -> 2 F": 0.7}), graded(others | {"2 C -> E + F": 1.4})
    assert 0.5 < split.reward < 0.95
    assert split.parts == pytest.approx(joined.parts)


def test_a_fast_network_is_judged_as_a_slow_one():
    answer = TRUE | {"A -> D": 1.1}
    assert graded({step: 20 * k for step, k in answer.items()}, 20).parts == pytest.approx(graded(answer).parts)


def test_a_step_too_slow_to_matter_is_not_held_against_an_answer():
    assert graded(TRUE | {"E -> F": 1e-4, "D -> A": 1e-4}).reward > 0.999
    assert pinned(TRUE | {"E -> F": 1e-4}).submit(steps=TRUE).reward > 0.999
    assert graded(TRUE | {"E -> F": 1.0}).reward < 0.6


@pytest.mark.parametrize("k", [0.01, 0.1, 1, 10])
def test_listing_many_steps_earns_little_even_if_they_hold_the_true_ones(k):
    random, rewards = np.random.default_rng(0), []
    for steps in drawn(2, 40):
        wrong = [str(step) for step in random.permutation(candidates(2)) if step not in steps]
        rewards.append(pinned(steps).submit(steps=dict.fromkeys([*steps, *wrong][:12], k)).reward)
    assert 0 < np.mean(rewards) < 0.2
    assert "0 to 12 entries" in graded(dict.fromkeys(candidates(2), k)).error


def test_no_steps_earn_nothing():
    assert not graded([]).error
    assert graded([]).reward < 1e-6


def test_a_step_may_be_spelt_in_any_way_but_must_conserve_atoms():
    spelt = ["A=>D", "B+A → C", "C + C -> 2E", "2C->F+F", "E <- D + B"]
    assert graded([{"reaction": r, "k": k} for r, k in zip(spelt, TRUE.values(), strict=True)]).reward == 1
    assert "the same atoms on both sides" in graded({"A -> B": 1.0}).error


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(candidates(2)), st.floats(5e-324, 1.7e308), max_size=12))
def test_any_valid_answer_has_a_grade(steps):
    grade = graded(steps, 0.03)
    assert not grade.error
    assert 0 <= grade.reward <= 1


@pytest.mark.slow
def test_the_search_explains_readings_that_the_running_posterior_has_lost():
    batch = Batch(get_family("network"), 6, Options(level=3))
    batch.begin(0, np.arange(6))
    for turn in range(6):
        batch.measure(np.tile([1, 0.2 + turn % 2, 1 - turn % 3 / 2, 0.02 * 5**turn], (6, 1)).clip(0, [1, 1, 1, 500]))
    belief = Belief.of(batch)
    assert not belief.unexplained.any()
    assert belief.cloud.log_evidence.sum() > belief.running().cloud.log_evidence.sum()
