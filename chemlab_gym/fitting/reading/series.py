"""The readings in one table, with a word on all that it holds besides."""

import re
import shlex
from itertools import product
from typing import NamedTuple

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Header, Readings, Source
from chemlab_gym.fitting.reading.cells import is_words
from chemlab_gym.fitting.reading.columns import Choice, Roles, pairs_in, roles_in, sd_column
from chemlab_gym.fitting.reading.conditions import labels_in, logged, refuse_temperatures
from chemlab_gym.fitting.reading.names import lines, listed, words
from chemlab_gym.fitting.reading.species import Species, none_named, paired
from chemlab_gym.fitting.reading.tables import Table


class Series(NamedTuple):
    x: int
    y: int
    source: Source
    rows: slice | list[bool] = slice(None)


def series_in(table: Table, choice: Choice) -> tuple[list[Series], Roles, int | None]:
    """Also the column that names the species, if the table is a long one."""
    found = paired(table.names, choice.species) if choice.species else {}
    numbered = [i for i in table.numeric if re.sub(r"[ _]\d+$", "", table.names[i].own) in choice.species]  # as T_1 is
    roles = roles_in(table, choice.kind, [*found, *numbered])
    is_wide = not choice.species or not all(is_start for _, is_start in found.values())
    series, pairs = [], pairs_in(table, choice.kind, roles, choice.x, choice.y, bool(choice.species))
    for x, y in pairs:
        source = Source(table.names[y], table.header(x), x, table.clock(x), "", *found.get(y, ()))
        series += [Series(x, y, source)] if y in found or not (choice.species and is_wide) else []
    if is_wide and series:
        return series, roles, None
    column, of_labels = _species_labels(table, choice.species)
    values = [own for own in series if own.y not in found]
    if column is None or not values:
        raise none_named([table.names[y].own for _, y in pairs if y not in found], choice.species)
    if not choice.y and len(values := [own for own in values if roles[own.y] == "y"] or values) > 1:
        raise ChemLabError(f"the readings could be {listed([table.header(own.y) for own in values])}; choose with --y")
    series, labels = [own for own in series if own.y in found], table.labels(column)
    for x, y, source, _ in values:
        for label, (name, is_start) in of_labels.items():
            own = source._replace(header=source.header._replace(shown=label), species=name, is_start=is_start)
            series.append(Series(x, y, own, [other == label for other in labels]))
    return series, roles, column


def _species_labels(table: Table, species: Species) -> tuple[int | None, dict[str, tuple[str, bool]]]:
    best: tuple[int | None, dict[str, tuple[str, bool]]] = None, {}
    for column in set(range(len(table.names))) - table.rows[0].numbers:
        labels = list(dict.fromkeys(table.labels(column)))[:1000]
        found = {labels[i]: own for i, own in paired([*map(Header.of, labels)], species).items()}
        if len(found) > len(best[1]) or (found and "species" in words(table.header(column))):
            best = column, found
    return best


def readings_in(table: Table, choice: Choice) -> Readings:
    if table.fault:
        raise ChemLabError(table.fault)
    series, roles, naming = series_in(table, choice)
    sds = [sd_column(table, roles, own.y) if choice.kind.weighs else None for own in series]
    chosen = [*dict.fromkeys(i for own, sd in zip(series, sds, strict=True) for i in (*own[:2], sd) if i is not None)]
    others = [i for i in range(len(table.names)) if i not in (*chosen, naming)]
    labels = labels_in(table, choice, roles, chosen[0], others)
    _refuse_pooling(table, choice, series)
    x, y, sd = np.full((3, len(series), len(table.rows)), np.nan)
    for i, (own, column) in enumerate(zip(series, sds, strict=True)):
        for values, index in ((x, own.x), (y, own.y), (sd, column)):
            values[i, own.rows] = np.nan if index is None else table.numbers(index)[own.rows]
    which, rows = np.nonzero(whole := ~np.isnan(x) & ~np.isnan(y))
    if not len(rows):
        raise ChemLabError(f"no row has a number in each of {listed([*map(table.header, chosen)])}")
    places, sources = np.array([row.line for row in table.rows]), tuple(own.source for own in series)
    is_broken = (np.isnan(x) != np.isnan(y))[[not own.is_start for own in sources]].any(axis=0)
    labelled = {header: np.array(own)[rows] for header, own in labels.items()}
    readings = Readings.of(x[whole], y[whole], sd[whole], places[rows], which, sources)._replace(labels=labelled)
    numbered = frozenset().union(*(row.numbers for row in table.rows))
    unused = [table.header(i) for i in others if i in numbered and table.header(i) not in labels]
    if naming is not None:
        unused += sorted({*table.labels(naming)} - {own.header.shown for own in sources})
    if unused:
        advice = "--species pairs them" if choice.species else "For replicates, give --y for each, and --pool"
        readings = readings.noting(f"Not fitted: {listed(unused, 100)}. {advice}.")
    return _with_lines_left_out(readings, table, chosen, places[is_broken].tolist())


def _refuse_pooling(table: Table, choice: Choice, series: list[Series]) -> None:
    """Columns are replicates only on the user's word."""
    temperatures, width = logged(table), len(table.names)
    texts = {own.y: table.names[own.y].full for own in series}
    if len(temperatures) > 1:  # runs side by side, each with its own
        texts = {y: f"{text}; {temperatures[y * len(temperatures) // width]}" for y, text in texts.items()}
    refuse_temperatures({f"--y {shlex.quote(table.handle(y))}": text for y, text in texts.items()}, choice)
    seen = dict[tuple[int, str, str, bool], int]()
    for x, y, source, _ in series if not choice.pool else ():
        if not choice.species and len(series) > 1:
            raise ChemLabError("several columns are chosen as y; fit them one by one, or as one series with --pool")
        first = seen.setdefault((x, source.header.run, source.species, source.is_start), y)
        if first != y and not choice.species[source.species]:
            raise ChemLabError(
                f"columns {first + 1} and {y + 1} are both of {source.species}; if they are replicates, add --pool, "
                "and if they are runs, name those in a row above the header"
            )


def _with_lines_left_out(readings: Readings, table: Table, chosen: list[int], broken: list[int]) -> Readings:
    first, last = table.rows[0].line, table.rows[-1].line
    texts = {row.line: " ".join(row.cells) for row in table.remarks if row.line > first or row.numbers}
    for row, column in product(table.rows, chosen):
        if column not in row.numbers and is_words(row.cell(column)):
            texts[row.line] = row.cell(column)
    notes, warnings = [], []
    if empty := [line for line in broken if line not in texts]:
        notes.append(f"Left out for an empty cell: {lines(empty)}.")
    if among := sorted(line for line in texts if first <= line <= last):
        warnings.append(f"left out for words in place of numbers: {lines(among)}, with {shown(texts[among[0]])}")
    if beyond := sorted(line for line in texts if not first <= line <= last):
        notes.append(f"Left out as notes around the readings: {lines(beyond)}, from {shown(texts[beyond[0]])}.")
    return readings._replace(skipped_lines=tuple(sorted({*empty, *among})), warnings=tuple(warnings)).noting(*notes)
