import gymnasium as gym
import numpy as np
import pytest
import torch
from laboratories import OVEN
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor, VecNormalize
from steps import same_results

from chemlab_gym import ChemLabError
from chemlab_gym.engine.batch import Batch
from chemlab_gym.evaluation import evaluate
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.options import Options
from chemlab_gym.training import policy_agent
from chemlab_gym.wrappers import TrainingAids, make_sb3_vec_env

KINETICS = "ChemLab/Kinetics-v0"


def assert_same_play(native, dummy, steps=50):
    assert (native.action_space, native.observation_space) == (dummy.action_space, dummy.observation_space)
    native.seed(11), dummy.seed(11), dummy.action_space.seed(0)
    assert same_results(native.reset(), dummy.reset())
    for _ in range(steps):
        actions = np.array([dummy.action_space.sample() for _ in range(dummy.num_envs)])
        step = native.step(actions)
        assert same_results(step, dummy.step(actions))
        step[0].fill(3), step[1].fill(3), step[3][0].clear()
    assert same_results(native.reset(), dummy.reset())  # seeds are used once


def test_the_checker_and_both_algorithms_take_every_id(family):
    check_env(gym.make(family.id))
    assert PPO("MlpPolicy", family.id, n_steps=64, n_epochs=1).learn(64).num_timesteps == 64
    assert SAC("MlpPolicy", family.id, buffer_size=200).learn(102)._n_updates == 2


def test_the_adapter_equals_dummy_vec_env(family):
    native = make_sb3_vec_env(family.id, 5, split="eval")
    assert isinstance(native, VecEnv)
    assert_same_play(native, DummyVecEnv([lambda: gym.make(family.id, split="eval")] * 5))


@pytest.mark.parametrize(
    "aids",
    [{"estimate": True, "information_gain": 0.1}, {"design_only": True, "reading_cost": 0.01}, {"discrete": True}],
)
def test_so_it_does_with_aids(aids):
    dummy = DummyVecEnv([lambda: TrainingAids(gym.make(KINETICS), **aids)] * 4)
    assert_same_play(make_sb3_vec_env(KINETICS, 4, **aids), dummy)


def test_options_and_attributes_reach_single_slots():
    native, dummy = make_sb3_vec_env(KINETICS, 3), DummyVecEnv([lambda: gym.make(KINETICS)] * 3)
    for envs in (native, dummy):
        envs.set_attr("noise", 2.0, indices=[1])
        envs.set_options([{"tolerance": 8}, {}, {"index": 5}])
    assert native.get_attr("noise") == dummy.get_attr("noise") == [1, 2, 1]
    assert_same_play(native, dummy)
    assert not native.has_attr("colour")
    with pytest.raises(ChemLabError, match="noise, tolerance"):
        native.set_attr("colour", 1)


def test_monitoring_and_normalising_wrappers_work():
    model = PPO("MlpPolicy", VecNormalize(VecMonitor(make_sb3_vec_env("kinetics", 8))), n_steps=8, n_epochs=1)
    assert {episode["l"] for episode in model.learn(64).ep_info_buffer} <= set(range(1, 8))
    assert model.ep_info_buffer


@pytest.mark.filterwarnings("ignore:.*render_mode")
@pytest.mark.parametrize("make", [make_vec_env, make_sb3_vec_env])
def test_the_manuals_call_changes_the_tolerance(make):
    def rewards(later, **options):
        envs = make(KINETICS, 4, seed=0, **({"env_kwargs": options} if make is make_vec_env else options))
        if later:
            envs.env_method("set_wrapper_attr", "tolerance", later)
        envs.reset()
        return envs.step(np.tile(np.float32([1, 0, 0, 0, 0, 0]), (4, 1)))[1].tolist()

    assert rewards(8) == rewards(None, tolerance=8) != rewards(None)


def test_the_adapter_pays_the_shaped_reward_and_reports_the_score():
    native = make_sb3_vec_env(KINETICS, 4, reward="shaped")
    assert_same_play(native, DummyVecEnv([lambda: gym.make(KINETICS, reward="shaped")] * 4))
    _, rewards, _, infos = native.step(np.ones((4, 6)))
    assert rewards.tolist() == pytest.approx([info["shaped"] for info in infos])
    assert all(info["score"] < info["shaped"] for info in infos)


@pytest.mark.parametrize("whole_budget", [False, True])
def test_maskable_ppo_trains_and_plays_without_a_refused_operation(tmp_path, whole_budget):
    contrib, aids = pytest.importorskip("sb3_contrib"), {"discrete": True, "whole_budget": whole_budget}
    single = DummyVecEnv([lambda: TrainingAids(LabEnv(OVEN), **aids)] * 4)
    models = [
        contrib.MaskablePPO("MlpPolicy", envs, n_steps=16, n_epochs=1, seed=0).learn(64)
        for envs in (single, VecMonitor(make_sb3_vec_env(OVEN, 4, **aids)))
    ]
    for name in ("actions", "action_masks"):
        assert np.array_equal(*(getattr(model.rollout_buffer, name) for model in models))
    assert not models[1].rollout_buffer.action_masks.all()

    models[1].policy.action_net.bias.data[[49, 13]] += torch.tensor([20, 10])  # it would assay a cold oven for ever
    models[1].save(tmp_path / "model")
    batch = Batch(OVEN, 2, Options())
    batch.begin(0, np.arange(2))
    policy_agent(tmp_path)(batch)
    assert batch.evidence().readings[:, :2, 0].tolist() == [[0, 1]] * 2  # a bake, and then an assay


def test_an_adapter_without_discrete_actions_claims_no_masks():
    assert not make_sb3_vec_env(KINETICS, 2).has_attr("action_masks")


def test_a_policy_that_was_trained_to_spend_its_whole_budget_is_played_so(tmp_path):
    model = PPO("MlpPolicy", make_sb3_vec_env(KINETICS, 2, whole_budget=True), n_steps=32)
    model.policy.action_net.bias.data[0] = 5
    model.save(tmp_path / "model")
    assert evaluate("kinetics", f"sb3:{tmp_path}", 4)[0]["readings_used"] == 6
