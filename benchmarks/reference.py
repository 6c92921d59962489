"""What `reference` earns, whether its posterior is as sure as it should be, and what more effort adds.

python -m benchmarks.reference FAMILY[:LEVEL] ... [--tasks N] [--effort X] [--split train]

With an effort, it plays each task twice and gives the gain. A long run prints its totals so far as it goes.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from chemlab_gym import Family, get_family
from chemlab_gym.agents.baselines import follow_the_planner
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options
from chemlab_gym.testing.calibration import ranks_of, statements_of

BANDS = (0.5, 0.7), (0.7, 0.9), (0.9, 1.01)
REPORT_SECONDS = 60


def played(family: Family, tasks: range, split: str, effort: float) -> tuple[Batch, Belief, float]:
    batch = Batch(family, len(tasks), Options(split, level=family.level if family.levels else None))
    batch.begin(0, tasks)
    start = time.process_time()
    belief = follow_the_planner(batch, effort)
    batch.submit(belief.answers()[0])
    return batch, belief, time.process_time() - start


def columns(family: Family, tasks: range, split: str, effort: float | None) -> Iterator[tuple[str, Any]]:
    batch, belief, seconds = played(family, tasks, split, 1)
    yield from {"reward": batch.grades[:, 0], "seconds": [seconds / len(tasks)] * len(tasks)}.items()
    if effort:
        harder, _, seconds = played(family, tasks, split, effort)
        yield "gain", harder.grades[:, 0] - batch.grades[:, 0]
        yield "seconds with more effort", [seconds / len(tasks)] * len(tasks)
    yield "unexplained", belief.unexplained
    yield "expected less reward", belief.expected_rewards(batch.answers, tasks) - batch.grades[:, 0]
    chances, is_true = statements_of(belief, batch.hidden)
    for low, high in BANDS:
        yield f"given {low:.0%} up", chances[(low <= chances) & (chances < high)]
        yield f"true of those from {low:.0%}", is_true[(low <= chances) & (chances < high)]
    for name, ranks in ranks_of(belief, batch.hidden).items():
        yield f"cover {name}", np.abs(ranks - 0.5) < 0.45


def report(label: str, results: dict[str, list[float]]) -> None:
    coverage = {name[6:]: np.mean(values) for name, values in results.items() if name.startswith("cover") and values}
    print(f"{label}, {len(results['reward'])} tasks")
    print("  90% intervals cover", ", ".join(f"{name} {share:.1%}" for name, share in coverage.items()))
    for name, values in results.items():
        if values and not name.startswith("cover"):
            error = np.std(values) / len(values) ** 0.5
            print(f"  {name}: {np.mean(values):.4f} +- {error:.4f} of {len(values)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+")
    parser.add_argument("--tasks", type=int, default=300)
    parser.add_argument("--effort", type=float)
    parser.add_argument("--split", default="eval")
    arguments = parser.parse_args()
    for label in arguments.families:
        name, _, level = label.partition(":")
        family, results = get_family(name).at_level(int(level) if level else None), defaultdict(list)
        played(family, range(1), arguments.split, 1)  # compiles
        together, reported = 100 if family.apparatus.one_number_a_turn else 5, time.process_time()
        for first in range(0, arguments.tasks, together):
            tasks = range(first, min(first + together, arguments.tasks))
            for column, values in columns(family, tasks, arguments.split, arguments.effort):
                results[column] += list(values)
            if tasks.stop == arguments.tasks or time.process_time() > reported + REPORT_SECONDS:
                report(label, results)
                reported = time.process_time()


if __name__ == "__main__":
    main()
