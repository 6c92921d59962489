"""A Stable-Baselines3 model as an agent."""

import copy
import inspect
import io
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from chemlab_gym.agents import Agent
from chemlab_gym.declaration.layout import Layout
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import HOLD
from chemlab_gym.errors import ChemLabError, require
from chemlab_gym.training.action_grid import action_grid
from chemlab_gym.training.aids import AidedBatch, Aids
from chemlab_gym.training.run_folder import MODEL, attributes_of, models_in
from chemlab_gym.training.vec_normalize import normaliser_of

# An attribute that only this algorithm saves. A2C's files and policies are PPO's, less its clipping.
_SIGNS = {"clip_range": "PPO", "target_entropy": "SAC", "policy_delay": "TD3", "exploration_fraction": "DQN"}
# The algorithms of sb3-contrib, by the package that their policy comes from.
_CONTRIB = {
    "recurrent": "RecurrentPPO",
    "maskable": "MaskablePPO",
    "tqc": "TQC",
    "qrdqn": "QRDQN",
    "crossq": "CrossQ",
    "ars": "ARS",
}


class SavedPolicy:
    """A model's file, or a folder that `chemlab train` wrote, and after a comma any `VecNormalize` file.

    Loading a model runs code in it.
    """

    def __init__(self, path: str | Path, rows: int = 0) -> None:
        require("stable_baselines3", "rl")
        statistics = None
        if "," in str(path) and not _model_file(Path(path)).exists():
            path, _, statistics = str(path).rpartition(",")
        file = _model_file(Path(path))
        if not file.exists():
            drafts = models_in(Path(path))
            raise _unfinished(path, drafts[-1]) if drafts else ChemLabError(f"there is no model at {path}")
        self.content = file.read_bytes()  # once, since a run may be replacing it
        saved = attributes_of(self.content, file)
        self.family: str | None = saved.get("chemlab_family")
        self.level: int | None = saved.get("chemlab_level")
        done, planned = saved.get("num_timesteps", 0), saved.get("_total_timesteps", 0)
        self.unfinished = f"{done:,} of {planned:,} steps" if self.family and done < planned else None
        if self.unfinished and Path(path).is_dir():
            raise _unfinished(path, file)
        self._model = model = _algorithm(saved).load(io.BytesIO(self.content), device="cpu")
        self.normaliser = normaliser_of(model, file, Path(statistics) if statistics else None)
        self.agent = model_agent(model, self.normaliser, rows)

    def check(self, batch: Batch) -> None:
        """Raises unless the model's spaces fit."""
        aided_for(self._model, self.normaliser, batch)


def policy_agent(path: str | Path) -> Agent:
    """The agent of a saved model, or of a folder that `chemlab train` wrote. Loading a model runs code in it."""
    return SavedPolicy(path).agent


def _model_file(path: Path) -> Path:
    return path / MODEL if path.is_dir() else path if path.exists() else Path(f"{path}.zip")


def _unfinished(folder: str | Path, file: Path) -> ChemLabError:
    return ChemLabError(f"the training in {folder} has not finished; to score it so far, name the file {file}")


def _algorithm(saved: dict[str, Any]) -> Any:
    policy = saved.get("policy_class", {}).get("__module__", "").split(".")
    if "_last_lstm_states" in saved:  # even with a policy class of the user's own
        policy = ["sb3_contrib", "recurrent"]
    if policy[0] == "sb3_contrib" and (names := [_CONTRIB[part] for part in policy if part in _CONTRIB]):
        return getattr(require("sb3_contrib", "contrib"), names[0])
    return getattr(require("stable_baselines3", "rl"), next((_SIGNS[sign] for sign in _SIGNS if sign in saved), "A2C"))


def model_agent(model: Any, normaliser: Any = None, rows: int = 0) -> Agent:
    """Plays a model's deterministic actions, with the training aids that its spaces call for.

    The network is given at least `rows` observations at a time.
    """
    normaliser = normaliser or model.get_vec_normalize_env()
    is_maskable = "action_masks" in inspect.signature(model.policy.predict).parameters

    def play(batch: Batch) -> None:
        aided, policy = aided_for(model, normaliser, batch), copy.copy(model.policy)
        policy.observation_space = aided.observation_space()  # which is of another budget, if the network plays any
        observations, memory = aided.after_reset(batch.observations), None
        while not batch.over.all():
            seen = normaliser.normalize_obs(observations) if normaliser else observations
            masks = {"action_masks": _padded(aided.action_masks(), rows)} if is_maskable else {}
            actions, memory = policy.predict(_padded(seen, rows), state=memory, deterministic=True, **masks)
            observations = aided.step(actions[: batch.size], HOLD)[0].observations

    return play


def _padded(array: Any, rows: int) -> Any:
    return np.pad(array, ((0, max(rows - len(array), 0)), (0, 0)), "edge")


def aided_for(model: Any, normaliser: Any, batch: Batch) -> AidedBatch:
    """The batch with the aids under which its spaces are the model's, whichever family that was trained on."""
    from chemlab_gym.training.extractor import ReadingSet

    family, size = batch.family, model.observation_space.shape
    shape = next((module.shape for module in model.policy.modules() if isinstance(module, ReadingSet)), None)
    actions = model.action_space
    discrete = isinstance(actions, Discrete)
    aids = Aids(
        estimate=bool(shape.extra) if shape else size != (batch.observation_size,),
        design_only=actions.shape != (batch.action_size,),
        discrete=discrete,
        whole_budget=bool(actions.n == len(action_grid(family)) if discrete else actions.high[0] < 1),
    )
    aided = AidedBatch(batch, aids, thorough=not family.apparatus.one_number_a_turn)
    any_budget = shape and not (normaliser and normaliser.norm_obs)
    observations_fit = any_budget or aided.observation_space() == model.observation_space
    parts_fit = not shape or shape.fits(Layout(family, batch.turns))
    if observations_fit and parts_fit and aided.action_space() == actions:
        return aided
    where = f"{family.name} at level {family.level}" if family.levels else family.name
    origin = f"; it was trained on {name}" if (name := getattr(model, "chemlab_family", None)) else ""
    budget = "" if any_budget else f" with a budget of {batch.budget}"
    raise ChemLabError(f"the model's spaces are not those of {where}{budget}{origin}")
