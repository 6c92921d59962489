"""The arrays of the Bayesian engine, and the loops over particles that its kernels share.

A particle is a column, so that these loops vectorise.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive
from chemlab_gym.engine.jit.intrinsics import bits_of, build, load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import Scales, field_at, value_at

_LEAST_SD = 1e-7  # of the reading's range; a noiseless reading has no likelihood to speak of
_LEAST_MISFIT = 1e-3  # of the reading's range; less may be rounding, or the error of a solver
_SURPRISE = 14.0  # nats: a million to one

# The rows of a curve, which has a column for each number read.
MEAN, SD, VALUE, OPERATION = range(4)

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
    moves: float  # to be accepted after each resampling, per particle and per quantity


def fill_hidden(chem: Chemistry, positions: Any, given: Any, hidden: Any) -> None:
    for p in range(hidden.shape[1]):
        _put(hidden, p, _as_hidden(chem, build(chem.Draws, _drawn, (chem.draws, positions, p)), given))


def _put(columns: Any, p: int, record: Any) -> None:
    store(columns.T, record, p)


def _as_hidden(chem: Chemistry, draws: Any, given: Any) -> Any:
    return chem.masked(load(chem.Hidden, chem.to_hidden(draws, given)))


def _drawn(field: int, scales: Scales, positions: Any, p: int) -> float:
    return value_at(scales[field], positions[field, p])


def hidden_of(chem: Chemistry, position: Any, given: Any) -> Any:
    return _as_hidden(chem, build(chem.Draws, field_at, (chem.draws, position)), given)


def particle(chem: Chemistry, hidden: Any, p: int) -> Any:
    return build(chem.Hidden, _entry, (hidden, p))


def _entry(field: int, columns: Any, p: int) -> float:
    value: float = columns[field, p]
    return value


def prediction(chem: Chemistry, hidden: Any, given: Any, setting: Any) -> tuple[float, float]:
    """The mean and the standard deviation of the first number read on a fresh bench."""
    mean = chem.model(hidden, given, setting)
    return mean, noise_of(chem, hidden, given, setting, mean)


def noise_of(chem: Chemistry, hidden: Any, given: Any, setting: Any, mean: float) -> float:
    sd: float = chem.noise_sd(hidden, given, setting, mean)
    least: float = _LEAST_SD * chem.readings[chem.operation(setting)].reach
    return least if sd < least else sd


def sum_log_likelihoods(chem: Chemistry, work: Work, given: Any, readings: Any, first: int, total: Any) -> None:
    """For each of `work.hidden`, over the readings from `first` on. From 0, it rules out what the prior does."""
    for p in range(len(total)):
        hidden = particle(chem, work.hidden, p)
        total[p] = 0.0 if first > 0 or chem.admits(hidden, given) else -math.inf
        _put(work.benches, p, chem.start(hidden, given))
    for row in range(len(readings)):
        setting, results = load(chem.Setting, readings[row]), load(chem.Results, readings, row, len(chem.settings))
        for p in range(len(total)):
            before = build(chem.Bench, _entry, (work.benches, p))
            _put(work.benches, p, chem.act(particle(chem, work.hidden, p), given, before, setting))
        if row < first or not chem.channels(setting):
            continue
        # In two loops, since a processor overlaps the turns of a short one far better.
        for p in range(len(total)):
            bench = build(chem.Bench, _entry, (work.benches, p))
            _put(work.means, p, chem.means(particle(chem, work.hidden, p), given, bench, setting))
        for channel in range(chem.channels(setting)):
            result, means = results[channel], work.means[channel]
            for p in range(len(total)):
                sd = noise_of(chem, particle(chem, work.hidden, p), given, setting, means[p])
                total[p] += chem.log_density(setting, result, means[p], sd)


def replay(chem: Chemistry, hidden: Any, given: Any, readings: Any, curve: Any) -> int:
    """Write the curve of one set of hidden values. Gives how many numbers were read."""
    count, bench = 0, chem.start(hidden, given)
    for row in range(len(readings)):
        setting = load(chem.Setting, readings[row])
        bench = chem.act(hidden, given, bench, setting)
        means = chem.means(hidden, given, bench, setting)
        for channel in range(chem.channels(setting)):
            curve[MEAN, count], curve[SD, count] = (
                means[channel],
                noise_of(chem, hidden, given, setting, means[channel]),
            )
            curve[VALUE, count] = readings[row, len(chem.settings) + channel]
            curve[OPERATION, count] = chem.operation(setting)
            count += 1
    return count


def count_results(chem: Chemistry, readings: Any) -> int:
    count = 0
    for row in range(len(readings)):
        count += chem.channels(load(chem.Setting, readings[row]))
    return count


def log_density(chem: Chemistry, curve: Any, r: int, value: float, sd: float) -> float:
    density: float = chem.log_density((curve[OPERATION, r],), value, curve[MEAN, r], sd)
    return density


def is_unexplained(chem: Chemistry, curve: Any, count: int) -> bool:
    """Whether a noisier instrument would make these results far likelier than the declared one does.

    At the true values, whatever the shape of the noise, a likelihood ratio exceeds x with a chance of at most 1 / x.
    """
    squares = 0.0
    for r in range(count):
        squares += ((curve[VALUE, r] - curve[MEAN, r]) / curve[SD, r]) ** 2
    if squares < count + _SURPRISE:
        return False
    for widening in (1.5, 3.0, 10.0):
        ratio = 0.0
        for r in range(count):
            value, sd = (
                curve[VALUE, r],
                max(curve[SD, r], _LEAST_MISFIT * chem.readings[int(curve[OPERATION, r])].reach),
            )
            ratio += log_density(chem, curve, r, value, widening * sd) - log_density(chem, curve, r, value, sd)
        if ratio > _SURPRISE:
            return True
    return False


def key_of(chem: Chemistry, readings: Any) -> Key:
    """Random numbers follow from the last reading, so a posterior depends on its evidence and on nothing else."""
    last = len(readings) - 1
    return derive(np.uint64(bits_of(readings[last, len(chem.settings)])), last)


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
