"""A network of mass-action steps."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chemlab_gym.errors import ChemLabError, shown, unknown
from chemlab_gym.reactions import failures
from chemlab_gym.reactions.notation import Step, parse_steps, plain_name

MAX_SPECIES = 40
MAX_STEPS = 1000
MAX_RESULT = 2**28  # numbers, which take 2 GiB
RTOL = 1e-6

_LANES = 16  # solves that run side by side in a batch

Floats = NDArray[np.float64]
Start = Mapping[str, ArrayLike] | ArrayLike


class Network:
    """Steps such as "A + B -> C", each of which runs at its constant times the concentrations of its reactants.

    `steps` has the one-way steps as canonical text; a `<=>` gives two, the forward one first. `species` has the names
    in order of first appearance, unless the argument of that name gives an order, which may include inert species.

    Each species is solved to `rtol` of its own size. Without `follow_traces`, one that stays far below the starting
    concentrations is solved only to a share of those, which is faster where no instrument would see it.
    """

    USAGE = (
        "in a family's function, a network takes tuples: k in the order of its steps, start in the order of its "
        "species, and times; index what simulate gives as result[time][species]"
    )

    def __init__(self, steps: Iterable[str], species: Iterable[str] | None = None, follow_traces: bool = True) -> None:
        parsed, self._follow_traces = _parsed(steps), bool(follow_traces)
        self.parsed, self._steps = tuple(parsed), tuple(map(str, parsed))
        self._species = _species(parsed, species)
        self._numbers = {name: number for number, name in enumerate(self._species)}
        number = self._numbers.__getitem__
        self._scheme = tuple(
            (tuple(map(number, step.reactants)), tuple(sorted((number(name), n) for name, n in step.change.items())))
            for step in parsed
        )
        self._solvers: dict[int, Callable[..., int]] = {}

    @property
    def steps(self) -> tuple[str, ...]:
        return self._steps

    @property
    def species(self) -> tuple[str, ...]:
        return self._species

    def __repr__(self) -> str:
        option = "" if self._follow_traces else ", follow_traces=False"
        return f"Network({list(self.steps)}, species={list(self.species)}{option})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.steps, self.species, self._follow_traces)

    def simulate(self, k: ArrayLike, start: Start, times: ArrayLike, rtol: float = RTOL) -> Floats:
        """The concentrations at `times`, with shape (..., times, species).

        `k` has the constants in the order of `steps`. `start` has the concentrations at time 0: a dict by name, where
        a missing species is 0, or a sequence in the order of `species`. Leading axes of `k` and `start` broadcast.

        In a family's function all three are tuples, and the result is indexed as `result[time][species]`.
        """
        constants = _along("k", k, self._steps, "step")
        named = hasattr(start, "items")  # a dict, or a table with labels
        first = self._by_name(start) if named else _along("start", start, self._species, "species")
        moments, tolerance = _floats("times", times), _floats("rtol", rtol)
        if moments.ndim != 1:
            raise ChemLabError(f"times must be a sequence of numbers, not {shown(times)}")
        if tolerance.ndim:
            raise ChemLabError(f"rtol must be one number, not {shown(rtol)}")
        shape = _common_shape(constants.shape[:-1], first.shape[:-1])
        rows = math.prod(shape)
        if rows * max(len(moments) * len(self._species), len(self._steps)) > MAX_RESULT:
            raise ChemLabError(f"these {rows:,} solves need more than {MAX_RESULT:,} numbers; run them in parts")
        if shape:
            constants, first = (np.broadcast_to(part, (*shape, part.shape[-1])) for part in (constants, first))
        result = np.empty((*shape, len(moments), len(self._species)))
        solve = self._solver(_LANES if rows >= _LANES // 2 else 1)
        inputs = constants.tobytes(), first.tobytes(), moments.tobytes()
        if status := solve(*inputs, result.ctypes.data, rows, len(moments), float(tolerance)):
            self._explain(status, constants, first, moments, float(tolerance))
        return result

    def advance(self, k: ArrayLike, start: Start, duration: float, rtol: float = RTOL) -> tuple[float, ...]:
        """The concentrations of one solve after `duration`, as a tuple that can be the next `start`."""
        result = self.simulate(k, start, (duration,), rtol)
        if result.ndim > 2:
            raise ChemLabError("advance makes one solve; use simulate for a batch")
        return tuple(result[0].tolist())

    def in_kernels(self) -> dict[str, Any]:
        """The attributes that a network has in compiled code."""
        from chemlab_gym.reactions.compiled import kernel_methods

        methods = kernel_methods(self._scheme, len(self.species), self._follow_traces, RTOL)
        return {"steps": self.steps, "species": self.species} | methods

    def _solver(self, lanes: int) -> Callable[..., int]:
        if lanes not in self._solvers:
            from chemlab_gym.reactions.compiled import routine  # it imports Numba, which is slow

            self._solvers[lanes] = routine(self._scheme, len(self._species), self._follow_traces, lanes).call
        return self._solvers[lanes]

    def _by_name(self, start: Any) -> Floats:
        columns = {}
        for name, value in start.items():
            if (number := self._numbers.get(plain_name(str(name)))) is None:
                raise unknown("species", name, self._species)
            columns[number] = _floats(f"the start of {name}", value)
        first = np.zeros((*_common_shape(*(column.shape for column in columns.values())), len(self._species)))
        for number, column in columns.items():
            first[..., number] = column
        return first

    def _explain(self, status: int, k: Floats, start: Floats, times: Floats, rtol: float) -> None:
        """Raise what a kernel would, and add the place."""
        row, code = divmod(status, failures.CODES)
        if (shape := k.shape[:-1]) and code not in (failures.BAD_TIMES, failures.BAD_TOLERANCE):
            for suspect in range(row, min(row + _LANES, math.prod(shape))):
                index = np.unravel_index(suspect, shape)
                try:
                    self.simulate(k[index], start[index], times, rtol)
                except ChemLabError as error:
                    raise type(error)(f"in solve {list(map(int, index))} of the batch, {error}") from None
        if code == failures.BAD_CONSTANT:
            place = np.argmin((k >= 0) & np.isfinite(k))
            detail = f"k[{place}], of {self._steps[place]}, is {k[place]}"
        elif code == failures.BAD_START:
            place = np.argmin((start >= 0) & (start < failures.MAX_CONCENTRATION))
            detail = f"{self._species[place]} is {start[place]}"
        elif code == failures.BAD_TIMES:
            place = np.argmin((times >= np.append(0, times[:-1])) & np.isfinite(times))
            detail = f"times[{place}] is {times[place]}" + (f", after {times[place - 1]}" if place else "")
        else:
            detail = f"it is {rtol}" if code == failures.BAD_TOLERANCE else f"k is {shown(k.tolist(), 200)}"
        try:
            failures.raise_for(status)
        except ChemLabError as error:
            raise type(error)(f"{error}; {detail}") from None


def _parsed(lines: Iterable[str]) -> list[Step]:
    if isinstance(lines, str | set | frozenset) or not isinstance(lines, Iterable):
        raise ChemLabError(f'steps must be a list, such as ["A -> B", "B -> C"], not {shown(lines)}')
    steps: list[Step] = []
    for place, line in enumerate(lines, start=1):
        try:
            steps += parse_steps(line)
        except ChemLabError as error:
            raise ChemLabError(f"step {place}: {error}") from None
        if len(steps) > MAX_STEPS:
            raise ChemLabError(f"a network may have at most {MAX_STEPS} one-way steps")
    if not steps:
        raise ChemLabError("a network needs at least one step")
    return steps


def _species(steps: list[Step], order: Iterable[str] | None) -> tuple[str, ...]:
    names = found = tuple(dict.fromkeys(name for step in steps for name in step.species))
    if order is not None:
        listed = isinstance(order, Iterable) and not isinstance(order, str | set | frozenset)
        names = tuple(islice(order, MAX_SPECIES + 1)) if listed else ()
        if not names or not all(isinstance(name, str) for name in names):
            raise ChemLabError(f"species must be a list of names, not {shown(order)}")
        names = tuple(map(plain_name, names))
    if len(names) > MAX_SPECIES:
        raise ChemLabError(f"a network may have at most {MAX_SPECIES} species")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ChemLabError(f"species has {shown(repeated[0])} twice")
    if missing := [name for name in found if name not in names]:
        raise ChemLabError(f"the steps use {shown(missing[0])}, which is not in species")
    return names


def _floats(name: str, value: Any) -> Floats:
    try:
        array = np.asarray(value)
    except ValueError:  # rows of different lengths
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        raise ChemLabError(f"{name} must be a number or an array of numbers, not {shown(value)}")
    return array.astype(np.float64, copy=False)


def _along(name: str, value: Any, labels: tuple[str, ...], kind: str) -> Floats:
    array = _floats(name, value)
    if array.shape[-1:] != (len(labels),):
        raise ChemLabError(
            f"{name} needs one number for each {kind}, {len(labels)} in all ({shown(labels, 200)}), "
            f"but its shape is {array.shape}"
        )
    return array


def _common_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes) if any(shapes) else ()
    except ValueError:
        raise ChemLabError(f"k and start have batch shapes that do not broadcast: {shapes}") from None
