"""Weights, starts and other solutions, against SciPy on closed forms."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from chemlab_gym import ChemLabError, fit, fit_file

TIME = np.array([0, 2, 5, 10, 15, 20, 30, 45, 60, 90.0])
CHAIN = "A -> B; B -> C"
CURVES = {
    "kinetics": (lambda t, k, initial, baseline: baseline + (initial - baseline) * np.exp(-k * t), (0.1, 1, 0.1)),
    "enzyme": (lambda s, vmax, km: vmax * s / (km + s), (1, 12)),
}


def chain(time, k1=0.1, k2=0.03, a=1.0, b=0.0):
    made = a * k1 / (k2 - k1) * (np.exp(-k1 * time) - np.exp(-k2 * time))
    return np.array([a * np.exp(-k1 * time), made + b * np.exp(-k2 * time)])


def noisy(values, sd, seed=0):
    return values + np.random.default_rng(seed).normal(0, sd, np.shape(values))


def pairs(result):
    return np.array([estimate[:2] for estimate in result.estimates.values()]).T


def by_scipy(curve, x, y, guess, sd):
    best, covariance = curve_fit(curve, x, y, guess, sd, xtol=1e-12, ftol=1e-12)
    return pytest.approx(np.array([best, np.sqrt(np.diag(covariance))]), rel=2e-3)


@pytest.mark.parametrize("kind", CURVES)
@pytest.mark.parametrize("header", ["sd", "y_sd", "SEM (y)"])
def test_a_curve_weighs_by_a_column_of_deviations(tmp_path, kind, header):
    (curve, truth), sd = CURVES[kind], np.geomspace(0.001, 0.03, 10)
    y = noisy(curve(TIME, *truth), sd)
    pd.DataFrame({"x": TIME, "y": y, header: sd}).to_csv(path := tmp_path / "data.csv", index=False)
    for result in (fit(kind, TIME, y, sd=sd), fit_file(kind, path)):
        assert pairs(result) == by_scipy(curve, TIME, y, truth, sd)
    assert pairs(fit_file(kind, path, weights="equal")) == by_scipy(curve, TIME, y, truth, None)


def test_deviations_follow_y_into_its_logarithm():
    kelvin, share = 280 + TIME, np.geomspace(0.01, 0.2, 10)
    ln_k = noisy(20 - 50e3 / 8.314462618 / kelvin, share)
    result = fit("arrhenius", kelvin, np.exp(ln_k), sd=share * np.exp(ln_k), temperature_unit="K")
    assert pairs(result) == by_scipy(lambda t, e, a: a - e / 8.314462618e-3 / t, kelvin, ln_k, (50, 20), share)


def test_a_network_weighs_by_deviations_in_a_wide_or_long_table(tmp_path):
    time, sd = TIME[1:], np.outer([0.02, 0.002], np.linspace(1, 2, 9))
    y = noisy(chain(time), sd)
    right = by_scipy(lambda t, *p: chain(t, *p).ravel(), time, y.ravel(), (0.1, 0.03, 1), sd.ravel())
    wide = {"t": time, "A (mM)": y[0], "B (mM)": y[1], "A sd (mM)": sd[0], "B sd (mM)": sd[1]}
    long = {"t": np.tile(time, 2), "species": np.repeat(["A", "B"], 9), "value": y.ravel(), "sd": sd.ravel()}
    for columns in (wide, long):
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
        assert pairs(fit_file("network", tmp_path / "data.csv", reactions=CHAIN)) == right
    assert pairs(fit("network", time, {"A": y[0], "B": y[1]}, sd={"A": sd[0], "B": sd[1]}, reactions=CHAIN)) == right


def test_odd_deviations():
    y = noisy(chain(TIME)[0], 0.01)
    result = fit("kinetics", TIME, y, sd=[0, np.nan, *[0.01] * 8])
    assert pairs(result) == pytest.approx(pairs(fit("kinetics", TIME, y)))
    assert "0 or missing" in str(result)
    for kind, sd, cause in [("kinetics", -y, "negative"), ("kinetics", [1, 2], "sd has 2"), ("titration", 1, "no sd")]:
        with pytest.raises(ChemLabError, match=cause):
            fit(kind, TIME, y, sd=sd)


def with_a_trace(seed):
    """B never passes 1e-3, and is read to 1% of that."""
    time = np.linspace(2, 60, 12)
    y = noisy(chain(time, 0.05, 50), [[0.01], [1e-5]], seed)
    return fit("network", time, {"A": y[0], "B": y[1]}, reactions=CHAIN)


def test_a_trace_weighs_by_its_own_scatter():
    value, error, _ = with_a_trace(0).estimates["k2"]
    assert abs(value - 50) < 3 * error < 3


@pytest.mark.slow
def test_errors_are_calibrated_with_weights_from_the_scatter():
    estimates = [with_a_trace(seed).estimates["k2"] for seed in range(400)]
    covered = np.mean([abs(value - 50) < 2.08 * error for value, error, _ in estimates])
    print(f"covered {covered:.1%}")
    assert covered == pytest.approx(0.95, abs=0.033)


@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(40), marks=pytest.mark.slow)], ids=str)
def test_both_solutions_for_an_intermediate_are_given(seeds):
    for seed in seeds:
        y = {"B": noisy(chain(TIME, 0.03, 0.1)[1], 0.003, seed)}
        result = fit("network", TIME, y, reactions=CHAIN, free="A_0")
        k1, k2, start = pairs(result)[0]
        assert f"other values fit as well: k1 = {k2:.2g}"[:-1] in str(result)
        assert result.undetermined == ("k1", "k2", "A_0")
        assert start * k1 == pytest.approx(0.03, rel=0.1)


def test_a_start_of_0_that_the_readings_contradict_is_fitted():
    time = TIME[1:]
    y = noisy(chain(time, b=0.15), 0.005)
    result = fit("network", time, {"A": y[0], "B": y[1]}, reactions=CHAIN)
    assert pairs(result) == by_scipy(lambda t, *p: chain(t, *p).ravel(), time, y.ravel(), (0.1, 0.03, 1, 0.15), None)
    assert "--fix B_0=0" in result.warnings[0]
    held = fit("network", time, {"A": y[0], "B": y[1]}, reactions=CHAIN, fix={"B_0": 0})
    assert "B_0" not in held.estimates
    assert "speak against B_0 = 0, and give 0.1" in str(held)


def test_a_stated_start_that_the_readings_contradict_is_named():
    time = TIME[1:]
    y = noisy(chain(time, a=0.8), 0.003)
    result = fit("network", time, {"A": y[0], "B": y[1]}, reactions=CHAIN, fix={"A_0": 1})
    for own in (result, fit("kinetics", time, y[0], fix={"initial": 1})):
        start = re.search(r"speak against (?:A_0|initial) = 1, and give ([\d.]+)", str(own))[1]
        assert float(start) == pytest.approx(0.8, abs=0.01)
    given = {"A": y[0], "B": y[1], "A_0": np.ones(9)}
    assert "with --free A_0" in str(fit("network", time, given, reactions=CHAIN))
    assert not fit("network", time, given, reactions=CHAIN, free="A_0").warnings


@pytest.mark.slow
def test_good_readings_seldom_get_a_start_or_weights_that_they_do_not_need():
    courses = (noisy(chain(TIME[1:]), 0.02, seed) for seed in range(400))
    reports = [str(fit("network", TIME[1:], {"A": a, "B": b}, reactions=CHAIN)) for a, b in courses]
    counts = [sum(text in report for report in reports) for text in ("speak against", "weighs by")]
    print(counts)
    assert max(counts) <= 4
