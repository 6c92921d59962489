"""The search for the modes of a posterior. It never lists the structures, so their number does not matter.

A climb fits a mode's most promising neighbours, and goes on from the best while that gains. Climbs start from every
mode that holds a fair share of the mass, and from restarts: the best mode with some of its draws made afresh. The
search has converged when restarts have long found nothing new, and the poorer its best fit, the longer that is.
"""

import math
from typing import Any, NamedTuple

from chemlab_gym.bayes.inference.coordinates import write_point
from chemlab_gym.bayes.inference.laplace import Fitting, excess_misfit, fit, is_admitted
from chemlab_gym.bayes.inference.modes import Modes, draw_about, mix, straighten, twin_of, was_tried
from chemlab_gym.bayes.inference.particles import count_results, highest
from chemlab_gym.bayes.inference.screening import RETRY, Screening, screen
from chemlab_gym.bayes.inference.structures import (
    clear_absent,
    is_in_a_subset,
    put_in_order,
    redraw_some,
    structure_of,
)
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.scales import CHOICE, position_of
from chemlab_gym.scoring import clip

_SEEDS, _SPREAD_SEEDS = 16, 5
_FEWEST_FITS, _MOST_FITS = 5, 12  # of a subset's changes
_MOST_DOUBT, _LITTLE_DOUBT = 16.0, 2.0
_PERSISTENCE = 0.6  # the share of climbs that start from a mode already found, while there is doubt
_FLANK_DRAWS = 8
# In nats.
_FAIR_SHARE = 4.5  # below the mass of all modes
_NEWS = 0.3  # what a climb must add to that to count as a find
_REFUSED = 12.0  # off a mode that the prior does not admit, which a climb may still cross


class Allowance(NamedTuple):
    restarts: float  # in a row that must find nothing, at the least
    replays: float  # of the whole history, after which it stops regardless
    patience: float  # times the replays, at most, while its best fit is poor


class Search(NamedTuple):
    """Scratch space. A start is written at `modes.centres[found]`."""

    modes: Modes
    scratch: Fitting
    screening: Screening


class Progress(NamedTuple):
    found: int  # modes
    spent: float  # replays
    best: float  # mass
    total: float  # the same, of all modes
    doubt: float  # 1 if the best fits the readings as the truth would, and more the worse it does


def find_modes(
    model: Model, given: Any, readings: Any, positions: Any, scores: Any, allowance: Allowance, key: Key, search: Search
) -> int:
    """From these particles and their log-likelihoods, which it spoils. Gives the number of modes in the mixture."""
    modes, now = search.modes, _sow(model, given, readings, positions, scores, derive(key, -1), search)
    restarts, last_find, known = 0, 0, now.total
    first, least = 0, -math.inf  # a climb goes on from a mode after `first` that exceeds `least`
    while now.found < len(modes.masses) and now.spent < allowance.replays * min(now.doubt, allowance.patience):
        parent, key = first + highest(modes.waiting[first : now.found]), derive(key, 0)
        if parent < now.found and modes.waiting[parent] > least:
            first, least, modes.waiting[parent] = now.found, modes.masses[parent] + 1, -math.inf
            now = _try_subsets(model, given, readings, search, parent, derive(key, 1), now)
            now = _try_options(model, given, readings, search, parent, now)
            continue
        if now.total > known + _NEWS:
            last_find, known = restarts, now.total
        persists = now.doubt > 1 and uniform(key) < _PERSISTENCE
        if modes.waiting[highest(modes.waiting[: now.found])] > (-math.inf if persists else now.total - _FAIR_SHARE):
            first, least = 0, -math.inf
        elif restarts - last_find < max(allowance.restarts * now.doubt, last_find):
            first, least, restarts = now.found, -math.inf, restarts + 1
            redraw_some(model, modes.centres[highest(modes.masses[:first])], derive(key, 1), modes.centres[first])
            now = _try(model, given, readings, search, -math.inf, math.inf, now)
        else:
            break
    return mix(modes, now.found)


def _sow(model: Model, given: Any, readings: Any, positions: Any, scores: Any, key: Key, search: Search) -> Progress:
    """Fit the best particle, then the best of ever fewer, and then the best of other structures."""
    now = Progress(0, 0.0, -math.inf, -math.inf, _MOST_DOUBT)
    for number in range(4 * _SEEDS):
        is_spread = number < _SPREAD_SEEDS
        count = max(1, len(scores) >> number) if is_spread else len(scores)
        first = int(uniform(derive(key, number)) * (len(scores) - count))
        p, start = first + highest(scores[first : first + count]), search.modes.centres[now.found]
        write_point(model, positions[:, p], start)
        put_in_order(model, start)
        scores[p] = -math.inf
        now = _try(model, given, readings, search, now.best, math.inf if is_spread else -math.inf, now)
        if now.found == min(_SEEDS, len(search.modes.masses)):
            break
    return now


