"""The families' page and the notebooks, which docs/generate.py remakes."""

import json
import pydoc
import re
import runpy
from pathlib import Path

import gymnasium as gym
import pytest

from chemlab_gym.gyms.single import LabEnv

CHECKOUT = Path(__file__).parents[2]
NOTEBOOKS = sorted((CHECKOUT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def generate():
    return runpy.run_path(str(CHECKOUT / "docs" / "generate.py"))


def outputs_of(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", ())]


def pictures_in(notebook):
    return sum("image/png" in output.get("data", ()) for output in outputs_of(notebook))


def test_the_families_page_is_up_to_date(generate):
    page = (CHECKOUT / "docs" / "families.md").read_text(encoding="utf-8")
    assert page == generate["families_page"](), "run python docs/generate.py"


def test_every_family_has_its_section_and_picture(family):
    page = (CHECKOUT / "docs" / "families.md").read_text(encoding="utf-8")
    section = page.partition(f"\n## {family.name}\n")[2].partition("\n## ")[0]
    for name in (*family.given, *family.hidden.declared, *family.settings, *family.answers.declared):
        assert f"`{name}`" in section
    assert (CHECKOUT / "docs" / "images" / f"{family.name}.png").is_file()


def test_help_gives_the_specification(family):
    env = gym.make(family.id).unwrapped
    for subject in (env, type(env), LabEnv(family)):
        assert family.task in subject.__doc__
    text = pydoc.render_doc(env, renderer=pydoc.plaintext)
    action = re.search(r"\*\*Action\*\* of `.*?`: .*: (\d+) numbers", text)[1]
    known, entry = re.search(r"\*\*Observation:\*\* (.*), then (\d+) numbers", text).groups()
    assert env.action_space.shape == (int(action),)
    assert env.observation_space.shape == (len(known.split(", ")) + family.apparatus.turns(family.budget) * int(entry),)


@each_notebook
def test_a_notebook_is_kept_with_its_pictures_and_nothing_of_the_machine(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    assert pictures_in(notebook)
    assert path.stat().st_size < 500_000
    for output in outputs_of(notebook):
        assert output["output_type"] != "error"
        assert output.get("name") != "stderr"
        text = "".join(output.get("text", ())) + "".join(output.get("data", {}).get("text/plain", ()))
        assert not re.search(r"(?<![\w/])/(home|Users|tmp|root|usr|var)/|site-packages", text)


@pytest.mark.slow
@each_notebook
def test_a_notebook_runs(path, generate):
    notebook = generate["executed"](path)
    assert [output["text"] for output in outputs_of(notebook) if output.get("name") == "stderr"] == []
    assert pictures_in(notebook) == pictures_in(json.loads(path.read_text(encoding="utf-8")))
