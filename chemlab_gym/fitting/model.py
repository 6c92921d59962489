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


class Header(NamedTuple):
    """The names by which a column can be chosen."""

    shown: str  # `own`, or `full` if another column has the same
    full: str
    run: str  # what stands above it, or before a colon
    own: str

    @classmethod
    def of(cls, name: str) -> "Header":
        return cls(name, name, name.rpartition(": ")[0], name)


class Source(NamedTuple):
    """A column of y, with its column of x."""

    header: Header
    x_name: str = "x"
    x_column: int = 0
    clock: str = ""  # the first x, if it is written as a time
    table: str = ""  # its name, where there are several
    species: str = ""
    is_start: bool = False  # as A_0 is


class Readings(NamedTuple):
    """Measured points, and where they came from."""

    x: Floats
    y: Floats
    sd: Floats  # of y, or NaN
    lines: NDArray[np.int_]  # of the file, or places in the arrays from 1
    series: NDArray[np.int_]  # which of `sources` each reading is from
    sources: tuple[Source, ...]
    x_name: str
    y_name: str
    labels: Mapping[str, NDArray[np.str_]] = MappingProxyType({})  # what other columns say of each reading
    line_word: str = "line"
    skipped_lines: tuple[int, ...] = ()
    decimal: str | None = None  # the user's word on the decimal mark, for any further file
    weigh_equally: bool = False  # on the user's word
    notes: tuple[str, ...] = ()  # what was done to them
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, x: Floats, y: Floats, sd: Floats, lines: Any, series: Any, sources: tuple[Source, ...]) -> "Readings":
        x_name = ", ".join(dict.fromkeys(own.x_name for own in sources))
        y_name = ", ".join(dict.fromkeys(own.header.shown for own in sources if not own.is_start))
        return cls(x, y, sd, lines, series, sources, x_name, y_name)

    @property
    def clock(self) -> str:
        return self.sources[0].clock

    @property
    def weights(self) -> Floats:
        """What makes the residuals alike in size. A typical reading has 1, as has any with no standard deviation."""
        known = self.sd[self.sd > 0]
        return np.nan_to_num(np.median(known) / self.sd, nan=1) if len(known) else np.ones(len(self.sd))

    def place(self, index: int) -> str:
        table = self.sources[self.series[index]].table
        return f"{self.line_word} {self.lines[index]}" + (f" of {shown(table)}" if table else "")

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
        each = {name: getattr(self, name)[kept] for name in ("x", "y", "sd", "lines", "series")}
        rest = self._replace(**each, labels={header: own[kept] for header, own in self.labels.items()})
        return rest.noting(f"Left out, {reason}: {counted(int(np.sum(~kept)), 'reading')}.") if reason else rest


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
    sweeps: bool = False  # x runs one way, so a run ends where it begins again
    weighs: bool = True  # by standard deviations
    # For a kind that takes a series for each species: from its options, each species with any columns named for it.
    species_in: Callable[..., Mapping[str, Sequence[str]]] | None = None


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def rounded(values: Floats, figures: int = 2) -> Floats:
    """Settings that a person would choose."""
    return np.array(sorted({float(f"{value:.{figures}g}") for value in values.tolist()}))
