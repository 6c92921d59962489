"""The few operations that compiled code needs and Python cannot spell for Numba."""

import math
from typing import Any, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.np.arrayobj import populate_array

intrinsic = cast(Any, _intrinsic)

LANES = 64  # slots that are worked on together
BLOCK = 4 * LANES  # slots that are sorted by what they do, so that those which do alike fill whole vectors
SIDE_BY_SIDE = 4  # vectors, in the loops of an `interleaved` function


def _float_record(record: type) -> Any:
    size = len(cast(Any, record)._fields)
    return types.NamedUniTuple(types.float64, size, record) if size else types.Tuple(())


def _build(typing: Any, record: Any, function: Any, arguments: Any) -> Any:
    """`build(Record, f, arguments)` is `Record(f(0, *arguments), f(1, *arguments), ...)`.

    Unlike a loop, this leaves each index a constant, so that a field's scale is folded into the code.
    """
    result = _float_record(record.instance_class)
    call: Any = len(result) and typing.resolve_function_type(function, (types.intp, *arguments), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not len(result):
            return context.make_tuple(builder, result, [])
        field, rest = context.get_function(function, call), cgutils.unpack_tuple(builder, values[2])
        fields = [field(builder, [context.get_constant(types.intp, i), *rest]) for i in range(len(result))]
        floats = [context.cast(builder, value, call.return_type, types.float64) for value in fields]
        return context.make_tuple(builder, result, floats)

    return result(record, function, arguments), generate


def _pointers(context: Any, builder: Any, kinds: Any, values: Any, count: int) -> list[Any]:
    """To `count` items along an array's last axis. `values` are the array and an index, which is padded with zeros."""
    array, zero = context.make_array(kinds[0])(context, builder, values[0]), context.get_constant(types.intp, 0)
    given = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    *outer, first = ([context.cast(builder, *item, types.intp) for item in given] + [zero] * 3)[: kinds[0].ndim]
    indices = [[*outer, builder.add(first, context.get_constant(types.intp, i))] for i in range(count)]
    return [cgutils.get_item_pointer(context, builder, kinds[0], array, index) for index in indices]


def _load(typing: Any, record: Any, source: Any, *index: Any) -> Any:
    """`load(Record, array, i)` is `Record(*array[i])` as floats, without a view. The source may also be a tuple.

    With an index for every axis, the record starts there. An index must not be negative.
    """
    result, where = _float_record(record.instance_class), types.StarArgTuple.from_types(index)
    if isinstance(source, types.BaseTuple) and len(source) != len(result):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(source, types.BaseTuple):
            fields = list(zip(cgutils.unpack_tuple(builder, values[1]), source, strict=True))
        else:
            pointers = _pointers(context, builder, (source, where), values[1:], len(result))
            fields = [(builder.load(pointer), source.dtype) for pointer in pointers]
        floats = [context.cast(builder, value, kind, types.float64) for value, kind in fields]
        return context.make_tuple(builder, result, floats)

    return result(record, source, where), generate


def _store(typing: Any, target: Any, record: Any, *index: Any) -> Any:
    """`store(array, record, i)` writes a tuple of numbers where `load` would read it."""
    where = types.StarArgTuple.from_types(index)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _pointers(context, builder, (target, where), values[::2], len(record))
        for pointer, value, kind in zip(pointers, cgutils.unpack_tuple(builder, values[1]), record, strict=True):
            builder.store(context.cast(builder, value, kind, target.dtype), pointer)
        return context.get_dummy_value()

    return types.none(target, record, where), generate


def _replaced(typing: Any, numbers: Any, place: Any, number: Any) -> Any:
    """`scoring.replaced`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        copy = cgutils.alloca_once_value(builder, values[0])
        builder.store(values[2], builder.gep(copy, [context.get_constant(types.intp, 0), values[1]], inbounds=True))
        return builder.load(copy)

    is_floats = isinstance(numbers, types.BaseTuple) and set(numbers) == {types.float64}
    return (numbers(numbers, types.intp, types.float64), generate) if is_floats else None


def on_the_stack(context: Any, builder: Any, kind: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """An unfilled array that lives as long as the calling function, which therefore must not return it."""
    with builder.goto_entry_block():
        data = builder.alloca(context.get_data_type(kind.dtype), math.prod(shape))
    array = context.make_array(kind)(context, builder)
    sizes, steps = ([context.get_constant(types.intp, n) for n in numbers] for numbers in (shape, strides))
    populate_array(array, data, sizes, steps, context.get_constant(types.intp, min(strides)), meminfo=None)
    return array._getvalue()


def _square(typing: Any, vector: Any) -> Any:
    """Scratch space for a square matrix as wide as a tuple."""
    size, result = len(vector), types.Array(types.float64, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return on_the_stack(context, builder, result, (size, size), (8 * size, 8))

    return result(vector), generate


def _lanes(typing: Any, record: Any) -> Any:
    """Scratch space for LANES records as long as a tuple. Each field is contiguous, so loops over them vectorise."""
    result = types.Array(types.float64, 2, "F")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return on_the_stack(context, builder, result, (LANES, len(record)), (8, 8 * LANES))

    return result(record), generate


def _slot_list(typing: Any) -> Any:
    """Scratch space for BLOCK slot numbers. An unsigned index is not checked for counting from the end."""
    result = types.Array(types.uint32, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return on_the_stack(context, builder, result, (BLOCK,), (4,))

    return result(), generate


def _copy_rows(typing: Any, source: Any, target: Any) -> Any:
    """`target[:] = source` for contiguous arrays of one shape, as one block move."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        origin, copy = (context.make_array(source)(context, builder, value) for value in values)
        cgutils.raw_memcpy(builder, copy.data, origin.data, origin.nitems, origin.itemsize)
        return context.get_dummy_value()

    return types.none(source, target), generate


def _reinterpret(source: Any, result: Any) -> Any:
    def typed(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.bitcast(values[0], context.get_value_type(result))

        return result(source), generate

    return typed


def _fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fma(*values)

    return types.float64(types.float64, types.float64, types.float64), generate


def _polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """With the constant term first, by Estrin's scheme, whose products do not wait for each other."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        power, terms = values[0], cgutils.unpack_tuple(builder, values[1])
        while len(terms) > 1:
            pairs = [builder.fma(odd, power, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
            power, terms = builder.fmul(power, power), pairs + terms[2 * len(pairs) :]
        return terms[0]

    return types.float64(types.float64, coefficients), generate


build = intrinsic(_build)
load = intrinsic(_load)
store = intrinsic(_store)
replaced = intrinsic(_replaced)
square = intrinsic(_square)
lanes = intrinsic(_lanes)
slot_list = intrinsic(_slot_list)
copy_rows = intrinsic(_copy_rows)
bits_of = intrinsic(_reinterpret(types.float64, types.int64))
from_bits = intrinsic(_reinterpret(types.int64, types.float64))
fma = intrinsic(_fma)
polynomial = intrinsic(_polynomial)
