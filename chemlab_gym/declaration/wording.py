"""A declaration in words, as prompts, `help()` and the manual give it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.instruments import Cost, Operation, Reading, Series
from chemlab_gym.declaration.parts import Bell, Leverage, Part, Recipe, Score
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.ranges import Range

MAX_LISTED = 40  # of a subset's candidates; its label must describe a larger set


def exact(value: float | str) -> str:
    """A value as text that reads back to the very same value."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def meaning(field: Declared) -> str:
    return f"{field.label}, in {field.unit}" if field.unit else field.label


def brief(value: Any) -> str:
    """A value to four significant figures, for people."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {brief(item)}" for name, item in value.items() if item)
    if isinstance(value, tuple):
        return " / ".join(map(brief, value))
    if isinstance(value, list):
        members = (" ".join(map(brief, item.values())) if isinstance(item, Mapping) else brief(item) for item in value)
        return "; ".join(members)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.4g}"


def budget_left(family: Family, left: float, budget: int) -> str:
    return f"{left:.6g} of {budget} {'units' if family.apparatus.has_costs else 'readings'} left"


def setting_rule(quantity: Quantity) -> str:
    """What a setting, or an answer that is held to limits, means and may be."""
    if isinstance(quantity, Choice):
        return f"{quantity.label}; one of {', '.join(quantity.options)}"
    bound = quantity.bound + (", so never below its value in the last reading" if quantity.irreversible else "")
    return f"{meaning(quantity)}; from {exact(quantity.low)} to {exact(quantity.high)}{bound and f'; {bound}'}"


def answer_rule(family: Family, name: str) -> str:
    field = family.answers.declared[name]
    if isinstance(field, Probabilities):
        return f"{field.label}; a probability for each of {', '.join(field.options)}, adding up to 1"
    if isinstance(field, Subset):
        rules = [field.label, f"a list of {field.size[0]} to {field.size[1]} entries {field.entry}"]
        if len(field.candidates) <= MAX_LISTED:
            rules.append(f"{field.keys[0]}: one of {', '.join(field.candidates)}")
        return "; ".join(rules + [f"{key}: {_number_rule(quantity)}" for key, quantity in field.constants.items()])
    assert isinstance(field, Quantity)
    when = _only_when(field)
    if name in family.answers.optional:
        when = f"; it counts only if the true {_case(field)}, so give what it would then be, or leave it out"
    if name in family.answer_limits or isinstance(field, Choice):
        return setting_rule(field) + when
    return _number_rule(field) + when


def facts_of(field: Declared) -> list[tuple[str, ...]]:
    """Each option with what is said of it, if the field is a choice that says anything."""
    choice = field.choice if isinstance(field, Probabilities) else field
    return list(zip(choice.options, choice.facts, strict=False)) if isinstance(choice, Choice) else []


def _number_rule(quantity: Quantity) -> str:
    return meaning(quantity) + ("" if quantity.domain == "any" else f"; {quantity.domain}")


def _only_when(quantity: Quantity) -> str:
    return f"; only if {_case(quantity)}" if quantity.when else ""


def _case(quantity: Quantity) -> str:
    return f"{quantity.when[0]} is {' or '.join(quantity.when[1:])}"


def hidden_rule(field: Declared) -> str:
    """What a hidden field is, without how it is drawn."""
    if isinstance(field, Quantity):
        return (setting_rule(field) if isinstance(field, Choice) else meaning(field)) + _only_when(field)
    return field.label


def prior_rule(field: Declared, ends: Range | None = None) -> str:
    """How it is drawn: by the family, or from a range of the user's."""
    if isinstance(field, Subset):
        size = f"{field.size[0]} to {field.size[1]} of the {len(field.candidates)} candidates"
        constants = " and ".join(f"its {key} {quantity.prior}" for key, quantity in field.constants.items())
        return f"{size}, {_odds_rule(field)}, each with {constants}"
    assert isinstance(field, Quantity)
    if ends and isinstance(field, Choice):
        return f"equally likely to be any of {', '.join(map(field.to_value, ends))}" + _only_when(field)
    return (field.uniform_between(*ends) if ends else field.prior) + _only_when(field)


def _odds_rule(subset: Subset) -> str:
    if not subset.odds:
        return "all equally likely"
    odds = [f"{times:g} for {name}" for name, times in subset.odds.items()]
    others = ["1 for any other"] if len(odds) < len(subset.candidates) else []
    return f"drawn with the odds {', '.join(odds + others)} (all are drawn again if one repeats)"


