"""What a family declares of its bench: the operations that an agent can pay for, and what they read."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.declaration.fields import Fields, Values
from chemlab_gym.declaration.quantities import Quantity
from chemlab_gym.errors import ChemLabError, FamilyError, require_kinds, shown
from chemlab_gym.scoring import clip, gaussian_log_likelihood, gaussian_sample

MAX_CHANNELS = 128


class Series(NamedTuple):
    """The places of a reading's numbers along an axis, as in a spectrum or a time course.

    They are the `points`, unless a setting moves them: by `times`, or by any `place` with its `rule` in words.
    """

    name: str
    unit: str
    points: tuple[float, ...]
    times: str | None = None  # a setting that multiplies the points, such as a run's duration
    place: Callable[..., float] | None = None  # (setting, point) -> where that number lies, such as in a sweep
    rule: str = ""

    def at(self, setting: Any) -> list[float]:
        """For an operation's own record of settings."""
        if self.place:
            return [float(f"{self.place(setting, point):.12g}") for point in self.points]
        factor = getattr(setting, self.times) if self.times else 1.0
        return [float(f"{point * factor:.12g}") for point in self.points]


class Reading(NamedTuple):
    """What an instrument returns: one number, or with `channels` one for each name or for each point of a series.

    The range only scales observations and plots. On a `Log` scale the model, the noise and `notes` all work
    in the natural logarithm of the reading.
    """

    name: str
    quantity: Quantity
    model: Callable[..., Any]  # (hidden, given, setting) -> the noiseless number, or a tuple of them
    equation: str  # the model in words, in terms of the declared names
    channels: Series | tuple[str, ...] | None = None

    @property
    def width(self) -> int:
        """How many numbers it has."""
        return len(self.channels.points if isinstance(self.channels, Series) else self.channels or (0,))

    def from_model(self, number: float) -> float:
        """The number that a user sees for the model's."""
        return math.exp(clip(number, -700, 700)) if self.quantity.axis == "log" else number

    def to_values(self, numbers: Sequence[float], setting: Any) -> Values:
        """The leading numbers of the model, as a user sees them."""
        if self.channels is None:
            return {self.name: self.from_model(numbers[0])}
        results = list(map(self.from_model, numbers[: self.width]))
        if isinstance(self.channels, Series):
            return {self.channels.name: self.channels.at(setting), self.name: results}
        return {self.name: dict(zip(self.channels, results, strict=True))}

    def to_numbers(self, value: Any) -> list[float]:
        """The model's numbers for what a user saw."""
        if self.channels is None:
            results = [value]
        elif isinstance(self.channels, Series):
            if not (isinstance(value, list | tuple | np.ndarray) and len(value) == self.width):
                raise ChemLabError(f"{self.name} must be a list of {self.width} numbers, not {shown(value)}")
            results = list(value)
        elif isinstance(value, Mapping) and value.keys() == set(self.channels):
            results = [value[channel] for channel in self.channels]
        else:
            raise ChemLabError(f"{self.name} must have a number for {', '.join(self.channels)}, not {shown(value)}")
        numbers = [self.quantity.to_number(self.name, result) for result in results]
        return list(map(math.log, numbers)) if self.quantity.axis == "log" else numbers


class Noise(NamedTuple):
    """The scatter of each number of a reading: Gaussian, unless it brings its own sampler and log-likelihood."""

    sd: Callable[..., float]  # (hidden, given, setting, mean) -> standard deviation
    rule: str
    sample: Callable[..., float] = gaussian_sample  # (mean, sd, a normal draw, a uniform draw) -> reading
    log_likelihood: Callable[..., float] = gaussian_log_likelihood  # (reading, mean, sd)


def Gaussian(level: str, floor: float | None = None) -> Noise:
    """Noise whose standard deviation is the given `level`, or with a `floor`, that times `abs(reading) + floor`."""
    rule = f"Gaussian, with standard deviation {level}"
    if floor is None:
        return Noise(lambda hidden, given, setting, mean: getattr(given, level), rule)
    return Noise(
        lambda hidden, given, setting, mean: getattr(given, level) * (abs(mean) + floor),
        f"{rule} * (|the true reading| + {floor:g})",
    )


