"""What the picture of an episode holds, worked out from the family's declaration. Nothing here draws.

The hidden values arrive only inside a `Grade`, so a scene without one cannot show them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, to_hex

from chemlab_gym.bayes import Posterior, predict
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import unknown
from chemlab_gym.grades import Grade
from chemlab_gym.plots import estimates, style
from chemlab_gym.plots.scales import Ruler

MOST_CURVES, MOST_NUMBERED = 8, 24
SHADES = ListedColormap(colormaps["viridis"](np.linspace(0.05, 0.72, 64)))  # its yellow end is too pale for points
SHADE_COLOURS = [to_hex(colour) for colour in SHADES(range(SHADES.N))]
_TIME_UNITS = ("ms", "s", "min", "h", "d")


class Look(NamedTuple):
    colour: str
    marker: str
    name: str  # the options chosen, for the legend


class Number(NamedTuple):
    """A label that gives the order of one reading, or of several that lie close together."""

    x: float
    y: float
    text: str
    side: int  # 1 for right of the point, and -1 for left
    rise: int


class Curves(NamedTuple):
    """For one value of the settings that are not on the x axis."""

    look: Look
    truth: Floats | None
    answer: Floats | None
    band: Floats | None  # (2, points)


@dataclass(frozen=True)
class Roles:
    """Which setting is the x axis, which is told by colour, and which by marker."""

    family: Family
    across: str
    shade: str | None
    choices: tuple[str, ...]

    def column(self, name: str) -> int:
        return list(self.family.settings).index(name)

    def looks(self, settings: Floats) -> list[Look]:
        fields, kinds, names = self.family.settings, np.zeros(len(settings), int), []
        for name in self.choices:
            chosen = settings[:, self.column(name)].astype(int)
            kinds = kinds * int(fields[name].high + 1) + chosen
            names.append([str(fields[name].to_value(number)) for number in chosen])
        colours = [style.SERIES[kind % len(style.SERIES)] for kind in kinds]
        if self.shade:
            depths = Ruler.of(fields[self.shade]).fraction(settings[:, self.column(self.shade)])
            colours = [SHADE_COLOURS[min(max(int(depth * SHADES.N), 0), SHADES.N - 1)] for depth in depths.tolist()]
        return [
            Look(colour, style.MARKERS[kind % len(style.MARKERS)], ", ".join(options))
            for colour, kind, *options in zip(colours, kinds, *names, strict=True)
        ]


@dataclass(frozen=True)
class Scene:
    roles: Roles
    x: Ruler
    y: Ruler
    points: Floats  # (readings, 4): x, y, and the ends of a bar of one standard deviation
    looks: list[Look]
    grid: Floats  # the x of every curve
    curves: list[Curves]
    follow_ups: dict[str, float]  # the x of the answer's proposal for a next reading, and of the best one

    def numbers(self) -> list[Number]:
        if len(self.points) > MOST_NUMBERED:
            return []
        places = np.column_stack([self.x.fraction(self.points[:, 0]), self.y.fraction(self.points[:, 1])]).tolist()
        groups: list[list[int]] = []
        for reading, (x, y) in enumerate(places):
            near = [g for g in groups if any(abs(x - places[i][0]) < 0.04 and abs(y - places[i][1]) < 0.07 for i in g)]
            groups = [*(g for g in groups if g not in near), sorted([reading, *(i for g in near for i in g)])]
        return [self._number(group, places) for group in groups]

    def _number(self, group: list[int], places: list[list[float]]) -> Number:
        """A label goes where the curve does not, and stays within the axes."""
        text, (x, y) = _runs(group), places[group[0]]
        height, slope = self._curve_at(group[0]) or (y, 0)
        fits_right = x < 0.99 - 0.018 * len(text)
        if len(group) == 1 and y < height - 0.015:
            side, rise = 1 if fits_right and (slope > -0.5 or x < 0.1) else -1, -1
        else:
            side = 1 if fits_right else -1
            rise = 1 if side * slope < 0.3 else -1
        heights = [places[reading][1] for reading in group]
        rise = -1 if max(heights) > 0.94 else 1 if min(heights) < 0.1 else rise
        at, up = self.points[max(group, key=lambda i: rise * places[i][1] + side * places[i][0]), :2].tolist()
        return Number(at, up, text, side, rise)

    def _curve_at(self, reading: int) -> tuple[float, float] | None:
        """The height and the slope of a reading's curve, as it is drawn."""
        x, look = self.points[reading, 0], self.looks[reading]
        _, truth, _, band = next((curves for curves in self.curves if curves.look == look), self.curves[0])
        line = truth if band is None else band.mean(axis=0)
        if line is None or self.x.kind == "choice":
            return None
        after = min(int(np.abs(self.grid - x).argmin()) + 1, len(line) - 1)
        here, there = self.y.fraction(line[after - 1 : after + 1]).tolist()
        return here, (there - here) * len(line)


@cache
def roles_of(family: Family, across: str | None = None) -> Roles:
    settings = family.settings
    if across is not None and across not in settings:
        raise unknown("setting", across, settings)
    choices = [name for name, q in settings.items() if isinstance(q, Choice)]
    continuous = [name for name, q in settings.items() if name not in choices and q.low < q.high]

    def claim(name: str) -> tuple[bool, ...]:
        tabulated = family.table is not None and family.table.setting == name
        return tabulated, settings[name].irreversible, settings[name].unit in _TIME_UNITS

    across = across or max(continuous or choices or settings, key=claim)
    shade = next((name for name in continuous if name != across), None)
    return Roles(family, across, shade, tuple(name for name in choices if name != across))


