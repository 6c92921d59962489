"""The search for a network's rate constants, as logarithms and with no starting guess."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.errors import ChemLabError, unknown
from chemlab_gym.fitting.descent import descend
from chemlab_gym.fitting.estimation import check_enough
from chemlab_gym.fitting.model import Floats, Values
from chemlab_gym.fitting.runs import Courses, starts_of, steps_of
from chemlab_gym.fitting.solver import Solution
from chemlab_gym.reactions import Network, SolveError

MAX_UNKNOWNS = 60
NUDGE = 1e-6
_ROUGH, FINE = 1e-4, 1e-6  # the solver's rtol, in the search and for the result
_SEARCH_TIMES = 40  # the search looks at no more times of a run than this
_ROUNDS = ((48, 4), (512, 16), (1024, 24))  # random trials, and how many of the best are refined
_REACH = 16.0  # of ln k, beyond the time scales of the readings


class Outcome(NamedTuple):
    solution: Solution
    position: Floats
    jacobian: Floats  # by the position
    minima: Floats  # each position found, followed by its sum of squares over the least


class Search:
    """A position holds ln of each free constant, then of each free start."""

    def __init__(self, courses: Courses, network: Network, fix: Values, free: Collection[str]) -> None:
        self.courses, self.network = courses, network
        self.starts, fitted = starts_of(courses, network, fix, free)
        self.steps = {f"k{number}": step for number, step in enumerate(network.steps, 1)}
        self.start_names = [courses.start_name(run, courses.species[own]) for run, own in np.ndindex(fitted.shape)]
        names = [*self.steps, *self.start_names]
        self._base = np.array([*(fix.get(name, 0.0) for name in self.steps), *self.starts.ravel()])
        self._places = np.flatnonzero([*(name not in fix for name in self.steps), *fitted.ravel()])
        self.names, self.free = names, [names[place] for place in self._places]
        if len(self.free) > MAX_UNKNOWNS:
            raise ChemLabError(
                f"there are {len(self.free)} unknowns, and the limit is {MAX_UNKNOWNS}; hold some with --fix"
            )
        check_enough(courses.readings, self.free, len(courses.time))
        if self._base.min() < 0:
            raise ChemLabError("a rate constant cannot be negative")
        self.size = float(abs(courses.readings.y).max())
        self._all = self._layout(len(courses.time))
        self._few = (
            self._layout(_SEARCH_TIMES) if any(len(own[1]) > _SEARCH_TIMES for own in self._all[0]) else self._all
        )

    def values(self, positions: Floats) -> Floats:
        """Every constant and start, in the order of `names`."""
        values = np.repeat(self._base[None], len(positions), axis=0)
        values[:, self._places] = np.exp(positions)
        return values

    def simulate(self, positions: Floats, times: Floats, rtol: float = FINE, run: slice = slice(None)) -> Floats:
        """Of shape (positions, runs, times, species)."""
        values, count = self.values(positions), len(self.steps)
        starts = values[:, count:].reshape(len(values), *self.starts.shape)[:, run]
        with suppress(SolveError):
            return self.network.simulate(values[:, None, :count], starts, times, rtol)
        if len(positions) == 1:  # a trial that explodes is merely a bad one
            return np.full((1, starts.shape[1], len(times), starts.shape[2]), 1e6 * self.size)
        return np.concatenate([self.simulate(half, times, rtol, run) for half in np.array_split(positions, 2)])

    def _layout(self, most_times: int) -> tuple[list[tuple[Any, Floats, Any]], Any, Floats]:
        """The solves that cover the readings, the order that sorts what they give, and the readings in it."""
        courses, parts, covered = self.courses, [], []
        shared = len(courses.labels) == 1 or len(np.unique(courses.time)) * len(courses.labels) <= 3 * len(courses.time)
        for run in (
            [slice(None)] if shared else [slice(i, i + 1) for i in range(len(courses.labels))]
        ):  # runs with the same times make one batch
            mine = np.arange(len(courses.time)) if shared else np.flatnonzero(courses.run == run.start)
            times = np.unique(courses.time[mine])
            if len(times) > most_times:
                spread = [np.linspace(1, len(times), most_times // 2), np.geomspace(1, len(times), most_times // 2)]
                times = times[np.unique(np.concatenate(spread).astype(int)) - 1]
                mine = mine[np.isin(courses.time[mine], times)]
            place = courses.run[mine] * shared, times.searchsorted(courses.time[mine]), courses.of[mine]
            parts.append((run, times, place))
            covered.append(mine)
        rows = np.concatenate(covered)
        return parts, rows.argsort(), courses.readings.y[np.sort(rows)]

    def residuals(self, positions: Floats, roughly: bool = False) -> Floats:
        """Of shape (positions, readings), as shares of `size`."""
        (parts, order, y), rtol = (self._few, _ROUGH) if roughly else (self._all, FINE)
        found = [self.simulate(positions, times, rtol, run)[:, *place] for run, times, place in parts]
        return np.asarray((y - (found[0] if len(found) == 1 else np.hstack(found)[:, order])) / self.size)

    def expanded(self, position: Floats) -> Floats:
        """The position, and the same with each part nudged."""
        return position + NUDGE * np.eye(len(position) + 1, len(position), -1)

    def run(self) -> Outcome:
        time, count = self.courses.time, len(self.steps)
        # A step matters if it acts between the first reading and the last, at the concentrations that occur.
        present = self.starts[self.starts > 0]
        most, least = max(self.size, present.max(initial=0)), present.min(initial=self.size)
        orders = np.array([len(step.reactants) for step in steps_of(self.network)])
        sizes = np.outer(1 - orders, np.log([most, max(least, 1e-6 * self.size)]))
        of_solvent = min(0.0, np.log(100 * self.size / most))  # its slightest change may make all that is seen
        guesses = np.log(np.maximum(self._base[count:], 1e-300))
        slow = np.append(sizes.min(axis=1) + of_solvent - np.log(5 * time.max()), guesses)[self._places]
        fast = np.append(sizes.max(axis=1) - np.log(time[time > 0].min() / 3), guesses)[self._places]
        reach = np.where(self._places < count, _REACH, 9.0)
        bounds, rough = (slow - reach, fast + reach), partial(self.residuals, roughly=True)
        random, ends, squares = np.random.default_rng(0), np.empty((0, len(slow))), np.empty(0)
        for widening, (trials, refined) in enumerate(_ROUNDS):
            wider = widening * 1.5 * (self._places < count)
            starts = random.uniform(slow - wider, fast + wider, (trials, len(slow)))
            starts = starts[np.argsort(np.sum(rough(starts) ** 2, axis=1))[:refined]]
            found = descend(rough, starts, bounds, 1e-3, NUDGE, 30 + 30 * widening, near=0.2)
            ends, squares = np.vstack([ends, found[0]]), np.append(squares, found[1])
            agreeing = ends[squares < 1.01 * squares.min() + 1e-10]
            # A first round settles it only if most starts end at one point, where every step still matters.
            inside = ((slow - 3 < agreeing) & (agreeing < fast + 3)).all() and np.ptp(agreeing, axis=0).max() < 0.2
            if len(agreeing) >= 3 and (widening or inside):
                break
        return self._polished(ends[np.argsort(squares)], np.sort(squares), bounds)

    def _polished(self, ends: Floats, squares: Floats, bounds: tuple[Floats, Floats]) -> Outcome:
        apart = (abs(ends - ends[0]).max(axis=1) > 0.2) & (squares < 2 * squares[0] + 1e-6)
        starts = [ends[0], *ends[apart][:3]]
        if len(np.unique(self.courses.of)) < len(self.courses.species):  # two steps may then trade their constants
            for pair in islice(combinations(np.flatnonzero(self._places < len(self.steps)), 2), 15):
                starts.append(swapped := ends[0].copy())
                swapped[[*pair]] = swapped[[*pair[::-1]]]
        ends, squares, series = descend(self.residuals, np.clip(starts, *bounds), bounds, 1e-7, NUDGE, 40, caution=1e-4)
        best = ends[[squares.argmin()]]
        values = dict(zip(self.names, self.values(best)[0].tolist(), strict=True))
        others = np.column_stack([ends, (squares + 1e-12) / (squares.min() + 1e-12)])
        found = series[squares.argmin()] * self.size
        return Outcome(Solution(values, self.free, found[0]), best[0], -found[1:].T, others)


def check_names(searches: list[Search], names: Collection[str]) -> None:
    known = [name for search in searches for name in (*search.names, *(f"{own}_0" for own in search.courses.species))]
    for name in set(names) - set(known):
        raise unknown("parameter", name, list(dict.fromkeys(known))[:40])
