"""Between the engine's columns and the records that a family's functions take and return.

The functions made here run as plain Python and compiled.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chemlab_gym.declaration.chains import Function, joined, same
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.groups import Group, Subset
from chemlab_gym.scoring import replaced


def presence(fields: Fields) -> Function:
    """Gives whether a structure has a column, from (the column's number, the values of all columns)."""
    if not fields.conditions:
        return lambda column, values: True
    owners = np.full(len(fields), -1)
    brings = np.zeros(
        (len(fields), 1 + max(int(list(fields.values())[o].high) for o, _ in fields.conditions.values())), bool
    )
    for column, (owner, options) in fields.conditions.items():
        owners[column], brings[column, list(options)] = owner, True
    return lambda column, values: owners[column] < 0 or brings[column, int(values[owners[column]])]


def subsets(fields: Fields) -> list[tuple[int, Subset]]:
    """With their first columns."""
    return [(fields.spans[name].start, field) for name, field in fields.declared.items() if isinstance(field, Subset)]


def without_repeats(fields: Fields) -> Function:
    """Gives whether the columns name no member of a subset twice. The prior has only such."""
    starts = tuple((first, subset.size[0]) for first, subset in subsets(fields))

    def unrepeated(columns: Any) -> bool:
        for first, fewest in starts:
            for place in range(fewest + int(columns[first])):
                for earlier in range(place):
                    if columns[first + 1 + place] == columns[first + 1 + earlier]:
                        return False
        return True

    return unrepeated if starts else lambda columns: True


def masker(fields: Fields) -> Function:
    """Sets each column that the structure lacks to 0."""
    if not fields.conditions:
        return same
    present, conditional = presence(fields), tuple(fields.conditions)

    def masked(values: Any) -> Any:
        for column in conditional:
            if not present(column, values):
                values = replaced(values, column, 0.0)
        return values

    return masked


def unpacker(fields: Fields) -> Function:
    """From a tuple of columns to the declared record."""
    record, masked = fields.record, masker(fields)
    if not any(isinstance(field, Group) for field in fields.declared.values()):
        return masked
    pieces = joined([_unpacked(field, fields.spans[name]) for name, field in fields.declared.items()])
    return lambda columns: record(*pieces(masked(columns)))


def record_of(fields: Fields, columns: Sequence[float]) -> Any:
    """The declared record, outside compiled code."""
    return fields.record(*unpacker(fields)(tuple(columns)))


def _unpacked(field: object, span: slice) -> Function:
    start, stop = span.start, span.stop
    if not isinstance(field, Group):
        return lambda columns: (columns[start],)
    unpack = field.unpacker()
    return lambda columns: (unpack(columns[start:stop]),)


def packer(fields: Fields) -> Function:
    """From the declared record to a tuple of columns."""
    if not any(isinstance(field, Group) for field in fields.declared.values()):
        return same
    return joined([_packed(field, place) for place, field in enumerate(fields.declared.values())])


def _packed(field: object, place: int) -> Function:
    if not isinstance(field, Group):
        return lambda record: (record[place],)
    pack = field.packer()
    return lambda record: pack(record[place])
