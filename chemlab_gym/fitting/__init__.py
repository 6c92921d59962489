"""Fits measured data with the families' own forward models, in the data's units and with no prior."""

from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from chemlab_gym.errors import ChemLabError, refuse_unknown
from chemlab_gym.fitting.columns import readings_in
from chemlab_gym.fitting.curves import ARRHENIUS, ENZYME, KINETICS
from chemlab_gym.fitting.estimation import estimate
from chemlab_gym.fitting.model import Kind, Readings, Values, numbers
from chemlab_gym.fitting.result import Estimate, Fit
from chemlab_gym.fitting.spectra import UVVIS
from chemlab_gym.fitting.tables import read_table
from chemlab_gym.fitting.titration import TITRATION

__all__ = ["KINDS", "Estimate", "Fit", "fit", "fit_file"]

KINDS = {"kinetics": KINETICS, "arrhenius": ARRHENIUS, "enzyme": ENZYME, "titration": TITRATION, "uvvis": UVVIS}


def fit(
    kind: str, x: ArrayLike, y: ArrayLike, *, fix: Values | None = None, free: Collection[str] = (), **options: Any
) -> Fit:
    """Fit two arrays. `fix` holds parameters at values, and `free` releases those that are held by default.

    The options are those of `chemlab fit`: `temperature_unit`, `protons`, `spectra`, `dye` and `path_cm`.
    """
    x_name, y_name = _name(x, "x"), _name(y, "y")
    readings = Readings(numbers(x_name, x), numbers(y_name, y), x_name, y_name)
    if len(readings.x) != len(readings.y):
        raise ChemLabError(f"x has {len(readings.x)} values, but y has {len(readings.y)}")
    return estimate(kind, _kind(kind), readings, fix or {}, _names(free), options)


def fit_file(
    kind: str,
    path: str | PathLike[str],
    *,
    x: str | int | None = None,
    y: str | int | None = None,
    where: Mapping[str, object] | None = None,
    pool: bool = False,
    decimal: str | None = None,
    fix: Values | None = None,
    free: Collection[str] = (),
    **options: Any,
) -> Fit:
    """Fit two columns of a text file, by default its first two of numbers, in the rows that match `where`."""
    declared, table = _kind(kind), read_table(path, decimal=decimal)
    for column, label in (where or {}).items():
        table = table.where(column, str(label))
    readings = readings_in(table, declared, x, y, pool)._replace(decimal=decimal)
    return estimate(kind, declared, readings, fix or {}, _names(free), options)


def _kind(name: str) -> Kind:
    refuse_unknown("kind of fit", [name], KINDS)
    return KINDS[name]


def _name(values: object, default: str) -> str:
    """A pandas column brings its header."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) else default


def _names(free: Collection[str]) -> Collection[str]:
    return [free] if isinstance(free, str) else free
