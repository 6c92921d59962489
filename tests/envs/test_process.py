"""The process laboratory against SciPy, on the SnAr of Hone et al. (React. Chem. Eng. 2, 103, 2017)."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import differential_evolution

from chemlab_gym import EpisodeError, Lab, get_family
from chemlab_gym.agents import AGENTS
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of
from chemlab_gym.options import Options

# At 90 C in L/(mol s), and kJ/mol, as coded in Summit.
PUBLISHED = {"product": (0.579, 33.3), "isomer": (0.0270, 35.3), "bis": (0.00865, 38.9), "isomer_bis": (0.0163, 44.8)}
SNAR = {"k_tar": 0, "ea_tar": 50, "k_fragments": 0, "ea_fragments": 50}
for step, (k, ea) in PUBLISHED.items():
    SNAR |= {f"k_{step}": 60 * k, f"ea_{step}": ea}


def held(hidden, state, celsius, minutes):
    """The concentrations of A, B, P, the isomer and bis."""
    factor = (1 / 363.15 - 1 / (celsius + 273.15)) / 8.314462618e-3
    k = [hidden[f"k_{step}"] * np.exp(hidden[f"ea_{step}"] * factor) for step in (*PUBLISHED, "tar", "fragments")]

    def slopes(time, c):
        a, b, p, isomer, _ = c
        r = k[0] * a * b, k[1] * a * b, k[2] * p * b, k[3] * isomer * b
        return -r[0] - r[1], -sum(r) - 2 * k[4] * b * b, r[0] - r[2] - k[5] * p, r[1] - r[3], r[2] + r[3]

    return solve_ivp(slopes, (0, minutes), state, "LSODA", rtol=1e-7, atol=1e-10).y[:, -1]


def merit(hidden, a_M, celsius, minutes, equivalents, first_share, dose_at):
    state = held(hidden, [a_M, first_share * equivalents * a_M, 0, 0, 0], celsius, dose_at * minutes)
    state[1] += (1 - first_share) * equivalents * a_M
    return held(hidden, state, celsius, (1 - dose_at) * minutes)[2] / a_M / (1 + 0.15 * equivalents + minutes / 600)


@pytest.mark.parametrize(
    ("a_M", "equivalents", "celsius", "minutes"), [(0.1, 1, 30, 0.5), (0.5, 5, 120, 2), (0.3, 2, 90, 1)]
)
def test_snar_across_its_published_bounds(a_M, equivalents, celsius, minutes):
    lab = Lab("process", 0, hidden=SNAR, given={"a_M": a_M}, noise=0)
    lab.charge(b_equivalents=equivalents)
    lab.heat(temperature_C=celsius, time_min=minutes)
    expected = held(SNAR, [a_M, equivalents * a_M, 0, 0, 0], celsius, minutes)[[0, 2, 3, 4]] / a_M
    assert list(lab.sample()["share"].values()) == pytest.approx(expected, abs=5e-4)


def test_the_flask_remembers_until_it_is_charged_again():
    lab = Lab("process", 3, noise=0, budget=100)
    with pytest.raises(EpisodeError, match="something in the flask"):
        lab.sample()
    lab.charge(b_equivalents=0.7)
    lab.heat(temperature_C=60, time_min=30)
    lab.sample()
    lab.dose(more_equivalents=1.5)
    lab.heat(temperature_C=95, time_min=12)
    shares = lab.sample()["share"]
    assert lab.bench == pytest.approx({"volume_mL": 6, "batch_min": 42, "room_equivalents": 3.8})
    assert lab.remaining == pytest.approx(100 - 6 - 1.5 - 3 - 1 - 1.2 - 3)
    lab.charge(b_equivalents=1)
    assert lab.sample()["share"] == {"A": 1, "P": 0, "isomer": 0, "bis": 0}
    a_M, truth = lab.given["a_M"], lab.submit().truth
    state = held(truth, [a_M, 0.7 * a_M, 0, 0, 0], 60, 30) + np.array([0, 1.5 * a_M, 0, 0, 0])
    assert list(shares.values()) == pytest.approx(held(truth, state, 95, 12)[[0, 2, 3, 4]] / a_M, abs=5e-4)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_scipy_finds_no_better_recipe(seed):
    result = Lab("process", seed).submit()
    task, limits = (result.truth, result.given["a_M"]), list(get_family("process").answer_limits.values())
    found = differential_evolution(lambda recipe: -merit(*task, *recipe), limits, maxiter=15, popsize=6, seed=0)
    assert -found.fun < 1.01 * merit(*task, *result.solution.values())


def test_best_recipes_lie_inside_the_limits_and_far_apart():
    batch = Batch(get_family("process"), 200, Options(split="eval"))
    batch.begin(0, np.arange(200))
    best = batch.right_answers()
    assert (np.abs(positions_of(batch.family, "answers", best)) < 0.98).all(axis=1).mean() > 0.9
    assert np.ptp(np.percentile(best[:, 0], [10, 90])) > 50


@pytest.mark.slow
def test_the_reference_plans_well():
    batch = first_tasks(get_family("process"), "eval", 40)
    AGENTS["reference"](batch)
    assert batch.grades[:, 0].mean() > 0.65
