"""The posterior of a subset, against the weights of very many draws from the prior."""

import numpy as np
import pytest
from laboratories import CATALYST, FLAME, METALS
from scipy.special import logsumexp

from chemlab_gym.bayes import Belief, log_likelihood, sample_prior
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options
from chemlab_gym.testing.calibration import statements_of

TASKS = 30


def members(hidden):
    """(..., metals), from the columns: the count beyond one, then three candidates."""
    is_used = np.arange(3) <= hidden[..., :1]
    return ((hidden[..., 1:4, None] == np.arange(len(METALS))) & is_used[..., None]).any(axis=-2)


def looked_at(*centres):
    batch = Batch(FLAME, TASKS, Options(noise=4))
    batch.begin(0, np.arange(TASKS))
    for centre in centres:
        batch.measure(np.full((TASKS, 1), centre))
    return batch


def test_every_particle_of_the_prior_is_admitted():
    belief = Belief(FLAME, TASKS).update(looked_at().evidence())
    present = members(belief.samples())
    assert (present.sum(axis=-1) == 1 + belief.samples()[..., 0]).all()
    assert not (present[..., 0] & present[..., 1]).any()
    assert np.ptp(belief.cloud.weights) == 0


@pytest.mark.slow
@pytest.mark.parametrize("centres", [(570.0,), (440.0, 570.0, 720.0)])
def test_each_member_and_the_evidence_are_as_brute_force_finds_them(centres):
    seen = looked_at(*centres).evidence()
    draws, rows = sample_prior(FLAME, seen.given[0], 50_000, seed=0), seen.readings[:, None, : len(centres)]
    logs = log_likelihood(FLAME, draws, seen.given[0], rows[..., :1], rows[..., 1:]).sum(axis=(-1, -2))
    total = logsumexp(logs, axis=1)
    expected = np.exp(logs - total[:, None]) @ members(draws)
    belief = Belief(FLAME, TASKS, particles=1024, effort=4).update(seen)
    stated = np.einsum("np,npm->nm", belief.cloud.weights, members(belief.samples()))
    assert np.abs(stated - expected).mean() < 0.02
    assert np.abs(belief.cloud.log_evidence - (total - np.log(len(draws)))).mean() < 0.3


@pytest.mark.slow
def test_so_are_members_with_odds_and_several_signed_constants():
    batch = Batch(CATALYST, TASKS, Options(noise=15))
    batch.begin(0, np.arange(TASKS))
    for feed in ([2, 0.5, 0, 1], [0, 1, 2, 0.3]):
        batch.measure(np.tile(feed, (TASKS, 1)).astype(float))
    belief, terms = Belief.of(batch, 1024), CATALYST.hidden.declared["terms"]
    given, rows = belief.evidence.given[0], belief.evidence.readings[:, None, :2]
    draws = sample_prior(CATALYST, given, 40_000, seed=0)
    logs = log_likelihood(CATALYST, draws[:, None], given, rows[..., :4], rows[..., 4]).sum(axis=-1)
    total, present = logsumexp(logs, axis=1), np.array([terms.table(row)[0] != 0 for row in draws])
    assert present[:, terms.candidates.index("H2")].mean() > 3 * present[:, terms.candidates.index("CH4")].mean()
    stated = statements_of(belief, batch.hidden)[0].reshape(TASKS, -1)
    assert np.abs(stated - np.exp(logs - total[:, None]) @ present).mean() < 0.02
    assert np.abs(belief.cloud.log_evidence - (total - np.log(len(draws)))).mean() < 0.3
