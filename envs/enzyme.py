"""Michaelis-Menten kinetics with an inhibitor: v = Vmax S / (alpha Km + alpha' S)."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from chemlab_gym import exact
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import spreads
from chemlab_gym.declaration.instruments import Noise, Reading
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Choice, Linear, Log, Next, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import log_error, log_signal_error, per_noise, rms, signal_error

KINDS = ("competitive", "uncompetitive", "noncompetitive", "none")
COMPETITIVE, UNCOMPETITIVE, NONCOMPETITIVE, NONE = range(len(KINDS))

# The scatter does not vanish with the rate, and the substrate's own signal adds to it.
BACKGROUND, BACKGROUND_PER_MM = 10.0, 1.0  # uM/min

VMAX_WIDTH, KM_WIDTH, KI_WIDTH = 0.04, 0.08, 0.08
PREDICTION_WIDTH = 0.08
RATE_FLOOR = 0.5

# Where the best follow-up is sought, in multiples of Km and of Ki.
_GRID = np.meshgrid(exact.geomspace(0.18, 80, 16), [0.0, *exact.geomspace(0.9, 90, 13)])
_SUBSTRATES, _INHIBITORS = (axis.ravel() for axis in _GRID)


class Given(NamedTuple):
    # Replicate rates on a stopped-flow instrument scatter by 2.6%.
    relative_sd: Annotated[float, NoiseLevel(0.026, "relative standard deviation of a fast rate")]


class Hidden(NamedTuple):
    inhibition: Annotated[float, Choice(KINDS, "kind of inhibition")]
    vmax_uM_per_min: Annotated[float, Log(20, 200, "limiting rate Vmax", "uM/min")]
    km_mM: Annotated[float, Log(0.02, 10, "Michaelis constant Km", "mM")]
    ki_uM: Annotated[float, Log(0.3, 100, "inhibition constant Ki", "uM")]


_, _VMAX_SPREAD, _KM_SPREAD, _KI_SPREAD = spreads(Hidden)


class Setting(NamedTuple):
    substrate_mM: Annotated[float, Log(0.002, 100, "substrate concentration S", "mM")]
    inhibitor_uM: Annotated[float, Log(0.001, 2000, "inhibitor concentration I", "uM")]


class Answer(NamedTuple):
    inhibition: Annotated[float, Choice(KINDS, "kind of inhibition")]
    vmax_uM_per_min: Annotated[float, Log(15, 270, "limiting rate Vmax", "uM/min")]
    km_mM: Annotated[float, Log(0.01, 20, "Michaelis constant Km", "mM")]
    ki_uM: Annotated[float, Log(0.15, 200, "inhibition constant Ki (not scored if there is no inhibition)", "uM")]
    next_substrate_mM: Annotated[float, Next("substrate_mM", "best substrate concentration for one more reading")]
    next_inhibitor_uM: Annotated[float, Next("inhibitor_uM", "best inhibitor concentration for that reading")]
    predicted_rate_uM_per_min: Annotated[
        float, Log(1e-7, 270, "rate that you expect of that reading", "uM/min", domain="any")
    ]


def michaelis_menten(vmax: float, km: float, substrate: float) -> float:
    return vmax * substrate / (km + substrate)


def alphas(kind: float, ki: float, inhibitor: float) -> tuple[float, float]:
    """The factors alpha and alpha', for an inhibitor that binds the free enzyme and the enzyme-substrate complex."""
    alpha = 1 + inhibitor / ki
    return 1.0 if kind in (UNCOMPETITIVE, NONE) else alpha, 1.0 if kind in (COMPETITIVE, NONE) else alpha


def inhibited_rate(kind: float, vmax: float, km: float, ki: float, substrate: float, inhibitor: float) -> float:
    """In any units, with Km in the substrate's and Ki in the inhibitor's. `kind` is a position in KINDS."""
    alpha, alpha_prime = alphas(kind, ki, inhibitor)
    return vmax * substrate / (alpha * km + alpha_prime * substrate)


def rate(enzyme: Hidden | Answer, given: Given, setting: Setting) -> float:
    vmax, km, ki = enzyme.vmax_uM_per_min, enzyme.km_mM, enzyme.ki_uM
    return inhibited_rate(enzyme.inhibition, vmax, km, ki, setting.substrate_mM, setting.inhibitor_uM)


def background(setting: Setting) -> float:
    return BACKGROUND + BACKGROUND_PER_MM * setting.substrate_mM


