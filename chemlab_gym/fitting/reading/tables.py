"""Named columns of numbers, in rows that may fall into groups."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Floats
from chemlab_gym.fitting.reading import cells
from chemlab_gym.fitting.reading.layout import find_layout
from chemlab_gym.fitting.reading.names import find_header, label_key, listed, names_rows
from chemlab_gym.fitting.reading.rows import Row, Rows


@dataclass(frozen=True)
class Table:
    names: list[tuple[str, ...]]  # each column's header, then other names; the last is without that of its run
    numeric: list[int]  # the columns of measurements
    rows: list[Row]
    remarks: list[Row]  # lines of words among and below the rows
    decimal: tuple[str | None, str | None]  # the mark that the cells prove, and the user's word on it

    def header(self, index: int) -> str:
        return self.names[index][0]

    def index(self, column: str | int, avoid: Collection[int] = ()) -> int:
        """By header, in any case and with or without the unit, or by position from 1."""
        found = find_header(column, self.names) if isinstance(column, str) else []
        if len(found := [index for index in found if index not in avoid] or found) > 1:
            positions = " and ".join(str(index + 1) for index in found[:10])
            raise ChemLabError(f"{shown(column)} names columns {positions}; choose one by its position")
        if not (found or (re.fullmatch(r"[0-9]{1,9}", str(column)) and 1 <= int(column) <= len(self.names))):
            choices = f"{listed([own[0] for own in self.names])}, or a position from 1 to {len(self.names)}"
            raise ChemLabError(f"there is no column {shown(column)}; choose from {choices}")
        return found[0] if found else int(column) - 1

    def clock(self, index: int) -> str:
        """The column's first reading, if that is a time such as 14:05:30."""
        first = next((cell for row in self.rows if cells.is_number(cell := row.cell(index))), "")
        return first if ":" in first else ""

    def numbers(self, index: int) -> Floats:
        """NaN where a cell is empty or has words."""
        values, clock = np.full(len(self.rows), np.nan), self.clock(index)
        for place, row in enumerate(self.rows):
            try:
                if not (cells.is_missing(cell := row.cell(index)) or cells.is_words(cell)):
                    values[place] = cells.to_time(cell, clock) if clock else cells.to_number(cell, *self.decimal)
            except ChemLabError as error:
                raise ChemLabError(f"line {row.line}, column {shown(self.header(index))}: {error}") from None
        if clock and len(times := values[known := ~np.isnan(values)]):
            values[known] = times = times + 86400 * np.cumsum(np.diff(times, prepend=0) < -18 * 3600)  # midnight
            if times.min() < times[0] and np.diff(times).max() > 0:
                raise ChemLabError(f"the times go back before {shown(clock)}; sort them, or add AM, PM or the date")
        return values

    def where(self, column: str | int, label: str) -> "Table":
        labels = self.labels(index := self.index(column))
        known, header = list(dict.fromkeys(labels)), shown(self.header(index))
        if not (matches := [own for own in known if label_key(own) == label_key(label)]):
            raise ChemLabError(f"{header} has no {shown(label)}; choose from {listed(known)}")
        if len(matches) > 1:
            raise ChemLabError(f"{header} has {listed(matches)}; spell them alike, or give them distinct names")
        return replace(self, rows=[row for row, own in zip(self.rows, labels, strict=True) if own == matches[0]])

    def labels(self, index: int) -> list[str]:
        """Each in its first spelling. Short words stay as they are, since "A" and "a" may be two groups."""
        written, first = [row.cell(index) for row in self.rows], dict[str, str]()
        labels = [own if len(own) < 3 else first.setdefault(label_key(own), own) for own in written]
        # A spreadsheet's merged cells name each group once, on its first row.
        merged = labels[0] and len(set(labels) - {""}) == sum(map(bool, labels)) and index not in self.numeric
        return [*accumulate(labels, lambda above, own: own or above, initial="")][1:] if merged else labels

    def groups(self, chosen: list[int], by_numbers: bool) -> dict[int, list[str]]:
        """The other columns that divide the rows into series, with the label of each row. `chosen` begins with x."""
        settings, found = [row.cell(chosen[0]) for row in self.rows], dict[int, list[str]]()
        repeats = len(settings) >= 1.5 * (distinct := len(set(settings)))
        for index in sorted(set(range(len(self.names))) - set(chosen)):
            labels = self.labels(index) if index not in self.numeric or (by_numbers and repeats) else [""]
            written = list(filter(None, labels))
            if index in self.numeric:  # such as an inhibitor's strength, at a few values of which x comes again
                pairs = set(zip(settings, labels, strict=False))
                divides = all(labels) and len(pairs) >= max(1.5 * distinct, 3 * len(set(labels)))
            else:  # a different text on every row names readings, and a few texts are notes
                divides = 1 < len(set(written)) < len(written) > len(labels) / 2
            found |= {index: labels} if divides else {}
        return found


def table_of(split: Rows, decimal: str | None = None) -> Table:
    """`decimal` is "." or ",", if the cells leave that unclear."""
    if decimal not in (None, ".", ","):
        raise ChemLabError(f"the decimal mark must be '.' or ',', not {shown(decimal)}")
    names, rows, remarks = find_layout(split)
    columns = [[cell for row in rows if not cells.is_missing(cell := row.cell(i))] for i in range(len(names))]
    numeric = [i for i, own in enumerate(columns) if own and 2 * sum(map(cells.is_meant_as_number, own)) >= len(own)]
    measured = [i for i in numeric if not (any(names) and _is_label(names[i], columns[i], i in numeric[:2]))]
    numeric = measured if len(measured) >= 2 else numeric
    mark = cells.decimal_mark([columns[i] for i in numeric], split.separator)
    names = [own or (f"column {position}",) for position, own in enumerate(names, 1)]
    return Table(names, numeric, rows, remarks, (mark, decimal))


def _is_label(names: tuple[str, ...], column: list[str], leads: bool) -> bool:
    if not names:  # the index that pandas and R write
        return column in ([str(start + row) for row in range(len(column))] for start in (0, 1))
    if names_rows(names[0]):
        return all(label_key(cell).isdigit() for cell in column)
    return not ((leads and len(set(column)) > len(column) / 2) or any(map(cells.is_number, column)))  # such as "25 C"
