"""A family's own functions and their helpers: what they refer to, and how to point at one of their lines."""

import dis
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Cost, Operation, Series
from chemlab_gym.declaration.parts import Bell, Leverage, Part, Score
from chemlab_gym.declaration.rubric import same_as_hidden
from chemlab_gym.errors import FamilyError

_LIBRARIES = {"chemlab_gym", "numba", "numpy", "scipy", *sys.stdlib_module_names}
_RANDOM = ("random.", "_random.", "secrets.", "uuid.", "numpy.random.")
_OUTSIDE = ("time", "datetime", "os", "posix", "nt")


class Role(NamedTuple):
    """A function that the declaration names."""

    function: Callable[..., Any]
    parameters: tuple[str, ...]


def roles(family: Family) -> dict[str, Role]:
    """Each declared function, under the name of its place in the declaration."""
    problem, graded = ("hidden", "given", "setting"), ("answer", "hidden", "given")
    compared = "answer", "right", "given"
    found: dict[str, tuple[Any, tuple[str, ...]]] = {}
    for operation in family.operations or family.apparatus.operations.values():
        found |= {place(family, operation, name): role for name, role in _of_operation(family, operation).items()}
    if not (family.recipe and family.solve is same_as_hidden):
        found["solve"] = family.solve, ("hidden", "given", "follow_up")
    for name, part in family.all_parts.items():
        parameters = compared if isinstance(part, Bell) and part.of_solution else graded
        found |= {f"{name}.{role}": (function, parameters) for role, function in _of_part(part).items()}
    if family.bench:
        found["bench.start"] = family.bench.start, ("hidden", "given")
    if family.admits:
        found["admits"] = family.admits.holds, ("hidden", "given")
    if family.prior:
        found["prior.to_hidden"] = family.prior.to_hidden, ("draws", "given")
    if family.notes:
        found["notes"] = family.notes, ("given", "setting", "reading")
    for column, curve in family.table.columns.items() if family.table else ():
        found[f"table.{column}"] = curve, ("given", "node")
    if isinstance(design := family.design, Leverage):
        if design.sensitivity:
            found["design.sensitivity"] = design.sensitivity, problem
        if design.candidate:
            found["design.candidate"] = design.candidate, ("hidden", "given", "number")
    return {name: Role(plain(function), parameters) for name, (function, parameters) in found.items()}


def place(family: Family, operation: Operation, name: str) -> str:
    return f"{operation.name}.{name}" if family.operations else name


def _of_part(part: Part | Leverage | None) -> dict[str, Any]:
    """The last word of a role says what its function gives."""
    if isinstance(part, Bell) and isinstance(part.error, Mapping):
        found = {f"{name}.error": error for name, error in part.error.items()}
        return found | {"overall.error": part.overall} if part.overall else found
    if isinstance(part, Score) and part.shaped:
        return {"score": part.score, "shaped.score": part.shaped}
    return {part._fields[1]: part[1]} if isinstance(part, Part) else {}


def _of_operation(family: Family, operation: Operation) -> dict[str, tuple[Any, tuple[str, ...]]]:
    on_bench = ("hidden", "given", "bench", "setting") if family.bench else ("hidden", "given", "setting")
    found: dict[str, tuple[Any, tuple[str, ...]]] = {}
    if operation.reading and operation.noise:
        found["reading.model"] = operation.reading.model, on_bench
        if isinstance(series := operation.reading.channels, Series) and series.place:
            found["reading.place"] = series.place, ("setting", "point")
        found["noise.sd"] = operation.noise.sd, ("hidden", "given", "setting", "mean")
        found["noise.sample"] = operation.noise.sample, ("mean", "sd", "normal", "uniform")
        found["noise.log_likelihood"] = operation.noise.log_likelihood, ("reading", "mean", "sd")
    if operation.effect and family.bench:
        found["effect"] = operation.effect, on_bench
    if isinstance(operation.cost, Cost):
        found["cost"] = operation.cost.amount, ("given", "setting")
    if operation.needs:
        found["needs"] = operation.needs.holds, ("given", "bench", "setting")
    return found


