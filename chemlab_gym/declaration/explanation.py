"""Why an answer lost points, in words and figures that follow from the declaration."""

import math
from collections.abc import Mapping

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields, Values
from chemlab_gym.declaration.packing import record_of
from chemlab_gym.declaration.parts import Leverage, Recipe
from chemlab_gym.declaration.wording import brief

_ON_TARGET = 0.97
_WORTH_NAMING = 0.1  # widths


def shortfall(family: Family, name: str, credit: float, errors: Mapping[str, float], tolerance: float) -> str:
    """How far a valid answer is from full marks in one part. `credit` is its score before any factor of accuracy."""
    part = family.scored[name]
    if credit > _ON_TARGET:
        return "on target"
    if isinstance(part, Recipe):
        return f"merit {errors[name] * part.width * tolerance:.1%} under the best: {_widths(errors[name])} off"
    if isinstance(part, Leverage):
        return "" if math.isnan(credit) else f"next reading gains {credit ** (1 / part.power):.0%} of the best one's"
    names = sorted(family.errors.get(name, ()), key=errors.__getitem__, reverse=True)
    if not names:
        return ""
    worst, *others = names
    if not others:
        return f"{_widths(errors[worst])} off"
    further = [f"{other} {_figures(errors[other])}" for other in others if errors[other] >= _WORTH_NAMING]
    return ", ".join([f"{worst} {_widths(errors[worst])} off", *further])


def outcomes(family: Family, answer: Values, truth: Values, given: Values) -> dict[str, float]:
    """What would come of an answer: all that the family names, and a recipe's merit."""
    if not (family.outcome or family.recipe):
        return {}
    task = _record(family.answers, answer), _record(family.hidden, truth), _record(family.given, given)
    named = dict(family.outcome(*task)) if family.outcome else {}
    return named | ({"merit": family.recipe.merit(*task)} if family.recipe else {})


def _record(fields: Fields, values: Values) -> object:
    return record_of(fields, fields.to_numbers(values, {}))


def _widths(error: float) -> str:
    return f"{_figures(error)} widths"


def _figures(error: float) -> str:
    return f"{error:.1f}" if error < 100 else brief(float(f"{error:.2g}"))
