"""What `render()` gives in each mode, and an episode's operations in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.instruments import Operation, Series
from chemlab_gym.declaration.wording import brief, budget_left
from chemlab_gym.errors import EpisodeError, unknown
from chemlab_gym.grades import Rows

if TYPE_CHECKING:
    from chemlab_gym.lab import Lab

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}


def checked_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in METADATA["render_modes"]:
        raise unknown("render_mode", mode, METADATA["render_modes"])
    return mode


def render(lab: "Lab", mode: str | None) -> Any:
    if mode and not lab.started:
        raise EpisodeError("there is nothing to render yet; call reset()")
    if mode == "rgb_array":
        return lab.frame()
    return _text(lab) if mode == "ansi" else None


def _text(lab: "Lab") -> str:
    family, given = lab.family, lab.given
    lines = [f"{family.title}: {budget_left(family, lab.remaining, lab.budget)}"]
    lines.append("given: " + _pairs({name: given[name] for name in family.given}))
    for number, reading in enumerate(lab.readings, 1):
        lines.append(f"{number}. {_pairs(reading) if family.apparatus.only_reading else entry(family, reading)}")
    if lab.bench:
        lines.append("bench: " + _pairs(lab.bench))
    if grade := lab.grade:
        lines.append(_pairs({"reward": grade.reward, **grade.parts}))
    return "\n".join(lines) + "\n"


def entry(family: Family, reading: Values) -> str:
    """One operation and what it read, for people."""
    operation, setting, result = _parted(family, reading)
    done = f"{operation.name} {_pairs(setting)}".rstrip()
    return f"{done}: {result}" if result else done


def logbook(family: Family, readings: Sequence[Values], *, results: bool = True) -> Rows:
    """The operations in order. Settings have a column each where every operation has them all."""
    apparatus = family.apparatus
    if only := apparatus.only_reading:
        names = [*family.settings, only.name]
        return [("no.", *names), *((str(n), *(brief(r[name]) for name in names)) for n, r in enumerate(readings, 1))]
    first, *others = (list(operation.settings) for operation in apparatus.operations.values())
    shared = all(names == first for names in others)
    rows = [["no.", "operation", *(first if shared else ["settings"]), "reading"]]
    for number, reading in enumerate(readings, 1):
        operation, setting, result = _parted(family, reading)
        cells = map(brief, setting.values()) if shared else [_pairs(setting)]
        rows.append([str(number), operation.name, *cells, result])
    if not apparatus.has_choice:
        rows = [[number, *cells] for number, _, *cells in rows]
    return [tuple(row if results else row[:-1]) for row in rows]


def _parted(family: Family, reading: Values) -> tuple[Operation, Values, str]:
    operation = family.apparatus.operation_in(family.apparatus.to_row(reading))
    setting = {name: reading[name] for name in operation.settings}
    if operation.reading is None:
        return operation, setting, ""
    name, channels = operation.reading.name, operation.reading.channels
    if isinstance(channels, Series):
        values, places = (", ".join(map(brief, reading[key])) for key in (name, channels.name))
        return operation, setting, f"{name} {values} at {channels.name} {places}"
    return operation, setting, f"{name} of {_pairs(reading[name])}" if channels else _pairs({name: reading[name]})


def _pairs(values: Values) -> str:
    return ", ".join(
        f"{name} {f'{value:.4g}' if isinstance(value, float) else brief(value)}" for name, value in values.items()
    )
