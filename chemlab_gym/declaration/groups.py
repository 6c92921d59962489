"""Fields that hold several numbers: probabilities, and a subset of candidates.

The engine keeps a group as several columns. Each kind says how those relate to what a user writes, and to what a
family's functions see; the second is plain Python that is also compiled.
"""

import math
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.chains import joined
from chemlab_gym.declaration.quantities import Choice, Linear, Log, Quantity, Reciprocal
from chemlab_gym.errors import ChemLabError, FamilyError, shown
from chemlab_gym.scoring import replaced

Columns = tuple[float, ...]

_ROUNDING = 0.005  # of a probability that is written with two decimals


class Group(ABC):
    label: str
    unit = ""

    @abstractmethod
    def columns(self, name: str) -> dict[str, Quantity]: ...

    @abstractmethod
    def to_numbers(self, name: str, value: object) -> list[float]:
        """The columns for a user's value; an invalid one raises."""

    @abstractmethod
    def to_value(self, numbers: Sequence[float]) -> Any: ...

    @abstractmethod
    def unpacker(self) -> Callable[[Columns], Any]:
        """From the columns to what a family's function is given."""

    @abstractmethod
    def packer(self) -> Callable[[Any], Columns]:
        """From what a family's function returns to the columns."""


class Probabilities(Group):
    """An answer that gives each option of a `Choice` a probability, as a dict; an option left out has 0.

    A family's functions see a tuple that adds up to 1. `solve` gives the position of the true option.
    """

    def __init__(self, choice: Choice) -> None:
        if not isinstance(choice, Choice):
            raise FamilyError(f"Probabilities takes a Choice, not {shown(choice)}")
        self.choice, self.options, self.label = choice, choice.options, choice.label

    def columns(self, name: str) -> dict[str, Quantity]:
        return {f"{name}[{option}]": Linear(0, 1, option, domain="non-negative") for option in self.options}

    def to_numbers(self, name: str, value: object) -> list[float]:
        stated = {value: 1.0} if isinstance(value, str) else value
        if not isinstance(stated, Mapping):
            raise ChemLabError(
                f"{name} must map each of {', '.join(self.options)} to a probability, not {shown(value)}"
            )
        columns, numbers = list(self.columns(name).items()), {}
        for option, probability in stated.items():
            position = int(self.choice.to_number(f"each key of {name}", option))
            column, quantity = columns[position]
            if position in numbers:
                raise ChemLabError(f"{column} is given twice")
            numbers[position] = quantity.to_number(column, probability)
        if abs((total := sum(numbers.values())) - 1) > _ROUNDING * min(len(columns), 10) + 1e-9:
            raise ChemLabError(f"the probabilities of {name} must add up to 1, not {total:g}")
        return [numbers.get(position, 0.0) for position in range(len(columns))]

    def to_value(self, numbers: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.options, _shares(tuple(numbers)), strict=True))

    def unpacker(self) -> Callable[[Columns], Any]:
        return _shares

    def packer(self) -> Callable[[Any], Columns]:
        zeros = (0.0,) * len(self.options)
        return lambda option: replaced(zeros, int(option), 1.0)


def _shares(weights: Columns) -> Columns:
    """A Box action may hold any weights, or none."""
    total, shares = 0.0, weights
    for weight in weights:
        total += weight
    for option in range(len(weights)):
        shares = replaced(shares, option, weights[option] / total if total > 0 else 1 / len(weights))
    return shares


