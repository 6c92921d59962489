"""The compiled cache, in real processes."""

import os
import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest

from chemlab_gym import get_family
from chemlab_gym.bayes import predict
from chemlab_gym.engine.jit.compiler import fingerprint

FAMILY = """
import math
from dataclasses import replace
import chemlab_gym
from chemlab_gym.engine.jit.compiler import kernel
import constants
from constants import helper

OFFSET = 0.0

def model(hidden, given, setting):
    return helper(setting.time_min) * constants.SLOPES[1] + OFFSET + 0.0

def probe(chem, time):
    return chem.model(chem.Hidden(1.0), chem.Given(1.0, 1.0, 1.0), chem.Setting(time))

kinetics = chemlab_gym.get_family("kinetics")
compiled = kernel(replace(kinetics, name="edited", reading=kinetics.reading._replace(model=model)), probe)
print(compiled(3.0), sum(compiled._dispatcher._cache_hits.values()))
"""
CONSTANTS = "import numpy as np\nSLOPES = np.array([1.0, 2.0])\ndef helper(time):\n    return time + 1\n"
EPISODE = """
import gymnasium as gym, numpy as np
env = gym.make("chemlab_gym:ChemLab/Kinetics-v0")
env.reset(seed=1)
print(env.step(np.zeros(6, np.float32))[0].tolist())
"""


def start(code, folder, cache):
    environment = os.environ | {"CHEMLAB_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=600)[0]
    assert process.returncode == 0
    return text.strip()


@pytest.fixture
def run(tmp_path):
    def run(family=FAMILY, constants=CONSTANTS, cache=tmp_path / "cache"):
        (tmp_path / "edited.py").write_text(family)
        (tmp_path / "constants.py").write_text(constants)
        return output(start("import edited", tmp_path, cache))

    return run


def test_no_edit_is_answered_by_a_stale_kernel(run):
    assert run() == "8.0 0"
    assert run() == "8.0 1"
    assert run(FAMILY.replace("+ 0.0", "+ 0.5")) == "8.5 0"
    assert run(FAMILY.replace("OFFSET = 0.0", "OFFSET = 1.0")) == "9.0 0"
    assert run(constants=CONSTANTS.replace("time + 1", "time - 1")) == "4.0 0"
    assert run(constants=CONSTANTS.replace("2.0", "3.0")) == "12.0 0"


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:-900] + bytes(50) + data[-850:]])
def test_a_damaged_cache_is_rebuilt(run, tmp_path, damage):
    run()
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == ["8.0 0", "8.0 1"]


def test_a_cache_that_cannot_be_written_is_done_without(run, tmp_path):
    (tmp_path / "file").touch()
    assert run(cache=tmp_path / "file" / "cache") == "8.0 0"


def test_a_function_redefined_in_one_process_gives_the_new_chemistry():
    kinetics, scope, results = get_family("kinetics"), {}, []
    exec("def model(hidden, given, setting): return SLOPE * setting.time_min", scope)
    for scope["SLOPE"] in (2.0, 3.0):
        family = replace(kinetics, name="cell", reading=kinetics.reading._replace(model=scope["model"]))
        results.append(float(predict(family, [1], [1, 1, 1], [5])[0]))
    assert results == [10.0, 15.0]


def test_the_fingerprint_covers_closures_defaults_and_ranges():
    kinetics = get_family("kinetics")

    def variant(captured=1.0, default=1.0, weight=0.55):
        def model(hidden, given, setting, extra=default):
            return captured * extra

        accuracy, design = kinetics.accuracy._replace(weight=weight), kinetics.design._replace(weight=0.75 - weight)
        reading = kinetics.reading._replace(model=model)
        return fingerprint(replace(kinetics, reading=reading, accuracy=accuracy, design=design))

    assert variant() == variant()
    assert len({variant(), variant(captured=2.0), variant(default=2.0), variant(weight=0.5)}) == 4


@pytest.mark.slow
def test_eight_processes_start_at_once_on_a_cold_cache(tmp_path):
    processes = [start(EPISODE, tmp_path, tmp_path / "cache") for _ in range(8)]
    outputs = {output(process) for process in processes}
    assert outputs == {output(start(EPISODE, tmp_path, tmp_path / "cache"))}
    assert len(list((tmp_path / "cache").iterdir())) == 2


def test_importing_the_package_loads_nothing_slow(tmp_path):
    code = """
        import sys, chemlab_gym, chemlab_gym.wrappers, chemlab_gym.cli
        chemlab_gym.cli.build_parser()
        print(sorted({"numba", "torch", "scipy", "matplotlib", "pymatgen"} & set(sys.modules)))
    """
    assert output(start(textwrap.dedent(code), tmp_path, tmp_path)) == "[]"
