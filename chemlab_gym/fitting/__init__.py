"""Fits measured data with the laboratories' forward models, in the data's units and with no prior."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.fitting.arrays import readings_of
from chemlab_gym.fitting.curves import ARRHENIUS, ENZYME
from chemlab_gym.fitting.kinetics import KINETICS
from chemlab_gym.fitting.model import Kind, Readings, Values
from chemlab_gym.fitting.network import NETWORK
from chemlab_gym.fitting.preparing import is_ordinary, prepared
from chemlab_gym.fitting.reading.columns import readings_in
from chemlab_gym.fitting.reading.files import read_rows
from chemlab_gym.fitting.reading.tables import table_of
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
    fix: Values | None = None,
    free: Collection[str] = (),
    **options: Any,
) -> Fit:
    """Fit two arrays. `fix` holds parameters at values, and `free` releases those that are held by default.

    The options are those of `chemlab fit`, such as `x_min`, `order` and `reactions`. For a network, y is a dict or
    DataFrame with the readings of each species.
    """
    return _fit(kind, readings_of(x, y, _kind(kind).many_series), fix or {}, _several(free), **options)


def fit_file(
    kind: str,
    path: str | PathLike[str],
    *,
    x: str | int | Sequence[str | int] | None = None,
    y: str | int | Sequence[str | int] | None = None,
    where: Mapping[str, object] | None = None,
    pool: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    fix: Values | None = None,
    free: Collection[str] = (),
    **options: Any,
) -> Fit:
    """Fit columns of a text file or workbook, by default its first two of numbers, in the rows that match `where`."""
    declared, table = _kind(kind), table_of(read_rows(path, sheet), decimal)
    for column, label in (where or {}).items():
        table = table.where(column, str(label))
    readings = readings_in(table, declared, _several(x), _several(y), pool)._replace(decimal=decimal)
    return _fit(kind, readings, fix or {}, _several(free), **options)


def _fit(
    name: str, readings: Readings, fix: Values, free: list[str], /, x_min: Any = None, x_max: Any = None, **options: Any
) -> Fit:
    for option in options.keys() - {option.name for option in KINDS[name].options}:
        raise ChemLabError(f"{name} has no option {shown(option)}")
    for own, value in fix.items():
        if not is_ordinary(value):
            raise ChemLabError(f"{shown(own)} must be fixed at an ordinary number, not {shown(value)}")
        if own in free:
            raise ChemLabError(f"{own} cannot be both fixed and free")
    readings, warnings = prepared(readings, x_min, x_max)
    result: Fit = KINDS[name].fit(readings, fix, free, **options)
    return replace(result, kind=name, warnings=(*result.warnings, *warnings))


def _kind(name: str) -> Kind:
    refuse_unknown("kind of fit", [name], KINDS)
    return KINDS[name]


def _several(given: Any) -> list[Any]:
    return (
        []
        if given is None
        else list(given)
        if isinstance(given, Collection) and not isinstance(given, str)
        else [given]
    )
