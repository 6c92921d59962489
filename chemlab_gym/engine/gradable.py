"""Refuses pins and ranges that leave a task with no right answer."""

from collections.abc import Callable

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import ChemLabError, FamilyError

_RIGHT = 0.99


def probes(family: Family) -> int:
    """How many tasks stand for all that an env will deal. The best recipe of each takes a search."""
    return 32 if family.recipe else 256


def refuse_ungradable(family: Family, solve: Callable[[], Floats], grade: Callable[[Floats], Floats]) -> None:
    """The right answer to each task must be one that an agent may give, and must earn the accuracy."""
    try:
        answers = solve()
        for numbers in answers.tolist():
            family.answers.to_numbers(family.answers.to_values(numbers), family.answer_limits)
        accuracy = grade(answers)[:, 1].min()
    except FamilyError:
        raise
    except (ChemLabError, FloatingPointError) as error:
        raise _refusal(str(error)) from error
    if not accuracy > _RIGHT:
        raise _refusal(f"the family's own has an accuracy of {accuracy:.2f}")


def _refusal(cause: str) -> ChemLabError:
    return ChemLabError(f"with these hidden and given values no answer is right ({cause})")
