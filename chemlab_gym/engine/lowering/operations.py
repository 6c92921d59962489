"""A family's operations as the functions of one, for compiled code. Each picks by the setting's first column."""

from typing import Any

import numpy as np

from chemlab_gym.declaration.apparatus import Apparatus
from chemlab_gym.declaration.chains import Function, same
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Cost, Operation
from chemlab_gym.declaration.quantities import Linear
from chemlab_gym.engine.jit.intrinsics import build, load
from chemlab_gym.engine.lowering.task import flat_record, taking
from chemlab_gym.engine.scales import scale_of

# Which argument of each function is the setting.
_SETTING_AT = {"act": 3, "means": 3, "noise_sd": 2, "sample": 0, "log_density": 0, "cost": 1, "allows": 2}


def operation_members(family: Family) -> dict[str, object]:
    apparatus = family.apparatus
    operations = list(apparatus.operations.values())
    each = [_functions(family, operation) for operation in operations]
    picked = {name: _picking([own[name] for own in each], at) for name, at in _SETTING_AT.items()}
    bench, begin, means = apparatus.state.record, taking(apparatus.bench.start, family.hidden), picked["means"]
    number = _first_column if apparatus.has_choice else _the_only_one
    widths = tuple(operation.width for operation in operations)
    uses = np.array([[name in operation.settings for name in family.settings] for operation in operations])
    readings = tuple(scale_of(op.reading.quantity if op.reading else Linear(0, 1, "")) for op in operations)

    def start(hidden: Any, given: Any) -> Any:
        return load(bench, begin(hidden, given))

    return {
        **picked,
        "start": start,
        "operation": number,
        "channels": lambda setting: widths[number(setting)],
        "notes": family.notes or _no_notes,
        "width": apparatus.width,
        "results": (0.0,) * apparatus.width,
        "Results": flat_record(apparatus.width),
        "noted": (0.0,) * family.note_count,
        "Noted": flat_record(family.note_count),
        "shown": _columns(apparatus, list(apparatus.shown)),
        "readings": readings,
        "uses": uses,
        "bounds": tuple(apparatus.bounds.get(name, (-1, -1)) for name in family.settings),
        "least_cost": apparatus.least_cost,
        "may_refuse": apparatus.may_refuse,
        "model": lambda hidden, given, setting: means(hidden, given, start(hidden, given), setting)[0],
    }


def _picking(functions: list[Function], setting_at: int) -> Function:
    if len(functions) == 1:
        return functions[0]
    number, last, earlier = len(functions) - 1, functions[-1], _picking(functions[:-1], setting_at)
    return lambda *arguments: last(*arguments) if arguments[setting_at][0] == number else earlier(*arguments)


def _functions(family: Family, operation: Operation) -> dict[str, Function]:
    """One operation's functions, taking and giving the same types as every other's."""
    apparatus = family.apparatus
    own = _part(operation.Setting, np.array(apparatus.columns[operation.name], int)) if apparatus.has_choice else same
    return {
        "act": _act(family, operation, own),
        "means": _means(family, operation, own),
        "cost": _cost(operation, own),
        "allows": _allows(apparatus, operation, own),
        **_noise(family, operation, own),
    }


def _columns(apparatus: Apparatus, names: list[str]) -> Any:
    return np.array([list(apparatus.state).index(name) for name in names], int)


def _part(record: type, columns: Any) -> Function:
    """From a tuple to a record of some of its columns."""
    return lambda whole: build(record, _column, (whole, columns))


def _column(field: int, whole: Any, columns: Any) -> Any:
    return whole[columns[field]]


def _act(family: Family, operation: Operation, own: Function) -> Function:
    if operation.effect is None:
        return _unchanged
    record, effect = family.apparatus.state.record, taking(operation.effect, family.hidden)
    return lambda hidden, given, bench, setting: load(record, effect(hidden, given, bench, own(setting)))


def _means(family: Family, operation: Operation, own: Function) -> Function:
    apparatus, reading = family.apparatus, operation.reading
    padding, record = (0.0,) * (apparatus.width - operation.width), flat_record(operation.width)
    if reading is None:
        return lambda hidden, given, bench, setting: padding
    model = taking(reading.model, family.hidden)
    on_bench: Function = (
        model if apparatus.is_declared else lambda hidden, given, bench, setting: model(hidden, given, setting)
    )
    if reading.channels is None:
        return lambda hidden, given, bench, setting: (1.0 * on_bench(hidden, given, bench, own(setting)),) + padding  # noqa: RUF005
    return lambda hidden, given, bench, setting: load(record, on_bench(hidden, given, bench, own(setting)))[:] + padding


def _noise(family: Family, operation: Operation, own: Function) -> dict[str, Function]:
    if operation.noise is None:
        return dict.fromkeys(("noise_sd", "sample", "log_density"), _never_called)
    sd, (_, _, sample, log_likelihood) = taking(operation.noise.sd, family.hidden), operation.noise
    return {
        "noise_sd": sd if own is same else lambda hidden, given, setting, mean: sd(hidden, given, own(setting), mean),
        "sample": lambda setting, mean, sd, normal, uniform: sample(mean, sd, normal, uniform),
        "log_density": lambda setting, reading, mean, sd: log_likelihood(reading, mean, sd),
    }


def _cost(operation: Operation, own: Function) -> Function:
    least = operation.least_cost
    if not isinstance(operation.cost, Cost):
        return lambda given, setting: least
    amount = operation.cost.amount

    def cost(given: Any, setting: Any) -> float:
        charged: float = 1.0 * amount(given, own(setting))
        if charged != charged:
            raise FloatingPointError("the family's cost is NaN")
        return max(charged, least)

    return cost


def _allows(apparatus: Apparatus, operation: Operation, own: Function) -> Function:
    if operation.needs is None:
        return _always
    holds = operation.needs.holds
    visible = _part(apparatus.visible.record, _columns(apparatus, list(apparatus.visible)))
    return lambda given, bench, setting: bool(holds(given, visible(bench), own(setting)))


def _first_column(setting: Any) -> int:
    return int(setting[0])


def _the_only_one(setting: Any) -> int:
    return 0


def _unchanged(hidden: Any, given: Any, bench: Any, setting: Any) -> Any:
    return bench


def _always(given: Any, bench: Any, setting: Any) -> bool:
    return True


def _never_called(*arguments: Any) -> float:
    return 1.0


def _no_notes(given: Any, setting: Any, reading: float) -> tuple[()]:
    return ()
