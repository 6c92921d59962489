"""Laboratories for language models: one kind of episode and of task set, beneath every text and tool interface."""

import lazy_loader

# Some names load Numba, so each is imported when it is first used. They are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
