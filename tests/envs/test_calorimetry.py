"""Heats against Wiseman's isotherm, Sigurskjold's displacement, and a list of every species that SciPy solves."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import brentq

from chemlab_gym import EpisodeError, Lab
from chemlab_gym.chemistry.binding import Sites, free_concentrations, occupancy
from chemlab_gym.envs.calorimetry import CALORIMETRY

PLAIN = {"model": "one site", "kd_uM": 0.2, "enthalpy_kj_mol": -40, "active": 0.8, "dilution_kj_mol": 0}
PLAIN |= {"moves_protons": "no", "pairs_up": "no", "leaks": "no"}
GIVEN = {"competitor_kd_uM": 0.1, "competitor_kj_mol": 0}
SHOT = 0.5  # uL


def titration(hidden, given=GIVEN, **fill):
    """The heats of 80 small injections."""
    lab = Lab(CALORIMETRY, 0, hidden=PLAIN | hidden, given=given, noise=0, budget=50)
    lab.fill(**{"protein_uM": 10, "competitor_uM": 0.001, "ligand_uM": 120, "buffer": "phosphate"} | fill)
    return np.concatenate([lab.inject(volume_uL=4 * SHOT)["heat_uJ"] for _ in range(20)])


def wiseman(kd_uM):
    """Wiseman et al., Anal. Biochem. 179, 131, 1989, at the middle of each injection."""
    kept = np.exp(-(np.arange(80) + 0.5) * SHOT / 200)
    sites = 8 * kept
    ratio, r = 120 * (1 - kept) / sites, kd_uM / sites
    root = np.sqrt((1 + ratio + r) ** 2 - 4 * ratio)
    per_ligand = 0.5 + (1 - ratio - r) / (2 * root)
    bound = sites * (1 + ratio + r - root) / 2
    per_site = 0.5 + (ratio - 1 - r) / (2 * root)  # the protein that the drop pushes out takes its own share along
    return -40e-3 * SHOT * (per_ligand * (120 - ratio * sites) - per_site * sites + bound)


@pytest.mark.parametrize("kd_uM", [0.05, 0.5, 10])
def test_one_site_follows_wiseman(kd_uM):
    assert titration({"kd_uM": kd_uM}) == pytest.approx(wiseman(kd_uM), abs=0.01)


def test_a_competitor_in_excess_weakens_binding_as_sigurskjold_says():
    """Anal. Biochem. 277, 260, 2000. At the equivalence point the competitor has been diluted by 7%."""
    displaced = titration({"kd_uM": 1e-5}, competitor_uM=5000)
    assert displaced == pytest.approx(titration({"kd_uM": 1e-5 * (1 + 0.93 * 5000 / 0.1)}), abs=0.03)


def test_protons_add_the_buffers_enthalpy_of_ionisation():
    linked = {"moves_protons": "yes", "protons": 0.5}
    for buffer, ionisation in {"phosphate": 3.6, "HEPES": 20.4, "Tris": 47.45}.items():
        assert titration(linked, buffer=buffer) == pytest.approx(titration({}) * (1 - 0.5 * ionisation / 40))


def test_a_blank_shows_dilution_dimers_and_slack():
    faults = {"dilution_kj_mol": 2, "leaks": "yes", "slack_uL": 0.3}
    assert titration(faults, protein_uM=0, ligand_uM=300)[:3] == pytest.approx([0.12, 0.3, 0.3])
    dimers = {"pairs_up": "yes", "dimer_kd_uM": 300, "dimer_kj_mol": -20}
    heats = titration(dimers, protein_uM=0, ligand_uM=300)  # which holds 75 umol/L of dimers
    assert heats[0] == pytest.approx(20e-3 * 75 * SHOT, rel=0.03)
    assert (np.diff(heats) < 0).all()


def by_species(sites, protein, ligand, competitor):
    """Each state of the protein by itself, and one bracketed root inside another. Gives the ligands at each site."""

    def states(free, rival):
        weights = [{"": 1, "L": k * free, "C": sites.competitor * rival} if k else {"": 1} for k in sites[:2]]
        found = {(one, other): x * y for one, x in weights[0].items() for other, y in weights[1].items()}
        if sites.second:
            found["L", "L"] *= sites.cooperativity
        return {state: weight / sum(found.values()) for state, weight in found.items()}

    def held(name, free, rival):
        return protein * sum(state.count(name) * share for state, share in states(free, rival).items())

    def root(excess):
        return math.exp(brentq(lambda x: excess(math.exp(x)), -60, 12, xtol=1e-12))

    def rival_at(free):
        return root(lambda rival: rival + held("C", free, rival) - competitor)

    free = root(lambda free: free + 2 * sites.pairing * free**2 + held("L", free, rival_at(free)) - ligand)
    shares = states(free, rival_at(free))
    return [sum(share for state, share in shares.items() if state[site] == "L") for site in range(2)]


def decades(low, high):
    return st.floats(low, high).map(lambda exponent: 10**exponent)


@given(decades(-2, 8), st.sampled_from([(0, 1), (0.002, 1), (1, 100)]), decades(-1, 1), decades(-3, 3), decades(-3, 4))
def test_any_mixture_is_solved_as_scipy_solves_it(k, model, protein, ligand, competitor):
    sites = Sites(k, k * model[0], model[1], 10, 1e-3)
    ours = occupancy(sites, *free_concentrations(sites, protein, ligand, competitor))
    assert ours[:2] == pytest.approx(by_species(sites, protein, ligand, competitor), abs=1e-4)


@pytest.mark.parametrize(
    "model", [{"model": "two sites", "site_ratio": 100, "site_gap": 12}, {"model": "cooperative", "cooperativity": 30}]
)
def test_two_ligands_give_twice_the_heat_and_are_half_bound_at_kd(model):
    """With so little protein, the free ligand is all of it, and none is pushed out before it has bound."""
    heats = titration(model | {"kd_uM": 5}, protein_uM=0.01, ligand_uM=5 / -math.expm1(-10 / 200))[:20]
    one_site = titration({"kd_uM": 5}, protein_uM=0.01, ligand_uM=5 / -math.expm1(-10 / 200))[:20]
    tight_first = 1 - 12 / 40 * 9 / 11 if "site_gap" in model else 1  # the sites are 10/11 and 1/11 full
    assert heats.sum() == pytest.approx(2 * tight_first * one_site.sum(), rel=0.03)


def test_protein_costs_and_an_injection_cannot_be_undone():
    lab = Lab(CALORIMETRY, 0)
    with pytest.raises(EpisodeError):
        lab.inject(volume_uL=10)
    lab.fill(protein_uM=7, competitor_uM=1, ligand_uM=100, buffer="HEPES")
    lab.inject(volume_uL=39)
    assert (lab.budget - lab.remaining, lab.bench) == (1 + 7 / 2 + 2, {"syringe_left_uL": 1})
    with pytest.raises(EpisodeError, match="no room"):
        lab.inject(volume_uL=2)
