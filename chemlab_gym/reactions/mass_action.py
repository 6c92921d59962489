"""The law of mass action as traced arithmetic: how fast each species changes, and the Jacobian of that."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import mul

from chemlab_gym.engine.jit.tracing import Memory, Program, Value, Variable

Matrix = dict[tuple[int, int], Value]  # by row and column, without the entries that are always 0
Change = tuple[tuple[int, float], ...]  # each species that a step makes or uses up, and by how many molecules
Scheme = tuple[tuple[tuple[int, ...], Change], ...]  # each step's reactants, by number, and its change

_WRITTEN_OUT = 32  # steps


def mass_action(program: Program, scheme: Scheme, size: int, k: Memory) -> "WrittenOut | Tabulated":
    return WrittenOut(program, scheme, k) if len(scheme) <= _WRITTEN_OUT else Tabulated(program, scheme, size, k)


class _Sum:
    """A running total. An exact one also gathers what each addition rounds off (Knuth's two-sum)."""

    def __init__(self, program: Program, exact: bool) -> None:
        self._total, self._lost, self._exact = Variable(program.number(-0.0)), Variable(program.number(-0.0)), exact

    def add(self, rate: Value, count: Value | float) -> None:
        before = self._total.get()
        if not self._exact:
            self._total.set(rate.fma(count, before))
            return
        term = rate * count
        after = before + term
        taken = after - before
        self._total.set(after)
        self._lost.set(self._lost.get() + ((before - (after - taken)) + rate.fma(count, -taken)))

    def get(self) -> Value:
        return self._total.get() + self._lost.get()


class WrittenOut:
    """Each step has its own instructions, which is fastest while there are few."""

    def __init__(self, program: Program, scheme: Scheme, k: Memory) -> None:
        self._program, self._k = program, k
        self._reactants = [reactants for reactants, _ in scheme]
        self._channels = _channels(scheme)

    def slopes(self, y: Sequence[Value], exact: bool) -> list[Value]:
        slopes = [_Sum(self._program, exact) for _ in y]
        for change, steps in self._channels.items():
            rates = [_product(self._k[step], y, self._reactants[step]) * sign for step, sign in steps]
            net = sum(rates[1:], rates[0])
            for species, count in change:
                slopes[species].add(net, count)
        return [slope.get() for slope in slopes]

    def jacobian(self, y: Sequence[Value]) -> Matrix:
        matrix: Matrix = {}
        for change, steps in self._channels.items():
            for step, sign in steps:
                for column, order in Counter(self._reactants[step]).items():
                    others = list(self._reactants[step])
                    others.remove(column)
                    partial = _product(self._k[step], y, others)
                    for row, count in change:
                        matrix[row, column] = partial.fma(sign * order * count, matrix.get((row, column), -0.0))
        return matrix


class Tabulated:
    """A loop over the steps whose constant is not 0, so that a long list of candidates costs only what is used."""

    def __init__(self, program: Program, scheme: Scheme, size: int, k: Memory) -> None:
        self._program, self._size = program, size
        order = max(1, *(len(reactants) for reactants, _ in scheme))
        channels = _channels(scheme)
        self._changes = program.table([dict(change).get(species, 0) for change in channels for species in range(size)])
        self._entries = {(row, column) for reactants, change in scheme for row, _ in change for column in reactants}
        self._y, self._columns = program.scratch(size + 1), program.scratch((size + 1) * size)
        self._y[size] = program.number(1)  # fills the empty places among the reactants of a step of lower order
        listed = [(step, sign, channel) for channel, steps in enumerate(channels.values()) for step, sign in steps]
        numbers, signs = program.table([s[0] for s in listed], whole=True), program.table([s[1] for s in listed])
        records = [(channel * size, *scheme[step][0], *[size] * order)[: 1 + order] for step, _, channel in listed]
        fields = [program.table(field, whole=True) for field in zip(*records, strict=True)]
        # Of each step that is used: its signed constant, where its change starts, and its reactants.
        self._k, count = program.scratch(len(scheme)), Variable(program.whole(0))
        self._change_at, *self._reactants = used = [program.scratch(len(scheme) + 1, whole=True) for _ in fields]
        with program.each(len(scheme)) as index, program.when(k[numbers[index]] > 0):
            self._k[count.get()] = k[numbers[index]] * program.spread(signs[index])
            for copy, field in zip(used, fields, strict=True):
                copy[count.get()] = field[index]
            count.set(count.get() + 1)
        self._count = count.get()
        self._change_at[self._count] = program.whole(len(channels) * size)

    def slopes(self, y: Sequence[Value], exact: bool) -> list[Value]:
        self._store(y)
        program, zero = self._program, self._program.number(0)
        slopes, net = [_Sum(program, exact) for _ in y], Variable(zero)
        with program.each(self._count) as index:
            net.set(net.get() + reduce(mul, (self._y[place[index]] for place in self._reactants), self._k[index]))
            with program.when(self._change_at[index + 1] > self._change_at[index]):
                for slope, count in zip(slopes, self._change(index), strict=True):
                    slope.add(net.get(), count)
                net.set(zero)
        return [slope.get() for slope in slopes]

    def jacobian(self, y: Sequence[Value]) -> Matrix:
        self._store(y)
        columns, size = self._columns, self._size
        with self._program.each((size + 1) * size) as entry:
            columns[entry] = self._program.number(0)
        with self._program.each(self._count) as index:
            reactants, change = [place[index] for place in self._reactants], self._change(index)
            for column in reactants:
                partial = reduce(mul, (self._y[other] for other in reactants if other is not column), self._k[index])
                for row, count in enumerate(change):
                    columns[column * size + row] = partial.fma(count, columns[column * size + row])
        return {(row, column): columns[column * size + row] for row, column in sorted(self._entries)}

    def _store(self, y: Sequence[Value]) -> None:
        for species, value in enumerate(y):
            self._y[species] = value

    def _change(self, index: Value) -> list[Value]:
        first = self._change_at[index]
        return [self._program.spread(self._changes[first + species]) for species in range(self._size)]


def _channels(scheme: Scheme) -> dict[Change, list[tuple[int, int]]]:
    """The steps that make each change (with sign 1) or undo it (with sign -1).

    Their rates are netted before anything else is added, so that a fast equilibrium's rounding errors move no mass.
    """
    channels: dict[Change, list[tuple[int, int]]] = {}
    for step, (_, forward) in enumerate(scheme):
        reverse = tuple((species, -count) for species, count in forward)
        change, sign = (reverse, -1) if reverse in channels else (forward, 1)
        channels.setdefault(change, []).append((step, sign))
    return channels


def _product(k: Value, y: Sequence[Value], species: Sequence[int]) -> Value:
    return reduce(mul, (y[one] for one in species), k)
