"""Any agent's episodes as a policy would have played them: Box observations, Box actions and rewards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.layout import Layout
from chemlab_gym.engine.actions import Standing, boxed_answers, boxed_settings, settings_at
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import HOLD, Floats
from chemlab_gym.engine.slot import Slot
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.players import CHUNK, Batched, Player
from chemlab_gym.evaluation.suites import FamilySuite

_MOST_NUMBERS = 2**25  # of observations in memory at a time
_NOTICEABLE = 0.01  # of reward; float32 alone moves it far less


class Moves(NamedTuple):
    """What an agent did in one episode, in laboratory units."""

    settings: Floats  # (operations, settings)
    answer: list[float]
    reward: float

    @classmethod
    def of(cls, slot: Slot, reward: str) -> "Moves | None":
        """None if it gave no valid answer, which no Box action stands for."""
        settings, answer = slot.rows[:, : len(slot.batch.family.settings)].copy(), slot.answer
        earned = slot.grade[1 + slot.batch.family.info_names.index(reward)]
        return None if answer is None else cls(settings, answer, earned)


class Trajectory(NamedTuple):
    observations: NDArray[np.float32]  # (steps + 1, observation size)
    actions: NDArray[np.float32]  # (steps, action size)
    grades: Floats  # (1 + infos, steps + 1): the reward and the info, all 0 but at the end


class Demonstrations:
    """Iterating plays the agent, and gives each task's index and trajectory, in order."""

    def __init__(self, player: Player, suite: FamilySuite, reward: str, progress: Callable[[int], None] | None) -> None:
        assert suite.family is not None
        self.player, self.family, self.settings = player, suite.family, suite.settings
        self.options = replace(suite.settings.options, reward=reward)
        self.counts = {"unanswered": 0, "failed": 0, "clipped": 0}
        self._suite, self._progress, self._played = suite, progress, 0
        batch = Batch(self.family, 1, self.options)
        self.layout, self.spaces = Layout(self.family, batch.turns), (batch.observation_space(), batch.action_space())
        self._chunk = min(CHUNK, _MOST_NUMBERS // (self.layout.size * (batch.turns + 2)))
        if not self._chunk:
            raise ChemLabError(f"with {batch.turns:,} operations, one episode takes over 128 MB; lower the budget")
        if isinstance(player, Batched):
            player.is_listed = False

    def __iter__(self) -> Iterator[tuple[int, Trajectory]]:
        indices = self._suite.indices
        for first in range(0, len(indices), self._chunk):
            moves = dict(sorted(self._play(indices[first : first + self._chunk])))
            if not moves:
                continue
            batch = Batch(self.family, len(moves), self.options, probed=False)
            batch.begin(self.settings.seed, list(moves))
            for index, trajectory in zip(moves, in_the_box(batch, list(moves.values())), strict=True):
                self.counts["clipped"] += bool(abs(trajectory.grades[0, -1] - moves[index].reward) > _NOTICEABLE)
                yield index, trajectory

    def _play(self, indices: Sequence[int]) -> Iterator[tuple[int, Moves]]:
        for played in self.player.play(self._suite, [(index, 0) for index in indices]):
            for slot, (index, _) in enumerate(played.attempts):
                if played.batch and (moves := Moves.of(Slot(played.batch, slot), self.options.reward)):
                    yield index, moves
                else:
                    self.counts["unanswered" if played.batch else "failed"] += 1
            self._played += len(played.attempts)
            if self._progress:
                self._progress(self._played)


def in_the_box(batch: Batch, episodes: Sequence[Moves]) -> Iterator[Trajectory]:
    """Make the moves again by Box actions, in a fresh batch of their tasks, so that the actions replay bit for bit."""
    family, first_answer = batch.family, 1 + len(batch.family.settings)
    taken = np.array([len(moves.settings) for moves in episodes])
    settings = np.tile([float(quantity.low) for quantity in family.settings.values()], (batch.size, taken.max() + 1, 1))
    for rows, moves in zip(settings, episodes, strict=True):
        rows[: len(moves.settings)] = moves.settings
    submissions = np.zeros((batch.size, batch.action_size), np.float32)
    submissions[:, 0] = 1
    submissions[:, first_answer:] = boxed_answers(family, np.array([moves.answer for moves in episodes])).clip(-1, 1)
    observations, steps = [batch.observations], np.zeros(batch.size, int)
    actions: list[NDArray[np.float32]] = []
    while (running := batch.over == 0).any():
        standing, turn = Standing.of(batch), len(actions)
        operations = np.zeros_like(submissions)
        operations[:, 0], operations[:, 1:first_answer] = -1, boxed_settings(family, standing, settings[:, turn])[0]
        # Should rounding get an operation refused, it would hand in the answer of its own action.
        is_allowed = np.isfinite(settings_at(family, standing, operations[:, 1:first_answer])[1])
        actions.append(np.where((is_allowed & (turn < taken))[:, None], operations, submissions))
        observations.append(batch.step(actions[-1], HOLD)[0].observations)
        steps += running
    for seen, done, count, grade in zip(
        np.stack(observations, 1), np.stack(actions, 1), steps, batch.grades, strict=True
    ):
        grades = np.zeros((len(grade), count + 1))
        grades[:, -1] = grade
        yield Trajectory(seen[: count + 1], done[:count], grades)
