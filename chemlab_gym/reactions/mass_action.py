"""The law of mass action as traced arithmetic: how fast each species changes, and the Jacobian of that."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import mul

from chemlab_gym.engine.jit.tracing import Memory, Program, Value, Variable

Scheme = tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]  # each step's reactants and products, by number
Matrix = dict[tuple[int, int], Value]  # by row and column, without the entries that are always 0
Change = tuple[tuple[int, int], ...]  # each species that a step makes or uses up, and by how many molecules

_WRITTEN_OUT = 32  # steps


def mass_action(program: Program, scheme: Scheme, size: int, k: Memory) -> "WrittenOut | Tabulated":
    return WrittenOut(program, scheme, k) if len(scheme) <= _WRITTEN_OUT else Tabulated(program, scheme, size, k)


class WrittenOut:
    """Each step has its own instructions, which is fastest while there are few."""

    def __init__(self, program: Program, scheme: Scheme, k: Memory) -> None:
        self._zero, self._k = program.number(0), k
        self._reactants = [reactants for reactants, _ in scheme]
        # A step and its reverse are netted first, so that a fast equilibrium's rounding errors move no mass.
        self._channels: dict[Change, list[tuple[int, int]]] = {}
        for step, sides in enumerate(scheme):
            reverse = _change(*sides[::-1])
            change, sign = (reverse, -1) if reverse in self._channels else (_change(*sides), 1)
            self._channels.setdefault(change, []).append((step, sign))

    def slopes(self, y: Sequence[Value]) -> list[Value]:
        slopes: dict[int, Value] = {}
        for change, steps in self._channels.items():
            rates = [_product(self._k[step], y, self._reactants[step]) * sign for step, sign in steps]
            net = sum(rates[1:], rates[0])
            for species, count in change:
                slopes[species] = _add(slopes.get(species), net, count)
        return [slopes.get(species, self._zero) for species in range(len(y))]

    def jacobian(self, y: Sequence[Value]) -> Matrix:
        matrix: Matrix = {}
        for change, steps in self._channels.items():
            for step, sign in steps:
                for column, order in Counter(self._reactants[step]).items():
                    others = list(self._reactants[step])
                    others.remove(column)
                    partial = _product(self._k[step], y, others)
                    for row, count in change:
                        matrix[row, column] = _add(matrix.get((row, column)), partial, sign * order * count)
        return matrix


class Tabulated:
    """A loop over the steps whose constant is not 0, so that a long list of candidates costs only what is used."""

    def __init__(self, program: Program, scheme: Scheme, size: int, k: Memory) -> None:
        self._program, self._size, self._k = program, size, k
        self._order = order = max(1, *(len(reactants) for reactants, _ in scheme))
        changes = [dict(_change(*sides)) for sides in scheme]
        self._changes = program.table([change.get(species, 0) for change in changes for species in range(size)])
        # A step of lower order is filled up with one more species, whose concentration is 1.
        padded = [species for reactants, _ in scheme for species in (*reactants, *[size] * order)[:order]]
        self._reactants = program.table(padded, whole=True)
        self._entries = {
            (i, j) for sides, change in zip(scheme, changes, strict=True) for i in change for j in sides[0]
        }
        self._y, self._columns = program.scratch(size + 1), program.scratch((size + 1) * size)
        self._y[size] = program.number(1)
        self._used, count = program.scratch(len(scheme), whole=True), Variable(program.whole(0))
        with program.each(len(scheme)) as step, program.when(k[step] > 0):
            self._used[count.get()] = step
            count.set(count.get() + 1)
        self._count = count.get()

    def slopes(self, y: Sequence[Value]) -> list[Value]:
        self._store(y)
        slopes = [Variable(self._program.number(0)) for _ in y]
        with self._program.each(self._count) as index:
            k, reactants, change = self._step(index)
            rate = reduce(mul, (self._y[species] for species in reactants), k)
            for slope, count in zip(slopes, change, strict=True):
                slope.set(rate.fma(count, slope.get()))
        return [slope.get() for slope in slopes]

    def jacobian(self, y: Sequence[Value]) -> Matrix:
        self._store(y)
        columns, size = self._columns, self._size
        with self._program.each((size + 1) * size) as entry:
            columns[entry] = self._program.number(0)
        with self._program.each(self._count) as index:
            k, reactants, change = self._step(index)
            for column in reactants:
                partial = reduce(mul, (self._y[other] for other in reactants if other is not column), k)
                for row, count in enumerate(change):
                    columns[column * size + row] = partial.fma(count, columns[column * size + row])
        return {(row, column): columns[column * size + row] for row, column in sorted(self._entries)}

    def _store(self, y: Sequence[Value]) -> None:
        for species, value in enumerate(y):
            self._y[species] = value

    def _step(self, index: Value) -> tuple[Value, list[Value], list[Value]]:
        step = self._used[index]
        reactants = [self._reactants[step * self._order + place] for place in range(self._order)]
        change = [self._program.spread(self._changes[step * self._size + species]) for species in range(self._size)]
        return self._k[step], reactants, change


def _change(reactants: tuple[int, ...], products: tuple[int, ...]) -> Change:
    counts = Counter(products)
    counts.subtract(reactants)
    return tuple(sorted((species, count) for species, count in counts.items() if count))


def _product(k: Value, y: Sequence[Value], species: Sequence[int]) -> Value:
    return reduce(mul, (y[one] for one in species), k)


def _add(total: Value | None, term: Value, count: int) -> Value:
    if total is None:
        return term * count
    return total + term * count if abs(count) == 1 else term.fma(count, total)
