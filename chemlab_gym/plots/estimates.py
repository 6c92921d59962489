"""The numbers behind a picture: error bars that need nothing hidden, a posterior's band, and an answer's curve."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from chemlab_gym.bayes import Posterior, predict, sample_prior
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import record_of
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.widths import overall_error
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import ChemLabError
from chemlab_gym.grades import Grade

BAND = 0.9
EDGES = (1 - BAND) / 2, (1 + BAND) / 2
_PRIOR_DRAWS, _HISTORY_DRAWS, _NEAREST = 512, 32, 5  # a history may take a solver
_BAND_DRAWS = 400
_NEWTON_STEPS, _PROBE = 8, 1e-4


def apparent_noise(family: Family, given: Floats, rows: Floats) -> Floats:
    """The standard deviation of each number read (operations, numbers), as far as that number alone tells.

    The true one may depend on what is hidden. So the noise rule is applied to the number itself, for those draws
    from the prior that would read most like it.
    """
    apparatus, (settings, results) = family.apparatus, np.hsplit(rows, [len(family.settings)])
    noise, known = np.zeros_like(results), family.Given(*given.tolist())
    if not len(rows):
        return noise
    draws = sample_prior(family, given, _PRIOR_DRAWS if apparatus.one_number_a_turn else _HISTORY_DRAWS, seed=0)
    means = predict(family, draws[:, None], given, settings)[0].reshape(len(draws), *results.shape)
    nearest = np.abs(means - results).argpartition(_NEAREST, axis=0)[:_NEAREST]
    samples = {draw: record_of(family.hidden, draws[draw].tolist()) for draw in np.unique(nearest)}
    for row, numbers in enumerate(results.tolist()):
        if (operation := apparatus.operation_in(rows[row])).noise:
            setting = apparatus.own_setting(settings[row].tolist())
            for channel, number in enumerate(numbers[: operation.width]):
                alike = (samples[draw] for draw in nearest[:, row, channel])
                deviations = [abs(_tried(operation.noise.sd, hidden, known, setting, number)) for hidden in alike]
                noise[row, channel] = np.sort(deviations)[_NEAREST // 2]
    return noise


def draws_from(posterior: Posterior, count: int) -> Floats:
    """Equally likely hidden values."""
    shares = np.cumsum(posterior.weights)
    draws: Floats = posterior.samples[np.searchsorted(shares, shares[-1] * (np.arange(count) + 0.5) / count)]
    return draws


def band(posterior: Posterior, given: Floats, settings: Floats) -> Floats:
    """The central interval of the noiseless reading at each setting (2, ...)."""
    means = predict(posterior.family, draws_from(posterior, _BAND_DRAWS), given, settings[..., None, :])[0]
    return np.quantile(means, EDGES, axis=-1)


def stated_sample(grade: Grade) -> Floats | None:
    """The hidden values, if the answer states them all."""
    hidden, answer = grade.family.hidden, grade.answer
    if answer is None or not hidden.declared.keys() <= grade.family.answers.declared.keys():
        return None
    try:
        return np.array(hidden.to_numbers({name: answer[name] for name in hidden.declared if name in answer}, {}))
    except ChemLabError:  # it gives probabilities, or values that no sample could have
        return None


def implied_sample(grade: Grade, given: Floats) -> Floats | None:
    """The hidden values for which the answer would have been right, or None for an invalid answer.

    Fields with the name of a hidden quantity are taken as they are. The others start from the truth and move as
    little as it takes to make the answer accurate, so those that accuracy ignores keep their true values.
    """
    family = grade.family
    if grade.answer is None or family.parts or not (family.hidden.is_plain and family.answers.is_plain):
        return stated_sample(grade)
    answer = family.Answer(*family.answers.to_numbers(grade.answer, {}))
    known, quantities = family.Given(*given.tolist()), list(family.hidden.values())
    start = family.hidden.to_numbers(grade.truth, {})
    free = []
    for column, (name, quantity) in enumerate(family.hidden.items()):
        if name in family.answers:
            start[column] = getattr(answer, name)
        elif not isinstance(quantity, Choice) and quantity.low < quantity.high:
            free.append(column)

    def moved(shifts: list[float]) -> list[float]:
        """By fractions of each quantity's range."""
        hidden = list(start)
        for column, shift in zip(free, shifts, strict=True):
            q = quantities[column]
            if q.axis == "log":
                hidden[column] *= (q.high / q.low) ** shift
            else:
                hidden[column] += shift * (q.high - q.low)
        return hidden

    error = overall_error(family.accuracy, family.hidden)

    def misfit(shifts: list[float]) -> float:
        return _tried(lambda: error(answer, family.Hidden(*moved(shifts)), known) ** 2)

    return np.array(moved(_downhill(misfit, [0.0] * len(free))))


def _downhill(misfit: Callable[[list[float]], float], point: list[float]) -> list[float]:
    """Newton steps along the gradient. A report takes thousands of these, and SciPy's overhead would be most of it."""

    def along(direction: list[float], distance: float) -> list[float]:
        return [at + distance * way for at, way in zip(point, direction, strict=True)]

    here = misfit(point)
    axes = np.eye(len(point)).tolist()
    for _ in range(_NEWTON_STEPS):
        slopes = [(misfit(along(axis, _PROBE)) - misfit(along(axis, -_PROBE))) / (2 * _PROBE) for axis in axes]
        steepness = math.hypot(*slopes)
        if not 1e-3 < steepness < math.inf:
            break
        direction = [slope / steepness for slope in slopes]
        bend = (misfit(along(direction, _PROBE)) + misfit(along(direction, -_PROBE)) - 2 * here) / _PROBE**2
        if not bend > 0 or not (there := misfit(step := along(direction, -steepness / bend))) < here:
            break
        point, here = step, there
    return point


def _tried(function: Callable[..., float], *arguments: Any) -> float:
    """A family's formula at values that it was not written for. Compiled, it would give NaN too."""
    try:
        value = function(*arguments)
    except (ArithmeticError, ValueError):
        return math.nan
    return math.nan if isinstance(value, complex) else value
