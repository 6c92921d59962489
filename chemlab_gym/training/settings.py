"""The settings of PPO and of its network, with defaults that suit most families."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from statistics import fmean
from typing import Any, Self

from chemlab_gym.declaration.apparatus import Apparatus
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.options import whole_number


def _setting(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"limits": (low, high)})


@dataclass(frozen=True)
class Settings:
    """Those that Stable-Baselines3's PPO also has bear the same names. Sizes are rounded to whole episodes."""

    learning_rate: float = _setting(1e-2, 1e-9, 1)
    planner_rate: float = _setting(0.6, 0, 100)  # the planner's learning rate, as a share of that
    rollout_size: int = _setting(2048, 1, 2**20)  # steps of the policy's own episodes between updates
    batch_size: int = _setting(512, 1, 2**20)
    n_epochs: int = _setting(2, 1, 1000)
    gamma: float = _setting(1.0, 0, 1)
    gae_lambda: float = _setting(0.7, 0, 1)
    clip_range: float = _setting(0.2, 0, 100)
    ent_coef: float = _setting(0.2, 0, 100)
    vf_coef: float = _setting(0.5, 0, 100)
    max_grad_norm: float = _setting(5.0, 1e-9, math.inf)
    first_spread: float = _setting(0.5, 1e-3, 2)  # of the settings that it explores, in Box positions
    last_spread: float = _setting(0.04, 1e-3, 2)
    variety: float = _setting(0.25, 0, 1)  # the share of episodes with another noise, and that with another budget
    width: int = _setting(64, 8, 2048)
    group: int = _setting(16, 2, 1024)  # further episodes for each of the policy's own, to find an answer to imitate
    confidence: float = _setting(0.0, 0, 1)  # the share of the planner's pay that is for a more confident answer
    supervised: bool = False  # whether it is taught the right answers of its training tasks

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        refuse_unknown("setting", settings, [setting.name for setting in fields(cls)])
        return cls(**settings)

    def __post_init__(self) -> None:
        for setting in fields(self):
            name, value = setting.name, getattr(self, setting.name)
            if setting.type is bool:
                if not isinstance(value, bool):
                    raise ChemLabError(f"{name} must be true or false, not {shown(value)}")
                continue
            low, high = setting.metadata["limits"]
            if setting.type is int:
                vars(self)[name] = whole_number(name, value, low, high)
            elif isinstance(value, Real) and not isinstance(value, bool) and low <= value <= high:
                vars(self)[name] = float(value)
            else:
                raise ChemLabError(f"{name} must be a number from {low:g} to {high:g}, not {shown(value)}")

    def episodes(self, apparatus: Apparatus, budget: int) -> int:
        """How many make about `rollout_size` steps. A very long budget still gets a few."""
        typical_cost = fmean(operation.least_cost for operation in apparatus.operations.values())
        return max(int(self.rollout_size / (budget / typical_cost + 1)), 4)
