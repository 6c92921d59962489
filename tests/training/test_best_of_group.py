"""A group's episodes are those that the env itself would play."""

import numpy as np
import pytest
import torch
from laboratories import CATALYST, FLAME, OVEN

from chemlab_gym import get_family
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.packing import subsets
from chemlab_gym.declaration.quantities import Linear
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import positions_of
from chemlab_gym.engine.ledger import HOLD
from chemlab_gym.options import Options
from chemlab_gym.training.best_of_group import best_answers
from chemlab_gym.training.distributions import middle_of
from chemlab_gym.training.list_search import ListSearch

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


def searched(tasks, count):
    """The best of draws that are uniform in the Box."""
    torch.manual_seed(0)
    ((first, subset),) = subsets(tasks.family.answers)
    draws = 2 * torch.rand(count, tasks.size, len(tasks.family.answers)) - 1
    search = ListSearch(first, subset, torch.rand(tasks.size, len(subset.candidates)).argsort())
    return best_answers(tasks, SUBMIT, draws.numpy(), np.ones(draws.shape, bool), [search])[0]


@pytest.mark.parametrize("family", [FLAME, CATALYST], ids=str)
def test_the_search_among_lists_ends_near_the_right_answer(family):
    tasks = begun(family, np.arange(30))
    tasks.step(np.hstack([np.ones((30, 1 + len(family.settings))), np.nan_to_num(searched(tasks, 600))]), HOLD)
    assert np.median(tasks.grades[:, 0]) > 0.9


@pytest.mark.parametrize("size", [(0, 4), (2, 3), (2, 2)])
def test_a_move_changes_one_member_and_names_none_twice(size):
    torch.manual_seed(0)
    subset = Subset("abcde", Linear(1, 2, "weight"), "letters", size=size)
    search, most = ListSearch(0, subset, torch.rand(50, 5).argsort()), size[1]
    answers = torch.cat([torch.zeros(50, 1), middle_of(torch.arange(most), 5).expand(50, -1), torch.rand(50, most)], 1)
    search.shorten(answers)

    def members(row):
        count = size[0] + int((row[0] + 1) / 2 * (most - size[0] + 1))
        return list(zip(row[1 : 1 + count].tolist(), row[1 + most :].tolist(), strict=False))

    assert {len(members(row)) for row in answers} == {size[0]}
    met, sizes = set(), set()
    for _ in range(20):
        before = [set(members(row)) for row in answers]
        search.move(answers, torch.rand(answers.shape))
        for old, new in zip(before, map(members, answers), strict=True):
            assert max(len(old - set(new)), len(set(new) - old)) == 1
            assert len(dict(new)) == len(new)
            met, sizes = met | dict(new).keys(), sizes | {len(new)}
    assert (len(met), sizes) == (5, set(range(size[0], most + 1)))
