import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from chemlab_gym import ChemLabError, fit, fit_file

DATA = Path(__file__).parents[3] / "shared" / "data"
TIME = np.linspace(0, 300, 13)
CHAIN = "A -> B; B -> C"


def chain(time, k1=0.02, k2=0.01, start=1.0):
    """Bateman's closed form."""
    a, b = np.exp(-k1 * time), k1 / (k2 - k1) * (np.exp(-k1 * time) - np.exp(-k2 * time))
    return start * np.array([a, b, 1 - a - b])


def measured(names="ABC", time=TIME, sd=0.005, seed=0, **options):
    values = chain(time, **options) + np.random.default_rng(seed).normal(0, sd, (3, len(time)))
    return {name: values["ABC".index(name)] for name in names}


def constants(result):
    return [estimate.value for name, estimate in result.estimates.items() if name.startswith("k")]


@pytest.mark.parametrize(("seconds", "molar"), [(1, 1), (1e-6, 1e-9), (1e4, 1e3)])
def test_values_and_errors_agree_with_scipy_on_the_closed_form_in_any_units(seconds, molar):
    y = measured()
    best, covariance = curve_fit(lambda t, *p: chain(t, *p).ravel(), TIME, np.ravel([*y.values()]), (0.02, 0.01, 1))
    result = fit("network", TIME * seconds, pd.DataFrame(y) * molar, reactions=CHAIN)
    found = np.array([own[:2] for own in result.estimates.values()]).T * [seconds, seconds, 1 / molar]
    assert found == pytest.approx(np.array([best, np.sqrt(np.diag(covariance))]), rel=1e-3)
    assert not result.warnings


def test_the_ions_of_a_solvent_give_its_constants():
    time, level = np.geomspace(1e-5, 1e-3, 12), np.sqrt(2.5e-5 * 55.5 / 1.4e11)
    ions = {"H": level * np.tanh(1.4e11 * level * time)}
    result = fit("network", time, ions, reactions="H2O <=> H + OH", fix={"H2O_0": 55.5})
    assert constants(result) == pytest.approx([2.5e-5, 1.4e11], rel=1e-4)


def test_a_second_order_step():
    a = 1e-3 / (1 + 2 * 5 * 1e-3 * TIME)
    assert constants(fit("network", TIME, {"A": a}, reactions="2 A -> B")) == pytest.approx([5], rel=1e-4)


@pytest.mark.skipif(not DATA.is_dir(), reason="the reference data in ../shared/data is absent")
def test_published_sums_of_squares():
    """Of the COPS 3 test set (Dolan, More and Munson 2004)."""
    names = dict(zip("ABCDE", ["alpha_pinene", "dipentene", "alloocimene", "pyronene", "dimer"], strict=True))
    steps = "A -> B; A -> C; C -> D; C <=> E"
    result = fit_file("network", DATA / "cops_pinene.csv", reactions=steps, species=names, fix={"A_0": 100})
    assert result.sum_of_squares == pytest.approx(19.8721, rel=2e-5)
    assert constants(result) == pytest.approx(np.array([5.9258, 2.9634, 2.0473, 27.447, 3.998]) * 1e-5, rel=1e-3)
    steps = "2 gas_oil -> gas_oil + gasoline; gasoline ->; 2 gas_oil -> gas_oil"
    result = fit_file("network", DATA / "cops_gasoil.csv", reactions=steps)
    assert result.sum_of_squares == pytest.approx(5.2366e-3, rel=2e-5)
    assert constants(result) == pytest.approx([11.847, 8.3445, 1.0014], rel=1e-3)


def lines(row, starts=(1, 0.437)):
    return "".join(f"{row(run, s, t, *chain(t, start=s)[:2])}\n" for run, s in enumerate(starts) for t in TIME[1:])


RUNS = {
    "labelled": "run,time,[A] (M),[B] (M)\n" + lines(lambda run, s, t, a, b: f"{run},{t},{a},{b}"),
    "any order": "B,A,time,run\n" + lines(lambda run, s, t, a, b: f"{b},{a},{t},flask {run}"),
    "stacked": "t,c_A,c_B\n" + lines(lambda run, s, t, a, b: f"{t},{a},{b}"),
    "starts": "t,A_0,B\n" + lines(lambda run, s, t, a, b: f"{t},{s},{b}"),
    "long": "run,t,species,conc\n" + lines(lambda run, s, t, a, b: f"{run},{t},A,{a}\n{run},{t},B,{b}"),
    "side by side": "t,A,t,A,B\n"
    + lines(lambda run, s, t, a, b: f"{t},{a},{t / 2},{','.join(map(str, chain(t / 2, start=0.437)[:2]))}", [1]),
}


