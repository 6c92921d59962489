"""Observations and actions by name."""

import copy
import math

import gymnasium as gym
import numpy as np
import pytest
from laboratories import OVEN, PLATEAU

from chemlab_gym import ChemLabError, EpisodeError, get_family
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.gyms.vector import LabVectorEnv
from chemlab_gym.lab import slot_of


def test_the_layout_names_every_number_once(any_level):
    envs = LabVectorEnv(any_level, budget=2 * any_level.budget)
    layout = envs.layout
    assert (len(set(layout.names)),) == (layout.size,) == envs.single_observation_space.shape
    assert (len(set(layout.action_names)),) == envs.single_action_space.shape
    parts = layout.split(np.arange(layout.size))
    assert [layout.names[i] for i in parts["given"]] == [f"given.{name}" for name in any_level.given]
    assert [layout.names[i] for i in parts["settings"][3]] == [f"settings[3].{name}" for name in any_level.settings]


def test_each_part_holds_what_its_name_says():
    envs = gym.make_vec("ChemLab/Kinetics-v0", 3, given={"baseline": 0.25})
    envs.reset(seed=0)
    for time in (3000, math.sqrt(0.1 * 3000)):
        absorbance = envs.lab(1).measure(time_min=time)["absorbance"]
    observations = np.stack([envs.lab(slot).observation for slot in range(3)])
    parts, named = envs.layout.split(observations), dict(zip(envs.layout.names, observations[1], strict=True))
    assert parts["taken"][..., 0].tolist() == [[0] * 6, [1, 1, 0, 0, 0, 0], [0] * 6]
    assert parts["budget"][:, 0] == pytest.approx([1, 4 / 6, 1])
    assert parts["settings"][1, :2, 0] == pytest.approx([1, 0], abs=1e-6)
    assert named["given.baseline"] == pytest.approx(0.5)
    scale = envs.family.reading.quantity
    assert np.interp(named["results[1].absorbance"], [-1, 1], [scale.low, scale.high]) == pytest.approx(absorbance)
    assert all(np.shares_memory(part, observations) for part in parts.values() if part.size)


@pytest.mark.parametrize("observations", [np.zeros(7), np.zeros((28, 2)), [0.0] * 28])
def test_an_observation_of_another_size_is_refused(observations):
    with pytest.raises(ChemLabError, match=r"array of shape \(\.\.\., 28\)"):
        gym.make("ChemLab/Kinetics-v0").unwrapped.layout.split(observations)


def outcomes(env, *actions):
    """Of each action, in a copy of the episode: the observation, the reward and whether it ended."""
    return [np.r_[copy.deepcopy(env).step(action)[:3]] for action in actions]


def is_wasted(env, box):
    trial = copy.deepcopy(env)
    return not trial.step(box)[2] and trial.lab.readings == env.lab.readings


def check_both_ways(env, episodes):
    random, settings = np.random.default_rng(0), env.layout.split(np.arange(env.layout.size))["settings"]
    # An observation keeps where in its bin a Box action put a choice, and a named one puts it in the middle.
    choices = settings[:, [name not in env.family.limits for name in env.family.settings]].ravel()
    for seed in range(episodes):
        env.reset(seed=seed)
        while not env.lab.done:
            box = random.uniform(-1.05, 1.05, env.action_space.shape).astype(np.float32)
            named = env.to_named(box)
            if is_wasted(env, box):
                for use in (env.step, env.to_box):
                    with pytest.raises(EpisodeError):
                        use(named)
                env.step(box)
                continue
            assert env.to_box(named) in env.action_space
            first, by_name, back = outcomes(env, box, named, env.to_box(named))
            assert back == pytest.approx(by_name, abs=2e-4), named
            assert np.delete(first, choices) == pytest.approx(np.delete(by_name, choices), abs=2e-4), named
            env.step(box)


def test_an_action_does_the_same_in_either_form(any_level):
    check_both_ways(LabEnv(any_level, tolerance=20), 4)


