"""Keeps what is still drawn fair, whatever is pinned: it suits the pins, and meets the family's condition."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.tasks import (
    ABSENT,
    HIGH,
    LOW,
    PATIENCE,
    PIN,
    WAIVED,
    draws_needed,
    keep_admitted,
    no_pins,
    sample_tasks,
    sections,
)
from chemlab_gym.errors import ChemLabError
from chemlab_gym.options import Options

_PROBES, _RAREST = 20, 1000  # so many tasks must turn up in so many draws each, or an episode might fail to begin
_SAMPLE, _NEAREST = 4000, 20  # of so many tasks, so many count as near the pins


def made_fair(family: Family, options: Options, pins: Floats, ranged: list[str]) -> Floats:
    """The table, with what the search needs to know. `ranged` names the hidden values and draws that have a range."""
    of_given, of_hidden, _ = sections(family, pins)
    if not (family.prior or family.admits):
        return pins
    if not ranged and _is_all_given(family, of_given) and not _still_drawn(family, of_hidden).any():
        pins[-1, WAIVED] = 1
        return pins
    noise = options.noise * (family.challenge_noise if options.split == "challenge" else 1)
    return _settled(family, float(noise), pins.tobytes(), len(pins), options.split == "train", tuple(ranged)).copy()


@lru_cache(256)
def _settled(family: Family, noise: float, table: bytes, rows: int, is_train: bool, ranged: tuple[str, ...]) -> Floats:
    pins = np.frombuffer(table).reshape(rows, -1).copy()
    of_hidden = sections(family, pins)[1]
    is_pinned = ~np.isnan(of_hidden[:, PIN])
    if (ranged or family.admits) and not _is_reachable(family, noise, pins, is_train):
        # A teacher's problem need not be admitted, so long as it is the pins alone that decide so.
        pins[-1, WAIVED] = is_pinned.any() and not _bear_on_the_condition(family, _still_drawn(family, of_hidden))
        if not (pins[-1, WAIVED] and _is_reachable(family, noise, pins, is_train)):
            raise _too_few(family, ranged, bool(is_pinned.any()))
    if is_pinned.any():
        pins[-1, PATIENCE] = _RAREST
    if derived := _to_be_suited(family, of_hidden):
        drawn = _sample(family, noise, pins, is_train)[1][:, derived]
        of_hidden[derived, LOW], of_hidden[derived, HIGH] = _surroundings(of_hidden[derived, PIN], drawn)
        of_hidden[[column for column in derived if column in family.hidden.conditions], ABSENT] = 0
    return pins


def _to_be_suited(family: Family, of_hidden: Floats) -> list[int]:
    """The pinned columns that follow from draws. Nothing suits a whole problem that lies outside the prior."""
    pins = dict(zip(family.hidden, of_hidden[:, PIN].tolist(), strict=True))
    is_outside = any(pins[name] < field.low or pins[name] > field.high for name, field in family.hidden.items())
    if is_outside and not _still_drawn(family, of_hidden).any():
        return []
    return [column for column, (name, pin) in enumerate(pins.items()) if not (math.isnan(pin) or name in family.draws)]


def _is_all_given(family: Family, of_given: Floats) -> bool:
    rows = zip(family.given.values(), np.isnan(of_given[:, [PIN, LOW]]).tolist(), strict=True)
    return all(not no_pin or (no_range and field.low == field.high) for field, (no_pin, no_range) in rows)


def _still_drawn(family: Family, of_hidden: Floats) -> NDArray[np.bool_]:
    """The hidden columns without a pin, but for constants that a pinned structure lacks."""
    is_drawn: NDArray[np.bool_] = np.isnan(of_hidden[:, PIN])
    for column, (owner, options) in family.hidden.conditions.items():
        is_drawn[column] &= is_drawn[owner] or of_hidden[owner, PIN] in options
    return is_drawn


def _is_reachable(family: Family, noise: float, pins: Floats, is_train: bool) -> bool:
    most = _PROBES * _RAREST
    return bool(kernel(family, draws_needed)(noise, pins, is_train, _PROBES, most) < most)


def _sample(family: Family, noise: float, pins: Floats, is_train: bool) -> tuple[Floats, Floats]:
    given, hidden = np.empty((_SAMPLE, len(family.given))), np.empty((_SAMPLE, len(family.hidden)))
    kernel(family, sample_tasks)(noise, pins, is_train, given, hidden)
    return given, hidden


def _bear_on_the_condition(family: Family, columns: NDArray[np.bool_]) -> bool:
    """Whether the family's verdict on a draw ever changes when these columns come from another draw."""
    if any(columns[first] for first, _ in subsets(family.hidden)):
        return True  # none of its members may be drawn twice
    unconditional = no_pins(family)
    unconditional[-1, WAIVED] = 1
    given, hidden = _sample(family, 1.0, unconditional, True)
    before, after = np.ones((2, _SAMPLE), bool)
    kernel(family, keep_admitted)(hidden, given, before)
    kernel(family, keep_admitted)(np.where(columns, np.roll(hidden, 1, axis=0), hidden), given, after)
    return bool((before != after).any())


def _surroundings(values: Floats, drawn: Floats) -> tuple[Floats, Floats]:
    """The low and high ends of the drawn tasks that are nearest to these values, by rank.

    No draw can be set so that it gives a value that follows from several. So such a pin goes into one of these tasks.
    """
    distances = np.zeros(len(drawn))
    for value, column in zip(values, drawn.T, strict=True):
        ordered, points = np.sort(column), np.append(column, value)
        ranks = ordered.searchsorted(points, "left") + ordered.searchsorted(points, "right")
        distances = np.maximum(distances, np.abs(ranks[:-1] - ranks[-1]))
    nearest = drawn[distances <= np.sort(distances)[_NEAREST - 1]]
    return nearest.min(axis=0), nearest.max(axis=0)


def _too_few(family: Family, ranged: tuple[str, ...], is_pinned: bool) -> ChemLabError:
    causes = [f"it admits only those where {family.admits.rule}"] if family.admits else []
    if derived := [name for name in ranged if name not in family.draws] or (ranged if not causes else []):
        causes.append(f"{', '.join(derived)} follows from what is given and from {', '.join(family.draws)}")
        causes.append("a range for one of those moves it further")
    elif is_pinned:
        causes.append("for a problem of your own, pin every hidden value")
    what = "lie in these ranges" if ranged else "have these pinned values"
    return ChemLabError(f"too few tasks {what}, under 1 in {_RAREST:,}: {'; '.join(causes)}")
