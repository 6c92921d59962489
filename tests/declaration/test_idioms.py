"""What a chemist writes for a cell with a diffusion layer: scratch arrays, a swept axis, and "k, if it reacts"."""

import math
import pickle
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import pytest
from laboratories import Given

from chemlab_gym import (
    Bell,
    ChemLabError,
    Choice,
    Family,
    FamilyError,
    Gaussian,
    Lab,
    Linear,
    Log,
    Operation,
    Probabilities,
    Reading,
    Score,
    Series,
    get_family,
)
from chemlab_gym.bayes import Posterior
from chemlab_gym.chemistry.roots import rising_root
from chemlab_gym.diagnosis import diagnose
from chemlab_gym.reactions import NamedNetwork
from chemlab_gym.scoring import log_error, spherical
from chemlab_gym.testing import conformance_faults
from chemlab_gym.text import LabEpisode

CELLS, POINTS = 12, 6
FATE = Choice(("stable", "reacts"), "what the species does")


class Hidden(NamedTuple):
    fate: Annotated[float, FATE]
    mobility: Annotated[float, Log(0.02, 0.4, "share that moves to each neighbour in a step")]
    k: Annotated[float, Log(0.01, 0.2, "share that reacts in a step", when=("fate", "reacts"))]


class Answer(NamedTuple):
    fate: Annotated[Any, Probabilities(FATE)]
    mobility: Annotated[float, Log(0.01, 0.5, "mobility")]
    k: Annotated[float, Log(0.005, 0.4, "k", when=("fate", "reacts"))]


class Sweep(NamedTuple):
    top: Annotated[float, Linear(0.2, 1, "highest level at the wall")]


class Layer(NamedTuple):
    inflow: float = 0.0
    loss: float = 0.0


def level(sweep, point):
    return sweep.top * (1 - abs(point - 3) / 4)


def fluxes(hidden, given, sweep):
    old, new, flux = np.zeros(CELLS), np.zeros(CELLS), np.zeros(POINTS)
    layer = Layer(0.0)._replace(loss=Layer(loss=hidden.k).loss)
    for point in range(POINTS):
        for _ in range(5):
            old[0] = level(sweep, point)
            for cell in range(1, CELLS - 1):
                bend = old[cell - 1] - 2 * old[cell] + old[cell + 1]
                new[cell] = (old[cell] + hidden.mobility * bend) * (1 - layer.loss)
            layer = layer._replace(inflow=old[0] - new[1])
            old, new = new, old
        flux[point] = layer.inflow
    return flux


AXIS = Series("level", "", tuple(range(POINTS)), place=level, rule="up to top, and back")
ERRORS = {
    "mobility": lambda answer, hidden, given: log_error(answer.mobility, hidden.mobility) / 0.1,
    "k": lambda answer, hidden, given: math.log(answer.k / hidden.k) / 0.2 if answer.k > 0 else math.inf,
}
WALL = Family(
    name="wall",
    task="A species leaves a wall.",
    Given=Given,
    Hidden=Hidden,
    Answer=Answer,
    Setting=Sweep,
    reading=Reading("flux", Linear(-0.5, 1, "flux"), fluxes, "diffusion", AXIS),
    noise=Gaussian("noise_sd", floor=0.1),
    solve=lambda hidden, given, follow_up: Answer(hidden.fate, hidden.mobility, hidden.k),
    parts={
        "fate": Score(0.3, lambda answer, hidden, given: spherical(answer.fate, hidden.fate), "p(truth) / |p|"),
        "constants": Bell(0.7, ERRORS, "the rms of ln(yours / true) over its width"),
    },
    budget=3,
)
REACTS, STABLE = {"fate": "reacts", "mobility": 0.1, "k": 0.05}, {"fate": "stable", "mobility": 0.1}


def test_the_family_is_sound():
    diagnose(WALL)
    assert list(conformance_faults(WALL, 100)) == []


def test_compiled_scratch_arrays_give_what_numpy_gives_along_the_swept_axis():
    lab = Lab(WALL, 0, hidden=REACTS, noise=0)
    for top in (0.8, 0.4):  # the second starts from zeros again
        reading = lab.measure(top=top)
        assert reading["flux"] == fluxes(Hidden(1, 0.1, 0.05), None, Sweep(top)).tolist()
        assert reading["level"] == pytest.approx(top * np.array([0.25, 0.5, 0.75, 1, 0.75, 0.5]))
    assert "at 6 values of level: up to top, and back" in LabEpisode(Lab(WALL, 0)).prompt()


def test_noise_with_a_floor_grows_with_the_reading():
    readings = np.array([Lab(WALL, 0, hidden=STABLE, replicate=n).measure(top=1)["flux"] for n in range(400)])
    means = fluxes(Hidden(0, 0.1, 0), None, Sweep(1))
    assert readings.std(axis=0) == pytest.approx(0.02 * (abs(means) + 0.1), rel=0.15)


