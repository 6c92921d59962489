"""Readings and the bench as lines of JSON, and the recognition of those that a model quotes."""

import json
from collections.abc import Callable
from typing import Any

from chemlab_gym.declaration.apparatus import OPERATION, Apparatus
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.wording import exact

READING_FORMAT = "%.5g"  # far finer than any instrument's noise
_rounded = READING_FORMAT.__mod__


def reading_line(apparatus: Apparatus, reading: Values) -> str:
    """The settings exactly, then any result."""
    instrument = (
        apparatus.only_reading
        or (apparatus.operations[reading[OPERATION]] if apparatus.has_choice else apparatus.operation_in(())).reading
    )
    result = instrument and instrument.name
    members = [f'"{name}": {_json(value, _rounded if name == result else exact)}' for name, value in reading.items()]
    return f"{{{', '.join(members)}}}"


def bench_line(bench: Values) -> str:
    return _json(bench, "{:.12g}".format)


def recogniser(apparatus: Apparatus, readings: list[Values]) -> Callable[[tuple[str | None, Any]], bool]:
    """Tells whether an action, or with no name a quoted reading, is among these, to three figures of each setting."""

    def key(name: object, values: Values) -> tuple[object, ...]:
        settings = (values.get(setting) for setting in apparatus.settings if setting != OPERATION)
        return name, *(f"{value:.3g}" if type(value) in (int, float) else str(value) for value in settings)

    only = next(iter(apparatus.operations))
    taken = {key(name, reading) for reading in readings for name in (None, reading.get(OPERATION, only))}

    def is_past(action: tuple[str | None, Any]) -> bool:
        name, values = action
        return all(key(name, one) in taken for one in (values if isinstance(values, list) else [values]))

    return is_past


def _json(value: Any, spell: Callable[[float], str]) -> str:
    if isinstance(value, float):
        return spell(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_rounded, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key, spell)}: {_json(item, spell)}" for key, item in value.items()) + "}"
    return json.dumps(value)
