"""From a `Problem` to a `Fit`, the same way for every curve."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chemlab_gym.errors import ChemLabError, shown, unknown
from chemlab_gym.fitting.checks import Misfit, NextMeasurement, misfit, most_telling, outlier, reaches_a_bound
from chemlab_gym.fitting.model import Floats, Model, Parameter, Problem, Readings, Values
from chemlab_gym.fitting.result import Estimate, Fit
from chemlab_gym.fitting.solver import Points, Solution, inverse_root, sensitivities, solve

DETERMINED = 0.5  # the largest standard error, as a share of the parameter's scale


def curve_fitter(pose: Callable[..., Problem]) -> Callable[..., Fit]:
    """`pose` takes the readings, the values that the user fixed, the names freed, and the kind's options."""

    def fit(readings: Readings, fix: Values, free: Collection[str], **options: Any) -> Fit:
        return _estimate(pose(readings, fix, free, **options), fix, free)

    return fit


def _estimate(problem: Problem, fix: Values, free: Collection[str]) -> Fit:
    model, readings, fixed = problem.model, problem.readings, held_values(problem.model, fix, free)
    check_enough(readings, [name for name in model.parameters if name not in fixed])
    points = Points.of(
        readings._replace(y=np.log(readings.y), sd=readings.sd / readings.y) if problem.log_y else readings
    )
    solution = solve(model, points, fixed)
    residual_sd, jacobian = math.sqrt(solution.squares / solution.freedom), sensitivities(model, solution, points)
    root, unmeasured = inverse_root(jacobian)
    lengths = np.where(unmeasured, math.inf, residual_sd * np.linalg.norm(root, axis=1))
    errors = dict(zip(solution.free, lengths.tolist(), strict=True))

    estimates = _estimates(problem, solution, errors, fix)
    judged = {name: model.parameters[name] for name in estimates if name in errors}
    undetermined = [
        name
        for name, parameter in judged.items()
        if name in problem.undetermined
        or is_vague(parameter, estimates[name])
        or reaches_a_bound(model, points, solution, name)
    ]
    warnings = [*problem.warnings, *(not_determined(name, estimates[name]) for name in undetermined)]
    for own, parameter in judged.items():
        if parameter.positive and estimates[own].value < 0 and own not in undetermined:
            warnings.append(_negative(own, parameter, estimates[own]))
    if (wild := outlier(points.y, solution, jacobian @ root)) is not None:
        warnings.append(far_off(readings, int(np.argsort(readings.x, kind="stable")[wild])))
    if found := misfit(problem, points, solution, fix, errors):
        shifts = {name: max(shift, problem.least_shifts.get(name, 0)) for name, shift in found.shifts.items()}
        shifts = {name: e.stderr for name, e in _estimates(problem, solution, shifts, {}).items()}
        found = found._replace(shifts=shifts, remedy=found.remedy or problem.advice)
    focus = {name: judged[name] for name in problem.focus if name in judged} or judged
    matters, said = weighed(found, {n: p for n, p in focus.items() if n not in undetermined} or focus, estimates)

    def predict(x: ArrayLike) -> Floats:
        curve = model.curve(np.ravel(np.asarray(x, float)), solution.values).reshape(np.shape(x))
        return np.exp(curve) if problem.log_y else curve

    weights = np.interp(problem.candidates, points.x, points.weight)
    ahead = Points(problem.candidates, model.curve(problem.candidates, solution.values), weights)
    rows = root[[solution.free.index(name) for name in focus or solution.free]]
    best, left = most_telling(sensitivities(model, solution, ahead) @ root, rows)
    following = NextMeasurement(float(ahead.x[best]), {n: errors[n] * s for n, s in zip(focus, left, strict=False)})
    return Fit(
        equation=model.equation,
        estimates=estimates,
        fixed=tuple(own for own in estimates if own in fixed),
        fits=not matters,
        misfit=found,
        undetermined=tuple(undetermined),
        warnings=(*said, *warnings) if matters else tuple(warnings),
        notes=readings.notes if matters else (*readings.notes, *said),
        next_measurement=following,
        residual_sd=residual_sd,
        sum_of_squares=solution.squares,
        log_y=problem.log_y,
        readings=readings,
        predict=predict,
        details=problem.details,
        draw=partial(_draw, readings, predict, following.x, problem.log_y),
    )


