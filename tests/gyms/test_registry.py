"""Users' own families, through each way in."""

import dataclasses
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import chemlab_gym
from chemlab_gym import ChemLabError, FamilyError, Lab, register, registry
from chemlab_gym.bayes import predict, sample_prior
from chemlab_gym.tools.loading import load

EXAMPLES = ("pharmacokinetics", "michaelis_menten")


@pytest.fixture
def example(checkout, monkeypatch):
    """Loads an example, and afterwards forgets it."""
    monkeypatch.setattr(registry, "_families", chemlab_gym.families())
    monkeypatch.setattr(sys, "path", list(sys.path))
    ids = set(gym.registry)

    def loaded(name):
        load(str(checkout / "examples" / f"{name}.py"))
        return chemlab_gym.get_family(name.replace("_", "-"))

    yield loaded
    for name in EXAMPLES:
        sys.modules.pop(name, None)
    for added in set(gym.registry) - ids:
        del gym.registry[added]


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_short(checkout, name):
    assert len((checkout / "examples" / f"{name}.py").read_text().splitlines()) <= 60


def test_pharmacokinetics_is_the_published_benchmark(example):
    family = example("pharmacokinetics")
    hidden = sample_prior(family, [0.1], 20_000, seed=0)
    assert np.log(hidden).mean(axis=0) == pytest.approx(np.log([1, 0.1, 20]), abs=0.007)
    assert np.log(hidden).var(axis=0) == pytest.approx([0.05] * 3, abs=0.002)
    ka, ke, volume = hidden.T
    mean, sd = predict(family, hidden, [family.given["noise_sd"].low], [3.0])
    assert mean == pytest.approx(400 / volume * ka / (ka - ke) * (np.exp(-3 * ke) - np.exp(-3 * ka)))
    assert sd**2 == pytest.approx(0.01 * mean**2 + 0.1)
    assert (family.budget, family.limits) == (10, {"time_h": (0, 24)})


def test_michaelis_menten_is_the_published_benchmark(example):
    family = example("michaelis_menten")
    assert [quantity.prior.split(" uM")[0] for quantity in family.hidden.values()] == ["uniform from 20 to 200"] * 2
    assert predict(family, [120, 50], [family.given["noise_sd"].low], [100]) == pytest.approx((80, 2.5))
    assert (family.budget, family.limits) == (20, {"substrate": (0, 400)})


def test_names_and_ids_are_checked(example):
    family = example("michaelis_menten")
    for change, cause in [
        ({"name": "kinetics"}, "built-in"),
        ({"name": "other"}, "is taken"),
        ({"id": "CartPole-v1"}, "is taken"),
        ({"id": "my lab"}, "must have the form"),
    ]:
        with pytest.raises(FamilyError, match=cause):
            register(dataclasses.replace(family, **change))
    with pytest.raises(ChemLabError, match="takes a Family"):
        register("michaelis-menten")
    assert register(family) is family


def test_a_refused_version_leaves_the_last_one_in_place(example):
    family = example("michaelis_menten")
    with pytest.raises(FamilyError, match="no field"):
        register(dataclasses.replace(family, reading=family.reading._replace(model=lambda h, g, s: h.typo)))
    assert chemlab_gym.get_family(family.id) is gym.spec(family.id).kwargs["family"] is family


def test_registering_again_takes_up_a_redefined_helper(example, monkeypatch):
    family, problem = example("pharmacokinetics"), ([1, 0.1, 20], [0.1], [3.0])
    before = predict(family, *problem)[1]
    monkeypatch.setattr(sys.modules["pharmacokinetics"], "sqrt", lambda x: 2 * x**0.5)
    register(family)
    assert predict("pharmacokinetics", *problem)[1] == pytest.approx(2 * before)


@pytest.mark.slow
def test_the_solution_scores_1(example):
    lab = Lab(example("pharmacokinetics").id, seed=3)
    solution = lab.submit().solution
    lab.reset()
    assert lab.submit(**solution).reward == 1


SPAWN = """
import gymnasium as gym, numpy as np
def first_readings(**how):
    envs = gym.make_vec("ChemLab/MichaelisMenten-v0", 2, **how)
    envs.reset(seed=5)
    observations = envs.step(np.tile(np.float32([-1, 0.3, 0, 0]), (2, 1)))[0]
    envs.close()
    return observations
if __name__ == "__main__":
    spawned = first_readings(vectorization_mode="async", vector_kwargs={"context": "spawn"})
    print(np.array_equal(spawned, first_readings()), np.count_nonzero(spawned) > 4)
"""


@pytest.mark.slow
@pytest.mark.parametrize("defined", ["in the script", "in a loaded file"])
def test_spawned_workers_play_the_same_episodes(checkout, tmp_path, defined):
    path = checkout / "examples/michaelis_menten.py"
    loads = f"if __name__ == '__main__':\n    from chemlab_gym.tools.loading import load\n    load({str(path)!r})\n"
    (tmp_path / "script.py").write_text((path.read_text() if defined == "in the script" else loads) + SPAWN)
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "True True\n"


@pytest.mark.slow
def test_the_command_line_loads_a_family_or_names_its_mistake(checkout, tmp_path):
    def evaluate(path):
        options = ["--load", path, "--family", "michaelis-menten", "--agent", "oracle", "--episodes", "20"]
        command = [sys.executable, "-m", "chemlab_gym.cli", "eval", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    path = checkout / "examples/michaelis_menten.py"
    assert "1.000" in evaluate(path).stdout
    (tmp_path / "mine.py").write_text(path.read_text().replace("hidden.vmax *", "hidden.v_max *"))
    refused = evaluate("mine.py")
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    assert "of mine.py" in refused.stderr
    assert "did you mean vmax" in refused.stderr


@pytest.mark.slow
def test_a_notebook_redefines_its_family(checkout, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cell = (checkout / "examples/michaelis_menten.py").read_text()
    read = """
from chemlab_gym import Lab
print(round(Lab("michaelis-menten", hidden={"vmax": 120, "km": 50}, noise=1e-6).measure(substrate=100)["rate"]))
"""
    cells = [
        cell + read,
        cell.replace("return hidden.vmax *", "return 0.5 * hidden.vmax *") + read,
        SPAWN,
        "import scipy.special\n" + cell.replace("return hidden.vmax *", "return scipy.special.erf(hidden.vmax) *"),
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in cells])
    nbclient.NotebookClient(notebook, allow_errors=True, resources={"metadata": {"path": tmp_path}}).execute()
    *printed, refusal = (cell.outputs[-1] for cell in notebook.cells)
    assert [output.get("text", output) for output in printed] == ["80\n", "40\n", "True True\n"]
    line = 1 + next(number for number, text in enumerate(cells[-1].splitlines()) if "erf" in text)
    assert refusal.ename == "FamilyError"
    assert f"in rate, line {line} (`return scipy.special.erf" in refusal.evalue
    assert "numba" not in "".join(refusal.traceback)
