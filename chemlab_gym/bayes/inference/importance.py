"""Fresh particles for a cloud that has lost its posterior: drawn about the modes, and weighed against the truth."""

import math
from typing import Any

from chemlab_gym.bayes.inference.coordinates import (
    from_position,
    log_logistic,
    log_prior,
    standardised,
    to_position,
    unstandardise,
)
from chemlab_gym.bayes.inference.laplace import Fitting, is_admitted, replay_at, settle
from chemlab_gym.bayes.inference.modes import Modes, find_modes, same_structure
from chemlab_gym.bayes.inference.moves import LOGISTIC_SCALE
from chemlab_gym.bayes.inference.particles import (
    LOST,
    ROUGH,
    SOUND,
    UNEXPLAINED,
    Cloud,
    Work,
    highest,
    is_unexplained,
    key_of,
    pick_evenly,
    weigh_particles,
)
from chemlab_gym.bayes.inference.smc import stir
from chemlab_gym.bayes.inference.subset_search import climb
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import fill_hidden
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.ledger import Evidence
from chemlab_gym.engine.scales import CHOICE

# What one search may spend at an effort of 1: replays of the whole history, and calls of the model besides.
_REPLAYS, _CALLS = 450, 2200
_SHARE_POWER = 0.6  # a mode's particles go as this power of its mass, so that an unlikely one still has some
_SETTLE_BELOW = 0.05  # the overlap of the modes with the posterior
_FEWEST_SETTLED = 8
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, however few are taken


def redraw_lost(model: Model, *arguments: Any) -> None:
    _redraw(model, find_modes, *arguments)


def redraw_lost_subsets(model: Model, *arguments: Any) -> None:
    _redraw(model, climb, *arguments)


def _redraw(
    model: Model,
    search: Any,
    evidence: Evidence,
    cloud: Cloud,
    work: Work,
    effort: float,
    information: Any,
    modes: Modes,
    scratch: Fitting,
    more: Any,
) -> None:
    """Writes the `information` of each slot that it redraws and explains, for `finish`."""
    for i in range(len(cloud.seen)):
        if cloud.state[i] != LOST:
            continue
        given, readings = evidence.given[i], evidence.readings[i, : cloud.seen[i]]
        positions, scores, key = cloud.positions[i], cloud.log_likelihoods[i], derive(key_of(model, readings), -1)
        replays = effort * (_REPLAYS + _CALLS / len(readings))
        found = search(model, given, readings, positions, scores, replays, derive(key, 0), modes, scratch, *more)
        best = highest(modes.masses[:found])
        if modes.masses[best] == -math.inf:
            raise FloatingPointError("the family's log-likelihood rules out a reading for every particle")
        _draw(model, modes, found, derive(key, 1), positions, work)
        fill_hidden(model, positions, given, work.hidden)
        weigh_particles(model, work, given, readings, 0, scores)
        overlap, log_total = _weigh(cloud.weights[i], scores, work.rows[0], work.rows[1])
        cloud.log_evidence[i] = modes.masses[best] + log_total
        count = replay_at(model, given, readings, modes.centres[best], scratch.curves[0], scratch)
        unexplained = overlap < 0 or is_unexplained(model, scratch.curves[0], count)
        cloud.state[i] = UNEXPLAINED if unexplained else ROUGH
        if unexplained:
            continue
        information[i] = _mean(scores, cloud.weights[i]) - cloud.log_evidence[i]
        if overlap < _SETTLE_BELOW:
            _settle_some(model, given, readings, positions, cloud.weights[i], replays, work, scratch)


def finish(model: Model, evidence: Evidence, cloud: Cloud, work: Work, moves: float | None, information: Any) -> None:
    """Move the redrawn particles the rest of the way, if they can be moved."""
    for i in range(len(cloud.seen)):
        if math.isnan(information[i]):
            continue
        readings = evidence.readings[i, : cloud.seen[i]]
        if moves is not None:
            key = derive(derive(key_of(model, readings), -1), 2)
            cloud.state[i] = SOUND if stir(model, evidence.given[i], readings, cloud, i, work, moves, key) else ROUGH
        if cloud.state[i] == ROUGH:
            # Particles off the ridge would make it seem that the readings have taught less than nothing.
            cloud.log_evidence[i] = _mean(cloud.log_likelihoods[i], cloud.weights[i]) - information[i]


def _mean(values: Any, weights: Any) -> float:
    total = 0.0
    for p in range(len(values)):
        total += weights[p] * values[p] if weights[p] > 0 else 0.0
    return total


