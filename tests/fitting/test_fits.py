import json
import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings, strategies as st
from scipy.optimize import curve_fit
from scipy.stats import linregress

from chemlab_gym import ChemLabError, solution_ph
from chemlab_gym.fitting import fit, fit_file

DATA = Path(__file__).parents[3] / "shared" / "data"
measured = pytest.mark.skipif(not DATA.is_dir(), reason="the reference data in ../shared/data is absent")
TIME = np.linspace(0, 10, 11)


def noise(size, sd=0.01):
    return np.random.default_rng(0).normal(0, sd, size)


def pair(result, name):
    return result.estimates[name][:2]


@measured
def test_nist_boxbod():
    result = fit_file("kinetics", DATA / "nist_boxbod.csv", fix={"initial": 0})
    assert pair(result, "baseline") == pytest.approx((213.80940889, 12.354515176), rel=1e-6)
    assert pair(result, "rate_constant") == pytest.approx((0.54723748542, 0.10455993237), rel=1e-6)
    assert not result.warnings


@measured
@pytest.mark.parametrize(
    ("dataset", "k", "fits"), [("A", 0.0372, False), ("B", 0.0782, True), ("C", 0.306, False), ("D", 0.0979, True)]
)
def test_focus(dataset, k, fits):
    """A begins with a lag, and C has two phases."""
    path, where = DATA / "kinetics_focus2006.csv", {"dataset": dataset, "species": "parent"}
    result = fit_file("kinetics", path, where=where, fix={"baseline": 0})
    assert float(f"{result.estimates['rate_constant'].value:.3g}") == k
    assert result.fits == fit_file("kinetics", path, where=where, order=1).fits == fits


@measured
def test_puromycin():
    result = fit_file("enzyme", DATA / "enzyme_puromycin.csv")
    assert pair(result, "vmax") == pytest.approx((212.684, 6.947), rel=1e-4)
    assert pair(result, "km") == pytest.approx((0.064121, 0.008281), rel=1e-4)
    assert not result.warnings


@measured
@pytest.mark.parametrize(("dataset", "energy", "error"), [("n2o5", 103.0, 0.47), ("hi_a", 185.3, 2.2)])
def test_arrhenius_tables(dataset, energy, error):
    result = fit_file("arrhenius", DATA / "arrhenius_tables.csv", where={"dataset": dataset})
    value, stderr = pair(result, "activation_energy_kj_mol")
    assert (round(value, 1), float(f"{stderr:.2g}")) == (energy, error)
    assert not result.warnings


@measured
@pytest.mark.parametrize("fix", [{}, {"base_M": 0.09948, "sample_volume": 25}])
def test_phosphoric_acid(fix):
    result = fit_file("titration", DATA / "titration_phosphoric_acid.csv", fix=fix)
    assert [pair(result, f"end_point_{step}")[0] for step in (1, 2)] == pytest.approx([11.03, 22.06], abs=0.2)
    assert ("a meter that is off" if fix else "stretches") in result.misfit.evidence
    assert ("acid_M" in result.estimates) == bool(fix)


@measured
def test_every_pair_of_real_dyes_is_unmixed():
    spectra, random = pd.read_csv(DATA / "uvvis_dye_spectra.csv"), np.random.default_rng(0)
    errors = []
    for a, b in combinations(spectra.columns[1:], 2):
        known = spectra[["wavelength_nm", a, b]].dropna()
        absorbance = known[a] * 8e-6 + known[b] * 12e-6 + random.normal(0, 0.002, len(known))
        source = DATA / "uvvis_dye_spectra.csv" if b == "evans_blue" else spectra
        result = fit("uvvis", known["wavelength_nm"], absorbance, spectra=source, dye=[a, b])
        errors += [(pair(result, dye)[0] - true) / pair(result, dye)[1] for dye, true in ((a, 8e-6), (b, 12e-6))]
    assert np.std(errors) == pytest.approx(1, abs=0.2)
    assert np.abs(errors).max() < 4


