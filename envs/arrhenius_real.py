"""The Arrhenius law with an imperfect thermostat, and a catalyst that unfolds when it is too hot."""

import math
from dataclasses import replace
from typing import Annotated, NamedTuple

from chemlab_gym.declaration.family import Prior
from chemlab_gym.declaration.fields import spreads
from chemlab_gym.declaration.instruments import Noise
from chemlab_gym.declaration.parts import Leverage
from chemlab_gym.declaration.quantities import Linear, Log, NoiseLevel, Reciprocal
from chemlab_gym.envs import arrhenius as ideal
from chemlab_gym.envs.arrhenius import ARRHENIUS, MID_WINDOW, R, Setting, arrhenius, noise_growth
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import per_noise

ROOM_K = 298.0
DEGRADATION_KJ_MOL = 300.0  # the enthalpy of the change, which sets how sharp it is

# The best follow-up is sought at so many steps of ln k, up to a little past the bend or the window's fast end.
_STEPS, _STEP, _PAST_BEND, _FASTEST = 64, 0.09, 0.35, 3 * ideal.FASTEST
_COLDEST_K, _HOTTEST_K = ARRHENIUS.limits["temperature_K"]


class Given(NamedTuple):
    target_temperature_K: Annotated[float, Linear(273, 293, "storage temperature", "K", domain="positive")]
    noise_sd: Annotated[float, NoiseLevel(0.06, "standard deviation of ln k inside the instrument's window")]
    # A thermal block is within 0.2 K at 50 C and 0.4 K at 72 C: 0.85% of the rise, or over sqrt(3) as a deviation.
    thermostat_sd: Annotated[float, NoiseLevel(0.005, f"temperature error of a run, per kelvin above {ROOM_K:g} K")]


class Hidden(NamedTuple):
    activation_energy_kj_mol: Annotated[float, Log(40, 140, "activation energy Ea", "kJ/mol")]
    pre_exponential_s_inv: Annotated[float, Log(1e2, 1e21, "pre-exponential factor A", "1/s")]
    degradation_K: Annotated[float, Reciprocal(325, 510, "temperature Td at which half the catalyst is lost", "K")]


class Draws(NamedTuple):
    activation_energy_kj_mol: Annotated[float, Log(40, 140, "activation energy Ea", "kJ/mol")]
    mid_window_K: Annotated[
        float, Reciprocal(325, 385, f"temperature at which the intact k is {MID_WINDOW:g} 1/s", "K")
    ]
    degradation_rate_s_inv: Annotated[float, Log(0.02, 0.2, "intact k at the temperature Td", "1/s")]


_ENERGY_SPREAD, _WINDOW_SPREAD, _DEGRADATION_SPREAD = spreads(Draws)


def to_hidden(draws: Draws, given: Given) -> Hidden:
    energy = draws.activation_energy_kj_mol
    ln_a = math.log(MID_WINDOW) + energy / (R * draws.mid_window_K)
    return Hidden(energy, math.exp(ln_a), energy / (R * (ln_a - math.log(draws.degradation_rate_s_inv))))


def spoilt_per_intact(hidden: Hidden, setting: Setting) -> float:
    """The catalyst has two states, whose balance follows van 't Hoff's equation."""
    return math.exp(DEGRADATION_KJ_MOL / R * (1 / hidden.degradation_K - 1 / setting.temperature_K))


def ln_k(hidden: Hidden, given: Given, setting: Setting) -> float:
    intact = arrhenius(math.log(hidden.pre_exponential_s_inv), hidden.activation_energy_kj_mol, setting.temperature_K)
    return intact - math.log(1 + spoilt_per_intact(hidden, setting))


def share_lost(hidden: Hidden, setting: Setting) -> float:
    return 1 - 1 / (1 + spoilt_per_intact(hidden, setting))


