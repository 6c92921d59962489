import pandas as pd
import pytest

from chemlab_gym import ChemLabError, EpisodeError, Lab


def test_a_visit():
    lab = Lab("kinetics", seed=3, split="eval")
    assert lab.limits == {"time_min": (0.1, 3000.0)}
    reading = lab.measure(time_min=30)
    assert list(reading) == ["time_min", "absorbance"]
    assert (lab.remaining, lab.readings, lab.grade) == (5, [reading], None)
    assert pd.DataFrame(lab.readings).to_dict("records") == [reading]
    grade = lab.submit(rate_constant_per_min=1)
    lab.reset()
    assert lab.measure(time_min=30) == reading
    assert lab.submit(**grade.solution).reward == pytest.approx(1)
    assert lab.grade.error is None
    with pytest.raises(EpisodeError, match="over"):
        lab.measure(time_min=30)


def test_an_unknown_family_names_the_valid_ones():
    with pytest.raises(ChemLabError, match="uvvis, kinetics, arrhenius, buffer"):
        Lab("kinetic")


def test_several_readings_are_taken_all_or_none():
    lab = Lab("kinetics", seed=0)
    with pytest.raises(ChemLabError, match="outside"):
        lab.measure_all([{"time_min": 1}, {"time_min": -1}])
    with pytest.raises(EpisodeError, match="only 6 left"):
        lab.measure_all([{"time_min": 1}] * 7)
    assert lab.readings == []


def test_a_pinned_given_value_steers_the_hidden_ones():
    lab = Lab("buffer", seed=0, given={"target_pH": 4.0})
    assert lab.given["target_pH"] == 4.0
    assert 3 <= lab.submit().truth["pKa"] <= 5


def test_a_task_can_be_pinned_from_its_own_record(family):
    lab = Lab(family, seed=4, split="challenge")
    grade = lab.submit()
    again = Lab(family, given=lab.given, hidden=grade.truth)
    assert (again.given, again.submit().solution) == (lab.given, grade.solution)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hidden": {"k": 1}}, "unknown field 'k'.*concentration_a_uM"),
        ({"hidden": {"concentration_a_uM": -1}}, "concentration_a_uM must be positive"),
        ({"hidden": [1, 2]}, "hidden must be a dict"),
        ({"given": {"absorptivity_a": [1, 2]}}, "absorptivity_a cannot be set"),
    ],
)
def test_a_bad_pin_names_its_cause(options, cause):
    with pytest.raises(ChemLabError, match=cause):
        Lab("uvvis", **options)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 0.0, 3000.5, True, "30", None])
def test_a_bad_setting_is_named_and_a_spent_budget_comes_first(value):
    lab = Lab("kinetics", seed=0, budget=1)
    with pytest.raises(ChemLabError, match="time_min"):
        lab.measure(time_min=value)
    assert lab.measure(time_min=30) == Lab("kinetics", seed=0).measure(time_min=30.0)
    for setting in (value, 30.0):
        with pytest.raises(EpisodeError, match="is spent"):
            lab.measure(time_min=setting)


def test_labs_of_one_kind_share_no_state():
    first, second = Lab("kinetics", seed=0), Lab("kinetics", seed=0)
    first.reset(noise=0, tolerance=5)
    first.submit()
    assert (second.done, second.tolerance, Lab("kinetics", seed=0).given) == (False, 1, second.given)
