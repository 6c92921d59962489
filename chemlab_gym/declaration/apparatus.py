"""A family's operations and bench taken together, as the engine holds them.

Each operation that is performed is a row: the settings, and then the numbers read, padded with zeros. The settings are
those of all operations, after a choice of `operation` if there are several; one that is not used stays at its low end.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from chemlab_gym.declaration.fields import Fields, Limits, Values
from chemlab_gym.declaration.instruments import Bench, Cost, Operation, Series
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.errors import ChemLabError, FamilyError, shown, unknown
from chemlab_gym.scoring import replaced

MEASURE, OPERATION, SUBMIT = "measure", "operation", "submit"
# A lab has a method for each operation, beside these.
TAKEN_NAMES = {"bench", "budget", "check", "done", "error", "family", "forfeit", "frame", "given", "grade", "hand_in"}
TAKEN_NAMES |= {"in_slot", "limits", "measure_all", "observation", "plot", "readings", "remaining", "reset", "started"}
TAKEN_NAMES |= {"submit", "tolerance"}
_FIGURES = 10  # of a limit on the bench; the engine's slack is wider than the last of them


class Apparatus:
    def __init__(self, operations: Sequence[Operation], bench: Bench | None) -> None:
        _check_names(operations)
        self.has_choice = len(operations) > 1
        self.settings = _all_settings(operations) if self.has_choice else operations[0].settings
        self.is_declared = bench is not None  # only then do models take the bench, and observations hold it
        one_way = {name: quantity for name, quantity in self.settings.items() if quantity.irreversible}
        if bench and one_way:
            raise FamilyError(f"{', '.join(one_way)}: on a Bench, use at_least in place of irreversible")
        if not bench and any(operation.effect or operation.needs for operation in operations):
            raise FamilyError("an operation with an effect or with needs must have a Bench")
        if bench:
            self.state = Fields.of(bench.record, bare=True)
        else:
            self.state = Fields.made_of("Marks", one_way)
            bench, operations = _marking(self.state, operations)
        self.bench, self.operations = bench, {operation.name: operation for operation in operations}
        if not (self.state.is_plain and all(name in self.state and self.state[name].label for name in bench.visible)):
            raise FamilyError("a Bench holds floats, and `visible` names those of its fields that have a quantity")
        self.visible = Fields.made_of("Visible", {name: self.state[name] for name in bench.visible})
        self.shown = self.visible if self.is_declared else Fields.made_of("Visible", {})
        # For each setting that the bench limits: the state's column below it, and the one above, or -1.
        self.bounds = {
            name: (self._column(name if q.irreversible else q.at_least), self._column(q.at_most))
            for name, q in self.settings.items()
            if q.bound
        }
        self.width = max(operation.width for operation in operations)
        if not self.width:
            raise FamilyError("at least one operation needs a reading")
        self.least_cost = min(operation.least_cost for operation in operations)
        self.has_costs = any(isinstance(op.cost, Cost) or op.cost != 1 for op in operations)
        self._ranges, self._lows = self.settings.ranges, [float(q.low) for q in self.settings.values()]
        self._in_order = tuple(operations)
        self.may_refuse = self.has_costs or self.is_declared  # an operation, though some of the budget is left
        # The reading, where there is only one, of one number that depends on its own settings alone.
        first = None if self.has_choice or self.is_declared else operations[0].reading
        self.only_reading = first if first and first.channels is None else None
        # Then, at one cost, any reading can take the place of any other, and inference and planning are cheap.
        self.one_number_a_turn = self.only_reading is not None and not self.has_costs
        self.columns = {op.name: [list(self.settings).index(name) for name in op.settings] for op in operations}

    def _column(self, name: str | None) -> int:
        if name is not None and name not in self.visible:
            raise FamilyError(f"at_least and at_most must name a visible field of the Bench, not {shown(name)}")
        return -1 if name is None else list(self.state).index(name)

    def turns(self, budget: float) -> int:
        """The most operations that a budget pays for."""
        return int(budget / self.least_cost + 1e-9)

    def limits(self, state: Sequence[float] = ()) -> dict[str, tuple[float, float]]:
        """Of each continuous setting: as they stand on a bench in this state, or with none, at their widest."""
        limits = dict(self._ranges)
        for name, (below, above) in self.bounds.items() if state else ():
            low, high = limits[name]
            if below >= 0 and state[below] > low:
                low = max(low, min(state[below], self._readable(name, state[below])))
            if above >= 0 and state[above] < high:
                high = min(high, max(state[above], self._readable(name, state[above])))
            limits[name] = low, high
        return limits

    def _readable(self, name: str, limit: float) -> float:
        """So that one may take 2.6 g of the 2.5999999999999996 that are left. The engine then takes what is there."""
        if not self.is_declared:  # the limit is then a setting, and no sum
            return limit
        setting = self.settings[name]
        size = max(abs(limit), setting.high - setting.low if setting.axis == "linear" else 0.0)
        return round(limit, _FIGURES - math.ceil(math.log10(size))) if size else limit

    def operation_in(self, row: Sequence[float]) -> Operation:
        return self._in_order[int(row[0]) if self.has_choice else 0]

    def name_in(self, action: object) -> str:
        """The one key of a named action."""
        is_mapping = type(action) is dict or isinstance(action, Mapping)  # the second test is slow
        keys = list(cast(Mapping[str, Any], action)) if is_mapping else []
        if len(keys) == 1 and (keys[0] in self.operations or keys[0] == SUBMIT):
            return keys[0]
        names = " or ".join(map(repr, (*self.operations, SUBMIT)))
        raise ChemLabError(f"a named action has the one key {names}, not {shown(keys if is_mapping else action)}")

    def naming(self, name: str, setting: Any) -> Any:
        """An operation's own settings, as `to_setting` takes them."""
        if not (self.has_choice and isinstance(setting, Mapping)):
            return setting
        if setting.get(OPERATION, name) != name:
            raise ChemLabError(f"{name} takes no other {OPERATION}, such as {shown(setting[OPERATION])}")
        return {**setting, OPERATION: name}

    def in_order(self, settings: Any) -> Any:
        """Sort each setting of a schedule (rows, settings) that cannot go back."""
        for name, (below, _) in self.bounds.items():
            if below >= 0:
                settings[:, list(self.settings).index(name)].sort()
        return settings

    def _named_in(self, values: object) -> tuple[Operation, Values]:
        if not isinstance(values, Mapping):
            raise ChemLabError(f"expected the fields {', '.join(self.settings)}, not {shown(values)}")
        rest = dict(values)
        name = (
            rest.pop(OPERATION) if OPERATION in rest and (self.has_choice or OPERATION not in self.settings) else None
        )
        if name is None and not self.has_choice:
            return self._in_order[0], rest
        if not isinstance(name := MEASURE if name is None else name, str) or name not in self.operations:
            raise unknown(OPERATION, name, self.operations)
        return self.operations[name], rest

    def to_setting(self, values: object, limits: Limits) -> list[float]:
        """Check the settings of one operation, which is named in `operation` if there are several."""
        if not self.has_choice and type(values) is dict and OPERATION not in values:
            return self.settings.to_numbers(values, limits)
        return self._spread(*self._named_in(values), limits)

    def _spread(self, operation: Operation, values: Values, limits: Limits) -> list[float]:
        own = operation.settings.to_numbers(values, limits)
        if not self.has_choice:
            return own
        numbers = [float(self._in_order.index(operation)), *self._lows[1:]]
        for column, number in zip(self.columns[operation.name], own, strict=True):
            numbers[column] = number
        return numbers

    def setting_in(self, row: Sequence[float]) -> Values:
        if not self.has_choice:
            return self.settings.to_values(row)
        operation = self.operation_in(row)
        own = operation.settings.to_values([row[column] for column in self.columns[operation.name]])
        return {OPERATION: operation.name, **own}

    def to_reading(self, row: Sequence[float]) -> Values:
        """A row as `Lab` shows it."""
        if only := self.only_reading:
            values = self.settings.to_values(row)
            values[only.name] = only.from_model(row[-1])
            return values
        setting, reading = self.setting_in(row), self.operation_in(row).reading
        return setting | reading.to_values(row[len(self._lows) :], self.own_setting(row)) if reading else setting

    def own_setting(self, row: Sequence[float]) -> Any:
        """The record that the row's operation takes."""
        operation = self.operation_in(row)
        return operation.Setting(*[row[column] for column in self.columns[operation.name]])

    def without_result(self, reading: object) -> Values:
        """The settings in what `to_reading` gave."""
        operation, rest = self._named_in(reading)
        if operation.reading:
            rest.pop(operation.reading.name, None)
            if isinstance(operation.reading.channels, Series):
                rest.pop(operation.reading.channels.name, None)
        return {OPERATION: operation.name, **rest} if self.has_choice else rest

    def to_row(self, reading: object) -> list[float]:
        """The inverse of `to_reading`, checked."""
        operation, values = self._named_in(reading)
        if operation.reading and operation.reading.name not in values:
            raise ChemLabError(f"a reading lacks its {operation.reading.name}")
        results = operation.reading.to_numbers(values[operation.reading.name]) if operation.reading else []
        setting = self.to_setting(self.without_result(reading), self._ranges)
        return setting + results + [0.0] * (self.width - len(results))


