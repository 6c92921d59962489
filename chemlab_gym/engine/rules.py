"""The rules of an episode: begin it, perform an operation, grade an answer.

Operations and grades are worked out for a list of slots in three loops: gather their state into lanes, do the
chemistry, and write the results back. The middle loop touches nothing else, so it vectorises.

An observation is the share of the budget left, the position of each given value and of each visible field of the bench,
and then for each operation a 1, the positions of its settings and of its results, and the family's notes. Operations
not yet performed are zeros.
"""

import math
from typing import Any

import numpy as np

from chemlab_gym.engine.compiled import Chemistry, interleaved
from chemlab_gym.engine.draws import Key, derive, normal, uniform
from chemlab_gym.engine.jit.intrinsics import build, lanes, load, store
from chemlab_gym.engine.ledger import OBSERVATION_LIMIT, Ledger
from chemlab_gym.engine.reward import a_number, graded, right_answer, shaped
from chemlab_gym.engine.scales import Scales, position_of
from chemlab_gym.engine.tasks import draw_task
from chemlab_gym.scoring import clip


def begin(chem: Chemistry, ledger: Ledger, i: int) -> None:
    slot = ledger.slots[i]
    index, keys = slot.next_index, slot.keys
    given_key, hidden_key = derive(keys[0], index), derive(keys[1], index)
    given, hidden = draw_task(chem, given_key, hidden_key, slot.next_noise, ledger.pins, slot.is_train)
    bench = chem.start(hidden, given)
    store(slot.given, given)
    store(slot.hidden, hidden)
    slot.noise_key = derive(derive(keys[2], index), slot.replicate)
    slot.next_index = index + np.uint64(1)
    slot.tolerance, slot.left = slot.next_tolerance, slot.budget
    slot.taken = slot.over = 0
    slot.right[0] = math.nan
    for entry in range(ledger.observations.shape[1]):
        store(ledger.observations, (0.0,), i, entry)
    store(ledger.observations, (1.0,), i)
    store(ledger.observations, build(chem.Given, _observed, (chem.given, given)), i, 1)
    _keep(chem, ledger, i, bench)


def _keep(chem: Chemistry, ledger: Ledger, i: int, bench: Any) -> None:
    state = ledger.slots[i].bench
    store(state, bench)
    for place in range(len(chem.shown)):
        position = _observed(chem.shown[place], chem.bench + chem.given, state)  # a tuple to index must not be empty
        store(ledger.observations, (position,), i, 1 + len(chem.given) + place)


def perform(chem: Chemistry, ledger: Ledger, slots: Any, count: int, settings: Any, positions: Any) -> None:
    """An allowed operation in each of the first `count` listed slots, whose settings and positions are in lanes."""
    hiddens, givens, benches = lanes(chem.hidden), lanes(chem.given), lanes(chem.bench)
    results, flats = lanes(chem.results), lanes(chem.results)
    for lane in range(count):
        slot = ledger.slots[slots[lane]]
        store(hiddens, load(chem.Hidden, slot.hidden), lane)
        store(givens, load(chem.Given, slot.given), lane)
        store(benches, load(chem.Bench, slot.bench), lane)
        for channel in range(chem.width):
            results[lane, channel], flats[lane, channel] = noise_draws(derive(slot.noise_key, slot.taken), channel)

    means, observed, notes = lanes(chem.results), lanes(chem.results), lanes(chem.noted)
    _act(chem, hiddens, givens, benches, settings, means, count)
    for channel in range(chem.width):
        for lane in range(count):
            hidden, given = load(chem.Hidden, hiddens, lane), load(chem.Given, givens, lane)
            setting, result, position = load(chem.Setting, settings, lane), 0.0, 0.0
            if channel < chem.channels(setting):
                scale, gaussian = chem.readings[chem.operation(setting)], results[lane, channel]
                result = noisy(chem, hidden, given, setting, means[lane, channel], gaussian, flats[lane, channel])
                position = clip((result - scale.middle) * scale.per_reach, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)
            results[lane, channel], observed[lane, channel] = result, position
    for lane in range(count):
        noted = chem.notes(load(chem.Given, givens, lane), load(chem.Setting, settings, lane), results[lane, 0])
        store(notes, build(chem.Noted, _bounded, (load(chem.Noted, noted),)), lane)

    width, per_budget = len(chem.settings), 1 / ledger.slots[slots[0]].budget if count else 0.0
    for lane in range(count):
        i, setting = slots[lane], load(chem.Setting, settings, lane)
        slot = ledger.slots[i]
        for channel in range(chem.width):
            store(ledger.readings, (finite(results[lane, channel]),), i, slot.taken, width + channel)
        store(ledger.readings, setting, i, slot.taken)
        entry = 1 + len(chem.given) + len(chem.shown) + slot.taken * (1 + width + chem.width + len(chem.noted))
        slot.taken += 1
        slot.left -= chem.cost(load(chem.Given, slot.given), setting)
        _keep(chem, ledger, i, load(chem.Bench, benches, lane))
        store(ledger.observations, (slot.left * per_budget,), i)
        store(ledger.observations, (1.0,), i, entry)
        store(ledger.observations, load(chem.Setting, positions, lane), i, entry + 1)
        store(ledger.observations, load(chem.Results, observed, lane), i, entry + 1 + width)
        store(ledger.observations, load(chem.Noted, notes, lane), i, entry + 1 + width + chem.width)


