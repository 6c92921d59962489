"""Plans for a search to try. A plan is an array (operations, settings) of the Box's positions."""

import math
from typing import Any

from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import column_of
from chemlab_gym.engine.bench import ALLOWED, positions_on, refusal, setting_at
from chemlab_gym.engine.compiled import Chemistry, out_of_line
from chemlab_gym.engine.draws import Key, derive, normal, uniform
from chemlab_gym.engine.jit.intrinsics import copy_rows, load, store
from chemlab_gym.engine.jit.pointers import Row, Table, per_family
from chemlab_gym.engine.scales import CHOICE, position_of, value_at
from chemlab_gym.scoring import clip


@out_of_line
def vary(model: Model, plan: Any, kept: int, step: float, key: Key, trial: Any) -> None:
    """Change a few of the settings in the first `kept` operations, unless `step` is 0, and draw the others afresh."""
    for turn in range(len(plan)):
        for field in range(plan.shape[1]):
            luck = derive(key, turn * plan.shape[1] + field)
            is_choice, changes = model.settings[field].axis == CHOICE, uniform(derive(luck, 2)) * (kept + 2) / 3
            if turn >= kept or (is_choice and step and changes < 0.25):
                # The ends of a range often tell most.
                trial[turn, field] = clip((2 * uniform(luck) - 1) * (1.0 if is_choice else 1.25), -1.0, 1.0)
            elif not is_choice and changes < 0.7:
                trial[turn, field] = clip(plan[turn, field] + step * normal(luck), -1.0, 1.0)
            else:
                trial[turn, field] = plan[turn, field]
        if turn > kept and len(model.widths) > 1:
            _follow_on(model, trial, turn, derive(key, -4 - turn))


def _follow_on(model: Model, plan: Any, turn: int, key: Key) -> None:
    """Most random orders waste the budget. So a preparation leads on to a reading, through some of those after it."""
    scale = model.settings[0]
    operation = value_at(scale, plan[turn - 1, 0])
    if not model.widths[int(operation)]:
        for skip in range(len(model.widths)):
            operation = (operation + 1) % len(model.widths)
            if model.widths[int(operation)] or uniform(derive(key, skip)) < 0.6:
                break
        plan[turn, 0] = position_of(scale, operation)


def splice(model: Model, plan: Any, length: int, key: Key, trial: Any) -> None:
    """Put up to three new operations in the place of up to three old ones."""
    vary(model, plan, 0, 0.0, key, trial)
    place = int(uniform(derive(key, -1)) * (length + 1))
    dropped, added = int(4 * uniform(derive(key, -2)) ** 1.5), int(4 * uniform(derive(key, -3)) ** 1.5)
    copy_rows(plan[:place], trial[:place])
    for moved in range(min(length - place - dropped, len(plan) - place - added)):
        copy_rows(plan[place + dropped + moved], trial[place + added + moved])


@per_family
def write_setting(chem: Chemistry, bench: Row, positions: Row, setting: Row) -> None:
    store(setting, _setting_on(chem, load(chem.Bench, bench), positions))


def _setting_on(chem: Chemistry, bench: Any, positions: Any) -> Any:
    return setting_at(chem, bench, positions_on(chem, bench, load(chem.Setting, positions)))


@per_family
def lay_out(
    chem: Chemistry, hiddens: Table, numbers: Row, state: Row, left: float, plan: Table, settings: Table
) -> tuple[int, float]:
    """Drop what would be refused or leave too little for a reading, which is the same for any hidden values.

    Writes the settings of the rest, and gives its length and cost up to its last reading.
    """
    hidden, given, bench = column_of(chem.Hidden, hiddens, 0), load(chem.Given, numbers), load(chem.Bench, state)
    cheapest_reading = math.inf
    for turn in range(len(plan)):
        setting = _setting_on(chem, bench, plan[turn])
        if chem.channels(setting):
            cheapest_reading = min(cheapest_reading, chem.cost(given, setting))
    kept, spent, length, cost = 0, 0.0, 0, 0.0
    for turn in range(len(plan)):
        setting = _setting_on(chem, bench, plan[turn])
        reserve = 0.0 if chem.channels(setting) else cheapest_reading
        if refusal(chem, given, bench, setting, left - spent - reserve) == ALLOWED:
            store(plan, load(chem.Setting, plan[turn]), kept)
            store(settings, setting, kept)
            bench, spent, kept = chem.act(hidden, given, bench, setting), spent + chem.cost(given, setting), kept + 1
            if chem.channels(setting):
                length, cost = kept, spent
    return length, cost
