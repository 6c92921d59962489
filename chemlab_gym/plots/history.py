"""The charts of a laboratory with several instruments, readings of several numbers, or a bench.

Each kind of reading has a chart: along its series if it has one, and else by operation. So has each visible state.
"""

import math
from collections import defaultdict
from contextlib import suppress
from itertools import cycle, product

import numpy as np
from numpy.typing import ArrayLike

from chemlab_gym.bayes import Posterior, predict
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.instruments import Operation, Reading, Series
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import ChemLabError
from chemlab_gym.grades import Grade
from chemlab_gym.lab import Lab
from chemlab_gym.plots import estimates, style
from chemlab_gym.plots.scales import Ruler, typeset
from chemlab_gym.plots.scene import Curves, Look, Scene, in_units, y_scale

_BAND_DRAWS = 100
_VARIANTS = 40  # of an operation, to draw its series as a smooth curve
_STRIDE = 8  # operations by which a steady axis grows


class History:
    def __init__(self, lab: Lab, given: Floats, rows: Floats, grade: Grade | None, posterior: Posterior | None) -> None:
        self.family, self.rows, self.benches = (family := lab.family), rows, _benches(lab)
        self.operations = [family.apparatus.operation_in(row) for row in rows]
        self.results = rows[:, len(family.settings) :]
        self.markers = dict(zip(family.apparatus.operations, cycle(style.MARKERS)))
        self.lines: dict[str, Floats] = {}  # the model's numbers (..., operations, variants, channels)
        self.variants = self._variants()

        def under(hidden: ArrayLike) -> list[Floats]:
            histories = self.variants.swapaxes(0, 1)
            return [result.swapaxes(-2, -3) for result in predict(family, hidden, given, histories)]

        if grade:
            self.lines["truth"], noise = under(family.hidden.to_numbers(grade.truth, {}))
            self.noise = noise[:, -1]
            if (stated := estimates.stated_sample(grade)) is not None:
                with suppress(ChemLabError):  # a solver may fail on an absurd answer, which then has no curve
                    self.lines["answer"] = under(stated)[0]
        else:
            self.noise = estimates.apparent_noise(family, given, rows)
        if posterior:
            likely = under(estimates.draws_from(posterior, _BAND_DRAWS)[:, None])[0]
            self.lines["band"] = np.quantile(likely, estimates.EDGES, axis=0)

    def scenes(self, turns: int | None) -> list[Scene]:
        """With `turns`, the most that the episode can have, the axes stay put as far as they can."""
        count = max(len(self.rows), 1)
        if turns:
            count = max(min(_STRIDE * math.ceil(count / _STRIDE), turns), count)
        order, kinds = Ruler.counting(count, "operation"), defaultdict(list)
        for operation in self.family.apparatus.operations.values():
            if reading := operation.reading:
                series = self._series(operation)
                kinds[reading.name, reading.quantity, series and (series.name, series.unit)].append(operation)
        steady = turns is not None
        scenes = [self._along(ops, steady) for (*_, series), ops in kinds.items() if series]
        scenes += [self._by_operation(ops, order, steady) for (*_, series), ops in kinds.items() if not series]
        if not steady:
            scenes = [scene for scene in scenes if len(scene.points)] or scenes[:1]
        return scenes + [self._state(name, order, steady) for name in self.family.apparatus.shown]

    def _series(self, operation: Operation) -> Series | None:
        """Away from a bench, one number that depends on one setting is a series of one point."""
        reading, settings = operation.reading, operation.settings
        if reading and isinstance(reading.channels, Series):
            return reading.channels
        if not reading or reading.channels or self.family.apparatus.is_declared or len(settings.ranges) != 1:
            return None
        (name,) = settings.ranges
        return Series(name, settings[name].unit, (1.0,), name)

    def _variants(self) -> Floats:
        """Where a setting stretches a series, smaller values of it fill in the curve."""
        settings = self.family.settings
        stretched = [(series := self._series(operation)) and series.times for operation in self.operations]
        variants = np.repeat(self.rows[:, None, : len(settings)], _VARIANTS if any(stretched) else 1, axis=1)
        for row, name in enumerate(stretched):
            if name and not self.family.apparatus.state:  # on a bench, it would change all that follows
                column = list(settings).index(name)
                low, own = settings[name].low, self.rows[row, column]
                on_log = settings[name].axis == "log"
                values = (
                    np.geomspace(max(low, own / 300), own, _VARIANTS) if on_log else np.linspace(low, own, _VARIANTS)
                )
                variants[row, :-1, column] = values[:-1]
        return variants

    def _marks(self, row: int, places: Floats) -> Floats:
        reading = _reading(self.operations[row])
        results, noise = self.results[row, : reading.width], np.nan_to_num(self.noise[row, : reading.width])
        return np.column_stack([places, *(in_units(reading.quantity, results + side * noise) for side in (0, -1, 1))])

    def _along(self, operations: list[Operation], steady: bool) -> Scene:
        """Readings that differ only in how far the series reaches lie on one curve, and share a colour."""
        marks, looks, numbered = [np.empty((0, 4))], list[Look](), {}
        courses: defaultdict[object, list[Curves]] = defaultdict(list)
        for row, operation in enumerate(self.operations):
            if operation in operations and (series := self._series(operation)):
                column = list(self.family.settings).index(series.times) if series.times else None
                settings = self.variants[row, -1:] if column is None else self.variants[row]
                places = np.array([series.at(self.family.apparatus.own_setting(one)) for one in settings.tolist()])
                others = tuple(x for n, x in enumerate(self.variants[row, -1].tolist()) if n != column)
                alike = courses[conditions := row if self.family.apparatus.is_declared else others]
                colour = style.MANY[list(courses).index(conditions) % len(style.MANY)]
                marks.append(self._marks(row, places[-1]))
                looks += [Look(colour, self.markers[operation.name], operation.name)] * len(series.points)
                numbered[len(looks) - 1] = row
                alike.append(self._course(row, looks[-1], places, marks[-1][:, 1]))
        points, curves = np.concatenate(marks), [curve for alike in courses.values() for curve in _distinct(alike)]
        used = [op.name for op in operations if steady or op in self.operations]
        key = [Look(style.MUTED, self.markers[name], name if self.family.apparatus.has_choice else "") for name in used]
        x = self._series_axis(operations, None if steady else points[:, 0])
        return Scene(x, _heights(operations[0], points, curves, steady), points, looks, key, curves, numbered)

    def _course(self, row: int, look: Look, places: Floats, read: Floats) -> Curves:
        """A smooth curve if a number depends on its place alone, and else straight lines between the true points."""
        if not self.lines:
            return Curves(look, places[-1], link=read)
        quantity, last = _reading(self.operations[row]).quantity, int(places[-1].argmax())
        lines = {name: lines[..., row, -len(places) :, : len(read)] for name, lines in self.lines.items()}
        sample = next(iter(lines.values())).reshape(-1, *places.shape)[0]
        filled = places[-1] >= places[0, last]
        misfit = np.interp(places[-1], places[:, last], sample[:, last]) - sample[-1]
        chosen = np.zeros(places.shape, bool)
        chosen[-1] = True
        if np.abs(misfit[filled]).max(initial=0) <= 0.05 * np.ptp(sample):
            chosen[:, last] = True
        series = self._series(self.operations[row])
        order = slice(None) if series and series.place else places[chosen].argsort()  # a sweep may turn back
        drawn = {name: in_units(quantity, values[..., chosen][..., order]) for name, values in lines.items()}
        return Curves(look, places[chosen][order], **drawn)

    def _series_axis(self, operations: list[Operation], read: Floats | None) -> Ruler:
        """Over all that could be read, or else over what was."""
        ends, on_log = list[float](), True
        for operation in operations:
            series = self._series(operation)
            assert series is not None
            stretch = operation.settings[series.times] if series.times else None
            for corner in product(*((quantity.low, quantity.high) for quantity in operation.settings.values())):
                ends += series.at(operation.Setting(*corner))
            on_log &= stretch is not None and stretch.axis == "log"
        assert series is not None
        low, high = (float(read.min()), float(read.max())) if read is not None and len(read) else (min(ends), max(ends))
        stem = series.name.removesuffix(f"_{series.unit}").replace("_", " ")
        if on_log and 0 < 40 * low < high:
            return Ruler("log", low, high, stem, typeset(series.unit)).with_margins()
        low = 0 if 0 < 3 * low < high or on_log else low
        return Ruler("linear", low, high if high > low else low + 1, stem, typeset(series.unit)).with_margins()

    def _by_operation(self, operations: list[Operation], order: Ruler, steady: bool) -> Scene:
        """Peaks are bars, side by side. On a bench they follow one mixture, so they are points."""
        quantity, on_bench = _reading(operations[0]).quantity, self.family.apparatus.is_declared
        channels = {op: _peaks(op) for op in operations}
        names = list(dict.fromkeys(name for peaks in channels.values() for name in peaks))
        width = 0 if on_bench else 0.84 / max(len(names), 2)
        key = [
            Look(style.MANY[n % len(style.MANY)], style.MARKERS[n % len(style.MARKERS)] if on_bench else "s", name)
            for n, name in enumerate(names)
        ]
        marks, looks, cells = [np.empty((0, 4))], [], []
        for row, operation in enumerate(self.operations):
            if operation in operations:
                columns = np.array([names.index(name) for name in channels[operation]])
                marks.append(self._marks(row, row + width * (columns - (len(names) - 1) / 2)))
                looks += [key[column] for column in columns]
                cells += [(row, channel) for channel in range(len(columns))]
        points, (rows, columns) = np.concatenate(marks), np.array(cells, int).reshape(-1, 2).T
        reach = 0.5 * width or min(0.02 * len(order.options), 0.4)
        grid = (points[:, :1] + [-reach, reach, np.nan]).ravel()  # a short level line for each number
        levels = {n: in_units(quantity, v[..., rows, -1, columns]).repeat(3, axis=-1) for n, v in self.lines.items()}
        curves = [Curves(Look(style.INK, "", ""), grid, **levels)]
        return Scene(order, _heights(operations[0], points, curves, steady), points, looks, key, curves, bars=width)

    def _state(self, name: str, order: Ruler, steady: bool) -> Scene:
        apparatus = self.family.apparatus
        quantity = apparatus.shown[name].but(domain="any")
        kinds = {operation: Look(style.INK, marker, operation) for operation, marker in self.markers.items()}
        places, values = (
            np.arange(len(self.rows), dtype=float),
            np.array([quantity.to_number(name, bench[name]) for bench in self.benches]),
        )
        y = y_scale(quantity, values, None if steady else values, steady)
        y = Ruler.of(quantity) if quantity.axis == "choice" else y.between(-0.08, 1.08)
        looks, link = [kinds[op.name] for op in self.operations], Curves(Look(style.MUTED, "", ""), places, link=values)
        key = list(kinds.values()) if name == next(iter(apparatus.shown)) else []
        return Scene(order, y, np.column_stack([places, *[values] * 3]), looks, key, [link], is_state=True)


