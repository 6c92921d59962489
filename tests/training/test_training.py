import json
import signal
import subprocess
import sys
import time
from dataclasses import asdict

import gymnasium as gym
import pytest
from laboratories import PLATEAU
from stable_baselines3 import DQN, PPO

from chemlab_gym import ChemLabError, get_family, registry
from chemlab_gym.agents import AGENTS
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate
from chemlab_gym.training import policy_agent
from chemlab_gym.training.run_folder import RunFolder
from chemlab_gym.training.sb3_agents import model_agent
from chemlab_gym.training.scores import score
from chemlab_gym.wrappers import make_sb3_vec_env

KINETICS = get_family("kinetics")


class Model:
    def __init__(self, content):
        self.save = lambda file: file.write(content)


def earned(model, family, episodes, **options):
    env, rewards = gym.make(family.id, split="eval", **options), []
    for index in range(episodes):
        observation, done = env.reset(seed=None if index else 0)[0], False
        while not done:
            observation, reward, done, _, _ = env.step(model.predict(observation, deterministic=True)[0])
        rewards.append(reward)
    return sum(rewards) / episodes


def test_a_short_run_learns_and_saves_a_plain_model(tmp_path, capsys):
    assert main(["train", "kinetics", "--steps", "1e6", "--out", str(tmp_path), "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert printed.err == ""
    assert (
        result["untrained_reward"] + 10 * result["reward_se"]
        < result["reward"]
        < result["ladder"]["reference"]["reward"]
    )
    model, env = PPO.load(tmp_path / "model.zip"), gym.make(KINETICS.id)
    assert model.predict(env.reset(seed=0)[0])[0] in env.action_space
    assert asdict(score(KINETICS, policy_agent(tmp_path))).items() <= result.items()
    last = json.loads((tmp_path / "curve.json").read_text())["curve"][-1]
    assert (last["reward"], last["parts"]) == (result["reward"], result["parts"])
    assert list(last["parts"]) == ["accuracy", "design", "consistency"]
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ChemLabError, match="not those of buffer; it was trained on kinetics"):
        evaluate(["kinetics", "buffer"], f"sb3:{tmp_path}", 4, out=tmp_path / "results.jsonl")
    assert not (tmp_path / "results.jsonl").exists()
    for family, options in (("kinetics", {"budget": 9}), ("kinetics-real", {})):  # the second's spaces fit
        (row,) = evaluate(family, f"sb3:{tmp_path}", 50, **options)
        assert row["reward"] == pytest.approx(earned(model, get_family(family), 50, **options), abs=1e-4)


def models_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.zip")}


def test_runs_that_overlap_in_one_folder_lose_no_model(tmp_path):
    slow, quick, killed = RunFolder(tmp_path), RunFolder(tmp_path), RunFolder(tmp_path)
    slow.save_model(Model(b"draft"))
    quick.save_model(Model(b"quick"))
    quick.finish()
    slow.save_model(Model(b"slow"))
    killed.save_model(Model(b"killed"))
    assert (tmp_path / "model.zip").read_bytes() == b"quick"
    slow.finish()
    assert models_in(tmp_path) == {
        "model.zip": b"slow",
        "earlier-1/model.zip": b"quick",
        "unfinished-2/model.zip": b"killed",
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_leaves_the_last_model_whole(tmp_path):
    folder = RunFolder(tmp_path)
    saved = folder.save_model(Model(b"whole"))
    saved.with_name(".draft").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        folder.save_model(Model(b"later"))
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [b"whole"]


@pytest.mark.parametrize(("content", "cause"), [(None, "no model"), (b"text", "not a Stable-Baselines3 model")])
def test_a_bad_model_file_is_named(tmp_path, content, cause):
    if content:
        (tmp_path / "model.zip").write_bytes(content)
    with pytest.raises(ChemLabError, match=cause):
        policy_agent(tmp_path / "model.zip")


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_or_killed_run_keeps_its_model(tmp_path, blow):
    command = [
        sys.executable,
        "-m",
        "chemlab_gym.cli",
        "train",
        "kinetics",
        "--steps",
        "2e7",
        "--out",
        tmp_path,
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while not (tmp_path / "unfinished-1" / "model.zip").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(blow)
        printed = process.communicate(timeout=120)[0]
    steps = PPO.load(tmp_path / "unfinished-1" / "model.zip").num_timesteps
    assert 0 < steps < 2e7
    if blow == signal.SIGINT:
        assert (process.returncode, json.loads(printed)["steps"]) == (130, steps)


@pytest.mark.slow
def test_dqn_learns_the_discrete_form():
    env = make_sb3_vec_env("kinetics", 32, discrete=True, estimate=True)
    model = DQN(
        "MlpPolicy", env, 1e-3, 100_000, 5000, 256, gamma=1, train_freq=1, target_update_interval=4000,
        exploration_fraction=0.5, seed=0,
    )  # fmt: skip
    learnt, chance = score(KINETICS, model_agent(model.learn(250_000))), score(KINETICS, AGENTS["random"])
    print(learnt, chance)
    assert learnt.reward > chance.reward + 0.05


@pytest.mark.slow
def test_a_policy_is_trained_and_evaluated_at_its_level(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(registry, "_families", registry.families() | {"plateau": PLATEAU})
    monkeypatch.setitem(AGENTS, "fixed", AGENTS["random"])  # to spare its search
    monkeypatch.chdir(tmp_path)
    assert (
        main(["train", "plateau", "--level", "3", "--steps", "1", "--no-estimate", "--no-design-only", "--json"]) == 0
    )
    result = json.loads(capsys.readouterr().out)
    (row,) = evaluate(agents="sb3:runs/plateau-3", episodes=2000)
    assert (row["level"], row["reward"]) == (result["level"], pytest.approx(result["reward"], abs=1e-5))
    assert result["level"] == 3
    assert evaluate(agents="sb3:runs/plateau-3", episodes=1, level=1)[0]["level"] == 1  # only its budget differs
