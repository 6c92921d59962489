"""From a type annotation to its JSON schema, and to a check that refuses rather than guesses."""

import math
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.strict_json import MAX_DEPTH

_QUOTED_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,4})?")


class Kind(NamedTuple):
    """A type of argument. `check(value, name)` returns the value as that type, or raises naming `name`."""

    schema: dict[str, Any]
    check: Callable[[Any, str], Any]


def kind_of(annotation: Any) -> Kind:
    origin, members = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Literal:
        return _choice(members)
    if origin in (Union, UnionType):
        return _union([kind_of(member) for member in members])
    if origin is tuple and members and members[-1] is not Ellipsis:
        return _record([kind_of(member) for member in members])
    if origin in (list, tuple, Sequence):
        return _array(kind_of(members[0] if members else Any), tuple if origin is tuple else list)
    if origin in (dict, Mapping) and (not members or members[0] is str):
        return _object(kind_of(members[1] if members else Any))
    if origin in _SCALARS:
        return _SCALARS[origin]
    raise ChemLabError(
        f"{annotation!r} is not a JSON type; use int, float, str, bool, Literal, list, tuple, dict or a union"
    )


def in_words(schema: Mapping[str, Any]) -> str:
    """A JSON schema's type as a guide or a message states it."""
    if "enum" in schema:
        return " or ".join(map(repr, schema["enum"]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(in_words, options))
    kind = schema.get("type", "any")
    if kind == "array" and schema.get("items"):
        size = schema.get("minItems")
        count = f"{size} x " if size and size == schema.get("maxItems") else ""
        return f"list of {count}{in_words(schema['items'])}"
    return kind if isinstance(kind, str) else " or ".join(kind)


def _refusal(name: str, wanted: str, value: object) -> ChemLabError:
    return ChemLabError(f"{name} must be {wanted}, not {shown(value)}")


def _number(value: Any, name: str, wanted: str = "a finite number") -> float:
    plain = value.strip().replace("\N{MINUS SIGN}", "-") if isinstance(value, str) else value
    if isinstance(plain, str):  # models often quote their numbers
        readable = _QUOTED_NUMBER.fullmatch(plain) is not None
    else:
        readable = isinstance(plain, float | int | numbers.Real) and not isinstance(plain, bool)
    try:
        if readable and math.isfinite(number := float(plain)):
            return number
    except OverflowError:
        pass
    raise _refusal(name, wanted, value)


def _integer(value: Any, name: str) -> int:
    number = _number(value, name, "an integer")
    if isinstance(value, int | numbers.Integral):
        return int(value)
    if not number.is_integer() or abs(number) >= 2**53:  # from there on, a float has lost digits
        raise _refusal(name, "an integer", value)
    return int(number)


def _exactly(kind: type, json_type: str, wanted: str) -> Kind:
    def check(value: Any, name: str) -> Any:
        if not isinstance(value, kind):
            raise _refusal(name, wanted, value)
        return value

    return Kind({"type": json_type}, check)


def _anything(value: Any, name: str, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ChemLabError(f"{name} is nested more than {MAX_DEPTH} deep")
    if isinstance(value, float):
        return _number(value, name)
    if isinstance(value, list | tuple):
        return [_anything(item, name, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: _anything(item, name, depth + 1) for key, item in value.items()}
    return value


_SCALARS: dict[Any, Kind] = {
    float: Kind({"type": "number"}, _number),
    int: Kind({"type": "integer"}, _integer),
    str: _exactly(str, "string", "a string"),
    bool: _exactly(bool, "boolean", "true or false"),
    NoneType: _exactly(NoneType, "null", "null"),
    Any: Kind({}, _anything),
}


def _choice(options: tuple[Any, ...]) -> Kind:
    types = {kind_of(type(option)).schema["type"] for option in options}
    schema = ({"type": types.pop()} if len(types) == 1 else {}) | {"enum": list(options)}

    def check(value: Any, name: str) -> Any:
        for option in options:
            if isinstance(value, bool) == isinstance(option, bool) and value == option:  # True equals 1
                return option
        raise _refusal(name, in_words(schema), value)

    return Kind(schema, check)


def _union(kinds: list[Kind]) -> Kind:
    schema = {"anyOf": [kind.schema for kind in kinds]}

    def check(value: Any, name: str) -> Any:
        readings, refusals = [], []
        for kind in kinds:
            try:
                readings.append(kind.check(value, name))
            except ChemLabError as refusal:
                refusals.append(refusal)
        if not readings:
            optional = kinds[1:] == [_SCALARS[NoneType]]
            raise refusals[0] if optional else _refusal(name, in_words(schema), value)
        # Prefer the member that leaves the value as it was written: for `float | str`, "7" stays text.
        return max(readings, key=lambda reading: (reading == value, type(reading) is type(value)))

    return Kind(schema, check)


def _array(item: Kind, container: type) -> Kind:
    def check(value: Any, name: str) -> Any:
        if not isinstance(value, list | tuple):
            raise _refusal(name, "a list", value)
        return container(item.check(entry, f"{name}[{index}]") for index, entry in enumerate(value))

    return Kind({"type": "array", "items": item.schema}, check)


def _record(kinds: list[Kind]) -> Kind:
    schemas = [kind.schema for kind in kinds]
    schema: dict[str, Any] = {"type": "array", "items": schemas[0]}
    if any(other != schemas[0] for other in schemas):  # keep `items`: model servers demand it of an array
        schema |= {"items": {"anyOf": schemas}, "prefixItems": schemas}

    def check(value: Any, name: str) -> Any:
        if not isinstance(value, list | tuple) or len(value) != len(kinds):
            raise _refusal(name, f"a list of {len(kinds)} values", value)
        return tuple(kind.check(value[index], f"{name}[{index}]") for index, kind in enumerate(kinds))

    return Kind(schema | {"minItems": len(kinds), "maxItems": len(kinds)}, check)


def _object(item: Kind) -> Kind:
    def check(value: Any, name: str) -> Any:
        if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
            raise _refusal(name, "an object", value)
        return {key: item.check(entry, f"{name}[{shown(key)}]") for key, entry in value.items()}

    return Kind({"type": "object", "additionalProperties": item.schema or True}, check)
