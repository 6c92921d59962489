"""Running totals of episodes. They are exact, so neither the order of episodes nor sharding changes a result."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.evaluation.results.records import AVERAGED, COUNTED, Record

_UNIT = 2**80  # sums are whole numbers of 1 / _UNIT
_ALWAYS = (*PARTS, "achievable", "readings_used", "reference", "gap", "gap_se", "expected", "expected_se")
_DIFFERENCES = {
    "gap": ("reward", "reference"),
    "luck": ("reward", "expected"),
    "lead": ("reward", "blind"),
    "span": ("reference", "blind"),
}
_PART = "part "  # before the name of one of a family's own parts, which may be any name
_FAR_ABOVE, _BY_CHANCE = 0.03, 1e-3

Row = dict[str, Any]


class Tally:
    """One agent on one family. Means and standard errors are over tasks, since a task's repeats are not independent."""

    def __init__(self, family: str, settings: Record, threshold: float) -> None:
        self.family, self.settings, self.threshold, self.repeats = family, settings, threshold, settings["repeats"]
        self.id: str | None = None
        self.episodes = 0
        self.failed: dict[tuple[int, int], str] = {}  # why, by index and repeat
        self._waiting: dict[int, list[Record]] = {}  # the scores of tasks that lack some repeats
        self._sums = defaultdict[str, list[int]](lambda: [0, 0, 0])  # of 1, x and x squared
        self._counts: Counter[str] = Counter()
        self._passes: Counter[tuple[int, int]] = Counter()  # tasks, by their attempts and how many passed

    def add(self, record: Record) -> None:
        self.episodes += 1
        if self.failed:
            self.failed.pop((record["index"], record["repeat"]), None)
        scores = {name: value for name in AVERAGED if (value := record.get(name)) is not None}
        for name, (first, second) in _DIFFERENCES.items():
            if second in scores and first in scores:
                scores[name] = scores[first] - scores[second]
        if "parts" in record:
            scores |= {_PART + name: value for name, value in record["parts"].items()}
        if "transcript" in record:
            self._counts.update({name: record[name] for name in COUNTED if record.get(name) is not None})
            self._counts["unanswered"] += record.get("error") is not None
        if self.repeats == 1:
            self._add_task(scores, 1, scores["reward"] >= self.threshold)
            return
        attempts = self._waiting.setdefault(record["index"], [])
        attempts.append(scores)
        if len(attempts) == self.repeats:
            self._add_attempts(self._waiting.pop(record["index"]))

    def _add_attempts(self, attempts: list[Record]) -> None:
        names = dict.fromkeys(name for scores in attempts for name in scores)
        columns = {name: [scores[name] for scores in attempts if name in scores] for name in names}
        means = {name: math.fsum(values) / len(values) for name, values in columns.items()}
        self._add_task(means, len(attempts), sum(reward >= self.threshold for reward in columns["reward"]))

    def _add_task(self, means: Record, attempts: int, passed: int) -> None:
        self._passes[attempts, int(passed)] += 1
        for name, value in means.items():
            sums, units = self._sums[name], int(value * _UNIT)
            sums[0] += 1
            sums[1] += units
            sums[2] += units * units

    def tasks(self, name: str) -> int:
        return self._sums[name][0] if name in self._sums else 0

    def mean(self, name: str) -> float | None:
        return self._sums[name][1] / (count * _UNIT) if (count := self.tasks(name)) else None

    def variance(self, name: str) -> float | None:
        """Of the mean."""
        if self.tasks(name) < 2:
            return None
        count, total, squares = self._sums[name]
        return (count * squares - total * total) / (count * _UNIT) ** 2 / (count - 1)

    def close(self) -> Row:
        while self._waiting:
            self._add_attempts(self._waiting.popitem()[1])
        row: Row = {"id": self.id, "level": self.settings.get("level")}
        row |= {"briefing": self.settings.get("briefing", "open"), "episodes": self.episodes}
        row |= dict.fromkeys(("reward", "reward_se", *_ALWAYS))
        for name in filter(self.tasks, (*AVERAGED, "gap")):
            row[name] = self.mean(name)
            if name in ("reward", "gap", "expected", "spce", "snmc"):
                row[f"{name}_se"] = None if (variance := self.variance(name)) is None else math.sqrt(variance)
        if parts := sorted(name for name in self._sums if name.startswith(_PART)):
            row["parts"] = {name.removeprefix(_PART): self.mean(name) for name in parts}
        row["knew_answer"] = knew_answers([self])
        if self.failed:
            row["failure"] = self.failed[min(self.failed)]
        if "spce" in row:
            row["contrastive"] = self.settings["contrastive"]
        row |= {"failures": len(self.failed), **dict(sorted(self._counts.items()))}
        if self.repeats > 1 or self._counts:
            row |= {"threshold": self.threshold, "pass_at_k": {}, "pass_hat_k": {}}
            for k in sorted({2**power for power in range(self.repeats.bit_length())} | {self.repeats}):
                row["pass_at_k"][str(k)], row["pass_hat_k"][str(k)] = self._pass_rates(k)
        return row

    def _pass_rates(self, k: int) -> tuple[float | None, float | None]:
        """The chances that any, and that all, of k attempts pass: unbiased, as the shares of all subsets of k."""
        tasks = [(n, passed, count) for (n, passed), count in self._passes.items() if n >= k]
        if not (total := sum(count for _, _, count in tasks)):
            return None, None
        none = math.fsum(count * math.comb(n - passed, k) / math.comb(n, k) for n, passed, count in tasks)
        every = math.fsum(count * math.comb(passed, k) / math.comb(n, k) for n, passed, count in tasks)
        return 1 - none / total, every / total


def knew_answers(tallies: Sequence[Tally]) -> bool:
    """Whether the rewards lie further above what the readings supported than luck explains.

    Hoeffding's bound in its Kullback-Leibler form holds for any scores from 0 to 1. A t-test would not: a few tasks of
    an honest agent often all score a little above what was expected of them.
    """
    if not (count := sum(tally.tasks("luck") for tally in tallies)):
        return False
    expected, luck = (
        math.fsum(tally.tasks("luck") * (tally.mean(name) or 0) for tally in tallies) / count
        for name in ("expected", "luck")
    )
    if luck < _FAR_ABOVE:
        return False
    shares = (expected + luck, expected), (1 - expected - luck, 1 - expected)
    divergence = sum(got * math.log(got / max(due, 1e-3)) for got, due in shares if got > 0)
    return count * divergence > -math.log(_BY_CHANCE)
