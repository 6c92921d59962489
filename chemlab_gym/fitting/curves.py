"""Fits of the Arrhenius law and of Michaelis-Menten kinetics."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from chemlab_gym.envs.arrhenius import arrhenius
from chemlab_gym.envs.enzyme import michaelis_menten
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.estimation import curve_fitter
from chemlab_gym.fitting.model import Floats, Kind, Model, Option, Parameter, Problem, Readings, Trials, Values, rounded
from chemlab_gym.fitting.reading.names import words
from chemlab_gym.fitting.reading.units import ZERO_CELSIUS

_UNITS = {"K": "k|kelvins?|degk", "C": "c|celsius|centigrade|degc|oc|degreesc"}


def pose_arrhenius(
    readings: Readings, fix: Values, free: Collection[str], temperature_unit: str | None = None
) -> Problem:
    x, k = readings.x, readings.y
    if re.search(r"\b10*\s*/\s*\(?(t|k)|inv|recip", readings.x_name, re.IGNORECASE):
        raise ChemLabError(f"{shown(readings.x_name)} is a reciprocal; the fit takes a column of temperatures")
    if any(re.fullmatch(r"(ln|lg|log|log10)k?", word) for word in words(readings.y_name)):
        raise ChemLabError(f"{shown(readings.y_name)} is a logarithm; the fit takes a column of rate constants")
    unit = _temperature_unit(readings.x_name, temperature_unit)
    zero = ZERO_CELSIUS if unit == "C" else 0.0
    readings.refuse(k <= 0, k, readings.y_name, "a rate constant cannot be negative or zero")
    readings.refuse(x + zero <= 0, x, readings.x_name, f"in {unit}, that is not above absolute zero")

    def ln_k(x: Any, p: Trials) -> Floats:
        return np.asarray(arrhenius(p["ln_a"], p["activation_energy_kj_mol"], x + zero))

    parameters = {
        "activation_energy_kj_mol": Parameter("Ea, kJ/mol", positive=True),
        "ln_a": Parameter("ln of the pre-exponential factor, in the unit of y", scale=10),
    }
    curved = Model(
        "a curved Arrhenius plot",
        parameters | {"power": Parameter("")},
        lambda x, p: ln_k(x, p) + p["power"] * np.log(x + zero),
    )
    reach = min(0.1 * np.ptp(x), 0.1 * (x.min() + zero))
    candidates = np.linspace(x.min() - reach, x.max() + reach, 50).round(0 if reach > 1 else 2)
    return Problem(
        Model("ln y = ln_a - Ea / (R T)", parameters, ln_k),
        readings.noting(f"Temperatures are in {'degrees Celsius' if zero else 'kelvin'}."),
        ("activation_energy_kj_mol",),
        np.append(candidates[candidates + zero > 0], x.max()),
        "the mechanism may change with temperature: fit a narrower range, with --x-min or --x-max",
        [curved],
        log_y=True,
    )


def _temperature_unit(header: str, option: str | None) -> str:
    if {"f", "degf", "fahrenheit"} & set(words(header)):
        raise ChemLabError(f"{shown(header)} is in Fahrenheit; convert it to kelvin or Celsius")
    # A bare "k" may as well be the rate constant.
    stated = _units_in(header) if words(header) != ["k"] else []
    if len(stated) > 1:
        raise ChemLabError(f"{shown(header)} has both kelvin and Celsius; convert them to one")
    if option is None:
        if not stated:
            raise ChemLabError(
                f"the temperature unit of {shown(header)} is unclear, kelvin or Celsius; "
                "say which with --temperature-unit K or C, or in the header, as in T_K or T (C)"
            )
        return stated[0]
    if len(chosen := _units_in(str(option))) != 1:
        raise ChemLabError(f"the temperature unit must be K or C, not {shown(option)}")
    if stated and chosen[0] not in stated:
        raise ChemLabError(f"the temperature unit is given as {chosen[0]}, but the header is {shown(header)}")
    return chosen[0]


def _units_in(text: str) -> list[str]:
    found = words(text)
    return [u for u, form in _UNITS.items() if any(re.fullmatch(f"(t|temp|temperature)?({form})", w) for w in found)]


def _saturation(substrate: Any, p: Trials) -> Floats:
    return np.asarray(michaelis_menten(p["vmax"], p["km"], substrate))


def _cooperative(substrate: Any, p: Trials) -> Floats:
    return np.asarray(michaelis_menten(p["vmax"], 1.0, np.minimum(substrate / p["km"], 1e30) ** p["hill"]))


def _self_inhibited(substrate: Any, p: Trials) -> Floats:
    return np.asarray(michaelis_menten(p["vmax"], p["km"] + substrate**2 / p["ki"], substrate))


def pose_enzyme(readings: Readings, fix: Values, free: Collection[str]) -> Problem:
    substrate = readings.x
    for header in (readings.x_name, readings.y_name):
        if re.match(r"1 ?/|l(n|g|og)\b", header, re.IGNORECASE):
            raise ChemLabError(f"{shown(header)} is a reciprocal or a logarithm; the fit takes the plain column")
    readings.refuse(substrate < 0, substrate, readings.x_name, "a concentration cannot be negative")
    lowest, highest = substrate[substrate > 0].min(), substrate.max()
    constants = np.geomspace(lowest / 1e3, highest * 1e3, 40)
    constant = Parameter("Km, in the unit of x", (constants[0], constants[-1]), positive=True)
    falling = "the rates are negative; if they are slopes of a falling signal, change their sign"
    parameters = {"vmax": Parameter("Vmax, in the unit of y", positive=True, if_negative=falling), "km": constant}
    cooperative = Model(
        "a Hill curve",
        parameters | {"hill": Parameter("", (0.2, 6))},
        _cooperative,
        [{"km": km, "hill": hill} for km in constants for hill in (1, 2)],
    )
    self_inhibited = Model(
        "inhibition by the substrate",
        parameters | {"ki": constant},
        _self_inhibited,
        [{"km": km, "ki": highest * factor} for km in constants for factor in (0.3, 30)],
    )
    return Problem(
        Model("y = vmax x / (km + x)", parameters, _saturation, [{"km": km} for km in constants]),
        readings,
        ("vmax", "km"),
        rounded(np.geomspace(lowest / 10, 3 * highest, 200)),
        "the enzyme may be cooperative or inhibited, or the rates may need a blank subtracted",
        [cooperative, self_inhibited],
    )


ARRHENIUS = Kind(
    "temperature",
    "the rate constant",
    "x t tk tc temp temperature kelvin celsius",
    "y k kobs kcat rate",
    curve_fitter(pose_arrhenius),
    (Option("temperature_unit", "where the header does not say", "K|C"),),
)
ENZYME = Kind(
    "substrate concentration",
    "the initial rate",
    "x s substrate conc concentration",
    "y v v0 vi rate velocity activity",
    curve_fitter(pose_enzyme),
)
