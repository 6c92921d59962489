"""Sums over contiguous rows of floats, eight numbers at a time.

A compiler may not reorder a loop's additions, so each waits for the last. Here the order is spelt out, and the bits
do not depend on how wide the processor's vectors are.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from chemlab_gym.engine.jit.intrinsics import intrinsic

_WIDTH = 8
_ROW = types.Array(types.float64, 1, "C")
_FLOAT = ir.DoubleType()
_VECTOR = ir.VectorType(_FLOAT, _WIDTH)


def _sum_of_products(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = [context.make_array(_ROW)(context, builder, value) for value in values]
    count = rows[0].nitems
    whole = builder.and_(count, count.type(-_WIDTH))

    def add_up(kind: Any, first: Any, start: Any, stop: Any, step: int) -> Any:
        total = cgutils.alloca_once_value(builder, first)
        with cgutils.for_range_slice(builder, start, stop, count.type(step)) as (index, _):
            places = [builder.bitcast(builder.gep(row.data, [index]), kind.as_pointer()) for row in rows]
            term, *factors = [builder.load(place, align=8) for place in places]
            for factor in factors:
                term = builder.fmul(term, factor)
            builder.store(builder.fadd(builder.load(total), term), total)
        return builder.load(total)

    vector = add_up(_VECTOR, _VECTOR([0.0] * _WIDTH), count.type(0), whole, _WIDTH)
    terms = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(_WIDTH)]
    while len(terms) > 1:
        terms = [builder.fadd(*pair) for pair in zip(terms[: len(terms) // 2], terms[len(terms) // 2 :], strict=True)]
    return add_up(_FLOAT, terms[0], whole, count, 1)


def _total_of(typing: Any, row: Any) -> Any:
    return (types.float64(row), _sum_of_products) if row == _ROW else None


def _dot(typing: Any, first: Any, second: Any) -> Any:
    """The second row must be at least as long as the first."""
    return (types.float64(first, second), _sum_of_products) if first == second == _ROW else None


total_of = intrinsic(_total_of)
dot = intrinsic(_dot)
