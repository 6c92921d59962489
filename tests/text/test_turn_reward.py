import json

import gymnasium as gym
import numpy as np
import pytest
from chat_server import ANSWER
from laboratories import OVEN, PLATEAU
from scripts import said, script

from chemlab_gym import ChemLabError, Lab, get_family
from chemlab_gym.text import FamilyTasks, LabEpisode
from chemlab_gym.text.task_envs import TaskEnv
from chemlab_gym.wrappers import TextWrapper, ToolWrapper

TIMES = (30, 3, 300, 10)
MEASURES = [said("measure", {"time_min": time}) for time in TIMES]


def rewards_of(episode, replies):
    return [(episode.reply(reply), episode.collect())[1] for reply in replies]


def best_expected_accuracy(given, readings):
    """By quadrature over the prior of ln k, for each possible answer."""
    log_k = np.linspace(np.log(0.001), 0, 1500)
    log_likelihood = np.zeros_like(log_k)
    for reading in readings:
        mean = given["baseline"] + given["amplitude"] * np.exp(-np.exp(log_k) * reading["time_min"])
        log_likelihood -= ((reading["absorbance"] - mean) / given["noise_sd"]) ** 2 / 2
    weights = np.exp(log_likelihood - log_likelihood.max())
    return (np.exp(-(((log_k[:, None] - log_k) / 0.08) ** 2) / 2) @ weights).max() / weights.sum()


@pytest.mark.parametrize("seed", range(4))
def test_a_turn_earns_the_rise_in_the_expected_accuracy(seed):
    episode = LabEpisode(lab := Lab("kinetics", seed), turn_reward=2)
    rewards = rewards_of(episode, MEASURES)
    exact = [best_expected_accuracy(lab.given, lab.readings[:count]) for count in range(len(TIMES) + 1)]
    # Three standard errors of a mean over the posterior's 256 particles.
    assert np.cumsum(rewards) / 2 == pytest.approx(np.subtract(exact[1:], exact[0]), abs=3 * 0.35 / 16)
    assert rewards_of(episode, [said("submit", ANSWER)]) == [pytest.approx(episode.score.reward)]


@pytest.mark.parametrize("family", [get_family("kinetics"), OVEN, PLATEAU], ids=str)
def test_the_sum_depends_only_on_where_an_episode_ends(family):
    calls, answer = script(Lab(family, 1))
    actions = [{name: setting} for name, setting in (*calls, ("submit", answer))]
    one_by_one = list(map(json.dumps, actions))
    padded = ["Hmm.", *one_by_one[:2], said("submit", {}), "Let me think.", *one_by_one[2:]]
    sums = []
    for replies in (one_by_one, padded, [json.dumps(actions)]):
        episode = LabEpisode(Lab(family, 1), turn_reward=1)
        rewards = rewards_of(episode, replies)
        assert all(reward == 0 for reward, reply in zip(rewards, replies, strict=True) if reply.endswith("."))
        sums.append(sum(rewards))
    assert sums == pytest.approx([episode.earned] * 3, abs=1e-12)
    assert episode.earned > episode.score.reward > 0


def test_an_operation_that_reads_nothing_earns_nothing():
    episode = LabEpisode(Lab(OVEN, 1), "tools", turn_reward=1)
    calls = script(Lab(OVEN, 1), 6)[0]
    paid = [(episode.call(*call), episode.collect())[1] != 0 for call in calls]
    assert paid == [OVEN.apparatus.operations[name].reading is not None for name, _ in calls]
    assert not all(paid)


def test_it_changes_no_text_and_no_score():
    plain, paid = (LabEpisode(Lab("kinetics", 1, tolerance=30), turn_reward=weight) for weight in (0, 1))
    assert plain.prompt() == paid.prompt()
    for reply in [*MEASURES, said("submit", ANSWER)]:
        assert plain.collect() == 0
        assert plain.reply(reply) == paid.reply(reply)
    assert plain.score == paid.score
    assert (plain.collect(), plain.collect()) == (plain.score.reward, 0)


def test_readings_that_were_given_or_that_nothing_explains_earn_nothing():
    assert FamilyTasks("kinetics", turn_reward=1).open("kinetics-0", "single-turn").collect() == 0
    episode = LabEpisode(Lab("kinetics", 0, hidden={"rate_constant_per_min": 1e-6}), turn_reward=1)
    assert sum(rewards_of(episode, [MEASURES[0], said("measure", {"time_min": 3000})])) == 0


def test_each_environment_pays_it():
    tasks = FamilyTasks("kinetics", seed=3, tolerance=30, turn_reward=0.5)
    replies = [*MEASURES, said("submit", ANSWER)]
    calls = [{"name": name, "arguments": value} for reply in replies for name, value in json.loads(reply).items()]
    expected, env = rewards_of(tasks.open("kinetics-0"), replies), gym.make("ChemLab/Kinetics-v0", tolerance=30)
    for wrapper, seed, actions in [
        (TextWrapper(env, turn_reward=0.5), 3, replies),
        (TextWrapper(env.unwrapped, turn_reward=0.5), 3, replies),
        (TextWrapper(gym.wrappers.RecordEpisodeStatistics(env), turn_reward=0.5), 3, replies),
        (ToolWrapper(env, turn_reward=0.5), 3, calls),
        (TaskEnv(tasks, "kinetics-0"), 0, replies),
    ]:
        wrapper.reset(seed=seed)
        assert [wrapper.step(action)[1] for action in actions] == pytest.approx(expected)
    assert all(expected)


@pytest.mark.parametrize("weight", [-1, float("nan"), "1", True, None])
def test_a_bad_weight_is_refused(weight):
    for make in (
        lambda: FamilyTasks(turn_reward=weight),
        lambda: LabEpisode(Lab("kinetics", 0), turn_reward=weight),
        lambda: TextWrapper(gym.make("ChemLab/Kinetics-v0"), turn_reward=weight),
    ):
        with pytest.raises(ChemLabError, match="turn_reward must be"):
            make()
