"""Sequential Monte Carlo: each reading is tempered in, with resampling and moves whenever the weights wear thin.

A cloud that cannot follow is marked as lost, for `importance` to replace.
"""

import math
from typing import Any

from chemlab_gym.bayes.inference.coordinates import option_of
from chemlab_gym.bayes.inference.moves import propose_by_differences, propose_independently
from chemlab_gym.bayes.inference.particles import (
    LOST,
    SOUND,
    UNEXPLAINED,
    Cloud,
    Work,
    gather,
    highest,
    is_unexplained,
    key_of,
    pick_evenly,
    weigh_particles,
)
from chemlab_gym.bayes.kernels import Model, width_of
from chemlab_gym.bayes.likelihood import fill_hidden, replay
from chemlab_gym.declaration.quantities import NORMAL_REACH
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.jit.sums import dot, total_of
from chemlab_gym.engine.ledger import Evidence
from chemlab_gym.engine.scales import CHOICE, Scale

# Effective sample sizes, as shares of the particles.
_TEMPER_BELOW, _RESAMPLE_BELOW = 0.3, 0.6
_FEWEST_WEIGHED = 32
_MOVES_NEEDED = 0.43  # of those wanted; with fewer, the particles are stuck
_MAX_SWEEPS, _MAX_STAGES, _MAX_HALVINGS, _STIRS = 16, 30, 50, 3


def update(model: Model, evidence: Evidence, cloud: Cloud, work: Work, moves: float | None, curve: Any) -> int:
    """Take in the readings that each slot has not seen yet, or stop where its cloud is lost. Gives how many are.

    `moves` are to be accepted after each resampling, per particle and per quantity. With None, particles are only
    weighed until too few count, and no tempering is compiled.
    """
    lost = 0
    for i in range(len(cloud.seen)):
        while cloud.seen[i] < evidence.taken[i] and cloud.state[i] != LOST:
            cloud.seen[i] += 1
            given, readings = evidence.given[i], evidence.readings[i, : cloud.seen[i]]
            if not width_of(model, readings[len(readings) - 1]):
                continue
            old, new = cloud.log_likelihoods[i], work.rows[0]
            fill_hidden(model, cloud.positions[i], given, work.hidden)
            weigh_particles(model, work, given, readings, len(readings) - 1, new)
            if moves is None:
                kept = cloud.state[i] != UNEXPLAINED and _only_weigh(cloud, i, work)
            else:
                kept = cloud.state[i] == SOUND and _temper(model, given, readings, cloud, i, work, moves)
            for p in range(len(old)):
                old[p] += new[p]
            if not (kept and _explains(model, given, readings, cloud.positions[i], old, curve)):
                cloud.state[i], lost = LOST, lost + 1
    return lost


def _explains(model: Model, given: Any, readings: Any, positions: Any, log_likelihoods: Any, curve: Any) -> bool:
    """Whether some particle fits the readings. The first one nearly always does, which spares a search for the best."""
    for attempt in range(2):
        position = positions[:, highest(log_likelihoods) if attempt else 0]
        if not is_unexplained(model, curve, replay(model, position, given, readings, curve)):
            return True
    return False


def _only_weigh(cloud: Cloud, i: int, work: Work) -> bool:
    """Gives whether enough particles still count."""
    weights, new, trial = cloud.weights[i], work.rows[0], work.rows[1]
    top = new[highest(new)]
    total, effective = reweigh(weights, new, top, 1.0, trial)
    if not effective >= _FEWEST_WEIGHED:
        return False
    for p in range(len(weights)):
        weights[p] = trial[p] / total
    cloud.log_evidence[i] += top + math.log(total)
    return True


def _temper(model: Model, given: Any, readings: Any, cloud: Cloud, i: int, work: Work, moves: float) -> bool:
    """Bring in the last reading by stages. Gives whether the particles could follow."""
    positions, weights, old, new = cloud.positions[i], cloud.weights[i], cloud.log_likelihoods[i], work.rows[0]
    count, key = len(weights), key_of(model, readings)
    left, step, trial = 1.0, 1.0, work.rows[1]
    for stage in range(_MAX_STAGES):
        top = highest_supported(new, weights)
        step = 2 * min(left, 8 * step)
        total = effective = 0.0
        for _ in range(_MAX_HALVINGS):
            step /= 2
            total, effective = reweigh(weights, new, top, step, trial)
            if effective >= _TEMPER_BELOW * count:
                break
        else:
            return False
        for p in range(count):
            weights[p] = trial[p] / total
        cloud.log_evidence[i] += step * top + math.log(total)
        left -= step
        if left > 0 or effective < _RESAMPLE_BELOW * count:
            _resample(positions, weights, old, new, work, derive(key, 2 * stage))
            luck = derive(key, 2 * stage + 1)
            if _move(model, given, readings, 1 - left, positions, old, new, work, moves, luck) < _MOVES_NEEDED:
                return False
        if left <= 0:
            return True
    return False


