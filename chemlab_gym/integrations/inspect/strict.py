"""Tools for the providers that mark them all as strict, a form in which every key of every object is required."""

from typing import Any

from chemlab_gym.tools.mending import Schema, takes_null

_SCALAR = [{"type": kind} for kind in ("string", "number", "boolean", "null")]
_ANYTHING = {"anyOf": [*_SCALAR, {"type": "array", "items": {"anyOf": _SCALAR}}]}


def strict(schema: Schema) -> dict[str, Any]:
    """An optional key may be null, and an object with free keys comes as JSON text. The toolbox undoes both."""
    form = {key: value for key, value in schema.items() if key not in ("default", "oneOf", "prefixItems")}
    if "default" in schema:
        form["description"] = f"{form.get('description', '')} By default {schema['default']!r}.".lstrip()
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return form | {"anyOf": list(map(strict, options))}
    if form.get("type") == "array":
        return form | {"items": strict(form.get("items", {}))}
    if form.get("type") == "object" and "properties" not in form:
        return {"type": "string", "description": f"{form.get('description', '')} A JSON object, as text.".lstrip()}
    if form.get("type") == "object":
        return form | strict_record(form)
    return form if "type" in form or "enum" in form else form | _ANYTHING


def strict_record(schema: Schema) -> dict[str, Any]:
    fields = {name: strict(field) for name, field in schema.get("properties", {}).items()}
    for name in fields.keys() - schema.get("required", ()):
        if not takes_null(fields[name]):
            about = f"{fields[name].pop('description', '')} Give null to leave it out.".lstrip()
            fields[name] = {"anyOf": [fields[name], {"type": "null"}], "description": about}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
