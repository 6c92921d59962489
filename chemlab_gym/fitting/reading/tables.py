"""Named columns of numbers, in rows that may fall into groups."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Floats, Header
from chemlab_gym.fitting.reading import cells
from chemlab_gym.fitting.reading.files import File, read_sheets
from chemlab_gym.fitting.reading.layout import blocks_of, find_layout
from chemlab_gym.fitting.reading.names import find_header, label_key, listed, names_rows
from chemlab_gym.fitting.reading.rows import Row, Rows

MAX_TABLES = 100
_DAY = 86400


@dataclass(frozen=True)
class Table:
    names: list[Header]
    numeric: list[int]  # the columns of measurements
    rows: list[Row]
    remarks: list[Row]  # the other lines above, among and below the rows
    decimal: tuple[str | None, str | None]  # the mark that the cells prove, and the user's word on it
    file: str
    sheet: str
    fault: str  # why it cannot be fitted, which matters only if it is chosen
    _numbers: dict[int, Floats] = field(default_factory=dict, init=False)

    def header(self, index: int) -> str:
        return self.names[index].shown

    def handle(self, index: int) -> str:
        """What to type to choose a column."""
        header = self.header(index)
        is_plain = find_header(header, self.names) == [index] and re.fullmatch(r"(?!-)[^=\n]{1,60}", header)
        return header if is_plain else str(index + 1)

    def option(self, index: int, label: str) -> str:
        return f"--where {shlex.quote(f'{self.handle(index)}={label}')}"

    def title(self) -> str:
        return " ".join(cell for row in self.remarks if row.line < self.rows[0].line for cell in row.cells)

    def __str__(self) -> str:
        return f"lines {self.rows[0].line}-{self.rows[-1].line} of {shown(self.sheet or Path(self.file).name)}"

    def index(self, column: str | int, avoid: Collection[int] = ()) -> int:
        """By header, in any case and with or without the unit, or by position from 1."""
        found = find_header(column, self.names) if isinstance(column, str) else []
        if len(found := [index for index in found if index not in avoid] or found) > 1:
            positions = " and ".join(str(index + 1) for index in found[:10])
            raise ChemLabError(f"{shown(column)} names columns {positions}; choose one by its position")
        if not (found or (re.fullmatch(r"[0-9]{1,9}", str(column)) and 1 <= int(column) <= len(self.names))):
            choices = f"{listed([own.shown for own in self.names])}, or a position from 1 to {len(self.names)}"
            raise ChemLabError(f"there is no column {shown(column)}; choose from {choices}")
        return found[0] if found else int(column) - 1

    def clock(self, index: int) -> str:
        """The column's first reading, if that is a time such as 14:05:30, or a date."""
        first = next((row.cells[index] for row in self.rows if index in row.numbers), "")
        return first if cells.CLOCK.fullmatch(first) or cells.DATE.fullmatch(first) else ""

    def numbers(self, index: int) -> Floats:
        """NaN where a cell is empty or has words."""
        if index in self._numbers:
            return self._numbers[index]
        values, clock = np.full(len(self.rows), np.nan), self.clock(index)
        for place, row in enumerate(self.rows):
            try:
                if index in row.numbers or not (cells.is_missing(row.cell(index)) or cells.is_words(row.cell(index))):
                    cell = row.cells[index]
                    values[place] = cells.to_time(cell, clock) if clock else cells.to_number(cell, *self.decimal)
            except ChemLabError as error:
                raise ChemLabError(f"line {row.line}, column {shown(self.header(index))}: {error}") from None
        times = values[known := ~np.isnan(values)]
        if clock and not cells.DATE.match(clock) and times[0] > 0 and times.max() < _DAY:  # times of day
            values[known] = times = times + _DAY * np.cumsum(np.diff(times, prepend=0) < -0.75 * _DAY)  # midnight
            if times.min() < times[0] and np.diff(times).max() > 0:
                raise ChemLabError(f"the times go back before {shown(clock)}; sort them, or add AM, PM or the date")
        return self._numbers.setdefault(index, values)

    def where(self, column: str | int, wanted: Sequence[str]) -> "Table":
        """The rows with any of these labels, or with a number in a range such as 19..21."""
        labels, kept = self.labels(index := self.index(column)), np.zeros(len(self.rows), bool)
        known, header = list(dict.fromkeys(labels)), shown(self.header(index))
        for label in wanted:
            matches = [own for own in known if own == label] or [n for n in known if label_key(n) == label_key(label)]
            if len(matches) > 1:
                raise ChemLabError(f"{header} has {listed(matches)}; give one as it is spelt")
            mine = np.isin(labels, matches)
            if not matches and (ends := re.fullmatch(r"(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?)", label)):
                mine = (float(ends[1]) <= self.numbers(index)) & (self.numbers(index) <= float(ends[2]))
            if not mine.any():
                raise ChemLabError(f"{header} has no {shown(label)}; choose from {listed(known)}")
            kept |= mine
        return replace(self, rows=[row for row, own in zip(self.rows, kept, strict=True) if own])

    def labels(self, index: int) -> list[str]:
        """Each in its first spelling. Short words stay as they are, since "A" and "a", or mM and Mm, may differ."""
        written, first = [row.cell(index) for row in self.rows], dict[str, str]()
        keys = {own: own if len(own) < 3 and not own.isdigit() else label_key(own) for own in set(written)}
        labels = [first.setdefault(keys[own], own) for own in written]
        # A spreadsheet's merged cells name each group once, on its first row.
        merged = labels[0] and len(set(labels) - {""}) == sum(map(bool, labels)) and index not in self.numeric
        return [*accumulate(labels, lambda above, own: own or above, initial="")][1:] if merged else labels

    def groups(self, x: int, others: Sequence[int]) -> dict[int, list[str]]:
        """Those of the other columns that divide the rows into series, with the label of each row."""
        settings, found = [row.cell(x) for row in self.rows], {}
        for index in others:
            labels = self.labels(index)
            pairs, count = len(set(zip(settings, labels, strict=True))), len(set(labels))
            if index in self.numeric:  # such as an inhibitor's strength: x comes again, or begins again, for each
                falls = np.diff(self.numbers(x))[np.array(labels[1:]) != np.array(labels[:-1])] < 0
                divides = all(labels) and pairs >= 3 * count and (pairs >= 1.5 * len(set(settings)) or falls.all())
            else:  # a text for each x names readings, and a few texts are notes
                divides = pairs > count and sum(map(bool, labels)) > len(labels) / 2
            if divides and len(set(labels) - {""}) > 1:
                found[index] = labels
        return found


