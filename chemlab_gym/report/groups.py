"""Results, sorted into one group for each agent in each laboratory, and summed up."""

import json
import math
from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.evaluation.results.records import Record, heading_of
from chemlab_gym.evaluation.results.settings import canonical, shared
from chemlab_gym.evaluation.results.tally import THRESHOLD, Seen
from chemlab_gym.evaluation.results.totals import Tally
from chemlab_gym.registry import families

ERROR_WIDTHS = np.geomspace(0.03, 30, 61)  # where the distribution of errors is given
REWARD_BINS = 20
COMPARED = ("reward", "expected", "achievable", "reference")


class Group:
    """Holds a few numbers for each episode. The episodes to be shown are read again later."""

    def __init__(self, record: Record) -> None:
        self.agent, self.agent_settings = record["agent"], record["agent_settings"]
        self.name: str = self.agent
        self.tally, self._seen = Tally(record["family"], record["settings"], THRESHOLD), Seen()
        self.scores, self._accuracies = {name: array("d") for name in COMPARED}, array("d")
        self.attempts = array("q")  # as the section numbers them
        self.places = array("q")  # of each episode, among all the records read
        self.failures: dict[int, str] = {}  # why, by attempt

    def add(self, record: Record, attempt: int, place: int) -> None:
        if self._seen.is_new(record):
            self.tally.add(record)
            self.attempts.append(attempt)
            self.places.append(place)
            for name, scores in self.scores.items():
                scores.append(math.nan if record.get(name) is None else record[name])
            if "truth" in record and "parts" not in record:
                self._accuracies.append(record["accuracy"])

    @cached_property
    def played(self) -> frozenset[int]:
        """Once all is read."""
        return frozenset(self.attempts)

    def summary(self) -> Record:
        # Accuracy is exp(-z^2 / 2), so an error is within z widths where accuracy is at least that.
        accuracies = np.sort(self._accuracies)
        beyond = np.searchsorted(accuracies, np.exp(-0.5 * ERROR_WIDTHS**2))
        return self.tally.close() | {
            "family": self.tally.family,
            "agent": self.agent,
            "name": self.name,
            "failures": len(self.failures),
            "rung": self.agent in AGENTS,
            "histogram": np.histogram(np.clip(self.scores["reward"], 0, 1), REWARD_BINS, (0, 1))[0].tolist(),
            "within": (1 - beyond / len(accuracies)).round(4).tolist() if len(accuracies) else None,
        }


class Section:
    """One laboratory: the agents that met the tasks of one family, at one level, briefing and version."""

    def __init__(self, record: Record) -> None:
        self.family, self.settings, self.heading = record["family"], record["settings"], heading_of(record)
        self.edition, self.repeats = edition_of(record), self.settings["repeats"]
        self.name: str = self.heading
        self.groups: dict[tuple[str, str], Group] = {}
        self._numbers: dict[int, int] = {}  # of tasks in the order met, by their index
        self._tasks: list[tuple[int, str]] = []  # their indices and names

    def attempt_of(self, record: Record) -> int:
        """A number for a task and its repeat."""
        if (index := record["index"]) not in self._numbers:
            self._numbers[index] = len(self._tasks)
            self._tasks.append((index, str(record.get("task", index))))
        return int(self._numbers[index] * self.repeats + record["repeat"])

    def index_of(self, attempt: int) -> tuple[int, int]:
        return self._tasks[attempt // self.repeats][0], attempt % self.repeats

    def label(self, index: int, repeat: int) -> str:
        name = self._tasks[self._numbers[index]][1] if index in self._numbers else str(index)
        return f"{name}, repeat {repeat}" if repeat else name

    def group_of(self, record: Record) -> Group:
        key = record["agent"], canonical(record["agent_settings"])
        if key not in self.groups:
            self.groups[key] = Group(record)
            self.groups[key].tally.id = self.edition["id"]
        return self.groups[key]

    def by_task(self, groups: Sequence[Group], score: str = "reward") -> Floats:
        """Means over repeats (groups, tasks), with NaN where there is none."""
        table = np.full((len(groups), len(self._tasks)), np.nan)
        for row, group in zip(table, groups, strict=True):
            tasks = np.asarray(group.attempts, int) // self.repeats
            sums, counts = (np.bincount(tasks, weights, len(row)) for weights in (group.scores[score], None))
            np.divide(sums, counts, out=row, where=counts > 0)
        return table

    def summary(self) -> Record:
        family = families().get(self.family)
        return {
            "name": self.name,
            "title": family.title if family else "",
            "errorRule": family.accuracy.rule if family and family.accuracy else "",
            "tolerance": self.settings["tolerance"],
            "settings": ", ".join(filter(None, [self.edition["id"], described(self.settings)])),
        }


def edition_of(record: Record) -> Record:
    return {"id": record.get("id"), "family_hash": record.get("family_hash")}


def differing(records: Sequence[Record]) -> list[str]:
    names = dict.fromkeys(name for record in records for name in record)
    return [name for name in names if any(record.get(name) != records[0].get(name) for record in records)]


def qualified(name: str, settings: Record, names: Sequence[str]) -> str:
    stated = ", ".join(f"{n} {'default' if settings.get(n) is None else settings[n]}" for n in names)
    return f"{name} ({stated})" if stated else name


def give_names(sections: Sequence[Section]) -> None:
    """An agent has one name on the whole page, with any settings that tell two of its runs in one laboratory apart."""
    telling: dict[str, dict[str, None]] = {}
    variants = differing([shared(section.settings) for section in sections])
    for section in sections:
        editions = differing([other.edition for other in sections if other.heading == section.heading])
        section.name = qualified(section.heading, section.settings | section.edition, variants + editions)
        for agent in {agent for agent, _ in section.groups}:
            runs = [group.agent_settings for group in section.groups.values() if group.agent == agent]
            telling.setdefault(agent, {}).update(dict.fromkeys(differing(runs)))
    for group in (group for section in sections for group in section.groups.values()):
        group.name = qualified(group.agent, group.agent_settings, list(telling[group.agent]))


def described(settings: Record) -> str:
    defaults: dict[str, Any] = {"budget": None, "noise": 1, "tolerance": 1, "repeats": 1}
    facts = [f"level {settings['level']}"] if settings.get("level") else []
    facts += [f"{settings['briefing']} book"] if "briefing" in settings else []
    facts += (
        ["a task file"] if settings.get("tasks_hash") else [f"{settings['split']} split", f"seed {settings['seed']}"]
    )
    facts += ["private salt"] if settings["salt_hash"] else []
    facts += [f"{name} {settings[name]:g}" for name, usual in defaults.items() if settings[name] != usual]
    facts += [f"{name} {json.dumps(settings[name])}" for name in ("given", "hidden") if name in settings]
    return ", ".join(facts)
