import numpy as np
import pytest

from chemlab_gym import fit

TIME = np.linspace(0, 300, 20)


def course(order, rising=False, baseline=0.0, left=0.08, time=TIME):
    """The textbook law that leaves this share of 1 by the last time, and its rate constant."""
    k = [1 - left, -np.log(left), 1 / left - 1][order] / time[-1]
    share = [1 - k * time, np.exp(-k * time), 1 / (1 + k * time)][order]
    return baseline + (1 - share if rising else share), k


def noise(sd=0.003):
    return np.random.default_rng(0).normal(0, sd, len(TIME))


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize(("rising", "baseline"), [(False, 0), (False, 0.2), (True, 0)])
def test_the_order_is_found_with_its_constant(order, rising, baseline):
    y, k = course(order, rising, baseline)
    result = fit("kinetics", TIME, y + noise())
    assert result.details["order"] == result.details["preferred_order"] == order
    assert result.estimates["rate_constant"].value == pytest.approx(k, rel=0.03)


def test_a_zero_order_reaction_that_runs_out():
    result = fit("kinetics", TIME, np.maximum(1 - TIME / 200, 0) + noise())
    assert (result.details["order"], result.estimates["rate_constant"].value) == (0, pytest.approx(0.005, rel=0.02))


@pytest.mark.parametrize("options", [{"order": 1}, {"fix": {"baseline": 0}}])
def test_the_users_choice_stands_with_a_warning(options):
    result = fit("kinetics", TIME, course(2)[0] + noise(), **options)
    assert (result.details["order"], result.fits) == (1, False)
    assert any("prefer second order, with k = 0.038" in warning for warning in result.warnings)


def test_a_wild_reading_is_named_and_does_not_choose_the_order():
    result = fit("kinetics", TIME, course(1)[0] + noise() + 0.3 * (TIME == 0))
    assert result.details["order"] == 1
    assert any("reading 1 " in warning for warning in result.warnings)


def test_a_misfit_is_a_warning_only_where_it_could_matter():
    time = np.linspace(0, 300, 200)
    y, k = course(1, left=0.01, time=time)
    slight, grave = (fit("kinetics", time, y + size * np.sin(time / 9), order=1) for size in (0.002, 0.05))
    assert (slight.fits, slight.warnings, grave.fits) == (True, (), False)
    for result in (slight, grave):
        assert abs(result.estimates["rate_constant"].value - k) < result.misfit.shifts["rate_constant"]


@pytest.mark.slow
@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_right_order_is_preferred_in_well_designed_runs(order):
    random, right = np.random.default_rng(order), []
    for _ in range(300):
        time = np.linspace(0, 300, random.integers(12, 31))
        y, _ = course(order, random.random() < 0.5, random.choice([0, 0.1]), random.uniform(0.03, 0.125), time)
        right.append(fit("kinetics", time, y + random.normal(0, 0.01, len(y))).details["preferred_order"] == order)
    print(f"order {order}: {np.mean(right):.1%}")
    assert np.mean(right) >= 0.95