@pytest.mark.parametrize("text", RUNS.values(), ids=RUNS)
def test_several_runs_share_the_constants(tmp_path, text):
    (tmp_path / "runs.csv").write_text(text)
    result = fit_file("network", tmp_path / "runs.csv", reactions=CHAIN)
    assert [own.value for own in result.estimates.values()] == pytest.approx([0.02, 0.01, 1, 0.437], rel=1e-4)
    assert result.predict([0, 50]).shape == (2, 2, 3)


def test_rivals_are_ranked():
    result = fit("network", TIME, measured(), reactions=["A -> B; A -> C", "A -> B; B <=> C", CHAIN])
    ranking = json.loads(json.dumps(result.to_dict(), allow_nan=False))["ranking"]
    assert [own["reactions"] for own in ranking] == [CHAIN, "A -> B; B -> C; C -> B", "A -> B; A -> C"]
    assert ranking[2]["delta_aicc"] > 100
    assert not fit("network", TIME, measured(), reactions="A -> B; A -> C").fits
    assert len(result.plot().axes) == 2


def test_what_is_not_determined_comes_with_the_species_that_would_settle_it():
    result = fit("network", TIME, measured("A"), reactions="A -> B; A -> C")
    assert result.undetermined == ("k1", "k2")
    assert result.details["next_subject"]["species"] in "BC"


def test_two_steps_that_could_trade_their_constants_are_named():
    y = measured("C", k1=0.05, sd=0.001)
    result = fit("network", TIME, y, reactions=CHAIN, fix={"A_0": 1})
    assert sorted(constants(result)) == pytest.approx([0.01, 0.05], rel=0.05)
    assert result.undetermined == ("k1", "k2")
    assert result.details["next_subject"]["species"] in "AB"


def test_the_next_measurement_of_a_decay_is_the_textbook_one():
    result = fit("network", TIME, measured("A"), reactions="A ->", fix={"A_0": 1})
    assert result.next_measurement.x == pytest.approx(1 / 0.02, rel=0.12)


def test_trials_that_explode_do_not_stop_the_search():
    result = fit("network", TIME, {"A": 1 / (1 - 0.002 * TIME)}, reactions="2 A -> 3 A")
    assert constants(result) == pytest.approx([0.002], rel=1e-3)


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ("ABC", {"reactions": ()}, "give the steps"),
        ("ABC", {"reactions": "A - B"}, "no arrow"),
        ("ABC", {"reactions": "P -> Q"}, "no column is named as a species"),
        ("ABC", {"fix": {"A0": 1}}, "unknown parameter 'A0'"),
        ("ABC", {"fix": {"k1": -1}}, "cannot be negative"),
        ("ABC", {"species": {"A": "dye"}}, "no column 'dye'"),
        ("C", {}, "how much A was there at the start"),
    ],
)
def test_bad_input_is_named(names, options, cause):
    with pytest.raises(ChemLabError, match=cause):
        fit("network", TIME[1:], measured(names, TIME[1:]), **{"reactions": CHAIN} | options)


@pytest.mark.slow
def test_errors_are_calibrated():
    results = [fit("network", TIME, measured(seed=seed), reactions=CHAIN) for seed in range(400)]
    covered = [abs(own.estimates["k1"].value - 0.02) < 2.03 * own.estimates["k1"].stderr for own in results]
    print(f"covered {np.mean(covered):.1%}")
    assert np.mean(covered) == pytest.approx(0.95, abs=0.033)


def test_runs_with_times_of_their_own(tmp_path):
    times = {run: TIME[1:] + run for run in range(5)}
    text = "".join(f"{run},{t},{chain(t, start=1 + run)[1]},{1 + run}\n" for run in times for t in times[run])
    (tmp_path / "runs.csv").write_text("run,t,B,[A]0\n" + text)
    assert constants(fit_file("network", tmp_path / "runs.csv", reactions=CHAIN)) == pytest.approx(
        [0.02, 0.01], rel=1e-4
    )
