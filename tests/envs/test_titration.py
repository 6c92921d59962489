"""Titration curves against their explicit inverse: the volume of base that gives a pH."""

import numpy as np
import pytest

from chemlab_gym import ChemLabError, Lab, grade, solution_ph
from chemlab_gym.bayes import predict
from chemlab_gym.chemistry.equilibria import debye_huckel_a
from chemlab_gym.envs.titration import titration_ph

GIVEN = {"sample_mL": 25.0, "base_M": 0.1, "meter_sd": 0.02, "burette_sd_mL": 0.03}
ACIDS = [(0.015, 3), (0.15, 3), (0.05, 4.76), (0.015, 8), (0.15, 8)]


def volume_for(ph, acid_M, *pkas):
    hydrogen = 10.0**-ph
    forms = np.cumprod([np.ones_like(ph), *(10.0**-pka / hydrogen for pka in pkas)], axis=0)
    protons_lost = np.arange(len(forms)) @ forms / forms.sum(axis=0)
    excess = hydrogen - 1e-14 / hydrogen
    return 25 * (acid_M * protons_lost - excess) / (0.1 + excess)


def curve(acid_M, *pkas):
    ph = np.linspace(1.1, 12.9, 600)
    volumes = volume_for(ph, acid_M, *pkas)
    inside = (volumes >= 0) & (volumes <= 50)
    return volumes[inside], ph[inside]


@pytest.mark.parametrize("acid", ACIDS)
def test_the_curve_from_start_to_excess_base(acid):
    volumes, ph = curve(*acid)
    assert predict("titration", acid, GIVEN, volumes[:, None])[0] == pytest.approx(ph, abs=1e-4)


@pytest.mark.parametrize("acid", ACIDS)
def test_the_noise_carries_the_burettes_error_along_the_curve(acid):
    volumes, ph = curve(*acid)
    slope = 2e-4 / (volume_for(ph + 1e-4, *acid) - volume_for(ph - 1e-4, *acid))
    expected = np.hypot(0.02, np.minimum(0.03 * slope, 1))
    assert predict("titration", acid, GIVEN, volumes[:, None])[1] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("pkas", [(4.76,), (1.25, 4.27), (2.15, 7.2, 12.35), (3.13, 4.76, 6.4)])
def test_the_curve_for_fitting_takes_polyprotic_acids(pkas):
    volumes, ph = curve(0.044, *pkas)
    assert [titration_ph(volume, 0.1, 25, 0.044, *pkas) for volume in volumes] == pytest.approx(ph, abs=1e-4)


def test_with_activities_it_is_the_ph_of_the_real_solution():
    ph = titration_ph(15, 0.1, 25, 0.04, 2.148, 7.198, 12.35, debye_huckel_a(298.15))
    assert ph == pytest.approx(solution_ph({"phosphate": 0.025, "Na": 0.0375}), abs=1e-4)


def test_base_cannot_be_taken_out():
    lab = Lab("titration", 0)
    lab.measure(base_mL=12)
    with pytest.raises(ChemLabError, match="only moves forward"):
        lab.measure(base_mL=11.9)


@pytest.mark.parametrize("acid", ACIDS)
def test_design_credit_is_for_the_volume_that_best_fixes_the_concentration(acid):
    concentration, pka = acid
    volumes, ph = curve(*acid)
    mL_per_ph = (volume_for(ph + 1e-4, *acid) - volume_for(ph - 1e-4, *acid)) / 2e-4
    mL_per_M = (volume_for(ph, concentration + 1e-6, pka) - volumes) / 1e-6
    gains = mL_per_M**2 / ((0.02 * mL_per_ph) ** 2 + 0.03**2)
    task = {
        "hidden": {"concentration_M": concentration, "pKa": pka},
        "given": GIVEN,
        "readings": [{"base_mL": 1}, {"base_mL": 2}],
    }
    solution = grade("titration", {}, **task).solution
    assert solution["next_base_mL"] == solution["end_point_mL"] == pytest.approx(250 * concentration)
    for row in range(0, len(volumes), 40):
        credit = grade("titration", solution | {"next_base_mL": volumes[row]}, **task).design
        assert credit == pytest.approx((gains[row] / gains.max()) ** 2, abs=0.02)
