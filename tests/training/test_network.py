"""The extractor, the distributions, the optimiser and the teacher, each against something independent."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from laboratories import OVEN
from scipy import stats
from stable_baselines3 import PPO, SAC
from torch.distributions import Bernoulli, Categorical, Normal, StudentT

from chemlab_gym import ChemLabError, get_family
from chemlab_gym.declaration.layout import Layout
from chemlab_gym.engine.batch import Batch
from chemlab_gym.engine.conversions import values_at
from chemlab_gym.options import Options
from chemlab_gym.training import policy_agent
from chemlab_gym.training.distributions import CHOICE, MEMBERS, NUMBER, PROBABILITIES, Field, Head, fields_of, middle_of
from chemlab_gym.training.extractor import ReadingSet, Shape, Sums
from chemlab_gym.training.scores import score
from chemlab_gym.training.soap import Soap
from chemlab_gym.training.teacher import Teacher
from chemlab_gym.wrappers import make_sb3_vec_env

KINETICS = get_family("kinetics")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def extractor_for(family, turns):
    return ReadingSet(gym.spaces.Box(-5, 5, (Layout(family, turns).size,)), Shape.of(Layout(family, turns), False))


def observation(head, entries, turns):
    entries = torch.cat([torch.ones(*entries.shape[:2], 1), entries[..., 1:]], 2)
    return torch.cat([head, torch.nn.functional.pad(entries, (0, 0, 0, turns - entries.shape[1])).flatten(1)], 1)


def test_features_depend_on_the_readings_and_not_on_their_order_or_the_room_for_more():
    extractor, head, entries = extractor_for(KINETICS, 6), torch.rand(5, 4), torch.randn(5, 4, 4)
    features = extractor(observation(head, entries, 6))
    assert features.shape == (5, extractor.features_dim)
    torch.testing.assert_close(extractor(observation(head, entries[:, [2, 0, 3, 1]], 6)), features)
    as_many_left = head * torch.tensor([6 / 40, 1, 1, 1])
    torch.testing.assert_close(extractor(observation(as_many_left, entries, 40)), features)
    assert not torch.allclose(extractor(observation(head, entries[:, :3], 6))[:, :64], features[:, :64], atol=1e-3)
    with pytest.raises(ChemLabError, match="observation of 29 numbers"):
        extractor(torch.zeros(1, 29))


@pytest.mark.parametrize("family", [KINETICS, OVEN], ids=["set", "bench"])
def test_training_sees_the_features_that_play_does(family):
    extractor, layout = extractor_for(family, 5), Layout(family, 5)
    head, entries = torch.rand(3, layout.head_size), torch.randn(3, 5, layout.entry_size)
    states, sums, played = [], Sums(), []
    for turn in (turns := (0, 0, 1, 2, 2, 3, 4, 5)):  # a refused operation adds no entry
        state, so_far = extractor.split(seen := observation(head, entries[:, :turn], 5))
        features, sums = extractor.onward(state, so_far, sums)
        torch.testing.assert_close(features, extractor(seen), atol=1e-4, rtol=1e-4)
        states.append(state)
        played.append(features)
    running = torch.arange(8) < torch.tensor([8, 3, 6])[:, None]
    along = extractor.along(torch.stack(states, 1), so_far, torch.tensor(turns).expand(3, -1), running)
    torch.testing.assert_close(along, torch.stack(played, 1)[running], atol=1e-4, rtol=1e-4)
    reordered = extractor(observation(head, entries.flip(1), 5))
    assert torch.allclose(reordered, features, atol=1e-4) == (family is KINETICS)


@pytest.mark.parametrize(("algorithm", "estimate"), [(PPO, True), (SAC, False)])
def test_any_algorithm_with_the_extractor_plays_any_budget(tmp_path, algorithm, estimate):
    layout = gym.make(KINETICS.id).unwrapped.layout
    small = {"n_steps": 16} if algorithm is PPO else {"buffer_size": 100, "learning_starts": 32, "batch_size": 8}
    env = make_sb3_vec_env(KINETICS, 4, 0, estimate=estimate)
    model = algorithm("MlpPolicy", env, policy_kwargs=ReadingSet.policy_kwargs(layout, estimate), seed=0, **small)
    model.learn(48).save(tmp_path / "model")
    agent = policy_agent(tmp_path)
    rewards = [score(KINETICS, agent, Options(budget=budget, tolerance=30), 8).reward for budget in (2, 6, 50)]
    assert min(rewards) > 0
    assert len(set(rewards)) == 3


def test_a_distribution_has_the_densities_of_torch():
    fields = [Field(NUMBER, 0), Field(CHOICE, 1, 3), Field(PROBABILITIES, 2, 2, 2), Field(MEMBERS, 4, 4, 3)]
    outputs = torch.randn(1, 11).expand(20_000, -1)
    distribution = Head(fields, learns_spread=True)(outputs, torch.ones(()))
    (mean, log_sd), choice, shares, members = outputs[0, :2], outputs[0, 2:5], outputs[0, 5:7], outputs[0, 7:]
    right = torch.tensor([0.3, middle_of(2, 3), -1, 1, middle_of(3, 4), middle_of(0, 4), math.nan])
    t = StudentT(3, mean, sd := (log_sd - 1).exp())
    expected = [
        t.log_prob(right[0]) - t.log_prob(mean) - sd.log(),
        Categorical(logits=choice).log_prob(torch.tensor(2)),
        Categorical(logits=shares).log_prob(torch.tensor(1)),
        Bernoulli(logits=members).log_prob(torch.tensor([1.0, 0, 0, 1])).sum(),
    ]
    torch.testing.assert_close(distribution.log_likelihoods(right)[0, [0, 1, 2, 4]], torch.stack(expected))
    normal = Normal(mean, sd).log_prob(right[0]) + math.log(2 * math.pi) / 2
    torch.testing.assert_close(distribution.log_prob(right)[0], normal + sum(expected[1:]))
    drawn = distribution.positions(explore=True)
    assert max(abs(drawn[:, 0].mean() - mean), abs(drawn[:, 0].std() - sd)) < 0.03 * sd
    torch.testing.assert_close(
        drawn[:, 1].unique(return_counts=True)[1] / 20_000, choice.softmax(0), atol=0.015, rtol=0
    )


def test_a_groups_draws_are_students_in_opposite_pairs_and_keep_rare_options_alive():
    outputs = torch.tensor([[0.1, -3, 0, math.log(81)]])
    draws = Head([Field(NUMBER, 0), Field(CHOICE, 1, 2)], learns_spread=True)(outputs, torch.ones(())).draws(4000)[:, 0]
    torch.testing.assert_close(draws[:2000, 0] + draws[2000:, 0], torch.full((2000,), 0.2))
    assert stats.kstest((draws[:2000, 0] - 0.1) / math.exp(-4), stats.t(3).cdf).pvalue > 0.01
    assert (draws[:, 1] < 0).float().mean() == pytest.approx(1 / (1 + 9), abs=0.015)


@pytest.mark.parametrize("name", ["enzyme", "mechanism", "network"])
def test_a_head_covers_each_column_of_an_answer_once(name):
    answers = get_family(name).answers
    assert [c for field in fields_of(answers) for c in range(len(answers))[field.span]] == list(range(len(answers)))


def test_soap_gets_far_closer_than_adam_in_an_ill_conditioned_fit():
    inputs = torch.randn(256, 8) * torch.logspace(0, -2, 8) @ torch.linalg.qr(torch.randn(8, 8))[0]
    truth, errors = torch.randn(8, 3), {}
    for kind in (Soap, torch.optim.Adam):
        weights = torch.zeros(8, 3, requires_grad=True)
        optimiser = kind([weights], 0.05)
        for step in range(400):
            optimiser.param_groups[0]["lr"] = 0.05 * (1 - step / 400)
            optimiser.zero_grad()
            rows = inputs[torch.randint(256, (32,))]
            (rows @ (weights - truth)).square().mean().backward()
            optimiser.step()
        errors[kind] = (inputs @ (weights - truth)).square().mean().item()
    assert errors[Soap] < errors[torch.optim.Adam] / 10


def test_the_teacher_finds_the_declared_width_and_teaches_the_prediction_at_the_proposed_time():
    teacher = Teacher(KINETICS, Options(), [0, 1, 2, 3])
    assert teacher.widths.tolist() == pytest.approx([0.08 / (math.log(2 / 0.0005) / 2), *[math.inf] * 3], rel=0.1)
    batch = Batch(KINETICS, 20, Options())
    batch.begin(0, np.arange(20))
    batch.submit(np.tile([0.1, 7, 30, 0.5], (20, 1)))
    k, (baseline, amplitude, _) = batch.hidden[:, 0], batch.evidence().given.T
    expected = np.column_stack([k, math.log(2) / k, 1 / k, baseline + amplitude * np.exp(-30 * k)])
    assert values_at(KINETICS, "answers", teacher.targets(batch).numpy()) == pytest.approx(expected, rel=1e-4)
