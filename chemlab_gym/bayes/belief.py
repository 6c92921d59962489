"""Posteriors for a whole batch, as arrays."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chemlab_gym.bayes.answers import coordinate_search, expectation, mean_shift
from chemlab_gym.bayes.design import favouring, greedy, lookahead
from chemlab_gym.bayes.inference import importance, smc
from chemlab_gym.bayes.inference.laplace import Fitting
from chemlab_gym.bayes.inference.modes import Modes
from chemlab_gym.bayes.inference.particles import LOST, SOUND, UNEXPLAINED, Cloud, Work
from chemlab_gym.bayes.inference.prior import admitted_positions, prior_positions
from chemlab_gym.bayes.inference.subset_changes import Screening
from chemlab_gym.bayes.kernels import run
from chemlab_gym.bayes.simulator import hidden_at
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.options import factor, whole_number
from chemlab_gym.scoring import gaussian_log_likelihood

ANSWER_TRIES = 9
_PARTICLES_TO_TEMPER = 24  # for each structure; with fewer, resampling would lose some by chance
_MOST_TO_TEMPER = 8  # quantities; with more, fitting the modes is far quicker than moving particles there
_MOVES, _QUICK_MOVES = 0.7, 0.35  # as `smc.update` takes them
_LEAST_NOISE = 1e-3  # of a declared level; a quieter instrument is taken as that, which keeps the shape of its noise
_MODES, _MOST_MODES = 256, 2**16  # the most that one search finds, at an effort of 1 and at any


def default_particles(family: Family, effort: float = 1.0) -> int:
    if subsets(family.draws):
        return round(128 * math.cbrt(max(effort, 0.25)))  # the search matters more than they do
    if not may_temper(family, 1024):
        return 384  # they are drawn afresh at each reading, so they need not survive a resampling
    return 256 if len(family.draws) <= 2 else 1024


def _quick_particles(family: Family) -> int:
    draws, structures = len(family.draws), count_structures(family)
    noises = [operation.noise for operation in family.apparatus.operations.values() if operation.noise]
    has_modes = structures > 1 or any(noise.log_likelihood is not gaussian_log_likelihood for noise in noises)
    count = 96 if draws <= 2 else 32 * max(draws, 4)
    return max(count * 3 // 2 if has_modes else count, structures * _PARTICLES_TO_TEMPER)


def may_temper(family: Family, particles: int) -> bool:
    if subsets(family.draws):
        return False
    return count_structures(family) * _PARTICLES_TO_TEMPER <= particles and len(family.draws) <= _MOST_TO_TEMPER


def count_structures(family: Family) -> int:
    return math.prod(len(quantity.options) for quantity in family.draws.values() if isinstance(quantity, Choice))


class Belief:
    """The posterior of each of `size` episodes, from its family's prior and likelihood and from `Evidence` alone.

    `effort` multiplies the work that a search among structures may do for each reading.
    """

    def __init__(self, family: Family, size: int, particles: int | None = None, effort: float = 1.0) -> None:
        self.family, self.size, self._effort = family, size, factor("effort", effort)
        count = (
            default_particles(family, self._effort)
            if particles is None
            else whole_number("particles", particles, 16, 2**20)
        )
        draws = len(family.draws)
        self._prior = prior_positions(family, count)
        self.cloud = Cloud(
            np.empty((size, draws, count)),
            np.empty((size, count)),
            np.empty((size, count)),
            np.empty(size),
            np.empty(size, np.int64),
            np.empty(size, np.int64),
        )
        self._work = Work(
            np.empty((len(family.hidden), count)),
            np.empty((len(family.apparatus.state), count)),
            np.empty((draws, count)),
            np.empty((draws, count)),
            np.empty((4, count)),
            np.empty(count, np.int64),
            np.empty(draws),
            np.empty((draws, draws)),
            np.empty(2 * count),
            np.empty((family.apparatus.width, count)),
        )
        self._moves = _MOVES if may_temper(family, count) else None
        self._least_given = np.array(
            [_LEAST_NOISE * q.high if q.axis == "noise" else -np.inf for q in family.given.values()]
        )
        self.forget()

    @classmethod
    def quick(cls, family: Family, size: int) -> "Belief":
        """With fewer particles and moves, for training: its answers are nearly as good, but its tails are thin."""
        usual = default_particles(family)
        if not (family.apparatus.one_number_a_turn and may_temper(family, usual // 2)):
            return cls(family, size, usual // 2)
        belief = cls(family, size, _quick_particles(family))
        belief._moves = belief._moves and _QUICK_MOVES
        return belief

    def forget(self, where: Any = slice(None)) -> None:
        """Return these slots to the prior, for a new episode."""
        cloud = self.cloud
        cloud.positions[where], cloud.weights[where] = self._prior, 1 / cloud.weights.shape[1]
        cloud.log_likelihoods[where] = cloud.log_evidence[where] = cloud.seen[where] = 0
        cloud.state[where] = SOUND

    def update(self, evidence: Evidence) -> "Belief":
        """Take in the readings that are new since the last update."""
        given, readings = (np.require(array, float, ["C", "W"]) for array in (evidence.given, evidence.readings))
        self.evidence = evidence = evidence._replace(given=given, readings=readings)
        self._assumed = evidence = evidence._replace(given=np.maximum(evidence.given, self._least_given))
        curve = np.empty((4, evidence.readings.shape[1] * self.family.apparatus.width))
        for i, (positions, _) in self._admitted(self.cloud.seen == 0):
            self.cloud.positions[i] = positions
        while run(self.family, smc.update, evidence, self.cloud, self._work, self._moves, curve):
            method, scratch = _search_for(self.family, curve, min(math.ceil(_MODES * self._effort), _MOST_MODES))
            lost, information = self.cloud.state == LOST, np.full(self.size, math.nan)
            run(self.family, method, evidence, self.cloud, self._work, self._effort, information, *scratch)
            run(self.family, importance.finish, evidence, self.cloud, self._work, self._moves, information)
            for i, (_, log_share) in self._admitted(lost):
                self.cloud.log_evidence[i] -= log_share
        return self

    def _admitted(self, where: NDArray[np.bool_]) -> Iterator[tuple[int, tuple[Floats, float]]]:
        """If the family refuses some draws: these slots, each with the particles and the share that it admits."""
        for i in np.flatnonzero(where).tolist() if self.family.admits or subsets(self.family.draws) else ():
            yield i, admitted_positions(self.family, self._prior.shape[1], tuple(self._assumed.given[i].tolist()))

    @property
    def unexplained(self) -> NDArray[np.bool_]:
        """The slots whose readings nothing within the prior explains (n,). Their posteriors mean nothing."""
        unexplained: NDArray[np.bool_] = self.cloud.state == UNEXPLAINED
        return unexplained

    def answers(self, tries: int = ANSWER_TRIES) -> tuple[Floats, Floats]:
        """The best answers (n, fields), and their expected accuracy (n,).

        One try gives the posterior mean's answer. So does none, sooner, but the accuracy may then be NaN.
        """
        best, expected = np.empty((self.size, len(self.family.answers))), np.empty(self.size)
        family = self.family
        if family.parts or family.compares_answers or not family.answers.is_plain:
            tries = max(tries, 1)
            work = coordinate_search.search_for(family, tries)
            run(family, coordinate_search.best_answers, self.evidence, self.cloud, work, tries, best, expected)
        else:
            unread = np.empty((len(family.answers), self.cloud.weights.shape[1]))
            run(family, mean_shift.best_answers, self.evidence, self.cloud, self._work, unread, tries, best, expected)
        return best, expected

    def next_settings(self, weights: Floats | None = None) -> Floats:
        """The most useful operation to perform next (n, settings); NaN where none is left.

        `weights` (n, particles) stand in for the posterior's own, and each row must add up to 1.
        """
        cloud = self.cloud if weights is None else self.cloud._replace(weights=weights)
        settings = np.empty((self.size, len(self.family.settings)))
        method, scratch = self._planner
        run(self.family, method, self._assumed, cloud, scratch, settings)
        return settings

    def favouring(self, rollout: Evidence, share: float) -> Floats:
        """Weights that keep this share of the effective sample: the part that would best explain other readings."""
        weights, rollout = np.empty_like(self.cloud.weights), rollout._replace(given=self._assumed.given)
        run(self.family, favouring.favour, rollout, self.cloud, self._work, share, weights)
        return weights

    def schedule(self, seed: int) -> Floats:
        """A plan for the whole of the last slot's episode that heeds no reading, as the Box's positions."""
        method, scratch = lookahead.scheduler_for(self.family, self.size, self.evidence.readings.shape[1], seed)
        settings = np.empty((self.size, len(self.family.settings)))
        run(self.family, method, self._assumed, self.cloud, scratch, settings)
        plan: Floats = scratch.plans[-1, : scratch.lengths[-1]]
        return plan

    @cached_property
    def _planner(self) -> tuple[Any, Any]:
        if not self.family.apparatus.one_number_a_turn:
            return lookahead.planner_for(self.family, self.size, self._effort)
        return greedy.next_settings, greedy.plan_for(self.family, self.cloud.weights.shape[1])

    def information(self) -> Floats:
        """The divergence of the posterior from the prior, in nats (n,)."""
        cloud = self.cloud
        supported = np.where(cloud.weights > 0, cloud.log_likelihoods, 0.0)
        information: Floats = (cloud.weights * supported).sum(axis=1) - cloud.log_evidence
        return information

    def spread(self) -> Floats:
        """The posterior's standard deviation in each of the prior's coordinates, which span -1 to 1 (n, draws)."""
        positions, weights = self.cloud.positions, self.cloud.weights[:, :, None]
        variance = (positions * positions) @ weights - (positions @ weights) ** 2
        spread: Floats = np.sqrt(np.maximum(variance[:, :, 0], 0))
        return spread

    def expected_rewards(self, answers: Floats, keys: ArrayLike | None = None) -> Floats:
        """The reward of each slot's answer (n, fields), averaged over its posterior (n,). NaN stands for no answer.

        The average is over a sample, which a whole number in `keys` seeds for each slot.
        """
        keys = np.arange(self.size) if keys is None else keys
        return expectation.expected_rewards(self.family, self.evidence, self.cloud, answers, keys)

    def of_slots(self, where: NDArray[np.bool_]) -> "Belief":
        """A copy that holds only these slots."""
        some = copy.copy(self)
        some.size, some.cloud = int(where.sum()), Cloud._make(array[where] for array in self.cloud)
        return some.update(Evidence._make(array[where] for array in self.evidence))

    def samples(self) -> Floats:
        """The hidden values of the particles (n, particles, hidden), which weigh `cloud.weights`."""
        return hidden_at(self.family, self.cloud.positions.swapaxes(1, 2), self.evidence.given[:, None])

    def ranks(self, hidden: Floats) -> Floats:
        """The posterior probability below these hidden values (n, hidden). Calibrated, it is uniform for the truth.

        A value with a probability of its own, as a choice has, counts a random share of that.
        """
        samples, values, shares = self.samples(), hidden[:, None], np.random.default_rng(0).random(hidden.shape)
        below = np.where(samples == values, shares[:, None], samples < values)
        ranks: Floats = np.einsum("np,nph->nh", self.cloud.weights, below)
        return ranks


def _search_for(family: Family, curve: Floats, modes: int) -> tuple[Any, tuple[Any, ...]]:
    """What redraws this family's clouds, and its scratch space."""
    draws, results, groups = len(family.draws), curve.shape[1], [subset for _, subset in subsets(family.draws)]
    if not groups:
        return importance.redraw_lost, (*_search_space(draws, curve, modes), ())
    candidates, most = max(len(subset.candidates) for subset in groups), max(subset.size[1] for subset in groups)
    screening = Screening(
        np.empty((candidates, results)),
        np.empty((candidates, draws)),
        np.empty((most + 1, candidates + 1)),
        np.empty((most + 1, candidates + 1)),
        np.empty((2, results)),
    )
    return importance.redraw_lost_subsets, (*_search_space(draws, curve, modes), (screening,))


def _search_space(draws: int, curve: Floats, modes: int) -> tuple[Modes, Fitting]:
    results = curve.shape[1]
    return (
        Modes(np.empty((modes, draws)), np.empty((modes, draws, draws)), *np.empty((3, modes))),
        Fitting(
            np.empty((2, *curve.shape)),
            np.empty(results),
            np.empty((draws, results)),
            np.empty((draws, draws)),
            np.empty((draws, draws)),
            np.empty((4, draws)),
        ),
    )
