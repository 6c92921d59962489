import math
from typing import Annotated, NamedTuple

import pytest

from chemlab_gym import Bell, Family, Linear, Noise, NoiseLevel, Normal, Reading
from chemlab_gym.evaluation import evaluate, read_records
from chemlab_gym.evaluation.results import information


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
    (loose,) = evaluate(LINE, two_readings, 500, information=True, contrastive=2)
    assert loose["spce"] < math.log(3) < exact < loose["snmc"] - 3 * loose["snmc_se"]


def test_no_readings_give_nothing_and_one_draw_caps_the_lower_bound(tmp_path):
    blind, reference = evaluate(
        "kinetics", ["blind", "reference"], 20, information=True, contrastive=1, out=tmp_path / "r"
    )
    assert blind["spce"] == blind["snmc"] == 0
    assert reference["contrastive"] == 1
    assert all(record["spce"] <= math.log(2) for record in read_records(tmp_path / "r"))
    assert reference["spce"] > 0.6


def test_draws_in_blocks_give_the_same_bounds(monkeypatch):
    (whole,) = evaluate("kinetics", "random", 5, information=True, contrastive=1000)
    monkeypatch.setattr(information, "_BLOCK", 70)
    (blocks,) = evaluate("kinetics", "random", 5, information=True, contrastive=1000)
    assert (blocks["spce"], blocks["snmc"]) == pytest.approx((whole["spce"], whole["snmc"]))
