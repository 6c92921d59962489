"""Whether a family follows the Gymnasium API, and whether its right answers earn the reward in every form."""

import warnings
from collections.abc import Iterator

import numpy as np
from gymnasium.utils.env_checker import check_env

from chemlab_gym.agents.schedules import even_schedule, first_tasks, follow
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of, values_at
from chemlab_gym.engine.ledger import Floats
from chemlab_gym.gyms.single import LabEnv


def interface_faults(family: Family) -> Iterator[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            check_env(LabEnv(family), skip_render_check=True)
    except (AssertionError, Warning) as error:
        yield f"Gymnasium's checker finds: {error}"


def measured(family: Family, split: str, tasks: int) -> Batch:
    """Episodes after some operations: evenly spaced ones first, and then any."""
    batch = first_tasks(family, split, tasks)
    even = min(batch.turns, family.readings_needed)
    follow(batch, even_schedule(family, batch.budget)[:even])
    for positions in np.random.default_rng(0).uniform(-1, 1, (batch.turns - even, tasks, len(family.settings))):
        batch.measure(values_at(family, "settings", positions))
    return batch


def solution_faults(batch: Batch) -> Iterator[str]:
    family, right, split = batch.family, batch.right_answers(), batch.options.split
    if (worst := batch.grades_for(right)[:, 0].min()) < 0.999:
        yield f"the right answer to a task of the {split} split scores only {worst:.4f}"
        return
    if (worst := batch.grades_for(right)[:, 1 + family.info_names.index("shaped")].min()) < 0.999:
        yield f"the right answer to a task of the {split} split earns a shaped reward of only {worst:.4f}"
    positions = positions_of(family, "answers", right)
    if (worst := batch.grades_for(values_at(family, "answers", positions.clip(-1, 1)))[:, 0].min()) < 0.99:
        absent = (right == 0) & [bool(quantity.when) for quantity in family.answers.values()]
        outside = ((np.abs(positions) > 1 + 1e-9) & ~absent).any(axis=0)
        names = ", ".join(name for name, beyond in zip(family.answers, outside, strict=True) if beyond)
        yield f"a Box action can score only {worst:.3f} on a task of the {split} split; widen the range of {names}"
    if (mean := batch.grades_for(at_three_figures(family, right))[:, 0].mean()) < 0.97:
        yield f"written to three figures, right answers of the {split} split average only {mean:.3f}; widen the widths"


def at_three_figures(family: Family, answers: Floats) -> Floats:
    """As a person would write them."""
    rounded = answers.copy()
    for column, (name, quantity) in enumerate(family.answers.items()):
        if not isinstance(quantity, Choice):
            written = [float(f"{number:.3g}") for number in answers[:, column]]
            rounded[:, column] = np.clip(written, *family.answer_limits.get(name, (-np.inf, np.inf)))
    return rounded
