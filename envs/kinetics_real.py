"""First-order kinetics in one real run: the amplitude and baseline are unknown, and a bubble may cross the beam."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from chemlab_gym import exact
from chemlab_gym.declaration.family import Prior
from chemlab_gym.declaration.fields import spreads
from chemlab_gym.declaration.instruments import Noise
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Linear, Log, NoiseLevel
from chemlab_gym.envs import kinetics as ideal
from chemlab_gym.envs.kinetics import ABSORBANCE_FLOOR, CONSISTENCY_WIDTH, KINETICS, Answer, decay
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import gaussian_log_likelihood, log_error, per_noise

OUTLIER_CHANCE, OUTLIER_FACTOR = 0.08, 25.0
RATE_WIDTH = 0.04

_LIFETIMES = np.r_[0, exact.geomspace(0.02, 8, 62), 1e9]  # where the best follow-up is sought, in units of 1 / k


class Given(NamedTuple):
    nominal_baseline: Annotated[float, Linear(0.1, 0.3, "final absorbance according to the method sheet")]
    nominal_amplitude: Annotated[
        float, Linear(0.7, 1.0, "absorbance of the reactant according to the method sheet", domain="positive")
    ]
    # The residual of a teaching spectrometer.
    noise_sd: Annotated[float, NoiseLevel(0.0055, "standard deviation of an ordinary reading")]


class Hidden(NamedTuple):
    rate_constant_per_min: Annotated[float, Log(0.001, 1, "rate constant k", "1/min")]
    baseline: Annotated[float, Linear(0.02, 0.38, "absorbance once the reaction is over")]
    amplitude: Annotated[float, Linear(0.35, 1.05, "absorbance of the reactant at the start", domain="positive")]


class Draws(NamedTuple):
    rate_constant_per_min: Annotated[float, Log(0.001, 1, "rate constant k", "1/min")]
    baseline_shift: Annotated[float, Linear(-0.08, 0.08, "baseline minus nominal_baseline")]
    amplitude_share: Annotated[float, Linear(0.5, 1.05, "amplitude over nominal_amplitude")]


_RATE_SPREAD, _BASELINE_SPREAD, _AMPLITUDE_SPREAD = spreads(Draws)


class Setting(NamedTuple):
    time_min: Annotated[float, Log(0.1, 3000, "time since mixing", "min", irreversible=True)]


def to_hidden(draws: Draws, given: Given) -> Hidden:
    baseline, amplitude = given.nominal_baseline + draws.baseline_shift, given.nominal_amplitude * draws.amplitude_share
    return Hidden(draws.rate_constant_per_min, baseline, amplitude)


def absorbance(hidden: Hidden, given: Given, setting: Setting) -> float:
    return decay(hidden.baseline, hidden.amplitude, hidden.rate_constant_per_min, setting.time_min)


def sample(mean: float, sd: float, normal: float, uniform: float) -> float:
    return mean + sd * normal * (OUTLIER_FACTOR if uniform < OUTLIER_CHANCE else 1.0)


def log_likelihood(reading: float, mean: float, sd: float) -> float:
    """The wide component is taken out as a factor, so that the sum cannot underflow."""
    ordinary_over_wide = OUTLIER_FACTOR * math.exp(-0.5 * (1 - OUTLIER_FACTOR**-2) * ((reading - mean) / sd) ** 2)
    mixture = OUTLIER_CHANCE + (1 - OUTLIER_CHANCE) * ordinary_over_wide
    return gaussian_log_likelihood(reading, mean, OUTLIER_FACTOR * sd) + math.log(mixture)


def nominal_fraction_left(given: Given, setting: Setting, reading: float) -> tuple[float]:
    return (2 * (reading - given.nominal_baseline) / given.nominal_amplitude - 1,)


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float, float]:
    """To ln k, the baseline and the amplitude."""
    lifetimes, weight = hidden.rate_constant_per_min * setting.time_min, per_noise(given.noise_sd)
    left = weight * math.exp(-lifetimes)
    by_rate, by_share = -lifetimes * hidden.amplitude * left, given.nominal_amplitude * left
    return _RATE_SPREAD * by_rate, _BASELINE_SPREAD * weight, _AMPLITUDE_SPREAD * by_share


def grid_point(hidden: Hidden, given: Given, number: int) -> Setting:
    return Setting(_LIFETIMES[number] / hidden.rate_constant_per_min)


def as_ideal(hidden: Hidden, given: Given) -> tuple[ideal.Hidden, ideal.Given]:
    """The ideal task that is left once the baseline and amplitude are known."""
    return ideal.Hidden(hidden.rate_constant_per_min), ideal.Given(hidden.baseline, hidden.amplitude, given.noise_sd)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    reaction, known = as_ideal(hidden, given)
    return ideal.solve(reaction, known, ideal.Setting(follow_up.time_min))


def rate_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.rate_constant_per_min, hidden.rate_constant_per_min) / RATE_WIDTH


def on_this_run(error: Callable[..., float]) -> Callable[..., float]:
    """An error of the ideal family, with the true baseline and amplitude."""
    return lambda answer, hidden, given: error(answer, *as_ideal(hidden, given))


_ACCURACY, _DESIGN, _CONSISTENCY = KINETICS.weights

KINETICS_REAL = replace(
    KINETICS,
    name="kinetics-real",
    id="ChemLab/KineticsReal-v1",
    title="First-order kinetics, realistic",
    has_faults=True,
    task="A coloured reactant fades by a first-order reaction in a spectrophotometer. There is one run, so the clock "
    "only moves forward; you may read again at the same time. The reactant is old and the cuvette is not clean, so "
    "the true amplitude and baseline differ from the method sheet's. Now and then a bubble spoils a reading. Find "
    "the rate constant. The follow-up is for a repeat run, so it may be at any time.",
    closed_task="A coloured reactant fades by a first-order reaction in a spectrophotometer. There is one run, so the "
    "clock only moves forward; you may read again at the same time. Find the rate constant. The follow-up is for a "
    "repeat run, so it may be at any time.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    prior=Prior(Draws, to_hidden),
    budget=12,
    reading=KINETICS.reading._replace(model=absorbance),
    noise=Noise(
        KINETICS.noise.sd,
        f"Gaussian, with standard deviation noise_sd, but {OUTLIER_FACTOR:g} times that with probability "
        f"{OUTLIER_CHANCE}",
        sample,
        log_likelihood,
    ),
    notes=nominal_fraction_left,
    solve=solve,
    accuracy=Bell(_ACCURACY, {"rate_constant": rate_error}, f"ln(your k / true k) / {RATE_WIDTH}"),
    design=Leverage(
        _DESIGN,
        4,
        "the fraction by which a reading at next_measurement_min raises 1 / variance(k) in a least-squares fit of k, "
        "baseline and amplitude to the prior and your readings, at their true values",
        sensitivity,
        grid_point,
        candidates=len(_LIFETIMES),
        nuisance=2,
        scaled=True,
    ),
    free_design=False,
    consistency=Bell(
        _CONSISTENCY,
        {"half_life": on_this_run(ideal.half_life_error), "prediction": on_this_run(ideal.prediction_error)},
        f"rms(ln(half_life_min / the half-life of your k), (predicted_absorbance - A) / (A + {ABSORBANCE_FLOOR})) "
        f"/ {CONSISTENCY_WIDTH}, where A is the absorbance that your k gives at next_measurement_min, with the true "
        "baseline and amplitude",
        overall=on_this_run(ideal.consistency_error),
    ),
)


class KineticsRealEnv(LabEnv):
    family = KINETICS_REAL
