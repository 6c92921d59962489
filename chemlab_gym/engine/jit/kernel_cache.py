"""Compiled kernels on disk.

It takes the place of Numba's own cache, which cannot be keyed on a fingerprint, fails where nothing can be written,
runs a damaged file, and loads the whole compiler before it reads anything.
"""

import pickle
import sys
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from chemlab_gym.engine.cache import read_entry, write_entry


class KernelCache:
    """The two methods that a Numba dispatcher calls on its cache."""

    def __init__(self, name: str, fingerprint: str, before_compiling: Callable[[], None]) -> None:
        self._name, self._fingerprint, self._before_compiling = name, fingerprint, before_compiling

    def load_overload(self, signature: Any, context: Any) -> Any:
        if payload := read_entry(self._name, self._key(signature, context)):
            return CompileResult._rebuild(context, *pickle.loads(payload))
        self._before_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses that would mean nothing to another process
            write_entry(self._name, self._key(signature, result.target_context), dumps(result._reduce()))

    def _key(self, signature: Any, context: Any) -> object:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        return self._fingerprint, str(signature), context.codegen().magic_tuple(), versions
