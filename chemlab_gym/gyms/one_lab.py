"""What the single environment and each slot of a vector environment have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.layout import Layout
from chemlab_gym.gyms.curriculum import Curriculum
from chemlab_gym.gyms.rendering import METADATA, render

if TYPE_CHECKING:
    from chemlab_gym.lab import Lab


class OneLab(Curriculum, gym.Env[NDArray[np.float32], Any]):
    metadata = METADATA
    family: Family
    layout: Layout
    lab: "Lab"

    def to_box(self, action: Mapping[str, Any], clip: bool = False) -> NDArray[np.float32]:
        """The Box action that does what a named one would do now, to the precision of float32.

        The numbers that it does not use are 0. An answer outside the Box is refused, unless it may be clipped.
        """
        from chemlab_gym.gyms import named  # it loads Numba

        box: NDArray[np.float32] = named.to_box(self.family, named.standing_of(self.lab), {0: action}, clip)[0]
        return box

    def to_named(self, action: Any) -> dict[str, Values]:
        """The named action that does what a Box one would do now. One that the budget cannot pay for is its answer.

        One that the bench refuses is that operation: by name it raises, and as a Box action it wastes its cost.
        """
        from chemlab_gym.gyms import named

        box = self.batch.flat_actions(action, (self.batch.action_size,))
        return named.to_named(self.family, named.standing_of(self.lab), box)[0]

    def render(self) -> Any:
        return render(self.lab, self.render_mode)
