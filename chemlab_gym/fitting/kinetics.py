"""The fit of one signal that follows a reaction of order 0, 1 or 2."""

from collections.abc import Collection
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.checks import ROUGHLY, SIGNIFICANCE, chance_of_gain, is_exact
from chemlab_gym.fitting.estimation import check_enough, curve_fitter, held_values
from chemlab_gym.fitting.model import Floats, Kind, Model, Option, Parameter, Problem, Readings, Trials, Values, rounded
from chemlab_gym.fitting.preparing import ORIGIN, SIGNAL, as_absorbance, from_origin
from chemlab_gym.fitting.solver import Points, Solution, solve

TIME_WORDS = "x t time times elapsed zeit temps tiempo sec seconds min minutes hr hours day days"
_LIFETIMES = 20  # after so many, nothing is left of a decay
_ORDERS = ("zero", "first", "second")
_UNITS = ("in the unit of y per unit of x", "per unit of x", "per unit of y and of x")
Forms = dict[int, tuple[Model, Solution]]  # by order


def _first_order(origin: float, x: Floats, p: Trials) -> Floats:
    return np.asarray(p["baseline"] + (p["initial"] - p["baseline"]) * np.exp(-p["rate_constant"] * (x - origin)))


def _two_phases(origin: float, x: Floats, p: Trials) -> Floats:
    first = _first_order(origin, x, {**p, "initial": p["initial"] - p["second"]})
    return np.asarray(first + p["second"] * np.exp(-p["second_rate"] * (x - origin)))


def _second_order(origin: float, x: Floats, p: Trials) -> Floats:
    left = p["initial"] - p["baseline"]
    return np.asarray(p["baseline"] + left / (1 + p["rate_constant"] * abs(left) * (x - origin)))


def _zero_order(origin: float, x: Floats, p: Trials) -> Floats:
    left = p["initial"] - p["baseline"]
    return np.asarray(p["initial"] - np.sign(left) * np.minimum(p["rate_constant"] * (x - origin), abs(left)))


def _models(points: Points, origin: float) -> tuple[list[tuple[int, Model]], Model]:
    """Each order in its forms, with first order at the head; and a sum of two exponentials."""
    time, y, span = points.x - origin, points.y, float(np.ptp(points.y))
    first, last = time[time > 0].min(), time.max()
    # Negative rates are searched too, so that readings that speed up are named as such.
    rates, growths = np.geomspace(0.01 / last, _LIFETIMES / first, 40), -np.geomspace(0.01, _LIFETIMES, 10) / last
    away = "the readings move away from the baseline, where a reaction levels off towards it; check the columns"
    constant = Parameter(
        f"k, {_UNITS[1]}", (growths[-1], rates[-1]), True, None, 0.001 / last, f"{away} and any --fix, or try --order 0"
    )
    levels = {
        "initial": Parameter("y at the start", scale=span),
        "baseline": Parameter("y once the reaction is over", scale=span),
    }
    equation = "y = baseline + (initial - baseline) exp(-rate_constant x)"
    starts = [{"rate_constant": k} for k in (*growths, *rates)]
    one = Model(equation, {"rate_constant": constant} | levels, partial(_first_order, origin), starts)
    two_phases = Model(
        "a sum of two exponentials",
        {**one.parameters, "second": levels["initial"], "second_rate": Parameter("", (rates[0], rates[-1]))},
        partial(_two_phases, origin),
        [{"rate_constant": fast, "second_rate": slow} for slow, fast in combinations(rates[::3], 2)],
    )

    def other(order: int, equation: str, shapes: Floats, speeds: Floats) -> Model:
        """The starts come from a straight line through y against each of the `shapes`, which fall from 1 to 0."""
        centred = shapes - shapes.mean(axis=1, keepdims=True)
        left = centred @ y / np.maximum(np.sum(centred**2, axis=1), 1e-12)
        ends = y.mean() - left * shapes.mean(axis=1)
        constants = speeds * np.maximum(abs(left), 1e-6 * span) ** (1 - order)
        size, reach = span ** (1 - order), (y.min() - 1e3 * span - abs(y.min()), y.max() + 1e3 * span + abs(y.max()))
        k = Parameter(f"k, {_UNITS[order]}", (1e-8 * size / last, 1e3 * size / first), True)
        names = {"rate_constant": k} | {name: own._replace(bounds=reach) for name, own in levels.items()}
        guesses = [dict(zip(names, own, strict=True)) for own in zip(constants, ends + left, ends, strict=True)]
        return Model(equation, names, partial(_second_order if order else _zero_order, origin), guesses)

    gap = "second order: 1 / |y - baseline| = 1 / |initial - baseline| + rate_constant x"
    two = other(2, gap, 1 / (1 + np.outer(rates, time)), rates)
    speeds = 1 / np.linspace(last / 20, last, 30)
    stops = other(
        0,
        "zero order: y moves from initial by rate_constant x, until baseline",
        np.maximum(1 - np.outer(speeds, time), 0),
        speeds,
    )
    sign = 1 if np.cov(time, y)[0, 1] > 0 else -1
    line = Model(
        f"zero order: y = initial {'+' if sign > 0 else '-'} rate_constant x",
        {"rate_constant": Parameter(f"k, {_UNITS[0]}", positive=True), "initial": levels["initial"]},
        lambda x, p: np.asarray(p["initial"] + sign * p["rate_constant"] * (x - origin)),
    )
    return [(1, one), (2, two), (2, two._replace(held={"baseline": 0.0})), (0, line), (0, stops)], two_phases


