"""The concentrations in a mixture, from its spectrum and those of its components."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from chemlab_gym.envs.uvvis import beer_lambert
from chemlab_gym.errors import ChemLabError, shown, unknown
from chemlab_gym.fitting.arrays import numbers
from chemlab_gym.fitting.estimation import curve_fitter
from chemlab_gym.fitting.model import Floats, Kind, Model, Option, Parameter, Problem, Readings, Trials, Values
from chemlab_gym.fitting.preparing import LARGEST, SIGNAL, as_absorbance
from chemlab_gym.fitting.reading.columns import Choice, pairs_in, roles_in
from chemlab_gym.fitting.reading.names import find_header, listed, role_of
from chemlab_gym.fitting.reading.series import readings_in
from chemlab_gym.fitting.reading.tables import Table, tables_in

MAX_DYES = 50
_TRACE = 0.02  # a misfit does not matter to a dye if it moves less than this share of the peak absorbance
Spectra = dict[str, tuple[Floats, Floats]]  # name -> wavelengths, absorptivities
Column = tuple[str, Table, int, int]  # a name, and where its wavelengths and absorptivities are
_VAGUE = re.compile(r"(?i)(abs|absorbance|transmittance|% ?t)\W*(\(.*\))?")


def pose_uvvis(
    readings: Readings,
    fix: Values,
    free: Collection[str],
    spectra: Any = None,
    dye: Sequence[str] = (),
    path_cm: float = 1.0,
    signal: str | None = None,
) -> Problem:
    if spectra is None:
        raise ChemLabError(
            "uvvis fits the spectrum of a mixture, and needs those of its components too: add --spectra FILE, "
            "with a column of wavelengths and one of absorptivities for each dye"
        )
    if not (isinstance(path_cm, Real) and 0 < path_cm < math.inf):
        raise ChemLabError(f"the path length must be a positive number, not {shown(path_cm)}")
    chosen = [dye] if isinstance(dye, str) else list(dye)
    paths = [spectra] if isinstance(spectra, str | PathLike) else spectra
    in_files = isinstance(paths, list | tuple) and all(isinstance(path, str | PathLike) for path in paths)
    dyes, others = _from_files(paths, chosen, readings) if in_files else _from_columns(spectra, chosen)
    dyes = _in_order(dyes)
    if others:
        readings = readings.noting(f"Not taken as dyes: {listed(others)}.")
    if _is_axis(readings.y_name, readings.x, readings.y):
        raise ChemLabError(f"{shown(readings.y_name)} is the wavelength on another scale; choose the mixture with --y")
    low, high = max(nm[0] for nm, _ in dyes.values()), min(nm[-1] for nm, _ in dyes.values())
    if not (inside := (low <= readings.x) & (readings.x <= high)).any():
        raise ChemLabError(
            f"no wavelength of the mixture ({readings.x.min():g} to {readings.x.max():g}) is in every calibration "
            "spectrum; check their units, or choose fewer with --dye"
        )
    readings = as_absorbance(readings.only(inside, f"since the model holds only from {low:g} to {high:g}"), signal)

    def absorbance(wavelengths: Floats, p: Trials) -> Floats:
        total = np.full(len(wavelengths), p["baseline"])
        for name, spectrum in dyes.items():
            if p[name]:
                absorptivity: Any = np.interp(wavelengths, *spectrum)
                total += beer_lambert(absorptivity, p[name], 0.0, 0.0, path_cm)
        return total

    parameters = {}
    for name, spectrum in dyes.items():
        peak = abs(np.interp(readings.x, *spectrum)).max() * path_cm
        meaning = "mol/L, for spectra in L/(mol cm)" if abs(spectrum[1]).max() > 10 else "times the standard"
        trace = _TRACE * abs(readings.y).max() / (peak or 1)
        parameters[name] = Parameter(meaning, positive=True, tolerance=(0.05, trace))
    parameters["baseline"] = Parameter("absorbance of the blank", scale=float(np.ptp(readings.y)))
    equation = f"y = baseline + the sum of absorptivity * concentration * {path_cm:g} cm"
    model, nodes = Model(equation, parameters, absorbance, held={"baseline": 0.0}), next(iter(dyes.values()))[0]
    return Problem(
        model,
        readings,
        tuple(dyes),
        np.unique(nodes.clip(low, high)),
        "something else absorbs, or the spectra shift in the mixture: try --free baseline, or add a dye",
        [model._replace(equation="a raised baseline", held={}, remedy="add --free baseline")],
    )


def _is_axis(name: str, wavelengths: Floats, values: Floats) -> bool:
    """A wavenumber or an energy is told by its name, or by its product with the wavelength."""
    product = abs(wavelengths * values)
    is_reciprocal = np.ptp(product) * wavelengths.mean() < 0.02 * product.mean() * np.ptp(wavelengths)
    return bool(is_reciprocal and len(values) > 2) or role_of(name, UVVIS.x_words, UVVIS.y_words) in ("axis", "x")


def _from_files(paths: Sequence[Any], chosen: list[str], mixture: Readings) -> tuple[Spectra, list[str]]:
    try:
        found, others = _columns_in(paths, mixture.decimal)
        picked, dyes = [_named(str(name), found) for name in chosen] or found, dict[str, tuple[Floats, Floats]]()
        _check_count(len(picked))
        for name, table, x, y in picked:
            spectrum = readings_in(table, Choice(UVVIS, [x + 1], [y + 1], pool=True))  # each has its own gaps
            is_mixture = spectrum.y_name == mixture.y_name and np.isin(mixture.y, spectrum.y).all()
            if not chosen and (is_mixture or _is_axis(spectrum.y_name, spectrum.x, spectrum.y)):
                others.append(spectrum.y_name)
            elif name in dyes:
                raise ChemLabError(f"two are named {shown(name)}; name each once")
            else:
                dyes[name] = spectrum.x, as_absorbance(spectrum).y
        _check_count(len(dyes))
    except ChemLabError as error:  # the options for reading are the mixture's, so only a change to the file helps
        advice = re.sub(r"; [^;]*--(x|y|where|signal)\b.*", "; mend that in the file", str(error))
        raise ChemLabError(f"in the calibration spectra: {advice}") from None
    return dyes, others


def _columns_in(paths: Sequence[Any], decimal: str | None) -> tuple[list[Column], list[str]]:
    """Those of every table that has wavelengths, and the names of all else."""
    found, others = [], []
    for path in paths:
        tables = [(table, roles_in(table, UVVIS)) for table in tables_in(path, decimal)]
        taken = [own for own in tables if "x" in own[1].values()] or [max(tables, key=lambda own: len(own[0].rows))]
        others += [str(own[0]) for own in tables if own not in taken]
        for table, roles in taken:
            pairs = pairs_in(table, UVVIS, roles, [], [], every=True)
            others += [table.header(i) for i in roles if not any(i in pair for pair in pairs)]
            place = (table.sheet or table.title()) if len(taken) > 1 else Path(path).stem
            found += [(place, table, x, y) for x, y in pairs]
    # Where each file or table says the same, such as "Abs", its own name is the dye's.
    headers, is_several = [table.header(y) for _, table, _, y in found], len({own[0] for own in found}) > 1
    vague = {name for name, count in Counter(headers).items() if is_several and (count > 1 or _VAGUE.fullmatch(name))}
    return [own if name in vague else (name, *own[1:]) for name, own in zip(headers, found, strict=True)], others


def _named(name: str, found: list[Column]) -> Column:
    names = [(own, *table.names[y], Path(table.file).stem) for own, table, _, y in found]
    by_position = [i for i, (*_, column) in enumerate(found) if str(column + 1) == name]
    if len(matches := find_header(name, names) or by_position) != 1:
        problem = "there are several columns" if matches else "there is no column"
        raise ChemLabError(f"{problem} {shown(name)}; choose from {listed([own[0] for own in found])}")
    return found[matches[0]]


def _from_columns(columns: Any, chosen: list[str]) -> tuple[Spectra, list[str]]:
    if not hasattr(columns, "keys") or len(columns.keys()) < 2:
        raise ChemLabError("spectra must be a file, or a dict or DataFrame: the wavelengths, then each dye's spectrum")
    first, *names = columns.keys()
    wavelengths, dyes = numbers(first, columns[first]), {}
    for name in chosen or names:
        if name not in names:
            raise unknown("dye", name, map(str, names))
        values = numbers(name, columns[name])
        if len(values) != len(wavelengths) or not (known := np.isfinite(values + wavelengths)).any():
            raise ChemLabError(f"the spectrum {shown(name)} must have a value for each of {shown(first)}")
        if chosen or not _is_axis(str(name), wavelengths[known], values[known]):
            dyes[str(name)] = wavelengths[known], values[known]
    _check_count(len(dyes))
    return dyes, [str(name) for name in chosen or names if str(name) not in dyes]


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_DYES:
        raise ChemLabError(f"there must be from 1 to {MAX_DYES} dyes beside the wavelengths, not {count}")


def _in_order(dyes: Spectra) -> Spectra:
    """Instruments often scan from red to blue."""
    if "baseline" in dyes:
        raise ChemLabError("a calibration spectrum is named 'baseline', as a parameter is; rename it")
    ordered = {}
    for name, (wavelengths, values) in dyes.items():
        if abs(values).max() > LARGEST:
            raise ChemLabError(f"the spectrum {shown(name)} must stay below {LARGEST:g}")
        distinct, rows, counts = np.unique(wavelengths, return_index=True, return_counts=True)
        if counts.max() > 1:
            repeated = distinct[counts.argmax()]
            raise ChemLabError(f"the spectrum {shown(name)} lists {repeated:g} twice; give each dye its own column")
        ordered[name] = distinct, values[rows]
    return ordered


UVVIS = Kind(
    "wavelength",
    "absorbance",
    "x wavelength wavelengths lambda \u03bb wl nm",
    "y a abs absorbance od transmittance std",
    curve_fitter(pose_uvvis),
    (
        Option("spectra", "wavelengths, and a column of absorptivities for each dye; repeatable", "FILE", str, True),
        Option("dye", "a column of those that is in the mixture; repeatable (default: all)", "COL", str, True),
        Option("path_cm", "the cuvette's path length (default: 1)", "CM", float),
        SIGNAL,
    ),
    sweeps=True,
)
