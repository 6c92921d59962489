import gymnasium as gym
import numpy as np
import pytest

from chemlab_gym import ChemLabError, Lab
from chemlab_gym.options import hashed_seed


def task(lab):
    return lab.given, lab.submit().truth


def hidden_values(family, seed, count=2000, **options):
    envs = gym.make_vec(family.id, count, **options)
    envs.reset(seed=seed)
    return {row.tobytes() for row in envs.batch.hidden}


def test_each_reset_takes_the_next_index_however_the_episode_went(core_family):
    env = gym.make(core_family.id)
    env.reset(seed=9)
    for index, steps in enumerate((0, 3, 7, 1)):
        assert env.unwrapped.lab.given == Lab(core_family, seed=9, index=index).given
        for _ in range(steps):
            env.step(np.zeros(env.action_space.shape))
        env.reset()


def test_splits_salts_and_training_runs_share_no_task(family):
    streams = [hidden_values(family, 0, split=split) for split in ("train", "eval", "challenge")]
    streams += [hidden_values(family, 0, salt="private")]
    streams += [hidden_values(family, hashed_seed(seed)) for seed in (0, 1)]
    assert len(set.union(*streams)) == 2000 * len(streams)


def test_options_leave_the_hidden_values_alone(family):
    options = {"noise": 3, "tolerance": 0.5, "budget": 17, "replicate": 4}
    assert hidden_values(family, 1, 50) == hidden_values(family, 1, 50, **options)


def test_a_replicate_changes_the_noise_alone():
    labs = [Lab("kinetics", seed=1, replicate=replicate) for replicate in (0, 0, 1)]
    readings = [lab.measure(time_min=5) for lab in labs]
    assert readings[0] == readings[1] != readings[2]
    assert task(labs[0]) == task(labs[2])


def test_the_challenge_split_is_noisier(family):
    levels = [name for name, quantity in family.given.items() if quantity.axis == "noise"]
    easy, hard = (Lab(family, seed=0, split=split).given for split in ("eval", "challenge"))
    assert all(hard[name] > easy[name] for name in levels)


def test_given_values_have_four_figures(family):
    for seed in range(20):
        given = Lab(family, seed=seed).given
        numbers = np.hstack([value for value in given.values() if not isinstance(value, str)]).tolist()
        assert numbers == [float(f"{value:.4g}") for value in numbers]


def test_any_whole_number_is_a_seed():
    assert task(Lab("kinetics", seed=np.uint8(5))) == task(Lab("kinetics", seed=5))
    tasks = [task(Lab("kinetics", seed=seed))[1]["rate_constant_per_min"] for seed in (0, 2**32, 2**64, 10**5000)]
    assert len(set(tasks)) == 4
    env, envs = gym.make("ChemLab/Kinetics-v0"), gym.make_vec("ChemLab/Kinetics-v0", 2)
    assert env.reset(seed=2**64)[0].tolist() == envs.reset(seed=np.uint64(2**64 - 1))[0][1].tolist()
    assert env.reset(seed=np.int32(3))[0].tolist() == envs.reset(seed=3)[0][0].tolist()


@pytest.mark.parametrize("seed", [-1, 1.5, "3", True])
def test_anything_else_is_not(seed):
    with pytest.raises(ChemLabError, match="seed must be a whole number"):
        Lab("kinetics", seed=seed)


def test_unseeded_tasks_differ():
    assert task(Lab("kinetics")) != task(Lab("kinetics"))


def test_tasks_that_differ_only_in_what_is_hidden_look_the_same(family):
    given, truth = task(Lab(family, seed=1))
    views = []
    for seed, hidden in ((1, truth), (2, task(Lab(family, seed=2, given=given))[1])):
        env = gym.make(family.id, given=given, hidden=hidden, render_mode="ansi")
        observation, info = env.reset(seed=seed)
        lab = env.unwrapped.lab
        views.append((observation.tolist(), info, env.render(), lab.given, lab.limits, repr(lab), lab.grade))
    assert hidden != truth
    assert views[0] == views[1]
