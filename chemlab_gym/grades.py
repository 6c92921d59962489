"""The result of a submission, and the small tables that it displays as."""

from dataclasses import dataclass
from html import escape
from operator import itemgetter
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared, Values
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.parts import Bell
from chemlab_gym.declaration.quantities import Quantity
from chemlab_gym.declaration.widths import overall_error
from chemlab_gym.declaration.wording import brief
from chemlab_gym.errors import printable

Rows = list[tuple[str, ...]]


@dataclass(frozen=True, repr=False)
class Grade:
    """What an answer earned, and why. It displays as two small tables.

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

    def points_table(self) -> Rows:
        def row(name: str, score: str, earned: float, most: float) -> tuple[str, ...]:
            return name, score, f"{earned:.3f}", f"{most:.3f}", f"{max(most - earned, 0):.3f}"

        scores = {part: f"{score:.3f}" for part, score in self.parts.items()}
        scores["consistency"] = f"accuracy x {scores['consistency']}"
        parts = [row(part, scores[part], *points) for part, points in self.points.items()]
        totals = [row("reward", "", self.score, 1)]
        if self.reward != self.score:
            totals = [row("score", "", self.score, 1), row("shaped reward", "", self.shaped, 1)]
        return [("part", "score", "points", "out of", "lost"), *parts, *totals]

    def answer_table(self, *others: Values | None) -> Rows:
        """The answer, and any `others`, beside the right one; then any hidden values that were not asked for."""
        answers = [answer or {} for answer in (self.answer, *others)]
        rights = self.solution | dict.fromkeys(self._unscored(), "any")
        rows: Rows = [("field", *["answer"] * len(answers), "best" if self.family.recipe else "right")]
        for name, field in self.family.answers.declared.items():
            rows += _rows(name, field, [values.get(name) for values in (*answers, rights)])
        for name, value in self.truth.items():
            if name not in self.family.answers.declared:
                hidden = _rows(name, self.family.hidden.declared[name], [value])
                rows += [(label, *[""] * len(answers), text) for label, text in hidden]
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
        return "\n\n".join([*invalid, aligned(self.points_table()), aligned(self.answer_table())])

    def _repr_html_(self) -> str:
        invalid = f"<p><b>Invalid answer:</b> <code>{escape(self.error)}</code></p>" if self.error else ""
        tables = _html(self.points_table()) + _html(self.answer_table())
        return f'{invalid}<div style="display:flex;flex-wrap:wrap;gap:0 3em;align-items:start">{tables}</div>'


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