def _check_names(operations: Sequence[Operation]) -> None:
    if not (isinstance(operations, tuple | list) and all(isinstance(item, Operation) for item in operations)):
        raise FamilyError(f"operations must be a tuple of Operation, not {shown(operations)}")
    names = [operation.name for operation in operations]
    for name in names:
        if (
            not (name.isidentifier() and name.isascii())
            or name[0] == "_"
            or name in TAKEN_NAMES
            or names.count(name) > 1
        ):
            raise FamilyError(f"an operation cannot be named {shown(name)}: it needs a Python name of its own on Lab")


def _all_settings(operations: Sequence[Operation]) -> Fields:
    settings: dict[str, Quantity] = {OPERATION: Choice(tuple(op.name for op in operations), "what to do")}
    for operation in operations:
        for name, quantity in operation.settings.items():
            if vars(settings.setdefault(name, quantity)) != vars(quantity):
                raise FamilyError(f"{operation.name}: the setting {name} is declared otherwise elsewhere; rename one")
    return Fields.made_of("Setting", settings)


def _marking(marks: Fields, operations: Sequence[Operation]) -> tuple[Bench, list[Operation]]:
    """Settings that only move forward are a bench that shows the last value of each."""
    lows = tuple(float(quantity.low) for quantity in marks.values())

    def marker(operation: Operation) -> Callable[..., Any] | None:
        pairs = tuple((list(marks).index(name), i) for i, name in enumerate(operation.settings) if name in marks)

        def mark(hidden: Any, given: Any, bench: Any, setting: Any) -> Any:
            for column, field in pairs:
                bench = replaced(bench, column, setting[field])
            return bench

        return mark if pairs else None

    bench = Bench(marks.record, lambda hidden, given: lows, tuple(marks))
    return bench, [dataclasses.replace(operation, effect=marker(operation)) for operation in operations]
