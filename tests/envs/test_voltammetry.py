"""Voltammograms against the textbook limits, against cvsim, and against a fine grid of every species in SciPy."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from chemlab_gym import Lab
from chemlab_gym.envs.voltammetry import MECHANISMS, VOLTAMMETRY, Given, Hidden, Scan, applied, currents

F, F_OVER_RT, AREA, D = 96485.33, 96485.33 / (8.314462 * 298.15), 0.0707, 1e-5
IDEAL = Hidden(0, -1.0, 1e3, 0, 0, 0, 0, D, 0, 0, 0)  # fast, with no resistance, capacitance or baseline
CONSTANTS = {
    "E": {},
    "EC": {"k_per_s": 20},
    "reversible EC": {"k_per_s": 20, "equilibrium": 5},
    "ECE": {"k_per_s": 20},
    "catalytic": {"k_per_s": 20},
    "CE": {"k_per_s": 200, "equilibrium": 5},
    "dimerisation": {"k2_per_M_s": 2e4},
    "disproportionation": {"k2_per_M_s": 2e4},
    "EE": {"gap_V": 0.12},
}


def cell(mechanism, base=IDEAL, **values):
    return base._replace(mechanism=list(MECHANISMS).index(mechanism), **values)


def peak(hidden, centre_V):
    """The height, in units of F A C sqrt(F v D / RT), and the potential. Shifted scans fill in between the points."""
    scans = [Scan(centre_V + 0.35 + shift, 0.6, 1.0, 1.0) for shift in np.arange(6) * 0.005]
    traces = [(-currents(hidden, Given(0), scan)[:20], scan) for scan in scans]
    height, volts = max((i, applied(scan, n / 40)) for trace, scan in traces for n, i in enumerate(trace, 1))
    return height / (F * AREA * math.sqrt(F_OVER_RT * D)), volts


@pytest.mark.parametrize(
    ("hidden", "height", "volts"),
    [
        (cell("E"), 0.4463, -1.0285),
        (cell("E", k0_cm_s=1e-4), 0.3506, -1 - (0.78 + math.log(math.sqrt(D * F_OVER_RT / 2) / 1e-4)) * 2 / F_OVER_RT),
        (cell("EC", k_per_s=100 * F_OVER_RT), 0.496, -1 + (math.log(100) / 2 - 0.78) / F_OVER_RT),
        (cell("ECE", k_per_s=1e3 * F_OVER_RT), 0.992, -1 + (math.log(1e3) / 2 - 0.78) / F_OVER_RT),
        (cell("dimerisation", k2_per_M_s=1e6 * F_OVER_RT), 0.527, -1 + (math.log(4e3 / 3) / 3 - 0.902) / F_OVER_RT),
    ],
    ids=["reversible", "irreversible", "EC", "ECE", "dimerisation"],
)
def test_peaks_are_those_of_nicholson_shain_and_saveant(hidden, height, volts):
    found, at = peak(hidden, volts)
    assert found == pytest.approx(height, rel=0.012)
    assert at == pytest.approx(volts, abs=0.005)


def test_catalysis_has_a_plateau_that_the_scan_rate_leaves_alone():
    for rate in (0.02, 1):
        trace = currents(cell("catalytic", k_per_s=1000), Given(0), Scan(-0.7, 0.6, rate, 2.0))
        assert trace[19] == pytest.approx(-F * AREA * 2 * math.sqrt(D * 1000), rel=0.01)


def test_a_blank_charges_its_double_layer_through_the_resistance():
    blank, scan = IDEAL._replace(potential_V=-5, resistance_ohm=600, capacitance_uF=4), Scan(-0.2, 1.0, 100, 1.0)
    seconds = np.arange(1, 21) / 20 / 100
    expected = -4 * 100 * (1 - np.exp(-seconds / 2.4e-3))
    assert currents(blank, Given(0), scan)[:20] == pytest.approx(expected, abs=5)


def on_a_fine_grid(mechanism, hidden, scan):
    """O, R and a third species each diffuse and react by themselves. The electrode's potential is one more unknown."""
    k, total, ratio = hidden.k_per_s, 2 * scan.window_V / scan.rate_V_s, hidden.equilibrium
    k2 = hidden.k2_per_M_s * scan.concentration_mM / 1e3
    gaps = np.geomspace(2e-4, 0.8, 60) * math.sqrt(D * total)
    cells, bulk = (gaps + np.r_[0, gaps[:-1]]) / 2, np.array([1.0, 0, 0])
    if mechanism == "CE":
        bulk = np.array([1, 0, ratio]) / (1 + ratio)

    def reactions(o, r, third):
        rate, change = {
            "EC": (k * r, (0, -1, 0)),
            "reversible EC": (k * (r - third / (ratio or 1)), (0, -1, 1)),
            "ECE": (k * r, (0, -1, 1)),
            "catalytic": (k * r, (1, -1, 0)),
            "CE": (k * (o - third / (ratio or 1)), (-1, 0, 1)),
            "dimerisation": (k2 * r * r, (0, -2, 0)),
            "disproportionation": (k2 * r * r, (1, -2, 0)),
        }.get(mechanism, (r, (0, 0, 0)))
        return np.outer(change, rate)

    def transfer(k0, oxidised, reduced, over):
        return k0 * (oxidised * math.exp(-F_OVER_RT * over / 2) - reduced * math.exp(F_OVER_RT * over / 2))

    def current(time, state):
        return 1e6 * (applied(scan, time / total) - state[-1]) / hidden.resistance_ohm

    def slopes(time, state):
        amounts, over = state[:-1].reshape(3, -1), state[-1] - hidden.potential_V
        (o, r, third), flows = amounts[:, 0], np.zeros((3, len(gaps) + 1))
        first, second = transfer(hidden.k0_cm_s, o, r, over), 0.0
        flows[:, 1:] = -D * np.diff(np.c_[amounts, bulk]) / gaps
        if mechanism == "EE":
            second = transfer(3, r, third, over + hidden.gap_V)
            flows[:, 0] = 0, -second, second
        if mechanism == "ECE":
            second = 100 * third
            flows[2, 0] = -second
        flows[:2, 0] += -first, first
        charging = current(time, state) + F * AREA * scan.concentration_mM * (first + second)
        return np.r_[(reactions(*amounts) - np.diff(flows) / cells).ravel(), charging / hidden.capacitance_uF]

    times, start = total * np.arange(1, 41) / 40, np.r_[np.repeat(bulk, len(gaps)), scan.start_V]
    states = solve_ivp(slopes, (0, total), start, "BDF", times, rtol=1e-6, atol=1e-8).y.T
    return np.array([current(time, state) for time, state in zip(times, states, strict=True)])


