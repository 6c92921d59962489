"""Splits the text of a measured-data file into rows of cells, whatever its separator."""

import csv
import io
import re
from typing import NamedTuple

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.reading.cells import Stored, is_meant_as_number, is_number

MAX_LINES = 200_000
MAX_CELLS = 2_000_000

# In order of trust: commas and spaces also occur inside the cells of files with another separator.
_SEPARATORS = "\t;|, "
_SAMPLE_LINES = 500
_COMMENT = re.compile(r"\s*(?:#(?![A-Z/0]+[!?]|N/A)|//|```|sep=.\s*$)")  # "#DIV/0!" is a cell
_NAME = re.compile(r"[^(\[]+")
_RULE = re.compile(r"[-=:|+\s]*+")


class Row(NamedTuple):
    line: int
    cells: list[str]  # without empty ones at the end
    numbers: frozenset[int]  # the columns that hold one

    @classmethod
    def of(cls, line: int, cells: list[str]) -> "Row":
        return cls(line, cells, frozenset([column for column, cell in enumerate(cells) if is_number(cell)]))

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Rows(NamedTuple):
    separator: str
    rows: list[Row]
    comments: list[Row]
    sheet: str = ""


def split_rows(text: str) -> Rows:
    """The rows that hold anything, and apart from them the comment lines, split in the same way."""
    lines = io.StringIO(text, newline=None).readlines()
    check_size(len(lines), 1)
    comments = {number: line.strip() for number, line in enumerate(lines, 1) if _COMMENT.match(line)}
    kept = ["\n" if n in comments or _RULE.fullmatch(line) else line for n, line in enumerate(lines, 1)]
    sample = [line[:1000] for line in kept if line != "\n"]
    sample = sample[:: len(sample) // _SAMPLE_LINES + 1]
    counts = {mark: sum(_could_be_data(_split(line, mark)) for line in sample) for mark in _SEPARATORS}
    separator = next((mark for mark, count in counts.items() if count > max(counts.values()) / 2), ",")
    rows = _records(kept, separator)
    check_size(len(rows), max((len(row.cells) for row in rows), default=0))
    remarks = [Row.of(n, _split(line[1:], separator)) for n, line in comments.items() if line.startswith("#")]
    return Rows(separator, rows, remarks)


def check_size(lines: int, columns: int) -> None:
    if lines > MAX_LINES or lines * columns > MAX_CELLS:
        raise ChemLabError(f"the table reaches past the limit of {MAX_LINES:,} lines or {MAX_CELLS:,} cells")


def _could_be_data(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    numeric = any(map(is_number, filled)) or all(map(is_meant_as_number, filled))
    return numeric and len(filled) > 1 and not filled[0].endswith((",", ";"))


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()].strip("\n")
    return tidy(next(csv.reader([line], delimiter=separator, skipinitialspace=True)), separator)


def _records(lines: list[str], separator: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for record in reader:
            below = (own for cell in record for own in cell.split("\n")[1:]) if reader.line_num > line else ()
            if any(sum(map(is_number, _split(own, separator))) > 1 for own in below):
                raise csv.Error("it takes in the rows below")
            if cells := tidy(record, separator):
                rows.append(Row.of(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ChemLabError(f"line {line}: a cell does not end ({error}); close or remove its quote") from None
    return rows


def tidy(record: list[str], separator: str) -> list[str]:
    cells: list[str] = []
    for cell in record:
        if not isinstance(cell, Stored):
            cell = cell.strip().strip("\0")
        if "#" in cell:  # a comment may follow a number, but "sample #2" is a name
            before = cell.partition("#")[0].strip()
            if is_number(before) or (separator == " " and cell == "#" and cells):
                cells += [before] if before else []
                break
        if separator == " " and cells and cell.startswith(("(", "[")) and _NAME.fullmatch(cells[-1]):
            cells[-1] += f" {cell}"  # "time (min)" is one name
        else:
            cells.append(cell)
    while cells and not cells[-1]:
        cells.pop()
    return cells
