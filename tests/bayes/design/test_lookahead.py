"""The planner for instruments, costs and benches."""

import math
from typing import Annotated, NamedTuple

import numpy as np
import pytest
from laboratories import NOISE, OVEN, Given

from chemlab_gym import Family, Lab, Linear, Operation, Reading, Recipe
from chemlab_gym.agents import AGENTS
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.bayes import Belief, Posterior
from chemlab_gym.bayes.answers.sample import pick_sample, sample_for
from chemlab_gym.bayes.kernels import run


class Point(NamedTuple):
    x: Annotated[float, Linear(-1, 1, "x")]
    y: Annotated[float, Linear(-1, 1, "y")]


class Look(NamedTuple):
    angle: Annotated[float, Linear(0, math.pi, "direction to look along")]


class Guess(NamedTuple):
    aim: Annotated[float, Linear(-5, 5, "x + 2 y")]


def along(point, given, look):
    return point.x * math.cos(look.angle) + point.y * math.sin(look.angle)


SHADOW = Family(
    name="shadow",
    task="Find x + 2 y.",
    Given=Given,
    Hidden=Point,
    Answer=Guess,
    operations=(
        Operation("look", Look, cost=2, reading=Reading("length", Linear(-2, 2, "length"), along, "x"), noise=NOISE),
    ),
    budget=2,
    parts={"aim": Recipe(1, lambda guess, point, given: 100 - (guess.aim - point.x - 2 * point.y) ** 2, 1e-4, "x")},
)


@pytest.mark.slow
def test_a_reading_is_chosen_for_the_recipe_and_not_for_information():
    """Every direction teaches as much, but only one gives x + 2 y."""
    assert Posterior.of(Lab(SHADOW, 0)).next_reading()["angle"] == pytest.approx(math.atan(2), abs=0.05)


def test_asking_again_gives_the_same_operation():
    batch = first_tasks(OVEN, "train", 4)
    belief = Belief(OVEN, 4)
    for _ in range(4):
        settings = belief.update(batch.evidence()).next_settings()
        np.testing.assert_array_equal(belief.next_settings(), settings)
        batch.measure(settings)
    assert batch.evidence().taken.min() >= 2


def test_a_plan_that_was_not_followed_is_made_anew():
    batch = first_tasks(OVEN, "train", 4)
    belief = Belief(OVEN, 4).update(batch.evidence())
    belief.next_settings()
    batch.measure(np.tile([0, 0.123, 0.5, 1], (4, 1)))
    afresh = Belief(OVEN, 4).update(batch.evidence()).next_settings()
    np.testing.assert_array_equal(belief.update(batch.evidence()).next_settings(), afresh)


def test_a_slot_does_not_inherit_the_plan_of_its_neighbour():
    many, one = first_tasks(OVEN, "train", 3), first_tasks(OVEN, "train", 1)
    one.begin(0, [2])
    AGENTS["reference"](many)
    AGENTS["reference"](one)
    np.testing.assert_array_equal(one.answers[0], many.answers[2])


def test_a_sample_does_not_keep_time_with_a_lattice():
    """Even steps through these particles would meet one value 24 times."""
    belief, sample = Belief(OVEN, 1, 24 * 16).update(first_tasks(OVEN, "train", 1).evidence()), sample_for(OVEN, 24)
    belief.cloud.positions[0, 0] = np.tile(np.linspace(-1, 1, 16), 24)
    run(OVEN, pick_sample, belief.evidence.given[0], belief.cloud, 0, sample)
    assert len(set(sample.hidden[0])) >= 8
