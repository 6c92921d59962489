"""Fresh particles for a cloud that has lost its posterior: drawn about the modes, and weighed against the truth."""

import math
from typing import Any

from chemlab_gym.bayes.inference.chains import run_chains
from chemlab_gym.bayes.inference.coordinates import log_prior, to_position, write_point, write_position
from chemlab_gym.bayes.inference.laplace import Fitting, is_admitted, replay_at, settle
from chemlab_gym.bayes.inference.modes import Modes, densities_at, draw_about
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
from chemlab_gym.bayes.inference.search import Allowance, Search, find_modes
from chemlab_gym.bayes.inference.smc import stir
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import fill_hidden
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.ledger import Evidence
from chemlab_gym.engine.scales import CHOICE

_SETTLE_BELOW = 0.05  # the overlap of the modes with the posterior
_SETTLING_REPLAYS = 1200
_FEWEST_SETTLED = 8
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, however few are taken


def redraw_lost(
    model: Model,
    evidence: Evidence,
    cloud: Cloud,
    work: Work,
    search: Search,
    allowance: Allowance,
    steps: int,
    information: Any,
) -> None:
    """Chains then take so many `steps`. Writes the `information` of each slot that it explains, for `finish`."""
    modes, scratch, _ = search
    for i in range(len(cloud.seen)):
        if cloud.state[i] != LOST:
            continue
        given, readings = evidence.given[i], evidence.readings[i, : cloud.seen[i]]
        positions, scores = cloud.positions[i], cloud.log_likelihoods[i]
        key = derive(derive(key_of(model, readings), -1), steps)
        found = find_modes(model, given, readings, positions, scores, allowance, derive(key, 0), search)
        best = highest(modes.masses[:found])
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
            _settle_some(model, given, readings, positions, cloud.weights[i], work, scratch)
        if steps:
            share = run_chains(model, given, readings, cloud, i, found, steps, derive(key, 2), work, search)
            information[i] = _mean(scores, cloud.weights[i]) - cloud.log_evidence[i] + math.log(share)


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
    weights, implied, point, top = work.rows[0], work.rows[1], work.mean, modes.masses[highest(modes.masses[:found])]
    pick_evenly(modes.shares[:found], uniform(key), work.picks)
    for p in range(len(weights)):
        luck = derive(key, p)
        draw_about(model, modes, work.picks[p], luck, point)
        for d in range(len(point)):
            scale = model.draws[d]
            within = (uniform(derive(luck, d)) - 0.5) * scale.per_reach if scale.axis == CHOICE else 0.0
            positions[d, p] = to_position(scale, point[d]) + 0.999 * within
        drawn, believed = densities_at(model, modes, found, top, point)
        weights[p], implied[p] = believed / drawn, math.log(believed) + top - log_prior(model, point)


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
    work: Work,
    scratch: Fitting,
) -> None:
    """Put as many particles on the ridge as the replays allow, and give them all the weight.

    Off it they would disagree about readings already taken, and a planner would take those again.
    """
    count, settled, point, shares = len(weights), 0, work.mean, work.rows[0]
    replays = _SETTLING_REPLAYS
    for p in range(count):
        shares[p] = 0.0
    pick_evenly(weights, 0.5, work.picks)
    for turn in range(count):
        if replays <= 0:
            break
        p = work.picks[int(turn * _GOLDEN % 1 * count)]
        write_point(model, positions[:, p], point)
        arrived, spent = settle(model, given, readings, point, scratch)
        replays -= spent
        if arrived and is_admitted(model, given, point, scratch):
            settled, shares[p] = settled + 1, shares[p] + 1
            write_position(model, point, positions[:, p])
    if settled >= _FEWEST_SETTLED:
        for p in range(count):
            weights[p] = shares[p] / settled
