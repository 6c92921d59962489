"""Networks inside a family's functions."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from chemlab_gym import get_family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.diagnosis import diagnose
from chemlab_gym.engine.jit.compiler import fingerprint, kernel
from chemlab_gym.errors import ChemLabError, FamilyError
from chemlab_gym.reactions import NamedNetwork, Network, SolveError
from chemlab_gym.reactions.heating import with_temperature

KINETICS = get_family("kinetics")
CHAIN = Network(["A -> B", "B -> C", "A -> 2 A"])


def with_model(model):
    return replace(KINETICS, name="networked", reading=KINETICS.reading._replace(model=model))


def modelled_by(network):
    def model(hidden, given, setting):
        return network.simulate((hidden[0], 0.1, 0), (1, 0, 0), (setting.time_min,))[0][1]

    return with_model(model)


def solves(chem, k, growth, time):
    course = CHAIN.simulate((k, 0.5, growth), (1.0, 0, 0), (0, 1.0, 1.0, time), 1e-4)
    state = CHAIN.advance((k, 0.5, growth), course[len(CHAIN.species)], 2)
    return course, CHAIN.advance((0, 1, 0), state, duration=1, rtol=1e-3)


WATER = Network(["H2O <=> H + OH"])


def ions(chem, time):
    return WATER.advance((2.5e-5, 1.4e11), (55.5, 0.0, 0.0), time)[1]


def test_a_solvent_does_not_set_the_accuracy_in_a_family():
    level = np.sqrt(2.5e-5 * 55.5 / 1.4e11)
    assert kernel(KINETICS, ions)(1e-4) / level == pytest.approx(np.tanh(1.4e11 * level * 1e-4), rel=5e-6)


def test_compiled_and_plain_calls_give_the_same_bits():
    for k in np.random.default_rng(0).lognormal(0, 3, 20).tolist():
        course, state = solves(None, k, 0.0, 3.0)
        assert kernel(KINETICS, solves)(k, 0.0, 3.0) == (tuple(map(tuple, course.tolist())), state)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((-1.0, 0.0, 3.0), ChemLabError, "negative"),
        ((1.0, 0.0, 0.5), ChemLabError, "rising order"),
        ((1.0, 1e3, 3.0), SolveError, "without bound"),
    ],
)
def test_compiled_calls_raise_with_the_cause(arguments, kind, message):
    with pytest.raises(kind, match=message):
        kernel(KINETICS, solves)(*arguments)


def test_the_fingerprint_follows_the_steps():
    same, edited = Network(["A->B", "B=>C", "A->A+A"]), Network(["A -> B", "2 B -> C", "A -> 2 A"])
    assert fingerprint(modelled_by(CHAIN)) == fingerprint(modelled_by(same)) != fingerprint(modelled_by(edited))


def test_a_family_with_a_network_passes_its_checks():
    diagnose(modelled_by(CHAIN))


def start_by_name(hidden, given, setting):
    return CHAIN.advance((hidden[0], 0.1, 0.0), {"A": 1.0}, setting.time_min)[1]


def times_in_a_list(hidden, given, setting):
    return CHAIN.simulate((hidden[0], 0.1, 0.0), (1.0, 0.0, 0.0), [setting.time_min])[0][1]


def too_few_constants(hidden, given, setting):
    return CHAIN.advance((hidden[0], 0.1), (1.0, 0.0, 0.0), setting.time_min)[1]


def indexed_as_an_array(hidden, given, setting):
    return CHAIN.simulate((hidden[0], 0.1, 0.0), (1.0, 0.0, 0.0), (setting.time_min,))[0, 1]


def made_inside(hidden, given, setting):
    return Network(("A -> B",)).advance((hidden[0],), (1.0, 0.0), setting.time_min)[1]


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (start_by_name, "tuples.*order of its species"),
        (times_in_a_list, "tuples"),
        (too_few_constants, "one number for each step"),
        (indexed_as_an_array, r"result\[time\]\[species\]"),
        (made_inside, "outside the function"),
    ],
)
def test_a_mistake_in_a_call_is_explained(model, advice):
    with pytest.raises(FamilyError, match=f"in {model.__name__}, line .*{advice}"):
        diagnose(with_model(model))


PROGRAM = """
from chemlab_gym import get_family
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.reactions import Network
NET = Network(["A -> B"])
compiled = kernel(get_family("kinetics"), lambda chem, k: NET.advance((k,), (1.0, 0.0), 1.0)[0])
print(compiled(1.0), sum(compiled._dispatcher._cache_hits.values()))
"""


@pytest.mark.slow
def test_a_cached_kernel_finds_its_solver_even_if_that_was_deleted(tmp_path):
    def run():
        environment = os.environ | {"CHEMLAB_CACHE_DIR": str(tmp_path)}
        value, hits = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment).split()
        assert float(value) == pytest.approx(np.exp(-1), rel=1e-6)
        return int(hits)

    assert (run(), run()) == (0, 1)
    (solver,) = tmp_path.glob("routine-*")
    solver.unlink()
    assert run() == 1


def test_heated_steps_follow_the_arrhenius_equation():
    steps = NamedNetwork({"decay": "A -> B", "pairing": "B + A <=> C"})
    record, from_pairs, rates = with_temperature(steps, 25, "s")
    constants = from_pairs(steps.Rates(decay=(1.0, 52.9), pairing=(3.0, 0.0), pairing_back=(5.0, 0.0)))
    assert (constants.k_pairing, constants.ea_decay) == (3, 52.9)
    assert [quantity.unit for quantity in Fields.of(record).values()][::2] == ["1/s", "L/(mol s)", "1/s"]
    # At 53 kJ/mol a rate doubles from 25 to 35 C. Only a step of two molecules depends on the concentration.
    assert rates(constants, 35, 0.1) == pytest.approx(steps.Rates(decay=2, pairing=0.3, pairing_back=5), rel=1e-3)
    with pytest.raises(ChemLabError, match="one or two molecules"):
        with_temperature(NamedNetwork({"source": "-> A"}), 25, "s")
