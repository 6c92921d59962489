"""A declared record (what is given, what is hidden, a setting, an answer) and its checked conversions."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_type_hints

from chemlab_gym.declaration.quantities import Next, Quantity, finite_number
from chemlab_gym.errors import ChemLabError, FamilyError, shown

Values = dict[str, Any]  # field name -> a float, or the name of a choice
Limits = Mapping[str, tuple[float, float]]


class Fields(Mapping[str, Quantity]):
    """The quantities of a `NamedTuple` class, by name and in order."""

    def __init__(self, record: type, settings: "Fields | None" = None) -> None:
        if not (isinstance(record, type) and issubclass(record, tuple) and hasattr(record, "_fields")):
            raise FamilyError(f"{shown(record)} must be a NamedTuple class")
        self.record = record
        hints = get_type_hints(record, include_extras=True)
        self._quantities = {
            name: _declared(f"{record.__name__}.{name}", hints.get(name), settings) for name in record._fields
        }

    def __getitem__(self, name: str) -> Quantity:
        return self._quantities[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._quantities)

    def __len__(self) -> int:
        return len(self._quantities)

    def to_numbers(self, values: Mapping[str, object], limits: Limits) -> list[float]:
        """Check a whole record, and give its numbers in order. The error names the field."""
        if not isinstance(values, Mapping):
            raise ChemLabError(f"expected the fields {', '.join(self)}, not {shown(values)}")
        if values.keys() != self._quantities.keys():
            self.refuse_unknown(values)
            raise ChemLabError(f"missing field {', '.join(name for name in self if name not in values)}")
        numbers = []
        for name, quantity in self._quantities.items():
            if name not in limits:
                number = quantity.to_number(name, values[name])
            else:
                number, (low, high) = finite_number(name, values[name]), limits[name]
                if not low <= number <= high:
                    why = "; it only moves forward" if quantity.low <= number < low else ""
                    raise ChemLabError(f"{name} = {number!r} is outside its limits, {low!r} to {high!r}{why}")
            numbers.append(number)
        return numbers

    def to_values(self, numbers: Sequence[float]) -> Values:
        """Name the leading numbers."""
        pairs = zip(self._quantities.items(), numbers, strict=False)
        return {name: quantity.to_value(number) for (name, quantity), number in pairs}

    def refuse_unknown(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._quantities:
                raise ChemLabError(f"unknown field {shown(name)}; the fields are {', '.join(self)}")


def _declared(name: str, hint: object, settings: Fields | None) -> Quantity:
    for note in getattr(hint, "__metadata__", ()):
        if isinstance(note, Quantity):
            return note
        if isinstance(note, Next):
            if settings is None or note.setting not in settings:
                raise FamilyError(f"{name}: Next({note.setting!r}) must be in the answer and name a setting")
            follow_up = copy.copy(settings[note.setting])
            vars(follow_up).update(label=note.label, follows=note.setting, irreversible=False)
            return follow_up
    raise FamilyError(f"{name} needs a quantity, as in Annotated[float, Linear(0, 10, 'what it is', 'unit')]")
