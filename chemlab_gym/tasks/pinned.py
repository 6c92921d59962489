"""A problem of a measurement family that a teacher has fixed, by seed or by its values."""

import copy
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown, unknown
from chemlab_gym.grades import Grade
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.options import BRIEFINGS, MAX_COUNT, Options, pinned, ranged, whole_number
from chemlab_gym.registry import families, get_family, is_earlier_version
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.schedule import single_turn_budget
from chemlab_gym.text.schemas import read_values
from chemlab_gym.tools.arguments import kind_of

_TYPES: dict[str, type] = {"seed": int, "index": int, "budget": int, "level": int, "noise": float, "tolerance": float}
_TYPES |= {"split": str, "salt": str, "briefing": str, "reward": str}
_KINDS = {name: kind_of(annotation) for name, annotation in _TYPES.items()}  # they take 4.0 and "4" for 4
FIELDS = ("family", "hidden", "given", *_KINDS)


class PinnedEpisode(LabEpisode):
    """The teacher's words come before the family's own prompt."""

    def __init__(self, lab: Lab, mode: str, max_turns: int | None, briefing: str, preface: str) -> None:
        super().__init__(lab, mode, max_turns=max_turns, briefing=briefing)
        self._preface = preface

    @property
    def description(self) -> str:
        return f"{self._preface}\n\n{super().description}".lstrip()


class PinnedTask:
    def __init__(
        self, task_id: str, preface: str, params: Mapping[str, Any], max_turns: int | None, salt: str, **defaults: str
    ) -> None:
        """The `defaults` are the `briefing` and the `reward` of a problem that names none."""
        for name in params:
            if name not in FIELDS:
                raise unknown("field", name, FIELDS)
        options = {**defaults, **params}
        options |= {name: kind.check(params[name], name) for name, kind in _KINDS.items() if name in params}
        options["salt"] = options.get("salt") or salt
        self.briefing = options.pop("briefing")
        refuse_unknown("briefing", [self.briefing], BRIEFINGS)
        family = find_family(options.pop("family")) or get_family(params["family"])
        self.family = family.at_level(options.get("level"))
        self.group = self.family.name
        self._preface, self._max_turns = preface, max_turns
        # Not from the hidden values: what is given follows from the seed, and would let round ones be looked up.
        from_id = int.from_bytes(hashlib.sha256(task_id.encode()).digest())
        self._seed = whole_number("seed", options.pop("seed", from_id))
        self._index = whole_number("index", options.pop("index", 0), 0, MAX_COUNT)
        for name, fields in (("hidden", self.family.hidden), ("given", self.family.given)):
            if name in options:
                if not isinstance(options[name], Mapping):
                    raise ChemLabError(f"{name} must be an object of values by name, not {shown(options[name])}")
                options[name] = ranged(options[name]) | read_values(fields, pinned(options[name]))
        self._options, self._has_seed = Options.parse(options), "seed" in params

    def check(self) -> None:
        """Refuse values that make no problem. This compiles the family."""
        if self._options.hidden or self._options.given:
            self._lab()
        if not self._has_seed and (drawn := self._drawn()):
            raise ChemLabError(f"give a seed, or under hidden a value for {', '.join(drawn)}")

    def open(self, mode: str = "text", replicate: int = 0) -> PinnedEpisode:
        budget = self._options.budget or (single_turn_budget(self.family) if mode == "single-turn" else None)
        lab = self._lab(budget=budget, replicate=replicate)
        return PinnedEpisode(lab, mode, self._max_turns, self.briefing, self._preface)

    def paying(self, reward: str) -> Self:
        other = copy.copy(self)
        vars(other).update(_options=replace(self._options, reward=reward))
        return other

    def _drawn(self) -> list[str]:
        """The hidden fields that are not pinned, but for the constants that a pinned structure lacks."""
        fields, known = self.family.hidden, pinned(self._options.hidden)
        present = fields.to_values(slot_of(self._lab()).hidden) if fields.conditions else fields.declared
        return [name for name in present if name not in known]

    def _lab(self, **changes: Any) -> Lab:
        return Lab(self.family, self._seed, index=self._index, **vars(self._options) | changes)


def is_pinned(params: Mapping[str, Any]) -> bool:
    """Whether a task with a `family` is ours. One with a misspelt name is, or a user's scorer would get it."""
    telling = set(FIELDS) - {"reward"}  # which a user's own task may well have
    return find_family(params["family"]) is not None or (len(params) > 1 and params.keys() <= telling)


def find_family(written: object) -> Family | None:
    """By name or id, in any letter case. A stored file may name a retired id, whose successor has the same tasks."""
    name = written.strip().lower() if isinstance(written, str) else ""
    for family in families().values():
        if name in (family.name, family.id.lower()) or is_earlier_version(name, family.id.lower()):
            return family
    return None


def grade_of_solution(lab: Lab) -> Grade:
    """Use up a fresh lab to grade its own right answer."""
    solution = lab.submit().solution
    lab.reset()
    return lab.submit(**solution)