class Cost(NamedTuple):
    """A cost that depends on the settings. Nothing is charged less than `least`, so an episode has a longest length."""

    amount: Callable[..., float]  # (given, setting) -> units of the budget
    least: float
    rule: str


class Condition(NamedTuple):
    """Something that must hold, and the same in words."""

    holds: Callable[..., Any]
    rule: str


class Bench(NamedTuple):
    """What an episode remembers between operations. On a bench, a model takes (hidden, given, bench, setting)."""

    record: type  # a NamedTuple of floats; a visible one has a quantity
    start: Callable[..., Any]  # (hidden, given) -> the record
    visible: tuple[str, ...] = ()  # what the agent is shown, which must depend on nothing hidden


class NoSetting(NamedTuple):
    """The setting of an operation that has none."""


@dataclass(frozen=True, eq=False)
class Operation:
    """Something that an agent can do for a cost. Its effect on the bench comes first, and then its reading.

    Attributes:
        name: What it is called in `Lab`, in text, as a tool and as a named action.
        Setting: The record of what the agent chooses. Operations share a setting by declaring it alike.
        about: What it does, in words.
        cost: In units of the budget.
        effect: `(hidden, given, bench, setting)` gives the bench afterwards.
        reading: What it returns, if anything; it then needs `noise`.
        needs: Whether the bench allows it now, from `(given, the bench's visible fields, setting)`.
    """

    name: str
    Setting: type = NoSetting
    about: str = ""
    _: KW_ONLY
    cost: float | Cost = 1
    effect: Callable[..., Any] | None = None
    reading: Reading | None = None
    noise: Noise | None = None
    needs: Condition | None = None

    def __post_init__(self) -> None:
        kinds = {"name": str, "about": str, "cost": int | float | Cost, "needs": Condition | None}
        require_kinds(self, kinds | {"reading": Reading | None, "noise": Noise | None})
        if not 0 < self.least_cost < math.inf:
            raise FamilyError(f"{self.name}: a cost must be positive, or an episode might never end")
        if (self.reading is None) != (self.noise is None):
            raise FamilyError(f"{self.name}: a reading and its noise are declared together")
        if self.reading is None and self.effect is None:
            raise FamilyError(f"{self.name}: an operation needs a reading or an effect")
        if not self.settings.is_plain:
            raise FamilyError(f"{self.name}: a setting is one number or one Choice, and is always there")
        if self.reading:
            self._check(self.reading)

    def _check(self, reading: Reading) -> None:
        if not isinstance(reading.quantity, Quantity) or reading.quantity.axis not in ("linear", "log"):
            raise FamilyError(f"{self.name}: a Reading takes its name, then a Linear or Log quantity")
        channels, names = reading.channels, [reading.name, *self.settings]
        if isinstance(channels, Series):
            names.append(channels.name)
            if channels.times and channels.times not in self.settings.ranges:
                raise FamilyError(f"{self.name}: a Series' `times` must name one of its continuous settings")
            if channels.place and (channels.times or not channels.rule):
                raise FamilyError(f"{self.name}: a Series with a `place` needs its `rule`, and has no `times`")
        elif channels is not None and not (
            isinstance(channels, tuple)
            and channels
            and len({c for c in channels if isinstance(c, str)}) == len(channels)
        ):
            raise FamilyError(f"{self.name}: channels must be a Series, or a tuple of different names")
        if not 0 < reading.width <= MAX_CHANNELS:
            raise FamilyError(f"{self.name}: a reading has 1 to {MAX_CHANNELS} numbers, not {reading.width}")
        if len(set(names)) < len(names):
            raise FamilyError(f"{self.name}: the reading and a setting are both named {max(names, key=names.count)}")

    @cached_property
    def settings(self) -> Fields:
        return Fields.of(self.Setting)

    @property
    def least_cost(self) -> float:
        return float(self.cost.least if isinstance(self.cost, Cost) else self.cost)

    @property
    def width(self) -> int:
        """How many numbers it reads."""
        return self.reading.width if self.reading else 0
