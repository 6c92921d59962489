"""Sorts records into sections, and finds the episodes that were meant to be played and were not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.completeness import Plans
from chemlab_gym.evaluation.results.reader import at_line, records_in
from chemlab_gym.evaluation.results.records import FilePath, Record
from chemlab_gym.evaluation.results.settings import canonical, shared
from chemlab_gym.report.groups import Section, edition_of, give_names

_NAMED = 12  # tasks, in a line of those that were not played
_OF_A_FAILURE = ("family", "id", "family_hash", "agent", "index", "task", "repeat", "settings", "agent_settings")
_MISSING = "it is not in these files: the run was stopped, or a shard is missing"


class Results:
    def __init__(self, paths: Sequence[FilePath]) -> None:
        self._sections: dict[tuple[str, str, str], Section] = {}
        self._plans, failures = Plans(), []
        for place, (path, number, record) in enumerate(records_in(paths)):
            self._plans.add(record)
            if "failure" in record:
                failures.append({name: record[name] for name in (*_OF_A_FAILURE, "failure") if name in record})
                continue
            section = self._section_of(record)
            try:
                section.group_of(record).add(record, section.attempt_of(record), place)
            except ChemLabError as error:
                raise at_line(path, number, error) from None
        for failure in failures:
            self._note(failure)
        self.sections = list(self._sections.values())
        if not self.sections:
            raise ChemLabError(f"there are no episodes in {', '.join(map(str, paths))}")
        give_names(self.sections)

    def _section_of(self, record: Record) -> Section:
        key = record["family"], canonical(record["settings"]), canonical(edition_of(record))
        if key not in self._sections:
            self._sections[key] = Section(record)
        return self._sections[key]

    def _note(self, failure: Record) -> None:
        """A failure binds its agent to no settings, since a wrong option may have been put right in the next run."""
        key = failure["family"], canonical(failure["settings"])
        alike = [section for (*start, _), section in self._sections.items() if tuple(start) == key]
        same = [section for section in alike if section.edition == edition_of(failure)]
        section = (same or alike or [self._section_of(failure)])[-1]
        attempt = section.attempt_of(failure)
        runs = [group for group in section.groups.values() if group.agent == failure["agent"]]
        runs = [group for group in runs if group.agent_settings == failure["agent_settings"]] or runs
        if not any(attempt in group.played for group in runs):
            (runs[-1] if runs else section.group_of(failure)).failures[attempt] = failure["failure"]

    def unplayed(self) -> Iterator[tuple[str, str, int, str, str]]:
        """The laboratory, the agent, how many episodes, the first of their tasks, and why."""
        planned = dict(self._plans)
        for section in self.sections:
            conditions = canonical(shared(section.settings)), section.heading
            for group in section.groups.values():
                reasons = defaultdict(list)
                for attempt, reason in group.failures.items():
                    reasons[reason].append(section.index_of(attempt))
                for reason, attempts in reasons.items():
                    yield section.name, group.name, len(attempts), _named(section, iter(sorted(attempts))), reason
                planned.pop((*conditions, group.agent), None)
                expected = self._plans.get((*conditions, group.agent), 0)
                if expected > len(group.attempts) + len(group.failures):
                    known = set(map(section.index_of, [*group.attempts, *group.failures]))
                    everyone = (divmod(attempt, section.repeats) for attempt in range(expected))
                    absent = (attempt for attempt in everyone if attempt not in known)
                    yield section.name, group.name, expected - len(known), _named(section, absent), _MISSING
        yield from ((heading, agent, count, "all", _MISSING) for (_, heading, agent), count in planned.items() if count)


def _named(section: Section, attempts: Iterator[tuple[int, int]]) -> str:
    names = [section.label(*attempt) for attempt in islice(attempts, _NAMED + 1)]
    return "; ".join(names[:_NAMED]) + ("; …" if len(names) > _NAMED else "")
