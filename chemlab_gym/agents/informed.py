"""The agent that shows how much better readings could earn."""

import copy

from chemlab_gym.agents.baselines import bayesian_answers
from chemlab_gym.agents.protocols import even_protocol
from chemlab_gym.agents.schedules import follow
from chemlab_gym.bayes import Belief
from chemlab_gym.bayes.design.favouring import without_noise
from chemlab_gym.bayes.inference.method import default_particles, may_temper
from chemlab_gym.engine.batch import Batch

_PARTICLES = 2048  # so that enough of them lie near the truth
_LEAST_SHARE, _LEAST_FAVOURED = 1 / 64, 16


def informed(batch: Batch, effort: float = 1.0) -> None:
    """Chooses its readings knowing the truth, then gives the Bayesian answer from those readings alone.

    For the first half of the budget, the planner of `reference` attends to the particles that behave as the truth does.
    It is not told which way its estimate errs, and the answer treats the settings as if anyone had chosen them, so
    they carry the truth no further than good design does. The second half is planned as usual, since the answer must
    also rule out what lies far from the truth.
    """
    family, played = batch.family, copy.deepcopy(batch)
    follow(played, even_protocol(family, batch.budget))
    rollout = without_noise(family, played.evidence(), batch.hidden)
    is_cheap = family.apparatus.one_number_a_turn and may_temper(family, _PARTICLES)
    particles = _PARTICLES if is_cheap else default_particles(family)
    belief = Belief.of(batch, particles, effort)
    for _ in range(batch.turns):
        evidence = batch.evidence()
        weights, is_early = belief.update(evidence).running().cloud.weights.copy(), 2 * evidence.left > batch.budget
        if is_early.any():
            weights[is_early] = belief.favouring(rollout, max(_LEAST_SHARE, _LEAST_FAVOURED / particles))[is_early]
        if not batch.measure(belief.next_settings(weights)):
            break
    batch.submit(bayesian_answers(batch, effort))
