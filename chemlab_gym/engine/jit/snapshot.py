"""A frozen copy of a function and all that it reaches, with a fingerprint of it.

Numba bakes globals into compiled code but watches only the outermost function's file. Compiling a snapshot, and
keying the cache on its fingerprint, means that no edit (to a helper, a constant or a notebook cell) is missed.
It also lets a family call plain helper functions without decorating them.
"""

import hashlib
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from chemlab_gym.engine.jit.elementary import SUBSTITUTES

_LIBRARIES = {"builtins", "cmath", "numba", "numpy", "operator", "random", "scipy"}

# Nothing changes our own functions while we run, so all kernels share one copy of each, which is compiled once.
# So do closures of the same code over the same values.
_OURS = ("chemlab_gym.engine.", "chemlab_gym.bayes.", "chemlab_gym.declaration.", "chemlab_gym.scoring")
_our_copies: dict[object, FunctionType] = {}


class Snapshot:
    def __init__(self, parent: "Snapshot | None" = None) -> None:
        self.digest: Any = parent.digest.copy() if parent else hashlib.sha256()
        self._copies: dict[FunctionType, FunctionType] = dict(parent.functions) if parent else {}

    @property
    def fingerprint(self) -> str:
        return str(self.digest.hexdigest()[:32])

    @property
    def functions(self) -> dict[FunctionType, FunctionType]:
        """Each function that was reached, and its copy."""
        return self._copies

    def take(self, value: Any, attributes: tuple[str, ...] = ()) -> Any:
        """The frozen copy of a value. Of a module, only `attributes` are kept."""
        value = getattr(value, "py_func", value)  # a function that its author compiled already
        if isinstance(value, BuiltinFunctionType | FunctionType):
            value = SUBSTITUTES.get(value, value)
        if isinstance(value, ModuleType):
            return self._module(value, attributes)
        if hasattr(type(value), "in_kernels"):
            return self._stand_in(value)
        if isinstance(value, FunctionType) and not _in_library(value.__module__):
            return self._function(value)
        if isinstance(value, np.ndarray):
            self._note(value.dtype, value.shape, value.tobytes())
            return value.copy()
        if isinstance(value, tuple):
            self._note("tuple", len(value), getattr(value, "_fields", None))
            return tuple.__new__(type(value), [self.take(item) for item in value])
        if callable(value):
            members = getattr(value, "__members__", None), getattr(value, "_field_defaults", None)
            self._note(getattr(value, "__name__", value), getattr(value, "_fields", None), members)
        else:
            self._note(type(value), value)
        return value

    def _note(self, *facts: object) -> None:
        self.digest.update(repr(facts).encode())

    def _module(self, module: ModuleType, attributes: tuple[str, ...]) -> ModuleType:
        self._note(module.__name__)
        if _in_library(module.__name__) and not (module is np and "zeros" in attributes):
            return module
        copy = ModuleType(module.__name__)
        for name in attributes:
            if name in vars(module):
                others = tuple(other for other in attributes if other != name)
                setattr(copy, name, self.take(vars(module)[name], others))
        return copy

    def _stand_in(self, value: Any) -> ModuleType:
        """An object that says what its attributes are in kernels, as a module, which Numba reads while compiling."""
        members = {name: self.take(member) for name, member in value.in_kernels().items()}
        module = ModuleType(f"{type(value).__name__}_{self.fingerprint}")
        vars(module).update(members)
        return module

    def _function(self, function: FunctionType) -> FunctionType:
        if function in self._copies:
            self._note("again", list(self._copies).index(function))
            return self._copies[function]
        names = self._code(function.__code__)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        scope: dict[str, Any] = {"__name__": __name__}  # Numba imports this module when it loads a cached kernel
        copy = self._copies[function] = FunctionType(function.__code__, scope, function.__name__, None, cells)
        copy.__defaults__ = self.take(function.__defaults__)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._note(function.__kwdefaults__, list(vars(function)))  # its marks shape the code too
        for name in names:
            if name in function.__globals__:
                scope[name] = self.take(function.__globals__[name], names)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.take(original.cell_contents, names)
        if (function.__module__ or "").startswith(_OURS):
            captured = copy.__defaults__, tuple(cell.cell_contents for cell in cells), tuple(vars(function))
            key = function.__module__, function.__code__, _identity(captured)
            self._copies[function] = _our_copies.setdefault(key, copy)
        return self._copies[function]

    def _code(self, code: CodeType) -> tuple[str, ...]:
        """Note a function's instructions, and give the names that they use."""
        self._note(code.co_code, code.co_names, code.co_varnames, code.co_argcount, code.co_flags)
        names = code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                names += self._code(constant)
            else:
                self._note(constant)
        return tuple(dict.fromkeys(names))


def _identity(value: Any) -> object:
    """Equal for frozen values that compile alike. The copy that holds them keeps their ids from being used again."""
    if isinstance(value, tuple):
        return type(value), *map(_identity, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return repr(value) if type(value) in (int, float, str) else id(value)


def _in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES
