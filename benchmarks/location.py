"""TestBED's location finding, declared like any family: two sources in a plane, whose signal is sharp near each.

python -m benchmarks.location [episodes]
"""

import math
import sys
from typing import Annotated, NamedTuple

import numpy as np

from benchmarks.playing import play
from chemlab_gym import Bell, Family, Gaussian, Linear, NoiseLevel, Normal, Reading
from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes.information import information_bounds

BACKGROUND, CORE = 0.1, 1e-4
WIDTH = 0.002  # finer than 30 readings can place a source, so that all which they teach is worth having
CONTRASTIVE = 2000


class Given(NamedTuple):
    noise_sd: Annotated[float, NoiseLevel(0.5, "standard deviation of the signal")]


class Sources(NamedTuple):
    first_x: Annotated[float, Normal(0, 1, "x of one source")]
    first_y: Annotated[float, Normal(0, 1, "y of that source")]
    second_x: Annotated[float, Normal(0, 1, "x of the other source")]
    second_y: Annotated[float, Normal(0, 1, "y of that source")]


class Place(NamedTuple):
    x: Annotated[float, Linear(-4, 4, "x of the reading")]
    y: Annotated[float, Linear(-4, 4, "y of the reading")]


def squared(x: float, y: float) -> float:
    return x * x + y * y


def signal(sources: Sources, given: Given, at: Place) -> float:
    first = 1 / (CORE + squared(at.x - sources.first_x, at.y - sources.first_y))
    second = 1 / (CORE + squared(at.x - sources.second_x, at.y - sources.second_y))
    return math.log(BACKGROUND + first + second)


def error(answer: Sources, true: Sources, given: Given) -> float:
    in_order = squared(answer.first_x - true.first_x, answer.first_y - true.first_y)
    in_order += squared(answer.second_x - true.second_x, answer.second_y - true.second_y)
    swapped = squared(answer.first_x - true.second_x, answer.first_y - true.second_y)
    swapped += squared(answer.second_x - true.first_x, answer.second_y - true.first_y)
    return math.sqrt(min(in_order, swapped) / 4) / WIDTH


LOCATION = Family(
    name="location",
    task="Find two sources in a plane.",
    Given=Given,
    Hidden=Sources,
    Setting=Place,
    budget=30,
    reading=Reading("signal", Linear(-2.4, 10, "signal"), signal, "ln(0.1 + the sum of 1 / (1e-4 + distance^2))"),
    noise=Gaussian("noise_sd"),
    accuracy=Bell(1.0, error, f"the rms error of the coordinates, in either order, / {WIDTH}"),
)


def main(episodes: int = 2048) -> None:
    batch = play("reference", AGENTS["reference"], LOCATION, episodes)
    bounds = information_bounds(batch, CONTRASTIVE, np.random.SeedSequence(0).generate_state(episodes, np.uint64))
    for name, terms in zip(("lower", "upper"), bounds.T, strict=True):
        print(f"{name} bound: {terms.mean():.2f} +- {terms.std() / episodes**0.5:.2f} nats")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
