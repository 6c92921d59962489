import math

import numba
import numpy as np
import pytest
from scipy import stats

from chemlab_gym import get_family
from chemlab_gym.engine.draws import derive, normal, uniform
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.sums import dot, total_of


def _exp_and_log(chem, x, exps, logs):
    for i in range(len(x)):
        exps[i], logs[i] = math.exp(x[i]), math.log(x[i])


def _draw(chem, key, normals, uniforms):
    for i in range(len(normals)):
        normals[i], uniforms[i] = normal(derive(key, i)), uniform(derive(key, i))


def compiled_exp_and_log(x):
    exps, logs = np.empty_like(x), np.empty_like(x)
    kernel(get_family("kinetics"), _exp_and_log)(x, exps, logs)
    return exps, logs


@pytest.fixture(scope="module")
def draws():
    normals, uniforms = np.empty((2, 10_000_000))
    kernel(get_family("kinetics"), _draw)(np.uint64(1), normals, uniforms)
    return normals, uniforms


def test_exp_and_log_agree_with_the_c_library():
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(-700, 700, 50_000), random.normal(0, 1, 50_000)])
    np.testing.assert_array_max_ulp(compiled_exp_and_log(x)[0], np.array([math.exp(value) for value in x]), 2)
    x = np.concatenate([np.exp(random.uniform(-740, 709, 50_000)), random.uniform(0.5, 2, 50_000)])
    np.testing.assert_array_max_ulp(compiled_exp_and_log(x)[1], np.array([math.log(value) for value in x]), 2)


def test_exp_and_log_at_the_edges():
    x = np.array([0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 710.0, -744.0, -800.0, 5e-324, 1.7e308, -1.7e308])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled_exp_and_log(x), [np.exp(x), np.log(x)], rtol=1e-15)


def test_the_generator_is_splitmix64():
    # The first outputs of the reference implementation for the seed 1234567.
    with np.errstate(over="ignore"):
        outputs = [int(derive(np.uint64(1234567), count)) for count in range(3)]
    assert outputs == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_normal_draws_are_normal_into_the_tails(draws):
    tails = np.array([3.0, 3.3, 3.6541528853610088, 3.9, 4.2, 4.6])
    edges = np.concatenate([[-np.inf], -tails[::-1], np.linspace(-2.8, 2.8, 141), tails, [np.inf]])
    expected = np.diff(stats.norm.cdf(edges)) * len(draws[0])
    assert stats.chisquare(np.histogram(draws[0], edges)[0], expected).pvalue > 1e-3


def test_uniform_draws_are_uniform_and_neighbours_are_independent(draws):
    counts = np.histogram2d(draws[1][:2_000_000:2], draws[1][1:2_000_000:2], 30, [(0, 1), (0, 1)])[0]
    assert stats.chisquare(counts.ravel()).pvalue > 1e-3


@numba.njit
def sums(first, second):
    return total_of(first), dot(first, second)


@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 64, 203])
def test_sums_take_in_every_number(size):
    first, second = np.random.default_rng(size).normal(size=(2, size))
    total, product = sums(first, second)
    assert (total, product) == pytest.approx((math.fsum(first), math.fsum(first * second)), abs=1e-12)
