import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.special import expit

from chemlab_gym.bayes.inference.coordinates import logit_at, offset_to, variance_of


@given(st.floats(-6, 6), st.floats(-4, 4))
def test_an_offset_is_found_again_with_its_slope(centre, offset):
    logit = logit_at(centre, offset)
    back, slope = offset_to(centre, logit)
    assert back == pytest.approx(offset, abs=1e-6)
    assert slope == pytest.approx((offset_to(centre, logit + 1e-6)[0] - back) / 1e-6, rel=1e-3)


@given(st.floats(-3, 3), st.floats(-0.7, 0.7))
def test_a_short_offset_is_straight_in_the_uniform_number(centre, offset):
    assert expit(logit_at(centre, offset)) == pytest.approx(expit(centre) * (1 + expit(-centre) * offset))


def test_a_variance_is_that_of_the_inverse_of_the_precision():
    slopes = np.random.default_rng(0).normal(size=(9, 5))
    factor = np.linalg.cholesky(slopes.T @ slopes)
    variances = [variance_of(factor, d, np.empty(5)) for d in range(5)]
    assert variances == pytest.approx(np.linalg.inv(slopes.T @ slopes).diagonal())
