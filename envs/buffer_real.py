"""Making up a named buffer by the full charge balance, from a doubtful stock and with an uncalibrated meter."""

import math
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from chemlab_gym.chemistry.buffers import BUFFERS
from chemlab_gym.chemistry.equilibria import (
    BUFFER_INDEX,
    buffer_ph,
    buffer_pka,
    buffer_system,
    charge_moments,
    davies,
    debye_huckel_a,
    from_pk,
    pkw,
)
from chemlab_gym.declaration.family import Prior
from chemlab_gym.declaration.instruments import Noise
from chemlab_gym.declaration.parts import Bell
from chemlab_gym.declaration.quantities import Choice, Linear, Log, NoiseLevel
from chemlab_gym.envs.buffer import BUFFER, PREDICTION_WIDTH
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import LN10, log_error

# The buffers of the biochemist's bench, each with the step that works near pH 7.
STEPS = {"phosphate": 1, "HEPES": 1, "MOPS": 0, "TES": 0, "ACES": 0, "imidazole": 0, "triethanolamine": 0, "tris": 0}
_INDICES = np.array([BUFFER_INDEX[name] for name in STEPS])
_STEP_NUMBERS = np.array(list(STEPS.values()))
_ACID_CHARGES = np.array([float(BUFFERS[name].charge - step) for name, step in STEPS.items()])

SOLUTIONS = ("mix", "standard")
MIX, STANDARD = range(len(SOLUTIONS))
STANDARD_PH = 7.0
TRIAL_ML = 10.0

PH_WIDTH = 0.015
CONCENTRATION_WIDTH = 0.02

mix_sd = BUFFER.noise.sd  # the meter's and both aliquots' errors, as on the ideal bench


def _handbook(name: str) -> str:
    buffer = BUFFERS[name]
    steps = (f"pKa {pka:g}, dH {heat:g} kJ/mol and dCp {capacity:g} J/(mol K)" for pka, heat, capacity in buffer.steps)
    charges = f"charge {buffer.charge} when fully protonated, and {buffer.charge - STEPS[name]} in the acid stock"
    return f"{charges}. At 298.15 K and zero ionic strength, it loses a proton with {'; then with '.join(steps)}"


# With these stocks and targets, the ionic strength stays below 0.1 in every trial mix and right recipe.
class Given(NamedTuple):
    buffer: Annotated[float, Choice(tuple(STEPS), "the buffer", facts=tuple(map(_handbook, STEPS)))]
    temperature_K: Annotated[float, Linear(288, 310, "temperature of every solution", "K", domain="positive")]
    acid_stock_M: Annotated[float, Linear(0.16, 0.22, "strength of the acid form", "mol/L", domain="positive")]
    base_stock_M: Annotated[float, Linear(0.16, 0.22, "label of the base form's stock", "mol/L", domain="positive")]
    target_pH: Annotated[float, Linear(7.0, 7.8, "pH wanted")]
    target_concentration_M: Annotated[float, Linear(0.01, 0.03, "acid plus base wanted", "mol/L", domain="positive")]
    target_volume_mL: Annotated[float, Linear(100, 200, "volume wanted", "mL", domain="positive")]
    # A laboratory meter's limit of 0.02 over sqrt(3), and the random error that ISO 8655 allows a 1 mL pipette.
    meter_sd: Annotated[float, NoiseLevel(0.012, "standard deviation of the pH meter")]
    pipette_sd_mL: Annotated[float, NoiseLevel(0.003, "standard deviation of each trial aliquot", "mL")]


class Hidden(NamedTuple):
    true_base_stock_M: Annotated[float, Log(0.064, 0.242, "true strength of the base form's stock", "mol/L")]
    meter_offset: Annotated[float, Linear(-0.5, 0.5, "what the meter adds to the true pH")]


class Draws(NamedTuple):
    # Na2HPO4.12H2O, weighed out as if it were anhydrous, gives 0.4 of the label.
    share_of_label: Annotated[float, Log(0.4, 1.1, "true_base_stock_M over base_stock_M")]
    # An electrode is in working order within 30 mV, at 59 mV a unit.
    meter_offset: Annotated[float, Linear(-0.5, 0.5, "what the meter adds to the true pH")]


