"""The errors of an answer, in widths: each by its name, and the one that a `Bell` scores.

The functions made here run as plain Python and compiled.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from chemlab_gym.declaration.chains import Function, joined
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.parts import Bell
from chemlab_gym.scoring import replaced, rms


def named_errors(name: str, part: Bell, hidden: Fields) -> Mapping[str, Function]:
    """A bell's only error goes by the bell's own name. One that does not apply is 0."""
    if not isinstance(part.error, Mapping):
        return {name: part.error}

    def guarded(error: Function, applies: Function) -> Function:
        return lambda answer, truth, given: error(answer, truth, given) if applies(truth) else 0.0

    conditions = conditions_of(part, hidden)
    return {key: guarded(error, conditions[key]) if key in conditions else error for key, error in part.error.items()}


def conditions_of(part: Bell, hidden: Fields) -> dict[str, Function]:
    """An error that is named for a hidden constant applies only where the true structure has that constant."""

    def condition(column: int) -> Function:
        owner, options = hidden.conditions[column]
        choice, bringing = list(hidden)[owner], tuple(map(float, options))
        return lambda truth: getattr(truth, choice) in bringing

    names = part.error if isinstance(part.error, Mapping) and not part.of_solution else ()
    return {name: condition(hidden.spans[name].start) for name in names if name in hidden and hidden[name].when}


def share_applying(part: Bell, hidden: Fields) -> Function:
    """Gives the share of a bell's errors that apply. With none, any positive share leaves it full marks."""
    conditions = list(conditions_of(part, hidden).values())
    if not conditions:
        return lambda answer, truth, given: 1.0
    count = len(named_errors("", part, hidden))
    lacking = side_by_side([_lacking(condition) for condition in conditions])
    return lambda answer, truth, given: max(count - sum(lacking(answer, truth, given)), 1.0) / count


def _lacking(applies: Function) -> Function:
    return lambda answer, truth, given: 0.0 if applies(truth) else 1.0


def errors_by_field(error: Function, hidden: Fields) -> Mapping[str, Function]:
    """Of an answer that states the hidden values: the error that each would cause if all the others were right."""
    columns = {name: column for column, (name, quantity) in enumerate(hidden.items()) if quantity.low < quantity.high}
    undo_mean = math.sqrt(len(columns))  # of a root mean square

    def alone(column: int) -> Function:
        return lambda answer, truth, given: undo_mean * error(replaced(truth, column, answer[column]), truth, given)

    return {name: alone(column) for name, column in columns.items()}


def overall_error(part: Bell, hidden: Fields) -> Function:
    if not isinstance(part.error, Mapping):
        return part.error
    if part.overall:
        return part.overall
    each, share = side_by_side(named_errors("", part, hidden).values()), share_applying(part, hidden)
    return lambda answer, truth, given: rms(*each(answer, truth, given)) / math.sqrt(share(answer, truth, given))


def side_by_side(errors: Iterable[Function]) -> Function:
    """Gives a tuple of what each function gives."""

    def in_a_tuple(error: Function) -> Function:
        def one(answer: Any, hidden: Any, given: Any) -> tuple[float]:
            return (1.0 * error(answer, hidden, given),)

        return one

    return joined([in_a_tuple(error) for error in errors])
