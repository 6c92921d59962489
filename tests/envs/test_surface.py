"""The rate laws against Carr's measurements, and against elementary steps that SciPy integrates."""

import copy
import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

from chemlab_gym import Lab
from chemlab_gym.envs.surface import SURFACE
from chemlab_gym.reactions.adsorption import SECOND_SITES, SLOW_STEPS, Feed, Law, forward_rate, is_sound

STRUCTURES = [
    options for options in product(*map(range, (7, 3, 3, 3, 3, 3, 9))) if is_sound(Law(*options, *[1] * 8), None)
]

# The isomerisation of n-pentane (Carr, Ind. Eng. Chem. 52, 391, 1960), as in Bates and Watts (1988), table A1.5.
CARR = {
    "hydrogen": "205.8 404.8 209.7 401.6 224.9 402.6 212.7 406.2 133.3 470.9 300.0 301.6 "
    "297.3 314.0 305.7 300.1 305.4 305.2 300.1 106.6 417.2 251.0 250.3 145.1",
    "pentane": "90.9 92.9 174.9 187.2 92.7 102.2 186.9 192.6 140.8 144.2 68.3 214.6 "
    "142.2 146.7 142.0 143.7 141.1 141.5 83.0 209.6 83.9 294.4 148.0 291.0",
    "isopentane": "37.1 36.3 49.4 44.9 116.3 128.9 134.4 134.9 87.6 86.9 81.7 101.7 "
    "10.5 157.1 86.0 90.2 87.4 87.0 66.4 33.0 32.9 41.5 14.7 50.2",
    "rate": "3.541 2.397 6.694 4.722 0.593 0.268 2.797 2.451 3.196 2.021 0.896 5.084 "
    "5.686 1.193 2.648 3.303 3.054 3.302 1.271 11.648 2.002 9.604 7.754 11.590",
}


def test_carrs_measurements_give_the_published_constants():
    """His law is ours with A, P and hydrogen adsorbed whole, and with B in the gas at a pressure of 1."""
    runs = np.array([column.split() for column in CARR.values()], float).T

    def law(logarithms):
        rate, hydrogen, pentane, isopentane = np.exp(logarithms)
        return Law(2, 1, 0, 1, 1, 0, 0, rate, 0, 0, pentane, 0, isopentane, hydrogen, 0)

    def misses(logarithms):
        return [
            forward_rate(law(logarithms), Feed(n, 1, iso, h, 0), 1.632, 0) * (1 - iso / n / 1.632) - rate
            for h, n, iso, rate in runs
        ]

    found = least_squares(misses, np.log([0.01, 0.1, 0.1, 0.1]), xtol=1e-14, ftol=1e-14).x
    assert forward_rate(law(found), Feed(1e12, 1, 0, 0, 0), 1.632, 0) == pytest.approx(35.92, rel=2e-3)
    assert np.exp(found[1:]) == pytest.approx([0.0708, 0.0377, 0.167], rel=1e-2)


def elementary_steps(law, feed, equilibrium):
    """By name: what each step uses, what it makes, and its equilibrium constant with the pressures taken in."""
    forms = dict(zip("ABPWX", law[1:6], strict=True))
    strengths, bars = dict(zip("ABPWX", law[10:], strict=True)), dict(zip("ABPWX", feed, strict=False))
    site = {gas: "2" if gas in SECOND_SITES[law.second_sites] else "1" for gas in forms}
    steps = {gas: ([site[gas]] * n, [gas] * n, strengths[gas] * bars[gas]) for gas, n in forms.items() if n}
    must_desorb = list(SLOW_STEPS)[law.slow_step] == "desorption of P"  # otherwise P comes off into the gas at once
    used, made = ["A"] * forms["A"] + ["B"] * forms["B"], ["P"] * forms["P"] * must_desorb
    drive = equilibrium * bars["A"] * bars["B"] / bars["P"]
    ratio = drive * (steps["P"][2] if made else 1) / math.prod(steps[gas][2] for gas in set(used))
    freed, taken = Counter(site[gas] for gas in used), Counter(site[gas] for gas in made)
    in_the_gas = math.prod(bars[gas] for gas in "AB" if not forms[gas])
    left, right = used + list((taken - freed).elements()), made + list((freed - taken).elements())
    return steps | {"reaction": (left, right, ratio)}, in_the_gas


