"""Conversion both ways between named actions and Box actions, for an episode as it stands."""

import math
from typing import Any

import numpy as np

from chemlab_gym.declaration.apparatus import OPERATION, SUBMIT
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.engine.actions import Positions, Standing, boxed_answers, boxed_settings, settings_at
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.steps import SUBMIT_ABOVE
from chemlab_gym.errors import ChemLabError, EpisodeError, shown
from chemlab_gym.lab import Lab, slot_of

_ROUNDING = 1e-6


def to_box(lab: Lab, name: str, values: Any, clip: bool) -> Positions:
    slot, family = slot_of(lab), lab.family
    slot.require_running()
    first_answer = 1 + len(family.settings)
    box = np.zeros(slot.batch.action_size, np.float32)
    if name == SUBMIT:
        box[0], box[first_answer:] = 1, _boxed_answer(family, lab.check(values), clip)
        return box
    setting = family.apparatus.to_setting(family.apparatus.naming(name, values), lab.limits)
    [positions], [cost] = boxed_settings(family, Standing.in_slot(slot), [setting])
    if cost == math.inf:
        raise EpisodeError(f"the budget or the bench refuses this {name} now, so as a Box action it would submit")
    box[0], box[1:first_answer] = -1, positions
    return box


def _boxed_answer(family: Family, answer: list[float], clip: bool) -> Any:
    [positions] = boxed_answers(family, np.array([answer]))
    for column in () if clip else np.flatnonzero(abs(positions) > 1 + _ROUNDING):
        name, quantity = list(family.answers.items())[column]
        raise ChemLabError(
            f"{name} = {answer[column]:g} is outside the Box, {quantity.low:g} to {quantity.high:g}; "
            "clip=True gives the nearest action"
        )
    return positions.clip(-1, 1)


def to_named(lab: Lab, action: Any) -> dict[str, Values]:
    slot, family = slot_of(lab), lab.family
    slot.require_running()
    box, first_answer = slot.batch.flat_actions(action, (slot.batch.action_size,)), 1 + len(family.settings)
    if not np.isfinite(box).all():
        raise ChemLabError(f"a Box action must be finite, not {shown(box.tolist())}")
    if not float(box[0]) > SUBMIT_ABOVE:
        [row], [cost] = settings_at(family, Standing.in_slot(slot), box[None, 1:first_answer])
        if cost < math.inf:
            setting = family.apparatus.setting_in(row.tolist())
            if family.apparatus.has_choice:
                del setting[OPERATION]
            return {family.apparatus.operation_in(row).name: setting}
    [answer] = values_at(family, "answers", box[first_answer:].clip(-1, 1)).tolist()
    return {SUBMIT: family.answers.to_values(answer)}
