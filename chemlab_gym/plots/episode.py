"""An episode's charts, worked out from its family's declaration.

The hidden values arrive only inside a `Grade`, so charts without one cannot show them.
"""

import numpy as np

from chemlab_gym.bayes import Posterior
from chemlab_gym.errors import ChemLabError
from chemlab_gym.grades import Grade
from chemlab_gym.lab import Lab
from chemlab_gym.plots.history import History
from chemlab_gym.plots.scene import Scene
from chemlab_gym.plots.sweep import roles_of, sweep_scene


def scenes_of(
    lab: Lab,
    grade: Grade | None,
    posterior: Posterior | None = None,
    *,
    across: str | None = None,
    points: int = 400,
    steady: bool = False,
) -> list[Scene]:
    """`steady` scenes keep the declared axes where they can, as the frames of a video should."""
    family, apparatus, given = lab.family, lab.family.apparatus, lab.given
    known = np.array([quantity.to_number(name, given[name]) for name, quantity in family.given.items()])
    rows = np.array(list(map(apparatus.to_row, lab.readings))).reshape(-1, len(family.settings) + apparatus.width)
    if apparatus.only_reading:
        return [sweep_scene(roles_of(family, across), known, rows, grade, posterior, points, steady)]
    if across is not None:
        raise ChemLabError(f"x is for a laboratory that reads one number with one instrument, unlike {family.name}")
    return History(lab, known, rows, grade, posterior).scenes(apparatus.turns(lab.budget) if steady else None)
