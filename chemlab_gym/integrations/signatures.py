"""A family's tools as TRL shows them to a model. It reads them from methods, whose signatures can say only so much."""

import inspect
from collections.abc import Callable
from typing import Any, Literal

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Declared
from chemlab_gym.text.actions import SUBMIT
from chemlab_gym.text.schemas import Schema, tool_schemas

# For each type of a field: its hint, and what Transformers makes of that hint.
_TYPES: dict[str, tuple[Any, Schema]] = {
    "number": (float, {"type": "number"}),
    "string": (str, {"type": "string"}),
    "object": (dict[str, float], {"type": "object", "additionalProperties": {"type": "number"}}),
    "array": (list[dict], {"type": "array", "items": {"type": "object"}}),  # type: ignore[type-arg]
}


def training_schemas(family: Family) -> list[Schema]:
    """In TRL's order, down to that of the keys. They leave each field's meaning and limits to the prompt."""
    fields = {name: operation.settings.declared for name, operation in family.apparatus.operations.items()}
    fields[SUBMIT] = family.answers.declared
    schemas = sorted(tool_schemas(family), key=lambda schema: schema["function"]["name"])
    for function in (schema["function"] for schema in schemas):
        declared, full = fields[function["name"]], function["parameters"]
        properties = {name: _field(field, declared[name]) for name, field in full["properties"].items()}
        required = {"required": full["required"]} if full["required"] else {}
        function["parameters"] = {"type": "object", "properties": properties, **required}
    return schemas


def _field(full: Schema, declared: Declared) -> Schema:
    """Transformers demands a description."""
    options = {"enum": full["enum"]} if "enum" in full else {}
    return {**_TYPES[full["type"]][1], **options, "description": declared.unit or "see the task"}


def signed(method: Callable[..., str], name: str, description: str, parameters: Schema) -> Callable[..., str]:
    """The method, with the name, signature and docstring that stand for one of those schemas."""
    fields, parameter = parameters["properties"], inspect.Parameter
    hints = {key: _hint(field) for key, field in fields.items()}
    defaults = dict.fromkeys(parameters.get("required", ()), parameter.empty)
    keywords = [
        parameter(key, parameter.KEYWORD_ONLY, default=defaults.get(key), annotation=hints[key]) for key in hints
    ]
    described = "".join(f"    {key}: {field['description']}\n" for key, field in fields.items())
    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"{description}\n\nArgs:\n{described}" if fields else description
    method.__annotations__ = hints
    vars(method)["__signature__"] = inspect.Signature([parameter("self", parameter.POSITIONAL_ONLY), *keywords])
    return method


def _hint(field: Schema) -> Any:
    return Literal[tuple(field["enum"])] if "enum" in field else _TYPES[field["type"]][0]