def _best_forms(forms: list[tuple[int, Model]], points: Points, fix: Values, free: Collection[str]) -> Forms:
    """For each order, its simpler form, unless the fuller one is clearly better."""
    best: Forms = {}
    for order, model in forms:
        held = {name: value for name, value in model.held.items() if name not in free} | dict(fix)
        count = len(model.parameters) - len(held)
        if {*fix, *free} <= model.parameters.keys() and 0 < count < len(points.x) and count <= len(np.unique(points.x)):
            pair = [(model, solve(model, points, held, ROUGHLY)), *([best[order]] if order in best else [])]
            plain, *fuller = sorted(pair, key=lambda own: len(own[1].free))
            best[order] = fuller[0] if fuller and chance_of_gain(plain[1], fuller[0][1]) < SIGNIFICANCE else plain
    return best


def _beats(one: Solution, other: Solution, y: Floats) -> bool:
    """Clearly, and by more than rounding."""
    return chance_of_gain(other, one) < SIGNIFICANCE and not is_exact(y, other)


def _rests_on_one(points: Points, *pair: tuple[Model, Solution]) -> bool:
    """Whether the first of two fits loses its lead without the first reading, or that which the other misses most."""
    for row in {0, int(abs(pair[1][1].residuals).argmax())} if min(own.freedom for _, own in pair) > 1 else ():
        rest = Points(*np.delete(points, row, axis=1))
        one, other = (
            solve(model, rest, {n: v for n, v in own.values.items() if n not in own.free}, ROUGHLY)
            for model, own in pair
        )
        if _variance(one) > 2 * _variance(other):
            return True
    return False


def _is_plainly_simpler(solutions: dict[int, Solution], order: int, y: Floats) -> bool:
    """With a free baseline, first order can mimic a line, which is its limit, and the start of any other curve."""
    own, first = solutions[order], solutions[1]
    return bool(
        (own.freedom > first.freedom or first.values["rate_constant"] < 0)
        and (not order or 2 * _variance(own) < _variance(first))
        and np.ptp(y) > abs(y).max() / 2
    )


def _variance(solution: Solution) -> float:
    return solution.squares / solution.freedom


def _score(solution: Solution) -> float:
    """Lower is better. One more parameter must earn its place by an F test."""
    from scipy.special import fdtri

    freedoms = np.arange(solution.freedom, len(solution.residuals))
    return float(solution.squares * np.prod(1 + fdtri(1, freedoms, 1 - SIGNIFICANCE) / freedoms))


def _preferred(candidates: list[tuple[int, Solution]]) -> int:
    """A curve can always bend a little to the noise about a line, so it must beat zero order by more than its rival."""
    curves = [own for own in candidates if own[0]]
    best = sorted(curves, key=lambda own: _variance(own[1]))[:1] + [own for own in candidates if not own[0]]
    # A curve that bends the wrong way is no reaction, unless nothing else comes near.
    return min(best, key=lambda own: _score(own[1]) * (1 + (own[1].values["rate_constant"] < 0)))[0]


def _verdict(best: Forms, points: Points, fix: Values) -> tuple[int, list[int]]:
    """The order that the readings prefer, and the others that they do not rule out."""
    solutions = {order: best[order][1] for order in sorted(best)}
    candidates = list(solutions.items())
    if 1 in solutions and "baseline" in solutions[1].free[1:]:  # it is given the same chance of a baseline of 0
        candidates.append((1, solve(best[1][0], points, {**fix, "baseline": 0.0}, ROUGHLY)))
    preferred = _preferred(candidates)
    decays = 1 in solutions and solutions[1].values["rate_constant"] > 0
    if preferred != 1 and decays and _rests_on_one(points, best[preferred], best[1]):
        preferred = 1
    others = [own for own in solutions if own != preferred]
    return preferred, [own for own in others if not _beats(solutions[preferred], solutions[own], points.y)]


