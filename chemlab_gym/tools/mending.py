"""Arguments as a model meant them, where its server or host has changed their form."""

from collections.abc import Mapping
from typing import Any

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.strict_json import parse

Schema = Mapping[str, Any]
_OPENINGS = {"array": "[", "object": "{"}
_MENDABLE = (str, list, dict)


def mended(value: Any, schema: Schema, name: str) -> Any:
    """A list or an object that came as JSON text is read. A null is left out where the schema allows only that.

    Servers that parse a model's calls from markup pass every argument on as text, and strict ones fill each
    optional argument. All else is left for the tool to check.
    """
    forms = forms_of(schema)
    if isinstance(value, str) and not any(map(_takes_text, forms)) and any(_opens(value, form) for form in forms):
        try:
            value = parse(value.strip())
        except ChemLabError as error:
            raise ChemLabError(f"{name}: {error}") from None
    fitting = [form for form in forms if form.get("type") == ("array" if isinstance(value, list) else "object")]
    if len(fitting) != 1:
        return value
    if isinstance(value, list):
        return [mended(member, _item(fitting[0], place), f"{name}[{place}]") for place, member in enumerate(value)]
    return mended_members(value, fitting[0]) if isinstance(value, dict) else value


def mended_members(members: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """`mended`, for an object."""
    whole = dict(members)
    for name, member in members.items():
        if type(member) is float:  # as nearly all are
            continue
        fields = schema.get("properties", {})
        field = fields.get(name, schema.get("additionalProperties"))
        if member is None and name in fields and name not in schema.get("required", ()) and not takes_null(field):
            del whole[name]
        elif isinstance(member, _MENDABLE) and isinstance(field, dict):
            whole[name] = mended(member, field, name if name in fields else shown(name))
    return whole


def forms_of(schema: Schema) -> list[Schema]:
    """The alternatives that a schema allows, each of one type."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [form for option in options for form in forms_of(option)]
    kinds = schema.get("type")
    return [{**schema, "type": kind} for kind in kinds] if isinstance(kinds, list) else [schema]


def takes_null(schema: Schema) -> bool:
    return any(
        None in form["enum"] if "enum" in form else form.get("type") in (None, "null") for form in forms_of(schema)
    )


def _takes_text(form: Schema) -> bool:
    return form.get("type") in (None, "string")


def _opens(text: str, form: Schema) -> bool:
    return form["type"] in _OPENINGS and text.lstrip().startswith(_OPENINGS[form["type"]])


def _item(form: Schema, place: int) -> Schema:
    first = form.get("prefixItems", ())
    item = first[place] if place < len(first) else form.get("items")
    return item if isinstance(item, dict) else {}
