"""The concentrations with which each run of a network began."""

import shlex
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.model import Floats, Values
from chemlab_gym.fitting.runs import Courses
from chemlab_gym.reactions import Network, Step, parse_step

TRACE = 0.05  # a product that reads below this share of its peak at time 0 starts at none


class Starts(NamedTuple):
    """Each has the shape (runs, species)."""

    values: Floats
    fitted: NDArray[np.bool_]  # so that the value is only a guess
    assumed: NDArray[np.bool_]  # to be 0, though its first reading is above that


@lru_cache(maxsize=64)
def steps_of(network: Network) -> tuple[Step, ...]:
    return tuple(map(parse_step, network.steps))


@lru_cache(maxsize=64)
def _materials(network: Network) -> set[str]:
    """What must be there at the start: whatever no step makes, and then whatever else the first idle step lacks."""
    steps = list(steps_of(network))
    made = {name for step in steps for name in (*step.products, *dict(step.fractions))}
    materials = {name for step in steps for name in step.reactants} - made
    present = set(materials)
    while steps:
        step = next((step for step in steps if present.issuperset(step.reactants)), steps[0])
        materials |= set(step.reactants) - present
        present |= set(step.species)
        steps.remove(step)
    return materials


def starts_of(courses: Courses, network: Network, fix: Values, free: Collection[str]) -> Starts:
    materials, y = _materials(network), courses.readings.y
    starts, (fitted, assumed) = np.nan_to_num(courses.given), np.zeros((2, *courses.given.shape), bool)
    for (run, own), given in np.ndenumerate(courses.given):
        name, mine = courses.species[own], (courses.run == run) & (courses.of == own)
        names, time, seen = (courses.start_name(run, name), f"{name}_0"), courses.time[mine], y[mine]
        first, guess = seen[time == 0], max(seen.max() if len(seen) else y.max(), 1e-6 * abs(y).max())
        if stated := [fix[own] for own in names if own in fix]:
            starts[run, own] = stated[0]
        elif {*names} & {*free}:
            starts[run, own], fitted[run, own] = guess, True
        elif not np.isnan(given):
            continue
        elif len(first):
            if np.ptp(first) > 0.25 * abs(y).max():
                both = f"{first.min():g} and {first.max():g}"
                raise ChemLabError(f"{name} starts at both {both}; name each run, in a column or above the header")
            # A round number is what was weighed out; any other is a reading, with the same error as the rest.
            if len(first) == len(seen) or (_is_round(first) and not np.ptp(first) and not _is_round(seen)):
                starts[run, own] = max(first.mean(), 0)
            elif first.mean() > (0 if name in materials else TRACE * y[courses.of == own].max()):
                starts[run, own], fitted[run, own] = first.mean(), True
            else:
                assumed[run, own] = first.mean() > 0
        elif name in materials:
            if not len(seen):
                step = next(step for step in steps_of(network) if name in step.reactants)
                advice = f"Give --fix {shlex.quote(names[0])}=..., or --free {shlex.quote(names[0])}"
                if (count := step.reactants.count(name)) > 1:
                    advice += f". If {count}{name} is one name, write [{count}{name}]"
                raise ChemLabError(f"how much {name} was there at the start, for the step {step}? {advice}")
            starts[run, own], fitted[run, own] = guess, True
        else:
            assumed[run, own] = len(seen) and seen[time.argmin()] > 0
    if (starts < 0).any():
        raise ChemLabError("a starting concentration cannot be negative")
    return Starts(starts, fitted, assumed)


def _is_round(values: Floats) -> bool:
    return all(value == float(f"{value:.2g}") for value in values.tolist())
