"""Sequential Monte Carlo: each reading is tempered in, with resampling and moves whenever the weights wear thin."""

import math
from typing import Any

import numpy as np

from chemlab_gym.bayes.cloud import (
    Cloud,
    Work,
    fill_hidden,
    gather,
    pick_evenly,
    sum_log_likelihoods,
)
from chemlab_gym.bayes.moves import log_prior, propose_by_differences, propose_independently
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import bits_of, copy_rows, load
from chemlab_gym.engine.ledger import Evidence

# Effective sample sizes, as shares of the particles.
_TEMPER_BELOW, _RESAMPLE_BELOW = 0.3, 0.6
_MOVES_WANTED = 0.7  # accepted moves per particle and per quantity, after each resampling
_MAX_SWEEPS, _MAX_STAGES, _MAX_HALVINGS = 16, 60, 50


def update(chem: Chemistry, evidence: Evidence, cloud: Cloud, work: Work) -> None:
    """Take in the readings that each slot has not seen yet."""
    for i in range(len(cloud.seen)):
        while cloud.seen[i] < evidence.taken[i]:
            cloud.seen[i] += 1
            _absorb(
                chem,
                load(chem.Given, evidence.given[i]),
                evidence.readings[i, : cloud.seen[i]],
                cloud,
                i,
                work,
            )


def _absorb(chem: Chemistry, given: Any, readings: Any, cloud: Cloud, i: int, work: Work) -> None:
    positions, weights, old, new = (
        cloud.positions[i],
        cloud.weights[i],
        cloud.log_likelihoods[i],
        work.rows[0],
    )
    count, last = len(weights), len(readings) - 1
    # The random numbers follow from the reading, so a posterior depends on its evidence and on nothing else.
    key = derive(np.uint64(bits_of(readings[last, len(chem.settings)])), last)
    fill_hidden(chem, positions, given, work.hidden)
    sum_log_likelihoods(chem, work.hidden, given, readings[last:], new)
    left, step, trial = 1.0, 1.0, work.rows[1]
    for stage in range(_MAX_STAGES):
        top = _highest(new, weights)
        step = 2 * (left if stage == _MAX_STAGES - 1 else min(left, 8 * step))
        total = effective = 0.0
        for _ in range(1 if stage == _MAX_STAGES - 1 else _MAX_HALVINGS):
            step /= 2
            total, effective = _reweigh(weights, new, top, step, trial)
            if effective >= _TEMPER_BELOW * count:
                break
        for p in range(count):
            weights[p] = trial[p] / total
        cloud.log_evidence[i] += step * top + math.log(total)
        left -= step
        if left > 0 or effective < _RESAMPLE_BELOW * count:
            _resample(positions, weights, old, new, work, derive(key, 2 * stage))
            _move(chem, given, readings, 1 - left, positions, old, new, work, derive(key, 2 * stage + 1))
        if left <= 0:
            break
    for p in range(count):
        old[p] += new[p]


def _highest(log_likelihoods: Any, weights: Any) -> float:
    top = -math.inf
    for p in range(len(weights)):
        if math.isnan(log_likelihoods[p]):
            raise FloatingPointError("the family's model or noise gave NaN within its prior")
        if log_likelihoods[p] > top and weights[p] > 0:
            top = log_likelihoods[p]
    if top == -math.inf:
        raise FloatingPointError("the family's log-likelihood rules out a reading for every particle")
    return top


def _reweigh(weights: Any, log_likelihoods: Any, top: float, step: float, trial: Any) -> tuple[float, float]:
    """Gives the sum of the new weights and their effective sample size."""
    for p in range(len(weights)):
        exponent = step * (log_likelihoods[p] - top)
        trial[p] = weights[p] * math.exp(exponent) if -300 < exponent <= 0 else 0.0
    total = squares = 0.0
    for p in range(len(weights)):
        total += trial[p]
        squares += trial[p] * trial[p]
    return total, total * total / squares


def _resample(positions: Any, weights: Any, old: Any, new: Any, work: Work, key: Key) -> None:
    pick_evenly(weights, uniform(key), work.picks)
    gather(positions, work.picks, work.proposal)
    copy_rows(work.proposal, positions)
    for p in range(len(weights)):
        work.rows[1, p], work.rows[2, p], weights[p] = (
            old[work.picks[p]],
            new[work.picks[p]],
            1 / len(weights),
        )
    copy_rows(work.rows[1], old)
    copy_rows(work.rows[2], new)


def _move(
    chem: Chemistry,
    given: Any,
    readings: Any,
    heat: float,
    positions: Any,
    old: Any,
    new: Any,
    work: Work,
    key: Key,
) -> None:
    """Moves that leave prior x likelihood(earlier readings) x likelihood(last reading)^heat as it is."""
    size, count, last = len(chem.draws), positions.shape[1], len(readings) - 1
    log_ratio, proposed_old, proposed_new, threshold = work.rows[1], work.rows[2], work.rows[3], work.rows[4]
    accepted, independent = 0, True
    for sweep in range(_MAX_SWEEPS):
        if independent:
            propose_independently(positions, work, derive(key, 2 * sweep), log_ratio)
        else:
            propose_by_differences(chem, positions, work, derive(key, 2 * sweep), log_ratio)
        fill_hidden(chem, work.proposal, given, work.hidden)
        sum_log_likelihoods(chem, work.hidden, given, readings[:last], proposed_old)
        sum_log_likelihoods(chem, work.hidden, given, readings[last:], proposed_new)
        luck = derive(key, 2 * sweep + 1)
        for p in range(count):
            threshold[p] = (
                math.log(uniform(derive(luck, p))) + (old[p] - proposed_old[p]) + heat * (new[p] - proposed_new[p])
            )
        for d in range(size):
            for p in range(count):
                log_ratio[p] += log_prior(chem, d, work.proposal[d, p]) - log_prior(chem, d, positions[d, p])
        before = accepted
        for p in range(count):
            if log_ratio[p] > threshold[p]:
                accepted += 1
                old[p], new[p] = proposed_old[p], proposed_new[p]
        for d in range(size):
            for p in range(count):
                if log_ratio[p] > threshold[p]:
                    positions[d, p] = work.proposal[d, p]
        if accepted >= _MOVES_WANTED * size * count:
            break
        # Stay with the independent proposal while it fits; otherwise try it again every fourth sweep.
        independent = (independent and 2 * (accepted - before) > count) or sweep % 4 == 3
