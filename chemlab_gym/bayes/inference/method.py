"""How a family's posteriors are found: with how many particles, and by tempering or by a search for modes.

Tempering serves a few quantities and structures. Otherwise the particles are drawn afresh about the modes whenever too
few of them still count. That running posterior is only good enough to plan on, and is made to converge for an answer.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.bayes.inference import importance, smc
from chemlab_gym.bayes.inference.laplace import fitting_for
from chemlab_gym.bayes.inference.modes import modes_for
from chemlab_gym.bayes.inference.particles import LOST, SOUND, Cloud, work_for
from chemlab_gym.bayes.inference.prior import admitted_positions, prior_positions
from chemlab_gym.bayes.inference.screening import screening_for
from chemlab_gym.bayes.inference.search import Allowance, Search
from chemlab_gym.bayes.kernels import run
from chemlab_gym.bayes.shifts import Shifts
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.scoring import gaussian_log_likelihood

_PARTICLES_TO_TEMPER = 24  # for each structure; with fewer, resampling would lose some by chance
_MOST_TO_TEMPER = 8  # quantities, or numbers in a reading; with more, fitting the modes is far quicker
_MOVES, _QUICK_MOVES = 0.7, 0.35  # as `smc.update` takes them
_QUICK_EFFORT = 0.5
_MOST_MODES = 2**15
_CHAIN_STEPS, _LONE_CHAIN_STEPS = 24, 100  # a lone structure needs no search, and its doubt lies along bent ridges
# Restarts are for each nat of the structures' number, and replays for each draw.
_RUNNING, _FINAL = Allowance(0.1, 150, 3.0), Allowance(0.45, 2000, 8.0)


def count_structures(family: Family) -> int:
    return math.prod(len(quantity.options) for quantity in family.draws.values() if isinstance(quantity, Choice))


def may_temper(family: Family, particles: int = 1024) -> bool:
    if subsets(family.draws) or max(len(family.draws), family.apparatus.width) > _MOST_TO_TEMPER:
        return False
    return count_structures(family) * _PARTICLES_TO_TEMPER <= particles


def default_particles(family: Family, effort: float = 1.0) -> int:
    usual = 1024 if may_temper(family) and len(family.draws) > 2 else 256
    return round(usual * math.sqrt(min(max(effort, 1), 1e4)))


def quick_particles(family: Family) -> int:
    if not (family.apparatus.one_number_a_turn and may_temper(family, default_particles(family) // 2)):
        return default_particles(family) // 2
    draws, structures = len(family.draws), count_structures(family)
    noises = [operation.noise for operation in family.apparatus.operations.values() if operation.noise]
    has_modes = structures > 1 or any(noise.log_likelihood is not gaussian_log_likelihood for noise in noises)
    count = 96 if draws <= 2 else 32 * max(draws, 4)
    return max(count * 3 // 2 if has_modes else count, structures * _PARTICLES_TO_TEMPER)


def _scaled(allowance: Allowance, family: Family, effort: float) -> Allowance:
    breadth = 3 + math.log(count_structures(family))
    return allowance._replace(
        restarts=allowance.restarts * effort * breadth, replays=allowance.replays * effort * len(family.draws)
    )


class Method:
    def __init__(self, family: Family, shifts: Shifts, particles: int, effort: float, is_quick: bool) -> None:
        self.family, self.shifts, self.particles, self.effort = family, shifts, particles, effort
        self.work = work_for(family, particles)
        self._prior = prior_positions(family, particles, shifts)
        self._moves = (_QUICK_MOVES if is_quick else _MOVES) if may_temper(family, particles) else None
        self.converges = self._moves is None and not is_quick
        self._final = _scaled(_FINAL, family, effort)
        planning = _scaled(_RUNNING, family, math.sqrt(effort) * (_QUICK_EFFORT if is_quick else 1))
        self._running = planning if self._moves is None else self._final  # tempering seldom needs a search
        steps = _CHAIN_STEPS if count_structures(family) > 1 else _LONE_CHAIN_STEPS
        self._steps = math.ceil(steps * math.sqrt(effort))

    def run(self, function: Any, *arguments: Any) -> Any:
        return run(self.family, function, *arguments, shifts=self.shifts)

    def begin(self, cloud: Cloud, where: Any) -> None:
        cloud.positions[where], cloud.weights[where] = self._prior, 1 / self.particles
        cloud.log_likelihoods[where] = cloud.log_evidence[where] = cloud.seen[where] = 0
        cloud.state[where] = SOUND

    def follow(self, evidence: Evidence, cloud: Cloud) -> None:
        """Bring the running posteriors up to the evidence."""
        for i, (positions, _) in self._admitted(evidence, cloud.seen == 0):
            cloud.positions[i] = positions
        curve = np.empty((4, evidence.readings.shape[1] * self.family.apparatus.width))
        while self.run(smc.update, evidence, cloud, self.work, self._moves, curve):
            self._redraw(evidence, cloud, self._running, 0)

    def converged(self, evidence: Evidence, running: Cloud) -> Cloud:
        cloud = Cloud._make(array.copy() for array in running)
        cloud.state[cloud.log_likelihoods.any(axis=1)] = LOST
        if (cloud.state == LOST).any():
            self._redraw(evidence, cloud, self._final, self._steps)
        return cloud

    def search_space(self, evidence: Evidence, allowance: Allowance) -> Search:
        draws, results = len(self.family.draws), evidence.readings.shape[1] * self.family.apparatus.width
        modes = min(math.ceil(allowance.replays * allowance.patience / draws), _MOST_MODES)
        return Search(modes_for(draws, 2 + modes), fitting_for(draws, results), screening_for(self.family, results))

    def _redraw(self, evidence: Evidence, cloud: Cloud, allowance: Allowance, steps: int) -> None:
        lost, information = cloud.state == LOST, np.full(len(cloud.seen), math.nan)
        search = self.search_space(evidence, allowance)
        self.run(importance.redraw_lost, evidence, cloud, self.work, search, allowance, steps, information)
        self.run(importance.finish, evidence, cloud, self.work, self._moves, information)
        for i, (_, log_share) in self._admitted(evidence, lost):
            cloud.log_evidence[i] -= log_share

    def _admitted(self, evidence: Evidence, where: NDArray[np.bool_]) -> Iterator[tuple[int, tuple[Floats, float]]]:
        """If the prior refuses some draws: these slots, each with the particles and the share that it admits."""
        refuses = (
            self.family.admits or subsets(self.family.draws) or dict(self.shifts).keys() - self.family.draws.keys()
        )
        for i in np.flatnonzero(where).tolist() if refuses else ():
            yield i, admitted_positions(self.family, self.particles, tuple(evidence.given[i].tolist()), self.shifts)
