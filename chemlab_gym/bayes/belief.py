"""Posteriors for a whole batch, as arrays."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chemlab_gym.bayes.answers import coordinate_search, expectation, mean_shift
from chemlab_gym.bayes.design import favouring, greedy, lookahead
from chemlab_gym.bayes.inference.method import Method, default_particles, quick_particles
from chemlab_gym.bayes.inference.particles import UNEXPLAINED, Cloud, cloud_for
from chemlab_gym.bayes.shifts import shifts_in
from chemlab_gym.bayes.simulator import hidden_at
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.options import factor, whole_number

ANSWER_TRIES = 9
_LEAST_NOISE = 1e-3  # of a declared level; a quieter instrument is taken as that, which keeps the shape of its noise


class Belief:
    """The posterior of each of `size` episodes, from its family's prior and likelihood and from `Evidence` alone.

    `effort` multiplies the work that inference and planning may do. `ranges` shift the prior, as those in an env's
    option `hidden` do; a pinned value among them is not heeded, since no prompt states it.
    """

    def __init__(
        self,
        family: Family,
        size: int,
        particles: int | None = None,
        effort: float = 1.0,
        *,
        ranges: Mapping[str, Any] | None = None,
        _is_quick: bool = False,
    ) -> None:
        self.family, self.size, effort = family, size, factor("effort", effort)
        count = (
            default_particles(family, effort) if particles is None else whole_number("particles", particles, 16, 2**20)
        )
        self._method = Method(family, shifts_in(family, ranges), count, effort, _is_quick)
        self._running = cloud_for(size, len(family.draws), count)
        self._converged: Cloud | None = None
        self._least_given = np.array(
            [_LEAST_NOISE * q.high if q.axis == "noise" else -np.inf for q in family.given.values()]
        )
        self.forget()

    @classmethod
    def of(cls, batch: Batch, particles: int | None = None, effort: float = 1.0) -> Self:
        """From what a batch has shown its agents so far."""
        return cls(batch.family, batch.size, particles, effort, ranges=batch.options.hidden).update(batch.evidence())

    @classmethod
    def quick(cls, family: Family, size: int) -> Self:
        """For training, with fewer particles and a short search. It answers well, but its tails are thin."""
        return cls(family, size, quick_particles(family), _is_quick=True)

    def forget(self, where: Any = slice(None)) -> None:
        """Return these slots to the prior, for a new episode."""
        self._method.begin(self._running, where)
        self._converged = None

    def update(self, evidence: Evidence) -> Self:
        """Take in the readings that are new since the last update."""
        given, readings = (np.require(array, float, ["C", "W"]) for array in (evidence.given, evidence.readings))
        self.evidence = evidence._replace(given=given, readings=readings)
        self.assumed = self.evidence._replace(given=np.maximum(given, self._least_given))  # with some noise
        if self._converged is not None and (self._running.seen != evidence.taken).any():
            self._converged = None
        self._method.follow(self.assumed, self._running)
        return self

    @property
    def cloud(self) -> Cloud:
        """The particles. Among many structures, the first use after a reading waits for the search to converge."""
        if not (self._method.converges and self._running.seen.any()):
            return self._running
        if self._converged is None:
            self._converged = self._method.converged(self.assumed, self._running)
        return self._converged

    def running(self) -> Self:
        """The posterior that the planner uses, which is at hand but may be too sure. It holds until an update."""
        view = copy.copy(self)
        view._converged = self._running  # noqa: SLF001
        return view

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
            self._method.run(coordinate_search.best_answers, self.evidence, self.cloud, work, tries, best, expected)
        else:
            unread = np.empty((len(family.answers), self.cloud.weights.shape[1]))
            self._method.run(
                mean_shift.best_answers, self.evidence, self.cloud, self._method.work, unread, tries, best, expected
            )
        return best, expected

    def next_settings(self, weights: Floats | None = None) -> Floats:
        """The most useful operation to perform next (n, settings); NaN where none is left.

        `weights` (n, particles) stand in for the running posterior's own, and each row must add up to 1.
        """
        cloud = self._running if weights is None else self._running._replace(weights=weights)
        settings = np.empty((self.size, len(self.family.settings)))
        method, scratch = self._planner
        self._method.run(method, self.assumed, cloud, scratch, settings)
        return settings

    def favouring(self, rollout: Evidence, share: float) -> Floats:
        """Weights that keep this share of the effective sample: the part that would best explain other readings."""
        weights, rollout = np.empty_like(self._running.weights), rollout._replace(given=self.assumed.given)
        self._method.run(favouring.favour, rollout, self._running, self._method.work, share, weights)
        return weights

    def schedule(self, seed: int) -> Floats:
        """A plan for the whole of the last slot's episode that heeds no reading, as the Box's positions."""
        method, scratch = lookahead.scheduler_for(self.family, self.size, self.evidence.readings.shape[1], seed)
        settings = np.empty((self.size, len(self.family.settings)))
        self._method.run(method, self.assumed, self._running, scratch, settings)
        plan: Floats = scratch.plans[-1, : scratch.lengths[-1]]
        return plan

    @cached_property
    def _planner(self) -> tuple[Any, Any]:
        if not self.family.apparatus.one_number_a_turn:
            return lookahead.planner_for(self.family, self.size, self._method.effort)
        return greedy.next_settings, greedy.plan_for(self.family, self._method.particles, self._method.effort)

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
        return expectation.expected_rewards(
            self.family, self.evidence, self.cloud, answers, keys, shifts=self._method.shifts
        )

    def of_slots(self, where: NDArray[np.bool_]) -> "Belief":
        """A copy that holds only these slots."""
        some = copy.copy(self)
        some.size, some._running = int(where.sum()), Cloud._make(array[where] for array in self._running)  # noqa: SLF001
        some._converged = None  # noqa: SLF001
        return some.update(Evidence._make(array[where] for array in self.evidence))

    def samples(self) -> Floats:
        """The hidden values of the particles (n, particles, hidden), which weigh `cloud.weights`."""
        return hidden_at(
            self.family, self.cloud.positions.swapaxes(1, 2), self.evidence.given[:, None], self._method.shifts
        )

    def ranks(self, hidden: Floats) -> Floats:
        """The posterior probability below these hidden values (n, hidden). Calibrated, it is uniform for the truth.

        A value with a probability of its own, as a choice has, counts a random share of that.
        """
        random = np.random.default_rng(np.frombuffer(hidden.tobytes(), np.uint32))  # other tasks get other shares
        samples, values, shares = self.samples(), hidden[:, None], random.random(hidden.shape)
        below = np.where(samples == values, shares[:, None], samples < values)
        ranks: Floats = np.einsum("np,nph->nh", self.cloud.weights, below)
        return ranks
