"""The errors of an answer, in widths: each by its name, and the one that a `Bell` scores.

The functions made here run as plain Python and compiled.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.packing import Function, joined
from chemlab_gym.declaration.parts import Bell
from chemlab_gym.scoring import replaced, rms


def named_errors(name: str, part: Bell) -> Mapping[str, Function]:
    """A bell's only error goes by the bell's own name."""
    return part.error if isinstance(part.error, Mapping) else {name: part.error}


def errors_by_field(error: Function, hidden: Fields) -> Mapping[str, Function]:
    """Of an answer that states the hidden values: the error that each would cause if all the others were right."""
    columns = {name: column for column, (name, quantity) in enumerate(hidden.items()) if quantity.low < quantity.high}
    undo_mean = math.sqrt(len(columns))  # of a root mean square

    def alone(column: int) -> Function:
        return lambda answer, truth, given: undo_mean * error(replaced(truth, column, answer[column]), truth, given)

    return {name: alone(column) for name, column in columns.items()}


def overall_error(part: Bell) -> Function:
    if not isinstance(part.error, Mapping):
        return part.error
    if part.overall:
        return part.overall
    each = side_by_side(part.error.values())
    return lambda answer, hidden, given: rms(*each(answer, hidden, given))


def side_by_side(errors: Iterable[Function]) -> Function:
    """Gives a tuple of what each function gives."""

    def in_a_tuple(error: Function) -> Function:
        def one(answer: Any, hidden: Any, given: Any) -> tuple[float]:
            return (1.0 * error(answer, hidden, given),)

        return one

    return joined([in_a_tuple(error) for error in errors])
