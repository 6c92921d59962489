"""What one chart of an episode holds, for Matplotlib or a web page to draw."""

import math
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, to_hex

from chemlab_gym.declaration.quantities import Quantity
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.plots.scales import Ruler

MOST_NUMBERED = 24
_LETTER, _LINE = 0.022, 0.06  # of a label, as shares of the smallest chart that has labels
SHADES = ListedColormap(colormaps["viridis"](np.linspace(0.05, 0.72, 64)))  # its yellow end is too pale for points
SHADE_COLOURS = [to_hex(colour) for colour in SHADES(range(SHADES.N))]


class Look(NamedTuple):
    colour: str
    marker: str
    name: str  # for the key


class Number(NamedTuple):
    """A label that gives the order of one reading, or of several that lie close together."""

    x: float
    y: float
    text: str
    side: int  # 1 for right of the point, and -1 for left
    rise: int


class Curves(NamedTuple):
    """The lines that belong to some of the readings."""

    look: Look
    grid: Floats  # their x
    truth: Floats | None = None
    answer: Floats | None = None
    band: Floats | None = None  # (2, points)
    link: Floats | None = None  # only joins readings, to guide the eye


@dataclass(frozen=True)
class Scene:
    x: Ruler
    y: Ruler
    points: Floats  # (numbers read, 4): x, y, and the ends of a bar of one standard deviation
    looks: list[Look]
    key: list[Look]
    curves: list[Curves]
    numbered: dict[int, int] = field(default_factory=dict)  # from a point to its operation's place in the episode
    follow_ups: dict[str, float] = field(default_factory=dict)  # the x of the answer's next reading, and of the best
    shade: Ruler | None = None  # what the colours stand for, if it is continuous
    bars: float = 0  # the width of a bar that stands for each point, along x
    is_state: bool = False  # it shows the bench, which has no noise

    @property
    def foot(self) -> float:
        """Where bars start."""
        return self.y.start if self.y.kind == "log" else 0.0

    def numbers(self) -> list[Number]:
        if len(self.numbered) > MOST_NUMBERED:
            return []
        places = np.column_stack([self.x.fraction(self.points[:, 0]), self.y.fraction(self.points[:, 1])]).tolist()
        groups: list[list[int]] = []
        for reading in self.numbered:
            x, y = places[reading]
            near = [g for g in groups if any(abs(x - places[i][0]) < 0.04 and abs(y - places[i][1]) < 0.07 for i in g)]
            groups = [*(g for g in groups if g not in near), sorted([reading, *(i for g in near for i in g)])]
        while True:
            labels = [self._number(group, places) for group in groups]
            pairs = combinations(range(len(groups)), 2)
            if not (clash := next(((a, b) for a, b in pairs if self._overprint(labels[a], labels[b])), None)):
                return labels
            groups[clash[0]] = sorted(groups[clash[0]] + groups.pop(clash[1]))

    def _overprint(self, one: Number, other: Number) -> bool:
        def middle(label: Number) -> tuple[float, float]:
            across = float(self.x.fraction(label.x)) + label.side * _LETTER * (1 + len(label.text) / 2)
            return across, float(self.y.fraction(label.y)) + label.rise * _LINE * 0.7

        (x, y), (other_x, other_y) = middle(one), middle(other)
        return abs(x - other_x) < _LETTER * (len(one.text) + len(other.text)) / 2 and abs(y - other_y) < _LINE

    def _number(self, group: list[int], places: list[list[float]]) -> Number:
        """A label goes where the curve does not, and stays within the axes."""
        text, (x, y) = _runs([self.numbered[point] for point in group]), places[group[0]]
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
        _, grid, truth, _, band, _ = next((curves for curves in self.curves if curves.look == look), self.curves[0])
        line = truth if band is None else band.mean(axis=0)
        if line is None or self.x.kind == "choice":
            return None
        after = min(int(np.abs(grid - x).argmin()) + 1, len(line) - 1)
        here, there = self.y.fraction(line[after - 1 : after + 1]).tolist()
        return here, (there - here) * len(line)


def in_units(quantity: Quantity, numbers: Floats) -> Floats:
    """The model's numbers in the reading's unit, kept within what can be drawn."""
    if quantity.axis == "log":
        return np.exp(np.clip(numbers, -200, 200))
    return np.clip(numbers, -1e100, 1e100)


def y_scale(quantity: Quantity, results: Floats, curves: Floats | None, steady: bool) -> Ruler:
    """The declared range, narrowed to the curves if there are any, and always wide enough for the readings."""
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


def _runs(readings: list[int]) -> str:
    """Positions from 0 as numbers from 1, as in "1, 3-6"."""
    firsts = [i + 1 for i in readings if i - 1 not in readings]
    lasts = [i + 1 for i in readings if i + 1 not in readings]
    between = {0: "", 1: ", "}
    return ", ".join(
        f"{a}{between.get(b - a, chr(0x2013))}{b if b > a else ''}" for a, b in zip(firsts, lasts, strict=True)
    )
