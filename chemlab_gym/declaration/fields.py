"""A declared record (what is given, what is hidden, a setting, an answer) and its checked conversions."""

import sys
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, get_type_hints

from chemlab_gym.declaration.groups import Group, Probabilities
from chemlab_gym.declaration.quantities import Choice, Linear, Next, Quantity, finite_number
from chemlab_gym.errors import ChemLabError, EpisodeError, FamilyError, shown

Values = dict[str, Any]  # field name -> a float, the name of a choice, or a group's dict or list
Limits = Mapping[str, tuple[float, float]]
Declared = Quantity | Group


class Fields(Mapping[str, Quantity]):
    """The columns in which the engine holds a `NamedTuple` class, by name and in order.

    Each of the `declared` fields is one column, unless it is a group.
    """

    def __init__(self, record: type, declared: Mapping[str, Declared]) -> None:
        self.record: Any = record
        self.declared = dict(declared)
        self.spans: dict[str, slice] = {}
        self._columns: dict[str, Quantity] = {}
        for name, field in declared.items():
            start = len(self._columns)
            self._columns |= field.columns(name) if isinstance(field, Group) else {name: field}
            self.spans[name] = slice(start, len(self._columns))
        # Constants that apply under an option of some probabilities. One may be left out, and is then 0.
        owners = {name: declared.get(field.when[0]) for name, field in self.items() if field.when}
        self.optional = [name for name, owner in owners.items() if isinstance(owner, Probabilities)]
        # For each other column that only some structures have: the column of its choice, and the options that bring it.
        conditions = {name: self._condition(name, self[name]) for name in owners}
        self.conditions = {list(self).index(name): conditions[name] for name in owners if name not in self.optional}
        self.is_plain = not self.conditions and self._columns.keys() == declared.keys()
        self._names = tuple(self._columns)
        self._choices = [(name, field) for name, field in self._columns.items() if isinstance(field, Choice)]
        self._options = {
            (name, option): float(number)
            for name, field in self._choices
            for number, option in enumerate(field.options)
        }
        self._domains = {name: _domain(field) for name, field in self._columns.items()}

    @classmethod
    def of(cls, record: Any, settings: "Fields | None" = None, *, bare: bool = False) -> Self:
        """From a class's annotations. With `bare`, a field may be a float with no quantity."""
        if not (isinstance(record, type) and issubclass(record, tuple) and hasattr(record, "_fields")):
            raise FamilyError(f"{shown(record)} must be a NamedTuple class")
        hints, names = get_type_hints(record, include_extras=True), record._fields
        return cls(record, {n: _declared(f"{record.__name__}.{n}", hints.get(n), settings, bare) for n in names})

    @classmethod
    def made_of(cls, name: str, quantities: Mapping[str, Quantity]) -> Self:
        return cls(namedtuple(name, quantities, rename=True), quantities)

    def __getitem__(self, name: str) -> Quantity:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def _condition(self, name: str, field: Quantity) -> tuple[int, frozenset[int]]:
        owner, *options = field.when
        group = self.declared.get(owner)
        choice = group.choice if isinstance(group, Probabilities) else self._columns.get(owner)
        if not (isinstance(choice, Choice) and not choice.when and options and set(options) <= set(choice.options)):
            raise FamilyError(f"{name}: `when` must name a Choice of the same record, then some of its options")
        column = self.spans[owner].start if group else list(self).index(owner)
        return column, frozenset(map(choice.options.index, options))

    def _absent(self, numbers: Sequence[float]) -> set[int]:
        left_out = {self.spans[name].start for name in self.optional if not numbers[self.spans[name].start]}
        return left_out | {column for column, (owner, some) in self.conditions.items() if numbers[owner] not in some}

    def to_numbers(self, values: Mapping[str, object], limits: Limits) -> list[float]:
        """Check a whole record, and give its columns. The error names the field."""
        if type(values) is not dict and not isinstance(values, Mapping):  # the second test is slow
            raise ChemLabError(f"expected the fields {', '.join(self.declared)}, not {shown(values)}")
        if self.is_plain and len(values) == len(self._names):  # the usual case, many times as fast
            numbers: list[Any] = []
            for name in self._names:
                value, (low, high) = values.get(name), limits.get(name) or self._domains[name]
                if type(value) is str and (name, value) in self._options:
                    value = self._options[name, value]
                elif type(value) is not float or not low <= value <= high:
                    if values.keys() != self.declared.keys():
                        break
                    [value] = self.checked(name, value, limits)
                numbers.append(value)
            else:
                return numbers
        missing = []
        if values.keys() != self.declared.keys():
            self.refuse_unknown(values)
            missing = [name for name in self.declared if name not in values]
            _refuse_missing([name for name in missing if name not in self or not self[name].when])
        numbers = []
        for name in self.declared:
            numbers += [0.0] if name in missing else self.checked(name, values[name], limits)
        if self.conditions:
            absent = self._absent(numbers)
            _refuse_missing([name for name in missing if self.spans[name].start not in absent])
            return [0.0 if column in absent else number for column, number in enumerate(numbers)]
        return numbers

    def checked(self, name: str, value: object, limits: Limits) -> list[float]:
        """The columns of one field."""
        field = self.declared[name]
        if not isinstance(field, Quantity):
            return field.to_numbers(name, value)
        if name not in limits:
            return [field.to_number(name, value)]
        number, (low, high) = finite_number(name, value), limits[name]
        if low > high:
            raise EpisodeError(f"the bench leaves no room for {name} now: {_no_room(field, low, high)}")
        if not low <= number <= high:
            why = f"; {field.bound}" if field.low <= number <= field.high else ""
            raise ChemLabError(f"{name} = {number!r} is outside its limits, {low!r} to {high!r}{why}")
        return [number]

    def to_values(self, numbers: Sequence[float]) -> Values:
        """Name the leading numbers, but for constants that this structure lacks."""
        if self.is_plain:
            values: Values = dict(zip(self._names, numbers))  # noqa: B905 (a keyword would double its time)
            for name, choice in self._choices:
                if name in values:
                    values[name] = choice.to_value(values[name])
            return values
        absent = self._absent(numbers)
        return {
            name: field.to_value(numbers[span]) if isinstance(field, Group) else field.to_value(numbers[span.start])
            for (name, field), span in zip(self.declared.items(), self.spans.values(), strict=True)
            if span.start not in absent
        }

    def refuse_unknown(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.declared:
                known = f"the fields are {', '.join(self.declared)}" if self else "there are none"
                raise ChemLabError(f"unknown field {shown(name)}; {known}")

    @property
    def ranges(self) -> Limits:
        """Of each field that is one continuous number."""
        return {
            name: (float(field.low), float(field.high))
            for name, field in self.declared.items()
            if not isinstance(field, Choice | Group)
        }


def spreads(record: type) -> tuple[float, ...]:
    """The `spread` of each quantity of a record."""
    return tuple(quantity.spread for quantity in Fields.of(record).values())


def _domain(quantity: Quantity) -> tuple[float, float]:
    """Floats that are valid as they stand. For a choice there are none."""
    low = {"any": -sys.float_info.max, "non-negative": 0.0, "positive": sys.float_info.min}[quantity.domain]
    return (1.0, 0.0) if isinstance(quantity, Choice) else (low, sys.float_info.max)


def _no_room(setting: Quantity, low: float, high: float) -> str:
    return f"it must be at least {low!r} and at most {high!r}, since {setting.bound}"


def _refuse_missing(names: list[str]) -> None:
    if names:
        raise ChemLabError(f"missing field {', '.join(names)}")


def _declared(name: str, hint: Any, settings: Fields | None, bare: bool) -> Declared:
    field = _annotated(name, hint, settings) or (Linear(0, 0, "") if bare else None)
    if field is None:
        raise FamilyError(f"{name} needs a quantity, as in Annotated[float, Linear(0, 10, 'what it is', 'unit')]")
    kind = hint.__origin__ if hasattr(hint, "__metadata__") else hint
    if not (isinstance(field, Choice | Group) or (isinstance(kind, type) and issubclass(kind, float))):
        raise FamilyError(
            f"{name} is declared as {getattr(kind, '__name__', kind)}, but a quantity is any float in its range. "
            "Declare a float, a Choice for a few whole numbers, or one field for each number"
        )
    return field


def _annotated(name: str, hint: object, settings: Fields | None) -> Declared | None:
    for note in getattr(hint, "__metadata__", ()):
        if isinstance(note, Quantity | Group):
            return note
        if isinstance(note, Next):
            if settings is None or note.setting not in settings:
                raise FamilyError(f"{name}: Next({note.setting!r}) must be in the answer and name a setting")
            unbound = {"irreversible": False, "at_least": None, "at_most": None}
            return settings[note.setting].but(label=note.label, follows=note.setting, **unbound)
    return None
