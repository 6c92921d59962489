from dataclasses import replace

import pytest

from chemlab_gym import Lab, get_family
from chemlab_gym.bayes import Posterior


@pytest.mark.parametrize("k", [0.003, 0.05, 0.4])
def test_the_best_time_for_a_decay_is_its_lifetime(k):
    lab = Lab("kinetics", seed=0, hidden={"rate_constant_per_min": k}, noise=0.1)
    lab.measure_all([{"time_min": lifetimes / k} for lifetimes in (0.3, 2, 3)])
    assert Posterior.of(lab).next_reading()["time_min"] == pytest.approx(1 / k, rel=0.05)


def test_with_constant_noise_the_best_temperatures_are_both_ends():
    arrhenius = get_family("arrhenius")
    flat = replace(arrhenius, noise=arrhenius.noise._replace(sd=lambda hidden, given, setting, mean: given.noise_sd))
    for seed in range(5):
        lab = Lab(flat, seed=seed)
        while lab.remaining:
            lab.measure(**Posterior.of(lab).next_reading())
        assert {round(reading["temperature_K"]) for reading in lab.readings} == {300, 510}
