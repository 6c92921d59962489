"""The options, settings, aids, logs and resuming of `chemlab train`."""

import json
import signal
import zipfile
from pathlib import Path
from shutil import copytree

import numpy as np
import pytest
import torch
from laboratories import OVEN
from stable_baselines3 import PPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chemlab_gym import ChemLabError, get_family
from chemlab_gym.cli import main
from chemlab_gym.engine.batch import Batch
from chemlab_gym.evaluation import evaluate
from chemlab_gym.options import Options
from chemlab_gym.training import Aids, policy_agent, scores, train
from chemlab_gym.training.rollouts import RolloutCollector
from chemlab_gym.training.sb3_agents import model_agent
from chemlab_gym.training.scores import score
from chemlab_gym.wrappers import make_sb3_vec_env

SMALL = {"rollout_size": 256, "batch_size": 128, "width": 16, "group": 8}
KINETICS, SALT = get_family("kinetics"), "a-salt-that-no-file-may-hold"


@pytest.fixture(autouse=True)
def _few_eval_tasks(monkeypatch):
    monkeypatch.setattr(scores, "EVAL_EPISODES", 200)
    monkeypatch.setattr(scores, "BENCH_EVAL_EPISODES", 4)


def brief(family="kinetics", steps=12_000, settings=(), **arguments):
    return train(family, steps, settings=SMALL | dict(settings), baselines=(), **arguments)


