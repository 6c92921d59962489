"""The fit of a titration of a weak acid with a strong base."""

import math

import numpy as np

from chemlab_gym.chemistry.equilibria import STANDARD_TEMPERATURE_K, debye_huckel_a
from chemlab_gym.envs.titration import titration_ph
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.curves import rounded
from chemlab_gym.fitting.model import Derived, Floats, Kind, Model, Option, Parameter, Problem, Readings, Values, each

_SLOPE = debye_huckel_a(STANDARD_TEMPERATURE_K)
# Typical errors, which set only how much less a reading on a steep stretch counts.
_METER_SD, _BURETTE_SHARE = 0.02, 0.001


def pose_titration(readings: Readings, fixed: Values, protons: int | None = None) -> Problem:
    readings.refuse(readings.x < 0, readings.x, readings.x_name, "a volume cannot be negative")
    readings.refuse(abs(readings.y - 7) > 8, readings.y, readings.y_name, "that is not a pH")
    if protons not in (None, 1, 2, 3):
        raise ChemLabError(f"the number of protons must be 1, 2 or 3, not {shown(protons)}")
    volume, repeats = np.unique(readings.x, return_inverse=True)
    ph = np.bincount(repeats, readings.y) / np.bincount(repeats)
    if ph[-1] <= ph[0]:
        raise ChemLabError("the pH falls as the volume grows, but this fit is for an acid titrated with a strong base")
    jumps = _jumps(volume, ph)
    count = int(protons or _protons_seen(jumps))
    # Where the user gives the protons, the last jump may be any of their end points.
    ends = [jumps[-1] / step for step in range(1 if protons else count, count + 1)] if jumps else []
    return _problem(volume, ph, fixed, ends, count, guessed=protons is None)


def _problem(volume: Floats, ph: Floats, fixed: Values, ends: list[float], protons: int, guessed: bool) -> Problem:
    total, steps = float(volume[-1]), range(1, protons + 1)
    pkas = [f"pka_{step}" for step in steps]

    def curve(x: Floats, p: Values) -> Floats:
        base, sample = p["base_M"], p["sample_volume"]
        acid, constants = base * p["end_point_1"] / sample, (*(p[name] for name in pkas), math.inf, math.inf)
        first, second, third = constants[:3]
        return each(lambda v: titration_ph(v, base, sample, acid, first, second, third, _SLOPE), x) + p["ph_offset"]

    def start(end_point: float, base: float) -> Values:
        halfway = np.interp([(step - 0.5) * end_point for step in steps], volume, ph, right=ph[-1] + 1)
        guesses = {"end_point_1": end_point, "base_M": base, "sample_volume": total, "ph_offset": 0.0}
        return guesses | dict(zip(pkas, halfway.tolist(), strict=True))

    parameters = {
        "end_point_1": Parameter("first end point, in the unit of x", (total / 100, total * 100), positive=True),
        **{name: Parameter("at 25 C and zero ionic strength", (-2, 16), scale=1) for name in pkas},
        # Fitted, these only absorb the dilution: the curve hardly tells them apart.
        "base_M": Parameter("strength of the base, mol/L", (1e-4, 2), positive=True, reported=False),
        "sample_volume": Parameter("in the unit of x", (total / 100, total * 100), positive=True, reported=False),
        "ph_offset": Parameter("error of the meter", (-2, 2), scale=1),
    }
    starts = [
        start(end, base) for end in ends or np.geomspace(total / 3, 3 * total, 7).tolist() for base in (0.01, 0.1)
    ]
    equation = f"the charge balance of an acid with {protons} proton{'s' * (protons > 1)}, titrated with a base"
    model = Model(equation, parameters, curve, starts, {"ph_offset": 0.0})

    derived = {f"end_point_{step}": Derived(f"end point {step}", "end_point_1", step) for step in steps[1:]}
    notes = ["The number of protons is read from the curve; if you know it, add --protons."] if guessed else []
    if {"base_M", "sample_volume"} <= fixed.keys():
        derived["acid_M"] = Derived("the acid, mol/L", "end_point_1", fixed["base_M"] / fixed["sample_volume"])
    else:
        notes.append("For the acid's concentration and better pKa values, add --fix base_M=... --fix sample_volume=...")
    return Problem(
        model,
        ("end_point_1", *pkas),
        rounded(np.linspace(0, 1.2 * total, 200), 3),
        "trust the end points before the pKa values, and try another --protons, or --free ph_offset",
        [model._replace(equation="a meter that is off", held={})],
        # A last step with a high pKa gives no jump, but flattens the end of the curve.
        _problem(volume, ph, fixed, ends, protons + 1, guessed) if guessed and ends and protons < 3 else None,
        derived,
        scatter=(_BURETTE_SHARE * total, _METER_SD),
        domain=(0, math.inf),
        notes=tuple(notes),
    )


def _jumps(volume: Floats, ph: Floats) -> list[float]:
    """The volumes at which the buffer capacity dips to less than half of that on both sides."""
    from scipy.signal import find_peaks

    rising, levels = np.maximum.accumulate(ph), np.arange(ph[0], ph.max(), 0.05)
    capacity = np.interp(levels + 0.3, rising, volume) - np.interp(levels - 0.3, rising, volume)
    inside = slice(6, -6)  # where the window is whole
    dips = find_peaks(-np.log(capacity[inside] + 1e-6 * volume[-1]), prominence=math.log(2))[0]
    found = np.interp(levels[inside][dips], rising, volume).tolist()
    # One jump can give two dips, and the first drops of base give a false one.
    return [v for v, before in zip(found, [0, *found], strict=False) if v - before > 0.15 * found[-1]]


def _protons_seen(jumps: list[float]) -> int:
    """End points are evenly spaced, so two jumps tell how many steps came before them."""
    return min(round(jumps[-1] / (jumps[-1] - jumps[-2])), 3) if len(jumps) > 1 else 1


TITRATION = Kind(
    "the volume of base",
    "pH",
    "x v vol volume ml naoh koh base titrant burette",
    "y ph",
    pose_titration,
    (Option("protons", "of the acid, 1 to 3 (default: read from the curve)", "N", int),),
)
