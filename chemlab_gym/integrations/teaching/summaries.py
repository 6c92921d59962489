"""Summaries of weighted particles."""

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.engine.ledger import Floats

_ENDS_AND_MIDDLE = (0.05, 0.5, 0.95)


def quantiles(values: Floats, weights: Floats, levels: tuple[float, ...] = _ENDS_AND_MIDDLE) -> list[float]:
    order = np.argsort(values)
    places = np.searchsorted(np.cumsum(weights[order]), np.multiply(levels, weights.sum()))
    return list(values[order][places.clip(max=len(values) - 1)].tolist())


def group_means(values: Floats, weights: Floats, groups: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Of each group, its weight and its mean value."""
    shares = np.bincount(groups, weights).astype(float)
    return shares, np.bincount(groups, weights * values) / np.where(shares > 0, shares, 1)


def share_explained(values: Floats, weights: Floats, groups: NDArray[np.intp]) -> float:
    """How much of the values' variance lies between the groups."""
    centred = values - weights @ values
    shares, means = group_means(centred, weights, groups)
    return float(shares @ means**2 / variance) if (variance := weights @ centred**2) > 0 else 0.0
