"""Calls a family's function as plain Python, and checks what it takes, raises and returns."""

import inspect
import math
import sys
from numbers import Real
from traceback import walk_tb
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.packing import packer, record_of
from chemlab_gym.declaration.source import Place, Role, mistake, no_such_field, roles, steps
from chemlab_gym.errors import FamilyError, shown


class Call:
    """One call of the function in a role, with its `result`."""

    def __init__(self, family: Family, name: str, role: Role, *arguments: Any) -> None:
        self._family, self._name, self._role, self._arguments = family, name, role, arguments
        try:
            with np.errstate(all="ignore"):
                self.result, again = (_as_compiled(role.function(*arguments)) for _ in range(2))
        except Exception as error:
            raise self._raised(error) from None
        if not isinstance(self.result, Real | tuple | np.bool_):
            return  # of the wrong kind, which is the thing to report
        if self.result != again and repr(self.result) != repr(again):
            raise self.wrong("but something else when called again; use only the arguments and constants")

    def number(self, infinite: bool = False) -> float:
        if isinstance(self.result, complex):  # a fractional power of a negative number
            raise self.wrong(self._make_it_hold())
        if not isinstance(self.result, Real):
            raise self.wrong("but must return one number" + (", on every path" if self.result is None else ""))
        if math.isnan(self.result) or not (infinite or math.isfinite(self.result)):
            raise self.wrong(self._make_it_hold())
        return float(self.result)

    def numbers(self, infinite: bool = False) -> tuple[float, ...]:
        if not (isinstance(self.result, tuple) and all(isinstance(item, Real) for item in self.result)):
            raise self.wrong("but must return a tuple of numbers, as in (x,)")
        return self._finite(self.result, infinite)

    def _finite(self, numbers: tuple[Any, ...], infinite: bool) -> tuple[float, ...]:
        if any(math.isnan(item) or not (infinite or math.isfinite(item)) for item in numbers):
            raise self.wrong(self._make_it_hold())
        return tuple(map(float, numbers))

    def truth(self) -> bool:
        if not isinstance(self.result, bool | np.bool_):
            raise self.wrong("but must return True or False")
        return bool(self.result)

    def record(self, fields: Fields, infinite: bool = False) -> Any:
        """The record as the engine would pass it on to another function."""
        return record_of(fields, self.columns(fields, infinite))

    def columns(self, fields: Fields, infinite: bool = False) -> tuple[float, ...]:
        result, names = self.result, tuple(fields.declared)
        if not isinstance(result, tuple) or len(result) != len(names) or getattr(result, "_fields", names) != names:
            raise self.wrong(f"but must return {fields.record.__name__}({', '.join(names)})")
        for (name, field), item in zip(fields.declared.items(), result, strict=True):
            if isinstance(field, Subset):
                self._check_members(name, field, item)
            elif not isinstance(item, Real):
                raise self.wrong("but every field must be a number; for a Choice, the position of its option")
        try:
            columns = packer(fields)(result)
        except ValueError as error:
            raise self.wrong(f"but {error}") from None
        return self._finite(columns, infinite)

    def _check_members(self, name: str, subset: Subset, item: object) -> None:
        rule, rows = "a tuple with a constant, or 0, for each candidate", item
        if len(subset.constants) == 1:
            rows = (item,)
        else:
            rule = f"({', '.join(subset.constants)}), each {rule}"
        lengths = [len(row) if isinstance(row, tuple) else 0 for row in rows] if isinstance(rows, tuple) else []
        if lengths != [len(subset.candidates)] * len(subset.constants):
            raise self.wrong(f"but {name} must be {rule}")

    def wrong(self, problem: str) -> FamilyError:
        """The error for a result that will not do, at the line that returned it."""
        problem = f"{self._name} returns {_brief(self.result)}, {problem}. {self._inputs()}"
        return mistake(self._family, self._returned_at(), problem)

    def _make_it_hold(self) -> str:
        if "answer" in self._role.parameters:
            return (
                "but must score every valid answer: use chemlab_gym.scoring.log_error for a ratio, or declare the "
                "answer's quantity with domain='positive'"
            )
        return "but must hold across the declared ranges: narrow those, or handle this case with an if"

    def _inputs(self) -> str:
        pairs = zip(self._role.parameters, self._arguments, strict=True)
        return "It was given " + ", ".join(f"{name}={_brief(value)}" for name, value in pairs)

    def _raised(self, error: Exception) -> FamilyError:
        own = {step.place.code for step in steps(self._family)}
        places = [Place(frame.f_code, line) for frame, line in walk_tb(error.__traceback__) if frame.f_code in own]
        if isinstance(error, AttributeError) and hasattr(error.obj, "_fields"):
            problem = no_such_field(type(error.obj), error.name or "") + self._order(error.name)
        elif isinstance(error, ArithmeticError | ValueError | IndexError):
            problem = f"{self._name} raises {error!r}, {self._make_it_hold()}. {self._inputs()}"
        else:
            problem = f"{type(error).__name__}: {error}"
        return mistake(self._family, places[-1] if places else None, problem)

    def _order(self, field: str | None) -> str:
        """Where another argument has the field, the parameters may be in the wrong order."""
        for name, value in zip(self._role.parameters, self._arguments, strict=True):
            if field in getattr(value, "_fields", ()):
                return (
                    f" ({field} is in {name}, and {self._name} takes {', '.join(self._role.parameters)} in that order)"
                )
        return ""

    def _returned_at(self) -> Place:
        code = self._role.function.__code__
        lines, previous = [code.co_firstlineno], sys.getprofile()

        def watch(frame: FrameType, event: str, result: object) -> None:
            if event == "return" and frame.f_code is code:
                lines.append(frame.f_lineno)

        sys.setprofile(watch)
        try:
            with np.errstate(all="ignore"):
                self._role.function(*self._arguments)
        finally:
            sys.setprofile(previous)
        return Place(code, lines[-1])


def checked_roles(family: Family) -> dict[str, Role]:
    """The roles, once each is known to be a function that takes its arguments."""
    declared = roles(family)
    for name, (function, parameters) in declared.items():
        wanted = f"({', '.join(parameters)})"
        if not isinstance(function, FunctionType):
            problem = f"{name} is {shown(function)}, but must be a function of {wanted}, written with def or lambda"
            raise mistake(family, None, problem)
        try:
            inspect.signature(function).bind(*parameters)
        except TypeError:
            problem = f"{name} must take {len(parameters)} arguments, {wanted}"
            raise mistake(family, Place.of(function), problem) from None
    return declared


def _as_compiled(result: Any) -> Any:
    return tuple(result.tolist()) if isinstance(result, np.ndarray) and result.ndim == 1 else result


def _brief(value: Any) -> str:
    if hasattr(value, "_fields"):
        fields = ", ".join(f"{name}={_brief(item)}" for name, item in zip(value._fields, value, strict=True))
        return f"{type(value).__name__}({fields})"
    return f"{value:.6g}" if isinstance(value, float) else shown(value)
