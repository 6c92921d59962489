"""A Numba pipeline for functions that exist only to be inlined.

Numba optimises every function and makes machine code of it, then does both again in each caller. For functions that
are nested ten deep that is most of the compile time, so this leaves both to the kernel.
"""

import copy
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.errors import TypingError

_failures: dict[tuple[Any, tuple[Any, ...]], str] = {}


class _LinkOnly(JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> Any:
        """With no machine code, there is no address to store the function's environment at."""
        codegen = copy.copy(self._codegen)
        codegen.set_env = lambda name, environment: None
        return codegen

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InlineOnly(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), function.__qualname__)
        # Numba tries a failed call again in each caller, which would take time exponential in the depth of a mistake.
        call = function, tuple(self.state.args)
        if call in _failures:
            raise TypingError(_failures[call])
        try:
            return super().compile_extra(function)
        except TypingError as error:
            _failures[call] = str(error)
            raise
