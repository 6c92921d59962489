"""Writes machine code by running plain Python arithmetic on stand-ins for numbers.

Python's own loops, lists and dicts run once, while the code is written, and leave only the arithmetic behind. A number
has a value in each of the program's lanes, and a lane's bits do not depend on how many there are.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

FLOAT, WHOLE = ir.DoubleType(), ir.IntType(64)
# Arrays of floats, then whole numbers, then a float; the result is a status.
SIGNATURE = ir.FunctionType(WHOLE, [FLOAT.as_pointer()] * 4 + [WHOLE] * 2 + [FLOAT])

_ONE_BITS = 0x3FF0000000000000


def _operator(of_floats: str, of_wholes: str, *test: str) -> Callable[["Value", "Value | float"], "Value"]:
    def apply(left: "Value", right: "Value | float") -> "Value":
        emit = getattr(left.builder, of_floats if left.is_float else of_wholes)
        return Value(left.builder, emit(*test, left.code, left.like(right).code))

    return apply


class Value:
    """A float or a truth in each lane, or one whole number."""

    def __init__(self, builder: Any, code: Any) -> None:
        self.builder, self.code = builder, code
        self.is_float = getattr(code.type, "element", code.type) == FLOAT

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__ = _operator("fsub", "sub")
    __truediv__ = _operator("fdiv", "sdiv")
    __lt__ = _operator("fcmp_ordered", "icmp_signed", "<")
    __le__ = _operator("fcmp_ordered", "icmp_signed", "<=")
    __gt__ = _operator("fcmp_ordered", "icmp_signed", ">")
    __ge__ = _operator("fcmp_ordered", "icmp_signed", ">=")
    __and__ = _operator("", "and_")
    __or__ = _operator("", "or_")

    def __bool__(self) -> bool:
        raise TypeError("a traced value is not known yet; use `choose` or `Program.when`")

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self

    def __neg__(self) -> "Value":
        return Value(self.builder, self.builder.fneg(self.code))

    def __invert__(self) -> "Value":
        return Value(self.builder, self.builder.xor(self.code, self.like(1).code))

    def __abs__(self) -> "Value":
        return self._call("fabs")

    def like(self, other: "Value | float") -> "Value":
        if isinstance(other, Value):
            return other
        return Value(self.builder, _constant(self.code.type, float(other) if self.is_float else other))

    def fma(self, factor: "Value | float", addend: "Value | float") -> "Value":
        """self * factor + addend, rounded once."""
        return self._call("fma", factor, addend)

    def choose(self, if_true: "Value", if_false: "Value | float") -> "Value":
        return Value(self.builder, self.builder.select(self.code, if_true.code, if_true.like(if_false).code))

    def at_least(self, bound: "Value | float") -> "Value":
        """The bound also takes the place of NaN."""
        return (self > bound).choose(self, bound)

    def at_most(self, bound: "Value | float") -> "Value":
        return (self < bound).choose(self, bound)

    def any(self) -> "Value":
        """Whether a truth holds in some lane."""
        mask = self.builder.bitcast(self.code, ir.IntType(getattr(self.code.type, "count", 1)))
        return Value(self.builder, self.builder.icmp_unsigned("!=", mask, mask.type(0)))

    def rough_root(self, halvings: int) -> "Value":
        """The 2**halvings-th root within 7%, and continuous: a float's bits are nearly its logarithm."""
        builder, kind = self.builder, self.code.type
        wholes = ir.VectorType(WHOLE, kind.count) if isinstance(kind, ir.VectorType) else WHOLE
        bits = builder.lshr(builder.bitcast(self.code, wholes), _constant(wholes, halvings))
        bits = builder.add(bits, _constant(wholes, _ONE_BITS - (_ONE_BITS >> halvings)))
        return Value(builder, builder.bitcast(bits, kind))

    def _call(self, name: str, *others: "Value | float") -> "Value":
        kind, arguments = self.code.type, [self.code, *(self.like(other).code for other in others)]
        name = f"llvm.{name}.v{kind.count}f64" if isinstance(kind, ir.VectorType) else f"llvm.{name}.f64"
        signature = ir.FunctionType(kind, [kind] * len(arguments))
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return Value(self.builder, self.builder.call(function, arguments))


