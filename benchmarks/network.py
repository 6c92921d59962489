"""The ladder of `network`, and the best constant answer. `benchmarks.reference` has the top of it.

python -m benchmarks.network [tasks] [level]
"""

import sys

import numpy as np

from benchmarks.playing import play
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.envs.network import NETWORK

TRIES = 1000


def best_constant(batch: Batch) -> None:
    """Cheats: it climbs on the very tasks that it is judged on. A script that ignores its readings can do no better."""
    random, answers = np.random.default_rng(0), batch.right_answers()

    def worth(answer: np.ndarray) -> float:
        return float(batch.grades_for(np.tile(answer, (batch.size, 1)))[:, 0].mean())

    best = max(answers[: TRIES // 5], key=worth)
    most = worth(best)
    for _ in range(TRIES):
        trial, column = best.copy(), random.integers(len(best))
        trial[column] = values_at(batch.family, "answers", random.uniform(-1, 1, (1, len(best))))[0, column]
        constants = trial[len(trial) // 2 + 1 :]
        constants[:] = np.where(constants > 0, constants, constants.max()) * random.lognormal(0, 0.1)
        if (gained := worth(trial)) > most:
            best, most = trial, gained
    batch.submit(np.tile(best, (batch.size, 1)))


def main(tasks: int = 300, level: int = 2) -> None:
    for name in ("fixed", "random", "blind", "oracle"):
        play(name, AGENTS[name], NETWORK, tasks, level=level)
    play("the best constant answer", best_constant, NETWORK, tasks, level=level)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
