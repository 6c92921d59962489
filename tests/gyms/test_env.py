import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from chemlab_gym import ChemLabError, EpisodeError, Lab, get_family
from chemlab_gym.engine.conversions import positions_of
from chemlab_gym.envs import KineticsEnv

KINETICS = "ChemLab/Kinetics-v0"
MEASURE, SUBMIT = np.array([[-1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]], np.float32)


def play(env, steps=30):
    """Observations and rewards under seeded random actions, as plain lists."""
    trace = []
    for action in np.random.default_rng(0).uniform(-1, 1, (steps, *env.action_space.shape)).astype(np.float32):
        observation, reward, terminated, _, info = env.step(action)
        trace.append((observation.tolist(), reward, terminated, info))
        if terminated:
            trace.append(env.reset()[0].tolist())
    return trace


def started(id=KINETICS, seed=0, **options):
    env = gym.make(id, **options)
    env.reset(seed=seed)
    return env


def test_gymnasium_accepts_every_family(family):
    check_env(gym.make(family.id).unwrapped)


def test_the_class_and_the_module_prefix_give_the_same_environment():
    direct = KineticsEnv()
    direct.reset(seed=0)
    assert play(direct) == play(started(f"chemlab_gym:{KINETICS}"))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_episode_continues_identically(family, duplicate):
    env = started(family.id)
    actions = (np.full(env.action_space.shape, position) for position in (-0.5, -0.9, 0, 0.5))
    env.step(next(action for action in actions if not started(family.id).step(action)[2]))  # one that is allowed
    twin = duplicate(env)
    assert twin.unwrapped.lab.readings == env.unwrapped.lab.readings
    assert play(twin) == play(env)
    assert twin.unwrapped.lab.readings == env.unwrapped.lab.readings


def test_changing_what_was_returned_changes_nothing():
    env, untouched = gym.make(KINETICS), started()
    env.reset(seed=0)[0].fill(9)
    env.step(MEASURE)[0].fill(9)
    env.unwrapped.lab.given.clear()
    env.unwrapped.lab.readings[0].clear()
    untouched.step(MEASURE)
    assert play(env) == play(untouched)


def test_box_named_and_lab_play_one_episode(family):
    box, named, lab = started(family.id, 5), started(family.id, 5), Lab(family, seed=5)
    apparatus, readings = family.apparatus, 0
    for position in np.linspace(-0.9, 0.6, box.unwrapped.batch.turns):
        action = np.full(box.action_space.shape, position, np.float32)
        if copy.deepcopy(box).step(action)[2]:  # it would be refused, and hand in the answer
            continue
        observation, reading = box.step(action)[0], box.unwrapped.lab.readings[-1]
        setting, readings = apparatus.without_result(reading), readings + 1
        assert lab.measure(**setting) == reading
        named_observation = named.step({setting.pop("operation", next(iter(apparatus.operations))): setting})[0]
    assert readings == family.budget if apparatus.one_number_a_turn else readings > 1
    settings = [quantity for operation in apparatus.operations.values() for quantity in operation.settings.values()]
    continuous = all(quantity.axis != "choice" for quantity in settings)
    assert not continuous or named_observation == pytest.approx(observation, abs=1e-5)
    solution = copy.deepcopy(lab).submit().solution
    position = np.nan_to_num(positions_of(family, "answers", lab.check(solution))[0]).clip(-1, 1) * 0.99
    flag = 1 if lab.remaining else -1  # with the budget spent, any action submits
    _, reward, terminated, truncated, info = box.step(np.r_[flag, np.zeros(len(family.settings)), position])
    assert (terminated, truncated) == (True, False)
    answer = box.unwrapped.lab.grade.answer
    named_reward, named_info = named.step({"submit": answer})[1::3]
    # The Box's weights are divided by their sum to be shown as probabilities, and again to be graded.
    slack = 0 if family.answers.is_plain else 1e-12
    assert {"reward": named_reward, **named_info} == pytest.approx({"reward": reward, **info}, rel=0, abs=slack)
    assert lab.submit(**answer).reward == named_reward > 0


def test_the_flag_submits_only_near_one():
    assert [started().step(np.r_[flag, np.zeros(5)])[2] for flag in (-1, 0, 0.85, 0.95, 1)] == [0, 0, 0, 1, 1]


@given(arrays(float, (7, 6), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_finite_actions_are_clipped(actions):
    wild, clipped = started(), started()
    for action in actions:
        step, expected = wild.step(action.tolist()), clipped.step(np.clip(action, -1, 1).astype(np.float32))
        assert (step[0].tolist(), step[1:]) == (expected[0].tolist(), expected[1:])
        assert step[0] in wild.observation_space
        assert 0 <= step[1] <= 1
        if step[2]:
            break


def test_strided_and_read_only_actions_work():
    action = np.linspace(-1, 1, 12, dtype=np.float32)[::2]
    action.flags.writeable = False
    assert started().step(action)[0].tolist() == started().step(action.copy())[0].tolist()


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (np.zeros(5, np.float32), r"shape \(6,\), not \(5,\)"),
        (np.zeros((1, 6), np.float32), "shape"),
        (0.5, "shape"),
        (None, "array of numbers"),
        ("measure", "array of numbers"),
        ([0, [0, 0], 0, 0, 0, 0], "array of numbers"),
        (np.array([0, np.nan, 0, 0, 0, 0], np.float32), r"action\[1\] \(time_min\) is nan"),
        ([0, 0, 0, -np.inf, 0, 0], "half_life_min.*-inf"),
        ({"measure": {"time_min": 1e6}}, "time_min.*outside its limits"),
        ({"measure": {"time": 1}}, "unknown field 'time'.*time_min"),
        ({"measure": {"time_min": True}}, "must be a number"),
        ({"measure": 3}, "expected the fields time_min"),
        ({"weigh": {}}, "'measure' or 'submit'"),
    ],
)
def test_a_bad_action_names_its_cause_and_changes_nothing(action, cause):
    env = started()
    with pytest.raises(ChemLabError, match=cause):
        env.step(action)
    assert play(env) == play(started())


