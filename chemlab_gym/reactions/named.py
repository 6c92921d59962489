"""A network whose constants and amounts go by name, for a family's functions."""

from collections import namedtuple
from collections.abc import Iterable, Mapping
from typing import Any

from chemlab_gym.errors import ChemLabError
from chemlab_gym.reactions.network import RTOL, Network
from chemlab_gym.reactions.notation import parse_steps


class NamedNetwork(Network):
    """A `Network` of steps by name, as in `{"binding": "S + cat <=> catS"}`, whose reverse is then `binding_back`.

    `Rates(binding=2.0)` and `Amounts(S=0.3)` are records in which what is not named is 0. `advance` gives `Amounts`.
    `written` is `steps`, with each one-way step as its author spelt it.
    """

    def __init__(
        self, steps: Mapping[str, str], species: Iterable[str] | None = None, follow_traces: bool = True
    ) -> None:
        if not isinstance(steps, Mapping):
            raise ChemLabError('steps must be a dict, such as {"decay": "A -> B"}')
        super().__init__(list(steps.values()), species, follow_traces)
        self._named = dict(steps)
        ways = {name: (name, f"{name}_back")[: len(parse_steps(step))] for name, step in steps.items()}
        self.Rates = _record("Rates", [way for names in ways.values() for way in names])
        self.written = tuple(
            text if len(ways[name]) == 1 else str(step) for name, text in steps.items() for step in parse_steps(text)
        )
        self.Amounts = _record("Amounts", self.species)

    def __reduce__(self) -> tuple[Any, ...]:
        return NamedNetwork, (self._named, self.species, self._follow_traces)

    def advance(self, k: Any, start: Any, duration: float, rtol: float = RTOL) -> Any:
        return self.Amounts(*super().advance(k, start, duration, rtol))

    def in_kernels(self) -> dict[str, Any]:
        members, amounts = super().in_kernels(), self.Amounts
        unnamed = members["advance"]

        def advance(k: Any, start: Any, duration: float, rtol: float = RTOL) -> Any:
            return amounts(*unnamed(k, start, duration, rtol))

        return members | {"Rates": self.Rates, "Amounts": amounts, "advance": advance}


def _record(kind: str, names: Iterable[str]) -> Any:
    fields = list(names)
    try:
        return namedtuple(kind, fields, defaults=[0.0] * len(fields))
    except ValueError as error:
        raise ChemLabError(f"each step and species needs a Python name of its own: {error}") from None