def restarts(x: Floats, lines: NDArray[np.int_], anywhere: bool) -> list[int]:
    """The rows at which x goes back: after a gap, or `anywhere` if it stays back and is otherwise in order."""
    is_after_gap = np.diff(lines, prepend=lines[0]) > np.diff(lines).min(initial=lines[-1])
    rows = np.flatnonzero(~np.isnan(x))
    x = x[rows] / 2 * np.sign(np.sign(np.diff(x[rows] / 2)).sum())
    back = np.flatnonzero(np.diff(x) < 0) + 1
    stays = np.append(x, np.inf)[back + 1] <= x[np.maximum(back - 2, 0)]
    in_order = anywhere and np.diff([0, *back[stays], len(x)]).min() >= 3 and 3 * len(back) < len(x)
    return [int(row) for row in rows[back[is_after_gap[rows[back]] | (stays & in_order)]]]


def tables_in(path: File, decimal: str | None) -> list[Table]:
    """`decimal` is "." or ",", if the cells leave that unclear."""
    if decimal not in (None, ".", ","):
        raise ChemLabError(f"the decimal mark must be '.' or ',', not {shown(decimal)}")
    blocks = [sheet._replace(rows=rows) for sheet in read_sheets(path) for rows in blocks_of(sheet.rows) if rows]
    check_count(len(numeric := [block for block in blocks if any(row.numbers for row in block.rows)]))
    if not numeric:
        raise ChemLabError("no rows of numbers; a unit goes in the header" if blocks else "the file is empty")
    return [_table(block, str(path), decimal) for block in numeric]


def check_count(tables: int) -> None:
    if tables > MAX_TABLES:
        raise ChemLabError(f"the file has more than {MAX_TABLES} tables, which is the limit")


def _table(split: Rows, file: str, decimal: str | None) -> Table:
    names, rows, remarks, fault = find_layout(split)
    rows = _dated(rows)
    columns = [[cell for row in rows if not cells.is_missing(cell := row.cell(i))] for i in range(len(names))]
    numeric = [i for i, own in enumerate(columns) if own and 2 * sum(map(cells.is_meant_as_number, own)) >= len(own)]
    measured = [i for i in numeric if not (any(names) and _is_label(names[i], columns[i], i in numeric[:2]))]
    numeric = measured if len(measured) >= 2 else numeric
    mark = cells.decimal_mark([columns[i] for i in numeric], split.separator)
    headers = [own or Header.of(f"column {position}") for position, own in enumerate(names, 1)]
    return Table(headers, numeric, rows, remarks, (mark, decimal), file, split.sheet, fault)


def _dated(rows: list[Row]) -> list[Row]:
    """A time of day takes the date that stands just before it. Times from 0:00 are rather the time elapsed."""
    for i in sorted(rows[0].numbers):
        if cells.DATE.fullmatch(rows[0].cell(i)) and re.match(r"(?!0?0:)\d\d?:", rows[0].cell(i + 1)):
            day = ""
            for row in (row for row in rows if i + 1 in row.numbers):
                day, row.cells[i] = row.cells[i] or day, ""
                row.cells[i + 1] = f"{day} {row.cells[i + 1]}"
            return [Row.of(row.line, row.cells) for row in rows]
    return rows


def _is_label(header: Header | None, column: list[str], leads: bool) -> bool:
    if not header:  # the index that pandas and R write
        return column in ([str(start + row) for row in range(len(column))] for start in (0, 1))
    if names_rows(header.shown):
        return all(label_key(cell).isdigit() for cell in column)
    varies = leads and len(set(column)) > len(column) / 2
    return not (varies or any(map(cells.is_number, column)))  # such as "25 C"
