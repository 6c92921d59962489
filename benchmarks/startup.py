"""The CPU time of whole processes, beside one that imports Gymnasium."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.environments import CORE
from benchmarks.timing import Row
from chemlab_gym import get_family

FIRST_STEP = (
    "import gymnasium; env = gymnasium.make('chemlab_gym:{}'); env.reset(seed=0); env.step(env.action_space.sample())"
)
FIRST_EPISODE = (
    "from chemlab_gym import get_family; from chemlab_gym.agents import baselines, schedules; "
    "baselines.reference(schedules.first_tasks(get_family('{}'), 'train', 1))"
)
README = Path(__file__).parents[1] / "README.md"


def seconds(*arguments: str, cold: bool = False, **variables: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | variables | ({"CHEMLAB_CACHE_DIR": empty} if cold else {})
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # the yardstick was installed with its bytecode
        process = subprocess.Popen([sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime


def row(name: str, most: float, *arguments: str, cold: bool = False) -> Row:
    ours = min(seconds(*arguments, cold=cold) for _ in range(1 if cold else 4))
    theirs = min(seconds("-c", "import gymnasium") for _ in range(4))
    return Row(name, ours, "import gymnasium", theirs / ours, 1 / most)


def first_episode_rows() -> Iterator[Row]:
    """On one cache, which is empty at first."""
    example = re.findall("```python\n(.*?)```", README.read_text(), re.DOTALL)[0]
    theirs = min(seconds("-c", "import gymnasium") for _ in range(4))
    runs = {"the README's example, cold cache": example}
    runs |= {f"{name}: first reference episode, next": FIRST_EPISODE.format(name) for name in CORE}
    with tempfile.TemporaryDirectory() as cache:
        for name, code in runs.items():
            ours = seconds("-c", code, CHEMLAB_CACHE_DIR=cache)
            yield Row(name, ours, "import gymnasium", theirs / ours, 1 / 150)


def rows() -> Iterator[Row]:
    yield row("import chemlab_gym", 2, "-c", "import chemlab_gym")
    yield row("chemlab --help", 2, "-m", "chemlab_gym.cli", "--help")
    for name in CORE:
        code = FIRST_STEP.format(get_family(name).id)
        yield row(f"{name}: first step, warm cache", 5, "-c", code)
        yield row(f"{name}: first step, cold cache", 40, "-c", code, cold=True)
    yield row("chemlab eval, cold cache", 200, "-m", "chemlab_gym.cli", "eval", cold=True)
    yield from first_episode_rows()
