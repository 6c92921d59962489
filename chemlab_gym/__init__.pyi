from . import envs as envs, options as options, scoring as scoring
from .chemistry.ph import solution_ph as solution_ph
from .declaration.family import Family as Family, Prior as Prior, Table as Table
from .declaration.groups import Probabilities as Probabilities, Subset as Subset
from .declaration.instruments import (
    Bench as Bench,
    Condition as Condition,
    Cost as Cost,
    Gaussian as Gaussian,
    Noise as Noise,
    Operation as Operation,
    Reading as Reading,
    Series as Series,
)
from .declaration.layout import Layout as Layout
from .declaration.parts import Bell as Bell, Leverage as Leverage, Recipe as Recipe, Score as Score
from .declaration.quantities import (
    Choice as Choice,
    Linear as Linear,
    Log as Log,
    LogNormal as LogNormal,
    Next as Next,
    NoiseLevel as NoiseLevel,
    Normal as Normal,
    Reciprocal as Reciprocal,
)
from .errors import ChemLabError as ChemLabError, EpisodeError as EpisodeError, FamilyError as FamilyError
from .fitting import fit as fit, fit_file as fit_file
from .grades import Grade as Grade
from .gyms.registration import register as register
from .lab import Lab as Lab, grade as grade
from .registry import families as families, get_family as get_family
from .tasks import load_tasks as load_tasks
from .tools import tool as tool

__version__: str
