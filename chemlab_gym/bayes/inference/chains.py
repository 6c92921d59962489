"""Markov chains that take particles from the modes of a search to the posterior itself.

A Laplace approximation misjudges a bent ridge, and a search misses the many structures that each hold little mass. The
Metropolis-Hastings steps here are exact for any modes: good ones only make them mix sooner.
"""

import math
from typing import Any

from chemlab_gym.bayes.inference.coordinates import log_prior, write_point, write_position
from chemlab_gym.bayes.inference.laplace import is_admitted, log_likelihood_at
from chemlab_gym.bayes.inference.modes import add_centre, densities_at, draw_about, draw_offset, pick_mode, write_offset
from chemlab_gym.bayes.inference.particles import Cloud, Work, gather, pick_evenly
from chemlab_gym.bayes.inference.search import Search
from chemlab_gym.bayes.inference.structures import put_in_order, redraw, scramble, structure_of
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import is_present
from chemlab_gym.engine.draws import Key, derive, normal, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.scales import CHOICE

_JUMPS, _WALKS = 0.35, 0.25  # shares of the steps


def run_chains(
    model: Model,
    given: Any,
    readings: Any,
    cloud: Cloud,
    i: int,
    found: int,
    steps: int,
    key: Key,
    work: Work,
    search: Search,
) -> float:
    """One from each resampled particle. Gives the share of them that end in a structure of the modes."""
    positions, weights, point, within = cloud.positions[i], cloud.weights[i], work.mean, 0
    pick_evenly(weights, uniform(derive(key, -1)), work.picks)
    gather(positions, work.picks, work.proposal)
    for p in range(len(weights)):
        write_point(model, work.proposal[:, p], point)
        cloud.log_likelihoods[i, p] = _run_chain(model, given, readings, search, found, steps, derive(key, p), point)
        write_position(model, point, positions[:, p])
        weights[p], within = 1 / len(weights), within + (_best_mode_like(model, search, found, point) >= 0)
    return max(within, 1) / len(weights)


def _run_chain(
    model: Model, given: Any, readings: Any, search: Search, found: int, steps: int, key: Key, point: Any
) -> float:
    """Gives the log-likelihood where it ends."""
    scratch, trial = search.scratch, search.scratch.vectors[2]
    score = log_likelihood_at(model, given, readings, point, scratch)
    for step in range(steps):
        luck = derive(key, step)
        if uniform(luck) < _JUMPS:
            log_odds = _jump(model, search, found, derive(luck, 0), point, trial)
        elif uniform(luck) < _JUMPS + _WALKS:
            log_odds = _walk(model, search, found, derive(luck, 0), point, trial)
        else:
            log_odds = _redraw_one(model, derive(luck, 0), point, trial)
        new = log_likelihood_at(model, given, readings, trial, scratch) if log_odds > -math.inf else -math.inf
        if log_odds + new - score > math.log(uniform(derive(luck, 1))) and is_admitted(model, given, trial, scratch):
            score = new
            copy_rows(trial, point)
    return score


def _jump(model: Model, search: Search, found: int, key: Key, point: Any, trial: Any) -> float:
    """To a draw from the mixture of all modes. Each proposal gives its odds, but for the likelihood."""
    modes = search.modes
    draw_about(model, modes, pick_mode(modes, found, uniform(derive(key, -1))), key, trial)
    back, forth = densities_at(model, modes, found, 0.0, point)[0], densities_at(model, modes, found, 0.0, trial)[0]
    return math.log(back / forth) + log_prior(model, trial) - log_prior(model, point)


def _walk(model: Model, search: Search, found: int, key: Key, point: Any, trial: Any) -> float:
    """Within the structure: along the axes of its best mode, or if it has none, in one number."""
    modes, mode, stride = search.modes, _best_mode_like(model, search, found, point), uniform(derive(key, -1))
    if mode < 0:
        copy_rows(point, trial)
        d = int(uniform(derive(key, -2)) * len(point))
        trial[d] += math.exp(-4 * stride) * normal(key)
        return -math.inf if model.draws[d].axis == CHOICE else log_prior(model, trial) - log_prior(model, point)
    draw_offset(model, modes.factors[mode], key, trial)
    back = write_offset(modes, mode, point)
    for d in range(len(point)):
        trial[d] = modes.offset[d] + math.exp(-2 * stride) * trial[d]
    add_centre(modes, mode, trial)
    return math.log(back / write_offset(modes, mode, trial)) + log_prior(model, trial) - log_prior(model, point)


def _redraw_one(model: Model, key: Key, point: Any, trial: Any) -> float:
    """From its prior, which changes an option, swaps a member, or adds or drops some, as the draw may be."""
    d = int(uniform(derive(key, -1)) * len(point))
    copy_rows(point, trial)
    scramble(model, derive(key, -2), trial)
    before = trial[d]
    redraw(model, d, key, trial)
    if trial[d] == before or not is_present(model, d, trial):
        return -math.inf
    scramble(model, derive(key, -3), trial)  # what has just become absent must not keep its fitted value
    return 0.0 if put_in_order(model, trial) else -math.inf


def _best_mode_like(model: Model, search: Search, found: int, point: Any) -> int:
    """Of the point's structure, or -1."""
    modes, structure, best = search.modes, structure_of(model, point), -1
    for h in range(found):
        if modes.structures[h] == structure and (best < 0 or modes.masses[h] > modes.masses[best]):
            best = h
    return best
