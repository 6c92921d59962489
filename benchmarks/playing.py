"""Plays an agent on the eval tasks of seed 0, for the tables of the laboratories."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from chemlab_gym import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options


def fresh(family: Family, tasks: int, **options: Any) -> Batch:
    batch = Batch(family, tasks, Options(split="eval", **options))
    batch.begin(0, np.arange(tasks))
    return batch


def play(label: str, agent: Callable[[Batch], None], family: Family, tasks: int, **options: Any) -> Batch:
    """Prints the mean reward, its standard error, the family's own parts and the CPU time, compiling aside."""
    agent(fresh(family, 1, **options))
    batch, start = fresh(family, tasks, **options), time.process_time()
    agent(batch)
    seconds, grades = (time.process_time() - start) / tasks, batch.grades
    parts = "".join(f", {name} {grades[:, 4 + n].mean():.3f}" for n, name in enumerate(family.parts))
    rewards = f"{grades[:, 0].mean():.3f} +- {grades[:, 0].std() / tasks**0.5:.3f}"
    print(f"{label}: {rewards}{parts}; {seconds:.3f} CPU s an episode", flush=True)
    return batch
