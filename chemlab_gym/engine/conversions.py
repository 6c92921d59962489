"""The engine's conversions, for whole arrays: Box positions, values in laboratory units, and right answers."""

from typing import Any, Literal

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.design import follow_up_of
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import build, load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.reward import solution
from chemlab_gym.engine.scales import field_at, field_position

Record = Literal["settings", "answers"]


def values_at(family: Family, record: Record, positions: Any) -> Floats:
    """(n, fields) positions as values. For settings, the limits are those of an unused bench."""
    return _convert(family, record, positions, True)


def positions_of(family: Family, record: Record, values: Any) -> Floats:
    return _convert(family, record, values, False)


def _convert(family: Family, record: Record, source: Any, to_values: bool) -> Floats:
    result = np.array(source, float, order="C").reshape(-1, len(getattr(family, record)))
    kernel(family, _in_place)(result, record == "answers", to_values)
    return result


def _in_place(chem: Chemistry, rows: Any, answers: bool, to_values: bool) -> None:
    for i in range(len(rows)):
        if answers and to_values:
            store(rows[i], build(chem.Answer, field_at, (chem.answers, rows[i])))
        elif answers:
            store(rows[i], build(chem.Answer, field_position, (chem.answers, rows[i])))
        elif to_values:
            store(rows[i], build(chem.Setting, field_at, (chem.settings, rows[i])))
        else:
            store(rows[i], build(chem.Setting, field_position, (chem.settings, rows[i])))


def answers_for(family: Family, hidden: Floats, given: Floats, readings: Floats) -> Floats:
    """The answers that would score 1 if these were the hidden values, after all of `readings`."""
    answers = np.empty((len(hidden), len(family.answers)))
    kernel(family, _solve)(*map(np.ascontiguousarray, (hidden, given, readings)), answers)
    return answers


def _solve(chem: Chemistry, hidden: Any, given: Any, readings: Any, answers: Any) -> None:
    for i in range(len(answers)):
        store(answers[i], solution(chem, load(chem.Hidden, hidden[i]), load(chem.Given, given[i]), readings[i]))


def answers_with(family: Family, hidden: Floats, given: Floats, proposed: Floats) -> Floats:
    """The right answers that keep the follow-ups of these `proposed` ones, whatever design credit those earn."""
    answers = np.array(proposed, float, order="C")
    kernel(family, _solve_at)(np.ascontiguousarray(hidden), np.ascontiguousarray(given), answers)
    return answers


def _solve_at(chem: Chemistry, hidden: Any, given: Any, answers: Any) -> None:
    for i in range(len(answers)):
        follow_up = follow_up_of(chem, load(chem.Answer, answers[i]))
        store(answers[i], chem.right_answer(chem, load(chem.Hidden, hidden[i]), load(chem.Given, given[i]), follow_up))
