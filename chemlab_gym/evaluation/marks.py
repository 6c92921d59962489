"""The yardsticks' rewards on some attempts, played only when a record needs them."""

from collections import deque
from collections.abc import Iterable, Iterator

from chemlab_gym.evaluation.players import Played
from chemlab_gym.evaluation.results.recording import Attempt, baselines
from chemlab_gym.evaluation.results.records import Record


class Marks(dict[Attempt, Record]):
    """For each attempt, the rewards that are known so far, by yardstick."""

    def __init__(self, attempts: Iterable[Attempt]) -> None:
        super().__init__((attempt, {}) for attempt in attempts)
        self._owed: dict[str, set[Attempt]] = {}
        self._plays: dict[str, Iterator[Played]] = {}
        self._unclaimed: dict[str, deque[Played]] = {}

    def owe(self, agent: str, attempts: set[Attempt], plays: Iterator[Played]) -> None:
        """`plays` plays those attempts, as it is asked."""
        self._owed[agent], self._plays[agent], self._unclaimed[agent] = set(attempts), plays, deque()

    def at(self, attempt: Attempt) -> Record:
        for agent, owed in self._owed.items():
            while attempt in owed:
                self._play_on(agent)
        return self[attempt]

    def plays_of(self, agent: str) -> Iterator[Played]:
        """For the records of a yardstick that is also listed."""
        while self._unclaimed[agent] or self._owed[agent]:
            if not self._unclaimed[agent]:
                self._play_on(agent)
            yield self._unclaimed[agent].popleft()

    def _play_on(self, agent: str) -> None:
        played = next(self._plays[agent])
        assert played.batch is not None
        for attempt, reward in zip(played.attempts, baselines(played.batch, played.batch.grades), strict=True):
            self[attempt][agent] = reward
        self._owed[agent].difference_update(played.attempts)
        self._unclaimed[agent].append(played)
