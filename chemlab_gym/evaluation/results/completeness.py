"""Whether results hold every episode that their runs set out to play."""

from collections import defaultdict
from collections.abc import Iterator

from chemlab_gym.evaluation.results.records import Record, heading_of
from chemlab_gym.evaluation.results.tally import Seen, Tallies


class Plans:
    """Each line has its run's plan. Those of 0.1.0 have none, so there only the gaps before the last task show."""

    def __init__(self) -> None:
        self._tasks = defaultdict[tuple[str, str], int](int)  # by heading and agent
        self._last: object = None
        self._repeats = 1

    def add(self, record: Record) -> None:
        self._repeats = record["settings"]["repeats"]
        self._expect(heading_of(record), record["agent"], record["index"] + 1)
        if "plan" in record and record["plan"] != self._last:
            self._last = plan = record["plan"]
            for family, tasks in plan["tasks"].items():
                for agent in plan["agents"]:
                    self._expect(family, agent, tasks)

    def _expect(self, family: str, agent: str, tasks: int) -> None:
        self._tasks[family, agent] = max(self._tasks[family, agent], tasks)

    def shortfalls(self, seen: Seen, tallies: Tallies) -> Iterator[str]:
        """An episode that failed is on the record, so it is not missing."""
        for (family, agent), tasks in self._tasks.items():
            tally = tallies.get((family, agent))
            failed, expected = tally.failed if tally else {}, tasks * self._repeats
            if (missing := expected - len(failed) - (tally.episodes if tally else 0)) > 0:
                attempts = ((index, repeat) for index in range(tasks) for repeat in range(self._repeats))
                first = next(one for one in attempts if one not in failed and not seen.has(family, agent, *one))
                yield f"{agent} on {family} lacks {missing:,} of {expected:,} episodes, the first at index {first[0]}"
