"""The values that a person types after a command: in order, as in `2 5`, or by name, as in `time_min=30`."""

import re

from chemlab_gym.declaration.fields import Fields, Limits, Values
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.text.quantities import read_number

MAX_CHARACTERS = 2000


def typed_values(fields: Fields, text: str, limits: Limits) -> Values:
    """The fields that the text gives, each checked. It may leave some out."""
    if len(text) > MAX_CHARACTERS:
        raise ChemLabError(f"a line may have at most {MAX_CHARACTERS} characters")
    texts = _by_name(fields, text) if "=" in text else _in_order(fields, text)
    return {name: typed_value(fields, name, value, limits) for name, value in texts.items()}


def typed_value(fields: Fields, name: str, text: str, limits: Limits) -> float | str:
    field = fields[name]
    value = text if isinstance(field, Choice) else read_number(name, text, field.unit)
    return field.to_value(fields.checked(name, value, limits)[0])


def _by_name(fields: Fields, text: str) -> dict[str, str]:
    before, *pairs = re.split(r"\b(\w+)\s*=", text)
    if before.strip():
        raise ChemLabError(f"give every value by name or none, not {shown(text)}")
    spellings = {name.casefold(): name for name in fields}
    names = [name if name in fields else spellings.get(name.casefold(), name) for name in pairs[::2]]
    fields.refuse_unknown(names)
    if len(set(names)) < len(names):
        raise ChemLabError(f"{max(names, key=names.count)} is given twice")
    return {name: value.strip(" \t,;") for name, value in zip(names, pairs[1::2], strict=True)}


def _in_order(fields: Fields, text: str) -> dict[str, str]:
    """A comma with no space after it does not separate, since 0,5 may be meant as a half."""
    if len(fields) == 1 and text:
        return dict.fromkeys(fields, text)
    names: list[str] = list(fields)
    values: list[str] = []
    for word in re.split(r"[,;]\s+", text) if re.search(r"[,;]\s", text) else text.split():
        last = fields[names[len(values) - 1]] if values else None
        if last and (word == last.unit or (isinstance(last, Choice) and _continues(last, f"{values[-1]} {word}"))):
            values[-1] += f" {word}"
        elif len(values) < len(names):
            values.append(word)
        else:
            raise ChemLabError(f"too many values in {shown(text)}; give {', '.join(names)}")
    return dict(zip(names, values, strict=False))


def _continues(choice: Choice, words: str) -> bool:
    return any(f"{option} ".casefold().startswith(f"{words} ".casefold()) for option in choice.options)
