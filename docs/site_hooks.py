"""MkDocs hooks. The pages link as they lie in the checkout, and the README's list of them is the site's menu."""

import importlib
import inspect
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

CHECKOUT = Path(__file__).parents[1]
LINKED = ("*.md", "LICENSE", "envs/*.py", "examples/*.*", "notebooks/*.ipynb")


class FieldComments(griffe.Extension):
    """The comment at the end of a field's line is its docstring."""

    def on_attribute_instance(self, *, attr, **_):
        if not attr.docstring and attr.parent.is_class and (comment := attr.lines[-1].partition("  # ")[2]):
            attr.docstring = griffe.Docstring(comment, parent=attr)


def on_config(config):
    manual = (CHECKOUT / "README.md").read_text(encoding="utf-8").partition("\n## Manual\n")[2]
    config.nav = [{"Overview": "README.md"}]
    for group in manual.split("\n### ")[1:]:
        pages = re.findall(r"^\| \[(.*?)\]\((?:docs/)?(.*?)\)", group, re.MULTILINE)
        config.nav.append({group.partition("\n")[0]: [{title: page} for title, page in pages]})


def on_files(files, config):
    for path in (path for pattern in LINKED for path in CHECKOUT.glob(pattern)):
        files.append(File.generated(config, path.relative_to(CHECKOUT).as_posix(), abs_src_path=str(path)))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        markdown = re.sub(r"^## `(.*)`$", lambda heading: heading[0] + entries(heading[1]), markdown, flags=re.M)
    return re.sub(r"\]\((\.\./|docs/)", "](", markdown)  # in the site, all pages lie in one folder


def entries(name):
    """The classes and functions that a module exports or, with no such list, defines."""
    module = importlib.import_module(name)
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == name and key[0] != "_"]
    members = [getattr(module, key) for key in getattr(module, "__all__", own)]
    documented = [member for member in members if inspect.isclass(member) or inspect.isfunction(member)]
    return "".join(f"\n\n::: {m.__module__}.{m.__name__}" for m in documented if m.__module__.startswith("chemlab_"))
