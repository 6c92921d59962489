"""A few published values, so that a fresh clone checks the physics against something other than itself."""

import pytest

from chemlab_gym import Lab, fit, solution_ph
from chemlab_gym.envs.slab import get_bulk_structure

# Primary pH standards of the National Bureau of Standards, in mol/kg (Bates 1973, from a transcription).
STANDARDS = [
    ({"citrate": 0.05, "K": 0.05}, 25, 3.776),
    ({"phthalate": 0.05, "K": 0.05}, 25, 4.008),
    ({"phosphate": 0.05, "K": 0.025, "Na": 0.05}, 25, 6.865),
    ({"carbonate": 0.05, "Na": 0.075}, 25, 10.012),
    ({"borate": 0.04, "Na": 0.02}, 10, 9.332),
    ({"borate": 0.04, "Na": 0.02}, 40, 9.068),
]

# The decomposition of N2O5, in K and 1/s, and its activation energy (Daniels and Johnston, from a transcription).
N2O5, N2O5_KJ_MOL = {273.15: 7.87e-7, 298.15: 3.46e-5, 318.15: 4.98e-4, 338.15: 4.87e-3}, 103


@pytest.mark.parametrize(("totals", "celsius", "ph"), STANDARDS)
def test_the_ph_of_a_primary_standard(totals, celsius, ph):
    assert solution_ph(totals, celsius + 273.15) == pytest.approx(ph, abs=0.015 if celsius == 25 else 0.03)


def test_a_fit_finds_the_activation_energy_of_n2o5():
    estimates = fit("arrhenius", list(N2O5), list(N2O5.values()), temperature_unit="K").estimates
    assert estimates["activation_energy_kj_mol"].value == pytest.approx(N2O5_KJ_MOL, abs=1)


def test_the_arrhenius_laboratory_speeds_up_as_n2o5_does():
    lab = Lab("arrhenius", 0, noise=0, hidden={"activation_energy_kj_mol": N2O5_KJ_MOL})
    cool, warm = (lab.measure(temperature_K=kelvin)["rate_constant_s_inv"] for kelvin in (318.15, 338.15))
    assert warm / cool == pytest.approx(N2O5[338.15] / N2O5[318.15], rel=0.05)


# Wyckoff 1963, through the Crystallography Open Database (entries 9008566, 9008468 and 9008506), in g/cm3.
@pytest.mark.parametrize(("name", "density"), [("Si-diamond", 2.329), ("Cu-fcc", 8.935), ("Mg-hcp", 1.737)])
@pytest.mark.filterwarnings("ignore:Issues encountered while parsing CIF")  # it rounds 0.33333333 to a third
def test_the_density_of_a_built_in_crystal(name, density):
    from pymatgen.core import Structure

    assert Structure.from_str(get_bulk_structure(name), "cif").density == pytest.approx(density, rel=1e-3)
