import csv
import doctest
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.optimize import brentq

from chemlab_gym.chemistry import equilibria, ph as solutions
from chemlab_gym.chemistry.buffers import BUFFERS
from chemlab_gym.chemistry.equilibria import acid_system, charge_balance, debye_huckel_a, pka_at, pkw
from chemlab_gym.chemistry.ph import solution_ph
from chemlab_gym.errors import ChemLabError

DATA = Path(__file__).parents[3] / "shared" / "data"


def reference(name):
    if not DATA.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    rows = list(csv.DictReader((DATA / name).read_text().splitlines()))
    assert rows
    return rows


def kelvin(row):
    return float(row["T_C"]) + 273.15


def test_nist_standards():
    for row in reference("ph_nist_standards.csv"):
        ph = solution_ph({row["buffer"]: float(row["total_m"]), "K": float(row["cation_m"])}, kelvin(row))
        assert ph == pytest.approx(float(row["pH"]), abs=0.015 if row["T_C"] == "25" else 0.03), row


def test_phreeqc():
    for row in reference("ph_phreeqc.csv"):
        ph = solution_ph({key[:-2]: float(row[key]) for key in row if key.endswith("_m")}, kelvin(row))
        assert ph == pytest.approx(float(row["pH_phreeqc_davies"]), abs=0.001), row
        if row["pH_phreeqc_default"] and round(float(row["ionic_strength"]), 3) <= 0.1:
            assert ph == pytest.approx(float(row["pH_phreeqc_default"]), abs=0.04), row


def test_constants_of_water():
    for row in reference("water_constants.csv"):
        assert debye_huckel_a(kelvin(row)) == pytest.approx(float(row["debye_huckel_A"]), abs=1e-4)
        assert pkw(kelvin(row)) == pytest.approx(float(row["pKw"]), abs=1e-4)


def test_constants_of_buffers():
    rows = reference("buffer_pka.csv")
    assert len(rows) == sum(len(buffer.steps) for buffer in BUFFERS.values())
    for row in rows:
        buffer, step = BUFFERS[row["buffer"]], int(row["step"]) - 1
        assert buffer.charge - step == int(row["acid_charge"])
        assert buffer.steps[step] == tuple(float(row[key] or 0) for key in ("pKa_25C", "dH_kJ_mol", "dCp_J_K_mol"))


def test_the_documented_example():
    assert doctest.testmod(solutions) == (0, 1)


def test_closed_forms():
    assert solution_ph({}) == pytest.approx(pkw(298.15) / 2, abs=1e-6)
    assert solution_ph({"NA": 0.5, "cl": 0.5}, 310) == pytest.approx(pkw(310) / 2, abs=1e-6)
    assert solution_ph({"Cl": 0.01}) == pytest.approx(2 + 0.51 * (0.1 / 1.1 - 0.003), abs=1e-5)
    ka = 10**-4.756
    ideal, _ = charge_balance((acid_system(0.1, 0, 4.756),), 0.0, 0.0, 1e-14, 0.0)
    assert ideal == pytest.approx(-math.log10((math.sqrt(ka * ka + 0.4 * ka) - ka) / 2), abs=1e-6)


def by_bisection(totals, temperature):
    """The same model from its definitions, with none of the solver's algebra."""

    def sums(ph, strength):
        log_gamma = -debye_huckel_a(temperature) * (strength**0.5 / (1 + strength**0.5) - 0.3 * strength)
        ions = [(totals["Na"], 1), (totals["Cl"], -1)]
        ions += [(10 ** (-ph - log_gamma), 1), (10 ** (ph - pkw(temperature) - log_gamma), -1)]
        for name in totals.keys() & BUFFERS.keys():
            charge, steps = BUFFERS[name]
            log_activities = np.cumsum([0] + [ph - pka_at(*step, temperature) for step in steps])
            charges = charge - np.arange(len(steps) + 1)
            amounts = 10 ** (log_activities - charges**2 * log_gamma)
            ions += zip(totals[name] * amounts / amounts.sum(), charges, strict=True)
        return sum(c * z for c, z in ions), sum(c * z * z for c, z in ions) / 2

    strength = 0.0
    for _ in range(100):
        ph = brentq(lambda ph, strength: sums(ph, strength)[0], -1, 16, args=(strength,))
        previous, strength = strength, sums(ph, strength)[1]
        if abs(strength - previous) < 1e-8 * strength:
            return ph
    raise AssertionError("the reference did not converge")


amounts = st.just(0.0) | st.sampled_from([0.01, 0.02, 0.03]) | st.floats(-9, -1.6).map(lambda power: 10**power)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.dictionaries(st.sampled_from(list(BUFFERS)), amounts, max_size=3),
    amounts,
    amounts,
    st.floats(274, 323),
)
def test_any_mixture_agrees_with_bisection(buffers, sodium, chloride, temperature):
    totals = {**buffers, "Na": 3 * sodium, "Cl": chloride}
    assert solution_ph(totals, temperature) == pytest.approx(by_bisection(totals, temperature), abs=1e-6)


@pytest.mark.parametrize("name", BUFFERS)
def test_base_always_raises_the_ph(name):
    curve = [solution_ph({name: 0.02, "Cl": 0.03, "Na": sodium}) for sodium in np.linspace(0, 0.12, 121)]
    assert np.all(np.diff(curve) > 0)


@pytest.mark.parametrize(
    ("totals", "temperature", "cause"),
    [
        ({"phospate": 0.1}, 298.15, "unknown solute 'phospate'.*phosphate"),
        ({"tris": 0.1, "Tris": 0.1}, 298.15, "twice"),
        ({"Na": -0.1}, 298.15, "Na must be"),
        ({"Na": math.nan}, 298.15, "Na must be"),
        ({"Na": "0.1"}, 298.15, "Na must be"),
        ({"Na": True}, 298.15, "Na must be"),
        ({"tris": 50}, 298.15, "mol/kg"),
        ({"citrate": 5, "Na": 5, "K": 5}, 298.15, "ionic strength"),
        ({"phosphate": 0.3, "Na": 0.6}, 298.15, "ionic strength"),
        ({}, 25, "273.15 to 323.15 K"),
        ("tris", 298.15, "must be a dict"),
    ],
)
def test_bad_input_is_named(totals, temperature, cause):
    with pytest.raises(ChemLabError, match=cause):
        solution_ph(totals, temperature)


@pytest.mark.slow
def test_the_core_compiles_and_agrees():
    script = """
import inspect, sys
from chemlab_gym.chemistry import equilibria
assert "numba" not in sys.modules
import numba.extending
for _, function in inspect.getmembers(equilibria, inspect.isfunction):
    numba.extending.register_jitable(function)
from chemlab_gym.chemistry.equilibria import buffer_system, charge_balance, debye_huckel_a, pkw
water = 10 ** -pkw(310.0), debye_huckel_a(310.0)
print(numba.njit(lambda i: charge_balance((buffer_system(i, 0.05, 310.0),), 0.075, 0.0, *water))(int(sys.argv[1]))[0])
"""
    printed = subprocess.check_output([sys.executable, "-c", script, str(equilibria.BUFFER_INDEX["citrate"])])
    assert float(printed) == pytest.approx(solution_ph({"citrate": 0.05, "Na": 0.075}, 310), abs=1e-12)
