"""What a plan would read if each of a few sets of hidden values were the truth."""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.cloud import noise_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry, out_of_line
from chemlab_gym.engine.jit.intrinsics import copy_rows, load, store
from chemlab_gym.engine.ledger import Floats

MEANS, VARIANCES = range(2)


class Rehearsal(NamedTuple):
    """Of the last plan, whose beginning the next one often shares."""

    settings: Floats  # (operations + 1, settings), and NaN after the last
    benches: Floats  # (operations + 1, sets, bench): before each operation
    predictions: Floats  # (numbers read, 2, sets)


def rehearsal_for(family: Family, sets: int, depth: int) -> Rehearsal:
    return Rehearsal(
        np.empty((depth + 1, len(family.settings))),
        np.empty((depth + 1, sets, len(family.apparatus.state))),
        np.empty((depth * family.apparatus.width, 2, sets)),
    )


def start(chem: Chemistry, given: Any, hidden: Any, work: Rehearsal) -> None:
    """Begin with fresh benches."""
    for r in range(len(hidden)):
        store(work.benches, chem.start(load(chem.Hidden, hidden, r), given), 0, r)
    work.settings[0, 0] = math.nan


def advance(chem: Chemistry, given: Any, row: Any, hidden: Any, work: Rehearsal) -> int:
    """Begin one operation later. Gives how many numbers it reads, which are now the first predictions."""
    count = rehearse(chem, given, row, hidden, work)
    copy_rows(work.benches[1], work.benches[0])
    work.settings[0, 0] = math.nan
    return count


@out_of_line
def rehearse(chem: Chemistry, given: Any, settings: Any, hidden: Any, work: Rehearsal) -> int:
    """Write the predictions. Gives how many numbers are read."""
    count = 0
    for turn in range(len(settings)):
        setting = load(chem.Setting, settings[turn])
        if setting != load(chem.Setting, work.settings[turn]):
            store(work.settings, setting, turn)
            work.settings[turn + 1, 0] = math.nan
            for r in range(len(hidden)):
                truth = load(chem.Hidden, hidden, r)
                bench = chem.act(truth, given, load(chem.Bench, work.benches, turn, r), setting)
                store(work.benches, bench, turn + 1, r)
                means = chem.means(truth, given, bench, setting)
                for channel in range(chem.channels(setting)):
                    sd = noise_of(chem, truth, given, setting, means[channel])
                    work.predictions[count + channel, MEANS, r] = means[channel]
                    work.predictions[count + channel, VARIANCES, r] = sd * sd
        count += chem.channels(setting)
    return count
