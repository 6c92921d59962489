"""Settings to try where a signal is too sharp for any grid.

Such a feature lies near a reading that has met it, or where a setting equals a hidden quantity in the same unit: at a
peak's centre, a half-life, a Michaelis constant.
"""

import math
from typing import Any

from chemlab_gym.bayes.kernels import Model
from chemlab_gym.engine.compiled import out_of_line
from chemlab_gym.engine.draws import Key, derive, normal, uniform
from chemlab_gym.engine.scales import CHOICE, position_of
from chemlab_gym.scoring import clip

_LONGEST_STEP, _DECADES = 0.3, 3.0


@out_of_line
def suggest(model: Model, hidden: Any, readings: Any, best: Any, key: Key, trial: Any) -> None:
    """Write the positions of one, from the particles' hidden values and the positions of the best so far."""
    kind, which = uniform(derive(key, -1)), uniform(derive(key, -2))
    step = _LONGEST_STEP * math.exp(-math.log(10) * _DECADES * uniform(derive(key, -3)))
    for field in range(len(trial)):
        scale, luck = model.settings[field], derive(key, field)
        if kind < 0.15:
            position = 2 * uniform(luck) - 1
        elif scale.axis == CHOICE:
            position = best[field]
        elif kind < 0.5:
            position = _like_a_hidden_value(model, field, hidden[:, int(which * hidden.shape[1])], luck, best[field])
        elif kind < 0.7 and len(readings):
            earlier = readings[int(math.sqrt(which) * len(readings))]  # the later, the likelier
            position = position_of(scale, earlier[field]) + step * normal(luck)
        else:
            position = best[field] + step * normal(luck)
        trial[field] = best[field] if math.isnan(position) else clip(position, -1.0, 1.0)


def _like_a_hidden_value(model: Model, field: int, hidden: Any, key: Key, position: float) -> float:
    """Any one of those that the setting can reach, or else the position as it is."""
    scale, seen = model.settings[field], 0
    for column in range(len(hidden)):
        if model.alike[field, column] and scale.low <= hidden[column] <= scale.high:
            seen += 1
            position = position_of(scale, hidden[column]) if uniform(derive(key, column)) * seen < 1 else position
    return position
