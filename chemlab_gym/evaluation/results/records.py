"""The results format: JSON Lines, one episode a line, each line complete in itself."""

import json
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.evaluation.results.settings import Settings, digest, heading
from chemlab_gym.options import MAX_COUNT, Options, whole_number

FORMATS = ("chemlab-results/1", "chemlab-results/2")  # the second only adds to the first
FORMAT = FORMATS[-1]
MAX_LINE_BYTES = 2**26

Record = dict[str, Any]
FilePath = str | os.PathLike[str]

AVERAGED = ("reward", *PARTS, "expected", "achievable", "reference", "blind", "readings_used", "spent", "spce", "snmc")
COUNTED = ("format_failures", "cut_off_replies", "prompt_tokens", "completion_tokens")
LARGEST = 1e100

_SHAPE = {"family": str, "agent": str, "index": int, "repeat": int, "settings": dict, "agent_settings": dict}
_SETTINGS = {name: object for name in Settings(Options(), 0).stored if name != "reference_version"}
_MEASURED: dict[str, Any] = {"given": dict, "truth": dict, "readings": list, "answer": dict | None, "error": str | None}
_MEASURED |= dict.fromkeys(("accuracy", "budget", "tolerance"), int | float)
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_OPENING = _encode({"format": FORMAT}).encode().rpartition(b"/")[0]


def line_of(record: Record) -> str:
    return _encode(record) + "\n"


def heading_of(record: Record) -> str:
    return heading(record["family"], record["settings"])


def sealed(record: Record) -> Record:
    return record | {"checksum": checksum_of(record)}


def checksum_of(record: Record) -> str:
    """Of what a line says, however it is spaced or ordered. It shows an edit; anyone can compute it anew."""
    return digest(_canonical({name: value for name, value in record.items() if name != "checksum"}).encode())


def read_records(path: FilePath) -> Iterator[Record]:
    """Each record of a results file, checked. A last line that a kill cut short is passed over."""
    with open(path, "rb") as file:
        for _, record in scan(file, path):
            yield record


def scan(file: BinaryIO, path: FilePath) -> Iterator[tuple[int, Record]]:
    """Line numbers and records. The file is left where its whole lines end."""
    number, checked = 0, None
    while line := file.readline(MAX_LINE_BYTES):
        number += 1
        if line.isspace():
            continue
        try:
            if len(line) == MAX_LINE_BYTES:
                raise ChemLabError(f"a line may be at most {MAX_LINE_BYTES // 2**20} MB long")
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                if _is_torn(line):
                    file.seek(-len(line), os.SEEK_CUR)
                    return
                raise ChemLabError("this is not a line of chemlab results: it is not JSON") from None
            _check(record, checked)
        except ChemLabError as error:
            raise at_line(path, number, error) from None
        checked = record["settings"]
        yield number, record


def at_line(path: FilePath, number: int, error: ChemLabError) -> ChemLabError:
    return ChemLabError(f"{os.fspath(path)}, line {number}: {error}")


def _is_torn(line: bytes) -> bool:
    """Only the start of one of our own lines counts, so that no other file is ever cut. A crash may add zeros."""
    unfinished = not line.endswith(b"\n") and line.count(_OPENING) <= 1
    return unfinished and _OPENING.startswith(line.rstrip(b"\0")[: len(_OPENING)])


def _check(record: Any, checked_settings: object) -> None:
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
