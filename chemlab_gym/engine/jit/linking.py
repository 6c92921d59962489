"""Libraries of LLVM code that leave all linking, inlining and machine code to the kernel.

Numba does all three for every function, and again in each caller. For functions that are nested ten deep that is most
of the compile time.
"""

# ruff: noqa: SLF001

import copy
from typing import Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """As Numba does, which loops need if they are to vectorise, but for the functions that are only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                builder = self._passes()
                builder.getFunctionPassManager().run(function, builder)

    def _passes(self) -> Any:
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        return binding.create_pass_builder(self._codegen._tm, options)


class Part(_Library):
    """One function, with so many copies of each loop's body. LLVM would make up to a dozen, which seldom run faster."""

    def __init__(self, codegen: Any, name: str, copies: int) -> None:
        super().__init__(codegen, name)
        self._copies = copies
        self.defined: list[str] = []

    @property
    def codegen(self) -> Any:
        """With no machine code, there is no address to store the function's environment at."""
        codegen = copy.copy(self._codegen)
        codegen.set_env = lambda name, environment: None
        return codegen

    def add_ir_module(self, module: Any) -> None:
        hints = ["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", ir.IntType(32)(self._copies)]
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = (loop, *map(module.add_metadata, hints))
        for function in module.functions:
            earlier = set()
            for block in function.blocks:
                earlier.add(block.name)
                if isinstance(jump := block.terminator, ir.Branch) and jump.operands[0].name in earlier:
                    jump.set_metadata("llvm.loop", loop)
        self.defined += [function.name for function in module.functions if function.blocks and not function.linkage]
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True


class Whole(_Library):
    """A kernel, with one copy of each function that it reaches."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        reached = list(dict.fromkeys(self._linking_libraries))
        for library in reached:
            reached += [other for other in dict.fromkeys(library._linking_libraries) if other not in reached]
        self._parts = [library for library in reached if isinstance(library, Part)]
        self._linking_libraries = [library for library in reached if not isinstance(library, Part)]
        modules = [self._final_module, *(part._final_module.clone() for part in self._parts)]
        while len(modules) > 1:  # in pairs, since a link takes as long as both modules are
            for first, second in zip(modules[::2], modules[1::2], strict=False):
                first.link_in(second)
            modules = modules[::2]
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Numba would first make a pass for its reference counts, of which kernels have none."""
        for part in self._parts:
            for name in part.defined:
                self._final_module.get_function(name).linkage = "internal"
        builder = self._passes()
        builder.getModulePassManager().run(self._final_module, builder)
