"""Whether results hold every episode that their runs set out to play."""

from collections.abc import Iterator
from itertools import product

from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import canonical, shared
from chemlab_gym.evaluation.results.tally import Seen, Tallies


class Plans(dict[tuple[str, str, str], int]):
    """The episodes that were planned, by shared settings, heading and agent. Each line has its run's plan."""

    _last: object = None

    def add(self, record: Record) -> None:
        if "plan" in record and (record["plan"], record["settings"]) != self._last:
            self._last = plan, settings = record["plan"], record["settings"]
            for (heading, tasks), agent in product(plan["tasks"].items(), plan["agents"]):
                key = canonical(shared(settings)), heading, agent
                self[key] = max(self.get(key, 0), tasks * settings["repeats"])

    def shortfalls(self, seen: Seen, tallies: Tallies) -> Iterator[str]:
        """Of results with one set of settings. An episode that failed is on the record, so it is not missing."""
        repeats = next(iter(tallies.values())).repeats
        for (_, family, agent), expected in self.items():
            tally = tallies.get((family, agent))
            failed = tally.failed if tally else {}
            if (missing := expected - len(failed) - (tally.episodes if tally else 0)) > 0:
                attempts = (divmod(attempt, repeats) for attempt in range(expected))
                first = next(one for one in attempts if one not in failed and not seen.has(family, agent, *one))
                yield f"{agent} on {family} lacks {missing:,} of {expected:,} episodes, the first at index {first[0]}"
