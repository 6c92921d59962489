"""A weak acid titrated with a strong base. The pH follows from the charge balance [Na+] + [H+] = [A-] + [OH-]."""

import math
from typing import Annotated, NamedTuple

from chemlab_gym.chemistry.equilibria import acid_system, charge_balance, released
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Noise, Reading
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Linear, Log, Next, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import LN10, clip, log_error

KW = 1e-14  # at 25 C
LARGEST_JUMP = 1.0  # pH: at the end point the curve is too bent for its slope to say how far a drop moves it

CONCENTRATION_WIDTH = 0.01
PKA_WIDTH = 0.02
END_POINT_WIDTH = 0.02
PREDICTION_WIDTH = 0.15
VOLUME_SLACK = 0.01  # on the jump, rounding a volume and a concentration to three figures moves the pH by units


class Given(NamedTuple):
    sample_mL: Annotated[float, Linear(25, 25, "volume of the acid solution", "mL", domain="positive")]
    base_M: Annotated[float, Linear(0.09, 0.11, "strength of the sodium hydroxide", "mol/L", domain="positive")]
    # A calibrated laboratory meter is good to 0.02, and a burette to about half a drop.
    meter_sd: Annotated[float, NoiseLevel(0.02, "standard deviation of the pH meter")]
    burette_sd_mL: Annotated[float, NoiseLevel(0.03, "standard deviation of the volume at each reading", "mL")]


class Hidden(NamedTuple):
    concentration_M: Annotated[float, Log(0.015, 0.15, "concentration of the acid", "mol/L")]
    pKa: Annotated[float, Linear(3, 8, "pKa of the acid")]


class Setting(NamedTuple):
    base_mL: Annotated[float, Linear(0, 50, "total volume of base added so far", "mL", irreversible=True)]


class Answer(NamedTuple):
    concentration_M: Annotated[float, Log(0.012, 0.19, "concentration of the acid", "mol/L")]
    pKa: Annotated[float, Linear(2.5, 8.5, "pKa of the acid")]
    end_point_mL: Annotated[float, Log(2.5, 55, "volume of base at the equivalence point", "mL")]
    next_base_mL: Annotated[float, Next("base_mL", "volume that would best fix the concentration in a repeat")]
    predicted_pH: Annotated[float, Linear(1, 13, "pH that you expect at that volume")]


def titration_ph(
    base_volume: float,
    base_M: float,
    sample_volume: float,
    acid_M: float,
    pka1: float,
    pka2: float = math.inf,
    pka3: float = math.inf,
    debye_huckel_a: float = 0.0,
) -> float:
    """The curve of a neutral acid with up to three protons, at 25 C. The volumes share any unit.

    The solution is ideal, unless a Debye-Hueckel slope (0.51 in water) is given for Davies activities.
    """
    volume = sample_volume + base_volume
    acid = acid_system(acid_M * sample_volume / volume, 0, pka1, pka2, pka3)
    return charge_balance((acid,), base_M * base_volume / volume, 0.0, KW, debye_huckel_a)[0]


def monoprotic_hydrogen(acid: float, sodium: float, ka: float) -> float:
    """[H+] in the ideal, monoprotic case of `titration_ph`, in closed form and many times faster.

    The balance is the cubic (h + Ka + Na) h^2 + (Ka (Na - acid) - Kw) h = Ka Kw. The h in its first bracket counts
    only in acid solution, where water's own ions do not; with that h known, a quadratic is left.
    """
    square = released(ka, max(acid - sodium, 0.0), sodium) + ka + sodium
    linear = ka * (sodium - acid) - KW
    root = math.sqrt(linear * linear + 4 * square * ka * KW)
    return 2 * ka * KW / (linear + root) if linear > 0 else (root - linear) / (2 * square)


def flask(sample: Hidden, given: Given, setting: Setting) -> tuple[float, float, float]:
    """The acid in both its forms, the sodium, and Ka."""
    per_mL = 1 / (given.sample_mL + setting.base_mL)
    acid, sodium = sample.concentration_M * given.sample_mL * per_mL, given.base_M * setting.base_mL * per_mL
    return acid, sodium, math.exp(-LN10 * sample.pKa)


def ph(hidden: Hidden, given: Given, setting: Setting) -> float:
    return -math.log(monoprotic_hydrogen(*flask(hidden, given, setting))) * (1 / LN10)


