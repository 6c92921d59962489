"""Keeps readings in different units from being pooled."""

import re
import unicodedata
from functools import lru_cache

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.model import Readings, Source
from chemlab_gym.fitting.reading.names import folded, listed

ZERO_CELSIUS = 273.15
UNIT = re.compile(
    r"[^(\[]*[/%\xb0\u2103][^(\[]*|.*-1|[kmnpu\xb5\u03bc]?(?:s|m|l|g|j|v|mol)|[kcfhd]|deg ?[cf]"
    r"|sec|min|hr?|(?:second|minute|hour|day|unit|count)s?|kelvin|celsius|pp[mb]|m?a\.?u\.?",
    re.IGNORECASE,
)
TIME_UNIT = re.compile(r"(?i)(ms)|(s)(?:ec|econd)?s?|(min)(?:ute)?s?|(h)(?:r|our)?s?|(d)(?:ay)?s?")


@lru_cache(maxsize=256)
def unit_of(header: str) -> str:
    """What is in brackets after the name, or the unit in "t/min" and "A_mM"."""
    header = unicodedata.normalize("NFKC", header).rpartition(": ")[2]
    if bracketed := re.findall(r"(?<!^c)(?<!conc)(?<=.)[(\[]([^()\[\]]+)[)\]](?!\w)", header):
        return str(next((own for own in bracketed if UNIT.fullmatch(own)), bracketed[-1])).strip()
    ending = re.search(r"(?<!^c)(?<!conc)(?<=.)[/_ ]([a-z\u03bc%][^\s_]*|M)$|(?<=conc)[/_ ](\w?M)$", header)
    return ending[0][1:] if ending and UNIT.fullmatch(ending[0][1:]) else ""


def in_one_unit(readings: Readings) -> Readings:
    """Units come from the headers, or from a column of them."""
    labels = dict(readings.labels)
    for axis in "xy":
        units = [_x_unit(own) if axis == "x" else unit_of(own.header.own) for own in readings.sources]
        if not any(UNIT.fullmatch(unit.replace(" ", "")) for unit in units):  # as in "A (HPLC)" and "B (IR)"
            units = []
        known = {_spelt(unit): unit for unit in (*units, *dict.fromkeys(labels.pop(f"unit of {axis}", ()))) if unit}
        if len(known) > 1:
            raise ChemLabError(
                f"{axis} is in different units, {listed([*map(str, known.values())])}; convert it to one"
            )
        if "" in units:
            readings = readings.noting(f"Where {axis} has no unit, it is taken to be in {known.popitem()[1]}.")
    return readings._replace(labels=labels)


def _x_unit(source: Source) -> str:
    if source.clock:
        return "min/s" if source.clock.count(":") == 1 else "s"
    return source.x_name if TIME_UNIT.fullmatch(source.x_name) else unit_of(source.x_name)


def _spelt(unit: str) -> str:
    if time := TIME_UNIT.fullmatch(unit):
        return "".join(time.groups("")).lower()
    return re.sub("mol/l$", "m", folded(unit)).replace("\u03bc", "u")
