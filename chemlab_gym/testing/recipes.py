"""Whether a long search of another kind finds a better recipe than the one that the grader takes as the best."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import Bounds, differential_evolution

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import load
from chemlab_gym.engine.ledger import Floats

_MARGIN = 0.01
_POPULATION, _GENERATIONS = 15, 60  # the first for each number of the recipe


def recipe_faults(batch: Batch) -> Iterator[str]:
    family = batch.family
    if family.recipe is None:
        return
    count = min(max(10, batch.size // 10), 50)
    tasks = zip(batch.right_answers()[:count], batch.hidden, batch.evidence().given, strict=False)
    excess = np.array([_longest_search(family, *task) / _merits(family, right, *task)[0] - 1 for right, *task in tasks])
    if excess.max() > _MARGIN:
        yield (
            f"a longer search beats the best recipe by over {_MARGIN:.0%} on {np.sum(excess > _MARGIN)} of "
            f"{len(excess)} tasks, and by {excess.max():.1%} on eval task {excess.argmax()}; narrow the answer's "
            "ranges, or declare a `solve` that finds the best"
        )


def _longest_search(family: Family, hidden: Floats, given: Floats) -> float:
    def loss(positions: Any, /) -> Any:
        return -_merits(family, values_at(family, "answers", positions.T), hidden, given)

    size = len(family.answers)
    found = differential_evolution(
        loss,
        Bounds(-np.ones(size), np.ones(size)),
        maxiter=_GENERATIONS,
        tol=0,
        init=np.random.default_rng(0).uniform(-1, 1, (max(60, _POPULATION * size), size)),
        seed=0,
        polish=False,
        updating="deferred",
        vectorized=True,
    )
    return -float(found.fun)


def _merits(family: Family, answers: Floats, hidden: Floats, given: Floats) -> Floats:
    answers = np.atleast_2d(answers)
    merits = np.empty(len(answers))
    kernel(family, _carry_out)(answers, hidden, given, merits)
    return merits


def _carry_out(chem: Chemistry, answers: Any, hidden: Any, given: Any, merits: Any) -> None:
    for i in range(len(merits)):
        merits[i] = chem.merit(load(chem.Answer, answers[i]), load(chem.Hidden, hidden), load(chem.Given, given))
