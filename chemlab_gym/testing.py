"""The conformance and reward audit of a family, for your own pytest suite and for ours."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from gymnasium.utils.env_checker import check_env

from chemlab_gym.agents import AGENTS
from chemlab_gym.agents.gaming import best_constant_reward
from chemlab_gym.agents.schedules import even_schedule, first_tasks, follow
from chemlab_gym.bayes import Belief
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.parts import Leverage
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of, values_at
from chemlab_gym.engine.ledger import NO_AUTORESET
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.lab import Lab
from chemlab_gym.options import SPLITS, whole_number
from chemlab_gym.registry import get_family

_EXTREMES = (0.0, 5e-324, 1e-300, 1e-9, 1.0, 1e9, 1e300, 1.7e308, -1e-300, -1.0, -1.7e308)


@dataclass(frozen=True)
class Audit:
    """Mean rewards on eval tasks, and how often each hidden quantity's 90% interval covered the truth."""

    blind: float
    constant: float
    constant_with_readings: float
    reference: float
    coverage: dict[str, float]


def check_family(
    family: str | Family, *, tasks: int = 500, max_blind: float = 0.25, min_reference: float = 0.5
) -> Audit:
    """Raise `AssertionError`, with every fault found, unless the family conforms and its reward teaches science.

    An agent that ignores its readings must stay under `max_blind`, plus the design weight if it takes some, and
    the reference agent must reach `min_reference`.
    """
    __tracebackhide__ = True
    family, tasks = get_family(family), whole_number("tasks", tasks, 100)
    faults = [*conformance_faults(family, tasks)]
    if not faults:
        audit = _audit(family, tasks)
        faults += _reward_faults(family, audit, tasks, max_blind, min_reference)
    if faults:
        raise AssertionError(f"{family.name}:\n" + "\n".join(f"- {fault}" for fault in faults))
    return audit


def conformance_faults(family: Family, tasks: int) -> Iterator[str]:
    """The checks that need no Bayesian agent."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(LabEnv(family), skip_render_check=True)
    for split in SPLITS:
        yield from _solution_faults(_measured(family, split, tasks))
    yield from _falling_faults(_measured(family, "eval", tasks))
    yield from _extreme_faults(family)


def _measured(family: Family, split: str, tasks: int) -> Batch:
    """Episodes with the budget spent: on evenly spaced readings first, and then anywhere."""
    batch = first_tasks(family, split, tasks)
    even = min(batch.budget, family.readings_needed)
    follow(batch, even_schedule(family, batch.budget)[:even])
    for actions in np.random.default_rng(0).uniform(-1, 1, (batch.budget - even, tasks, batch.action_size)):
        actions[:, 0] = -1
        batch.step(actions, NO_AUTORESET)
    return batch


def _solution_faults(batch: Batch) -> Iterator[str]:
    family, solutions, split = batch.family, batch.right_answers(), batch.options.split
    if (worst := batch.grades_for(solutions)[:, 0].min()) < 0.999:
        yield f"the right answer to a task of the {split} split scores only {worst:.4f}"
    in_the_box = values_at(family, "answers", positions_of(family, "answers", solutions))
    if (worst := batch.grades_for(in_the_box)[:, 0].min()) < 0.99:
        outside = np.abs(positions_of(family, "answers", solutions)).max(axis=0) > 1 + 1e-9
        names = ", ".join(name for name, beyond in zip(family.answers, outside, strict=True) if beyond)
        yield f"a Box action can score only {worst:.3f} on a task of the {split} split; widen the range of {names}"


def _falling_faults(batch: Batch) -> Iterator[str]:
    family = batch.family
    right = positions_of(family, "answers", batch.right_answers())
    for field, (name, quantity) in enumerate(family.answers.items()):
        rewards = []
        for distance in (0.0, 0.02, 0.1, 0.8):
            moved = right.copy()
            moved[:, field] -= distance * np.where(right[:, field] > 0, 1, -1)
            rewards.append(batch.grades_for(values_at(family, "answers", moved))[:, 0].mean())
        if rewards[-1] > rewards[0] - 1e-3:
            yield f"the reward does not depend on {name}"
        elif quantity.follows is None and (np.diff(rewards) > 1e-9).any():
            yield f"the reward does not keep falling as {name} moves away from the right answer"


def _extreme_faults(family: Family) -> Iterator[str]:
    lab, random = Lab(family, seed=0), np.random.default_rng(0)
    lab.submit()
    assert lab.grade is not None
    right = lab.grade.solution
    free = [name for name, field in family.answers.items() if not (field.follows or isinstance(field, Choice))]
    for _ in range(300):
        answer = right | {name: float(random.choice(_EXTREMES)) for name in free if random.random() < 0.6}
        lab.reset()
        try:
            lab.hand_in(answer)
        except FloatingPointError:
            yield f"the scoring gives NaN for the valid answer {answer}"
            return


def _audit(family: Family, tasks: int) -> Audit:
    blind, reference = first_tasks(family, "eval", tasks), first_tasks(family, "eval", tasks)
    AGENTS["blind"](blind)
    AGENTS["reference"](reference)
    ranks = Belief(family, tasks).update(reference.evidence()).ranks(reference.hidden)
    covered = (np.abs(ranks - 0.5) < 0.45).mean(axis=0).tolist()
    return Audit(
        blind=float(blind.grades[:, 0].mean()),
        constant=best_constant_reward(family, False, tasks),
        constant_with_readings=best_constant_reward(family, True, tasks),
        reference=float(reference.grades[:, 0].mean()),
        coverage=dict(zip(family.hidden, covered, strict=True)),
    )


def _reward_faults(family: Family, audit: Audit, tasks: int, max_blind: float, min_reference: float) -> Iterator[str]:
    design = family.design.weight if isinstance(family.design, Leverage) else 0.0
    for what, reward, limit in (
        ("an answer from what is given alone", audit.blind, max_blind),
        ("one constant answer", audit.constant, max_blind),
        ("one constant answer after ignored readings", audit.constant_with_readings, max_blind + design),
    ):
        if reward >= limit:
            yield f"{what} earns {reward:.3f}, and must stay under {limit:g}; widen the prior or narrow the widths"
    if audit.reference < min_reference:
        yield f"the reference agent earns only {audit.reference:.3f}; lower the noise or widen the widths"
    allowed = 0.02 + 3 * math.sqrt(0.9 * 0.1 / tasks)
    for name, share in audit.coverage.items():
        if abs(share - 0.9) > allowed:
            yield f"90% intervals of {name} cover {share:.0%} of tasks; does the likelihood match the sampler?"
