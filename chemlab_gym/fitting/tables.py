"""Reads a file of measured data, as people and instruments save it, into named columns of numbers."""

import re
import shlex
from dataclasses import dataclass, replace
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.cells import (
    DecimalMark,
    decimal_mark,
    is_meant_as_number,
    is_missing,
    is_number,
    to_number,
)
from chemlab_gym.fitting.layout import find_layout
from chemlab_gym.fitting.names import find_header, label_key, spelt_alike
from chemlab_gym.fitting.rows import Row, split_rows

MAX_FILE_BYTES = 10_000_000

# Whole numbers under one of these headers count rows or name groups; they are not measurements.
_LABEL_HEADER = re.compile(
    r"(?:index|row|id|nr|#|point|run|trial|rep|replicate|sample|group|dataset|unnamed0)(?:id|no|number|#)?"
)


class Column(NamedTuple):
    header: str  # as the file has it, with any unit; "column 2" if it has none
    values: NDArray[np.float64]


class Selection(NamedTuple):
    columns: tuple[Column, ...]
    lines: tuple[int, ...]  # the line of the file that each value came from
    skipped_lines: tuple[int, ...]  # rows left out for a missing cell; tell the user


@dataclass(frozen=True)
class DataFile:
    """Columns are named by header, in any case and with or without the unit, or by position from 1."""

    headers: tuple[str, ...]
    numeric: tuple[int, ...]  # the positions of the columns of measurements
    _names: list[tuple[str, ...]]
    _textual: frozenset[int]  # columns that may hold labels, "10 uM" and run numbers among them
    _rows: list[Row]
    _decimal: DecimalMark

    def select(self, *columns: str | int | None, pool: bool = False) -> Selection:
        """The rows that have all these columns. Each None is the next numeric column; the default is two.

        Rows of several `groups` are refused, unless `pool` says that they belong together.
        """
        indices = self._indices(columns)
        values = np.array([self._numbers(index) for index in indices])
        if not pool:
            self._refuse_groups(indices)
        complete = ~np.isnan(values).any(axis=0)
        if not complete.any():
            raise ChemLabError(f"no row has a number in each of {_listed([self.headers[i] for i in indices])}")
        lines = np.array([row.line for row in self._rows])
        return Selection(
            tuple(Column(self.headers[i], column[complete]) for i, column in zip(indices, values, strict=True)),
            tuple(lines[complete].tolist()),
            tuple(lines[~complete].tolist()),
        )

    def headers_of(self, *columns: str | int | None) -> list[str]:
        """The headers of the columns that `select` would take."""
        return [self.headers[index] for index in self._indices(columns)]

    def groups(self) -> dict[str, list[str]]:
        """The columns that divide the rows into several series, each with its labels."""
        return {self.headers[index]: labels for index, labels in self._groups().items()}

    def where(self, column: str | int, label: str) -> "DataFile":
        """Only the rows that have this label in this column."""
        index = self._index(column)
        labels = self._labels(index)
        known, header = list(dict.fromkeys(labels)), shown(self.headers[index])
        matches = [own for own in known if label_key(own) == label_key(label)]
        if not matches:
            raise ChemLabError(f"{header} has no {shown(label)}; choose from {_listed(known)}")
        if len(matches) > 1:
            raise ChemLabError(f"{header} has {_listed(matches)}; spell them alike, or give them distinct names")
        rows = [row for row, own in zip(self._rows, labels, strict=True) if own == matches[0]]
        return replace(self, _rows=rows)

    def _indices(self, columns: tuple[str | int | None, ...]) -> list[int]:
        chosen = [None if column is None else self._index(column) for column in columns or (None, None)]
        spare = [position - 1 for position in self.numeric if position - 1 not in chosen]
        if chosen.count(None) > len(spare):
            found = _listed([self.headers[position - 1] for position in self.numeric]) or "none"
            raise ChemLabError(f"{len(chosen)} columns of numbers are needed; the file has {found}")
        indices = [spare.pop(0) if index is None else index for index in chosen]
        if len(set(indices)) < len(indices):
            raise ChemLabError(f"one column is chosen twice: {_listed([self.headers[i] for i in indices])}")
        return indices

    def _index(self, column: str | int) -> int:
        if isinstance(column, str):
            matches = find_header(column, self._names)
            if len(matches) == 1:
                return matches[0]
            if matches:
                positions = " and ".join(str(index + 1) for index in matches[:10])
                raise ChemLabError(f"{shown(column)} names columns {positions}; choose one by its position")
        if re.fullmatch(r"[0-9]{1,9}", str(column)) and 1 <= int(column) <= len(self.headers):
            return int(column) - 1
        raise ChemLabError(
            f"there is no column {shown(column)}; choose from {_listed(list(self.headers))}, "
            f"or a position from 1 to {len(self.headers)}"
        )

    def _numbers(self, index: int) -> list[float]:
        numbers = []
        for row in self._rows:
            cell = row.cell(index)
            try:
                numbers.append(np.nan if is_missing(cell) else to_number(cell, self._decimal))
            except ChemLabError as error:
                raise ChemLabError(f"line {row.line}, column {shown(self.headers[index])}: {error}") from None
        return numbers

    def _labels(self, index: int) -> list[str]:
        labels = spelt_alike([row.cell(index) for row in self._rows])
        written = [label for label in labels if label]
        # A spreadsheet's merged cells name each group once, on its first row.
        if index in self._textual and labels[0] and len(set(written)) == len(written):
            for row in range(1, len(labels)):
                labels[row] = labels[row] or labels[row - 1]
        return labels

    def _groups(self) -> dict[int, list[str]]:
        groups = {}
        for index in sorted(self._textual):
            labels = [label for label in self._labels(index) if label]
            distinct = list(dict.fromkeys(labels))
            # A different text on every row names readings, and a mostly empty column holds notes.
            if 1 < len(distinct) < len(labels) and 2 * len(labels) > len(self._rows):
                groups[index] = distinct
        return groups

    def _conditions(self, chosen: list[int]) -> dict[int, list[str]]:
        """Columns of numbers, such as an inhibitor's strength, at a few values of which the x values come again."""
        settings, conditions = [row.cell(chosen[0]) for row in self._rows], {}
        distinct = len(set(settings))
        others = {position - 1 for position in self.numeric} - set(chosen)
        for index in sorted(others) if len(settings) >= 1.5 * distinct else ():
            cells = [row.cell(index) for row in self._rows]
            levels, pairs = list(dict.fromkeys(cells)), set(zip(settings, cells, strict=True))
            if all(levels) and len(pairs) >= max(1.5 * distinct, 3 * len(levels)):
                conditions[index] = levels
        return conditions

    def _refuse_groups(self, chosen: list[int]) -> None:
        for index, labels in (self._groups() | self._conditions(chosen)).items():
            if index not in chosen:
                example = shlex.quote(f"{self.headers[index]}={labels[0]}"[:100])
                raise ChemLabError(
                    f"column {shown(self.headers[index])} holds {len(labels)} groups ({_listed(labels)}); "
                    f"select the rows of one, as with --where {example}, or fit them as one series with --pool"
                )


