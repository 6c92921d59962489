"""Design credit, and the follow-up that earns all of it."""

from typing import Any

from chemlab_gym.engine.compiled import Chemistry, interleaved
from chemlab_gym.engine.jit.intrinsics import LANES, SIDE_BY_SIDE, bits_of, build, from_bits, lanes, load, square, store
from chemlab_gym.engine.scales import CHOICE, LOG, RECIPROCAL, Scales, field_at
from chemlab_gym.scoring import clip, per_noise

_RIDGE, _NOTHING = 1e-10, 1e-100  # keep the information invertible when a quantity went unmeasured
_DIFFERENCE = 1e-6
_REFINEMENTS = 7


def no_leverage(chem: Chemistry, answer: Any, hidden: Any, given: Any, readings: Any) -> float:
    return 1.0


def any_follow_up(chem: Chemistry, hidden: Any, given: Any, readings: Any) -> Any:
    return build(chem.Setting, _lowest, (chem.settings,))


def follow_up_of(chem: Chemistry, answer: Any) -> Any:
    return build(chem.Setting, _proposed, (chem.settings, chem.follow_ups, answer))


def leverage_credit(chem: Chemistry, answer: Any, hidden: Any, given: Any, readings: Any) -> float:
    if not _enough_settings(chem, readings):
        return 0.0
    follow_up = follow_up_of(chem, answer)
    example = chem.sensitivity(chem, hidden, given, follow_up)
    covariance = square(example)
    _fill_covariance(chem, covariance, lanes(example), hidden, given, readings)
    gain = chem.gain(chem, covariance, hidden, given, follow_up)
    best: float = chem.search(chem, covariance, hidden, given)[0]
    return 1.0 if gain >= best else (gain / best) ** chem.power


def most_leverage(chem: Chemistry, hidden: Any, given: Any, readings: Any) -> Any:
    example = chem.sensitivity(chem, hidden, given, any_follow_up(chem, hidden, given, readings))
    covariance = square(example)
    _fill_covariance(chem, covariance, lanes(example), hidden, given, readings)
    return chem.search(chem, covariance, hidden, given)[1]


def _lowest(field: int, scales: Scales) -> float:
    return scales[field].low


def _proposed(field: int, scales: Scales, follow_ups: tuple[int, ...], answer: Any) -> float:
    value: float = answer[follow_ups[field]] if follow_ups[field] >= 0 else scales[field].low
    return value


def _enough_settings(chem: Chemistry, readings: Any) -> bool:
    different = 0
    for row in range(len(readings)):
        setting, earlier = load(chem.Setting, readings, row), row - 1
        while earlier >= 0 and load(chem.Setting, readings, earlier) != setting:
            earlier -= 1
        different += earlier < 0
        if different >= chem.readings_needed:
            return True
    return False


def _fill_covariance(chem: Chemistry, matrix: Any, x: Any, hidden: Any, given: Any, readings: Any) -> None:
    """Sum the information of the prior and the readings, then invert it in place by Gauss-Jordan elimination.

    Nuisance quantities are eliminated first and then left alone. Their block ends as their own covariance, the
    wanted block as the covariance of the wanted quantities, and the block between as minus the regression on them.
    """
    size, wanted = len(matrix), len(matrix) - chem.nuisance
    for i in range(size):
        for j in range(size):
            matrix[i, j] = i == j and (size == 1 or chem.heeds_prior)
    if size == 1:  # the information is then one factor of every gain
        return
    settings = lanes(chem.settings)
    for first in range(0, len(readings), LANES):
        last = min(LANES, len(readings) - first) - 1
        for lane in range((last | 7) + 1):  # whole vectors: a remainder is slow
            store(settings, load(chem.Setting, readings, first + min(lane, last)), lane)
        for lane in range((last | 7) + 1):
            store(x, chem.sensitivity(chem, hidden, given, load(chem.Setting, settings, lane)), lane)
        for lane in range(last + 1):
            for i in range(size):
                for j in range(size):
                    matrix[i, j] += x[lane, i] * x[lane, j]
    for i in range(size):
        matrix[i, i] += _RIDGE * matrix[i, i] + _NOTHING
    for pivot in range(wanted, size):
        _eliminate(matrix, pivot, size)
    for pivot in range(wanted):
        _eliminate(matrix, pivot, wanted)


def _eliminate(matrix: Any, pivot: int, size: int) -> None:
    inverse, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
    for j in range(size):
        matrix[pivot, j] *= inverse
    for i in range(size):
        if i != pivot:
            factor, matrix[i, pivot] = matrix[i, pivot], 0.0
            for j in range(size):
                matrix[i, j] -= factor * matrix[pivot, j]


def plain_gain(chem: Chemistry, covariance: Any, hidden: Any, given: Any, setting: Any) -> float:
    """The gain with no nuisance quantities. It stands apart because the general form does not always vectorise."""
    x = chem.sensitivity(chem, hidden, given, setting)
    gain = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            gain += x[i] * covariance[i, j] * x[j]
    return abs(gain)


