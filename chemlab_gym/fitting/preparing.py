"""What happens to readings before any model sees them."""

import math
import re
from numbers import Real
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Floats, Option, Readings
from chemlab_gym.fitting.reading.cells import CLOCK, to_number, to_time
from chemlab_gym.fitting.reading.names import folded, listed

SMALLEST, LARGEST = 1e-50, 1e50  # within these, no square or product leaves the range of a float
ORIGIN = Option("origin", "the x at which the reaction began, or the burette's reading before the first drop", "X")
SIGNAL = Option("signal", "what y is, where its header does not say", "transmittance|linear")
_TRANSMITTANCE = re.compile(
    r"transmi|\btrans\b|% ?t(?![a-z])|(?<![a-z])t[ _(\[/]*(%|pct|percent)|(pct|percent)[ _]?t\b"
)


def is_ordinary(value: object) -> bool:
    return isinstance(value, Real) and (value == 0 or SMALLEST < abs(float(value)) < LARGEST)


def position(name: str, value: Any, readings: Readings) -> float:
    """An x that the user gave: a number, or a time as the file writes them."""
    try:
        if isinstance(value, str) and ":" in value:
            dated = CLOCK.fullmatch(value) and " " in value.rstrip("AaPpMm. ").replace("T", " ")
            return to_time(value, readings.clock if dated else re.sub(r"^\S+[ T]+(?=\d)", "", readings.clock))
        value = to_number(value) if isinstance(value, str) else value
    except ChemLabError:
        pass
    if not is_ordinary(value):
        raise ChemLabError(f"{name} must be written as the values of {shown(readings.x_name)} are, not {shown(value)}")
    return float(value)


def prepared(readings: Readings, x_min: Any, x_max: Any) -> tuple[Readings, list[str]]:
    """Those in the range, checked, with notes on what the file held besides; and any warnings."""
    for values, header in ((readings.x, readings.x_name), (readings.y, readings.y_name)):
        readings.refuse(~(abs(values) < LARGEST), values, header, f"it must be a number below {LARGEST:g}")
    x, last = readings.x, max((*readings.skipped_lines[-1:], readings.lines.max(initial=0)))
    readings.refuse((x != 0) & (abs(x) < SMALLEST), x, readings.x_name, "that is too small to fit; write 0")
    notes, warnings = [], []
    if empty := [line for line in readings.skipped_lines if line not in readings.remarks]:
        notes.append(f"Left out for an empty cell: {lines(empty)}.")
    if among := sorted(line for line in readings.remarks if line <= last):
        warnings.append(
            f"left out for words in place of numbers: {lines(among)}, with {shown(readings.remarks[among[0]])}"
        )
    if below := sorted(line for line in readings.remarks if line > last):
        notes.append(f"Left out as notes below the readings: {lines(below)}, from {shown(readings.remarks[below[0]])}.")
    if readings.unused:
        notes.append(f"Not fitted: {listed([*readings.unused])}. For replicates, give --y for each, and --pool.")
    if readings.clock:
        unit = "seconds" if readings.clock.count(":") > 1 else "their last part: seconds for m:ss, minutes for h:mm"
        notes.append(f"Times such as {shown(readings.clock)} are counted in {unit}.")
    low = -math.inf if x_min is None else position("--x-min", x_min, readings)
    high = math.inf if x_max is None else position("--x-max", x_max, readings)
    readings = readings._replace(skipped_lines=tuple(sorted({*empty, *among}))).noting(*notes)
    return varied(readings.only((low <= x) & (x <= high), "outside the range of x")), warnings


def varied(readings: Readings) -> Readings:
    for values, header in ((readings.x, readings.x_name), (readings.y, readings.y_name)):
        if len(values) < 2:
            raise ChemLabError(f"too few points: a fit needs several readings, not {len(values)}")
        if np.ptp(values) == 0:
            raise ChemLabError(f"too few points that differ: {shown(header)} is {values[0]:g} in every reading")
        if np.ptp(values) < SMALLEST:
            raise ChemLabError(f"{shown(header)} changes by less than {SMALLEST:g}; give it in a smaller unit")
    return readings


def lines(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:10]))}{more}"


def from_origin(readings: Readings, origin: Any, anchored: bool) -> tuple[Readings, float]:
    """The readings since the reaction began, and that time. `anchored`: the user gave a value that holds then."""
    time = readings.x
    if origin is not None:
        start = position("--origin", origin, readings)
        return varied(readings.only(time >= start, "before the origin")), start
    readings.refuse(time < 0, time, readings.x_name, "say with --origin when the reaction began")
    if (first := float(time.min())) <= np.ptp(time) * (20 if anchored and not readings.clock else 1):
        return readings, 0.0
    shown_first = readings.clock if readings.clock and first == time[0] else f"{first:.10g}"
    return readings.noting(f"Time counts from the first reading, {shown_first}; --origin sets another start."), first


def as_absorbance(readings: Readings, signal: str | None = None) -> Readings:
    """Transmittance is not in proportion to concentration, but its logarithm is."""
    if signal not in (None, "transmittance", "linear"):
        raise ChemLabError(f"the signal must be transmittance or linear, not {shown(signal)}")
    name, y = readings.y_name, readings.y
    marked = [bool(_TRANSMITTANCE.search(folded(names[-1]))) for _, names in readings.sources]
    if signal is None and (name == "T" or any(marked) != all(marked)):
        raise ChemLabError(f"{shown(name)} may be transmittance; say with --signal transmittance or --signal linear")
    if signal == "linear" or not (signal or any(marked)):
        return readings
    readings.refuse(y <= 0, y, name, "a transmittance must be above 0; leave such readings out")
    full = 100 if y.max() > 2 or re.search("%|pct|percent", folded(name)) else 1
    absorbance: Floats = -np.log10(y / full)
    note = f"{shown(name)} is transmittance, and is fitted as the absorbance -log10(T{' / 100' * (full > 1)})."
    return readings._replace(y=absorbance, y_name=f"absorbance from {name}").noting(note)
