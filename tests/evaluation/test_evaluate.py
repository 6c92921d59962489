import json
import math
import statistics
import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pytest

import chemlab_gym
from chemlab_gym import ChemLabError, Lab, families
from chemlab_gym.bayes import Posterior
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, lab_of, players, read_records, replay, summarise
from chemlab_gym.text.task_sets import CORE_FAMILIES

AGENT = """
def play(lab):
    print("thinking")
    lab.measure(time_min=30)
    return dict(rate_constant_per_min=0.03, half_life_min=23.1, next_measurement_min=33, predicted_absorbance=0.5)
"""


def guesses(lab):
    for time in (3, 30, 300):
        lab.measure(time_min=time)
    return {"rate_constant_per_min": 0.03, "half_life_min": 23, "next_measurement_min": 33, "predicted_absorbance": 0.5}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


def test_rows_are_those_of_playing_each_lab_by_hand():
    options = {"split": "challenge", "salt": "s", "budget": 4, "noise": 0.5, "tolerance": 3.0}
    ours, reference = evaluate("kinetics", [guesses, "reference"], 40, seed=7, **options)
    grades, achievable = [], []
    for index in range(40):
        lab = Lab("kinetics", 7, index=index, **options)
        grades.append(lab.submit(**guesses(lab)))
        lab.reset()
        guesses(lab)
        achievable.append(lab.submit(**Posterior.of(lab).answer()).reward)
    rewards = [grade.reward for grade in grades]
    assert ours["reward"] == pytest.approx(statistics.mean(rewards))
    assert ours["reward_se"] == pytest.approx(statistics.stdev(rewards) / math.sqrt(40))
    for part in ("accuracy", "design", "consistency"):
        assert ours[part] == pytest.approx(statistics.mean(grade.parts[part] for grade in grades))
    assert ours["achievable"] == pytest.approx(statistics.mean(achievable))
    assert ours["gap"] == pytest.approx(ours["reward"] - reference["reward"])
    assert (ours["episodes"], ours["readings_used"], reference["readings_used"]) == (40, 3, 4)


def test_the_gap_is_paired_and_needs_no_reference_row(out):
    (alone,) = evaluate("kinetics", "random", 50)
    both = evaluate("kinetics", ["random", "reference"], 50, out=out)
    rewards = np.array([record["reward"] for record in read_records(out)]).reshape(50, 2).T
    assert alone == both[0]
    assert alone["gap_se"] == pytest.approx(np.std(rewards[0] - rewards[1], ddof=1) / math.sqrt(50))


def test_bayesian_agents_do_score_what_is_achievable(monkeypatch):
    agents = players._ANSWER_BY_BAYES
    assumed = evaluate("kinetics", agents, 30)
    monkeypatch.setattr(players, "_ANSWER_BY_BAYES", ())
    unsampled = {"expected": None, "expected_se": None}  # which is then from other particles
    assert [row | unsampled for row in evaluate("kinetics", agents, 30)] == [row | unsampled for row in assumed]


@pytest.mark.parametrize(
    "family",
    [
        pytest.param(f, id=name, marks=() if name in CORE_FAMILIES else pytest.mark.slow)
        for name, f in families().items()
    ],
)
def test_every_family_is_recorded_and_replayed(family, out):
    rows = evaluate(family, ["oracle", "reference"], 4, out=out)
    result = replay(out)
    assert (result.rows, result.redrawn, result.mismatches) == (rows, 8, [])
    record = list(read_records(out))[-1]
    lab, original = lab_of(record), Lab(family, 0, index=3, split="eval")
    assert lab.given == original.given
    assert lab.grade.reward == pytest.approx(record["reward"], abs=1e-12)
    assert lab.grade.truth == record["truth"] == original.submit().truth
    assert [list(reading) for reading in lab.readings] == [list(reading) for reading in record["readings"]]
    row_of = family.apparatus.to_row
    assert list(map(row_of, lab.readings)) == [pytest.approx(row_of(reading)) for reading in record["readings"]]


def test_repeats_have_fresh_noise_and_unbiased_pass_rates(out):
    (row,) = evaluate("kinetics", "random", 20, repeats=5, threshold=0.7, out=out)
    records = list(read_records(out))
    rewards = np.array([record["reward"] for record in records]).reshape(20, 5)
    assert len({json.dumps(record["truth"]) for record in records}) == 20
    assert len({record["reference"] for record in records}) == 100
    assert row["reward_se"] == pytest.approx(rewards.mean(axis=1).std(ddof=1) / math.sqrt(20))
    assert list(row["pass_at_k"]) == ["1", "2", "4", "5"]
    for k in (1, 2, 4, 5):
        subsets = np.array([subset for task in rewards >= 0.7 for subset in combinations(task, k)])
        assert row["pass_at_k"][str(k)] == pytest.approx(subsets.any(axis=1).mean())
        assert row["pass_hat_k"][str(k)] == pytest.approx(subsets.all(axis=1).mean())
    assert summarise(reversed(records), 0.7) == [row]


