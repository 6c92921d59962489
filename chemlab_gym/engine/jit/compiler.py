"""Turns an engine function and a family into a compiled kernel, on first use."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.extending import register_jitable

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.explaining import raise_in_users_terms
from chemlab_gym.engine.jit.inlining import InlineOnly, Interleaved, Uncollected
from chemlab_gym.engine.jit.kernel_cache import KernelCache
from chemlab_gym.engine.jit.snapshot import Snapshot
from chemlab_gym.engine.lowering import chemistry_of

# Kernels allocate nothing, so they run without Numba's runtime and its reference counts. Division by zero gives
# infinity, as in NumPy. There is no fast-math, so every interface computes the same bits.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_lock = threading.RLock()
_registered: set[FunctionType] = set()
_entries: dict[tuple[Family, Callable[..., Any]], Callable[[tuple[Any, ...]], Any]] = {}


class Kernel:
    """`function(chemistry, *arguments)`, compiled for one family."""

    def __init__(self, family: Family, function: Callable[..., Any]) -> None:
        self._family = family
        self._unchecked: Callable[[tuple[Any, ...]], Any] | None = None
        with _lock:
            chemistry, parent = _frozen(family)
            self._snapshot = Snapshot(parent)
            entry = self._snapshot.take(_entry_point(function))
        entry.__globals__["_chemistry"] = chemistry
        entry.__qualname__ = f"{function.__name__}_{self._snapshot.fingerprint}"
        self._dispatcher = numba.njit(nogil=True, pipeline_class=Uncollected, **_OPTIONS)(entry)
        name = f"{family.name}-{function.__name__}"
        self._dispatcher._cache = KernelCache(name, self._snapshot.fingerprint, self._register)

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self._dispatcher(arguments)
        except Exception as error:
            raise_in_users_terms(self._family, error)
            raise

    def unchecked(self, *example: Any) -> Callable[[tuple[Any, ...]], Any]:
        """The kernel without Numba's type dispatch, which costs more than a step does.

        It takes one tuple of arguments, whose types and layouts the caller guarantees to be the first example's.
        """
        if self._unchecked is None:
            try:
                self._unchecked = self._dispatcher.compile((numba.typeof(example),))
            except Exception as error:
                raise_in_users_terms(self._family, error)
                raise
        return self._unchecked

    def _register(self) -> None:
        for original, function in self._snapshot.functions.items():
            if function not in _registered:
                is_inlined = not hasattr(original, "is_out_of_line")
                pipeline = Interleaved if hasattr(original, "is_interleaved") else InlineOnly
                register_jitable(forceinline=is_inlined, pipeline_class=pipeline, **_OPTIONS)(function)
                _registered.add(function)


@cache
def kernel(family: Family, function: Callable[..., Any]) -> Kernel:
    return Kernel(family, function)


def run_unchecked(family: Family, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Call a kernel as `Kernel.unchecked` gives it."""
    if (entry := _entries.get((family, function))) is None:
        entry = _entries[family, function] = kernel(family, function).unchecked(*arguments)
    return entry(arguments)


def fingerprint(family: Family) -> str:
    """A hash of all of a family's source that goes into kernels."""
    return _frozen(family)[1].fingerprint


@cache
def _frozen(family: Family) -> tuple[Chemistry, Snapshot]:
    snapshot = Snapshot()
    # These shape the code, but no snapshot reaches them.
    for name in ("compiler.py", "idioms.py", "inlining.py", "intrinsics.py", "sums.py"):
        snapshot.take(Path(__file__).with_name(name).read_bytes())
    return chemistry_of(family, snapshot), snapshot


def _entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    def entry(arguments: tuple[Any, ...]) -> Any:
        return function(_chemistry, *arguments)

    return entry


_chemistry = None  # each kernel's copy of `entry` has its own
