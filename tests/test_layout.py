"""Observations and actions by name."""

import math

import gymnasium as gym
import numpy as np
import pytest

from chemlab_gym import ChemLabError


def test_the_layout_names_every_number_once(family):
    for level in (1, 2, 3) if family.levels else (None,):
        env = gym.make(family.id, level=level, budget=2 * family.budget).unwrapped
        layout = env.layout
        assert (len(set(layout.names)),) == (layout.size,) == env.observation_space.shape
        assert (len(set(layout.action_names)),) == env.action_space.shape
        parts = layout.split(np.arange(layout.size))
        assert [layout.names[i] for i in parts["given"]] == [f"given.{name}" for name in env.family.given]
        assert [layout.names[i] for i in parts["settings"][3]] == [
            f"settings[3].{name}" for name in env.family.settings
        ]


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
