"""The options that every interface takes, and the keys that a seed stands for."""

import hashlib
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Self

from chemlab_gym.errors import ChemLabError, shown, unknown

SPLITS = ("train", "eval", "challenge")
REWARDS = ("score", "shaped")  # the one that ranks experts, and the one that has a slope everywhere
BRIEFINGS = ("open", "closed")  # of a prompt: with the equations, priors and noise, or without
SALT_VARIABLE = "CHEMLAB_SALT"
# Exported episodes hold answers, so by default they are of tasks that nothing else deals by default.
DEMONSTRATION_SEED = 10**9
MAX_BUDGET = 10_000
MAX_FACTOR = 1e6
MAX_COUNT = 2**63 - 1


@dataclass(frozen=True)
class Options:
    split: str = "train"
    salt: str = field(default="", repr=False)
    budget: int | None = None  # by default the family's
    noise: float = 1.0
    tolerance: float = 1.0
    replicate: int = 0
    given: Mapping[str, Any] | None = None  # by name, a value to pin or a range to draw from
    hidden: Mapping[str, Any] | None = field(default=None, repr=False)
    level: int | None = None  # of a family that has levels; by default 2
    reward: str = "score"

    @classmethod
    def parse(cls, options: Mapping[str, Any], also: tuple[str, ...] = ()) -> Self:
        """Check keyword options. `also` names those that the interface has taken itself."""
        for name in options:
            if name not in _NAMES:
                raise unknown("option", name, _NAMES + also)
        return cls(**options)

    def __post_init__(self) -> None:
        if not isinstance(self.split, str) or self.split not in SPLITS:
            raise unknown("split", self.split, SPLITS)
        if not isinstance(self.reward, str) or self.reward not in REWARDS:
            raise unknown("reward", self.reward, REWARDS)
        if not isinstance(self.salt, str):
            raise ChemLabError(f"salt must be a string, not {type(self.salt).__name__}")
        vars(self).update(
            budget=None if self.budget is None else whole_number("budget", self.budget, 1, MAX_BUDGET),
            level=None if self.level is None else whole_number("level", self.level, 1, 3),
            noise=factor("noise", self.noise),
            tolerance=factor("tolerance", self.tolerance),
            replicate=whole_number("replicate", self.replicate, 0, MAX_COUNT),
        )
        if self.given is not None or self.hidden is not None:
            vars(self).update(given=_by_name("given", self.given), hidden=_by_name("hidden", self.hidden))


_NAMES = tuple(option.name for option in fields(Options))


def _by_name(option: str, values: Any) -> dict[str, Any] | None:
    """A copy in JSON's types, so that it can be stored, and equals what was stored."""
    if values is not None and not isinstance(values, Mapping):
        raise ChemLabError(f"{option} must be a dict of values or ranges by name, not {shown(values)}")
    return _plain(values, 4) or None


def _plain(value: Any, depth: int) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if depth and isinstance(value, Mapping):
        return {name: _plain(member, depth - 1) for name, member in value.items()}
    return [_plain(member, depth - 1) for member in value] if depth and isinstance(value, list | tuple) else value


def is_range(value: object) -> bool:
    """Whether a value in `given` or `hidden` is two ends, or some options. A pinned subset lists dicts."""
    return isinstance(value, list | tuple) and bool(value) and not isinstance(value[0], Mapping)


def pinned(values: Mapping[str, Any] | None) -> dict[str, Any]:
    """Of `given` or `hidden`, all but the ranges."""
    return {name: value for name, value in (values or {}).items() if not is_range(value)}


def ranged(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (values or {}).items() if is_range(value)}


def whole_number(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or not low <= number <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ChemLabError(f"{name} must be a whole number {bounds}, not {shown(value)}")
    return number


def factor(name: str, value: Any) -> float:
    """The `noise` or the `tolerance` factor. Only the noise may be switched off."""
    low = 0 if name == "noise" else 1 / MAX_FACTOR
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not (is_number and low <= value <= MAX_FACTOR):
        raise ChemLabError(f"{name} must be a number from {low:g} to {MAX_FACTOR:g}, not {shown(value)}")
    return float(value)


def stream_keys(family: str, split: str, salt: str, seed: int) -> bytes:
    """Three independent 64-bit keys, little-endian: of the given, the hidden and the noise streams."""
    message = f"{family}\0{split}\0{seed:x}\0{salt}".encode(errors="surrogatepass")
    return hashlib.blake2b(message, digest_size=24, person=b"chemlab-task").digest()


def hashed_seed(seed: int) -> int:
    """A seed far from that of any other run. Slot i plays seed + i, so neighbouring seeds would share tasks."""
    message = f"{whole_number('seed', seed):x}".encode()
    return int.from_bytes(hashlib.blake2b(message, digest_size=16, person=b"chemlab-run").digest(), "little")
