import copy
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scripts import as_shown, every_family

from chemlab_gym import ChemLabError, EpisodeError, Lab
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.wrappers import SingleTurnWrapper, TextWrapper, ToolWrapper

KINETICS = "ChemLab/Kinetics-v0"
MEASURE = '{"measure": {"time_min": 30}}'


def solution(seed):
    return Lab("kinetics", seed).submit().solution


def started(wrapper=TextWrapper, seed=3, **options):
    env = wrapper(gym.make(KINETICS), **options)
    env.reset(seed=seed)
    return env


@every_family
@pytest.mark.parametrize("inner", [lambda env: env, gym.wrappers.RecordEpisodeStatistics])
def test_box_lab_text_and_tools_give_one_reward(family, inner):
    lab, box, apparatus = Lab(family, 11, tolerance=30), LabEnv(family, tolerance=30), family.apparatus
    text, tools = (wrapper(inner(LabEnv(family, tolerance=30))) for wrapper in (TextWrapper, ToolWrapper))
    for env in (box, text, tools):
        env.reset(seed=11)
    actions = np.random.default_rng(0).uniform(-0.8, 0.8, (2 * apparatus.turns(family.budget), *box.action_space.shape))
    for action in actions[:-1]:
        (trial := copy.deepcopy(box)).step(action)
        if trial.lab.readings == box.lab.readings:  # the bench or the budget refuses it
            continue
        box.step(action)
        reading = box.lab.readings[-1]
        setting = apparatus.without_result(reading)
        assert lab.measure(**setting) == reading
        name = setting.pop("operation", next(iter(apparatus.operations)))
        shown = text.step(json.dumps({name: setting}))[0]
        assert json.loads(shown.splitlines()[0]) == as_shown(reading, family)
        assert shown.startswith(tools.step({"name": name, "arguments": setting})[0])
    assert lab.remaining < family.budget / 2
    actions[-1, 0] = 1
    numbers = values_at(family, "answers", actions[-1, 1 + len(family.settings) :])[0]
    answer = family.answers.to_values(numbers.tolist())
    grade = lab.submit(**answer)
    assert box.step(actions[-1])[1] == pytest.approx(grade.reward, abs=1e-5)
    call = {"type": "function", "function": {"name": "submit", "arguments": json.dumps(answer)}}
    for step in text.step(json.dumps(answer)), tools.step(call):
        step[4].pop("episode", None)
        errors = {f"{name}_error": error for name, error in grade.errors.items()}
        info = {**grade.parts, "score": grade.score, "shaped": grade.shaped, **errors}
        assert step[1:] == (grade.reward, True, False, info)


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|alternative render modes)")
@pytest.mark.parametrize("wrapper", [TextWrapper, ToolWrapper, SingleTurnWrapper])
def test_gymnasium_accepts_it(wrapper):
    env = wrapper(gym.make(KINETICS))
    assert env.reset(seed=1)[0] in env.observation_space
    assert env.step(env.action_space.sample())[4]["error"]
    assert gym.make(env.spec).reset(seed=1) == env.reset(seed=1)
    if wrapper is TextWrapper:  # the checker knows no other space of custom actions
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "empty"),
        ("I would measure at 30 min.", "no action"),
        ('{"measure": {"time_min": "2 h"}}', "must be in min"),
        ('{"measure": {"time_min": 1e9}}', "outside its limits"),
        ('{"measure": {"time": 3}}', "unknown field 'time'"),
        ('{"measure": [{"time_min": 3}, {"time_min": true}]}', "boolean"),
        (json.dumps({"measure": [{"time_min": 3}] * 7}), "has only 6 left"),
        ('{"submit": {"rate_constant_per_min": 0.1}}', "missing field half_life_min"),
        (json.dumps({"submit": solution(3) | {"half_life_min": -1}}), "half_life_min must be positive"),
    ],
)
@pytest.mark.parametrize("inner", [lambda env: env, gym.wrappers.RecordEpisodeStatistics])
def test_a_refused_reply_costs_a_turn_but_no_reading(reply, cause, inner):
    env = TextWrapper(inner(gym.make(KINETICS)))
    env.reset(seed=3)
    text, reward, terminated, truncated, info = env.step(reply)
    assert cause in info["error"]
    assert info["error"] in text
    assert (reward, terminated, truncated, env.unwrapped.lab.remaining) == (0, False, False, 6)
    assert text.endswith("Replies left: 10")
    assert env.step(json.dumps(solution(3)))[4]["accuracy"] == pytest.approx(1)


