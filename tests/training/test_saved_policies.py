"""`sb3:` against each model's own library, playing the same tasks in the Gymnasium env."""

import pickle
import signal

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import VecNormalize

from chemlab_gym import ChemLabError
from chemlab_gym.evaluation import evaluate
from chemlab_gym.training import train
from chemlab_gym.wrappers import make_sb3_vec_env

EPISODES, TOLERANCE = 12, 10.0


def scored(path, **options):
    return evaluate("kinetics", f"sb3:{path}", EPISODES, tolerance=TOLERANCE, **options)[0]


def earned(model, scale=lambda observation: observation, remembers=True):
    env, rewards = gym.make("ChemLab/Kinetics-v0", split="eval", tolerance=TOLERANCE), []
    for index in range(EPISODES):
        observation, done, state = env.reset(seed=None if index else 0)[0], False, None
        while not done:
            action, state = model.predict(scale(observation), state if remembers else None, deterministic=True)
            observation, reward, done, _, _ = env.step(action)
        rewards.append(reward)
    return pytest.approx(np.mean(rewards), abs=1e-5)


def lively(model):
    """A new policy hardly responds to what it sees."""
    model.policy.action_net.weight.data[1:] *= 100
    return model


def normalised(seed=0, callback=None):
    env = VecNormalize(make_sb3_vec_env("kinetics", 4, seed))
    model = PPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=seed, device="cpu")
    return lively(model).learn(64, callback), env


def test_saved_statistics_are_found_and_used(tmp_path):
    model, env = normalised()
    model.save(tmp_path / "model")
    with pytest.raises(ChemLabError, match="trained with VecNormalize"):
        scored(tmp_path)
    normalised(seed=1)[1].save(tmp_path / "another.pkl")
    with pytest.raises(ChemLabError, match="trained with VecNormalize"):
        scored(tmp_path)
    env.save(tmp_path / "statistics.pkl")
    out = tmp_path / "results.jsonl"
    assert earned(model) != scored(tmp_path, out=out)["reward"] == earned(model, env.normalize_obs)


def test_named_statistics_are_part_of_the_agent(tmp_path):
    model, other = normalised()[0], normalised(seed=1)[1]
    model.save(tmp_path / "model")
    other.save(tmp_path / "named.pkl")
    path, out = f"{tmp_path / 'model.zip'},{tmp_path / 'named.pkl'}", tmp_path / "results.jsonl"
    assert scored(path, out=out)["reward"] == earned(model, other.normalize_obs)
    normalised(seed=2)[1].save(tmp_path / "named.pkl")
    with pytest.raises(ChemLabError, match="statistics_hash"):
        scored(path, out=out)


def test_a_checkpoint_gets_the_statistics_of_its_step(tmp_path):
    normalised(callback=CheckpointCallback(4, str(tmp_path), save_vecnormalize=True))
    statistics = pickle.loads((tmp_path / "rl_model_vecnormalize_32_steps.pkl").read_bytes())
    file = tmp_path / "rl_model_32_steps.zip"
    assert scored(file)["reward"] == earned(PPO.load(file), statistics.normalize_obs)


def test_an_off_policy_model_finds_its_statistics_and_no_neighbour_is_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    env = VecNormalize(make_sb3_vec_env("kinetics", 4, 0))
    model = SAC("MlpPolicy", env, buffer_size=100, seed=0, device="cpu").learn(40)
    model.save(tmp_path / "model")
    env.save(tmp_path / "vec_normalize.pkl")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(["VecNormalize", Touches()]))
    assert scored(tmp_path)["reward"] == earned(model, env.normalize_obs)
    assert not (tmp_path / "touched").exists()


def test_an_off_policy_model_without_statistics_is_asked_for_none(tmp_path):
    model = SAC("MlpPolicy", make_sb3_vec_env("kinetics", 4, 0), buffer_size=100, seed=0, device="cpu").learn(40)
    model.save(tmp_path / "model")
    assert scored(tmp_path)["reward"] == earned(model)


def test_a_recurrent_policy_keeps_its_state(tmp_path):
    contrib = pytest.importorskip("sb3_contrib")
    env = make_sb3_vec_env("kinetics", 4, 0)
    model = lively(contrib.RecurrentPPO("MlpLstmPolicy", env, seed=0, policy_kwargs={"lstm_hidden_size": 8}))
    model.save(tmp_path / "model")
    assert earned(model, remembers=False) != scored(tmp_path)["reward"] == earned(model)


@pytest.mark.parametrize("algorithm", ["TQC", "TRPO", "CrossQ"])
def test_other_contributed_algorithms(tmp_path, algorithm):
    model = getattr(pytest.importorskip("sb3_contrib"), algorithm)("MlpPolicy", make_sb3_vec_env("kinetics"), seed=0)
    model.save(tmp_path / "model")
    assert scored(tmp_path)["reward"] == earned(model)


def test_an_unfinished_run_never_passes_for_a_finished_one(tmp_path):
    result = train("kinetics", 10**6, out=tmp_path, on_progress=lambda *_: signal.raise_signal(signal.SIGINT))
    file = result.path
    for folder in (tmp_path, file.parent):
        with pytest.raises(ChemLabError, match="has not finished"):
            scored(folder)
    assert scored(file)["agent"].endswith(f"(unfinished: {max(result.curve):,} of 1,000,000 steps)")


def test_a_run_does_not_write_over_one_that_finished_meanwhile(tmp_path):
    finished = []

    def meanwhile(steps, latest):
        if not finished and any(tmp_path.rglob("model.zip")):
            finished.append(train("kinetics", 1, seed=1, out=tmp_path, baselines=()).path.read_bytes())

    last = train(
        "kinetics", 56_000, out=tmp_path, on_progress=meanwhile, settings={"n_epochs": 1}, baselines=()
    ).path.read_bytes()
    assert {path.read_bytes() for path in tmp_path.rglob("model.zip")} == {last, *finished}
