"""Readings from the arrays of NumPy and pandas, and from lists."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Floats, Readings


def readings_of(x: Any, y: Any, many_series: bool) -> Readings:
    """With `many_series`, y is a dict or DataFrame of named columns, in which NaN marks a gap."""
    if many_series and not (isinstance(y, Mapping) or hasattr(y, "columns")):
        raise ChemLabError("y must be a dict or DataFrame, with the readings of each species under its name")
    columns = {str(name): y[name] for name in y} if many_series else {_name(y, "y"): y}
    x_name, times = _name(x, "x"), _seconds(x)
    across, rows = numbers(x_name, x if times is None else times), []
    for name, column in columns.items():
        if len(up := numbers(name, column)) != len(across):
            raise ChemLabError(f"x has {len(across)} values, but {name if many_series else 'y'} has {len(up)}")
        rows.append(up)
    series, places = np.indices((len(rows), len(across))).reshape(2, -1)
    sources = tuple((0, (name,)) for name in columns)
    readings = Readings(across[places], np.ravel(rows), x_name, ", ".join(columns), places + 1, "reading")
    readings = readings._replace(series=series, sources=sources, groups=np.full(len(places), ""))
    masked = np.ravel([_mask(x, len(across)) | _mask(column, len(across)) for column in columns.values()]).astype(bool)
    readings = readings.only(~masked, "since they are masked")
    readings = readings.only(~np.isnan(readings.y)) if many_series else readings
    return readings if times is None else readings.noting("Times are in seconds.")


def numbers(name: str, values: Any) -> Floats:
    """NaN where masked."""
    try:
        if (values := np.asanyarray(values)).dtype.kind in "mMc":
            raise TypeError
        array: Floats = np.ma.filled(values.astype(float), np.nan)
    except (TypeError, ValueError):
        raise ChemLabError(f"{shown(name)} must hold numbers") from None
    if array.ndim != 1:
        raise ChemLabError(f"{shown(name)} must be one row of numbers, but its shape is {array.shape}")
    return np.asarray(array)


def _mask(values: Any, size: int) -> Any:
    return np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else np.zeros(size, bool)


def _seconds(values: Any) -> Any:
    """Durations as seconds, and dates as seconds since the earliest; None for anything else."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and array.size and isinstance(array.flat[0], date | timedelta):
            zero = min(array.tolist()) if isinstance(array.flat[0], date) else timedelta()
            return np.array([(own - zero).total_seconds() for own in array.tolist()])
        if array.dtype.kind == "M":
            array = array - np.nanmin(array)
        return array / np.timedelta64(1, "s") if array.dtype.kind == "m" else None
    except (AttributeError, TypeError, ValueError):
        return None


def _name(values: object, default: str) -> str:
    """A pandas column brings its header."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) else default
