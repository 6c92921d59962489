"""Which modules are the user's own, and the files that they and their imports come from. Nothing is imported."""

import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType

_INSTALLED = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]


def is_library(module: str) -> bool:
    """Whether it is this package, Python's or installed, so that a version stands for its code."""
    package = module.partition(".")[0]
    if package == "chemlab_gym":
        return True
    spec = _spec(package)
    if spec is None or package == "__main__":
        return False
    place = next(iter(spec.submodule_search_locations or ()), spec.origin) or ""
    return place in ("built-in", "frozen") or any(map(Path(place).is_relative_to, _INSTALLED))


def library_version(module: str) -> str:
    return _release(module.partition(".")[0])


@cache
def _release(package: str) -> str:
    """The version, and for a package that was installed from a folder or a repository, its files' hashes."""
    if package == "chemlab_gym" or package in sys.stdlib_module_names:
        return ""
    try:
        found = [metadata.distribution(package)]
    except metadata.PackageNotFoundError:
        found = [metadata.distribution(name) for name in _distributions().get(package, ())]
    facts = [one.version for one in found]
    for one in found:
        if one.read_text("direct_url.json"):
            facts += sorted(file.hash.value for file in one.files or () if file.hash and file.suffix == ".py")
    return " ".join(facts)


_distributions = cache(metadata.packages_distributions)


def sources_of(*modules: str) -> tuple[tuple[str, str], ...]:
    """A hash or a version for each of these modules, and for all that the user's own among them import."""
    found, waiting = dict[str, str](), list(modules)
    while waiting:
        if (name := waiting.pop()) in found:
            continue
        if is_library(name):
            found[name] = library_version(name)
        elif (spec := _spec(name)) and spec.origin and Path(spec.origin).is_file():
            found[name] = file_hash(spec.origin)
            with suppress(SyntaxError, ValueError):  # compiled, or broken and never imported
                code = compile(Path(spec.origin).read_bytes(), spec.origin, "exec")
                waiting += [spec.parent or name, *imports_in(list(instructions_of(code)), spec.parent)]
    return tuple(sorted(found.items()))


def instructions_of(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions_of(constant)


def imports_in(instructions: Sequence[dis.Instruction], package: str | None) -> Iterator[str]:
    """Each name that may be an imported module. An import follows its level and the names that it takes."""
    for level, taken, step in zip(instructions, instructions[1:], instructions[2:], strict=False):
        if step.opname == "IMPORT_NAME" and (package or not level.argval):
            name = resolve_name("." * level.argval + step.argval, package)
            yield from (name, *(f"{name}.{member}" for member in taken.argval or ()))


def file_hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _spec(name: str) -> ModuleSpec | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return find_spec(name) if name else None
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    with suppress(KeyError):  # a folder with no __init__.py, in a package that is not imported yet
        return PathFinder.find_spec(name, list(folders)) if folders else None
    return None