class Subset(Group):
    """Some of the `candidates`, each with a constant, as a list such as `[{"name": "a", "value": 0.3}]`.

    A family's functions see a tuple of every candidate's constant, with 0 for those that are absent. Where members have
    several constants, they see a record of such tuples, by key.

    Args:
        constant: Its quantity, or a tuple of several. A member's first constant is never 0, and one whose range is
            positive is always positive.
        size: The fewest and the most members. A hidden subset is a size, all being equally likely, and then so many
            members; a draw with a repeat is made again, which favours the smaller sizes.
        keys: What a member's name and each of its constants are called in the list.
        odds: How many times as readily a candidate is drawn as one that is not named here.
        spelling: Gives the candidate's own spelling of a name that a user wrote.
        held_out: The share of all hidden subsets that only the eval and challenge splits have; they have no others.
        renamings: Each gives every candidate's name after one symmetry, such as a swap of two isomers. A subset is held
            out together with all that these turn it into, so list every symmetry, the combined ones too.
    """

    def __init__(
        self,
        candidates: Sequence[str],
        constant: Quantity | tuple[Quantity, ...],
        label: str,
        *,
        size: tuple[int, int],
        keys: tuple[str, ...] = ("name", "value"),
        odds: Mapping[str, float] | None = None,
        spelling: Callable[[str], str] = str.strip,
        held_out: float = 0.0,
        renamings: Sequence[Sequence[str]] = (),
    ) -> None:
        if not (0 <= size[0] <= size[1] <= len(candidates) and size[1] > 0):
            raise FamilyError(f"{label}: size must rise from the fewest members to at most {len(candidates)}")
        if not 0 <= held_out < 1:
            raise FamilyError(f"{label}: held_out must be from 0 to below 1")
        self.member = Choice(tuple(candidates), label)
        self.candidates, self.label, self.odds = self.member.options, label, dict(odds or {})
        self.constants = _constants(label, keys, constant if isinstance(constant, tuple) else (constant,))
        self.size, self.keys, self.spelling, self.held_out = size, keys, spelling, held_out
        self.renamings = tuple(map(tuple, renamings))
        if any(sorted(names) != sorted(self.candidates) for names in self.renamings):
            raise FamilyError(f"{label}: a renaming must hold each candidate once")
        for name, times in self.odds.items():
            if not (name in self.candidates and isinstance(times, Real) and 0 < times < math.inf):
                raise FamilyError(f"{label}: odds must map candidates to positive numbers; see {shown(name)}")

    @property
    def constant(self) -> Quantity:
        """The first, which says whether a candidate is a member."""
        return self.constants[self.keys[1]]

    @property
    def chances(self) -> tuple[float, ...]:
        """That one draw of a member gives each candidate."""
        return _shares(tuple(float(self.odds.get(name, 1)) for name in self.candidates))

    @property
    def symmetries(self) -> NDArray[np.float64]:
        """The position of each candidate as it is, and after each renaming (1 + renamings, candidates)."""
        return np.array(
            [list(map(self.candidates.index, names)) for names in (self.candidates, *self.renamings)], float
        )

    def columns(self, name: str) -> dict[str, Quantity]:
        """The number of members beyond the fewest, then which candidate each is, then each constant of them all."""
        (fewest, most), count = self.size, f"{name}[count]"
        sizes = tuple(map(str, range(fewest, most + 1)))
        columns: dict[str, Quantity] = {count: Choice(sizes, f"size of {name}")}
        for key, quantity in {self.keys[0]: self.member, **self.constants}.items():
            for place in range(most):
                larger = (count, *sizes[place + 1 - fewest :]) if place >= fewest else ()
                columns[f"{name}[{place}].{key}"] = quantity.but(when=larger)
        return columns

    def to_numbers(self, name: str, value: object) -> list[float]:
        (fewest, most), entries = self.size, self._entries(name, value)
        if not fewest <= len(entries) <= most:
            raise ChemLabError(f"{name} must have {fewest} to {most} entries, not {len(entries)}")
        table = np.zeros((len(self.constants), len(self.candidates)))
        for written, *constants in entries:
            position = self._position(name, written)
            member = self.candidates[position]
            if table[0, position]:
                raise ChemLabError(f"{name} lists {member} twice")
            for row, (key, quantity), number in zip(table, self.constants.items(), constants, strict=True):
                row[position] = quantity.to_number(f"{name}: the {key} of {member}", number)
            if not table[0, position]:
                raise ChemLabError(f"{name}: the {self.keys[1]} of {member} cannot be 0; leave it out instead")
        return self.from_table(table)

    def _entries(self, name: str, value: object) -> list[list[object]]:
        """Each is a name and its constants."""
        if isinstance(value, Mapping) and len(self.constants) == 1:
            return [list(entry) for entry in value.items()]
        if isinstance(value, list | tuple) and all(isinstance(m, Mapping) and m.keys() == {*self.keys} for m in value):
            return [[member[key] for key in self.keys] for member in value]
        raise ChemLabError(f"{name} must be a list of {self.entry}, not {shown(value)}")

    @property
    def entry(self) -> str:
        """How a member is written."""
        return "{" + ", ".join(f'"{key}": ...' for key in self.keys) + "}"

    def _position(self, name: str, written: object) -> int:
        try:
            spelt = self.spelling(written) if isinstance(written, str) else None
        except ChemLabError as error:
            raise ChemLabError(f"{name}: {error}") from None
        if spelt not in self.candidates:
            raise ChemLabError(f"{name} cannot hold {shown(written)}; it holds {self.label}")
        return self.candidates.index(spelt)

    def to_value(self, numbers: Sequence[float]) -> list[dict[str, Any]]:
        entries = zip(self.candidates, *self.table(numbers).tolist(), strict=True)
        return [dict(zip(self.keys, entry, strict=True)) for entry in entries if entry[1]]

    def table(self, columns: Sequence[float]) -> NDArray[np.float64]:
        """The columns as (constants, candidates)."""
        return np.array(self.unpacker()(tuple(columns)), float, ndmin=2)

    def from_table(self, table: NDArray[np.float64]) -> list[float]:
        rows = tuple(map(tuple, table.tolist()))
        return list(self.packer()(rows if len(rows) > 1 else rows[0]))

    def unpacker(self) -> Callable[[Columns], Any]:
        (fewest, most), zeros = self.size, (0.0,) * len(self.candidates)

        def unpacking(first: int) -> Callable[[Columns], Any]:
            def constants(columns: Columns) -> tuple[Columns]:
                dense = zeros
                for place in range(fewest + int(columns[0])):
                    candidate = int(columns[1 + place])  # a Box action may name one twice
                    dense = replaced(dense, candidate, dense[candidate] + columns[first + place])
                return (dense,)

            return constants

        rows = joined([unpacking(1 + most * (1 + row)) for row in range(len(self.constants))])
        if len(self.constants) == 1:
            return lambda columns: rows(columns)[0]
        record = _record(self.keys[1:])
        return lambda columns: record(*rows(columns))

    def packer(self) -> Callable[[Any], Columns]:
        fewest, most = self.size
        zeros = (0.0,) * (1 + most * len(self.keys))

        def members(rows: tuple[Columns, ...]) -> Columns:
            columns, place = zeros, 0
            for candidate in range(len(rows[0])):
                if rows[0][candidate] != 0:
                    if place == most:
                        raise ValueError("a Subset has more members than its size allows")
                    columns = replaced(columns, 1 + place, candidate)
                    for row in range(len(rows)):
                        columns = replaced(columns, 1 + most * (1 + row) + place, rows[row][candidate])
                    place += 1
            return replaced(columns, 0, max(place - fewest, 0))

        return members if len(self.constants) > 1 else lambda dense: members((dense,))


def _constants(label: str, keys: tuple[str, ...], quantities: tuple[Quantity, ...]) -> dict[str, Quantity]:
    if not (quantities and all(isinstance(q, Linear | Log | Reciprocal) and not q.when for q in quantities)):
        raise FamilyError(f"{label}: a member's constant must be a Linear, Log or Reciprocal quantity, with no `when`")
    if quantities[0].low == quantities[0].high == 0:
        raise FamilyError(f"{label}: a member's first constant cannot be 0, which stands for an absent candidate")
    if not len(keys) == len(set(keys)) == 1 + len(quantities):
        raise FamilyError(f"{label}: keys must be {1 + len(quantities)} different names: a member, and its constants")
    if len(quantities) > 1 and _record(keys[1:])._fields != keys[1:]:
        raise FamilyError(f"{label}: the keys of several constants must be Python names")
    return {key: q.but(domain="positive") if q.low > 0 else q for key, q in zip(keys[1:], quantities, strict=True)}


@cache
def _record(names: tuple[str, ...]) -> Any:
    return namedtuple("Constants", names, rename=True)
