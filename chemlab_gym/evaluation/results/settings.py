"""What two episodes must share to belong in one table."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from chemlab_gym import __version__
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.options import BRIEFINGS, Options, factor, whole_number

REFERENCE_VERSION = 3  # rises when `reference` plays otherwise, since every record holds its score; the first had none
MAX_REPEATS = 1000
MAX_CONTRASTIVE = 10**8


@dataclass(frozen=True)
class Settings:
    options: Options
    seed: int
    repeats: int = 1
    contrastive: int | None = None  # prior draws for the information bounds, where they are wanted
    tasks_hash: str | None = None  # of a task file
    briefing: str = "open"
    suite: str | None = None  # its name and version
    effort: float = 1.0  # of the Bayesian engine
    reference: bool = True  # whether a record holds the Bayesian yardsticks

    def __post_init__(self) -> None:
        vars(self).update(
            seed=whole_number("seed", self.seed), repeats=whole_number("repeats", self.repeats, 1, MAX_REPEATS)
        )
        assert self.options.reward == "score", "every number of an evaluation is of the score"
        vars(self).update(effort=factor("effort", self.effort), reference=bool(self.reference))
        refuse_unknown("briefing", [self.briefing], BRIEFINGS)
        if self.tasks_hash is not None:
            if (self.options, self.seed) != (Options("eval", self.options.salt, level=self.options.level), 0):
                raise ChemLabError(
                    "a task file sets its own split, seed, budget, noise and tolerance, given and hidden"
                )
            if self.contrastive is not None:
                raise ChemLabError("the information bounds need tasks drawn from the prior, which a file's may not be")
        if self.contrastive is not None:
            vars(self).update(contrastive=whole_number("contrastive", self.contrastive, 1, MAX_CONTRASTIVE))
            if self.options.hidden:
                raise ChemLabError("the information bounds need the family's own prior, which `hidden` changes")
            if self.options.noise == 0:
                raise ChemLabError("noiseless readings have no likelihood, so the information bounds need noise")

    @property
    def yardsticks(self) -> tuple[str, ...]:
        """The built-in agents whose reward on a task goes into each of its records."""
        return () if not self.reference else ("reference", "blind") if self.suite else ("reference",)

    def at_level(self, level: int | None) -> "Settings":
        return replace(self, options=replace(self.options, level=level))

    @cached_property
    def stored(self) -> dict[str, Any]:
        """As a record holds them."""
        return {
            "split": self.options.split,
            "seed": self.seed,
            "salt_hash": salt_hash(self.options.salt),
            "budget": self.options.budget,
            "noise": self.options.noise,
            "tolerance": self.options.tolerance,
            "repeats": self.repeats,
            "contrastive": self.contrastive,
            **({"level": self.options.level} if self.options.level else {}),
            **({"given": self.options.given} if self.options.given else {}),
            **({"hidden": self.options.hidden} if self.options.hidden else {}),
            **({"briefing": self.briefing} if self.briefing != "open" else {}),
            **({"suite": self.suite} if self.suite else {}),
            **({"tasks_hash": self.tasks_hash} if self.tasks_hash else {}),
            **({"effort": self.effort} if self.effort != 1 else {}),
            **({} if self.reference else {"reference": False}),
            "version": __version__,
            "reference_version": REFERENCE_VERSION,
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any], salt: str = "") -> "Settings":
        difficulty = {name: stored.get(name) for name in ("budget", "noise", "tolerance", "level", "given", "hidden")}
        others = stored.get("tasks_hash"), stored.get("briefing", "open"), stored.get("suite")
        engine = stored.get("effort", 1.0), stored.get("reference", True)
        options = Options.parse({"split": stored["split"], "salt": salt, **difficulty})
        return cls(options, stored["seed"], stored["repeats"], stored["contrastive"], *others, *engine)


def heading(family: str, settings: Mapping[str, Any]) -> str:
    """What results are summed up under. One file may hold several levels and briefings, but never pools them."""
    level, closed = settings.get("level"), settings.get("briefing") == "closed"
    return family + (f" level {level}" if level else "") + (" closed" if closed else "")


def shared(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that all of a file has in common."""
    return {name: value for name, value in settings.items() if name not in ("level", "briefing")}


def canonical(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True) if settings else ""


def salt_hash(salt: str) -> str | None:
    """None for the public suites, which have no salt."""
    return digest(salt.encode(errors="surrogatepass")) if salt else None


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8, person=b"chemlab-results").hexdigest()


def require_same(found: Mapping[str, Any], expected: Mapping[str, Any], whose: str = "") -> None:
    if found != expected:
        differences = ", ".join(
            f"{name} is {shown(found.get(name))}, not {shown(expected.get(name))}"
            for name in {**expected, **found}
            if found.get(name) != expected.get(name)
        )
        raise ChemLabError(f"made with other settings{whose} ({differences}); keep such results in separate files")
