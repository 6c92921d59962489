"""Records sorted into a total for each family and agent, with each episode counted once."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable
from numbers import Real

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.evaluation.results.overall import overall_rows
from chemlab_gym.evaluation.results.reader import upgraded
from chemlab_gym.evaluation.results.records import Record, heading_of
from chemlab_gym.evaluation.results.settings import heading, require_same, shared
from chemlab_gym.evaluation.results.totals import Row as Row, Tally

THRESHOLD = 0.8
_PAGE = 256


class Tallies(dict[tuple[str, str], Tally]):
    """A tally for each heading and agent."""

    def __init__(self, threshold: float = THRESHOLD) -> None:
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise ChemLabError(f"threshold must be a number from 0 to 1, not {shown(threshold)}")
        self.threshold: float = float(threshold)
        self._agents: dict[str, int] = {}  # their places, as runs listed them; they need not finish in that order

    def of(self, family: str, agent: str, settings: Record) -> Tally:
        if (key := (heading(family, settings), agent)) not in self:
            self[key] = Tally(family, settings, self.threshold)
            self._agents.setdefault(agent, len(self._agents))
        return self[key]

    def add(self, record: Record) -> None:
        if record["agent"] not in self._agents:
            for agent in record.get("plan", {}).get("agents", ()):
                self._agents.setdefault(agent, len(self._agents))
        tally = self.of(record["family"], record["agent"], record["settings"])
        tally.id = tally.id or record.get("id")
        if "failure" in record:
            tally.failed[record["index"], record["repeat"]] = record["failure"]
        else:
            tally.add(record)

    def rows(self) -> list[Row]:
        """Heading by heading, and last the overall scores of a suite."""
        headings = list(dict.fromkeys(name for name, _ in self))
        ordered = sorted(self.items(), key=lambda item: (headings.index(item[0][0]), self._agents[item[0][1]]))
        rows = [{"family": tally.family, "agent": agent, **tally.close()} for (_, agent), tally in ordered]
        return [*rows, *overall_rows(dict(ordered))]


class Rewards:
    """A number for each heading, agent, index and repeat, in 8 bytes."""

    def __init__(self) -> None:
        self._pages: defaultdict[object, array[float]] = defaultdict(lambda: array("d", [math.nan]) * _PAGE)

    def get(self, name: str, agent: str, index: int, repeat: int) -> float | None:
        page = self._pages.get((name, agent, repeat, index // _PAGE))
        return None if page is None or math.isnan(page[index % _PAGE]) else page[index % _PAGE]

    def put(self, name: str, agent: str, index: int, repeat: int, reward: float) -> None:
        self._pages[name, agent, repeat, index // _PAGE][index % _PAGE] = reward


class ConflictError(ChemLabError):
    """Two records of one episode disagree."""


class Seen:
    """Which episodes have been read. It refuses records that do not belong together."""

    def __init__(
        self, settings: Record | None = None, agents: dict[str, Record] | None = None, families: Record | None = None
    ) -> None:
        """`families` holds the id and the `family_hash` that each heading must have."""
        self._settings, self._agents, self._families = settings, agents or {}, families or {}
        self._rewards = Rewards()

    def has(self, name: str, agent: str, index: int, repeat: int) -> bool:
        return self._rewards.get(name, agent, index, repeat) is not None

    def is_new(self, record: Record) -> bool:
        """Note a record. A failure is news for as long as its episode has no result."""
        name, agent, settings = heading_of(record), record["agent"], record["settings"]
        episode = name, agent, record["index"], record["repeat"]
        if settings != self._settings:
            require_same(shared(settings), shared(self._settings or settings))
            self._settings = settings
        if "failure" in record:  # it binds the agent to nothing, so a wrong option can be put right
            return not self.has(*episode)
        edition = record.get("id"), record.get("family_hash")
        if (known := self._families.setdefault(name, edition)) != edition:
            cause = "family_hash" if known[0] == edition[0] else f"its id is {edition[0]}, not {known[0]}"
            raise ChemLabError(f"the family {name} has changed ({cause}); keep such results in separate files")
        expected = self._agents.setdefault(agent, record["agent_settings"])
        require_same(record["agent_settings"], expected, f" of {agent}")
        if (earlier := self._rewards.get(*episode)) is None:
            self._rewards.put(*episode, record["reward"])
            return True
        if not math.isclose(earlier, record["reward"], abs_tol=1e-9):
            raise ConflictError(f"{episode_name(record)} has two rewards, {earlier!r} and {record['reward']!r}")
        return False


def episode_name(record: Record) -> str:
    repeat = f", repeat {record['repeat']}" if record["repeat"] else ""
    return f"{record['agent']} on {heading_of(record)} task {record.get('task', record['index'])}{repeat}"


def summarise(records: Iterable[Record], threshold: float = THRESHOLD) -> list[Row]:
    """One row for each family, level, briefing and agent. An episode that comes twice counts once."""
    tallies, seen = Tallies(threshold), Seen()
    for record in filter(seen.is_new, map(upgraded, records)):
        tallies.add(record)
    return tallies.rows()
