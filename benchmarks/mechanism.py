"""The ladder of `mechanism`, and what keeping to one instrument loses. `benchmarks.reference` has its calibration.

python -m benchmarks.mechanism [tasks]
"""

import sys
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from benchmarks.playing import play
from chemlab_gym import Choice, Cost, Operation
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.envs.mechanism import MECHANISM, Given

NAMES = tuple(MECHANISM.apparatus.operations)


def priced_out(number: int, operation: Operation) -> Operation:
    cost = operation.least_cost
    return replace(operation, cost=Cost(lambda given, run: cost if given.instrument == number else 1e3, cost, ""))


# The same tasks, with all instruments but one beyond the budget.
OneInstrument = NamedTuple(
    "OneInstrument", [*Given.__annotations__.items(), ("instrument", Annotated[float, Choice(NAMES, "the one to use")])]
)
RESTRICTED = replace(
    MECHANISM, Given=OneInstrument, operations=tuple(priced_out(*pair) for pair in enumerate(MECHANISM.operations))
)


def count_operations(batch: Batch) -> None:
    seen = batch.evidence()
    used = np.concatenate([rows[:taken, 0] for rows, taken in zip(seen.readings, seen.taken, strict=True)])
    print(
        "operations an episode:", dict(zip(NAMES, (np.bincount(used.astype(int)) / batch.size).tolist(), strict=True))
    )


def main(tasks: int = 300) -> None:
    count_operations(play("reference", AGENTS["reference"], MECHANISM, tasks))
    for name in ("fixed", "random", "classical", "blind", "oracle"):
        play(name, AGENTS[name], MECHANISM, tasks)
    for name in NAMES:
        play(f"reference with {name} alone", AGENTS["reference"], RESTRICTED, tasks, given={"instrument": name})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
