"""Evaluation of families with costs, benches, structures, levels and parts of their own."""

import json
import math

import numpy as np
import pytest
from laboratories import FLAME, OVEN, PLATEAU

import chemlab_gym
from chemlab_gym import Lab, registry
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, lab_of, read_records, replay, summarise
from chemlab_gym.evaluation.results.records import sealed
from chemlab_gym.tasks import load_tasks


@pytest.fixture(autouse=True)
def _known(monkeypatch):
    monkeypatch.setattr(registry, "_families", chemlab_gym.families() | {f.name: f for f in (FLAME, OVEN, PLATEAU)})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


def bakes(lab):
    lab.bake(until_h=1, power=1)
    lab.assay(mass_g=1.5)
    lab.reload()
    return {"time_h": 1.5}


def hedges(lab):
    lab.measure(time_s=10)
    return {"shape": {"to zero": 0.8, "to a plateau": 0.2}, "k_per_s": 0.1}


def test_a_row_has_the_familys_own_parts_and_what_was_spent(out, capsys):
    (row,) = evaluate(OVEN, bakes, 5, out=out)
    labs = [Lab(OVEN, 0, index=index, split="eval") for index in range(5)]
    harvest = np.mean([lab.submit(**bakes(lab)).parts["harvest"] for lab in labs])
    assert row["parts"] == {"harvest": pytest.approx(harvest)}
    assert (row["readings_used"], row["spent"], row["design"], row["id"]) == (3, 1 + 1.5 * 1.5 + 2, None, OVEN.id)
    for lab, record in zip(labs, read_records(out), strict=True):
        again = lab_of(record)
        assert (again.readings, again.bench, again.remaining) == (lab.readings, lab.bench, lab.remaining)
        assert again.grade.parts == lab.grade.parts
    assert main(["replay", str(out)]) == 0
    headers = set(capsys.readouterr().out.split())
    assert {"spent", "harvest", "5.2"} <= headers
    assert not {"design", "consistency"} & headers


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["parts"].update(harvest=0.5), "its harvest is recorded as 0.5"),
        (lambda record: record.update(spent=1), "its spent is not"),
        (lambda record: record["readings"][1]["share"].update(B=0.123), "readings are not"),
        (lambda record: record["readings"].extend([{"operation": "reload"}] * 5), "cost 15.25, and the budget is 14"),
        (lambda record: record["readings"].pop(0), "readings are not"),  # an assay that the bench would refuse
        (lambda record: record.update(id="ChemLab/Oven-v7"), "its id is"),
    ],
)
def test_replay_sees_through_an_edit_with_a_fresh_checksum(out, change, message):
    evaluate(OVEN, bakes, 1, out=out)
    (record,) = read_records(out)
    change(record)
    out.write_text(json.dumps(sealed(record)) + "\n")
    (mismatch,) = replay(out).mismatches
    assert message in mismatch


@pytest.mark.parametrize("family", [OVEN, PLATEAU, pytest.param(FLAME, marks=pytest.mark.slow)], ids=repr)
def test_shards_and_a_resumed_run_give_the_rows_of_one_run(tmp_path, out, family):
    run = {"families": family, "agents": ["random", "reference"], "information": True, "contrastive": 30}
    whole, files = evaluate(**run, episodes=4), [tmp_path / "1.jsonl", tmp_path / "2.jsonl"]
    for shard, file in enumerate(files, 1):
        evaluate(**run, episodes=4, shard=(shard, 2), out=file)
    merged = replay(*files)
    assert (merged.rows, merged.redrawn, merged.mismatches) == (whole, 8, [])
    assert evaluate(**run, episodes=4, out=files[0]) == whole
    assert whole[1]["spce"] > 0


def test_levels_and_briefings_share_a_file_and_are_never_pooled(out):
    kinds = [(1, "open"), (3, "open"), (3, "closed"), (2, "open")]
    rows = [evaluate(PLATEAU, hedges, 3, level=level, briefing=briefing, out=out)[0] for level, briefing in kinds]
    assert [(row["level"], row["briefing"], row["episodes"]) for row in rows] == [(*kind, 3) for kind in kinds]
    assert evaluate(PLATEAU, hedges, 3, out=out) == rows[-1:]
    result = replay(out)
    assert (result.rows, result.redrawn, result.duplicates, result.mismatches) == (rows, 12, 0, [])
    assert summarise(read_records(out)) == rows
    assert [lab_of(record).budget for record in read_records(out)][::3] == [10, 3, 3, 6]


def test_a_level_is_for_the_families_that_have_levels(capsys):
    command = ["eval", "--family", "kinetics", "--agent", "reference", "--episodes", "2", "--level", "3"]
    assert main(command) == 1
    assert "kinetics has no levels" in capsys.readouterr().err
    assert main([*command, "--family", "plateau", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [(row["level"], row["readings_used"]) for row in rows] == [(None, 6), (3, 3)]


def test_the_levels_in_a_task_file_stay_apart(tmp_path, out):
    params = [{"family": "plateau", "seed": seed, "level": level} for seed, level in enumerate((1, 3, 1))]
    entries = {f"t{number}": {"input_params": one, "problem_description": "Go."} for number, one in enumerate(params)}
    (path := tmp_path / "tasks.json").write_text(json.dumps(entries))
    rows = evaluate(agents=hedges, tasks=load_tasks(path), out=out)
    assert [(row["level"], row["episodes"]) for row in rows] == [(1, 2), (3, 1)]
    assert (replay(out).rows, replay(out).mismatches) == (rows, [])


def test_a_family_whose_inference_may_be_slow_gets_fewer_tasks():
    assert [row["episodes"] for row in evaluate([PLATEAU, OVEN], "reference")] == [200, 50]


@pytest.mark.slow
def test_the_information_in_a_reading_of_several_numbers_is_that_of_its_likelihood(out):
    """Against the same estimate in NumPy, with rivals from other tasks of the split."""

    def looks(lab):
        lab.measure(centre_nm=570)
        return {"metals": {"Na": 0.5}}

    (row,) = evaluate(FLAME, looks, 100, noise=10, information=True, contrastive=4000, out=out)
    labs = (Lab(FLAME, 1, index=index, split="eval", noise=0) for index in range(2000))
    rivals = np.array([lab.measure(centre_nm=570)["intensity"] for lab in labs])
    terms = []
    for record in read_records(out):
        truth = Lab(FLAME, hidden=record["truth"], noise=0).measure(centre_nm=570)["intensity"]
        misfits = ((np.vstack([truth, rivals]) - record["readings"][0]["intensity"]) ** 2).sum(axis=1) / 0.2**2
        terms.append(-misfits[0] / 2 - math.log(np.exp(-misfits[1:] / 2).mean()))
    assert row["snmc"] == pytest.approx(np.mean(terms), abs=0.05)
    assert row["snmc"] > 3 * row["snmc_se"]


@pytest.mark.slow
def test_a_policy_that_wastes_its_budget_replays(tmp_path):
    import gymnasium as gym
    from stable_baselines3 import PPO

    model, out = PPO("MlpPolicy", gym.make(chemlab_gym.families()["process"].id), seed=0), tmp_path / "results.jsonl"
    model.policy.action_net.bias.data[1] = 1  # always the last operation, which an empty flask does not allow
    model.save(tmp_path / "model.zip")
    (row,) = evaluate("process", f"sb3:{tmp_path}/model.zip", 1, out=out)
    assert (row["readings_used"], row["spent"] > 0) == (0, True)
    assert replay(out).mismatches == []
