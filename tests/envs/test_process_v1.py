"""The process against SciPy, and the scale on which a recipe is scored."""

import copy
import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from chemlab_gym import Lab
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.engine.conversions import positions_of
from chemlab_gym.envs.process_v1 import PROCESS
from chemlab_gym.evaluation import evaluate

SPECIES = ["A", "B", "P", "isomer", "heavies", "fragments", "tar"]


def molecules(side):
    return [term.split()[-1] for term in side.split(" + ") for _ in range(2 if term.startswith("2") else 1)]


def laws(truth, celsius):
    """The constant, the reactants and the change of each step, the wanted one first."""
    warmth = (1 / (truth["working_C"] + 273.15) - 1 / (celsius + 273.15)) / 8.314462618e-3
    for name in ("route", "isomer", "heavies", "tar", "fragments"):
        if truth[name] != "none":
            used, made = map(molecules, truth[name].split(" -> "))
            k = (
                0.05
                * truth.get(f"{name}_ratio", 1)
                * math.exp((truth["ea_kj_mol"] + truth.get(f"{name}_gap", 0)) * warmth)
            )
            yield k, list(map(SPECIES.index, used)), np.array([made.count(one) - used.count(one) for one in SPECIES])


def course(truth, celsius, start, times, feed=0.0):
    steps = list(laws(truth, celsius))

    def slopes(time, y):
        return sum(k * y[used].prod() * change for k, used, change in steps) + feed * np.eye(len(y))[1]

    return solve_ivp(slopes, (0, times[-1]), start, "LSODA", times, rtol=1e-8, atol=1e-11).y.T


def merit(truth, given, temperature_C, time_min, b_equivalents, first_share, feed_share):
    feed_min, start = feed_share * time_min, np.array([1, first_share * b_equivalents, 0, 0, 0, 0, 0])
    fed = course(
        truth, temperature_C, start, feed_min * np.array([0.2, 0.5, 1]), (1 - first_share) * b_equivalents / feed_min
    )
    end = course(truth, temperature_C, fed[-1], [time_min - feed_min + 1e-9])[0]
    k, used, _ = next(laws(truth, temperature_C))
    watts = max(k * state[used].prod() for state in (start, *fed)) / 60 * 0.25 * given["heat_kj_mol"] * 1e3
    return end[2] / (1 + given["b_price"] * b_equivalents + 0.1 * (time_min / 60 + 1) * math.hypot(1, watts / 20))


@pytest.mark.parametrize("seed", range(12))
def test_the_flask_and_the_plant_follow_scipy(seed):
    lab = Lab(PROCESS, seed, noise=0)
    ended = copy.deepcopy(lab).submit()
    truth, best, celsius = ended.truth, ended.solution, ended.truth["working_C"]
    lab.charge(b_equivalents=0.7)
    lab.heat(temperature_C=celsius, time_min=30)
    lab.dose(more_equivalents=1.5)
    lab.heat(temperature_C=celsius + 10, time_min=12)
    state = course(truth, celsius, [1, 0.7, 0, 0, 0, 0, 0], [30])[0] + 1.5 * np.eye(7)[1]
    state = course(truth, celsius + 10, state, [12])[0]
    assert list(lab.sample()["share"].values()) == pytest.approx(state[[0, 2, 3, 4]], abs=1e-3)
    assert lab.assay()["b_left"] == pytest.approx(state[1], abs=2e-3)
    recipe = best | {"temperature_C": best["temperature_C"] - 4, "first_share": 0.6}
    regret = 1 - merit(truth, lab.given, **recipe) / merit(truth, lab.given, **best)
    assert lab.submit(**recipe).errors["recipe"] * 0.02 == pytest.approx(regret, abs=1e-3)


@pytest.fixture(scope="module")
def tasks():
    return first_tasks(PROCESS, "train", 200)


def test_the_best_recipe_as_a_notebook_would_round_it_still_earns_nine_tenths(tasks):
    """To 5 C, to two figures of the time, and to tenths."""
    celsius, minutes, *others = tasks.right_answers().T
    rounded = np.c_[5 * np.round(celsius / 5), [float(f"{time:.2g}") for time in minutes], np.round(others, 1).T]
    assert tasks.grades_for(rounded.clip(*np.transpose([*tasks.family.answer_limits.values()])))[:, 0].mean() > 0.9


def test_best_recipes_lie_within_the_limits_and_feed_b_to_spare_the_cooling(tasks):
    best = tasks.right_answers()
    assert (np.abs(positions_of(tasks.family, "answers", best))[:, :3] < 0.98).all(axis=1).mean() > 0.9
    assert np.ptp(np.percentile(best[:, 0], [10, 90])) > 100
    all_at_once = np.c_[best[:, :3], np.ones(len(best)), best[:, 4]]
    assert np.median(tasks.grades_for(all_at_once)[:, 0]) < 0.1


def test_a_regret_of_2_and_of_5_percent_still_shows(tasks):
    best, regrets, rewards = tasks.right_answers(), [], []
    for colder in (1, 2, 4, 8):
        grades = tasks.grades_for(best - np.eye(5)[0] * colder)
        regrets += list(0.02 * grades[:, -1])
        rewards += list(grades[:, 0])
    order = np.argsort(regrets)
    assert (np.interp([0.02, 0.05], np.array(regrets)[order], np.array(rewards)[order]) > [0.35, 0.1]).all()


def test_an_evaluation_gives_the_regret_beside_the_reward():
    blind, oracle = evaluate(PROCESS, ["blind", "oracle"], 1, reference=False)
    assert oracle["regret"] == 0
    assert blind["reward"] == pytest.approx(1 / (1 + (blind["regret"] / 0.02) ** 2))
