"""Pictures of an episode, and of a policy's training."""

from chemlab_gym.plots.frames import frame
from chemlab_gym.plots.learning import learning_curve
from chemlab_gym.plots.sheet import plot, png

__all__ = ["frame", "learning_curve", "plot", "png"]
