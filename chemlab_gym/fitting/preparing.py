"""What happens to readings before any model sees them."""

import math
import re
from numbers import Real
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Floats, Option, Readings
from chemlab_gym.fitting.reading.cells import DATE, to_number, to_time
from chemlab_gym.fitting.reading.names import folded
from chemlab_gym.fitting.reading.units import in_one_unit

SMALLEST, LARGEST = 1e-50, 1e50  # within these, no square or product leaves the range of a float
ORIGIN = Option("origin", "the x at which the reaction began, or the burette's reading before the first drop", "X")
SIGNAL = Option("signal", "what y is, where its header does not say", "transmittance|percent|fraction|linear")
_TRANSMITTANCE = re.compile(
    r"transmi|\btrans\b|% ?t(?![a-z])|(?<![a-z])t[ _(\[/]*(%|pct|percent)|(pct|percent)[ _]?t\b"
)


def is_ordinary(value: object) -> bool:
    return isinstance(value, Real) and (value == 0 or SMALLEST < abs(float(value)) < LARGEST)


def position(name: str, value: Any, readings: Readings) -> float:
    """An x that the user gave: a number, or a time as the file writes them."""
    try:
        if isinstance(value, str) and (":" in value or DATE.match(value)):
            return to_time(
                value, readings.clock if DATE.match(value) else re.sub(r"^\S+[ T]+(?=\d)", "", readings.clock)
            )
        value = to_number(value) if isinstance(value, str) else value
    except ChemLabError:
        pass
    if not is_ordinary(value):
        raise ChemLabError(f"{name} must be written as the values of {shown(readings.x_name)} are, not {shown(value)}")
    return float(value)


def prepared(readings: Readings, x_min: Any, x_max: Any, weights: str | None) -> Readings:
    """Those in the range, checked, and in one unit."""
    if weights not in (None, "equal"):
        raise ChemLabError(f"the weights must be 'equal', or else not given, not {shown(weights)}")
    for values, header in ((readings.x, readings.x_name), (readings.y, readings.y_name)):
        readings.refuse(~(abs(values) < LARGEST), values, header, f"it must be a number below {LARGEST:g}")
    readings = in_one_unit(_with_usable_sd(readings, weights))
    # Each column of dates has counted from its own first day.
    clocks = [own.clock if DATE.match(own.clock) else "" for own in readings.sources]
    later = [to_time(own, clocks[0]) - to_time(own, own) if own and clocks[0] else 0.0 for own in clocks]
    readings = readings._replace(x=(x := readings.x + np.take(later, readings.series)))
    readings.refuse((x != 0) & (abs(x) < SMALLEST), x, readings.x_name, "that is too small to fit; write 0")
    if readings.clock:
        unit = "their last part: seconds for m:ss, minutes for h:mm" if readings.clock.count(":") == 1 else "seconds"
        readings = readings.noting(f"Times such as {shown(readings.clock)} are counted in {unit}.")
    low = -math.inf if x_min is None else position("--x-min", x_min, readings)
    high = math.inf if x_max is None else position("--x-max", x_max, readings)
    return varied(readings.only((low <= x) & (x <= high), "outside the range of x"))


def _with_usable_sd(readings: Readings, weights: str | None) -> Readings:
    """A standard deviation of 0, as replicates often have at the start, would pin the curve to its reading."""
    if weights:
        return readings._replace(sd=readings.y * np.nan, weigh_equally=True).noting("All readings weigh the same.")
    if np.isnan(readings.sd).all():
        return readings
    sd, given = np.full(len(readings.x), np.nan), (readings.sd > SMALLEST) & (readings.sd < LARGEST)
    readings.refuse(readings.sd < 0, readings.sd, "sd", "a standard deviation cannot be negative")
    for series in np.unique(readings.series[given]):
        mine = readings.series == series
        sd[mine] = np.where(given[mine], readings.sd[mine], np.median(readings.sd[mine & given]))
    filled = ", or their median where one is 0 or missing" if (sd > 0).sum() > given.sum() else ""
    return readings._replace(sd=sd).noting(f"Readings weigh by their standard deviations{filled}; see --weights.")


def varied(readings: Readings) -> Readings:
    for values, header in ((readings.x, readings.x_name), (readings.y, readings.y_name)):
        if len(values) < 2:
            raise ChemLabError(f"too few points: a fit needs several readings, not {len(values)}")
        if np.ptp(values) == 0:
            raise ChemLabError(f"too few points that differ: {shown(header)} is {values[0]:g} in every reading")
        if np.ptp(values) < SMALLEST:
            raise ChemLabError(f"{shown(header)} changes by less than {SMALLEST:g}; give it in a smaller unit")
    return readings


def from_origin(readings: Readings, origin: Any, anchored: bool) -> tuple[Readings, float]:
    """The readings since the reaction began, and that time. `anchored`: the user gave a value that holds then."""
    time = readings.x
    if origin is not None:
        start = position("--origin", origin, readings)
        return varied(readings.only(time >= start, "before the origin")), start
    readings.refuse(time < 0, time, readings.x_name, "say with --origin when the reaction began")
    first, reach = float(time.min()), 20 if anchored and not readings.clock else 1
    if first <= reach * np.ptp(time) and not DATE.match(readings.clock):
        return readings, 0.0
    shown_first = readings.clock if readings.clock and first == time[0] else f"{first:.10g}"
    return readings.noting(f"Time counts from the first reading, {shown_first}; --origin sets another start."), first


def as_absorbance(readings: Readings, signal: str | None = None) -> Readings:
    """Transmittance is not in proportion to concentration, but its logarithm is."""
    if signal not in (None, "transmittance", "percent", "fraction", "linear"):
        raise ChemLabError(f"the signal must be transmittance, percent, fraction or linear, not {shown(signal)}")
    name, y = readings.y_name, readings.y
    marked = [bool(_TRANSMITTANCE.search(folded(own.header.own))) for own in readings.sources]
    if any(marked) != all(marked):
        raise ChemLabError(f"of {shown(name)}, only some are transmittance; fit them one by one")
    if signal is None and name == "T":
        raise ChemLabError(f"{shown(name)} may be transmittance; say with --signal transmittance or --signal linear")
    if signal == "linear" or not (signal or any(marked)):
        return readings
    readings.refuse(y <= 0, y, name, "a transmittance must be above 0; leave such readings out")
    says_percent, is_large = re.search("%|pct|percent", folded(name)), y.max() > 2
    if says_percent and not is_large and signal in (None, "transmittance"):  # as when a percent format is lost
        advice = "say with --signal fraction that 1 is all the light, or with --signal percent that 100 is"
        raise ChemLabError(f"{shown(name)} is in percent, but at most {y.max():g}; {advice}")
    full = 100 if signal == "percent" or (is_large and signal != "fraction") else 1
    absorbance: Floats = -np.log10(y / full)
    note = f"{shown(name)} is transmittance, and is fitted as the absorbance -log10(T / {full})."
    sd = readings.sd / y / math.log(10)
    return readings._replace(y=absorbance, sd=sd, y_name=f"absorbance from {name}").noting(note)
