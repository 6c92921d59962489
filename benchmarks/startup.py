"""The CPU time of whole processes, beside one that imports Gymnasium."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.environments import CORE
from benchmarks.timing import Row
from chemlab_gym import get_family

FIRST_STEP = (
    "import gymnasium; env = gymnasium.make('chemlab_gym:{}'); env.reset(seed=0); env.step(env.action_space.sample())"
)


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


def first_eval_rows() -> Iterator[Row]:
    """Spare cores compile too, so these are wall times."""

    def wall_seconds(**variables: str) -> float:
        start = time.perf_counter()
        seconds("-m", "chemlab_gym.cli", "eval", cold=True, **variables)
        return time.perf_counter() - start

    alone, helped = wall_seconds(NUMBA_NUM_THREADS="1"), wall_seconds()
    theirs = min(seconds("-c", "import gymnasium") for _ in range(4))
    yield Row("chemlab eval, cold cache, one core", alone, "import gymnasium", theirs / alone, 1 / 100)
    yield Row("chemlab eval, cold cache, all cores", helped, "one core", alone / helped, 2)


def rows() -> Iterator[Row]:
    yield row("import chemlab_gym", 2, "-c", "import chemlab_gym")
    yield row("chemlab --help", 2, "-m", "chemlab_gym.cli", "--help")
    for name in CORE:
        code = FIRST_STEP.format(get_family(name).id)
        yield row(f"{name}: first step, warm cache", 5, "-c", code)
        yield row(f"{name}: first step, cold cache", 40, "-c", code, cold=True)
    yield from first_eval_rows()
