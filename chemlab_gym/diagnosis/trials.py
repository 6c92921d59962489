"""Plays through a family's functions on tasks from across its prior, the edges included."""

import math
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family, Leverage
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.quantities import NORMAL_REACH, Choice
from chemlab_gym.declaration.source import Place, mistake
from chemlab_gym.diagnosis.calls import Call, checked_roles
from chemlab_gym.engine.scales import scale_of, value_at
from chemlab_gym.errors import ChemLabError
from chemlab_gym.scoring import bell

TRIALS = 400
FULL_MARKS = 0.999
_ROUNDING = 1e-9


def run_trials(family: Family) -> None:
    trials = _Trials(family)
    for number in range(TRIALS):
        trials.run(number)
    trials.conclude()


class _Trials:
    def __init__(self, family: Family) -> None:
        self.family, self.roles, self.random = family, checked_roles(family), np.random.default_rng(0)
        self.bells = [name for name in self.roles if name.endswith(".error")]
        self.worst_accuracy = 1.0
        self.out_of_range: dict[str, Call] = {}
        self.follow_the_follow_up: set[str] = set()

    def call(self, name: str, *arguments: Any) -> Call:
        return Call(self.family, name, self.roles[name], *arguments)

    def run(self, number: int) -> None:
        family = self.family
        given, hidden = self._drawn(family.given), self._drawn(family.draws)
        if family.prior:
            hidden = self.call("prior.to_hidden", hidden, given).record(family.hidden)
        self._measure(hidden, given, self._chosen(family.settings))
        if isinstance(family.design, Leverage) and family.design.candidate:
            candidate = self.call("design.candidate", hidden, given, number % family.design.candidates)
            candidate.record(family.settings, infinite=True)  # the engine brings it within the limits
        if table := family.table:
            for column in table.columns:
                self.call(f"table.{column}", given, table.nodes[number % len(table.nodes)]).number()
        self._grade_the_solution(hidden, given)
        answer = self._any_valid_answer()
        errors = {name: self.call(name, answer, hidden, given).number(infinite=True) for name in self.bells}
        self.worst_accuracy = min(self.worst_accuracy, bell(errors["accuracy.error"]))

    def conclude(self) -> None:
        for name, solve in self.out_of_range.items():
            # A prediction at the follow-up need only be in range at the best one, which the trials do not seek.
            if name not in self.follow_the_follow_up:
                quantity = self.family.answers[name]
                raise solve.wrong(
                    f"but a policy can only answer {name} from {quantity.low:g} to {quantity.high:g}; "
                    f"widen its range in {self.family.Answer.__name__}"
                )
        if self.worst_accuracy >= FULL_MARKS:
            problem = "accuracy.error gives every answer full marks; compare answer with hidden, and divide by a width"
            raise mistake(self.family, Place.of(self.roles["accuracy.error"].function), problem)

    def _measure(self, hidden: Any, given: Any, setting: Any) -> None:
        mean = self.call("reading.model", hidden, given, setting).number()
        noise = self.call("noise.sd", hidden, given, setting, mean)
        if (sd := noise.number()) <= 0:
            raise noise.wrong("but a standard deviation must be positive; give it a floor, as in hypot(sd, 0.01)")
        reading = self.call("noise.sample", mean, sd, self.random.normal(), self.random.random()).number()
        self.call("noise.log_likelihood", reading, mean, sd).number()
        if "notes" in self.roles:
            self.call("notes", given, setting, reading).numbers()
        if "design.sensitivity" in self.roles:
            self.call("design.sensitivity", hidden, given, setting).numbers()

    def _grade_the_solution(self, hidden: Any, given: Any) -> None:
        family, follow_up = self.family, self._follow_up()
        solve = self.call("solve", hidden, given, follow_up)
        solution = solve.record(family.answers)
        other = self.call("solve", hidden, given, self._follow_up()).record(family.answers)
        for (name, quantity), value, other_value in zip(family.answers.items(), solution, other, strict=True):
            if value != other_value:
                self.follow_the_follow_up.add(name)
            if quantity.follows and isinstance(family.design, Leverage):
                if not math.isclose(value, getattr(follow_up, quantity.follows)):
                    raise solve.wrong(f"but {name} must be follow_up.{quantity.follows}, the best next reading")
            elif not quantity.low - _ROUNDING * abs(value) <= value <= quantity.high + _ROUNDING * abs(value):
                self.out_of_range.setdefault(name, solve)
            if not isinstance(quantity, Choice):
                try:
                    quantity.to_number(name, value)
                except ChemLabError as error:
                    raise solve.wrong(f"but that answer is invalid: {error}") from None
        for name in self.bells:
            graded = self.call(name, solution, hidden, given)
            if bell(graded.number(infinite=True)) < FULL_MARKS:
                raise graded.wrong("but must return 0 for the right answer; make it agree with solve")

    def _drawn(self, fields: Fields) -> Any:
        """More often near the ends of a range than the prior is, but not on them, where equal values may cancel."""
        flat = np.cos(self.random.uniform(0, math.pi, len(fields)))
        peaked = self.random.normal(0, 1.5 / NORMAL_REACH, len(fields)).clip(-1, 1)
        return _record(fields, np.where([quantity.normal for quantity in fields.values()], peaked, flat))

    def _chosen(self, fields: Fields) -> Any:
        """An agent can choose a limit exactly, and often does."""
        return _record(fields, self.random.uniform(-1.5, 1.5, len(fields)).clip(-1, 1))

    def _follow_up(self) -> Any:
        """As in the engine, a setting that the answer does not propose stays at its lower limit."""
        family = self.family
        proposed = {field.follows for field in family.answers.values()} if isinstance(family.design, Leverage) else ()
        values = self._chosen(family.settings)
        pairs = zip(family.settings.items(), values, strict=True)
        return family.Setting(*(value if name in proposed else float(field.low) for (name, field), value in pairs))

    def _any_valid_answer(self) -> Any:
        """A named answer is not held to its range: unless its domain forbids, it may be zero or negative."""
        values = []
        for quantity, value in zip(self.family.answers.values(), self._chosen(self.family.answers), strict=True):
            options = [value] * 4
            if not (quantity.follows or isinstance(quantity, Choice)):
                options += {"any": [0.0, -value], "non-negative": [0.0], "positive": []}[quantity.domain]
            values.append(options[self.random.integers(len(options))])
        return self.family.Answer(*values)


def _record(fields: Fields, positions: Any) -> Any:
    pairs = zip(fields.values(), positions.tolist(), strict=True)
    record: Any = fields.record
    return record(*(float(value_at(scale_of(quantity), position)) for quantity, position in pairs))
