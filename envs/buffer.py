"""Making up a buffer, by the Henderson-Hasselbalch equation: pH = pKa + log10([base] / [acid])."""

import math
from typing import Annotated, NamedTuple

from chemlab_gym.declaration.family import Family, Prior
from chemlab_gym.declaration.instruments import Noise, Reading
from chemlab_gym.declaration.parts import Bell
from chemlab_gym.declaration.quantities import Linear, Log, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import LN10, log_error

PH_WIDTH = 0.04
CONCENTRATION_WIDTH = 0.05
VOLUME_WIDTH = 0.03
PREDICTION_WIDTH = 0.05


# With these stocks, targets and aliquots, the equation stays within 0.1 pH of a full charge balance.
class Given(NamedTuple):
    acid_stock_M: Annotated[float, Linear(0.5, 0.8, "strength of the weak acid", "mol/L", domain="positive")]
    base_stock_M: Annotated[float, Linear(0.5, 0.8, "strength of its conjugate base", "mol/L", domain="positive")]
    target_pH: Annotated[float, Linear(6.2, 7.8, "pH wanted")]
    target_concentration_M: Annotated[float, Linear(0.1, 0.2, "acid plus base wanted", "mol/L", domain="positive")]
    target_volume_mL: Annotated[float, Linear(100, 200, "volume wanted", "mL", domain="positive")]
    meter_sd: Annotated[float, NoiseLevel(0.05, "standard deviation of the pH meter")]
    pipette_sd_mL: Annotated[float, NoiseLevel(0.05, "standard deviation of each trial aliquot", "mL")]


class Hidden(NamedTuple):
    pKa: Annotated[float, Linear(5.2, 8.8, "pKa of the acid")]


class Draws(NamedTuple):
    pKa_above_target: Annotated[float, Linear(-1, 1, "pKa minus target_pH")]


class Setting(NamedTuple):
    acid_stock_mL: Annotated[float, Log(0.1, 10, "acid stock in the trial mix", "mL")]
    base_stock_mL: Annotated[float, Log(0.1, 10, "base stock in the trial mix", "mL")]


class Answer(NamedTuple):
    acid_stock_mL: Annotated[float, Log(1, 80, "acid stock in the recipe", "mL", domain="non-negative")]
    base_stock_mL: Annotated[float, Log(1, 80, "base stock in the recipe", "mL", domain="non-negative")]
    water_mL: Annotated[float, Log(50, 200, "water in the recipe", "mL", domain="non-negative")]
    predicted_pH: Annotated[float, Linear(6, 8, "pH that you expect of the recipe")]


def to_hidden(draws: Draws, given: Given) -> Hidden:
    return Hidden(given.target_pH + draws.pKa_above_target)


def log_ratio(given: Given, acid_mL: float, base_mL: float) -> float:
    """log10([base] / [acid]); infinite when either is left out."""
    return log_error(base_mL * given.base_stock_M, acid_mL * given.acid_stock_M) / LN10


def ph(hidden: Hidden, given: Given, mix: Setting | Answer) -> float:
    return hidden.pKa + log_ratio(given, mix.acid_stock_mL, mix.base_stock_mL)


def noise_sd(hidden: Hidden, given: Given, mix: Setting, mean: float) -> float:
    """The meter's error and both aliquots' errors, propagated to first order."""
    pipetting = (given.pipette_sd_mL / LN10) ** 2 * (1 / mix.acid_stock_mL**2 + 1 / mix.base_stock_mL**2)
    return math.sqrt(given.meter_sd**2 + pipetting)


def implied_pka_above_target(given: Given, mix: Setting, reading: float) -> tuple[float]:
    return (reading - log_ratio(given, mix.acid_stock_mL, mix.base_stock_mL) - given.target_pH,)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    total_mmol = given.target_concentration_M * given.target_volume_mL
    acid_mmol = total_mmol / (1 + math.exp(LN10 * (given.target_pH - hidden.pKa)))
    acid_mL, base_mL = acid_mmol / given.acid_stock_M, (total_mmol - acid_mmol) / given.base_stock_M
    return Answer(acid_mL, base_mL, given.target_volume_mL - acid_mL - base_mL, given.target_pH)


def volume_mL(recipe: Answer) -> float:
    return recipe.acid_stock_mL + recipe.base_stock_mL + recipe.water_mL


def ph_error(recipe: Answer, hidden: Hidden, given: Given) -> float:
    return (ph(hidden, given, recipe) - given.target_pH) / PH_WIDTH


def concentration_error(recipe: Answer, hidden: Hidden, given: Given) -> float:
    total_mmol = recipe.acid_stock_mL * given.acid_stock_M + recipe.base_stock_mL * given.base_stock_M
    return log_error(total_mmol, given.target_concentration_M * volume_mL(recipe)) / CONCENTRATION_WIDTH


def volume_error(recipe: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(volume_mL(recipe), given.target_volume_mL) / VOLUME_WIDTH


def prediction_error(recipe: Answer, hidden: Hidden, given: Given) -> float:
    return (recipe.predicted_pH - ph(hidden, given, recipe)) / PREDICTION_WIDTH


BUFFER = Family(
    name="buffer",
    id="ChemLab/Buffer-v0",
    title="Buffer recipe",
    task="You have stocks of a weak acid, whose pKa is not known, and of its conjugate base. Read the pH of small "
    "trial mixes, then give a recipe of both stocks and water that has the target pH, total concentration and "
    "volume. The recipe is measured out exactly, volumes add, and activities equal concentrations.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    prior=Prior(Draws, to_hidden),
    reading=Reading(
        "pH",
        Linear(4, 10, "pH"),
        ph,
        "pH = pKa + log10(base_stock_mL * base_stock_M / (acid_stock_mL * acid_stock_M))",
    ),
    noise=Noise(
        noise_sd,
        "Gaussian, with variance meter_sd^2 + (pipette_sd_mL / ln 10)^2 * (1 / acid_stock_mL^2 + 1 / base_stock_mL^2)",
    ),
    notes=implied_pka_above_target,
    single_turn_gives=("pKa",),
    solve=solve,
    accuracy=Bell(
        0.72,
        {"pH": ph_error, "concentration": concentration_error},
        f"rms((the recipe's true pH - target_pH) / {PH_WIDTH}, ln(its total concentration / "
        f"target_concentration_M) / {CONCENTRATION_WIDTH})",
    ),
    design=Bell(
        0.14, {"volume": volume_error}, f"ln(the sum of your three volumes / target_volume_mL) / {VOLUME_WIDTH}"
    ),
    free_design=True,
    consistency=Bell(
        0.14, {"prediction": prediction_error}, f"(predicted_pH - the recipe's true pH) / {PREDICTION_WIDTH}"
    ),
)


class BufferEnv(LabEnv):
    family = BUFFER
