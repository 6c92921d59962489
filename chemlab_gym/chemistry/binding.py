"""A ligand and a competitor at equilibrium with the one or two sites of a protein.

It runs as plain Python and compiled. Concentrations are in any one unit, and association constants in its reciprocal.
"""

import math
from typing import NamedTuple

_MOST_STEPS = 100
_WITHIN = 1e-5  # Newton's error after a step is about that step's square


class Sites(NamedTuple):
    first: float  # association constant of the ligand
    second: float  # 0 if there is only one site
    cooperativity: float  # how many times as tightly a ligand binds beside another
    competitor: float  # at each site
    pairing: float  # of the free ligand with itself


class Occupancy(NamedTuple):
    """Means over the protein's molecules. The variances are also the slopes in ln(free concentration)."""

    first: float  # ligands at that site
    second: float
    competitors: float
    ligand_variance: float
    competitor_variance: float
    covariance: float


def occupancy(sites: Sites, ligand: float, competitor: float) -> Occupancy:
    """At these free concentrations, from the terms of the binding polynomial."""
    first, second, rival = sites.first * ligand, sites.second * ligand, sites.competitor * competitor
    second_rival = rival if sites.second else 0.0
    both, mixed, rivals = (
        sites.cooperativity * first * second,
        first * second_rival + second * rival,
        rival * second_rival,
    )
    share = 1 / (1 + first + second + rival + second_rival + both + mixed + rivals)
    at_first, at_second = share * (first * (1 + second_rival) + both), share * (second * (1 + rival) + both)
    ligands, competitors = at_first + at_second, share * (rival + second_rival + mixed + 2 * rivals)
    return Occupancy(
        at_first,
        at_second,
        competitors,
        max(ligands * (1 - ligands) + 2 * share * both, 0.0),
        max(competitors * (1 - competitors) + 2 * share * rivals, 0.0),
        share * mixed - ligands * competitors,
    )


def _free_competitor(sites: Sites, protein: float, free_ligand: float, competitor: float) -> float:
    """Newton's method, from below: the total is concave in the free concentration."""
    free = max(competitor - 2 * protein, competitor / (1 + 2 * protein * sites.competitor))
    for _ in range(_MOST_STEPS):
        held = occupancy(sites, free_ligand, free)
        step = (competitor - free - protein * held.competitors) / (free + protein * held.competitor_variance)
        free *= 1 + step
        if abs(step) < _WITHIN:
            break
    return free


def free_concentrations(sites: Sites, protein: float, ligand: float, competitor: float) -> tuple[float, float]:
    """Of the ligand and the competitor, from the totals: Newton's method in ln(free ligand), within a bracket."""
    rival, high = 0.0, ligand
    tightest = (sites.first + sites.second) * max(sites.cooperativity, 1.0)
    low = ligand / (1 + protein * tightest + 2 * sites.pairing * ligand)
    free = high if ligand > protein else low
    for _ in range(_MOST_STEPS):
        if competitor > 0:
            rival = _free_competitor(sites, protein, free, competitor)
        if not free:
            break
        held, pairs = occupancy(sites, free, rival), sites.pairing * free * free
        excess = free + 2 * pairs + protein * (held.first + held.second) - ligand
        slope = free + 4 * pairs + protein * held.ligand_variance
        if competitor > 0:
            slope -= (protein * held.covariance) ** 2 / (rival + protein * held.competitor_variance)
        step = -excess / slope
        if abs(step) < _WITHIN:
            return free * (1 + step), rival
        low, high = (low, free) if excess > 0 else (free, high)
        free = free * (1 + step) if low < free * (1 + step) < high else math.sqrt(low * high)
    return free, rival
