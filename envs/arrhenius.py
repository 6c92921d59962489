"""The temperature dependence of a rate constant: ln k = ln A - Ea / (R T)."""

import math
from typing import Annotated, NamedTuple

from chemlab_gym import exact
from chemlab_gym.declaration.family import Family, Prior
from chemlab_gym.declaration.instruments import Noise, Reading
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Linear, Log, Next, NoiseLevel, Reciprocal
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import LN2, LN10, log_error

R = 8.314462618e-3  # kJ/(mol K)

# The instrument times a reaction well only within a window of rate constants.
SLOWEST, FASTEST = 1e-3, 1e-1  # 1/s
LN_SLOWEST, LN_FASTEST = exact.log(SLOWEST), exact.log(FASTEST)
MID_WINDOW = math.sqrt(SLOWEST * FASTEST)
NOISE_PER_DECADE = 10
WINDOW_IN_WORDS = "The instrument is made for half-lives from several seconds to about ten minutes."

ENERGY_WIDTH = 0.03
RATE_WIDTH = 0.30
HALF_LIFE_WIDTH = 0.10


class Given(NamedTuple):
    target_temperature_K: Annotated[float, Linear(273, 293, "storage temperature", "K", domain="positive")]
    noise_sd: Annotated[float, NoiseLevel(0.06, "standard deviation of ln k inside the instrument's window")]


class Hidden(NamedTuple):
    activation_energy_kj_mol: Annotated[float, Log(40, 140, "activation energy Ea", "kJ/mol")]
    pre_exponential_s_inv: Annotated[float, Log(1e2, 1e21, "pre-exponential factor A", "1/s")]


class Draws(NamedTuple):
    activation_energy_kj_mol: Annotated[float, Log(40, 140, "activation energy Ea", "kJ/mol")]
    mid_window_K: Annotated[float, Reciprocal(325, 450, f"temperature at which k is {MID_WINDOW:g} 1/s", "K")]


class Setting(NamedTuple):
    temperature_K: Annotated[float, Reciprocal(300, 510, "temperature", "K")]


class Answer(NamedTuple):
    activation_energy_kj_mol: Annotated[float, Log(35, 160, "activation energy Ea", "kJ/mol", domain="any")]
    predicted_rate_constant_s_inv: Annotated[float, Log(1e-13, 1e-2, "k at the storage temperature", "1/s")]
    predicted_half_life_s: Annotated[float, Log(LN2 / 1e-2, LN2 / 1e-13, "half-life in storage", "s")]
    next_temperature_K: Annotated[float, Next("temperature_K", "best temperature for one more reading")]


def to_hidden(draws: Draws, given: Given) -> Hidden:
    energy = draws.activation_energy_kj_mol
    return Hidden(energy, MID_WINDOW * math.exp(energy / (R * draws.mid_window_K)))


def arrhenius(ln_a: float, energy_kj_mol: float, temperature_K: float) -> float:
    return ln_a - energy_kj_mol / R * (1 / temperature_K)


def ln_k(hidden: Hidden, given: Given, setting: Setting) -> float:
    ln_a = math.log(hidden.pre_exponential_s_inv)
    return arrhenius(ln_a, hidden.activation_energy_kj_mol, setting.temperature_K)


def noise_growth(ln_rate: float) -> float:
    outside = max(LN_SLOWEST - ln_rate, ln_rate - LN_FASTEST, 0.0)
    return 1 + NOISE_PER_DECADE / LN10 * outside


def noise_sd(hidden: Hidden, given: Given, setting: Setting, mean: float) -> float:
    return given.noise_sd * noise_growth(mean)


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float]:
    """To the intercept and the slope of the Arrhenius plot."""
    weight = 1 / noise_growth(ln_k(hidden, given, setting))
    return weight, weight * (1 / setting.temperature_K)


def corner(hidden: Hidden, given: Given, number: int) -> Setting:
    """The ends of the range and the window's edges: between these, weighted leverage has no maximum."""
    ln_rate = (-math.inf, LN_SLOWEST, LN_FASTEST, math.inf)[number]
    barrier = math.log(hidden.pre_exponential_s_inv) - ln_rate
    return Setting(hidden.activation_energy_kj_mol / (R * barrier) if barrier > 0 else math.inf)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    k = math.exp(ln_k(hidden, given, Setting(given.target_temperature_K)))
    return Answer(hidden.activation_energy_kj_mol, k, LN2 / k, follow_up.temperature_K)


def energy_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.activation_energy_kj_mol, hidden.activation_energy_kj_mol) / ENERGY_WIDTH


def rate_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    in_storage = ln_k(hidden, given, Setting(given.target_temperature_K))
    return (math.log(answer.predicted_rate_constant_s_inv) - in_storage) / RATE_WIDTH


def half_life_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.predicted_half_life_s, LN2 / answer.predicted_rate_constant_s_inv) / HALF_LIFE_WIDTH


ARRHENIUS = Family(
    name="arrhenius",
    id="ChemLab/Arrhenius-v0",
    title="Arrhenius law",
    task="A compound decomposes by a first-order reaction, too slowly to follow at its storage temperature. "
    "Measure its rate constant at higher temperatures, find the activation energy, and predict the rate "
    "constant and half-life in storage.",
    closed_task="A compound decomposes by a first-order reaction, too slowly to follow at its storage temperature. "
    f"Measure its rate constant at higher temperatures. {WINDOW_IN_WORDS} Find the activation energy, and predict the "
    "rate constant and half-life in storage.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    prior=Prior(Draws, to_hidden),
    reading=Reading(
        "rate_constant_s_inv",
        Log(1e-4, 1, "rate constant k", "1/s"),
        ln_k,
        f"ln k = ln A - Ea / (R * temperature_K), with R = {R} kJ/(mol K)",
    ),
    noise=Noise(
        noise_sd,
        f"Gaussian on ln k, with standard deviation noise_sd * (1 + {NOISE_PER_DECADE} * d), where d is the number "
        f"of decades by which the true k lies outside the instrument's window, {SLOWEST:g} to {FASTEST:g} 1/s",
    ),
    solve=solve,
    accuracy=Bell(
        0.72,
        {"activation_energy": energy_error, "rate_constant": rate_error},
        f"rms(ln(your Ea / true Ea) / {ENERGY_WIDTH}, ln(your k / true k at target_temperature_K) / {RATE_WIDTH})",
    ),
    design=Leverage(
        0.15,
        2,
        "the leverage of a reading at next_temperature_K in a straight-line fit of ln k against 1/T to your "
        "readings, with every reading weighted by its true inverse variance",
        sensitivity,
        corner,
        candidates=4,
    ),
    free_design=True,
    consistency=Bell(
        0.13, {"half_life": half_life_error}, f"ln(predicted_half_life_s / the half-life of your k) / {HALF_LIFE_WIDTH}"
    ),
)


class ArrheniusEnv(LabEnv):
    family = ARRHENIUS