def noise_sd(hidden: Hidden, given: Given, setting: Setting, mean: float) -> float:
    return given.relative_sd * (mean + background(setting))


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float, float]:
    """To ln Vmax, ln Km and ln Ki."""
    alpha, alpha_prime = alphas(hidden.inhibition, hidden.ki_uM, setting.inhibitor_uM)
    km, substrate = hidden.km_mM, setting.substrate_mM
    per_total = 1 / (alpha * km + alpha_prime * substrate)
    v = hidden.vmax_uM_per_min * substrate * per_total
    signal = v * per_noise(given.relative_sd) / (v + background(setting))
    inhibited = ((alpha - 1) * km + (alpha_prime - 1) * substrate) * per_total
    return _VMAX_SPREAD * signal, -_KM_SPREAD * signal * alpha * km * per_total, _KI_SPREAD * signal * inhibited


def grid_point(hidden: Hidden, given: Given, number: int) -> Setting:
    return Setting(_SUBSTRATES[number] * hidden.km_mM, _INHIBITORS[number] * hidden.ki_uM)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    kind, vmax, km, ki = hidden
    return Answer(kind, vmax, km, ki, follow_up.substrate_mM, follow_up.inhibitor_uM, rate(hidden, given, follow_up))


def kind_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return 0.0 if answer.inhibition == hidden.inhibition else math.inf


def vmax_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.vmax_uM_per_min, hidden.vmax_uM_per_min) / VMAX_WIDTH


def km_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.km_mM, hidden.km_mM) / KM_WIDTH


def ki_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    """Where there is no Ki, the right answer is to say so."""
    if hidden.inhibition == NONE:
        return kind_error(answer, hidden, given)
    return log_error(answer.ki_uM, hidden.ki_uM) / KI_WIDTH


def accuracy_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    vmax, km = vmax_error(answer, hidden, given), km_error(answer, hidden, given)
    error = rms(vmax, km) if hidden.inhibition == NONE else rms(vmax, km, ki_error(answer, hidden, given))
    return error + kind_error(answer, hidden, given)


def implied_rate(answer: Answer, given: Given) -> float:
    return rate(answer, given, Setting(answer.next_substrate_mM, answer.next_inhibitor_uM))


def prediction_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return (
        log_signal_error(answer.predicted_rate_uM_per_min, implied_rate(answer, given), RATE_FLOOR) / PREDICTION_WIDTH
    )


def consistency_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return signal_error(answer.predicted_rate_uM_per_min, implied_rate(answer, given), RATE_FLOOR) / PREDICTION_WIDTH


ENZYME = Family(
    name="enzyme",
    id="ChemLab/Enzyme-v1",
    title="Enzyme inhibition",
    task="An enzyme follows Michaelis-Menten kinetics, and a compound may inhibit it. Measure initial rates at "
    "concentrations of substrate and inhibitor of your choice; the lowest inhibitor concentration is as good as "
    "none. Find the kind of inhibition, Vmax, Km and Ki.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    budget=8,
    reading=Reading(
        "rate_uM_per_min",
        Linear(0, 200, "initial rate v", "uM/min"),
        rate,
        "v = Vmax * S / (a * Km + b * S), where competitive inhibition has a = 1 + I / Ki and b = 1, uncompetitive "
        "has a = 1 and b = 1 + I / Ki, noncompetitive has a = b = 1 + I / Ki, and none has a = b = 1",
    ),
    noise=Noise(
        noise_sd,
        f"Gaussian, with standard deviation relative_sd * (v + {BACKGROUND:g} + {BACKGROUND_PER_MM:g} * substrate_mM)",
    ),
    solve=solve,
    accuracy=Bell(
        0.70,
        {"inhibition": kind_error, "vmax": vmax_error, "km": km_error, "ki": ki_error},
        f"rms(ln(your Vmax / true Vmax) / {VMAX_WIDTH}, ln(your Km / true Km) / {KM_WIDTH}, ln(your Ki / true Ki) / "
        f"{KI_WIDTH}), without the Ki term if there is no inhibition; infinite if the kind of inhibition is wrong",
        overall=accuracy_error,
    ),
    design=Leverage(
        0.15,
        8,
        "the leverage of a reading at next_substrate_mM and next_inhibitor_uM in a fit of the true model's constants "
        "to the prior and your readings, at their true values and with every reading weighted by its true inverse "
        "variance",
        sensitivity,
        grid_point,
        candidates=len(_SUBSTRATES),
        scaled=True,
    ),
    consistency=Bell(
        0.15,
        {"prediction": prediction_error},
        f"(predicted_rate_uM_per_min - v) / (v + {RATE_FLOOR}) / {PREDICTION_WIDTH}, where v is the rate that your "
        "kind of inhibition and constants give at next_substrate_mM and next_inhibitor_uM",
        overall=consistency_error,
    ),
)


class EnzymeEnv(LabEnv):
    family = ENZYME
