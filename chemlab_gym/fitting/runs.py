"""Time courses as a network sees them: which species and run each reading is of."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.model import Floats, Readings
from chemlab_gym.fitting.preparing import from_origin, varied
from chemlab_gym.fitting.reading.names import listed

MAX_RUNS = 100
_RUN = re.compile(r"(?i)\b(run|exp|experiment|trial)(?![a-z])")


class Courses(NamedTuple):
    readings: Readings
    species: list[str]  # of all the networks
    labels: list[str]  # of the runs
    run: NDArray[np.int_]  # of each reading
    of: NDArray[np.int_]  # its species
    origin: float
    time: Floats  # since then
    given: Floats  # (runs, species): what a column such as A_0 says, or NaN

    def start_name(self, run: int, species: str) -> str:
        return f"{species}_0@{self.labels[run]}" if len(self.labels) > 1 else f"{species}_0"


def courses_in(readings: Readings, origin: object, species: list[str]) -> Courses:
    readings, starts = _without_starts(readings, species)
    readings, start = from_origin(varied(readings), origin, anchored=True)
    of = np.array([species.index(own.species) if own.species in species else -1 for own in readings.sources])
    readings, labels, run = _runs(readings, starts)
    if origin is None and len(labels) > 1 and (start or readings.clock):
        times = [readings.x[run == own] for own in range(len(labels))]
        if start or all(own.min() > np.ptp(own) for own in times):  # times of day
            x = readings.x - np.take([own.min() for own in times], run) + start
            readings = readings._replace(x=x).noting("Each run counts from its own first reading.")
    given = np.full((len(labels), len(species)), np.nan)
    for name in starts:
        given[run, species.index(name)] = readings.labels[f"{name}_0"]
    return Courses(readings, species, labels, run, of[readings.series], start, readings.x - start, given)


def _without_starts(readings: Readings, species: list[str]) -> tuple[Readings, list[str]]:
    """A column such as A_0 becomes a label of the readings on its line and below."""
    sources, starts = readings.sources, dict[str, Floats]()
    for series, source in enumerate(sources):
        if source.is_start and source.species in species and (mine := readings.series == series).any():
            beside = [(own.table, own.x_column) == (source.table, source.x_column) for own in sources]
            above = readings.lines[mine].searchsorted(readings.lines, "right") - 1
            known = starts.get(source.species, np.nan)
            starts[source.species] = np.where(np.take(beside, readings.series), readings.y[mine][above.clip(0)], known)
    if others := [own.header.shown for own in sources if own.species not in species]:
        readings = readings.noting(f"Not fitted, as no species has the name: {listed(others)}.")
    readings = readings._replace(
        labels={**readings.labels, **{f"{name}_0": own.astype(str) for name, own in starts.items()}}
    )
    is_measured = [own.species in species and not own.is_start for own in sources]
    return readings.only(np.take(is_measured, readings.series)), [*starts]


def _runs(readings: Readings, starts: list[str]) -> tuple[Readings, list[str], NDArray[np.int_]]:
    """A run has its own table, column of times, labels or starts, or begins where time starts again."""
    sources, series = readings.sources, readings.series
    divided = {
        one.table for one, other in pairwise(sources) if one.table == other.table and one.header.run != other.header.run
    }
    of_sources = {
        "the table": [own.table for own in sources],
        "the name above": [own.header.run if own.table in divided else "" for own in sources],
        "the column of times": [str(own.x_column) for own in sources],
    }
    columns = {header: np.take(own, series) for header, own in of_sources.items() if len(set(own)) > 1}
    columns |= readings.labels
    if not columns and (np.diff(readings.x[readings.lines.argsort()]) >= 0).all():
        return readings, ["1"], np.zeros(len(series), int)
    columns_of_rows = (np.take([own.species for own in sources], series), *columns.values())
    rows = list(zip(*(own.tolist() for own in columns_of_rows), strict=True))
    in_order = readings.lines.argsort(kind="stable") if len({own.table for own in sources}) == 1 else range(len(rows))
    keys, merged = _keys(list(dict.fromkeys(rows[i] for i in in_order)), [*columns])
    if merged:
        readings = readings.noting(f"What only follows the species does not divide runs: {', '.join(merged)}.")
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
    part, run, labels = np.array([numbers[keys[row]] for row in rows]), np.empty(len(rows), int), list[str]()
    unnamed = {"the column of times", *merged, *(f"{name}_0" for name in starts)}
    for key, number in numbers.items():
        again = _restarts(readings, mine := np.flatnonzero(part == number))
        run[mine] = len(labels) + again
        name = " ".join(own for header, own in zip(columns, key, strict=False) if own and header not in unnamed)
        labels += [name] * (again.max() + 1)
        if len(labels) > MAX_RUNS:
            raise ChemLabError(f"the readings fall into more than {MAX_RUNS} runs, which is the limit")
    distinct = all(labels) and len(set(labels)) == len(labels)
    return readings, labels if distinct else [str(number + 1) for number in range(len(labels))], run


def _keys(rows: list[tuple[str, ...]], headers: list[str]) -> tuple[dict[tuple[str, ...], tuple[str, ...]], list[str]]:
    """For each species with its labels, the labels of its run; and the headers that only follow the species.

    Such labels as flask1_A and flask1_B agree once the species is taken out. Others are paired in order.
    """
    species, *columns = (list(own) for own in zip(*rows, strict=True))
    following = []
    for i, header in enumerate(headers):
        if _follows(species, columns[i]):
            pairs = zip(species, columns[i], strict=True)
            columns[i] = [re.sub(rf"[\W_]*(?<![^\W_]){re.escape(name)}(?![^\W_])", "", own) for name, own in pairs]
            is_run = _RUN.match(header) or all(map(_RUN.search, columns[i]))
            following += [i] if _follows(species, columns[i]) and not is_run else []
    labels = [tuple(column[row] for column in columns) for row in range(len(rows))]
    rest = [tuple("" if i in following else own for i, own in enumerate(label)) for label in labels]
    keys = {}
    for shared in set(rest):
        mine = [row for row in range(len(rows)) if rest[row] == shared]
        each = {name: list(dict.fromkeys(labels[row] for row in mine if species[row] == name)) for name in species}
        is_even = len({len(own) for own in each.values() if own}) == 1
        for row in mine:
            keys[row] = (*shared, str(each[species[row]].index(labels[row]))) if is_even else labels[row]
    return {own: keys[row] for row, own in enumerate(rows)}, [headers[i] for i in following]


def _follows(species: list[str], labels: list[str]) -> bool:
    """Whether the labels sort the species into sets, of which each label has one."""
    found: dict[str, set[str]] = {}
    for name, label in zip(species, labels, strict=True):
        found.setdefault(label, set()).add(name)
    sets = set(map(frozenset, found.values()))
    return len(sets) > 1 and sum(map(len, sets)) == len(set(species))


def _restarts(readings: Readings, rows: NDArray[np.int_]) -> NDArray[np.int_]:
    """How often time has begun again before each of these readings. In a long table, each species has its own count."""
    is_long = len(set(readings.lines[rows].tolist())) == len(rows)
    tracks = [f"{own.table} {own.x_column} {own.species if is_long else ''}" for own in readings.sources]
    track, counts = np.take(tracks, readings.series[rows]), np.zeros(len(rows), int)
    for mine in (track == own for own in set(tracks) if own in track):
        _, first, back = np.unique(readings.lines[rows[mine]], return_index=True, return_inverse=True)
        times = readings.x[rows[mine]][first]
        again = np.cumsum(np.diff(times, prepend=times[0]) < 0)
        counts[mine] = again[back] if 4 * again[-1] < len(times) else 0  # otherwise the rows are simply in no order
    return counts
