"""A Stable-Baselines3 `VecEnv` on the native batch. Importing this module needs the `rl` extra."""

from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.ledger import SAME_STEP
from chemlab_gym.errors import refuse_unknown, unknown
from chemlab_gym.gyms.curriculum import ADJUSTABLE, Curriculum
from chemlab_gym.gyms.rendering import render
from chemlab_gym.gyms.vector import LabVectorEnv
from chemlab_gym.training.aids import AID_NAMES, AidedBatch, Aids

_RUNNING = {"TimeLimit.truncated": False}
_METHODS = "action_masks", "render", "get_wrapper_attr", "set_wrapper_attr"


class LabVecEnv(Curriculum, VecEnv):
    """Equal to a `DummyVecEnv` of single environments, bit for bit."""

    def __init__(self, family: str | Family, n_envs: int, **options: Any) -> None:
        aids = Aids(**{name: options.pop(name) for name in AID_NAMES if name in options})
        self._envs = LabVectorEnv(family, n_envs, gym.vector.AutoresetMode.SAME_STEP, **options)
        self.batch = self._envs.batch
        self._aided = AidedBatch(self.batch, aids)
        self._stepper = self.batch if aids == Aids() else self._aided
        super().__init__(self.batch.size, self._aided.observation_space(), self._aided.action_space())

    def reset(self) -> VecEnvObs:
        for slot, options in enumerate(self._options):
            if options:
                self.batch.configure(options, slice(slot, slot + 1))
        indices = {slot: options["index"] for slot, options in enumerate(self._options) if "index" in options}
        self.batch.reset(self._seeds)
        for slot, index in indices.items():
            self._envs.lab(slot).reset(index=index)
        self._reset_seeds()
        self._reset_options()
        return self._aided.after_reset(self.batch.observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        (observations, final, grades, dones), ended = self._stepper.step(self._actions, SAME_STEP)
        infos: list[dict[str, Any]] = list(map(dict.copy, repeat(_RUNNING, self.num_envs)))
        if ended:
            slots = np.flatnonzero(dones)
            last = [infos[slot] for slot in slots.tolist()]
            names = (*self.batch.family.info_names, "terminal_observation")
            for name, column in zip(names, (*grades[1:, slots].tolist(), final[slots]), strict=True):
                for info, value in zip(last, column, strict=True):  # by columns, which is twice as fast
                    info[name] = value
        return observations, grades[0].astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        """Under the `discrete` aid, a row for each env that is true for the actions that it can take now."""
        return self._aided.action_masks()

    def _mask_of(self, slot: int) -> Any:
        return self.action_masks()[slot]

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return list(self._envs.render()) if self.render_mode == "rgb_array" else [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in ("action_space", "observation_space"):
            return [getattr(self, attr_name) for _ in self._get_indices(indices)]
        if attr_name == "action_masks" and self._aided.aids.discrete:  # how sb3-contrib asks whether there are any
            return [partial(self._mask_of, slot) for slot in self._get_indices(indices)]
        values = self._envs.get_attr(attr_name)
        return [values[slot] for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        refuse_unknown("attribute to set", [attr_name], ADJUSTABLE)
        self.batch.configure({attr_name: value}, np.array(self._get_indices(indices), np.intp))

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """The slots are not objects, so only these methods of a single environment can be called on them."""
        slots = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self.action_masks()[slots])
        if method_name == "render":
            return [render(self._envs.lab(slot), self.render_mode) for slot in slots]
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], slots)
        if method_name == "set_wrapper_attr":
            self.set_attr(args[0], args[1], slots)
            return [True] * len(slots)
        raise AttributeError(unknown("method", method_name, _METHODS))

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
