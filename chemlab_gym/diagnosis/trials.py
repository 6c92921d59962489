"""Plays through a family's functions on tasks from across its prior, the edges included."""

import math
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.packing import presence, record_of, without_repeats
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import NORMAL_REACH, Choice
from chemlab_gym.declaration.source import Place, mistake
from chemlab_gym.declaration.widths import conditions_of
from chemlab_gym.diagnosis.calls import Call, checked_roles
from chemlab_gym.diagnosis.visit import Visit, chosen, values_of
from chemlab_gym.errors import ChemLabError
from chemlab_gym.scoring import bell

TRIALS = 400
FULL_MARKS = 0.999
_DRAWS = 25  # in each trial, to find hidden values that the family admits
_ROUNDING = 1e-9


def run_trials(family: Family) -> None:
    trials = _Trials(family)
    for number in range(TRIALS):
        trials.run(number)
    trials.conclude()


class _Trials:
    def __init__(self, family: Family) -> None:
        self.family, self.roles, self.random = family, checked_roles(family), np.random.default_rng(0)
        self.graders = [name for name, role in self.roles.items() if "answer" in role.parameters]
        self.conditions = {
            f"{name}.{error}.error": applies
            for name, part in family.all_parts.items()
            if isinstance(part, Bell)
            for error, applies in conditions_of(part, family.hidden).items()
        }
        self.scores: dict[str, set[float]] = {name: set() for name in self.graders}
        self.out_of_range: dict[str, Call] = {}
        self.follow_the_follow_up: set[str] = set()
        self.admitted = 0

    def call(self, name: str, *arguments: Any) -> Call:
        return Call(self.family, name, self.roles[name], *arguments)

    def run(self, number: int) -> None:
        family = self.family
        given = _drawn(family.given, self.random)
        hidden = self._hidden(given)
        if hidden is None:
            return
        self.admitted += 1
        Visit(family, self.call, self.random).pay(hidden, self._hidden(given) or hidden, given)
        setting = chosen(family.settings, self.random)
        if isinstance(family.design, Leverage) and family.design.sensitivity:
            self.call("design.sensitivity", hidden, given, setting).numbers()
        if isinstance(family.design, Leverage) and family.design.candidate:
            candidate = self.call("design.candidate", hidden, given, number % family.design.candidates)
            candidate.record(family.settings, infinite=True)  # the engine brings it within the limits
        if table := family.table:
            for column in table.columns:
                self.call(f"table.{column}", given, table.nodes[number % len(table.nodes)]).number()
        right = self._grade_the_solution(hidden, given) if "solve" in self.roles else None
        answer = self._any_valid_answer()
        for name in self._graders(hidden):
            self.scores[name].add(self._score(name, self._graded(name, answer, hidden, given, right)))

    def _hidden(self, given: Any) -> Any:
        for _ in range(_DRAWS):
            hidden = _drawn(self.family.draws, self.random)
            if self.family.prior:
                hidden = self.call("prior.to_hidden", hidden, given).record(self.family.hidden)
            if hidden and (not self.family.admits or self.call("admits", hidden, given).truth()):
                return hidden
        return None

    def _graders(self, hidden: Any) -> list[str]:
        """But for the errors of constants that this structure lacks."""
        return [name for name in self.graders if name not in self.conditions or self.conditions[name](hidden)]

    def _graded(self, name: str, answer: Any, hidden: Any, given: Any, right: Any) -> Call:
        return self.call(name, answer, right if "right" in self.roles[name].parameters else hidden, given)

    def _score(self, name: str, graded: Call) -> float:
        if name.endswith(".error"):
            return bell(graded.number(infinite=True))
        if name.endswith(".score") and not -_ROUNDING <= graded.number() <= 1 + _ROUNDING:
            raise graded.wrong("but a Score must be from 0 to 1")
        return graded.number()

    def conclude(self) -> None:
        if not self.admitted:
            problem = f"admits holds for none of {TRIALS * _DRAWS:,} draws; loosen it, or narrow the prior"
            raise mistake(self.family, Place.of(self.roles["admits"].function), problem)
        for name, solve in self.out_of_range.items():
            # A prediction at the follow-up need only be in range at the best one, which the trials do not seek.
            if name not in self.follow_the_follow_up:
                quantity = self.family.answers[name]
                raise solve.wrong(
                    f"but a policy can only answer {name} from {quantity.low:g} to {quantity.high:g}; "
                    f"widen its range in {self.family.Answer.__name__}"
                )
        for name, scores in self.scores.items():
            is_free = len(scores) == 1 if self.family.recipe else min(scores) >= FULL_MARKS
            if is_free and name.partition(".")[0] in self.family.accuracy_parts:
                problem = f"{name} gives every answer full marks; compare answer with hidden"
                problem += ", and divide by a width" if name.endswith(".error") else ""
                raise mistake(self.family, Place.of(self.roles[name].function), problem)

    def _grade_the_solution(self, hidden: Any, given: Any) -> Any:
        family, follow_up = self.family, self._follow_up()
        solve = self.call("solve", hidden, given, follow_up)
        columns = solve.columns(family.answers)
        other = self.call("solve", hidden, given, self._follow_up()).columns(family.answers)
        present = presence(family.answers)
        for column, ((name, quantity), value) in enumerate(zip(family.answers.items(), columns, strict=True)):
            if not present(column, columns) or (name in family.answers.optional and not value):
                continue
            if value != other[column]:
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
        right = record_of(family.answers, columns)
        for name in () if family.recipe else self._graders(hidden):
            graded = self._graded(name, right, hidden, given, right)
            if self._score(name, graded) < FULL_MARKS:
                best = 0 if name.endswith(".error") else 1
                raise graded.wrong(f"but must return {best} for the right answer; make it agree with solve")
        return right

    def _follow_up(self) -> Any:
        """As in the engine, a setting that the answer does not propose stays at its lower limit."""
        family = self.family
        proposed = {field.follows for field in family.answers.values()} if isinstance(family.design, Leverage) else ()
        pairs = zip(family.settings.items(), chosen(family.settings, self.random), strict=True)
        return family.settings.record(*(value if name in proposed else float(q.low) for (name, q), value in pairs))

    def _any_valid_answer(self) -> Any:
        """A named answer is not held to its range: unless its domain forbids, it may be zero or negative."""
        answers, values = self.family.answers, []
        positions = self.random.uniform(-1.5, 1.5, len(answers)).clip(-1, 1)
        for (name, quantity), value in zip(answers.items(), values_of(answers, positions), strict=True):
            options = [value] * 4
            if name in answers.ranges and name not in self.family.answer_limits:
                options += {"any": [0.0, -value], "non-negative": [0.0], "positive": []}[quantity.domain]
            values.append(options[self.random.integers(len(options))])
        return record_of(answers, values)


def _drawn(fields: Fields, random: np.random.Generator) -> Any:
    """More often near the ends of a range than the prior is, but not on them, where equal values may cancel.

    None where a subset repeats a member.
    """
    flat = np.cos(random.uniform(0, math.pi, len(fields)))
    peaked = random.normal(0, 1.5 / NORMAL_REACH, len(fields)).clip(-1, 1)
    columns = values_of(fields, np.where([quantity.normal for quantity in fields.values()], peaked, flat))
    return record_of(fields, columns) if without_repeats(fields)(columns) else None