def _try_subsets(
    model: Model, given: Any, readings: Any, search: Search, parent: int, key: Key, now: Progress
) -> Progress:
    """The best few changes to each, and more while they promise a fair share of the mass."""
    (modes, scratch, screening), mass = search, search.modes.masses[parent]
    for subset in range(len(model.subsets)):
        if now.found == len(modes.masses):
            break
        spent = screen(
            model, given, readings, subset, modes, now.found, parent, derive(key, subset), scratch, screening
        )
        now, fits = Progress(now.found, now.spent + spent, now.best, now.total, now.doubt), 0
        while now.found < len(modes.masses) and fits < (_MOST_FITS if now.doubt < _LITTLE_DOUBT else _FEWEST_FITS):
            number = highest(screening.gains)
            if not mass + screening.gains[number] > (-math.inf if fits < _FEWEST_FITS else now.total - _FAIR_SHARE):
                break
            screening.gains[number] = -math.inf
            if fits < _FEWEST_FITS or is_admitted(model, given, screening.starts[number], scratch):
                copy_rows(screening.starts[number], modes.centres[now.found])
                now, fits = _try(model, given, readings, search, mass, math.inf, now), fits + 1
    return now


def _try_options(model: Model, given: Any, readings: Any, search: Search, parent: int, now: Progress) -> Progress:
    """Every structure that differs in one choice."""
    modes, mass = search.modes, search.modes.masses[parent]
    for d in range(len(model.draws)):
        is_choice = model.draws[d].axis == CHOICE and not is_in_a_subset(model, d)
        for option in range(int(model.draws[d].high) + 1 if is_choice else 0):
            if now.found < len(modes.masses) and model.chances[d, option]:
                copy_rows(modes.centres[parent], modes.centres[now.found])
                modes.centres[now.found, d] = position_of(model.draws[d], float(option))
                now = _try(model, given, readings, search, mass, mass - RETRY, now)
    return now


@out_of_line
def _try(
    model: Model, given: Any, readings: Any, search: Search, rival: float, tried: float, now: Progress
) -> Progress:
    """Fit the start, with less care the further it stays below a rival's mass, unless its structure `was_tried`."""
    (modes, scratch, _), (new, spent, best, total, doubt) = search, now
    modes.structures[new] = structure_of(model, modes.centres[new])
    if was_tried(modes, new, tried):
        return now
    clear_absent(model, modes.centres[new])
    mass, replays = fit(model, given, readings, modes.centres[new], modes.factors[new], rival, scratch)
    straighten(model, modes, new)
    share = _admitted_share(model, given, search, new, _FLANK_DRAWS if mass > best - _REFUSED else 0)
    mass += math.log(share) if share else -_REFUSED
    if mass > best:
        excess = excess_misfit(scratch, count_results(model, readings)) if share else math.inf
        best, doubt = mass, clip(math.exp(excess), 1.0, _MOST_DOUBT)
    modes.masses[new] = modes.waiting[new] = mass
    modes.tried[new], twin = max(mass, rival), twin_of(modes, new)
    if twin < new and mass < modes.masses[twin] + 1:
        modes.tried[twin] = max(modes.tried[twin], modes.tried[new])
        return Progress(new, spent + replays, best, total, doubt)
    if twin < new:  # which had been fitted with too little care
        modes.waiting[twin] = modes.masses[twin] = -math.inf
    if mass > -math.inf:
        total = max(total, mass) + math.log(1 + math.exp(-abs(total - mass)))
    return Progress(new + 1, spent + replays, best, total, doubt)


def _admitted_share(model: Model, given: Any, search: Search, h: int, draws: int) -> float:
    """1 if the prior admits the mode's peak, or else the share of some draws about it."""
    (modes, scratch, _), admitted = search, 0
    if is_admitted(model, given, modes.centres[h], scratch):
        return 1.0
    for draw in range(draws):
        draw_about(model, modes, h, derive(modes.structures[h], draw), scratch.vectors[2])
        admitted += is_admitted(model, given, scratch.vectors[2], scratch)
    return admitted / _FLANK_DRAWS
