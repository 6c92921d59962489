"""Readings from the arrays of NumPy and pandas, and from lists."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.fitting.model import Floats, Header, Readings, Source
from chemlab_gym.fitting.reading.cells import LIMIT
from chemlab_gym.fitting.reading.conditions import DRIFT
from chemlab_gym.fitting.reading.names import listed, role_of
from chemlab_gym.fitting.reading.species import Species, none_named, paired


def readings_of(x: Any, y: Any, sd: Any, species: Species) -> Readings:
    """With `species`, y and sd are dicts or DataFrames of named columns, in which NaN marks a gap."""
    if species and not all(hasattr(own, "keys") for own in (y, {} if sd is None else sd)):
        raise ChemLabError("y, and any sd, must be a dict or DataFrame, with each species under its name")
    columns = [(str(name), column) for name, column in y.items()] if species else [(_name(y, "y"), y)]
    names, x_name, times = [name for name, _ in columns], _name(x, "x"), _seconds(x)
    errors = {} if sd is None else {str(name): own for name, own in sd.items()} if species else {names[0]: sd}
    refuse_unknown("column in sd", errors, names)
    if not (found := paired([*map(Header.of, names)], species) if species else {0: ("", False)}):
        raise none_named(names, species)
    across, rows, sources = numbers(x_name, x if times is None else times), [], []
    for i in sorted(found):
        name, up = names[i], numbers(*columns[i])
        error = numbers("sd", errors.get(name, up * np.nan))
        for header, values in ((name if species else "y", up), ("sd", error)):
            if len(values) != len(across):
                raise ChemLabError(f"x has {len(across)} values, but {header} has {len(values)}")
        rows.append((up, error, _mask(x, len(up)) | _mask(columns[i][1], len(up))))
        sources.append(Source(Header.of(name), x_name, 0, "", "", *found[i]))
    up, error, masked = (np.concatenate(own) for own in zip(*rows, strict=True))
    series, places = np.indices((len(rows), len(across))).reshape(2, -1)
    readings = Readings.of(across[places], up, error, places + 1, series, tuple(sources))._replace(line_word="reading")
    readings = readings.only(~masked, "as masked or beyond a limit")
    if others := [name for i, name in enumerate(names) if i not in found]:
        for name in (name for name in others if role_of(name, "", "") == "temperature"):
            if np.nanmax(degrees := numbers(name, dict(columns)[name])) - np.nanmin(degrees) > DRIFT:
                raise ChemLabError(f"the readings differ in {shown(name)}; fit those at one temperature at a time")
        readings = readings.noting(f"Not fitted, as no species has the name: {listed(others)}.")
    readings = readings.only(~np.isnan(readings.y)) if species else readings
    return readings if times is None else readings.noting("Times are in seconds.")


def numbers(name: str, values: Any) -> Floats:
    """NaN where masked, or beyond a limit as "<0.01" is."""
    try:
        if (values := np.asanyarray(values)).dtype.kind in "mMc":
            raise TypeError
        if values.dtype.kind in "OU" and values.ndim == 1:
            values = np.where(_mask(values, len(values)), "nan", values)
        array: Floats = np.ma.filled(values.astype(float), np.nan)
    except (TypeError, ValueError):
        raise ChemLabError(f"{shown(name)} must hold numbers") from None
    if array.ndim != 1:
        raise ChemLabError(f"{shown(name)} must be one row of numbers, but its shape is {array.shape}")
    return np.asarray(array)


def _mask(values: Any, size: int) -> Any:
    if np.asarray(values).dtype.kind in "OU":
        return np.array([LIMIT.fullmatch(str(own).strip()) is not None for own in values], bool)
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
