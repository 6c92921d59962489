"""Training aids, and PPO with good defaults."""

from chemlab_gym.training.aids import Aids
from chemlab_gym.training.loop import train
from chemlab_gym.training.sb3_agents import policy_agent
from chemlab_gym.training.settings import Settings

__all__ = ["Aids", "Settings", "policy_agent", "train"]
