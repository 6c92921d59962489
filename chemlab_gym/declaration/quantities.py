"""The kinds of quantity that a family declares: their scale, range, prior and valid values."""

import copy
import math
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, ClassVar, Literal, Self

from chemlab_gym import exact
from chemlab_gym.errors import ChemLabError, FamilyError, shown

Axis = Literal["linear", "log", "reciprocal", "choice", "noise"]
Domain = Literal["any", "non-negative", "positive"]

NORMAL_REACH = 4.0  # the range of a normal quantity, in standard deviations either side of its mean


def finite_number(name: str, value: object) -> float:
    if type(value) is float:
        number = value
    elif isinstance(value, bool) or not isinstance(value, Real):
        raise ChemLabError(f"{name} must be a number, not {shown(value)}")
    else:
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
    if not math.isfinite(number):
        raise ChemLabError(f"{name} must be a finite number, not {shown(value)}")
    return number


@dataclass(frozen=True)
class Quantity:
    """A named number. Its range is the prior of a drawn value, the limits of a setting, or an answer's Box."""

    low: float
    high: float
    label: str
    unit: str = ""
    _: KW_ONLY
    domain: Domain = "any"
    irreversible: bool = False  # a setting that only moves forward, as a clock or a burette does
    at_least: str | None = None  # the visible field of the bench that a setting may not be below
    at_most: str | None = None
    when: tuple[str, ...] = ()  # a Choice, then those of its options that bring this constant; with others it is 0
    follows: str | None = None  # in an answer, the setting that this field proposes for the next reading
    open_only: bool = False  # a given value that the closed briefing leaves out, as it does every noise level

    axis: ClassVar[Axis] = "linear"
    normal: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise FamilyError(f"{self.label}: the range {self.low} to {self.high} must be finite and rise")
        if self.axis in ("log", "reciprocal") and self.low <= 0:
            raise FamilyError(f"{self.label}: a {self.axis} scale needs a positive range, not from {self.low}")

    @property
    def prior(self) -> str:
        """How a value is drawn, in words."""
        return self.uniform_between(self.low, self.high)

    def uniform_between(self, low: float, high: float) -> str:
        shape = {"log": "log-uniform", "reciprocal": "uniform in its reciprocal"}.get(self.axis, "uniform")
        return f"{shape} from {low:g} to {high:g} {self.unit}".rstrip()

    @property
    def spread(self) -> float:
        """The prior's standard deviation along the axis: for a `Log`, in the natural logarithm."""
        width = exact.log(self.high / self.low) if self.axis == "log" else self.high - self.low
        if self.axis == "reciprocal":
            width /= self.low * self.high
        return width / (2 * NORMAL_REACH if self.normal else math.sqrt(12))

    @property
    def bound(self) -> str:
        """How the bench narrows a setting's limits, in words, if it does."""
        ends = {"below": self.at_least, "above": self.at_most}
        rule = " or ".join(f"{side} the bench's {name}" for side, name in ends.items() if name)
        return "it only moves forward" if self.irreversible else rule and f"it is never {rule}"

    def but(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def to_number(self, name: str, value: object) -> float:
        """The number that the engine holds for a user's value; an invalid one raises."""
        number = finite_number(name, value)
        if number <= 0 and self.domain != "any" and (number < 0 or self.domain == "positive"):
            raise ChemLabError(f"{name} must be {self.domain}, not {number:g}")
        return number

    def to_value(self, number: float) -> float | str:
        """The value that a user sees for the engine's number."""
        return number


@dataclass(frozen=True)
class Linear(Quantity):
    """Uniform between its limits."""


@dataclass(frozen=True)
class Log(Quantity):
    """Uniform in its logarithm."""

    domain: Domain = field(default="positive", kw_only=True)
    axis = "log"


@dataclass(frozen=True)
class Reciprocal(Quantity):
    """Uniform in its reciprocal, as temperature is on an Arrhenius plot."""

    domain: Domain = field(default="positive", kw_only=True)
    axis = "reciprocal"


class Normal(Linear):
    """A hidden quantity with a normal prior."""

    normal = True

    def __init__(self, mean: float, sd: float, label: str, unit: str = "", *, when: tuple[str, ...] = ()) -> None:
        super().__init__(mean - NORMAL_REACH * sd, mean + NORMAL_REACH * sd, label, unit, when=when)

    @property
    def prior(self) -> str:
        sd = (self.high - self.low) / (2 * NORMAL_REACH)
        return f"normal with mean {(self.low + self.high) / 2:.6g} and sd {sd:.6g} {self.unit}".rstrip()


class LogNormal(Log):
    """A hidden quantity whose natural logarithm has a normal prior with standard deviation `sd`."""

    normal = True

    def __init__(self, median: float, sd: float, label: str, unit: str = "", *, when: tuple[str, ...] = ()) -> None:
        reach = exact.exp(NORMAL_REACH * sd)
        super().__init__(median / reach, median * reach, label, unit, when=when)

    @property
    def prior(self) -> str:
        median = f"{math.sqrt(self.low * self.high):.6g} {self.unit}".rstrip()
        sd = math.log(self.high / self.low) / (2 * NORMAL_REACH)
        return f"log-normal with median {median} and sd {sd:.6g} in its natural logarithm"


class NoiseLevel(Quantity):
    """A given standard deviation. The `noise` option and the challenge split multiply it."""

    axis = "noise"

    def __init__(self, sd: float, label: str, unit: str = "") -> None:
        if not sd > 0:
            raise FamilyError(f"{label}: a noise level must be positive, not {sd}")
        super().__init__(sd, sd, label, unit, domain="non-negative", open_only=True)


@dataclass(frozen=True, init=False)  # so that options count in equality, which `Annotated` caches by
class Choice(Quantity):
    """One of several names, equally likely. A family's functions see its position: 0.0, 1.0, ...

    It may have `facts`, a text for each option, such as a definition or a handbook's data. A prompt states all those of
    an answer, and of a given choice the one that applies.
    """

    axis = "choice"
    options: tuple[str, ...] = field(kw_only=True)
    facts: tuple[str, ...] = field(kw_only=True)

    def __init__(self, options: tuple[str, ...], label: str, *, facts: tuple[str, ...] = ()) -> None:
        if isinstance(options, str) or len({option.casefold() for option in options}) != len(options):
            raise FamilyError(f"{label}: the options must be a tuple of different names")
        if facts and (isinstance(facts, str) or len(facts) != len(options)):
            raise FamilyError(f"{label}: facts must be a tuple with a text for each option")
        super().__init__(0, len(options) - 1, label)
        vars(self).update(options=tuple(options), facts=tuple(facts))

    @property
    def prior(self) -> str:
        return f"equally likely to be any of {', '.join(self.options)}"

    def to_number(self, name: str, value: object) -> float:
        for position, option in enumerate(self.options):
            if isinstance(value, str) and value.strip().casefold() == option.casefold():
                return float(position)
        raise ChemLabError(f"{name} must be one of {', '.join(self.options)}, not {shown(value)}")

    def to_value(self, number: float) -> str:
        return self.options[int(number)]


@dataclass(frozen=True)
class Next:
    """An answer field that proposes the next value of a setting, whose scale and limits it takes."""

    setting: str
    label: str
