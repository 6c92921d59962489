"""Where each number stands in a Box observation and in a Box action."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Series
from chemlab_gym.errors import ChemLabError

Parts = dict[str, tuple[str, ...]]  # part -> the name of each of its columns


@dataclass(frozen=True)
class Layout:
    """An observation is a head, and then an entry for each of the `turns` operations that the budget may pay for.

    Every environment has one as `layout`.
    """

    family: Family
    turns: int

    @cached_property
    def head(self) -> Parts:
        """The parts that an observation begins with."""
        family = self.family
        return {"budget": ("left",), "given": tuple(family.given), "bench": tuple(family.apparatus.shown)}

    @cached_property
    def entry(self) -> Parts:
        """The parts of one operation. `taken` is 1 once it is performed, and until then all of it is 0."""
        notes = tuple(map(str, range(self.family.note_count)))
        return {"taken": ("flag",), "settings": tuple(self.family.settings), "results": self._results(), "notes": notes}

    @cached_property
    def action(self) -> Parts:
        return {"submit": ("flag",), "settings": tuple(self.family.settings), "answer": tuple(self.family.answers)}

    @cached_property
    def head_size(self) -> int:
        return sum(map(len, self.head.values()))

    @cached_property
    def entry_size(self) -> int:
        return sum(map(len, self.entry.values()))

    @property
    def size(self) -> int:
        return self.head_size + self.turns * self.entry_size

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of each number of an observation, such as `given.baseline` or `settings[2].time_min`."""
        entries = (name for turn in range(self.turns) for name in _dotted(self.entry, f"[{turn}]"))
        return (*_dotted(self.head), *entries)

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        """Of each number of an action, such as `settings.time_min` or `answer.half_life_min`."""
        return _dotted(self.action)

    def split(self, observations: Any) -> dict[str, Any]:
        """Views of each part of a NumPy array or a tensor of shape (..., size).

        A part of the head has the shape (..., columns), and a part of the entries (..., turns, columns).
        """
        shape = tuple(getattr(observations, "shape", ()))
        if shape[-1:] != (self.size,):
            found = f"of shape {shape}" if shape else f"a {type(observations).__name__}"
            raise ChemLabError(f"observations must be an array of shape (..., {self.size}), not {found}")
        entries = observations[..., self.head_size :].reshape(*shape[:-1], self.turns, self.entry_size)
        return _cut(observations, self.head) | _cut(entries, self.entry)

    def _results(self) -> tuple[str, ...]:
        """Operations share these columns, so one that means several things has their names joined by `|`."""
        columns: list[dict[str, None]] = [{} for _ in range(self.family.apparatus.width)]
        for operation in self.family.apparatus.operations.values():
            if reading := operation.reading:
                channels = range(reading.width) if isinstance(reading.channels, Series) else reading.channels
                names = [f"{reading.name}[{channel}]" for channel in channels] if channels else [reading.name]
                for column, name in zip(columns, names, strict=False):
                    column[name] = None
        return tuple(map("|".join, columns))


def _dotted(parts: Parts, turn: str = "") -> tuple[str, ...]:
    return tuple(f"{part}{turn}.{name}" for part, names in parts.items() for name in names)


def _cut(array: Any, parts: Parts) -> dict[str, Any]:
    ends = accumulate(map(len, parts.values()))
    return {part: array[..., end - len(names) : end] for (part, names), end in zip(parts.items(), ends, strict=True)}
