import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from laboratories import FLAME, OVEN, PLATEAU
from steps import same_results

from chemlab_gym import ChemLabError
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.engine.ledger import HOLD
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.gyms.vector import LabVectorEnv
from chemlab_gym.wrappers import TrainingAids, VectorTrainingAids

KINETICS = "ChemLab/Kinetics-v0"
EVERYTHING = {"estimate": True, "design_only": True, "reading_cost": 0.01, "information_gain": 0.1}


def aided(**aids):
    env = TrainingAids(gym.make(KINETICS), **aids)
    env.reset(seed=2)
    return env


def quick_belief(env):
    return Belief.quick(env.unwrapped.family, 1).update(env.unwrapped.batch.evidence())


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("aids", [EVERYTHING, {"discrete": True}])
def test_the_vector_form_equals_single_environments(mode, aids):
    native = VectorTrainingAids(gym.make_vec(KINETICS, 4, autoreset_mode=mode), **aids)
    sync = gym.vector.SyncVectorEnv([lambda: TrainingAids(gym.make(KINETICS), **aids)] * 4, autoreset_mode=mode)
    assert same_results(native.reset(seed=0), sync.reset(seed=0))
    native.action_space.seed(0)
    for _ in range(40):
        actions = native.action_space.sample()
        step = native.step(actions)
        assert same_results(step, sync.step(actions))
        assert step[0] in native.observation_space
        if mode is AutoresetMode.DISABLED and step[2].any():
            resets = [envs.reset(options={"reset_mask": step[2].copy()}) for envs in (native, sync)]
            assert same_results(*resets)


def test_the_estimate_closes_in_on_the_truth():
    env, widths = aided(estimate=True), []
    for position in np.linspace(-0.6, 0.7, 6):
        observation = env.step([-1, position, 0, 0, 0, 0])[0]
        widths.append(observation[-1])
    estimate = values_at(env.unwrapped.family, "answers", observation[-5:-1])[0, 0]
    assert estimate == pytest.approx(env.unwrapped.lab.submit().truth["rate_constant_per_min"], rel=0.25)
    assert widths[-1] < widths[0]


def test_the_estimate_shows_nothing_hidden():
    given = {"baseline": 0.2, "amplitude": 0.9}
    envs = [TrainingAids(gym.make(KINETICS, given=given), estimate=True) for _ in range(2)]
    assert envs[0].reset(seed=0)[0].tolist() == envs[1].reset(seed=1)[0].tolist()


def test_dense_rewards_add_up_to_the_information_less_the_cost():
    env = aided(information_gain=1.0, reading_cost=0.25)
    rewards = [env.step([-1, position, 0, 0, 0, 0])[1] for position in np.linspace(-0.6, 0.7, 6)]
    assert sum(rewards) + 6 * 0.25 == pytest.approx(quick_belief(env).information()[0])
    assert env.step(np.zeros(6))[1] == env.unwrapped.lab.grade.reward


def test_in_design_only_the_estimator_answers():
    env = aided(discrete=True)
    for action in (6, 12, 18):
        assert not env.step(action)[2]
    expected = quick_belief(env).answers()[0][0]
    assert env.step(env.action_space.n - 1)[2]
    assert list(env.unwrapped.lab.grade.answer.values()) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("aids", "action", "cause"),
    [
        ({"discrete": True}, 26, "from 0 to 25"),
        ({"discrete": True}, 1.5, "whole number"),
        ({"design_only": True}, [0, np.nan], "time_min.*nan"),
        ({"design_only": True}, np.zeros(6), "shape"),
        ({"estimat": True}, None, "unknown training aid.*estimate"),
        ({"reading_cost": -1}, None, "reading_cost"),
    ],
)
def test_bad_input_names_its_cause(aids, action, cause):
    with pytest.raises(ChemLabError, match=cause):
        aided(**aids).step(action)


def oven(**aids):
    env = TrainingAids(LabEnv(OVEN), **aids)
    env.reset(seed=2)
    return env


def test_each_operation_has_a_grid_of_its_own_settings_and_pays_for_what_it_spends():
    env = oven(discrete=True, reading_cost=0.1)
    assert env.action_space.n == 7 * 7 + 25 + 1 + 1  # bake, assay, reload, and stop
    assert [env.step(action)[1] for action in (13, 49, 73, 74)] == pytest.approx([-0.1, -0.15, -0.45, -0.2])
    readings = env.unwrapped.lab.readings
    assert [reading["operation"] for reading in readings] == ["bake", "assay", "assay", "reload"]
    assert (readings[0]["power"], readings[1]["mass_g"], readings[2]["mass_g"]) == pytest.approx((1, 1, 3))


