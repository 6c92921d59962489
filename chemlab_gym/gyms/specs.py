"""What other libraries read from an environment's `spec`, and pass to its constructor."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from gymnasium.envs.registration import EnvSpec

from chemlab_gym.errors import ChemLabError

WITHHELD = "<withheld>"


class _Withheld(str):
    """A salt that is printed and written as JSON without its secret. A copy or a pickle still has it."""

    secret: str

    def __new__(cls, secret: str) -> Self:
        self = super().__new__(cls, WITHHELD)
        self.secret = secret
        return self


class KeepsSalt:
    """Loggers and Minari write a spec's keyword arguments to files that are meant to be shared."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> Any:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None and (salt := spec.kwargs.get("salt")) and salt != WITHHELD:
            spec = dataclasses.replace(spec, kwargs=spec.kwargs | {"salt": _Withheld(salt)})
        self._spec = spec


def salt_from(salt: Any) -> Any:
    """The salt of an environment that may have been made from a spec."""
    if isinstance(salt, _Withheld):
        return salt.secret
    if isinstance(salt, str) and salt == WITHHELD:
        raise ChemLabError(
            "this spec is of a private environment, and was saved without its salt; pass salt= for its tasks, or "
            'salt="" if the public ones will do'
        )
    return salt


class _UnexpectedKeywordError(ChemLabError, TypeError):
    pass


def own_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """An environment's keywords as `Options` takes them."""
    if "frameskip" in options:  # TorchRL offers it to every environment, and withdraws it on just these words
        raise _UnexpectedKeywordError("unexpected keyword argument 'frameskip'")
    return {**options, "salt": salt_from(options.get("salt", ""))}
