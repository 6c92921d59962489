"""A group's episodes are those that the env itself would play."""

import numpy as np
import pytest
from laboratories import FLAME, OVEN

from chemlab_gym import get_family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of
from chemlab_gym.engine.ledger import HOLD
from chemlab_gym.options import Options
from chemlab_gym.training.best_of_group import best_answers

SUBMIT = [np.ones(1, np.float32)]


def begun(family, indices, **options):
    batch = Batch(get_family(family), len(indices), Options(reward="shaped", **options))
    batch.begin(5, indices)
    return batch


@pytest.mark.parametrize("family", ["kinetics", OVEN], ids=str)
def test_copies_play_as_slots_that_were_dealt_the_same_tasks(family):
    original, dealt = begun(family, np.arange(3), noise=2), begun(family, np.tile(np.arange(3), 2), noise=2)
    copies, random = original.copies(2), np.random.default_rng(0)
    while not dealt.over.all():
        actions = random.uniform(-1, 0.9, (6, dealt.action_size))
        assert np.array_equal(*(batch.step(actions, HOLD)[0].observations for batch in (copies, dealt)))
    assert np.array_equal(copies.grades, dealt.grades)
    assert (original.over.any(), original.evidence().taken.any()) == (False, False)


def test_a_group_keeps_the_best_of_each_column():
    tasks = begun("uvvis", np.arange(20))
    right = positions_of(tasks.family, "answers", tasks.right_answers()).astype(np.float32)
    draws, fresh = np.stack([right + 0.3, right, right, right - 0.6]), np.zeros((4, *right.shape), bool)
    fresh[1, :, 0] = fresh[2, :, 1] = fresh[3, :, :2] = True
    best, steps = best_answers(tasks, SUBMIT, draws, fresh)
    assert np.array_equal(best, np.hstack([right[:, :2], draws[0, :, 2:]]))
    assert steps == 4 * 20


def test_nothing_is_imitated_beyond_the_end_of_a_list():
    tasks = begun(FLAME, np.arange(1))
    shortest = np.full((2, 1, len(FLAME.answers)), -0.9, np.float32)
    best, _ = best_answers(tasks, SUBMIT, shortest, np.ones(shortest.shape, bool))
    assert np.isnan(best[0]).tolist() == [bool(field.when) for field in FLAME.answers.values()]
    assert np.isnan(best).any()