def _benches(lab: Lab) -> list[Values]:
    """What the bench showed after each operation. That depends on nothing hidden, so any sample gives the same."""
    family, given, benches = lab.family, lab.given, []
    if family.apparatus.shown:
        twin = Lab(family, 0, given={name: given[name] for name in family.given}, budget=lab.budget)
        for reading in lab.readings:
            twin.measure(**family.apparatus.without_result(reading))
            benches.append(twin.bench)
    return benches


def _reading(operation: Operation) -> Reading:
    assert operation.reading is not None
    return operation.reading


def _distinct(alike: list[Curves]) -> list[Curves]:
    """Without the smooth curves that a longer one covers."""
    kept: list[Curves] = []
    for curve in sorted(alike, key=lambda curve: -curve.grid.max()):
        if len(curve.grid) < _VARIANTS or curve.link is not None or not kept or curve.grid[0] < kept[-1].grid[0]:
            kept.append(curve)
    return kept


def _heights(operation: Operation, points: Floats, curves: list[Curves], steady: bool) -> Ruler:
    lines = [line.ravel() for curve in curves for line in (curve.truth, curve.band) if line is not None]
    drawn = None if steady else np.concatenate([points[:, 1:].ravel(), *lines])
    return y_scale(_reading(operation).quantity, points[:, 1], drawn, steady)


def _peaks(operation: Operation) -> tuple[str, ...]:
    channels = _reading(operation).channels
    return channels if channels and not isinstance(channels, Series) else (operation.name,)