def _draw(model: Model, modes: Modes, found: int, key: Key, positions: Any, work: Work) -> None:
    """Write the particles, their weights if the modes were exact, and the log-likelihoods that they would then have."""
    shares, weights, implied, point = modes.waiting[:found], work.rows[0], work.rows[1], work.mean
    top, total = modes.masses[highest(modes.masses[:found])], 0.0
    for h in range(found):
        shares[h] = math.exp(_SHARE_POWER * (modes.masses[h] - top))
        total += shares[h]
    for h in range(found):
        shares[h] /= total
    pick_evenly(shares, uniform(key), work.picks)
    for p in range(len(weights)):
        own, luck = work.picks[p], derive(key, p)
        for d in range(len(point)):
            u = uniform(derive(luck, d)) + 1e-17
            point[d] = 0.0 if model.draws[d].axis == CHOICE else LOGISTIC_SCALE * math.log(u / (1 - u))
        unstandardise(modes.factors[own], point)
        for d in range(len(point)):
            point[d] += modes.centres[own, d]
            scale = model.draws[d]
            within = (uniform(derive(luck, d)) - 0.5) * scale.per_reach if scale.axis == CHOICE else 0.0
            positions[d, p] = to_position(scale, point[d]) + 0.999 * within
        drawn = believed = 0.0
        for h in range(found):
            if shares[h] > 1e-9 and same_structure(model, modes.centres[h], point):
                density = _density(model, modes.factors[h], modes.centres[h], point)
                drawn, believed = drawn + shares[h] * density, believed + math.exp(modes.masses[h] - top) * density
        weights[p], implied[p] = believed / drawn, math.log(believed) + top - log_prior(model, point)


def _density(model: Model, factor: Any, centre: Any, point: Any) -> float:
    total, height = 0.0, 1.0
    for d in range(len(point)):
        if model.draws[d].axis != CHOICE:
            total += log_logistic(standardised(factor, centre, point, d) / LOGISTIC_SCALE)
            height *= factor[d, d] / LOGISTIC_SCALE
    return height * math.exp(total)


def _weigh(weights: Any, log_likelihoods: Any, plain: Any, implied: Any) -> tuple[float, float]:
    """Gives the modes' overlap with the posterior (-1 if all is ruled out) and the log mean weight.

    This is importance sampling. Draws miss a thin, bent ridge, and the few that hit it would be sure and wrong. So the
    less the overlap, the less a particle can lose by the correction. Nor can one gain without limit (Ionides 2008).
    """
    count, shared, total = len(weights), 0.0, 0.0
    for p in range(count):
        if math.isnan(log_likelihoods[p]):
            raise FloatingPointError("the family's model or noise gave NaN within its prior")
        shared += plain[p] * math.exp(min(log_likelihoods[p] - implied[p], 0.0))
        total += plain[p] if log_likelihoods[p] > -math.inf else 0.0
    is_void = total == 0
    overlap, total = -1.0 if is_void else shared / total, 0.0
    least, most = 5 * math.log(1.001 - overlap), 0.5 * math.log(count)
    for p in range(count):
        correction = min(max(log_likelihoods[p] - implied[p], least), most)
        correction = correction if is_void or log_likelihoods[p] > -math.inf else -math.inf
        weights[p], log_likelihoods[p] = plain[p] * math.exp(correction), implied[p] + correction
        total += weights[p]
    for p in range(count):
        weights[p] /= total
    return overlap, math.log(total / count)


def _settle_some(
    model: Model,
    given: Any,
    readings: Any,
    positions: Any,
    weights: Any,
    replays: float,
    work: Work,
    scratch: Fitting,
) -> None:
    """Put as many particles on the ridge as `replays` allow, and give them all the weight.

    Off it they would disagree about readings already taken, and a planner would take those again.
    """
    count, settled, point, shares = len(weights), 0, work.mean, work.rows[0]
    for p in range(count):
        shares[p] = 0.0
    pick_evenly(weights, 0.5, work.picks)
    for turn in range(count):
        if replays <= 0:
            break
        p = work.picks[int(turn * _GOLDEN % 1 * count)]
        for d in range(len(point)):
            point[d] = from_position(model.draws[d], positions[d, p])
        arrived, spent = settle(model, given, readings, point, scratch)
        replays -= spent
        if arrived and is_admitted(model, given, point, scratch):
            settled, shares[p] = settled + 1, shares[p] + 1
            for d in range(len(point)):
                positions[d, p] = to_position(model.draws[d], point[d])
    if settled >= _FEWEST_SETTLED:
        for p in range(count):
            weights[p] = shares[p] / settled
