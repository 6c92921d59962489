"""Each family's prior, simulator and likelihood over arrays, for design methods of your own.

A record (what is given, what is hidden, a setting) is the last axis of an array, with its fields in their declared
order and a choice as the number of its option. The other axes broadcast as in NumPy.

In a family with operations, costs, a bench or readings of several numbers, `setting` is a whole history: its last two
axes are (operations, settings), or it is a list such as `lab.readings`. Results then end in (operations, numbers). A
number that an operation does not read is NaN, and has a log-density of 0.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chemlab_gym.bayes.inference.prior import positions_at
from chemlab_gym.bayes.likelihood import hidden_of
from chemlab_gym.bayes.shifts import Shifts, prior_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import derive
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.rules import finite, noise_draws, noisy
from chemlab_gym.engine.scales import LOG
from chemlab_gym.errors import ChemLabError
from chemlab_gym.options import Options, whole_number
from chemlab_gym.registry import get_family
from chemlab_gym.scoring import clip

Seed = int | np.random.Generator | None

_PREDICT, _SIMULATE, _WEIGH = range(3)
_MOST_ROUNDS = 100_000


def sample_given(family: str | Family, size: int, seed: Seed = None, **options: Any) -> Floats:
    """What is given in `size` tasks (size, given). The options are those of an environment."""
    batch = Batch(get_family(family), whole_number("size", size, 1), Options.parse(options))
    batch.begin(int.from_bytes(np.random.default_rng(seed).bytes(16), "little"), np.arange(size))
    return batch.evidence().given


def sample_prior(family: str | Family, given: ArrayLike, size: int, seed: Seed = None) -> Floats:
    """`size` draws of the hidden values for each given record (..., size, hidden)."""
    family, random = get_family(family), np.random.default_rng(seed)
    records = _records("given", given, family.given)
    shape = (*records.shape[:-1], whole_number("size", size, 1))
    each = np.broadcast_to(records[..., None, :], (*shape, records.shape[-1])).reshape(-1, records.shape[-1])
    hidden, wanted = np.empty((len(each), len(family.hidden))), np.arange(len(each))
    for _ in range(_MOST_ROUNDS):
        positions = positions_at(family, random.uniform(1e-300, 1, (len(family.draws), len(wanted))))
        hidden[wanted], admitted = _drawn(family, positions.T, each[wanted], True, ())
        if not len(wanted := wanted[~admitted]):
            return hidden.reshape(*shape, -1)
    raise FloatingPointError(f"the family admits none of {_MOST_ROUNDS:,} draws from its prior")


def hidden_at(family: Family, positions: Floats, given: Floats, shifts: Shifts = ()) -> Floats:
    """The hidden values at positions in the prior's coordinates."""
    shape = np.broadcast_shapes(positions.shape[:-1], given.shape[:-1])
    rows = (
        np.broadcast_to(array, (*shape, array.shape[-1])).reshape(-1, array.shape[-1]) for array in (positions, given)
    )
    return _drawn(family, next(rows), next(rows), False, shifts)[0].reshape(*shape, len(family.hidden))


def _drawn(family: Family, positions: Floats, given: Floats, checked: bool, shifts: Shifts) -> tuple[Floats, Any]:
    hidden, admitted = np.empty((len(given), len(family.hidden))), np.full(len(given), checked)
    tables = (np.array(table, float, order="C") for table in (positions, given))
    kernel(family, _draw)(prior_of(family, shifts).limits, *tables, hidden, admitted)
    return hidden, admitted


def _draw(chem: Chemistry, limits: Any, positions: Any, givens: Any, hiddens: Any, admitted: Any) -> None:
    for row in range(len(hiddens)):
        given = load(chem.Given, givens, row)
        hidden = hidden_of(chem, limits, positions[row], given)
        store(hiddens, hidden, row)
        admitted[row] = admitted[row] and chem.admits(hidden, given)


def predict(family: str | Family, hidden: ArrayLike, given: Any, setting: Any) -> tuple[Floats, Floats]:
    """The noiseless reading and the noise's standard deviation; for a log-scale reading, both in its logarithm."""
    result = _replay(get_family(family), _PREDICT, hidden, given, setting, None)
    return result[..., 0], result[..., 1]


def simulate(family: str | Family, hidden: ArrayLike, given: Any, setting: Any, seed: Seed = None) -> Floats:
    """Noisy readings, in the laboratory's units."""
    key = int(np.random.default_rng(seed).integers(2**52))
    return _replay(get_family(family), _SIMULATE, hidden, given, setting, None, key)[..., 0]


def log_likelihood(family: str | Family, hidden: ArrayLike, given: Any, setting: Any, reading: ArrayLike) -> Floats:
    """The log-density of each reading; for a log-scale reading, the density of its logarithm."""
    return _replay(get_family(family), _WEIGH, hidden, given, setting, np.asarray(reading, float))[..., 0]


