"""The declaration of a family of laboratories. Everything else derives from it.

A family's functions are plain scalar Python. They take its records (`hidden`, `given`, `setting`, `answer`),
which are `NamedTuple`s of floats.
"""

import math
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from chemlab_gym.declaration.fields import Fields, Limits, Values
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.errors import ChemLabError, FamilyError, shown
from chemlab_gym.scoring import clip, gaussian_log_likelihood, gaussian_sample


class Reading(NamedTuple):
    """What the instrument returns.

    The range only scales observations and plots. On a `Log` scale the model, the noise and `notes` all work
    in the natural logarithm of the reading.
    """

    name: str
    quantity: Quantity
    model: Callable[..., float]  # (hidden, given, setting) -> the noiseless reading
    equation: str  # the model in words, in terms of the declared names

    def from_model(self, number: float) -> float:
        """The reading that a user sees for the model's number."""
        return math.exp(clip(number, -700, 700)) if self.quantity.axis == "log" else number

    def to_model(self, value: object) -> float:
        number = self.quantity.to_number(self.name, value)
        return math.log(number) if self.quantity.axis == "log" else number


class Noise(NamedTuple):
    """The scatter of a reading: Gaussian, unless it brings its own sampler and log-likelihood."""

    sd: Callable[..., float]  # (hidden, given, setting, mean) -> standard deviation
    rule: str
    sample: Callable[..., float] = gaussian_sample  # (mean, sd, a normal draw, a uniform draw) -> reading
    log_likelihood: Callable[..., float] = gaussian_log_likelihood  # (reading, mean, sd)


class Prior(NamedTuple):
    """For hidden quantities that depend on each other or on what is given."""

    draws: type  # a record of independent quantities
    to_hidden: Callable[..., Any]  # (draws, given) -> hidden


class Bell(NamedTuple):
    """A part of the reward that scores exp(-(error / tolerance)^2 / 2)."""

    weight: float
    error: Callable[..., float]  # (answer, hidden, given) -> the error in widths
    rule: str  # that error in words, with its widths


class Leverage(NamedTuple):
    """Design credit for the answer's follow-up: (its gain / the best gain within the limits) ** power.

    The gain of a reading is x' M^-1 x, the fraction by which it raises det M. Here x is its sensitivity to the
    hidden quantities over its noise, and M sums x x' over the readings taken. Without `sensitivity` the engine
    differentiates the model, and without `candidate` it searches the limits.

    The last `nuisance` entries of x are of quantities that must be fitted but are not wanted, such as a baseline.
    The gain is then the fraction by which a reading raises det M / det N, where N is their block of M.
    """

    weight: float
    power: int
    rule: str  # the gain in words
    sensitivity: Callable[..., tuple[float, ...]] | None = None  # (hidden, given, setting) -> x, to any scale
    candidate: Callable[..., Any] | None = None  # (hidden, given, number) -> a setting; one of them is the best
    candidates: int = 1
    nuisance: int = 0


class Table(NamedTuple):
    """Calibration curves that follow from what is given, listed at the `nodes` of one setting."""

    setting: str
    nodes: tuple[float, ...]
    columns: Mapping[str, Callable[..., float]]  # name -> function of (given, value of the setting)
    label: str


_KINDS: dict[str, Any] = {
    "name": str,
    "id": str,
    "title": str,
    "task": str,
    "reading": Reading,
    "noise": Noise,
    "accuracy": Bell,
    "design": Leverage | Bell | None,
    "consistency": Bell | None,
    "prior": Prior | None,
    "table": Table | None,
    "budget": int,
}


