"""What each trial reading is worth, by itself and beside others, with its prediction taken as Gaussian.

A reading is worth ln((spread + noise) / (idle spread + noise)). The spread is that of the particles' predictions, and
its idle part is what is left among particles whose right answers would score alike. While the posterior is far wider
than the score's widths nothing is idle, and this is the information gain. Once it is narrow, this follows the rise in
expected accuracy, and a nuisance counts only so far as it blurs the answer.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.inference.particles import highest
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.jit.sums import dot
from chemlab_gym.engine.ledger import Floats

_MOST_REVISED = 8
_FADING = 0.9  # of a hint with each planned reading, or hints would fill a long schedule


class Forecasts(NamedTuple):
    """Of the trial readings, and after them of the planned ones."""

    spreads: Floats  # (trials + horizon, 2, sample): each particle's mean reading less the average, and its idle part
    noises: Floats  # (trials + horizon,): the noise variance, summed over the sample
    hints: Floats  # (trials,): what the size of the noise teaches; ln(mean variance / its geometric mean)
    unexplained: Floats  # as `spreads`, less what some planned readings would explain
    worths: Floats  # (2, trials): by itself, and beside the planned readings
    planned: Any  # (horizon,): trials
    spare: Floats  # (2, sample)
    trust: float  # in the hints


def forecasts_for(trials: int, horizon: int, sample: int, trust: float) -> Forecasts:
    spreads, unexplained = np.zeros((2, trials + horizon, 2, sample))
    return Forecasts(
        spreads,
        np.empty(trials + horizon),
        np.empty(trials),
        unexplained,
        np.empty((2, trials)),
        np.empty(horizon, np.int64),
        np.empty((2, sample)),
        trust,
    )


def plan_ahead(work: Forecasts, count: int) -> None:
    """Each reading is the best beside the earlier ones. Then each is chosen again, beside all the others."""
    trials = len(work.hints)
    copy_rows(work.spreads, work.unexplained)
    for turn in range(count + min(count, _MOST_REVISED) if count > 1 else 1):
        member = turn % count
        if turn < count:
            best = _best(work, member)
            _explain(work, best, trials)
        else:
            best = best_beside(work, count, member)
        if not turn:
            copy_rows(work.worths[1], work.worths[0])
        work.planned[member], work.noises[trials + member] = best, work.noises[best]
        copy_rows(work.spreads[best], work.spreads[trials + member])


def best_beside(work: Forecasts, count: int, replaced: int) -> int:
    """The best trial to take the place of one of `count` planned readings."""
    copy_rows(work.spreads, work.unexplained)
    for member in range(count - 1, -1, -1):
        if member != replaced:
            _explain(work, len(work.hints) + member, len(work.hints) + member)
    return _best(work, count - 1)


def _explain(work: Forecasts, reading: int, rows: int) -> None:
    """Take from the first `rows` forecasts what one reading would explain, as in a square-root Kalman update."""
    copy_rows(work.unexplained[reading], work.spare)
    for part in range(2):
        own, noise = work.spare[part], work.noises[reading]
        spread = dot(own, own) + noise
        shrink = 1 / (spread + math.sqrt(noise * spread))
        for row in range(rows):
            other = work.unexplained[row, part]
            share = shrink * dot(other, own)
            for p in range(len(own)):
                other[p] -= share * own[p]


def _best(work: Forecasts, beside: int) -> int:
    faded = work.trust * math.exp(beside * math.log(_FADING))
    for trial in range(len(work.hints)):
        whole, idle, noise = work.unexplained[trial, 0], work.unexplained[trial, 1], work.noises[trial]
        spread, wasted = dot(whole, whole), dot(idle, idle)
        hint = faded * max(1 - wasted / (spread + 1e-300), 0.0) * work.hints[trial]
        work.worths[1, trial] = math.log((spread + noise) / (wasted + noise)) + hint
    return highest(work.worths[1])
