"""The policy that `chemlab train` saves. Saved models name this module and its class, so neither may move."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Discrete, Space
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from chemlab_gym.declaration.layout import Layout
from chemlab_gym.training.aids import Aids
from chemlab_gym.training.distributions import CHOICE, Distribution, Field, Head, fields_of, middle_of, option_at
from chemlab_gym.training.extractor import ReadingSet, Shape, layers
from chemlab_gym.training.settings import Settings
from chemlab_gym.training.soap import Soap

# For Stable-Baselines3's `learn` on a trained model. Ten times this rate begins to undo a precise answer.
FINE_TUNING_RATE = 1e-5


class Outputs(NamedTuple):
    design: Distribution  # [stop flag, settings...], or the flag and a point of the grid
    answer: Distribution
    value: Tensor


class LabPolicy(BasePolicy):
    """A `ReadingSet` with the answer on top, and a planner that sees both and chooses what to measure.

    The planner's gradients are far noisier than the answer's, so they stop short of the extractor. The policy has an
    answer of its own even where its action space has no room for one. Unless it `stops`, it spends its whole budget.

    A model of version 0.2.0 differs in two arguments. Unless it was `supervised`, its answer has no spreads of its own.
    And it names no `max_rate`, but holds its peak learning rate, which would ruin it.
    """

    features_extractor: ReadingSet
    optimizer: Soap
    spread: Tensor  # of the settings that it explores

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        shape: Shape,
        settings: list[Field],
        answer: list[Field],
        stops: bool,
        width: int,
        supervised: bool = True,
        max_rate: float | None = FINE_TUNING_RATE,
        use_sde: bool = False,
    ) -> None:
        extractor = ReadingSet(observation_space, shape, width)
        super().__init__(observation_space, action_space, features_extractor=extractor)
        self._arguments = {"shape": shape, "settings": settings, "answer": answer, "stops": stops, "width": width}
        self._arguments |= {"supervised": supervised, "max_rate": max_rate}
        self.stops, self.grid_size = stops, int(action_space.n) - 1 if isinstance(action_space, Discrete) else 0
        settings = [Field(CHOICE, 1, self.grid_size)] if self.grid_size else settings
        self.design_head = Head([*settings, Field(CHOICE, 0, 2)] if stops else settings)
        self.answer_head = Head(answer, learns_spread=supervised)
        self._width, inputs = width, extractor.features_dim + self.answer_head.summary_size
        self.answerer = _output(width, self.answer_head.size)
        self.planner = nn.Sequential(*layers(inputs, width, width), last := _output(width, self.design_head.size + 1))
        if stops:  # or a new policy would seldom take a third reading
            last.bias.data[self.design_head.size - 1] = -3
        self.register_buffer("spread", torch.tensor(0.5))
        inference = [*extractor.parameters(), *self.answerer.parameters()]
        self.optimizer = Soap([{"params": inference}, {"params": self.planner.parameters()}], lr_schedule(1), max_rate)

    @staticmethod
    def arguments(layout: Layout, aids: Aids, settings: Settings) -> dict[str, Any]:
        """Its `policy_kwargs`."""
        return {
            "shape": Shape.of(layout, aids.estimate),
            "settings": fields_of(layout.family.settings, first=1),
            "answer": fields_of(layout.family.answers),
            "stops": bool(aids.reading_cost),
            "width": settings.width,
            "max_rate": None,
        }

    def answer(self, features: Tensor) -> Distribution:
        """Under the `estimate` aid, the answer is a correction to the estimator's."""
        extra = self.features_extractor.shape.extra
        estimate = features[..., -extra:] if extra else None
        return self.answer_head(self.answerer(features[..., : self._width]), 2 * self.spread.square(), estimate)

    def outputs(self, features: Tensor) -> Outputs:
        answer = self.answer(features)
        planned = self.planner(torch.cat([features, answer.summary()], -1).detach())
        return Outputs(self.design_head(planned[..., :-1], self.spread), answer, planned[..., -1])

    def operation(self, design: Tensor) -> Tensor:
        """The `Discrete` action for these positions of a design, or else [stop flag, settings...]."""
        stopping = design[:, :1] > 0
        if self.grid_size:
            return torch.where(stopping[:, 0], self.grid_size, option_at(design[:, 1], self.grid_size))
        return torch.cat([torch.where(stopping, 1.0, -1.0), design[:, 1:]], 1)

    # What Stable-Baselines3 asks of a policy, so that a loaded model has `predict` and `learn`.

    def _get_constructor_parameters(self) -> dict[str, Any]:
        """For `save` and `load` of the policy alone."""
        spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        return {**spaces, "lr_schedule": self._dummy_schedule, **self._arguments}

    def obs_to_tensor(self, observation: Any) -> tuple[Tensor, bool]:
        """Of any budget."""
        array = np.asarray(observation, np.float32)
        return torch.tensor(np.atleast_2d(array), device=self.device), array.ndim > 1

    def forward(self, observations: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.outputs(self.features_extractor(observations))
        actions = self._actions(outputs, not deterministic)
        return actions, outputs.value[:, None], self._log_prob(outputs, actions)

    def evaluate_actions(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.outputs(self.features_extractor(observations))
        return outputs.value[:, None], self._log_prob(outputs, actions), outputs.design.entropy()

    def predict_values(self, observations: Tensor) -> Tensor:
        return self.outputs(self.features_extractor(observations)).value[:, None]

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self._actions(self.outputs(self.features_extractor(observation)), not deterministic)

    @property
    def _answers(self) -> bool:
        return self.action_space.shape == (self.design_head.columns + self.answer_head.columns,)

    def _actions(self, outputs: Outputs, explore: bool) -> Tensor:
        operation = self.operation(outputs.design.positions(explore))
        return torch.cat([operation, outputs.answer.positions(explore)], 1) if self._answers else operation

    def _log_prob(self, outputs: Outputs, actions: Tensor) -> Tensor:
        if self.grid_size:
            flag = torch.where(actions == self.grid_size, 1.0, -1.0)
            actions = torch.stack([flag, middle_of(actions, self.grid_size)], 1)
        answer = outputs.answer.log_prob(actions[:, self.design_head.columns :]) if self._answers else 0
        return outputs.design.log_prob(actions) + answer


def _output(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.002)
    nn.init.zeros_(layer.bias)
    return layer
