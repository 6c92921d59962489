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
) -> tuple[Floats, Floats]:
    """The minimum that each start leads to, and its sum of squares.

    `residuals` maps (trials, parameters) to (trials, readings), and a change of 1 in a parameter is a large one. A
    start is done once a step could gain no more than the share `tolerance` of its sum.
    """
    (low, high), size = bounds, starts.shape[1]
    identity = np.eye(size)
    nudges = np.vstack([np.zeros(size), nudge * identity])

    def expand(positions: Floats) -> tuple[Floats, Floats, Floats]:
        found = residuals((positions[:, None] + nudges).reshape(-1, size)).reshape(len(positions), size + 1, -1)
        found[:, 1:] = (found[:, 1:] - found[:, :1]) / nudge
        products = found @ found.transpose(0, 2, 1)
        return products[:, 0, 0], products[:, 1:, 0], products[:, 1:, 1:]

    position = starts.copy()
    squares, slope, curvature = expand(position)
    damping, stiffness = np.full(len(starts), 1e-2), np.zeros_like(position)
    for _ in range(steps):
        stiffness = np.maximum(0.5 * stiffness, curvature.diagonal(0, 1, 2))
        loose = np.where(slope > 0, position > low, position < high)
        floor = 1e-6 * stiffness.max(axis=1, keepdims=True) + 1e-200
        system = curvature * (loose[:, None] & loose[:, :, None])
        system += (damping[:, None] * (stiffness + floor))[:, None] * identity
        step = -np.linalg.solve(system, (slope * loose)[..., None])[..., 0]
        gain = -(step * slope).sum(axis=1) * (1 + damping)
        if not len(going := np.flatnonzero((gain > tolerance * squares + 1e-28) & (damping < _HOPELESS))):
            break
        trial = np.clip(position[going] + np.clip(step[going], -_LONGEST_STEP, _LONGEST_STEP), low, high)
        found = expand(trial)
        better = found[0] < squares[going]
        for own, new in zip((position, squares, slope, curvature), (trial, *found), strict=True):
            own[going[better]] = new[better]
        damping[going] = np.maximum(damping[going] * np.where(better, 0.15, 8.0), 1e-10)
    return position, squares
