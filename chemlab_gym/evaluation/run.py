"""Plays agents on the same tasks, a chunk at a time, and keeps each episode as it finishes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.players import CHUNK, BuiltIn, Played, Player
from chemlab_gym.evaluation.recording import Attempt, baselines, details_of, information_of, scores_of
from chemlab_gym.evaluation.records import FORMAT, Record, sealed
from chemlab_gym.evaluation.replaying import fault_in, mismatches_in
from chemlab_gym.evaluation.settings import Settings
from chemlab_gym.evaluation.suites import Suite
from chemlab_gym.evaluation.tally import Row, Seen, Tallies, episode_name
from chemlab_gym.options import whole_number

Progress = Callable[[int, int, str], None]  # episodes done, episodes in all, and what is being played


class Run:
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
        self._suites, self._players, self._settings, self._tallies = suites, players, settings, tallies
        self._indices = {suite.name: suite.indices[share] for suite in suites}
        self._seen = Seen(settings.stored, {player.name: player.settings for player in players}, dict(family_hashes))
        self._hashes = {name: {"family_hash": found} for name, found in family_hashes.items() if found}
        tasks = {suite.name: len(suite.indices) for suite in suites}
        self._plan = {"tasks": tasks, "agents": [player.name for player in players]}
        self._regraded: set[str] = set()
        self._progress, self._done = progress, 0
        self._total = sum(map(len, self._indices.values())) * settings.repeats * len(players)
        self.save: Callable[[list[Record]], None] | None = None
        for suite in suites:
            for player in players:
                if player.family not in (None, suite.name) or (player.needs_laboratory and not suite.measured):
                    raise ChemLabError(f"{player.name} plays only {player.family or 'measurements'}, not {suite.name}")
                tallies.of(suite.name, player.name, settings.stored)

    def recall(self, record: Record) -> None:
        """Count an episode of an earlier run, if it is one of this run's."""
        family = record["family"]
        if not self._seen.is_new(record) or "failure" in record or (family, record["agent"]) not in self._tallies:
            return
        if family not in self._regraded and record["reward"] > 0:  # one episode shows an edit to the family
            self._regraded.add(family)
            if mismatches := list(mismatches_in([record], self._settings.options.salt)):
                raise ChemLabError(f"{mismatches[0]}; if the family has changed, use a new file")
        if fault := fault_in(record):
            raise ChemLabError(f"{episode_name(record)}: {fault}; delete the line to play it again")
        if record["index"] in self._indices[family]:
            self._tallies.add(record)
            self._done += 1

    def play(self) -> list[Row]:
        for suite in self._suites:
            repeats = range(self._settings.repeats)
            attempts = ((index, repeat) for index in self._indices[suite.name] for repeat in repeats)
            while chunk := list(islice(attempts, CHUNK)):
                self._play_chunk(suite, chunk)
        return self._tallies.rows()

    def _play_chunk(self, suite: Suite, chunk: list[Attempt]) -> None:
        pending = [
            [attempt for attempt in chunk if not self._seen.has(suite.name, player.name, *attempt)]
            for player in self._players
        ]
        needed = sorted(set().union(*pending))
        yardstick = list(BuiltIn("reference").play(suite, needed)) if needed and suite.measured else []
        references = {
            attempt: reward
            for attempts, batch, _ in yardstick
            if batch is not None
            for attempt, reward in zip(attempts, baselines(batch, batch.grades), strict=True)
        }
        for player, attempts in zip(self._players, pending, strict=True):
            if not attempts:
                continue
            self._report(suite, player)
            for played in (
                yardstick if (player.name, attempts) == ("reference", needed) else player.play(suite, attempts)
            ):
                records = list(self._records(suite, player, played, references))
                if self.save:
                    self.save(list(map(sealed, records)))
                for record in records:
                    self._tallies.add(record)
                self._done += len(records)
                self._report(suite, player)

    def _records(
        self, suite: Suite, player: Player, played: Played, references: dict[Attempt, float | None]
    ) -> Iterator[Record]:
        attempts, batch, notes = played
        scores = scores_of(batch, player.is_bayesian) if batch else None
        details = details_of(batch) if batch and self.save else None
        for slot, attempt in enumerate(attempts):
            record = {
                "format": FORMAT,
                "family": suite.name,
                "agent": player.name,
                "index": attempt[0],
                **suite.label(attempt[0]),
                "repeat": attempt[1],
                "settings": self._settings.stored,
                "agent_settings": player.settings,
                **self._hashes.get(suite.name, {}),
                "plan": self._plan,
            }
            if scores:
                record.update(scores[slot], reference=references[attempt])
            if batch and self._settings.contrastive:
                record |= information_of(batch, slot, self._settings, attempt)
            if details:
                record |= details[slot]
            yield record | notes

    def _report(self, suite: Suite, player: Player) -> None:
        if self._progress:
            self._progress(self._done, self._total, f"{suite.name}: {player.name}")
