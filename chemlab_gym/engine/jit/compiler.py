"""Turns an engine function into a compiled kernel, on first use."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.explaining import raise_in_users_terms
from chemlab_gym.engine.jit.kernel_cache import KernelCache
from chemlab_gym.engine.jit.pipelines import Callee, Entry, InterleavedCallee
from chemlab_gym.engine.jit.pointers import POINTERS, Pointer
from chemlab_gym.engine.jit.snapshot import Snapshot
from chemlab_gym.engine.lowering import chemistry_of

# Kernels allocate nothing, so they run without Numba's runtime and its reference counts. Division by zero gives
# infinity, as in NumPy. There is no fast-math, so every interface computes the same bits.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_lock = threading.RLock()
_registered: set[FunctionType] = set()
_entries: dict[tuple[Family, Callable[..., Any]], Callable[[tuple[Any, ...]], Any]] = {}


class Kernel:
    """`function(chemistry, *arguments)`, compiled for one family; with none, `function(*arguments)` for all."""

    def __init__(self, family: Family | None, function: Callable[..., Any], **options: bool) -> None:
        self._family = family
        self._unchecked: Callable[[tuple[Any, ...]], Any] | None = None
        with _lock:
            self._snapshot = Snapshot(_frozen(family)[1] if family else _hooks())
            self._function = self._snapshot.take(function)
        entry = _entry_point(self._function, chemistry(family) if family else None)
        entry.__qualname__ = f"{function.__name__}_{self._snapshot.fingerprint}"
        self._dispatcher = numba.njit(nogil=True, pipeline_class=Entry, **_OPTIONS, **options)(entry)
        name = f"{family.name if family else 'shared'}-{function.__name__}"
        self._dispatcher._cache = KernelCache(name, self._snapshot.fingerprint, self._register)

    def __call__(self, *arguments: Any) -> Any:
        return self._explained(self._dispatcher, arguments)

    def unchecked(self, *example: Any) -> Callable[[tuple[Any, ...]], Any]:
        """The kernel without Numba's type dispatch, which costs more than a step does.

        It takes one tuple of arguments, whose types and layouts the caller guarantees to be the first example's.
        """
        if self._unchecked is None:
            self._unchecked = self._explained(self._dispatcher.compile, (numba.typeof(example),))
        return self._unchecked

    def address(self, signature: Any) -> int:
        """For other kernels to call."""
        self._explained(self._dispatcher.compile, signature)
        compiled = self._dispatcher.overloads[signature.args]
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))

    def pointers(self) -> list[Pointer]:
        """Those that it calls through."""
        reached = {id(value) for copy in self._snapshot.functions.values() for value in copy.__globals__.values()}
        reached.add(id(self._function))
        return [pointer for stand_in, pointer in POINTERS.items() if id(stand_in) in reached]

    def _explained(self, action: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return action(argument)
        except Exception as error:
            if self._family:
                raise_in_users_terms(self._family, error)
            raise

    def _register(self) -> None:
        for original, function in self._snapshot.functions.items():
            if function not in _registered:
                is_inlined = not hasattr(original, "is_out_of_line")
                pipeline = InterleavedCallee if hasattr(original, "is_interleaved") else Callee
                register_jitable(forceinline=is_inlined, pipeline_class=pipeline, **_OPTIONS)(function)
                _registered.add(function)


@cache
def kernel(family: Family | None, function: Callable[..., Any], **options: bool) -> Kernel:
    return Kernel(family, function, **options)


def addresses(family: Family, function: Callable[..., Any]) -> NDArray[np.int64]:
    """The table of the family's own functions, with those that a shared kernel calls."""
    table = np.zeros(len(POINTERS), np.int64)
    with _lock:  # the code at an address lives as long as its kernel, so two threads must not make one each
        for own, signature, slot in kernel(None, function).pointers():
            table[slot] = kernel(family, own, no_cpython_wrapper=True).address(signature)
    return table


def run_unchecked(family: Family, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Call a kernel as `Kernel.unchecked` gives it."""
    if (entry := _entries.get((family, function))) is None:
        entry = _entries[family, function] = kernel(family, function).unchecked(*arguments)
    return entry(arguments)


def fingerprint(family: Family) -> str:
    """A hash of all of a family's source that goes into kernels."""
    return _frozen(family)[1].fingerprint


def chemistry(family: Family) -> Chemistry:
    with _lock:
        return _frozen(family)[0]


@cache
def _frozen(family: Family) -> tuple[Chemistry, Snapshot]:
    snapshot = Snapshot(_hooks())
    return chemistry_of(family, snapshot), snapshot


@cache
def _hooks() -> Snapshot:
    """These shape the code, but no snapshot reaches them."""
    snapshot = Snapshot()
    for name in ("compiler", "idioms", "intrinsics", "linking", "pipelines", "pointers", "sums"):
        snapshot.take(Path(__file__).with_name(f"{name}.py").read_bytes())
    return snapshot


def _entry_point(function: Callable[..., Any], chem: Chemistry | None) -> Callable[..., Any]:
    if chem is None:
        return lambda arguments: function(*arguments)
    return lambda arguments: function(chem, *arguments)