def plain(function: Any) -> Any:
    """The Python function, where its author has put `numba.njit` on it."""
    return getattr(function, "py_func", function)


class Place(NamedTuple):
    code: CodeType
    line: int

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Place":
        return cls(function.__code__, function.__code__.co_firstlineno)

    def __str__(self) -> str:
        path, name = Path(self.code.co_filename), self.code.co_name
        where = f" of {path.name}" if path.is_file() else ""  # a notebook's cell has no name worth showing
        text = linecache.getline(self.code.co_filename, self.line).strip()
        quoted = f" (`{text}`)" if text else ""
        return f"{'a lambda' if name == '<lambda>' else name}, line {self.line}{where}{quoted}"


def mistake(family: Family, place: Place | None, problem: str) -> FamilyError:
    return FamilyError(f"{family.name}: in {place}: {problem}" if place else f"{family.name}: {problem}")


def no_such_field(record: Any, name: str) -> str:
    guess = get_close_matches(name, record._fields, n=1)
    hint = f"did you mean {guess[0]}?" if guess else f"its fields are {', '.join(record._fields)}"
    return f"{record.__name__} has no field {name}; {hint}"


class Step(NamedTuple):
    """One instruction of a user's function. Where it loads an outer name, `name` is that, with its dots."""

    place: Place
    operation: str
    name: str = ""
    value: Any = None

    @property
    def origin(self) -> str:
        """The module that the value is, or comes from."""
        if isinstance(self.value, ModuleType):
            return self.value.__name__
        owner = getattr(self.value, "__self__", None)  # random.random is a method of a hidden generator
        if owner is not None and not isinstance(owner, ModuleType):
            return type(owner).__module__
        return getattr(self.value, "__module__", None) or type(self.value).__module__


def steps(family: Family) -> Iterator[Step]:
    """Every instruction of the functions that the user wrote, helpers included."""
    functions = [role.function for role in roles(family).values() if _is_users(role.function)]
    for function in functions:  # the list grows as helpers are found
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        outer = {name: cell.cell_contents for name, cell in cells}
        for step in _steps(function.__code__, function.__globals__, outer):
            if _is_users(step.value) and step.value not in functions:
                functions.append(step.value)
            yield step


def _is_users(value: object) -> bool:
    return isinstance(value, FunctionType) and (value.__module__ or "").partition(".")[0] not in _LIBRARIES


def _steps(code: CodeType, scope: dict[str, Any], outer: dict[str, Any]) -> Iterator[Step]:
    step = Step(Place(code, code.co_firstlineno), "")
    for instruction in dis.get_instructions(code):
        operation, argument = instruction.opname, instruction.argval
        place = Place(code, (instruction.positions and instruction.positions.lineno) or step.place.line)
        names = scope if operation == "LOAD_GLOBAL" else outer if operation == "LOAD_DEREF" else {}
        if operation in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(step.value, ModuleType):
            step = Step(place, operation, f"{step.name}.{argument}", plain(getattr(step.value, argument, None)))
            continue
        yield step  # one behind, so that a dotted name is whole
        known = bool(names) and argument in names
        step = Step(place, operation, argument, plain(names[argument])) if known else Step(place, operation)
        if isinstance(argument, CodeType):
            yield from _steps(argument, scope, outer)
    yield step


def refuse_impurity(family: Family) -> None:
    """Numba compiles random numbers without complaint, and a trial could miss a branch that draws them."""
    for step in steps(family):
        if f"{step.origin}.".startswith(_RANDOM):
            problem = (
                f"{step.name} draws random numbers, so a seed would not give the same task twice; the engine draws "
                "them for you: declare scatter in Noise, and what varies between tasks in Hidden or Given"
            )
        elif step.origin in _OUTSIDE:
            problem = f"{step.name} depends on the world outside the task; use only the arguments and constants"
        elif step.operation == "STORE_GLOBAL":
            problem = "it changes a global, but a family keeps no state; use only the arguments and constants"
        else:
            continue
        raise mistake(family, step.place, problem)