@settings(max_examples=25)
@given(st.integers(-9, 9), st.integers(-15, 15), st.floats(0.1, 1.5), st.sampled_from([-1, 1]))
def test_kinetics_in_any_units_agrees_with_scipy_started_at_the_truth(x_power, y_power, k, sign):
    def curve(t, k, initial, baseline):
        return baseline + (initial - baseline) * np.exp(-k * t)

    y = curve(TIME, k, 2 + sign, 2) + noise(11)
    values, covariance = curve_fit(curve, TIME, y, (k, 2 + sign, 2), xtol=1e-12, ftol=1e-12)
    units = np.array([10.0**-x_power, 10.0**y_power, 10.0**y_power])
    result = fit("kinetics", TIME[::-1] * 10.0**x_power, y[::-1] * 10.0**y_power)
    found = np.array([estimate[:2] for estimate in result.estimates.values()]).T / units
    assert found == pytest.approx(np.array([values, np.sqrt(np.diag(covariance))]), rel=1e-4)


def test_celsius_and_kelvin_give_the_straight_line():
    celsius = np.array([-10, 5, 20, 35, 50])
    k = 1e9 * np.exp(-60e3 / 8.314462618 / (celsius + 273.15) + noise(5, 0.05))
    line = linregress(-1e3 / 8.314462618 / (celsius + 273.15), np.log(k))
    in_c = fit("arrhenius", celsius, k, temperature_unit="Celsius")
    in_k = fit("arrhenius", pd.Series(celsius + 273.15, name="T (K)"), k)
    for result in (in_c, in_k):
        assert pair(result, "activation_energy_kj_mol") == pytest.approx((line.slope, line.stderr))
    assert in_c.next_measurement.x == pytest.approx(in_k.next_measurement.x - 273.15, abs=1)
    assert in_c.predict(20) == pytest.approx(k[2], rel=0.1)


def titration_of(acid, strength, volumes):
    totals = [{acid: strength * 25 / (25 + v), "Na": 0.1 * v / (25 + v)} for v in volumes]
    return np.array([solution_ph(total) for total in totals]) + noise(len(volumes))


@pytest.mark.parametrize(
    ("acid", "pkas", "options"),
    [("acetate", [4.756], {}), ("carbonate", [6.351, 10.329], {}), ("citrate", [3.128, 4.761, 6.396], {"protons": 3})],
)
def test_titration_finds_the_acid(acid, pkas, options):
    volumes = np.linspace(0, 24, 41)
    fix = {"base_M": 0.1, "sample_volume": 25}
    result = fit("titration", volumes, titration_of(acid, 0.025, volumes), fix=fix, **options)
    found = [estimate.value for name, estimate in result.estimates.items() if name.startswith("pka")]
    assert found == pytest.approx(pkas, abs=0.02)
    assert pair(result, "acid_M")[0] == pytest.approx(0.025, rel=0.005)
    assert not result.warnings


def test_a_meter_that_is_off_is_noticed_and_can_be_fitted():
    volumes, fix = np.linspace(0, 20, 31), {"base_M": 0.1, "sample_volume": 25}
    ph = titration_of("acetate", 0.05, volumes) - 0.3
    assert "a meter that is off" in fit("titration", volumes, ph, fix=fix).warnings[0]
    assert pair(fit("titration", volumes, ph, fix=fix, free="ph_offset"), "ph_offset")[0] == pytest.approx(
        -0.3, abs=0.02
    )


NM = np.arange(400, 701, 5.0)
BANDS = {"nm": NM, "a": 3e4 * np.exp(-(((NM - 480) / 40) ** 2)), "b": 5e4 * np.exp(-(((NM - 540) / 40) ** 2))}
MIXTURE = 1e-5 * BANDS["a"] + 4e-6 * BANDS["b"] + noise(61, 0.002)


def test_uvvis_takes_path_blank_and_spectra_in_any_order():
    backwards = {name: values[:4:-1] for name, values in BANDS.items()}
    result = fit("uvvis", NM, MIXTURE + 0.05, spectra=backwards, path_cm=0.5, free=["baseline"])
    assert [estimate.value for estimate in result.estimates.values()] == pytest.approx([2e-5, 8e-6, 0.05], rel=0.02)
    assert "from 425 to 700: 5 readings" in result.notes[0]


