"""Inference over structures, on a closed-form stand-in for a mechanism hunt, and on a bench that remembers."""

import math
from typing import Annotated, NamedTuple

import numpy as np
import pytest
from scipy import special, stats

from chemlab_gym import Lab
from chemlab_gym.bayes import Belief, Posterior
from chemlab_gym.declaration.family import Bell, Family
from chemlab_gym.declaration.instruments import Bench, Condition, Noise, Operation, Reading, Series
from chemlab_gym.declaration.quantities import Choice, Linear, Log, LogNormal, NoiseLevel
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options

CAUSES = ("alone", "substrate", "additive", "pair", "poison")
POINTS = (0.1, 0.25, 0.5, 0.75, 1.0)


class Given(NamedTuple):
    noise_sd: Annotated[float, NoiseLevel(0.015, "noise")]


class Hidden(NamedTuple):
    order: Annotated[float, Choice(("first", "dimer", "second", "saturating"), "order in catalyst")]
    activation: Annotated[float, Choice(("none", *CAUSES[:3]), "activation")]
    decay: Annotated[float, Choice(("none", *CAUSES), "deactivation")]
    inhibition: Annotated[float, Choice(("no", "yes"), "inhibition")]
    rate: Annotated[float, Log(0.5, 4, "rate")]
    binding: Annotated[float, LogNormal(1, 0.7, "binding")]
    crowding: Annotated[float, LogNormal(2, 0.5, "crowding", when=("order", "dimer", "saturating"))]
    waking: Annotated[float, LogNormal(3, 0.5, "waking", when=("activation", *CAUSES[:3]))]
    dying: Annotated[float, LogNormal(0.5, 0.5, "dying", when=("decay", *CAUSES))]
    blocking: Annotated[float, Log(0.5, 5, "blocking", when=("inhibition", "yes"))]


class Run(NamedTuple):
    catalyst: Annotated[float, Log(0.3, 3, "catalyst")]
    substrate: Annotated[float, Log(0.3, 3, "substrate")]
    additive: Annotated[float, Log(0.3, 3, "additive")]
    hours: Annotated[float, Log(1, 6, "duration")]


def drive(cause, run):
    return run.substrate if cause == 2 else run.additive if cause == 3 else run.catalyst if cause == 4 else 1.0


def conversion(h, run, share):
    time, active = share * run.hours, run.catalyst
    if h.decay == 5:
        active *= math.exp(-h.dying * run.substrate / (1 + run.catalyst))
    if h.order == 1:
        active = 2 * active / (1 + math.sqrt(1 + 4 * h.crowding * active))
    elif h.order > 1:
        active = active * active if h.order == 2 else active / (1 + h.crowding * active)
    dying = h.dying * drive(h.decay, run) if 0 < h.decay < 5 else 1e-6
    work = (1 - math.exp(-dying * time)) / dying
    if h.activation:
        both = dying + h.waking * drive(h.activation, run)
        work -= (1 - math.exp(-both * time)) / both
    return 1 - math.exp(-h.rate * active * work / (1 + h.binding * run.substrate + h.blocking * run.additive) * 3)


def course(h, given, run):
    a, b, c, d, e = POINTS
    return (
        conversion(h, run, a),
        conversion(h, run, b),
        conversion(h, run, c),
        conversion(h, run, d),
        conversion(h, run, e),
    )


NOISE = Noise(lambda hidden, given, setting, mean: given.noise_sd, "Gaussian")
SWITCHBOARD = Family(
    name="switchboard",
    task="Find which of 192 structures it is.",
    Given=Given,
    Hidden=Hidden,
    Setting=Run,
    budget=5,
    reading=Reading("conversion", Linear(0, 1, "conversion"), course, "", Series("time", "h", POINTS, "hours")),
    noise=NOISE,
    accuracy=Bell(1.0, lambda answer, hidden, given: answer.rate - hidden.rate, ""),
)


def hunted(tasks, runs, **options):
    """After random runs: the probability of each option and whether it is true, and that of the true structure."""
    batch = Batch(SWITCHBOARD, tasks, Options(budget=runs, **options))
    batch.begin(0, np.arange(tasks))
    for run in np.random.default_rng(0).random((runs, tasks, 4)):
        batch.measure(np.array([0.3, 0.3, 0.3, 1]) * np.array([10, 10, 10, 6]) ** run)
    belief = Belief(SWITCHBOARD, tasks).update(batch.evidence())
    assert not belief.unexplained.any()
    structures, truth, weights = belief.samples()[..., :4], batch.hidden[:, :4], belief.cloud.weights
    chances = np.einsum("np,npfo->nfo", weights, structures[..., None] == np.arange(6))
    return (
        chances,
        truth[..., None] == np.arange(6),
        (weights * (structures == truth[:, None]).all(axis=-1)).sum(axis=1),
    )


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "noise"), [(3, 1), (5, 1), (5, 0.01)])
def test_the_probabilities_of_structures_are_honest(runs, noise):
    chances, is_true, of_the_truth = hunted(1000, runs, noise=noise)
    assert (of_the_truth < 1e-3).mean() <= 0.01
    if noise == 1:
        assert 0.7 <= is_true[(chances > 0.7) & (chances < 0.9)].mean() <= 0.9


class Sample(NamedTuple):
    rate: Annotated[float, Linear(0.1, 2, "rate")]


class Flask(NamedTuple):
    left: float


class Wait(NamedTuple):
    hours: Annotated[float, Linear(0, 2, "wait")]


def test_a_history_is_replayed_on_its_bench_within_what_the_prior_admits():
    signals = Reading("signal", Linear(0, 1, "signal"), lambda h, g, b, s: (b.left, 1 - b.left), "", ("a", "b"))
    family = Family(
        name="remembering",
        task="Find the rate.",
        Given=Given,
        Hidden=Sample,
        bench=Bench(Flask, lambda hidden, given: Flask(1.0)),
        operations=(
            Operation("wait", Wait, effect=lambda h, g, b, s: Flask(b.left * math.exp(-h.rate * s.hours))),
            Operation("look", reading=signals, noise=NOISE),
        ),
        admits=Condition(lambda hidden, given: hidden.rate < 1, "the rate is below 1"),
        accuracy=Bell(1.0, lambda answer, hidden, given: answer.rate - hidden.rate, ""),
    )
    lab, rates, total = Lab(family, seed=0), np.linspace(0.1, 1, 20_001), 0
    assert Posterior.of(lab).interval("rate") == pytest.approx((0.145, 0.955), abs=0.02)
    for hours in (0.5, 1.0):
        lab.wait(hours=0.5)
        lab.look()
        signal, left = lab.readings[-1]["signal"], np.exp(-rates * hours)
        total += stats.norm.logpdf(signal["a"], left, 0.015) + stats.norm.logpdf(signal["b"], 1 - left, 0.015)
    ends = Posterior.of(lab, particles=8192).interval("rate")
    assert np.interp(ends, rates, np.cumsum(special.softmax(total))) == pytest.approx([0.05, 0.95], abs=0.02)
