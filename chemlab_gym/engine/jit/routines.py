"""A traced program as machine code: compiled once, kept on disk, and called by Python and by kernels alike."""

import ctypes
import hashlib
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import llvmlite
import numba
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.extending import intrinsic

from chemlab_gym.engine.cache import read_entry, write_entry
from chemlab_gym.engine.jit.tracing import FLOAT, SIGNATURE, WHOLE, Program

_FROM_PYTHON = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4, ctypes.c_int64, ctypes.c_int64, ctypes.c_double)


class Routine:
    """`call(a, b, c, out, rows, len(c), x)` takes addresses, and fills `out` with `len(c)` records for each row."""

    def __init__(self, write: Callable[[Program], None], lanes: int, identity: object) -> None:
        """`identity` stands for all that `write` depends on. The routine must be kept for as long as kernels run."""
        if "+avx512f" not in _codegen().magic_tuple()[2]:
            lanes = min(lanes, 4)  # with 16 registers of four floats, more would only wait in memory
        here = [Path(__file__).with_name(name).read_bytes() for name in ("routines.py", "tracing.py")]
        self.name = "routine_" + hashlib.sha256(repr((identity, lanes, here)).encode()).hexdigest()[:32]
        with global_compiler_lock:
            self._library = _library(self.name, write, lanes)
            address = self._library.get_pointer_to_function(self.name)
            binding.add_symbol(self.name, address)  # kernels know it by name, so they can be kept on disk too
        self.call = _FROM_PYTHON(address)

    def in_kernels(self, sizes: dict[str, int], width: int) -> Any:
        """`call(a, b, c, x)` for one row, which gives the status and `len(c)` tuples of `width` floats.

        `sizes` names `a` and `b`, and has their lengths.
        """

        def call(typing: Any, a: Any, b: Any, c: Any, x: Any) -> Any:
            for kind, (name, size) in zip((a, b), sizes.items(), strict=True):
                if not _is_numbers(kind) or len(kind) != size:
                    raise TypingError(f"{name} must be a tuple of {size} numbers")
            if not _is_numbers(c):
                raise TypingError("times must be a tuple of numbers")
            records = types.UniTuple(types.UniTuple(types.float64, width), len(c))
            return types.Tuple((types.int64, records))(a, b, c, types.float64), generate

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            inputs = [_on_the_stack(context, builder, *pair) for pair in zip(signature.args[:3], values, strict=False)]
            out = cgutils.alloca_once(builder, context.get_value_type(signature.return_type[1]))
            pointers = [builder.bitcast(pointer, FLOAT.as_pointer()) for pointer in (*inputs, out)]
            function = cgutils.get_or_insert_function(builder.module, SIGNATURE, self.name)
            status = builder.call(function, [*pointers, WHOLE(1), WHOLE(len(signature.args[2])), values[3]])
            return context.make_tuple(builder, signature.return_type, [status, builder.load(out)])

        call.__name__ = self.name  # which a snapshot notes
        return cast(Any, intrinsic)(call)


@cache
def _codegen() -> Any:
    return JITCPUCodegen("routines")


def _library(name: str, write: Callable[[Program], None], lanes: int) -> Any:
    key = name, _codegen().magic_tuple(), numba.__version__, llvmlite.__version__
    if payload := read_entry("routine", key):
        return _codegen().unserialize_library(pickle.loads(payload))
    program, library = Program(name, lanes), _codegen().create_library(name)
    write(program)
    program.module.triple = binding.get_process_triple()
    library.enable_object_caching()
    library.add_ir_module(program.module)
    library.finalize()
    write_entry("routine", key, pickle.dumps(library.serialize_using_object_code()))
    return library


def _is_numbers(kind: Any) -> bool:
    numbers = types.Float | types.Integer | types.Boolean
    return isinstance(kind, types.BaseTuple) and len(kind) > 0 and all(isinstance(item, numbers) for item in kind)


def _on_the_stack(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    items = zip(cgutils.unpack_tuple(builder, value), kind, strict=True)
    floats = [context.cast(builder, item, source, types.float64) for item, source in items]
    return cgutils.alloca_once_value(builder, cgutils.pack_array(builder, floats))
