"""Whether every valid answer has a score, however far-fetched it is."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.quantities import Choice, Quantity
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import ChemLabError

_POSITIVE = (5e-324, 1e-300, 1e-9, 1.0, 1e9, 1e300, 1.7e308)
_NUMBERS = (*_POSITIVE, 0.0, -1e-300, -1.0, -1.7e308)
_ANSWERS = 300


def extreme_faults(batch: Batch) -> Iterator[str]:
    family, right, random = batch.family, batch.right_answers(), np.random.default_rng(0)
    for _ in range(math.ceil(_ANSWERS / batch.size)):
        answers = np.array([_far_fetched(family, numbers, random) for numbers in right.tolist()])
        if error := _failure(batch, answers):
            culprit = family.answers.to_values(answers[_first_to_fail(batch, answers, right)].tolist())
            yield f"the scoring fails on the valid answer {culprit}: {error}"
            return


def _failure(batch: Batch, answers: Floats) -> Exception | None:
    try:
        batch.grades_for(answers)
    except (ArithmeticError, ValueError) as error:
        return error
    return None


def _first_to_fail(batch: Batch, answers: Floats, right: Floats) -> int:
    """By bisection, with right answers in place of the others."""
    sound, failing = 0, len(answers)
    while failing - sound > 1:
        middle = (sound + failing) // 2
        fails = _failure(batch, np.concatenate([answers[:middle], right[middle:]]))
        sound, failing = (sound, middle) if fails else (middle, failing)
    return sound


def _far_fetched(family: Family, right: list[float], random: np.random.Generator) -> list[float]:
    numbers = list(right)
    for name, span in family.answers.spans.items():
        if random.random() < 0.6 or (name in family.answers and family.answers[name].when):
            while True:
                with suppress(ChemLabError):  # an impossible sign
                    numbers[span] = family.answers.checked(name, _extreme(family, name, random), family.answer_limits)
                    break
    return numbers


def _extreme(family: Family, name: str, random: np.random.Generator) -> Any:
    field = family.answers.declared[name]
    if isinstance(field, Choice):
        return str(random.choice(field.options))
    if isinstance(field, Probabilities):
        weights = random.choice((0.0, 5e-324, 1e-300, 1.0), len(field.options))
        weights[random.integers(len(weights))] = 1.0
        return dict(zip(field.options, (weights / weights.sum()).tolist(), strict=True))
    if isinstance(field, Subset):
        members = random.choice(field.candidates, random.choice(field.size), replace=False)
        return [{field.keys[0]: str(member), **_extreme_constants(field, random)} for member in members]
    return float(random.choice(family.answer_limits.get(name, _NUMBERS)))


def _extreme_constants(subset: Subset, random: np.random.Generator) -> dict[str, float]:
    def extreme(quantity: Quantity) -> float:
        numbers = (*(_NUMBERS if quantity.domain == "any" else _POSITIVE), quantity.low, quantity.high)
        return float(random.choice([number for number in numbers if number]))

    return {key: extreme(quantity) for key, quantity in subset.constants.items()}
