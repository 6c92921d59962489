"""What can be earned without doing the science: `python -m benchmarks.gaming [FAMILY ...]`. It takes a few minutes."""

import sys

import numpy as np
import torch

import chemlab_gym
from benchmarks.environments import CORE
from benchmarks.sb3 import plain_ppo
from chemlab_gym.agents.gaming import best_scripts
from chemlab_gym.testing.conformance import at_three_figures, measured
from chemlab_gym.training.sb3_agents import model_agent
from chemlab_gym.training.scores import score


def blanked_policy_reward(family: chemlab_gym.Family, with_readings: bool) -> float:
    """Plain PPO, whose network sees zeros for every reading's result and notes."""
    model, steps = plain_ppo(family), 2_000_000 if with_readings else 500_000
    entry = np.arange(family.entry_size) <= len(family.settings)
    visible = torch.tensor(np.r_[np.ones(1 + len(family.given)), np.tile(entry, family.budget)], dtype=torch.float32)
    model.policy.features_extractor.register_forward_hook(lambda module, inputs, features: features * visible)
    flag = torch.zeros(model.action_space.shape)
    flag[0] = -100 if with_readings else 300  # so that it always spends its budget, or never measures
    model.policy.action_net.register_forward_hook(lambda module, inputs, means: means + flag)

    def narrow(*_: object) -> bool:
        """The attack is on the score itself, whose bells must start wide to teach anything."""
        model.env.tolerance = 20 ** max(0.0, 1 - model.num_timesteps / steps / 0.7)
        return True

    narrow()
    return score(family, model_agent(model.learn(steps, narrow))).reward


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("family | blind | constant answer | best script | right, rounded | blanked PPO | the same, with readings")
    for family in map(chemlab_gym.get_family, sys.argv[1:] or chemlab_gym.families()):
        tasks = 500 if family.apparatus.one_number_a_turn else 300
        scripts, batch = best_scripts(family, tasks), measured(family, "eval", tasks)
        rounded = batch.grades_for(at_three_figures(family, batch.right_answers()))[:, 0].mean()
        rewards = [scripts.blind, scripts.constant, scripts.best["reward"], rounded]
        if family.name in CORE:
            rewards += [blanked_policy_reward(family, with_readings) for with_readings in (False, True)]
        print(family.name, *(f"{reward:.3f}" for reward in rewards), sep=" | ", flush=True)
