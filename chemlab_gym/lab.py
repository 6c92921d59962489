"""One episode in laboratory units, for people and tools."""

import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.wording import budget_left
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.bench import NOT_NOW
from chemlab_gym.engine.slot import Slot
from chemlab_gym.errors import ChemLabError, EpisodeError, FamilyError
from chemlab_gym.grades import Grade
from chemlab_gym.options import MAX_COUNT, Options, pinned, whole_number
from chemlab_gym.registry import get_family

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULTS = Options()


class Lab:
    """A visit to a laboratory: take readings with `measure`, then `submit` an answer.

    The options are `split`, `salt`, `budget`, `level`, `noise`, `tolerance`, `replicate` and `reward`. `given` and
    `hidden` pin values in place of drawn ones, or give ranges to draw from. Without a seed the task is a fresh one.
    """

    def __init__(self, family: str | Family, seed: int | None = None, *, index: int = 0, **options: Any) -> None:
        parsed = Options.parse(options, also=("seed", "index")) if options else _DEFAULTS
        batch = Batch(get_family(family), 1, parsed, probed=False)
        seed = secrets.randbits(128) if seed is None else whole_number("seed", seed)
        batch.begin(seed, 0 if index is None else whole_number("index", index, 0, MAX_COUNT))
        batch.require_gradable()
        self._attach(batch, 0)

    @classmethod
    def in_slot(cls, batch: Batch, slot: int) -> Self:
        """The episode that is running in one slot of a batch."""
        self = cls.__new__(cls)
        self._attach(batch, slot)
        return self

    def _attach(self, batch: Batch, slot: int) -> None:
        self.family, self.budget, self._slot = batch.family, batch.budget, Slot(batch, slot)
        self._error: str | None = None

    @property
    def given(self) -> Values:
        """All that is known of the task before any reading, the noise and calibration tables included."""
        numbers = self._slot.given
        return self.family.given.to_values(numbers) | self.family.tabulate(numbers)

    @property
    def tolerance(self) -> float:
        """The factor on the widths that this episode is scored with."""
        return self._slot.tolerance

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value that each continuous setting may take in the next reading."""
        return self.family.apparatus.limits(self._slot.bench)

    @property
    def bench(self) -> Values:
        """The visible state of the bench, in a family that has one."""
        apparatus = self.family.apparatus
        state = dict(zip(apparatus.state, self._slot.bench, strict=False))
        return apparatus.shown.to_values([state[name] for name in apparatus.shown])

    @property
    def remaining(self) -> float:
        """What is left of the budget, or 0 once that pays for no operation."""
        left = self._slot.left
        left = left if left.is_integer() else round(left, 9)
        return 0 if left < self.family.apparatus.least_cost else int(left) if left.is_integer() else left

    @property
    def readings(self) -> list[Values]:
        return list(map(self.family.apparatus.to_reading, self._slot.rows.tolist()))

    @property
    def started(self) -> bool:
        """False only for the lab of an environment that has not been reset yet."""
        return self._slot.started

    @property
    def done(self) -> bool:
        return self._slot.done

    @property
    def observation(self) -> Any:
        """The Box observation of the episode as it stands."""
        return self._slot.observation

    def measure(self, /, **setting: Any) -> Values:
        """Spend one reading, as in `measure(time_min=30)`. Gives the setting and its result.

        In a family with several operations each is a method like this one, and `operation=` here names any of them.
        """
        return self._perform(setting)

    if not TYPE_CHECKING:  # so that a misspelt attribute is still a type error

        def __getattr__(self, name: str) -> Any:
            if "family" not in vars(self) or name not in self.family.apparatus.operations:
                raise AttributeError(f"a Lab has no attribute {name!r}")
            return lambda **setting: self.measure(**self.family.apparatus.naming(name, setting))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.family.apparatus.operations]

    def measure_all(self, settings: Sequence[Mapping[str, Any]]) -> list[Values]:
        """Take several readings in order. If any of them is refused, none is taken."""
        if len(settings) == 1:
            return [self._perform(settings[0])]
        self._require_room(len(settings))
        with self._slot.all_or_nothing():
            return list(map(self._perform, settings))

    def _require_room(self, readings: int) -> None:
        self._slot.require_running()
        taken = self._slot.taken
        if not self.family.apparatus.has_costs and taken + readings > self.budget:
            left = f"has only {self.budget - taken} left" if taken < self.budget else "is spent; submit an answer"
            raise EpisodeError(f"the budget of {self.budget} readings {left}") from None

    def _perform(self, setting: Mapping[str, Any]) -> Values:
        """The episode's state is slow to read, so it is asked only after something has gone wrong."""
        apparatus = self.family.apparatus
        try:
            numbers = apparatus.to_setting(setting, self.limits if apparatus.bounds else self.family.limits)
        except ChemLabError:
            self._require_room(1)
            raise
        try:
            refusal, row = self._slot.perform(numbers)
        except ChemLabError as error:
            raise self._fault(error) from error
        if refusal:
            self._require_room(1)
            raise self._refused(numbers, refusal)
        return apparatus.to_reading(row)

    def _fault(self, error: ChemLabError) -> FamilyError:
        """A failure inside the family's functions, such as of a solve, must not pass for the agent's mistake."""
        return error if isinstance(error, FamilyError) else FamilyError(f"{self.family.name}: {error}")

    def _refused(self, setting: list[float], refusal: int) -> EpisodeError:
        operation = self.family.apparatus.operation_in(setting)
        if refusal == NOT_NOW and operation.needs:  # limits that leave no room were refused as the setting was read
            return EpisodeError(f"{operation.name} is not possible now; it needs: {operation.needs.rule}")
        if not self.remaining:
            return EpisodeError(f"the budget of {self.budget} is spent; submit an answer")
        cost = self._slot.cost(setting)
        return EpisodeError(
            f"this {operation.name} costs {cost:.10g}, and only {self.remaining:.10g} of the budget is left"
        )

    def submit(self, /, **answer: Any) -> Grade:
        """End the episode. An invalid answer scores 0, and the grade's `error` names the field."""
        self._submit(answer)
        return self._grade()

    def check(self, answer: Mapping[str, Any]) -> list[float]:
        """Raise if an answer is invalid, which depends on nothing hidden. Gives its numbers in order."""
        return self.family.answers.to_numbers(answer, self.family.answer_limits)

    def hand_in(self, answer: Mapping[str, Any]) -> tuple[float, Values]:
        """`submit`, giving the reward and the `info` of an environment's last step, and not the truth."""
        self._submit(answer)
        reward, *others = self._slot.grade
        info: Values = dict(zip(self.family.info_names, others))  # noqa: B905 (a keyword would double its time)
        return reward, info if self._error is None else info | {"error": self._error}

    def _submit(self, answer: Mapping[str, Any]) -> None:
        self._slot.require_running()
        self._error = None
        try:
            numbers = self.check(answer)
        except ChemLabError as error:
            self.forfeit(str(error))
            return
        try:
            self._slot.submit(numbers)
        except ChemLabError as error:
            raise self._fault(error) from error

    def forfeit(self, reason: str) -> None:
        """End the episode with no valid answer."""
        self._slot.require_running()
        self._slot.forfeit()
        self._error = reason

    @property
    def error(self) -> str | None:
        """Why the episode ended with no valid answer, if it did."""
        return self._error if self.done and self._slot.answer is None else None

    @property
    def grade(self) -> Grade | None:
        """None until the episode is over."""
        return self._grade() if self.done else None

    def reset(self, **options: Any) -> None:
        """Start the same task again. `replicate`, `noise` and `tolerance` may change, and `index` picks another."""
        self._slot.restart(**options)

    def _grade(self) -> Grade:
        family, (answer, right, hidden, given) = self.family, self._slot.revealed()
        reward, *numbers = self._slot.grade
        score, shaped, *errors = numbers[len(family.part_names) :]
        is_valid = not math.isnan(answer[0])
        return Grade(
            reward,
            dict(zip(family.part_names, numbers)),  # noqa: B905
            None if is_valid else self._error,
            family.answers.to_values(answer) if is_valid else None,
            family.answers.to_values(right),
            family.hidden.to_values(hidden),
            family,
            family.given.to_values(given),
            score,
            shaped,
            dict(zip(family.error_names, errors)),  # noqa: B905
            self._slot.tolerance,
        )

    def plot(self, **options: Any) -> "Figure":
        """The readings so far; `posterior=True` adds the posterior's band. The truth shows only after the end."""
        figure: Figure = _plots().plot(self, **options)
        return figure

    def frame(self) -> Any:
        """The picture as an RGB array."""
        return _plots().frame(self)

    def _repr_png_(self) -> Any:
        return _plots().png(self)

    def __repr__(self) -> str:
        state = "over" if self.done else budget_left(self.family, self.remaining, self.budget)
        return f"<Lab {self.family.name}: {state}>"


