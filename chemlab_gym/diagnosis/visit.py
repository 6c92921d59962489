"""One trial's operations, as plain Python, in two laboratories that differ only in what is hidden."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.instruments import Cost, Operation, Series
from chemlab_gym.declaration.source import place
from chemlab_gym.diagnosis.calls import Call
from chemlab_gym.engine.scales import scale_of, value_at
from chemlab_gym.scoring import clip

_LONGEST = 8  # operations on a bench


class Visit:
    def __init__(self, family: Family, call: Callable[..., Call], random: np.random.Generator) -> None:
        self.family, self.apparatus, self.call, self.random = family, family.apparatus, call, random

    def pay(self, hidden: Any, twin: Any, given: Any) -> None:
        operations = list(self.apparatus.operations.values())
        if self.family.bench is None:
            for operation in operations:
                setting = chosen(operation.settings, self.random)
                self._charge(operation, given, setting)
                self._read(operation, hidden, given, (), setting)
            return
        bench, other = self._alike(self.call("bench.start", hidden, given), self.call("bench.start", twin, given))
        for pick in self.random.integers(len(operations), size=_LONGEST):
            operation = operations[pick]
            setting = self._within_limits(operation, bench)
            visible = self.apparatus.visible.record(*(getattr(bench, name) for name in self.apparatus.visible))
            if setting is None or (
                operation.needs and not self._of(operation, "needs", given, visible, setting).truth()
            ):
                continue
            self._charge(operation, given, setting)
            if operation.effect:
                effects = [
                    self._of(operation, "effect", h, given, b, setting) for h, b in ((hidden, bench), (twin, other))
                ]
                bench, other = self._alike(*effects)
            self._read(operation, hidden, given, (bench,), setting)

    def _of(self, operation: Operation, role: str, *arguments: Any) -> Call:
        return self.call(place(self.family, operation, role), *arguments)

    def _alike(self, first: Call, second: Call) -> tuple[Any, Any]:
        benches = first.record(self.apparatus.state), second.record(self.apparatus.state)
        for name in self.apparatus.visible:
            if getattr(benches[0], name) != getattr(benches[1], name):
                raise first.wrong(f"but {name} is visible, so it must not depend on anything hidden")
        return benches

    def _within_limits(self, operation: Operation, bench: Any) -> Any:
        """None where the bench leaves a setting no room."""
        setting, limits = chosen(operation.settings, self.random), self.apparatus.limits(bench)
        limits = {name: ends for name, ends in limits.items() if name in operation.settings}
        if any(low > high for low, high in limits.values()):
            return None
        return setting._replace(**{name: clip(getattr(setting, name), *ends) for name, ends in limits.items()})

    def _charge(self, operation: Operation, given: Any, setting: Any) -> None:
        if isinstance(operation.cost, Cost):
            self._of(operation, "cost", given, setting).number()

    def _read(self, operation: Operation, hidden: Any, given: Any, bench: tuple[Any, ...], setting: Any) -> None:
        if operation.reading is None:
            return
        model = self._of(operation, "reading.model", hidden, given, *bench, setting)
        means = (model.number(),) if operation.reading.channels is None else model.numbers()
        if len(means) != operation.width:
            raise model.wrong(f"but must return a tuple of {operation.width} numbers, one for each channel")
        if isinstance(series := operation.reading.channels, Series) and series.place:
            self._of(operation, "reading.place", setting, self.random.choice(series.points).item()).number()
        mean = means[self.random.integers(len(means))]
        noise = self._of(operation, "noise.sd", hidden, given, setting, mean)
        if (sd := noise.number()) <= 0:
            raise noise.wrong("but a standard deviation must be positive; give it a floor, as in hypot(sd, 0.01)")
        reading = self._of(operation, "noise.sample", mean, sd, self.random.normal(), self.random.random()).number()
        self._of(operation, "noise.log_likelihood", reading, mean, sd).number()
        if self.family.notes:
            self.call("notes", given, setting, reading).numbers()


def chosen(fields: Fields, random: np.random.Generator) -> Any:
    """An agent can choose a limit exactly, and often does."""
    return fields.record(*values_of(fields, random.uniform(-1.5, 1.5, len(fields)).clip(-1, 1)))


def values_of(fields: Fields, positions: Any) -> list[float]:
    pairs = zip(fields.values(), positions.tolist(), strict=True)
    return [float(value_at(scale_of(quantity), position)) for quantity, position in pairs]
