"""Idioms of plain Python that Numba lacks: a record's `_replace` and defaults, `getattr`, and `np.zeros`."""

import math
from types import ModuleType
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import TypingError
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.extending import models, register_model

from chemlab_gym.engine.jit.intrinsics import intrinsic, on_the_stack

MOST_SCRATCH = 16_384  # numbers in one array, which lies on the stack
_MOST_RETURNED = 1000


def _with_field(typing: Any, record: Any, name: Any, value: Any) -> Any:
    if name.literal_value not in getattr(record, "fields", ()):
        raise TypingError(f"Unknown attribute '{name.literal_value}' of type {record}")
    place = record.fields.index(name.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.insert_value(values[0], values[2], place)

    return record(record, name, record[place]), generate


class Scratch(types.Array):  # type: ignore[misc]
    """An array that lives as long as the function that made it."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        super().__init__(types.float64, len(shape), "C", name=f"np.zeros({shape})")

    @property
    def key(self) -> Any:
        return self.shape


register_model(Scratch)(models.ArrayModel)


def _zeros(typing: Any, shape: Any) -> Any:
    sizes = list(shape) if isinstance(shape, types.BaseTuple) else [shape]
    if not all(isinstance(size, types.IntegerLiteral) for size in sizes):
        raise TypingError("np.zeros needs a size that is a constant whole number")
    result = Scratch(tuple(size.literal_value for size in sizes))
    if not (min(result.shape, default=0) > 0 and math.prod(result.shape) <= MOST_SCRATCH):
        raise TypingError(f"np.zeros can hold 1 to {MOST_SCRATCH:,} numbers")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        strides = tuple(8 * math.prod(result.shape[axis + 1 :]) for axis in range(result.ndim))
        array = on_the_stack(context, builder, result, result.shape, strides)
        size = context.get_constant(types.intp, 8 * math.prod(result.shape))
        cgutils.memset(builder, context.make_array(result)(context, builder, array).data, size, 0)
        return array

    return result(shape), generate


def _by_value(typing: Any, result: Any) -> Any:
    """Scratch space is gone once its function returns, so its numbers leave as a tuple."""
    if isinstance(result, Scratch) and result.ndim == 1 and result.shape[0] <= _MOST_RETURNED:

        def copied(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(result)(context, builder, values[0]).data
            return builder.load(builder.bitcast(data, context.get_value_type(signature.return_type).as_pointer()))

        return types.UniTuple(types.float64, result.shape[0])(result), copied
    if _holds_an_array(result):
        raise TypingError(f"return an array of np.zeros whole and by itself, in one row of at most {_MOST_RETURNED:,}")
    return result(result), lambda context, builder, signature, values: values[0]


def _holds_an_array(kind: Any) -> bool:
    return any(map(_holds_an_array, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, types.Array)


with_field = intrinsic(prefer_literal=True)(_with_field)
zeros = intrinsic(prefer_literal=True)(_zeros)
by_value = intrinsic(_by_value)


@register_pass(mutates_CFG=False, analysis_only=False)
class RewriteIdioms(FunctionPass):  # type: ignore[misc]
    _name = "rewrite_idioms"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        scratch = {
            label: statement.loc
            for label, block in code.blocks.items()
            for statement in block.find_insts(ir.Assign)
            if _constant(code, statement.value) is zeros
        }
        for loop in compute_cfg_from_blocks(code.blocks).loops().values() if scratch else ():
            for label in loop.body & scratch.keys():  # every turn would get the same memory
                raise TypingError("np.zeros must stand before the loop; fill it again inside", scratch[label])
        for block in code.blocks.values():
            _Rewriter(code, block, bool(scratch)).run()
        code._definitions = build_definitions(code.blocks)
        return True


class _Rewriter:
    def __init__(self, code: Any, block: Any, has_scratch: bool) -> None:
        self._code, self._block, self._has_scratch = code, block, has_scratch

    def run(self) -> None:
        statements, self._block.body = self._block.body, []
        for statement in statements:
            self._where = statement.loc
            if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
                statement.value = self._rewritten(statement.value)
            self._block.append(statement)

    def _rewritten(self, expression: Any) -> Any:
        if expression.op == "cast" and self._has_scratch:  # of what is returned
            return ir.Expr.cast(self._call(by_value, expression.value), self._where)
        if expression.op == "getattr" and expression.attr == "_replace":
            return ir.Expr.build_tuple([expression.value], self._where)  # which has a type, as the method has not
        if expression.op != "call":
            return expression
        callee = guard(get_definition, self._code, expression.func)
        if _constant(self._code, callee) is getattr and len(expression.args) == 2:
            name = _constant(self._code, guard(get_definition, self._code, expression.args[1]))
            return ir.Expr.getattr(expression.args[0], name, self._where) if name else expression
        if isinstance(callee, ir.Expr) and callee.op == "getattr" and callee.attr == "_replace":
            record = callee.value
            for name, value in expression.kws:
                record = self._call(with_field, record, self._variable(ir.Const(name, self._where)), value)
            return record
        kind = None if expression.vararg else _constant(self._code, callee)
        stated = [*getattr(kind, "_fields", ())[: len(expression.args)], *dict(expression.kws)]
        defaults = [item for item in getattr(kind, "_field_defaults", {}).items() if item[0] not in stated]
        expression.kws = [*expression.kws, *((name, self._variable(ir.Const(x, self._where))) for name, x in defaults)]
        return expression

    def _call(self, function: Any, *arguments: Any) -> Any:
        callee = self._variable(ir.Global("idiom", function, self._where))
        return self._variable(ir.Expr.call(callee, list(arguments), (), self._where))

    def _variable(self, value: Any) -> Any:
        variable = self._block.scope.make_temp(self._where)
        self._block.append(ir.Assign(value, variable, self._where))
        return variable


def _constant(code: Any, value: Any) -> Any:
    """What an outer name, or an attribute of a module, stands for; None for anything else."""
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if isinstance(value, ir.Expr) and value.op == "getattr":
        owner = _constant(code, guard(get_definition, code, value.value))
        return vars(owner).get(value.attr) if isinstance(owner, ModuleType) else None
    return None