@pytest.mark.parametrize("last", [MEASURE, "hmm"])
def test_running_out_of_turns_scores_nothing(last):
    env = started(max_turns=2)
    assert not env.step(MEASURE)[2]
    _, reward, terminated, _, info = env.step(last)
    assert (reward, terminated, info["accuracy"]) == (0, True, 0)
    assert env.unwrapped.lab.grade.error == info["error"]
    with pytest.raises(EpisodeError, match="reset"):
        env.step(MEASURE)


def test_the_last_turn_can_still_answer():
    assert started(max_turns=1).step(json.dumps(solution(3)))[1] == pytest.approx(0.8)


def test_wrappers_inside_see_every_action():
    costly = gym.wrappers.TransformReward(gym.make(KINETICS), lambda reward: reward - 0.01)
    env = TextWrapper(gym.wrappers.RecordEpisodeStatistics(costly))
    env.reset(seed=3)
    assert env.step('{"measure": [{"time_min": 3}, {"time_min": 30}]}')[1] == pytest.approx(-0.02)
    _, reward, terminated, _, info = env.step(json.dumps(solution(3)))
    assert (reward, terminated, info["episode"]["l"]) == (pytest.approx(0.99), True, 3)
    env.reset()
    steps = [env.step("hmm") for _ in range(11)]
    assert "no action" in steps[-1][4]["error"]
    assert steps[-1][4]["episode"]["l"] == 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_alone(clone):
    env = started()
    env.step(MEASURE)
    twin = clone(env)
    assert twin.step(MEASURE) == env.step(MEASURE)
    assert twin.unwrapped.lab.remaining == env.unwrapped.lab.remaining == 4


def test_a_vector_of_text_environments():
    envs = gym.make_vec(KINETICS, 2, vectorization_mode="sync", wrappers=[TextWrapper])
    prompts, _ = envs.reset(seed=3)
    assert prompts[1] == started().reset(seed=4)[0]
    assert envs.step([json.dumps(solution(3)), MEASURE])[1].tolist() == pytest.approx([0.8, 0])


@pytest.mark.parametrize(
    ("shape", "strict_takes_it"),
    [("{}", True), ("<think>k is small</think>\n{}\n", True), ("So: {}", False), ("```json\n{}\n```", True)],
)
def test_a_single_turn_is_strict_by_default(shape, strict_takes_it):
    reply = shape.format(json.dumps(solution(3)))
    _, reward, terminated, _, info = started(SingleTurnWrapper).step(reply)
    assert (reward, terminated, "error" in info) == (pytest.approx(int(strict_takes_it)), True, not strict_takes_it)
    assert started(SingleTurnWrapper, strict=False).step(reply)[1] == pytest.approx(1)


def test_a_single_turn_takes_no_reading():
    assert started(SingleTurnWrapper).step(MEASURE)[1:3] == (0, True)


def test_a_single_turn_keeps_the_options_of_its_environment():
    inner = gym.make(KINETICS, split="eval", salt="s")
    inner.noise = 2
    env = SingleTurnWrapper(inner)
    inner.tolerance = 4
    env.reset(seed=3)
    lab = env.unwrapped.lab
    assert (lab.given, lab.tolerance, len(lab.readings)) == (
        Lab("kinetics", 3, split="eval", salt="s", noise=2).given,
        4,
        24,
    )
    assert "The 9 readings" in SingleTurnWrapper(gym.make(KINETICS, budget=9)).reset()[0]


@pytest.mark.parametrize("around", [lambda env: env, gym.wrappers.RecordEpisodeStatistics])
def test_a_single_turn_leaves_its_environment_as_it_was(around):
    inner = around(gym.make(KINETICS))
    text = TextWrapper(inner)
    prompt = text.reset(seed=3)[0]
    text.step(MEASURE)
    single = SingleTurnWrapper(inner)
    assert "The 24 readings" in single.reset(seed=3)[0]
    assert single.step(json.dumps(solution(3)))[1] == pytest.approx(1)
    assert "Readings left: 4" in text.step(MEASURE)[0]
    assert text.reset(seed=3)[0] == prompt


def test_misuse_names_its_cause():
    with pytest.raises(ChemLabError, match="measurement family"):
        TextWrapper(gym.make("CartPole-v1"))
    with pytest.raises(ChemLabError, match="max_turns"):
        started(max_turns=0)
    with pytest.raises(EpisodeError, match="not started"):
        TextWrapper(gym.make(KINETICS)).step(MEASURE)
    with pytest.raises(ChemLabError, match="must be text"):
        started().step(None)
    with pytest.raises(ChemLabError, match="a tool call is a dict"):
        started(ToolWrapper).step(MEASURE)
