"""Other ways into a laboratory: text, Stable-Baselines3 and training aids."""

import lazy_loader

# Some names load Numba, so each is imported when it is first used. They are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
