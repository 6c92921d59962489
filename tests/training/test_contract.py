"""What Stable-Baselines3 promises of any model holds for those of `chemlab train`, old and new."""

import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

from chemlab_gym import get_family
from chemlab_gym.training import Aids, scores, train
from chemlab_gym.training.network import LabPolicy
from chemlab_gym.training.sb3_agents import model_agent
from chemlab_gym.wrappers import make_sb3_vec_env

KINETICS = get_family("kinetics")
STORED = Path(__file__).parents[1] / "stored/0.2.0/kinetics/model.zip"
OLD = pytest.param("0.2.0", marks=pytest.mark.skipif(np.__version__ < "2", reason="it was pickled with NumPy 2"))


@pytest.fixture(scope="module", params=["new", OLD])
def file(request, tmp_path_factory):
    if request.param == "0.2.0":
        return STORED
    return train(KINETICS, 1_500_000, out=tmp_path_factory.mktemp("run"), baselines=()).path


def reward_of(model):
    return scores.score(KINETICS, model_agent(model), episodes=500).reward


def acts_alike(one, other, envs):
    observations = envs.reset()
    return np.array_equal(*(policy.predict(observations, deterministic=True)[0] for policy in (one, other)))


@pytest.mark.parametrize(("count", "steps"), [(64, 3000), (1, 500)])
def test_learning_on_does_not_ruin_a_trained_policy(file, count, steps, tmp_path):
    envs = make_sb3_vec_env(KINETICS, count, 0) if count > 1 else gym.make(KINETICS.id)
    PPO.load(file).save(tmp_path / "saved_again")
    model = PPO.load(tmp_path / "saved_again", envs)
    before, weights = reward_of(model), model.policy.parameters_to_vector()
    assert reward_of(model.learn(steps)) > before - 0.02 > 0.7
    assert not np.array_equal(weights, model.policy.parameters_to_vector())


def test_a_learning_rate_of_the_users_own_is_used():
    model = train(KINETICS, 1, settings={"width": 8}, baselines=()).model
    before, model.lr_schedule = model.policy.parameters_to_vector(), lambda progress: 0.01
    assert np.abs(model.learn(1).policy.parameters_to_vector() - before).max() > 0.005


def test_a_policy_is_saved_loaded_and_copied_by_itself(file, tmp_path):
    policy, envs = PPO.load(file).policy, make_sb3_vec_env(KINETICS, 8, 0)
    policy.save(tmp_path / "policy.pt")
    for other in (LabPolicy.load(tmp_path / "policy.pt"), copy.deepcopy(policy)):
        assert acts_alike(policy, other, envs)
        assert other.optimizer.max_lr == policy.optimizer.max_lr
        assert evaluate_policy(other, envs, 64, warn=False)[0] > 0.6


@pytest.mark.parametrize("aids", [{"discrete": True, "reading_cost": 0.1}, {"estimate": True}], ids=str)
def test_so_it_is_under_the_aids(aids, tmp_path):
    policy = train(KINETICS, 1, aids=Aids(**aids), settings={"width": 8}, baselines=()).model.policy
    policy.save(tmp_path / "policy.pt")
    assert acts_alike(policy, LabPolicy.load(tmp_path / "policy.pt"), make_sb3_vec_env(KINETICS, 8, 0, **aids))


def test_parameters_are_set_from_a_file_and_from_another_model(file):
    trained, envs = PPO.load(file), make_sb3_vec_env(KINETICS, 8, 0)
    for source in (file, trained.get_parameters()):
        fresh = PPO(LabPolicy, envs, n_steps=8, policy_kwargs=trained.policy_kwargs)
        assert not acts_alike(fresh, trained, envs)
        fresh.set_parameters(source)
        assert acts_alike(fresh, trained, envs)
