"""What the bench allows as it stands: the limits of each setting, and which operations are refused."""

from typing import Any

from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import build, load
from chemlab_gym.engine.scales import LINEAR, position_of, value_at
from chemlab_gym.scoring import clip

ALLOWED, TOO_DEAR, NOT_NOW = range(3)
SLACK = 1e-9  # costs that add up to the budget must fit it, however they round


def lowest(field: int, chem: Chemistry, bench: Any) -> float:
    low, column = chem.settings[field].low, chem.bounds[field][0]
    return low if column < 0 else max(low, _state(bench, column))


def highest(field: int, chem: Chemistry, bench: Any) -> float:
    high, column = chem.settings[field].high, chem.bounds[field][1]
    return high if column < 0 else min(high, _state(bench, column))


def _state(bench: Any, column: int) -> float:
    value: float = (bench[:] + (0.0,))[column]  # noqa: RUF005 (an empty tuple cannot be indexed, even in dead code)
    return value


def positions_on(chem: Chemistry, bench: Any, action: Any) -> Any:
    """The positions of a Box action's settings, which span the limits as they stand."""
    return build(chem.Setting, _open_position, (chem, bench, action))


def _open_position(field: int, chem: Chemistry, bench: Any, action: Any) -> float:
    scale, position = chem.settings[field], clip(action[field], -1.0, 1.0)
    if len(chem.uses) > 1:
        operation = value_at(chem.settings[0], clip(action[0], -1.0, 1.0))
        if field == 0 or not chem.uses[int(operation), field]:
            return position_of(scale, operation if field == 0 else scale.low)
    below, above = chem.bounds[field]
    if below < 0 and above < 0:
        return position
    low = position_of(scale, lowest(field, chem, bench))
    high = 1.0 if above < 0 else position_of(scale, highest(field, chem, bench))
    return low + (high - low) * (position + 1) / 2


def setting_at(chem: Chemistry, bench: Any, positions: Any) -> Any:
    return within_limits(chem, bench, build(chem.Setting, _value, (chem, positions)))


def _value(field: int, chem: Chemistry, positions: Any) -> float:
    return value_at(chem.settings[field], positions[field])


def within_limits(chem: Chemistry, bench: Any, setting: Any) -> Any:
    """Neither rounding nor a schedule that was made beforehand may take a setting past a limit."""
    return build(chem.Setting, _within, (chem, bench, setting))


def _within(field: int, chem: Chemistry, bench: Any, setting: Any) -> float:
    value: float = setting[field]
    if len(chem.uses) > 1 and field > 0 and not chem.uses[chem.operation(setting), field]:
        return chem.settings[field].low
    if chem.bounds[field][0] < 0 and chem.bounds[field][1] < 0:
        return value
    return min(max(value, lowest(field, chem, bench)), highest(field, chem, bench))  # limits may cross by a rounding


def _has_room(field: int, chem: Chemistry, bench: Any) -> bool:
    """Rounding may have left 0.09999999999999998 for a dose of at least 0.1."""
    scale, high = chem.settings[field], highest(field, chem, bench)
    size = abs(high) + (scale.high - scale.low if scale.axis == LINEAR else 0.0)
    return lowest(field, chem, bench) <= high + SLACK * size


def refusal(chem: Chemistry, given: Any, bench: Any, setting: Any, left: float) -> int:
    """It depends on nothing hidden."""
    for field in range(len(chem.settings)):
        if not _has_room(field, chem, bench) and chem.uses[chem.operation(setting), field]:
            return NOT_NOW
    if not chem.allows(given, bench, setting):
        return NOT_NOW
    return TOO_DEAR if chem.cost(given, setting) > left + SLACK else ALLOWED


def wasted(chem: Chemistry, given: Any, bench: Any, setting: Any, left: float) -> float:
    """What a Box action pays for an operation that the bench refuses. With 0 it is allowed, or is too dear."""
    cost: float = chem.cost(given, setting)
    return cost if cost <= left + SLACK and refusal(chem, given, bench, setting, left) == NOT_NOW else 0.0


def replayed(chem: Chemistry, hidden: Any, given: Any, rows: Any) -> Any:
    """The bench after these operations."""
    bench = chem.start(hidden, given)
    for row in range(len(rows)):
        bench = chem.act(hidden, given, bench, load(chem.Setting, rows, row))
    return bench
