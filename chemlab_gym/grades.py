"""The result of a submission, and the small tables that it displays as."""

import math
import textwrap
from dataclasses import dataclass
from html import escape
from operator import itemgetter
from typing import Any

from chemlab_gym.declaration.explanation import outcomes, shortfall
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared, Values
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.parts import Bell
from chemlab_gym.declaration.quantities import Quantity
from chemlab_gym.declaration.widths import overall_error
from chemlab_gym.declaration.wording import brief, part_rules
from chemlab_gym.errors import printable

Rows = list[tuple[str, ...]]
_TERMINAL = 80  # letters


@dataclass(frozen=True, repr=False)
class Grade:
    """What an answer earned, and why. It displays as a few small tables.

    Attributes:
        reward: The `score`, or with `reward="shaped"` the `shaped` reward.
        parts: The score of each part, from 0 to 1: `accuracy`, `design`, `consistency`, then any that the family names.
        error: Why the answer was invalid, if it was.
        answer: As submitted; None when it was invalid.
        solution: An answer that scores 1, given the readings taken.
        truth: The hidden values.
        family: The laboratory.
        given: What the agent was told of the task.
        score: From 0 to 1. It is the one to report, and what the tables explain.
        shaped: From 0 to 1, with a slope however wrong the answer is. It is the one to train on.
        errors: The size of each error, in widths, by name. All are infinite for an invalid answer.
        tolerance: The factor on every width.
    """

    reward: float
    parts: dict[str, float]
    error: str | None
    answer: Values | None
    solution: Values
    truth: Values
    family: Family
    given: Values
    score: float
    shaped: float
    errors: dict[str, float]
    tolerance: float = 1.0

    @property
    def accuracy(self) -> float:
        return self.parts["accuracy"]

    @property
    def design(self) -> float:
        return self.parts["design"]

    @property
    def consistency(self) -> float:
        return self.parts["consistency"]

    @property
    def points(self) -> dict[str, tuple[float, float]]:
        """For each part that the family scores, what it added to the reward and the most that it could."""
        credits = self.parts | {"consistency": self.consistency * self.accuracy}
        return {name: (part.weight * credits[name], part.weight) for name, part in self.family.scored.items()}

    @property
    def shortfalls(self) -> dict[str, str]:
        """For each part, how far the answer is off, in a few words. Empty where only its rule can say."""
        return {
            name: shortfall(self.family, name, self._credit(name), self.errors, self.tolerance) if self.answer else ""
            for name in self.family.scored
        }

    @property
    def times_accuracy(self) -> list[str]:
        """The parts whose points are multiplied by the accuracy."""
        names = ("consistency",) if self.family.free_design else ("design", "consistency")
        return [name for name in names if name in self.family.scored]

    @property
    def outcomes(self) -> dict[str, tuple[float | None, float]]:
        """What would come of the answer and of the right one, such as a yield, by a label with its unit."""
        right = outcomes(self.family, self.solution, self.truth, self.given)
        own = outcomes(self.family, self.answer, self.truth, self.given) if self.answer else {}
        return {label: (own.get(label), value) for label, value in right.items()}

    def _credit(self, name: str) -> float:
        """A part's score before any factor of accuracy. NaN where an accuracy of 0 has wiped it out."""
        if name != "design" or self.family.free_design:
            return self.parts[name]
        return self.design / self.accuracy if self.accuracy else math.nan

    def points_table(self) -> Rows:
        def row(name: str, score: str, earned: float, most: float) -> tuple[str, ...]:
            return name, score, f"{earned:.3f}", f"{most:.3f}", f"{max(most - earned, 0):.3f}"

        scores = {part: f"{score:.3f}" for part, score in self.parts.items()}
        for part in self.times_accuracy:
            scores[part] = "accuracy x " + ("credit" if math.isnan(credit := self._credit(part)) else f"{credit:.3f}")
        parts = [row(part, scores[part], *points) for part, points in self.points.items()]
        totals = [row("reward", "", self.score, 1)]
        if self.reward != self.score:
            totals = [row("score", "", self.score, 1), row("shaped reward", "", self.shaped, 1)]
        return [("part", "score", "points", "out of", "lost"), *parts, *totals]

    def rules_table(self) -> Rows:
        rules = part_rules(self.family, self.tolerance)
        return [("part", "why", "rule"), *((part, why, rules[part]) for part, why in self.shortfalls.items())]

    def outcome_table(self) -> Rows:
        rows = [
            (label, "-" if own is None else brief(own), brief(right)) for label, (own, right) in self.outcomes.items()
        ]
        return [("outcome", "answer", self._right), *rows]

    def value_tables(self) -> list[Rows]:
        """The answer, its outcome, and the hidden values that it was not asked for, with their units."""
        asked, hidden = self.family.answers.declared, self.family.hidden.declared
        answer, unasked = _with_units(self._asked([self.answer]), asked), _with_units(self._unasked(), hidden)
        return [rows for rows in (answer, self.outcome_table(), unasked) if len(rows) > 1]

    def answer_table(self, *others: Values | None) -> Rows:
        """The answer, and any `others`, beside the right one; then any hidden values that were not asked for."""
        blanks = [""] * (1 + len(others))
        return self._asked([self.answer, *others]) + [(label, *blanks, text) for label, text in self._unasked()[1:]]

    @property
    def _right(self) -> str:
        return "best" if self.family.recipe else "right"

    def _asked(self, answers: list[Values | None]) -> Rows:
        rights = self.solution | dict.fromkeys(self._unscored(), "any")
        rows: Rows = [("field", *["answer"] * len(answers), self._right)]
        for name, field in self.family.answers.declared.items():
            rows += _rows(name, field, [(values or {}).get(name) for values in (*answers, rights)])
        return rows

    def _unasked(self) -> Rows:
        rows: Rows = [("hidden", "true")]
        for name, value in self.truth.items():
            if name not in self.family.answers.declared:
                rows += _rows(name, self.family.hidden.declared[name], [value])
        return rows

    def _unscored(self) -> list[str]:
        """Constants that the true model lacks: with another value, the right answer scores the same."""
        family = self.family
        if family.parts or not (family.hidden.is_plain and family.answers.is_plain):
            return []
        right = family.Answer(*(q.to_number(name, self.solution[name]) for name, q in family.answers.items()))
        task = (
            family.Hidden(*family.hidden.to_numbers(self.truth, {})),
            family.Given(*family.given.to_numbers(self.given, {})),
        )
        errors = [overall_error(part, family.hidden) for part in family.all_parts.values() if isinstance(part, Bell)]

        def is_unscored(name: str, quantity: Quantity) -> bool:
            others = (right._replace(**{name: float(end)}) for end in (quantity.low, quantity.high))
            return all(error(other, *task) == error(right, *task) for other in others for error in errors)

        try:
            return [name for name, q in family.hidden.items() if name in family.answers and is_unscored(name, q)]
        except (ArithmeticError, ValueError):  # a user's formula, where the compiled one gives NaN
            return []

    def __repr__(self) -> str:
        invalid = [f"Invalid answer: {printable(self.error)}"] if self.error else []
        reasons = "\n".join(
            textwrap.fill(line, _TERMINAL, initial_indent=indent, subsequent_indent="    ")
            for part, why, rule in self.rules_table()[1:]
            for indent, line in (("", f"{part}: {why}".rstrip()), ("    ", f"= {rule}"))
        )
        return "\n\n".join([*invalid, aligned(self.points_table()), *map(aligned, self.value_tables()), reasons])

    def _repr_html_(self) -> str:
        invalid = f"<p><b>Invalid answer:</b> <code>{escape(self.error)}</code></p>" if self.error else ""
        tables = "".join(map(_html, [self.points_table(), *self.value_tables()]))
        reasons = "".join(
            f"<p><b>{escape(part)}:</b> {escape(why)}<br><small>= {escape(rule)}</small></p>"
            for part, why, rule in self.rules_table()[1:]
        )
        return f'{invalid}<div style="display:flex;flex-wrap:wrap;gap:0 3em;align-items:start">{tables}</div>{reasons}'