def noise_sd(hidden: Hidden, given: Given, setting: Setting, mean: float) -> float:
    """The instrument's scatter, and the thermostat's carried through the slope of ln k."""
    apparent_energy = hidden.activation_energy_kj_mol - DEGRADATION_KJ_MOL * share_lost(hidden, setting)
    per_energy = given.thermostat_sd * (setting.temperature_K - ROOM_K) * (1 / setting.temperature_K) ** 2 * (1 / R)
    return math.sqrt((given.noise_sd * noise_growth(mean)) ** 2 + (apparent_energy * per_energy) ** 2)


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float, float]:
    """To ln Ea, 1 / mid_window_K and ln(degradation_rate_s_inv), whose priors are independent.

    A spoilt catalyst tells of the intact one only to somebody who trusts the law of its decay, so it does not count.
    """
    energy, lost = hidden.activation_energy_kj_mol, share_lost(hidden, setting)
    weight = (1 - lost) * per_noise(noise_sd(hidden, given, setting, ln_k(hidden, given, setting)))
    middle, bend = R * math.log(hidden.pre_exponential_s_inv / MID_WINDOW) / energy, lost * DEGRADATION_KJ_MOL
    by_energy = (energy * (middle - 1 / setting.temperature_K) - bend * (middle - 1 / hidden.degradation_K)) * (1 / R)
    by_window, by_degradation = (energy - bend) * (1 / R), bend * (1 / energy)
    return (
        weight * _ENERGY_SPREAD * by_energy,
        weight * _WINDOW_SPREAD * by_window,
        weight * _DEGRADATION_SPREAD * by_degradation,
    )


def grid_point(hidden: Hidden, given: Given, number: int) -> Setting:
    per_ln_k = R / hidden.activation_energy_kj_mol  # the fall in 1 / T
    too_fast = math.log(hidden.pre_exponential_s_inv / _FASTEST) * per_ln_k
    hottest = max(1 / hidden.degradation_K - _PAST_BEND * per_ln_k, too_fast, 1 / _HOTTEST_K)
    coldest = min(hottest + (_STEPS - 1) * _STEP * per_ln_k, 1 / _COLDEST_K)
    return Setting(1 / (coldest - number * _STEP * per_ln_k))


ARRHENIUS_REAL = replace(
    ARRHENIUS,
    name="arrhenius-real",
    id="ChemLab/ArrheniusReal-v1",
    title="Arrhenius law, realistic",
    has_faults=True,
    task="A catalyst decomposes a compound by a first-order reaction, too slowly to follow at its storage temperature. "
    "Measure the rate constant at higher temperatures; each reading is a fresh run. The thermostat misses its set "
    "point a little, and above some temperature the catalyst degrades. Find the activation energy of the intact "
    "catalyst, and predict the rate constant and half-life in storage, where it is intact.",
    closed_task="A catalyst decomposes a compound by a first-order reaction, too slowly to follow at its storage "
    "temperature. Measure the rate constant at higher temperatures; each reading is a fresh run. "
    f"{ideal.WINDOW_IN_WORDS} Find the activation energy that holds in storage, and predict the rate constant and "
    "half-life there.",
    Given=Given,
    Hidden=Hidden,
    prior=Prior(Draws, to_hidden),
    budget=10,
    reading=ARRHENIUS.reading._replace(
        model=ln_k,
        equation=f"ln k = ln A - Ea / (R * T) - ln(1 + exp({DEGRADATION_KJ_MOL:g} kJ/mol / R * (1 / Td - 1 / T))), "
        f"with T = temperature_K and R = {R} kJ/(mol K)",
    ),
    noise=Noise(
        noise_sd,
        f"Gaussian on ln k, with variance (noise_sd * (1 + {ideal.NOISE_PER_DECADE} * d))^2 + (thermostat_sd * (T - "
        f"{ROOM_K:g}) * d ln k / dT)^2, where d is the number of decades by which the true k lies outside the "
        f"instrument's window, {ideal.SLOWEST:g} to {ideal.FASTEST:g} 1/s",
    ),
    design=Leverage(
        ARRHENIUS.weights[1],
        3,
        "the fraction by which a reading at next_temperature_K raises 1 / det(covariance of ln A and Ea) in a fit of "
        "ln A, Ea and Td to the prior and your readings, at their true values and with every reading weighted by "
        "(the share of the catalyst that is intact)^2 / its true variance",
        sensitivity,
        grid_point,
        candidates=_STEPS,
        nuisance=1,
        scaled=True,
    ),
    free_design=False,
)


class ArrheniusRealEnv(LabEnv):
    family = ARRHENIUS_REAL
