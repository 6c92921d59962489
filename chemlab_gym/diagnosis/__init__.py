"""Finds the mistakes in a family's functions, and reports each in its author's terms."""

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.source import refuse_impurity
from chemlab_gym.diagnosis.probe import compile_functions
from chemlab_gym.diagnosis.trials import run_trials
from chemlab_gym.errors import FamilyError

__all__ = ["diagnose"]


def diagnose(family: Family) -> None:
    """Read the family's functions, run them across the prior, and compile them. A mistake raises `FamilyError`."""
    try:
        refuse_impurity(family)
        run_trials(family)
        compile_functions(family)
    except FamilyError as error:
        raise error.with_traceback(None) from None  # the message has the user's line; our frames would bury it
