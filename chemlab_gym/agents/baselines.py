"""The agents that every score is read against. Each plays all the fresh episodes of a batch to their end."""

import numpy as np

from chemlab_gym.agents.protocols import even_protocol, play_random_runs
from chemlab_gym.agents.schedules import best_schedule, follow
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.slot import Slot

_DRAWS_A_TURN = 3  # since some are refused


def bayesian_answers(batch: Batch, effort: float = 1.0) -> Floats:
    """The best answers from the readings taken."""
    return Belief.of(batch, effort=effort).answers()[0]


def oracle(batch: Batch) -> None:
    """Sees the truth, and so audits the grader."""
    follow(batch, even_protocol(batch.family, batch.budget))
    batch.submit(batch.right_answers())


def blind(batch: Batch, effort: float = 1.0) -> None:
    """The best answer from all that is given, with no readings."""
    batch.submit(bayesian_answers(batch, effort))


def random(batch: Batch, effort: float = 1.0) -> None:
    """Readings uniform in the action Box, or on a bench any useful runs, then the Bayesian answer."""
    # A task's choices follow from its number, so they do not depend on which tasks share its batch.
    tasks = zip(batch.begun.tolist(), batch.configured("replicate"), strict=True)
    generators = [np.random.default_rng(task) for task in tasks]
    if batch.family.apparatus.is_declared:
        for number, generator in enumerate(generators):
            play_random_runs(Slot(batch, number), generator)
    else:
        draws = batch.turns * (_DRAWS_A_TURN if batch.family.apparatus.may_refuse else 1)
        actions = np.stack([generator.uniform(-1, 1, (draws, batch.action_size)) for generator in generators])
        for turn in range(draws):
            batch.measure(actions[:, turn, 1 : 1 + len(batch.family.settings)], in_box=True)
    batch.submit(bayesian_answers(batch, effort))


def fixed(batch: Batch, effort: float = 1.0) -> None:
    """The best schedule that a search finds for all tasks alike, then the Bayesian answer."""
    follow(batch, best_schedule(batch))
    batch.submit(bayesian_answers(batch, effort))


def reference(batch: Batch, effort: float = 1.0) -> None:
    """Each operation where the posterior expects it to be worth most, then the Bayesian answer."""
    batch.submit(follow_the_planner(batch, effort).answers()[0])


def follow_the_planner(batch: Batch, effort: float = 1.0) -> Belief:
    """Spends the budget, and gives the belief that it ends with."""
    belief = Belief.of(batch, effort=effort)
    for _ in range(batch.turns):
        if not batch.measure(belief.next_settings()):
            break
        belief.update(batch.evidence())
    return belief
