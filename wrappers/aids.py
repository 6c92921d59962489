"""Training aids as Gymnasium wrappers."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorWrapper
from numpy.typing import NDArray

from chemlab_gym.errors import ChemLabError
from chemlab_gym.gyms.single import LabEnv, Step
from chemlab_gym.gyms.vector import LabVectorEnv, VectorStep, as_step, repeated
from chemlab_gym.training.aids import AidedBatch, Aids


class TrainingAids(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Makes a single env easier to learn. The keywords are the fields of `chemlab_gym.training.Aids`:
    `estimate`, `design_only`, `discrete`, `reading_cost`, `information_gain` and `whole_budget`.
    """

    def __init__(self, env: gym.Env[Any, Any], **aids: Any) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, **aids)
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, LabEnv):
            raise ChemLabError("TrainingAids wraps a measurement family's single environment")
        self.aided = AidedBatch(env.unwrapped.batch, Aids.parse(aids))
        self.action_space, self.observation_space = self.aided.action_space(), self.aided.observation_space()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.aided.after_reset(observation[None])[0], info

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(self.aided.full_actions([action])[0])
        bonus = float(self.aided.catch_up()[0])
        return self.aided.extend(observation[None])[0], float(reward) + bonus, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Under the `discrete` aid, true for each action that can be taken now. sb3-contrib's MaskablePPO reads it."""
        return np.asarray(self.aided.action_masks()[0])


class VectorTrainingAids(VectorWrapper):
    """`TrainingAids` for the native vector env, which it must wrap directly."""

    def __init__(self, env: LabVectorEnv, **aids: Any) -> None:
        if not isinstance(env, LabVectorEnv):
            raise ChemLabError(
                "VectorTrainingAids wraps the native vector environment itself; put other wrappers outside"
            )
        super().__init__(env)
        self.aided, self._mode = AidedBatch(env.batch, Aids.parse(aids)), env.mode
        self.single_action_space = self.aided.action_space()
        self.single_observation_space = self.aided.observation_space()
        self.action_space = repeated(self.single_action_space, env.num_envs)
        self.observation_space = repeated(self.single_observation_space, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        return self.aided.after_reset(observations), info

    def step(self, actions: Any) -> VectorStep:
        return as_step(self.aided.batch.family, *self.aided.step(actions, self._mode), self._mode)

    def action_masks(self) -> NDArray[np.bool_]:
        """As the single form's, with a row for each slot."""
        return self.aided.action_masks()
