"""One episode of a batch, in plain numbers."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.engine import steps
from chemlab_gym.engine.batch import NOT_STARTED, OVER, Batch
from chemlab_gym.engine.jit.compiler import kernel, run_unchecked
from chemlab_gym.engine.ledger import Floats

Numbers = list[float]


def _stored(name: str) -> Any:
    return property(lambda self: self._ledger.slots[name][self.number].tolist())


class Slot:
    """It shows the hidden values too, so it is for the code that runs a laboratory, and never for an agent."""

    given: Numbers = _stored("given")
    hidden: Numbers = _stored("hidden")
    grade: Numbers = _stored("grade")  # the reward, then the family's `info_names`
    bench: Numbers = _stored("bench")
    left: float = _stored("left")  # of the budget
    tolerance: float = _stored("tolerance")
    taken: int = _stored("taken")
    _over: int = _stored("over")
    _answer: Numbers = _stored("answer")
    _keys: list[int] = _stored("keys")
    _next_index: int = _stored("next_index")

    def __init__(self, batch: Batch, number: int) -> None:
        self.batch, self.number, self._ledger = batch, number, batch._ledger  # noqa: SLF001 (the batch's only other view)

    @property
    def started(self) -> bool:
        return self._over != NOT_STARTED

    @property
    def done(self) -> bool:
        return self._over == OVER

    @property
    def public_key(self) -> int:
        """A number that differs between tasks, and tells nothing of their hidden values or their noise."""
        return self._keys[0] + self._next_index

    @property
    def rows(self) -> Floats:
        return self._ledger.readings[self.number, : self.taken]

    @property
    def observation(self) -> NDArray[np.float32]:
        observation: NDArray[np.float32] = self._ledger.observations[self.number].copy()
        return observation

    @property
    def answer(self) -> Numbers | None:
        """None after a forfeit."""
        numbers = self._answer
        return None if math.isnan(numbers[0]) else numbers

    def right_answer(self) -> Numbers:
        return list(self.revealed()[1])

    def revealed(self) -> tuple[Sequence[float], ...]:
        """The answer (NaN after a forfeit), the right one, the hidden values and what is given."""
        records: tuple[Sequence[float], ...] = run_unchecked(
            self.batch.family, steps.revealed, (self._ledger, self.number)
        )
        return records

    def require_running(self) -> None:
        if self._over:
            raise self.batch.not_running(self.number)

    def measure(self, settings: Floats, in_box: bool = False) -> list[int]:
        """Perform these operations in order. Gives for each why it was passed over, or `ALLOWED`.

        The settings are values, or `in_box` the positions that a Box action has.
        """
        refusals = np.empty(len(settings), np.int64)
        kernel(self.batch.family, steps.perform_at)(self._ledger, settings, self.number, 0, in_box, refusals)
        return list(refusals.tolist())

    def perform(self, setting: Numbers) -> tuple[int, Sequence[float]]:
        """Perform one operation, if the episode is running. Gives why it was passed over or `ALLOWED`, and its row."""
        outcome: tuple[int, Sequence[float]] = run_unchecked(
            self.batch.family, steps.perform_one, (self._ledger, self.number, tuple(setting))
        )
        return outcome

    def cost(self, setting: Numbers) -> float:
        return float(kernel(self.batch.family, steps.cost_of)(np.array(self.given), np.array(setting)))

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """An error puts the episode back as it was."""
        where = slice(self.number, self.number + 1)
        arrays: tuple[Any, ...] = self._ledger[:3]
        before = [array[where].copy() for array in arrays]
        try:
            yield
        except BaseException:
            for array, saved in zip(arrays, before, strict=True):
                array[where] = saved
            raise

    def submit(self, answer: Numbers) -> None:
        run_unchecked(self.batch.family, steps.submit_as, (self._ledger, np.array([answer], float), self.number))

    def forfeit(self) -> None:
        family = self.batch.family
        self._end([math.nan], [0.0] * (3 + len(family.part_names)) + [math.inf] * len(family.error_names))

    def settle(self, answer: Numbers, recorded: Numbers) -> None:
        """End the episode with a recorded score and its parts. No record holds a shaped reward or an error."""
        self._end(answer, [*recorded, recorded[0], *[math.nan] * (1 + len(self.batch.family.error_names))])

    def _end(self, answer: Numbers, grade: Numbers) -> None:
        state = self._ledger.slots[self.number]
        state["over"], state["grade"], state["answer"] = OVER, grade, answer

    def restart(self, **options: Any) -> None:
        """The same task again, unless an `index` picks another."""
        mask = np.arange(self.batch.size) == self.number
        self.batch.reset(None, {"index": max(self._next_index - 1, 0), **options}, mask)

    def restore(self, given: Numbers, hidden: Numbers, rows: Sequence[Numbers]) -> None:
        """Become a recorded episode, as it stood before its answer."""
        state = self._ledger.slots[self.number]
        state["given"], state["hidden"], state["taken"], state["over"] = given, hidden, len(rows), 0
        state["tolerance"] = state["next_tolerance"]
        if rows:
            self._ledger.readings[self.number, : len(rows)] = rows
        kernel(self.batch.family, steps.catch_up)(self._ledger, self.number)