def steady_rate(law, feed, equilibrium):
    """Over the slow step's k. Every other step is ten billion times as fast."""
    steps, in_the_gas = elementary_steps(law, feed, equilibrium)
    slow = {"adsorption of A": "A", "adsorption of B": "B", "desorption of P": "P"}
    slow = slow.get(list(SLOW_STEPS)[law.slow_step], "reaction")
    forward = {"A": feed.a_bar, "B": feed.b_bar, "P": steps.get("P", [0] * 3)[2], "reaction": in_the_gas}[slow]
    names = list("12ABPWX")

    def rate(name, coverages):
        used, made, ratio = steps[name]
        there, back = (math.prod(coverages[names.index(one)] for one in side) for side in (used, made))
        return (forward if name == slow else 1e10) * (there - back / ratio)

    changes = {name: [made.count(one) - used.count(one) for one in names] for name, (used, made, _) in steps.items()}
    slopes = lambda time, y: sum(rate(name, y) * np.array(change) for name, change in changes.items())  # noqa: E731
    end = solve_ivp(slopes, (0, 0.1), [1, 1, 0, 0, 0, 0, 0], "LSODA", rtol=1e-8, atol=1e-11).y[:, -1]
    return rate(slow, end) * (-1 if slow == "P" else 1)


def test_the_net_rate_is_that_of_the_elementary_steps():
    random = np.random.default_rng(0)
    whole_steps = [one for one in STRUCTURES if not list(SLOW_STEPS)[one[0]].startswith("half")]
    for slow in sorted({one[0] for one in whole_steps}):
        for structure in random.permutation([one for one in whole_steps if one[0] == slow])[:6].tolist():
            law = Law(*structure, 1, 0, 0, *random.uniform(0.5, 5, 5))
            feeds = [Feed(*random.uniform(0.5, 2, 5)) for _ in range(2)]
            ours = [forward_rate(law, f, 9, 0) * (1 - f.p_bar / (9 * f.a_bar * f.b_bar)) for f in feeds]
            theirs = [steady_rate(law, feed, 9) for feed in feeds]
            assert ours[0] / ours[1] == pytest.approx(theirs[0] / theirs[1], rel=1e-3), structure


def test_a_slow_first_half_gives_the_law_of_horiuti_and_polanyi():
    def textbook(a, b):
        return 3 * a * math.sqrt(7 * b) / (1 + 3 * a + math.sqrt(7 * b)) ** 2

    law = Law(4, 1, 2, 0, 0, 0, 0, textbook(0.1, 0.1), 0, 0, 3, 7, 0, 0, 0)
    assert forward_rate(law, Feed(0.02, 1.5, 1, 1, 1), 9, 0) == pytest.approx(textbook(0.02, 1.5))


def test_adsorption_lowers_the_apparent_activation_energy_by_its_heat():
    """Temkin's rule, on a surface that is nearly bare."""
    law, kelvin = Law(2, 1, 0, 0, 0, 0, 0, 1, 100, 90, 5, 0, 0, 0, 0), np.array([500, 540])
    cold, hot = (forward_rate(law, Feed(1e-9, 1, 0, 0, 0, t - 273.15), 9, -50) for t in kelvin)
    heat = 523.15 * (8.31446 * math.log(5) + 90) / 1e3
    assert 8.31446e-3 * math.log(hot / cold) / -np.diff(1 / kelvin)[0] == pytest.approx(100 - heat, rel=1e-5)


def test_no_two_laws_behave_alike():
    """With every adsorption constant 1, two laws that only name one function in two ways would give the same rates."""
    feeds = [Feed(*np.exp(row)) for row in np.random.default_rng(0).uniform(-8, 8, (12, 5))]
    laws = (Law(*structure, 1, 0, 0, 1, 1, 1, 1, 1) for structure in STRUCTURES)
    shapes = {tuple(round(math.log(forward_rate(law, feed, 3, 0)), 6) for feed in feeds) for law in laws}
    assert len(shapes) == len(STRUCTURES) == 1998


def test_a_run_turns_one_gas_down_between_the_blank_and_the_ceiling():
    lab = Lab(SURFACE, 0, noise=0)
    feed = {"a_bar": 1, "b_bar": 0.5, "p_bar": 0.01, "w_bar": 0.02, "x_bar": 0.03, "temperature_C": 260}
    rates = lab.run(**feed, turned_down="B")["rate_per_s"]
    law = Law(*lab.family.hidden.to_numbers(lab.submit().truth, {}))
    reaction = lab.given["equilibrium_per_bar"], lab.given["heat_kj_mol"]
    true = np.array([forward_rate(law, Feed(**feed | {"b_bar": b}), *reaction) for b in (0.5, 0.15, 0.045)])
    assert rates == pytest.approx(1e-4 + 1 / (1 + 1 / true))


def test_right_predictions_earn_their_half_under_any_law():
    lab = Lab(SURFACE, 0)
    right = copy.deepcopy(lab).submit().solution
    wrong = min(right["slow_step"], key=right["slow_step"].get)
    assert lab.submit(**right | {"slow_step": wrong}).reward == pytest.approx(0.5)