def same_weights(one, other):
    pairs = zip(one.model.policy.parameters(), other.model.policy.parameters(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def logged(folder, tag):
    (run,) = (folder / "tensorboard").iterdir()
    return {event.step: event.value for event in EventAccumulator(str(run)).Reload().Scalars(tag)}


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def interrupt(done, latest):
        if done > 5000:
            signal.raise_signal(signal.SIGINT)

    whole, begun = brief(out=tmp_path / "whole"), brief(out=tmp_path, on_progress=interrupt)
    resumed = brief(out=tmp_path, resume=True)
    assert (begun.interrupted, same_weights(begun, whole), same_weights(resumed, whole)) == (True, False, True)
    assert resumed.curve == whole.curve | begun.curve
    assert logged(tmp_path, "practice/reward") == logged(tmp_path / "whole", "practice/reward")
    for part, mean in resumed.trained.parts.items():
        assert logged(tmp_path, f"eval/{part}")[max(resumed.curve)] == pytest.approx(mean)
    with pytest.raises(ChemLabError, match="has finished"):
        brief(out=tmp_path, resume=True)
    assert brief(steps=20_000, out=tmp_path, resume=True).curve.keys() > resumed.curve.keys()


def test_only_the_same_run_is_resumed_and_no_file_holds_its_salt(tmp_path):
    with pytest.raises(ChemLabError, match="no run to resume"):
        brief(out=tmp_path, resume=True)
    brief(steps=1, out=tmp_path, salt=SALT, noise=2)
    for changed, cause in (
        ({"noise": 1}, r"noise 2\.0, not 1\.0"),
        ({"salt": "other"}, "another salt"),
        ({"seed": 1}, "seed 0, not 1"),
        ({"settings": {"n_epochs": 1}}, "n_epochs 2, not 1"),
    ):
        with pytest.raises(ChemLabError, match=cause):
            brief(out=tmp_path, resume=True, **{"salt": SALT, "noise": 2} | changed)
    with zipfile.ZipFile(tmp_path / "model.zip") as model:
        contents = [model.read(name) for name in model.namelist()]
    contents += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(SALT.encode() in content for content in contents)
    with pytest.raises(ChemLabError, match="not from this version"):
        brief(out=copytree(Path(__file__).parents[1] / "stored/run", tmp_path / "old"), resume=True)


def test_the_command_trains_and_scores_with_an_envs_options(tmp_path, capsys, monkeypatch):
    batches, play = [], RolloutCollector.play
    monkeypatch.setattr(RolloutCollector, "play", lambda self, batch: batches.append(batch) or play(self, batch))
    words = "--budget 4 --noise 0.5 --tolerance 9 --hidden rate_constant_per_min=0.1:0.2 --ppo rollout-size=1e2"
    assert (
        main(
            [
                "train",
                "kinetics",
                "--steps",
                "70000",
                "--out",
                str(tmp_path),
                "--json",
                "--no-baselines",
                *words.split(),
            ]
        )
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    options = {"budget": 4, "noise": 0.5, "tolerance": 9, "hidden": {"rate_constant_per_min": (0.1, 0.2)}}
    (row,) = evaluate("kinetics", f"sb3:{tmp_path}", 200, **options)
    assert (result["reward"], result["settings"]["rollout_size"]) == (pytest.approx(row["reward"], abs=1e-5), 100)
    hidden, noises = (np.concatenate(arrays) for arrays in zip(*((b.hidden, b.noise) for b in batches), strict=True))
    assert 0.1 <= hidden.min() < hidden.max() <= 0.2
    assert (noises.min(), np.median(noises), noises.max()) == (0, 0.5, 1)
    budgets = [batch.budget for batch in batches]
    assert 2 <= min(budgets) < np.median(budgets) == 4 < max(budgets) <= 8


@pytest.mark.parametrize(
    ("word", "cause"),
    [("rate=1", "unknown setting 'rate'"), ("gamma=2", "gamma must be"), ("width=9.5", "whole"), ("gamma=nan", "nan")],
)
def test_a_bad_setting_is_named_before_anything_is_written(tmp_path, capsys, word, cause):
    assert main(["train", "kinetics", "--ppo", word, "--out", str(tmp_path / "run")]) != 0
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "aids",
    [{}, {"estimate": True, "information_gain": 0.1}, {"design_only": True}, {"discrete": True, "reading_cost": 0.1}],
    ids=str,
)
def test_under_each_aid_a_saved_model_plays_and_goes_on_learning_in_sb3(tmp_path, aids):
    result = brief(out=tmp_path, aids=Aids(**aids), tolerance=5)
    assert score(KINETICS, policy_agent(tmp_path), Options(tolerance=5)) == result.trained != result.untrained
    model = PPO.load(result.path, make_sb3_vec_env("kinetics", 64, tolerance=5, **aids))
    observations = torch.tensor(model.env.reset())
    actions, _, log_probs = model.policy(observations)
    torch.testing.assert_close(model.policy.evaluate_actions(observations, actions)[1], log_probs)
    before = model.policy.planner[0].weight.clone()
    assert not torch.equal(model.learn(1).policy.planner[0].weight, before)


def test_the_estimator_that_answers_plays_no_part_in_training():
    assert same_weights(brief(aids=Aids(design_only=True)), brief(aids=Aids()))


@pytest.mark.parametrize("budget", [7, 9, 12, 40])
def test_a_larger_budget_begins_with_the_readings_of_the_usual_one(budget):
    agent, times = model_agent(brief().model), []
    for options in (Options(), Options(budget=budget)):
        batch = Batch(KINETICS, 20, options)
        batch.begin(0, np.arange(20))
        agent(batch)
        times.append(batch.evidence().readings[:, : KINETICS.budget, 0])
    assert times[1] == pytest.approx(times[0], rel=1e-4)


def test_by_default_it_learns_from_the_reward_alone(monkeypatch):
    step = Batch.step

    def only_rewards(self, actions, mode):
        outcome, ended = step(self, actions, mode)
        outcome.grades[1:] = np.nan
        return outcome, ended

    usual = train("kinetics", 700_000, settings={"width": 32, "group": 8}, baselines=())
    assert usual.trained.reward > usual.untrained.reward + 0.3
    usual = brief()
    for name in ("right_answers", "hidden", "benches", "grades_for", "submit", "grades"):
        monkeypatch.delattr(Batch, name)
    monkeypatch.setattr(Batch, "step", only_rewards)
    monkeypatch.setattr(scores.Score, "of", lambda batch: usual.trained)  # only for the log
    assert same_weights(brief(), usual)


@pytest.mark.parametrize("family", ["kinetics", OVEN], ids=str)
def test_every_step_that_is_played_is_counted(family, monkeypatch):
    played, step = [], Batch.step

    def counted(self, actions, mode):
        played.append((self.over == 0).sum() * (self.options.split == "train"))
        return step(self, actions, mode)

    monkeypatch.setattr(Batch, "step", counted)
    assert max(brief(family, 3000, aids=Aids()).curve) == sum(played)


def test_the_reward_decides_the_training_and_the_score_is_reported(tmp_path, capsys):
    words, printed = "train kinetics --steps 12000 --ppo rollout_size=256 --no-baselines --json", {}
    for flags in ("", "--no-supervised --reward shaped", "--reward score", "--supervised"):
        assert main([*words.split(), *flags.split(), "--out", str(tmp_path)]) == 0
        printed[flags] = json.loads(capsys.readouterr().out)["reward"]
        assert printed[flags] == pytest.approx(evaluate(agents=f"sb3:{tmp_path}", episodes=200)[0]["reward"], abs=1e-5)
    assert printed.pop("") == printed["--no-supervised --reward shaped"]
    assert len(set(printed.values())) == 3


def test_a_taught_run_of_the_last_version_is_resumed_as_it_began(tmp_path):
    out = copytree(Path(__file__).parents[1] / "stored/0.2.0/kinetics", tmp_path / "old")
    result = train("kinetics", 1_520_000, out=out, settings={"supervised": True}, resume=True, baselines=())
    assert (len(result.curve), result.trained.reward > 0.9) == (12, True)


def test_an_aid_that_the_policy_has_no_use_for_is_refused():
    with pytest.raises(ChemLabError, match="whole_budget"):
        brief(aids=Aids(whole_budget=True))


@pytest.mark.slow
@pytest.mark.parametrize("supervised", [True, False])
def test_a_bench_with_refusals_trains(supervised):
    result = brief(OVEN, settings={"supervised": supervised})
    assert result.aids == Aids(design_only=True)
    assert all(weights.isfinite().all() for weights in result.model.policy.parameters())
    assert max(result.curve) >= 12_000


@pytest.mark.slow
def test_a_policy_that_only_chooses_experiments_on_a_bench_earns_what_they_achieve(tmp_path):
    brief(OVEN, out=tmp_path)
    (row,) = evaluate(OVEN, f"sb3:{tmp_path}", 6)
    assert row["reward"] == pytest.approx(row["achievable"], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("steps", "supervised"), [(None, False), (600_000, True)])
def test_a_policy_beats_the_fixed_schedule_and_gains_from_an_easier_task(monkeypatch, steps, supervised):
    monkeypatch.setattr(scores, "EVAL_EPISODES", 2000)
    result = train("kinetics", steps, settings={"supervised": supervised}, baselines=["fixed"])
    assert result.trained.reward > result.ladder["fixed"].reward
    for options in (Options(noise=0.5), Options(noise=0), Options(budget=12)):
        assert score(KINETICS, model_agent(result.model), options).reward > result.trained.reward


@pytest.mark.slow
def test_dear_readings_are_spared():
    batch = Batch(KINETICS, 200, Options())
    batch.begin(0, np.arange(200))
    model_agent(train("kinetics", 2_000_000, aids=Aids(reading_cost=0.1), baselines=()).model)(batch)
    assert 1 < batch.evidence().taken.mean() < 5
