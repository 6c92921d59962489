"""What inference needs of a family: hidden values, predictions and likelihoods.

A particle is a column, so that these loops vectorise.
"""

import math
from typing import Any

from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.shifts import ABSENT, HIGH, LEAST, LOW, MIDDLE, MOST, REACH
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import build, load, store
from chemlab_gym.engine.jit.pointers import Column, Row, Table, per_family
from chemlab_gym.engine.scales import Scale, Scales, field_at, value_at

_LEAST_SD = 1e-7  # of the reading's range; a noiseless reading has no likelihood to speak of

# The rows of a curve, which has a column for each number read.
MEAN, SD, VALUE, OPERATION = range(4)


def fill_hidden(model: Model, positions: Any, given: Any, hidden: Any) -> None:
    _fill_hidden(model, model.limits, positions, given, hidden)


@per_family
def _fill_hidden(chem: Chemistry, limits: Table, positions: Table, numbers: Row, hidden: Table) -> None:
    given, spans = load(chem.Given, numbers), _spans(chem, limits)
    for p in range(hidden.shape[1]):
        store(hidden.T, _as_hidden(chem, spans, column_of(chem.Draws, positions, p), given), p)


def hidden_of(chem: Chemistry, limits: Any, position: Any, given: Any) -> Any:
    return _as_hidden(chem, _spans(chem, limits), position, given)


def _spans(chem: Chemistry, limits: Any) -> Any:
    return (
        load(chem.Draws, limits, MIDDLE),
        load(chem.Draws, limits, REACH),
        load(chem.Draws, limits, LOW),
        load(chem.Draws, limits, HIGH),
    )


def _as_hidden(chem: Chemistry, spans: Any, position: Any, given: Any) -> Any:
    draws = build(chem.Draws, _drawn, (chem.draws, spans, position))
    return chem.masked(load(chem.Hidden, chem.to_hidden(draws, given)))


def _drawn(field: int, scales: Scales, spans: Any, position: Any) -> float:
    """Only the axis is the family's own, and known while compiling."""
    middle, reach, low, high = spans
    scale = Scale(scales[field].axis, middle[field], reach[field], 0.0, low[field], high[field], 0.0, False)
    return value_at(scale, position[field])


def column_of(record: Any, columns: Any, p: int) -> Any:
    return build(record, _entry, (columns, p))


def _entry(field: int, columns: Any, p: int) -> float:
    value: float = columns[field, p]
    return value


def admits(model: Model, position: Any, given: Any) -> bool:
    return _admits(model, model.limits, position, given)


@per_family
def _admits(chem: Chemistry, limits: Table, position: Column, numbers: Row) -> bool:
    given = load(chem.Given, numbers)
    hidden, is_outside = hidden_of(chem, limits, position, given), False
    for field in range(len(chem.hidden)):
        is_outside |= _is_outside(limits, field, hidden[field])
    return not is_outside and bool(chem.admits(hidden, given))


def _is_outside(limits: Any, field: int, value: float) -> bool:
    return bool((value < limits[LEAST, field] or value > limits[MOST, field]) and value != limits[ABSENT, field])


@per_family
def is_present(chem: Chemistry, draw: int, position: Column) -> bool:
    """Whether the structure at this position has the draw."""
    return bool(chem.present(draw, build(chem.Draws, field_at, (chem.draws, position))))


def noise_of(chem: Chemistry, hidden: Any, given: Any, setting: Any, mean: float) -> float:
    sd: float = chem.noise_sd(hidden, given, setting, mean)
    least: float = _LEAST_SD * chem.readings[chem.operation(setting)].reach
    return least if sd < least else sd


@per_family
def sum_log_likelihoods(
    chem: Chemistry,
    limits: Table,
    hidden: Table,
    benches: Table,
    means: Table,
    numbers: Row,
    readings: Table,
    first: int,
    total: Row,
) -> None:
    """For each particle, over the readings from `first` on. From 0, it rules out what the prior does."""
    given = load(chem.Given, numbers)
    for p in range(len(total)):
        own = column_of(chem.Hidden, hidden, p)
        total[p] = 0.0 if first > 0 or chem.admits(own, given) else -math.inf
        store(benches.T, chem.start(own, given), p)
    for field in range(0 if first else len(hidden)):
        for p in range(0 if math.isnan(limits[LEAST, field]) else len(total)):
            total[p] = -math.inf if _is_outside(limits, field, hidden[field, p]) else total[p]
    for row in range(len(readings)):
        setting, results = load(chem.Setting, readings, row), load(chem.Results, readings, row, len(chem.settings))
        for p in range(len(total)):
            own, bench = column_of(chem.Hidden, hidden, p), column_of(chem.Bench, benches, p)
            store(benches.T, chem.act(own, given, bench, setting), p)
        if row < first or not chem.channels(setting):
            continue
        # In two loops, since a processor overlaps the turns of a short one far better.
        for p in range(len(total)):
            own, bench = column_of(chem.Hidden, hidden, p), column_of(chem.Bench, benches, p)
            store(means.T, chem.means(own, given, bench, setting), p)
        for channel in range(chem.channels(setting)):
            result, predicted = results[channel], means[channel]
            for p in range(len(total)):
                sd = noise_of(chem, column_of(chem.Hidden, hidden, p), given, setting, predicted[p])
                total[p] += chem.log_density(setting, result, predicted[p], sd)


def replay(model: Model, position: Any, given: Any, readings: Any, curve: Any) -> int:
    """Write the curve of one particle. Gives how many numbers were read."""
    return _replay(model, model.limits, position, given, readings, curve)


@per_family
def _replay(chem: Chemistry, limits: Table, position: Column, numbers: Row, readings: Table, curve: Table) -> int:
    given = load(chem.Given, numbers)
    return write_curve(chem, hidden_of(chem, limits, position, given), given, readings, curve)


def write_curve(chem: Chemistry, hidden: Any, given: Any, readings: Any, curve: Any) -> int:
    count, bench = 0, chem.start(hidden, given)
    for row in range(len(readings)):
        setting = load(chem.Setting, readings, row)
        bench = chem.act(hidden, given, bench, setting)
        means = chem.means(hidden, given, bench, setting)
        for channel in range(chem.channels(setting)):
            curve[MEAN, count] = means[channel]
            curve[SD, count] = noise_of(chem, hidden, given, setting, means[channel])
            curve[VALUE, count] = readings[row, len(chem.settings) + channel]
            curve[OPERATION, count] = chem.operation(setting)
            count += 1
    return count


@per_family
def log_density(chem: Chemistry, operation: float, value: float, mean: float, sd: float) -> float:
    return float(chem.log_density((operation,), value, mean, sd))
