"""Chooses among the tables of files and their sheets, and joins the readings of those that are chosen."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.fitting.model import Readings
from chemlab_gym.fitting.reading.columns import Choice, roles_in
from chemlab_gym.fitting.reading.conditions import description, refuse_temperatures
from chemlab_gym.fitting.reading.files import File
from chemlab_gym.fitting.reading.names import find_header
from chemlab_gym.fitting.reading.series import readings_in, series_in
from chemlab_gym.fitting.reading.species import paired
from chemlab_gym.fitting.reading.tables import Table, check_count, restarts, tables_in

Tables = dict[int, Table]  # by number, through all files and sheets


def readings_from(paths: Sequence[File], choice: Choice) -> Readings:
    found = (own for path in paths for table in tables_in(path, choice.decimal) for own in _stretches(table, choice))
    tables = dict(enumerate(found, 1))
    chosen = _asked_for(tables, choice)
    if not choice.tables:  # each file, or each sheet that is named, gives its own readings
        homes = {number: (own.file, own.sheet if choice.sheets else "") for number, own in chosen.items()}
        groups = ({n: chosen[n] for n in chosen if homes[n] == home} for home in dict.fromkeys(homes.values()))
        chosen = {number: own for group in groups for number, own in _plain(group, choice).items()}
    readings = _joined(chosen, choice)._replace(decimal=choice.decimal)
    others = {number: own for number, own in tables.items() if number not in chosen}
    return readings.noting(f"Not read: {_listed(others)}.") if others else readings


def _stretches(table: Table, choice: Choice) -> list[Table]:
    """Where x begins again and no label says why, another table begins."""
    cuts, lines = [], np.array([row.line for row in table.rows])
    with suppress(ChemLabError):  # it is raised again, if this table is chosen
        series, _, naming = series_in(table, choice)
        found = restarts(table.numbers(series[0].x), lines, choice.kind.sweeps)
        others = [i for i in range(len(table.names)) if not any(i in own[:2] for own in series)]
        cuts = found if found and naming is None and not table.groups(series[0].x, others) else []
    check_count(len(cuts))
    ends = pairwise([0, *(lines[cut - 1] for cut in cuts), np.inf])
    remarks = ([row for row in table.remarks if above < row.line < below] for above, below in ends)
    rows = (table.rows[start:end] for start, end in pairwise([0, *cuts, len(lines)]))
    return [replace(table, rows=own, remarks=next(remarks)) for own in rows] if cuts else [table]


def _asked_for(tables: Tables, choice: Choice) -> Tables:
    """Each is cut down to the rows that `where` asks for, and drops out if it has none."""
    sheets = dict.fromkeys(own.sheet for own in tables.values() if own.sheet)
    refuse_unknown("sheet", choice.sheets, sheets or ["none, in a text file"])
    refuse_unknown("table", map(str, choice.tables), [*map(str, tables)])
    found, errors = {}, {0: ChemLabError("none of these tables is on these sheets; leave out --sheet")}
    for number, table in tables.items():
        if number in map(int, choice.tables or [number]) and table.sheet in ("", *(choice.sheets or sheets)):
            try:
                for column, labels in choice.where.items():
                    table = table.where(column, labels)
                found[number] = table
            except ChemLabError as error:
                errors[len(table.rows)] = error
    if not found:
        raise errors[max(errors)]
    return found


def _plain(tables: Tables, choice: Choice) -> Tables:
    """Those that are plainly the readings, and no instrument's settings or summary; or else the user must choose."""

    def has_columns(table: Table) -> bool:
        return all(str(name).isdigit() or find_header(str(name), table.names) for name in (*choice.x, *choice.y))

    def is_long_enough(table: Table) -> bool:
        return len(table.rows) > 2 and len(table.numeric) > 1

    def has_species(table: Table) -> bool:
        cells = (cell for row in table.rows for cell in row.cells)
        return bool(paired(table.names, choice.species) or choice.species.keys() & cells)

    def has_x(table: Table) -> bool:
        return "x" in roles_in(table, choice.kind).values()

    for test in (has_columns, is_long_enough, has_species) if len(tables) > 1 else ():
        tables = {number: own for number, own in tables.items() if test(own)} or tables
    if len(tables) > 1 and has_x(max(tables.values(), key=lambda own: len(own.rows))):
        tables = {number: own for number, own in tables.items() if has_x(own) or own.header(0) == "column 1"}
    forms = {(own.sheet, *(header.own for header in own.names)) for own in tables.values()}
    if len(tables) == 1 or (len(forms) == 1 and (choice.pool or choice.species)):
        return tables
    refuse_temperatures(_described(tables), choice)
    each = [f"--sheet {shlex.quote(own.sheet)}" for own in tables.values()]
    each = each if len(set(each)) == len(each) else [f"--table {number}" for number in tables]
    advice = f"choose one, as with {each[np.argmax([len(own.rows) for own in tables.values()])]}"
    if len({own.header(min(own.numeric, default=0)) for own in tables.values()}) == 1:
        advice += f", or give them the same constants with {' '.join(each if choice.species else [*each, '--pool'])}"
    raise ChemLabError(f"there are {len(tables)} tables of readings: {_listed(tables)}; {advice}")


def _listed(tables: Tables) -> str:
    return ", ".join(f"table {number} ({own})" for number, own in tables.items())


def _described(tables: Tables) -> dict[str, str]:
    return {f"--table {number}": description(own) for number, own in tables.items()}


def _joined(tables: Tables, choice: Choice) -> Readings:
    if len(tables) == 1:
        return readings_in(tables[min(tables)], choice)
    refuse_temperatures(_described(tables), choice)
    if not (choice.pool or choice.species):
        raise ChemLabError("several tables are chosen; fit them one by one, or as one series with --pool")
    namings = ([own.sheet for own in tables.values()], [Path(own.file).stem for own in tables.values()], tables)
    names = next(own for own in namings if all(own) and len(set(own)) == len(tables))
    parts = {}
    for name, table in zip(names, tables.values(), strict=True):
        try:
            parts[str(name)] = readings_in(table, choice)
        except ChemLabError as error:
            raise ChemLabError(f"in table {shown(name)}: {error}") from None
    return _stacked(parts)


def _stacked(parts: Mapping[str, Readings]) -> Readings:
    each, firsts = parts.values(), np.cumsum([0, *(len(own.sources) for own in parts.values())])
    x, y, sd, lines = (np.concatenate([getattr(own, name) for own in each]) for name in ("x", "y", "sd", "lines"))
    series = np.concatenate([own.series + first for own, first in zip(each, firsts, strict=False)])
    sources = tuple(source._replace(table=name) for name, own in parts.items() for source in own.sources)
    headers = dict.fromkeys(header for own in each for header in own.labels)
    labels = {name: np.concatenate([own.labels.get(name, [""] * len(own.x)) for own in each]) for name in headers}
    return Readings.of(x, y, sd, lines, series, sources)._replace(
        labels=labels,
        skipped_lines=tuple(line for own in each for line in own.skipped_lines),
        notes=tuple(f"Table {shown(name)}: {note}" for name, own in parts.items() for note in own.notes),
        warnings=tuple(f"in table {shown(name)}, {text}" for name, own in parts.items() for text in own.warnings),
    )
