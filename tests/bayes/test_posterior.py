import math

import numpy as np
import pytest
from scipy import special, stats

from chemlab_gym import ChemLabError, Lab
from chemlab_gym.bayes import Posterior, predict

GIVEN = {"baseline": 0.2, "amplitude": 0.8, "noise_sd": 0.025}


def measured(seed, times=(1, 10, 100), **options):
    lab = Lab("kinetics", seed=seed, **options)
    lab.measure_all([{"time_min": time} for time in times])
    return lab


def quadrature(lab):
    """The exact posterior of ln k on a fine grid, and its information."""
    ln_k, given = np.linspace(math.log(1e-3), 0, 40_001), lab.given
    total = sum(
        stats.norm.logpdf(
            r["absorbance"],
            given["baseline"] + given["amplitude"] * np.exp(-np.exp(ln_k) * r["time_min"]),
            given["noise_sd"],
        )
        for r in lab.readings
    )
    weights = special.softmax(total)
    return ln_k, weights, special.xlogy(weights, weights * len(ln_k)).sum()


@pytest.mark.parametrize("seed", range(8))
def test_the_posterior_agrees_with_quadrature(seed):
    lab = measured(seed)
    ln_k, weights, information = quadrature(lab)
    posterior = Posterior.of(lab, particles=8192)
    ends = np.log(posterior.interval("rate_constant_per_min"))
    assert np.interp(ends, ln_k, np.cumsum(weights)) == pytest.approx([0.05, 0.95], abs=0.02)
    assert posterior.information == pytest.approx(information, abs=0.1)

    def promise(guess):
        return weights @ np.exp(-0.5 * ((guess - ln_k) / 0.08) ** 2)

    best = max(promise(guess) for guess in np.linspace(*ends, 100))
    assert promise(math.log(posterior.answer()["rate_constant_per_min"])) > 0.98 * best
    assert posterior.expected_accuracy() == pytest.approx(best, abs=0.02)


def test_noiseless_readings_give_the_truth():
    lab = measured(1, noise=0)
    assert lab.submit(**Posterior.of(lab).answer()).reward > 0.999


def test_a_posterior_depends_only_on_what_the_agent_sees():
    lab = measured(3)
    assert Posterior("kinetics", lab.given, lab.readings, remaining=3).answer() == Posterior.of(lab).answer()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: predict("kinetics", [1, 2], GIVEN, [1]), "last axis of hidden must hold rate_constant_per_min"),
        (lambda: predict("kinetics", np.ones((2, 1)), GIVEN, np.ones((3, 1))), "do not broadcast"),
        (lambda: predict("kinetics", [np.nan], GIVEN, [1]), "finite"),
        (lambda: Posterior("kinetics", {}), "missing field baseline"),
        (lambda: Posterior("kinetics", GIVEN, [{"time_min": 1}]), "a reading lacks its absorbance"),
        (lambda: Posterior("kinetics", GIVEN).interval("k"), "rate_constant_per_min"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ChemLabError, match=cause):
        call()


def test_the_loop_of_next_readings_ends_with_the_budget(core_family):
    lab = Lab(core_family, 0, budget=2)
    while step := Posterior.of(lab).next_reading():
        lab.measure(**step)
    assert len(lab.readings) == 2


@pytest.mark.slow
def test_the_loop_of_next_readings_ends_by_itself_in_every_laboratory(any_level):
    lab = Lab(any_level, 0)
    while step := Posterior.of(lab).next_reading():
        lab.measure(**step)
    assert lab.remaining < lab.budget / 4


def test_there_is_no_next_reading_after_the_answer_or_for_half_a_reading():
    lab = Lab("kinetics", 0)
    assert Posterior("kinetics", lab.given).next_reading()
    assert Posterior("kinetics", lab.given, remaining=0.5).next_reading() == {}
    lab.submit()
    assert Posterior.of(lab).next_reading() == {}