@pytest.mark.parametrize("actions", [(13, 73, 74, 13, 73, 73), (13, 49, *[74] * 5, 13, 13)])
def test_the_estimator_also_answers_when_an_operation_is_refused(actions):
    """The last action costs more than is left, or finds the budget spent."""
    env = oven(discrete=True)
    assert not any(env.step(action)[2] for action in actions[:-1])
    (expected,) = quick_belief(env).answers()[0]
    assert env.step(actions[-1])[2]
    assert list(env.unwrapped.lab.grade.answer.values()) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("declared", [OVEN, pytest.param(FLAME, marks=pytest.mark.slow), PLATEAU], ids=repr)
def test_on_any_bench_the_vector_form_equals_single_environments(declared):
    mode, options = AutoresetMode.SAME_STEP, {"level": 3} if declared.levels else {}
    native = VectorTrainingAids(LabVectorEnv(declared, 3, mode, **options), **EVERYTHING)
    makers = [lambda: TrainingAids(LabEnv(declared, **options), **EVERYTHING)] * 3
    sync = gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    assert same_results(native.reset(seed=0), sync.reset(seed=0))
    native.action_space.seed(0)
    for _ in range(20):
        actions = native.action_space.sample()
        step = native.step(actions)
        assert same_results(step, sync.step(actions))
        assert step[0] in native.observation_space


@pytest.mark.parametrize("aids", [{}, {"design_only": True}, {"estimate": True, "reading_cost": 0.01}], ids=str)
def test_the_aids_pay_the_shaped_reward_and_change_nothing_else(aids):
    envs = [TrainingAids(gym.make(KINETICS, reward=reward), **aids) for reward in ("score", "shaped")]
    assert same_results(*(env.reset(seed=2) for env in envs))
    for position in np.linspace(-0.6, 0.7, 7):
        plain, shaped = (env.step(np.full(env.action_space.shape, position)) for env in envs)
        assert same_results((plain[0], *plain[2:]), (shaped[0], *shaped[2:]))
    assert plain[4]["score"] == plain[1] < shaped[1] == plain[4]["shaped"]


@pytest.mark.parametrize("aids", [{}, {"design_only": True}, {"discrete": True}], ids=str)
def test_under_whole_budget_no_action_ends_an_episode_early(aids):
    env = aided(whole_budget=True, **aids)
    keenest = env.action_space.n - 1 if "discrete" in aids else np.ones(env.action_space.shape)
    assert [env.step(keenest)[2] for _ in range(7)] == [False] * 6 + [True]
    if "discrete" not in aids:
        assert env.action_space.high.tolist() == [0] + [1] * (len(keenest) - 1)
        assert keenest[0] == 1
        env.reset()
        with pytest.raises(ChemLabError, match=r"submit flag.*nan"):
            env.step(keenest * np.nan)


@pytest.mark.parametrize("family", [OVEN, "kinetics"], ids=str)
def test_a_mask_marks_just_the_actions_that_the_engine_performs(family):
    envs, seen = VectorTrainingAids(LabVectorEnv(family, 8), discrete=True), set()
    envs.reset(seed=0)
    batch, grid, random = envs.aided.batch, envs.aided.grid, np.random.default_rng(0)
    for _ in range(12):
        masks, taken = envs.action_masks(), batch.evidence().taken
        for number, point in enumerate(grid):
            trial, action = copy.deepcopy(batch), np.zeros((8, batch.action_size), np.float32)
            action[:, 1 : 1 + len(point)] = point
            trial.step(action, HOLD)
            assert masks[:, number].tolist() == (trial.evidence().taken > taken).tolist()
        assert masks[:, -1].all()
        seen.update(masks.flat)
        envs.step(np.array([random.choice(np.flatnonzero(mask)) for mask in masks]))
    assert seen == {False, True}


def test_a_single_env_has_masks_only_for_discrete_actions():
    env = oven(discrete=True)
    assert np.flatnonzero(~env.action_masks()).tolist() == list(range(49, 74))  # no assay before the oven has been on
    spent = aided(discrete=True, whole_budget=True)
    for _ in range(6):
        spent.step(0)
    assert spent.action_masks().tolist() == [True] * 25  # any of them hands in the answer
    with pytest.raises(ChemLabError, match="discrete"):
        oven().action_masks()
    with pytest.raises(ChemLabError, match="call reset"):
        TrainingAids(LabEnv(OVEN), discrete=True).action_masks()
