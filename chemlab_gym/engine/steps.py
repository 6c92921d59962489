"""The kernels that advance a batch: by Box actions, or by values in laboratory units."""

import math
from typing import Any

import numpy as np

from chemlab_gym.engine.bench import (
    ALLOWED,
    NOT_NOW,
    SLACK,
    TOO_DEAR,
    positions_on,
    refusal,
    replayed,
    setting_at,
    wasted,
    within_limits,
)
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import BLOCK, LANES, build, copy_rows, lanes, load, slot_list, store
from chemlab_gym.engine.ledger import HOLD, NO_AUTORESET, SAME_STEP, Ledger, Outcome
from chemlab_gym.engine.reward import solution
from chemlab_gym.engine.rules import begin, kept_answer, perform, submit
from chemlab_gym.engine.scales import Scales, field_position, value_at
from chemlab_gym.scoring import clip

SUBMIT_ABOVE = 0.9  # as high as a policy that is squashed by tanh can still reach
REFUSED = -1
_LARGEST = 1e100  # answers are scored as if no larger than this, nor nearer 0 than its inverse, so nothing overflows


def step(chem: Chemistry, ledger: Ledger, actions: Any, outcome: Outcome, mode: int, start: int, stop: int) -> int:
    """Apply flat Box actions to the slots from `start` to `stop`. Gives how many episodes ended.

    A call over all slots, or over none, first checks them all, and gives REFUSED with nothing changed.
    """
    if stop - start in (0, len(ledger.slots)) and _refused(ledger, actions, mode):
        return REFUSED
    ended = 0
    for first in range(start, stop, BLOCK):
        ended += _step_block(chem, ledger, actions, outcome, mode, first, min(first + BLOCK, stop))
    # Only the rewards are read unless some episode has ended, which one thread cannot know of another's slots.
    rows = 6 + chem.named + len(chem.errors) if ended or stop - start < len(ledger.slots) else 1
    for row in range(rows):
        for i in range(start, stop):
            store(outcome.grades, (0.0,), row, i)
    for i in range(start, stop if ended else start):
        if outcome.terminated[i]:
            for row in range(6 + chem.named + len(chem.errors)):
                store(outcome.grades, (ledger.slots[i].grade[row],), row, i)
    return ended


def _step_block(
    chem: Chemistry, ledger: Ledger, actions: Any, outcome: Outcome, mode: int, first: int, stop: int
) -> int:
    measuring, submitting, restarting = slot_list(), slot_list(), slot_list()
    readings = answered = restarts = 0
    for number in range(first, stop):
        i: Any = np.uint32(number)  # as in the lists
        slot = ledger.slots[i]
        submits = not slot.over and (actions[_start_of(chem, i)] > SUBMIT_ABOVE or _is_spent(chem, ledger, i))
        performs = not (slot.over or submits)
        if performs and chem.may_refuse:  # a refused action wastes its cost or, lacking that, submits
            setting = setting_at(chem, load(chem.Bench, slot.bench), _positions(chem, ledger, actions, i))
            performs = _refusal(chem, ledger, i, setting) == ALLOWED
            submits = not (performs or _waste(chem, ledger, i, setting))
        outcome.terminated[i] = submits
        measuring[readings] = submitting[answered] = restarting[restarts] = i  # it stays only where it is counted
        readings += performs
        answered += submits
        restarts += (slot.over and mode != HOLD) or (submits and mode == SAME_STEP)

    for done in range(0, readings, LANES):
        _perform_boxed(chem, ledger, actions, measuring[done:], min(LANES, readings - done))
    for done in range(0, answered, LANES):
        _submit_boxed(chem, ledger, actions, submitting[done:], min(LANES, answered - done))
    for i in restarting[:restarts]:
        if mode == SAME_STEP:
            copy_rows(ledger.observations[i], outcome.final_observations[i])
        begin(chem, ledger, i)
    copy_rows(ledger.observations[first:stop], outcome.observations[first:stop])
    return answered


def _perform_boxed(chem: Chemistry, ledger: Ledger, actions: Any, slots: Any, count: int) -> None:
    positions, settings = lanes(chem.settings), lanes(chem.settings)
    for lane in range(count):
        store(positions, _positions(chem, ledger, actions, slots[lane]), lane)
    for lane in range(count):
        bench = load(chem.Bench, ledger.slots[slots[lane]].bench)
        store(settings, setting_at(chem, bench, load(chem.Setting, positions, lane)), lane)
    perform(chem, ledger, slots, count, settings, positions)


def _submit_boxed(chem: Chemistry, ledger: Ledger, actions: Any, slots: Any, count: int) -> None:
    answers = lanes(chem.answers)
    for lane in range(count):
        store(answers, load(chem.Answer, actions, _start_of(chem, slots[lane]) + 1 + len(chem.settings)), lane)
    for lane in range(count):
        store(answers, build(chem.Answer, _in_the_box, (chem.answers, load(chem.Answer, answers, lane))), lane)
    submit(chem, ledger, slots, count, answers)


def _start_of(chem: Chemistry, i: int) -> int:
    return i * (1 + len(chem.settings) + len(chem.answers))


def _positions(chem: Chemistry, ledger: Ledger, actions: Any, i: int) -> Any:
    bench = load(chem.Bench, ledger.slots[i].bench)
    return positions_on(chem, bench, load(chem.Setting, actions, _start_of(chem, i) + 1))


def _refused(ledger: Ledger, actions: Any, mode: int) -> bool:
    refused = False
    for entry in range(len(actions)):
        refused |= actions[entry] - actions[entry] != 0  # not finite
    if mode == NO_AUTORESET:
        for i in range(len(ledger.slots)):
            refused |= ledger.slots[i].over != 0
    return refused


