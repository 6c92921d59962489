"""The fit of a reaction network to time courses, and the ranking of rival networks."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from string import digits
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown, unknown
from chemlab_gym.fitting import checks
from chemlab_gym.fitting.estimation import far_off, is_vague, not_determined, weighed
from chemlab_gym.fitting.kinetics import TIME_WORDS
from chemlab_gym.fitting.model import Floats, Kind, Option, Parameter, Readings, Values, rounded
from chemlab_gym.fitting.preparing import ORIGIN
from chemlab_gym.fitting.reading.species import Species, refuse_unfound
from chemlab_gym.fitting.refitting import best_fit, reweighed
from chemlab_gym.fitting.result import Estimate, Fit
from chemlab_gym.fitting.runs import Courses, courses_in
from chemlab_gym.fitting.search import NUDGE, Outcome
from chemlab_gym.reactions import Network

MAX_RIVALS = 20
_MOST_WEIGHINGS = 4
_CLOSE = 6.0  # a rival within this of the best AICc has over a twentieth of its likelihood
_CONSTANT = Parameter("", tolerance=(0.1, 0))
_GLUED = re.compile(r"(?<![^\s+>;=])(?<!\d\s)\d+[^\W\d]\w*")  # 3PG is a name, or three of PG
Reactions = str | Network | Sequence[str | Network]


@lru_cache(maxsize=64)
def _network(text: str, species: tuple[str, ...] | None = None) -> Network:
    return Network([step for step in re.split(r"[;\n]", text) if step.strip()], species)


def _texts(reactions: Reactions) -> list[str]:
    rivals = [reactions] if isinstance(reactions, str | Network) else list(reactions)
    texts = ["; ".join(own.steps) if isinstance(own, Network) else own for own in rivals]
    if not (1 <= len(texts) <= MAX_RIVALS and all(isinstance(text, str) for text in texts)):
        raise ChemLabError(f'give the steps, as in --reactions "A -> B; B -> C", for up to {MAX_RIVALS} rival networks')
    return texts


def species_in(reactions: Reactions = (), species: Any = (), **_: Any) -> Species:
    """Every name that a column could have, with the columns that `species` gives for it."""
    texts = _texts(reactions)
    found: dict[str, list[str]] = {name: [] for own in texts for name in (*_GLUED.findall(own), *_network(own).species)}
    typed = [species] if isinstance(species, str) else species
    for name, columns in typed.items() if isinstance(typed, Mapping) else (own.partition("=")[::2] for own in typed):
        refuse_unknown("species", [name.strip()], found)
        found[name.strip()] += [columns.strip()] if isinstance(columns, str) else columns
    return found


def fit_network(
    readings: Readings,
    fix: Values,
    free: Collection[str],
    reactions: Reactions,
    species: Any = (),
    origin: object = None,
) -> Fit:
    refuse_unfound([own.header for own in readings.sources], species_in(reactions, species))
    named = {own.species for own in readings.sources} | {name.rpartition("_0")[0] for name in (*fix, *free)}
    stems = {name.lstrip(digits) for name in named if _GLUED.match(name)}  # if 2PG is a name, so is 3PG
    named = {term for text in _texts(reactions) for term in _GLUED.findall(text) if term.lstrip(digits) in stems}
    texts = [_GLUED.sub(lambda own: f"[{own[0]}]" if own[0] in named else own[0], text) for text in _texts(reactions)]
    for term in _GLUED.findall("; ".join(texts))[:1]:
        readings = readings.noting(f"No column is named {term}, so its number is a coefficient; a name is [{term}].")
    if len(texts) > 1 and any(re.fullmatch(r"k\d+", name) for name in fix):
        raise ChemLabError("rival networks number their constants differently; fix a constant in one network at a time")
    # Rivals are compared on the same readings, so each has every species, if only as a bystander.
    names = tuple(dict.fromkeys(name for text in texts for name in _network(text).species))
    courses, networks = courses_in(readings, origin, list(names)), [_network(text, names) for text in texts]
    _check_names(courses, networks, [*fix, *free])
    return _result(_ranked(courses, networks, fix, free))


def _check_names(courses: Courses, networks: list[Network], names: Collection[str]) -> None:
    constants = [f"k{number + 1}" for number in range(max(len(own.steps) for own in networks))]
    of_runs = [courses.start_name(run, name) for run in range(len(courses.labels)) for name in courses.species]
    known = list(dict.fromkeys([*constants, *(f"{name}_0" for name in courses.species), *of_runs]))
    for name in set(names) - set(known):
        raise unknown("parameter", name, known[:40])


def _ranked(courses: Courses, networks: list[Network], fix: Values, free: Collection[str]) -> list[Outcome]:
    """The fit of each, best first. All have the same weights, which come from the scatter about the best."""
    given = courses.readings.sd
    for _ in range(_MOST_WEIGHINGS):
        outcomes = sorted((best_fit(courses, network, fix, free) for network in networks), key=_aicc)
        if not (better := reweighed(outcomes[0], given)):
            break
        courses = better
    return outcomes


def _aicc(outcome: Outcome) -> float:
    """Akaike's criterion, corrected for few readings. Residuals within the solver's error all count the same."""
    count, unknowns = len(outcome.solution.residuals), len(outcome.solution.free) + 1
    fit = count * math.log(outcome.solution.squares / count + (1e-5 * outcome.search.size) ** 2)
    return fit + 2 * unknowns + 2 * unknowns * (unknowns + 1) / max(count - unknowns - 1, 0.5)


def _twins(outcome: Outcome, known: Collection[str]) -> list[dict[str, float]]:
    """Quite other values, at other minima, that fit as well."""
    solution, seen, twins = outcome.solution, [outcome.position], []
    shares = np.array([*outcome.errors.values()]) / np.exp(outcome.position)
    reach = np.where([name in known for name in solution.free], np.inf, np.maximum(2 * shares, 0.1))
    for *position, ratio in outcome.minima[np.argsort(outcome.minima[:, -1])][1:]:
        apart = abs(np.subtract(position, seen)) > reach
        if apart.any(axis=1).all() and ratio * solution.squares <= checks.allowed_squares(solution):
            twins.append({name: math.exp(position[i]) for i, name in enumerate(solution.free) if apart[0, i]})
            seen.append(np.array(position))
    return twins


def _next(outcome: Outcome, focus: list[str], any_species: bool) -> tuple[float, dict[str, str], list[float]]:
    """The time, the species and run, and the share that would be left of each error in `focus`."""
    search, root = outcome.search, outcome.root
    courses, free = search.courses, search.free
    choices = np.arange(len(courses.species)) if any_species else np.unique(courses.of)
    first, last = courses.time[courses.time > 0].min() / 5, 3 * courses.time.max()
    times = rounded(first * (last / first) ** (np.arange(40) / 39))
    weights = np.full(len(courses.species), courses.readings.weights.min())
    weights[courses.of] = courses.readings.weights  # that of its last reading
    ahead = (search.simulate(search.expanded(outcome.position), times, 1e-4) * weights)[..., choices]
    leverage = (ahead[1:] - ahead[0]).reshape(len(free), -1).T / NUDGE @ root
    pick, kept = checks.most_telling(leverage, root[[free.index(name) for name in focus]])
    run, moment, choice = np.unravel_index(pick, ahead.shape[1:])
    return float(times[moment]), {"species": courses.species[choices[choice]], "run": courses.labels[run]}, kept


def _notes(outcomes: list[Outcome], ranking: list[dict[str, Any]]) -> list[str]:
    courses, notes = outcomes[0].search.courses, []
    if len(courses.labels) > 1:
        notes.append(f"{len(courses.labels)} runs share the constants: {', '.join(courses.labels)}.")
    if (sd := courses.readings.sd).max() > 0:
        each = (f"{courses.species[own]} {np.median(sd[courses.of == own]):.2g}" for own in np.unique(courses.of))
        notes.append(f"Each species weighs by its precision, unless --weights is equal: sd of {', '.join(each)}.")
    notes.append(f"Sum of squares {outcomes[0].solution.squares:.6g}. A species with no start below starts at 0.")
    if len(ranking) > 1:
        notes.append("Networks, best first, with AICc above the best (under 6 is close) and the sum of squares:")
        notes += ["  {delta_aicc:7.1f}  {sum_of_squares:<10.5g}  {reactions}".format_map(own) for own in ranking]
    return notes


def _result(outcomes: list[Outcome]) -> Fit:
    search, solution, best, jacobian, _, root, errors, doubts = outcome = outcomes[0]
    courses, readings, free, left = search.courses, search.courses.readings, solution.free, solution.residuals
    meanings = search.steps | {n: "at the start" for n in search.start_names if n in free or solution.values[n]}
    estimates = {n: Estimate(solution.values[n], errors.get(n, 0.0), meaning) for n, meaning in meanings.items()}
    ranking: list[dict[str, Any]] = [
        {
            "reactions": "; ".join(own.search.network.steps),
            "sum_of_squares": own.solution.squares,
            "delta_aicc": _aicc(own) - _aicc(outcome),
        }
        for own in outcomes
    ]

    undetermined = [name for name in free if is_vague(_CONSTANT, estimates[name])]
    warnings = [*doubts, *(not_determined(name, estimates[name]) for name in undetermined)]
    for twin in _twins(outcome, undetermined):
        undetermined += [name for name in twin if name not in undetermined]
        warnings.append(f"other values fit as well: {', '.join(f'{n} = {v:.3g}' for n, v in twin.items())}")
    if (wild := checks.outlier(search.weighted_y, solution, jacobian @ root)) is not None:
        warnings.append(far_off(readings, wild))
    if len(ranking) > 1 and ranking[1]["delta_aicc"] < _CLOSE:
        warnings.append(f"the readings do not rule out the network {shown(ranking[1]['reactions'], 200)}")
    order, course = np.lexsort((courses.time, courses.of, courses.run)), courses.run * len(courses.species) + courses.of
    series = np.split(left[order], np.flatnonzero(np.diff(course[order])) + 1)
    found = None if checks.is_exact(search.weighted_y, solution) else checks.trend(series, solution, errors)
    found = found and found._replace(remedy="try a rival network, and check the starting concentrations")
    constants = [name for name in free if name in search.steps] or free
    focus = [name for name in constants if name not in undetermined] or constants
    matters, said = weighed(found, dict.fromkeys(focus, _CONSTANT), estimates)

    notes, start = (*readings.notes, *_notes(outcomes, ranking)), courses.origin

    # A species that is not yet measured is worth the trouble only where it would settle something.
    moment, subject, kept = _next(outcome, constants, any_species=bool(undetermined))

    def predict(x: ArrayLike) -> Floats:
        """Of shape (runs, times, species), in the order of `details`."""
        moments, places = np.unique(np.asarray(x, float) - start, return_inverse=True)
        return np.asarray(search.simulate(best[None], moments)[0][:, places.ravel()])

    def draw(title: str) -> Any:
        from chemlab_gym.fitting.picture import draw_courses  # Matplotlib is slow to import

        grid = np.linspace(start, readings.x.max(), 400)
        return draw_courses(courses, grid, predict(grid), left / readings.weights, title)

    expected = {name: errors[name] * share for name, share in zip(constants, kept, strict=True)}
    steps = {"steps": search.steps, "species": courses.species, "runs": courses.labels}
    return Fit(
        equation="; ".join(search.network.steps),
        estimates=estimates,
        fixed=tuple(name for name in estimates if name not in free),
        fits=not matters,
        misfit=found,
        undetermined=tuple(undetermined),
        warnings=(*said, *warnings) if matters else tuple(warnings),
        notes=notes if matters else (*notes, *said),
        next_measurement=checks.NextMeasurement(start + moment, expected),
        next_subject=("{species} in run {run} at " if len(courses.labels) > 1 else "{species} at ").format_map(subject),
        residual_sd=search.scatter(solution),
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
    TIME_WORDS,
    "value values conc concentration amount measurement mean",
    fit_network,
    (
        Option("reactions", 'the steps, as in "A -> B; B <=> C"; repeat it to rank rivals', "STEPS", str, True),
        Option("species", "the column of a species, where its header differs; repeatable", "NAME=COL", str, True),
        ORIGIN,
    ),
    species_in=species_in,
)
