"""Conversion both ways between named actions and Box actions, for some episodes as they stand."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from chemlab_gym.declaration.apparatus import OPERATION, SUBMIT
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.engine.actions import Positions, Standing, are_wasted, boxed_answers, boxed_settings, settings_at
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.steps import SUBMIT_ABOVE
from chemlab_gym.errors import ChemLabError, EpisodeError
from chemlab_gym.lab import Lab, slot_of

_ROUNDING = 1e-6


def standing_of(lab: Lab) -> Standing:
    (slot := slot_of(lab)).require_running()
    return Standing.in_slot(slot)


def to_box(family: Family, standing: Standing, actions: Mapping[int, Any], clip: bool) -> Positions:
    """`actions` are by slot. Any other slot gets zeros."""
    apparatus, size, first_answer = family.apparatus, len(standing.left), 1 + len(family.settings)
    settings, answers, benches = {}, {}, standing.benches.tolist()
    for slot, action in actions.items():
        try:
            if (name := apparatus.name_in(action)) == SUBMIT:
                answers[slot] = family.answers.to_numbers(action[name], family.answer_limits)
            else:
                limits = apparatus.limits(benches[slot]) if apparatus.bounds else family.limits
                settings[slot] = apparatus.to_setting(apparatus.naming(name, action[name]), limits)
        except ChemLabError as error:
            raise type(error)(f"{_in(slot, size)}{error}") from None
    boxes = np.zeros((size, first_answer + len(family.answers)), np.float32)
    if settings:
        slots = slice(None) if len(settings) == size else list(settings)
        positions, costs = boxed_settings(family, Standing(*(part[slots] for part in standing)), [*settings.values()])
        if math.inf in (each := costs.tolist()):
            where = _in(list(settings)[each.index(math.inf)], size)
            raise EpisodeError(f"{where}the budget or the bench refuses this now")
        boxes[slots, 0], boxes[slots, 1:first_answer] = -1, positions
    if answers:
        slots, places = list(answers), boxed_answers(family, np.array([*answers.values()]))
        for row, column in () if clip else np.argwhere(abs(places) > 1 + _ROUNDING):
            name, quantity = list(family.answers.items())[column]
            raise ChemLabError(
                f"{_in(slots[row], size)}{name} = {answers[slots[row]][column]:g} is outside the Box, "
                f"{quantity.low:g} to {quantity.high:g}; clip=True gives the nearest action"
            )
        boxes[slots, 0], boxes[slots, first_answer:] = 1, places.clip(-1, 1)
    return boxes


def to_named(family: Family, standing: Standing, actions: Positions) -> list[dict[str, Values]]:
    apparatus, boxes = family.apparatus, actions.reshape(len(standing.left), -1)
    if not np.isfinite(boxes).all():
        slot, entry = np.argwhere(~np.isfinite(boxes))[0]
        raise ChemLabError(f"{_in(slot, len(boxes))}action[{entry}] is {boxes[slot, entry]}; it must be finite")
    first_answer, answers = 1 + len(family.settings), None
    rows, costs = settings_at(family, standing, boxes[:, 1:first_answer])
    too_dear = np.isinf(costs)
    if apparatus.is_declared and too_dear.any():
        too_dear &= ~are_wasted(family, standing, rows)
    named = []
    for slot, (row, submits) in enumerate(zip(rows.tolist(), too_dear | (boxes[:, 0] > SUBMIT_ABOVE), strict=True)):
        if submits:
            answers = answers or values_at(family, "answers", boxes[:, first_answer:].clip(-1, 1)).tolist()
            named.append({SUBMIT: family.answers.to_values(answers[slot])})
        else:
            setting = apparatus.setting_in(row)
            named.append(
                {setting.pop(OPERATION) if apparatus.has_choice else apparatus.operation_in(row).name: setting}
            )
    return named


def _in(slot: int, size: int) -> str:
    return f"slot {slot}: " if size > 1 else ""
