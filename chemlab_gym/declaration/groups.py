"""Fields that hold several numbers: probabilities, and a subset of candidates.

The engine keeps a group as several columns. Each kind says how those relate to what a user writes, and to what a
family's functions see; the second is plain Python that is also compiled.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from chemlab_gym.declaration.quantities import Choice, Linear, Quantity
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
    """Some of the `candidates`, each with a positive constant, as a list such as `[{"name": "a", "value": 0.3}]`.

    A family's functions see a tuple of every candidate's constant, with 0 for those that are absent.

    Args:
        size: The fewest and the most members. A hidden subset is a size, then members, all equally likely; a draw with
            a repeat is made again, which favours the smaller sizes a little.
        keys: What a member's name and its constant are called in the list.
        spelling: Gives the candidate's own spelling of a name that a user wrote.
        held_out: The share of all hidden subsets that only the eval and challenge splits have; they have no others.
    """

    def __init__(
        self,
        candidates: Sequence[str],
        constant: Quantity,
        label: str,
        *,
        size: tuple[int, int],
        keys: tuple[str, str] = ("name", "value"),
        spelling: Callable[[str], str] = str.strip,
        held_out: float = 0.0,
    ) -> None:
        if not (0 <= size[0] <= size[1] <= len(candidates) and size[1] > 0):
            raise FamilyError(f"{label}: size must rise from the fewest members to at most {len(candidates)}")
        if not (isinstance(constant, Quantity) and constant.low > 0 and 0 <= held_out < 1):
            raise FamilyError(f"{label}: the constant needs a positive range, and held_out must be from 0 to below 1")
        self.member = Choice(tuple(candidates), label)
        self.candidates, self.constant, self.label = self.member.options, constant, label
        self.size, self.keys, self.spelling, self.held_out = size, keys, spelling, held_out

    def columns(self, name: str) -> dict[str, Quantity]:
        """The number of members beyond the fewest, then which candidate each is, then their constants."""
        (fewest, most), count = self.size, f"{name}[count]"
        sizes = tuple(map(str, range(fewest, most + 1)))
        columns: dict[str, Quantity] = {count: Choice(sizes, f"size of {name}")}
        for key, quantity in zip(self.keys, (self.member, self.constant), strict=True):
            for place in range(most):
                larger = (count, *sizes[place + 1 - fewest :]) if place >= fewest else ()
                columns[f"{name}[{place}].{key}"] = quantity.but(when=larger)
        return columns

    def to_numbers(self, name: str, value: object) -> list[float]:
        (fewest, most), members = self.size, {}
        pairs = self._pairs(name, value)
        if not fewest <= len(pairs) <= most:
            raise ChemLabError(f"{name} must have {fewest} to {most} entries, not {len(pairs)}")
        for written, constant in pairs:
            position = self._position(name, written)
            if position in members:
                raise ChemLabError(f"{name} lists {self.candidates[position]} twice")
            members[position] = self.constant.but(domain="positive").to_number(
                f"{name}: the {self.keys[1]} of {self.candidates[position]}", constant
            )
        return list(self.packer()(tuple(members.get(position, 0.0) for position in range(len(self.candidates)))))

    def _pairs(self, name: str, value: object) -> list[tuple[object, object]]:
        if isinstance(value, Mapping):
            return list(value.items())
        first, second = self.keys
        if isinstance(value, list | tuple) and all(
            isinstance(m, Mapping) and m.keys() == {first, second} for m in value
        ):
            return [(member[first], member[second]) for member in value]
        raise ChemLabError(f'{name} must be a list of {{"{first}": ..., "{second}": ...}}, not {shown(value)}')

    def _position(self, name: str, written: object) -> int:
        try:
            spelt = self.spelling(written) if isinstance(written, str) else None
        except ChemLabError as error:
            raise ChemLabError(f"{name}: {error}") from None
        if spelt not in self.candidates:
            raise ChemLabError(f"{name} cannot hold {shown(written)}; it holds {self.label}")
        return self.candidates.index(spelt)

    def to_value(self, numbers: Sequence[float]) -> list[dict[str, Any]]:
        constants = zip(self.candidates, self.unpacker()(tuple(numbers)), strict=True)
        return [dict(zip(self.keys, member, strict=True)) for member in constants if member[1]]

    def unpacker(self) -> Callable[[Columns], Any]:
        (fewest, most), zeros = self.size, (0.0,) * len(self.candidates)

        def constants(columns: Columns) -> Columns:
            dense = zeros
            for place in range(fewest + int(columns[0])):
                candidate = int(columns[1 + place])  # a Box action may name one twice
                dense = replaced(dense, candidate, dense[candidate] + columns[1 + most + place])
            return dense

        return constants

    def packer(self) -> Callable[[Any], Columns]:
        fewest, most = self.size
        zeros = (0.0,) * (1 + 2 * most)

        def members(dense: Columns) -> Columns:
            columns, place = zeros, 0
            for candidate in range(len(dense)):
                if dense[candidate] > 0:
                    if place == most:
                        raise ValueError("a Subset has more members than its size allows")
                    columns = replaced(replaced(columns, 1 + place, candidate), 1 + most + place, dense[candidate])
                    place += 1
            return replaced(columns, 0, max(place - fewest, 0))

        return members
