"""Numba pipelines that compile sooner: one for kernels, and one for the functions that they call."""

import gc
from types import CodeType
from typing import Any

from numba.core.compiler import Compiler
from numba.core.errors import TypingError
from numba.core.untyped_passes import IRProcessing

from chemlab_gym.engine.jit.idioms import RewriteIdioms
from chemlab_gym.engine.jit.intrinsics import SIDE_BY_SIDE
from chemlab_gym.engine.jit.linking import Part, Whole

# Passes that fuse arithmetic on whole arrays, free variables, and keep a listing of the types.
_NEEDLESS = {"nopython_rewrites", "ir_legalization", "annotate_types"}
_FOR_INNER_FUNCTIONS = {"inline_closure_likes", "make_function_op_code_to_jit_function"}
_failures: dict[tuple[Any, tuple[Any, ...]], str] = {}


class _Lean(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        has_inner = any(isinstance(constant, CodeType) for constant in self.state.func_id.code.co_consts)
        needless = _NEEDLESS if has_inner else _NEEDLESS | _FOR_INNER_FUNCTIONS
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(kind, purpose) for kind, purpose in pipeline.passes if kind.name() not in needless]
        pipeline.add_pass_after(RewriteIdioms, IRProcessing)
        pipeline.finalize()
        return [pipeline]


class Callee(_Lean):
    copies = 1

    def compile_extra(self, function: Any) -> Any:
        self.state.library = Part(self.state.targetctx.codegen(), function.__qualname__, self.copies)
        # Numba tries a failed call again in each caller, which would take time exponential in the depth of a mistake.
        call = function, tuple(self.state.args)
        if call in _failures:
            raise TypingError(_failures[call])
        try:
            return super().compile_extra(function)
        except TypingError as error:
            _failures[call] = str(error)
            raise


class InterleavedCallee(Callee):
    copies = SIDE_BY_SIDE


class Entry(_Lean):
    """Compiling makes millions of objects, and the garbage collector would spend a seventh of the time on them."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        thresholds = gc.get_threshold()
        gc.set_threshold(20_000, 10**6)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*thresholds)
