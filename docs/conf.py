"""Sphinx builds the site from the whole checkout, so that pages link as they lie. The README's list is the menu."""

import importlib
import inspect
import re
import shutil

project = html_title = "chemlab_gym"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "notebooks/*.ipynb"]
exclude_patterns = [".*", "site"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks are kept with their outputs
default_role = "code"
highlight_language = "text"
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
napoleon_use_ivar = True
python_maximum_signature_line_length = 80
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_show_search_summary = False  # a page that was opened from a folder may not fetch another
html_copy_source = html_show_copyright = False


def menu(readme):
    """A hidden table of contents for each group of links under the README's last heading."""
    for group in readme.partition("\n## Manual\n")[2].split("\n- **")[1:]:
        caption, links = group.split(":**", 1)
        pages = "".join(f"{title} <{page}>\n" for title, page in re.findall(r"\[(.*?)\]\((.*?\.(?:md|ipynb))\)", links))
        yield f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}```\n"


def entries(name):
    """The classes and functions that a module exports or, with no such list, defines."""
    module = importlib.import_module(name)
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == name and key[0] != "_"]
    yield f"\n\n```{{eval-rst}}\n.. currentmodule:: {name}\n"
    for key in getattr(module, "__all__", own):
        member = getattr(module, key)
        if (inspect.isclass(member) or inspect.isfunction(member)) and member.__module__.startswith("chemlab_"):
            yield f"\n.. auto{'class' if inspect.isclass(member) else 'function'}:: {key}\n"
    yield "```"


def fill_in(app, page, source):
    if page == root_doc:
        source[0] += "".join(menu(source[0]))
    if page == "docs/api":
        source[0] = re.sub(r"(?m)^## `(.*)`$", lambda heading: heading[0] + "".join(entries(heading[1])), source[0])


def describe_fields(app, kind, name, value, options, lines):
    """The comment at the end of a field's line is its docstring."""
    if kind == "attribute":
        lines.clear()  # a named tuple makes one up
    if kind == "class":
        commented = re.findall(r"(?m)^    ([a-z]\w*): .*  # (.*)$", inspect.getsource(value))
        lines += ["", *(f":ivar {field}: {comment}" for field, comment in commented)]


def valid_signature(app, kind, name, value, options, signature, returns):
    """Sphinx lays out only valid Python, and a dataclass shows some defaults as `<factory>`."""
    return signature and re.sub(r"= <.*?>", "= ...", signature), returns


def add_front_page(app, error):
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", fill_in)
    app.connect("autodoc-process-docstring", describe_fields)
    app.connect("autodoc-process-signature", valid_signature)
    app.connect("build-finished", add_front_page)
