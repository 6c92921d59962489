"""A shifted prior: ranges in `hidden` and `given`."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import chemlab_gym
from chemlab_gym import ChemLabError, Choice, Lab, get_family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.lab import slot_of
from chemlab_gym.options import Options
from chemlab_gym.text import FamilyTasks, LabEpisode

RATE = "rate_constant_per_min"


def drawn(family, count=4000, **options):
    """Each given and hidden column, by name."""
    batch = Batch(get_family(family), count, Options(**options))
    batch.begin(0, np.arange(count))
    names = (*batch.family.given, *batch.family.hidden)
    return dict(zip(names, np.hstack([batch.evidence().given, batch.hidden]).T, strict=True))


def is_uniform(values, low, high):
    inside = low <= values.min() and values.max() <= high
    return inside and stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-3


def own_ranges(fields):
    quantities = {name: fields[name] for name in fields.declared if name in fields}
    return {
        name: q.options if isinstance(q, Choice) else (q.low, q.high)
        for name, q in quantities.items()
        if q.low < q.high and not q.normal
    }


def test_the_familys_own_ranges_give_its_own_tasks(family):
    usual = drawn(family, 50)
    same = drawn(family, 50, given=own_ranges(family.given), hidden=own_ranges(family.draws))
    assert all(np.array_equal(usual[name], same[name]) for name in usual)


def test_every_quantity_keeps_to_a_range(any_level):
    usual = drawn(any_level, 100)
    for option, fields in (("given", any_level.given), ("hidden", any_level.hidden)):
        for name in fields.ranges:
            if len(set(present := usual[name][usual[name] != 0])) > 1:
                low, high = np.quantile(present, [0.6, 0.9])
                values = drawn(any_level, 30, **{option: {name: (low, high)}})[name]
                values = values[values != 0] if fields[name].when else values
                assert ((low <= values) & (values <= high)).all(), name


def test_a_range_is_uniform_along_the_scale_even_beyond_the_prior():
    values = drawn("kinetics", hidden={RATE: (0.5, 20)}, given={"baseline": [0.25, 0.5], "noise_sd": (0.01, 0.05)})
    assert is_uniform(np.log(values[RATE]), np.log(0.5), np.log(20))
    assert is_uniform(values["baseline"], 0.25, 0.5)
    assert is_uniform(values["noise_sd"], 0.01, 0.05)
    assert np.array_equal(values["amplitude"], drawn("kinetics")["amplitude"])
    assert all(float(f"{value:.4g}") == value for value in values["baseline"])


def test_rounding_leaves_no_given_value_outside_its_range():
    assert set(drawn("kinetics", given={"baseline": (0.20001, 0.20004)})["baseline"]) == {0.20001}


def test_a_choice_keeps_to_some_options():
    options = get_family("enzyme").hidden["inhibition"].options
    values = drawn("enzyme", hidden={"inhibition": [options[3], options[1].upper(), options[3]]})["inhibition"]
    assert set(values) == {1, 3}
    assert np.mean(values == 1) == pytest.approx(0.5, abs=0.03)
    buffers = get_family("buffer-real").given["buffer"].options
    assert set(drawn("buffer-real", given={"buffer": [buffers[2], buffers[7]]})["buffer"]) == {2, 7}


def test_what_follows_from_a_draw_moves_with_it():
    values = drawn("arrhenius", hidden={"activation_energy_kj_mol": (150, 200), "mid_window_K": 400})
    assert is_uniform(np.log(values["activation_energy_kj_mol"]), np.log(150), np.log(200))
    rates = values["pre_exponential_s_inv"] * np.exp(-values["activation_energy_kj_mol"] / (8.314462618e-3 * 400))
    assert rates == pytest.approx(rates[0], rel=1e-3)


def test_a_range_for_a_value_that_follows_from_others_selects_among_the_familys_tasks():
    usual, shifted = drawn("buffer", 60_000), drawn("buffer", hidden={"pKa": (8, 8.5)})
    selected = (usual["pKa"] >= 8) & (usual["pKa"] <= 8.5)
    for name in ("pKa", "target_pH"):
        assert stats.ks_2samp(usual[name][selected], shifted[name]).pvalue > 1e-3


def test_every_interface_draws_the_same_task_after_any_reset():
    options = {"hidden": {"pKa": np.array([8, 8.5])}, "given": {"acid_stock_M": (0.8, 1)}}
    envs, env = gym.make_vec("ChemLab/Buffer-v0", 3, **options), gym.make("ChemLab/Buffer-v0", **options)
    envs.reset(seed=5), env.reset(seed=7), env.reset()
    for _ in range(2):  # a submission, and the step that starts the next task
        envs.step(np.ones(envs.action_space.shape))
    text = FamilyTasks("buffer", seed=7, **options).open("buffer-1")
    labs = envs.lab(2), copy.deepcopy(env).unwrapped.lab, Lab("buffer", 7, index=1, **options), text.lab
    [(pka, stock)] = {(*slot_of(lab).hidden, lab.given["acid_stock_M"]) for lab in labs}
    assert 8 <= pka <= 8.5
    assert 0.8 <= stock <= 1
    assert env.observation_space == gym.make("ChemLab/Buffer-v0").observation_space


def test_the_open_prompt_states_the_ranges_and_the_closed_one_does_not():
    def prompt(family, briefing="open", **hidden):
        return LabEpisode(Lab(family, 0, hidden=hidden), briefing=briefing).prompt()

    usual = prompt("kinetics")
    assert "from 0.001 to 1" in usual
    assert prompt("kinetics", **{RATE: (0.5, 20)}) == usual.replace("from 0.001 to 1", "from 0.5 to 20")
    assert prompt("kinetics", "closed", **{RATE: (0.5, 20)}) == prompt("kinetics", "closed")
    assert "drawn again until pKa lay from 8 to 8.5." in prompt("buffer", pKa=(8, 8.5))
    assert "any of competitive\n" in prompt("enzyme", inhibition=["competitive"])


def test_a_server_may_deal_ranges_afresh():
    assert not FamilyTasks("kinetics", hidden={RATE: (0.5, 1)}).is_pinned("kinetics-0")
    assert FamilyTasks("kinetics", hidden={RATE: 0.5}).is_pinned("kinetics-0")


def test_the_grader_takes_no_range():
    with pytest.raises(ChemLabError, match=f"lacks {RATE}, baseline"):
        chemlab_gym.grade("kinetics", {}, hidden={RATE: (0.1, 1)}, given={"baseline": (0.1, 0.2), "amplitude": 0.8})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("kinetics", {"hidden": {RATE: (1, 0.1)}}, "low end and then"),
        ("kinetics", {"hidden": {RATE: (0, 1)}}, "must be positive"),
        ("kinetics", {"hidden": {RATE: (0.1, np.inf)}}, "finite"),
        ("kinetics", {"hidden": {RATE: (0.1, 0.2, 0.3)}}, "a range of two"),
        ("kinetics", {"hidden": {RATE: ["0", "5"]}}, "LOW:HIGH"),
        ("kinetics", {"hidden": {RATE: []}}, "must be a number"),
        ("kinetics", {"hidden": (0.1, 1)}, "must be a dict"),
        ("kinetics", {"given": {"baseline": (0.1, 0.8)}}, "an observation cannot show"),
        ("kinetics", {"given": {"noise_sd": (-1, 1)}}, "non-negative"),
        ("kinetics", {"given": {RATE: (0.1, 1)}}, "unknown field"),
        ("uvvis", {"given": {"path_cm": (1, 2)}}, "is a constant"),
        ("uvvis", {"given": {"wavelength_nm": (400, 500)}}, "cannot be set"),
        ("buffer", {"hidden": {"pka": (7, 8)}}, "the fields are pKa, pKa_above_target"),
        ("buffer", {"hidden": {"pKa": (9, 10)}}, "too few tasks.*pKa follows from .* pKa_above_target"),
        ("buffer", {"hidden": {"pKa": (7, 7)}}, "too few tasks"),
        ("buffer", {"hidden": {"pKa": (8, 8.5)}, "given": {"target_pH": 6.5}}, "too few tasks"),
        ("enzyme", {"hidden": {"inhibition": (0, 1)}}, "must be one of"),
        ("network", {"hidden": {"steps": (2, 3)}}, "cannot have a range"),
    ],
)
def test_what_cannot_be_honoured_is_refused(name, options, message):
    with pytest.raises(ChemLabError, match=message):
        Lab(name, 0, **options)


def test_ranges_that_the_family_hardly_admits_are_refused():
    with pytest.raises(ChemLabError, match="admits only those where the plant batch"):
        Lab("mechanism", 0, hidden={"turnover_per_h": (1e-9, 1e-8)})
