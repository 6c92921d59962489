"""Whether both rewards fall as each field of an answer moves away from the right one."""

from collections.abc import Iterator

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Probabilities, Subset
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of, values_at
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.options import REWARDS

Path = tuple[str, list[Floats]]  # what changes, and answers that are ever further from the right ones

_DISTANCES = (0.02, 0.1, 0.8, 1.0)  # in the Box, which is 2 wide
_LEAST_FALL = 1e-4  # of the shaped reward, over the last step of a path


def falling_faults(batch: Batch) -> Iterator[str]:
    family, right = batch.family, batch.right_answers()
    columns = [1 + family.info_names.index(reward) for reward in REWARDS]
    for name in family.answers.declared:
        # A follow-up or a recipe may have a second, lower peak.
        has_one_peak = name not in family.answer_limits
        for what, path in _paths(family, name, right):
            score, shaped = np.array([batch.grades_for(answers).mean(axis=0) for answers in (right, *path)]).T[columns]
            if score.min() > score[0] - 1e-3:
                yield f"the reward does not depend on {what}"
            elif np.diff(score).max() > (1e-9 if has_one_peak else 0.05):
                yield f"the reward does not keep falling as {what} moves away from the right answer"
            elif np.diff(shaped).max() > (0.0 if has_one_peak else 0.05) or shaped[-1] > shaped[0] - 1e-3:
                yield f"the shaped reward does not keep falling as {what} moves away from the right answer"
            elif has_one_peak and shaped[-1] > shaped[-2] - _LEAST_FALL:
                yield (
                    f"the shaped reward is flat where {what} is far from the right answer; let its error keep "
                    "growing, or give its Score a `shaped`"
                )


def _paths(family: Family, name: str, right: Floats) -> Iterator[Path]:
    field, span = family.answers.declared[name], family.answers.spans[name]

    def holding(columns: Floats) -> Floats:
        answers = right.copy()
        answers[:, span] = columns
        return answers

    own = right[:, span]
    if isinstance(field, Choice | Probabilities) and len(field.options) == 1:
        return
    if isinstance(field, Choice):
        yield name, [holding((own + 1) % len(field.options))]
    elif isinstance(field, Probabilities):
        yield name, [holding(own + share * (np.roll(own, 1, axis=1) - own)) for share in (0.1, 0.5, 1.0)]
    elif isinstance(field, Subset):
        for key, first in zip(field.constants, range(span.start + 1, span.stop, field.size[1])[1:], strict=True):
            yield f"each {key} in {name}", _moved(family, right, slice(first, first + field.size[1]))
        for what, (fewer, more) in {"a missing": (1, 0), "a spare": (0, 1), "a wrong": (1, 1)}.items():
            changed = np.array([_with_other_members(field, columns, fewer, more) for columns in own.tolist()])
            if not np.array_equal(changed, own):
                yield f"{what} {field.keys[0]} in {name}", [holding(changed)]
    elif family.answers[name].low < family.answers[name].high:
        yield name, _moved(family, right, span)


def _moved(family: Family, right: Floats, span: slice) -> list[Floats]:
    """Towards the middle of the Box, and so never against its wall."""
    positions, path = positions_of(family, "answers", right).clip(-1, 1), []
    for distance in _DISTANCES:
        answers = right.copy()
        answers[:, span] = values_at(family, "answers", positions - np.copysign(distance, positions))[:, span]
        path.append(answers)
    return path


def _with_other_members(subset: Subset, columns: list[float], fewer: int, more: int) -> list[float]:
    """Without its largest member, or with a stranger as large, or both; unchanged where its size forbids that."""
    table = subset.table(columns)
    strangers, largest = np.flatnonzero(table[0] == 0), np.abs(table[0]).argmax()
    size = np.count_nonzero(table[0])
    if not subset.size[0] <= size - fewer + more <= subset.size[1] or len(strangers) < more or size < fewer:
        return columns
    if more:
        ends = [quantity.high or quantity.low for quantity in subset.constants.values()]
        table[:, strangers[largest % len(strangers)]] = table[:, largest] if size else ends
    if fewer:
        table[:, largest] = 0.0
    return subset.from_table(table)
