"""The kernels that advance a batch: by Box actions, or by values in laboratory units."""

from typing import Any

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import LANES, build, copy_rows, lanes, load, slot_list, store
from chemlab_gym.engine.ledger import HOLD, NO_AUTORESET, SAME_STEP, Ledger, Outcome
from chemlab_gym.engine.reward import solution
from chemlab_gym.engine.rules import begin, measure, submit
from chemlab_gym.engine.scales import Scales, field_at, field_position, position_of, value_at
from chemlab_gym.scoring import clip

SUBMIT_ABOVE = 0.9  # so high that an untrained policy seldom submits by chance, and a squashed one still can
REFUSED = -1
_LARGEST = 1e100  # answers are scored as if no larger than this, nor nearer 0 than its inverse, so nothing overflows


def step(chem: Chemistry, ledger: Ledger, actions: Any, outcome: Outcome, mode: int, start: int, stop: int) -> int:
    """Apply flat Box actions to the slots from `start` to `stop`. Gives how many episodes ended.

    A call over all slots, or over none, first checks them all, and gives REFUSED with nothing changed.
    """
    if stop - start in (0, len(ledger.slots)) and _refused(ledger, actions, mode):
        return REFUSED
    ended = 0
    for first in range(start, stop, LANES):
        ended += _step_block(chem, ledger, actions, outcome, mode, first, min(first + LANES, stop))
    return ended


def _step_block(
    chem: Chemistry, ledger: Ledger, actions: Any, outcome: Outcome, mode: int, first: int, stop: int
) -> int:
    measuring, submitting, restarting = slot_list(), slot_list(), slot_list()
    positions, settings, answers = lanes(chem.settings), lanes(chem.settings), lanes(chem.answers)
    readings = answered = restarts = 0
    for i in range(first, stop):
        slot, at = ledger.slots[i], i * (1 + len(chem.settings) + len(chem.answers))
        submits = not slot.over and (actions[at] > SUBMIT_ABOVE or slot.taken == ledger.readings.shape[1])
        outcome.terminated[i] = submits
        if submits:
            store(answers, load(chem.Answer, actions, at + 1 + len(chem.settings)), answered)
            submitting[answered] = i
            answered += 1
        elif not slot.over:
            store(
                positions,
                build(chem.Setting, _open_position, (chem.settings, load(chem.Setting, actions, at + 1), ledger, i)),
                readings,
            )
            measuring[readings] = i
            readings += 1
        if (slot.over and mode != HOLD) or (submits and mode == SAME_STEP):
            restarting[restarts] = i
            restarts += 1

    for lane in range(readings):
        store(settings, build(chem.Setting, field_at, (chem.settings, load(chem.Setting, positions, lane))), lane)
    for field in range(len(chem.settings)):
        if chem.settings[field].irreversible:  # rounding must not take it back
            for lane in range(readings):
                settings[lane, field] = max(settings[lane, field], _last(field, chem.settings, ledger, measuring[lane]))
    measure(chem, ledger, measuring, readings, settings, positions)

    for lane in range(answered):
        store(answers, build(chem.Answer, _in_the_box, (chem.answers, load(chem.Answer, answers, lane))), lane)
    submit(chem, ledger, submitting, answered, answers)
    for part in range(4):
        for i in range(first, stop):
            store(outcome.grades, (0.0,), part, i)
        for lane in range(answered):
            store(outcome.grades, (ledger.slots[submitting[lane]].grade[part],), part, submitting[lane])
    observations = ledger.observations[first:stop]
    if answered and mode == SAME_STEP:
        copy_rows(observations, outcome.final_observations[first:stop])

    for lane in range(restarts):
        begin(chem, ledger, restarting[lane])
    copy_rows(observations, outcome.observations[first:stop])
    return answered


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


def _open_position(field: int, scales: Scales, action: Any, ledger: Ledger, i: int) -> float:
    """The Box spans the limits as they stand, so for an irreversible setting -1 means no change."""
    position = clip(action[field], -1.0, 1.0)
    if scales[field].irreversible:
        last = position_of(scales[field], _last(field, scales, ledger, i))
        return last + (1 - last) * (position + 1) / 2
    return position


def _last(field: int, scales: Scales, ledger: Ledger, i: int) -> float:
    taken = ledger.slots[i].taken
    last: float = ledger.readings[i, taken - 1, field] if taken else scales[field].low
    return last


def restart(chem: Chemistry, ledger: Ledger, start: int, stop: int) -> None:
    for i in range(start, stop):
        begin(chem, ledger, i)


def measure_at(chem: Chemistry, ledger: Ledger, values: Any, start: int) -> None:
    """Take a checked setting in each slot from `start`."""
    slots, settings, positions = slot_list(), lanes(chem.settings), lanes(chem.settings)
    for first in range(0, len(values), LANES):
        count = min(LANES, len(values) - first)
        for lane in range(count):
            slots[lane], setting = start + first + lane, load(chem.Setting, values, first + lane)
            store(settings, setting, lane)
            store(positions, build(chem.Setting, field_position, (chem.settings, setting)), lane)
        measure(chem, ledger, slots, count, settings, positions)


def follow(chem: Chemistry, ledger: Ledger, values: Any, slot: int) -> None:
    """Take checked settings, one after another, in one slot."""
    for row in range(len(values)):
        measure_at(chem, ledger, values[row : row + 1], slot)


def submit_as(chem: Chemistry, ledger: Ledger, values: Any, start: int) -> None:
    """Grade a checked answer in each slot from `start`."""
    slots, answers = slot_list(), lanes(chem.answers)
    for first in range(0, len(values), LANES):
        count = min(LANES, len(values) - first)
        for lane in range(count):
            slots[lane] = start + first + lane
            store(answers, build(chem.Answer, _tamed, (values[first + lane],)), lane)
        submit(chem, ledger, slots, count, answers)
    for row in range(len(values)):
        store(ledger.slots[start + row].answer, load(chem.Answer, values, row))


def _tamed(field: int, answer: Any) -> float:
    value: float = answer[field]
    if value > 0:
        return clip(value, 1 / _LARGEST, _LARGEST)
    return clip(value, -_LARGEST, 0.0)


def solve(chem: Chemistry, ledger: Ledger, answers: Any, start: int) -> None:
    """Write the answer that scores 1 for each slot from `start`."""
    for row in range(len(answers)):
        slot = ledger.slots[start + row]
        readings = ledger.readings[start + row, : slot.taken]
        store(
            answers[row],
            solution(chem, load(chem.Hidden, slot.hidden), load(chem.Given, slot.given), readings),
        )
