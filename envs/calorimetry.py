"""Isothermal titration calorimetry: a scarce protein, a syringe of ligand, and the heat of each injection."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from chemlab_gym.chemistry.binding import Sites, free_concentrations, occupancy
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.declaration.instruments import Bench, Condition, Cost, Gaussian, Operation, Reading, Series
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Choice, Linear, Log, NoiseLevel, Normal
from chemlab_gym.scoring import log_error, spherical

CELL_UL, SYRINGE_UL = 200.0, 40.0
SHOTS = 4  # injections at a time
KD_WIDTH, ENTHALPY_WIDTH, ACTIVE_WIDTH = 0.15, 4.0, 0.08

MODELS = {
    "one site": "a protein binds one ligand",
    "two sites": "it binds two, at unlike sites that do not affect each other",
    "cooperative": "it binds two, at like sites, and the first helps the second",
}
ONE_SITE, TWO_SITES, COOPERATIVE = range(3)
MODEL = Choice(tuple(MODELS), "how the ligand binds", facts=tuple(MODELS.values()))

IONISATION = {"phosphate": 3.6, "HEPES": 20.4, "Tris": 47.45}  # kJ/mol, from Goldberg et al. (2002)
IONISATION_KJ_MOL = tuple(IONISATION.values())
BUFFER = Choice(tuple(IONISATION), f"the buffer, whose enthalpies of ionisation are {IONISATION_KJ_MOL} kJ/mol")

KD = "Kd, the free ligand at which half of all sites are filled"
ENTHALPY = "mean enthalpy of binding a ligand, less any heat from the buffer"
ACTIVE = "share of the protein that can bind"


def whether(label: str) -> Choice:
    return Choice(("no", "yes"), f"whether {label}")


class Given(NamedTuple):
    competitor_kd_uM: Annotated[float, Log(0.05, 0.15, "Kd of the competitor at each site, in any buffer", "umol/L")]
    competitor_kj_mol: Annotated[float, Linear(-8, 8, "its enthalpy of binding", "kJ/mol")]
    heat_sd: Annotated[float, NoiseLevel(0.02, "scatter of a heat")]


class Hidden(NamedTuple):
    model: Annotated[float, MODEL]
    kd_uM: Annotated[float, Log(1e-7, 3, KD, "umol/L")]
    enthalpy_kj_mol: Annotated[float, Linear(-80, -15, ENTHALPY, "kJ/mol")]
    active: Annotated[float, Log(0.25, 1, ACTIVE)]
    site_ratio: Annotated[float, Log(20, 500, "Kd of the weak site over the tight one's", when=("model", "two sites"))]
    site_gap: Annotated[
        float, Normal(0, 15, "enthalpy at the tight site less the mean", "kJ/mol", when=("model", "two sites"))
    ]
    cooperativity: Annotated[
        float, Log(5, 100, "how many times as tightly the second ligand binds", when=("model", "cooperative"))
    ]
    dilution_kj_mol: Annotated[float, Normal(0, 1.5, "heat of dilution of the ligand", "kJ/mol")]
    moves_protons: Annotated[float, whether("binding takes protons from the buffer, or gives it some")]
    protons: Annotated[float, Linear(-0.8, 0.8, "protons taken for each ligand", when=("moves_protons", "yes"))]
    pairs_up: Annotated[float, whether("the free ligand forms dimers")]
    dimer_kd_uM: Annotated[float, Log(100, 1000, "Kd of the dimer", "umol/L", when=("pairs_up", "yes"))]
    dimer_kj_mol: Annotated[float, Linear(-40, -10, "enthalpy of forming it", "kJ/mol", when=("pairs_up", "yes"))]
    leaks: Annotated[float, whether("the plunger has slack")]
    slack_uL: Annotated[
        float, Linear(0.1, 0.5, "its first travel, which delivers nothing", "uL", when=("leaks", "yes"))
    ]


class Calorimeter(NamedTuple):
    syringe_left_uL: Annotated[float, Linear(0, SYRINGE_UL, "what is in the syringe", "uL")]
    protein_uM: float = 0.0  # as filled
    ligand_uM: float = 0.0
    competitor_uM: float = 0.0
    ionisation_kj_mol: float = 0.0


class Fill(NamedTuple):
    protein_uM: Annotated[float, Linear(0, 10, "protein in the cell", "umol/L")]
    competitor_uM: Annotated[
        float, Log(0.001, 10_000, "competitor in the cell; the least is as good as none", "umol/L")
    ]
    ligand_uM: Annotated[float, Log(10, 300, "ligand in the syringe, up to its solubility", "umol/L")]
    buffer: Annotated[float, BUFFER]


class Inject(NamedTuple):
    volume_uL: Annotated[float, Log(2, SYRINGE_UL, f"all {SHOTS} injections together", "uL", at_most="syringe_left_uL")]


class Answer(NamedTuple):
    model: Annotated[Any, Probabilities(MODEL)]
    kd_uM: Annotated[float, Log(5e-8, 6, KD, "umol/L")]
    enthalpy_kj_mol: Annotated[float, Linear(-90, -5, ENTHALPY, "kJ/mol")]
    active: Annotated[float, Log(0.2, 1.2, ACTIVE)]


def sites_of(hidden: Hidden, given: Given) -> Sites:
    pairing = 1 / hidden.dimer_kd_uM if hidden.pairs_up else 0.0
    one = Sites(1 / hidden.kd_uM, 0.0, 1.0, 1 / given.competitor_kd_uM, pairing)
    if hidden.model == TWO_SITES:
        spread = math.sqrt(hidden.site_ratio)
        return one._replace(first=one.first * spread, second=one.first / spread)
    if hidden.model == COOPERATIVE:
        alone = one.first / math.sqrt(hidden.cooperativity)
        return one._replace(first=alone, second=alone, cooperativity=hidden.cooperativity)
    return one


def enthalpy(
    hidden: Hidden, given: Given, bench: Calorimeter, protein: float, ligand: float, competitor: float
) -> float:
    """Of a solution with these totals in umol/L, in uJ/uL, against one in which nothing is bound."""
    sites = sites_of(hidden, given)
    free, free_competitor = free_concentrations(sites, protein, ligand, competitor)
    held = occupancy(sites, free, free_competitor)
    mean = hidden.enthalpy_kj_mol + hidden.protons * bench.ionisation_kj_mol
    of_ligand = held.first * (mean + hidden.site_gap) + held.second * (mean - hidden.site_gap)
    of_dimers = sites.pairing * free * free * hidden.dimer_kj_mol
    return (protein * (of_ligand + held.competitors * given.competitor_kj_mol) + of_dimers) / 1e3


def in_the_cell(hidden: Hidden, given: Given, bench: Calorimeter, delivered_uL: float) -> float:
    """The cell stays full, so each drop pushes out as much of the mixture."""
    kept = math.exp(-delivered_uL / CELL_UL)
    protein, ligand = kept * hidden.active * bench.protein_uM, (1 - kept) * bench.ligand_uM
    return enthalpy(hidden, given, bench, protein, ligand, kept * bench.competitor_uM)


def heats(hidden: Hidden, given: Given, bench: Calorimeter, inject: Inject) -> Any:
    travel = SYRINGE_UL - bench.syringe_left_uL - inject.volume_uL - hidden.slack_uL
    brought = enthalpy(hidden, given, bench, 0.0, bench.ligand_uM, 0.0) - bench.ligand_uM * hidden.dilution_kj_mol / 1e3
    heat, before = np.zeros(SHOTS), in_the_cell(hidden, given, bench, max(travel, 0.0))
    for shot in range(SHOTS):
        start, travel = max(travel, 0.0), travel + inject.volume_uL / SHOTS
        after = in_the_cell(hidden, given, bench, travel)
        heat[shot] = CELL_UL * (after - before) + (travel - start) * ((before + after) / 2 - brought)
        before = after
    return heat


def filled(hidden: Hidden, given: Given, bench: Calorimeter, fill: Fill) -> Calorimeter:
    ionisation = IONISATION_KJ_MOL[int(fill.buffer)]
    return Calorimeter(SYRINGE_UL, fill.protein_uM, fill.ligand_uM, fill.competitor_uM, ionisation)


def injected(hidden: Hidden, given: Given, bench: Calorimeter, inject: Inject) -> Calorimeter:
    return bench._replace(syringe_left_uL=bench.syringe_left_uL - inject.volume_uL)


ERRORS = {
    "kd_uM": lambda answer, hidden, given: log_error(answer.kd_uM, hidden.kd_uM) / KD_WIDTH,
    "enthalpy_kj_mol": lambda answer, hidden, given: (answer.enthalpy_kj_mol - hidden.enthalpy_kj_mol) / ENTHALPY_WIDTH,
    "active": lambda answer, hidden, given: log_error(answer.active, hidden.active) / ACTIVE_WIDTH,
}

HEAT = Reading(
    "heat_uJ",
    Linear(-100, 20, "heat taken up", "uJ"),
    heats,
    f"{CELL_UL:g} uL * the rise in the cell's enthalpy per volume + the volume delivered * (its mean before and "
    "after - the syringe's) + the heat of dilution, with all binding at equilibrium. After v uL, what the cell was "
    f"filled with is down to exp(-v / {CELL_UL:g}). A proton that is taken adds the buffer's enthalpy of ionisation",
    Series("pushed_uL", "uL", tuple((shot + 1) / SHOTS for shot in range(SHOTS)), times="volume_uL"),
)

CALORIMETRY = Family(
    name="calorimetry",
    title="Binding, by titration calorimetry",
    task=f"A protein binds a ligand. Fill the {CELL_UL:g} uL cell of a calorimeter with protein and its syringe with "
    "ligand, and inject: each injection gives a heat, and cannot be undone. Protein is scarce, and a used fill is "
    "lost. You also have a competitor of known strength for the same sites. Find how the ligand binds, its Kd, its "
    "enthalpy, and how much of the protein is active.",
    has_faults=True,
    Given=Given,
    Hidden=Hidden,
    Answer=Answer,
    bench=Bench(Calorimeter, lambda hidden, given: Calorimeter(0.0), visible=("syringe_left_uL",)),
    budget=30,
    levels={1: {"budget": 50}, 3: {"budget": 20}},
    operations=(
        Operation(
            "fill",
            Fill,
            f"Start afresh, with {SYRINGE_UL:g} uL in the syringe.",
            cost=Cost(lambda given, fill: 1 + fill.protein_uM / 2, 1, "1 + protein_uM / 2"),
            effect=filled,
        ),
        Operation(
            "inject",
            Inject,
            f"Make {SHOTS} equal injections.",
            cost=2,
            effect=injected,
            needs=Condition(lambda given, bench, inject: bench.syringe_left_uL > 0, "ligand in the syringe"),
            reading=HEAT,
            noise=Gaussian("heat_sd", floor=16),
        ),
    ),
    solve=lambda hidden, given, follow_up: (hidden.model, hidden.kd_uM, hidden.enthalpy_kj_mol, hidden.active),
    parts={
        "model": Score(
            0.2,
            lambda answer, hidden, given: spherical(answer.model, hidden.model),
            "p(the true model) / sqrt(the sum of p^2 over the models)",
        ),
        "constants": Bell(
            0.8,
            ERRORS,
            f"rms(ln(your Kd / true Kd) / {KD_WIDTH}, the error in the enthalpy / {ENTHALPY_WIDTH:g} kJ/mol, "
            f"ln(your active share / the true one) / {ACTIVE_WIDTH})",
        ),
    },
)
