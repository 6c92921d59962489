"""The arrays of the Bayesian engine, and the loops over particles that its kernels share.

A particle is a column, so that these loops vectorise.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import build, load
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import Scales, value_at

_LEAST_NOISE = 1e-5  # of the reading's range; a noiseless instrument has no likelihood to speak of


class Cloud(NamedTuple):
    positions: Floats  # (n, draws, particles), in the prior's own coordinates
    weights: Floats  # (n, particles), adding up to 1
    log_likelihoods: Floats  # (n, particles), of the readings seen
    log_evidence: Floats  # (n,)
    seen: NDArray[np.int64]  # (n,)


class Work(NamedTuple):
    """Scratch space, since kernels allocate nothing."""

    hidden: Floats  # (hidden, particles)
    proposal: Floats  # (draws, particles)
    standardised: Floats  # (draws, particles)
    rows: Floats  # (5, particles)
    picks: NDArray[np.int64]  # (particles,)
    mean: Floats  # (draws,)
    factor: Floats  # (draws, draws)


def fill_hidden(chem: Chemistry, positions: Any, given: Any, hidden: Any) -> None:
    for p in range(hidden.shape[1]):
        values = load(chem.Hidden, chem.to_hidden(build(chem.Draws, _drawn, (chem.draws, positions, p)), given))
        for field in range(len(values)):
            hidden[field, p] = values[field]


def _drawn(field: int, scales: Scales, positions: Any, p: int) -> float:
    return value_at(scales[field], positions[field, p])


def particle(chem: Chemistry, hidden: Any, p: int) -> Any:
    return build(chem.Hidden, _entry, (hidden, p))


def _entry(field: int, columns: Any, p: int) -> float:
    value: float = columns[field, p]
    return value


def prediction(chem: Chemistry, hidden: Any, given: Any, setting: Any) -> tuple[float, float]:
    """The mean and the standard deviation of a reading."""
    mean = chem.model(hidden, given, setting)
    sd, least = chem.noise_sd(hidden, given, setting, mean), _LEAST_NOISE * chem.reading.reach
    return mean, least if sd < least else sd


def sum_log_likelihoods(chem: Chemistry, hidden: Any, given: Any, readings: Any, total: Any) -> None:
    for p in range(len(total)):
        total[p] = 0.0
    for row in range(len(readings)):
        setting, reading = load(chem.Setting, readings[row]), readings[row, len(chem.settings)]
        for p in range(len(total)):
            mean, sd = prediction(chem, particle(chem, hidden, p), given, setting)
            total[p] += chem.log_likelihood(reading, mean, sd)


def pick_evenly(weights: Any, offset: float, picks: Any) -> None:
    """Systematic resampling: particle numbers in proportion to their weights."""
    p, reached, spacing = 0, weights[0], 1 / len(picks)
    for pick in range(len(picks)):
        while reached < (pick + offset) * spacing and p < len(weights) - 1:
            p += 1
            reached += weights[p]
        picks[pick] = p


def gather(source: Any, picks: Any, target: Any) -> None:
    for row in range(len(source)):
        for pick in range(len(picks)):
            target[row, pick] = source[row, picks[pick]]