def _chosen_order(best: Forms, points: Points, fix: Values, order: int | None) -> tuple[int, list[str], list[str], Any]:
    """The order to fit, with notes, warnings and details."""
    solutions = {own: best[own][1] for own in sorted(best)}
    constants = {own: solution.values["rate_constant"] for own, solution in solutions.items()}
    scatter = {own: _variance(solution) ** 0.5 for own, solution in solutions.items()}
    preferred, rivals = _verdict(best, points, fix)
    simpler = 1 in solutions and _is_plainly_simpler(solutions, preferred, points.y)
    used = int(order) if order is not None else preferred if not fix and (1 not in rivals or simpler) else 1
    verdict, notes, warnings = f"the readings prefer {_ORDERS[preferred]} order", [], []
    if used != preferred and (used not in rivals or (order is None and (simpler or not preferred))):
        doubt = f", though they allow {_ORDERS[used]} order" if used in rivals else ""
        constant = f"k = {constants[preferred]:.3g} {_UNITS[preferred]}"
        warnings.append(f"{verdict}, with {constant}{doubt}; choose with --order")
    elif used != 1 and order is None:
        warnings.append(f"{verdict}, so rate_constant is of that order; for first order, add --order 1")
    if len(solutions) > 1:
        doubt = f", but do not rule out {' or '.join(_ORDERS[own] for own in rivals)}" if rivals else ""
        spreads = ", ".join(f"{_ORDERS[own]} {sd:.2g}" for own, sd in scatter.items())
        notes.append(f"{verdict.capitalize()}{doubt} (residual sd: {spreads}). Fitted: --order {used}.")
    orders = {str(own): {"rate_constant": constants[own], "residual_sd": scatter[own]} for own in solutions}
    return used, notes, warnings, {"order": used, "preferred_order": preferred, "orders": orders}


def _doubts_of_start(model: Model, solution: Solution, points: Points, fix: Values) -> list[str]:
    if "initial" not in fix or solution.freedom < 2 or is_exact(points.y, solution):
        return []
    held = {name: value for name, value in solution.values.items() if name not in (*solution.free, "initial")}
    start = (freed := solve(model, points, held, ROUGHLY)).values["initial"]
    if chance_of_gain(solution, freed) >= SIGNIFICANCE or abs(start - fix["initial"]) < 0.05 * np.ptp(points.y):
        return []
    return [f"the readings speak against initial = {fix['initial']:g}, and give {start:.3g} if it is not fixed"]


def pose_kinetics(
    readings: Readings,
    fix: Values,
    free: Collection[str],
    order: int | None = None,
    origin: object = None,
    signal: str | None = None,
) -> Problem:
    if order not in (None, 0, 1, 2):
        raise ChemLabError(f"the order must be 0, 1 or 2, not {shown(order)}")
    readings, start = from_origin(as_absorbance(readings, signal), origin, "initial" in fix)
    points = Points.of(readings).thinned(1000)
    forms, two_phases = _models(points, start)
    asked = 1 if order is None else int(order)
    declared = [model for own, model in forms if own == asked][-1]
    held = held_values(declared, fix, free)
    # A fixed rate constant has the unit of one order.
    best = _best_forms([form for form in forms if "rate_constant" not in fix or form[0] == asked], points, fix, free)
    if asked == 1 or asked not in best:
        check_enough(readings, [name for name in declared.parameters if name not in held])
    used, notes, warnings, details = _chosen_order(best, points, fix, order)
    model, time = best[used][0], readings.x - start
    if model.held.keys() - {*fix, *free}:
        notes.append("The baseline is taken as 0, which the readings allow; --free baseline fits it.")
    return Problem(
        model,
        readings.noting(*notes),
        ("rate_constant",),
        start + rounded(np.append(0, np.geomspace(time[time > 0].min() / _LIFETIMES, 3 * time.max(), 200))),
        f"the reaction is not simply {_ORDERS[used]} order: look for a second phase, a lag or a drifting baseline, "
        "and leave it out with --x-min or --x-max",
        [two_phases] if used == 1 else [],
        warnings=(*warnings, *_doubts_of_start(*best[used], points, fix)),
        details=details | {"origin": start},
    )


KINETICS = Kind(
    "time",
    "a signal that follows the reaction",
    TIME_WORDS,
    "y a abs absorbance od transmittance signal c conc concentration percent intensity fluorescence amount residue",
    curve_fitter(pose_kinetics),
    (
        Option("order", "of the reaction (default: 1, unless the readings clearly prefer another)", "0|1|2", int),
        ORIGIN,
        SIGNAL,
    ),
    sweeps=True,
)
