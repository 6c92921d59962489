"""The axis that a declared quantity is drawn on."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from chemlab_gym.declaration.quantities import Axis, Choice, Quantity
from chemlab_gym.engine.ledger import Floats

MARGIN = 0.035  # of the range, either side, so that a reading at a limit is seen whole
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_TINY = 1e-100


@dataclass(frozen=True)
class Ruler:
    kind: Axis
    start: float  # the value at the left or the bottom
    end: float
    name: str
    unit: str = ""
    options: tuple[str, ...] = ()

    @classmethod
    def of(cls, quantity: Quantity) -> Self:
        low, high = float(quantity.low), float(quantity.high)
        if isinstance(quantity, Choice):
            return cls("choice", -0.5, high + 0.5, quantity.label, options=quantity.options)
        if low == high:
            low, high = sorted((low / 2, 2 * high)) if low else (-1, 1)
        start, end = (high, low) if quantity.axis == "reciprocal" else (low, high)
        return cls(quantity.axis, start, end, quantity.label, typeset(quantity.unit))

    @classmethod
    def counting(cls, count: int, name: str) -> Self:
        """Of places from 0, which are labelled from 1."""
        return cls("choice", -0.5, count - 0.5, name, options=tuple(str(place + 1) for place in range(count)))

    def fraction(self, values: ArrayLike) -> Floats:
        """Where values lie, from 0 at the start to 1 at the end."""
        start, end = self._ends
        return np.asarray((self._straight(values) - start) / (end - start))

    def value(self, fractions: ArrayLike) -> Floats:
        start, end = self._ends
        along = start + (end - start) * np.asarray(fractions, float)
        return np.asarray(np.exp(along) if self.kind == "log" else 1 / along if self.kind == "reciprocal" else along)

    @cached_property
    def _ends(self) -> list[float]:
        return list(self._straight([self.start, self.end]).tolist())

    def _straight(self, values: ArrayLike) -> Floats:
        if self.kind not in ("log", "reciprocal"):
            return np.asarray(values, float)
        positive = np.maximum(values, _TINY)
        return np.log(positive) if self.kind == "log" else 1 / positive

    def between(self, first: float, last: float) -> Self:
        """The same axis, from one fraction of this one to another."""
        start, end = self.value([first, last]).tolist()
        return replace(self, start=start, end=end)

    def with_margins(self) -> Self:
        # A reciprocal axis must not reach past 1/x = 0.
        room = 0.5 * self.end / (self.start - self.end) if self.kind == "reciprocal" else MARGIN
        return self.between(-min(MARGIN, room), 1 + MARGIN)

    @property
    def label(self) -> str:
        if self.kind != "reciprocal":
            return f"{self.name} ({self.unit})" if self.unit else self.name
        unit = f" ({typeset(f'1/{self.unit}' if self.unit.isalpha() else f'1/({self.unit})')})" if self.unit else ""
        return f"{self._numerator:g} / {self.name}{unit}"

    @property
    def _numerator(self) -> float:
        """1000 for temperatures."""
        return float(10 ** math.ceil(math.log10(self.end)))

    def ticks(self, most: int = 8) -> dict[float, str]:
        low, high = sorted((self.start, self.end))
        if self.kind == "choice":
            stride = 1 if self.options[-1] != str(len(self.options)) else math.ceil(len(self.options) / (2.5 * most))
            return {float(n): option for n, option in enumerate(self.options) if (n + 1) % stride == 0}
        if self.kind == "reciprocal":
            return {self._numerator / t: f"{t:g}" for t in _round(self._numerator / high, self._numerator / low, most)}
        if self.kind == "log":
            decades = range(math.ceil(math.log10(low) - 1e-9), math.floor(math.log10(high) + 1e-9) + 1)
            if len(decades) > 1:
                plain = decades[0] >= -3 and decades[-1] <= 4
                stride = math.ceil(len(decades) / most)
                return {10.0**n: f"{10.0**n:g}" if plain else _power(n) for n in decades if n % stride == 0}
        return {tick: f"{tick:g}" for tick in _round(low, high, most)}


def typeset(unit: str) -> str:
    """A declared unit as it is printed: uM/min as µM/min, and 1/s as s⁻¹."""
    return re.sub(r"^1/([^\W\d]+)$", r"\1⁻¹", re.sub(r"\bu(?=(M|L|g|s|m|mol)\b)", "µ", unit))


def _power(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPTS) if exponent not in (0, 1) else str(10**exponent)


def _round(low: float, high: float, most: int) -> list[float]:
    ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    return [float(f"{tick:.12g}") + 0.0 for tick in ticks if low <= tick <= high]
