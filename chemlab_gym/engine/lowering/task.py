"""A family's records and its prior, for compiled code."""

from collections import namedtuple
from functools import cache
from typing import Any

import numpy as np

from chemlab_gym.declaration.chains import Function, same
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.packing import masker, packer, presence, subsets, unpacker, without_repeats
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, uniform
from chemlab_gym.engine.scales import option_at, scale_of
from chemlab_gym.scoring import replaced


def task_members(family: Family) -> dict[str, object]:
    members: dict[str, object] = {
        "with_odds": _with_odds(family),
        "to_hidden": _to_hidden(family),
        "admits": _admits(family),
        "present": presence(family.draws),
        "masked": masker(family.hidden),
        "subsets": np.array([(first, *subset.size) for first, subset in subsets(family.draws)], int).reshape(-1, 3),
        "held_out": 0.0,
        "structure": (0, 0, 0),
        "symmetries": np.zeros((1, 1)),
    }
    for first, subset in subsets(family.hidden):
        if subset.held_out:
            members |= {"held_out": float(subset.held_out), "structure": (first, *subset.size)}
            members["symmetries"] = subset.symmetries
    records = {
        ("Given", "given"): family.given,
        ("Hidden", "hidden"): family.hidden,
        ("Draws", "draws"): family.draws,
        ("Setting", "settings"): family.settings,
        ("Answer", "answers"): family.answers,
        ("Bench", "bench"): family.apparatus.state,
    }
    for (record, scales), fields in records.items():
        members[record] = fields.record if fields.keys() == fields.declared.keys() else flat_record(len(fields))
        members[scales] = tuple(map(scale_of, fields.values()))
    return members


@cache
def flat_record(size: int) -> type:
    return namedtuple("Columns", [f"column_{number}" for number in range(size)])


def taking(function: Function, *records: Fields | None) -> Function:
    """The function, taking flat columns for each of its first two arguments that has `Fields` here."""
    first, second = (unpacker(fields) if fields else same for fields in (*records, None)[:2])
    if first is same and second is same:
        return function

    def unpacking(one: Any, two: Any, *rest: Any) -> Any:
        return function(first(one), second(two), *rest)

    return out_of_line(unpacking) if any(fields and subsets(fields) for fields in records) else unpacking


def giving(function: Function, fields: Fields) -> Function:
    """The function, giving flat columns in place of its record."""
    pack = packer(fields)
    return function if pack is same else lambda *arguments: pack(function(*arguments))


def _with_odds(family: Family) -> Function:
    def redrawing(earlier: Function, first: int, most: int, chances: tuple[float, ...]) -> Function:
        def with_odds(draws: Any, key: Key) -> Any:
            for column in range(first + 1, first + 1 + most):
                draws = replaced(draws, column, option_at(chances, uniform(derive(key, column))))
            return earlier(draws, key)

        return with_odds

    chain: Function = _as_drawn
    for first, subset in subsets(family.draws):
        if subset.odds:
            chain = redrawing(chain, first, subset.size[1], subset.chances)
    return chain


def _to_hidden(family: Family) -> Function:
    if family.prior is None:
        return _as_drawn
    return giving(taking(family.prior.to_hidden, family.draws), family.hidden)


def _as_drawn(draws: Any, unused: Any) -> Any:
    return draws


def _admits(family: Family) -> Function:
    unrepeated = without_repeats(family.hidden)
    if family.admits is None:
        return lambda hidden, given: unrepeated(hidden)
    holds = taking(family.admits.holds, family.hidden)
    return lambda hidden, given: unrepeated(hidden) and holds(hidden, given)
