"""Whether a model fits, how much a misfit matters, and where one more reading would help most."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from chemlab_gym.fitting.model import Floats, Model, Problem, Values
from chemlab_gym.fitting.solver import Points, Solution, solve

SIGNIFICANCE = 0.01
NEGLIGIBLE = 1e-3  # residuals below this share of the readings' range are rounding, whatever their pattern
ROUGHLY = 1e-5  # the tolerance of a fit that is only compared with another
_MOST_FOR_RIVALS = 300  # a rival is fitted to no more readings than this


class NextMeasurement(NamedTuple):
    x: float
    expected_stderr: dict[str, float]  # once it is taken


class Misfit(NamedTuple):
    evidence: str
    shifts: dict[str, float]  # how far it could move each estimate
    remedy: str = ""


def is_exact(y: Floats, solution: Solution) -> bool:
    return bool(math.sqrt(solution.squares / solution.freedom) < NEGLIGIBLE * np.ptp(y))


def chance_of_gain(plain: Solution, richer: Solution, extra: int = 1) -> float:
    """The extra-sum-of-squares F test."""
    from scipy.special import fdtrc

    gain = max(plain.squares - richer.squares, 0) / extra
    return float(fdtrc(extra, richer.freedom, gain * richer.freedom / max(richer.squares, 1e-12 * gain, 1e-300)))


def misfit(problem: Problem, points: Points, solution: Solution, fixed: Values, errors: Values) -> Misfit | None:
    """The evidence against the model, if there is any. `fixed` is what the user fixed."""
    if is_exact(points.y, solution):
        return None
    found, few, base = trend([solution.residuals], solution, errors), points.thinned(_MOST_FOR_RIVALS), solution
    if few is not points:
        held = {name: value for name, value in solution.values.items() if name not in solution.free}
        base = solve(problem.model._replace(starts=[solution.values]), few, held, ROUGHLY)
    shifts, least = dict(found.shifts if found else dict.fromkeys(errors, 0.0)), SIGNIFICANCE
    for rival in problem.rivals:
        held = {name: value for name, value in rival.held.items() if name not in solution.free} | dict(fixed)
        if not 0 < (extra := len(rival.parameters) - len(held) - len(solution.free)) < base.freedom:
            continue
        alike = rival.parameters.keys() == problem.model.parameters.keys()  # so its estimates mean the same
        other = solve(rival._replace(starts=[base.values, *rival.starts]) if alike else rival, few, held, ROUGHLY)
        if (chance := chance_of_gain(base, other, extra)) < least:
            evidence, least = f"{rival.equation} fits far better ({_p(chance)})", chance
            reach = math.sqrt((1 - other.squares / base.squares) * solution.freedom)
            moved = {n: abs(other.values[n] - base.values[n]) if alike else reach * e for n, e in errors.items()}
            found = Misfit(
                evidence, {n: max(shifts[n], moved[n]) for n in errors}, rival.remedy.format_map(other.values)
            )
    return found


def trend(series: Sequence[Floats], solution: Solution, errors: Values) -> Misfit | None:
    """Von Neumann's ratio of successive differences, which is near 2 for independent noise and small for a trend.

    The smooth part of the residuals is what the model lacks. Had it the shape of a parameter's own effect, it would
    move that parameter by its length times the standard error per unit of scatter.
    """
    series = [own for own in series if len(own) > 2]
    count, squares = sum(map(len, series)), sum(float(own @ own) for own in series)
    if count < 8 or not squares:
        return None
    ratio = sum(float(np.sum(np.diff(own) ** 2)) for own in series) / squares * (count - 1) / (count - len(series))
    if (chance := NormalDist(2, 2 * math.sqrt((count - 2) / (count**2 - 1))).cdf(ratio)) >= SIGNIFICANCE:
        return None
    reach = math.sqrt((1 - ratio / 2) * solution.freedom)
    evidence = f"the residuals run in stretches above and below the curve ({_p(chance)})"
    return Misfit(evidence, {name: reach * error for name, error in errors.items()})


def outlier(y: Floats, solution: Solution, leverage: Floats) -> int | None:
    """The reading that the others cannot account for, by its studentised residual with Bonferroni's correction."""
    from scipy.special import fdtrc

    if solution.freedom < 3 or is_exact(y, solution):
        return None
    gains = solution.residuals**2 / np.maximum(1 - np.sum(leverage**2, axis=1), 1e-3)
    rest = max(solution.squares - gains.max(), 1e-3 * solution.squares) / (solution.freedom - 1)
    wild = len(y) * fdtrc(1, solution.freedom - 1, gains.max() / rest) < SIGNIFICANCE / 5
    return int(gains.argmax()) if wild and gains.max() > solution.squares / 2 else None


def allowed_squares(solution: Solution) -> float:
    """The largest sum of squares within a 95% interval."""
    from scipy.special import fdtri

    return float(solution.squares * (1 + fdtri(1, solution.freedom, 0.95) / solution.freedom))


def reaches_a_bound(model: Model, points: Points, solution: Solution, name: str) -> bool:
    """Whether the readings allow a limit of the search, such as an instant reaction; a standard error can hide that."""
    bounds, value = model.parameters[name].bounds or (), solution.values[name]
    if any(math.isclose(value, bound, rel_tol=1e-3) for bound in bounds):
        return True
    if sum(bool(model.parameters[own].bounds) for own in solution.free) > 1:
        return False  # each limit would take a search of its own
    fixed = {own: number for own, number in solution.values.items() if own not in solution.free}
    return any(solve(model, points, fixed | {name: bound}).squares < allowed_squares(solution) for bound in bounds)


def _p(chance: float) -> str:
    return "p < 0.0001" if chance < 1e-4 else f"p = {chance:.1g}"


def most_telling(leverage: Floats, rows: Floats) -> tuple[int, list[float]]:
    """The candidate that leaves the least share of some parameters' variance, and the share of each error left.

    `rows` are those parameters' rows of the `inverse_root`, and `leverage` is the candidates' Jacobian times it.
    """
    directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    removed = (leverage @ directions.T) ** 2 / (1 + np.sum(leverage**2, axis=1, keepdims=True))
    best = int(removed.sum(axis=1).argmax())
    return best, np.sqrt(np.maximum(1 - removed[best], 1e-16)).tolist()
