"""Time courses as a network sees them: which species and run each reading is of."""

import re
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.model import Floats, Readings
from chemlab_gym.fitting.preparing import from_origin, varied
from chemlab_gym.fitting.reading.names import listed

MAX_RUNS = 100
_CLOCKS = "the column of times"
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
    labels = {f"{name}_0": own.astype(str) for name, own in starts.items()}
    is_measured = [own.species in species and not own.is_start for own in sources]
    return readings._replace(labels={**readings.labels, **labels}).only(np.take(is_measured, readings.series)), [
        *starts
    ]


def _runs(readings: Readings, starts: list[str]) -> tuple[Readings, list[str], NDArray[np.int_]]:
    """A run has its own table, column of times, labels or starts, or begins where time starts again."""
    sources, series = readings.sources, readings.series
    of_sources = {
        "the table": [own.table for own in sources],
        "the name above": [own.header.run for own in sources],
        _CLOCKS: [str(own.x_column) for own in sources],
    }
    differing = {header: np.take(own, series) for header, own in of_sources.items() if len(set(own)) > 1}
    if not (differing or readings.labels) and (np.diff(readings.x[readings.lines.argsort()]) >= 0).all():
        return readings, ["1"], np.zeros(len(series), int)
    written = {header: own.tolist() for header, own in {**differing, **readings.labels}.items()}
    columns = _dividing([sources[own].species for own in series], written)
    if following := [header for header in written if header not in columns]:
        readings = readings.noting(f"What only follows the species does not divide runs: {', '.join(following)}.")
    keys, numbers = zip(*columns.values(), [""] * len(series), strict=True), dict[tuple[str, ...], int]()
    part, run, labels = np.array([numbers.setdefault(key, len(numbers)) for key in keys]), 0 * series, list[str]()
    is_name = [header not in (_CLOCKS, *(f"{name}_0" for name in starts)) for header in columns]
    for key, number in numbers.items():
        again = _restarts(readings, mine := np.flatnonzero(part == number))
        run[mine] = len(labels) + again
        labels += [" ".join(compress(key, is_name)).strip()] * (again.max() + 1)
        if len(labels) > MAX_RUNS:
            raise ChemLabError(f"the readings fall into more than {MAX_RUNS} runs, which is the limit")
    distinct = all(labels) and len(set(labels)) == len(labels)
    return readings, labels if distinct else [str(number + 1) for number in range(len(labels))], run


def _dividing(species: list[str], columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """Without labels that only follow the species, as IR and HPLC may. Of flask1_A and flask1_B, flask1 is left."""
    whole, kept = dict(columns), dict(columns)
    for header in (header for header in columns if _follows(species, columns[header])):
        pairs = list(zip(species, columns[header], strict=True))
        bare = {pair: re.sub(rf"[\W_]*(?<![^\W_]){re.escape(pair[0])}(?![^\W_])", "", pair[1]) for pair in set(pairs)}
        whole[header] = kept[header] = [bare[pair] for pair in pairs]
        if _follows(species, kept[header]) and not (_RUN.match(header) or all(map(_RUN.search, bare.values()))):
            del kept[header]
    courses = [len(set(zip(species, *own.values(), strict=True))) for own in (whole, kept)]
    return kept if courses[0] == courses[1] else whole  # unless two courses of one species would be merged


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
