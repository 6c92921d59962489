"""The engine is compiled once, and reaches each family through pointers."""

import math
from dataclasses import replace

import numpy as np
import pytest

from chemlab_gym import FamilyError, Lab, get_family
from chemlab_gym.bayes import Belief, Posterior
from chemlab_gym.bayes.inference import smc
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.options import Options

KINETICS = get_family("kinetics")


def modelled_by(model):
    return replace(KINETICS, name="pointed", reading=KINETICS.reading._replace(model=model))


def decaying(speed):
    def model(hidden, given, setting):
        return given.baseline + given.amplitude * math.exp(-speed * hidden.rate_constant_per_min * setting.time_min)

    return modelled_by(model)


def posterior_of(family):
    lab = Lab(KINETICS, seed=0, hidden={"rate_constant_per_min": 0.02})
    for minutes in (20, 50, 90):
        lab.measure(time_min=minutes)
    return Posterior(family, lab.given, lab.readings)


def estimate(family):
    posterior = posterior_of(family)
    return posterior.weights @ posterior.samples[:, 0]


def test_families_share_the_engine_and_keep_their_own_chemistry():
    plain, twice = decaying(1.0), decaying(2.0)
    first, versions = estimate(plain), len(kernel(None, smc.update)._dispatcher.overloads)
    assert estimate(twice) == pytest.approx(first / 2, rel=0.03)
    assert estimate(plain) == first
    Posterior.of(Lab("arrhenius", seed=0))  # with records of other sizes
    assert len(kernel(None, smc.update)._dispatcher.overloads) == versions


def test_an_exception_of_the_family_comes_through_the_engine():
    def model(hidden, given, setting):
        if setting.time_min == 50:
            raise ArithmeticError("not at 50 minutes")
        return given.baseline

    with pytest.raises(ArithmeticError, match="not at 50 minutes"):
        posterior_of(modelled_by(model))


def test_code_that_cannot_be_compiled_is_named_in_the_users_terms():
    def model(hidden, given, setting):
        return hidden.speed * setting.time_min

    with pytest.raises(FamilyError, match="speed"):
        posterior_of(modelled_by(model))


def test_evidence_may_have_any_layout():
    batch = Batch(KINETICS, 3, Options())
    batch.begin(0, np.arange(3))
    batch.measure(np.full((3, 1), 30.0))
    evidence = batch.evidence()
    awkward = evidence._replace(given=np.asfortranarray(evidence.given), readings=evidence.readings.copy())
    awkward.readings.flags.writeable = False
    answers = [Belief(KINETICS, 3).update(each).answers()[0] for each in (evidence, awkward)]
    np.testing.assert_array_equal(*answers)