def _same_as_hidden(hidden: Any, given: Any, follow_up: Any) -> Any:
    return hidden


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Family:
    """The chemistry of one kind of laboratory, and how an answer to it is scored."""

    name: str
    id: str = ""  # by default ChemLab/TheName-v0
    title: str = ""  # by default the name
    task: str  # the sample, the instrument and the job, as a supervisor would put it
    Given: type
    Hidden: type
    Setting: type
    Answer: Any = None  # by default the hidden quantities themselves
    reading: Reading
    noise: Noise
    accuracy: Bell
    solve: Callable[..., Any] = _same_as_hidden  # (hidden, given, follow-up setting) -> the right answer
    design: Leverage | Bell | None = None
    consistency: Bell | None = None
    prior: Prior | None = None  # by default each hidden quantity is drawn from its own range
    budget: int = 6
    challenge_noise: float = 2.0  # the factor on the noise in the challenge split
    table: Table | None = None
    # (given, setting, reading) -> numbers of order 1 that the observation holds beside each reading
    notes: Callable[..., tuple[float, ...]] | None = None
    single_turn_gives: tuple[str, ...] = ()  # hidden quantities that a one-reply prompt states

    def __post_init__(self) -> None:
        for part, kind in _KINDS.items():
            if not isinstance(getattr(self, part), kind):
                wanted = getattr(kind, "__name__", str(kind).replace(f"{__name__}.", ""))
                raise FamilyError(f"{part} must be {wanted}, not {shown(getattr(self, part))}")
        if not isinstance(self.reading.quantity, Quantity) or self.reading.quantity.axis not in ("linear", "log"):
            raise FamilyError(f"{self.name}: a Reading takes its name, then a Linear or Log quantity")
        if not (self.budget > 0 and self.challenge_noise > 0):
            raise FamilyError(f"{self.name}: budget and challenge_noise must be positive")
        vars(self).update(
            id=self.id or f"ChemLab/{self.name.title().replace('-', '')}-v0",
            title=self.title or self.name,
            Answer=self.Answer or self.Hidden,
        )
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", self.name):
            raise FamilyError(f"the name {self.name!r} must be lower-case words joined by hyphens")
        records = {
            "Hidden": self.draws,
            "Setting": self.settings,
            "Answer": self.answers,
            "Given": self.given,
        }
        for name, fields in records.items():
            if not fields:
                raise FamilyError(f"{self.name}: {name} needs at least one quantity")
        if min(self.weights) < 0 or not math.isclose(sum(self.weights), 1):
            raise FamilyError(f"{self.name}: the weights {self.weights} must not be negative, and add up to 1")
        if not any(quantity.axis == "noise" for quantity in self.given.values()):
            raise FamilyError(f"{self.name}: Given needs a NoiseLevel, for the noise option and the challenge split")
        if self.reading.name in self.settings:
            raise FamilyError(f"{self.name}: the reading and a setting are both named {self.reading.name}")
        if isinstance(self.design, Leverage) and not any(field.follows for field in self.answers.values()):
            raise FamilyError(f"{self.name}: Leverage needs an answer field declared with Next(...)")
        if self.solve is _same_as_hidden and list(self.answers) != list(self.hidden):
            raise FamilyError(f"{self.name}: Answer differs from Hidden, so the family needs `solve`")
        if not set(self.single_turn_gives) <= set(self.hidden):
            raise FamilyError(f"{self.name}: single_turn_gives must name hidden quantities")

    @cached_property
    def given(self) -> Fields:
        return Fields(self.Given)

    @cached_property
    def hidden(self) -> Fields:
        return Fields(self.Hidden)

    @cached_property
    def draws(self) -> Fields:
        """The independent quantities that make up the prior."""
        return Fields(self.prior.draws) if self.prior else self.hidden

    @cached_property
    def settings(self) -> Fields:
        return Fields(self.Setting)

    @cached_property
    def answers(self) -> Fields:
        return Fields(self.Answer, self.settings)

    @cached_property
    def limits(self) -> Limits:
        """The limits of each continuous setting on an unused bench."""
        return _ranges(self.settings)

    @cached_property
    def follow_up_limits(self) -> Limits:
        return _ranges({name: field for name, field in self.answers.items() if field.follows})

    @property
    def weights(self) -> tuple[float, ...]:
        """Of accuracy, design and consistency."""
        return tuple(part.weight if part else 0.0 for part in (self.accuracy, self.design, self.consistency))

    @property
    def readings_needed(self) -> int:
        """How many different settings it takes to identify the hidden quantities."""
        return sum(not isinstance(quantity, Choice) for quantity in self.hidden.values())

    @cached_property
    def entry_size(self) -> int:
        """How many numbers one reading takes up in the observation."""
        given = self.Given(*(float(quantity.high) for quantity in self.given.values()))
        setting = self.Setting(*(float(quantity.high) for quantity in self.settings.values()))
        return 2 + len(setting) + (len(self.notes(given, setting, 1.0)) if self.notes else 0)

    def to_row(self, reading: object) -> list[float]:
        """A reading as `Lab` shows it, checked, as the engine holds it: its settings, then its result."""
        if not isinstance(reading, Mapping) or self.reading.name not in reading:
            raise ChemLabError(f"a reading lacks its {self.reading.name}")
        setting = dict(reading)
        result = self.reading.to_model(setting.pop(self.reading.name))
        return [*self.settings.to_numbers(setting, self.limits), result]

    def to_reading(self, row: list[float]) -> Values:
        return {**self.settings.to_values(row), self.reading.name: self.reading.from_model(row[-1])}

    def tabulate(self, given: list[float]) -> Values:
        """The table's nodes and columns, as lists, for one task's given numbers."""
        if self.table is None:
            return {}
        record, nodes = self.Given(*given), self.table.nodes
        columns = {name: [curve(record, node) for node in nodes] for name, curve in self.table.columns.items()}
        return {self.table.setting: list(nodes), **columns}

    def __repr__(self) -> str:
        return f"<Family {self.name}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        """One of ours is pickled by name, so that the copy shares its kernels."""
        module = sys.modules.get(self.reading.model.__module__)
        if module is not None and module.__name__.startswith("chemlab_gym.envs."):
            for name, value in vars(module).items():
                if value is self:
                    return pkgutil.resolve_name, (f"{module.__name__}:{name}",)
        return super().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: object) -> "Family":
        return self


def _ranges(fields: Mapping[str, Quantity]) -> Limits:
    return {name: (float(q.low), float(q.high)) for name, q in fields.items() if not isinstance(q, Choice)}
