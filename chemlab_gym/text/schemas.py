"""A family's operations and answer as tools with JSON schemas, and the reading of a model's values for them."""

import json
from collections.abc import Callable, Container, Mapping
from functools import cache, partial
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared, Fields, Values
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.instruments import Operation
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.declaration.wording import answer_rule, operation_summary, setting_rule
from chemlab_gym.errors import shown
from chemlab_gym.text.actions import SUBMIT
from chemlab_gym.text.quantities import read_number
from chemlab_gym.tools import Tool, Toolbox

Schema = dict[str, Any]


def lab_toolbox(family: Family, mode: str, play: Callable[[str, Values], object]) -> Toolbox:
    """A tool for each operation, and `submit`. Each passes its name and arguments to `play`."""
    tools = []
    for name, operation in family.apparatus.operations.items() if mode != "single-turn" else ():
        about = operation_summary(operation)
        if family.apparatus.one_number_a_turn and not operation.about:
            about = "Spend one reading at these settings, and get its result."
        tools.append(Tool(name, about, setting_schema(operation), partial(play, name)))
    submit = Tool(SUBMIT, "Submit your answer. This ends the task.", answer_schema(family), partial(play, SUBMIT))
    return Toolbox([*tools, submit])


def tool_schemas(family: Family, verbosity: str = "brief") -> list[Schema]:
    """Those of any episode in the tools mode. They need no lab, so nothing is compiled."""
    schemas: list[Schema] = json.loads(_written_schemas(family, verbosity))  # the quickest deep copy
    return schemas


@cache
def _written_schemas(family: Family, verbosity: str) -> str:
    return json.dumps(lab_toolbox(family, "tools", lambda name, arguments: None).schemas(verbosity))


@cache
def setting_schema(operation: Operation) -> Schema:
    fields = operation.settings.items()
    return _record(
        {name: _field(quantity, limited=True) | {"description": setting_rule(quantity)} for name, quantity in fields}
    )


@cache
def answer_schema(family: Family) -> Schema:
    """Unless it is a limit, an answer's declared range is only that of the Box."""
    fields = family.answers.declared
    properties = {
        name: _field(field, name in family.answer_limits) | {"description": answer_rule(family, name)}
        for name, field in fields.items()
    }
    return _record(properties, [name for name, field in fields.items() if isinstance(field, Quantity) and field.when])


def read_values(fields: Fields, written: Mapping[str, Any]) -> Values:
    """Values as a model writes them, such as "2.5 mL", as `Lab` takes them. `Lab` checks all else."""
    values = dict(written)
    for name, value in written.items():
        if type(value) is not float and (field := fields.declared.get(name)) is not None:
            values[name] = _read(name, field, value)
    return values


def _read(name: str, field: Declared, value: Any) -> Any:
    if isinstance(field, Quantity):
        return value if isinstance(field, Choice) else read_number(name, value, field.unit)
    if isinstance(value, dict):
        unit = field.constant.unit if isinstance(field, Subset) else ""
        return {key: read_number(f"{name}[{shown(key)}]", number, unit) for key, number in value.items()}
    if isinstance(field, Subset) and isinstance(value, list):
        return [_read_member(name, field, member) if isinstance(member, dict) else member for member in value]
    return value


def _read_member(name: str, subset: Subset, member: dict[str, Any]) -> dict[str, Any]:
    units = {key: quantity.unit for key, quantity in subset.constants.items() if key in member}
    return member | {key: read_number(f"{name}: {key}", member[key], unit) for key, unit in units.items()}


def _record(properties: Schema, optional: Container[str] = ()) -> Schema:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _field(field: Declared, limited: bool) -> Schema:
    if isinstance(field, Probabilities):
        return _record(
            {option: {"type": "number", "minimum": 0, "maximum": 1} for option in field.options}, field.options
        )
    if isinstance(field, Subset):
        signed, unsigned = {"type": "number"}, {"type": "number", "minimum": 0}
        constants = {key: signed if q.domain == "any" else unsigned for key, q in field.constants.items()}
        member = _record({field.keys[0]: {"type": "string"}, **constants})
        return {"type": "array", "items": member, "minItems": field.size[0], "maxItems": field.size[1]}
    assert isinstance(field, Quantity)
    if isinstance(field, Choice):
        return {"type": "string", "enum": list(field.options)}
    schema: Schema = {"type": "number", "description": ""}
    if limited:
        schema |= {"minimum": field.low, "maximum": field.high}
    elif field.domain != "any":
        schema["exclusiveMinimum" if field.domain == "positive" else "minimum"] = 0
    return schema
