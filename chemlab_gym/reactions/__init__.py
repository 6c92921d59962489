"""Networks of mass-action steps, and their concentrations over time. See docs/reactions.md."""

from chemlab_gym.reactions.failures import SolveError
from chemlab_gym.reactions.named import NamedNetwork
from chemlab_gym.reactions.network import Network
from chemlab_gym.reactions.notation import Step, parse_step, parse_steps

__all__ = ["NamedNetwork", "Network", "SolveError", "Step", "parse_step", "parse_steps"]