def read_table(path: str | PathLike[str], *, decimal: str | None = None) -> DataFile:
    """The table in a UTF-8 text file. `decimal` is "." or ",", if its own cells leave that unclear."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ChemLabError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise ChemLabError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ChemLabError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    return parse_table(text, decimal=decimal)


def parse_table(text: str, *, decimal: str | None = None) -> DataFile:
    """As `read_table`, from the file's text."""
    if decimal not in (None, ".", ","):
        raise ChemLabError(f"the decimal mark must be '.' or ',', not {shown(decimal)}")
    split = split_rows(text)
    names, rows = find_layout(split)
    columns = [[cell for row in rows if not is_missing(cell := row.cell(i))] for i in range(len(names))]
    numeric = [i for i, cells in enumerate(columns) if cells and 2 * sum(map(is_meant_as_number, cells)) >= len(cells)]
    measured = [i for i in numeric if not (any(names) and _is_label(names[i], columns[i]))]
    numeric = measured if len(measured) >= 2 else numeric
    return DataFile(
        tuple(name[0] if name else f"column {position}" for position, name in enumerate(names, 1)),
        tuple(index + 1 for index in numeric),
        names,
        frozenset(range(len(names))) - {i for i in numeric if any(map(is_number, columns[i]))},
        rows,
        DecimalMark(decimal, True) if decimal else decimal_mark([columns[i] for i in numeric], split.separator),
    )


def _is_label(names: tuple[str, ...], cells: list[str]) -> bool:
    if not names:  # the index that pandas and R write
        return cells in ([str(start + row) for row in range(len(cells))] for start in (0, 1))
    return bool(_LABEL_HEADER.fullmatch(re.sub(r"[ _.:]", "", names[0].lower()))) and all(map(str.isdigit, cells))


def _listed(names: list[str], limit: int = 12) -> str:
    return ", ".join(map(shown, names[:limit])) + (", ..." if len(names) > limit else "")