def test_a_constant_counts_only_where_the_true_structure_has_it():
    def constants(truth, **answer):
        grade = Lab(WALL, 0, hidden=truth).submit(fate={"stable": 0.5, "reacts": 0.5}, **answer)
        assert grade.error is None
        assert grade.answer.keys() == {"fate", *answer}
        return grade.parts["constants"], grade.shaped

    off = 0.1 * math.exp(0.1)
    assert constants(STABLE, mobility=off) == constants(STABLE, mobility=off, k=0.3)
    assert constants(STABLE, mobility=off)[0] == pytest.approx(math.exp(-1 / 2))
    assert constants(REACTS, mobility=off, k=0.05)[0] == pytest.approx(math.exp(-1 / 4))
    assert constants(REACTS, mobility=0.1)[0] == 0
    assert constants(STABLE, mobility=1e300)[1] < 0.01 + 0.3 * math.sqrt(0.5) + 0.01  # nothing is paid for the absent
    assert "counts only if the true fate is reacts" in LabEpisode(Lab(WALL, 0)).prompt()


@pytest.mark.slow
@pytest.mark.parametrize("truth", [REACTS, STABLE])
def test_the_posterior_answers_it_and_the_picture_follows_the_sweep(truth):
    lab = Lab(WALL, 0, hidden=truth)
    lab.measure_all([{"top": 1}] * 3)
    assert lab.submit(**Posterior.of(lab).answer()).reward > 0.85
    drawn = [line.get_xdata().tolist() for axes in lab.plot().axes for line in axes.lines if len(line.get_xdata()) == 6]
    assert [0.25, 0.5, 0.75, 1, 0.75, 0.5] in drawn


def in_a_loop(hidden, given, sweep):
    flux = np.zeros(POINTS)
    for _ in range(3):
        before, flux = flux, np.zeros(POINTS)
        flux[0] = before[0] + 1
    return flux


def two_at_once():
    return np.zeros(POINTS), np.zeros(POINTS)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (in_a_loop, "before the loop"),
        (lambda hidden, given, sweep: np.zeros(POINTS + 0 * int(sweep.top)), "a constant whole number"),
        (lambda hidden, given, sweep: np.zeros(20_000)[:POINTS], "1 to 16,384 numbers"),
        (lambda hidden, given, sweep: np.zeros((2, POINTS))[0], "whole and by itself"),
        (lambda hidden, given, sweep: two_at_once()[0], "whole and by itself"),
        (lambda hidden, given, sweep: np.zeros(POINTS + 1), "must return a tuple of 6 numbers"),
    ],
)
def test_scratch_that_would_not_be_safe_is_refused(model, cause):
    with pytest.raises(FamilyError, match=cause):
        diagnose(replace(WALL, reading=WALL.reading._replace(model=model)))


def test_other_mistakes_are_named():
    with pytest.raises(FamilyError, match="needs its `rule`"):
        replace(WALL, reading=WALL.reading._replace(channels=AXIS._replace(rule="")))
    with pytest.raises(FamilyError, match="Given has no field nose_sd; did you mean noise_sd"):
        diagnose(replace(WALL, noise=Gaussian("nose_sd")))


def test_an_operations_name_changes_nothing_but_what_it_is_called():
    kinetics = get_family("kinetics")
    operation = Operation("read", kinetics.Setting, reading=kinetics.reading, noise=kinetics.noise)
    renamed = replace(kinetics, Setting=None, reading=None, noise=None, operations=(operation,))
    labs = Lab(kinetics, 1), Lab(renamed, 1)
    for lab in labs:
        while step := Posterior.of(lab).next_reading():
            lab.measure(**step)
    assert labs[0].readings == labs[1].readings


def test_a_named_network_takes_its_constants_and_amounts_by_name():
    steps = NamedNetwork({"decay": "A -> B", "exchange": "B <=> C"})
    assert steps.Rates._fields == ("decay", "exchange", "exchange_back")
    end = pickle.loads(pickle.dumps(steps)).advance(steps.Rates(decay=0.5), steps.Amounts(A=2, C=1), 2)
    assert end._asdict() == pytest.approx({"A": 2 / math.e, "B": 2 - 2 / math.e, "C": 1}, rel=1e-5)
    for wrong in ({"first step": "A -> B"}, {"k": "[3PG] -> B"}, {"k": "A <=> B", "k_back": "B -> C"}, ["A -> B"]):
        with pytest.raises(ChemLabError, match=r"Python name|must be a dict"):
            NamedNetwork(wrong)


@pytest.mark.parametrize("guess", [-5, 0, 0.7, 9])
def test_a_root_is_found_from_anywhere_or_is_nan(guess):
    def excess(x, target):
        return math.sinh(x) - target

    assert rising_root(excess, 2.0, guess, -10, 10, 1e-9) == pytest.approx(math.asinh(2), abs=1e-8)
    assert math.isnan(rising_root(excess, 1e6, guess, -10, 10, 1e-6))
