"""What a language agent is told of a measurement family. Every word follows from the family's declaration."""

from collections.abc import Mapping
from functools import cache, lru_cache

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.wording import answer_rule, exact, meaning, scoring_rule, setting_rule
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.text.calibration import calibration_text

READING_FORMAT = "%.5g"  # far finer than any instrument's noise


def describe(lab: Lab, *, stated: Mapping[str, float | str] | None = None, readings: str | None = None) -> str:
    """The task as a supervisor would set it, without how to reply.

    A one-reply task also has hidden values that are `stated`, and the table of its `readings`.
    """
    family, stated, slot = lab.family, stated or {}, slot_of(lab)
    instrument = _instrument(family, lab.budget, readings is None)
    sections = (
        f"# {family.title}\n{family.task}",
        _known(family, slot.given, stated),
        _unknown(family, tuple(stated), bool(slot.batch.options.hidden)),
        instrument if readings is None else f"{instrument}\n\n## Readings\n{readings}",
        _answer(family),
        f"## Scoring\n{scoring_rule(family, lab.tolerance)}",
    )
    return "\n\n".join(filter(None, sections))


def _result(family: Family) -> str:
    name, about = family.reading.name, meaning(family.reading.quantity)
    return name if about == name else f"{name} ({about})"


@cache
def reply_rules(family: Family) -> str:
    """The examples hold no values, so copying one scores nothing."""
    return (
        "Think as much as you like, then end each reply with one JSON object. To take a reading:\n"
        f'{{"measure": {_blank(family.settings)}}}\n'
        'For several readings in one reply, give "measure" a list of such settings. To answer, which ends the task:\n'
        f'{{"submit": {_blank(family.answers)}}}\n'
        "Give plain numbers, in the units above."
    )


@cache
def single_reply_rules(family: Family, strict: bool) -> str:
    form = "It must be exactly one JSON object, with no prose or code fence" if strict else "End it with a JSON object"
    return f"You have one reply. {form}:\n{_blank(family.answers)}\nGive plain numbers, in the units above."


def _blank(fields: Fields) -> str:
    blanks = (f'"{name}": ' + ('"<name>"' if isinstance(q, Choice) else "<number>") for name, q in fields.items())
    return f"{{{', '.join(blanks)}}}"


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
    return {name: f" {q.unit}".rstrip() + f" ({q.label})" for name, q in getattr(family, record).items()}


@cache
def _unknown(family: Family, stated: tuple[str, ...], pinned: bool) -> str:
    hidden = {name: quantity for name, quantity in family.hidden.items() if name not in stated}
    if not hidden:
        return ""
    lines = ["## What is unknown"]
    if family.prior is None and not pinned:
        lines.append("The sample was drawn at random" + (", each quantity independently:" if len(hidden) > 1 else ":"))
        return "\n".join(lines + [_drawn(name, q) for name, q in hidden.items()])
    lines += [f"- {name}: {setting_rule(q) if isinstance(q, Choice) else meaning(q)}" for name, q in hidden.items()]
    if not pinned:  # a teacher's values follow no prior
        lines.append("The sample follows from these random draws, each independent of the others:")
        lines += [_drawn(name, q) for name, q in family.draws.items() if name not in stated]
    return "\n".join(lines)


def _drawn(name: str, quantity: Quantity) -> str:
    return f"- {name}: {meaning(quantity)}; {quantity.prior.removesuffix(' ' + quantity.unit)}"


@lru_cache(1024)
def _instrument(family: Family, budget: int, chosen: bool) -> str:
    count = f"{budget} reading{'s' * (budget > 1)}"
    if chosen:
        opening = f"You may take up to {count}, and unused ones earn nothing. For each, you choose:"
    else:
        opening = f"The {count} below, already taken for you, are all that you get. Each has:"
    return "\n".join(
        [
            f"## The instrument\n{opening}",
            *(f"- {name}: {setting_rule(quantity)}" for name, quantity in family.settings.items()),
            f"A reading gives {_result(family)}.",
            f"Model: {family.reading.equation}",
            f"Noise, drawn afresh for each reading: {family.noise.rule}",
        ]
    )


@cache
def _answer(family: Family) -> str:
    return "\n".join(["## Your answer", *(f"- {name}: {answer_rule(q)}" for name, q in family.answers.items())])