@pytest.mark.parametrize(
    ("kind", "x", "y", "options", "evidence"),
    [
        ("kinetics", TIME, 1 / (1 + TIME) + noise(11, 0.002), {"order": 1}, "two exponentials"),
        ("kinetics", np.arange(900), np.exp(-np.arange(900) / 99) + np.sin(np.arange(900) / 20) / 50, {}, "stretches"),
        ("enzyme", TIME, TIME**2 / (9 + TIME**2) + noise(11), {}, "Hill"),
        ("enzyme", TIME, TIME / (1 + TIME + TIME**2 / 8) + noise(11), {}, "inhibition by the substrate"),
        ("arrhenius", 300 + 9 * TIME, np.exp(np.minimum(TIME, 2 + TIME / 2)), {"temperature_unit": "K"}, "curved"),
        ("uvvis", NM, MIXTURE + 0.05, {"spectra": BANDS}, "raised baseline"),
        ("uvvis", NM, MIXTURE, {"spectra": BANDS, "dye": "a"}, "does not fit"),
    ],
)
def test_a_wrong_model_is_said_not_to_fit(kind, x, y, options, evidence):
    result = fit(kind, x, y, **options)
    assert not result.fits
    assert evidence in result.warnings[0]


@pytest.mark.parametrize(
    ("kind", "x", "y", "names", "low", "high"),
    [
        ("kinetics", TIME, 1 - TIME / 100 + noise(11, 0.002), {"rate_constant", "baseline"}, 10, 30),
        ("kinetics", TIME, np.exp(-30 * TIME) + noise(11) + 0.02 * (TIME == 1), {"rate_constant"}, 0, 0.5),
        ("enzyme", TIME, TIME + noise(11, 0.1), {"vmax", "km"}, 10, 30),
        ("enzyme", TIME + 1, 5 + noise(11, 0.1), {"km"}, 0, 0.5),
    ],
    ids=["stopped too soon", "over before the first reading", "never saturated", "always saturated"],
)
def test_what_is_not_determined_is_named_with_the_reading_that_would_help(kind, x, y, names, low, high):
    result = fit(kind, x, y)
    assert set(result.undetermined) == names
    assert low < result.next_measurement.x <= high


def test_two_dyes_with_one_spectrum_are_not_determined():
    result = fit("uvvis", NM, MIXTURE, spectra=BANDS | {"c": 2 * BANDS["a"]})
    assert result.undetermined == ("a", "c")
    assert result.to_dict()["estimates"]["a"]["stderr"] is None


def test_the_next_measurement_is_the_textbook_one_and_gains_what_it_promises():
    """With only k unknown, the best time is 1/k."""
    y, fix = np.exp(-0.4 * TIME) + noise(11), {"initial": 1, "baseline": 0}
    before = fit("kinetics", TIME, y, fix=fix)
    time, expected = before.next_measurement
    assert time == pytest.approx(1 / pair(before, "rate_constant")[0], rel=0.05)
    after = fit("kinetics", [*TIME, time], [*y, before.predict(time)], fix=fix)
    same_noise = before.residual_sd / after.residual_sd
    assert pair(after, "rate_constant")[1] * same_noise == pytest.approx(expected["rate_constant"], rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["kinetics", "enzyme"])
def test_errors_are_calibrated_and_false_alarms_rare(kind):
    x, random = np.geomspace(0.1, 10, 15), np.random.default_rng(0)
    name, curve = ("rate_constant", np.exp(-x)) if kind == "kinetics" else ("km", x / (1 + x))
    results = [fit(kind, x, curve + random.normal(0, 0.02, 15)) for _ in range(400)]
    covered = [abs(pair(result, name)[0] - 1) < 2.17 * pair(result, name)[1] for result in results]  # Student's 95%
    assert np.mean(covered) == pytest.approx(0.95, abs=0.033)
    assert np.mean([not result.fits for result in results]) < 0.05


