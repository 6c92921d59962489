"""Running totals of episodes. They are exact, so neither the order of episodes nor sharding changes a result."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from numbers import Real
from typing import Any

from chemlab_gym.declaration.parts import PARTS
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.evaluation.records import AVERAGED, COUNTED, Record
from chemlab_gym.evaluation.settings import require_same

THRESHOLD = 0.8
_UNIT = 2**80  # sums are whole numbers of 1 / _UNIT
_PAGE = 256
_ALWAYS = (*PARTS, "achievable", "readings_used", "reference", "gap", "gap_se")

Row = dict[str, Any]


class Tally:
    """One agent on one family. Means and standard errors are over tasks, since a task's repeats are not independent."""

    def __init__(self, settings: Record, threshold: float) -> None:
        self.repeats, self.contrastive, self.threshold = settings["repeats"], settings["contrastive"], threshold
        self.episodes = 0
        self.failed: dict[tuple[int, int], str] = {}  # why, by index and repeat
        self._waiting: dict[int, list[Record]] = {}  # the scores of tasks that lack some repeats
        self._sums = {name: [0, 0, 0] for name in (*AVERAGED, "gap")}  # of 1, x and x squared
        self._counts: Counter[str] = Counter()
        self._passes: Counter[tuple[int, int]] = Counter()  # tasks, by their attempts and how many passed

    def add(self, record: Record) -> None:
        self.episodes += 1
        if self.failed:
            self.failed.pop((record["index"], record["repeat"]), None)
        scores = {name: value for name in AVERAGED if (value := record.get(name)) is not None}
        if "reference" in scores:
            scores["gap"] = scores["reward"] - scores["reference"]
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
        columns = {name: [scores[name] for scores in attempts if name in scores] for name in self._sums}
        means = {name: math.fsum(values) / len(values) for name, values in columns.items() if values}
        self._add_task(means, len(attempts), sum(reward >= self.threshold for reward in columns["reward"]))

    def _add_task(self, means: Record, attempts: int, passed: int) -> None:
        self._passes[attempts, int(passed)] += 1
        for name, value in means.items():
            sums, units = self._sums[name], int(value * _UNIT)
            sums[0] += 1
            sums[1] += units
            sums[2] += units * units

    def close(self) -> Row:
        while self._waiting:
            self._add_attempts(self._waiting.popitem()[1])
        row: Row = {"episodes": self.episodes, "reward": None, "reward_se": None, **dict.fromkeys(_ALWAYS)}
        for name, (count, total, squares) in self._sums.items():
            if count:
                row[name] = total / (count * _UNIT)
                if name in ("reward", "gap", "spce", "snmc"):
                    scatter = (count * squares - total * total) / (count * _UNIT) ** 2
                    row[f"{name}_se"] = math.sqrt(scatter / (count - 1)) if count > 1 else None
        if self.failed:
            row["failure"] = self.failed[min(self.failed)]
        if "spce" in row:
            row["contrastive"] = self.contrastive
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


class Tallies(dict[tuple[str, str], Tally]):
    """A tally for each family and agent."""

    def __init__(self, threshold: float = THRESHOLD) -> None:
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise ChemLabError(f"threshold must be a number from 0 to 1, not {shown(threshold)}")
        self.threshold: float = float(threshold)

    def of(self, family: str, agent: str, settings: Record) -> Tally:
        if (family, agent) not in self:
            self[family, agent] = Tally(settings, self.threshold)
        return self[family, agent]

    def add(self, record: Record) -> None:
        tally = self.of(record["family"], record["agent"], record["settings"])
        if "failure" in record:
            tally.failed[record["index"], record["repeat"]] = record["failure"]
        else:
            tally.add(record)

    def rows(self) -> list[Row]:
        return [{"family": family, "agent": agent, **tally.close()} for (family, agent), tally in self.items()]


class ConflictError(ChemLabError):
    """Two records of one episode disagree."""


class Seen:
    """Which episodes have been read, in 8 bytes each. It refuses records that do not belong together."""

    def __init__(
        self, settings: Record | None = None, agents: dict[str, Record] | None = None, families: Record | None = None
    ) -> None:
        self._settings, self._agents, self._families = settings, agents or {}, families or {}
        self._pages: defaultdict[object, array[float]] = defaultdict(lambda: array("d", [math.nan]) * _PAGE)

    def has(self, family: str, agent: str, index: int, repeat: int) -> bool:
        page = self._pages.get((family, agent, repeat, index // _PAGE))
        return page is not None and not math.isnan(page[index % _PAGE])

    def is_new(self, record: Record) -> bool:
        """Note a record. A failure is news for as long as its episode has no result."""
        family, agent, index, repeat = record["family"], record["agent"], record["index"], record["repeat"]
        self._settings = self._settings or record["settings"]
        require_same(record["settings"], self._settings)
        if "failure" in record:  # it binds the agent to nothing, so a wrong option can be put right
            return not self.has(family, agent, index, repeat)
        if self._families.setdefault(family, found := record.get("family_hash")) != found:
            raise ChemLabError(f"the family {family} has changed (family_hash); keep such results in separate files")
        expected = self._agents.setdefault(agent, record["agent_settings"])
        require_same(record["agent_settings"], expected, f" of {agent}")
        page = self._pages[family, agent, repeat, index // _PAGE]
        earlier = page[index % _PAGE]
        if math.isnan(earlier):
            page[index % _PAGE] = record["reward"]
            return True
        if not math.isclose(earlier, record["reward"], abs_tol=1e-9):
            raise ConflictError(f"{episode_name(record)} has two rewards, {earlier!r} and {record['reward']!r}")
        return False


def episode_name(record: Record) -> str:
    repeat = f", repeat {record['repeat']}" if record["repeat"] else ""
    return f"{record['agent']} on {record['family']} task {record.get('task', record['index'])}{repeat}"


def summarise(records: Iterable[Record], threshold: float = THRESHOLD) -> list[Row]:
    """One row for each family and agent. An episode that comes twice counts once."""
    tallies, seen = Tallies(threshold), Seen()
    for record in filter(seen.is_new, records):
        tallies.add(record)
    return tallies.rows()
