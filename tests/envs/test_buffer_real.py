"""The realistic buffer against `solution_ph`, with each salt's ions spelled out here."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given as for_any, settings, strategies as st

from chemlab_gym import Lab, get_family, grade, solution_ph
from chemlab_gym.bayes import sample_given, sample_prior
from chemlab_gym.chemistry.equilibria import BUFFER_INDEX, buffer_ph, buffer_system
from chemlab_gym.envs.buffer_real import STEPS

AMINES = ("imidazole", "triethanolamine", "tris")


def contents(name, acid_M, base_M):
    if name == "phosphate":
        return {name: acid_M + base_M, "Na": acid_M + 2 * base_M}
    return {name: acid_M + base_M} | ({"Cl": acid_M} if name in AMINES else {"Na": base_M})


def true_ph(given, truth, acid_mL, base_mL, total_mL):
    acid_M, base_M = given["acid_stock_M"] * acid_mL / total_mL, truth["true_base_stock_M"] * base_mL / total_mL
    return solution_ph(contents(given["buffer"], acid_M, base_M), given["temperature_K"])


@pytest.mark.parametrize("name", STEPS)
def test_the_meter_reads_the_true_ph_plus_its_offset(name):
    lab, mixes = Lab("buffer-real", 0, given={"buffer": name}, noise=0), [(1, 1), (0.01, 1), (1, 0.01), (0.01, 0.01)]
    readings = [lab.measure(acid_stock_mL=acid, base_stock_mL=base, solution="mix")["pH"] for acid, base in mixes]
    readings.append(lab.measure(acid_stock_mL=1, base_stock_mL=0.3, solution="standard")["pH"])
    truth = lab.submit().truth
    expected = [*(true_ph(lab.given, truth, *mix, 10) for mix in mixes), 7]
    assert readings == pytest.approx(np.array(expected) + truth["meter_offset"], abs=1e-5)


amounts = st.just(0.0) | st.floats(-9, -1).map(lambda power: 10**power)


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@for_any(st.sampled_from(list(STEPS)), amounts, amounts, st.floats(274, 323))
def test_two_steps_of_the_solver_do_for_any_recipe(name, acid_M, base_M, temperature):
    totals = contents(name, acid_M, base_M)
    system = buffer_system(BUFFER_INDEX[name], totals[name], temperature)
    ph = buffer_ph(system, totals.get("Na", 0), totals.get("Cl", 0), temperature)
    assert ph == pytest.approx(solution_ph(totals, temperature), abs=2e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", STEPS)
def test_the_solution_makes_the_buffer_wanted(name, seed):
    lab = Lab("buffer-real", seed, given={"buffer": name})
    result, given = lab.submit(), lab.given
    acid, base, water, _ = result.solution.values()
    assert acid + base + water == pytest.approx(given["target_volume_mL"])
    assert true_ph(given, result.truth, acid, base, acid + base + water) == pytest.approx(given["target_pH"], abs=1e-5)
    total_mmol = acid * given["acid_stock_M"] + base * result.truth["true_base_stock_M"]
    assert total_mmol == pytest.approx(given["target_concentration_M"] * given["target_volume_mL"])


def test_the_ionic_strength_stays_below_a_tenth():
    """Phosphate is the worst case: I = [H2PO4-] + 3 [HPO4 2-]."""
    family = get_family("buffer-real")
    given = sample_given(family, 2000, seed=0)
    acid_M = given[:, list(family.given).index("acid_stock_M")]
    base_M = sample_prior(family, given, 1, seed=0)[:, 0, 0]
    assert ((acid_M + 3 * base_M) * family.limits["base_stock_mL"][1] / 10).max() < 0.1
    assert 3 * family.given["target_concentration_M"].high < 0.1


@pytest.mark.parametrize("volumes", [(0, 0, 0), (0, 0, 150), (5, 0, 145), (0, 5, 145), (1e300, 1e-300, 0)])
def test_a_recipe_that_is_no_buffer_has_no_accuracy(volumes):
    lab = Lab("buffer-real", 0)
    answer = dict(zip(lab.family.answers, (*volumes, 7), strict=True))
    result = grade("buffer-real", answer, hidden=lab.submit().truth, given=lab.given)
    assert result.error is None
    assert result.accuracy < 1e-100


@pytest.mark.parametrize("name", STEPS)
def test_the_note_is_how_far_a_reading_is_from_the_label(name):
    given, hidden = {"buffer": name, "base_stock_M": 0.2}, {"true_base_stock_M": 0.2, "meter_offset": 0.3}
    env = gym.make("ChemLab/BufferReal-v1", given=given, hidden=hidden, noise=0)
    env.reset(seed=0)
    for solution in ("mix", "standard"):
        setting = {"acid_stock_mL": 0.3, "base_stock_mL": 0.8, "solution": solution}
        observation = env.step(env.unwrapped.to_box({"measure": setting}))[0]
    assert env.unwrapped.layout.split(observation)["notes"][:2, 0] == pytest.approx(0.6, abs=0.005)
