"""The declaration of a family of laboratories. Everything else derives from it.

A family's functions are plain scalar Python. They take its records (`hidden`, `given`, `bench`, `setting`, `answer`),
which are `NamedTuple`s of floats.
"""

import dataclasses
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from chemlab_gym.declaration.apparatus import MEASURE, Apparatus
from chemlab_gym.declaration.fields import Fields, Limits, Values
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.declaration.instruments import Bench, Condition, Noise, Operation, Reading
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.parts import Bell, Leverage, Part
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.rubric import Rubric, check_scoring, same_as_hidden
from chemlab_gym.errors import ChemLabError, FamilyError, require_kinds, shown

LEVELS, DEFAULT_LEVEL = (1, 2, 3), 2


class Prior(NamedTuple):
    """For hidden quantities that depend on each other or on what is given."""

    draws: type  # a record of independent quantities
    to_hidden: Callable[..., Any]  # (draws, given) -> hidden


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
    "closed_task": str,
    "has_faults": bool,
    "reading": Reading | None,
    "noise": Noise | None,
    "bench": Bench | None,
    "accuracy": Bell | None,
    "parts": Mapping,
    "design": Leverage | Bell | None,
    "free_design": bool,
    "consistency": Bell | None,
    "prior": Prior | None,
    "admits": Condition | None,
    "table": Table | None,
    "budget": int,
    "levels": Mapping,
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Family(Rubric):
    """The chemistry of one kind of laboratory, and how an answer to it is scored.

    Attributes:
        name: Lower-case words joined by hyphens.
        id: The Gymnasium id; by default `ChemLab/TheName-v0`.
        title: A heading; by default the name.
        task: The sample, the instruments and the job, as a supervisor would put it.
        closed_task: Its place in the closed briefing, if `task` gives away a model or a fault.
        has_faults: Whether an instrument, a reagent or a label may mislead. The closed briefing says which is so.
        Given: The record of what the agent is told, with at least one `NoiseLevel`.
        Hidden: The record of what it must find out.
        Answer: The record that it submits; by default `Hidden`.
        Setting: With `reading` and `noise`, the one operation `measure`, which costs 1.
        reading: See `Setting`.
        noise: See `Setting`.
        operations: In place of those three, all that the agent can do.
        bench: What an episode remembers between operations.
        budget: What the agent may spend in an episode.
        accuracy: How close the answer is.
        parts: In place of `accuracy`, several parts by name. The accuracy is then their weighted mean.
        design: Credit for what the answer proposes to do next. Its score includes the accuracy as a factor.
        free_design: As in the core families, design credit heeds neither the accuracy nor the prior, and so can be
            earned without knowing the answer.
        consistency: Whether the answer agrees with itself. Its score is multiplied by the accuracy.
        solve: `(hidden, given, follow_up)` gives the right answer; by default the hidden values, or the best recipe.
        outcome: `(answer, hidden, given)` gives what would come of an answer, as a dict from a label with its unit to a
            number. A grade shows it beside the right answer's. It is never compiled.
        prior: By default each hidden quantity is drawn from its own range.
        admits: Of `(hidden, given)`. Hidden values are drawn again until it holds.
        challenge_noise: The factor on the noise in the challenge split.
        table: Calibration curves that the agent is given.
        notes: `(given, setting, reading)` gives numbers of order 1 that the observation holds beside each reading.
        single_turn_gives: Hidden quantities that a one-reply prompt states.
        levels: For the levels 1 and 3, the fields that differ from this declaration, which is level 2.
        level: Which level this is; `at_level` sets it.
    """

    name: str
    id: str = ""
    title: str = ""
    task: str
    closed_task: str = ""
    has_faults: bool = False
    Given: type
    Hidden: type
    Answer: Any = None
    Setting: Any = None
    reading: Any = None
    noise: Any = None
    operations: tuple[Operation, ...] = ()
    bench: Bench | None = None
    budget: int = 6
    accuracy: Any = None
    parts: Mapping[str, Part] = field(default_factory=dict)
    design: Leverage | Bell | None = None
    free_design: bool = False
    consistency: Bell | None = None
    solve: Callable[..., Any] = same_as_hidden
    outcome: Callable[..., Mapping[str, float]] | None = None
    prior: Prior | None = None
    admits: Condition | None = None
    challenge_noise: float = 2.0
    table: Table | None = None
    notes: Callable[..., tuple[float, ...]] | None = None
    single_turn_gives: tuple[str, ...] = ()
    levels: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    level: int = DEFAULT_LEVEL

    def __post_init__(self) -> None:
        require_kinds(self, _KINDS)
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", self.name):
            raise FamilyError(f"the name {self.name!r} must be lower-case words joined by hyphens")
        vars(self).update(
            id=self.id or f"ChemLab/{self.name.title().replace('-', '')}-v0",
            title=self.title or self.name,
            Answer=self.Answer or self.Hidden,
        )
        try:
            check(self)
        except FamilyError as error:
            raise FamilyError(f"{self.name}: {error}") from None

    @cached_property
    def apparatus(self) -> Apparatus:
        """The operations and the bench, however they were declared."""
        if self.operations:
            return Apparatus(self.operations, self.bench)
        return Apparatus([Operation(MEASURE, self.Setting, reading=self.reading, noise=self.noise)], self.bench)

    @cached_property
    def given(self) -> Fields:
        return Fields.of(self.Given)

    @cached_property
    def hidden(self) -> Fields:
        return Fields.of(self.Hidden)

    @cached_property
    def draws(self) -> Fields:
        """The independent quantities that make up the prior."""
        return Fields.of(self.prior.draws) if self.prior else self.hidden

    @cached_property
    def settings(self) -> Fields:
        return self.apparatus.settings

    @cached_property
    def answers(self) -> Fields:
        return Fields.of(self.Answer, self.settings)

    @cached_property
    def limits(self) -> Limits:
        """The widest limits of each continuous setting."""
        return self.settings.ranges

    @cached_property
    def answer_limits(self) -> Limits:
        """Only a follow-up and a recipe must keep to their ranges."""
        return {name: ends for name, ends in self.answers.ranges.items() if self.recipe or self.answers[name].follows}

    @property
    def readings_needed(self) -> int:
        """How many different settings it takes to identify the hidden quantities."""
        return sum(not isinstance(quantity, Choice) for quantity in self.hidden.values())

    @cached_property
    def note_count(self) -> int:
        if self.notes is None:
            return 0
        given = self.Given(*(float(quantity.high) for quantity in self.given.values()))
        setting = self.settings.record(*(float(quantity.high) for quantity in self.settings.values()))
        return len(self.notes(given, setting, 1.0))

    @property
    def entry_size(self) -> int:
        """How many numbers one operation takes up in the observation."""
        return 1 + len(self.settings) + self.apparatus.width + self.note_count

    @property
    def tabulated(self) -> tuple[str, ...]:
        """The names that the table adds to what is given."""
        return (self.table.setting, *self.table.columns) if self.table else ()

    def tabulate(self, given: list[float]) -> Values:
        """The table's nodes and columns, as lists, for one task's given numbers."""
        if self.table is None:
            return {}
        record, nodes = self.Given(*given), self.table.nodes
        columns = {name: [curve(record, node) for node in nodes] for name, curve in self.table.columns.items()}
        return {self.table.setting: list(nodes), **columns}

    def at_level(self, level: int | None) -> "Family":
        """The same laboratory, easier or harder. With None, this one."""
        if level is None:
            return self
        if not self.levels:
            raise ChemLabError(f"{self.name} has no levels")
        if type(level) is not int or level not in LEVELS:
            raise ChemLabError(f"level must be 1, 2 or 3, not {shown(level)}")
        if level not in self._levels:
            changes = {"Answer": None if self._base.Answer is self._base.Hidden else self._base.Answer}
            variant = dataclasses.replace(self._base, **{**changes, **self.levels[level], "level": level})
            vars(variant)["_levels"] = self._levels
            self._levels[level] = variant
        return self._levels[level]

    @cached_property
    def _levels(self) -> dict[int, "Family"]:
        """Each level is made once, so that it keeps its kernels."""
        return {DEFAULT_LEVEL: self}

    @property
    def _base(self) -> "Family":
        return self._levels[DEFAULT_LEVEL]

    @property
    def stream(self) -> str:
        """What its tasks are keyed on. Levels share none, so an easy one gives nothing away of a hard one."""
        return f"{self.name} {self.level}" if self.levels else self.name

    def __repr__(self) -> str:
        return f"<Family {self.name}, level {self.level}>" if self.levels else f"<Family {self.name}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        """One of ours is pickled by name, so that the copy shares its kernels."""
        if self._base is not self:
            return Family.at_level, (self._base, self.level)
        module = sys.modules.get(self.Given.__module__)
        if module is not None and module.__name__.startswith("chemlab_gym.envs."):
            for name, value in vars(module).items():
                if value is self:
                    return pkgutil.resolve_name, (f"{module.__name__}:{name}",)
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return {declared.name: getattr(self, declared.name) for declared in dataclasses.fields(self)}

    def __deepcopy__(self, memo: object) -> "Family":
        return self


def check(family: Family) -> None:
    """Refuse a declaration whose fields do not fit together."""
    if not (family.budget > 0 and family.challenge_noise > 0):
        raise FamilyError("budget and challenge_noise must be positive")
    single = [getattr(family, name) is not None for name in ("Setting", "reading", "noise")]
    if any(single) if family.operations else not all(single):
        raise FamilyError("declare either Setting, reading and noise, or operations")
    if family.levels and family.levels.keys() != {1, 3}:
        raise FamilyError("levels must say what differs at the levels 1 and 3")
    _check_records(family)
    check_scoring(family)
    if family.budget < family.apparatus.least_cost:
        raise FamilyError(f"the budget of {family.budget} pays for no operation")
    if (family.notes or family.table or isinstance(family.design, Leverage)) and not family.apparatus.one_number_a_turn:
        raise FamilyError("notes, a table and Leverage need one operation that reads one number, with no Bench")


def _check_records(family: Family) -> None:
    records = {"Hidden": family.draws, "Setting": family.settings, "Answer": family.answers, "Given": family.given}
    for name, fields in records.items():
        if not fields:
            raise FamilyError(f"{name} needs at least one quantity")
    if not any(quantity.axis == "noise" for quantity in family.given.values()):
        raise FamilyError("Given needs a NoiseLevel, for the noise option and the challenge split")
    if not family.given.is_plain:
        raise FamilyError("a given value is one number or one Choice, and is always there")
    if any(isinstance(field, Probabilities) for field in (family.hidden.declared | family.draws.declared).values()):
        raise FamilyError("Probabilities belong in the Answer; what is hidden is the Choice")
    held_out = [subset for _, subset in subsets(family.hidden) if subset.held_out]
    if len(held_out) > 1 or (family.prior and (subsets(family.hidden) or subsets(family.draws))):
        raise FamilyError("a hidden Subset is drawn without a Prior, and only one can be held out")
    if not set(family.single_turn_gives) <= set(family.hidden):
        raise FamilyError("single_turn_gives must name hidden quantities")