@pytest.mark.slow
@pytest.mark.parametrize("scan", [Scan(-0.75, 0.6, 0.3, 2.0), Scan(-0.6, 1.0, 30, 4.0)], ids=["slow", "fast"])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_every_mechanism_follows_a_fine_grid_through_a_real_cell(mechanism, scan):
    real = IDEAL._replace(k0_cm_s=0.02, resistance_ohm=200, capacitance_uF=2)
    hidden = cell(mechanism, real, **CONSTANTS[mechanism])
    expected = on_a_fine_grid(mechanism, hidden, scan)
    assert currents(hidden, Given(0), scan) == pytest.approx(expected, abs=0.02 * np.abs(expected).max())


@pytest.mark.slow
def test_cvsim_agrees():
    """Its chemical rate constants are for each time step, here 1 ms, although it documents them as for each second."""
    mechanisms = pytest.importorskip("cvsim.mechanisms")
    shared, details = (-0.7, -1.3, -1.0, 1.0, 1.0, D, D, 0.5, 0.01), {"step_size": 1.0, "temperature": 298.15}
    cases = {
        cell("E", k0_cm_s=0.01): mechanisms.E_q(*shared, **details),
        cell("reversible EC", k0_cm_s=0.01, k_per_s=8, equilibrium=4): mechanisms.E_qC(*shared, 8e-3, 2e-3, **details),
    }
    for hidden, theirs in cases.items():
        expected = 1e6 * theirs.simulate()[1][29::30]
        assert currents(hidden, Given(0), Scan(-0.7, 0.6, 1.0, 1.0)) == pytest.approx(
            expected, abs=0.02 * -expected.min()
        )


def test_a_scan_gives_its_potentials_and_only_the_true_mechanisms_constants_count():
    lab = Lab(VOLTAMMETRY, 0, noise=0, hidden={"mechanism": "EC"})
    reading = lab.scan(start_V=-0.5, window_V=1, rate_V_s=1, concentration_mM=1)
    assert reading["applied_V"][::13] == pytest.approx([-0.55, -1.2, -1.15, -0.5])
    truth = lab.submit().truth
    hidden = Hidden(*lab.family.hidden.to_numbers(truth, {}))
    assert reading["current_uA"] == pytest.approx(currents(hidden, Given(0), Scan(-0.5, 1, 1, 1)), rel=1e-6, abs=1e-6)
    lab.reset()
    right = {name: truth[name] for name in ("mechanism", "potential_V", "k0_cm_s", "k_per_s")}
    assert lab.submit(**right, gap_V=0.2).reward == pytest.approx(1)
