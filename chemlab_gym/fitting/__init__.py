"""Fits measured data with the laboratories' forward models, in the data's units and with no prior."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.fitting.arrays import readings_of
from chemlab_gym.fitting.curves import ARRHENIUS, ENZYME
from chemlab_gym.fitting.kinetics import KINETICS
from chemlab_gym.fitting.model import Readings, Values
from chemlab_gym.fitting.network import NETWORK
from chemlab_gym.fitting.preparing import is_ordinary, prepared
from chemlab_gym.fitting.reading.choosing import readings_from
from chemlab_gym.fitting.reading.columns import Choice
from chemlab_gym.fitting.reading.files import File
from chemlab_gym.fitting.reading.species import Species
from chemlab_gym.fitting.result import Estimate, Fit
from chemlab_gym.fitting.spectra import UVVIS
from chemlab_gym.fitting.titration import TITRATION

__all__ = ["KINDS", "Estimate", "Fit", "fit", "fit_file"]

KINDS = {
    "kinetics": KINETICS,
    "arrhenius": ARRHENIUS,
    "enzyme": ENZYME,
    "titration": TITRATION,
    "uvvis": UVVIS,
    "network": NETWORK,
}


def fit(
    kind: str,
    x: ArrayLike,
    y: ArrayLike | Mapping[str, ArrayLike],
    *,
    sd: ArrayLike | Mapping[str, ArrayLike] | None = None,
    fix: Values | None = None,
    free: Collection[str] = (),
    **options: Any,
) -> Fit:
    """Fit two arrays. `fix` holds parameters at values, and `free` releases those that are held by default.

    `sd` has the standard deviations of y. The options are those of `chemlab fit`, such as `x_min`, `order` and
    `reactions`. For a network, y and sd are dicts or DataFrames with a column for each species.
    """
    species = _species(kind, options)
    if sd is not None and not KINDS[kind].weighs:
        raise ChemLabError(f"a {kind} has weights of its own, and takes no sd")
    return _fit(kind, readings_of(x, y, sd, species), fix or {}, _several(free), **options)


def fit_file(
    kind: str,
    path: File | Sequence[File],
    *,
    x: str | int | Sequence[str | int] | None = None,
    y: str | int | Sequence[str | int] | None = None,
    where: Mapping[str, object] | None = None,
    pool: bool = False,
    decimal: str | None = None,
    sheet: str | Sequence[str] | None = None,
    table: int | Sequence[int] | None = None,
    fix: Values | None = None,
    free: Collection[str] = (),
    **options: Any,
) -> Fit:
    """Fit columns of text files or workbooks, in the rows that match `where`. Give a list for a repeated option."""
    species, paths = _species(kind, options), _several(path)
    if not paths or len(set(map(str, paths))) < len(paths):
        raise ChemLabError("give one file or more, each once")
    rows = {column: [*map(str, _several(labels))] for column, labels in (where or {}).items()}
    choice = Choice(
        KINDS[kind], _several(x), _several(y), pool, species, decimal, rows, _several(sheet), _several(table)
    )
    return _fit(kind, readings_from(paths, choice), fix or {}, _several(free), **options)


def _species(name: str, options: Mapping[str, Any]) -> Species:
    """Checks the kind and its options first."""
    refuse_unknown("kind of fit", [name], KINDS)
    kind = KINDS[name]
    for option in options.keys() - {"x_min", "x_max", "weights", *(option.name for option in kind.options)}:
        raise ChemLabError(f"{name} has no option {shown(option)}")
    return kind.species_in(**options) if kind.species_in else {}


def _fit(name: str, readings: Readings, fix: Values, free: list[str], /, **options: Any) -> Fit:
    for own, value in fix.items():
        if not is_ordinary(value):
            raise ChemLabError(f"{shown(own)} must be fixed at an ordinary number, not {shown(value)}")
        if own in free:
            raise ChemLabError(f"{own} cannot be both fixed and free")
    readings = prepared(readings, options.pop("x_min", None), options.pop("x_max", None), options.pop("weights", None))
    result: Fit = KINDS[name].fit(readings, fix, free, **options)
    return replace(result, kind=name, warnings=(*result.warnings, *readings.warnings))


def _several(given: Any) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return list(given)
    return [] if given is None else [given]
