"""Two dyes on a real spectrophotometer: skewed bands, a baseline, stray light, and noise that grows in the dark."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from chemlab_gym import exact
from chemlab_gym.declaration.family import Table
from chemlab_gym.declaration.fields import spreads
from chemlab_gym.declaration.instruments import Noise
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Choice, Linear, Log, Next, NoiseLevel
from chemlab_gym.envs import uvvis as ideal
from chemlab_gym.envs.uvvis import (
    ABSORBANCE_FLOOR,
    FIRST_NM,
    LAST_NM,
    MICROMOLAR,
    PREDICTION_WIDTH,
    STEP_NM,
    UVVIS,
    WAVELENGTHS_NM,
    beer_lambert,
)
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import LN10, log_signal_error, per_noise, signal_error

CUVETTES = ("sample", "diluted", "blank")
SAMPLE, DILUTED, BLANK = range(len(CUVETTES))
DILUTION = 10.0

# The shape of a dye's spectrum, from fits to 14 measured ones (PhotochemCAD).
SKEW = 1.6  # a band's blue half over its red half
SHOULDER_BREADTH = 1.5  # the vibronic shoulder lies one width to the blue of the main band, and is broader
SECOND_BAND, SECOND_BAND_NM = 0.06, 190.0  # the height of the next transition, and how far it lies to the blue
_RED_STEEPNESS = (exact.power(2, 0.25) - 1) * (1 + SKEW) * (1 + SKEW)

# After Rothman and others (1975), the variance of T is k2^2 (T^2 + T) from shot noise, plus (k3 T)^2 from the
# cuvette's position. With k2 = 0.003 and k3 = 0.013, shot noise has this share of the variance at T = 1.
SHOT_SHARE = 0.048

CONCENTRATION_WIDTH = 0.025  # narrower than on the ideal bench, whose instrument is noisier
ideal_error: Callable[..., float] = ideal.accuracy_error


class Given(NamedTuple):
    peak_a_nm: Annotated[float, Linear(450, 590, "main band of dye a", "nm")]
    peak_shift_nm: Annotated[float, Linear(20, 50, "distance from there to the main band of dye b", "nm")]
    width_a_nm: Annotated[float, Linear(45, 75, "full width of dye a's band at half height", "nm", domain="positive")]
    width_b_nm: Annotated[float, Linear(45, 75, "full width of dye b's band at half height", "nm", domain="positive")]
    height_a: Annotated[float, Linear(2e4, 8e4, "height of dye a's band", "L/(mol cm)", domain="positive")]
    height_b: Annotated[float, Linear(2e4, 8e4, "height of dye b's band", "L/(mol cm)", domain="positive")]
    shoulder_a: Annotated[float, Linear(0.05, 0.5, "relative height of dye a's shoulder", domain="non-negative")]
    shoulder_b: Annotated[float, Linear(0.05, 0.5, "relative height of dye b's shoulder", domain="non-negative")]
    path_cm: Annotated[float, Linear(1, 1, "path length", "cm", domain="positive")]
    # From a new instrument's limit of 0.03%, to ten times that.
    stray_light: Annotated[float, Log(0.0003, 0.003, "stray light, as a fraction of the beam", open_only=True)]
    noise_sd: Annotated[float, NoiseLevel(0.006, "standard deviation of a reading at zero absorbance")]


class Hidden(NamedTuple):
    concentration_a_uM: Annotated[float, Log(4, 120, "concentration of dye a", "uM")]
    concentration_b_uM: Annotated[float, Log(4, 120, "concentration of dye b", "uM")]
    blue_baseline: Annotated[float, Linear(0.02, 0.2, f"absorbance of cuvette and solvent at {FIRST_NM:g} nm")]
    red_baseline: Annotated[float, Linear(0.02, 0.1, f"absorbance of cuvette and solvent at {LAST_NM:g} nm")]


_A_SPREAD, _B_SPREAD, _BLUE_SPREAD, _RED_SPREAD = spreads(Hidden)


class Setting(NamedTuple):
    wavelength_nm: Annotated[float, Linear(FIRST_NM, LAST_NM, "wavelength", "nm")]
    cuvette: Annotated[float, Choice(CUVETTES, "what the cuvette holds")]


class Answer(NamedTuple):
    concentration_a_uM: Annotated[float, Log(3, 160, "concentration of dye a", "uM", domain="non-negative")]
    concentration_b_uM: Annotated[float, Log(3, 160, "concentration of dye b", "uM", domain="non-negative")]
    confirm_wavelength_nm: Annotated[float, Next("wavelength_nm", "best wavelength for one more undiluted reading")]
    predicted_absorbance: Annotated[float, Log(0.01, 4, "absorbance that you expect to read there", domain="any")]


def band(widths_from_peak: float) -> float:
    """A skewed Pearson VII band of order 4 and height 1."""
    steepness = _RED_STEEPNESS / SKEW**2 if widths_from_peak < 0 else _RED_STEEPNESS
    return 1 / (1 + steepness * widths_from_peak**2) ** 4


def spectrum(wavelength: float, peak: float, width: float, height: float, shoulder: float) -> float:
    """To the nearest 10 L/(mol cm), as the table lists it."""
    x = (wavelength - peak) * (1 / width)
    shape = band(x) + shoulder * band((x + 1) * (1 / SHOULDER_BREADTH)) + SECOND_BAND * band(x + SECOND_BAND_NM / width)
    return 10 * float(np.rint(0.1 * height * shape))


def tabulated(wavelength: float, peak: float, width: float, height: float, shoulder: float) -> float:
    """The spectrum between the rows of the table, by linear interpolation."""
    below = STEP_NM * float(np.floor(wavelength * (1 / STEP_NM)))
    first = spectrum(below, peak, width, height, shoulder)
    second = spectrum(below + STEP_NM, peak, width, height, shoulder)
    return first + (second - first) * (wavelength - below) * (1 / STEP_NM)


def absorptivity_a(given: Given, wavelength: float) -> float:
    return tabulated(wavelength, given.peak_a_nm, given.width_a_nm, given.height_a, given.shoulder_a)


def absorptivity_b(given: Given, wavelength: float) -> float:
    peak = given.peak_a_nm + given.peak_shift_nm
    return tabulated(wavelength, peak, given.width_b_nm, given.height_b, given.shoulder_b)


def absorptivities(given: Given, setting: Setting) -> tuple[float, float]:
    """Per mole of dye in the sample, so less in a dilution and nothing in the blank."""
    share = 1.0 if setting.cuvette == SAMPLE else 1 / DILUTION if setting.cuvette == DILUTED else 0.0
    return share * absorptivity_a(given, setting.wavelength_nm), share * absorptivity_b(given, setting.wavelength_nm)


def redness(setting: Setting) -> float:
    return (setting.wavelength_nm - FIRST_NM) * (1 / (LAST_NM - FIRST_NM))


def true_absorbance(hidden: Hidden, given: Given, setting: Setting) -> float:
    eps_a, eps_b = absorptivities(given, setting)
    c_a, c_b = hidden.concentration_a_uM * MICROMOLAR, hidden.concentration_b_uM * MICROMOLAR
    baseline = hidden.blue_baseline + (hidden.red_baseline - hidden.blue_baseline) * redness(setting)
    return baseline + beer_lambert(eps_a, c_a, eps_b, c_b, given.path_cm)


def absorbance(hidden: Hidden, given: Given, setting: Setting) -> float:
    transmitted = math.exp(-LN10 * true_absorbance(hidden, given, setting))
    return math.log((1 + given.stray_light) / (transmitted + given.stray_light)) * (1 / LN10)


def noise_growth(darkness: float) -> float:
    """At this reciprocal of the transmittance."""
    return math.sqrt(1 + SHOT_SHARE * (darkness - 1))


def noise_sd(hidden: Hidden, given: Given, setting: Setting, mean: float) -> float:
    return given.noise_sd * noise_growth(math.exp(LN10 * mean))


def scaled_absorptivities(given: Given, setting: Setting, reading: float) -> tuple[float, float]:
    eps_a, eps_b = absorptivities(given, setting)
    return 2e-5 * eps_a, 2e-5 * eps_b


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float, float, float]:
    """To the logarithms of both concentrations, and to both ends of the baseline. Stray light flattens them all."""
    eps_a, eps_b = absorptivities(given, setting)
    transmitted = math.exp(-LN10 * true_absorbance(hidden, given, setting))
    per_detected = 1 / (transmitted + given.stray_light)
    weight = transmitted * per_detected / noise_growth((1 + given.stray_light) * per_detected)
    weight, red = weight * per_noise(given.noise_sd), redness(setting)
    by_a = _A_SPREAD * MICROMOLAR * given.path_cm * hidden.concentration_a_uM * eps_a
    by_b = _B_SPREAD * MICROMOLAR * given.path_cm * hidden.concentration_b_uM * eps_b
    return weight * by_a, weight * by_b, weight * _BLUE_SPREAD * (1 - red), weight * _RED_SPREAD * red


def table_row(hidden: Hidden, given: Given, number: int) -> Setting:
    return Setting(FIRST_NM + STEP_NM * number, SAMPLE)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    prediction = absorbance(hidden, given, follow_up)
    return Answer(hidden.concentration_a_uM, hidden.concentration_b_uM, follow_up.wavelength_nm, prediction)


def accuracy_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return ideal_error(answer, hidden, given) * (ideal.CONCENTRATION_WIDTH / CONCENTRATION_WIDTH)


def implied_absorbance(answer: Answer, hidden: Hidden, given: Given) -> float:
    submitted = Hidden(answer.concentration_a_uM, answer.concentration_b_uM, hidden.blue_baseline, hidden.red_baseline)
    return absorbance(submitted, given, Setting(answer.confirm_wavelength_nm, SAMPLE))


def prediction_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    implied = implied_absorbance(answer, hidden, given)
    return log_signal_error(answer.predicted_absorbance, implied, ABSORBANCE_FLOOR) / PREDICTION_WIDTH


def consistency_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    implied = implied_absorbance(answer, hidden, given)
    return signal_error(answer.predicted_absorbance, implied, ABSORBANCE_FLOOR) / PREDICTION_WIDTH


_ACCURACY, _DESIGN, _CONSISTENCY = UVVIS.weights

UVVIS_REAL = replace(
    UVVIS,
    name="uvvis-real",
    id="ChemLab/UVVisReal-v1",
    title="UV-Vis mixture, realistic",
    has_faults=True,
    task="A sample is a mixture of two dyes, a and b, whose spectra overlap. At wavelengths of your choice, read the "
    f"absorbance of the sample, of an exact {DILUTION:g}-fold dilution, or of a blank. The instrument has not been "
    "zeroed, and high absorbances read low and noisy. Find both concentrations in the undiluted sample.",
    closed_task="A sample is a mixture of two dyes, a and b, whose spectra overlap. At wavelengths of your choice, "
    f"read the absorbance of the sample, of an exact {DILUTION:g}-fold dilution, or of a blank. Find both "
    "concentrations in the undiluted sample.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    budget=8,
    table=Table(
        "wavelength_nm",
        WAVELENGTHS_NM,
        {"absorptivity_a": absorptivity_a, "absorptivity_b": absorptivity_b},
        "molar absorptivities in L/(mol cm), linear between rows",
    ),
    reading=UVVIS.reading._replace(
        quantity=Linear(0, 3, "absorbance"),
        model=absorbance,
        equation="absorbance = -log10((10^-A + stray_light) / (1 + stray_light)), where A = baseline + f * "
        "(absorptivity_a * concentration_a_uM + absorptivity_b * concentration_b_uM) * 1e-6 * path_cm; f is 1 for "
        f"the sample, {1 / DILUTION:g} if diluted and 0 for the blank; and the baseline is linear in wavelength, from "
        "blue_baseline to red_baseline",
    ),
    noise=Noise(noise_sd, f"Gaussian, with standard deviation noise_sd * sqrt(1 + {SHOT_SHARE} * (10^absorbance - 1))"),
    notes=scaled_absorptivities,
    solve=solve,
    accuracy=Bell(
        _ACCURACY,
        ideal.concentration_errors(CONCENTRATION_WIDTH),
        f"rms over both dyes of ln(your concentration / true one) / {CONCENTRATION_WIDTH}",
        overall=accuracy_error,
    ),
    design=Leverage(
        _DESIGN,
        2,
        "the fraction by which an undiluted reading at confirm_wavelength_nm raises 1 / det(covariance of the two "
        "concentrations) in a fit of them and the baseline to the prior and your readings, at their true values and "
        "with every reading weighted by its true inverse variance",
        sensitivity,
        table_row,
        candidates=len(WAVELENGTHS_NM),
        nuisance=2,
        scaled=True,
    ),
    free_design=False,
    consistency=Bell(
        _CONSISTENCY,
        {"prediction": prediction_error},
        f"(predicted_absorbance - A) / (A + {ABSORBANCE_FLOOR}) / {PREDICTION_WIDTH}, where A is the undiluted reading "
        "that your concentrations give at confirm_wavelength_nm, with stray light and the true baseline",
        overall=consistency_error,
    ),
)


class UVVisRealEnv(LabEnv):
    family = UVVIS_REAL