def scene_of(
    roles: Roles,
    given: Values,
    readings: Sequence[Values],
    grade: Grade | None = None,
    posterior: Posterior | None = None,
    *,
    points: int = 400,
    steady: bool = False,
) -> Scene:
    """A `steady` scene keeps the declared y axis where it can, as the frames of a video should."""
    family, across = roles.family, roles.column(roles.across)
    known = np.array([q.to_number(name, given[name]) for name, q in family.given.items()])
    settings = np.array([[q.to_number(name, row[name]) for name, q in family.settings.items()] for row in readings])
    settings = settings.reshape(len(readings), len(family.settings))
    results = np.array([family.apparatus.to_row(row)[-1] for row in readings])

    x = Ruler.of(family.settings[roles.across])
    conditions = _conditions(roles, settings)
    grid, sweeps = _sweeps(x, conditions, across, points)
    truth = answer = None
    if grade:
        hidden = np.array(family.hidden.to_numbers(grade.truth, {}))
        means, deviations = predict(family, hidden, known, np.concatenate([settings, *sweeps]))
        noise, truth = deviations[: len(settings)], _shown(family, means[len(settings) :]).reshape(len(sweeps), -1)
        implied = estimates.implied_sample(grade, known)
        if implied is not None and np.isfinite(implied).all():
            answer = _shown(family, predict(family, implied, known, sweeps)[0])
    else:
        noise = estimates.apparent_noise(family, known, settings, results) if len(readings) else results
    bands = None
    if posterior and posterior.explained:
        bands = _shown(family, estimates.band(posterior, known, sweeps)).swapaxes(0, 1)

    ends = (_shown(family, results + side * np.nan_to_num(noise)) for side in (0, -1, 1))
    marks = np.column_stack([settings[:, across], *ends])
    curves = [
        Curves(look, *(None if lines is None else lines[row] for lines in (truth, answer, bands)))
        for row, look in enumerate(roles.looks(conditions))
    ]
    y = _y_scale(family, marks[:, 1], None if steady else truth if truth is not None else bands, steady)
    follow_ups = _follow_ups(roles, grade) if grade else {}
    return Scene(roles, x.with_margins(), y, marks, roles.looks(settings), grid, curves, follow_ups)


def _conditions(roles: Roles, settings: Floats) -> Floats:
    """The values of the other settings that get a curve: those of the readings, or else the middle of the limits."""
    if not len(settings):
        quantities = roles.family.settings.values()
        return np.array([[0 if isinstance(q, Choice) else Ruler.of(q).value(0.5) for q in quantities]], float)
    others = settings.copy()
    others[:, roles.column(roles.across)] = 0
    distinct = np.array(sorted(set(map(tuple, others.tolist()))))
    return np.take(distinct, np.linspace(0, len(distinct) - 1, min(len(distinct), MOST_CURVES)).round().astype(int), 0)


def _sweeps(x: Ruler, conditions: Floats, across: int, points: int) -> tuple[Floats, Floats]:
    """The x of a curve, and the settings along each (conditions, points, settings)."""
    if x.kind == "choice":  # a short level line at each option
        values = np.repeat(np.arange(len(x.options), dtype=float), 3)
        grid = values + np.tile([-0.3, 0.3, np.nan], len(x.options))
    else:
        grid = values = np.clip(x.value(np.linspace(0, 1, points)), min(x.start, x.end), max(x.start, x.end))
    sweeps = np.repeat(conditions[:, None], len(values), axis=1)
    sweeps[..., across] = values
    return grid, sweeps


def _shown(family: Family, numbers: Floats) -> Floats:
    """The model's numbers in the reading's unit, kept within what can be drawn."""
    if family.reading.quantity.axis == "log":
        return np.exp(np.clip(numbers, -200, 200))
    return np.clip(numbers, -1e100, 1e100)


def _y_scale(family: Family, results: Floats, curves: Floats | None, steady: bool) -> Ruler:
    """The declared range, narrowed to the curves if there are any, and always wide enough for the readings."""
    quantity = family.reading.quantity
    scale = Ruler.of(quantity)
    if scale.kind == "reciprocal":
        scale = replace(scale, kind="linear", start=scale.end, end=scale.start)
    first, last = 0.0, 1.0
    if curves is not None and np.isfinite(curves).any():
        # A curve may leave the declared range by a little without being cut; an extrapolation may not.
        low, high = np.clip(scale.fraction([np.nanmin(curves), np.nanmax(curves)]), -0.25, 1.25).tolist()
        if high - low > 0.01:
            first, last = min(low, 0.0) if quantity.low == 0 else low, high + 0.08 * (high - low)
    places = scale.fraction(results).tolist()
    first, last = min([first, *places]), max([last, *places])
    if steady:
        first, last = math.floor(4 * first + 0.1) / 4, math.ceil(4 * last - 0.1) / 4
    return scale.between(first, last).with_margins()


def _follow_ups(roles: Roles, grade: Grade) -> dict[str, float]:
    answers = {"answer": grade.answer, "best": grade.solution if grade.family.design else None}
    return {
        whose: field.to_number(name, answer[name])
        for name, field in roles.family.answers.items()
        for whose, answer in answers.items()
        if answer and field.follows == roles.across
    }


def _runs(readings: list[int]) -> str:
    """Positions from 0 as numbers from 1, as in "1, 3-6"."""
    firsts = [i + 1 for i in readings if i - 1 not in readings]
    lasts = [i + 1 for i in readings if i + 1 not in readings]
    between = {0: "", 1: ", "}
    return ", ".join(
        f"{a}{between.get(b - a, chr(0x2013))}{b if b > a else ''}" for a, b in zip(firsts, lasts, strict=True)
    )
