"""Gaussian elimination as traced arithmetic, which spends nothing on entries that are always 0."""

from collections import Counter
from collections.abc import Sequence

from chemlab_gym.engine.jit.tracing import Value
from chemlab_gym.reactions.mass_action import Matrix


class Factors:
    """The LU factors of a matrix with a full diagonal.

    Pivots are taken from the diagonal in the order that fills in least (Markowitz, 1957), and never by size. The
    solver's matrix tends to the identity as its time step shrinks, so a poor pivot costs only a rejected step.
    """

    def __init__(self, matrix: Matrix, size: int) -> None:
        rest, left = dict(matrix), list(range(size))
        self._lower: Matrix = {}
        self._upper: Matrix = {}
        self._inverse_pivots: dict[int, Value] = {}
        self.pivots: dict[int, Value] = {}
        # Of each pivot that is a difference: how many times larger its entry was, and so its rounding error is.
        self.cancellations: dict[int, Value] = {}
        while left:
            rows, columns = Counter(row for row, _ in rest), Counter(column for _, column in rest)
            _, pivot = min(((rows[i] - 1) * (columns[i] - 1), i) for i in left)
            left.remove(pivot)
            self.pivots[pivot] = rest.pop((pivot, pivot))
            inverse = self._inverse_pivots[pivot] = 1 / self.pivots[pivot]
            if self.pivots[pivot] is not matrix[pivot, pivot]:
                self.cancellations[pivot] = matrix[pivot, pivot] * inverse
            below = {row: -rest.pop((row, pivot)) * inverse for row in left if (row, pivot) in rest}
            beside = {column: rest.pop((pivot, column)) for column in left if (pivot, column) in rest}
            for row, factor in below.items():
                self._lower[row, pivot] = factor
                for column, entry in beside.items():
                    old = rest.get((row, column))
                    rest[row, column] = factor * entry if old is None else factor.fma(entry, old)
            self._upper.update({(pivot, column): -entry * inverse for column, entry in beside.items()})

    def solve(self, right: Sequence[Value]) -> list[Value]:
        x = list(right)
        for (row, column), factor in self._lower.items():
            x[row] = factor.fma(x[column], x[row])
        x = [value * self._inverse_pivots[row] for row, value in enumerate(x)]
        for pivot in reversed(self._inverse_pivots):
            for (row, column), factor in self._upper.items():
                if column == pivot:
                    x[row] = factor.fma(x[column], x[row])
        return x
