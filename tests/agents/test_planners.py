"""`reference` against a planner written apart from it, and what `informed` may and may not gain from the truth."""

import numpy as np
import pytest
from laboratories import OVEN

from chemlab_gym import get_family
from chemlab_gym.agents import AGENTS, bayesian_answers
from chemlab_gym.agents.schedules import first_tasks
from chemlab_gym.bayes import Belief, predict
from chemlab_gym.engine.batch import Batch
from chemlab_gym.envs.uvvis import CONCENTRATION_WIDTH, WAVELENGTHS_NM
from chemlab_gym.options import Options


def played(name, agent, tasks):
    batch = first_tasks(get_family(name), "eval", tasks)
    agent(batch)
    return batch


def expected_accuracy(batch):
    return Belief(batch.family, batch.size).update(batch.evidence()).answers()[1].mean()


def aims_at_accuracy(batch):
    """For uvvis: the wavelength whose Kalman update most raises det(1 + covariance in widths) ** -0.5."""
    belief, wavelengths, given = Belief(batch.family, batch.size), np.c_[list(WAVELENGTHS_NM)], batch.evidence().given
    spectra = np.stack([predict("uvvis", dye, given[:, None], wavelengths)[0] for dye in np.eye(2)], axis=-1)
    for _ in range(batch.turns):
        amounts, weights = belief.update(batch.evidence()).samples(), belief.cloud.weights[..., None]
        both = np.concatenate([amounts, np.log(amounts) / (CONCENTRATION_WIDTH * 2**0.5)], axis=-1)
        both -= (weights * both).sum(axis=1, keepdims=True)
        covariance = (weights * both).swapaxes(1, 2) @ both
        variance = (spectra @ covariance[:, :2, :2] * spectra).sum(axis=-1) + given[:, -1:] ** 2
        shared = spectra @ covariance[:, :2, 2:]
        gain = (shared @ np.linalg.inv(np.eye(2) + covariance[:, 2:, 2:]) * shared).sum(axis=-1) / variance
        batch.measure(wavelengths[gain.argmax(axis=1)])
    batch.submit(bayesian_answers(batch))


def test_the_reference_matches_a_planner_that_aims_at_the_accuracy():
    ours, theirs = (expected_accuracy(played("uvvis", agent, 600)) for agent in (AGENTS["reference"], aims_at_accuracy))
    assert ours > theirs - 0.003  # about three standard errors; planning for information falls 0.012 short


def test_knowing_the_truth_buys_better_readings_and_nothing_else():
    informed, reference = (played("arrhenius", AGENTS[name], 600) for name in ("informed", "reference"))
    assert expected_accuracy(informed) > expected_accuracy(reference) + 0.005
    assert informed.answers.tolist() == bayesian_answers(informed).tolist()
    assert informed.grades[:, 1].mean() == pytest.approx(expected_accuracy(informed), abs=0.012)


def test_only_the_informed_agent_knows_where_to_read_first():
    def first_times(agent, k):
        batch = Batch(get_family("kinetics"), 2, Options(hidden={"rate_constant_per_min": k}))
        batch.begin(0, [0, 0], replicates=[0, 1])
        AGENTS[agent](batch)
        return batch.evidence().readings[:, 0, 0].tolist()

    assert first_times("reference", 0.003) == first_times("reference", 0.3)
    for k in (0.003, 0.3):
        one, other = first_times("informed", k)
        assert one == other == pytest.approx(1 / k, rel=0.2)  # the lifetime, whatever the noise will be


@pytest.mark.slow
def test_the_informed_agent_plays_a_bench():
    batches = {name: first_tasks(OVEN, "eval", 30) for name in ("blind", "informed")}
    for name, batch in batches.items():
        AGENTS[name](batch)
    assert batches["informed"].grades[:, 0].mean() > batches["blind"].grades[:, 0].mean() + 0.2
