"""Two dyes in one cuvette, by the Beer-Lambert law: A = (eps_a c_a + eps_b c_b) l."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from chemlab_gym import exact
from chemlab_gym.declaration.family import Family, Table
from chemlab_gym.declaration.instruments import Gaussian, Reading
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Linear, Log, Next, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import log_error, log_signal_error, rms, signal_error

FIRST_NM, LAST_NM, STEP_NM = 400.0, 700.0, 5.0
WAVELENGTHS_NM = tuple(FIRST_NM + STEP_NM * node for node in range(int((LAST_NM - FIRST_NM) / STEP_NM) + 1))
MICROMOLAR = 1e-6
_HALF_HEIGHT = 4 * (exact.power(2, 0.5) - 1)  # puts a band at half its height half a width from its peak

CONCENTRATION_WIDTH = 0.06
PREDICTION_WIDTH = 0.10
ABSORBANCE_FLOOR = 0.01


class Given(NamedTuple):
    peak_a_nm: Annotated[float, Linear(420, 620, "peak of dye a", "nm")]
    peak_shift_nm: Annotated[float, Linear(25, 60, "distance from there to the peak of dye b", "nm")]
    width_a_nm: Annotated[float, Linear(30, 60, "full width of dye a at half height", "nm", domain="positive")]
    width_b_nm: Annotated[float, Linear(30, 60, "full width of dye b at half height", "nm", domain="positive")]
    height_a: Annotated[float, Linear(2e4, 5e4, "peak absorptivity of dye a", "L/(mol cm)", domain="positive")]
    height_b: Annotated[float, Linear(2e4, 5e4, "peak absorptivity of dye b", "L/(mol cm)", domain="positive")]
    path_cm: Annotated[float, Linear(1, 1, "path length", "cm", domain="positive")]
    noise_sd: Annotated[float, NoiseLevel(0.012, "standard deviation of a reading")]


class Hidden(NamedTuple):
    concentration_a_uM: Annotated[float, Log(3, 30, "concentration of dye a", "uM")]
    concentration_b_uM: Annotated[float, Log(3, 30, "concentration of dye b", "uM")]


class Setting(NamedTuple):
    wavelength_nm: Annotated[float, Linear(FIRST_NM, LAST_NM, "wavelength", "nm")]


class Answer(NamedTuple):
    concentration_a_uM: Annotated[float, Log(2, 45, "concentration of dye a", "uM", domain="non-negative")]
    concentration_b_uM: Annotated[float, Log(2, 45, "concentration of dye b", "uM", domain="non-negative")]
    confirm_wavelength_nm: Annotated[float, Next("wavelength_nm", "best wavelength for one more reading")]
    predicted_absorbance: Annotated[float, Log(0.002, 3, "absorbance that you expect there", domain="any")]


def band(wavelength: float, peak: float, width: float, height: float) -> float:
    """A Pearson VII band of order 2, to the nearest 10 L/(mol cm) as the table lists it."""
    falloff = width**2 / (width**2 + _HALF_HEIGHT * (wavelength - peak) ** 2)
    return 10 * float(np.rint(0.1 * height * falloff**2))


def tabulated(wavelength: float, peak: float, width: float, height: float) -> float:
    """The band between the rows of the table, by linear interpolation."""
    below = STEP_NM * float(np.floor(wavelength * (1 / STEP_NM)))
    first, second = band(below, peak, width, height), band(below + STEP_NM, peak, width, height)
    return first + (second - first) * (wavelength - below) * (1 / STEP_NM)


def absorptivity_a(given: Given, wavelength: float) -> float:
    return tabulated(wavelength, given.peak_a_nm, given.width_a_nm, given.height_a)


def absorptivity_b(given: Given, wavelength: float) -> float:
    return tabulated(wavelength, given.peak_a_nm + given.peak_shift_nm, given.width_b_nm, given.height_b)


def absorptivities(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float]:
    return absorptivity_a(given, setting.wavelength_nm), absorptivity_b(given, setting.wavelength_nm)


def beer_lambert(eps_a: float, c_a: float, eps_b: float, c_b: float, path_cm: float) -> float:
    return (eps_a * c_a + eps_b * c_b) * path_cm


def absorbance(hidden: Hidden, given: Given, setting: Setting) -> float:
    eps_a, eps_b = absorptivities(hidden, given, setting)
    c_a, c_b = hidden.concentration_a_uM * MICROMOLAR, hidden.concentration_b_uM * MICROMOLAR
    return beer_lambert(eps_a, c_a, eps_b, c_b, given.path_cm)


def scaled_absorptivities(given: Given, setting: Setting, reading: float) -> tuple[float, float]:
    return 4e-5 * absorptivity_a(given, setting.wavelength_nm), 4e-5 * absorptivity_b(given, setting.wavelength_nm)


def table_row(hidden: Hidden, given: Given, number: int) -> Setting:
    """The gain is convex between the rows of the table, so one of them is the best wavelength."""
    return Setting(FIRST_NM + STEP_NM * number)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    prediction = absorbance(hidden, given, follow_up)
    return Answer(hidden.concentration_a_uM, hidden.concentration_b_uM, follow_up.wavelength_nm, prediction)


def log_errors(answer: Answer, hidden: Hidden) -> tuple[float, float]:
    a = log_error(answer.concentration_a_uM, hidden.concentration_a_uM)
    return a, log_error(answer.concentration_b_uM, hidden.concentration_b_uM)


def concentration_errors(width: float) -> dict[str, Callable[..., float]]:
    return {
        "concentration_a": lambda answer, hidden, given: log_errors(answer, hidden)[0] / width,
        "concentration_b": lambda answer, hidden, given: log_errors(answer, hidden)[1] / width,
    }


def accuracy_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return rms(*log_errors(answer, hidden)) / CONCENTRATION_WIDTH


def implied_absorbance(answer: Answer, given: Given) -> float:
    submitted = Hidden(answer.concentration_a_uM, answer.concentration_b_uM)
    return absorbance(submitted, given, Setting(answer.confirm_wavelength_nm))


def prediction_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    implied = implied_absorbance(answer, given)
    return log_signal_error(answer.predicted_absorbance, implied, ABSORBANCE_FLOOR) / PREDICTION_WIDTH


def consistency_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    implied = implied_absorbance(answer, given)
    return signal_error(answer.predicted_absorbance, implied, ABSORBANCE_FLOOR) / PREDICTION_WIDTH


UVVIS = Family(
    name="uvvis",
    id="ChemLab/UVVis-v0",
    title="UV-Vis mixture",
    task="A cuvette holds a mixture of two dyes, a and b, whose absorption bands overlap. Read its absorbance at "
    "wavelengths of your choice, and find both concentrations.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    table=Table(
        "wavelength_nm",
        WAVELENGTHS_NM,
        {"absorptivity_a": absorptivity_a, "absorptivity_b": absorptivity_b},
        "molar absorptivities in L/(mol cm), linear between rows",
    ),
    reading=Reading(
        "absorbance",
        Linear(0, 1.5, "absorbance"),
        absorbance,
        "absorbance = (absorptivity_a * concentration_a_uM + absorptivity_b * concentration_b_uM) * 1e-6 * path_cm",
    ),
    noise=Gaussian("noise_sd"),
    notes=scaled_absorptivities,
    solve=solve,
    accuracy=Bell(
        0.70,
        concentration_errors(CONCENTRATION_WIDTH),
        f"rms over both dyes of ln(your concentration / true one) / {CONCENTRATION_WIDTH}",
        overall=accuracy_error,
    ),
    design=Leverage(
        0.15,
        4,
        "the rise in det(X'X) from a reading at confirm_wavelength_nm, where X has a row (absorptivity_a, "
        "absorptivity_b) for each reading",
        absorptivities,
        table_row,
        candidates=len(WAVELENGTHS_NM),
    ),
    free_design=True,
    consistency=Bell(
        0.15,
        {"prediction": prediction_error},
        f"(predicted_absorbance - A) / (A + {ABSORBANCE_FLOOR}) / {PREDICTION_WIDTH}, where A is the absorbance "
        "that your concentrations give at confirm_wavelength_nm",
        overall=consistency_error,
    ),
)


class UVVisEnv(LabEnv):
    family = UVVIS
