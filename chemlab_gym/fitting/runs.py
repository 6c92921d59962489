"""Time courses as a network sees them: which species and run each reading is of, and how each run began."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError, shown, unknown
from chemlab_gym.fitting.model import Floats, Readings, Values
from chemlab_gym.fitting.reading.names import before_unit, find_header, listed, words
from chemlab_gym.reactions import Network, Step, parse_step

MAX_RUNS = 100
_TRACE = 0.05  # a product that reads below this share of its peak at time 0 starts at none


class Courses(NamedTuple):
    readings: Readings
    species: list[str]  # of all the networks
    labels: list[str]  # of the runs
    run: NDArray[np.int_]  # of each reading
    of: NDArray[np.int_]  # its species
    time: Floats  # since the origin
    given: Floats  # (runs, species): what a column such as A_0 says, or NaN

    def start_name(self, run: int, species: str) -> str:
        return f"{species}_0" + f"@{self.labels[run]}" * (len(self.labels) > 1)


def courses_in(readings: Readings, origin: float, species: list[str], columns: Mapping[str, str]) -> Courses:
    """`columns` has the header of any species that the file names otherwise."""
    readings = _widened(readings, {*species, *columns.values()})
    names = [own for _, own in readings.sources]
    spellings = [(*own, *map(_bare, own)) for own in names]
    of, starts = np.full(len(names), -1), np.full(len(names), -1)
    for name in columns.keys() - set(species):
        raise unknown("species", name, species)
    for number, name in enumerate(species):
        found = find_header(columns.get(name, name), spellings)
        if name in columns and not found:
            raise ChemLabError(
                f"there is no column {shown(columns[name])}; choose from {listed([n[0] for n in names])}"
            )
        of[[i for i in found if name in columns or not {*spellings[i]} & {*species, *columns.values()} - {name}]] = (
            number
        )
        starts[
            [i for i, own in enumerate(names) if words(_bare(own[-1])) in ([*words(name), "0"], words(f"{name}0"))]
        ] = number
    if (of < 0).all():
        example = f"--species {species[0]}={shown(names[0][0])}"
        raise ChemLabError(
            f"no column is named as a species ({listed(species)}); use the file's names "
            f"({listed([own[0] for own in names])}) in the steps, or pair them as in {example}"
        )
    starts[of >= 0] = -1
    labels, run = _runs(readings, starts)
    given, is_start = np.full((len(labels), len(species)), np.nan), starts[readings.series] >= 0
    given[run[is_start], starts[readings.series[is_start]]] = readings.y[is_start]
    kept = of[readings.series] >= 0
    present, run = np.unique(run[kept], return_inverse=True)
    readings = readings.only(kept)._replace(
        y_name=", ".join(own[0] for own, i in zip(names, of, strict=True) if i >= 0)
    )
    if others := [own[0] for own, i, j in zip(names, of, starts, strict=True) if i < 0 and j < 0]:
        readings = readings.noting(f"Not fitted, as no species has the name: {listed(others)}. --species pairs them.")
    return Courses(
        readings, species, [labels[i] for i in present], run, of[readings.series], readings.x - origin, given[present]
    )


def _widened(readings: Readings, species: set[str]) -> Readings:
    """A long table names the species in a column of labels, beside one column of values."""
    if len(readings.sources) != 1 or species & set(readings.sources[0][1]):
        return readings
    labels, inverse = np.unique(readings.groups, return_inverse=True)
    parts = [label.split("\x1f") for label in labels.tolist()]
    places = [i for i, column in enumerate(zip(*parts, strict=False)) if species & set(column)]
    if not places:
        return readings
    names, series = np.unique([own.pop(places[0]) for own in parts], return_inverse=True)
    groups, sources = np.array(["\x1f".join(own) for own in parts]), tuple((0, (name,)) for name in names.tolist())
    return readings._replace(series=series[inverse], groups=groups[inverse], sources=sources)


@lru_cache(maxsize=256)
def _bare(header: str) -> str:
    """ "A" from "Run 2: [A] (mM)", "c(A)" or "A_mM"."""
    name = re.sub(
        r"^(?:c|conc\.?|concentration)(?:[ _]|\((?=\w+\)))|^.*: ", "", header.replace("[", "", header.startswith("["))
    )
    return re.sub(r"[ _](?:[munµ]?M|conc)$|[\])]$|\](?=_?0)", "", before_unit(name))


def _runs(readings: Readings, starts: NDArray[np.int_]) -> tuple[list[str], NDArray[np.int_]]:
    """A run has its own labels, its own column of times or its own starts, or begins where time starts again."""
    is_one_table = len({x for x, _ in readings.sources}) == 1 and not any(readings.groups.tolist())
    if is_one_table and (starts < 0).all() and (np.diff(readings.x[readings.lines.argsort()]) >= 0).all():
        return ["1"], np.zeros(len(readings.x), int)
    lines, row = np.unique(readings.lines, return_inverse=True)
    place = np.array([x for x, _ in readings.sources])[readings.series]
    keys = [place, np.unique(readings.groups, return_inverse=True)[1]]
    for series in np.flatnonzero(starts >= 0):
        column, mine = np.full(len(lines), -1.0), readings.series == series
        column[row[mine]] = readings.y[mine]
        keys.append(column[np.maximum.accumulate(np.where(column >= 0, np.arange(len(lines)), 0))][row])
    parts = np.unique(keys, axis=1, return_inverse=True)[1].ravel() if np.ptp(keys, axis=1).any() else 0 * row
    run, labels = np.empty(len(row), int), list[str]()
    for part in dict.fromkeys(parts.tolist()):
        mine = parts == part
        _, first, back = np.unique(row[mine], return_index=True, return_inverse=True)
        times = readings.x[mine][first]
        series = readings.series[mine][first]  # in a long table, time starts again for each species
        is_long = len(first) == mine.sum() and len(set(series.tolist())) > 1
        again = np.cumsum((np.diff(times, prepend=times[0]) < 0) & ((series == series[0]) | (not is_long)))
        again *= 4 * again[-1] < len(times)  # otherwise the rows are simply in no order
        run[mine] = len(labels) + again[back]
        labels += [readings.groups[mine][0].replace("\x1f", " ")] * (again[-1] + 1)
        if len(labels) > MAX_RUNS:
            raise ChemLabError(f"the readings fall into more than {MAX_RUNS} runs, which is the limit")
    distinct = all(labels) and len(set(labels)) == len(labels)
    return labels if distinct else [str(number + 1) for number in range(len(labels))], run


@lru_cache(maxsize=64)
def steps_of(network: Network) -> tuple[Step, ...]:
    return tuple(map(parse_step, network.steps))


def _materials(network: Network) -> set[str]:
    """What must be there at the start: whatever no step makes, and then whatever else the first idle step lacks."""
    steps = list(steps_of(network))
    materials = {name for step in steps for name in step.reactants} - {name for step in steps for name in step.products}
    present = set(materials)
    while steps:
        step = next((step for step in steps if present.issuperset(step.reactants)), steps[0])
        materials |= set(step.reactants) - present
        present |= {*step.reactants, *step.products}
        steps.remove(step)
    return materials


def starts_of(
    courses: Courses, network: Network, fix: Values, free: Collection[str]
) -> tuple[Floats, NDArray[np.bool_]]:
    """The concentrations at time 0 as (runs, species), and which of them are only guesses, to be fitted."""
    materials = _materials(network)
    starts, fitted = np.nan_to_num(courses.given), np.zeros(courses.given.shape, bool)
    y = courses.readings.y
    for (run, own), given in np.ndenumerate(courses.given):
        name, mine = courses.species[own], (courses.run == run) & (courses.of == own)
        names, first = (courses.start_name(run, name), f"{name}_0"), y[mine & (courses.time == 0)]
        guess = max(y[mine].max() if mine.any() else y.max(), 1e-6 * abs(y).max())
        if stated := [fix[own] for own in names if own in fix]:
            starts[run, own] = stated[0]
        elif {*names} & {*free}:
            starts[run, own], fitted[run, own] = guess, True
        elif not np.isnan(given):
            continue
        elif len(first):
            if np.ptp(first) > 0.25 * abs(y).max():
                raise ChemLabError(
                    f"{name} starts at both {first.min():g} and {first.max():g}; add a column that names the run"
                )
            # A round number is what was weighed out; any other is a reading, with the same error as the rest.
            is_round = (first == float(f"{first[0]:.2g}")).all() and any(
                v != float(f"{v:.2g}") for v in y[mine].tolist()
            )
            if is_round or len(first) == mine.sum():
                starts[run, own] = max(first.mean(), 0)
            elif first.mean() > (0 if name in materials else _TRACE * y[courses.of == own].max()):
                starts[run, own], fitted[run, own] = first.mean(), True
        elif name in materials:
            if not mine.any():
                raise ChemLabError(
                    f"how much {name} was there at the start? Give --fix {name}_0=..., or --free {name}_0"
                )
            starts[run, own], fitted[run, own] = guess, True
    if (starts < 0).any():
        raise ChemLabError("a starting concentration cannot be negative")
    return starts, fitted
