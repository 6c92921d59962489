"""`chemlab replay` passes only a file that is whole and as it was written, by this version or by 0.1.0."""

import json
import os

import pytest

from chemlab_gym import ChemLabError
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records, replay
from chemlab_gym.tasks import load_tasks

RUN = {"families": "kinetics", "agents": ["classical", "reference"], "episodes": 4}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


@pytest.fixture(params=["new", "stored"])
def records(request, checkout, tmp_path):
    path = checkout / "tests" / "stored" / "results.jsonl"
    if request.param == "new":
        evaluate(**RUN, out=(path := tmp_path / "new.jsonl"))
    return [record for record in read_records(path) if record["family"] == "kinetics"]


def status(records, out, *options):
    out.write_text("".join(json.dumps(record, sort_keys=True) + "\n" for record in records))
    return main(["replay", str(out), *options])


def without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


EDITS = {
    "no truth": lambda record: without(record, "truth") | {"reward": 7},
    "no truth, and a likely reward": lambda record: without(record, "truth") | {"reward": 0.99},
    "passed off as a task's": lambda record: record | {"task": "x"},
    "reference": lambda record: record | {"reference": 0.01},
    "achievable": lambda record: record | {"achievable": 3},
    "readings used": lambda record: record | {"readings_used": 1},
    "budget": lambda record: record | {"budget": 60},
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_line(records, out, edit):
    assert status(records, out) == 0
    assert status([EDITS[edit](records[0]), *records[1:]], out, "--partial") == 1


def test_a_deleted_line(records, out, capsys):
    assert status(records[1:], out) == 1
    assert "classical on kinetics lacks 1 of" in capsys.readouterr().err
    assert status(records[1:], out, "--partial") == 0


def test_a_line_cut_short(records, out):
    status(records, out)
    out.write_text(out.read_text() + '{"format":"chemlab-results/1","fam')
    assert "cut short" in replay(out).mismatches[0]


@pytest.mark.parametrize(("key", "value"), [("index", 3), ("agent", "classical"), ("family", "buffer"), ("repeat", 1)])
def test_lines_deleted_without_leaving_a_gap(out, key, value):
    evaluate(**RUN | {"families": ["kinetics", "buffer"]}, repeats=2, out=out)
    assert status([record for record in read_records(out) if record[key] != value], out) == 1


@pytest.mark.parametrize("missing", range(3))
def test_a_missing_shard(tmp_path, missing):
    files = [tmp_path / f"{shard}.jsonl" for shard in range(3)]
    for shard, file in enumerate(files, 1):
        evaluate(**RUN | {"episodes": 3}, shard=(shard, 3), out=file)
    assert replay(*files).mismatch_count == 0
    del files[missing]
    assert main(["replay", *map(str, files)]) == 1


def test_a_score_that_cannot_be_graded_again(tmp_path, out):
    (path := tmp_path / "tasks.json").write_text('{"one": {"input_params": {}, "problem_description": "Speak."}}')
    run = {"agents": lambda episode: "this", "tasks": load_tasks(path, [], lambda answer, params: 0.25), "out": out}
    evaluate(**run)
    (record,) = read_records(out)
    assert status([record], out) == 0
    assert status([without(record, "checksum") | {"reward": 0.75}], out) == 1
    assert status([record | {"reward": 0.75}], out) == 1
    with pytest.raises(ChemLabError, match="has been edited"):
        evaluate(**run)


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_private_suite_stays_private(tmp_path, out):
    from chemlab_gym.report import write_report

    evaluate(**RUN, salt="pepper", out=out)
    replay(out, out=tmp_path / "merged.jsonl")
    assert [file.stat().st_mode & 0o077 for file in tmp_path.glob("*.jsonl")] == [0, 0]
    pages = []
    for options in ({}, {"episodes": 0}, {"episodes": 8}):
        write_report(out, out=tmp_path / "report.html", **options)
        pages.append((tmp_path / "report.html").read_text())
    assert pages[0] == pages[1] != pages[2]
