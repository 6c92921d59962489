"""The real TorchRL. It runs in a process of its own, since importing it changes how later processes are started."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import chemlab_gym

KINETICS, OPTIONS = "ChemLab/Kinetics-v0", {"budget": 3, "hidden": {"rate_constant_per_min": (0.02, 0.04)}}
ACTION, FRAMES = np.array([-1, 0, 0, 0, 0, 0], np.float32), 40


@pytest.mark.slow
def test_the_collector_gathers_whole_episodes():
    command = [sys.executable, __file__, *chemlab_gym.families()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stderr


def collect(env):
    import torch
    from tensordict.nn import TensorDictModule
    from torchrl.collectors import Collector

    layer = torch.nn.Linear(env.observation_spec["observation"].shape[-1], len(ACTION))
    layer.weight.data[:], layer.bias.data[:] = 0, torch.from_numpy(ACTION)
    policy = TensorDictModule(layer, in_keys=["observation"], out_keys=["action"])
    collector = Collector(env, policy, frames_per_batch=FRAMES * env.batch_size.numel(), total_frames=-1)
    batch = next(iter(collector)).reshape(-1, FRAMES)
    collector.shutdown()
    ended, rewards = batch["next", "terminated"][..., 0], batch["next", "reward"][..., 0]
    assert (ended == (torch.arange(FRAMES) % 4 == 3)).all()
    assert not rewards[~ended].any()
    assert (rewards[ended] > 0).all()
    assert (batch["observation"][..., 0] == torch.tensor([1, 2 / 3, 1 / 3, 0]).repeat(FRAMES // 4)).all()
    assert not batch["next", "observation"][ended][:, 0].any()  # the old episode's last, not the new one's first
    return len(batch)


def check(families):
    from torchrl.envs import GymEnv, GymWrapper, check_env_specs

    assert collect(GymEnv(KINETICS, **OPTIONS)) == 1
    assert collect(GymEnv(KINETICS, num_envs=2, **OPTIONS)) == 2
    for mode in ("SameStep", "Disabled"):
        assert collect(GymWrapper(gym.make_vec(KINETICS, 64, autoreset_mode=mode, **OPTIONS))) == 64
    assert GymEnv(KINETICS, frame_skip=2).rollout(9).shape[0] <= 4
    for family in map(chemlab_gym.get_family, families):
        env, plain = GymEnv(family.id), gym.make(family.id)
        check_env_specs(env)
        episode = env.rollout(1000, tensordict=env.reset(seed=3), auto_reset=False)
        plain.reset(seed=3)
        observations, rewards, *_ = zip(*map(plain.step, episode["action"].numpy()), strict=True)
        assert np.array_equal(observations, episode["next", "observation"])
        assert np.allclose(rewards, episode["next", "reward"][:, 0])


if __name__ == "__main__":
    check(sys.argv[1:])
