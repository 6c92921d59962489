"""The ladder of `mechanism`, what keeping to one instrument loses, and whether the posterior is honest.

python -m benchmarks.mechanism [tasks]
"""

import sys
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from benchmarks.playing import play
from chemlab_gym import Choice, Cost, Operation
from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.envs.mechanism import MECHANISM, Given

NAMES = tuple(MECHANISM.apparatus.operations)
FEATURES = 4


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


def honesty(batch: Batch) -> None:
    belief, truth = Belief(batch.family, batch.size).update(batch.evidence()), batch.hidden[:, :FEATURES]
    samples, weights = belief.samples()[..., :FEATURES], belief.cloud.weights
    hits = []
    for feature, quantity in enumerate(list(batch.family.hidden.values())[:FEATURES]):
        for option in range(int(quantity.high) + 1):
            stated = (weights * (samples[..., feature] == option)).sum(axis=1)
            hits += (truth[(stated >= 0.7) & (stated <= 0.9), feature] == option).tolist()
    of_the_truth = (weights * (samples == truth[:, None]).all(axis=2)).sum(axis=1)
    print(f"of {len(hits)} features given 70-90%, {np.mean(hits):.1%} are true")
    print(f"the true structure has under 0.1% in {(of_the_truth < 1e-3).mean():.1%} of tasks")
    seen = batch.evidence()
    used = np.concatenate([rows[:taken, 0] for rows, taken in zip(seen.readings, seen.taken, strict=True)])
    print(
        "operations an episode:", dict(zip(NAMES, (np.bincount(used.astype(int)) / batch.size).tolist(), strict=True))
    )


def main(tasks: int = 1000) -> None:
    honesty(play("reference", AGENTS["reference"], MECHANISM, tasks))
    for name in ("informed", "fixed", "random", "classical", "blind", "oracle"):
        play(name, AGENTS[name], MECHANISM, tasks)
    for name in NAMES:
        play(f"reference with {name} alone", AGENTS["reference"], RESTRICTED, tasks, given={"instrument": name})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