@pytest.mark.parametrize("declared", [OVEN, PLATEAU], ids=lambda family: family.name)
def test_an_action_does_the_same_on_a_bench_and_with_constants_that_may_be_absent(declared):
    check_both_ways(LabEnv(declared, tolerance=20), 20)


def test_the_right_answer_fits_the_box(family):
    env = gym.make(family.id).unwrapped
    for seed in range(5):
        env.reset(seed=seed)
        solution = {"submit": copy.deepcopy(env.lab).submit().solution}
        assert env.step(env.to_box(solution))[4]["accuracy"] > 0.999


def test_a_box_action_spans_each_scale():
    env = gym.make("ChemLab/Kinetics-v0").unwrapped
    env.reset(seed=0)
    assert env.to_box({"measure": {"time_min": math.sqrt(0.1 * 3000)}}) == pytest.approx([-1, 0, 0, 0, 0, 0], abs=1e-7)
    assert env.to_named([0.89, 7, 0, 0, 0, 0]) == {"measure": {"time_min": pytest.approx(3000)}}


def test_rounding_never_makes_a_schedule_overrun_the_budget():
    env = gym.make("ChemLab/Mechanism-v0").unwrapped
    rest = {"substrate_M": 0.5, "catalyst_mM": 5, "product_M": 0}
    for hours in np.linspace(1, 3, 30):
        env.reset(seed=0)
        named, action = copy.deepcopy(env), {"probe": {"duration_h": hours, **rest}}
        named.step(action), env.step(env.to_box(action))
        assert -1e-11 <= slot_of(env.lab).left - slot_of(named.lab).left < 1e-5


def test_what_has_no_box_action_is_refused():
    env = gym.make("ChemLab/Kinetics-v0", budget=1).unwrapped
    with pytest.raises(EpisodeError, match="not started"):
        env.to_named(np.zeros(6))
    env.reset(seed=0)
    answer = env.to_named(np.ones(6))["submit"] | {"rate_constant_per_min": 500}
    with pytest.raises(ChemLabError, match="rate_constant_per_min = 500 is outside the Box"):
        env.to_box({"submit": answer})
    assert env.to_box({"submit": answer}, clip=True)[2] == 1
    for action, message in [({"measure": {"time_min": 0}}, "limits"), ({"submit": {}}, "missing"), ([0], "one key")]:
        with pytest.raises(ChemLabError, match=message):
            env.to_box(action)
    with pytest.raises(ChemLabError, match="finite"):
        env.to_named(np.full(6, np.nan))
    env.step(np.zeros(6))
    assert list(env.to_named(np.zeros(6))) == ["submit"]
    with pytest.raises(EpisodeError, match="refuses this now"):
        env.to_box({"measure": {"time_min": 1}})


def test_a_vector_env_converts_for_each_slot_as_it_stands():
    envs = gym.make_vec(get_family("titration").id, 3)
    envs.reset(seed=0)
    envs.lab(1).measure(base_mL=20), envs.lab(2).submit()
    boxes = envs.to_box([{"measure": {"base_mL": 20}}] * 2 + [None])
    assert boxes[1, 1] == -1 < boxes[0, 1]
    assert envs.to_named(boxes) == [{"measure": {"base_mL": pytest.approx(20)}}] * 2 + [None]
    with pytest.raises(ChemLabError, match=r"slot 1: base_mL = 10\.0 is outside"):
        envs.to_box([{"measure": {"base_mL": 10}}] * 3)
    with pytest.raises(ChemLabError, match="each of 3 slots"):
        envs.to_box(envs.to_named(boxes)[:2])
    mixed = [envs.to_named(np.ones(boxes.shape))[0], {"measure": {"base_mL": 25}}, None]
    assert envs.step(envs.to_box(mixed))[2].tolist() == [True, False, False]
    assert envs.lab(1).readings[-1]["base_mL"] == pytest.approx(25)
