"""Brings readings in different units to one, or refuses them."""

import re
import unicodedata
from functools import lru_cache

import numpy as np

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.model import Floats, Readings, Source
from chemlab_gym.fitting.reading.cells import DATE, to_time
from chemlab_gym.fitting.reading.names import listed

ZERO_CELSIUS = 273.15
UNIT = re.compile(
    r"[^(\[]*[/%\xb0\u2103][^(\[]*|.*-1|[kmnpu\xb5\u03bc]?(?:s|m|l|g|j|v|mol)|[kcfhd]|deg ?[cf]"
    r"|sec|min|hr?|(?:second|minute|hour|day|unit|count)s?|kelvin|celsius|pp[mb]|m?a\.?u\.?",
    re.IGNORECASE,
)
_TIMES = {"ms": 1e-3, "s sec secs seconds": 1, "min mins minutes": 60, "h hr hours": 3600, "d day days": 86400}
SECONDS = {name: size for names, size in _TIMES.items() for name in names.split()}
_PREFIXES = {"": 1, "m": 1e-3, "u": 1e-6, "\u03bc": 1e-6, "n": 1e-9, "p": 1e-12}
_SCALED = re.compile(r"((?i:[mu\u03bcnp]?))(M|(?i:mol/l|mol|g/l|g|l))")


@lru_cache(maxsize=256)
def unit_of(header: str) -> str:
    """What is in brackets after the name, or the unit in "t/min" and "A_mM"."""
    header = unicodedata.normalize("NFKC", header).rpartition(": ")[2]
    if bracketed := re.findall(r"(?<!^c)(?<!conc)(?<=.)[(\[]([^()\[\]]+)[)\]](?!\w)", header):
        return str(next((own for own in bracketed if UNIT.fullmatch(own)), bracketed[-1])).strip()
    ending = re.search(r"(?<!^c)(?<!conc)(?<=.)[/_ ]([a-z\u03bc%][^\s_]*|M)$|(?<=conc)[/_ ](\w?M)$", header)
    return ending[0][1:] if ending and UNIT.fullmatch(ending[0][1:]) else ""


def in_one_unit(readings: Readings) -> Readings:
    """x in its first unit and y in its largest. Units come from the header, or from a column of them."""
    labels, factors = dict(readings.labels), []
    for axis in "xy":
        stated = [_x_unit(own) if axis == "x" else unit_of(own.header.own) for own in readings.sources]
        if not any(UNIT.fullmatch(unit.replace(" ", "")) for unit in stated):  # as in "A (HPLC)" and "B (IR)"
            stated = [""] * len(stated)
        units = np.array(stated)[readings.series]
        if (column := labels.pop(f"unit of {axis}", None)) is not None:
            units = np.where(column == "", units, column)
            stated = list(dict.fromkeys(units.tolist()))
        factor: Floats | float = 1.0
        if len(known := list(dict.fromkeys(filter(None, stated)))) > 1:
            sizes = _sizes(known)
            known = known if axis == "x" else sorted(known, key=sizes.__getitem__, reverse=True)
            factor = np.array([sizes[unit or known[0]] for unit in units.tolist()]) / sizes[known[0]]
            readings = readings.noting(f"Converted to {known[0]}: {listed(known[1:])}.")
        if known and "" in stated:
            readings = readings.noting(f"Where {axis} has no unit, it is taken to be in {known[0]}.")
        factors.append(factor)
    x, y = factors
    return readings._replace(
        x=readings.x * x + _days_apart(readings), y=readings.y * y, sd=readings.sd * y, labels=labels
    )


def _days_apart(readings: Readings) -> Floats:
    """Each column of dates has counted from its own first day."""
    clocks = [own.clock if DATE.match(own.clock) else "" for own in readings.sources]
    seconds = [to_time(own, clocks[0]) - to_time(own, own) if own and clocks[0] else 0.0 for own in clocks]
    return np.take(seconds, readings.series)


def _x_unit(source: Source) -> str:
    if source.clock:
        return "m/ss" if source.clock.count(":") == 1 else "s"
    return unit_of(source.x_name) or (source.x_name if source.x_name.lower() in SECONDS else "")


def _sizes(units: list[str]) -> dict[str, float]:
    scales = []
    for unit in units:
        if scaled := _SCALED.fullmatch(unit):
            scales.append((scaled[2].replace("M", "mol/l").lower(), _PREFIXES[scaled[1].lower()]))
        else:
            scales.append(("s", SECONDS[unit.lower()]) if unit.lower() in SECONDS else (unit, 1))
    if len({base for base, _ in scales}) > 1:
        raise ChemLabError(f"the readings are in different units, {listed(units)}; convert them to one")
    return {unit: size for unit, (_, size) in zip(units, scales, strict=True)}
