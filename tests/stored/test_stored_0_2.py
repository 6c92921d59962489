"""The files in 0.2.0/ were written by that version, and must keep opening. Never write them again.

FAMILIES is --family kinetics --family network --family process.

results.jsonl      chemlab eval FAMILIES --agent random --agent classical --agent reference --episodes 2
model-*.jsonl      chemlab eval --family NAME --agent llm:scripted --episodes 2, with one refused turn in each episode
tasks.jsonl        chemlab export FAMILIES --split eval --seed 2026 --num-tasks 3
transcripts.jsonl  chemlab export --transcripts FAMILIES --split eval --seed 2026 --num-tasks 3
datasets/          chemlab export --minari process-v0 --family process --num-tasks 2
kinetics/          chemlab train kinetics
network/           chemlab train network --level 1 --steps 1e5 --no-design-only --ppo width=8 --no-baselines
pinned/            chemlab eval --agent oracle with --family network --level 1 --hidden pace_per_h=1 --episodes 16,
                   and with --family arrhenius --hidden activation_energy_kj_mol=120 --episodes 2
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from chemlab_gym import ChemLabError, get_family
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, lab_of, read_records, replay
from chemlab_gym.plots import learning_curve
from chemlab_gym.report.results import Results
from chemlab_gym.text import FamilyTasks
from chemlab_gym.training import policy_agent
from chemlab_gym.training.scores import score

HERE = Path(__file__).parent / "0.2.0"
RESULTS = ["results.jsonl", "model-network.jsonl", "model-process.jsonl"]
RUNS = ["kinetics", "network"]


def lines_of(name):
    return [json.loads(line) for line in (HERE / name).read_text().splitlines()]


def curve_of(run):
    return json.loads((HERE / run / "curve.json").read_text())


def opened(line):
    tasks = FamilyTasks(line["group"], split=line["split"], seed=line["seed"])
    return tasks.open(line["task_id"], line["mode"])


@pytest.mark.parametrize("name", RESULTS)
def test_results_are_read_replayed_and_merged_whole(name, tmp_path):
    lines = lines_of(name)
    assert list(read_records(HERE / name)) == lines
    result = replay(HERE / name, out=tmp_path / "merged.jsonl")
    assert (result.regraded, result.redrawn, result.mismatches) == (len(lines), len(lines), [])
    assert (tmp_path / "merged.jsonl").read_bytes() == (HERE / name).read_bytes()


@pytest.mark.parametrize("name", RESULTS)
def test_each_episode_comes_back_as_a_laboratory(name):
    for record in read_records(HERE / name):
        lab = lab_of(record)
        assert (lab.grade.reward, lab.readings) == (pytest.approx(record["reward"]), record["readings"])


def test_results_are_drawn_and_reported(tmp_path):
    for record in {record["family"]: record for record in lines_of("results.jsonl")}.values():
        assert lab_of(record).plot().axes
    files = [HERE / name for name in RESULTS]
    assert main(["report", *map(str, files), "--out", str(tmp_path / "report.html")]) == 0
    assert sum(len(group.places) for section in Results(files).sections for group in section.groups.values()) == 22


REWORDED = {
    "The pace is the network's typical rate constant": "The pace is the typical rate constant of the network's steps, "
    "at 1 mol/L; few are more than seven times as fast or as slow",
    "Empty the flask, and start a new batch of A and B.": "Start afresh, with 10 mL of A and B.",
}


def test_exported_tasks_are_still_those_tasks():
    for line in lines_of("tasks.jsonl"):
        expected = line["prompt"][-1]["content"]
        for then, now in REWORDED.items():
            expected = expected.replace(then, now)
        assert opened(line).prompt() == expected


def test_exported_transcripts_get_the_same_replies_and_reward():
    for line in lines_of("transcripts.jsonl"):
        episode, messages = opened(line), [message["content"] for message in line["messages"]]
        replies = [episode.reply(message).text for message in messages[1::2]]
        assert (replies[:-1], episode.score.reward) == (messages[2::2], pytest.approx(line["reward"]))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Installed chemlab-gym version")
def test_a_minari_data_set_replays_bit_for_bit(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(shutil.copytree(HERE / "datasets", tmp_path / "datasets")))
    dataset = pytest.importorskip("minari").load_dataset("process-v0")
    env = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata(range(2)), strict=True):
        first, _ = env.reset(seed=about["seed"], options=about.get("options"))
        observations, rewards, *_ = zip(*map(env.step, episode.actions), strict=True)
        assert np.array_equal([first, *observations], episode.observations)
        assert list(rewards) == episode.rewards.tolist()


@pytest.mark.parametrize("run", RUNS)
def test_a_curve_is_drawn(run):
    stored = curve_of(run)
    steps, rewards, errors = ([point[key] for point in stored["curve"]] for key in ("steps", "reward", "reward_se"))
    figure = learning_curve(steps, rewards, errors, stored["ladder"], run)
    assert rewards in [list(line.get_ydata()) for line in figure.axes[0].lines]


@pytest.mark.skipif(np.__version__ < "2", reason="the models were pickled with NumPy 2")
@pytest.mark.parametrize(("run", "episodes"), [("kinetics", 2000), ("network", 100)])
def test_a_model_earns_what_its_curve_says(run, episodes):
    pytest.importorskip("stable_baselines3")
    stored = curve_of(run)
    earned = score(get_family(run).at_level(stored["run"]["level"]), policy_agent(HERE / run), episodes=episodes)
    assert earned.reward == pytest.approx(stored["curve"][-1]["reward"], abs=1e-5)


@pytest.mark.skipif(np.__version__ < "2", reason="the model was pickled with NumPy 2")
def test_a_model_is_evaluated_on_its_own_family():
    pytest.importorskip("stable_baselines3")
    (row,) = evaluate(agents=f"sb3:{HERE / 'kinetics'}", episodes=50)
    assert (row["family"], row["reward"] > 0.85) == ("kinetics", True)


@pytest.mark.parametrize("name", ["network", "arrhenius"])
def test_pinned_results_are_graded_again_though_their_seeds_now_give_fairer_tasks(name):
    path = HERE / "pinned" / f"{name}.jsonl"
    records, checked = list(read_records(path)), replay(path)
    assert (checked.mismatches, checked.regraded, checked.redrawn) == ([], len(records), 0)
    assert [lab_of(record).grade.truth for record in records] == [record["truth"] for record in records]
    assert len(Results([path]).sections) == 1


def test_old_results_of_agents_that_now_play_otherwise_are_not_pooled_with_new_ones(tmp_path):
    old, new = HERE / "results.jsonl", tmp_path / "new.jsonl"
    evaluate("kinetics", "classical", 2, out=new)
    with pytest.raises(ChemLabError, match="version is"):
        replay(old, new)
    with pytest.raises(ChemLabError, match="version is"):
        evaluate("process", "classical", 3, out=shutil.copy(old, tmp_path))
    assert len(Results([old, new]).sections) == len(Results([old]).sections) + 1
