"""The values that a person types after a command: in order, as in `2 5`, or by name, as in `time_min=30`."""

import re
from typing import Any

from chemlab_gym.declaration.fields import Declared, Fields, Limits, Values
from chemlab_gym.declaration.groups import Group, Probabilities, Subset
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.wording import brief
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.grades import members
from chemlab_gym.text.quantities import read_number

MAX_CHARACTERS = 2000
_EMPTY = "nothing"


def typed_values(fields: Fields, text: str, limits: Limits) -> Values:
    """The fields that the text gives, each checked. It may leave some out."""
    if len(text) > MAX_CHARACTERS:
        raise ChemLabError(f"a line may have at most {MAX_CHARACTERS} characters")
    texts = _by_name(fields, text) if re.search("=(?!>)", text) else _in_order(fields, text)
    return {name: typed_value(fields, name, value, limits) for name, value in texts.items()}


def typed_value(fields: Fields, name: str, text: str, limits: Limits) -> Any:
    field = fields.declared[name]
    if isinstance(field, Group):
        return field.to_value(fields.checked(name, _members(name, field, text), limits))
    value = text if isinstance(field, Choice) else read_number(name, text, field.unit)
    return field.to_value(fields.checked(name, value, limits)[0])


def how_to_type(field: Declared) -> str:
    if isinstance(field, Probabilities):
        return f"type one option, or several as in {field.options[0]}: 0.8; {field.options[-1]}: 0.2"
    if isinstance(field, Subset):
        constants = tuple(quantity.high for quantity in field.constants.values())
        return f"type each as in {field.candidates[0]}: {brief(constants)}, with ; between them"
    return ""


def as_typed(field: Declared, value: Any) -> str:
    """A value as it can be typed again."""
    if not isinstance(field, Group):
        return brief(value)
    listed = {m: n for m, n in members(field, value).items() if isinstance(field, Subset) or n > 1e-4}
    return "; ".join(f"{member}: {brief(numbers)}" for member, numbers in listed.items()) or _EMPTY


def _members(name: str, field: Group, text: str) -> Any:
    """As in `yes: 80%; no: 20%`."""
    if isinstance(field, Probabilities) and text.casefold() in map(str.casefold, field.options):
        return text
    listed: dict[str, Any] = {}
    for part in re.split(r";|(?<=[\d%]),\s", text) if text.casefold() != _EMPTY else ():
        member, colon, number = (word.strip() for word in part.rpartition(":"))
        if not colon or member in listed:
            problem = f"{shown(member)} is given twice" if colon else f"{shown(number)} is not understood"
            raise ChemLabError(f"{name}: {problem}; {how_to_type(field)}")
        if isinstance(field, Subset):
            listed[member] = {field.keys[0]: member, **_constants(name, field, number)}
        else:
            listed[member] = read_number(name, number.removesuffix("%"), "") / (100 if number.endswith("%") else 1)
    return list(listed.values()) if isinstance(field, Subset) else listed


def _constants(name: str, subset: Subset, text: str) -> dict[str, float]:
    """As in `0.3 / 2`. A unit such as 1/h has no spaces in it."""
    numbers = text.split(" / ", len(subset.constants) - 1)
    if len(numbers) < len(subset.constants):
        raise ChemLabError(f"{name}: each needs its {' / '.join(subset.constants)}; {how_to_type(subset)}")
    constants = zip(subset.constants.items(), numbers, strict=True)
    return {key: read_number(name, number, quantity.unit) for (key, quantity), number in constants}


def _by_name(fields: Fields, text: str) -> dict[str, str]:
    before, *pairs = re.split(r"\b(\w+)\s*=(?!>)", text)
    if before.strip():
        raise ChemLabError(f"give every value by name or none, not {shown(text)}")
    spellings = {name.casefold(): name for name in fields.declared}
    names = [name if name in fields.declared else spellings.get(name.casefold(), name) for name in pairs[::2]]
    fields.refuse_unknown(names)
    if len(set(names)) < len(names):
        raise ChemLabError(f"{max(names, key=names.count)} is given twice")
    return {name: value.strip(" \t,;") for name, value in zip(names, pairs[1::2], strict=True)}


def _in_order(fields: Fields, text: str) -> dict[str, str]:
    """A comma with no space after it does not separate, since 0,5 may be meant as a half."""
    if len(fields.declared) == 1 and text:
        return dict.fromkeys(fields.declared, text)
    if text and any(isinstance(field, Group) for field in fields.declared.values()):
        raise ChemLabError(f"give these values by name, as in {next(iter(fields.declared))}=..., or be asked for each")
    names: list[str] = list(fields)
    values: list[str] = []
    for word in re.split(r"[,;]\s+", text) if re.search(r"[,;]\s", text) else text.split():
        last = fields[names[len(values) - 1]] if values else None
        if last and (word == last.unit or (isinstance(last, Choice) and _continues(last, f"{values[-1]} {word}"))):
            values[-1] += f" {word}"
        elif len(values) < len(names):
            values.append(word)
        else:
            raise ChemLabError(f"too many values in {shown(text)}; give {', '.join(names) or 'none'}")
    return dict(zip(names, values, strict=False))


def _continues(choice: Choice, words: str) -> bool:
    return any(f"{option} ".casefold().startswith(f"{words} ".casefold()) for option in choice.options)
