"""What the single environment and each slot of a vector environment have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from chemlab_gym.declaration.apparatus import SUBMIT
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.layout import Layout
from chemlab_gym.errors import ChemLabError, shown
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

        name = name_of(self.family, action)
        return named.to_box(self.lab, name, action[name], clip)

    def to_named(self, action: Any) -> dict[str, Values]:
        """The named action that does what a Box one would do now. One that would be refused is its answer."""
        from chemlab_gym.gyms import named

        return named.to_named(self.lab, action)

    def render(self) -> Any:
        return render(self.lab, self.render_mode)


def name_of(family: Family, action: object) -> str:
    """The one key of a named action."""
    operations = family.apparatus.operations
    if isinstance(action, Mapping) and len(action) == 1:
        [name] = action
        if name in operations or name == SUBMIT:
            return str(name)
    names = " or ".join(map(repr, (*operations, SUBMIT)))
    found = list(action) if isinstance(action, Mapping) else action
    raise ChemLabError(f"a named action has the one key {names}, not {shown(found)}")
