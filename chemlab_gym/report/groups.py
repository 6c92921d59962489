"""Results files, sorted into one group for each agent on each family, and summed up."""

import json
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from chemlab_gym.agents import AGENTS
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.records import FilePath, Record, at_line, scan
from chemlab_gym.evaluation.tally import Seen, Tallies
from chemlab_gym.registry import families

ERROR_WIDTHS = np.geomspace(0.03, 30, 61)  # where the distribution of errors is given
REWARD_BINS = 20


class Group:
    """Holds a few numbers for each episode. The episodes to be shown are read again later."""

    def __init__(self, record: Record) -> None:
        self.agent, self.agent_settings = record["agent"], record["agent_settings"]
        self.rewards, self.accuracies = array("d"), array("d")
        self.places = array("q")  # of each episode, among all the records read
        self._seen, self._tallies = Seen(), Tallies()

    def add(self, record: Record, place: int) -> None:
        if self._seen.is_new(record):
            self._tallies.add(record)
            if "failure" not in record:
                self.rewards.append(record["reward"])
                self.places.append(place)
                if "truth" in record:
                    self.accuracies.append(record["accuracy"])

    def spread(self, count: int) -> list[int]:
        """The places of so many episodes, evenly by rank from the worst to the best."""
        ranks = np.linspace(0, len(self.places) - 1, min(count, len(self.places))).round().astype(int)
        return [self.places[episode] for episode in np.argsort(self.rewards, kind="stable")[ranks]]

    def summary(self) -> Record:
        (row,) = self._tallies.rows()
        # Accuracy is exp(-z^2 / 2), so an error is within z widths where accuracy is at least that.
        accuracies = np.sort(self.accuracies)
        beyond = np.searchsorted(accuracies, np.exp(-0.5 * ERROR_WIDTHS**2))
        return row | {
            "rung": self.agent in AGENTS,
            "histogram": np.histogram(np.clip(self.rewards, 0, 1), REWARD_BINS, (0, 1))[0].tolist(),
            "within": (1 - beyond / len(accuracies)).round(4).tolist() if len(accuracies) else None,
        }


class Section:
    """The agents that met the same tasks of one family."""

    def __init__(self, record: Record) -> None:
        self.family, self.settings = record["family"], _conditions(record)
        self.groups: dict[tuple[str, str], Group] = {}

    def group_of(self, record: Record) -> Group:
        key = record["agent"], _canonical(record["agent_settings"])
        if key not in self.groups:
            self.groups[key] = Group(record)
        return self.groups[key]

    def name_of(self, group: Group) -> str:
        """An agent that ran in several ways is named with what differs."""
        namesakes = [other.agent_settings for other in self.groups.values() if other.agent == group.agent]
        differing = _differences(group.agent_settings, namesakes)
        return f"{group.agent} ({differing})" if differing else group.agent

    def summary(self, sections: Sequence["Section"]) -> Record:
        family = families().get(self.family)
        variant = _differences(self.settings, [section.settings for section in sections])
        return {
            "name": f"{self.family} ({variant})" if variant else self.family,
            "title": family.title if family else "",
            "errorRule": family.accuracy.rule if family and family.accuracy else "",
            "tolerance": self.settings["tolerance"],
            "settings": _described(self.settings),
        }


def sections_in(paths: Sequence[FilePath]) -> list[Section]:
    sections: dict[tuple[str, str], Section] = {}
    for place, (path, number, record) in enumerate(records_in(paths)):
        key = record["family"], _canonical(_conditions(record))
        if key not in sections:
            sections[key] = Section(record)
        try:
            sections[key].group_of(record).add(record, place)
        except ChemLabError as error:
            raise at_line(path, number, error) from None
    if not sections:
        raise ChemLabError(f"there are no episodes in {', '.join(map(str, paths))}")
    return list(sections.values())


def records_in(paths: Sequence[FilePath]) -> Iterator[tuple[FilePath, int, Record]]:
    for path in paths:
        with open(path, "rb") as file:
            for number, record in scan(file, path):
                yield path, number, record


def share_of(sizes: Sequence[int], total: int) -> int:
    """The most episodes that any one group may show, so that small groups show all of theirs."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > total:
            return total // (len(sizes) - done)
        total -= size
    return max(sizes)


def _conditions(record: Record) -> Record:
    """The settings, and which edition of a user's family it was."""
    return {**record["settings"], **({"family_hash": record["family_hash"]} if "family_hash" in record else {})}


def _canonical(settings: Record) -> str:
    return json.dumps(settings, sort_keys=True) if settings else ""


def _differences(settings: Record, others: Sequence[Record]) -> str:
    names = [name for name in settings if any(other.get(name) != settings[name] for other in others)]
    return ", ".join(f"{name} {'default' if settings[name] is None else settings[name]}" for name in names)


def _described(settings: Record) -> str:
    defaults: dict[str, Any] = {"budget": None, "noise": 1, "tolerance": 1, "repeats": 1}
    facts = (
        ["a task file"] if settings.get("tasks_hash") else [f"{settings['split']} split", f"seed {settings['seed']}"]
    )
    facts += ["private salt"] if settings["salt_hash"] else []
    facts += [f"{name} {settings[name]:g}" for name, usual in defaults.items() if settings[name] != usual]
    return ", ".join(facts)
