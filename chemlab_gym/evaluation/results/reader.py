"""The one reader of results files. It upgrades an old record as it reads."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.records import FORMATS, MAX_LINE_BYTES, OPENING, FilePath, Record, check, heading_of
from chemlab_gym.gyms.registration import is_built_in
from chemlab_gym.registry import families


def read_records(path: FilePath) -> Iterator[Record]:
    """Each record of a results file, checked and upgraded. A last line that a kill cut short is passed over."""
    return (record for _, _, record in records_in([path]))


def records_in(paths: Iterable[FilePath]) -> Iterator[tuple[FilePath, int, Record]]:
    for path in paths:
        with open(path, "rb") as file:
            for number, record in scan(file, path):
                yield path, number, record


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
            check(record, checked)
        except ChemLabError as error:
            raise at_line(path, number, error) from None
        checked = record["settings"]
        yield number, upgraded(record)


def upgraded(record: Record) -> Record:
    """A line of the first format gets a plan, which reaches as far as itself, and the id that its family then had."""
    if record.get("format") != FORMATS[0]:
        return record
    added: Record = {"plan": {"tasks": {heading_of(record): record["index"] + 1}, "agents": [record["agent"]]}}
    if "truth" in record and (family := families().get(record["family"])):
        added["id"] = f"{family.id.rpartition('-v')[0]}-v0" if is_built_in(family) else family.id
    return added | record


def at_line(path: FilePath, number: int, error: ChemLabError) -> ChemLabError:
    return ChemLabError(f"{os.fspath(path)}, line {number}: {error}")


def _is_torn(line: bytes) -> bool:
    """Only the start of one of our own lines counts, so that no other file is ever cut. A crash may add zeros."""
    unfinished = not line.endswith(b"\n") and line.count(OPENING) <= 1
    return unfinished and OPENING.startswith(line.rstrip(b"\0")[: len(OPENING)])
