"""The search for modes where a structure has a subset, and so has too many neighbours to fit them all.

A climb fits a mode's most promising changes, and goes on from the best while that gains. Climbs start in turn from the
best mode that is waiting, and from the best of all with some members drawn afresh, which gets out of a dead end.
"""

import math
from typing import Any, NamedTuple

from chemlab_gym.bayes.inference.laplace import Fitting, fit, is_admitted
from chemlab_gym.bayes.inference.modes import Modes, is_known, seed, was_tried, write_neighbour
from chemlab_gym.bayes.inference.particles import chi_squared, count_results, highest
from chemlab_gym.bayes.inference.subset_changes import Screening, change, has_member, put_in_order, screen, size_of
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows

_SEEDS = 5
_FEWEST_FITS, _MOST_FITS = 4, 12  # of a mode's changes; only a mode that is among the best has more than the fewest
_WORTH = 5.0  # nats below the best mode; beyond the fewest, a change that promises less is not fitted
_REFUSED = 5.0  # nats off a mode whose peak the prior does not admit: a climb may cross it, and its flanks may count
_RETRY = 10.0  # a structure is fitted again from a neighbour that is better by so many nats
_PATIENCE = 3.0  # times the replays, while nothing explains the readings


class Search(NamedTuple):
    """All that one search works on. A start is written at `modes.centres[found]`."""

    given: Any
    readings: Any
    modes: Modes
    scratch: Fitting
    screening: Screening


class Progress(NamedTuple):
    found: int  # modes
    spent: float  # replays
    best: float  # mass
    is_explained: bool


def climb(
    model: Model,
    given: Any,
    readings: Any,
    positions: Any,
    scores: Any,
    replays: float,
    key: Key,
    modes: Modes,
    scratch: Fitting,
    screening: Screening,
) -> int:
    """Gives the number of modes."""
    search, now = Search(given, readings, modes, scratch, screening), Progress(0, 0.0, -math.inf, False)
    for number in range(min(_SEEDS, len(modes.masses))):
        seed(model, positions, scores, number, derive(key, -1 - number), modes.centres[now.found])
        put_in_order(model, modes.centres[now.found])
        now = _try(model, search, -math.inf, now)
    turn, climbs, first, least = 0, 0, 0, -math.inf  # a climb goes on from a mode after `first` that exceeds `least`
    while now.found < len(modes.masses) and now.spent < replays * (1.0 if now.is_explained else _PATIENCE):
        parent, luck, turn = first + highest(modes.waiting[first : now.found]), derive(key, turn), turn + 1
        if parent < now.found and modes.waiting[parent] > least:
            first, least, modes.waiting[parent] = now.found, modes.masses[parent] + 1, -math.inf
            now = _try_neighbours(model, search, parent, luck, now)
        elif (climbs := climbs + 1) % 2:
            first, least = 0, -math.inf
        else:
            first, least = now.found, -math.inf
            copy_rows(modes.centres[highest(modes.masses[: now.found])], modes.centres[now.found])
            _kick(model, luck, modes.centres[now.found])
            now = _try(model, search, -math.inf, now)
    return now.found


@out_of_line
def _try(model: Model, search: Search, source: float, now: Progress) -> Progress:
    """Fit the start, which was reached from a mode of this mass, unless its structure has been tried."""
    (given, readings, modes, scratch, _), (new, spent, best, is_explained) = search, now
    if was_tried(model, modes, new, source - _RETRY):
        return Progress(new, spent + 1, best, is_explained)
    mass, replays = fit(model, given, readings, modes.centres[new], modes.factors[new], source, scratch)
    admitted = is_admitted(model, given, modes.centres[new], scratch)
    mass -= 0.0 if admitted else _REFUSED
    if mass > best:
        best = mass
        is_explained = admitted and _fits_well(scratch.curves[0], count_results(model, readings))
    modes.masses[new] = modes.waiting[new] = mass
    modes.tried[new] = max(mass, source)
    return Progress(new + (0 if is_known(model, modes, new) else 1), spent + replays + 1, best, is_explained)


def _fits_well(curve: Any, count: int) -> bool:
    """Whether chi-squared is within a standard deviation of its mean. Among so many, wrong structures come close."""
    return chi_squared(curve, count) < count + math.sqrt(2 * count)


def _try_neighbours(model: Model, search: Search, parent: int, key: Key, now: Progress) -> Progress:
    given, readings, modes, scratch, screening = search
    centre, mass, room = modes.centres[parent], modes.masses[parent], len(modes.masses)
    for subset in range(len(model.subsets)):
        spent = screen(model, given, readings, subset, centre, scratch, screening)
        now = Progress(now.found, now.spent + spent, now.best, now.is_explained)
        _shuffle_ties(screening.gains, derive(key, subset))
        for fits in range(_MOST_FITS):
            least = now.best - _WORTH - mass if fits >= _FEWEST_FITS else -math.inf
            if now.found == room or (fits >= _FEWEST_FITS and not (now.is_explained and mass > now.best - _WORTH)):
                break
            if not _next_change(model, search, subset, parent, now.found, least):
                break
            now = _try(model, search, mass, now)
    option = 0
    while now.found < room and write_neighbour(model, centre, option, modes.centres[now.found]) >= 0:
        now, option = _try(model, search, mass, now), option + 1
    return now


def _shuffle_ties(gains: Any, key: Key) -> None:
    """With Gumbel noise, taking the highest first is drawing in proportion to the promised masses."""
    for dropped in range(len(gains)):
        for added in range(gains.shape[1]):
            gains[dropped, added] -= math.log(-math.log(uniform(derive(key, dropped * gains.shape[1] + added)) + 1e-17))


def _next_change(model: Model, search: Search, subset: int, parent: int, new: int, least: float) -> bool:
    """Write the best untried change as the start. One that has to gain over `least` must also be admitted."""
    modes, gains, start = search.modes, search.screening.gains, search.modes.centres[new]
    while True:
        dropped, added = 0, 0
        for row in range(len(gains)):
            column = highest(gains[row])
            if gains[row, column] > gains[dropped, added]:
                dropped, added = row, column
        if not gains[dropped, added] > least:
            return False
        gains[dropped, added] = -math.inf
        copy_rows(modes.centres[parent], start)
        change(model, subset, start, dropped, added, search.screening.constants[dropped, added])
        is_new = not was_tried(model, modes, new, modes.masses[parent] - _RETRY)
        if is_new and (least == -math.inf or is_admitted(model, search.given, start, search.scratch)):
            return True


def _kick(model: Model, key: Key, point: Any) -> None:
    """Swap some members, from one or two to all, for candidates that are drawn at random."""
    for subset in range(len(model.subsets)):
        size, luck = size_of(model, subset, point), derive(key, subset)
        candidates = model.draws[model.subsets[subset, 0] + 1].high + 1
        for swap in range(2 + int(uniform(luck) ** 2 * size)):
            added = int(uniform(derive(luck, 2 * swap)) * candidates)
            if size and not has_member(model, subset, point, added):
                change(model, subset, point, int(uniform(derive(luck, 2 * swap + 1)) * size), added, 0.0)