class Memory:
    """An array, indexed when the code runs."""

    def __init__(self, builder: Any, pointer: Any) -> None:
        self._builder, self._pointer = builder, pointer

    def __getitem__(self, index: Value | int) -> Value:
        return Value(self._builder, self._builder.load(self._address(index)))

    def __setitem__(self, index: Value | int, value: Value) -> None:
        self._builder.store(value.code, self._address(index))

    def _address(self, index: Value | int) -> Any:
        return self._builder.gep(self._pointer, [index.code if isinstance(index, Value) else WHOLE(index)], True)


class Variable:
    """A value that a loop changes."""

    def __init__(self, first: Value) -> None:
        self._memory = Memory(first.builder, cgutils.alloca_once(first.builder, first.code.type))
        self.set(first)

    def get(self) -> Value:
        return self._memory[0]

    def set(self, value: Value) -> None:
        self._memory[0] = value


class Program:
    """One function of type `SIGNATURE`, while it is written."""

    def __init__(self, name: str, lanes: int) -> None:
        self.module, self.lanes = ir.Module(name), lanes
        function = ir.Function(self.module, SIGNATURE, name)
        self._builder = builder = ir.IRBuilder(function.append_basic_block())
        self._kind = ir.VectorType(FLOAT, lanes) if lanes > 1 else FLOAT
        self.arrays = [Memory(builder, argument) for argument in function.args[:4]]
        self.scalars = [Value(builder, argument) for argument in function.args[4:]]

    def number(self, value: float) -> Value:
        return Value(self._builder, _constant(self._kind, float(value)))

    def whole(self, value: int) -> Value:
        return Value(self._builder, WHOLE(value))

    def join(self, floats: Sequence[Value]) -> Value:
        """A number from one float for each lane."""
        if self.lanes == 1:
            return floats[0]
        vector = self._kind(None)
        for lane, value in enumerate(floats):
            vector = self._builder.insert_element(vector, value.code, WHOLE(lane))
        return Value(self._builder, vector)

    def spread(self, value: Value) -> Value:
        return self.join([value] * self.lanes)

    def lane(self, number: Value, lane: int) -> Value:
        if self.lanes == 1:
            return number
        return Value(self._builder, self._builder.extract_element(number.code, WHOLE(lane)))

    def scratch(self, size: int, whole: bool = False) -> Memory:
        pointer = cgutils.alloca_once(self._builder, ir.ArrayType(WHOLE if whole else self._kind, size))
        return Memory(self._builder, self._builder.gep(pointer, [WHOLE(0), WHOLE(0)]))

    def table(self, items: Sequence[float], whole: bool = False) -> Memory:
        constant = ir.ArrayType(WHOLE if whole else FLOAT, len(items))(list(items if whole else map(float, items)))
        table = cgutils.global_constant(self.module, self.module.get_unique_name("table"), constant)
        return Memory(self._builder, self._builder.gep(table, [WHOLE(0), WHOLE(0)]))

    @contextmanager
    def each(self, count: Value | int, stride: int = 1) -> Iterator[Value]:
        """`for index in range(0, count, stride)`"""
        index = Variable(self.whole(0))
        with self.as_long_as(lambda: index.get() < count):
            yield index.get()
            index.set(index.get() + stride)

    @contextmanager
    def as_long_as(self, condition: Callable[[], Value]) -> Iterator[None]:
        """`while condition()`, in any lane."""
        builder = self._builder
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(condition().any().code, body, end)
        builder.position_at_end(body)
        yield
        builder.branch(test)
        builder.position_at_end(end)

    def when(self, condition: Value, likely: bool | None = None) -> Any:
        """`if condition`, in any lane."""
        return self._builder.if_then(condition.any().code, likely)

    def finish(self, status: Value) -> None:
        self._builder.ret(status.code)


def _constant(kind: Any, value: float) -> Any:
    return kind([value] * kind.count) if isinstance(kind, ir.VectorType) else kind(value)
