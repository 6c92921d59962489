"""The arrays that hold a batch of episodes."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family

Floats = NDArray[np.float64]

OBSERVATION_LIMIT = 5.0
# What a step does to a slot whose episode is over: refuse it, start the next, have started it already, or leave it.
NO_AUTORESET, NEXT_STEP, SAME_STEP, HOLD = range(4)


class Ledger(NamedTuple):
    """All the state of a batch, the hidden part included. Agents never hold one."""

    slots: Any  # (n,) records of `slot_type`
    readings: Floats  # (n, turns, settings + results): a row for each operation
    observations: NDArray[np.float32]  # (n, observation size)
    pins: Floats  # the values that are not drawn and the ranges to draw from, as `tasks` lays them out


class Evidence(NamedTuple):
    """What the agents of a batch can see. It is all that the Bayesian engine is given."""

    given: Floats  # (n, given)
    readings: Floats  # (n, turns, settings + results)
    taken: NDArray[np.int64]  # (n,)
    tolerance: Floats  # (n,)
    left: Floats  # (n,): of the budget


class Outcome(NamedTuple):
    """What one step gives back."""

    observations: NDArray[np.float32]  # (n, observation size)
    final_observations: NDArray[np.float32]  # the same shape; set for the slots that a same-step autoreset restarts
    grades: Floats  # (1 + info names, n): 0 until an episode ends; but for the rewards, unset where none has
    terminated: NDArray[np.bool_]  # (n,)


@cache
def slot_type(family: Family) -> np.dtype[Any]:
    return np.dtype(
        [
            ("keys", "u8", (3,)),  # of the given, hidden and noise streams
            ("next_index", "u8"),
            ("next_noise", "f8"),
            ("next_tolerance", "f8"),
            ("replicate", "u8"),
            ("noise_key", "u8"),
            ("tolerance", "f8"),
            ("left", "f8"),
            ("budget", "i4"),
            ("taken", "i4"),
            ("over", "i4"),
            ("is_train", "?"),
            ("is_shaped", "?"),  # which of the two is its reward
            ("given", "f8", (len(family.given),)),
            ("hidden", "f8", (len(family.hidden),)),
            ("answer", "f8", (len(family.answers),)),
            ("right", "f8", (len(family.answers) if family.compares_answers else 1,)),  # NaN until it is needed
            ("grade", "f8", (1 + len(family.info_names),)),
            ("bench", "f8", (max(len(family.apparatus.state), 1),)),
        ],
        align=True,
    )