def slot_of(lab: Lab) -> Slot:
    """What lies behind a lab, the hidden values included: for the code that runs it, and never for its agent."""
    return lab._slot  # noqa: SLF001 (not an attribute, so that no agent comes upon it)


def _plots() -> Any:
    from chemlab_gym import plots  # it draws posteriors, which stand above a lab

    return plots


def grade(
    family: str | Family,
    answer: Mapping[str, Any],
    *,
    hidden: Mapping[str, Any],
    given: Mapping[str, Any],
    readings: Iterable[Mapping[str, Any]] = (),
    tolerance: float = 1.0,
    level: int | None = None,
    reward: str = "score",
) -> Grade:
    """Grade an answer to a problem. Of the readings, only the settings count, for the design credit."""
    family = get_family(family).at_level(level)
    settings = list(map(family.apparatus.without_result, readings)) if family.design else []
    budget = None if family.apparatus.has_costs else max(len(settings), 1)
    lab = Lab(family, 0, hidden=hidden, given=given, tolerance=tolerance, budget=budget, reward=reward)
    options = slot_of(lab).batch.options
    hidden, given = pinned(options.hidden), pinned(options.given)  # a range leaves its value open
    missing = [name for name in family.hidden.to_values(slot_of(lab).hidden) if name not in hidden]
    missing += [name for name, field in family.given.items() if name not in given and field.low < field.high]
    if missing:
        raise ChemLabError(f"the problem lacks {', '.join(missing)}")
    lab.measure_all(settings)
    lab.hand_in(answer)
    return cast(Grade, lab.grade)