def test_an_invalid_answer_scores_0_and_is_explained(out):
    (row,) = evaluate("kinetics", lambda lab: guesses(lab) | {"half_life_min": -1}, 3, out=out)
    assert row["reward"] == 0 < row["achievable"]
    assert all("half_life_min" in lab_of(record).grade.error for record in read_records(out))
    assert replay(out).mismatch_count == 0


def test_an_exception_stops_the_run_and_is_no_score(out):
    calls = []

    def flaky(lab):
        calls.append(lab.given)
        if len(calls) == 4:
            raise RuntimeError("a-secret")
        return guesses(lab)

    with pytest.raises(RuntimeError, match="flaky stopped on kinetics task 3"):
        evaluate("kinetics", flaky, 6, out=out)
    (row,) = summarise(read_records(out))
    assert (row["episodes"], row["failures"]) == (3, 1)
    assert "a-secret" not in out.read_text()
    resumed = evaluate("kinetics", flaky, 6, out=out)
    assert len(calls) == 7
    assert resumed == evaluate("kinetics", flaky, 6) == replay(out).rows


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": lambda lab: None}, "must submit, or return"),
        ({"agents": lambda lab: lab.reset()}, "one attempt"),
        ({"agents": lambda lab: lab.measure(time_min=-1)}, "stopped on kinetics task 0: time_min"),
        ({"agents": [lambda lab: 1, lambda lab: 2]}, "same name"),
        ({"agents": {"reference": guesses}}, "keep their names"),
        ({"agents": "refrence"}, "unknown agent"),
        ({"agents": "json:nothing"}, "has no 'nothing'"),
        ({"agents": "math:pi"}, "must be a function"),
        ({"agents": "llm:model"}, "--base-url"),
        ({"agents": []}, "no agent"),
        ({"episodes": 0}, "episodes"),
        ({"shard": (0, 2)}, "from 1 to 2"),
        ({"threshold": math.nan}, "threshold"),
        ({"information": True, "noise": 0}, "need noise"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ChemLabError, match=message):
        evaluate("kinetics", **{"episodes": 2, **arguments})


def test_memory_does_not_grow_with_episodes(out):
    def peak(episodes):
        out.unlink(missing_ok=True)
        tracemalloc.start()
        evaluate("kinetics", "blind", episodes, budget=1, out=out)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(5120) < 1.1 * peak(512)


def test_the_command_by_default(capsys):
    assert main(["eval", "--episodes", "3", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["family"] for row in rows[::3]] == ["uvvis", "kinetics", "arrhenius", "buffer"]
    assert {"agent", "episodes", "reward", "reward_se", "accuracy", "design", "consistency", "achievable"} < {*rows[0]}


def test_a_narrow_terminal_gets_whole_numbers(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    (row,) = evaluate("kinetics", "random", 5)
    assert main(["eval", "--family", "kinetics", "--agent", "random", "--episodes", "5"]) == 0
    table = capsys.readouterr().out
    assert f"{row['gap']:+.3f}±{row['gap_se']:.3f}" in table
    assert all(heading in table for heading in ("reward", "consistency", "achievable"))


def test_the_command_with_a_file_of_ones_own(tmp_path, out, capsys):
    agent = tmp_path / "printing_agent.py"
    agent.write_text(AGENT)
    command = ["eval", "--family", "kinetics", "--agent", f"{agent}:play", "--episodes", "3", "--out", str(out)]
    assert main([*command, "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert main(command) == 0
    table = capsys.readouterr().out
    assert f"{row['reward']:.3f}±{row['reward_se']:.3f}" in table
    assert "\x1b" not in table
    assert "thinking" not in table
    agent.write_text(AGENT.replace("30", "300"))
    assert main(command) == 1
    assert "source_hash" in capsys.readouterr().err


@pytest.mark.slow
def test_a_saved_policy_scores_as_in_its_environment(tmp_path):
    import gymnasium as gym

    sb3 = pytest.importorskip("stable_baselines3")
    env = gym.make(chemlab_gym.get_family("kinetics").id, split="eval", tolerance=30.0)
    model = sb3.PPO("MlpPolicy", env, seed=0, device="cpu")
    model.chemlab_family = "kinetics"
    model.save(tmp_path / "model")
    rewards = []
    for index in range(21):
        observation, done = env.reset(seed=None if index else 0)[0], False
        while not done:
            observation, reward, done, _, _ = env.step(model.predict(observation, deterministic=True)[0])
        rewards.append(reward)
    run = {"agents": f"sb3:{tmp_path}", "episodes": 21, "tolerance": 30.0}
    rows = evaluate(**run)
    assert [row["reward"] for row in rows] == [pytest.approx(np.mean(rewards), abs=1e-5)]
    files = [tmp_path / f"{shard}.jsonl" for shard in range(1, 9)]
    for shard, file in enumerate(files, 1):
        evaluate(**run, shard=(shard, 8), out=file)
    assert replay(*files).rows == rows
    with pytest.raises(ChemLabError, match=r"not those of buffer.*trained on kinetics"):
        evaluate("buffer", **run)
    sb3.PPO("MlpPolicy", env, seed=1, device="cpu").save(tmp_path / "model")
    with pytest.raises(ChemLabError, match="model_hash"):
        evaluate("kinetics", **run, out=files[0])