@interleaved
def _act(chem: Chemistry, hiddens: Any, givens: Any, benches: Any, settings: Any, means: Any, count: int) -> None:
    for lane in range(count):
        hidden, given = load(chem.Hidden, hiddens, lane), load(chem.Given, givens, lane)
        setting = load(chem.Setting, settings, lane)
        bench = chem.act(hidden, given, load(chem.Bench, benches, lane), setting)
        store(benches, bench, lane)
        store(means, chem.means(hidden, given, bench, setting), lane)


def submit(chem: Chemistry, ledger: Ledger, slots: Any, count: int, answers: Any) -> None:
    """Grade each of the first `count` listed slots, whose answers are in lanes."""
    hiddens, givens, rights, tolerances = lanes(chem.hidden), lanes(chem.given), lanes(chem.answers), lanes((0.0,))
    for lane in range(count):
        slot = ledger.slots[slots[lane]]
        store(hiddens, load(chem.Hidden, slot.hidden), lane)
        store(givens, load(chem.Given, slot.given), lane)
        if chem.compares_answers:
            store(rights, kept_answer(chem, slot), lane)
        tolerances[lane, 0] = slot.tolerance

    marks, shaped_marks, errors = lanes(chem.marks), lanes(chem.marks), lanes(chem.errors)
    for lane in range(count):
        hidden, given = load(chem.Hidden, hiddens, lane), load(chem.Given, givens, lane)
        answer, right = load(chem.Answer, answers, lane), load(chem.Answer, rights, lane)
        verdict = chem.verdict(answer, hidden, given, right, 1 / tolerances[lane, 0])
        store(marks, verdict[0], lane)
        store(shaped_marks, verdict[1], lane)
        store(errors, verdict[2], lane)

    leverages, smooths = lanes((0.0,)), lanes((0.0,))
    for lane in range(count):
        slot, answer = ledger.slots[slots[lane]], load(chem.Answer, answers, lane)
        hidden, given = load(chem.Hidden, slot.hidden), load(chem.Given, slot.given)
        leverages[lane, 0] = chem.leverage_credit(
            chem, answer, hidden, given, ledger.readings[slots[lane], : slot.taken]
        )
    for lane in range(count):
        smooths[lane, 0] = shaped(chem, shaped_marks[lane], leverages[lane, 0])

    for lane in range(count):
        slot, smooth = ledger.slots[slots[lane]], smooths[lane, 0]
        score, accuracy, design, consistency = graded(chem, marks[lane], leverages[lane, 0])
        store(slot.grade, (smooth if slot.is_shaped else score, accuracy, design, consistency))
        for part in range(chem.named):
            store(slot.grade, (marks[lane, part],), 4 + part)
        store(slot.grade, (score, a_number(smooth)), 4 + chem.named)
        for error in range(len(chem.errors)):
            store(slot.grade, (errors[lane, error],), 6 + chem.named + error)
        store(slot.answer, load(chem.Answer, answers, lane))
        slot.over = 1


def kept_answer(chem: Chemistry, slot: Any) -> Any:
    """The right answer of a family that compares answers, found on first use."""
    if math.isnan(slot.right[0]):
        hidden, given = load(chem.Hidden, slot.hidden), load(chem.Given, slot.given)
        store(slot.right, right_answer(chem, hidden, given))
    return load(chem.Answer, slot.right)


def noise_draws(key: Key, channel: int) -> tuple[float, float]:
    own = derive(key, channel + 1) if channel else key
    return normal(own), uniform(derive(own, 1))


def noisy(chem: Chemistry, hidden: Any, given: Any, setting: Any, mean: float, gaussian: float, flat: float) -> float:
    reading: float = chem.sample(setting, mean, chem.noise_sd(hidden, given, setting, mean), gaussian, flat)
    return reading


def finite(reading: float) -> float:
    if not math.isfinite(reading):
        raise FloatingPointError("the family's model or noise gave a reading that is not finite")
    return reading


def _observed(field: int, scales: Scales, given: Any) -> float:
    position = position_of(scales[field], given[field])
    return 0.0 if math.isnan(position) else clip(position, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)


def _bounded(field: int, values: Any) -> float:
    return clip(values[field], -OBSERVATION_LIMIT, OBSERVATION_LIMIT)
