"""Plays agents on the same tasks, a chunk at a time, and keeps each episode as it finishes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.marks import Marks
from chemlab_gym.evaluation.players import CHUNK, BuiltIn, Played, Player
from chemlab_gym.evaluation.results.recording import Attempt, details_of, information_of, judged, scores_of
from chemlab_gym.evaluation.results.records import FORMAT, Record, heading_of, sealed
from chemlab_gym.evaluation.results.replaying import fault_in, mismatches_in
from chemlab_gym.evaluation.results.settings import Settings
from chemlab_gym.evaluation.results.tally import Rewards, Row, Seen, Tallies, episode_name
from chemlab_gym.evaluation.suites import Suite, heading_for
from chemlab_gym.options import whole_number

Progress = Callable[[int, int, str], None]  # episodes done, episodes in all, and what is being played


class Run:
    """The yardsticks are built-in agents whose reward on a task goes into each of its records, listed or not."""

    def __init__(
        self,
        suites: Sequence[Suite],
        players: list[Player],
        settings: Settings,
        shard: tuple[int, int],
        tallies: Tallies,
        progress: Progress | None,
        family_hashes: dict[str, str | None],
    ) -> None:
        shards = whole_number("the number of shards", shard[1], 1)
        share = slice(whole_number("the shard", shard[0], 1, shards) - 1, None, shards)
        self._suites = {heading_for(suite): suite for suite in suites}
        self._players, self._settings, self._tallies = players, settings, tallies
        self._indices = {name: suite.indices[share] for name, suite in self._suites.items()}
        self._editions = {
            name: {"id": suite.family and suite.family.id, "family_hash": family_hashes.get(name)}
            for name, suite in self._suites.items()
        }
        editions = {name: tuple(edition.values()) for name, edition in self._editions.items()}
        self._seen = Seen(settings.stored, {player.name: player.settings for player in players}, editions)
        tasks = {name: len(suite.indices) for name, suite in self._suites.items()}
        self._plan = {"tasks": tasks, "agents": [player.name for player in players]}
        self._yardsticks = {name: BuiltIn(name) for name in settings.yardsticks}
        self._recalled = Rewards()  # of the yardsticks
        self._regraded: set[str] = set()
        self._unsaved: list[Record] = []
        self._progress, self._done, self._total = progress, 0, 0
        self.save: Callable[[list[Record]], None] | None = None
        for name, suite in self._suites.items():
            agents = {player.name for player in players} | (self._yardsticks.keys() if suite.measured else set())
            self._total += len(self._indices[name]) * settings.repeats * len(agents)
            for player in players:
                player.check(suite)
                tallies.of(suite.name, player.name, suite.settings.stored)

    def recall(self, record: Record) -> None:
        """Count an episode of an earlier run, if it is one of this run's."""
        name = heading_of(record)
        for player in self._players if "failure" in record else ():
            if player.name == record["agent"]:
                player.failed.add((name, record["index"], record["repeat"]))
        if not self._seen.is_new(record) or "failure" in record or name not in self._suites:
            return
        if name not in self._regraded and record["reward"] > 0:  # one episode shows an edit to the family
            self._regraded.add(name)
            if mismatches := list(mismatches_in([record], self._settings.options.salt)):
                raise ChemLabError(f"{mismatches[0]}; if the family has changed, use a new file")
        if fault := fault_in(record):
            raise ChemLabError(f"{episode_name(record)}: {fault}; delete the line to play it again")
        for yardstick in self._yardsticks:
            if record.get(yardstick) is not None:
                self._recalled.put(name, yardstick, record["index"], record["repeat"], record[yardstick])
        if (name, record["agent"]) in self._tallies and record["index"] in self._indices[name]:
            self._tallies.add(record)

    def unplayed(self, player: Player) -> Iterator[tuple[Suite, list[Attempt]]]:
        for name, chunk in self._chunks():
            yield self._suites[name], self._pending(name, player, chunk)

    def _chunks(self) -> Iterator[tuple[str, list[Attempt]]]:
        for name, indices in self._indices.items():
            attempts = ((index, repeat) for index in indices for repeat in range(self._settings.repeats))
            while chunk := list(islice(attempts, CHUNK)):
                yield name, chunk

    def _pending(self, name: str, player: Player, chunk: list[Attempt]) -> list[Attempt]:
        return [attempt for attempt in chunk if not self._seen.has(name, player.name, *attempt)]

    def play(self) -> list[Row]:
        for name, chunk in self._chunks():
            self._play_chunk(name, chunk)
        return self._tallies.rows()

    def _play_chunk(self, name: str, chunk: list[Attempt]) -> None:
        """Task by task, so that no record waits for a slow agent's later tasks. Then the models, several at a time."""
        pending = {player.name: set(self._pending(name, player, chunk)) for player in self._players}
        marks, owed = Marks(sorted(set().union(*pending.values()))), {}
        for agent, yardstick in self._yardsticks.items() if self._suites[name].measured else ():
            for attempt, known in marks.items():
                known[agent] = self._recalled.get(name, agent, *attempt)
            owed[agent] = pending.get(agent, set()) | {one for one, known in marks.items() if known[agent] is None}
            yardstick.is_listed = agent in pending
            marks.owe(agent, owed[agent], self._watched(name, yardstick, owed[agent]))
        self._advance(sum(len(chunk) - len(attempts) for attempts in (pending | owed).values()), name)
        records = {}
        for player in self._players:
            agent = player.name
            plays = marks.plays_of(agent) if agent in owed else self._watched(name, player, pending[agent])
            records[agent] = chain.from_iterable(map(partial(self._records, name, player, marks), plays))
        in_turn = [player.name for player in self._players if not player.is_concurrent]
        for attempt in marks:
            for agent in in_turn:
                if attempt in pending[agent]:
                    self._unsaved.append(next(records[agent]))
        for agent, rest in records.items():  # of the others there is none, but an error may be left to raise
            if pending[agent]:
                marks.at(min(pending[agent]))  # it may compile, and no episode that was paid for should wait for that
            for record in rest:
                self._unsaved.append(record)
        self._save()

    def _watched(self, name: str, player: Player, attempts: set[Attempt]) -> Iterator[Played]:
        """Whatever is finished is saved before anything more is played."""
        note, plays = f"{name}: {player.name}", player.play(self._suites[name], sorted(attempts))
        while attempts:
            self._save()
            self._advance(0, note)
            if (played := next(plays, None)) is None:
                return
            self._advance(len(played.attempts), note)
            yield played

    def _save(self) -> None:
        if self.save and self._unsaved:
            self.save(list(map(sealed, self._unsaved)))
        for record in self._unsaved:
            self._tallies.add(record)
        self._unsaved.clear()

    def _advance(self, episodes: int, note: str) -> None:
        self._done += episodes
        if self._progress:
            self._progress(self._done, self._total, note)

    def _records(self, name: str, player: Player, marks: Marks, played: Played) -> Iterator[Record]:
        suite, batch = self._suites[name], played.batch
        edition = {key: value for key, value in self._editions[name].items() if value}
        scores = scores_of(batch) if batch else None
        judgements = played.judged or (judged(batch, player.is_bayesian, self._settings) if batch else [])
        bounds = (
            information_of(batch, self._settings, played.attempts) if batch and self._settings.contrastive else None
        )
        details = details_of(batch) if batch and self.save else None
        for slot, attempt in enumerate(played.attempts):
            if self._seen.has(name, player.name, *attempt):  # a yardstick played it only for the others
                continue
            record = {
                "format": FORMAT,
                "family": suite.name,
                **edition,
                "agent": player.name,
                "index": attempt[0],
                **suite.label(attempt[0]),
                "repeat": attempt[1],
                "settings": suite.settings.stored,
                "agent_settings": player.settings,
                "plan": self._plan,
            }
            known = marks.at(attempt)
            if scores:
                record |= scores[slot] | judgements[slot] | known
            if bounds:
                record |= bounds[slot]
            if details:
                record |= details[slot]
            yield record | played.notes
