import numpy as np
import pytest

from chemlab_gym import ChemLabError, fit, solution_ph
from chemlab_gym.fitting.acids import Flask

VOLUMES = np.array([*np.arange(0, 19), 19.5, 19.8, 20.2, 20.5, *np.arange(21, 27)])
ACID, BASE = {"base_M": 0.1, "sample_volume": 25}, {"acid_M": 0.1, "sample_volume": 25}


def curve(solute, titrant="Na", end=20, volumes=VOLUMES, sodium=0, seed=0):
    """25 mL with its first end point at `end` mL of 0.1 M titrant."""
    amounts = [{solute: 0.1 * end / (25 + v), titrant: 0.1 * v / (25 + v)} for v in volumes]
    amounts = [own | {"Na": sodium * own[solute]} if sodium else own for own in amounts]
    return np.array([solution_ph(own) for own in amounts]) + np.random.default_rng(seed).normal(0, 0.01, len(volumes))


def value(result, name):
    return result.estimates[name].value


@pytest.mark.parametrize("flask", [Flask(1, True, 0, 0.02), Flask(3, True, 0, 0.02), Flask(2, False, -2, 0.02)])
def test_the_distance_vanishes_on_the_curve_and_is_the_residual_on_a_plateau(flask):
    values = {"end_point_1": 7.0, "pka_1": 3.5, "pka_2": 6.5, "pka_3": 9.0, flask.titrant: 0.1, "sample_volume": 25}
    values |= {"origin": 0.0, "ph_offset": 0.1}
    ph = flask.curve(VOLUMES, values)
    assert flask.distance(VOLUMES, ph, values) == pytest.approx(0, abs=1e-3)
    assert flask.distance(VOLUMES, ph + 0.01, values)[3] == pytest.approx(0.01, rel=0.1)


def test_a_base_titrated_with_an_acid():
    result = fit("titration", VOLUMES, curve("ammonia", "Cl"), fix=BASE)
    assert (value(result, "base_M"), value(result, "pka_1")) == pytest.approx((0.08, 9.245), rel=0.002)
    result = fit("titration", VOLUMES, curve("carbonate", "Cl", end=10, sodium=2), fix=BASE, charge=-2)
    assert [value(result, n) for n in ("base_M", "pka_1", "pka_2")] == pytest.approx([0.04, 6.351, 10.329], rel=0.003)


@pytest.mark.parametrize(("solute", "titrant"), [("Cl", "Na"), ("Na", "Cl")])
def test_a_strong_acid_or_base_has_no_pka(solute, titrant):
    result = fit("titration", VOLUMES, curve(solute, titrant))
    assert (list(result.estimates), result.warnings, result.details["strong"]) == (["end_point_1"], (), True)
    assert value(result, "end_point_1") == pytest.approx(20, abs=0.02)


def test_a_mistyped_volume_is_named_and_left_out():
    result = fit("titration", np.where(VOLUMES == 19.5, 9.5, VOLUMES), curve("acetate"), fix=ACID)
    assert (result.details["protons"], value(result, "acid_M")) == (1, pytest.approx(0.08, rel=0.002))
    assert result.warnings[0].startswith("reading 20 (9.5, pH 6.2")
    assert "out of order" in result.warnings[0]


def test_a_burette_that_was_not_zeroed():
    for options in ({}, {"origin": 3}):
        result = fit("titration", VOLUMES[2:] + 3, curve("acetate")[2:], fix=ACID, **options)
        assert value(result, "acid_M") == pytest.approx(0.08, rel=0.005)
        assert any("not to have begun at 0" in warning for warning in result.warnings) == (not options)


@pytest.mark.parametrize("lag", [0.2, 0.4, 0.6])
def test_a_slow_electrode_adds_no_end_point(lag):
    ph = curve("acetate")
    for index in range(1, len(ph)):
        ph[index] += lag * (ph[index - 1] - ph[index])
    result = fit("titration", VOLUMES, ph, fix=ACID)
    assert result.details["protons"] == 1
    error = abs(value(result, "end_point_1") - 20)
    assert error < 0.2 or error < 2 * result.misfit.shifts["end_point_1"]


def test_an_end_point_beyond_the_readings_is_not_trusted():
    result = fit("titration", VOLUMES[:12], curve("acetate")[:12])
    assert "end_point_1" in result.undetermined


def test_steps_that_merge_are_counted_or_refused_but_never_miscounted():
    for solute, protons in (("citrate", 3), ("succinate", 2), ("tartrate", 2)):
        try:
            outcome = fit("titration", VOLUMES, curve(solute, end=20 / protons)).details["protons"]
        except ChemLabError as error:
            outcome = str(error)
        assert outcome == protons or "--protons" in outcome


@pytest.mark.parametrize("count", [4, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("solute", "titrant", "protons"),
    [("acetate", "Na", 1), ("Cl", "Na", 1), ("ammonia", "Cl", 1), ("carbonate", "Na", 2), ("citrate", "Na", 3)],
)
def test_one_wild_row_never_changes_the_protons(solute, titrant, protons, count):
    random = np.random.default_rng(0)
    for seed in range(count):
        x, y, row = VOLUMES.copy(), curve(solute, titrant, 20 / protons, seed=seed), random.integers(len(VOLUMES))
        if seed % 2:
            y[row] = random.uniform(1, 13)
        else:
            x[row] = random.choice([x[row] * 10, x[row] / 10, x[row] + 10, abs(x[row] - 10)])
        result = fit("titration", x, y, fix={} if seed % 4 < 2 else ACID if titrant == "Na" else BASE)
        assert result.details["protons"] == protons
        assert value(result, "end_point_1") == pytest.approx(20 / protons, rel=0.02)