@pytest.mark.parametrize("action", [MEASURE, {"measure": {"time_min": 1}}, {"submit": {}}])
def test_a_step_outside_an_episode_raises(action):
    env = gym.make(KINETICS)
    with pytest.raises(EpisodeError, match="not started"):
        env.step(action)
    env.reset(seed=0)
    env.step(SUBMIT)
    with pytest.raises(EpisodeError, match="is over"):
        env.step(action)


def test_a_named_reading_past_the_budget_raises():
    env = started(budget=1)
    env.step({"measure": {"time_min": 1}})
    with pytest.raises(EpisodeError, match="budget of 1"):
        env.step({"measure": {"time_min": 1}})
    assert env.step(MEASURE)[2]


def test_an_invalid_named_submission_scores_nothing():
    _, reward, terminated, _, info = started().step({"submit": {"rate_constant_per_min": 0.1}})
    assert (reward, terminated, info["accuracy"]) == (0.0, True, 0.0)
    assert "half_life_min" in info["error"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"split": "test"}, "train, eval, challenge"),
        ({"nosie": 2}, "unknown option 'nosie'.*noise"),
        ({"budget": 0}, "budget"),
        ({"budget": 2.5}, "budget"),
        ({"noise": -1}, "noise"),
        ({"noise": float("nan")}, "noise"),
        ({"tolerance": 0}, "tolerance"),
        ({"replicate": -1}, "replicate"),
        ({"salt": 7}, "salt"),
        ({"render_mode": "pdf"}, "ansi, rgb_array"),
    ],
)
def test_a_bad_option_names_its_cause(options, cause):
    with pytest.raises(ChemLabError, match=cause):
        KineticsEnv(**options)


def test_noise_and_tolerance_change_between_episodes():
    env = started()
    env.unwrapped.noise, env.unwrapped.tolerance = 2, 3
    assert (env.unwrapped.lab.given["noise_sd"], env.unwrapped.lab.tolerance) == (0.025, 1)
    env.reset()
    assert (env.unwrapped.lab.given["noise_sd"], env.unwrapped.lab.tolerance) == (0.05, 3)
    env.reset(options={"noise": 4})
    assert (env.unwrapped.lab.given["noise_sd"], env.unwrapped.noise) == (0.1, 4)


def test_our_own_bug_raises_and_is_never_a_reward():
    kinetics = get_family("kinetics")
    lab = Lab(replace(kinetics, accuracy=kinetics.accuracy._replace(error=lambda answer, hidden, given: np.nan)), 0)
    with pytest.raises(FloatingPointError, match="NaN"):
        lab.submit(rate_constant_per_min=1, half_life_min=1, next_measurement_min=1, predicted_absorbance=1)
    assert not lab.done


def test_threads_each_with_an_environment_do_not_meet():
    with ThreadPoolExecutor(16) as pool:
        traces = list(pool.map(lambda seed: play(started(seed=seed), 300), range(16)))
    assert traces == [play(started(seed=seed), 300) for seed in range(16)]


def test_a_missing_extra_says_what_to_install():
    code = "import sys; sys.modules['stable_baselines3'] = None; from chemlab_gym.cli import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", code, "train", "kinetics"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "chemlab-gym[rl]" in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_spec_remakes_a_private_env_but_never_writes_out_its_salt(make):
    env = make("ChemLab/Kinetics-v0", salt="pepper")
    assert "pepper" not in env.spec.to_json() + repr(env.spec) + env.spec.pprint(disable_print=True, print_all=True)
    private, public = env.reset(seed=0)[0].tolist(), make("ChemLab/Kinetics-v0").reset(seed=0)[0].tolist()
    assert make(pickle.loads(pickle.dumps(make(env.spec).spec))).reset(seed=0)[0].tolist() == private != public


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_private_spec_from_json_is_refused_until_it_is_told_which_tasks(family, make):
    def hidden(env):
        env.reset(seed=0)
        return (env.unwrapped.lab if make is gym.make else env.lab(0)).submit().truth

    env = make(family.id, salt="pepper")
    saved = env.spec.to_json()
    with pytest.raises(ChemLabError, match="saved without its salt"):
        make(type(env.spec).from_json(saved))
    assert hidden(make(type(env.spec).from_json(saved), salt="pepper")) == hidden(env)
    assert hidden(make(type(env.spec).from_json(saved), salt="")) == hidden(make(family.id)) != hidden(env)


def test_a_private_slab_spec_from_json_is_refused_too():
    spec = gym.make("ChemLab/Slab-v0", salt="pepper").spec
    with pytest.raises(ChemLabError, match="saved without its salt"):
        gym.make(type(spec).from_json(spec.to_json()))


def test_every_info_has_the_same_keys_and_adds_up_to_the_grade():
    env = gym.make("ChemLab/Kinetics-v0")
    infos = [env.reset(seed=0)[1], env.step({"measure": {"time_min": 1}})[4]]
    infos += [env.step(np.zeros(6))[4] for _ in range(6)]
    grade = env.unwrapped.lab.grade
    errors = {f"{name}_error": size for name, size in grade.errors.items()}
    totals = {name: sum(info[name] for info in infos) for name in infos[0]}
    assert totals == grade.parts | {"score": grade.score, "shaped": grade.shaped} | errors
