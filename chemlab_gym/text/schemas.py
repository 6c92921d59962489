"""The JSON schemas of a family's settings and answer, and the reading of a model's values for them."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields, Values
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.wording import answer_rule, setting_rule
from chemlab_gym.text.quantities import read_number

Schema = dict[str, Any]


@cache
def setting_schema(family: Family) -> Schema:
    return _record({name: _field(q, setting_rule(q), limited=True) for name, q in family.settings.items()})


@cache
def answer_schema(family: Family) -> Schema:
    """An answer's declared range is only that of the Box, and is no limit here."""
    return _record({name: _field(q, answer_rule(q), limited=bool(q.follows)) for name, q in family.answers.items()})


def read_values(fields: Fields, written: Mapping[str, Any]) -> Values:
    """Values as a model writes them, such as "2.5 mL", as `Lab` takes them. `Lab` checks all else."""
    values = dict(written)
    for name, value in written.items():
        if type(value) is not float and name in fields and not isinstance(fields[name], Choice):
            values[name] = read_number(name, value, fields[name].unit)
    return values


def _record(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _field(quantity: Quantity, description: str, limited: bool) -> Schema:
    if isinstance(quantity, Choice):
        return {"type": "string", "enum": list(quantity.options), "description": description}
    field: Schema = {"type": "number", "description": description}
    if limited:
        field |= {"minimum": quantity.low, "maximum": quantity.high}
    elif quantity.domain != "any":
        field["exclusiveMinimum" if quantity.domain == "positive" else "minimum"] = 0
    return field
