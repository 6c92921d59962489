"""A point's structure: its option for each choice, and its members for each subset.

Points are in the coordinates without walls. A subset has a draw for its size, one for the candidate in each place, and
then each of its constants for every place.
"""

from typing import Any

import numpy as np

from chemlab_gym.bayes.inference.coordinates import from_position, option_of
from chemlab_gym.bayes.inference.prior import draw_position
from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import is_present
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows
from chemlab_gym.engine.scales import CHOICE, position_of


@out_of_line
def structure_of(model: Model, point: Any) -> Key:
    """A hash, for a point whose members are in order."""
    key = np.uint64(0)
    for d in range(len(point)):
        if model.draws[d].axis == CHOICE:
            key = derive(key, option_of(model.draws[d], point[d]))
    return key


def size_of(model: Model, subset: int, point: Any) -> int:
    first = model.subsets[subset, 0]
    return int(model.subsets[subset, 1] + option_of(model.draws[first], point[first]))


def member_at(model: Model, subset: int, point: Any, place: int) -> int:
    column = model.subsets[subset, 0] + 1 + place
    return option_of(model.draws[column], point[column])


@out_of_line
def has_member(model: Model, subset: int, point: Any, candidate: int) -> bool:
    found = False
    for place in range(size_of(model, subset, point)):
        found |= member_at(model, subset, point, place) == candidate
    return found


def is_in_a_subset(model: Model, draw: int) -> bool:
    found = False
    for subset in range(len(model.subsets)):
        first, _, most, constants = model.subsets[subset]
        found |= 0 <= draw - first <= most * (1 + constants)
    return found


def put_at(model: Model, subset: int, point: Any, place: int, candidate: int, constant: float) -> None:
    """With this first constant, and the others at the peaks of their priors."""
    first, _, most, constants = model.subsets[subset]
    point[first + 1 + place] = position_of(model.draws[first + 1], float(candidate))
    for row in range(constants):
        point[first + 1 + most * (1 + row) + place] = 0.0 if row else constant


def resize(model: Model, subset: int, point: Any, size: int) -> None:
    first, fewest, _, _ = model.subsets[subset]
    point[first] = position_of(model.draws[first], float(size - fewest))


@out_of_line
def put_in_order(model: Model, point: Any) -> bool:
    """Sort the members, and clear those beyond them, so that a structure has one spelling. False if one repeats."""
    differ = True
    for subset in range(len(model.subsets)):
        (first, _, most, _), size = model.subsets[subset], size_of(model, subset, point)
        members = point[first + 1 :]
        for place in range(size, most):
            members[place] = position_of(model.draws[first + 1], 0.0)
        for place in range(size):
            for later in range(place + 1, size):
                differ &= members[later] != members[place]
                if members[later] < members[place]:
                    _exchange(model, subset, point, place, later)
    return differ


@out_of_line
def scramble(model: Model, key: Key, point: Any) -> None:
    """Shuffle the members, and draw afresh all that the structure lacks. No reading can tell."""
    for subset in range(len(model.subsets)):
        for place in range(1, size_of(model, subset, point)):
            _exchange(model, subset, point, place, int(uniform(derive(derive(key, -1 - subset), place)) * (place + 1)))
    for d in range(len(point)):
        if not is_present(model, d, point):
            redraw(model, d, key, point)


@out_of_line
def redraw(model: Model, draw: int, key: Key, point: Any) -> None:
    point[draw] = from_position(model.draws[draw], draw_position(model, draw, key))


def redraw_some(model: Model, point: Any, key: Key, start: Any) -> None:
    """Write a copy in which some draws, from a few to all, are made afresh. Choices are far likelier to be."""
    is_new = False
    while not (is_new and put_in_order(model, start)):
        key, is_new = derive(key, 0), False
        share = 0.2 + 0.8 * uniform(key) ** 2
        copy_rows(point, start)
        scramble(model, derive(key, 1), start)
        for d in range(len(start)):
            if uniform(derive(derive(key, 2), d)) < (share if model.draws[d].axis == CHOICE else share**2):
                redraw(model, d, derive(key, 3), start)
                is_new = True


def clear_absent(model: Model, point: Any) -> None:
    """Put each number that the structure lacks at the peak of its prior."""
    for d in range(len(point)):
        if model.draws[d].axis != CHOICE and not is_present(model, d, point):
            point[d] = 0.0


def _exchange(model: Model, subset: int, point: Any, one: int, other: int) -> None:
    first, _, most, constants = model.subsets[subset]
    for row in range(1 + constants):
        block = point[first + 1 + most * row :]
        block[one], block[other] = block[other], block[one]
