from . import envs as envs, options as options, scoring as scoring
from .chemistry.ph import solution_ph as solution_ph
from .declaration.family import (
    Bell as Bell,
    Family as Family,
    Leverage as Leverage,
    Noise as Noise,
    Prior as Prior,
    Reading as Reading,
    Table as Table,
)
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
