"""The fit of a reaction network to time courses, and the ranking of rival networks."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting import checks
from chemlab_gym.fitting.constants import FINE, NUDGE, Outcome, Search, check_names
from chemlab_gym.fitting.estimation import far_off, is_vague, not_determined, weighed
from chemlab_gym.fitting.kinetics import TIME_WORDS
from chemlab_gym.fitting.model import Floats, Kind, Option, Parameter, Readings, Values, rounded
from chemlab_gym.fitting.preparing import ORIGIN, from_origin, varied
from chemlab_gym.fitting.result import Estimate, Fit
from chemlab_gym.fitting.runs import courses_in
from chemlab_gym.fitting.solver import Solution, inverse_root
from chemlab_gym.reactions import Network

MAX_RIVALS = 20
_CLOSE = 6.0  # a rival within this of the best AICc has over a twentieth of its likelihood
_CONSTANT = Parameter("", tolerance=(0.1, 0))


@lru_cache(maxsize=64)
def _network(text: str, species: tuple[str, ...] | None = None) -> Network:
    return Network([step for step in re.split(r"[;\n]", text) if step.strip()], species)


def fit_network(
    readings: Readings,
    fix: Values,
    free: Collection[str],
    reactions: str | Network | Sequence[str | Network] = (),
    species: Mapping[str, str] | Sequence[str] = (),
    origin: object = None,
) -> Fit:
    rivals = [reactions] if isinstance(reactions, str | Network) else list(reactions)
    texts = ["; ".join(own.steps) if isinstance(own, Network) else own for own in rivals]
    if not (1 <= len(texts) <= MAX_RIVALS and all(isinstance(text, str) for text in texts)):
        raise ChemLabError(f'give the steps, as in --reactions "A -> B; B -> C", for up to {MAX_RIVALS} rival networks')
    if len(texts) > 1 and any(re.fullmatch(r"k\d+", name) for name in fix):
        raise ChemLabError("rival networks number their constants differently; fix a constant in one network at a time")
    # Rivals are compared on the same readings, so each has every species, if only as a bystander.
    names = tuple(dict.fromkeys(name for text in texts for name in _network(text).species))
    columns = (
        dict(species)
        if isinstance(species, Mapping)
        else {a.strip(): b.strip() for a, _, b in (own.partition("=") for own in species)}
    )
    readings, start = from_origin(readings, origin, anchored=True)
    courses = courses_in(readings, start, list(names), columns)
    varied(courses.readings)
    searches = [Search(courses, _network(text, names), fix, free) for text in texts]
    check_names(searches, [*fix, *free])
    outcomes = [search.run() for search in searches]
    scores = [_aicc(own.solution, searches[0].size) for own in outcomes]
    order = sorted(range(len(scores)), key=scores.__getitem__)
    ranking = [
        {
            "reactions": "; ".join(searches[i].network.steps),
            "sum_of_squares": outcomes[i].solution.squares,
            "delta_aicc": scores[i] - min(scores),
        }
        for i in order
    ]
    return _result(searches[order[0]], outcomes[order[0]], start, ranking)


def _aicc(solution: Solution, size: float) -> float:
    """Akaike's criterion, corrected for few readings. Residuals within the solver's error all count the same."""
    count, unknowns = len(solution.residuals), len(solution.free) + 1
    fit = count * math.log(solution.squares / count + (1e-5 * size) ** 2)
    return fit + 2 * unknowns + 2 * unknowns * (unknowns + 1) / max(count - unknowns - 1, 0.5)


def _twins(outcome: Outcome, shares: Floats, known: Collection[str]) -> dict[str, float]:
    """Quite other values, at another minimum, that fit as well. `shares` are the relative errors."""
    solution = outcome.solution
    for minimum in outcome.minima[np.argsort(outcome.minima[:, -1])][1:]:
        apart = abs(minimum[:-1] - outcome.position) > np.maximum(4 * shares, 0.1)
        twins = {name: math.exp(minimum[i]) for i, name in enumerate(solution.free) if apart[i] and name not in known}
        if twins and minimum[-1] * solution.squares <= checks.allowed_squares(solution):
            return twins
    return {}


def _next(
    search: Search, best: Floats, root: Floats, focus: list[str], any_species: bool
) -> tuple[float, dict[str, str], list[float]]:
    """The time, the species and run, and the share that would be left of each error in `focus`."""
    courses, free = search.courses, search.free
    choices = np.arange(len(courses.species)) if any_species else np.unique(courses.of)
    times = rounded(
        np.exp(np.linspace(math.log(courses.time[courses.time > 0].min() / 5), math.log(3 * courses.time.max()), 40))
    )
    ahead = search.simulate(search.expanded(best), times, 1e-4)[..., choices]
    leverage = (ahead[1:] - ahead[0]).reshape(len(free), -1).T / NUDGE @ root
    pick, kept = checks.most_telling(leverage, root[[free.index(name) for name in focus]])
    run, moment, choice = np.unravel_index(pick, ahead.shape[1:])
    return float(times[moment]), {"species": courses.species[choices[choice]], "run": courses.labels[run]}, kept


def _result(search: Search, outcome: Outcome, start: float, ranking: list[dict[str, Any]]) -> Fit:
    (solution, best, jacobian, _), courses = outcome, search.courses
    readings, free, left = courses.readings, solution.free, solution.residuals
    # A start that was copied from its reading tells nothing of the scatter.
    copied = (courses.time == 0) & (solution.residuals == 0)
    solution = solution._replace(residuals=solution.residuals[~copied]) if (~copied).sum() > len(free) else solution
    residual_sd = math.sqrt(solution.squares / solution.freedom)
    root, unmeasured = inverse_root(jacobian, 1e-4)
    shares = np.where(unmeasured, math.inf, max(residual_sd, FINE * search.size) * np.linalg.norm(root, axis=1))
    errors = dict(zip(free, (shares * np.exp(best)).tolist(), strict=True))
    meanings = search.steps | {n: "at the start" for n in search.start_names if n in free or solution.values[n]}
    estimates = {n: Estimate(solution.values[n], errors.get(n, 0.0), meaning) for n, meaning in meanings.items()}

    undetermined = [name for name in free if is_vague(_CONSTANT, estimates[name])]
    warnings = [not_determined(name, estimates[name]) for name in undetermined]
    if twins := _twins(outcome, shares, undetermined):
        undetermined += twins
        warnings.append(f"other values fit as well: {', '.join(f'{n} = {v:.3g}' for n, v in twins.items())}")
    if (wild := checks.outlier(readings.y, solution._replace(residuals=left), jacobian @ root)) is not None:
        warnings.append(far_off(readings, wild))
    order = np.lexsort((courses.time, courses.of, courses.run))
    series = np.split(
        left[order], np.flatnonzero(np.diff((courses.run * len(courses.species) + courses.of)[order])) + 1
    )
    found = None if checks.is_exact(readings.y, solution) else checks.trend(series, solution, errors)
    found = found and found._replace(remedy="try a rival network, and check the starting concentrations")
    constants = [name for name in free if name in search.steps] or free
    focus = [name for name in constants if name not in undetermined] or constants
    matters, said = weighed(found, dict.fromkeys(focus, _CONSTANT), estimates)

    notes = [f"{len(courses.labels)} runs share the constants: {', '.join(courses.labels)}."] * (
        len(courses.labels) > 1
    )
    notes.append(f"Sum of squares {solution.squares:.6g}. A species with no start below starts at 0.")
    if len(ranking) > 1:
        notes.append("Networks, best first, with AICc above the best (under 6 is close) and the sum of squares:")
        notes += ["  {delta_aicc:7.1f}  {sum_of_squares:<10.5g}  {reactions}".format_map(own) for own in ranking]
        if ranking[1]["delta_aicc"] < _CLOSE:
            warnings.append(f"the readings do not rule out the network {shown(ranking[1]['reactions'], 200)}")

    # A species that is not yet measured is worth the trouble only where it would settle something.
    moment, subject, kept = _next(search, best, root, constants, any_species=bool(undetermined))

    def predict(x: ArrayLike) -> Floats:
        """Of shape (runs, times, species), in the order of `details`."""
        moments, places = np.unique(np.asarray(x, float) - start, return_inverse=True)
        return np.asarray(search.simulate(best[None], moments)[0][:, places.ravel()])

    def draw(title: str) -> Any:
        from chemlab_gym.fitting.picture import draw_courses  # Matplotlib is slow to import

        grid = np.linspace(start, readings.x.max(), 400)
        return draw_courses(readings, courses.species, courses.run, courses.of, grid, predict(grid), left, title)

    expected = {name: errors[name] * share for name, share in zip(constants, kept, strict=True)}
    steps = {"steps": search.steps, "species": courses.species, "runs": courses.labels}
    return Fit(
        equation="; ".join(search.network.steps),
        estimates=estimates,
        fixed=tuple(name for name in estimates if name not in free),
        fits=not matters,
        misfit=found,
        undetermined=tuple(undetermined),
        warnings=(*said * matters, *warnings),
        notes=(*readings.notes, *notes, *said * (not matters)),
        next_measurement=checks.NextMeasurement(start + moment, expected),
        next_subject=subject["species"] + f" in run {subject['run']}" * (len(courses.labels) > 1) + " at ",
        residual_sd=residual_sd,
        sum_of_squares=solution.squares,
        log_y=False,
        readings=readings,
        predict=predict,
        draw=draw,
        details=steps | {"next_subject": subject, "ranking": ranking, "origin": start},
    )


NETWORK = Kind(
    "time",
    "the concentrations of species",
    " ".join(word for word in TIME_WORDS.split() if len(word) > 1 or word == "t"),  # S, D and X are often species
    "",
    fit_network,
    (
        Option("reactions", 'the steps, as in "A -> B; B <=> C"; repeat it to rank rivals', "STEPS", str, True),
        Option("species", "the column of a species, where its header differs; repeatable", "NAME=COL", str, True),
        ORIGIN,
    ),
    many_series=True,
)
