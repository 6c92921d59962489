"""Imports the user's own code, which only the command line ever names."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from chemlab_gym.errors import ChemLabError, shown


def load(name: str) -> ModuleType:
    """Import a `.py` file, or a module that is installed or in the working folder."""
    if name.endswith(".py") or "/" in name:
        return _load_file(Path(name).resolve())
    if not all(part.isidentifier() for part in name.split(".")):
        raise ChemLabError(f"{shown(name)} is neither a module's name nor a .py file")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name and f"{name}.".startswith(f"{error.name}."):
            raise ChemLabError(f"there is no module {name}, installed or in this folder") from None
        raise


def _load_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ChemLabError(f"there is no Python file {path}")
    if existing := sys.modules.get(path.stem):
        if getattr(existing, "__file__", None) == str(path):
            return existing
        raise ChemLabError(f"{path.name} has the name of a module that is in use; rename the file")
    if str(path.parent) not in sys.path:  # so that it can import its neighbours
        sys.path.append(str(path.parent))
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[path.stem]
        raise
    return module
