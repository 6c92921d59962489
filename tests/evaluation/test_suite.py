import json
import math

import numpy as np
import pytest
from chat_server import says
from laboratories import PLATEAU

import chemlab_gym
from chemlab_gym import ChemLabError, benchmark, registry
from chemlab_gym.benchmark import Benchmark, Entry
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records, replay
from chemlab_gym.text import FamilyTasks

SMALL = Benchmark("standard", 7, (Entry("kinetics", None, "closed", 8, 200), Entry("plateau", 3, "open", 4, 100)))


@pytest.fixture
def out(monkeypatch, tmp_path):
    """With a small suite in place of the standard one."""
    monkeypatch.setattr(registry, "_families", chemlab_gym.families() | {"plateau": PLATEAU})
    monkeypatch.setitem(benchmark.SUITES, "standard", SMALL)
    return tmp_path / "results.jsonl"


def test_the_overall_score_weighs_each_entry_alike_and_its_errors_are_the_bootstraps(out):
    *rows, overall = evaluate(agents="random", suite="standard", size="full", out=out)
    assert [(row["level"], row["briefing"], row["episodes"]) for row in rows] == [
        (None, "closed", 200),
        (3, "open", 100),
    ]
    assert (overall["family"], overall["suite"], overall["size"]) == ("overall", "standard/7", "full")
    records, random, means = list(read_records(out)), np.random.default_rng(0), 0
    for entry in SMALL.entries:
        scores = np.array([[r["reward"], r["blind"], r["reference"]] for r in records if r["family"] == entry.family])
        resampled = scores[random.integers(len(scores), size=(4000, len(scores)))]
        means += np.vstack([scores[None], resampled]).mean(axis=1) / 2
    reward, blind, reference = means.T
    for name, values in {"reward": reward, "share": (reward - blind) / (reference - blind)}.items():
        assert overall[name] == pytest.approx(values[0])
        assert overall[f"{name}_se"] == pytest.approx(values[1:].std(), rel=0.05)
    assert overall["expected_se"] == pytest.approx(math.hypot(*(row["expected_se"] for row in rows)) / 2)


def test_the_command_ends_with_each_agents_share(out, capsys):
    command = ["eval", "--suite", "standard", "--out", str(out)]
    assert main([*command, "--json"]) == 0
    printed = capsys.readouterr()
    assert printed.err == "36 episodes to play, with no requests\n"
    rows = json.loads(printed.out)
    assert [(row["family"], row["size"]) for row in rows[-3:]] == [("overall", "quick")] * 3
    assert [rows[-3]["share"], rows[-1]["share"], rows[-1]["share_se"]] == pytest.approx([0, 1, 0])
    assert replay(out).rows == rows
    assert main(command) == 0
    printed = capsys.readouterr()
    assert printed.err.startswith("0 episodes")
    assert printed.out.splitlines()[-2].split()[:3] == ["overall", "reference", "quick"]
    assert "plateau level 3" in printed.out


def test_shards_are_partial_until_merged_and_the_quick_size_grows_into_the_full(out, tmp_path):
    run, files = {"agents": "random", "suite": "standard"}, [out, tmp_path / "2.jsonl"]
    shards = [evaluate(**run, shard=(shard, 2), out=file) for shard, file in enumerate(files, 1)]
    assert [rows[-1]["size"] for rows in shards] == ["partial"] * 2
    assert replay(*files).rows == evaluate(**run)
    assert evaluate(**run, size="full", out=out) == evaluate(**run, size="full")
    with pytest.raises(ChemLabError, match="suite is"):
        evaluate("kinetics", "random", out=out)


@pytest.mark.parametrize(
    "other",
    [{"families": "kinetics"}, {"level": 1}, {"briefing": "closed"}, {"seed": 1}, {"noise": 2}, {"suite": "mine"}],
)
def test_a_suite_is_fixed(other):
    with pytest.raises(ChemLabError, match="suite"):
        evaluate(**{"suite": "standard", **other})


def test_a_model_is_told_each_briefing_and_makes_the_requests_that_were_announced(out, chat_server, capsys):
    pytest.importorskip("openai")
    chat_server.default = says("I wonder.")  # so every turn is used
    command = ["eval", "--suite", "standard", "--episodes", "1", "--agent", "llm:m", "--base-url", chat_server.url]
    assert main([*command, "--out", str(out)]) == 0
    assert f"2 episodes to play, with at most {len(chat_server.requests)} requests" in capsys.readouterr().err
    closed, opened = (record["transcript"][0]["content"] for record in read_records(out))
    assert closed == FamilyTasks("kinetics", split="eval", briefing="closed").open("kinetics-0").prompt()
    assert opened == FamilyTasks("plateau", split="eval", level=3).open("plateau-0").prompt()


def test_version_1_of_the_standard_suite_stays_as_it_is():
    """Another id, level, briefing or number of tasks makes another version."""
    suite = benchmark.STANDARD
    assert (suite.id, suite.split, suite.seed) == ("standard/1", "eval", 0)
    assert [(chemlab_gym.get_family(family).id, *rest) for family, *rest in suite.entries] == [
        ("ChemLab/KineticsReal-v1", None, "closed", 10, 100),
        ("ChemLab/ArrheniusReal-v1", None, "closed", 10, 100),
        ("ChemLab/UVVisReal-v1", None, "closed", 10, 100),
        ("ChemLab/Titration-v1", None, "closed", 10, 100),
        ("ChemLab/Enzyme-v1", None, "open", 10, 100),
        ("ChemLab/Mechanism-v0", 2, "closed", 10, 100),
        ("ChemLab/Network-v0", 2, "open", 10, 100),
        ("ChemLab/Process-v0", 2, "closed", 10, 100),
    ]
