"""The statistics of a `VecNormalize`, which Stable-Baselines3 saves apart from the model that needs them."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError

_NEEDED = re.compile(
    r"stable_baselines3\.common\.(vec_env\.vec_normalize:VecNormalize|running_mean_std:RunningMeanStd)"
    r"|numpy:(ndarray|dtype)|numpy\._?core\.(multiarray:(_reconstruct|scalar)|numeric:_frombuffer)"
)


def normaliser_of(model: Any, file: Path, named: Path | None) -> Any:
    """The `VecNormalize` in the file named, or else the one saved with the model. None if it was trained without."""
    if named is not None:
        if (found := _read(named)) is None:
            raise ChemLabError(f"{named} is not a saved VecNormalize")
        if found.norm_obs and found.obs_rms.mean.shape != model.observation_space.shape:
            raise ChemLabError(f"{named} is for other observations than those of {file}")
        return found
    saved = vars(model)
    if saved["_last_original_obs"] is None:  # the one trace of a VecNormalize in a saved model
        return None
    # An off-policy model keeps that trace anyway. But a raw observation holds an exact 1, as its budget or a flag.
    if "buffer_size" in saved and saved["_last_obs"] is not None and (saved["_last_obs"] == 1).any(axis=1).all():
        return None
    by_callback = file.with_name(re.sub(r"_(\d+_steps)\.zip$", r"_vecnormalize_\1.pkl", file.name))
    if by_callback != file and by_callback.exists():
        return normaliser_of(model, file, by_callback)
    for candidate in sorted([*file.parent.glob("*.pkl"), *file.parent.glob("*/vecnormalize.pkl")]):
        found = _read(candidate) if candidate.is_file() else None
        # Both keep the last observations of the training, so another run's statistics cannot pass for these.
        if found is not None and np.array_equal(found.normalize_obs(found.old_obs), saved["_last_obs"]):
            return found
    raise ChemLabError(
        f"{file} was trained with VecNormalize, and no .pkl file beside it was saved at the same step; "
        f"name the statistics, as in sb3:{file},vecnormalize.pkl"
    )


class _Ignored:
    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


class _StatisticsOnly(pickle.Unpickler):
    """A file that merely lies beside a model must not run code."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, name) if _NEEDED.fullmatch(f"{module}:{name}") else _Ignored


def _read(path: Path) -> Any:
    with open(path, "rb") as file:
        if b"VecNormalize" not in file.read(200):
            return None
        file.seek(0)
        try:
            found = _StatisticsOnly(file).load()
        except (pickle.UnpicklingError, EOFError):
            return None
    return found if hasattr(found, "normalize_obs") else None
