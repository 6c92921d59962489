"""The built-in agents, batched, and what evaluation adds to them. Times are for one episode."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Job, Row, compare
from chemlab_gym import get_family
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.evaluation import evaluate, replay
from chemlab_gym.options import Options
from chemlab_gym.text.task_sets import CORE_FAMILIES

EPISODES = 256


def batched(family: str, agent: str, size: int = EPISODES) -> Job:
    batch = Batch(get_family(family), size, Options("eval"))

    def run() -> None:
        batch.begin(0, np.arange(size))
        AGENTS[agent](batch)

    return Job(run, size)


def rows() -> Iterator[Row]:
    for family in CORE_FAMILIES:
        yield compare(f"{family}: reference", batched(family, "reference"), target=1 / 100)
    for agent in ("blind", "random", "classical", "informed"):
        yield compare(f"kinetics: {agent}", batched("kinetics", agent, 32))

    alone = "batched reference", batched("kinetics", "reference")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "results.jsonl")

        def run(**options: object) -> None:
            evaluate("kinetics", "reference", EPISODES, **options)

        jobs = {
            "evaluate": run,
            "evaluate, with information": lambda: run(information=True),
            "evaluate, to a file": lambda: (out.unlink(missing_ok=True), run(out=out)),
            "evaluate, resuming": lambda: run(out=out),
            "replay": lambda: replay(out),
        }
        for name, job in jobs.items():
            yield compare(f"kinetics: {name}", Job(job, EPISODES), alone)
