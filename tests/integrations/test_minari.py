"""Data sets, through the real Minari."""

import dataclasses
import gc
import json
import os
import warnings
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
from chat_server import says
from laboratories import OVEN

from chemlab_gym import ChemLabError, register, registry
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate
from chemlab_gym.integrations.minari import export_minari

# Minari's collector leaves its scratch folder to the garbage collector.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Implicitly cleaning up:ResourceWarning")]
KINETICS, NAME, SALT, SEED = "ChemLab/Kinetics-v0", "chemlab/kinetics/test-v0", "pepper-and-salt", 987_654_321_123


@pytest.fixture(autouse=True)
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    import minari

    return minari


def returns(dataset):
    return np.array([episode.rewards.sum() for episode in dataset])


def assert_replays(dataset):
    env = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata(range(len(dataset))), strict=True):
        observation, _ = env.reset(seed=about["seed"], options=about.get("options"))
        observations, rewards, ends, _, infos = zip(*map(env.step, episode.actions), strict=True)
        assert np.array_equal([observation, *observations], episode.observations)
        assert (list(rewards), list(ends)) == (episode.rewards.tolist(), episode.terminations.tolist())
        assert infos[-1] == {name: values[-1] for name, values in episode.infos.items()}
        assert all(action in dataset.action_space for action in episode.actions)


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture(autouse=True)
def installed_as_this_version():
    """A checkout's metadata may lag behind its version, which Minari then warns of."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Installed chemlab-gym version")
        yield


def test_every_family_replays_bit_for_bit(any_level, minari):
    export_minari(NAME, any_level, "oracle", 3)
    dataset = minari.load_dataset(NAME)
    assert_replays(dataset)
    assert dataset.storage.metadata["chemlab"]["clipped"] == 0
    assert all(len(episode) > 1 and episode.infos["accuracy"][-1] > 0.999 for episode in dataset)


@pytest.mark.parametrize("agent", ["blind", "random", "reference"])
def test_the_command_exports_an_agent_on_a_shifted_prior(agent, minari, tmp_path, capsys):
    options = "--family kinetics --num-tasks 300 --seed 4 --budget 4 --hidden rate_constant_per_min=0.1:1"
    assert main(["export", "--minari", NAME, "--agent", agent, *options.split()]) == 0
    assert "300 episodes" in capsys.readouterr().out
    assert list(minari.list_local_datasets()) == [NAME]
    assert_replays(dataset := minari.load_dataset(NAME))
    shift = {"rate_constant_per_min": (0.1, 1)}
    [row] = evaluate("kinetics", agent, 300, split="train", seed=4, budget=4, hidden=shift)
    assert returns(dataset).mean() == pytest.approx(row["reward"], abs=1e-4)


def test_a_data_set_of_shaped_rewards(minari):
    options = ["--family", "kinetics", "--agent", "random", "--num-tasks", "20"]
    assert main(["export", "--minari", NAME, *options, "--reward", "shaped"]) == 0
    shaped, plain = minari.load_dataset(NAME), export_minari("plain-v0", "kinetics", "random", 20)
    assert_replays(shaped)
    assert shaped.storage.metadata["chemlab"]["clipped"] == 0
    for ours, theirs in zip(shaped, plain, strict=True):
        assert np.array_equal(ours.actions, theirs.actions)
        assert ours.rewards[-1] == theirs.infos["shaped"][-1] != theirs.rewards[-1] == ours.infos["score"][-1]


def test_a_saved_policy_is_exported_on_its_own_family(checkout):
    dataset = export_minari(NAME, agent=(agent := f"sb3:{checkout}/tests/stored/run"), episodes=5, seed=0, split="eval")
    assert_replays(dataset)
    assert returns(dataset).mean() == pytest.approx(evaluate(agents=agent, episodes=5)[0]["reward"], abs=1e-4)


def test_a_language_model_is_exported_less_what_it_did_not_finish(chat_server, minari, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chat_server.script = [(400, {}), says('{"submit": {"rate_constant_per_min": -1}}')]
    command = f"export --minari {NAME} --family kinetics --num-tasks 4 --agent llm:m --concurrency 1 --out x"
    chat_server.script += [says("no")] * 20
    assert main([*command.split(), "--base-url", chat_server.url]) == 1
    dataset = minari.MinariDataset(tmp_path / "x" / NAME / "data")
    counts = dataset.storage.metadata["chemlab"]
    assert (counts["failed"], counts["unanswered"] + len(dataset)) == (1, 3)
    assert counts["unanswered"]
    assert "no valid answer" in capsys.readouterr().err
    assert chat_server.url.encode() not in contents(tmp_path)
    assert_replays(dataset)


def test_an_answer_outside_the_box_is_clipped_and_counted():
    dataset = export_minari(NAME, "kinetics", "oracle", 4, hidden={"rate_constant_per_min": (20, 30)})
    assert dataset.storage.metadata["chemlab"]["clipped"] == 4
    assert_replays(dataset)


def test_a_failure_leaves_nothing_and_an_old_set_is_kept(tmp_path):
    def fails(lab):
        return 1 / 0

    with pytest.raises(ZeroDivisionError):
        export_minari(NAME, "kinetics", fails)
    with pytest.raises(ChemLabError, match="valid answer in no episode"):
        export_minari(NAME, "kinetics", lambda lab: {}, 2)
    assert os.listdir(tmp_path) == []
    export_minari(NAME, "kinetics", "blind", 2)
    before = contents(tmp_path)
    with pytest.raises(ChemLabError, match="exists"):
        export_minari(NAME, "kinetics", "blind", 3)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--minari ../up-v0 --family kinetics", "a Minari id is"),
        ("--minari unversioned --family kinetics", "a Minari id is"),
        ("--minari a-v0", "name it"),
        ("--minari a-v0 --family kinetics --family buffer", "one measurement family"),
        ("--minari a-v0 --family kinetics --budget 10000", "lower the budget"),
        (f"--minari a-v0 --family kinetics --seed {2**64}", "a seed that Minari stores"),
        ("--agent random", "without --minari"),
    ],
)
def test_bad_requests_are_refused(arguments, message, capsys, tmp_path):
    assert main(["export", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert os.listdir(tmp_path) == []


def test_an_export_holds_neither_its_salt_nor_its_seed(tmp_path, monkeypatch, minari):
    monkeypatch.setenv("CHEMLAB_SALT", SALT)
    assert main(["export", "--minari", NAME, "--family", "kinetics", "--num-tasks", "2", "--seed", str(SEED)]) == 0
    for secret in (SALT.encode(), str(SEED).encode(), SEED.to_bytes(8, "little")):
        assert secret not in contents(tmp_path)
    assert not (tmp_path / NAME).stat().st_mode & 0o077
    dataset = minari.load_dataset(NAME)
    assert np.array_equal(dataset.recover_environment(salt=SALT).reset(seed=SEED)[0], dataset[0].observations[0])
    with pytest.raises(ChemLabError, match="saved without its salt"):
        dataset.recover_environment()
    public = gym.make("ChemLab/Kinetics-v0").reset(seed=SEED)[0]
    assert np.array_equal(dataset.recover_environment(salt="").reset(seed=SEED)[0], public)


def collected(minari, env, **reset):
    collector = minari.DataCollector(env, record_infos=True)
    collector.action_space.seed(0)
    for _ in range(3):
        collector.reset(**reset)
        while not collector.step(collector.action_space.sample())[2]:
            pass
    with warnings.catch_warnings(record=True) as caught:  # of a missing author and the like
        warnings.simplefilter("always")
        dataset = collector.create_dataset(NAME, eval_env=env, ref_max_score=1.0, num_episodes_average_score=1)
    collector.close()
    del collector
    gc.collect()
    assert not any(SALT in str(warning.message) for warning in caught)
    return dataset


def test_minaris_own_collector_records_infos(family, minari):
    assert_replays(collected(minari, gym.make(family.id)))


def test_minaris_own_collector_never_sees_a_salt(minari, tmp_path):
    from chemlab_gym.wrappers import TrainingAids

    env = TrainingAids(gym.make(KINETICS, salt=SALT, noise=2), design_only=True)
    dataset = collected(minari, env, options={"minari_autoseed": False})
    assert SALT.encode() not in contents(tmp_path)
    assert json.loads(dataset.storage.metadata["env_spec"])["kwargs"]["noise"] == 2
    assert dataset[0].infos["accuracy"][-1] > 0


def test_a_family_of_your_own_is_exported_and_recovered(minari):
    with pytest.raises(ChemLabError, match="register oven first"):
        export_minari(NAME, dataclasses.replace(OVEN, id="Mine/Unregistered-v0"), "oracle", 2)
    with mock.patch.dict(gym.registry), mock.patch.dict(registry._families):
        register(OVEN)
        assert_replays(export_minari("own-v0", "oven", "oracle", 3))


def test_a_policy_cloned_from_the_reference_learns_the_laboratory(minari):
    import torch

    assert main(["export", "--minari", NAME, "--family", "kinetics", "--num-tasks", "2000"]) == 0
    dataset = minari.load_dataset(NAME)
    episodes = list(dataset)
    seen = torch.from_numpy(np.concatenate([episode.observations[:-1] for episode in episodes]))
    done = torch.from_numpy(np.concatenate([episode.actions for episode in episodes]))
    torch.manual_seed(0)
    layers = torch.nn.Linear(seen.shape[1], 128), torch.nn.GELU(), torch.nn.Linear(128, 128), torch.nn.GELU()
    policy = torch.nn.Sequential(*layers, torch.nn.Linear(128, done.shape[1]))

    def score():
        envs = gym.make_vec(dataset.env_spec, 500)
        observations, rewards = envs.reset(seed=0)[0], np.full(500, np.nan)
        while np.isnan(rewards).any():
            observations, earned, ended, _, _ = envs.step(policy(torch.from_numpy(observations)).detach().numpy())
            rewards = np.where(ended & np.isnan(rewards), earned, rewards)
        return rewards.mean()

    untrained, steps, optimiser = score(), 4000, torch.optim.Adam(policy.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in range(steps):
        some = torch.randint(len(seen), (256,))
        optimiser.zero_grad()
        (policy(seen[some]) - done[some]).abs().mean().backward()
        optimiser.step(), schedule.step()
    print(f"untrained {untrained:.3f}, cloned {score():.3f}, its teacher {returns(dataset).mean():.3f}")
    assert untrained < 0.2 < 0.6 < score()
