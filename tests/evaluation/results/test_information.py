import math
from typing import Annotated, NamedTuple

import pytest

from chemlab_gym import Bell, Family, Linear, Noise, NoiseLevel, Normal, Reading
from chemlab_gym.bayes import information
from chemlab_gym.evaluation import evaluate, read_records


class Given(NamedTuple):
    noise_sd: Annotated[float, NoiseLevel(0.5, "noise")]


class Hidden(NamedTuple):
    slope: Annotated[float, Normal(0, 1, "slope")]


class Setting(NamedTuple):
    x: Annotated[float, Linear(0, 2, "x")]


LINE = Family(
    name="gaussian-line",
    id="ChemLab/GaussianLine-v0",
    title="A line",
    task="Find the slope.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Hidden,
    reading=Reading("y", Linear(-8, 8, "y"), lambda hidden, given, setting: hidden.slope * setting.x, "y = slope x"),
    noise=Noise(lambda hidden, given, setting, mean: given.noise_sd, "Gaussian"),
    accuracy=Bell(1.0, lambda answer, hidden, given: (answer.slope - hidden.slope) / 0.1, "error / 0.1"),
)


def two_readings(lab):
    lab.measure_all([{"x": 1}, {"x": 2}])
    return {"slope": 0}


@pytest.mark.slow
def test_the_bounds_meet_the_closed_form_of_a_gaussian_line():
    exact = 0.5 * math.log(1 + (1**2 + 2**2) / 0.5**2)
    (tight,) = evaluate(LINE, two_readings, 3000, information=True, contrastive=2000)
    assert tight["spce_se"] < 0.02
    assert tight["spce"] == pytest.approx(exact, abs=3 * tight["spce_se"])
    assert 0 < tight["snmc"] - tight["spce"] < 0.03
    (loose,) = evaluate(LINE, two_readings, 1000, information=True, contrastive=1)
    assert loose["spce"] + 3 * loose["spce_se"] < exact < loose["snmc"] - 3 * loose["snmc_se"]


@pytest.mark.slow
def test_they_meet_it_too_far_beyond_what_draws_from_the_prior_can_show():
    exact = 0.5 * math.log(1 + (1**2 + 2**2) / 0.001**2)
    (row,) = evaluate(LINE, two_readings, 1000, noise=0.002, information=True, contrastive=100)
    assert exact > math.log(101) + 3
    assert row["spce"] == pytest.approx(exact, abs=3 * row["spce_se"] + 0.02)
    assert 0 < row["snmc"] - row["spce"] < 0.05


def test_no_readings_give_nothing_and_even_one_draw_gives_bounds(tmp_path):
    blind, reference = evaluate(
        "kinetics", ["blind", "reference"], 20, information=True, contrastive=1, out=tmp_path / "r"
    )
    assert blind["spce"] == blind["snmc"] == 0
    assert reference["contrastive"] == 1
    assert reference["snmc"] > reference["spce"] > math.log(2)
    assert all(math.isfinite(record["snmc"]) for record in read_records(tmp_path / "r"))


def test_draws_in_blocks_give_the_same_bounds(monkeypatch):
    (whole,) = evaluate("kinetics", "random", 5, information=True, contrastive=1000)
    monkeypatch.setattr(information, "_BLOCK", 70)
    (blocks,) = evaluate("kinetics", "random", 5, information=True, contrastive=1000)
    assert (blocks["spce"], blocks["snmc"]) == pytest.approx((whole["spce"], whole["snmc"]))
