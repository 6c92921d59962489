"""The code in the README and the manual runs, and their links lead somewhere."""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PAGES = [*sorted(CHECKOUT.glob("*.md")), *sorted(CHECKOUT.glob("docs/*.md"))]


def code_of(page):
    """A page's Python blocks in order, less those marked `<!-- not run: why -->`."""
    blocks = re.findall(r"(<!-- not run.*?-->\n+)?^```python\n((?s:.*?))^```", page.read_text(), re.MULTILINE)
    return "\n".join(code for marker, code in blocks if not marker)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name == "README.md" else pytest.mark.slow)
        for page in PAGES
        if code_of(page)
    ],
)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    (tmp_path / "page.py").write_text(code_of(page))
    result = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", re.findall(r"^## `(.*)`$", (CHECKOUT / "docs/api.md").read_text(), re.MULTILINE))
def test_every_exported_class_and_function_has_a_docstring(name):
    if name.startswith("chemlab_gym.training"):
        pytest.importorskip("stable_baselines3")
    module = importlib.import_module(name)
    members = [getattr(module, key) for key in getattr(module, "__all__", ())]
    members += [
        value for key, value in vars(module).items() if getattr(value, "__module__", "") == name and key[0] != "_"
    ]
    for member in members:
        if inspect.isclass(member) or inspect.isfunction(member):
            assert member.__doc__, member
            assert not member.__doc__.startswith(f"{member.__name__}("), member  # as dataclasses make one up


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
