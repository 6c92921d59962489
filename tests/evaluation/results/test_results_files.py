import json
import subprocess
import sys
import time

import pytest
from hypothesis import given, strategies as st

from chemlab_gym import ChemLabError
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records, replay
from chemlab_gym.evaluation.results.store import appending

RUN = {"families": "kinetics", "agents": ["random", "reference"], "episodes": 6}
COMMAND = [sys.executable, "-m", "chemlab_gym.cli", "eval", "--family", "kinetics", "--agent", "random", "--json"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "whole.jsonl"
    return evaluate(**RUN, out=path), path.read_bytes()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


def edited(content, change):
    first, *others = content.splitlines(keepends=True)
    record = json.loads(first)
    change(record)
    return b"".join([json.dumps(record).encode(), b"\n", *others])


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(whole, out):
    rows, content = whole
    line = content.index(b"\n")
    for size in (0, 1, 15, line - 1, line, line + 1, line + 2, *range(line + 50, len(content), 997), len(content)):
        out.write_bytes(content[:size])
        assert evaluate(**RUN, out=out) == rows
        assert out.read_bytes() == content


def test_a_run_can_be_extended_or_read_in_part(whole, out):
    evaluate("kinetics", "reference", 3, out=out)
    assert evaluate(**RUN, out=out) == whole[0]
    assert replay(out).mismatches == []
    extended, at_once = (
        sorted(
            line.partition(b'"plan"')[0] + line[line.index(b'"reward"') : line.index(b'"checksum"')] for line in lines
        )
        for lines in (out.read_bytes().splitlines(), whole[1].splitlines())
    )
    assert extended == at_once
    assert evaluate("kinetics", "random", 2, out=out) == evaluate("kinetics", "random", 2)


@pytest.mark.parametrize(
    "other",
    [{"seed": 1}, {"split": "train"}, {"salt": "x"}, {"budget": 5}, {"noise": 2}, {"tolerance": 2}, {"repeats": 2}],
)
def test_other_settings_are_refused_and_the_file_is_untouched(whole, out, other):
    out.write_bytes(whole[1][:-9])
    with pytest.raises(ChemLabError, match=rf"line 1: made with other settings \({next(iter(other))}"):
        evaluate(**RUN, **other, out=out)
    assert out.read_bytes() == whole[1][:-9]


@pytest.mark.parametrize("content", [b"my notes", b'{"a": 1}', b"a,b\n1,2\n", b"\xff\xfe", b"[" * 99_999, b'{"a": '])
def test_no_other_file_is_written_to(out, content):
    out.write_bytes(content)
    with pytest.raises(ChemLabError, match="not a line of chemlab results"):
        evaluate(**RUN, out=out)
    assert out.read_bytes() == content


def test_whole_lines_are_never_taken_for_a_torn_one(whole, out):
    content = whole[1].replace(b"\n", b"\r")
    out.write_bytes(content)
    with pytest.raises(ChemLabError, match="line 1"):
        evaluate(**RUN, out=out)
    assert out.read_bytes() == content


def test_a_changed_family_is_noticed_on_resuming(whole, out):
    out.write_bytes(edited(whole[1], lambda record: record["given"].update(noise_sd=0.5)))
    with pytest.raises(ChemLabError, match="family has changed"):
        evaluate(**RUN, out=out)


def test_a_second_writer_is_refused(out):
    with appending(out, print), pytest.raises(ChemLabError, match="another run is writing"):
        evaluate(**RUN, out=out)


def test_shards_merge_to_one_run_exactly(tmp_path, out):
    run = {"families": ["kinetics", "arrhenius"], "agents": ["random", "classical"], "episodes": 8, "repeats": 2}
    run |= {"information": True, "contrastive": 50, "salt": "pepper-and-salt"}
    files = [tmp_path / f"{shard}.jsonl" for shard in (1, 2, 3)]
    for shard, file in enumerate(files, 1):
        evaluate(**run, shard=(shard, 3), out=file)
    merged = replay(*reversed(files), files[0], out=tmp_path / "merged.jsonl")
    assert merged.rows == evaluate(**run, out=out)
    assert sorted((tmp_path / "merged.jsonl").read_text().splitlines()) == sorted(out.read_text().splitlines())
    assert (merged.regraded, merged.redrawn, merged.duplicates, merged.mismatch_count) == (64, 0, 24, 0)
    assert "pepper" not in out.read_text()
    salted = replay(out, salt="pepper-and-salt")
    assert (salted.redrawn, salted.mismatch_count) == (64, 0)
    with pytest.raises(ChemLabError, match="not made with that salt"):
        replay(out, salt="sugar")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record.update(reward=0.999), "reward is recorded as 0.999"),
        (lambda record: record.update(design=0.123), "design is recorded"),
        (lambda record: record.update(answer=None), "grades as 0"),
        (lambda record: record["answer"].update(half_life_min=1e5), "grades as"),
        (lambda record: record["answer"].pop("half_life_min"), "missing field half_life_min"),
        (lambda record: record["readings"][0].update(absorbance=0.123), "readings are not"),
        (lambda record: record["readings"].append(record["readings"][0]), "the budget is 6"),
        (lambda record: record.update(index=99), "not what the seed"),
    ],
)
def test_replay_reports_an_edit(whole, out, capsys, change, message):
    out.write_bytes(edited(whole[1], change))
    assert main(["replay", str(out)]) == 1
    report = capsys.readouterr().err
    assert message in report
    assert report.count("mismatch: random on kinetics task") == 1