@pytest.mark.parametrize(
    ("kind", "x", "y", "options", "cause"),
    [
        ("kinetics", [0, 1, 2], [3, 2, 1.5], {}, "too few points.*takes 4 readings"),
        ("kinetics", [0, 0, 1, 1, 1], [3, 3.1, 2, 2.1, 2], {}, "too few points.*5 at 2"),
        ("kinetics", [], [], {}, "too few points"),
        ("enzyme", TIME, np.ones(11), {}, "'y' is 1 in every reading"),
        ("kinetics", TIME, np.exp(0.3 * TIME), {}, "rate constant comes out negative"),
        ("kinetics", TIME, TIME, {"fix": {"rate_constant": -0.1}}, "rate_constant cannot be negative"),
        ("kinetics", TIME, TIME, {"fix": {"k": 1}}, "unknown parameter 'k'; choose from rate_constant"),
        ("kinetics", TIME, TIME, {"fix": {"baseline": math.nan}}, "ordinary number"),
        ("kinetics", TIME, TIME, {"protons": 2}, "kinetics has no option 'protons'"),
        ("kinetics", TIME - 1, TIME, {}, "reading 1: 'x' is -1"),
        ("kinetics", TIME, TIME, {"x_min": 20}, "too few points"),
        ("kinetics", TIME, TIME, {"order": 3}, "must be 0, 1 or 2"),
        ("kinetics", TIME, TIME, {"origin": "noon"}, "--origin must be written"),
        ("kinetics", TIME, [*TIME[1:], math.nan], {}, "reading 11: 'y' is nan"),
        ("kinetics", TIME, TIME[1:], {}, "x has 11 values, but y has 10"),
        ("kinetics", ["a", "b"], [1, 2], {}, "must hold numbers"),
        ("enzyme", TIME, -TIME / (1 + TIME), {}, "rates are negative"),
        ("enzyme", TIME, TIME, {"fix": {"vmax": 1, "km": 1}}, "nothing to fit"),
        ("arrhenius", [300, 310, 320], [1, -2, 3], {"temperature_unit": "K"}, "reading 2.*cannot be negative"),
        ("arrhenius", [300, 310, 320], [1, 2, 3], {}, "temperature unit of 'x' is unclear"),
        ("arrhenius", [-5, 10, 20], [1, 2, 3], {"temperature_unit": "K"}, "absolute zero"),
        ("arrhenius", [5, 10, 20], [1, 2, 3], {"temperature_unit": "F"}, "must be K or C"),
        ("titration", TIME, 30 * TIME, {}, "not a pH"),
        ("uvvis", NM, MIXTURE, {}, "--spectra"),
        ("uvvis", NM / 1e3, MIXTURE, {"spectra": BANDS}, "check their units"),
        ("uvvis", NM, MIXTURE, {"spectra": BANDS, "dye": ["c"]}, "unknown dye 'c'"),
        ("uvvis", NM, MIXTURE, {"spectra": {"nm": [400, 500, 400], "a": [1, 2, 3]}}, "lists 400 twice"),
        ("buffer", TIME, TIME, {}, "unknown kind"),
    ],
)
def test_bad_input_is_named(kind, x, y, options, cause):
    with pytest.raises(ChemLabError, match=cause):
        fit(kind, x, y, **options)


cells = st.integers(0, 14) | st.floats(0, 14) | st.floats(-1e60, 1e60)


@settings(max_examples=80, phases=[Phase.generate])  # shrinking a failure here takes minutes
@given(st.sampled_from(["kinetics", "arrhenius", "enzyme"]), st.lists(st.tuples(cells, cells), min_size=4, max_size=8))
def test_any_numbers_give_a_result_or_a_message(kind, rows):
    try:
        result = fit(kind, *zip(*rows, strict=True), **({"temperature_unit": "C"} if kind == "arrhenius" else {}))
    except ChemLabError:
        return
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["points"] == len(rows)
