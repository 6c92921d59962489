"""What a language agent is told of a measurement family. Every word follows from the family's declaration."""

import json
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from chemlab_gym.declaration.apparatus import MEASURE
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared, Fields, Values
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.wording import (
    answer_rule,
    cost_rule,
    exact,
    hidden_rule,
    meaning,
    operation_rules,
    prior_rule,
    scoring_rule,
)
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.text.calibration import calibration_text

READING_FORMAT = "%.5g"  # far finer than any instrument's noise


def describe(lab: Lab, *, stated: Mapping[str, float | str] | None = None, readings: str | None = None) -> str:
    """The task as a supervisor would set it, without how to reply.

    A one-reply task also has hidden values that are `stated`, and the table of its `readings`.
    """
    family, stated, slot = lab.family, stated or {}, slot_of(lab)
    instrument = _instruments(family, lab.budget, readings is None)
    bench = family.apparatus.shown and lab.bench
    sections = (
        f"# {family.title}\n{family.task}",
        _known(family, slot.given, stated),
        _unknown(family, tuple(stated), bool(slot.batch.options.hidden)),
        instrument if readings is None else f"{instrument}\n\n## Readings\n{readings}",
        f"The bench stands at {reading_line(bench)}" if bench else "",
        _answer(family),
        f"## Scoring\n{scoring_rule(family, lab.tolerance)}",
    )
    return "\n\n".join(filter(None, sections))


@cache
def reply_rules(family: Family) -> str:
    """The examples hold no values, so copying one scores nothing."""
    operations = family.apparatus.operations
    forms = "\n".join(f'{{"{name}": {_blank(operation.settings)}}}' for name, operation in operations.items())
    one, several = "take a reading", 'readings in one reply, give "measure"'
    if list(operations) != [MEASURE]:
        one, several = "perform an operation", "of one kind in one reply, give its name"
    return (
        f"Think as much as you like, then end each reply with one JSON object. To {one}:\n{forms}\n"
        f"For several {several} a list of such settings. To answer, which ends the task:\n"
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
        return f'[{{"{field.keys[0]}": "<text>", "{field.keys[1]}": <number>}}, ...]'
    return '"<name>"' if isinstance(field, Choice) else "<number>"


def _known(family: Family, numbers: list[float], stated: Mapping[str, float | str]) -> str:
    given = family.given.to_values(numbers)
    lines = [f"- {name} = {exact(given[name])}{about}" for name, about in _labels(family, "given").items()]
    if stated:
        lines.append("This time, you are also told what you would otherwise have to find:")
        lines += [f"- {name} = {exact(value)}{_labels(family, 'hidden')[name]}" for name, value in stated.items()]
    if family.table:
        lines.append(f"\n{calibration_text(family, numbers)}")
    return "## What is known\n" + "\n".join(lines)


@cache
def _labels(family: Family, record: str) -> dict[str, str]:
    return {name: f" {q.unit}".rstrip() + f" ({q.label})" for name, q in getattr(family, record).declared.items()}


@cache
def _unknown(family: Family, stated: tuple[str, ...], pinned: bool) -> str:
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
    for name, field in family.draws.declared.items():
        if name not in stated:
            lines.append(f"- {name}: {meaning(field)}; {prior_rule(field).removesuffix(' ' + field.unit)}")
    if family.admits:
        lines.append(f"It was drawn again until {family.admits.rule}.")
    return "\n".join(lines)


@lru_cache(1024)
def _instruments(family: Family, budget: int, chosen: bool) -> str:
    apparatus, count = family.apparatus, f"{budget} reading{'s' * (budget > 1)}"
    if apparatus.is_simple:
        if chosen:
            opening = f"You may take up to {count}, and unused ones earn nothing. For each, you choose:"
        else:
            opening = f"The {count} below, already taken for you, are all that you get. Each has:"
        return "\n".join(["## The instrument", opening, *operation_rules(apparatus.operations[MEASURE])])
    if chosen:
        opening = f"You have a budget of {budget}. Each operation costs part of it, and what you leave earns nothing."
    else:
        opening = "The operations below were already performed for you, in order, and are all that you get."
    lines = ["## The bench", opening]
    if apparatus.shown:
        lines.append("The bench remembers. After each operation you are shown:")
        lines += [f"- {name}: {meaning(quantity)}" for name, quantity in apparatus.shown.items()]
    for name, operation in apparatus.operations.items():
        lines += [f"\n### {name}", f"{operation.about} It costs {cost_rule(operation)}.".lstrip()]
        lines += operation_rules(operation)
    return "\n".join(lines)


@cache
def _answer(family: Family) -> str:
    return "\n".join(
        ["## Your answer", *(f"- {name}: {answer_rule(family, name)}" for name in family.answers.declared)]
    )


def reading_line(reading: Values) -> str:
    """A JSON object: the settings exactly, then the result."""
    *settings, (name, result) = reading.items()
    members = [f'"{key}": {_json(value, exact)}, ' for key, value in settings]
    return f'{{{"".join(members)}"{name}": {_json(result, READING_FORMAT.__mod__)}}}'


def _json(value: Any, spell: Callable[[float], str]) -> str:
    if isinstance(value, float):
        return spell(value)
    if isinstance(value, list):
        return f"[{', '.join(map(READING_FORMAT.__mod__, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {spell(number)}" for key, number in value.items()) + "}"
    return json.dumps(value)