def members(field: Declared, value: Any) -> dict[str, Any]:
    """The probability of each option, or the constants of each member of a list. A plain choice is certain."""
    if isinstance(field, Subset):
        constants = itemgetter(*field.constants)  # a number, or a tuple of several
        return {member[field.keys[0]]: constants(member) for member in value or ()}
    return {value: 1.0} if isinstance(value, str) else dict(value or {})


def _rows(name: str, field: Declared, values: list[Any]) -> Rows:
    """One field of several records, the right one last. A group has a line for each member that any of them has."""
    if not isinstance(field, Probabilities | Subset):
        cells = ["-" if value is None else brief(value) for value in values]
        return [(name, *cells)] if any(value is not None for value in values) else []
    columns = [members(field, value) for value in values]
    rows: Rows = [(name, *[""] * len(values))]
    if isinstance(field, Subset):
        listed = dict.fromkeys(member for column in reversed(columns) for member in column)
        return rows + [(f"  {m}", *(brief(column.get(m, "-")) for column in columns)) for m in listed]
    *stated, right = columns
    for option in field.options:
        if any(column.get(option, 0) >= 0.005 for column in columns):
            chances = (f"{column[option]:.0%}" if column else "-" for column in stated)
            rows.append((f"  {option}", *chances, "true" if right[option] else ""))
    return rows


def _with_units(rows: Rows, fields: dict[str, Declared]) -> Rows:
    header, *body = rows
    units = [_unit_of(fields[label]) if label in fields else "" for label, *_ in body]
    return [(*header, "unit"), *((*row, unit) for row, unit in zip(body, units, strict=True))] if any(units) else rows


def _unit_of(field: Declared) -> str:
    if isinstance(field, Subset):
        return " / ".join(constant.unit for constant in field.constants.values() if constant.unit)
    return field.unit


def aligned(rows: Rows) -> str:
    """A table as plain text: names to the left, and values to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows)
    return "\n".join(map(str.rstrip, lines))


def _html(rows: Rows) -> str:
    def line(tag: str, row: tuple[str, ...]) -> str:
        sides = ["left;white-space:pre"] + ["right"] * (len(row) - 1)
        cells = (f'<{tag} style="text-align:{s}">{escape(text)}</{tag}>' for s, text in zip(sides, row, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in rows[1:])
    return f'<table style="margin:0.5em 0"><thead>{line("th", rows[0])}</thead><tbody>{body}</tbody></table>'
