"""Stable-Baselines3 on the native batch."""

from typing import TYPE_CHECKING, Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import require

if TYPE_CHECKING:
    from chemlab_gym.training.vec_env import LabVecEnv


def make_sb3_vec_env(id: str | Family, n_envs: int = 1, seed: int | None = None, **options: Any) -> "LabVecEnv":
    """A `VecEnv`. The options are those of an environment, `threads`, and the training aids."""
    require("stable_baselines3", "rl")
    from chemlab_gym.training.vec_env import LabVecEnv

    env = LabVecEnv(id, n_envs, **options)
    if seed is not None:
        env.seed(seed)
    return env