def slopes(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float]:
    """Of the pH by ln(concentration) and by the volume of base, through the buffer capacity."""
    acid, sodium, ka = flask(hidden, given, setting)
    hydrogen = monoprotic_hydrogen(acid, sodium, ka)
    hydroxide, ionised = KW / hydrogen, ka / (ka + hydrogen)
    capacity = LN10 * (hydrogen + hydroxide + acid * ionised * (1 - ionised))
    base_per_mL = (given.base_M + hydrogen - hydroxide) / (given.sample_mL + setting.base_mL)
    return -acid * ionised / capacity, base_per_mL / capacity


def noise_sd(hidden: Hidden, given: Given, setting: Setting, mean: float) -> float:
    jump = min(given.burette_sd_mL * slopes(hidden, given, setting)[1], LARGEST_JUMP)
    return math.sqrt(given.meter_sd**2 + jump**2)


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float]:
    by_concentration, by_volume = slopes(hidden, given, setting)
    variance = given.meter_sd**2 + (given.burette_sd_mL * by_volume) ** 2
    return (by_concentration / math.sqrt(variance) if variance > 0 else by_concentration,)


def end_point_mL(concentration_M: float, given: Given) -> float:
    return concentration_M * given.sample_mL / given.base_M


def end_point(hidden: Hidden, given: Given, number: int) -> Setting:
    """No other volume gains more, to within a part in a hundred."""
    return Setting(end_point_mL(hidden.concentration_M, given))


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    titre = end_point_mL(hidden.concentration_M, given)
    return Answer(hidden.concentration_M, hidden.pKa, titre, follow_up.base_mL, ph(hidden, given, follow_up))


def concentration_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.concentration_M, hidden.concentration_M) / CONCENTRATION_WIDTH


def pka_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return (answer.pKa - hidden.pKa) / PKA_WIDTH


def end_point_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.end_point_mL, end_point_mL(answer.concentration_M, given)) / END_POINT_WIDTH


def prediction_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    submitted = Hidden(answer.concentration_M, clip(answer.pKa, -20.0, 40.0))  # so that Ka is finite and positive
    least = ph(submitted, given, Setting(answer.next_base_mL * (1 - VOLUME_SLACK)))
    most = ph(submitted, given, Setting(answer.next_base_mL * (1 + VOLUME_SLACK)))
    return (answer.predicted_pH - clip(answer.predicted_pH, least, most)) / PREDICTION_WIDTH


TITRATION = Family(
    name="titration",
    id="ChemLab/Titration-v1",
    title="Acid-base titration",
    task="A flask holds your only sample of a weak monoprotic acid, at 25 C. Add sodium hydroxide from a burette and "
    "read the pH. Base cannot be taken out again, so the total volume never falls. Find the acid's concentration "
    "and pKa. The solution is ideal, so that pKa holds for concentrations and needs no correction for ionic strength.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    budget=8,
    reading=Reading(
        "pH",
        Linear(1, 13, "pH"),
        ph,
        f"pH = -log10(h), where Na + h = C * Ka / (Ka + h) + {KW:g} / h, with Na = base_M * base_mL / V, "
        "C = concentration_M * sample_mL / V and V = sample_mL + base_mL",
    ),
    noise=Noise(
        noise_sd,
        f"Gaussian, with variance meter_sd^2 + min(burette_sd_mL * s, {LARGEST_JUMP:g})^2, where s is the slope of "
        "the curve in pH per mL",
    ),
    solve=solve,
    accuracy=Bell(
        0.70,
        {"concentration": concentration_error, "pKa": pka_error},
        f"rms(ln(your concentration / true one) / {CONCENTRATION_WIDTH}, (your pKa - true pKa) / {PKA_WIDTH})",
    ),
    design=Leverage(
        0.15,
        2,
        "(d pH / d concentration_M)^2 / (meter_sd^2 + (burette_sd_mL * s)^2) at next_base_mL, for the true acid",
        sensitivity,
        end_point,
    ),
    consistency=Bell(
        0.15,
        {"end_point": end_point_error, "prediction": prediction_error},
        f"rms(ln(end_point_mL / the end point of your concentration) / {END_POINT_WIDTH}, (predicted_pH - the nearest "
        f"pH that your concentration and pKa give within {VOLUME_SLACK:.0%} of next_base_mL) / {PREDICTION_WIDTH})",
    ),
)


class TitrationEnv(LabEnv):
    family = TITRATION
