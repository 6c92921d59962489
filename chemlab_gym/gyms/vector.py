"""The native vector environment."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.layout import Layout
from chemlab_gym.engine.actions import Standing
from chemlab_gym.engine.batch import BOOL, Batch
from chemlab_gym.engine.ledger import NEXT_STEP, NO_AUTORESET, SAME_STEP, Outcome
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown, unknown
from chemlab_gym.gyms import named
from chemlab_gym.gyms.curriculum import ADJUSTABLE, Curriculum
from chemlab_gym.gyms.one_lab import OneLab
from chemlab_gym.gyms.rendering import METADATA, checked_mode
from chemlab_gym.gyms.specs import KeepsSalt, own_options
from chemlab_gym.lab import Lab
from chemlab_gym.options import Options, whole_number
from chemlab_gym.registry import get_family

VectorStep = tuple[Any, Any, Any, Any, dict[str, Any]]

_MODES = {
    AutoresetMode.NEXT_STEP: NEXT_STEP,
    AutoresetMode.SAME_STEP: SAME_STEP,
    AutoresetMode.DISABLED: NO_AUTORESET,
}


class LabVectorEnv(KeepsSalt, Curriculum, VectorEnv[Any, Any, Any]):
    """Slot i, reset with seed s, is the single environment with seed s + i, bit for bit and for any `threads`."""

    metadata = METADATA

    def __init__(
        self,
        family: str | Family,
        num_envs: int = 1,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.render_mode, self.autoreset_mode = checked_mode(render_mode), _autoreset_mode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self.mode = _MODES[self.autoreset_mode]
        threads = min(whole_number("threads", threads, 1, 256), self.num_envs)
        also = ("autoreset_mode", "render_mode", "threads")
        self.batch = Batch(get_family(family), self.num_envs, Options.parse(own_options(options), also), threads)
        self.family = self.batch.family
        self.layout = Layout(self.family, self.batch.turns)
        self.single_action_space = self.batch.action_space()
        self.single_observation_space = self.batch.observation_space()
        self.action_space = repeated(self.single_action_space, self.num_envs)
        self.observation_space = repeated(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options = dict(options or {})
        mask = self._checked_mask(options.pop("reset_mask")) if "reset_mask" in options else None
        self.batch.reset(self._seeds(seed), options, mask)
        return self.batch.observations, {}

    def _seeds(self, seed: Any) -> Sequence[Any] | None:
        if seed is None:
            return None
        if isinstance(seed, list | tuple | range) or np.ndim(seed) == 1:
            if len(seed) != self.num_envs:
                raise ChemLabError(f"a list of seeds needs one for each of {self.num_envs} slots, not {len(seed)}")
            return list(seed)
        first = whole_number("seed", seed)
        return range(first, first + self.num_envs)

    def _checked_mask(self, mask: Any) -> NDArray[np.bool_]:
        array = np.asarray(mask)
        if array.dtype != np.bool_ or array.shape != (self.num_envs,):
            raise ChemLabError(f"reset_mask must be {self.num_envs} booleans, not {shown(mask)}")
        return array

    def step(self, actions: Any) -> VectorStep:
        outcome, ended = self.batch.step(actions, self.mode)
        return as_step(self.family, outcome, ended, self.mode)

    def lab(self, slot: int) -> Lab:
        """The episode that is running in a slot."""
        return Lab.in_slot(self.batch, whole_number("slot", slot, 0, self.num_envs - 1))

    def render(self) -> Any:
        return self.call("render")

    def to_box(self, actions: Sequence[Any], clip: bool = False) -> NDArray[np.float32]:
        """As the single environment's, for a named action in each slot. One whose episode is over is ignored."""
        if not isinstance(actions, list | tuple | np.ndarray) or len(actions) != self.num_envs:
            raise ChemLabError(f"give a list of an action for each of {self.num_envs} slots, not {shown(actions)}")
        running = {
            slot: action for slot, (action, over) in enumerate(zip(actions, self._over(), strict=True)) if not over
        }
        return named.to_box(self.family, Standing.of(self.batch), running, clip)

    def to_named(self, actions: Any) -> list[dict[str, Values] | None]:
        """As the single environment's, for a Box action in each slot. None where the episode is over."""
        overs, boxes = self._over(), self.batch.flat_actions(actions, (self.num_envs, self.batch.action_size))
        converted = named.to_named(self.family, Standing.of(self.batch), boxes)
        return [None if over else action for action, over in zip(converted, overs, strict=True)]

    def _over(self) -> list[int]:
        if not self.batch.started:
            raise self.batch.not_running(int(self.batch.over.argmax()))
        return list(self.batch.over.tolist())

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each slot, or get its attribute, as `SyncVectorEnv` does."""
        if name in ("reset", "step", "close"):
            raise ChemLabError(f"{name} is for the vector environment as a whole; call it there")
        found = (getattr(_SlotEnv(self, number), name) for number in range(self.num_envs))
        return tuple(one(*args, **kwargs) if callable(one) else one for one in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each slot."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set `noise`, `tolerance` or `replicate`: one value, or one for each slot."""
        refuse_unknown("attribute to set", [name], ADJUSTABLE)
        if np.ndim(values) == 0:
            self.batch.configure({name: values})
            return
        if len(values) != self.num_envs:
            raise ChemLabError(f"{name} needs one value, or one for each of {self.num_envs} slots, not {len(values)}")
        for slots in ([slice(0)] * self.num_envs, [slice(i, i + 1) for i in range(self.num_envs)]):
            for where, value in zip(slots, values, strict=True):  # the first pass only checks
                self.batch.configure({name: value}, where)


