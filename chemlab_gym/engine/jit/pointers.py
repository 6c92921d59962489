"""Calls from a kernel that all families share to the few functions that are compiled for each."""

from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    Concatenate,
    NamedTuple,
    ParamSpec,
    TypeVar,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from numba import types
from numba.core import cgutils

from chemlab_gym.engine.compiled import Chemistry, Function
from chemlab_gym.engine.jit.intrinsics import intrinsic

# Arrays of floats. All but a column are contiguous.
Row = Annotated[Any, types.float64[::1]]
Column = Annotated[Any, types.float64[:]]
Table = Annotated[Any, types.float64[:, ::1]]
Tables = Annotated[Any, types.float64[:, :, ::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Pointer(NamedTuple):
    function: Function
    signature: Any  # of its kernel, which takes one tuple
    slot: int  # in a table of addresses


POINTERS: dict[Any, Pointer] = {}  # by what stands for each in shared code


def per_family(
    function: Callable[Concatenate[Chemistry, _Arguments], _Result],
) -> Callable[Concatenate[Any, _Arguments], _Result]:
    """Marks a function that is compiled for each family, for the types in its annotations.

    Shared code calls it with a record in place of the chemistry, whose first field is the family's table of addresses.
    """
    *kinds, result = map(_kind, list(get_type_hints(function, include_extras=True).values())[1:])
    packed, slot = types.Tuple(kinds), len(POINTERS)

    def call(typing: Any, record: Any, *arguments: Any) -> Any:
        if any(typing.can_convert(*pair) is None for pair in zip(arguments, kinds, strict=True)):
            return None
        return result(record, types.StarArgTuple.from_types(kinds)), generate

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = context.make_array(signature.args[0][0])(context, builder, builder.extract_value(values[0], 0))
        address = builder.load(cgutils.gep(builder, table.data, slot))
        callee = builder.inttoptr(address, context.call_conv.get_function_type(result, [packed]).as_pointer())
        status, value = context.call_conv.call_function(builder, callee, result, [packed], values[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return value

    call.__name__ = f"{function.__name__} {slot} {result(packed)}"  # which a snapshot notes
    stand_in = intrinsic(call)
    POINTERS[stand_in] = Pointer(function, result(packed), slot)
    return cast(Any, stand_in)  # type: ignore[no-any-return]


def _kind(hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return types.Tuple(list(map(_kind, get_args(hint))))
    return _SCALARS[hint] if hint in _SCALARS else hint.__metadata__[0]
