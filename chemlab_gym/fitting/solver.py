"""Least squares with no starting guess, by variable projection.

Parameters in which the curve is linear are solved for exactly at every step. That leaves one or a few, whose starting
values come from a coarse search.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from chemlab_gym.fitting.descent import descend
from chemlab_gym.fitting.model import Floats, Model, Readings, Trials, Values

_SEARCH_POINTS = 100  # the coarse search looks at no more readings than this
_REFINED = 3  # so many of the starts
_STEP = 1e-5  # of central differences


class Points(NamedTuple):
    """In order of x."""

    x: Floats
    y: Floats
    weight: Floats

    @classmethod
    def of(cls, readings: Readings) -> "Points":
        order = np.argsort(readings.x, kind="stable")
        return cls(readings.x[order], readings.y[order], readings.weights[order])

    def thinned(self, count: int) -> "Points":
        """Some spread evenly, some crowded at the start, and some where y changes fastest."""
        if (size := len(self.x)) <= count:
            return self
        travel, share = np.cumsum(np.abs(np.diff(self.y, prepend=self.y[0]))), count // 3
        steep = np.searchsorted(travel, np.linspace(0, travel[-1], share))
        rows = np.concatenate([np.linspace(0, size - 1, share), np.geomspace(1, size, share) - 1, steep])
        return Points(*(column[np.unique(rows.astype(int))] for column in self))


class Solution(NamedTuple):
    values: dict[str, float]
    free: list[str]
    residuals: Floats

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def freedom(self) -> int:
        return len(self.residuals) - len(self.free)


def misses(model: Model, points: Points, values: Trials) -> Floats:
    x, y, weight = points
    return model.distance(x, y, values) if model.distance else (y - model.curve(x, values)) * weight


def solve(model: Model, points: Points, fixed: Values, tolerance: float = 1e-13) -> Solution:
    free = [name for name in model.parameters if name not in fixed]
    bounds = {name: limits for name in free if (limits := model.parameters[name].bounds)}
    linear = [name for name in free if name not in bounds]

    def projected(numbers: Floats, points: Points) -> tuple[Floats, Floats]:
        """The residuals and the linear parameters of each trial."""
        values = {**fixed, **dict(zip(bounds, numbers.T[..., None], strict=True)), **dict.fromkeys(linear, 0.0)}
        residuals = np.broadcast_to(misses(model, points, values), (len(numbers), len(points.x)))
        if not linear:
            return residuals, numbers[:, :0]
        basis = np.stack([np.broadcast_to(_term(model, points, values, n), residuals.shape) for n in linear], -1)
        lengths = _lengths(basis)
        amounts = np.linalg.pinv(basis / lengths[:, None], 1e-13) @ residuals[..., None] / lengths[..., None]
        return residuals - (basis @ amounts)[..., 0], amounts[..., 0]

    def losses(numbers: Floats, points: Points) -> Floats:
        residuals, wild = projected(numbers, points)[0], model.wild
        return np.sign(residuals) * np.sqrt(np.log1p((residuals / wild) ** 2)) if wild else residuals / spread

    best, spread = np.empty((1, 0)), np.ptp(points.y) or 1.0
    if bounds:
        low, high = np.array(list(bounds.values())).T
        few = points.thinned(_SEARCH_POINTS)
        best = np.unique(np.clip([[start[name] for name in bounds] for start in model.starts], low, high), axis=0)
        best = best[np.argsort(np.sum(losses(best, few) ** 2, axis=1))[:_REFINED]]
        # As logarithms or in units of the start, so that a step means the same for any file.
        unit, logs = np.array([_size(model, *pair) for pair in zip(bounds, best[0], strict=True)]), low > 0

        def placed(numbers: Floats) -> Floats:
            return np.where(logs, np.log(np.where(logs, numbers, 1)), numbers / unit)

        def numbers(position: Floats) -> Floats:
            return np.asarray(np.where(logs, np.exp(position * logs), position * unit))

        def losses_at(points: Points, position: Floats) -> Floats:
            return losses(numbers(position), points)

        for sample in [few] if few is points else [few, points]:
            ends, squares, _ = descend(partial(losses_at, sample), placed(best), (placed(low), placed(high)), tolerance)
            best = np.clip(numbers(ends[[squares.argmin()]]), low, high)
    residuals, amounts = projected(best, points)
    found = zip([*bounds, *linear], [*best[0].tolist(), *amounts[0].tolist()], strict=True)
    return Solution({**fixed, **dict(found)}, free, residuals[0])


def sensitivities(model: Model, solution: Solution, points: Points) -> Floats:
    """The Jacobian (readings, free parameters)."""
    values, columns = solution.values, []
    for name in solution.free:
        if model.parameters[name].bounds:
            step = _STEP * _size(model, name, values[name])
            below, above = misses(model, points, values | {name: values[name] + np.array([[-step], [step]])})
            columns.append((below - above) / (2 * step))
        else:
            columns.append(_term(model, points, values, name))
    return np.array(columns).T


def inverse_root(jacobian: Floats, singular: float = 1e-7) -> tuple[Floats, Floats]:
    """R with R R' = (J'J)^-1, and which parameters the readings say nothing about. For those, R is merely huge.

    A direction with less sensitivity than `singular`, against the best one, is not measured at all.
    """
    lengths = _lengths(jacobian)
    _, strengths, directions = np.linalg.svd(jacobian / lengths, full_matrices=False)
    unmeasured = np.abs(directions[strengths < singular]).max(axis=0, initial=0) > max(1e-3, 100 * singular)
    return directions.T / np.maximum(strengths, singular) / lengths[:, None], unmeasured


def _term(model: Model, points: Points, values: Trials, name: str) -> Floats:
    """What one unit of a linear parameter adds to the curve."""
    linear = {own: float(own == name) for own, parameter in model.parameters.items() if not parameter.bounds}
    return model.curve(points.x, {**values, **linear}) * points.weight


def _lengths(columns: Floats) -> Floats:
    lengths = np.linalg.norm(columns, axis=-2)
    return np.where(lengths > 0, lengths, 1.0)


def _size(model: Model, name: str, value: float) -> float:
    return model.parameters[name].scale or abs(value) or 1.0
