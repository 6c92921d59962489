"""Posteriors for a whole batch, as arrays."""

from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from chemlab_gym.bayes import answers, planning, smc
from chemlab_gym.bayes.cloud import Cloud, Work
from chemlab_gym.bayes.model import hidden_at
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import NORMAL_REACH, Choice
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.ledger import Evidence, Floats
from chemlab_gym.options import whole_number

ANSWER_TRIES = 9


def default_particles(family: Family) -> int:
    return 256 if len(family.draws) <= 2 else 1024


class Belief:
    """The posterior of each of `size` episodes, from its family's prior and likelihood and from `Evidence` alone."""

    def __init__(self, family: Family, size: int, particles: int | None = None) -> None:
        self.family, self.size = family, size
        count = default_particles(family) if particles is None else whole_number("particles", particles, 16, 2**20)
        draws = len(family.draws)
        self._prior = prior_positions(family, count)
        self.cloud = Cloud(
            np.empty((size, draws, count)),
            np.empty((size, count)),
            np.empty((size, count)),
            np.empty(size),
            np.empty(size, np.int64),
        )
        self._work = Work(
            np.empty((len(family.hidden), count)),
            np.empty((draws, count)),
            np.empty((draws, count)),
            np.empty((5, count)),
            np.empty(count, np.int64),
            np.empty(draws),
            np.empty((draws, draws)),
        )
        self._plan = _plan(family, min(count, max(64, count // 4), 512))
        self.forget()

    def forget(self, where: Any = slice(None)) -> None:
        """Return these slots to the prior, for a new episode."""
        cloud = self.cloud
        cloud.positions[where], cloud.weights[where] = self._prior, 1 / cloud.weights.shape[1]
        cloud.log_likelihoods[where] = cloud.log_evidence[where] = cloud.seen[where] = 0

    def update(self, evidence: Evidence) -> "Belief":
        """Take in the readings that are new since the last update."""
        self.evidence = evidence
        kernel(self.family, smc.update)(evidence, self.cloud, self._work)
        return self

    def answers(self, tries: int = ANSWER_TRIES) -> tuple[Floats, Floats]:
        """The best answers (n, fields), and their expected accuracy (n,). One try gives the posterior mean's."""
        best, expected = np.empty((self.size, len(self.family.answers))), np.empty(self.size)
        kernel(self.family, answers.best_answers)(self.evidence, self.cloud, self._work, tries, best, expected)
        return best, expected

    def next_settings(self) -> Floats:
        """The most useful reading to take next (n, settings)."""
        settings = np.empty((self.size, len(self.family.settings)))
        kernel(self.family, planning.next_settings)(self.evidence, self.cloud, self._plan, settings)
        return settings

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

    def samples(self) -> Floats:
        """The hidden values of the particles (n, particles, hidden), which weigh `cloud.weights`."""
        return hidden_at(self.family, self.cloud.positions.swapaxes(1, 2), self.evidence.given[:, None])

    def ranks(self, hidden: Floats) -> Floats:
        """The posterior probability below these hidden values (n, hidden). Calibrated, it is uniform for the truth."""
        ranks: Floats = np.einsum("np,nph->nh", self.cloud.weights, self.samples() < hidden[:, None])
        return ranks


@cache
def prior_positions(family: Family, count: int) -> Floats:
    """Evenly spread points of the prior: a Kronecker sequence on the generalised golden ratio."""
    size, ratio = len(family.draws), 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (size + 1))
    shares = (0.5 + np.outer([ratio ** -(d + 1) for d in range(size)], np.arange(count))) % 1
    positions = 2 * shares - 1
    for d, quantity in enumerate(family.draws.values()):
        if quantity.normal:
            positions[d] = [NormalDist().inv_cdf(share) / NORMAL_REACH for share in shares[d]]
    return positions


def _plan(family: Family, sample: int) -> planning.Plan:
    grid, spacing = _grid(family)
    trials, settings = grid.shape
    return planning.Plan(
        grid,
        spacing,
        np.empty(sample, np.int64),
        np.empty((len(family.draws), sample)),
        np.empty((len(family.hidden), sample)),
        np.empty((trials, settings)),
        np.empty((trials + 2, sample)),
        np.empty((2, trials)),
        np.empty((2, settings)),
    )


@cache
def _grid(family: Family) -> tuple[Floats, Floats]:
    """A coarse grid is searched twice, the second time about its best point; a one-way setting needs a fine one."""
    settings = family.settings.values()
    continuous = sum(not isinstance(quantity, Choice) for quantity in settings)
    points = {1: 25, 2: 7}.get(continuous, 5)
    if any(quantity.irreversible for quantity in settings):
        points = 4 * points - 3 if continuous == 1 else 2 * points - 1
    grid = setting_grid(family, points)
    return grid, np.full(len(settings), 2 / (points - 1))


def setting_grid(family: Family, points: int) -> Floats:
    """Positions (trials, settings): so many points along each continuous setting, and every option of a choice."""
    axes = [
        (2 * np.arange(len(quantity.options)) + 1) / len(quantity.options) - 1
        if isinstance(quantity, Choice)
        else np.linspace(-1, 1, points)
        for quantity in family.settings.values()
    ]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
