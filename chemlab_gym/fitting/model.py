"""How a kind of fit is declared. The solver, the checks, the plot and the command line all derive from this."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError, shown

Floats = NDArray[np.float64]
Values = Mapping[str, float]
Trials = Mapping[str, Any]  # each value is a number, or a column with one for each of many trials
_NONE: Any = np.empty(0, int)


class Readings(NamedTuple):
    """Measured points, and where they came from."""

    x: Floats
    y: Floats
    x_name: str = "x"
    y_name: str = "y"
    lines: NDArray[np.int_] = _NONE  # of the file, or places in the arrays from 1
    line_word: str = "line"
    skipped_lines: tuple[int, ...] = ()
    remarks: Mapping[int, str] = MappingProxyType({})  # lines with words in place of numbers
    unused: tuple[str, ...] = ()  # the other columns of numbers
    clock: str = ""  # the first x, if it is written as a time
    decimal: str | None = None  # the user's word on the decimal mark, for any further file
    series: NDArray[np.int_] = _NONE  # which of `sources` each reading is from
    sources: tuple[tuple[int, tuple[str, ...]], ...] = ()  # the place of a column of x, and the names of one of y
    groups: NDArray[np.str_] = _NONE  # the labels of each reading's row
    notes: tuple[str, ...] = ()  # what was done to them

    def place(self, index: int) -> str:
        return f"{self.line_word} {self.lines[index]}"

    def refuse(self, wrong: NDArray[np.bool_], values: Floats, name: str, problem: str) -> None:
        """Name the first reading at fault, if any is."""
        if wrong.any():
            first = int(wrong.argmax())
            raise ChemLabError(f"{self.place(first)}: {shown(name)} is {values[first]:g}; {problem}")

    def noting(self, *notes: str) -> "Readings":
        return self._replace(notes=(*self.notes, *notes))

    def only(self, kept: NDArray[np.bool_], reason: str = "") -> "Readings":
        if kept.all():
            return self
        each = {name: own[kept] for name in ("x", "y", "lines", "series", "groups") if len(own := getattr(self, name))}
        count = int(np.sum(~kept))
        notes = [f"Left out, {reason}: {count:,} reading{'s' * (count > 1)}."] if reason else []
        return self._replace(**each).noting(*notes)


class Parameter(NamedTuple):
    meaning: str  # with its unit, in terms of the file's
    # Where to search. If any parameters have no bounds, the curve must be a sum of terms in proportion to those.
    bounds: tuple[float, float] | None = None
    positive: bool = False
    scale: float | None = None  # it is determined if its error is small beside this; by default, beside itself
    negligible: float = 0.0  # nearer 0 than this, the curve no longer depends on it
    if_negative: str = ""  # the cause to name, where a clearly negative estimate is an error
    reported: bool = True
    tolerance: tuple[float, float] = (0.05, 0.0)  # a misfit matters if it could move it by this share and this amount


class Derived(NamedTuple):
    meaning: str
    parameter: str
    factor: float


class Model(NamedTuple):
    """A curve to fit to one set of readings."""

    equation: str
    parameters: Mapping[str, Parameter]
    curve: Callable[[Floats, Trials], Floats]
    starts: Sequence[Values] = ({},)  # guesses at the parameters that have bounds; the best are refined
    held: Values = MappingProxyType({})  # parameters that are fixed unless the user frees them
    # How far each (x, y) lies from the curve, in the unit of y, where that is not simply y - curve(x).
    distance: Callable[[Floats, Floats, Trials], Floats] | None = None
    wild: float = 0.0  # if given, a reading that misses by much more has little pull (Cauchy's loss)
    remedy: str = ""  # of a rival: what to do if it fits better, with its estimates in braces


class Problem(NamedTuple):
    """A model and its readings, and all that is needed to judge the fit."""

    model: Model
    readings: Readings
    focus: tuple[str, ...]  # the parameters that matter most
    candidates: Floats  # where the next measurement could be taken
    advice: str  # what to try if the model does not fit
    rivals: Sequence[Model] = ()  # each extends the model; if one fits far better, that is a misfit
    derived: Mapping[str, Derived] = MappingProxyType({})
    log_y: bool = False  # the curve gives ln y
    warnings: tuple[str, ...] = ()
    undetermined: tuple[str, ...] = ()  # whatever their errors say
    least_shifts: Values = MappingProxyType({})  # how far any misfit could move these
    details: Mapping[str, Any] = MappingProxyType({})  # for the JSON


class Option(NamedTuple):
    name: str
    help: str
    metavar: str
    parse: Callable[[str], Any] = str
    repeatable: bool = False


class Kind(NamedTuple):
    x: str  # what each column holds
    y: str
    x_words: str  # words that mark a header as x, and as y
    y_words: str
    fit: Callable[..., Any]  # (readings, the values that the user fixed, the names freed, **options) -> Fit
    options: tuple[Option, ...] = ()
    many_series: bool = False  # it takes every column and every group of rows


def rounded(values: Floats, figures: int = 2) -> Floats:
    """Settings that a person would choose."""
    return np.array(sorted({float(f"{value:.{figures}g}") for value in values.tolist()}))
