"""First-order kinetics followed by absorbance: A(t) = baseline + amplitude exp(-k t)."""

import math
from typing import Annotated, NamedTuple

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Gaussian, Reading
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Linear, Log, Next, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import LN2, log_error, rms, signal_error

RATE_WIDTH = 0.08
CONSISTENCY_WIDTH = 0.08
ABSORBANCE_FLOOR = 0.01


class Given(NamedTuple):
    baseline: Annotated[float, Linear(0.1, 0.3, "absorbance once the reaction is over")]
    amplitude: Annotated[float, Linear(0.7, 1.0, "absorbance of the reactant at the start", domain="positive")]
    noise_sd: Annotated[float, NoiseLevel(0.025, "standard deviation of a reading")]


class Hidden(NamedTuple):
    rate_constant_per_min: Annotated[float, Log(0.001, 1, "rate constant k", "1/min")]


class Setting(NamedTuple):
    time_min: Annotated[float, Log(0.1, 3000, "time since mixing", "min")]


class Answer(NamedTuple):
    rate_constant_per_min: Annotated[float, Log(0.0005, 2, "rate constant k", "1/min")]
    half_life_min: Annotated[float, Log(LN2 / 2, LN2 / 0.0005, "half-life", "min")]
    next_measurement_min: Annotated[float, Next("time_min", "best time for one more reading")]
    predicted_absorbance: Annotated[float, Linear(0, 1.4, "absorbance that you expect at that time")]


def decay(baseline: float, amplitude: float, k: float, time: float) -> float:
    return baseline + amplitude * math.exp(-k * time)


def absorbance(hidden: Hidden, given: Given, setting: Setting) -> float:
    return decay(given.baseline, given.amplitude, hidden.rate_constant_per_min, setting.time_min)


def fraction_left(given: Given, setting: Setting, reading: float) -> tuple[float]:
    return (2 * (reading - given.baseline) / given.amplitude - 1,)


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float]:
    """dA/dk, but for the constant amplitude."""
    return (-setting.time_min * math.exp(-hidden.rate_constant_per_min * setting.time_min),)


def lifetime(hidden: Hidden, given: Given, number: int) -> Setting:
    return Setting(1 / hidden.rate_constant_per_min)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    k = hidden.rate_constant_per_min
    return Answer(k, LN2 / k, follow_up.time_min, absorbance(hidden, given, follow_up))


def rate_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.rate_constant_per_min, hidden.rate_constant_per_min) / RATE_WIDTH


def inconsistencies(answer: Answer, given: Given) -> tuple[float, float]:
    """Of the half-life and of the prediction, against what the answer's own k implies."""
    implied = solve(Hidden(answer.rate_constant_per_min), given, Setting(answer.next_measurement_min))
    half_life = log_error(answer.half_life_min, implied.half_life_min)
    return half_life, signal_error(answer.predicted_absorbance, implied.predicted_absorbance, ABSORBANCE_FLOOR)


def half_life_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return inconsistencies(answer, given)[0] / CONSISTENCY_WIDTH


def prediction_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return inconsistencies(answer, given)[1] / CONSISTENCY_WIDTH


def consistency_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return rms(*inconsistencies(answer, given)) / CONSISTENCY_WIDTH


KINETICS = Family(
    name="kinetics",
    id="ChemLab/Kinetics-v0",
    title="First-order kinetics",
    task="A coloured reactant fades by a first-order reaction in a spectrophotometer. Each reading is a fresh "
    "run, so you may choose times in any order. Find the rate constant.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    reading=Reading(
        "absorbance",
        Linear(0, 1.4, "absorbance"),
        absorbance,
        "absorbance = baseline + amplitude * exp(-k * time_min)",
    ),
    noise=Gaussian("noise_sd"),
    notes=fraction_left,
    solve=solve,
    accuracy=Bell(0.55, {"rate_constant": rate_error}, f"ln(your k / true k) / {RATE_WIDTH}"),
    design=Leverage(0.20, 2, "(dA/dk)^2 at next_measurement_min, for the true k", sensitivity, lifetime),
    free_design=True,
    consistency=Bell(
        0.25,
        {"half_life": half_life_error, "prediction": prediction_error},
        f"rms(ln(half_life_min / the half-life of your k), (predicted_absorbance - A) / (A + {ABSORBANCE_FLOOR})) "
        f"/ {CONSISTENCY_WIDTH}, where A is the absorbance that your k gives at next_measurement_min",
        overall=consistency_error,
    ),
)


class KineticsEnv(LabEnv):
    family = KINETICS
