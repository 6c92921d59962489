"""Each family's prior, simulator and likelihood over arrays, for design methods of your own.

A record (what is given, what is hidden, a setting) is the last axis of an array, with its fields in their declared
order and a choice as the number of its option. The other axes broadcast as in NumPy.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chemlab_gym.bayes.cloud import hidden_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.quantities import NORMAL_REACH
from chemlab_gym.engine import rules
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.draws import derive
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import load, store
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.errors import ChemLabError
from chemlab_gym.options import Options, whole_number
from chemlab_gym.registry import get_family

Seed = int | np.random.Generator | None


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
    positions = [
        random.normal(0, 1 / NORMAL_REACH, shape) if quantity.normal else random.uniform(-1, 1, shape)
        for quantity in family.draws.values()
    ]
    return hidden_at(family, np.stack(positions, axis=-1), records[..., None, :])


def hidden_at(family: Family, positions: Floats, given: Floats) -> Floats:
    """The hidden values at positions in the prior's coordinates."""
    return _broadcast(family, _hidden_at, len(family.hidden), positions, given, np.zeros(1), np.zeros(1))


def predict(family: str | Family, hidden: ArrayLike, given: ArrayLike, setting: ArrayLike) -> tuple[Floats, Floats]:
    """The noiseless reading and the noise's standard deviation; for a log-scale reading, both in its logarithm."""
    family = get_family(family)
    result = _broadcast(family, _predict, 2, *_problem(family, hidden, given, setting), np.zeros(1))
    return result[..., 0], result[..., 1]


def simulate(
    family: str | Family, hidden: ArrayLike, given: ArrayLike, setting: ArrayLike, seed: Seed = None
) -> Floats:
    """Noisy readings, in the laboratory's units."""
    family = get_family(family)
    key = np.random.default_rng(seed).integers(2**52, size=1).astype(float)
    readings = _broadcast(family, _simulate, 1, *_problem(family, hidden, given, setting), key)[..., 0]
    return np.exp(np.clip(readings, -700, 700)) if family.reading.quantity.axis == "log" else readings


def log_likelihood(
    family: str | Family, hidden: ArrayLike, given: ArrayLike, setting: ArrayLike, reading: ArrayLike
) -> Floats:
    """The log-density of each reading; for a log-scale reading, the density of its logarithm."""
    family, readings = get_family(family), np.asarray(reading, float)[..., None]
    if family.reading.quantity.axis == "log":
        if not (readings > 0).all():
            raise ChemLabError(f"{family.reading.name} must be positive")
        readings = np.log(readings)
    return _broadcast(family, _log_likelihood, 1, *_problem(family, hidden, given, setting), readings)[..., 0]


def _problem(family: Family, hidden: ArrayLike, given: ArrayLike, setting: ArrayLike) -> tuple[Floats, ...]:
    return (
        _records("hidden", hidden, family.hidden),
        _records("given", given, family.given),
        _records("setting", setting, family.settings),
    )


def _records(name: str, values: Any, fields: Fields) -> Floats:
    """An array of records. A dict, such as `lab.given`, is one record."""
    if isinstance(values, dict):
        values = fields.to_numbers({field: values[field] for field in fields if field in values}, {})
    array = np.asarray(values, float)
    if array.shape[-1:] != (len(fields),):
        raise ChemLabError(f"the last axis of {name} must hold {', '.join(fields)}, but its shape is {array.shape}")
    if not np.isfinite(array).all():
        raise ChemLabError(f"{name} must be finite")
    return array


def _broadcast(family: Family, function: Callable[..., None], width: int, *arrays: Floats) -> Floats:
    """Run a kernel over four arrays of records, without spelling out the broadcast axes."""
    try:
        shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    except ValueError as error:
        raise ChemLabError(f"the arrays do not broadcast: {error}") from None
    tables = tuple(np.array(array, float, order="C").reshape(-1, array.shape[-1]) for array in arrays)
    lines, length = math.prod(shape[:-1]), math.prod(shape[-1:])
    result = np.empty((lines, length, width))
    if result.size:
        # For each line along the last axis: each table's first row, and whether the row advances.
        rows = [
            np.broadcast_to(np.arange(len(t)).reshape(a.shape[:-1]), shape or (1,))
            for t, a in zip(tables, arrays, strict=True)
        ]
        starts = np.stack([row[..., 0].ravel() for row in rows], axis=-1)
        strides = np.array([int(array.shape[-2:-1] not in ((), (1,))) for array in arrays])
        kernel(family, _each(function))(tables, starts, strides, result)
    return result.reshape(*shape, width)


@cache
def _each(function: Callable[..., Any]) -> Callable[..., None]:
    def each(chem: Chemistry, tables: Any, starts: Any, strides: Any, result: Any) -> None:
        for line in range(len(result)):
            for item in range(result.shape[1]):
                first = tables[0][starts[line, 0] + item * strides[0]]
                given = load(chem.Given, tables[1][starts[line, 1] + item * strides[1]])
                third = tables[2][starts[line, 2] + item * strides[2]]
                extra = tables[3][starts[line, 3] + item * strides[3], 0]
                store(
                    result[line, item],
                    function(chem, first, given, third, extra, line * result.shape[1] + item),
                )

    return each


def _hidden_at(chem: Chemistry, position: Any, given: Any, unused: Any, extra: float, number: int) -> Any:
    return hidden_of(chem, position, given)


def _predict(chem: Chemistry, hidden: Any, given: Any, setting: Any, extra: float, number: int) -> Any:
    mean = chem.model(load(chem.Hidden, hidden), given, load(chem.Setting, setting))
    return mean, chem.noise_sd(load(chem.Hidden, hidden), given, load(chem.Setting, setting), mean)


def _simulate(chem: Chemistry, hidden: Any, given: Any, setting: Any, key: float, number: int) -> Any:
    gaussian, flat = rules.noise_draws(derive(derive(np.uint64(key), 0), number), 0)
    hidden_, setting_ = load(chem.Hidden, hidden), load(chem.Setting, setting)
    return (
        rules.finite(rules.noisy(chem, hidden_, given, setting_, chem.model(hidden_, given, setting_), gaussian, flat)),
    )


def _log_likelihood(chem: Chemistry, hidden: Any, given: Any, setting: Any, reading: float, number: int) -> Any:
    mean, sd = _predict(chem, hidden, given, setting, 0.0, number)
    return (chem.log_likelihood(reading, mean, sd),)