def _draw(*arguments: Any) -> Any:
    from chemlab_gym.fitting.picture import draw_curve  # Matplotlib is slow to import

    return draw_curve(*arguments)


def weighed(
    found: Misfit | None, focus: Mapping[str, Parameter], estimates: Mapping[str, Estimate]
) -> tuple[bool, tuple[str, ...]]:
    """Whether a misfit matters, and the warning or note that says how far it could move the estimates."""
    if found is None:
        return False, ()
    limits = {name: max(p.tolerance[0] * abs(estimates[name].value), p.tolerance[1]) for name, p in focus.items()}
    moved = {name: f"{name} by {found.shifts[name]:.2g}" for name in focus}
    if not (doubtful := [name for name in focus if found.shifts[name] > limits[name]]):
        return False, (f"A slight misfit: {found.evidence}. It could move {', '.join(moved.values())}.",)
    spared = [f"{name} by only {found.shifts[name]:.2g}" for name in focus if name not in doubtful]
    trust = f", but {', '.join(spared)}" if spared else ""
    shifts = ", ".join(moved[name] for name in doubtful)
    return True, (f"the model does not fit, which could move {shifts}{trust}: {found.evidence}; {found.remedy}",)


def far_off(readings: Readings, index: int) -> str:
    x, y = readings.x[index], readings.y[index]
    return f"{readings.place(index)} ({x:g}, {y:g}) lies far from the curve of the others, and pulls the fit; check it"


def held_values(model: Model, fix: Values, free: Collection[str]) -> dict[str, float]:
    for name in (*fix, *free):
        if name not in model.parameters:
            raise unknown("parameter", name, model.parameters)
    for name, value in fix.items():
        parameter = model.parameters[name]
        if parameter.positive and (value < 0 or (value == 0 and parameter.bounds)):
            raise ChemLabError(f"{name} cannot be {'negative' if value else 'zero'}, but is fixed at {value:g}")
        if parameter.bounds and not parameter.bounds[0] <= value <= parameter.bounds[1]:
            low, high = parameter.bounds
            raise ChemLabError(f"{name} = {value:g} is outside {low:.3g} to {high:.3g}, where this fit holds")
    held = {name: value for name, value in model.held.items() if name not in free}
    return held | {name: float(value) for name, value in fix.items()}


def check_enough(readings: Readings, free: list[str], distinct: int | None = None) -> None:
    if not free:
        raise ChemLabError("every parameter is fixed, so there is nothing to fit")
    count, distinct = len(readings.x), distinct or len(np.unique(readings.x))
    if count <= len(free) or distinct < len(free):
        raise ChemLabError(
            f"too few points: to estimate {', '.join(free)} with errors takes {len(free) + 1} readings at {len(free)} "
            f"different values of {shown(readings.x_name)}, and there are {count} at {distinct}; "
            "measure more, or hold a parameter with --fix"
        )


def _estimates(problem: Problem, solution: Solution, errors: Values, fix: Values) -> dict[str, Estimate]:
    estimates = {}
    for name, parameter in problem.model.parameters.items():
        if name in fix or (name in errors and parameter.reported):
            own = estimates[name] = Estimate(solution.values[name], errors.get(name, 0.0), parameter.meaning)
            for other, (meaning, source, factor) in problem.derived.items():
                if source == name:
                    estimates[other] = Estimate(factor * own.value, factor * own.stderr, meaning)
    return estimates


def is_vague(parameter: Parameter, estimate: Estimate) -> bool:
    size = abs(estimate.value)
    return size < parameter.negligible or estimate.stderr > DETERMINED * (parameter.scale or size)


def not_determined(name: str, estimate: Estimate) -> str:
    return f"{name} is not determined by these readings; do not rely on {estimate.value:.3g} +- {estimate.stderr:.3g}"


def _negative(name: str, parameter: Parameter, estimate: Estimate) -> str:
    finding = f"the {name.replace('_', ' ')} comes out negative ({estimate.value:.3g} +- {estimate.stderr:.2g})"
    if parameter.if_negative:
        raise ChemLabError(f"{finding}: {parameter.if_negative}")
    return finding
