"""Multi-turn chemistry laboratories for Gymnasium. Importing the package registers their ids."""

import lazy_loader

from chemlab_gym import envs as envs

__version__ = "0.3.0"

# Some names load Numba, so each is imported when it is first used. They are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