def _records(name: str, values: Any, fields: Fields) -> Floats:
    """An array of records. A dict, such as `lab.given`, is one record."""
    if isinstance(values, dict):
        values = fields.to_numbers({field: values[field] for field in fields.declared if field in values}, {})
    array = np.asarray(values, float)
    if array.shape[-1:] != (len(fields),):
        raise ChemLabError(f"the last axis of {name} must hold {', '.join(fields)}, but its shape is {array.shape}")
    if not np.isfinite(array).all():
        raise ChemLabError(f"{name} must be finite")
    return array


def _histories(family: Family, setting: Any) -> Floats:
    apparatus = family.apparatus
    if apparatus.one_number_a_turn:
        return _records("setting", setting, family.settings)[..., None, :]
    if isinstance(setting, list) and all(isinstance(item, Mapping) for item in setting):
        rows = [apparatus.to_setting(apparatus.without_result(item), {}) for item in setting]
        setting = np.reshape(rows, (-1, len(family.settings)))
    histories = _records("setting", setting, family.settings)
    if histories.ndim < 2:
        raise ChemLabError(f"a history of {family.name} has the axes (operations, settings)")
    if apparatus.has_choice and not np.isin(histories[..., 0], range(len(apparatus.operations))).all():
        raise ChemLabError(f"an operation is the number of one of {', '.join(apparatus.operations)}, from 0")
    return histories


def _replay(
    family: Family, job: int, hidden: Any, given: Any, setting: Any, reading: Floats | None, key: int = 0
) -> Floats:
    """Run over all combinations, without spelling out the broadcast axes."""
    histories, is_single = _histories(family, setting), family.apparatus.one_number_a_turn
    each = histories.shape[-2], family.apparatus.width
    if reading is None or is_single:
        reading = np.zeros(each) if reading is None else reading[..., None, None]
    if reading.shape[-2:] != each:
        raise ChemLabError(f"the last axes of reading must be (operations, numbers), {each}, not {reading.shape[-2:]}")
    arrays = [_records("hidden", hidden, family.hidden), _records("given", given, family.given)]
    arrays += [array.reshape(*array.shape[:-2], math.prod(array.shape[-2:])) for array in (histories, reading)]
    try:
        shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    except ValueError as error:
        raise ChemLabError(f"the arrays do not broadcast: {error}") from None
    result = np.empty((math.prod(shape[:-1]), math.prod(shape[-1:]), *each, 2 if job == _PREDICT else 1))
    if result.size:
        tables = tuple(np.array(array, float, order="C").reshape(-1, array.shape[-1]) for array in arrays)
        # For each line along the last axis: each table's first row, and whether the row advances.
        rows = [
            np.broadcast_to(np.arange(len(t)).reshape(a.shape[:-1]), shape or (1,))
            for t, a in zip(tables, arrays, strict=True)
        ]
        starts = np.stack([row[..., 0].ravel() for row in rows], axis=-1)
        strides = np.array([int(array.shape[-2:-1] not in ((), (1,))) for array in arrays])
        kernel(family, _replay_each)(job, key, tables, starts, strides, result)
    return result.reshape(*shape, *(() if is_single else each), result.shape[-1])


def _replay_each(chem: Chemistry, job: int, key: int, tables: Any, starts: Any, strides: Any, result: Any) -> None:
    for line in range(len(result)):
        for item in range(result.shape[1]):
            hidden = load(chem.Hidden, tables[0], starts[line, 0] + item * strides[0])
            given = load(chem.Given, tables[1], starts[line, 1] + item * strides[1])
            history, seen = (
                tables[2][starts[line, 2] + item * strides[2]],
                tables[3][starts[line, 3] + item * strides[3]],
            )
            bench = chem.start(hidden, given)
            for turn in range(result.shape[2]):
                setting = load(chem.Setting, history, turn * len(chem.settings))
                bench = chem.act(hidden, given, bench, setting)
                means, count = (
                    chem.means(hidden, given, bench, setting),
                    (line * result.shape[1] + item) * result.shape[2],
                )
                is_log = chem.readings[chem.operation(setting)].axis == LOG
                for channel in range(chem.width):
                    mean, out = means[channel], result[line, item, turn, channel]
                    if channel >= chem.channels(setting):
                        out[0] = out[len(out) - 1] = 0.0 if job == _WEIGH else math.nan
                    elif job == _SIMULATE:
                        gaussian, flat = noise_draws(derive(derive(np.uint64(key), 0), count + turn), channel)
                        value = finite(noisy(chem, hidden, given, setting, mean, gaussian, flat))
                        out[0] = math.exp(clip(value, -700.0, 700.0)) if is_log else value
                    elif job == _WEIGH:
                        value = seen[turn * chem.width + channel]
                        if is_log and not value > 0:
                            raise ChemLabError("a reading on a log scale must be positive")
                        value = math.log(value) if is_log else value
                        out[0] = chem.log_density(setting, value, mean, chem.noise_sd(hidden, given, setting, mean))
                    else:
                        out[0], out[1] = mean, chem.noise_sd(hidden, given, setting, mean)
