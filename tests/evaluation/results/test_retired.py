"""Results of an id that a later version, with another grader, has replaced."""

import dataclasses
import json

import pytest

import chemlab_gym
from chemlab_gym import ChemLabError, registry
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, lab_of, read_records, replay, summarise
from chemlab_gym.evaluation.results.records import sealed

KINETICS = chemlab_gym.get_family("kinetics")
SUCCESSOR = dataclasses.replace(
    KINETICS, id="ChemLab/Kinetics-v1", accuracy=KINETICS.accuracy._replace(weight=1), design=None, consistency=None
)


@pytest.fixture(params=["named", "implied"])
def old(request, checkout, tmp_path, monkeypatch):
    """A file of kinetics, after which kinetics moves to -v1, where accuracy is all that counts."""
    path = tmp_path / "old.jsonl"
    if request.param == "named":
        evaluate(KINETICS, "reference", 4, out=path)
    else:
        lines = (checkout / "tests" / "stored" / "results.jsonl").read_text().splitlines(keepends=True)
        path.write_text("".join(line for line in lines if '"family":"kinetics","agent":"reference"' in line))
    monkeypatch.setattr(registry, "_families", chemlab_gym.families() | {"kinetics": SUCCESSOR})
    return path


def test_they_keep_their_scores_and_replay_says_so(old, capsys):
    records, result = list(read_records(old)), replay(old)
    count = len(records)
    assert (result.regraded, result.retired, result.redrawn) == (0, {KINETICS.id: count}, count)
    assert result.rows[0]["id"] == KINETICS.id
    assert result.rows[0]["reward"] == pytest.approx(sum(record["reward"] for record in records) / count)
    for record in records:
        grade = lab_of(record).grade
        assert (grade.reward, grade.design, grade.answer) == (record["reward"], record["design"], record["answer"])
    assert main(["replay", str(old)]) == 0
    assert f"{KINETICS.id} is retired: its {count} episodes keep their recorded scores" in capsys.readouterr().err


def test_their_readings_are_still_checked(old):
    first, *others = read_records(old)
    first["readings"][0]["absorbance"] = 0.5
    old.write_text("".join(json.dumps(record) + "\n" for record in (sealed(first), *others)))
    assert ["readings are not" in mismatch for mismatch in replay(old).mismatches] == [True]


def test_they_are_never_pooled_with_the_new_ids(old):
    content, record = old.read_bytes(), next(read_records(old))
    with pytest.raises(ChemLabError, match=r"id is ChemLab/Kinetics-v0|version is"):
        evaluate("kinetics", "blind", 5, out=old)
    assert old.read_bytes() == content
    with pytest.raises(ChemLabError, match="id is ChemLab/Kinetics-v1"):
        summarise([record, record | {"id": SUCCESSOR.id, "index": 9}])
