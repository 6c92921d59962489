import numpy as np
import pytest
from scipy import stats

from chemlab_gym.bayes import log_likelihood, predict, sample_given, sample_prior, simulate

GIVEN = {"baseline": 0.2, "amplitude": 0.8, "noise_sd": 0.025}


def test_the_batched_model_is_the_textbook_one_and_broadcasts():
    k, times = sample_prior("kinetics", GIVEN, 7, seed=0), np.geomspace(1, 100, 5)[:, None, None]
    expected = 0.2 + 0.8 * np.exp(-k[:, 0] * times[..., 0])
    assert predict("kinetics", k, GIVEN, times)[0] == pytest.approx(expected)
    readings = simulate("kinetics", k, GIVEN, times, seed=1)
    assert readings.shape == (5, 7)
    assert log_likelihood("kinetics", k, GIVEN, times, readings) == pytest.approx(
        stats.norm.logpdf(readings, expected, 0.025)
    )


def test_each_likelihood_is_the_density_of_its_simulator(family):
    if not family.apparatus.one_number_a_turn:
        pytest.skip("its noise is the same Gaussian, and test_bench.py checks the likelihood of a history")
    given = sample_given(family, 1, seed=0)[0]
    hidden = sample_prior(family, given, 1, seed=0)[0]
    setting = [quantity.high for quantity in family.settings.values()]
    readings = simulate(family, hidden, given, np.tile(setting, (5000, 1)), seed=0)
    logarithmic = family.reading.quantity.axis == "log"
    draws = np.log(readings) if logarithmic else readings
    grid = np.linspace(2 * draws.min() - draws.max(), 2 * draws.max() - draws.min(), 20_001)
    density = np.exp(log_likelihood(family, hidden, given, setting, np.exp(grid) if logarithmic else grid))
    cumulative = np.cumsum(density) * (grid[1] - grid[0])
    assert stats.kstest(draws, lambda x: np.interp(x, grid, cumulative)).pvalue > 1e-3
