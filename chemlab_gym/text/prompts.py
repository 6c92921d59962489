"""What a language agent is told of a measurement family. Every word follows from the family's declaration."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from chemlab_gym.declaration.apparatus import MEASURE
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared, Fields
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.instruments import Operation
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.ranges import Range, hidden_ranges
from chemlab_gym.declaration.wording import (
    answer_rule,
    exact,
    facts_of,
    hidden_rule,
    meaning,
    operation_rules,
    operation_summary,
    prior_rule,
    scoring_rule,
)
from chemlab_gym.errors import unknown
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.options import BRIEFINGS
from chemlab_gym.text.calibration import calibration_text
from chemlab_gym.text.readings import bench_line

_UNTOLD = (
    "## What you are not told\n"
    "No equations, likely values or sizes of the noise are given, and the budget may not settle everything. Every "
    "reading is noisy. "
)
_FAULTY = (
    "Like most real benches, this one has faults: an instrument, a reagent or the sample may not behave as the "
    "textbook or the label says."
)
_SOUND = "Although real benches have faults, this one has none: you can trust its instruments and its labels."


def is_closed(briefing: str) -> bool:
    if briefing not in BRIEFINGS:
        raise unknown("briefing", briefing, BRIEFINGS)
    return briefing == "closed"


def describe(
    lab: Lab, briefing: str = "open", *, stated: Mapping[str, float | str] | None = None, readings: str | None = None
) -> str:
    """The task as a supervisor would set it, without how to reply.

    The `closed` briefing holds no model, prior, noise or hidden quantity. A one-reply task also has hidden values that
    are `stated`, and the table of its `readings`.
    """
    family, stated, slot, closed = lab.family, stated or {}, slot_of(lab), is_closed(briefing)
    instrument = _instruments(family, lab.budget, readings is None, closed)
    sections = (
        f"# {family.title}\n{(closed and family.closed_task) or family.task}",
        _known(family, slot.given, stated, closed),
        _untold(family) if closed else _unknown(family, tuple(stated), *_departures(family, slot.batch.options.hidden)),
        instrument if readings is None else f"{instrument}\n\n## Readings\n{readings}",
        f"The bench stands at {bench_line(lab.bench)}" if readings is None and family.apparatus.shown else "",
        _answer(family),
        f"## Scoring\n{scoring_rule(family, lab.tolerance, closed)}",
    )
    return "\n\n".join(filter(None, sections))


@cache
def reply_rules(family: Family) -> str:
    """The examples hold no values, so copying one scores nothing."""
    operations = family.apparatus.operations
    forms = "\n".join(f'{{"{name}": {_blank(operation.settings)}}}' for name, operation in operations.items())
    one, several = "take a reading", 'readings in one reply, give "measure" a list of such settings'
    if list(operations) != [MEASURE]:
        one, several = "perform an operation", "in one reply, give a JSON list of such objects, in order"
    return (
        f"Think as much as you like, then end each reply with one JSON object. To {one}:\n{forms}\n"
        f"For several {several}. To answer, which ends the task:\n"
        f'{{"submit": {_blank(family.answers)}}}\n'
        "Give plain numbers, in the units above."
    )


@cache
def single_reply_rules(family: Family, strict: bool) -> str:
    form = "It must be exactly one JSON object, with no prose or code fence" if strict else "End it with a JSON object"
    return f"You have one reply. {form}:\n{_blank(family.answers)}\nGive plain numbers, in the units above."


def _blank(fields: Fields) -> str:
    return "{" + ", ".join(f'"{name}": {_placeholder(field)}' for name, field in fields.declared.items()) + "}"


def _placeholder(field: Declared) -> str:
    if isinstance(field, Probabilities):
        return '{"<name>": <probability>, ...}'
    if isinstance(field, Subset):
        constants = ", ".join(f'"{key}": <number>' for key in field.constants)
        return f'[{{"{field.keys[0]}": "<text>", {constants}}}, ...]'
    return '"<name>"' if isinstance(field, Choice) else "<number>"


def _known(family: Family, numbers: list[float], stated: Mapping[str, float | str], closed: bool) -> str:
    lines = [line(numbers[column]) for column, line in _given_lines(family, closed)]
    if stated:
        lines.append("This time, you are also told what you would otherwise have to find:")
        lines += [f"- {name} = {exact(value)}{_label(family.hidden[name])}" for name, value in stated.items()]
    if family.table:
        lines.append(f"\n{calibration_text(family, numbers)}")
    return "## What is known\n" + "\n".join(lines) if lines else ""


@cache
def _given_lines(family: Family, closed: bool) -> list[tuple[int, Callable[[float], str]]]:
    """The column of each given value that is told, and what makes a line of its number."""

    def line(name: str, quantity: Quantity) -> Callable[[float], str]:
        start, label = f"- {name} = ", _label(quantity)
        if not isinstance(quantity, Choice):
            return lambda number: start + exact(number) + label
        facts = [f": {fact}" for fact in quantity.facts] or [""] * len(quantity.options)
        return lambda number: start + quantity.options[int(number)] + label + facts[int(number)]

    fields = enumerate(family.given.items())
    return [(column, line(name, q)) for column, (name, q) in fields if not (closed and q.open_only)]


def _label(quantity: Quantity) -> str:
    return f" {quantity.unit}".rstrip() + f" ({quantity.label})"


def _untold(family: Family) -> str:
    return _UNTOLD + (_FAULTY if family.has_faults else _SOUND)


def _departures(family: Family, hidden: Mapping[str, Any] | None) -> tuple[bool, tuple[tuple[str, Range], ...]]:
    """Whether any hidden value is pinned, and the ranges that take the place of the family's."""
    if not hidden:
        return False, ()
    ranges = hidden_ranges(family, hidden)
    return len(ranges) < len(hidden), tuple(ranges.items())


