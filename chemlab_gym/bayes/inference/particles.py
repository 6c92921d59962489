"""The arrays of the Bayesian engine, and the loops over particles that its kernels share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.bayes.kernels import Model, width_of
from chemlab_gym.bayes.likelihood import MEAN, OPERATION, SD, VALUE, log_density, sum_log_likelihoods
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive
from chemlab_gym.engine.jit.intrinsics import bits_of
from chemlab_gym.engine.ledger import Floats

_LEAST_MISFIT = 1e-3  # of the reading's range; less may be rounding, or the error of a solver
_SURPRISE = 14.0  # nats: a million to one

# A cloud is a sample of its posterior; or only an outline of it; or waits to be drawn afresh; or fits no readings.
SOUND, ROUGH, LOST, UNEXPLAINED = range(4)


class Cloud(NamedTuple):
    positions: Floats  # (n, draws, particles), in the prior's own coordinates
    weights: Floats  # (n, particles), adding up to 1
    log_likelihoods: Floats  # (n, particles), of the readings seen
    log_evidence: Floats  # (n,)
    seen: NDArray[np.int64]  # (n,)
    state: NDArray[np.int64]  # (n,)


class Work(NamedTuple):
    """Scratch space, since kernels allocate nothing."""

    hidden: Floats  # (hidden, particles)
    benches: Floats  # (bench, particles)
    proposal: Floats  # (draws, particles)
    standardised: Floats  # (draws, particles)
    rows: Floats  # (4, particles)
    picks: NDArray[np.int64]  # (particles,)
    mean: Floats  # (draws,)
    factor: Floats  # (draws, draws)
    ring: Floats  # (2 particles,): a row twice over
    means: Floats  # (numbers in a reading, particles)


def cloud_for(size: int, draws: int, particles: int) -> Cloud:
    return Cloud(
        np.empty((size, draws, particles)),
        np.empty((size, particles)),
        np.empty((size, particles)),
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )


def work_for(family: Family, particles: int) -> Work:
    draws = len(family.draws)
    return Work(
        np.empty((len(family.hidden), particles)),
        np.empty((len(family.apparatus.state), particles)),
        np.empty((draws, particles)),
        np.empty((draws, particles)),
        np.empty((4, particles)),
        np.empty(particles, np.int64),
        np.empty(draws),
        np.empty((draws, draws)),
        np.empty(2 * particles),
        np.empty((family.apparatus.width, particles)),
    )


def weigh_particles(model: Model, work: Work, given: Any, readings: Any, first: int, total: Any) -> None:
    """The log-likelihoods of `work.hidden`."""
    sum_log_likelihoods(model, model.limits, work.hidden, work.benches, work.means, given, readings, first, total)


def count_results(model: Model, readings: Any) -> int:
    count = 0
    for row in range(len(readings)):
        count += width_of(model, readings[row])
    return count


def log_density_at(model: Model, curve: Any, r: int, value: float, sd: float) -> float:
    return log_density(model, curve[OPERATION, r], value, curve[MEAN, r], sd)


def chi_squared(curve: Any, count: int) -> float:
    squares = 0.0
    for r in range(count):
        squares += ((curve[VALUE, r] - curve[MEAN, r]) / curve[SD, r]) ** 2
    return squares


@out_of_line
def is_unexplained(model: Model, curve: Any, count: int) -> bool:
    """Whether a noisier instrument would make these results far likelier than the declared one does.

    At the true values, whatever the shape of the noise, a likelihood ratio exceeds x with a chance of at most 1 / x.
    """
    if chi_squared(curve, count) < count + _SURPRISE:
        return False
    for widening in (1.5, 3.0, 10.0):
        ratio = 0.0
        for r in range(count):
            least = _LEAST_MISFIT * model.readings[int(curve[OPERATION, r])].reach
            value, sd = curve[VALUE, r], max(curve[SD, r], least)
            ratio += log_density_at(model, curve, r, value, widening * sd) - log_density_at(model, curve, r, value, sd)
        if ratio > _SURPRISE:
            return True
    return False


def key_of(model: Model, readings: Any) -> Key:
    """Random numbers follow from the last reading, so a posterior depends on its evidence and on nothing else."""
    last = len(readings) - 1
    return derive(np.uint64(bits_of(readings[last, len(model.settings)])), last)


def highest(values: Any) -> int:
    best = 0
    for i in range(len(values)):
        best = i if values[i] > values[best] else best
    return best


def pick_evenly(weights: Any, offset: float, picks: Any) -> None:
    """Systematic resampling: particle numbers in proportion to their weights."""
    count, reached, latest = len(picks), 0.0, 0
    for pick in range(count):
        picks[pick] = 0
    for p in range(len(weights)):  # mark where each particle's picks begin, with no branch that is hard to foresee
        first = reached * count + (1 - offset)
        if first < count:
            picks[int(first)] = p
        reached += weights[p]
    for pick in range(count):
        latest = picks[pick] = max(latest, picks[pick])


def gather(source: Any, picks: Any, target: Any) -> None:
    for row in range(len(source)):
        for pick in range(len(picks)):
            target[row, pick] = source[row, picks[pick]]
