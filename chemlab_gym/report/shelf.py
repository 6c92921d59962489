"""The episodes that can be opened, packed in bundles that the page unpacks only when one of theirs is wanted."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from chemlab_gym.evaluation.results.reader import records_in
from chemlab_gym.evaluation.results.records import FilePath, Record
from chemlab_gym.report import views
from chemlab_gym.report.groups import Group, Section
from chemlab_gym.report.references import reference_plays, task_in

_BUNDLE = 40  # episodes that are compressed together
_FAILURES_LISTED = 1000  # for each agent in each section


class Shelf:
    def __init__(self, kept: Mapping[Section, set[int]], progress: Callable[[float], None] | None) -> None:
        self.bundles: list[str] = []
        self.references = defaultdict[Section, dict[str, Record]](dict)  # the reference's episodes, by task
        self._entries = defaultdict[Group, dict[int, Record]](dict)
        self._kept, self._progress, self._open = kept, progress, list[Record]()
        self._wanted = {
            place: (section, group, attempt)
            for section, attempts in kept.items()
            for group in section.groups.values()
            for attempt, place in zip(group.attempts, group.places, strict=True)
            if attempt in attempts
        }

    def fill(self, paths: Sequence[FilePath]) -> None:
        tasks = defaultdict[Section, dict[str, Record]](dict)
        for place, (_, _, record) in enumerate(records_in(paths)):
            if place in self._wanted:
                section, group, attempt = self._wanted[place]
                self._entries[group][attempt] = entry = self._put(section, record)
                if group.agent == "reference":
                    self.references[section][entry["task"]] = entry
                elif "truth" in record:
                    tasks[section].setdefault(entry["task"], task_in(record))
        for section, by_name in tasks.items():
            lacking = [task for name, task in by_name.items() if name not in self.references[section]]
            for record in reference_plays(lacking) if lacking else ():
                entry = self._put(section, record, record.get("notice"))
                self.references[section][entry["task"]] = entry
        self.bundles.append(packed(self._open))

    def listing(self, section: Section, group: Group) -> list[Record]:
        """Every task that is kept, and those that the agent failed at. One that it did not play has no reward."""
        attempts = sorted({*self._kept.get(section, ()), *islice(group.failures, _FAILURES_LISTED)})
        return [
            self._entries[group].get(attempt)
            or {"task": section.label(*section.index_of(attempt)), "failure": group.failures.get(attempt)}
            for attempt in attempts
        ]

    def _put(self, section: Section, record: Record, notice: str | None = None) -> Record:
        scores = {name: record[name] for name in ("reward", "achievable") if record.get(name) is not None}
        entry = {"task": section.label(record["index"], record["repeat"]), "at": [len(self.bundles), len(self._open)]}
        self._open.append(views.opened(record) | ({"notice": notice} if notice else {}))
        if len(self._open) == _BUNDLE:
            self.bundles.append(packed(self._open))
            self._open = []
            if self._progress:
                self._progress(min(len(self.bundles) * _BUNDLE / len(self._wanted), 1))
        return entry | scores


def packed(data: Any) -> str:
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
