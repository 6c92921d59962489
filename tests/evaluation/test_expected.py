"""The expected reward: the reward's mean with less luck in it, and the sign of an agent that knew the answer."""

import math

import numpy as np
import pytest
from laboratories import OVEN, PLATEAU

from chemlab_gym import Lab
from chemlab_gym.agents import AGENTS
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records, summarise
from chemlab_gym.tasks import load_tasks

HONEST = [name for name in AGENTS if name != "oracle"]
ANSWER = {"shape": {"to zero": 0.8, "to a plateau": 0.2}, "k_per_s": 0.1}


def test_it_is_the_integral_of_the_reward_over_the_posterior(tmp_path):
    def hedges(lab):
        lab.measure_all([{"time_s": 10}, {"time_s": 100}])
        return ANSWER

    evaluate(PLATEAU, hedges, 40, noise=3, tolerance=5, out=tmp_path / "results.jsonl")
    k = np.geomspace(0.01, 1, 2000)[:, None]
    plateau = np.r_[np.zeros(100), np.linspace(0.02, 0.2, 100)]
    rewards = 0.2 * np.where(plateau, 0.2, 0.8) / math.hypot(0.8, 0.2) + 0.8 * np.exp(-2 * np.log(k / 0.1) ** 2)
    errors, exact = [], []
    for record in read_records(tmp_path / "results.jsonl"):
        misfits = [plateau + (1 - plateau) * np.exp(-k * one["time_s"]) - one["signal"] for one in record["readings"]]
        weights = np.exp(-0.5 * (np.square(misfits) / 0.06**2).sum(axis=0))
        exact.append((weights * rewards).sum() / weights.sum())
        errors.append(record["expected"] - exact[-1])
    assert np.ptp(exact) > 0.7
    assert np.abs(errors).max() < 0.05
    assert abs(np.mean(errors)) < 0.005


def assert_agrees_and_flags(rows):
    *honest, oracle = rows
    for row in honest:
        # A blind answer's rare hits may all be missing from a sample, and then its standard error is too small.
        error = math.sqrt(row["expected"] / row["episodes"]) if row["agent"] == "blind" else row["reward_se"]
        assert row["expected"] == pytest.approx(row["reward"], abs=3 * math.hypot(error, row["expected_se"])), row
        assert not row["knew_answer"]
    assert oracle["knew_answer"]


def test_it_has_the_rewards_mean_and_less_scatter_and_flags_the_oracle():
    rows = evaluate("kinetics", ["blind", "random", "classical", "reference", "oracle"], 200)
    assert_agrees_and_flags(rows)
    assert all(row["expected_se"] < 0.8 * row["reward_se"] for row in rows[:-1])


@pytest.mark.slow
def test_so_it_does_for_every_agent_on_every_family(family):
    if family.apparatus.one_number_a_turn:
        assert_agrees_and_flags(evaluate(family, [*HONEST, "oracle"], 200))
    else:  # each of these tasks takes a search for every agent
        assert_agrees_and_flags(evaluate(family, ["blind", "classical", "reference", "oracle"], 16))


def test_so_it_does_for_a_recipe():
    assert_agrees_and_flags(evaluate(OVEN, ["blind", "random", "oracle"], 100, noise=10))


def test_an_agent_that_looks_up_half_of_its_answers_is_flagged_in_the_table(tmp_path, capsys):
    tasks = iter(range(80))

    def peeks(lab):
        index = next(tasks)
        return Lab("kinetics", 0, index=index + index % 2, split="eval").submit().solution

    (row,) = evaluate("kinetics", peeks, 80, out=tmp_path / "results.jsonl")
    assert row["knew_answer"]
    assert main(["replay", str(tmp_path / "results.jsonl")]) == 0
    table = capsys.readouterr().out
    assert f"!{row['reward']:.3f}" in table
    assert "knew more, such as the answer" in table


def test_a_few_lucky_tasks_are_not_flagged(tmp_path):
    evaluate("kinetics", ["random", "reference"], 600, out=tmp_path / "results.jsonl")
    records = list(read_records(tmp_path / "results.jsonl"))
    rows = [row for start in range(0, 1200, 3) for row in summarise(records[start : start + 3])]
    assert sum(row["reward"] > row["expected"] + 0.03 for row in rows) > 50
    assert not any(row["knew_answer"] for row in rows)


def test_no_answer_expects_nothing_and_a_chosen_truth_has_no_expectation(checkout):
    assert evaluate("kinetics", lambda lab: {}, 2)[0]["expected"] == 0
    pinned = evaluate(agents="oracle", tasks=load_tasks(checkout / "examples" / "class_problems.json"))[0]
    assert (pinned["expected"], pinned["knew_answer"]) == (None, False)
