"""The concentrations in a mixture, from its spectrum and those of its components."""

import math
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
from chemlab_gym.fitting.preparing import SIGNAL, as_absorbance
from chemlab_gym.fitting.reading.columns import pairs_in, readings_in
from chemlab_gym.fitting.reading.files import read_rows
from chemlab_gym.fitting.reading.names import find_header, listed, role_of
from chemlab_gym.fitting.reading.tables import table_of

MAX_DYES = 50
_TRACE = 0.02  # a misfit does not matter to a dye if it moves less than this share of the peak absorbance
Spectra = dict[str, tuple[Floats, Floats]]  # name -> wavelengths, absorptivities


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
    dyes = _in_order(_from_files(paths, chosen, readings) if in_files else _from_columns(spectra, chosen))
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


def _from_files(paths: Sequence[Any], chosen: list[str], mixture: Readings) -> Spectra:
    found = []  # the names of each spectrum, its file, and where it is
    try:
        for path in paths:
            table = table_of(read_rows(path), mixture.decimal)
            marked = [i for i in table.numeric if role_of(table.names[i][-1], UVVIS.x_words, "") == "x"]
            pairs = pairs_in(table, UVVIS, [marked[0] + 1] if len(marked) == 1 else [], [], every=True)
            found += [((*table.names[y], *[Path(path).stem] * (len(pairs) == 1)), table, x, y) for x, y in pairs]
        names, picked = [own[0] for own in found], []
        for name in chosen:
            by_position = [i for i, own in enumerate(found) if str(own[3] + 1) == str(name)]
            if len(matches := find_header(str(name), names) or by_position) != 1:
                problem = "there are several columns" if matches else "there is no column"
                raise ChemLabError(f"{problem} {shown(name)}; choose from {listed([own[0] for own in names])}")
            picked += matches
        _check_count(len(picked or found))
        counts, dyes = Counter(own[0] for own in names), {}
        for own, table, x, y in [found[i] for i in picked] or found:
            spectrum = readings_in(table, UVVIS, [x + 1], [y + 1], pool=True)  # each has its own gaps
            if own[0] == mixture.y_name and np.isin(mixture.y, spectrum.y).all() and not picked:
                continue  # the mixture, in one file with its standards
            is_vague = counts[own[0]] > 1 or (len(paths) > 1 and role_of(own[0], "", "abs absorbance transmittance"))
            if (name := own[-1] if is_vague and len(table.numeric) == 2 else own[0]) in dyes:  # each file may say "Abs"
                raise ChemLabError(f"two are named {shown(name)}; name each once")
            dyes[name] = spectrum.x, as_absorbance(spectrum).y
        _check_count(len(dyes))
    except ChemLabError as error:
        raise ChemLabError(f"in the calibration spectra: {error}") from None
    return dyes


def _from_columns(columns: Any, chosen: list[str]) -> Spectra:
    if not hasattr(columns, "keys") or len(columns.keys()) < 2:
        raise ChemLabError("spectra must be a file, or a dict or DataFrame: the wavelengths, then each dye's spectrum")
    first, *names = columns.keys()
    _check_count(len(chosen or names))
    wavelengths, dyes = numbers(first, columns[first]), {}
    for name in chosen or names:
        if name not in names:
            raise unknown("dye", name, map(str, names))
        values = numbers(name, columns[name])
        if len(values) != len(wavelengths) or not (known := np.isfinite(values + wavelengths)).any():
            raise ChemLabError(f"the spectrum {shown(name)} must have a value for each of {shown(first)}")
        dyes[str(name)] = wavelengths[known], values[known]
    return dyes


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_DYES:
        raise ChemLabError(f"there must be from 1 to {MAX_DYES} dyes beside the wavelengths, not {count}")


def _in_order(dyes: Spectra) -> Spectra:
    """Instruments often scan from red to blue."""
    if "baseline" in dyes:
        raise ChemLabError("a calibration spectrum is named 'baseline', as a parameter is; rename it")
    ordered = {}
    for name, (wavelengths, values) in dyes.items():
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
    "y a abs absorbance od transmittance",
    curve_fitter(pose_uvvis),
    (
        Option(
            "spectra",
            "calibration: wavelengths, and a column of absorptivities for each dye; repeatable",
            "FILE",
            str,
            True,
        ),
        Option("dye", "a column of those that is in the mixture; repeatable (default: all)", "COL", str, True),
        Option("path_cm", "the cuvette's path length (default: 1)", "CM", float),
        SIGNAL,
    ),
)
