"""What a plan would read if each of a few sets of hidden values were the truth."""

import math
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.bayes.kernels import Model
from chemlab_gym.bayes.likelihood import column_of, noise_of
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.bench import replayed
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.intrinsics import copy_rows, load, store
from chemlab_gym.engine.jit.pointers import Row, Table, Tables, per_family
from chemlab_gym.engine.ledger import Floats

MEANS, VARIANCES = range(2)


class Rollout(NamedTuple):
    """Of the last plan, whose beginning the next one often shares."""

    settings: Floats  # (operations + 1, settings), and NaN after the last
    benches: Floats  # (operations + 1, sets, bench): before each operation
    predictions: Floats  # (numbers read, 2, sets)


def rollout_for(family: Family, sets: int, depth: int) -> Rollout:
    return Rollout(
        np.empty((depth + 1, len(family.settings))),
        np.empty((depth + 1, sets, len(family.apparatus.state))),
        np.empty((depth * family.apparatus.width, 2, sets)),
    )


def start(model: Model, given: Any, readings: Any, hidden: Any, work: Rollout) -> None:
    """Begin with the benches as these operations leave them."""
    replay_benches(model, given, readings, hidden, work.benches[0])
    work.settings[0, 0] = math.nan


def advance(model: Model, given: Any, row: Any, hidden: Any, work: Rollout) -> int:
    """Begin one operation later. Gives how many numbers it reads, which are now the first predictions."""
    count = roll_out(model, given, row, hidden, work.settings, work.benches, work.predictions)
    copy_rows(work.benches[1], work.benches[0])
    work.settings[0, 0] = math.nan
    return count


@per_family
def replay_benches(chem: Chemistry, numbers: Row, readings: Table, hidden: Table, benches: Table) -> None:
    for r in range(len(benches)):
        store(benches, replayed(chem, column_of(chem.Hidden, hidden, r), load(chem.Given, numbers), readings), r)


@per_family
def roll_out(
    chem: Chemistry, numbers: Row, settings: Table, hidden: Table, last: Table, benches: Tables, predictions: Tables
) -> int:
    """Bring the arrays of a `Rollout` up to this plan. Gives how many numbers are read."""
    given, count = load(chem.Given, numbers), 0
    for turn in range(len(settings)):
        setting = load(chem.Setting, settings, turn)
        if setting != load(chem.Setting, last, turn):
            store(last, setting, turn)
            last[turn + 1, 0] = math.nan
            for r in range(hidden.shape[1]):
                truth = column_of(chem.Hidden, hidden, r)
                bench = chem.act(truth, given, load(chem.Bench, benches, turn, r), setting)
                store(benches, bench, turn + 1, r)
                means = chem.means(truth, given, bench, setting)
                for channel in range(chem.channels(setting)):
                    sd = noise_of(chem, truth, given, setting, means[channel])
                    predictions[count + channel, MEANS, r] = means[channel]
                    predictions[count + channel, VARIANCES, r] = sd * sd
        count += chem.channels(setting)
    return count
