"""A hash of all that a user's agent, scorer or family reaches, so that no edit passes for the thing that was scored.

It is of the code that is loaded and the values that it holds now, and is the same in every process.
"""

import dis
import hashlib
import io
import os
import random
from collections import ChainMap
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, get_type_hints

import numpy as np

from chemlab_gym.evaluation.sources import (
    file_hash,
    imports_in,
    instructions_of,
    is_library,
    library_version,
    sources_of,
)

OWN_VERSION = "chemlab_version"  # an attribute by which an object names its version, in place of being looked into
_PLAIN = (type(None), bool, int, float, complex, bytes, bytearray, range)
# These differ from one process to the next, though the agent is the same.
_PASSING = (np.random.Generator, np.random.RandomState, random.Random, io.IOBase, type(os.environ))
_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME")
_LOGS = ("", ".log", ".jsonl")

_continued: dict[tuple[Path, str], str] = {}


def fingerprint(value: object) -> str:
    return _Walk({}).of(value)


@contextmanager
def while_playing(value: object, out: str | os.PathLike[str]) -> Iterator[str]:
    """The fingerprint for a run into `out`. What a thing does to itself in that run, such as counting, is no edit."""
    path, found = Path(out).resolve(), fingerprint(value)
    known = _continued.get((path, found), found) if path.exists() else found
    _continued.pop((path, found), None)
    try:
        yield known
    finally:
        _continued[path, fingerprint(value)] = known


class _Walk:
    def __init__(self, met: MutableMapping[int, tuple[int, object]]) -> None:
        self._met = met  # each object's number by its id, and the object, so that the id is not used again
        self._count = 0

    def of(self, root: object) -> str:
        digest, waiting = hashlib.blake2b(digest_size=8), [root]
        while waiting:
            value = waiting.pop()
            if type(value) is str:
                digest.update(ascii(_named_file(value) or value).encode())
            elif type(value) in (bytes, bytearray):
                digest.update(hashlib.sha256(value).digest())  # type: ignore[arg-type]
            elif type(value) in _PLAIN:
                digest.update(f"{value:x};".encode() if type(value) is int else f"{value!r};".encode())
            elif type(value) is tuple:
                digest.update(f"({len(value)}".encode())
                waiting += value
            elif id(value) in self._met:
                digest.update(f"@{self._met[id(value)][0]};".encode())
            else:
                self._met[id(value)] = self._count, value
                self._count += 1
                waiting.append((type(value).__name__, *self._parts(value)))
        return digest.hexdigest()

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind is list:
            return tuple(value)
        if kind in (dict, MappingProxyType):
            return tuple(value.items())
        if kind in (set, frozenset):
            return sorted(_Walk(ChainMap({}, self._met)).of(member) for member in value)  # in any order
        if isinstance(value, ModuleType):
            return value.__name__, sources_of(value.__name__)
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, _PASSING):
            return ()
        if isinstance(value, Path):
            return (str(value),)
        if OWN_VERSION in getattr(value, "__dict__", ()) or hasattr(kind, OWN_VERSION):
            return (getattr(value, OWN_VERSION),)
        if isinstance(value, FunctionType):
            return _of_function(value)
        if isinstance(value, type):
            return _of_class(value)
        return _of_object(value)


def _of_function(function: FunctionType) -> Iterator[object]:
    scope, module = function.__globals__, function.__globals__.get("__name__", "")
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            held.append(cell.cell_contents)
    if is_library(module):  # it may wrap something of the user's
        yield module, function.__qualname__, library_version(module), tuple(held)
        return
    held += [function.__defaults__, function.__kwdefaults__, vars(function)]
    instructions = list(instructions_of(function.__code__))
    held += [scope[step.argval] for step in instructions if step.opname in _GLOBAL and step.argval in scope]
    yield function.__code__, tuple(held)
    names = dict.fromkeys(step.argval for step in instructions if step.opcode in dis.hasname)
    modules = [value for value in held if isinstance(value, ModuleType)]
    for reached in modules:
        if not is_library(reached.__name__):
            used = [vars(reached)[name] for name in names if name in vars(reached) and not name.startswith("__")]
            modules += [value for value in used if isinstance(value, ModuleType) and value not in modules]
            yield tuple(used)
    yield sources_of(*imports_in(instructions, scope.get("__package__")))  # which may not have run yet


def _of_class(kind: type) -> Iterator[object]:
    yield kind.__qualname__
    if is_library(kind.__module__):
        yield kind.__module__, library_version(kind.__module__)
        return
    yield kind.__bases__
    with suppress(NameError, TypeError):  # a family's quantities are annotations
        yield tuple(get_type_hints(kind, include_extras=True).items())
    for name, member in vars(kind).items():
        if not name.startswith(("__", "_abc_")) or (isinstance(member, FunctionType) and "annotate" not in name):
            yield name, member


def _of_object(value: Any) -> tuple[object, ...]:
    """What pickling would keep of it, or else its attributes."""
    kind = type(value)
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if kind.__module__.startswith("numba.") and hasattr(value, "py_func"):
        return (value.py_func,)
    if hasattr(kind, "__torch_function__") and hasattr(kind, "detach"):  # a tensor's pickle holds its address
        return (value.detach().cpu().to_dense().to(complex if value.is_complex() else float).numpy(),)
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or a connection, say, and each refuses in its own way
        reduced = None, (), getattr(value, "__dict__", None)
    if isinstance(reduced, str):
        return reduced, getattr(value, "__wrapped__", None)
    maker, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, dict):
        state = {k: v for k, v in state.items() if not isinstance(getattr(kind, str(k), None), cached_property)}
    return kind, maker, arguments, state, tuple(items or ()), tuple(pairs or ())


def _named_file(text: str) -> tuple[str] | None:
    """A path stands for what its file holds, such as weights or a prompt."""
    if "." in text and len(text) < 4096 and os.path.splitext(text)[1] not in _LOGS and os.path.isfile(text):
        with suppress(OSError):
            return (file_hash(text),)
    return None
