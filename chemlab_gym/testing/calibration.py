"""Whether a posterior is as sure as it should be. If not, the family's likelihood and its sampler disagree."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.bayes import Belief
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.ledger import Floats


class Mistakes(NamedTuple):
    """How often the likeliest option is wrong. For a subset, the candidates wrongly in or out, for each true member."""

    expected: float
    made: float
    standard_error: float  # of their difference


def calibration(belief: Belief, hidden: Floats) -> tuple[dict[str, float], dict[str, Mistakes]]:
    """How often each 90% interval covers the truth, and the mistakes about each choice and subset."""
    coverage = {
        name: float(np.mean(np.abs(ranks - 0.5) < 0.45)) if len(ranks) else 0.0
        for name, ranks in ranks_of(belief, hidden).items()
    }
    mistakes = {}
    for name, chances, is_true in _chances(belief, hidden):
        if isinstance(belief.family.hidden.declared[name], Choice):
            mistakes[name] = _compared(
                1 - chances.max(axis=1), 1.0 * (chances.argmax(axis=1) != is_true.argmax(axis=1))
            )
        else:
            expected, made = np.minimum(chances, 1 - chances).sum(axis=1), ((chances > 0.5) != is_true).sum(axis=1)
            members = is_true.sum(axis=1).mean()
            mistakes[name] = _compared(expected / members, made / members)
    return coverage, mistakes


def ranks_of(belief: Belief, hidden: Floats) -> dict[str, Floats]:
    """The truth's, in each hidden quantity. A true member's constant is ranked among the particles that have it."""
    fields, ranks = belief.family.hidden, belief.ranks(hidden)
    return {
        name: _member_ranks(
            field, belief.samples()[..., fields.spans[name]], belief.cloud.weights, hidden[:, fields.spans[name]]
        )
        if isinstance(field, Subset)
        else ranks[:, fields.spans[name].start]
        for name, field in fields.declared.items()
    }


def statements_of(belief: Belief, hidden: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The probability of every option and candidate in every task, and whether it is true."""
    groups = list(_chances(belief, hidden))
    chances = np.concatenate([[], *(chances.ravel() for _, chances, _ in groups)])
    return chances, np.concatenate([[], *(is_true.ravel() for _, _, is_true in groups)]) > 0


def calibration_faults(coverage: dict[str, float], mistakes: dict[str, Mistakes], tasks: int) -> Iterator[str]:
    question = "does the likelihood match the sampler?"
    for name, share in coverage.items():
        if abs(share - 0.9) > 0.02 + 3 * math.sqrt(0.9 * 0.1 / tasks):
            yield f"90% intervals of {name} cover {share:.0%} of tasks; {question}"
    for name, (expected, made, error) in mistakes.items():
        if abs(made - expected) > 0.03 + 3 * error:
            yield f"the posterior expects {expected:.0%} mistakes in {name}, and makes {made:.0%}; {question}"


def _chances(belief: Belief, hidden: Floats) -> Iterator[tuple[str, Floats, NDArray[np.bool_]]]:
    """For each choice and subset, the probabilities (tasks, options) and the truth."""
    fields, samples = belief.family.hidden, belief.samples()
    for name, field in fields.declared.items():
        if isinstance(field, Choice | Subset):
            span = fields.spans[name]
            chances = [
                weights @ _holds(field, rows[:, span])
                for weights, rows in zip(belief.cloud.weights, samples, strict=True)
            ]
            yield name, np.array(chances), _holds(field, hidden[:, span])


def _holds(field: Choice | Subset, rows: Floats) -> NDArray[np.bool_]:
    return np.array(
        _constants(field, rows) != 0 if isinstance(field, Subset) else rows == np.arange(len(field.options))
    )


def _member_ranks(subset: Subset, samples: Floats, weights: Floats, truths: Floats) -> Floats:
    ranks = []
    for particles, weight, truth in zip(samples, weights, _constants(subset, truths), strict=True):
        constants = _constants(subset, particles)
        chances, below = weight @ (constants != 0), weight @ ((constants != 0) & (constants < truth))
        found = (truth != 0) & (chances > 0.5)
        ranks += list(below[found] / chances[found])
    return np.array(ranks)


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
