"""Fits a network again where its residuals speak against a start, or against weighing all species alike."""

import shlex
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.fitting.checks import NEGLIGIBLE, SIGNIFICANCE, chance_of_gain
from chemlab_gym.fitting.model import Floats, Values
from chemlab_gym.fitting.runs import Courses
from chemlab_gym.fitting.search import MAX_UNKNOWNS, Outcome, Search
from chemlab_gym.fitting.starts import TRACE
from chemlab_gym.reactions import Network

_UNEQUAL = 4.0  # species weigh alike unless the scatter of one is so many times that of another


def best_fit(courses: Courses, network: Network, fix: Values, free: Collection[str]) -> Outcome:
    """A start that the readings contradict is fitted if it was only assumed to be 0, and named if it was stated."""
    outcome = Search(courses, network, fix, free).run()
    (values, _, assumed), names = outcome.search.starts, outcome.search.start_names
    held = (values > 0) | np.reshape([_is_fixed(name, fix) for name in names], values.shape)
    if found := _contradicted(outcome, assumed, fix, free):
        free, option = [*free, *found], shlex.quote(f"{next(iter(found))}=0")
        said = f"the readings speak against a start of 0, so {', '.join(found)} is fitted; --fix {option} holds it"
        outcome = Search(courses, network, fix, free).run()._replace(warnings=(said,))
    for name, value in _contradicted(outcome, held & ~outcome.search.starts.fitted, fix, free).items():
        advice = "if it is not fixed" if _is_fixed(name, fix) else f"with --free {shlex.quote(name)}"
        said = f"the readings speak against {name} = {outcome.solution.values[name]:g}, and give {value:.3g} {advice}"
        outcome = outcome._replace(warnings=(*outcome.warnings, said))
    return outcome


def _is_fixed(start: str, fix: Values) -> bool:
    return start in fix or start.partition("@")[0] in fix


def _contradicted(outcome: Outcome, starts: NDArray[np.bool_], fix: Values, free: Collection[str]) -> dict[str, float]:
    """Those of these starts that clearly move when all are fitted, which is tried if a first reading is far off."""
    search, solution, courses = outcome.search, outcome.solution, outcome.search.courses
    slack, misses = {}, [0.0]
    for run, own in zip(*np.nonzero(starts), strict=True):
        if len(mine := np.flatnonzero((courses.run == run) & (courses.of == own))):
            slack[courses.start_name(run, courses.species[own])] = TRACE * courses.readings.y[mine].max()
            misses.append(abs(solution.residuals[mine[courses.time[mine].argmin()]]))
    is_off = max(misses) > TRACE / 2 * search.weighted_y.max() and max(misses) > 2 * np.median(abs(solution.residuals))
    if not is_off or len(slack) + len(search.free) > min(MAX_UNKNOWNS, len(courses.time) - 2):
        return {}
    # What is fixed for all runs stays so for the others.
    stated = [name for name in search.start_names if _is_fixed(name, fix) and name not in slack]
    rest = {name: solution.values[name] for name in (*stated, *search.steps.keys() & fix)}
    freed = Search(courses, search.network, rest, [*free, *slack]).run()
    if chance_of_gain(solution, freed.solution, len(slack)) >= SIGNIFICANCE / 10:
        return {}
    found = {name: freed.solution.values[name] for name in slack}
    return {n: v for n, v in found.items() if abs(v - solution.values[n]) > max(3 * freed.errors[n], slack[n])}


def reweighed(outcome: Outcome, given: Floats) -> Courses | None:
    """The courses with each species' own scatter where no sd is `given`, unless the present weights will do."""
    from scipy.special import chdtrc

    courses, readings, lacks = outcome.search.courses, outcome.search.courses.readings, np.isnan(given)
    freedom = np.bincount(courses.of, 1 - np.sum((outcome.jacobian @ outcome.root) ** 2, axis=1))
    if readings.weigh_equally or not lacks.any() or np.sum(judged := freedom >= 2.5) < 2:
        return None
    squares, peaks = np.bincount(courses.of, outcome.solution.residuals**2), np.zeros(len(freedom))
    np.maximum.at(peaks, courses.of, abs(outcome.search.weighted_y))
    least = NEGLIGIBLE * np.where(peaks > 0, peaks, peaks.max())  # an exact column would outweigh all else
    scatter = np.maximum(np.sqrt(squares / freedom.clip(1)), least)
    scatter[~judged] = scatter[judged].max()
    if np.isnan(readings.sd).all():
        variances, counts = scatter[judged] ** 2, freedom[judged]
        chance = chdtrc(len(counts) - 1, counts @ np.log(counts @ variances / counts.sum() / variances))  # Bartlett's
        if scatter.max() < _UNEQUAL * scatter.min() or chance > SIGNIFICANCE / 10 or (scatter == least)[judged].all():
            return None
    sd = np.where(lacks, scatter[courses.of] / readings.weights, given)
    is_settled = np.allclose(sd, readings.sd, rtol=0.15, atol=0)
    return None if is_settled else courses._replace(readings=readings._replace(sd=sd))
