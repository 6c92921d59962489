"""The best recipe within an answer's limits: the best of many scattered tries, refined by the Nelder-Mead simplex."""

import math
from typing import Any

import numpy as np

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import derive, uniform
from chemlab_gym.engine.jit.intrinsics import build, load, square
from chemlab_gym.engine.scales import Scales, value_at
from chemlab_gym.scoring import clip

_TRIES, _MOVES = 8, 60  # for each number of the recipe
_SIZES = (0.4, 0.25, 0.15)  # of each simplex; a new one gets away where the last has gone flat
_SETTLED = 1e-4  # the simplex's merits differ by less than this share


def declared_answer(chem: Chemistry, hidden: Any, given: Any, follow_up: Any) -> Any:
    return load(chem.Answer, chem.solve(hidden, given, follow_up))


def best_recipe(chem: Chemistry, hidden: Any, given: Any, follow_up: Any) -> Any:
    simplex = square(chem.simplex)
    _scatter(chem, hidden, given, simplex)
    for size in _SIZES:
        _climb(chem, hidden, given, simplex, size)
    return _recipe_at(chem, simplex[0])


def _recipe_at(chem: Chemistry, point: Any) -> Any:
    return build(chem.Answer, _folded, (chem.answers, point))


def _folded(field: int, scales: Scales, point: Any) -> float:
    """Beyond a limit the range folds back smoothly, so the search needs no bounds."""
    x = clip(point[field], -2.0, 2.0)
    return value_at(scales[field], x * (3 - x * x) / 2)


def _judge(chem: Chemistry, hidden: Any, given: Any, vertex: Any) -> float:
    """A vertex is a point, and then its merit."""
    value: float = chem.merit(_recipe_at(chem, vertex), hidden, given)
    if math.isnan(value):
        raise FloatingPointError("the merit of a recipe within the family's limits is NaN")
    vertex[len(vertex) - 1] = value
    return value


def _scatter(chem: Chemistry, hidden: Any, given: Any, simplex: Any) -> None:
    """Make the first vertex the best of the same scattered points for every task."""
    size = len(chem.answers)
    simplex[0, size] = -math.inf
    for attempt in range(_TRIES * size):
        for d in range(size):
            simplex[1, d] = 1.4 * uniform(derive(np.uint64(attempt), d)) - 0.7
        if _judge(chem, hidden, given, simplex[1]) >= simplex[0, size]:
            _swap(simplex[0], simplex[1])


def _climb(chem: Chemistry, hidden: Any, given: Any, simplex: Any, reach: float) -> None:
    """From the first vertex, which ends as the best that was met."""
    size, spare = len(chem.answers), square(chem.simplex)
    for corner in range(size + 1):
        for d in range(size):
            simplex[corner, d] = simplex[0, d] - (math.copysign(reach, simplex[0, d]) if d == corner - 1 else 0.0)
        _judge(chem, hidden, given, simplex[corner])
    for _ in range(_MOVES * size):
        _sort(simplex)
        best, next_worst, worst = simplex[0, size], simplex[size - 1, size], simplex[size, size]
        if best - worst <= _SETTLED * abs(best):
            break
        reflected = _try(chem, hidden, given, simplex, 1.0, spare[0])
        if reflected > best or reflected <= next_worst:
            stride = 1 + 2 / size if reflected > best else 0.5 if reflected > worst else -0.5
            if _try(chem, hidden, given, simplex, stride, spare[1]) > reflected:
                _swap(spare[0], spare[1])
        if spare[0, size] > worst:
            _swap(spare[0], simplex[size])
        else:
            for corner in range(1, size + 1):
                for d in range(size):
                    simplex[corner, d] = (simplex[0, d] + simplex[corner, d]) / 2
                _judge(chem, hidden, given, simplex[corner])
    _sort(simplex)


def _try(chem: Chemistry, hidden: Any, given: Any, simplex: Any, stride: float, vertex: Any) -> float:
    """A point on the line from the worst vertex through the centre of the others."""
    size = len(simplex) - 1
    for d in range(size):
        centre = 0.0
        for corner in range(size):
            centre += simplex[corner, d] / size
        vertex[d] = centre + stride * (centre - simplex[size, d])
    return _judge(chem, hidden, given, vertex)


def _sort(simplex: Any) -> None:
    size = len(simplex) - 1
    for corner in range(1, size + 1):
        while corner > 0 and simplex[corner, size] > simplex[corner - 1, size]:
            _swap(simplex[corner], simplex[corner - 1])
            corner -= 1


def _swap(first: Any, second: Any) -> None:
    for d in range(len(first)):
        first[d], second[d] = second[d], first[d]
