"""The method of Levenberg and Marquardt, from several starts at once.

A curve costs hardly more for fifty trials than for one, so each step evaluates every start and all its finite
differences in one call. SciPy's `least_squares` makes a call for each, which is why it is not used.
"""

from collections.abc import Callable

import numpy as np

from chemlab_gym.fitting.model import Floats

_LONGEST_STEP = 2.0
_HOPELESS = 1e7  # damping


def descend(
    residuals: Callable[[Floats], Floats],
    starts: Floats,
    bounds: tuple[Floats, Floats],
    tolerance: float,
    nudge: float = 1e-7,
    steps: int = 60,
    caution: float = 1e-2,
    near: float = 0.0,
) -> tuple[Floats, Floats, Floats]:
    """The minimum that each start leads to, its sum of squares, and its residuals followed by their derivatives.

    `residuals` maps (trials, parameters) to (trials, readings), and a change of 1 in a parameter is a large one.
    A start is done once a step could gain no more than the share `tolerance` of its sum. One that comes within
    `near` of the best shares its fate. `caution` is the first damping.
    """
    (low, high), size = bounds, starts.shape[1]
    identity = np.eye(size)
    nudges = np.vstack([np.zeros(size), nudge * identity])

    def expand(positions: Floats) -> tuple[Floats, Floats]:
        """For each, the residuals and their derivatives, and the products of those."""
        found = residuals((positions[:, None] + nudges).reshape(-1, size)).reshape(len(positions), size + 1, -1)
        found[:, 1:] = (found[:, 1:] - found[:, :1]) / nudge
        return found, found @ found.transpose(0, 2, 1)

    position, (series, products) = starts.copy(), expand(starts)
    squares, slope, curvature = products[:, 0, 0], products[:, 1:, 0], products[:, 1:, 1:]  # views
    damping, stiffness = np.full(len(starts), caution), np.zeros_like(position)
    joined = np.zeros(len(starts), bool)
    for _ in range(steps):
        stiffness = np.maximum(0.5 * stiffness, curvature.diagonal(0, 1, 2))
        loose = np.where(slope > 0, position > low, position < high)
        floor = 1e-6 * stiffness.max(axis=1, keepdims=True) + 1e-200
        system = curvature * (loose[:, None] & loose[:, :, None])
        system += (damping[:, None] * (stiffness + floor))[:, None] * identity
        step = np.linalg.solve(system, (slope * loose)[..., None])[..., 0]
        gain = (step * slope).sum(axis=1) * (1 + damping)
        if near:
            joined = abs(position - position[leader := squares.argmin()]).max(axis=1) < near
            joined[leader] = False
        if not len(going := ((gain > tolerance * squares + 1e-28) & (damping < _HOPELESS) & ~joined).nonzero()[0]):
            break
        trial = position - np.minimum(np.maximum(step, -_LONGEST_STEP), _LONGEST_STEP)
        new, found = expand(trial := np.minimum(np.maximum(trial[going], low), high))
        better = found[:, 0, 0] < squares[going]
        moved = going[better]
        position[moved], series[moved], products[moved] = trial[better], new[better], found[better]
        damping[going] = np.maximum(damping[going] * np.where(better, 0.15, 8.0), 1e-10)
    ends = np.where(joined, squares.argmin(), np.arange(len(starts)))
    return position[ends], squares[ends], series[ends]
