"""Reads a task file's JSON, and checks what every kind of task has in common."""

import json
import math
from pathlib import Path
from typing import Any

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.strict_json import MAX_DEPTH, RepeatedKeyError, unique_keys
from chemlab_gym.text.task_sets import MAX_TASKS

MAX_BYTES = 64 * 2**20
MAX_ID = 200
FIELDS = ("input_params", "problem_description")
_SHAPE = 'one JSON object, {"task id": {"input_params": {...}, "problem_description": "..."}, ...}'


def _object(pairs: list[tuple[str, Any]]) -> object:
    try:
        return unique_keys(pairs)
    except RepeatedKeyError as error:
        return error  # refused later, when the task's id is known


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ChemLabError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ChemLabError(f"a task file may have {MAX_BYTES >> 20} MB")
    return content


def read_entries(content: bytes) -> dict[str, Any]:
    """Each task's id, and its entry as yet unchecked."""
    try:
        entries = json.loads(content, object_pairs_hook=_object, strict=False)  # a description may break its lines
    except json.JSONDecodeError as error:
        near = shown(error.doc[max(0, error.pos - 20) : error.pos + 20])
        raise ChemLabError(
            f"invalid JSON at line {error.lineno}, column {error.colno}, near {near}: {error.msg.removesuffix(' at')}. "
            f"A task file is {_SHAPE}, with no comments or trailing commas"
        ) from None
    except UnicodeDecodeError as error:
        raise ChemLabError(f"byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise ChemLabError(f"the JSON is nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise ChemLabError("a number has too many digits") from None
    if isinstance(entries, RepeatedKeyError):
        raise ChemLabError(f"two tasks have the id {shown(entries.key)}")
    if not isinstance(entries, dict) or not entries or "input_params" in entries:
        raise ChemLabError(f"a task file is {_SHAPE}, not {shown(entries)}")
    if len(entries) > MAX_TASKS:
        raise ChemLabError(f"a task file may have {MAX_TASKS:,} tasks, not {len(entries):,}")
    return entries


def read_entry(task_id: str, entry: object) -> tuple[dict[str, Any], str]:
    """A task's `input_params`, and its description, which is empty if it has none."""
    # An id is one segment of a URL, and is printed in tables.
    if not (task_id.isprintable() and task_id.strip(". ")) or "/" in task_id or len(task_id) > MAX_ID:
        raise ChemLabError(f"an id is a name of up to {MAX_ID} printable characters, without '/'")
    _check_data(entry, ())
    if not isinstance(entry, dict):
        raise ChemLabError(f"a task is an object with {' and '.join(FIELDS)}, not {shown(entry)}")
    refuse_unknown("field", entry, FIELDS)
    if "input_params" not in entry:
        raise ChemLabError("missing field input_params")
    params, description = entry["input_params"], entry.get("problem_description")
    if not isinstance(params, dict):
        raise ChemLabError(f"input_params must be an object, not {shown(params)}")
    if not isinstance(description, str | None):
        raise ChemLabError(f"problem_description must be text, not {shown(description)}")
    return params, (description or "").replace("\r\n", "\n").strip()


def _check_data(value: object, path: tuple[str | int, ...]) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ChemLabError(f"{_named(path)} must be finite, not {value}")
    if isinstance(value, RepeatedKeyError):
        raise ChemLabError(f"{_named((*path, value.key))} is given twice")
    if isinstance(value, dict | list):
        if len(path) >= MAX_DEPTH:
            raise ChemLabError(f"{_named(path[:2])} is nested more than {MAX_DEPTH} deep")
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            _check_data(member, (*path, key))


def _named(path: tuple[str | int, ...]) -> str:
    return shown(".".join(map(str, path)), 120)
