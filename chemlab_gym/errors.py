"""The errors that name a mistake in what a user or an agent gave us."""

import importlib
from collections.abc import Collection, Iterable, Mapping
from types import ModuleType
from typing import Any, get_args


class ChemLabError(ValueError):
    """Bad input. The command line prints these in one line; any other exception is our own bug."""


class EpisodeError(ChemLabError, RuntimeError):
    """An action that the episode's state forbids: before the start, past the budget or after the end."""


class FamilyError(ChemLabError):
    """A mistake in a family's declaration."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> ChemLabError:
    return ChemLabError(f"unknown {kind} {shown(name)}; choose from {', '.join(valid)}")


def refuse_unknown(kind: str, names: Iterable[object], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise unknown(kind, name, valid)


def require_kinds(declaration: object, kinds: Mapping[str, Any]) -> None:
    """Refuse a declaration with a field of another class than it should have."""
    for name, kind in kinds.items():
        if not isinstance(value := getattr(declaration, name), kind):
            wanted = " | ".join(one.__name__.removesuffix("Type") for one in get_args(kind) or [kind])
            raise FamilyError(f"{name} must be {wanted}, not {shown(value)}")


def shown(value: object, limit: int = 60) -> str:
    """A value as it may be quoted in a message: short, and with control characters escaped."""
    if isinstance(value, int) and value.bit_length() > 256:  # Python refuses to print very long integers
        return "a huge integer"
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed; install the '{extra}' extra: pip install 'chemlab-gym[{extra}]' "
            f"(in a checkout, pip install '.[{extra}]')"
        ) from error


def printable(text: str) -> str:
    """One line that is safe for a terminal: control characters are escaped."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
