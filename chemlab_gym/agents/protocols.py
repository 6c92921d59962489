"""What to do on any bench, worked out from its declaration.

A run is the operations that lead up to one reading, and that reading, such as charge, heat and sample. It is useful
if the reading depends on what is hidden, is no repeat of an earlier one, and needs every operation of the run.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from chemlab_gym.agents.schedules import even_positions, even_schedule
from chemlab_gym.bayes.simulator import predict
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.bench import ALLOWED
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.slot import Slot
from chemlab_gym.options import Options

Run = tuple[int, ...]  # operations by number

_TRIALS, _TASKS = 3, 8  # runs are tried at so many settings, each on so many hidden values
_MOST_TRIED = 500  # runs, the shortest first


class Runs(NamedTuple):
    """The useful ones, the shortest and cheapest first."""

    opening: list[Run]  # on a fresh bench
    following: list[Run]  # after another
    bare: list[Run]  # for when none of those is possible: each reading by itself, or with no useful run any operation


class _RefusedError(Exception):
    pass


def even_protocol(family: Family, budget: int) -> Floats:
    """Each instrument in turn, after no more work than it needs, with every setting evenly spaced over its uses."""
    apparatus = family.apparatus
    if not (apparatus.has_choice or apparatus.has_costs or apparatus.is_declared):
        return even_schedule(family, apparatus.turns(budget))
    return _even_protocol(family, budget).copy()


def play_random_runs(slot: Slot, random: np.random.Generator) -> None:
    """Any useful run at any settings, until the budget or the bench allows none."""
    family = slot.batch.family
    runs = useful_runs(family, slot.batch.budget)
    while True:
        useful = runs.following if slot.taken else runs.opening
        tries = [kind[place] for kind in (useful, useful, runs.bare) for place in random.permutation(len(kind))]
        if not any(_play(slot, run, random.uniform(-1, 1, len(family.settings))) for run in tries):
            return


@cache
def useful_runs(family: Family, budget: int) -> Runs:
    operations, rehearsal = list(family.apparatus.operations.values()), _Rehearsal(family, budget)
    opening, following = set[Run](), set[Run]()
    trials = np.random.default_rng(0).uniform(-0.5, 0.5, (_TRIALS, 2, len(family.settings)))
    for first, second in trials:
        found = list(rehearsal.useful(_rows(family, (), first), first))
        opening.update(found)
        if found:
            following.update(rehearsal.useful(_rows(family, found[0], first), second))

    def effort(run: Run) -> tuple[int, float, Run]:
        return len(run), sum(operations[number].least_cost for number in run[:-1]), run

    bare: list[Run] = [(number,) for number, operation in enumerate(operations) if operation.reading or not opening]
    return Runs(sorted(opening, key=effort), sorted(following, key=effort), bare)


@cache
def _even_protocol(family: Family, budget: int) -> Floats:
    runs, rehearsal = useful_runs(family, budget), _Rehearsal(family, budget)
    slot, middle, played = rehearsal.fresh(), np.zeros(len(family.settings)), list[Run]()
    uses = Counter[int]()
    while True:
        useful = runs.following if played else runs.opening
        tries = [run for kind in (useful, runs.bare) for run in sorted(kind, key=lambda run: uses[run[-1]])]
        if not (run := next((run for run in tries if _play(slot, run, middle)), None)):
            break
        played.append(run)
        uses[run[-1]] += 1
    for count in range(len(played), 0, -1):  # spread out, the settings may cost more than they did in the middle
        settings = _spread(family, tuple(chain(*played[:count])))
        if set(rehearsal.fresh().measure(settings)) == {ALLOWED}:
            return settings
    return even_schedule(family, family.apparatus.turns(budget))


def _spread(family: Family, operations: Run) -> Floats:
    """An operation's first setting rises from one use to the next, and its others go as in a Latin hypercube."""
    positions = _rows(family, operations, np.zeros(len(family.settings)))
    columns, settings = list(family.apparatus.columns.values()), list(family.settings.values())
    for column in {column for number in operations for column in columns[number]}:
        uses = [row for row, number in enumerate(operations) if column in columns[number]]
        place = columns[operations[uses[0]]].index(column)
        positions[uses, column] = even_positions(len(uses), place + 1)[:, place]
        if settings[column].irreversible or settings[column].at_least:
            positions[uses, column] = np.sort(positions[uses, column])
    return values_at(family, "settings", positions)


def _rows(family: Family, operations: Sequence[int], positions: Floats) -> Floats:
    """These operations as a Box action has them, all with the same settings."""
    rows = np.tile(positions, (len(operations), 1))
    if family.apparatus.has_choice:
        rows[:, 0] = (2 * np.array(operations) + 1) / len(family.apparatus.operations) - 1
    return rows


def _play(slot: Slot, run: Run, positions: Floats) -> bool:
    """All of a run or none. A refusal depends on nothing hidden, so an agent could have foreseen it."""
    with suppress(_RefusedError), slot.all_or_nothing():
        if set(slot.measure(_rows(slot.batch.family, run, positions), in_box=True)) != {ALLOWED}:
            raise _RefusedError
        return True
    return False


class _Rehearsal:
    """A bench to try things on, with tasks of its own."""

    def __init__(self, family: Family, budget: int) -> None:
        self._family, self._batch = family, Batch(family, _TASKS, Options(salt="rehearsal", budget=budget))
        self._batch.begin(0, np.arange(_TASKS))
        self._hidden, self._given = self._batch.hidden, self._batch.evidence().given[0]

    def fresh(self) -> Slot:
        slot = Slot(self._batch, 0)
        slot.restart()
        return slot

    def useful(self, before: Floats, positions: Floats) -> Iterator[Run]:
        """The runs that are useful at these positions, after the operations `before`."""
        operations = list(self._family.apparatus.operations.values())

        def results(run: Run) -> Floats | None:
            return self._results(np.concatenate([before, _rows(self._family, run, positions)]))

        def repeats(other: Floats | None, reading: Floats) -> bool:
            return other is not None and np.allclose(other, reading, rtol=1e-9, atol=0, equal_nan=True)

        waiting, earlier = deque[Run]((number,) for number in range(len(operations))), results(())
        for _ in range(_MOST_TRIED):
            if not waiting:
                return
            run = waiting.popleft()
            if (reading := results(run)) is None:
                continue
            if operations[run[-1]].effect:
                waiting += [(*run, number) for number in range(len(operations)) if number not in run]
            shorter = (results(run[:place] + run[place + 1 :]) for place in range(len(run) - 1))
            tells = operations[run[-1]].reading and not (repeats(reading[:1], reading) or repeats(earlier, reading))
            if tells and not any(repeats(other, reading) for other in shorter):
                yield run

    def _results(self, rows: Floats) -> Floats | None:
        """What the last of these operations reads without noise (tasks, numbers), unless one is refused."""
        slot = self.fresh()
        if set(slot.measure(rows, in_box=True)) != {ALLOWED}:
            return None
        history = slot.rows[:, : len(self._family.settings)].copy()
        means: Floats = predict(self._family, self._hidden, self._given, history)[0][:, -1]
        return means
