"""The rules of an episode: draw a task, take a reading, grade an answer.

Readings and grades are worked out for a list of slots in three loops: gather their state into lanes, do the
chemistry, and write the results back. The middle loop touches nothing else, so it vectorises.

An observation is the share of the budget left, the position of each given value, and then for each reading a 1,
the positions of its settings and of its result, and the family's notes. Readings not yet taken are zeros.
"""

import math
from typing import Any

import numpy as np

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import Key, derive, normal, uniform
from chemlab_gym.engine.jit.intrinsics import build, lanes, load, store
from chemlab_gym.engine.ledger import OBSERVATION_LIMIT, Ledger
from chemlab_gym.engine.reward import bells, graded
from chemlab_gym.engine.scales import LOG, NOISE, Scales, drawn_position, position_of, value_at
from chemlab_gym.scoring import clip


def begin(chem: Chemistry, ledger: Ledger, i: int) -> None:
    slot = ledger.slots[i]
    index, keys = slot.next_index, slot.keys
    given = build(chem.Given, _given, (chem.given, derive(keys[0], index), slot.next_noise, ledger.pins))
    draws = build(chem.Draws, _drawn_value, (chem.draws, derive(keys[1], index)))
    hidden = load(chem.Hidden, chem.to_hidden(draws, given))
    store(slot.given, given)
    for field in range(len(hidden)):
        pin = ledger.pins[len(given) + field]
        slot.hidden[field] = hidden[field] if math.isnan(pin) else pin
    slot.noise_key = derive(derive(keys[2], index), slot.replicate)
    slot.next_index = index + np.uint64(1)
    slot.tolerance = slot.next_tolerance
    slot.taken = slot.over = 0
    for entry in range(ledger.observations.shape[1]):
        store(ledger.observations, (0.0,), i, entry)
    store(ledger.observations, (1.0,), i)
    store(ledger.observations, build(chem.Given, _observed, (chem.given, given)), i, 1)


def measure(chem: Chemistry, ledger: Ledger, slots: Any, count: int, settings: Any, positions: Any) -> None:
    """Take a reading in each of the first `count` listed slots, whose settings and their positions are in lanes."""
    hiddens, givens, luck = lanes(chem.hidden), lanes(chem.given), lanes((0, 0))
    for lane in range(count):
        slot = ledger.slots[slots[lane]]
        store(hiddens, load(chem.Hidden, slot.hidden), lane)
        store(givens, load(chem.Given, slot.given), lane)
        store(luck, noise_draws(derive(slot.noise_key, slot.taken)), lane)

    readings, entries = lanes((0,)), lanes(chem.noted)
    for lane in range(count):
        given, setting = load(chem.Given, givens, lane), load(chem.Setting, settings, lane)
        reading = _noisy(chem, load(chem.Hidden, hiddens, lane), given, setting, luck[lane, 0], luck[lane, 1])
        noted = ((reading - chem.reading.middle) * chem.reading.per_reach,) + chem.notes(given, setting, reading)  # noqa: RUF005
        readings[lane, 0] = reading
        store(entries, build(chem.Noted, _bounded, (load(chem.Noted, noted),)), lane)

    budget, width = ledger.readings.shape[1], len(chem.settings)
    for lane in range(count):
        i, noted = slots[lane], load(chem.Noted, entries, lane)
        slot = ledger.slots[i]
        store(ledger.readings, (_finite(readings[lane, 0]),), i, slot.taken, width)
        store(ledger.readings, load(chem.Setting, settings, lane), i, slot.taken)
        entry = 1 + len(chem.given) + slot.taken * (1 + width + len(noted))
        slot.taken += 1
        store(ledger.observations, ((budget - slot.taken) * (1 / budget),), i)
        store(ledger.observations, (1.0,), i, entry)
        store(ledger.observations, load(chem.Setting, positions, lane), i, entry + 1)
        store(ledger.observations, noted, i, entry + 1 + width)


def submit(chem: Chemistry, ledger: Ledger, slots: Any, count: int, answers: Any) -> None:
    """Grade each of the first `count` listed slots, whose answers are in lanes."""
    hiddens, givens, parts = lanes(chem.hidden), lanes(chem.given), lanes(chem.weights)
    for lane in range(count):
        slot = ledger.slots[slots[lane]]
        store(hiddens, load(chem.Hidden, slot.hidden), lane)
        store(givens, load(chem.Given, slot.given), lane)
        parts[lane, 0] = slot.tolerance

    for lane in range(count):
        hidden, given = load(chem.Hidden, hiddens, lane), load(chem.Given, givens, lane)
        store(parts, bells(chem, load(chem.Answer, answers, lane), hidden, given, parts[lane, 0]), lane)

    for lane in range(count):
        slot, answer = ledger.slots[slots[lane]], load(chem.Answer, answers, lane)
        hidden, given = load(chem.Hidden, slot.hidden), load(chem.Given, slot.given)
        leverage = chem.leverage_credit(chem, answer, hidden, given, ledger.readings[slots[lane], : slot.taken])
        store(slot.grade, graded(chem, parts[lane, 0], parts[lane, 1] * leverage, parts[lane, 2]))
        store(slot.answer, answer)
        slot.over = 1


def simulate(chem: Chemistry, hidden: Any, given: Any, setting: Any, key: Key) -> float:
    gaussian, flat = noise_draws(key)
    return _finite(_noisy(chem, hidden, given, setting, gaussian, flat))


def noise_draws(key: Key) -> tuple[float, float]:
    return normal(key), uniform(derive(key, 1))


def _noisy(chem: Chemistry, hidden: Any, given: Any, setting: Any, gaussian: float, flat: float) -> float:
    mean = chem.model(hidden, given, setting)
    reading: float = chem.sample(mean, chem.noise_sd(hidden, given, setting, mean), gaussian, flat)
    return reading


def _finite(reading: float) -> float:
    if not math.isfinite(reading):
        raise FloatingPointError("the family's model or noise gave a reading that is not finite")
    return reading


def _drawn_value(field: int, scales: Scales, key: Key) -> float:
    return value_at(scales[field], drawn_position(field, scales, key))


def _given(field: int, scales: Scales, key: Key, noise: float, pins: Any) -> float:
    """Rounded to four figures, so that a prompt can state it exactly, yet spells out no key."""
    scale = scales[field]
    value = scale.middle * noise if scale.axis == NOISE else _drawn_value(field, scales, key)
    decimal = scale.decimal
    while scale.axis == LOG and value < 1e3 * decimal:
        decimal /= 10
    # Only whole powers of ten are exact.
    places, tens = np.rint(1 / decimal), np.rint(decimal)
    value = np.rint(value * places) / places if decimal < 0.5 else np.rint(value / tens) * tens
    return value if math.isnan(pins[field]) else float(pins[field])


def _observed(field: int, scales: Scales, given: Any) -> float:
    position = position_of(scales[field], given[field])
    return 0.0 if math.isnan(position) else clip(position, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)


def _bounded(field: int, values: Any) -> float:
    return clip(values[field], -OBSERVATION_LIMIT, OBSERVATION_LIMIT)
