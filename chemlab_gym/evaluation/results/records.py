"""The results format: JSON Lines, one episode a line, each line complete in itself."""

import json
import os
from typing import Any

from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.evaluation.results.settings import Settings, digest, heading
from chemlab_gym.options import MAX_COUNT, Options, whole_number

FORMATS = ("chemlab-results/1", "chemlab-results/2")  # the second only adds to the first
FORMAT = FORMATS[-1]
MAX_LINE_BYTES = 2**26

Record = dict[str, Any]
FilePath = str | os.PathLike[str]

_BESIDE_THE_REWARD = ("expected", "achievable", "reference", "blind", "regret")
AVERAGED = ("reward", *PARTS, *_BESIDE_THE_REWARD, "readings_used", "spent", "spce", "snmc")
COUNTED = ("format_failures", "cut_off_replies", "prompt_tokens", "completion_tokens")
LARGEST = 1e100

_SHAPE = {"family": str, "agent": str, "index": int, "repeat": int, "settings": dict, "agent_settings": dict}
_SETTINGS = {name: object for name in Settings(Options(), 0).stored if name != "reference_version"}
_MEASURED: dict[str, Any] = {"given": dict, "truth": dict, "readings": list, "answer": dict | None, "error": str | None}
_MEASURED |= dict.fromkeys(("accuracy", "budget", "tolerance"), int | float)
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode
OPENING = _encode({"format": FORMAT}).encode().rpartition(b"/")[0]


def line_of(record: Record) -> str:
    if record["format"] == FORMATS[0]:  # it is written as it was, without what the reader added
        record = {name: value for name, value in record.items() if name not in ("id", "plan")}
    return _encode(record) + "\n"


def heading_of(record: Record) -> str:
    return heading(record["family"], record["settings"])


def sealed(record: Record) -> Record:
    return record | {"checksum": checksum_of(record)}


def checksum_of(record: Record) -> str:
    """Of what a line says, however it is spaced or ordered. It shows an edit; anyone can compute it anew."""
    return digest(_canonical({name: value for name, value in record.items() if name != "checksum"}).encode())


def check(record: Any, checked_settings: object) -> None:
    if not isinstance(record, dict) or "format" not in record:
        raise ChemLabError("this is not a line of chemlab results: it has no format")
    if record["format"] not in FORMATS:
        raise ChemLabError(f"the format is {shown(record['format'])}, and this version reads {' and '.join(FORMATS)}")
    _require(record, _SHAPE)
    if record["settings"] != checked_settings:
        _require(record["settings"], _SETTINGS)
        _require({"suite": ""} | record["settings"], {"suite": str})
        Settings.restored(record["settings"])
    if "id" in record:
        _require(record, {"id": str})
    whole_number("index", record["index"], 0, MAX_COUNT)
    whole_number("repeat", record["repeat"], 0, record["settings"]["repeats"] - 1)
    if "plan" in record:
        _check_plan(record)
    if "failure" in record:
        _require(record, {"failure": str})
        return
    _require(record, {"reward": int | float})
    if "truth" in record:
        _require(record, _MEASURED)
    for name in AVERAGED + COUNTED:
        if record.get(name) is not None:
            _check_number(name, record[name])
    if "parts" in record:
        _require(record, {"parts": dict})
        for name, score in record["parts"].items():
            _check_number(f"the part {shown(name)}", score)


def _check_number(name: str, value: Any) -> None:
    if not (type(value) in (float, int) and abs(value) <= LARGEST):
        raise ChemLabError(f"{name} must be a finite number, not {shown(value)}")


def _check_plan(record: Record) -> None:
    _require(record, {"plan": dict})
    _require(plan := record["plan"], {"tasks": dict, "agents": list})
    if not (all(type(n) is int for n in plan["tasks"].values()) and all(type(a) is str for a in plan["agents"])):
        raise ChemLabError(f"plan cannot be {shown(plan)}")


def _require(record: Record, shape: dict[str, Any]) -> None:
    for name, kind in shape.items():
        if name not in record:
            raise ChemLabError(f"{name} is missing")
        if not isinstance(record[name], kind):
            raise ChemLabError(f"{name} cannot be {shown(record[name])}")