def gain_beside_nuisance(chem: Chemistry, covariance: Any, hidden: Any, given: Any, setting: Any) -> float:
    x = chem.sensitivity(chem, hidden, given, setting)
    wanted, gain, blur = len(x) - chem.nuisance, 0.0, 0.0
    for i in range(wanted):
        for j in range(wanted):
            gain += _distinct(covariance, x, i, wanted) * covariance[i, j] * _distinct(covariance, x, j, wanted)
    for i in range(wanted, len(x)):
        for j in range(wanted, len(x)):
            blur += x[i] * covariance[i, j] * x[j]
    return abs(gain) / (1 + abs(blur))


def _distinct(covariance: Any, x: Any, i: int, wanted: int) -> float:
    """The part of a sensitivity that the nuisance quantities cannot mimic."""
    rest: float = x[i]
    for j in range(wanted, len(x)):
        rest += covariance[i, j] * x[j]
    return rest


def declared_sensitivity(chem: Chemistry, hidden: Any, given: Any, setting: Any) -> Any:
    return chem.declared_sensitivity(hidden, given, setting)


def numerical_sensitivity(chem: Chemistry, hidden: Any, given: Any, setting: Any) -> Any:
    mean = chem.model(hidden, given, setting)
    sd = chem.noise_sd(hidden, given, setting, mean)
    return build(chem.Hidden, _partial, (chem, hidden, given, setting, mean, per_noise(sd)))


def _partial(field: int, chem: Chemistry, hidden: Any, given: Any, setting: Any, mean: float, weight: float) -> float:
    axis, value = chem.hidden[field].axis, hidden[field]
    if axis == CHOICE:
        return 0.0
    step = _DIFFERENCE * chem.spreads[field] * (value if axis == LOG else value * value if axis == RECIPROCAL else 1.0)
    moved: float = chem.model(build(chem.Hidden, _moved, (hidden, field, step)), given, setting)
    return (moved - mean) * weight / _DIFFERENCE


def _moved(field: int, values: Any, which: int, step: float) -> float:
    value: float = values[field]
    return value + step if field == which else value


@interleaved
def _most_gain(chem: Chemistry, covariance: Any, hidden: Any, given: Any) -> float:
    """It vectorises if gains are compared by their bits. The last candidate fills up the last vectors."""
    most, last = 0, chem.candidates - 1
    for number in range(chem.candidates if last < 8 else (last | (8 * SIDE_BY_SIDE - 1)) + 1):
        setting = _candidate(chem, hidden, given, number if number < last else last)
        bits = bits_of(chem.gain(chem, covariance, hidden, given, setting))
        most = bits if bits > most else most
    gain: float = from_bits(most)
    return gain


def search_candidates(chem: Chemistry, covariance: Any, hidden: Any, given: Any) -> tuple[float, Any]:
    """Two passes, because the grader needs only the first."""
    best, winner = _most_gain(chem, covariance, hidden, given), 0
    for number in range(chem.candidates):
        if chem.gain(chem, covariance, hidden, given, _candidate(chem, hidden, given, number)) >= best:
            winner = number
    return best, _candidate(chem, hidden, given, winner)


def _candidate(chem: Chemistry, hidden: Any, given: Any, number: int) -> Any:
    setting = chem.candidate(hidden, given, number)
    return build(chem.Setting, _within_limits, (chem.settings, load(chem.Setting, setting)))


def _within_limits(field: int, scales: Scales, setting: Any) -> float:
    return clip(setting[field], scales[field].low, scales[field].high)


def search_limits(chem: Chemistry, covariance: Any, hidden: Any, given: Any) -> tuple[float, Any]:
    """A grid over the settings that the answer proposes, then steps of halving size about its best point."""
    best, where = -1.0, build(chem.Setting, _grid_position, (chem.follow_ups, chem.grid_points, 0))
    settings = len(chem.settings)
    for trial in range(chem.candidates + 2 * settings * _REFINEMENTS):
        if trial < chem.candidates:
            position = build(chem.Setting, _grid_position, (chem.follow_ups, chem.grid_points, trial))
        else:
            halvings, move = divmod(trial - chem.candidates, 2 * settings)
            if chem.follow_ups[move // 2] < 0:
                continue
            step = (1 if move % 2 else -1) / ((chem.grid_points - 1) << halvings)
            position = build(chem.Setting, _moved, (where, move // 2, step))
        gain = chem.gain(chem, covariance, hidden, given, build(chem.Setting, field_at, (chem.settings, position)))
        if not gain <= best:  # NaN wins, so that the grader sees it
            best, where = gain, position
    return best, build(chem.Setting, field_at, (chem.settings, where))


def _grid_position(field: int, follow_ups: tuple[int, ...], points: int, number: int) -> float:
    if follow_ups[field] < 0:
        return -1.0
    for earlier in range(field):
        if follow_ups[earlier] >= 0:
            number //= points
    return 2 * (number % points) / (points - 1) - 1