def stir(model: Model, given: Any, readings: Any, cloud: Cloud, i: int, work: Work, moves: float, key: Key) -> bool:
    """Resample a cloud that is near its posterior, and move it the rest of the way. Gives whether it moved."""
    positions, old, new, last = cloud.positions[i], cloud.log_likelihoods[i], work.rows[0], len(readings) - 1
    fill_hidden(model, positions, given, work.hidden)
    weigh_particles(model, work, given, readings[:last], 0, old)
    weigh_particles(model, work, given, readings, last, new)
    _resample(positions, cloud.weights[i], old, new, work, derive(key, 0))
    moved = math.inf
    for turn in range(_STIRS):
        moved = min(moved, _move(model, given, readings, 1.0, positions, old, new, work, moves, derive(key, 1 + turn)))
        if moved < _MOVES_NEEDED:
            break
    for p in range(len(old)):
        old[p] += new[p]
    return moved >= _MOVES_NEEDED


def highest_supported(log_likelihoods: Any, weights: Any) -> float:
    top = -math.inf
    for p in range(len(weights)):
        if math.isnan(log_likelihoods[p]):
            raise FloatingPointError("the family's model or noise gave NaN within its prior")
        if log_likelihoods[p] > top and weights[p] > 0:
            top = log_likelihoods[p]
    if top == -math.inf:
        raise FloatingPointError("the family's log-likelihood rules out a reading for every particle")
    return top


def reweigh(weights: Any, log_likelihoods: Any, top: float, step: float, trial: Any) -> tuple[float, float]:
    """Gives the sum of the new weights and their effective sample size."""
    for p in range(len(weights)):
        exponent = step * (log_likelihoods[p] - top)
        trial[p] = weights[p] * math.exp(exponent) if -300 < exponent <= 0 else 0.0
    total = total_of(trial)
    return total, total * total / dot(trial, trial)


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
    model: Model,
    given: Any,
    readings: Any,
    heat: float,
    positions: Any,
    old: Any,
    new: Any,
    work: Work,
    moves: float,
    key: Key,
) -> float:
    """Moves that leave prior x likelihood(earlier readings) x likelihood(last reading)^heat as it is.

    Gives how many were accepted, as a share of those wanted.
    """
    size, count, last = len(model.draws), positions.shape[1], len(readings) - 1
    odds, proposed_old, proposed_new = work.rows[1], work.rows[2], work.rows[3]
    accepted, wanted, independent = 0, moves * size * count, True
    for sweep in range(_MAX_SWEEPS):
        if independent:
            propose_independently(positions, work, derive(key, 2 * sweep), odds)
        else:
            propose_by_differences(positions, work, derive(key, 2 * sweep), odds)
        fill_hidden(model, work.proposal, given, work.hidden)
        weigh_particles(model, work, given, readings[:last], 0, proposed_old)
        weigh_particles(model, work, given, readings, last, proposed_new)
        luck, before = derive(key, 2 * sweep + 1), accepted
        for p in range(count):
            gain = (proposed_old[p] - old[p]) + heat * (proposed_new[p] - new[p])
            odds[p] = math.log(odds[p] / uniform(derive(luck, p))) + gain
        for d in range(size):
            _heed_prior(model.draws[d].normal, positions[d], work.proposal[d], odds)
            if model.draws[d].axis == CHOICE:
                _heed_options(model.draws[d], model.chances[d], work.proposal[d], odds)
        for p in range(count):
            accepted += odds[p] > 0
        _accept(odds, proposed_old, old)
        _accept(odds, proposed_new, new)
        for d in range(size):
            _accept(odds, work.proposal[d], positions[d])
        if accepted >= wanted:
            break
        # Stay with the independent proposal while it fits; otherwise try it again every fourth sweep.
        independent = (independent and 2 * (accepted - before) > count) or sweep % 4 == 3
    return float(accepted / wanted)


def _heed_prior(is_normal: bool, positions: Any, proposal: Any, log_odds: Any) -> None:
    pull, reach = (0.5 * NORMAL_REACH**2, math.inf) if is_normal else (0.0, 1.0)
    for p in range(len(log_odds)):
        heeded = log_odds[p] + pull * (positions[p] ** 2 - proposal[p] ** 2)
        log_odds[p] = heeded if abs(proposal[p]) <= reach else -math.inf


def _heed_options(scale: Scale, chances: Any, proposal: Any, log_odds: Any) -> None:
    """Those that a shifted prior leaves are equally likely."""
    for p in range(len(log_odds)):
        log_odds[p] = log_odds[p] if chances[option_of(scale, proposal[p])] else -math.inf


def _accept(log_odds: Any, proposed: Any, current: Any) -> None:
    for p in range(len(current)):
        taken, kept = proposed[p], current[p]
        current[p] = taken if log_odds[p] > 0 else kept