class _SlotEnv(OneLab):
    """A slot, with the attributes of a single environment."""

    def __init__(self, envs: LabVectorEnv, number: int) -> None:
        self.batch, self.family, self.layout, self.spec = envs.batch, envs.family, envs.layout, envs.spec
        self.slots, self.lab = slice(number, number + 1), Lab.in_slot(envs.batch, number)
        self.action_space, self.observation_space = envs.single_action_space, envs.single_observation_space
        self.render_mode, self._envs = envs.render_mode, envs

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_envs"), name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        refuse_unknown("attribute to set", [name], ADJUSTABLE)
        setattr(self, name, value)
        return True


def as_step(family: Family, outcome: Outcome, ended: int, mode: int) -> VectorStep:
    """An outcome in Gymnasium's form."""
    observations, final_observations, grades, terminated = outcome
    info: dict[str, Any] = {}
    if ended:
        masks = terminated[None].repeat(len(grades), 0)  # faster than a copy for each
        for row, name, mask in _info_keys(family):
            info[name], info[mask] = grades[row], masks[row]
        if mode == SAME_STEP:
            final = np.full(len(terminated), None, object)
            final[terminated] = np.fromiter(final_observations[terminated], object, ended)
            info = {
                "final_obs": final,
                "_final_obs": terminated.copy(),
                "final_info": info,
                "_final_info": terminated.copy(),
            }
    return observations, grades[0], terminated, np.zeros(len(terminated), BOOL), info


@cache
def _info_keys(family: Family) -> list[tuple[int, str, str]]:
    """The row of each in a grade, its name, and that of its mask."""
    return [(row, name, f"_{name}") for row, name in enumerate(family.info_names, 1)]


def repeated(space: Any, count: int) -> Any:
    """`batch_space`, but a Box's uniform bounds stay broadcast: spelled out, they would outweigh the episodes."""
    if not hasattr(space, "low"):
        return batch_space(space, count)
    batched: Any = batch_space(space, 1)
    batched._shape = (count, *space.shape)  # noqa: SLF001 (Gymnasium has no setter)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(batched, name, np.broadcast_to(getattr(batched, name), batched.shape))
    return batched


def _autoreset_mode(mode: object) -> AutoresetMode:
    spelling = str(getattr(mode, "value", mode)).replace("_", "").replace("-", "").lower()
    for candidate in _MODES:
        if spelling == candidate.value.lower():
            return candidate
    raise unknown("autoreset_mode", mode, [candidate.value for candidate in _MODES])
