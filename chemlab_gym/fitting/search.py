"""The search for a network's rate constants, as logarithms and with no starting guess."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.descent import descend
from chemlab_gym.fitting.estimation import check_enough
from chemlab_gym.fitting.model import Floats, Values
from chemlab_gym.fitting.runs import Courses
from chemlab_gym.fitting.solver import Solution, inverse_root
from chemlab_gym.fitting.starts import starts_of, steps_of
from chemlab_gym.reactions import Network, SolveError

MAX_UNKNOWNS = 60
NUDGE = 1e-6
_ROUGH, FINE = 1e-4, 1e-6  # the solver's rtol, in the search and for the result
_SEARCH_TIMES = 40  # the search looks at no more times of a run than this
_ROUNDS = ((48, 4), (512, 16), (1024, 24))  # random trials, and how many of the best are refined
_REACH = 16.0  # of ln k, beyond the time scales of the readings


class Outcome(NamedTuple):
    search: "Search"
    solution: Solution  # its residuals are weighted
    position: Floats
    jacobian: Floats  # by the position
    minima: Floats  # each position found, followed by its sum of squares over the least
    root: Floats  # the Jacobian's `inverse_root`
    errors: dict[str, float]
    warnings: tuple[str, ...] = ()


class Search:
    """A position holds ln of each free constant, then of each free start."""

    def __init__(self, courses: Courses, network: Network, fix: Values, free: Collection[str]) -> None:
        self.courses, self.network = courses, network
        self.starts = starts, fitted, _ = starts_of(courses, network, fix, free)
        self.steps = {f"k{number}": step for number, step in enumerate(network.steps, 1)}
        self.start_names = [courses.start_name(run, courses.species[own]) for run, own in np.ndindex(fitted.shape)]
        names = [*self.steps, *self.start_names]
        self._base = np.array([*(fix.get(name, 0.0) for name in self.steps), *starts.ravel()])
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
        self.weighted_y = courses.readings.y * (weights := courses.readings.weights)
        self._scales = weights / abs(self.weighted_y).max()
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
        starts = values[:, count:].reshape(len(values), *self.starts.values.shape)[:, run]
        with suppress(SolveError):
            return self.network.simulate(values[:, None, :count], starts, times, rtol)
        if len(positions) == 1:  # a trial that explodes is merely a bad one
            return np.full((1, starts.shape[1], len(times), starts.shape[2]), 1e6 * self.size)
        return np.concatenate([self.simulate(half, times, rtol, run) for half in np.array_split(positions, 2)])

    def _layout(self, most_times: int) -> tuple[list[tuple[Any, Floats, Any]], Any, Floats, Floats]:
        """The solves that cover the readings, the order that sorts what they give, and y and its scales in that."""
        courses, parts, covered = self.courses, [], []
        shared = len(courses.labels) == 1 or len(np.unique(courses.time)) * len(courses.labels) <= 3 * len(courses.time)
        # Runs with the same times make one batch.
        for run in [slice(None)] if shared else [slice(i, i + 1) for i in range(len(courses.labels))]:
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
        return parts, rows.argsort(), courses.readings.y[np.sort(rows)], self._scales[np.sort(rows)]

    def residuals(self, positions: Floats, roughly: bool = False) -> Floats:
        """Of shape (positions, readings), weighted, and as shares of the largest reading."""
        (parts, order, y, scales), rtol = (self._few, _ROUGH) if roughly else (self._all, FINE)
        found = [self.simulate(positions, times, rtol, run)[:, *place] for run, times, place in parts]
        return np.asarray((y - (found[0] if len(found) == 1 else np.hstack(found)[:, order])) * scales)

    def expanded(self, position: Floats) -> Floats:
        """The position, and the same with each part nudged."""
        return position + NUDGE * np.eye(len(position) + 1, len(position), -1)

    def run(self) -> Outcome:
        time, count = self.courses.time, len(self.steps)
        # A step matters if it acts between the first reading and the last, at the concentrations that occur.
        present = self.starts.values[self.starts.values > 0]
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
            if len(agreeing) >= 3 and (widening or (inside and not self._has_hidden_reactant())):
                break
        return self._polished(ends[np.argsort(squares)], np.sort(squares), bounds)

    def _has_hidden_reactant(self) -> bool:
        """Quite other constants may then give the same readings."""
        measured = {self.courses.species[own] for own in set(self.courses.of.tolist())}
        return any(name not in measured for step in steps_of(self.network) for name in step.reactants)

    def _swapped(self, position: Floats) -> Floats:
        """With two steps' constants traded, and the fitted starts scaled to make up for that."""
        is_constant = self._places < len(self.steps)
        pairs = list(islice(combinations(np.flatnonzero(is_constant), 2), 15))
        swapped = np.tile(position, (len(pairs), 1))
        for own, (one, other) in zip(swapped, pairs, strict=True):
            own[[one, other]] = own[[other, one]]
        y = self.courses.readings.y * self._scales
        curves = y - self.residuals(swapped)
        factors = curves @ y / (np.sum(curves**2, axis=1) + 1e-300)
        return np.asarray(swapped + np.outer(np.log(factors.clip(1e-4, 1e4)), ~is_constant))

    def _polished(self, ends: Floats, squares: Floats, bounds: tuple[Floats, Floats]) -> Outcome:
        starts = [ends[0]]
        for end in ends[squares < 2 * squares[0] + 1e-6]:
            if len(starts) < 6 and abs(end - starts).max(axis=1).min() > 0.2:
                starts.append(end)
        if len(np.unique(self.courses.of)) < len(self.courses.species):
            starts.extend(self._swapped(ends[0]))
        ends, squares, series = descend(self.residuals, np.clip(starts, *bounds), bounds, 1e-7, NUDGE, 40, caution=1e-4)
        best, found = ends[squares.argmin()], series[squares.argmin()] * abs(self.weighted_y).max()
        values = dict(zip(self.names, self.values(best[None])[0].tolist(), strict=True))
        solution, (root, unmeasured) = Solution(values, self.free, found[0]), inverse_root(-found[1:].T, 1e-4)
        scatter = max(self.scatter(solution), FINE * self.size)
        shares = np.where(unmeasured, np.inf, scatter * np.linalg.norm(root, axis=1))
        errors = dict(zip(self.free, (shares * np.exp(best)).tolist(), strict=True))
        minima = np.column_stack([ends, (squares + 1e-12) / (squares.min() + 1e-12)])
        return Outcome(self, solution, best, -found[1:].T, minima, root, errors)

    def scatter(self, solution: Solution) -> float:
        """A start that was copied from its reading tells nothing of it."""
        freedom = solution.freedom - np.sum((self.courses.time == 0) & (solution.residuals == 0))
        return float(np.sqrt(solution.squares / (freedom if freedom > 0 else solution.freedom)))
