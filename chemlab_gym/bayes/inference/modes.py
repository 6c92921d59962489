"""A search for the modes of a posterior: from a few particles, and on from each good fit to the structures beside it.

A structure is one option for each hidden choice. The search never lists them all, so their number does not matter.
"""

import math
from typing import Any, NamedTuple

from chemlab_gym.bayes.inference.coordinates import from_position, standardised
from chemlab_gym.bayes.inference.laplace import HOPELESS, Fitting, fit
from chemlab_gym.bayes.inference.particles import count_results, highest, is_unexplained
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import CHOICE, drawn_position, position_of

_SEEDS, _FRESH_SEEDS = 6, 2  # starts among the particles, and from the prior
_MOST_SEEDS = 48  # with further ones from the prior, while nothing explains the readings
_FAILURE = 6.0  # nats below the best mode; an option that does no better waits until the others are done
_FOLLOWED = 3  # modes whose neighbours are fitted however poor they are, since the truth may be two changes away
_RETRY = 3.0  # a structure is fitted again from a neighbour that is better by so many nats


class Modes(NamedTuple):
    centres: Floats  # (modes, draws), in the coordinates without walls
    factors: Floats  # (modes, draws, draws): Cholesky factors of the precision
    masses: Floats  # (modes,), as logarithms
    tried: Floats  # (modes,): the larger of the mode's mass and that of the mode it was reached from
    waiting: Floats  # (modes,): the mass until the mode's neighbours have been fitted, then minus infinity


def find_modes(
    model: Model,
    given: Any,
    readings: Any,
    positions: Any,
    scores: Any,
    replays: float,
    key: Key,
    modes: Modes,
    scratch: Fitting,
) -> int:
    """Fit the most promising starts first, until none is left or `replays` are spent. Gives the number of modes."""
    patience = 8 * replays  # more, for the best mode's neighbours and for readings that are still unexplained
    found, seeds, parent, neighbour, best = 0, 0, -1, 0, -math.inf
    wanted, followed, is_explained, is_choosy = _SEEDS + _FRESH_SEEDS, 0, False, True
    while found < len(modes.masses) and (found == 0 or replays > (0 if is_explained and followed > 1 else -patience)):
        centre = modes.centres[found]
        field = write_neighbour(model, modes.centres[parent], neighbour, centre) if parent >= 0 else -1
        if seeds < wanted:
            seed(model, positions, scores, seeds, derive(key, seeds), centre)
            seeds += 1
        elif field >= 0:
            neighbour += 1
            if was_tried(model, modes, found, modes.masses[parent] - _RETRY):
                continue
            if is_choosy and _has_failed(modes, found, field, best - _FAILURE):
                continue
        else:
            parent, neighbour = highest(modes.waiting[:found]), 0
            may_stop = followed >= _FOLLOWED and (is_explained or is_choosy)
            if modes.waiting[parent] > (best - HOPELESS if may_stop else -math.inf):
                modes.waiting[parent], followed = -math.inf, followed + 1
            elif is_choosy:  # now go round again, for the options that were passed over
                parent, is_choosy = -1, False
                copy_rows(modes.masses[:found], modes.waiting)
            elif not is_explained and wanted < _MOST_SEEDS:
                parent, wanted = -1, wanted + _SEEDS
            else:
                break
            continue
        mass, spent = fit(model, given, readings, centre, modes.factors[found], best, scratch)
        if mass > best:
            best, is_explained = mass, not is_unexplained(model, scratch.curves[0], count_results(model, readings))
        replays -= spent
        modes.masses[found] = modes.waiting[found] = mass
        modes.tried[found] = max(mass, modes.masses[parent]) if parent >= 0 else mass
        found += 0 if is_known(model, modes, found) else 1
    return found


def _has_failed(modes: Modes, new: int, field: int, mass: float) -> bool:
    """Whether the new start's option has been tried in several structures, and never came up to this mass."""
    tries, top = 0, -math.inf
    for h in range(new):
        if modes.centres[h, field] == modes.centres[new, field]:
            tries, top = tries + 1, max(top, modes.masses[h])
    return tries >= 2 and top < mass


def seed(model: Model, positions: Any, scores: Any, number: int, key: Key, centre: Any) -> None:
    """The best particle, then the best of ever fewer, and last a few draws from the prior."""
    count = max(1, len(scores) >> number)
    first = int(uniform(key) * (len(scores) - count))
    p = first + highest(scores[first : first + count])
    for d in range(len(centre)):
        position = positions[d, p] if number < _SEEDS else drawn_position(d, model.draws, key)
        centre[d] = from_position(model.draws[d], position)


def write_neighbour(model: Model, centre: Any, number: int, start: Any) -> int:
    """Write one of the starts that differ from `centre` in at most one choice. Gives which, or -1 past the last."""
    copy_rows(centre, start)
    for d in range(len(start)):
        options = int(model.draws[d].high) + 1 if model.draws[d].axis == CHOICE else 0
        for subset in range(len(model.subsets)):  # whose members change by other means
            options = 0 if 0 <= d - model.subsets[subset, 0] <= model.subsets[subset, 2] else options
        if number < options:
            start[d] = position_of(model.draws[d], float(number))
            return d
        number -= options
    return -1


def same_structure(model: Model, first: Any, second: Any) -> bool:
    for d in range(len(first)):  # noqa: SIM110
        if first[d] != second[d] and model.draws[d].axis == CHOICE:
            return False
    return True


def was_tried(model: Model, modes: Modes, new: int, mass: float) -> bool:
    tried = False
    for h in range(new):
        tried = tried or (modes.tried[h] >= mass and same_structure(model, modes.centres[h], modes.centres[new]))
    return tried


def is_known(model: Model, modes: Modes, new: int) -> bool:
    """Whether the fit has only found an earlier mode again."""
    for h in range(new):
        if modes.masses[h] > modes.masses[new] - 1 and same_structure(model, modes.centres[h], modes.centres[new]):
            distance = 0.0
            for d in range(len(model.draws)):
                distance += standardised(modes.factors[h], modes.centres[h], modes.centres[new], d) ** 2
            if distance < 2:
                modes.tried[h] = max(modes.tried[h], modes.tried[new])
                return True
    return False
