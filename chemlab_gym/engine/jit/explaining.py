"""Turns Numba's account of code that it cannot compile into the line at fault and what to write instead."""

import os
import re
from types import ModuleType

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.source import Place, Step, mistake, no_such_field, steps

_LOCATION = re.compile(r'File "(.+)", line (\d+)|(?: at|Raised from) ((?:(?! at ).)+) \((\d+)\)')
_NO_FIELD = re.compile(r"Unknown attribute '(\w+)' of type (\w+)\(")
_ALLOCATION = re.compile("NRT required|Only accept returning of array")
_NOT_A_REASON = re.compile(
    r"No implementation of function Function\(<(function|intrinsic)|Failed in|There are|- Of which|Overload|"
    r"With argument|Intrinsic in|Rejected as|>>>|\w+Error: Failed in|$"
)
_USE_TUPLES = "use plain variables or a tuple, as in (a, b), and a for loop"
_BY_OPERATION = {
    "CALL_FUNCTION_EX": "unpacking with * cannot be compiled here; pass each field by its name",
    "BUILD_LIST": f"a list cannot be compiled; {_USE_TUPLES}",
    "BUILD_SET": f"a set cannot be compiled; {_USE_TUPLES}",
    "BUILD_MAP": f"a dict cannot be compiled; {_USE_TUPLES}",
    "BUILD_CONST_KEY_MAP": f"a dict cannot be compiled; {_USE_TUPLES}",
    "YIELD_VALUE": "a generator cannot be compiled; write a for loop",
    "IMPORT_NAME": "an import cannot be compiled; move it to the top of the file",
    "CHECK_EXC_MATCH": "try and except cannot be compiled; test the values with an if",
    "FORMAT_VALUE": "formatted text cannot be compiled; remove it",
}


def raise_in_users_terms(family: Family, error: Exception) -> None:
    """Raise `FamilyError` if this is an error of Numba's that points into a function that the user wrote."""
    if not type(error).__module__.startswith("numba."):
        return
    text, own = re.sub(r"\x1b\[[0-9;]*m", "", str(error)), list(steps(family))
    for match in _LOCATION.finditer(text):  # the innermost comes first
        path, line = os.path.abspath(match[1] or match[3]), int(match[2] or match[4])
        if on_line := [step for step in own if _is_at(step.place, path, line)]:
            raise mistake(family, on_line[0].place, _problem(family, text, on_line)) from None


def _is_at(place: Place, path: str, line: int) -> bool:
    return place.line == line and os.path.abspath(place.code.co_filename) == path


def _problem(family: Family, text: str, on_line: list[Step]) -> str:
    apparatus = family.apparatus
    records = [family.Given, family.Hidden, family.Answer, family.draws.record, apparatus.state.record]
    records += [apparatus.visible.record, *(operation.Setting for operation in apparatus.operations.values())]
    if missing := _NO_FIELD.search(text):
        for record in records:
            if record.__name__ == missing[2]:
                return no_such_field(record, missing[1])
    for step in on_line:
        if advice := _advice(step):
            return advice
    usage = "".join({f" ({step.value.USAGE})" for step in on_line if hasattr(type(step.value), "in_kernels")})
    return _unsupported(text, on_line) + usage


def _unsupported(text: str, on_line: list[Step]) -> str:
    for operation, advice in _BY_OPERATION.items():
        if any(step.operation == operation for step in on_line):
            return advice
    if _ALLOCATION.search(text):
        return (
            "this needs a new array, list or dict, which compiled code cannot make; fill an array of np.zeros in a for "
            "loop (a constant array, made outside the function, may be indexed)"
        )
    reason = next((line for line in map(str.strip, text.splitlines()) if not _NOT_A_REASON.match(line)), "")
    reason = re.sub(r"^\w+Error: | found for signature:$| from '.*'(?=>)", "", reason)
    return f"this cannot be compiled (Numba: {reason}); keep to arithmetic, math, tuples, if, for and your own helpers"


def _advice(step: Step) -> str | None:
    value = step.value
    special = isinstance(value, np.ufunc) and not hasattr(np, value.__name__)  # SciPy's do not name their module
    if special or step.origin.partition(".")[0] in ("scipy", "statistics"):
        return f"{step.name} cannot be compiled; write the formula with math, or tabulate it in a constant array"
    if isinstance(value, list | dict | set):
        return f"{step.name} is a {type(value).__name__}, which cannot be compiled; make it a tuple or a NamedTuple"
    if isinstance(value, type) and hasattr(value, "in_kernels"):
        return f"a {value.__name__} cannot be made in compiled code; make it once, outside the function"
    if hasattr(type(value), "in_kernels"):
        return None
    if hasattr(value, "__dict__") and not (callable(value) or isinstance(value, ModuleType | tuple)):
        return f"{step.name} is a {type(value).__name__}, which cannot be compiled; keep its numbers in a NamedTuple"
    return None
