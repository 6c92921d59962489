"""Training aids, and PPO with good defaults."""

from chemlab_gym.training.aids import Aids
from chemlab_gym.training.policies import policy_agent
from chemlab_gym.training.ppo import train
from chemlab_gym.training.settings import Settings

__all__ = ["Aids", "Settings", "policy_agent", "train"]