class Setting(NamedTuple):
    acid_stock_mL: Annotated[float, Log(0.01, 1, "acid stock in the trial mix", "mL")]
    base_stock_mL: Annotated[float, Log(0.01, 1, "base stock in the trial mix", "mL")]
    solution: Annotated[float, Choice(SOLUTIONS, "what to read; for the standard, the volumes are ignored")]


class Answer(NamedTuple):
    acid_stock_mL: Annotated[float, Log(0.2, 40, "acid stock in the recipe", "mL", domain="non-negative")]
    base_stock_mL: Annotated[float, Log(0.1, 100, "base stock in the recipe", "mL", domain="non-negative")]
    water_mL: Annotated[float, Log(45, 200, "water in the recipe", "mL", domain="non-negative")]
    predicted_pH: Annotated[float, Linear(6.8, 8, "true pH that you expect of the recipe")]


def to_hidden(draws: Draws, given: Given) -> Hidden:
    return Hidden(given.base_stock_M * draws.share_of_label, draws.meter_offset)


def counter_ions(given: Given, acid_M: float, base_M: float) -> tuple[float, float]:
    """Sodium and chloride: a charged form comes as its salt."""
    charge = float(_ACID_CHARGES[int(given.buffer)])
    return acid_M * max(-charge, 0.0) + base_M * max(1 - charge, 0.0), acid_M * max(charge, 0.0)


def true_ph(hidden: Hidden, given: Given, mix: Setting | Answer, total_mL: float) -> float:
    acid_M = given.acid_stock_M * mix.acid_stock_mL / total_mL
    base_M = hidden.true_base_stock_M * mix.base_stock_mL / total_mL
    sodium, chloride = counter_ions(given, acid_M, base_M)
    system = buffer_system(_INDICES[int(given.buffer)], acid_M + base_M, given.temperature_K)
    return buffer_ph(system, sodium, chloride, given.temperature_K)


def meter(hidden: Hidden, given: Given, setting: Setting) -> float:
    ph = true_ph(hidden, given, setting, TRIAL_ML)  # within a branch, its tables would not vectorise on AVX2
    return (STANDARD_PH if setting.solution == STANDARD else ph) + hidden.meter_offset


def noise_sd(hidden: Hidden, given: Given, setting: Setting, mean: float) -> float:
    return given.meter_sd if setting.solution == STANDARD else mix_sd(hidden, given, setting, mean)


def departure_from_label(given: Given, setting: Setting, reading: float) -> tuple[float]:
    """The label's pH is here that of Henderson and Hasselbalch, with activities."""
    buffer, temperature = int(given.buffer), given.temperature_K
    acid_M, base_M = (
        given.acid_stock_M * setting.acid_stock_mL * (1 / TRIAL_ML),
        given.base_stock_M * setting.base_stock_mL * (1 / TRIAL_ML),
    )
    z, (sodium, chloride) = _ACID_CHARGES[buffer], counter_ions(given, acid_M, base_M)
    strength = 0.5 * (acid_M * z**2 + base_M * (z - 1) ** 2 + sodium + chloride)
    pka = buffer_pka(_INDICES[buffer], _STEP_NUMBERS[buffer], temperature)
    ph = pka + math.log(base_M / acid_M) * (1 / LN10) + (1 - 2 * z) * davies(strength, debye_huckel_a(temperature))
    return (2 * (reading - (STANDARD_PH if setting.solution == STANDARD else ph)),)


def base_for_target(given: Given) -> float:
    """The mol/L of base form that balances the charges at the target pH. Only the ionic strength is iterated."""
    total, temperature = given.target_concentration_M, given.temperature_K
    system = buffer_system(_INDICES[int(given.buffer)], total, temperature)
    activity, kw, slope = from_pk(given.target_pH), from_pk(pkw(temperature)), debye_huckel_a(temperature)
    strength = base_M = total
    for _ in range(8):
        gamma = math.exp(LN10 * davies(strength, slope))
        hydrogen, hydroxide = activity / gamma, kw / (activity * gamma)
        charge, square, _, _ = charge_moments(system, hydroxide / kw, gamma * gamma)
        base_M = total * (_ACID_CHARGES[int(given.buffer)] - charge) + hydroxide - hydrogen
        sodium, chloride = counter_ions(given, total - base_M, base_M)
        strength = 0.5 * (total * square + sodium + chloride + hydrogen + hydroxide)
    return base_M


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    base_mmol = base_for_target(given) * given.target_volume_mL
    acid_mmol = given.target_concentration_M * given.target_volume_mL - base_mmol
    acid_mL, base_mL = acid_mmol / given.acid_stock_M, base_mmol / hidden.true_base_stock_M
    return Answer(acid_mL, base_mL, given.target_volume_mL - acid_mL - base_mL, given.target_pH)


