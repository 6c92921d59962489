"""What a run takes from its family, where the user does not say."""

from collections.abc import Mapping
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.training.aids import Aids
from chemlab_gym.training.settings import Settings

_LARGER_UPDATES = {"rollout_size": 4096, "batch_size": 1024}
_SUPERVISED = _LARGER_UPDATES | {
    "planner_rate": 0.2,
    "gae_lambda": 0.6,
    "ent_coef": 0.05,
    "last_spread": 0.07,
    "confidence": 1.0,
}
_FOR_REASONING = _LARGER_UPDATES | {
    "planner_rate": 0.3,
    "ent_coef": 0.1,
    "first_spread": 0.3,
    "last_spread": 0.05,
    "confidence": 0.7,
}


def default_aids(family: Family) -> Aids:
    """A small network learns to estimate one quantity unaided. A joint fit is more precise with the running estimate,
    and beyond two quantities the estimator also finds the better follow-up, so it answers.

    For more than one number to `measure`, the estimate costs a thousand times as much as a step. Then the estimator
    only answers, which it need not do in training.
    """
    is_cheap, hidden = family.apparatus.one_number_a_turn, len(family.draws)
    return Aids(estimate=is_cheap and hidden > 1, design_only=not is_cheap or hidden > 2)


def settings_for(family: Family, chosen: Mapping[str, Any]) -> Settings:
    """The chosen ones, and for the rest the defaults that suit the family and the method."""
    if chosen.get("supervised"):
        return Settings.parse({**_SUPERVISED, **chosen})
    return Settings.parse(chosen if family.apparatus.one_number_a_turn else {**_FOR_REASONING, **chosen})


def default_steps(family: Family, settings: Settings) -> int:
    """From the reward alone, most steps are those of the groups, which cost little beside the policy's own."""
    if settings.supervised:
        return 1_500_000
    if not family.apparatus.one_number_a_turn:
        return 12_000_000
    return {1: 3_900_000, 2: 15_000_000}.get(len(family.draws), 30_000_000)
