"""Remake what is generated: docs/families.md, the pictures in docs/images, and the notebooks' outputs.

python docs/generate.py [page] [images] [notebooks]     # all three by default

It needs the `dev` and `rl` extras, and Chromium for the picture of the report.
"""

import base64
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

import chemlab_gym
from chemlab_gym import Family, Lab
from chemlab_gym.bayes import Posterior
from chemlab_gym.declaration.specification import specification
from chemlab_gym.evaluation import evaluate
from chemlab_gym.plots import png
from chemlab_gym.report import write_report

DOCS = Path(__file__).parent
NOTEBOOKS = DOCS.parent / "notebooks"

OPENING = """\
# The families

<!-- Made from the declarations by `python docs/generate.py`. Edit those, not this page. -->

A family is one kind of laboratory. An agent chooses the *settings* of each reading, is told what is *given*, and must
work out what is *hidden* for its *answer*. Each picture shows the [reference agent](start.md#how-good-is-that), our
Bayesian baseline, on task 0 of the eval split, seed 0. `chemlab show FAMILY` prints a task as an agent sees it, and
`help(env.unwrapped)` its section of this page. The [slab laboratory](slab.md) has a page of its own.

| Laboratory | Family | Id | Budget |
|---|---|---|---|
"""


def built_in() -> list[Family]:
    return [f for f in chemlab_gym.families().values() if f.Given.__module__.startswith("chemlab_gym.envs.")]


def families_page() -> str:
    rows = "".join(f"| [{f.title}](#{f.name}) | `{f.name}` | `{f.id}` | {f.budget} |\n" for f in built_in())
    return "\n".join([OPENING + rows, *map(section, built_in())])


def section(family: Family) -> str:
    task, _, rest = specification(family, plain).partition("\n\n")
    return f"## {family.name}\n\n{task}\n\n![An episode of {family.name}](images/{family.name}.png)\n\n{rest}"


def plain(text: str) -> str:
    """A declaration's words, with nothing that Markdown would take for its own."""
    return re.sub(r"([|<\[$]|(?<! )\*|\*(?! ))", r"\\\1", text)


def write_page() -> None:
    (DOCS / "families.md").write_text(families_page(), encoding="utf-8")


def write_images() -> None:
    for family in built_in():
        lab = Lab(family, seed=0, split="eval")
        while lab.remaining and (step := Posterior.of(lab).next_reading()):
            lab.measure(**step)
        lab.submit(**Posterior.of(lab).answer())
        save(png(lab), family.name)

    # For the README: readings as a person might choose them, so that each can be told apart.
    lab = Lab("kinetics", seed=3, split="eval")
    for time_min in (1, 20, 1500, 100, 450, 220):
        lab.measure(time_min=time_min)
    lab.submit(**Posterior.of(lab).answer())
    save(png(lab), "episode")
    save(report_screenshot(), "report")


def report_screenshot() -> bytes:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        results, report = Path(folder, "results.jsonl"), Path(folder, "report.html")
        evaluate("uvvis", ["random", "classical", "fixed", "reference"], episodes=300, out=results)
        write_report(results, out=report, episodes=4)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report.as_uri())
        page.wait_for_selector("#section-0 .chart svg")
        page.evaluate("document.querySelector('#section-0').style.cssText = 'padding: 20px; border: 0'")
        return page.locator("#section-0").screenshot()


def save(image: bytes, name: str) -> None:
    (DOCS / "images" / f"{name}.png").write_bytes(smaller(image))


def smaller(image: bytes) -> bytes:
    """With a palette, at a third of the size."""
    picture, file = Image.open(io.BytesIO(image)).convert("RGB"), io.BytesIO()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(file, "png", optimize=True)
    return file.getvalue()


def executed(path: Path):
    """The notebook, run from the top in an empty folder."""
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(notebook, timeout=900, record_timing=False, coalesce_streams=True, resources=resources).execute()
    for data in (output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())):
        if "image/png" in data:
            data["image/png"] = base64.b64encode(smaller(base64.b64decode(data["image/png"]))).decode()
    return notebook


def write_notebooks() -> None:
    import nbformat

    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        nbformat.write(executed(path), path)


if __name__ == "__main__":
    jobs = {"page": write_page, "images": write_images, "notebooks": write_notebooks}
    if not set(sys.argv[1:]) <= set(jobs):
        sys.exit(__doc__)
    for job in sys.argv[1:] or jobs:
        jobs[job]()