def _in_the_box(field: int, scales: Scales, action: Any) -> float:
    return value_at(scales[field], clip(action[field], -1.0, 1.0))


def _is_spent(chem: Chemistry, ledger: Ledger, i: int) -> bool:
    slot = ledger.slots[i]
    return bool(slot.taken == ledger.readings.shape[1] or (chem.may_refuse and slot.left + SLACK < chem.least_cost))


def _refusal(chem: Chemistry, ledger: Ledger, i: int, setting: Any) -> int:
    slot = ledger.slots[i]
    if _is_spent(chem, ledger, i):
        return TOO_DEAR
    return refusal(chem, load(chem.Given, slot.given), load(chem.Bench, slot.bench), setting, slot.left)


def _waste(chem: Chemistry, ledger: Ledger, i: int, setting: Any) -> bool:
    slot = ledger.slots[i]
    cost = wasted(chem, load(chem.Given, slot.given), load(chem.Bench, slot.bench), setting, slot.left)
    slot.left -= cost
    store(ledger.observations, (slot.left * (1 / slot.budget),), i)
    return cost > 0


def restart(chem: Chemistry, ledger: Ledger, start: int, stop: int) -> None:
    for i in range(start, stop):
        begin(chem, ledger, i)


def perform_at(
    chem: Chemistry, ledger: Ledger, values: Any, start: int, stride: int, in_box: bool, refusals: Any
) -> None:
    """Perform each row of settings that is allowed, within the limits as they stand, and note why any other is not.

    With a `stride` of 1 there is a row for each slot from `start`; with 0 that slot takes them one after another.
    They are values, or `in_box` the positions that a Box action has.
    """
    slots, settings, positions = slot_list(), lanes(chem.settings), lanes(chem.settings)
    count = 0
    for row in range(len(values)):
        i = start + stride * row
        refusals[row] = NOT_NOW
        if not math.isnan(values[row, 0]):
            bench, setting = load(chem.Bench, ledger.slots[i].bench), load(chem.Setting, values, row)
            if in_box:
                setting = setting_at(chem, bench, positions_on(chem, bench, setting))
            setting = within_limits(chem, bench, setting)
            slots[count], refusals[row] = i, _refusal(chem, ledger, i, setting)
            store(settings, setting, count)
            store(positions, build(chem.Setting, field_position, (chem.settings, setting)), count)
            count += refusals[row] == ALLOWED
        if count == LANES or not stride or row == len(values) - 1:
            perform(chem, ledger, slots, count, settings, positions)
            count = 0


def perform_one(chem: Chemistry, ledger: Ledger, i: int, setting: Any) -> tuple[int, Any]:
    """`perform_at` in tuples, which cost less to pass than arrays. Gives the refusal, and the last row."""
    values, refusals = lanes(chem.settings), slot_list()
    store(values, setting, 0)
    refusals[0] = NOT_NOW
    if not ledger.slots[i].over:
        perform_at(chem, ledger, values[:1], i, 0, False, refusals)
    row = ledger.readings[i, max(ledger.slots[i].taken - 1, 0)]
    return refusals[0], load(chem.Setting, row)[:] + load(chem.Results, row, len(chem.settings))[:]


def cost_of(chem: Chemistry, given: Any, setting: Any) -> Any:
    return chem.cost(load(chem.Given, given), load(chem.Setting, setting))


def catch_up(chem: Chemistry, ledger: Ledger, i: int) -> None:
    """Bring a slot's bench and budget to where its rows have left them."""
    slot = ledger.slots[i]
    given, rows = load(chem.Given, slot.given), ledger.readings[i, : slot.taken]
    store(slot.bench, replayed(chem, load(chem.Hidden, slot.hidden), given, rows))
    slot.left, slot.right[0] = slot.budget, math.nan
    for row in range(len(rows)):
        slot.left -= chem.cost(given, load(chem.Setting, rows, row))


def submit_as(chem: Chemistry, ledger: Ledger, values: Any, start: int) -> None:
    """Grade a checked answer in each slot from `start`."""
    slots, answers = slot_list(), lanes(chem.answers)
    for first in range(0, len(values), LANES):
        count = min(LANES, len(values) - first)
        for lane in range(count):
            slots[lane] = start + first + lane
            store(answers, build(chem.Answer, tamed, (values[first + lane],)), lane)
        submit(chem, ledger, slots, count, answers)
    for row in range(len(values)):
        store(ledger.slots[start + row].answer, load(chem.Answer, values, row))


def tamed(field: int, answer: Any) -> float:
    value: float = answer[field]
    if value > 0:
        return clip(value, 1 / _LARGEST, _LARGEST)
    return clip(value, -_LARGEST, 0.0)


def revealed(chem: Chemistry, ledger: Ledger, i: int) -> tuple[Any, Any, Any, Any]:
    """A slot's answer, the right one, its hidden values and what is given, as plain tuples."""
    slot, right = ledger.slots[i], lanes(chem.answers)
    solve(chem, ledger, right[:1], i)
    answer, hidden, given = load(chem.Answer, slot.answer), load(chem.Hidden, slot.hidden), load(chem.Given, slot.given)
    return answer[:], load(chem.Answer, right)[:], hidden[:], given[:]


def solve(chem: Chemistry, ledger: Ledger, answers: Any, start: int) -> None:
    """Write the answer that scores 1 for each slot from `start`."""
    for row in range(len(answers)):
        slot = ledger.slots[start + row]
        hidden, given = load(chem.Hidden, slot.hidden), load(chem.Given, slot.given)
        if chem.compares_answers and not chem.weights[1]:  # with no design credit, the readings do not bear on it
            store(answers, kept_answer(chem, slot), row)
        else:
            store(answers, solution(chem, hidden, given, ledger.readings[start + row, : slot.taken]), row)
