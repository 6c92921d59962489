import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from chemlab_gym import ChemLabError, Lab, get_family, grade
from chemlab_gym.agents.schedules import even_schedule, follow
from chemlab_gym.lab import slot_of
from chemlab_gym.testing import conformance_faults

CONTRACT = {
    "uvvis": ("concentration_a_uM concentration_b_uM confirm_wavelength_nm predicted_absorbance", (0.70, 0.15, 0.15)),
    "kinetics": ("rate_constant_per_min half_life_min next_measurement_min predicted_absorbance", (0.55, 0.20, 0.25)),
    "arrhenius": (
        "activation_energy_kj_mol predicted_rate_constant_s_inv predicted_half_life_s next_temperature_K",
        (0.72, 0.15, 0.13),
    ),
    "buffer": ("acid_stock_mL base_stock_mL water_mL predicted_pH", (0.72, 0.14, 0.14)),
}


@cache
def problem(family, seed=0):
    """The arguments of `grade` for one task, and its solution."""
    lab = Lab(family, seed=seed)
    batch = slot_of(lab).batch
    follow(batch, even_schedule(family, batch.turns))
    assert lab.readings
    result = lab.submit()
    return {"hidden": result.truth, "given": lab.given, "readings": lab.readings}, result.solution


def test_solutions_score_one_on_each_split_and_reward_falls_away_from_them(family):
    assert list(conformance_faults(family, 2000 if family.apparatus.one_number_a_turn else 100)) == []


def test_the_fields_weights_and_formula_are_those_of_the_contract(core_family):
    fields, (accuracy, design, consistency) = CONTRACT[core_family.name]
    task, solution = problem(core_family)
    assert list(solution) == fields.split()
    nudges = (1.02, 1.03, 1.01, 0.995)
    result = grade(core_family, {name: solution[name] * x for name, x in zip(solution, nudges, strict=True)}, **task)
    assert all(0 < part < 1 for part in result.parts.values())
    expected = accuracy * result.accuracy + design * result.design + consistency * result.consistency * result.accuracy
    assert result.reward == pytest.approx(expected)


def test_a_self_consistent_wrong_answer_earns_only_design_credit(core_family):
    far = 0
    for seed in range(1, 30):
        task, _ = problem(core_family)
        other = Lab(core_family, seed=seed, given=task["given"]).submit()
        result = grade(core_family, other.solution, **task)
        if result.accuracy < 1e-4:
            far += 1
            assert result.reward == pytest.approx(core_family.weights[1] * result.design, abs=1e-4)
            assert core_family.name == "buffer" or result.consistency == pytest.approx(1)
    assert far > 10


def with_any_floats(value):
    """The value, with any of its numbers replaced, however deep in a list or a dict they lie."""
    if isinstance(value, dict):
        return st.fixed_dictionaries({key: with_any_floats(item) for key, item in value.items()})
    if isinstance(value, list):
        return st.tuples(*map(with_any_floats, value)).map(list)
    return st.just(value) | st.floats()


@settings(max_examples=60)
@given(data=st.data())
def test_any_floats_give_a_finite_reward(family, data):
    task, solution = problem(family)
    answer = {
        name: data.draw(st.just(value) | st.floats() | with_any_floats(value)) for name, value in solution.items()
    }
    result = grade(family, answer, **task)
    assert all(0 <= value <= 1 for value in (result.reward, result.shaped, *result.parts.values()))
    assert result.error is None or result.reward == 0
    assert (result.shaped >= 0.01) if result.error is None else (result.shaped == 0)
    assert all(size >= 0 for size in result.errors.values())


def test_tolerance_widens_the_bells():
    task, solution = problem(get_family("kinetics"))
    answer = solution | {"rate_constant_per_min": solution["rate_constant_per_min"] * math.exp(0.16)}
    scores = [grade("kinetics", answer, tolerance=tolerance, **task).accuracy for tolerance in (1, 2)]
    assert scores == pytest.approx([math.exp(-2), math.exp(-0.5)])


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("kinetics", "rate_constant_per_min", 0),
        ("kinetics", "half_life_min", -1),
        ("kinetics", "next_measurement_min", 3001),
        ("kinetics", "predicted_absorbance", math.nan),
        ("kinetics", "predicted_absorbance", "0.4"),
        ("kinetics", "predicted_absorbance", True),
        ("kinetics", "predicted_absorbance", None),
        ("kinetics", "predicted_absorbance", 10**400),
        ("kinetics", "colour", 1),
        ("uvvis", "concentration_b_uM", -0.1),
        ("uvvis", "confirm_wavelength_nm", 399),
        ("arrhenius", "predicted_rate_constant_s_inv", 0),
        ("arrhenius", "next_temperature_K", 280),
        ("buffer", "water_mL", -1),
        ("buffer", "predicted_pH", math.inf),
    ],
)
def test_an_invalid_answer_scores_nothing_and_names_the_field(name, field, value):
    task, solution = problem(get_family(name))
    result = grade(name, solution | {field: value}, **task)
    assert (result.reward, result.design, result.solution, result.truth) == (0, 0, solution, task["hidden"])
    assert field in result.error


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("uvvis", {"predicted_absorbance": -0.002, "concentration_a_uM": 0}),
        ("kinetics", {"predicted_absorbance": np.float32(-0.01)}),
        ("buffer", {"acid_stock_mL": 0, "base_stock_mL": 0, "water_mL": 0}),
    ],
)
def test_these_are_valid(name, change):
    task, solution = problem(get_family(name))
    assert grade(name, solution | change, **task).error is None


@pytest.mark.parametrize(("name", "needed"), [("kinetics", 1), ("uvvis", 2), ("arrhenius", 2)])
def test_design_credit_needs_enough_different_readings(name, needed):
    task, _ = problem(get_family(name))
    for readings, credit in ((task["readings"][: needed - 1] * 3, 0), (task["readings"][:needed], 1)):
        fewer = task | {"readings": readings}
        assert grade(name, grade(name, {}, **fewer).solution, **fewer).design == pytest.approx(credit)


def test_the_grader_needs_the_whole_problem():
    with pytest.raises(ChemLabError, match="lacks rate_constant_per_min, amplitude"):
        grade("kinetics", {}, hidden={}, given={"baseline": 0.1})
