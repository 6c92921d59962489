"""What the other columns of a table say of its readings. Readings at different temperatures are never pooled."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.reading.columns import Choice, Roles
from chemlab_gym.fitting.reading.names import listed, names_rows, role_of, words
from chemlab_gym.fitting.reading.tables import Table
from chemlab_gym.fitting.reading.units import TIME_UNIT, ZERO_CELSIUS

DRIFT = 3  # of a logged temperature, in kelvin
_VALUE = r"(?<![^\W_])(-?\d+(?:[.,]\d+)?)"
_DEGREES = re.compile(  # "Temp (C): 25", "T=25", "25 deg", "25C" and "5 C", but not the well 5C
    rf"(?:\b(?i:temp(?:erature)?(?:[\W_]+[CK])?)\W+?|\bT ?[=:] ?){_VALUE}"
    rf"|{_VALUE}(?:[ _]?(?:\xb0|\u2103|deg)|(?:(?<=\d\d)|[ _])C(?![^\W_])|(?:(?<=\d{{3}})|[ _])K\b)"
)


def labels_in(table: Table, choice: Choice, roles: Roles, x: int, others: list[int]) -> dict[str, list[str]]:
    """The units of each row, and the groups that it is in, if those may be fitted together."""
    labels = {}
    units = [i for i in others if i not in roles and {"unit", "units"} & {*words(table.header(i))}]
    for i in units:
        is_of_x = TIME_UNIT.fullmatch(table.rows[0].cell(i)) if choice.kind.x == "time" else i == x + 1
        labels["unit of x" if is_of_x else "unit of y"] = [row.cell(i) for row in table.rows]
    for i in others:
        if roles.get(i) == "temperature":
            _refuse_drift(table, i)
    for i, written in table.groups(x, [i for i in others if i not in units]).items():
        names, header = [own for own in dict.fromkeys(written) if own], table.header(i)
        lead = "T=" if header == "T" or role_of(header, "", "") == "temperature" else ""
        refuse_temperatures({table.option(i, own): lead + own for own in names}, choice)
        is_count = names == [str(number + 1) for number in range(len(names))] or names_rows(header)
        if not choice.pool and (
            not choice.species or (roles.get(i, "stamp") != "stamp" and not is_count)
        ):  # a condition, such as the pH
            raise ChemLabError(
                f"column {shown(header)} holds {len(names)} groups ({listed(names)}); select the rows of one, "
                f"as with {table.option(i, names[0])}, or give them the same constants with --pool"
            )
        labels[header] = written
    return labels


def logged(table: Table) -> list[str]:
    """What each column of temperatures first reads."""
    columns = (i for i, own in enumerate(table.names) if role_of(own.own, "", "") == "temperature")
    return [f"T={table.rows[0].cell(i)}" for i in columns]


def description(table: Table) -> str:
    """All the text that could state the temperature of a whole table."""
    texts = (table.title(), table.sheet, Path(table.file).stem, *table.rows[0].cells, *map(table.header, table.numeric))
    return "; ".join([*logged(table), *texts])


def refuse_temperatures(parts: Mapping[str, str], choice: Choice) -> None:
    """`parts` has the option that picks each part of the readings, and any text that describes that part."""
    found = {option: _DEGREES.search(text) for option, text in parts.items() if choice.kind.x != "temperature"}
    written = {option: float((own[1] or own[2]).replace(",", ".")) for option, own in found.items() if own}
    degrees = {option: own - ZERO_CELSIUS if own > 200 else own for option, own in written.items()}
    alike = [option for option, own in degrees.items() if abs(own - next(iter(degrees.values()))) < 1]
    if len(alike) < len(degrees):
        raise _different(min(written.values()), max(written.values()), " ".join(alike))


def _refuse_drift(table: Table, column: int) -> None:
    degrees = table.numbers(column)
    if len(degrees := degrees[~np.isnan(degrees)]) and np.ptp(degrees) > DRIFT:
        low, top = degrees.min(), degrees[degrees < degrees.min() + DRIFT / 2].max()
        raise _different(
            low, degrees.max(), table.option(column, f"{low:.15g}..{top:.15g}" if top > low else f"{low:.15g}")
        )


def _different(low: float, high: float, option: str) -> ChemLabError:
    return ChemLabError(
        f"the readings are at different temperatures, from {low:g} to {high:g}, so they share no constants; "
        f"fit one at a time, as with {option}"
    )