def cost_rule(operation: Operation) -> str:
    cost = operation.cost
    return f"{cost.rule} (at least {cost.least:g})" if isinstance(cost, Cost) else f"{cost:g}"


def result_rule(reading: Reading) -> str:
    """What a reading holds."""
    about, channels = meaning(reading.quantity), reading.channels
    result = reading.name if about == reading.name else f"{reading.name} ({about})"
    if isinstance(channels, Series) and channels.place:
        return f"{result} at {len(channels.points)} values of {channels.name}: {channels.rule}"
    if isinstance(channels, Series):
        points = ", ".join(f"{point:g}" for point in channels.points)
        scale = f"times {channels.times}" if channels.times else channels.unit
        return f"{result} at {channels.name} = {points} {scale}".rstrip()
    return f"{result} for each of {', '.join(channels)}" if channels else result


def operation_summary(operation: Operation) -> str:
    return f"{operation.about} It costs {cost_rule(operation)}.".lstrip()


def operation_rules(operation: Operation, closed: bool = False) -> list[str]:
    """A line for each setting, and then what it needs and gives. The `closed` briefing has no model and no noise."""
    lines = [f"- {name}: {setting_rule(quantity)}" for name, quantity in operation.settings.items()]
    if operation.needs:
        lines.append(f"It needs: {operation.needs.rule}.")
    if operation.reading:
        lines.append(f"A reading gives {result_rule(operation.reading)}.")
    if operation.reading and operation.noise and not closed:
        lines.append(f"Model: {operation.reading.equation}")
        lines.append(
            f"Noise, drawn afresh for each {'number' if operation.width > 1 else 'reading'}: {operation.noise.rule}"
        )
    return lines


@lru_cache(1024)
def part_rules(family: Family, tolerance: float, closed: bool = False) -> dict[str, str]:
    parts = family.scored.items()
    rules = {name: (closed and _in_outline(name, part)) or _credit(family, part, tolerance) for name, part in parts}
    if "design" in rules and not family.free_design:
        rules["design"] = f"accuracy * credit, where the credit is {rules['design']}"
    return rules


def scoring_rule(family: Family, tolerance: float, closed: bool = False) -> str:
    parts = family.scored.items()
    terms = [f"{part.weight:g} * {name}" + (" * accuracy" if name == "consistency" else "") for name, part in parts]
    lines = [f"- {name} = {rule}" for name, rule in part_rules(family, tolerance, closed).items()]
    if closed and any(map(_is_a_bell, family.accuracy_parts.values())):
        lines.append(
            f"So z = {tolerance / 2:g} earns 0.88, z = {tolerance:g} earns 0.61, z = {2 * tolerance:g} earns 0.14."
        )
    if family.parts and family.consistency:
        lines.append(f"accuracy is the weighted mean of {', '.join(family.parts)}.")
    if any(re.search(r"\brms\b", line) for line in lines):
        lines.append("rms is the root mean square.")
    return "\n".join([f"score = {' + '.join(terms)}, from 0 to 1", *lines])


def _is_a_bell(part: Part | Leverage) -> bool:
    return isinstance(part, Bell) or (isinstance(part, Recipe) and not part.long_tail)


def _in_outline(name: str, part: Part | Leverage) -> str:
    """For the parts whose rules speak of the model."""
    if isinstance(part, Leverage):
        return (
            "from 0 to 1, for how much the next reading that you propose would add to those that you took, against the "
            "best within the limits. It is 0 if you took too few different readings to find the answer."
        )
    if name == "consistency":
        return "from 0 to 1, for how well what you predict follows from the rest of your answer"
    return ""


def _credit(family: Family, part: Part | Leverage, tolerance: float) -> str:
    z = "z" if tolerance == 1 else f"(z / {exact(tolerance)})"
    curve = f"exp(-{z}^2 / 2), with z =" if _is_a_bell(part) else f"1 / (1 + {z}^2), with z ="
    if isinstance(part, Bell):
        return f"{curve} {part.rule}"
    if isinstance(part, Recipe):
        return f"{curve} (1 - your merit / the best merit within the limits) / {part.width:g}. The merit is {part.rule}"
    if isinstance(part, Score):
        return part.rule
    needed = family.readings_needed
    enough = f"readings at {needed} or more different settings" if needed > 1 else "at least one reading"
    return (
        f"(your gain / the best gain within the limits)^{part.power}, where the gain is {part.rule}. "
        f"It takes {enough}, or it is 0."
    )
