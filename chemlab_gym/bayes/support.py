"""Whether hidden values are ones that a family's prior could have drawn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.bayes.inference.method import count_structures
from chemlab_gym.bayes.inference.prior import prior_positions
from chemlab_gym.bayes.simulator import hidden_at
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.engine.scales import position_of, scale_of
from chemlab_gym.engine.tasks import keep_admitted

_STARTS, _MOST_STARTS = 64, 8192  # for each structure, and in all
_STEPS, _PROBE, _CLOSE = 20, 1e-6, 1e-5


def within_prior(family: Family, hidden: Floats, given: Floats) -> NDArray[np.bool_]:
    """For each of n tasks."""
    within = near_prior(family, hidden, given, _CLOSE)
    kernel(family, keep_admitted)(np.ascontiguousarray(hidden), np.ascontiguousarray(given), within)
    return within


def near_prior(family: Family, hidden: Floats, given: Floats, close: float) -> NDArray[np.bool_]:
    """But for the family's condition. A value that follows from draws may miss by the share `close` of its range."""
    return _sought(family, hidden, given)[1] < close if family.prior else _in_range(family, hidden)


def draws_behind(family: Family, hidden: Floats, given: Floats) -> Floats:
    """The positions (n, draws) that these hidden values follow from, or NaN where none is found."""
    if not family.prior:
        scales = [scale_of(quantity) for quantity in family.hidden.values()]
        return np.array([list(map(position_of, scales, row)) for row in hidden.tolist()])
    draws, misses = _sought(family, hidden, given)
    return np.where(misses[:, None] < _CLOSE, draws, np.nan)


def _in_range(family: Family, hidden: Floats) -> NDArray[np.bool_]:
    lows, highs = np.array([(quantity.low, quantity.high) for quantity in family.hidden.values()]).T
    fits = (lows <= hidden) & (hidden <= highs)
    for column, (owner, options) in family.hidden.conditions.items():
        fits[:, column] |= ~np.isin(hidden[:, owner], list(options))
    return np.array(fits.all(axis=1))


def _sought(family: Family, hidden: Floats, given: Floats) -> tuple[Floats, NDArray[Any]]:
    """A `Prior` may be any function of its draws, so Gauss-Newton steps seek them. Gives them, and their misses."""
    quantities = family.hidden.values()
    is_log, is_choice = (np.array([quantity.axis == axis for quantity in quantities]) for axis in ("log", "choice"))

    def along(values: Floats) -> Floats:
        return np.where(is_log, np.log(np.maximum(values, 1e-300)), values)

    spans = np.ptp(along(np.array([[q.low for q in quantities], [q.high for q in quantities]])), axis=0)

    def misses(positions: Floats) -> Floats:
        return (along(hidden_at(family, positions, given[:, None])) - along(hidden[:, None])) / np.where(
            spans > 0, spans, 1
        )

    starts = prior_positions(family, min(_STARTS * count_structures(family), _MOST_STARTS)).T
    draws = starts[np.square(misses(starts[None]) * np.where(is_choice, 1e3, 1)).sum(axis=-1).argmin(axis=-1)]
    for _ in range(_STEPS):
        miss, probes = misses(draws[:, None]), -np.copysign(_PROBE, draws)[:, :, None]
        slopes = (misses(draws[:, None] + probes * np.eye(draws.shape[1])) - miss) / probes
        draws = np.clip(draws - (miss @ np.linalg.pinv(slopes, 1e-6))[:, 0], -1, 1)
    return draws, np.abs(misses(draws[:, None])).max(axis=(1, 2))
