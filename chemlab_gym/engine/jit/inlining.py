"""Numba pipelines that compile sooner: one for kernels, and one for functions that exist only to be inlined.

Numba optimises every function and makes machine code of it, then does both again in each caller. For functions that
are nested ten deep that is most of the compile time, so this leaves both to the kernel.
"""

import copy
import gc
from typing import Any

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.errors import TypingError
from numba.core.untyped_passes import IRProcessing

from chemlab_gym.engine.jit.idioms import RewriteIdioms
from chemlab_gym.engine.jit.intrinsics import SIDE_BY_SIDE

_failures: dict[tuple[Any, tuple[Any, ...]], str] = {}


class _LinkOnly(JITCodeLibrary):  # type: ignore[misc]
    def __init__(self, codegen: Any, name: str, copies: int) -> None:
        super().__init__(codegen, name)
        self._copies = copies

    @property
    def codegen(self) -> Any:
        """With no machine code, there is no address to store the function's environment at."""
        codegen = copy.copy(self._codegen)
        codegen.set_env = lambda name, environment: None
        return codegen

    def add_ir_module(self, module: Any) -> None:
        """Ask for so many copies of each loop's body. LLVM would make up to a dozen, which seldom run faster."""
        hints = ["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", ir.IntType(32)(self._copies)]
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = (loop, *map(module.add_metadata, hints))
        for function in module.functions:
            earlier = set()
            for block in function.blocks:
                earlier.add(block.name)
                if isinstance(jump := block.terminator, ir.Branch) and jump.operands[0].name in earlier:
                    jump.set_metadata("llvm.loop", loop)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InlineOnly(Compiler):  # type: ignore[misc]
    copies = 1

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(RewriteIdioms, IRProcessing)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), function.__qualname__, self.copies)
        # Numba tries a failed call again in each caller, which would take time exponential in the depth of a mistake.
        call = function, tuple(self.state.args)
        if call in _failures:
            raise TypingError(_failures[call])
        try:
            return super().compile_extra(function)
        except TypingError as error:
            _failures[call] = str(error)
            raise


class Interleaved(InlineOnly):
    copies = SIDE_BY_SIDE


class Uncollected(Compiler):  # type: ignore[misc]
    """Compiling makes millions of objects, and the garbage collector would spend a seventh of the time on them."""

    def compile_extra(self, function: Any) -> Any:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()
