"""A line that is far narrower than any grid of settings, on a band that says roughly where it is."""

import math
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
import pytest

from chemlab_gym import Bell, Family, Gaussian, Linear, NoiseLevel, Operation, Reading
from chemlab_gym.agents import AGENTS, bayesian_answers
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options

TASKS, LINE_NM = 40, 0.15


class Given(NamedTuple):
    noise_sd: Annotated[float, NoiseLevel(0.005, "noise")]


class Line(NamedTuple):
    centre_nm: Annotated[float, Linear(400, 700, "centre of the line", "nm")]


class Look(NamedTuple):
    wavelength_nm: Annotated[float, Linear(380, 720, "wavelength", "nm")]


def signal(line, given, look):
    away = look.wavelength_nm - line.centre_nm
    return math.exp(-0.5 * (away / 80) ** 2) + math.exp(-0.5 * (away / LINE_NM) ** 2)


SIGNAL = Reading("signal", Linear(0, 2, "signal"), signal, "a band and a line")
SHARP = Family(
    name="sharp-line",
    task="Find the line.",
    Given=Given,
    Hidden=Line,
    Setting=Look,
    budget=10,
    reading=SIGNAL,
    noise=Gaussian("noise_sd"),
    accuracy=Bell(1.0, lambda answer, line, given: (answer.centre_nm - line.centre_nm) / 0.01, "error / 0.01 nm"),
)
AT_A_COST = replace(
    SHARP,
    Setting=None,
    reading=None,
    noise=None,
    budget=20,
    operations=(Operation("look", Look, cost=2, reading=SIGNAL, noise=Gaussian("noise_sd")),),
)


def fresh(family):
    batch = Batch(family, TASKS, Options())
    batch.begin(0, np.arange(TASKS))
    return batch


@pytest.mark.slow
@pytest.mark.parametrize("family", [SHARP, AT_A_COST], ids=["one number a turn", "operations"])
def test_the_planner_does_as_well_as_reading_at_a_sample_of_the_posterior(family):
    planned, sampled, random = fresh(family), fresh(family), np.random.default_rng(0)
    AGENTS["reference"](planned)
    for _ in range(10):
        belief = Belief.of(sampled)
        rows = zip(belief.samples(), belief.cloud.weights, strict=True)
        sampled.measure(np.array([random.choice(samples, p=weights) for samples, weights in rows]))
    sampled.submit(bayesian_answers(sampled))
    assert planned.grades[:, 0].mean() > max(sampled.grades[:, 0].mean() - 0.05, 0.85)
