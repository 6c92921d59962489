"""The files beside this one were written by version 0.1.0, and must keep opening. Never write them again.

results.jsonl      `evaluate` of classical and reference on three families, then of a function and a scripted model
tasks.jsonl        chemlab export --family kinetics --family buffer-real --split eval --seed 2026 --num-tasks 2
transcripts.jsonl  chemlab export --transcripts --family kinetics --split eval --seed 2026 --num-tasks 2
fit.json           chemlab fit enzyme rates.csv --json
run/               chemlab train kinetics --steps 1e5
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from chemlab_gym import ChemLabError
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, lab_of, read_records, replay, summarise
from chemlab_gym.plots import learning_curve
from chemlab_gym.report.results import Results
from chemlab_gym.text import FamilyTasks

HERE = Path(__file__).parent
RESULTS = HERE / "results.jsonl"


def lines_of(name):
    return [json.loads(line) for line in (HERE / name).read_text().splitlines()]


def test_results_are_read_replayed_and_merged_whole(tmp_path):
    for record, line in zip(read_records(RESULTS), lines_of("results.jsonl"), strict=True):
        assert record.pop("id").endswith("-v0")
        assert record.pop("plan") == {"tasks": {line["family"]: line["index"] + 1}, "agents": [line["agent"]]}
        assert record == line
    result = replay(RESULTS, out=tmp_path / "merged.jsonl")
    assert (result.regraded, result.redrawn, result.mismatches) == (16, 22, [])  # six are of a retired id
    assert (tmp_path / "merged.jsonl").read_bytes() == RESULTS.read_bytes()


def test_an_edited_reading_of_a_retired_id_is_found(tmp_path):
    record = next(line for line in lines_of("results.jsonl") if line["family"] == "buffer-real")
    record["readings"][0]["pH"] += 1e-5
    (edited := tmp_path / "edited.jsonl").write_text(json.dumps(record) + "\n")
    (mismatch,) = replay(edited, partial=True).mismatches
    assert "its readings are not" in mismatch


def test_results_are_drawn_and_reported(tmp_path):
    for record in {record["family"]: record for record in read_records(RESULTS)}.values():
        lab = lab_of(record)
        assert lab.grade.reward == pytest.approx(record["reward"])
        assert lab.plot().axes
    assert main(["report", str(RESULTS), "--out", str(tmp_path / "report.html")]) == 0
    assert sum(len(group.places) for section in Results([RESULTS]).sections for group in section.groups.values()) == 22


def test_results_are_never_pooled_with_this_versions(tmp_path):
    old, new = shutil.copy(RESULTS, tmp_path), tmp_path / "new.jsonl"
    evaluate("kinetics", "reference", 4, out=new)
    for pooling in (
        lambda: evaluate("kinetics", "reference", 4, out=old),
        lambda: replay(old, new),
        lambda: replay(new, out=old),
        lambda: summarise([*read_records(old), *read_records(new)]),
    ):
        with pytest.raises(ChemLabError, match="version is"):
            pooling()
    assert Path(old).read_bytes() == RESULTS.read_bytes()
    assert [section.family for section in Results([old, new]).sections].count("kinetics") == 2


def opened(line):
    tasks = FamilyTasks(line["group"], split=line["split"], seed=line["seed"])
    return tasks.open(line["task_id"], line["mode"])


def without_buffer_constants(prompt):
    """0.1.0 listed those of all eight buffers in the model, where now the one buffer's stand beside its name."""
    return re.sub(r"(?<=\(the buffer\)): .*|\. Each step's .*", "", prompt)


def test_exported_tasks_are_still_those_tasks():
    for line in lines_of("tasks.jsonl"):
        now, then = (without_buffer_constants(text) for text in (opened(line).prompt(), line["prompt"][-1]["content"]))
        assert now.replace("accuracy * credit, where the credit is ", "") == then  # buffer-real has a new version


def test_exported_transcripts_earn_their_reward():
    for line in lines_of("transcripts.jsonl"):
        episode = opened(line)
        for message in line["messages"]:
            if message["role"] == "assistant":
                episode.reply(message["content"])
        assert episode.score.reward == pytest.approx(line["reward"])


def test_a_fit_has_the_same_keys_and_estimates(capsys):
    stored = json.loads((HERE / "fit.json").read_text())
    assert main(["fit", "enzyme", str(HERE / "rates.csv"), "--json"]) == 0
    today = json.loads(capsys.readouterr().out)
    assert (today["format"], today.keys() >= stored.keys()) == (stored["format"], True)
    for name, estimate in stored["estimates"].items():
        assert today["estimates"][name] == pytest.approx(estimate, rel=1e-4)


def test_a_curve_is_drawn():
    stored = json.loads((HERE / "run" / "curve.json").read_text())
    steps, rewards, errors = ([point[key] for point in stored["curve"]] for key in ("steps", "reward", "reward_se"))
    figure = learning_curve(steps, rewards, errors, stored["ladder"], "Kinetics")
    assert rewards in [list(line.get_ydata()) for line in figure.axes[0].lines]


@pytest.mark.skipif(np.__version__ < "2", reason="the model was pickled with NumPy 2")
def test_a_model_earns_what_its_curve_says():
    pytest.importorskip("stable_baselines3")
    last = json.loads((HERE / "run" / "curve.json").read_text())["curve"][-1]
    (row,) = evaluate(agents=f"sb3:{HERE / 'run'}", episodes=2000)
    assert (row["family"], row["reward"]) == ("kinetics", pytest.approx(last["reward"], abs=1e-5))
    with pytest.raises(ChemLabError, match="not those of kinetics with a budget of 7"):
        evaluate(agents=f"sb3:{HERE / 'run'}", episodes=1, budget=7)
