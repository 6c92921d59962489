import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from steps import same_results

from chemlab_gym import ChemLabError, EpisodeError

KINETICS = "ChemLab/Kinetics-v0"


def assert_same_play(first, second, steps=60, disabled=False):
    random = np.random.default_rng(0)
    for _ in range(steps):
        actions = random.uniform(-1.1, 1.1, first.action_space.shape).astype(np.float32)
        step = first.step(actions)
        assert same_results(step, second.step(actions))
        parts = step[4].get("final_info", step[4])
        assert np.array_equal(parts.get("_accuracy", np.zeros_like(step[2])), step[2])
        if disabled and step[2].any():
            resets = [envs.reset(options={"reset_mask": step[2].copy()}) for envs in (first, second)]
            assert same_results(*resets)
        step[0].fill(7), step[1].fill(7), step[2].fill(True)  # nothing later may depend on these


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_native_batch_equals_single_environments(family, mode):
    native = gym.make_vec(family.id, 70, autoreset_mode=mode)
    sync = gym.make_vec(family.id, 70, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    assert (native.action_space, native.observation_space) == (sync.action_space, sync.observation_space)
    assert native.metadata["autoreset_mode"] is mode
    assert same_results(native.reset(seed=3), sync.reset(seed=3))
    assert_same_play(
        native, sync, 60 if family.apparatus.one_number_a_turn else 20, disabled=mode is AutoresetMode.DISABLED
    )


@pytest.mark.parametrize("mode", AutoresetMode)
def test_threads_change_nothing(mode):
    one, three = (gym.make_vec(KINETICS, 1000, threads=threads, autoreset_mode=mode) for threads in (1, 3))
    one.reset(seed=0), three.reset(seed=0)
    assert_same_play(one, three, disabled=mode is AutoresetMode.DISABLED)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_made_mid_episode_continues_identically(duplicate):
    envs = gym.make_vec(KINETICS, 8, threads=2)
    envs.reset(seed=0)
    envs.step(np.zeros((8, 6)))
    assert_same_play(duplicate(envs), envs)


def test_seed_lists_make_groups_and_leave_other_slots_running():
    envs = gym.make_vec(KINETICS, 3)
    first = envs.reset(seed=[7, np.int64(7), 8])[0]
    assert first[0].tolist() == first[1].tolist() != first[2].tolist()
    second = envs.reset(seed=[None, 7, 7], options={"reset_mask": np.array([True, True, False])})[0]
    assert second[0].tolist() != first[0].tolist()
    assert second[1:].tolist() == first[1:].tolist()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_bad_action_names_its_slot_and_changes_no_slot(threads):
    envs, untouched = (gym.make_vec(KINETICS, 4, threads=threads) for _ in range(2))
    envs.reset(seed=0), untouched.reset(seed=0)
    actions = np.zeros((4, 6), np.float32)
    actions[3, 2] = np.inf
    with pytest.raises(ChemLabError, match=r"slot 3.*rate_constant_per_min.*inf"):
        envs.step(actions)
    with pytest.raises(ChemLabError, match=r"shape \(4, 6\)"):
        envs.step(actions[0])
    with pytest.raises(ChemLabError, match="seed"):
        envs.reset(seed=[1, 2, 3, -4])
    with pytest.raises(ChemLabError, match="tolerance"):
        envs.reset(seed=5, options={"noise": 2, "tolerance": -1})
    assert_same_play(envs, untouched)


def test_without_autoreset_a_finished_slot_is_named():
    envs = gym.make_vec(KINETICS, 3, autoreset_mode="Disabled")
    with pytest.raises(EpisodeError, match="not started"):
        envs.step(np.zeros((3, 6)))
    envs.reset(seed=0)
    envs.step(np.eye(3, 6, -1))
    with pytest.raises(EpisodeError, match="slot 1: the episode is over"):
        envs.step(np.zeros((3, 6)))
    assert envs.lab(0).remaining == 5


def test_a_curriculum_sets_each_slot():
    native, sync = gym.make_vec(KINETICS, 2), gym.make_vec(KINETICS, 2, vectorization_mode="sync")
    for envs in (native, sync):
        envs.reset(seed=0)
        envs.set_attr("noise", [0.5, 2.0])
        envs.set_attr("tolerance", 9.0)
    assert native.get_attr("noise") == sync.get_attr("noise") == (0.5, 2.0)
    assert_same_play(native, sync)


def test_gymnasium_vector_wrappers_work():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(KINETICS, 4))
    envs.reset(seed=0)
    assert envs.action_space.sample() in envs.action_space
    infos = [envs.step(np.zeros((4, 6)))[4] for _ in range(7)]
    assert infos[-1]["episode"]["l"].tolist() == [7] * 4


WORKERS = """
import sys, numpy as np, gymnasium as gym
from stable_baselines3.common.vec_env import SubprocVecEnv

ID, ACTIONS = "chemlab_gym:ChemLab/Kinetics-v0", np.zeros((2, 6), np.float32)

def observations(envs):
    envs.reset(seed=4)
    return [envs.step(ACTIONS)[0].tolist() for _ in range(5)]

class Threaded(gym.Wrapper):
    def step(self, action):
        assert observations(inherited or gym.make_vec(ID, 2, threads=2))
        return self.env.step(action)

inherited = None
if __name__ == "__main__":
    inherited = gym.make_vec(ID, 2, threads=2)
    expected = observations(inherited)
    makers = [lambda: Threaded(gym.make(ID))] * 2
    workers = gym.vector.AsyncVectorEnv(makers, context=sys.argv[1])
    assert observations(workers) == expected
    workers.close()
    workers = SubprocVecEnv(makers, sys.argv[1])
    workers.seed(4), workers.reset()
    assert [workers.step(ACTIONS)[0].tolist() for _ in range(5)] == expected
    workers.close()
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_worker_processes_after_threads_have_run(method, tmp_path):
    (tmp_path / "workers.py").write_text(WORKERS)
    assert subprocess.run([sys.executable, tmp_path / "workers.py", method], timeout=300).returncode == 0


def test_call_gives_what_a_sync_vector_env_gives():
    both = [gym.make_vec(KINETICS, 3, mode, render_mode="ansi") for mode in ("vector_entry_point", "sync")]
    for envs in both:
        envs.set_attr("noise", [1, 2, 3])
        envs.call("set_wrapper_attr", "tolerance", 4)
        envs.reset(seed=0)
    names = ("render", "noise", "tolerance", "layout", "action_space", "render_mode", "family")
    for name, *arguments in (*zip(names), ("get_wrapper_attr", "noise"), ("to_named", np.ones(6))):
        assert both[0].call(name, *arguments) == both[1].call(name, *arguments), name
    assert both[0].call("noise") == (1, 2, 3)
    with pytest.raises(AttributeError, match="frobnicate"):
        both[0].call("frobnicate")
    for name, *arguments in (("reset",), ("set_wrapper_attr", "budget", 3)):
        with pytest.raises(ChemLabError):
            both[0].call(name, *arguments)