@lru_cache(1024)
def _unknown(family: Family, stated: tuple[str, ...], pinned: bool, shifted: tuple[tuple[str, Range], ...]) -> str:
    hidden = {name: field for name, field in family.hidden.declared.items() if name not in stated}
    if not hidden:
        return ""
    lines = ["## What is unknown"]
    if family.prior or pinned:
        lines += [f"- {name}: {hidden_rule(field)}" for name, field in hidden.items()]
    if pinned:  # a teacher's values follow no prior
        return "\n".join(lines)
    if family.prior:
        lines.append("The sample follows from these random draws, each independent of the others:")
    else:
        lines.append("The sample was drawn at random" + (", each quantity independently:" if len(hidden) > 1 else ":"))
    ranges = dict(shifted)
    for name, field in family.draws.declared.items():
        if name not in stated:
            lines.append(
                f"- {name}: {meaning(field)}; {prior_rule(field, ranges.get(name)).removesuffix(' ' + field.unit)}"
            )
    for name, ends in shifted:
        if name not in family.draws:
            lines.append(f"It was drawn again until {name} lay from {exact(ends[0])} to {exact(ends[1])}.")
    if family.admits:
        lines.append(f"It was drawn again until {family.admits.rule}.")
    return "\n".join(lines)


@lru_cache(1024)
def _instruments(family: Family, budget: int, chosen: bool, closed: bool) -> str:
    apparatus, count = family.apparatus, f"{budget} reading{'s' if budget > 1 else ''}"
    if list(apparatus.operations) == [MEASURE] and not (apparatus.has_costs or apparatus.is_declared):
        if chosen:
            opening = f"You may take up to {count}, and unused ones earn nothing. For each, you choose:"
        else:
            opening = f"The {count} below, already taken for you, are all that you get. Each has:"
        measure = apparatus.operations[MEASURE]
        return "\n".join(filter(None, ["## The instrument", measure.about, opening, *operation_rules(measure, closed)]))
    if chosen:
        opening = f"You have a budget of {budget}. Each operation costs part of it, and what you leave earns nothing."
    else:
        opening = "The operations under Readings were performed for you, in that order, and are all that you get."
    lines = ["## The bench", opening]
    if apparatus.shown:
        lines.append("The bench remembers what was done. " + ("You are shown:" if chosen else "It keeps track of:"))
        lines += [f"- {name}: {meaning(quantity)}" for name, quantity in apparatus.shown.items()]
    operations = list(apparatus.operations.values())
    for operation in operations:
        lines += [f"\n### {operation.name}", operation_summary(operation) if chosen else operation.about]
        lines += _without_repeats(operation, operations, closed)
    return "\n".join(filter(None, lines))


def _without_repeats(operation: Operation, operations: list[Operation], closed: bool) -> list[str]:
    rules, settings = operation_rules(operation, closed), list(operation.settings)
    first = next(other for other in operations if list(other.settings) == settings)
    if first is operation or not settings:
        return rules
    return [f"It has the same settings as {first.name}.", *rules[len(settings) :]]


@cache
def _answer(family: Family) -> str:
    lines = ["## Your answer"]
    for name, field in family.answers.declared.items():
        lines.append(f"- {name}: {answer_rule(family, name)}")
        lines += [f"  - {option}: {fact}" for option, fact in facts_of(field)]
    return "\n".join(lines)
