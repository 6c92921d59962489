"""Whether a posterior is as sure as it should be. If not, the family's likelihood and its sampler disagree."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chemlab_gym.bayes import Belief
from chemlab_gym.bayes.belief import default_particles, may_temper
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.ledger import Floats


class Mistakes(NamedTuple):
    """How often the likeliest option is wrong. For a subset, the candidates wrongly in or out, for each true member."""

    expected: float
    made: float
    standard_error: float  # of their difference


def careful_belief(family: Family, tasks: int) -> Belief:
    """Particles that are only weighed, never moved, give narrow intervals when few. That is no fault of the family."""
    particles = default_particles(family)
    is_weighed = not (may_temper(family, particles) or subsets(family.draws))
    return Belief(family, tasks, 8 * particles if is_weighed else particles)


def calibration(belief: Belief, hidden: Floats) -> tuple[dict[str, float], dict[str, Mistakes]]:
    """How often each 90% interval covers the truth, and the mistakes about each choice and subset."""
    fields, samples, weights = belief.family.hidden, belief.samples(), belief.cloud.weights
    ranks, coverage, mistakes = belief.ranks(hidden), {}, {}
    for name, span in fields.spans.items():
        field, own_ranks = fields.declared[name], ranks[:, span.start]
        if isinstance(field, Choice):
            mistakes[name] = _of_a_choice(field, samples[:, :, span.start], weights, hidden[:, span.start])
        elif isinstance(field, Subset):
            own_ranks, mistakes[name] = _of_a_subset(field, samples[:, :, span], weights, hidden[:, span])
        coverage[name] = float(np.mean(np.abs(own_ranks - 0.5) < 0.45))
    return coverage, mistakes


def calibration_faults(coverage: dict[str, float], mistakes: dict[str, Mistakes], tasks: int) -> Iterator[str]:
    question = "does the likelihood match the sampler?"
    for name, share in coverage.items():
        if abs(share - 0.9) > 0.02 + 3 * math.sqrt(0.9 * 0.1 / tasks):
            yield f"90% intervals of {name} cover {share:.0%} of tasks; {question}"
    for name, (expected, made, error) in mistakes.items():
        if abs(made - expected) > 0.03 + 3 * error:
            yield f"the posterior expects {expected:.0%} mistakes in {name}, and makes {made:.0%}; {question}"


def _of_a_choice(choice: Choice, samples: Floats, weights: Floats, truth: Floats) -> Mistakes:
    chances = np.stack([(weights * (samples == option)).sum(axis=1) for option in range(len(choice.options))])
    return _compared(1 - chances.max(axis=0), 1.0 * (chances.argmax(axis=0) != truth))


def _of_a_subset(subset: Subset, samples: Floats, weights: Floats, truths: Floats) -> tuple[Floats, Mistakes]:
    """Each true member's constant is ranked among the particles that have that member."""
    ranks, expected, made = [], [], []
    true_constants = _constants(subset, truths)
    for particles, weight, truth in zip(samples, weights, true_constants, strict=True):
        constants = _constants(subset, particles)
        chances, below = weight @ (constants > 0), weight @ ((constants > 0) & (constants < truth))
        found = (truth > 0) & (chances > 0.5)
        ranks += list(below[found] / chances[found])
        expected.append(np.minimum(chances, 1 - chances).sum())
        made.append(np.sum((chances > 0.5) != (truth > 0)))
    members = np.count_nonzero(true_constants) / len(truths)
    return np.array(ranks or [0.0]), _compared(np.array(expected) / members, np.array(made) / members)


def _constants(subset: Subset, rows: Floats) -> Floats:
    """Of every candidate (rows, candidates), so that the order of the members does not count."""
    (fewest, most), constants = subset.size, np.zeros((len(rows), len(subset.candidates)))
    for place in range(most):
        held = np.flatnonzero(place < fewest + rows[:, 0])
        constants[held, rows[held, 1 + place].astype(int)] += rows[held, 1 + most + place]
    return constants


def _compared(expected: Floats, made: Floats) -> Mistakes:
    """Where no mistake happens to be made, the scatter of the sample understates that of chance."""
    variance = max(np.var(made - expected), np.mean(expected * (1 - np.minimum(expected, 1))))
    return Mistakes(float(expected.mean()), float(made.mean()), math.sqrt(variance / len(made)))