def test_replay_reports_two_results_for_one_episode(whole, out):
    out.write_bytes(whole[1] + edited(whole[1], lambda record: record.update(reward=0.5)))
    result = replay(out)
    assert result.rows == whole[0]
    assert ["two rewards" in mismatch for mismatch in result.mismatches] == [True]


def test_files_as_editors_save_them(whole, out):
    out.write_bytes(b"\xef\xbb\xbf" + whole[1].replace(b"\n", b"\r\n\r\n").rstrip())
    assert replay(out).rows == whole[0]


def test_a_later_format_is_refused(whole, out):
    out.write_bytes(edited(whole[1], lambda record: record.update(format="chemlab-results/3")))
    with pytest.raises(ChemLabError, match="this version reads chemlab-results/1"):
        list(read_records(out))


@given(data=st.data())
def test_a_damaged_record_is_reported_and_never_crashes(whole, tmp_path_factory, data):
    record = json.loads(whole[1].splitlines()[0])
    part = data.draw(st.sampled_from([record, record["settings"], record["given"], record["readings"][0]]))
    key = data.draw(st.sampled_from(sorted(part)))
    part[key] = data.draw(st.sampled_from([None, True, -1, 10**400, 1e308, float("nan"), "x", [], [[]], {}, {"x": 1}]))
    path = tmp_path_factory.getbasetemp() / "damaged.jsonl"
    path.write_text(json.dumps(record) + "\n")
    try:
        rows = replay(path).rows
    except ChemLabError:
        return
    assert json.loads(json.dumps(rows, allow_nan=False))[0]["episodes"] == 1


def assert_resumes(command, out, episodes):
    before = out.read_bytes()
    assert 0 < before.count(b"\n") < episodes
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert rows == evaluate("kinetics", "random", episodes)
    assert out.read_bytes().startswith(before)
    assert [record["index"] for record in read_records(out)] == list(range(episodes))


@pytest.mark.slow
def test_a_killed_process_resumes(out):
    command = [*COMMAND, "--episodes", "6000", "--out", str(out)]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (out.exists() and out.stat().st_size):
            time.sleep(0.005)
        process.kill()
    assert_resumes(command, out, 6000)


@pytest.mark.slow
def test_a_full_disk_is_one_line_and_resumes(whole, out):
    resource = pytest.importorskip("resource")
    command = [*COMMAND, "--episodes", "600", "--out", str(out)]
    limit = (400_000, 400_000)
    full = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    [error] = (line for line in full.stderr.splitlines() if "% after" not in line)
    assert (full.returncode, "resumes" in error) == (1, True)
    assert_resumes(command, out, 600)
