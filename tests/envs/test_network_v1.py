"""What is new in this version of the network laboratory. `test_network.py` has the scoring, which both share."""

import copy
import math
import re
from itertools import permutations

import numpy as np
import pytest
from mass_action import change, course, molecules
from scipy.optimize import linprog

from chemlab_gym import EpisodeError, Lab
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.envs.network_v1 import NETWORK

LEVELS = [pytest.param(1, marks=pytest.mark.slow), 2, pytest.param(3, marks=pytest.mark.slow)]


def drawn(level, count, split="eval"):
    batch = first_tasks(NETWORK.at_level(level), split, count)
    tasks = [batch.family.hidden.to_values(row) for row in batch.hidden.tolist()]
    return [{step["reaction"]: step["k_over_pace"] for step in task["steps"]} for task in tasks]


def formula_sets(level):
    facts = NETWORK.at_level(level).given["formulas"].facts
    return [dict(re.findall(r"(\w) is (\w+)", text)) for text in facts]


def backwards(step):
    return " -> ".join(step.split(" -> ")[::-1])


@pytest.mark.parametrize("level", LEVELS)
def test_a_run_goes_on_from_sample_to_sample_as_in_scipy(level):
    names = list(formula_sets(level)[0])
    for seed in range(4):
        lab = Lab(NETWORK, seed, level=level, noise=0)
        ended = copy.deepcopy(lab).submit()
        steps = {step["reaction"]: step["k"] for step in ended.solution["steps"]}
        with pytest.raises(EpisodeError, match="a charged flask"):
            lab.sample(wait_h=1)
        lab.charge(A_M=0.9, B_M=0.4, C_M=0.2)
        waits = np.array([0.3, 1, 4]) / ended.truth["pace_per_h"]
        peaks = [list(lab.sample(wait_h=wait)["concentration_M"].values()) for wait in waits]
        expected = course(steps, names, {"A": 0.9, "B": 0.4, "C": 0.2}, waits.cumsum())
        assert np.array(peaks) == pytest.approx(expected[:, :7], abs=1e-3)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_the_formulas_vary_and_every_candidate_conserves_their_atoms(level):
    sets = formula_sets(level)
    assert len({tuple(formulas.values()) for formulas in sets}) == 25
    for formulas in sets:
        counts = [dict(re.findall(r"([CHO])(\d*)", formula)) for formula in formulas.values()]
        atoms = np.array([[int(one.get(element, 0) or element in one) for element in "CHO"] for one in counts])
        for step in NETWORK.at_level(level).hidden.declared["steps"].candidates:
            assert not (change(step, list(formulas)) @ atoms).any()


@pytest.mark.parametrize("level", LEVELS)
def test_exchanges_are_rare_and_reversible_steps_are_true_to_free_energies(level):
    networks, names = drawn(level, 200), list(formula_sets(level)[0])
    assert np.mean([len(molecules(step)) == 4 for steps in networks for step in steps]) < 0.1
    assert 0.3 < np.mean([any(backwards(step) in steps for step in steps) for steps in networks]) < 0.9
    for steps in networks[:60]:
        limits = [math.log(steps[backwards(s)] / k) + 0.02 if backwards(s) in steps else -7 for s, k in steps.items()]
        changes = [change(step, names) for step in steps]
        assert linprog(np.zeros(len(names)), changes, limits, bounds=(None, None)).success


@pytest.mark.parametrize("level", LEVELS)
def test_no_eval_network_is_a_train_network_with_its_isomers_renamed(level):
    formulas = formula_sets(level)[0]
    orders = [order for order in permutations(formulas) if [formulas[name] for name in order] == [*formulas.values()]]

    def shape(steps):
        return min(sorted(tuple(change(step, order).tolist()) for step in steps) for order in orders)

    train, held = ({tuple(shape(steps)) for steps in drawn(level, 600, split)} for split in ("train", "eval"))
    assert not train & held
    assert len(held) > 100