def volume_mL(recipe: Answer) -> float:
    return recipe.acid_stock_mL + recipe.base_stock_mL + recipe.water_mL


def recipe_ph(recipe: Answer, hidden: Hidden, given: Given) -> float:
    """An empty flask has none."""
    ph = true_ph(hidden, given, recipe, volume_mL(recipe) or 1.0)
    return ph if volume_mL(recipe) > 0 else math.inf


def ph_error(recipe: Answer, hidden: Hidden, given: Given) -> float:
    return (recipe_ph(recipe, hidden, given) - given.target_pH) / PH_WIDTH


def concentration_error(recipe: Answer, hidden: Hidden, given: Given) -> float:
    total_mmol = recipe.acid_stock_mL * given.acid_stock_M + recipe.base_stock_mL * hidden.true_base_stock_M
    return log_error(total_mmol, given.target_concentration_M * volume_mL(recipe)) / CONCENTRATION_WIDTH


def prediction_error(recipe: Answer, hidden: Hidden, given: Given) -> float:
    return (recipe.predicted_pH - recipe_ph(recipe, hidden, given)) / PREDICTION_WIDTH


_ACCURACY, _, _CONSISTENCY = BUFFER.weights

BUFFER_REAL = replace(
    BUFFER,
    name="buffer-real",
    id="ChemLab/BufferReal-v1",
    title="Buffer recipe, realistic",
    has_faults=True,
    task="You have stocks of a buffer's acid form and of its base form, which has one proton less; charged forms are "
    "sodium or chloride salts. The base stock is off its label, and the pH meter has a constant offset. Read trial "
    f"mixes, each made up to {TRIAL_ML:g} mL with water, or a standard whose true pH is {STANDARD_PH:.2f}. Then give "
    "a recipe of both stocks and water that has the target pH, total concentration and volume. The recipe is "
    "measured out exactly, and volumes add.",
    closed_task="You have stocks of a buffer's acid form and of its base form, which has one proton less; charged "
    "forms are sodium or chloride salts. The acid stock was standardised today. Read trial mixes, each made up to "
    f"{TRIAL_ML:g} mL with water, or a standard whose true pH is {STANDARD_PH:.2f}. Then give a recipe of both stocks "
    "and water that has the target pH, total concentration and volume. The recipe is measured out exactly, and "
    "volumes add.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    prior=Prior(Draws, to_hidden),
    budget=8,
    reading=BUFFER.reading._replace(
        model=meter,
        equation="pH = true pH + meter_offset. A mix's true pH follows from the full charge balance, which is close "
        "to pKa + log10([base] / [acid]) + (2 z - 1) D for an acid form of charge z. An ion of charge z has the "
        "activity coefficient 10^(-z^2 D), with D = A * (sqrt(I) / (1 + sqrt(I)) - 0.3 I) at ionic strength I and A = "
        "0.4908 + 6.6e-4 t + 4.3e-6 t^2 at t Celsius. pKa(T) = pKa + (dH * (1 / T - 1 / T0) - dCp * (ln(T / T0) + T0 "
        "/ T - 1)) / (R ln 10), with T0 = 298.15 K",
    ),
    noise=Noise(noise_sd, f"{BUFFER.noise.rule}, or meter_sd^2 alone for the standard"),
    notes=departure_from_label,
    single_turn_gives=("true_base_stock_M",),
    solve=solve,
    accuracy=Bell(
        _ACCURACY,
        {"pH": ph_error, "concentration": concentration_error},
        f"rms((the recipe's true pH - target_pH) / {PH_WIDTH}, ln(its total concentration / "
        f"target_concentration_M) / {CONCENTRATION_WIDTH})",
    ),
    free_design=False,
    consistency=Bell(
        _CONSISTENCY, {"prediction": prediction_error}, f"(predicted_pH - the recipe's true pH) / {PREDICTION_WIDTH}"
    ),
)


class BufferRealEnv(LabEnv):
    family = BUFFER_REAL
