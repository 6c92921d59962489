"""Multi-turn chemistry laboratories for Gymnasium. Importing the package registers their ids."""

import importlib
from typing import TYPE_CHECKING, Any

from chemlab_gym import envs
from chemlab_gym.declaration.family import Bell, Family, Leverage, Noise, Prior, Reading, Table
from chemlab_gym.declaration.quantities import Choice, Linear, Log, LogNormal, Next, NoiseLevel, Normal, Reciprocal
from chemlab_gym.errors import ChemLabError, EpisodeError, FamilyError
from chemlab_gym.grades import Grade
from chemlab_gym.gyms.registration import register
from chemlab_gym.registry import families, get_family

if TYPE_CHECKING:
    from chemlab_gym.chemistry.ph import solution_ph
    from chemlab_gym.fitting import fit, fit_file
    from chemlab_gym.lab import Lab, grade
    from chemlab_gym.tasks import load_tasks
    from chemlab_gym.tools import tool

__version__ = "0.2.0"

# These load Numba or more, so each is imported when it is first used.
_LAZY = {
    "Lab": "lab",
    "fit": "fitting",
    "fit_file": "fitting",
    "grade": "lab",
    "load_tasks": "tasks",
    "solution_ph": "chemistry.ph",
    "tool": "tools",
}

__all__ = [
    "Bell",
    "ChemLabError",
    "Choice",
    "EpisodeError",
    "Family",
    "FamilyError",
    "Grade",
    "Lab",
    "Leverage",
    "Linear",
    "Log",
    "LogNormal",
    "Next",
    "Noise",
    "NoiseLevel",
    "Normal",
    "Prior",
    "Reading",
    "Reciprocal",
    "Table",
    "envs",
    "families",
    "fit",
    "fit_file",
    "get_family",
    "grade",
    "load_tasks",
    "register",
    "solution_ph",
    "tool",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
