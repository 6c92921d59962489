"""The solver against published values, closed forms and SciPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from chemlab_gym.errors import ChemLabError
from chemlab_gym.reactions import Network, SolveError, parse_step

ROBERTSON = Network(["A -> B", "2 B -> B + C", "B + C -> A + C"])
CHAIN = Network(["A <=> B", "B -> C"])
MASSES = np.array([1, 1, 2, 2, 3, 3])
# Both ways to compute rates: written out, and for more than 32 steps from a table.
SIZES = [(0, 8), (1, 30), *(pytest.param(seed, 5 * seed, marks=pytest.mark.slow) for seed in range(2, 10))]


def random_network(rng, lines):
    """Steps of up to third order that conserve `MASSES`."""
    steps = []
    while len(steps) < lines:
        sides = [sorted(rng.integers(6, size=rng.choice([1, 2, 3], p=[0.45, 0.45, 0.1]))) for _ in range(2)]
        if sides[0] != sides[1] and MASSES[sides[0]].sum() == MASSES[sides[1]].sum():
            steps.append(rng.choice([" -> ", " <=> "]).join(" + ".join(f"X{i}" for i in side) for side in sides))
    return Network(steps, [f"X{i}" for i in range(6)])


def radau(network, k, start, times):
    steps = [parse_step(step) for step in network.steps]
    used = np.array([[step.reactants.count(name) for name in network.species] for step in steps])
    made = np.array([[step.products.count(name) for name in network.species] for step in steps])

    def slopes(time, y):
        return (k * np.prod(y**used, axis=1)) @ (made - used)

    return solve_ivp(slopes, (0, times[-1]), start, "Radau", times, rtol=1e-9, atol=1e-13).y.T


def oscillates(network, k, start):
    changes = np.diff(network.simulate(k, start, np.linspace(1, 10, 1000)), axis=0)
    return ((changes[:-1] > 1e-4) & (changes[1:] < -1e-4)).sum(axis=0).max() > 3


def test_robertson():
    published = [[0.715827068719, 9.18553476456e-6, 0.284163745746], [0.0178659211, 7.2747515e-8, 0.9821340061]]
    np.testing.assert_allclose(ROBERTSON.simulate([0.04, 3e7, 1e4], {"A": 1}, [40, 1e5]), published, rtol=1e-6)


@pytest.mark.parametrize(("seed", "lines"), SIZES)
def test_random_networks_agree_with_radau(seed, lines):
    rng = np.random.default_rng(seed)
    network, times = random_network(rng, lines), [0.01, 0.3, 10]
    for share in (1, 0.3):
        k = 10 ** rng.uniform(-2, 4, len(network.steps)) * (rng.random(len(network.steps)) < share)
        expected = radau(network, k, start := rng.random(6), times)
        for rtol in (1e-3, 1e-6):
            np.testing.assert_allclose(network.simulate(k, start, times, rtol), expected, 10 * rtol, rtol / 100)


@pytest.mark.parametrize(("seed", "lines"), SIZES)
def test_extreme_constants_conserve_mass_and_a_batch_has_the_bits_of_single_solves(seed, lines):
    rng = np.random.default_rng(seed)
    network, times = random_network(rng, lines), [0, 1e-6, 1, 1, 1e3, 1e6]
    k = 10 ** rng.uniform(-9, 9, (101, len(network.steps))) * (rng.random((101, len(network.steps))) < 0.7)
    start = rng.random((101, 6)) * (rng.random((101, 6)) < 0.7)
    singles = {}
    for row in range(101):
        try:
            singles[row] = network.simulate(k[row], start[row], times)
        except SolveError:  # the one excuse is a chemical oscillator, with too many periods to follow
            assert oscillates(network, k[row], start[row])
    k, start = k[list(singles)], start[list(singles)]
    batch = network.simulate(k, start, times)
    assert batch.min() >= 0
    np.testing.assert_allclose(batch @ MASSES, np.tile(start @ MASSES, (6, 1)).T, rtol=1e-6)
    assert batch.tobytes() == np.array(list(singles.values())).tobytes()
    assert (batch[:, 0] == start).all()
    assert (batch[:, 2] == batch[:, 3]).all()


@pytest.mark.parametrize("slow", [1, 1e-3, 1e-6, 1e-9])
def test_a_slow_leak_from_a_fast_equilibrium(slow):
    assert CHAIN.advance((1e9, 7e8, slow), (1, 0, 0), 1.7 / slow)[2] == pytest.approx(1 - np.exp(-1), rel=1e-6)


def test_a_slow_leak_from_a_fast_cycle():
    cycle = Network(["A -> D", "A -> B", "B -> C", "C -> A"])
    assert cycle.advance((1e-6, 1e9, 5e8, 2.5e8), {"A": 1}, 7e6)[1] == pytest.approx(1 - np.exp(-1), rel=1e-6)


@pytest.mark.parametrize(("seeding", "growth"), [(1e-3, 10), (1e-9, 1), (1e-9, 1e9)])
def test_autocatalysis_ignites_on_time_from_any_seed(seeding, growth):
    times = np.array([0.5, 1, 1.1, 1000]) * np.log(growth / seeding) / growth
    decay = np.exp(-(seeding + growth) * times)
    result = Network(["A -> B", "A + B -> 2 B"]).simulate((seeding, growth), {"A": 1}, times)
    np.testing.assert_allclose(result[:, 0], (seeding + growth) * decay / (seeding + growth * decay), atol=1e-5)


WATER, WATER_M, WATER_K = Network(["H2O <=> H + OH"]), 55.5, (2.5e-5, 1.4e11)


@pytest.mark.parametrize("rtol", [1e-3, 1e-6])
@pytest.mark.parametrize("solutes", [0.0, 1e-4, 0.1])
def test_a_solvent_does_not_set_the_accuracy_of_its_ions(rtol, solutes):
    """From pure water, and from an acid with as much base: dH/dt = k (level^2 - H^2)."""
    level = np.sqrt(WATER_K[0] * (WATER_M + solutes) / WATER_K[1])
    times = np.geomspace(1e-7, 1e3, 40)
    turn = np.tanh(WATER_K[1] * level * times)
    exact, start = level * (solutes + level * turn) / (level + solutes * turn), (WATER_M, solutes, solutes)
    alone = [WATER.advance(WATER_K, start, time, rtol)[1] for time in times]
    for found in (alone, WATER.simulate([WATER_K] * 16, start, times, rtol)[0, :, 1]):
        np.testing.assert_allclose(found, exact, rtol=5 * rtol, atol=rtol * solutes / 1000)


def test_sources_and_sinks():
    assert Network(["-> A", "A ->"]).advance((3, 2), {}, 0.5) == pytest.approx((1.5 * (1 - np.exp(-1)),), rel=1e-6)
    assert Network(["-> A"]).advance((3,), {}, 2) == pytest.approx((6,))


@pytest.mark.parametrize(("amount", "time"), [(2.0**-40, 1), (2.0**60, 2.0**-30)])
def test_units_do_not_matter(amount, time):
    k = np.array([0.04, 3e7 / amount, 1e4 / amount]) / time
    scaled = ROBERTSON.simulate(k, {"A": amount}, [40 * time]) / amount
    assert (scaled == ROBERTSON.simulate([0.04, 3e7, 1e4], {"A": 1}, [40])).all()


def test_results_are_smooth_enough_for_finite_differences():
    network, times = Network(["S + cat <=> catS", "catS -> P + cat", "cat -> dead"]), [0.3, 1, 2, 4]
    k = [1e3, 1e3, 50, 0.5] * np.random.default_rng(0).lognormal(0, 0.7, (2000, 1, 4))

    def sensitivity(nudge, rtol):
        result = network.simulate(k * (1 + nudge * np.eye(5, 4, -1)), {"S": 1, "cat": 0.03}, times, rtol)
        return (result[:, 1:] - result[:, :1]) / nudge

    assert abs(sensitivity(1e-6, 1e-4) - sensitivity(1e-5, 1e-9)).max() < 1e-3


def test_constants_and_starts_broadcast():
    k, amounts = np.random.default_rng(0).random((3, 4, 1)).transpose(1, 2, 0), np.array([1.0, 2.0, 5.0])
    result = CHAIN.simulate(k, {"A": amounts, "C": 1}, [1, 2])
    assert result.shape == (4, 3, 2, 3)
    assert (result[2, 1] == CHAIN.simulate(k[2, 0], (2, 0, 1), [1, 2])).all()
    assert CHAIN.simulate(np.ones((0, 3)), {"A": 1}, [1]).shape == (0, 1, 3)
    assert CHAIN.simulate(np.ones(3), {"A": 1}, []).shape == (0, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": (1, -2, 1)}, r"negative.*k\[1\], of B -> A, is -2"),
        ({"k": (1, 1, np.nan)}, r"k\[2\]"),
        ({"k": (np.inf, 1, 1)}, r"k\[0\]"),
        ({"k": [(1, 1, 1)] * 21 + [(1, 1, -1)]}, r"solve \[21\] of the batch.*B -> C"),
        ({"k": (1, 1)}, "one number for each step, 3 in all"),
        ({"k": ("1", "1", "1")}, "k must be"),
        ({"k": np.broadcast_to(1.0, (10**9, 3))}, "in parts"),
        ({"k": np.ones((2, 3)), "start": {"A": [1, 2, 3]}}, "do not broadcast"),
        ({"start": {"a": 1}}, "unknown species 'a'"),
        ({"start": {"B": -1}}, "B is -1"),
        ({"start": (1, 0)}, "one number for each species"),
        ({"times": (1, 3, 2)}, r"rising order; times\[2\] is 2.0, after 3.0"),
        ({"times": (-1,)}, "at least 0"),
        ({"times": (1, np.inf)}, "finite"),
        ({"times": 5}, "sequence"),
        ({"rtol": 0}, "rtol must be"),
        ({"rtol": np.nan}, "rtol must be"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ChemLabError, match=message):
        CHAIN.simulate(**{"k": (1, 1, 1), "start": {"A": 1}, "times": (1,)} | change)


@pytest.mark.parametrize("rtol", [1e-2, 1e-6])
@pytest.mark.parametrize("step", ["A -> 2 A", "2 A -> 3 A"])
def test_an_explosion_raises(step, rtol):
    with pytest.raises(SolveError, match="without bound"):
        Network([step]).simulate([1], {"A": 1}, [1000], rtol)


def test_endless_oscillation_raises():
    brusselator = Network(["-> X", "2 X + Y -> 3 X", "X -> Y", "X ->"])
    with pytest.raises(SolveError, match="million time steps"):
        brusselator.simulate((1, 1, 3, 1), (1, 1), [1e9])
