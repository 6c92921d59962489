"""A Stable-Baselines3 PPO model, and the rollouts and updates that train it."""

import io
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO

from chemlab_gym.declaration.layout import Layout
from chemlab_gym.options import hashed_seed
from chemlab_gym.training.network import FINE_TUNING_RATE, LabPolicy
from chemlab_gym.training.ppo import schedule, update
from chemlab_gym.training.rollouts import RolloutCollector
from chemlab_gym.training.run_folder import attributes_of
from chemlab_gym.training.runs import Run
from chemlab_gym.training.scores import Score
from chemlab_gym.training.vec_env import LabVecEnv

_SHARED = ("n_epochs", "gamma", "gae_lambda", "clip_range", "vf_coef", "max_grad_norm")
_PROGRESS = ("num_timesteps", "chemlab_curve", "chemlab_log")
_ENVS, _EPISODES = 64, 8  # only for a later `model.learn`, which takes this many of each env for an update


class Learner:
    """An iteration is seeded by the run's seed and the steps so far, so a resumed run equals an unbroken one."""

    model: Any  # a PPO, whose types know neither this policy nor a model in memory

    def __init__(self, run: Run, steps: int, saved: bytes | None = None) -> None:
        self._run, self._steps, self._seed = run, steps, hashed_seed(run.seed)
        env = LabVecEnv(run.family, _ENVS, **vars(run.options), **asdict(run.aids))
        layout = Layout(run.family, env.batch.turns)
        self.model = PPO(
            LabPolicy,  # type: ignore[arg-type]
            env,
            learning_rate=FINE_TUNING_RATE,
            n_steps=_EPISODES * (layout.turns + 1),
            batch_size=_EPISODES * _ENVS,
            policy_kwargs=LabPolicy.arguments(layout, run.aids, run.settings),
            seed=self._seed % 2**32,
            device="cpu",
            **{name: getattr(run.settings, name) for name in _SHARED},
        )
        if saved:
            self.model.set_parameters(io.BytesIO(saved), device="cpu")
            attributes = attributes_of(saved, "the model")
            vars(self.model).update({name: attributes[name] for name in _PROGRESS if name in attributes})
        level = run.family.level if run.family.levels else None
        vars(self.model).update(chemlab_family=run.family.name, chemlab_level=level, _total_timesteps=steps)
        self._collector = RolloutCollector(run.family, run.options, run.aids, run.settings, self.model.policy)

    def iterate(self) -> tuple[Score, dict[str, float]]:
        """Collect a rollout and learn from it. Gives its score, and the losses."""
        model, settings = self.model, self._run.settings
        progress, random = model.num_timesteps / self._steps, np.random.default_rng([self._seed, model.num_timesteps])
        torch.manual_seed(random.integers(2**63))
        schedule(model.policy, settings, progress)
        rollout, score, steps = self._collector.play(self._collector.tasks(random))
        losses = update(model.policy, rollout, settings, progress)
        model.num_timesteps += steps
        return score, losses
