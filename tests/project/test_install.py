"""The package as users get it: installed outside the checkout."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile

import pytest

pytestmark = pytest.mark.slow

# A dependency's own folders do not count: TorchRL installs one that is named benchmarks.
IMPORTABLE = f"""
from importlib.util import find_spec
specs = filter(None, map(find_spec, ("envs", "wrappers", "tests", "benchmarks", "chemlab_v1")))
theirs = {sysconfig.get_path("purelib")!r}
print([spec.name for spec in specs if not all(at.startswith(theirs) for at in spec.submodule_search_locations)])
"""
PACKAGES = ("", ".agents", ".bayes", ".envs", ".envs.slab", ".evaluation", ".fitting", ".plots", ".report")
PACKAGES += (".tasks", ".text", ".tools", ".training", ".wrappers")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def copied(checkout, folder):
    litter = shutil.ignore_patterns(".venv*", ".git", ".*_cache", "__pycache__", "build", "runs", "site")
    return shutil.copytree(checkout, folder / "copy", symlinks=True, ignore=litter)


def built(copy):
    """An sdist, and the wheel that is made from it."""
    run(sys.executable, "-m", "build", copy)
    return next(copy.glob("dist/*.tar.gz")), next(copy.glob("dist/*.whl"))


def installed(source, checkout, folder):
    """The Python of a new environment. "editable" is how the Makefile installs."""
    if source == "git":
        requirement = [f"git+{checkout.as_uri()}"]
    else:
        copy = copied(checkout, folder)
        requirement = ["--editable", copy] if source == "editable" else [built(copy)[1]]
    environment = folder / "environment"
    venv.create(environment)
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", *requirement)
    # The dependencies come from this environment. Its own link to the checkout does not, as that needs a site folder.
    (next(environment.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return python


@pytest.fixture(autouse=True)
def no_search_path(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.mark.parametrize("links", ["kept", "plain files"])
def test_a_build_holds_each_file_once(links, checkout, tmp_path):
    copy = copied(checkout, tmp_path)
    real = [copy / folder for folder in ("chemlab_gym", "chemlab_v1", "envs", "wrappers")]
    sources = {os.path.relpath(f"{at}/{name}", copy) for top in real for at, _, names in os.walk(top) for name in names}
    if links == "plain files":  # as Git leaves them where it cannot make links
        for name in ("envs", "wrappers"):
            (copy / "chemlab_gym" / name).unlink()
            (copy / "chemlab_gym" / name).write_text(f"../{name}")
    sdist, wheel = built(copy)
    with tarfile.open(sdist) as tar, zipfile.ZipFile(wheel) as archive:
        in_sdist = [name.partition("/")[2] for name in tar.getnames() if name.count("/") > 1]
        in_wheel = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert sorted(in_sdist) == sorted(sources)
    assert sorted(in_wheel) == sorted(re.sub("^(envs|wrappers)/", r"chemlab_gym/\1/", name) for name in sources)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_readme_with_nowhere_to_write(source, checkout, tmp_path):
    python = installed(source, checkout, tmp_path)
    (tmp_path / "file").touch()  # no folder can be made below a file, not even by root
    variables = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    options = {"cwd": tmp_path, "env": variables | {"HOME": str(tmp_path / "file" / "home")}}
    before = set(python.parents[1].rglob("*"))
    example = re.search(r"```python\n(.*?)```", (checkout / "README.md").read_text(), re.DOTALL)[1]
    assert run(python, "-B", "-c", example, **options)
    assert set(python.parents[1].rglob("*")) == before
    assert run(python, "-c", IMPORTABLE, **options) == "['chemlab_v1']\n"
    assert "kinetics" in run(python.with_name("chemlab"), "list", **options)


def test_an_editable_install_sees_new_files_and_nothing_else_of_the_checkout(checkout, tmp_path):
    python = installed("editable", checkout, tmp_path)
    for folder in ("chemlab_gym", "envs", "wrappers"):
        (tmp_path / "copy" / folder / "added.py").write_text(f"print({folder!r})")
    program = "import chemlab_gym.added, chemlab_gym.envs.added, chemlab_gym.wrappers.added" + IMPORTABLE
    assert run(python, "-c", program, cwd=tmp_path).split() == ["chemlab_gym", "envs", "wrappers", "['chemlab_v1']"]


@pytest.mark.parametrize("source", ["editable", "wheel"])
def test_pyright_knows_every_public_name_and_no_other(source, checkout, tmp_path):
    python = installed(source, checkout, tmp_path)
    lines = []
    for package in (f"chemlab_gym{suffix}" for suffix in PACKAGES):
        module = importlib.import_module(package)
        names = getattr(module, "__all__", None) or [name for name in vars(module) if name.endswith("Env")]
        lines += [f"import {package}", f"{package}.tpyo", *(f"reveal_type({package}.{name})" for name in names)]
    project = tmp_path / "project"
    project.mkdir()
    (project / "program.py").write_text("\n".join(lines))
    (project / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard", "reportUnusedExpression": false}')
    command = sys.executable, "-m", "basedpyright", "--pythonpath", python, "--outputjson"
    report = json.loads(subprocess.run(command, cwd=project, capture_output=True, check=False).stdout)
    said = [(lines[d["range"]["start"]["line"]], d["severity"], d["message"]) for d in report["generalDiagnostics"]]
    faulted = [line for line, severity, _ in said if severity != "information"]
    assert faulted == [line for line in lines if line.endswith(".tpyo")]
    types = [message for _, severity, message in said if severity == "information"]
    assert len(types) == sum(line.startswith("reveal_type") for line in lines)
    assert [message for message in types if message.endswith(('"Unknown"', '"Any"'))] == []
