"""The Stable-Baselines3 adapter, beside `DummyVecEnv` and beside the PPO that it feeds."""

from collections.abc import Iterator

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

import chemlab_gym
from benchmarks.environments import CORE, actions_for
from benchmarks.timing import Job, Row, compare
from chemlab_gym.options import hashed_seed
from chemlab_gym.wrappers import make_sb3_vec_env

ENVS = 512
RECIPE_STEPS = 6_000_000


def recipe(family: chemlab_gym.Family, seed: int = 0, reward: str = "shaped") -> PPO:
    """The one that docs/training.md opens with."""
    envs = VecNormalize(make_sb3_vec_env(family, ENVS, reward=reward), gamma=1)
    return PPO(
        "MlpPolicy",
        envs,
        n_steps=14,
        batch_size=1024,
        n_epochs=1,
        gamma=1,
        learning_rate=lambda left: 3e-3 * left,
        policy_kwargs={"net_arch": [64, 64, 64], "activation_fn": torch.nn.SiLU, "log_std_init": -1.5},
        seed=seed,
        device="cpu",
    )


def plain_ppo(family: chemlab_gym.Family) -> PPO:
    """Stable-Baselines3's own PPO and network, with four passes over each step."""
    env = make_sb3_vec_env(family, ENVS)
    model = PPO(
        "MlpPolicy",
        env,
        n_steps=2 * (env.batch.turns + 1),
        batch_size=2 * ENVS,
        n_epochs=4,
        gamma=1.0,
        learning_rate=LinearSchedule(2e-3, 0.0, 1.0),
        policy_kwargs={"log_std_init": -1.5, "activation_fn": torch.nn.ReLU},
        seed=hashed_seed(0) % 2**32,
        device="cpu",
    )
    env.seed(hashed_seed(0))
    return model


def steps(envs: VecEnv, actions: list[np.ndarray]) -> Job:
    envs.seed(0)
    envs.reset()

    def run() -> None:
        for action in actions:
            envs.step(action)

    return Job(run, len(actions) * envs.num_envs)


def rows() -> Iterator[Row]:
    cartpoles = DummyVecEnv([lambda: gym.make("CartPole-v1")] * ENVS)
    dummy = "DummyVecEnv of CartPole-v1", steps(cartpoles, list(np.random.default_rng(0).integers(2, size=(8, ENVS))))
    for name, family in chemlab_gym.families().items():
        envs = make_sb3_vec_env(family.id, ENVS)
        job = steps(envs, actions_for(gym.vector.utils.batch_space(envs.action_space, ENVS), family.budget + 1))
        yield compare(f"{name}: SB3 adapter, {ENVS} envs", job, dummy, 30 if name in CORE else None)
        if name in CORE:
            model = plain_ppo(family)
            rollout = model.n_steps * ENVS
            training = Job(
                lambda model=model, rollout=rollout: model.learn(rollout, reset_num_timesteps=False), rollout
            )
            yield compare(f"{name}: SB3 adapter, {ENVS} envs", job, ("a step of PPO training", training), 10)
