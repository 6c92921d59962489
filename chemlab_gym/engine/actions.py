"""Box actions against values in laboratory units, for episodes as they stand."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.bench import ALLOWED, highest, lowest, positions_on, refusal, setting_at, wasted
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.conversions import positions_of
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import build, load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import position_of
from chemlab_gym.engine.slot import Slot

Positions = NDArray[np.float32]
_DEARER = 1e-12  # more than the rounding of a double, and so little that a whole episode of it fits the budget's slack


class Standing(NamedTuple):
    """All that the meaning of a Box action depends on, for n episodes."""

    given: Floats
    benches: Floats
    left: Floats

    @classmethod
    def of(cls, batch: Batch) -> Self:
        seen = batch.evidence()
        return cls(seen.given, batch.benches, seen.left)

    @classmethod
    def in_slot(cls, slot: Slot) -> Self:
        return cls(np.array([slot.given]), np.array([slot.bench]), np.array([slot.left]))


def settings_at(family: Family, standing: Standing, positions: Any) -> tuple[Floats, Floats]:
    """For the settings (n, settings) of Box actions: their values, and their costs, which are infinite if refused."""
    rows, costs = np.array(positions, float, order="C"), np.empty(len(standing.left))
    kernel(family, _convert)(standing, rows, costs, True)
    return rows, costs


def are_wasted(family: Family, standing: Standing, settings: Floats) -> NDArray[np.bool_]:
    """Of values (n, settings): whether a Box action would pay for the operation, though the bench refuses it."""
    found = np.empty(len(settings), bool)
    kernel(family, _find_wasted)(standing, settings, found)
    return found


def boxed_settings(family: Family, standing: Standing, settings: Any) -> tuple[Positions, Floats]:
    """The inverse of `settings_at`. Rounding must not make an operation dearer, or the last might not fit."""
    rows, costs = np.array(settings, float, order="C"), np.empty(len(standing.left))
    kernel(family, _convert)(standing, rows, costs, False)
    positions = np.clip(rows, -1, 1).astype(np.float32)
    if family.apparatus.has_costs:
        for column in np.flatnonzero([name in family.limits for name in family.settings]):
            for side in (-1, 1):
                now, nudged = settings_at(family, standing, positions)[1], positions.copy()
                if not (dearer := now > costs + _DEARER).any():
                    return positions, costs
                nudged[:, column] = np.nextafter(positions[:, column], np.float32(side))
                better = dearer & (settings_at(family, standing, nudged)[1] < now)
                positions[better] = nudged[better]
    return positions, costs


def boxed_answers(family: Family, answers: Floats) -> Floats:
    """The positions of answers (n, fields), not yet clipped. A constant that a structure lacks is at 0."""
    positions = positions_of(family, "answers", answers)
    for column, (owner, options) in family.answers.conditions.items():
        positions[~np.isin(answers[:, owner], list(options)), column] = 0
    for column in (family.answers.spans[name].start for name in family.answers.optional):
        positions[answers[:, column] == 0, column] = 0
    return positions


def _convert(chem: Chemistry, standing: Standing, rows: Any, costs: Any, to_values: bool) -> None:
    for i in range(len(rows)):
        given, bench = load(chem.Given, standing.given, i), load(chem.Bench, standing.benches, i)
        setting = load(chem.Setting, rows, i)
        if to_values:
            setting = setting_at(chem, bench, positions_on(chem, bench, setting))
            store(rows, setting, i)
        else:
            store(rows, build(chem.Setting, _in_the_box, (chem, bench, setting)), i)
        is_allowed = refusal(chem, given, bench, setting, standing.left[i]) == ALLOWED
        costs[i] = chem.cost(given, setting) if is_allowed else np.inf


def _find_wasted(chem: Chemistry, standing: Standing, rows: Any, found: Any) -> None:
    for i in range(len(rows)):
        given, bench = load(chem.Given, standing.given, i), load(chem.Bench, standing.benches, i)
        found[i] = wasted(chem, given, bench, load(chem.Setting, rows, i), standing.left[i]) > 0


def _in_the_box(field: int, chem: Chemistry, bench: Any, setting: Any) -> float:
    """The inverse of `positions_on`. A setting that the operation lacks is at 0."""
    if len(chem.uses) > 1 and field > 0 and not chem.uses[chem.operation(setting), field]:
        return 0.0
    scale = chem.settings[field]
    position = position_of(scale, setting[field])
    if chem.bounds[field][0] < 0 and chem.bounds[field][1] < 0:
        return position
    low, high = position_of(scale, lowest(field, chem, bench)), position_of(scale, highest(field, chem, bench))
    return 2 * (position - low) / (high - low) - 1 if high > low else 0.0
