"""The single Gymnasium environment: a batch of one."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.apparatus import SUBMIT
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.layout import Layout
from chemlab_gym.declaration.specification import specification
from chemlab_gym.engine.ledger import NO_AUTORESET
from chemlab_gym.gyms.one_lab import OneLab
from chemlab_gym.gyms.rendering import checked_mode
from chemlab_gym.gyms.specs import KeepsSalt, own_options
from chemlab_gym.options import Options, whole_number
from chemlab_gym.registry import get_family

Observation = NDArray[np.float32]
Step = tuple[Observation, float, bool, bool, dict[str, Any]]

_FLOAT32 = np.dtype(np.float32)


class _Docstring:
    """Written when it is asked for, from the family of the env or of its class."""

    def __init__(self, common: str) -> None:
        self._common = inspect.cleandoc(common)

    def __get__(self, env: object, kind: type) -> str:
        family = getattr(env or kind, "family", None)
        return f"{specification(family)}\n{self._common}" if isinstance(family, Family) else self._common


class LabEnv(KeepsSalt, OneLab):
    """An action is a Box from -1 to 1, `[submit flag, settings..., answer fields...]`, each along its own scale, or a
    named one in laboratory units: `{"measure": {...}}`, likewise any other operation, or `{"submit": {...}}`. An
    observation is a Box from -5 to 5.

    An episode starts with a new sample and no readings. It ends on a flag above 0.9, or on a Box action that the budget
    cannot pay for, and only that step has a reward. A Box action that the bench refuses wastes its cost. The options
    are those of `Lab`, and `render_mode`.
    """

    __doc__ = _Docstring(__doc__ or "")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ or vars(LabEnv)["__doc__"]

    def __init__(self, family: str | Family | None = None, render_mode: str | None = None, **options: Any) -> None:
        # Importing the package registers this class, but must not import Numba.
        from chemlab_gym.engine.batch import Batch
        from chemlab_gym.lab import Lab

        self.render_mode = checked_mode(render_mode)
        declared = get_family(family or getattr(self, "family", ""))
        self.batch = Batch(declared, 1, Options.parse(own_options(options), also=("render_mode",)))
        self.family = self.batch.family
        self.layout = Layout(self.family, self.batch.turns)
        self.lab = Lab.in_slot(self.batch, 0)
        self.action_space = self.batch.action_space()
        self.observation_space = self.batch.observation_space()
        self._shape = self.action_space.shape
        self._no_grade = dict.fromkeys(self.family.info_names, 0.0)  # recorders need the same keys in every info
        self._bind()

    def _bind(self) -> None:
        """Keep at hand all that a step needs."""
        self._step, self._restart, self._state, self._outcome, self._observation, self._grade = self.batch.bound()

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_state", "_outcome", "_observation", "_grade", "_step", "_restart")
        return {name: value for name, value in vars(self).items() if name not in bound}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        if seed is None and not options and self.batch.started:
            self._restart((self._state, 0, 1))
        else:
            # Minari's collector passes on an option of its own.
            self.batch.reset([seed], options and {k: v for k, v in options.items() if k != "minari_autoseed"})
            super().reset(seed=None if seed is None else whole_number("seed", seed))
        return self._observation.copy(), self._no_grade.copy()

    def step(self, action: Any) -> Step:
        if type(action) is np.ndarray and action.dtype is _FLOAT32 and action.shape == self._shape:
            flat = action.ravel()
        elif isinstance(action, Mapping):
            return self._named_step(action)
        else:
            flat = self.batch.flat_actions(action, self._shape)
        ended = self._step((self._state, flat, self._outcome, NO_AUTORESET, 0, 1))
        if not ended:
            return self._observation.copy(), 0.0, False, False, self._no_grade.copy()
        if ended < 0:
            raise self.batch.refusal(flat)
        reward = next(grade := iter(self._grade))
        info = dict(zip(self._no_grade, grade))  # noqa: B905 (a keyword would double its time)
        return self._observation.copy(), reward, True, False, info

    def _named_step(self, action: Mapping[str, Any]) -> Step:
        if (name := self.family.apparatus.name_in(action)) == SUBMIT:
            reward, info = self.lab.hand_in(action[name])
            return self._observation.copy(), reward, True, False, info
        self.lab.measure_all([self.family.apparatus.naming(name, action[name])])
        return self._observation.copy(), 0.0, False, False, self._no_grade.copy()
