"""Bounds on the information that an agent's way of choosing readings gains, in nats.

Let p0 be the likelihood of an episode's readings at the true values, and w0..wL the likelihoods of those values and of
L draws, each times its prior over the density that the draws came from. The mean of ln(p0 / mean(w0..wL)) is then a
lower bound, and that of ln(p0 / mean(w1..wL)) an upper one (Foster et al., AISTATS 2020). With draws from the prior
alone these are sPCE and sNMC, and the first cannot pass ln(L + 1). So where the readings have taught more than
such draws can show, half of them are made about the posterior.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.belief import Belief
from chemlab_gym.bayes.inference.coordinates import log_prior, write_point, write_position
from chemlab_gym.bayes.inference.laplace import Fitting, fitting_for, linearise, measure_slopes, solve_step
from chemlab_gym.bayes.inference.modes import Modes, densities_at, draw_about, modes_for, straighten
from chemlab_gym.bayes.inference.particles import Work, pick_evenly, weigh_particles, work_for
from chemlab_gym.bayes.inference.prior import draw_admitted
from chemlab_gym.bayes.inference.structures import clear_absent, put_in_order, scramble, structure_of
from chemlab_gym.bayes.kernels import Model, run
from chemlab_gym.bayes.likelihood import fill_hidden, hidden_of
from chemlab_gym.bayes.support import draws_behind
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import load
from chemlab_gym.engine.jit.pointers import Column, Row, Table, per_family
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.tasks import in_split, no_pins

_BLOCK = 2**12  # draws at a time, so memory does not grow with their number
_BELLS = 24  # each about a particle, with the shape that the readings give the posterior there
_MARGIN = 4.0  # nats below ln(L), up to which the prior alone gives tight bounds
_SHARE_DRAWS = 1024  # to find what share of the prior a split has
_LOWEST = -1e99  # stands for a log-likelihood of minus infinity, which a results file cannot hold


class _Episode(NamedTuple):
    given: Floats
    readings: Floats
    no_pins: Floats
    is_train: bool
    bells: Modes
    focus: float  # the share of the draws that are made about them


def information_bounds(batch: Batch, draws: int, keys: Any) -> Floats:
    """The terms of the lower and the upper bound (keys, 2), of the first slots. The prior is the batch's split's."""
    family, belief, bounds = batch.family, Belief.of(batch), np.zeros((len(keys), 2))
    evidence, cloud, hidden = belief.evidence, belief.cloud, batch.hidden
    focus = np.where(belief.information() > math.log(draws) - _MARGIN, 0.5, 0.0)
    truths, bells = draws_behind(family, hidden, evidence.given), modes_for(len(family.draws), _BELLS)
    scratch = fitting_for(len(family.draws), evidence.readings.shape[1] * family.apparatus.width)
    work, one, pins = work_for(family, min(draws, _BLOCK)), work_for(family, 1), no_pins(family)
    for i in np.flatnonzero(evidence.taken[: len(keys)]):
        readings = evidence.readings[i, : evidence.taken[i]]
        episode = _Episode(evidence.given[i], readings, pins, batch.options.split == "train", bells, focus[i])
        if focus[i]:
            assumed = episode._replace(given=belief.assumed.given[i])
            run(family, _place_bells, assumed, cloud.positions[i], cloud.weights[i], np.empty(_BELLS, int), scratch)
        one.hidden[:, 0] = hidden[i]
        own, weighed, others = run(family, _contrast, episode, keys[i], draws, truths[i], one, work)
        bounds[i] = own - np.logaddexp(weighed, others) + math.log(draws + 1), own - others + math.log(draws)
    return bounds


def _place_bells(model: Model, episode: _Episode, positions: Any, weights: Any, picks: Any, scratch: Fitting) -> None:
    bells = episode.bells
    pick_evenly(weights, 0.5, picks)
    for h in range(_BELLS):
        centre = bells.centres[h]
        write_point(model, positions[:, picks[h]], centre)
        put_in_order(model, centre)
        clear_absent(model, centre)
        linearise(
            model, centre, measure_slopes(model, episode.given, episode.readings, centre, scratch)[0], 1.0, scratch
        )
        solve_step(scratch.precision, 0.0, scratch.vectors[0], bells.factors[h], scratch.vectors[1])
        straighten(model, bells, h)
        bells.structures[h], bells.shares[h], bells.masses[h] = structure_of(model, centre), 1 / _BELLS, 0.0


def _contrast(
    model: Model, episode: _Episode, key: Key, draws: int, truth: Any, one: Work, work: Work
) -> tuple[float, float, float]:
    """Gives the logarithms of p0, of w0 and of the sum of w1..wL."""
    tries, positions, logs, scores = 0, work.proposal, work.rows[0], work.rows[1]
    for number in range(_SHARE_DRAWS if episode.focus else 1):
        tries += _draw_fairly(model, episode, derive(derive(key, -1), number), one.mean)
    share, others = _SHARE_DRAWS / tries, _LOWEST
    for first in range(0, draws, len(logs)):
        for p in range(len(logs)):
            logs[p] = _draw(model, episode, share, derive(key, first + p), positions[:, p], work.mean)
        fill_hidden(model, positions, episode.given, work.hidden)
        weigh_particles(model, work, episode.given, episode.readings, 0, scores)
        for p in range(min(len(logs), draws - first)):
            term = logs[p] + scores[p]
            others = max(others, term) + math.log(1 + math.exp(-abs(others - term))) if term > others - 40 else others
    weigh_particles(model, one, episode.given, episode.readings, 0, one.rows[0])
    own = max(one.rows[0, 0], _LOWEST)
    # Where the truth's draws are not known, its weight is the largest there is, which only lowers the lower bound.
    if math.isnan(truth[0]) or not episode.focus:
        return own, own - math.log(1 - episode.focus), others
    write_point(model, truth, one.mean)
    scramble(model, derive(key, -2), one.mean)  # a truth has no values for what its structure lacks
    return own, own + _log_weight(model, episode, share, one.mean), others


def _draw(model: Model, episode: _Episode, share: float, key: Key, position: Any, point: Any) -> float:
    """From the prior or about a particle. Gives the logarithm of its weight."""
    if uniform(key) >= episode.focus:
        _draw_fairly(model, episode, derive(key, 0), position)
        if not episode.focus:
            return 0.0
        write_point(model, position, point)
    else:
        draw_about(model, episode.bells, int(uniform(key) / episode.focus * _BELLS), derive(key, 0), point)
        write_position(model, point, position)
        if not _in_split(model, model.limits, position, episode.given, episode.no_pins, episode.is_train):
            return -math.inf
    return _log_weight(model, episode, share, point)


def _log_weight(model: Model, episode: _Episode, share: float, point: Any) -> float:
    put_in_order(model, point)
    about = densities_at(model, episode.bells, _BELLS, 0.0, point)[0]
    return -math.log(1 - episode.focus + episode.focus * share * about * math.exp(-log_prior(model, point)))


def _draw_fairly(model: Model, episode: _Episode, key: Key, position: Any) -> int:
    """Gives how many draws it took."""
    tries = draw_admitted(model, episode.given, key, position)
    while not _in_split(model, model.limits, position, episode.given, episode.no_pins, episode.is_train):
        tries += draw_admitted(model, episode.given, derive(key, -tries), position)
    return tries


@per_family
def _in_split(chem: Chemistry, limits: Table, position: Column, numbers: Row, pins: Table, is_train: bool) -> bool:
    return not chem.held_out or in_split(
        chem, hidden_of(chem, limits, position, load(chem.Given, numbers)), pins, is_train
    )
