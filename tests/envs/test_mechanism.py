"""The mechanism laboratory against rate equations written out by hand, and against closed forms."""

import itertools
import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from chemlab_gym import Lab, get_family
from chemlab_gym.envs import mechanism as laboratory

CONSTANTS = {"turnover_per_h": 200.0, "km_M": 0.25, "dimer_mM": 1.2, "waking_rate": 2.5, "dying_rate": 0.9}
CONSTANTS |= {"inhibition_M": 0.2}
PLAIN = {"catalyst": "monomer", "activation": "none", "deactivation": "none", "product_inhibition": "no"}
RUN = {"substrate_M": 0.5, "catalyst_mM": 4.0, "product_M": 0.1, "duration_h": 3.0}


def course(features, substrate, catalyst_mM, product, times):
    """As the prompt describes it. The rows are S, P, pre, cat, catS, catP, cat2, dead, poison and L."""
    k, km, kd, a, d, ki = CONSTANTS.values()
    form, waking, dying, inhibited = features.values()
    r, paired = k * 0.003 / (km + 0.3), form == "two-catalyst step"

    def slopes(time, state):
        s, p, pre, cat, cat_s, cat_p, cat_2, _, poison, ligand = state
        binding = 2 * k / km * s * cat - (2 * k if paired else k) * cat_s
        turning = 2 * k / 0.003 * cat_s * cat if paired else k * cat_s
        pairing = (1e3 * k / kd * cat**2 - k * cat_2) * (form == "off-cycle dimer")
        holding = (k / ki * cat * p - k * cat_p) * (inhibited == "yes")
        shedding = 2 * a * r * pre - 8 * a * r / 0.003 * cat * ligand
        wakes = {"none": 0, "on its own": a * r * pre, "by S": a * r / 0.3 * pre * s}.get(waking, shedding)
        free = {"on its own": d * r, "by P": 2 * d * r * p / 0.3, "by S": 2 * d * r * s / 0.3}
        free |= {"by a second catalyst": 4 * d * r * cat / 0.003, "by a poison in S": 10 * r * poison / 0.003}
        bound = {"of catS by P": 3 * d * r * p / 0.3, "of catS by S": 3 * d * r * s / 0.3}
        bound |= {"of catS by a poison in S": 10 * r * poison / 0.003}
        dies, bound_dies = free.get(dying, 0) * cat, bound.get(dying, 0) * cat_s
        return [
            *(bound_dies - binding, turning - holding, -wakes),
            wakes - binding + turning - 2 * pairing - holding - dies,
            *(binding - turning - bound_dies, holding, pairing, dies + bound_dies),
            *(-(dies + bound_dies) * ("poison" in dying), wakes * ("ligand" in waking)),
        ]

    start = np.zeros(10)
    start[[0, 1, 3 if waking == "none" else 2]] = substrate, product, catalyst_mM / 1e3
    start[8] = 0.4 * d * 0.003 / 0.3 * substrate * ("poison" in dying)
    return solve_ivp(slopes, (0, times[-1]), start, "LSODA", times, rtol=1e-8, atol=1e-12).y


def pinned(features, level=2):
    return Lab("mechanism", 0, level=level, hidden=features | CONSTANTS, noise=0)


def mechanisms(level):
    choices = get_family("mechanism").at_level(level).hidden
    return [
        dict(zip(PLAIN, options, strict=True)) for options in itertools.product(*(choices[f].options for f in PLAIN))
    ]


@pytest.mark.parametrize("level", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_every_instrument_and_the_plant_follow_the_rate_equations(level):
    for features in mechanisms(level)[::5]:
        lab = pinned(features, level)
        reading, shares = lab.hplc(**RUN), lab.nmr(**RUN)["share"]
        s, _, pre, _, cat_s, cat_p, cat_2, dead, *_ = course(features, 0.5, 4, 0.1, reading["time_h"])
        assert reading["conversion"] == pytest.approx(1 - (s + cat_s) / 0.5, abs=1e-3), features
        expected = np.array([pre, 2 * cat_2, cat_p, dead])[:, -1] / 0.004
        assert list(shares.values()) == pytest.approx(expected, abs=2e-3), features
        least = lab.submit().solution["plant_catalyst_mM"]
        left = [course(features, 2, factor * least, 0, [8])[[0, 4]].sum() / 2 for factor in (0.99, 1.01)]
        assert left[0] > 0.1 > left[1], features


def test_the_plain_cycle_is_that_of_michaelis_and_menten():
    """Its integrated rate law holds while there is little catalyst, after the lag in which the complex forms."""
    lag = 1 / (2 * 200 / 0.25 * 0.5 + 2 * 200)
    reading = pinned(PLAIN).probe(substrate_M=0.5, catalyst_mM=0.5, product_M=0, duration_h=8)
    for time, conversion in zip(reading["time_h"], reading["conversion"], strict=True):
        assert 0.5 * conversion - 0.25 * math.log(1 - conversion) == pytest.approx(200 * 5e-4 * (time - lag), rel=3e-3)


def test_levels_widen_the_mechanisms_and_tighten_the_budget():
    assert [len(mechanisms(level)) for level in (1, 2, 3)] == [24, 108, 216]
    assert [get_family("mechanism").at_level(level).budget for level in (1, 2, 3)] == [19, 15, 13]


def test_base_rates_earn_little_and_the_plant_lies_beyond_the_bench():
    family = get_family("mechanism")
    flat = {name: dict.fromkeys(family.hidden[name].options, 1 / len(family.hidden[name].options)) for name in PLAIN}
    assert pinned(PLAIN).submit(**flat, plant_catalyst_mM=1e-3).parts["mechanism"] == pytest.approx(108**-0.5)
    assert family.limits["substrate_M"][1] < laboratory.PLANT_M
