"""The ladder of `network`, the best constant answer, whether the posterior is honest, and what more computing earns.

python -m benchmarks.network ladder [tasks] [level]
python -m benchmarks.network levels [tasks]
python -m benchmarks.network effort [tasks] [effort]
"""

import sys
import time

import numpy as np

from benchmarks.playing import fresh, play
from chemlab_gym.agents import AGENTS
from chemlab_gym.agents.baselines import reference
from chemlab_gym.bayes import Belief
from chemlab_gym.declaration.packing import record_of
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.ledger import Evidence
from chemlab_gym.envs.network import NETWORK

TRIES, HONESTY_TASKS, TOGETHER, MORE_EFFORT = 1000, 200, 5, 70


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


def honesty(batch: Batch) -> None:
    """Of the first tasks."""

    def steps(hidden: np.ndarray) -> np.ndarray:
        return np.array([record_of(batch.family.hidden, row.tolist()).steps for row in hidden]) > 0

    seen = Evidence._make(array[:HONESTY_TASKS] for array in batch.evidence())
    belief = Belief(batch.family, len(seen.taken)).update(seen)
    stated = np.array([w @ steps(s) for w, s in zip(belief.cloud.weights, belief.samples(), strict=True)])
    true, explained = steps(batch.hidden[:HONESTY_TASKS]), ~belief.unexplained
    print(f"the readings are explained in {explained.mean():.1%} of tasks, and in those")
    for low, high in ((0.1, 0.5), (0.5, 0.9), (0.9, 1.01)):
        chosen = (low <= stated) & (stated < high) & explained[:, None]
        print(
            f"  {chosen.sum()} steps given {stated[chosen].mean():.1%} on average: {true[chosen].mean():.1%} are true"
        )
    print(f"  {(stated < 0.01)[true & explained[:, None]].mean():.1%} of true steps are given under 1%", flush=True)


def ladder(tasks: int = 500, level: int = 2) -> None:
    honesty(play("reference", reference, NETWORK, tasks, level=level))
    for name in ("random", "blind", "oracle"):
        play(name, AGENTS[name], NETWORK, tasks, level=level)
    play("the best constant answer", best_constant, NETWORK, tasks, level=level)
    play("fixed", AGENTS["fixed"], NETWORK, tasks, level=level)


def levels(tasks: int = 500) -> None:
    for level in (1, 3):
        play(f"reference at level {level}", reference, NETWORK, tasks, level=level)


def effort(tasks: int = 100, more: int = MORE_EFFORT) -> None:
    """Both play the same tasks of level 3. It takes long, so the totals so far are printed as it goes."""
    reference(fresh(NETWORK, 1, level=3))
    rewards, seconds = np.empty((2, tasks)), np.zeros(2)
    for first in range(0, tasks, TOGETHER):
        last = min(first + TOGETHER, tasks)
        for row, times in enumerate((1, more)):
            batch, start = fresh(NETWORK, last - first, level=3), time.process_time()
            batch.begin(0, np.arange(first, last))
            reference(batch, effort=times)
            rewards[row, first:last] = batch.grades[:, 0]
            seconds[row] += time.process_time() - start
        (default, best), gain = rewards[:, :last].mean(axis=1), rewards[1, :last] - rewards[0, :last]
        print(
            f"{last} tasks: {default:.3f} in {seconds[0] / last:.2f} CPU s, and with effort {more} {best:.3f} in "
            f"{seconds[1] / seconds[0]:.1f} times that: {gain.mean():+.3f} +- {gain.std() / last**0.5:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    {"ladder": ladder, "levels": levels, "effort": effort}[(sys.argv[1:] or ["ladder"])[0]](*map(int, sys.argv[2:]))
