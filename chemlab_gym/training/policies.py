"""A Stable-Baselines3 model as an agent."""

import json
import zipfile
from pathlib import Path
from typing import Any

from chemlab_gym.agents import Agent
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import HOLD
from chemlab_gym.errors import ChemLabError, require
from chemlab_gym.training.aids import AidedBatch, Aids

# An attribute that only this algorithm saves. A2C's files and policies are PPO's, less its clipping.
_SIGNS = {"clip_range": "PPO", "target_entropy": "SAC", "policy_delay": "TD3", "exploration_fraction": "DQN"}


def policy_agent(path: str | Path) -> Agent:
    """The agent of a saved model, or of a folder that `chemlab train` wrote. Loading a model runs code in it."""
    sb3, file, saved = require("stable_baselines3", "rl"), model_file(path), saved_attributes(path)
    algorithm = next((name for sign, name in _SIGNS.items() if sign in saved), "A2C")
    return model_agent(getattr(sb3, algorithm).load(file, device="cpu"))


def model_file(path: str | Path) -> Path:
    file = Path(path)
    return file / "model.zip" if file.is_dir() else file if file.exists() else Path(f"{file}.zip")


def saved_attributes(path: str | Path) -> dict[str, Any]:
    """A model's attributes as it saved them, read without running any code."""
    file = model_file(path)
    try:
        with zipfile.ZipFile(file) as archive:
            return dict(json.loads(archive.read("data")))
    except FileNotFoundError:
        raise ChemLabError(f"there is no model at {path}") from None
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise ChemLabError(f"{file} is not a Stable-Baselines3 model") from None


def model_agent(model: Any) -> Agent:
    """Plays a model's deterministic actions, with the training aids that its spaces call for."""

    def play(batch: Batch) -> None:
        aided = _aids_of(model, batch)
        observations = aided.after_reset(batch.observations)
        while not batch.over.all():
            observations = aided.step(model.predict(observations, deterministic=True)[0], HOLD)[0].observations

    return play


def _aids_of(model: Any, batch: Batch) -> AidedBatch:
    trained_on = getattr(model, "chemlab_family", batch.family.name)
    if trained_on != batch.family.name:
        raise ChemLabError(f"the model was trained on {trained_on}, not {batch.family.name}")
    discrete = hasattr(model.action_space, "n")
    aids = Aids(
        estimate=model.observation_space.shape != (batch.observation_size,),
        design_only=model.action_space.shape != (batch.action_size,),
        discrete=discrete,
    )
    aided = AidedBatch(batch, aids)
    if (aided.observation_space(), aided.action_space()) != (model.observation_space, model.action_space):
        raise ChemLabError(f"the model's spaces are not those of {batch.family.name} with a budget of {batch.budget}")
    return aided
